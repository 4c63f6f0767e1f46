//! The values before and after each recent change to a memo, memory or prompt, kept for undo.
//!
//! An edit is written in the commit that makes the change, so after a crash it also tells whether
//! the change happened.

use redb::{ReadableTable, TableDefinition, WriteTransaction};
use serde::{Deserialize, Serialize};

use super::StoreError;
use super::database::{Database, decode, encode, if_created};

const EDITS: TableDefinition<u64, &[u8]> = TableDefinition::new("edits");

const KEPT: u64 = 1000;

/// The call, and the turn, that make a change.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Cause {
    pub change: String,
    pub turn: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub enum Entity {
    Memory,
    Memo,
    Prompt,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Edit {
    pub cause: Cause,
    pub entity: Entity,
    pub id: String,
    /// What a person would call the thing.
    pub title: String,
    /// In the entity's own encoding; `None` when it did not exist.
    pub before: Option<Vec<u8>>,
    pub after: Option<Vec<u8>>,
}

/// Adds `edit` to a commit, and forgets the oldest.
pub fn record(change: &WriteTransaction, edit: &Edit) -> Result<(), StoreError> {
    let mut edits = change.open_table(EDITS)?;
    let number = edits.last()?.map_or(0, |(last, _)| last.value() + 1);
    edits.insert(number, encode(edit)?.as_slice())?;
    if let Some(oldest) = number.checked_sub(KEPT) {
        edits.remove(oldest)?;
    }
    Ok(())
}

/// The edits of the turn or single change called `id`, oldest first.
pub fn of(database: &Database, id: &str) -> Result<Vec<Edit>, StoreError> {
    database.read(|view| {
        let Some(edits) = if_created(view.open_table(EDITS))? else { return Ok(Vec::new()) };
        let all = edits.iter()?.map(|row| decode::<Edit>(row?.1.value()));
        all.filter(|edit| edit.as_ref().map_or(true, |edit| edit.cause.turn == id || edit.cause.change == id)).collect()
    })
}
