//! Search and recall: the index picks candidates, and their text decides the order.

use super::query::Query;
use super::record::{Memory, USUAL_IMPORTANCE};
use super::score::{self, Corpus, Fit};
use super::shelf::Shelf;
use super::{MOST_RESULTS, Memories, MemoryError};
use crate::store::StoreError;
use crate::text::clip;

/// Candidates read beyond those asked for, while their text is within the bytes.
const SPARE_CANDIDATES: usize = 30;
const CANDIDATE_BYTES: usize = 24 << 10;

/// Candidates to go through when most turn out flagged, or share only a prefix.
const MOST_CANDIDATES: usize = 300;

/// What one step of importance changes a score by: it settles close calls only.
const IMPORTANCE_STEP: f32 = 0.02;

const MOST_RECALLED: usize = 5;

/// Evidence is counted in rare words. A memory needs a little that is a fair share of the message, or a lot.
const LEAST_EVIDENCE: f32 = 0.55;
const LEAST_SHARE: f32 = 0.15;
const AMPLE_EVIDENCE: f32 = 2.0;

/// A recalled memory scores at least this share of the best one.
const LEAST_OF_BEST: f32 = 0.4;

/// A memory cut shorter than this is not worth its place.
const LEAST_RECALLED_BYTES: usize = 120;

#[derive(Default)]
struct Found {
    /// Best first.
    hits: Vec<(Memory, Fit)>,
    corpus: Corpus,
}

impl Memories {
    /// The best matches, best first: at most `limit`, and at most [`MOST_RESULTS`].
    pub fn search(&self, owner: &str, query: &str, limit: usize) -> Result<Vec<Memory>, MemoryError> {
        let limit = limit.min(MOST_RESULTS);
        let found = self.look(owner, |shelf| find(shelf, &Query::new(query), limit, |_| true))?;
        Ok(found.hits.into_iter().take(limit).map(|(memory, _)| memory).collect())
    }

    /// The few memories that clearly bear on `message`, none of them flagged.
    ///
    /// Their contents total at most `budget_bytes`; one that does not fit is cut to the part that matches.
    pub fn recall(&self, owner: &str, message: &str, budget_bytes: usize) -> Result<Vec<Memory>, MemoryError> {
        if !self.database.exists() {
            return Ok(Vec::new());
        }
        let query = Query::new(message);
        if !query.words.iter().any(|word| word.is_telling) {
            return Ok(Vec::new());
        }
        let Found { mut hits, corpus } =
            self.look(owner, |shelf| find(shelf, &query, MOST_RECALLED, |memory| !memory.flagged))?;
        hits.retain(|(_, fit)| is_convincing(&query, &corpus, fit));
        let least = hits.first().map_or(0.0, |(_, fit)| fit.score * LEAST_OF_BEST);
        let best = hits.into_iter().take(MOST_RECALLED).filter(|(_, fit)| fit.score >= least);
        Ok(within_budget(best.map(|(memory, _)| memory), message, budget_bytes))
    }
}

fn find(shelf: &Shelf, query: &Query, wanted: usize, is_allowed: fn(&Memory) -> bool) -> Result<Found, StoreError> {
    let ranking = shelf.index.rank(query, wanted + MOST_CANDIDATES)?;
    let (mut hits, mut bytes) = (Vec::new(), 0);
    for (read, &(entry, _)) in ranking.best.iter().enumerate() {
        let has_enough = hits.len() >= wanted && (read >= wanted + SPARE_CANDIDATES || bytes >= CANDIDATE_BYTES);
        if has_enough || (read >= wanted + SPARE_CANDIDATES && bytes >= 2 * CANDIDATE_BYTES) {
            break;
        }
        let Some(memory) = shelf.at(entry)?.map(|row| row.memory).filter(is_allowed) else { continue };
        let text = memory.text();
        bytes += text.len();
        if let Some(mut fit) = score::fit(query, &ranking.corpus, &text) {
            fit.score *= 1.0 + IMPORTANCE_STEP * (f32::from(memory.importance) - f32::from(USUAL_IMPORTANCE));
            hits.push((memory, fit));
        }
    }
    hits.sort_by(|(a, a_fit), (b, b_fit)| b_fit.score.total_cmp(&a_fit.score).then(b.updated_at.cmp(&a.updated_at)));
    Ok(Found { hits, corpus: ranking.corpus })
}

fn is_convincing(query: &Query, corpus: &Corpus, fit: &Fit) -> bool {
    // Among a handful of memories no word is known to be common, so judge as if there were more.
    let padded = Corpus { entries: corpus.entries + 100, ..Corpus::default() };
    let rare = padded.rarity((padded.entries / 200).max(1));
    let (mut evidence, mut possible) = (0.0, 0.0);
    for ((word, &holders), found) in query.words.iter().zip(&corpus.holders).zip(&fit.found) {
        if word.is_telling {
            let worth = word.weight * (padded.rarity(holders) / rare).min(1.0);
            evidence += worth * found;
            possible += worth;
        }
    }
    evidence >= LEAST_EVIDENCE.max(AMPLE_EVIDENCE.min(possible * LEAST_SHARE))
}

fn within_budget(memories: impl Iterator<Item = Memory>, message: &str, mut room: usize) -> Vec<Memory> {
    let mut kept = Vec::new();
    for mut memory in memories {
        if memory.content.len() > room {
            if room < LEAST_RECALLED_BYTES {
                continue;
            }
            memory.content = excerpt(&memory.content, message, (room / 2).max(LEAST_RECALLED_BYTES));
        }
        room -= memory.content.len();
        kept.push(memory);
    }
    kept
}

fn excerpt(content: &str, message: &str, bytes: usize) -> String {
    let chars = bytes * content.chars().count() / content.len();
    let mut excerpt = super::Matcher::new(message).snippet(content, chars);
    while excerpt.len() > bytes {
        excerpt = clip(&excerpt, excerpt.chars().count() - 1);
    }
    excerpt
}
