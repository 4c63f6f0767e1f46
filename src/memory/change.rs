//! Saving, changing and deleting memories, and taking those changes back. Each is one commit.

use jiff::Timestamp;
use redb::WriteTransaction;
use serde::{Deserialize, Serialize};

use super::record::{Draft, Id, Memory, Patch};
use super::shelf::{OpenShelf, Row, Stored};
use super::{Memories, MemoryError, Refusal};
use crate::store::StoreError;
use crate::store::database::{decode, encode};
use crate::store::edits::{self, Cause, Edit, Entity};

#[derive(Debug, Clone, PartialEq)]
pub struct Saved {
    pub memory: Memory,
    /// False when a memory with the same content was updated.
    pub is_new: bool,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub struct Imported {
    pub added: usize,
    /// Drafts whose content was already there.
    pub duplicates: usize,
}

impl Memories {
    /// Adds a memory, or updates the one that has the same content apart from case and spacing.
    pub fn save(&self, owner: &str, draft: Draft, cause: &Cause, now: Timestamp) -> Result<Saved, MemoryError> {
        draft.check()?;
        self.change(owner, |change, shelf| {
            let (old, memory) = place(shelf, draft, now)?;
            shelf.replace(old.as_ref(), Some(&memory))?;
            record(change, owner, cause, old.as_ref(), Some(&memory))?;
            Ok(Saved { memory, is_new: old.is_none() })
        })
    }

    pub fn update(
        &self,
        owner: &str,
        id: Id,
        patch: Patch,
        cause: &Cause,
        now: Timestamp,
    ) -> Result<Memory, MemoryError> {
        self.change(owner, |change, shelf| {
            let old = shelf.get(id)?.ok_or(Refusal::NotFound(id))?;
            let memory = old.memory.patched(patch, now);
            memory.check()?;
            if memory.content != old.memory.content
                && let Some(other) = shelf.with_content(&memory.content)?.filter(|other| other.memory.id != id)
            {
                return Err(Refusal::Duplicate(other.memory.id).into());
            }
            shelf.replace(Some(&old), Some(&memory))?;
            record(change, owner, cause, Some(&old), Some(&memory))?;
            Ok(memory)
        })
    }

    /// Gives the memory as it was.
    pub fn delete(&self, owner: &str, id: Id, cause: &Cause) -> Result<Memory, MemoryError> {
        self.change(owner, |change, shelf| {
            let old = shelf.get(id)?.ok_or(Refusal::NotFound(id))?;
            shelf.replace(Some(&old), None)?;
            record(change, owner, cause, Some(&old), None)?;
            Ok(old.memory)
        })
    }

    /// Saves all of a batch or none of it, and records no edit. Importing it again adds nothing.
    pub fn import(&self, owner: &str, drafts: Vec<Draft>, now: Timestamp) -> Result<Imported, MemoryError> {
        self.change(owner, |_, shelf| {
            let mut imported = Imported::default();
            for draft in drafts {
                let (old, memory) = place(shelf, draft, now)?;
                let is_same = |old: &Row| old.memory == Memory { updated_at: old.memory.updated_at, ..memory.clone() };
                if !old.as_ref().is_some_and(is_same) {
                    shelf.replace(old.as_ref(), Some(&memory))?;
                }
                *if old.is_some() { &mut imported.duplicates } else { &mut imported.added } += 1;
            }
            Ok(imported)
        })
    }

    /// Puts back what was there before `edit`. False, and nothing done, if the memory has changed since.
    pub fn revert(&self, edit: &Edit, cause: &Cause) -> Result<bool, MemoryError> {
        let read = |side: &Option<Vec<u8>>| side.as_deref().map(decode::<Stored>).transpose();
        let (before, after) = (read(&edit.before)?, read(&edit.after)?);
        let Some(owner) = before.as_ref().or(after.as_ref()).map(|stored| stored.owner.clone()) else {
            return Ok(true);
        };
        let (id, before, after) = (edit.id.parse()?, before.map(Memory::from), after.map(Memory::from));
        let outcome = self.database.write(|change| {
            let mut shelf = OpenShelf::open(change, &owner)?;
            let row = shelf.get(id)?;
            let current = row.as_ref().map(|row| &row.memory);
            if current == before.as_ref() || current != after.as_ref() {
                // An `Err` here leaves the commit unmade.
                return Ok(Err(current == before.as_ref()));
            }
            shelf.replace(row.as_ref(), before.as_ref())?;
            record(change, &owner, cause, row.as_ref(), before.as_ref())?;
            shelf.finish().map(Ok)
        })?;
        Ok(outcome.err().unwrap_or(true))
    }

    fn change<T>(
        &self,
        owner: &str,
        work: impl FnOnce(&WriteTransaction, &mut OpenShelf) -> Result<T, MemoryError>,
    ) -> Result<T, MemoryError> {
        Ok(self.database.write(|change| {
            let mut shelf = OpenShelf::open(change, owner)?;
            match work(change, &mut shelf) {
                Ok(value) => shelf.finish().map(|()| Ok(value)),
                Err(MemoryError::Refused(refusal)) => Ok(Err(refusal)),
                Err(MemoryError::Store(error)) => Err(error),
            }
        })??)
    }
}

/// The duplicate that `draft` would replace, if any, and the memory to store.
fn place(shelf: &OpenShelf, draft: Draft, now: Timestamp) -> Result<(Option<Row>, Memory), MemoryError> {
    let old = shelf.with_content(&draft.content)?;
    let memory = match &old {
        Some(old) => old.memory.merged(draft, now),
        None => Memory::new(shelf.new_id(), draft, now),
    };
    memory.check()?;
    Ok((old, memory))
}

fn record(
    change: &WriteTransaction,
    owner: &str,
    cause: &Cause,
    before: Option<&Row>,
    after: Option<&Memory>,
) -> Result<(), StoreError> {
    let before = before.map(|row| &row.memory);
    let Some(subject) = after.or(before) else { return Ok(()) };
    let store = |side: Option<&Memory>| side.map(|memory| encode(&Stored::new(owner, memory))).transpose();
    let edit = Edit {
        cause: cause.clone(),
        entity: Entity::Memory,
        id: subject.id.to_string(),
        title: crate::text::visible_line(&subject.content, 60),
        before: store(before)?,
        after: store(after)?,
    };
    edits::record(change, &edit)
}
