//! Changes an index inside a commit, and merges its segments.

use std::collections::BTreeSet;
use std::ops::Range;

use redb::{TableDefinition, WriteTransaction};

use super::segment::{Blocks, Builder, Drain, Posting};
use super::{MANIFESTS, Manifest, Segment, blocks_table};
use crate::memory::language::terms::{self, Term};
use crate::memory::language::words;
use crate::store::StoreError;
use crate::store::database::encode;

/// A segment with fewer postings, about two pages, is rewritten with each addition.
const SMALL_SEGMENT: u32 = 800;

/// A segment is merged once those after it hold this many times its postings.
const MERGE_RATIO: u32 = 3;

/// Postings held in RAM before they become a segment.
const MOST_PENDING: usize = 64 << 10;

/// Removed entries that a segment may carry. Every commit writes their numbers.
const MOST_REMOVED: usize = 1024;

pub struct Writer<'a> {
    change: &'a WriteTransaction,
    name: String,
    blocks: Blocks<'a>,
    manifest: Manifest,
    pending: Vec<(Term, Posting)>,
    pending_keys: BTreeSet<(Term, u32)>,
}

impl<'a> Writer<'a> {
    pub fn open(change: &'a WriteTransaction, name: &str) -> Result<Self, StoreError> {
        let manifest = Manifest::load(&change.open_table(MANIFESTS)?, name)?;
        let blocks = change.open_table(TableDefinition::new(&blocks_table(name)))?;
        Ok(Self { change, name: name.to_owned(), blocks, manifest, pending: Vec::new(), pending_keys: BTreeSet::new() })
    }

    /// The number that the next entry will get.
    pub fn next_entry(&self) -> u32 {
        self.manifest.next_entry
    }

    /// Indexes `text` as the next entry, which `keys` will also find. Gives its length in words.
    ///
    /// At least one key is needed, so that even an entry without words belongs to a segment.
    pub fn add(&mut self, text: &str, keys: &[Term]) -> Result<u32, StoreError> {
        let words = words::split(text);
        let mut all = keys.to_vec();
        all.extend(words.iter().flat_map(|word| terms::prefix(word).into_iter().chain([terms::stem(word)])));
        all.sort_unstable();

        let (entry, length) = (self.manifest.next_entry, words.len() as u32);
        let root_length = (length as f32).sqrt().round() as u8;
        for uses in all.chunk_by(|a, b| a == b) {
            self.pending.push((uses[0], Posting { entry, count: uses.len().min(255) as u8, root_length }));
        }
        self.pending_keys.extend(keys.iter().map(|&key| (key, entry)));
        self.manifest.next_entry += 1;
        self.manifest.entries += 1;
        self.manifest.words += u64::from(length);
        if self.pending.len() >= MOST_PENDING {
            self.write_pending()?;
        }
        Ok(length)
    }

    /// `length` is what [`Self::add`] gave.
    pub fn remove(&mut self, entry: u32, length: u32) {
        self.manifest.removed.insert(entry);
        self.manifest.entries -= 1;
        self.manifest.words -= u64::from(length);
    }

    /// The entries that may have been given `key`.
    pub fn entries_with(&self, key: Term) -> Result<Vec<u32>, StoreError> {
        let mut entries = self.manifest.entries_with(&self.blocks, key)?;
        entries.extend(self.pending_keys.range((key, 0)..=(key, u32::MAX)).map(|&(_, entry)| entry));
        Ok(entries)
    }

    pub fn finish(mut self) -> Result<(), StoreError> {
        self.write_pending()?;
        while let Some(stale) = self.manifest.segments.iter().position(|segment| self.is_stale(segment)) {
            self.merge(stale..stale + 1)?;
        }
        self.change.open_table(MANIFESTS)?.insert(self.name.as_str(), encode(&self.manifest)?.as_slice())?;
        Ok(())
    }

    fn is_stale(&self, segment: &Segment) -> bool {
        self.manifest.removed.range(segment.entries.clone()).count() > MOST_REMOVED.min(segment.entries.len() / 4)
    }

    fn write_pending(&mut self) -> Result<(), StoreError> {
        let Some(first) = self.pending.first().map(|(_, posting)| posting.entry) else {
            return Ok(());
        };
        self.pending.sort_unstable();
        let id = self.new_segment_id();
        let mut builder = Builder::new(id);
        for uses in self.pending.chunk_by(|a, b| a.0 == b.0) {
            let list: Vec<_> = uses.iter().map(|&(_, posting)| posting).collect();
            builder.add(&mut self.blocks, uses[0].0, &list)?;
        }
        let postings = builder.finish(&mut self.blocks)?;
        self.manifest.segments.push(Segment { id, entries: first..self.manifest.next_entry, postings });
        self.pending.clear();
        self.pending_keys.clear();
        match first_to_merge(&self.manifest.segments) {
            Some(first) => self.merge(first..self.manifest.segments.len()),
            None => Ok(()),
        }
    }

    /// Replaces neighbouring segments with one that lacks their removed entries. Holds one term's list at a time.
    fn merge(&mut self, which: Range<usize>) -> Result<(), StoreError> {
        let id = self.new_segment_id();
        let Self { blocks, manifest, .. } = self;
        let old = &manifest.segments[which.clone()];
        let entries = old[0].entries.start..old[old.len() - 1].entries.end;
        let mut drains = old.iter().map(|segment| Drain::new(blocks, segment.id)).collect::<Result<Vec<_>, _>>()?;
        let (mut builder, mut list) = (Builder::new(id), Vec::new());
        while let Some(term) = drains.iter().filter_map(Drain::next_term).min() {
            list.clear();
            for drain in &mut drains {
                drain.take(blocks, term, &mut list)?;
            }
            list.retain(|posting| !manifest.removed.contains(&posting.entry));
            builder.add(blocks, term, &list)?;
        }
        let postings = builder.finish(blocks)?;
        manifest.removed.retain(|entry| !entries.contains(entry));
        manifest.segments.splice(which, (postings > 0).then_some(Segment { id, entries, postings }));
        Ok(())
    }

    fn new_segment_id(&mut self) -> u32 {
        self.manifest.next_segment += 1;
        self.manifest.next_segment
    }
}

/// The oldest segment that is due to be merged with all after it.
fn first_to_merge(segments: &[Segment]) -> Option<usize> {
    let (newest, older) = segments.split_last()?;
    let (mut after, mut first) = (newest.postings, None);
    for (place, segment) in older.iter().enumerate().rev() {
        let is_small_and_last = segment.postings < SMALL_SEGMENT && place + 1 == older.len();
        if is_small_and_last || segment.postings <= after / MERGE_RATIO {
            first = Some(place);
        }
        after += segment.postings;
    }
    first
}
