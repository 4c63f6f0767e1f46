//! A segment: for each term, the entries that hold it, packed into blocks of one page. Written once.
//!
//! A block is a series of runs, sorted by term. A run is `term, remaining, size` and then `size` bytes of postings.
//! A long list is cut into several runs; `remaining` counts its postings from this run on.

use std::ops::RangeInclusive;

use redb::{ReadableTable, Table};

use crate::memory::language::terms::Term;
use crate::store::StoreError;

/// The segment, the last term in the block, and the block's place in the segment.
pub type Key = (u32, Term, u32);
pub type Blocks<'a> = Table<'a, Key, &'static [u8]>;

/// With its key, fills one of redb's pages.
const BLOCK_BYTES: usize = 4040;
const MOST_HEADER_BYTES: usize = 11;
const MOST_POSTING_BYTES: usize = 7;

/// One entry's use of one term.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Posting {
    pub entry: u32,
    pub count: u8,
    /// The square root of the entry's length, which spares ranking a look-up for each entry.
    pub root_length: u8,
}

struct Run<'a> {
    term: Term,
    remaining: u32,
    bytes: &'a [u8],
}

fn runs(mut block: &[u8]) -> impl Iterator<Item = Run<'_>> {
    std::iter::from_fn(move || {
        let term = Term::from_le_bytes(block.split_off(..4)?.try_into().ok()?);
        let remaining = take_number(&mut block)?;
        let size = take_number(&mut block)? as usize;
        Some(Run { term, remaining, bytes: block.split_off(..size)? })
    })
}

fn postings(mut bytes: &[u8]) -> impl Iterator<Item = Posting> {
    let mut entry = 0u32;
    std::iter::from_fn(move || {
        let step = take_number(&mut bytes)?;
        let (&[count, root_length], rest) = bytes.split_first_chunk()?;
        (entry, bytes) = (entry.wrapping_add(step), rest);
        Some(Posting { entry, count, root_length })
    })
}

#[inline(always)]
fn take_number(bytes: &mut &[u8]) -> Option<u32> {
    let (mut number, mut shift) = (0, 0);
    loop {
        let byte = *bytes.split_off_first()?;
        number |= u32::from(byte & 0x7f).checked_shl(shift)?;
        if byte < 0x80 {
            return Some(number);
        }
        shift += 7;
    }
}

fn put_number(bytes: &mut Vec<u8>, mut number: u32) {
    while number >= 0x80 {
        bytes.push(number as u8 | 0x80);
        number >>= 7;
    }
    bytes.push(number as u8);
}

fn keys_from(segment: u32, term: Term) -> RangeInclusive<Key> {
    (segment, term, 0)..=(segment, Term::MAX, u32::MAX)
}

/// The start of one term's postings in one segment. Most lists end there.
pub struct List {
    pub length: u32,
    first_run: Vec<u8>,
    term: Term,
    key: Key,
}

impl List {
    pub fn find(
        blocks: &impl ReadableTable<Key, &'static [u8]>,
        segment: u32,
        term: Term,
    ) -> Result<Option<Self>, StoreError> {
        let Some((key, block)) = blocks.range(keys_from(segment, term))?.next().transpose()? else { return Ok(None) };
        let run = runs(block.value()).find(|run| run.term >= term).filter(|run| run.term == term);
        Ok(run.map(|run| Self { length: run.remaining, first_run: run.bytes.to_vec(), term, key: key.value() }))
    }

    pub fn for_each(
        &self,
        blocks: &impl ReadableTable<Key, &'static [u8]>,
        mut visit: impl FnMut(Posting),
    ) -> Result<(), StoreError> {
        let mut visit_run = |bytes: &[u8]| postings(bytes).map(&mut visit).count() as u32;
        let mut seen = visit_run(&self.first_run);
        if seen >= self.length {
            return Ok(());
        }
        let (segment, _, place) = self.key;
        for row in blocks.range((segment, self.term, place + 1)..=(segment, Term::MAX, u32::MAX))? {
            seen += runs(row?.1.value()).next().map_or(0, |run| visit_run(run.bytes));
            if seen >= self.length {
                break;
            }
        }
        Ok(())
    }
}

/// Writes a segment. Terms must come in rising order.
pub struct Builder {
    key: Key,
    block: Vec<u8>,
    run: Vec<u8>,
    written: u32,
}

