//! How well a text answers a query: BM25, with credit for words that stand together.

use super::language::words;
use super::query::{Match, Query};

/// BM25's k1 and b. Both are low: in a short note a repeated word, or a few more words, mean little.
const SATURATION: f32 = 0.6;
const LENGTH_WEIGHT: f32 = 0.4;

/// What a shared prefix counts for in the index, and a word that only looks alike in a text.
pub const PREFIX_WEIGHT: f32 = 0.4;
const AKIN_WEIGHT: f32 = 0.7;

/// The credit for the query's words within one stretch of this many words.
const STRETCH_WORDS: usize = 20;
const STRETCH_WEIGHT: f32 = 0.5;

/// The credit for neighbours in the query that are neighbours in the text.
const PHRASE_WEIGHT: f32 = 0.2;

/// What an index knows about its entries and the words of one query.
#[derive(Default)]
pub struct Corpus {
    pub entries: u32,
    pub mean_length: f32,
    /// For each word of the query, how many entries hold it.
    pub holders: Vec<u32>,
}

impl Corpus {
    /// BM25's inverse document frequency; always above zero.
    pub fn rarity(&self, holders: u32) -> f32 {
        // Removed entries count as holders until their segment is merged.
        ((self.entries as f32 + 1.0) / (holders.min(self.entries) as f32 + 0.5)).ln()
    }

    pub fn damping(&self, length: f32) -> f32 {
        SATURATION * (1.0 - LENGTH_WEIGHT + LENGTH_WEIGHT * length / self.mean_length)
    }
}

#[inline(always)]
pub fn saturate(count: f32, damping: f32) -> f32 {
    count / (count + damping)
}

pub struct Fit {
    pub score: f32,
    /// For each word of the query: 1 if the text has it, less for a word that looks alike, else 0.
    pub found: Vec<f32>,
}

/// `None` when the text has no word of the query.
pub fn fit(query: &Query, corpus: &Corpus, text: &str) -> Option<Fit> {
    let words = words::split(text);
    let matches = query.matches(&words);
    if matches.is_empty() {
        return None;
    }
    let weights: Vec<f32> =
        query.words.iter().zip(&corpus.holders).map(|(word, &holders)| word.weight * corpus.rarity(holders)).collect();
    let mut counts = vec![0.0; weights.len()];
    for found in &matches {
        counts[found.in_query] += 1.0;
    }
    let found = presence(&matches, weights.len());
    let damping = corpus.damping(words.len() as f32);
    let bm25: f32 = (0..weights.len()).map(|word| weights[word] * found[word] * saturate(counts[word], damping)).sum();
    let stretch = best_stretch(&matches, &weights, |first, last| last.in_text - first.in_text < STRETCH_WORDS).1;
    let score = bm25 + STRETCH_WEIGHT * stretch + PHRASE_WEIGHT * phrases(&matches, &weights);
    Some(Fit { score, found })
}

fn credit(found: &Match) -> f32 {
    if found.is_exact { 1.0 } else { AKIN_WEIGHT }
}

fn presence(matches: &[Match], query_words: usize) -> Vec<f32> {
    let mut present = vec![0.0f32; query_words];
    for found in matches {
        present[found.in_query] = present[found.in_query].max(credit(found));
    }
    present
}

/// The first match of the stretch whose distinct words weigh most, and that weight.
pub fn best_stretch(matches: &[Match], weights: &[f32], spans: impl Fn(&Match, &Match) -> bool) -> (usize, f32) {
    let mut best = (0, 0.0);
    for (start, first) in matches.iter().enumerate() {
        let length = matches[start..].iter().take_while(|last| spans(first, last)).count().max(1);
        let present = presence(&matches[start..start + length], weights.len());
        let weight = present.iter().zip(weights).map(|(present, weight)| present * weight).sum();
        if weight > best.1 {
            best = (start, weight);
        }
    }
    best
}

fn phrases(matches: &[Match], weights: &[f32]) -> f32 {
    let mut credits = vec![0.0; weights.len()];
    for (left, right) in matches.iter().zip(&matches[1..]) {
        // One stop word may stand between them, as it may have in the query.
        if right.in_query == left.in_query + 1 && right.in_text - left.in_text <= 2 {
            credits[left.in_query] = weights[left.in_query].min(weights[right.in_query]);
        }
    }
    credits.iter().sum()
}
