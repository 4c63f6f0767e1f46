//! Matching against one text, with no index.

use super::language::words;
use super::query::{Match, Query};
use super::score::{self, Corpus};

/// Of a longer passage, only this much is indexed and matched.
const PASSAGE_BYTES: usize = 64 << 10;

pub(super) fn searched_part(text: &str) -> &str {
    &text[..text.floor_char_boundary(PASSAGE_BYTES)]
}

/// A query, ready to be tried on many texts.
pub struct Matcher {
    query: Query,
    corpus: Corpus,
}

impl Matcher {
    pub fn new(query: &str) -> Self {
        let query = Query::new(query);
        // Without an index, every word is as rare as the next.
        let corpus = Corpus { entries: 10, mean_length: 50.0, holders: vec![1; query.words.len()] };
        Self { query, corpus }
    }

    /// Higher is better; `None` when no word matches. Comparable only with other scores from this matcher.
    pub fn score(&self, text: &str) -> Option<f32> {
        score::fit(&self.query, &self.corpus, searched_part(text)).map(|fit| fit.score)
    }

    /// One line of at most `chars` characters from around the best match, with `…` where it was cut.
    pub fn snippet(&self, text: &str, chars: usize) -> String {
        let line = searched_part(text).split_whitespace().collect::<Vec<_>>().join(" ");
        let Some(last_start) = line.char_indices().rev().nth(chars.saturating_sub(2)).map(|(at, _)| at) else {
            return crate::text::clip(&line, chars);
        };
        let start = start_before(&line, self.best_match(&line, chars / 2), chars / 4).min(last_start);
        let shown =
            if start == 0 || line.chars().nth(chars).is_none() { line } else { format!("…{}", &line[start..]) };
        crate::text::clip(&shown, chars)
    }

    /// The byte at which the best stretch of about `bytes` starts.
    fn best_match(&self, text: &str, bytes: usize) -> usize {
        let words = words::split(text);
        let matches = self.query.matches(&words);
        let weights: Vec<f32> = self.query.words.iter().map(|word| word.weight).collect();
        let spans =
            |first: &Match, last: &Match| words[last.in_text].span.end - words[first.in_text].span.start <= bytes;
        let (best, _) = score::best_stretch(&matches, &weights, spans);
        matches.get(best).map_or(0, |found| words[found.in_text].span.start)
    }
}

/// A byte up to `chars` characters before `at`, on the start of a word if there is one.
fn start_before(text: &str, at: usize, chars: usize) -> usize {
    match text[..at].char_indices().rev().take(chars).last().map_or(at, |(start, _)| start) {
        0 => 0,
        start => text[start..at].find(' ').map_or(start, |space| start + space + 1),
    }
}
