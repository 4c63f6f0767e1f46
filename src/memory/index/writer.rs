//! Changes an index inside a commit.

use std::collections::BTreeSet;

use redb::{TableDefinition, WriteTransaction};

use super::segment::{Blocks, Builder, Posting};
use super::{MANIFESTS, Manifest, Segment, blocks_table};
use crate::memory::language::terms::{self, Term};
use crate::memory::language::words;
use crate::store::StoreError;
use crate::store::database::encode;

/// Postings that a commit copies for merges: this many, and more in step with what it adds.
const MERGED_EACH_COMMIT: u32 = 2000;
const MERGED_FOR_EACH_ADDED: u32 = 8;

/// Postings held in RAM before they become a segment.
const MOST_PENDING: usize = 64 << 10;

pub struct Writer<'a> {
    change: &'a WriteTransaction,
    name: String,
    blocks: Blocks<'a>,
    manifest: Manifest,
    pending: Vec<(Term, Posting)>,
    pending_keys: BTreeSet<(Term, u32)>,
    added: u32,
}

impl<'a> Writer<'a> {
    pub fn open(change: &'a WriteTransaction, name: &str) -> Result<Self, StoreError> {
        let manifest = Manifest::load(&change.open_table(MANIFESTS)?, name)?;
        let blocks = change.open_table(TableDefinition::new(&blocks_table(name)))?;
        Ok(Self {
            change,
            name: name.to_owned(),
            blocks,
            manifest,
            pending: Vec::new(),
            pending_keys: BTreeSet::new(),
            added: 0,
        })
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
        self.manifest.tidy(&mut self.blocks, MERGED_EACH_COMMIT + self.added * MERGED_FOR_EACH_ADDED)?;
        self.change.open_table(MANIFESTS)?.insert(self.name.as_str(), encode(&self.manifest)?.as_slice())?;
        Ok(())
    }

    fn write_pending(&mut self) -> Result<(), StoreError> {
        let Some(first) = self.pending.first().map(|(_, posting)| posting.entry) else {
            return Ok(());
        };
        self.pending.sort_unstable();
        let id = self.manifest.new_segment_id();
        let mut builder = Builder::resume(id, 0);
        for uses in self.pending.chunk_by(|a, b| a.0 == b.0) {
            let list: Vec<_> = uses.iter().map(|&(_, posting)| posting).collect();
            builder.add(&mut self.blocks, uses[0].0, &list)?;
        }
        let postings = builder.finish(&mut self.blocks)?;
        self.manifest.segments.push(Segment { id, entries: first..self.manifest.next_entry, postings });
        self.added += postings;
        self.pending.clear();
        self.pending_keys.clear();
        Ok(())
    }
}
