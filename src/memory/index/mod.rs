//! An inverted index in redb, made of segments so that a commit writes a few neighbouring pages.
//!
//! Each indexed text is an *entry* with a number that is never used again. Each person's memories, and each person's
//! conversations, have an index of their own: nobody's words weigh on another's ranking.

mod merge;
mod reader;
mod segment;
mod writer;

use std::collections::BTreeSet;
use std::ops::Range;

use redb::{ReadableTable, TableDefinition};
use serde::{Deserialize, Serialize};

pub use self::reader::Reader;
pub use self::writer::Writer;
use super::language::terms::Term;
use crate::store::StoreError;
use crate::store::database::{Table, decode};

const MANIFESTS: Table = TableDefinition::new("indexes");

/// What one index consists of.
#[derive(Default, Serialize, Deserialize)]
struct Manifest {
    /// Oldest first, which is also the order of their entries.
    segments: Vec<Segment>,
    /// Entries that were removed but still have postings.
    removed: BTreeSet<u32>,
    /// Under way, oldest first.
    merges: Vec<merge::Merge>,
    /// Segments that have been merged, and still have blocks to delete.
    unused: Vec<u32>,
    next_entry: u32,
    next_segment: u32,
    /// The number of live entries, and the words in them.
    entries: u32,
    words: u64,
}

#[derive(Serialize, Deserialize)]
struct Segment {
    id: u32,
    entries: Range<u32>,
    postings: u32,
}

impl Manifest {
    fn load(manifests: &impl ReadableTable<&'static str, &'static [u8]>, name: &str) -> Result<Self, StoreError> {
        manifests.get(name)?.map_or(Ok(Self::default()), |stored| decode(stored.value()))
    }

    /// The live entries that were given `key`. Keys are hashes, so the caller checks what it gets.
    fn entries_with(
        &self,
        blocks: &impl ReadableTable<segment::Key, &'static [u8]>,
        key: Term,
    ) -> Result<Vec<u32>, StoreError> {
        let mut entries = Vec::new();
        for segment in &self.segments {
            if let Some(list) = segment::List::find(blocks, segment.id, key)? {
                list.for_each(blocks, |posting| entries.push(posting.entry))?;
            }
        }
        entries.retain(|entry| !self.removed.contains(entry));
        Ok(entries)
    }
}

fn blocks_table(name: &str) -> String {
    format!("index/{name}")
}
