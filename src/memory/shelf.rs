//! One person's memories in the database, kept in step with their index.
//!
//! A memory is stored under its index entry, and moves to a new one when it changes. It is found by id, and by
//! content, through keys in the index: tables for those would cost each save more pages than the index does.

use redb::{ReadOnlyTable, ReadTransaction, ReadableTable, Table, TableDefinition, WriteTransaction};
use serde::{Deserialize, Serialize};

use super::index::{Reader, Writer};
use super::language::terms::{self, Term};
use super::language::words::canonical;
use super::record::{Id, Memory};
use crate::clock::from_seconds;
use crate::store::StoreError;
use crate::store::database::{decode, encode};

/// A memory as the database and edits hold it.
#[derive(Serialize, Deserialize)]
pub struct Stored {
    pub owner: String,
    id: u32,
    content: String,
    summary: String,
    topic: String,
    tags: Vec<String>,
    importance: u8,
    source: String,
    created: i64,
    updated: i64,
    flagged: bool,
    extra_json: String,
}

impl Stored {
    pub fn new(owner: &str, memory: &Memory) -> Self {
        let extra_json = memory.extra_json();
        let Memory { id, content, summary, topic, tags, importance, source, flagged, .. } = memory.clone();
        let (created, updated) = (memory.created_at.as_second(), memory.updated_at.as_second());
        let (owner, id) = (owner.to_owned(), id.0);
        Self { owner, id, content, summary, topic, tags, importance, source, created, updated, flagged, extra_json }
    }
}

impl From<Stored> for Memory {
    fn from(stored: Stored) -> Self {
        let Stored { id, content, summary, topic, tags, importance, source, flagged, .. } = stored;
        let (created_at, updated_at) = (from_seconds(stored.created), from_seconds(stored.updated));
        let extra = serde_json::from_str(&stored.extra_json).unwrap_or_default();
        Self { id: Id(id), content, summary, topic, tags, importance, source, created_at, updated_at, flagged, extra }
    }
}

/// A memory and its place in the index.
pub struct Row {
    pub entry: u32,
    length: u32,
    pub memory: Memory,
}

impl Row {
    fn decode(entry: u32, bytes: &[u8]) -> Result<Self, StoreError> {
        let (length, stored): (u32, Stored) = decode(bytes)?;
        Ok(Self { entry, length, memory: stored.into() })
    }
}

fn name(owner: &str) -> String {
    format!("memories/{owner}")
}

fn id_key(id: Id) -> Term {
    terms::hash("id", &id.to_string())
}

fn content_key(canonical: &str) -> Term {
    terms::hash("content", canonical)
}

fn first_row(
    rows: &impl ReadableTable<u32, &'static [u8]>,
    entries: impl IntoIterator<Item = u32>,
    is_wanted: impl Fn(&Memory) -> bool,
) -> Result<Option<Row>, StoreError> {
    for entry in entries {
        let row = rows.get(entry)?.map(|bytes| Row::decode(entry, bytes.value())).transpose()?;
        if let Some(row) = row.filter(|row| is_wanted(&row.memory)) {
            return Ok(Some(row));
        }
    }
    Ok(None)
}

pub struct Shelf {
    rows: ReadOnlyTable<u32, &'static [u8]>,
    pub index: Reader,
}

impl Shelf {
    /// `None` when `owner` has never saved anything.
    pub fn open(view: &ReadTransaction, owner: &str) -> Result<Option<Self>, StoreError> {
        let name = name(owner);
        let Some(index) = Reader::open(view, &name)? else { return Ok(None) };
        Ok(Some(Self { rows: view.open_table(TableDefinition::new(&name))?, index }))
    }

    pub fn get(&self, id: Id) -> Result<Option<Row>, StoreError> {
        first_row(&self.rows, self.index.entries_with(id_key(id))?, |memory| memory.id == id)
    }

    pub fn at(&self, entry: u32) -> Result<Option<Row>, StoreError> {
        first_row(&self.rows, [entry], |_| true)
    }

    /// In the order they were written.
    pub fn rows_from(
        &self,
        entry: u32,
    ) -> Result<impl DoubleEndedIterator<Item = Result<Row, StoreError>>, StoreError> {
        Ok(self.rows.range(entry..)?.map(|row| {
            let (entry, bytes) = row?;
            Row::decode(entry.value(), bytes.value())
        }))
    }
}

/// A shelf inside a commit, which must not be made without [`Self::finish`].
pub struct OpenShelf<'a> {
    owner: &'a str,
    rows: Table<'a, u32, &'static [u8]>,
    index: Writer<'a>,
}

impl<'a> OpenShelf<'a> {
    pub fn open(change: &'a WriteTransaction, owner: &'a str) -> Result<Self, StoreError> {
        let name = name(owner);
        Ok(Self { owner, rows: change.open_table(TableDefinition::new(&name))?, index: Writer::open(change, &name)? })
    }

    /// An id that has never been used, good until the next [`Self::add`].
    pub fn new_id(&self) -> Id {
        Id(self.index.next_entry() + 1)
    }

    pub fn get(&self, id: Id) -> Result<Option<Row>, StoreError> {
        first_row(&self.rows, self.index.entries_with(id_key(id))?, |memory| memory.id == id)
    }

    pub fn with_content(&self, content: &str) -> Result<Option<Row>, StoreError> {
        let wanted = canonical(content);
        first_row(&self.rows, self.index.entries_with(content_key(&wanted))?, |memory| {
            canonical(&memory.content) == wanted
        })
    }

    pub fn replace(&mut self, old: Option<&Row>, new: Option<&Memory>) -> Result<(), StoreError> {
        if let Some(old) = old {
            self.rows.remove(old.entry)?;
            self.index.remove(old.entry, old.length);
        }
        new.map_or(Ok(()), |memory| self.add(memory))
    }

    pub fn finish(self) -> Result<(), StoreError> {
        self.index.finish()
    }

    fn add(&mut self, memory: &Memory) -> Result<(), StoreError> {
        let entry = self.index.next_entry();
        let length = self.index.add(&memory.text(), &[id_key(memory.id), content_key(&canonical(&memory.content))])?;
        self.rows.insert(entry, encode(&(length, Stored::new(self.owner, memory)))?.as_slice())?;
        Ok(())
    }
}