impl Builder {
    pub fn resume(segment: u32, next_block: u32) -> Self {
        Self { key: (segment, 0, next_block), block: Vec::new(), run: Vec::new(), written: 0 }
    }

    /// Where to resume after [`Self::finish`].
    pub fn next_block(&self) -> u32 {
        self.key.2 + 1
    }

    /// `list` is in rising order of entries.
    pub fn add(&mut self, blocks: &mut Blocks, term: Term, mut list: &[Posting]) -> Result<(), StoreError> {
        self.written += list.len() as u32;
        while !list.is_empty() {
            if self.block.len() + MOST_HEADER_BYTES + MOST_POSTING_BYTES > BLOCK_BYTES {
                self.write_block(blocks)?;
            }
            list = self.add_run(term, list);
            if !list.is_empty() {
                self.write_block(blocks)?;
            }
        }
        Ok(())
    }

    /// Gives the number of postings written.
    pub fn finish(mut self, blocks: &mut Blocks) -> Result<u32, StoreError> {
        if !self.block.is_empty() {
            self.write_block(blocks)?;
        }
        Ok(self.written)
    }

    /// Gives back the postings that did not fit.
    fn add_run<'a>(&mut self, term: Term, mut list: &'a [Posting]) -> &'a [Posting] {
        let room = BLOCK_BYTES - self.block.len() - MOST_HEADER_BYTES;
        self.block.extend(term.to_le_bytes());
        put_number(&mut self.block, list.len() as u32);
        let mut last = 0;
        while self.run.len() + MOST_POSTING_BYTES <= room
            && let Some(posting) = list.split_off_first()
        {
            put_number(&mut self.run, posting.entry.wrapping_sub(last));
            self.run.extend([posting.count, posting.root_length]);
            last = posting.entry;
        }
        put_number(&mut self.block, self.run.len() as u32);
        self.block.append(&mut self.run);
        self.key.1 = term;
        list
    }

    fn write_block(&mut self, blocks: &mut Blocks) -> Result<(), StoreError> {
        blocks.insert(self.key, self.block.as_slice())?;
        self.block.clear();
        self.key.2 += 1;
        Ok(())
    }
}

/// Reads a segment in the order of its terms.
pub struct Cursor {
    /// Where the next block is at or after.
    from: Key,
    /// What is left of the current block, last first.
    runs: Vec<(Term, Vec<u8>)>,
}

impl Cursor {
    /// Starts at `term`, or the first after it.
    pub fn new(blocks: &Blocks, segment: u32, term: Term) -> Result<Self, StoreError> {
        let mut cursor = Self { from: (segment, term, 0), runs: Vec::new() };
        cursor.read_block(blocks)?;
        cursor.runs.retain(|(next, _)| *next >= term);
        Ok(cursor)
    }

    pub fn next_term(&self) -> Option<Term> {
        self.runs.last().map(|(term, _)| *term)
    }

    /// Appends the postings of `term` to `list`, if that term is next.
    pub fn take(&mut self, blocks: &Blocks, term: Term, list: &mut Vec<Posting>) -> Result<(), StoreError> {
        while let Some((_, bytes)) = self.runs.pop_if(|(next, _)| *next == term) {
            list.extend(postings(&bytes));
            if self.runs.is_empty() {
                self.read_block(blocks)?;
            }
        }
        Ok(())
    }

    fn read_block(&mut self, blocks: &Blocks) -> Result<(), StoreError> {
        if let Some((key, block)) = blocks.range(self.from..=(self.from.0, Term::MAX, u32::MAX))?.next().transpose()? {
            let (segment, last_term, place) = key.value();
            self.from = (segment, last_term, place + 1);
            self.runs.extend(runs(block.value()).map(|run| (run.term, run.bytes.to_vec())));
            self.runs.reverse();
        }
        Ok(())
    }
}

/// Says whether the segment had one left.
pub fn delete_a_block(blocks: &mut Blocks, segment: u32) -> Result<bool, StoreError> {
    let first = blocks.range(keys_from(segment, 0))?.next().transpose()?.map(|(key, _)| key.value());
    Ok(first.map(|key| blocks.remove(key)).transpose()?.is_some())
}
