//! The values before and after each recent change to a memo, memory or prompt, kept for undo.
//!
//! An edit is written in the commit that makes the change, so after a crash it also tells whether
//! the change happened.

use std::collections::BTreeMap;

use redb::{ReadableTable, TableDefinition, WriteTransaction};
use serde::{Deserialize, Serialize};

use super::StoreError;
use super::database::{Database, decode, encode, if_created};

/// A ring of numbered edits. Writing over the oldest dirties half the pages that adding and removing would.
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
    Skill,
}

/// Its name in a `changed` event.
impl From<Entity> for &'static str {
    fn from(entity: Entity) -> Self {
        match entity {
            Entity::Memory => "memory",
            Entity::Memo => "memo",
            Entity::Prompt => "prompt",
            Entity::Skill => "skill",
        }
    }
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
    let number = next_number(&edits)?;
    edits.insert(number % KEPT, encode(&(number, edit))?.as_slice())?;
    Ok(())
}

/// Found by bisection, since storing it would cost each commit another page.
fn next_number(edits: &impl ReadableTable<u64, &'static [u8]>) -> Result<u64, StoreError> {
    let number_in = |slot: u64| edits.get(slot)?.map(|row| decode::<u64>(row.value())).transpose();
    let Some(first) = number_in(0)? else { return Ok(0) };
    let (mut written, mut unwritten) = (0, KEPT);
    while written + 1 < unwritten {
        let middle = written.midpoint(unwritten);
        *if number_in(middle)? == Some(first + middle) { &mut written } else { &mut unwritten } = middle;
    }
    Ok(first + unwritten)
}

/// The edits of the turn or single change called `id`, oldest first.
pub fn of(database: &Database, id: &str) -> Result<Vec<Edit>, StoreError> {
    database.read(|view| {
        let Some(edits) = if_created(view.open_table(EDITS))? else { return Ok(Vec::new()) };
        let mut found = BTreeMap::new();
        for row in edits.iter()? {
            let (number, edit): (u64, Edit) = decode(row?.1.value())?;
            found.extend((edit.cause.turn == id || edit.cause.change == id).then_some((number, edit)));
        }
        Ok(found.into_values().collect())
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_newest_are_kept_in_order_as_the_ring_goes_round() {
        let folder = tempfile::tempdir().unwrap();
        let database = Database::new(folder.path().join("database"));
        let edit = |number: u64| Edit {
            cause: Cause { change: String::new(), turn: "turn".into() },
            entity: Entity::Memo,
            id: number.to_string(),
            title: String::new(),
            before: None,
            after: None,
        };
        let add = |change: &WriteTransaction| (0..2300).try_for_each(|number| record(change, &edit(number)));
        database.write(|change| add(change).map(Ok::<(), ()>)).unwrap().unwrap();
        assert_eq!(of(&database, "turn").unwrap(), (1300..2300).map(edit).collect::<Vec<_>>());
    }
}
