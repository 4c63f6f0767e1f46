//! Finds the entries that best match a query, from the index alone.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use redb::{ReadOnlyTable, ReadTransaction, TableDefinition};

use super::segment::{Key, List};
use super::{MANIFESTS, Manifest, blocks_table};
use crate::memory::language::terms::Term;
use crate::memory::query::Query;
use crate::memory::score::{self, Corpus};
use crate::store::StoreError;
use crate::store::database::if_created;

/// Postings read for one query. Terms are read rarest first, so those left out are the ones that say least.
const MOST_POSTINGS: u32 = 200_000;

/// A query with more words has enough to go on without their prefixes.
const MOST_PREFIXES: usize = 16;

pub struct Reader {
    blocks: ReadOnlyTable<Key, &'static [u8]>,
    manifest: Manifest,
}

pub struct Ranking {
    /// Entries and their scores, best first; of equals, the newest.
    pub best: Vec<(u32, f32)>,
    pub corpus: Corpus,
}

/// One term's postings in all segments.
struct Lists {
    lists: Vec<List>,
    length: u32,
}

impl Reader {
    pub fn open(view: &ReadTransaction, name: &str) -> Result<Option<Self>, StoreError> {
        let Some(blocks) = if_created(view.open_table(TableDefinition::new(&blocks_table(name))))? else {
            return Ok(None);
        };
        Ok(Some(Self { blocks, manifest: Manifest::load(&view.open_table(MANIFESTS)?, name)? }))
    }

    /// The entries that may have been given `key`.
    pub fn entries_with(&self, key: Term) -> Result<Vec<u32>, StoreError> {
        self.manifest.entries_with(&self.blocks, key)
    }

    /// The `most` best entries by BM25.
    pub fn rank(&self, query: &Query, most: usize) -> Result<Ranking, StoreError> {
        let entries = self.manifest.entries;
        let mean_length = (self.manifest.words as f32 / entries.max(1) as f32).max(1.0);
        let mut corpus = Corpus { entries, mean_length, holders: Vec::new() };
        let mut weighed = Vec::new();
        for word in &query.words {
            let stem = self.lists(word.stem)?;
            let mut holders = stem.length;
            if let Some(prefix) = word.prefix.filter(|_| query.words.len() <= MOST_PREFIXES) {
                let prefix = self.lists(prefix)?;
                // A word that is stored only in other forms is as rare as those.
                holders = if holders == 0 { prefix.length } else { holders };
                weighed.push((word.weight * score::PREFIX_WEIGHT, prefix));
            }
            corpus.holders.push(holders);
            weighed.push((word.weight, stem));
        }
        let scores = self.add_up(weighed, &corpus)?;
        Ok(Ranking { best: best_of(&scores, most), corpus })
    }

    fn lists(&self, term: Term) -> Result<Lists, StoreError> {
        let found = self.manifest.segments.iter().map(|segment| List::find(&self.blocks, segment.id, term));
        let lists = found.filter_map(Result::transpose).collect::<Result<Vec<_>, _>>()?;
        Ok(Lists { length: lists.iter().map(|list| list.length).sum(), lists })
    }

    /// The score of every entry, by its number.
    fn add_up(&self, mut weighed: Vec<(f32, Lists)>, corpus: &Corpus) -> Result<Vec<f32>, StoreError> {
        weighed.retain(|(_, term)| term.length > 0);
        weighed.sort_by_key(|(_, term)| term.length);
        let damping: [f32; 256] = std::array::from_fn(|root| corpus.damping((root * root) as f32));
        let mut scores = vec![0.0; self.manifest.next_entry as usize];
        let mut read = 0;
        for (weight, term) in weighed {
            if read > 0 && read + term.length > MOST_POSTINGS {
                break;
            }
            read += term.length;
            let weight = weight * corpus.rarity(term.length);
            for list in term.lists {
                list.for_each(&self.blocks, |posting| {
                    if let Some(score) = scores.get_mut(posting.entry as usize) {
                        *score +=
                            weight * score::saturate(posting.count.into(), damping[usize::from(posting.root_length)]);
                    }
                })?;
            }
        }
        for &entry in &self.manifest.removed {
            scores[entry as usize] = 0.0;
        }
        Ok(scores)
    }
}

fn best_of(scores: &[f32], most: usize) -> Vec<(u32, f32)> {
    // Positive floats are ordered as their bits are.
    let mut best = BinaryHeap::new();
    let mut to_beat = 0;
    for (entry, score) in scores.iter().enumerate().rev() {
        if score.to_bits() > to_beat {
            best.push(Reverse((score.to_bits(), entry as u32)));
            if best.len() > most {
                to_beat = best.pop().map_or(0, |Reverse((bits, _))| bits);
            }
        }
    }
    best.into_sorted_vec().into_iter().map(|Reverse((bits, entry))| (entry, f32::from_bits(bits))).collect()
}
