//! Merges segments a few blocks at a time, so that no single save pays for a large merge.
//!
//! The inputs stay in use until the output is whole. Then it takes their place, and their blocks are
//! deleted, again a few at a time.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::segment::{self, Blocks, Builder, Cursor};
use super::{Manifest, Segment};
use crate::memory::language::terms::Term;
use crate::store::StoreError;

/// A segment with fewer postings, about two pages, is rewritten with each addition.
const SMALL_SEGMENT: u32 = 800;

/// A segment is merged once those after it hold this many times its postings.
const MERGE_RATIO: u32 = 3;

/// Removed entries that a segment may carry. Every commit writes their numbers.
const MOST_REMOVED: usize = 1024;

/// Deleting a block writes far less than copying its postings would.
const POSTINGS_PER_DELETION: u32 = 50;

#[derive(Serialize, Deserialize)]
pub struct Merge {
    /// Its `entries` cover exactly the segments that are being merged.
    output: Segment,
    /// Those that had been removed when it began, and are left out.
    dropped: Vec<u32>,
    next_term: Term,
    next_block: u32,
}

impl Manifest {
    pub(super) fn new_segment_id(&mut self) -> u32 {
        self.next_segment += 1;
        self.next_segment
    }

    /// Does about `budget` postings' worth of whatever merging is due, the smallest first.
    pub(super) fn tidy(&mut self, blocks: &mut Blocks, mut budget: u32) -> Result<(), StoreError> {
        let mut deletions = budget / POSTINGS_PER_DELETION;
        while budget > 0 {
            self.begin_due_merge();
            let Some(mut merge) = self.merges.pop() else { break };
            if merge.advance(blocks, &self.segments[self.inputs(&merge)], &mut budget)? {
                self.complete(merge);
            } else {
                self.merges.push(merge);
            }
        }
        while let Some(&unused) = self.unused.last().filter(|_| deletions > 0) {
            if segment::delete_a_block(blocks, unused)? {
                deletions -= 1;
            } else {
                self.unused.pop();
            }
        }
        Ok(())
    }

    fn inputs(&self, merge: &Merge) -> Range<usize> {
        let first_from = |entry| self.segments.partition_point(|segment| segment.entries.start < entry);
        first_from(merge.output.entries.start)..first_from(merge.output.entries.end)
    }

    /// Only segments newer than those of any merge under way can start one.
    fn begin_due_merge(&mut self) {
        let free = self.merges.last().map_or(0, |merge| self.inputs(merge).end);
        let segments = &self.segments[free..];
        let is_stale = |segment: &&Segment| {
            self.removed.range(segment.entries.clone()).count() > MOST_REMOVED.min(segment.entries.len() / 4)
        };
        let newest = first_to_merge(segments)
            .map(|first| segments[first].entries.start..segments[segments.len() - 1].entries.end);
        if let Some(entries) = newest.or_else(|| segments.iter().find(is_stale).map(|stale| stale.entries.clone())) {
            let dropped = self.removed.range(entries.clone()).copied().collect();
            let output = Segment { id: self.new_segment_id(), entries, postings: 0 };
            self.merges.push(Merge { output, dropped, next_term: 0, next_block: 0 });
        }
    }

    fn complete(&mut self, merge: Merge) {
        let inputs = self.inputs(&merge);
        self.removed.retain(|entry| merge.dropped.binary_search(entry).is_err());
        let replaced = self.segments.splice(inputs, (merge.output.postings > 0).then_some(merge.output));
        self.unused.extend(replaced.map(|segment| segment.id));
    }
}

impl Merge {
    /// Copies whole terms until `budget` is spent. Says whether it reached the end.
    fn advance(&mut self, blocks: &mut Blocks, inputs: &[Segment], budget: &mut u32) -> Result<bool, StoreError> {
        let mut cursors = inputs
            .iter()
            .map(|segment| Cursor::new(blocks, segment.id, self.next_term))
            .collect::<Result<Vec<_>, _>>()?;
        let (mut builder, mut list) = (Builder::resume(self.output.id, self.next_block), Vec::new());
        let is_done = loop {
            let Some(term) = cursors.iter().filter_map(Cursor::next_term).min() else { break true };
            if *budget == 0 {
                self.next_term = term;
                break false;
            }
            list.clear();
            cursors.iter_mut().try_for_each(|cursor| cursor.take(blocks, term, &mut list))?;
            *budget = budget.saturating_sub(list.len() as u32);
            list.retain(|posting| self.dropped.binary_search(&posting.entry).is_err());
            builder.add(blocks, term, &list)?;
        };
        self.next_block = builder.next_block();
        self.output.postings += builder.finish(blocks)?;
        Ok(is_done)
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
