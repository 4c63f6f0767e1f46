//! What aibox remembers for each person, and how it is found again. `docs/memory.md` has the reasons and figures.

mod change;
mod excerpt;
mod import;
mod index;
mod language;
mod passages;
mod query;
mod record;
mod score;
mod search;
mod shelf;

use std::sync::Arc;

pub use self::change::{Imported, Saved};
pub use self::excerpt::Matcher;
pub use self::import::{ImportError, ImportFile, Problem};
pub use self::passages::{Passage, PassageHit, Speaker, Transcript};
pub use self::record::{Draft, Id, MOST_CONTENT_BYTES, Memory, Patch};
use self::shelf::Shelf;
use crate::phrase::{Phrase, Say};
use crate::say;
use crate::store::StoreError;
use crate::store::database::Database;

/// The most that one search or listing gives.
pub const MOST_RESULTS: usize = 100;

/// A page of an export, or a batch of an import, ends once its JSON passes this. With one more memory it fits a frame.
const PAGE_BYTES: usize = 256 << 10;

/// A request that was understood and declined. Nothing was changed.
#[derive(Debug, Clone, PartialEq, thiserror::Error)]
#[error("{}", self.phrase())]
pub enum Refusal {
    Empty,
    TooLong { field: &'static str, bytes: usize, most: usize },
    TooManyTags { tags: usize, most: usize },
    Importance(u8),
    NotAnId(String),
    NotFound(Id),
    Duplicate(Id),
}

impl Say for Refusal {
    fn phrase(&self) -> Phrase {
        match self {
            Self::Empty => say!("a memory needs some content"),
            Self::TooLong { field, bytes, most } => say!(
                "{field} is {bytes} bytes long, and the most is {most}; shorten it or split the memory",
                field,
                bytes,
                most
            ),
            Self::TooManyTags { tags, most } => say!("a memory has at most {most} tags, not {tags}", most, tags),
            Self::Importance(importance) => say!("importance goes from 1 to 10, not {importance}", importance),
            Self::NotAnId(text) => say!("\"{text}\" is not a memory's id; one looks like m42", text),
            Self::NotFound(id) => say!("there is no memory {id}", id),
            Self::Duplicate(id) => say!("memory {id} already says that", id),
        }
    }
}

#[derive(Debug, thiserror::Error)]
#[error("{}", self.phrase())]
pub enum MemoryError {
    Refused(#[from] Refusal),
    Store(#[from] StoreError),
}

impl Say for MemoryError {
    fn phrase(&self) -> Phrase {
        match self {
            Self::Refused(error) => error.phrase(),
            Self::Store(error) => error.phrase(),
        }
    }
}

/// Part of an export.
#[derive(Debug, Default)]
pub struct Page {
    pub memories: Vec<Memory>,
    /// Where the next page starts, if there is one.
    pub next: Option<u32>,
}

/// Every method blocks on the disk, and sees only the memories of the `owner` that it is given.
#[derive(Clone)]
pub struct Memories {
    database: Arc<Database>,
}

impl Memories {
    pub fn new(database: Arc<Database>) -> Self {
        Self { database }
    }

    pub fn get(&self, owner: &str, id: Id) -> Result<Memory, MemoryError> {
        Ok(self.look(owner, |shelf| shelf.get(id))?.ok_or(Refusal::NotFound(id))?.memory)
    }

    /// The memories last saved, changed or imported, latest first.
    pub fn recent(&self, owner: &str, limit: usize) -> Result<Vec<Memory>, MemoryError> {
        self.look(owner, |shelf| {
            shelf.rows_from(0)?.rev().take(limit.min(MOST_RESULTS)).map(|row| Ok(row?.memory)).collect()
        })
    }

    /// One page of all memories, starting from 0. A memory changed between pages may come twice, but is never missed.
    pub fn export(&self, owner: &str, from: u32) -> Result<Page, MemoryError> {
        self.look(owner, |shelf| {
            let (mut memories, mut bytes) = (Vec::new(), 0);
            for row in shelf.rows_from(from)? {
                let row = row?;
                if bytes >= PAGE_BYTES {
                    return Ok(Page { memories, next: Some(row.entry) });
                }
                bytes += json_bytes(&row.memory);
                memories.push(row.memory);
            }
            Ok(Page { memories, next: None })
        })
    }

    fn look<T: Default>(
        &self,
        owner: &str,
        look: impl FnOnce(&Shelf) -> Result<T, StoreError>,
    ) -> Result<T, MemoryError> {
        Ok(self.database.read(|view| Shelf::open(view, owner)?.as_ref().map_or(Ok(T::default()), look))?)
    }
}

fn json_bytes(value: &impl serde::Serialize) -> usize {
    serde_json::to_vec(value).map_or(0, |json| json.len() + 1)
}
