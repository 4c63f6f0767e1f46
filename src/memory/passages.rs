//! The index of old conversations. Their text stays in the journals: this holds only where to look.

use std::ops::RangeInclusive;

use redb::{ReadableTable, TableDefinition, WriteTransaction};
use serde::{Deserialize, Serialize};

use super::excerpt::searched_part;
use super::index::{Reader, Writer};
use super::language::terms;
use super::query::Query;
use super::{MOST_RESULTS, Memories, MemoryError};
use crate::store::StoreError;
use crate::store::database::{decode, encode, if_created};

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub enum Speaker {
    Person,
    Agent,
}

/// A typed message or a final answer.
#[derive(Debug, Clone, PartialEq)]
pub struct Passage {
    /// Its position in the conversation.
    pub number: u64,
    /// Seconds since 1970.
    pub at: i64,
    pub speaker: Speaker,
    pub text: String,
}

/// Passages of one conversation.
#[derive(Debug, Clone, PartialEq)]
pub struct Transcript {
    pub owner: String,
    pub conversation: String,
    pub passages: Vec<Passage>,
}

#[derive(Debug, Clone, PartialEq)]
pub struct PassageHit {
    pub conversation: String,
    pub number: u64,
    pub at: i64,
    pub speaker: Speaker,
    pub score: f32,
}

#[derive(Serialize, Deserialize)]
struct Stored {
    conversation: String,
    number: u64,
    at: i64,
    speaker: Speaker,
    length: u32,
}

/// The names of one person's tables.
struct Tables {
    passages: String,
    entries: String,
}

impl Tables {
    fn of(owner: &str) -> Self {
        Self { passages: format!("passages/{owner}"), entries: format!("passage-entries/{owner}") }
    }

    /// By index entry.
    fn passages(&self) -> TableDefinition<'_, u32, &'static [u8]> {
        TableDefinition::new(&self.passages)
    }

    /// By conversation and number.
    fn entries(&self) -> TableDefinition<'_, (&'static str, u64), u32> {
        TableDefinition::new(&self.entries)
    }
}

fn whole(conversation: &str) -> RangeInclusive<(&str, u64)> {
    (conversation, 0)..=(conversation, u64::MAX)
}

impl Memories {
    /// Indexes the passages that are not yet indexed, in one commit, or in none if there are none.
    pub fn index_passages(&self, transcripts: &[Transcript]) -> Result<(), MemoryError> {
        if transcripts.iter().all(|transcript| transcript.passages.is_empty()) {
            return Ok(());
        }
        self.commit_if(|change| {
            transcripts.iter().try_fold(false, |any, transcript| Ok(add(change, transcript)? || any))
        })
    }

    /// The highest number indexed in a conversation.
    pub fn last_indexed(&self, owner: &str, conversation: &str) -> Result<Option<u64>, MemoryError> {
        Ok(self.database.read(|view| {
            let Some(entries) = if_created(view.open_table(Tables::of(owner).entries()))? else { return Ok(None) };
            Ok(entries.range(whole(conversation))?.next_back().transpose()?.map(|(key, _)| key.value().1))
        })?)
    }

    pub fn forget_conversation(&self, owner: &str, conversation: &str) -> Result<(), MemoryError> {
        if !self.database.exists() {
            return Ok(());
        }
        self.commit_if(|change| remove(change, &Tables::of(owner), conversation))
    }

    /// The best passages, best first. One may share only a word's first letters with the query:
    /// [`super::Matcher::score`] on its text tells.
    pub fn search_conversations(&self, owner: &str, query: &str, limit: usize) -> Result<Vec<PassageHit>, MemoryError> {
        let tables = Tables::of(owner);
        Ok(self.database.read(|view| {
            let Some(index) = Reader::open(view, &tables.passages)? else { return Ok(Vec::new()) };
            let passages = view.open_table(tables.passages())?;
            let mut hits = Vec::new();
            for (entry, score) in index.rank(&Query::new(query), limit.min(MOST_RESULTS))?.best {
                if let Some(stored) = passages.get(entry)? {
                    let Stored { conversation, number, at, speaker, .. } = decode(stored.value())?;
                    hits.push(PassageHit { conversation, number, at, speaker, score });
                }
            }
            Ok(hits)
        })?)
    }

    /// Commits only if `work` says that it changed something.
    fn commit_if(&self, work: impl FnOnce(&WriteTransaction) -> Result<bool, StoreError>) -> Result<(), MemoryError> {
        let (Ok(()) | Err(())) = self.database.write(|change| Ok(work(change)?.then_some(()).ok_or(())))?;
        Ok(())
    }
}

fn add(change: &WriteTransaction, transcript: &Transcript) -> Result<bool, StoreError> {
    let tables = Tables::of(&transcript.owner);
    let (mut passages, mut entries) = (change.open_table(tables.passages())?, change.open_table(tables.entries())?);
    let mut index = Writer::open(change, &tables.passages)?;
    let (conversation, first) = (transcript.conversation.as_str(), index.next_entry());
    for &Passage { number, at, speaker, ref text } in &transcript.passages {
        if entries.get((conversation, number))?.is_none() {
            let entry = index.next_entry();
            let length = index.add(searched_part(text), &[terms::hash("conversation", conversation)])?;
            let stored = Stored { conversation: conversation.to_owned(), number, at, speaker, length };
            passages.insert(entry, encode(&stored)?.as_slice())?;
            entries.insert((conversation, number), entry)?;
        }
    }
    let has_added = index.next_entry() > first;
    index.finish().map(|()| has_added)
}

fn remove(change: &WriteTransaction, tables: &Tables, conversation: &str) -> Result<bool, StoreError> {
    let (mut passages, mut entries) = (change.open_table(tables.passages())?, change.open_table(tables.entries())?);
    let mut index = Writer::open(change, &tables.passages)?;
    let mut has_removed = false;
    for entry in index.entries_with(terms::hash("conversation", conversation))? {
        let stored = passages.get(entry)?.map(|stored| decode::<Stored>(stored.value())).transpose()?;
        if let Some(stored) = stored.filter(|stored| stored.conversation == conversation) {
            passages.remove(entry)?;
            entries.remove((conversation, stored.number))?;
            index.remove(entry, stored.length);
            has_removed = true;
        }
    }
    index.finish().map(|()| has_removed)
}
