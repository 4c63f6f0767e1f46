//! Memos and their runs in the database. [`save`] and [`remove`] keep the indexes in step.

use std::ops::Range;

use redb::{ReadTransaction, ReadableTable, TableDefinition, WriteTransaction};

use super::memo::Progress;
use super::{Kind, Memo, Run, Status, limits};
use crate::store::StoreError;
use crate::store::database::{Table, decode, encode, if_created};

pub const MEMOS: Table = TableDefinition::new("memos");

/// (lane, due time, id), to the time up to which the memo has been dealt with.
pub const DUE: TableDefinition<DueKey, i64> = TableDefinition::new("memos_due");
pub type DueKey = (u8, i64, &'static str);

/// (the end of the latest stretch that a memo leapt over, id)
pub const LEAPS: TableDefinition<(i64, &str), ()> = TableDefinition::new("memo_leaps");

/// (id, run number)
pub const RUNS: TableDefinition<(&str, u64), &[u8]> = TableDefinition::new("memo_runs");

/// The keys of the runs that have started and not finished.
pub const RUNNING: TableDefinition<(&str, u64), ()> = TableDefinition::new("memos_running");

/// The ids and progress of deleted memos, in order, so that undo repeats nothing.
const DELETED: TableDefinition<u64, (&str, &[u8])> = TableDefinition::new("memos_deleted");

/// As many as there are edits to undo.
const DELETED_KEPT: u64 = 1000;

/// Each kind has its own part of the index, so that waiting jobs never stand in front of a reminder.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Lane {
    Reminders,
    Jobs,
    Watchers,
}

impl Lane {
    pub fn keys(self) -> Range<DueKey> {
        (self as u8, i64::MIN, "")..(self as u8, i64::MAX, "")
    }
}

fn due_key(memo: &Memo) -> Option<(u8, i64, &str)> {
    let lane = match memo.kind() {
        Kind::Note => return None,
        Kind::Reminder => Lane::Reminders,
        Kind::Job => Lane::Jobs,
        Kind::Watcher => Lane::Watchers,
    };
    Some((lane as u8, memo.due()?, &memo.spec.id))
}

fn leap_key(memo: &Memo) -> Option<(i64, &str)> {
    Some((memo.progress.cursor.leap_end()?, &memo.spec.id))
}

fn find(table: &impl ReadableTable<&'static str, &'static [u8]>, id: &str) -> Result<Option<Memo>, StoreError> {
    table.get(id)?.map(|row| decode(row.value())).transpose()
}

pub fn read(view: &ReadTransaction, id: &str) -> Result<Option<Memo>, StoreError> {
    if_created(view.open_table(MEMOS))?.map_or(Ok(None), |table| find(&table, id))
}

pub fn load(change: &WriteTransaction, id: &str) -> Result<Option<Memo>, StoreError> {
    find(&change.open_table(MEMOS)?, id)
}

pub fn save(change: &WriteTransaction, memo: &mut Memo) -> Result<(), StoreError> {
    memo.plan();
    if let Some(old) = change.open_table(MEMOS)?.insert(memo.spec.id.as_str(), encode(memo)?.as_slice())? {
        unindex(change, &decode(old.value())?)?;
    }
    if let Some(key) = due_key(memo) {
        // A snoozed watcher stays quiet even if the clock steps back.
        let position = if memo.progress.snooze.is_some() { i64::MIN } else { memo.progress.cursor.position() };
        change.open_table(DUE)?.insert(key, position)?;
    }
    if let Some(key) = leap_key(memo) {
        change.open_table(LEAPS)?.insert(key, ())?;
    }
    Ok(())
}

fn unindex(change: &WriteTransaction, memo: &Memo) -> Result<(), StoreError> {
    if let Some(key) = due_key(memo) {
        change.open_table(DUE)?.remove(key)?;
    }
    if let Some(key) = leap_key(memo) {
        change.open_table(LEAPS)?.remove(key)?;
    }
    Ok(())
}

/// Removes a stored memo and its history. Its notifications stay.
pub fn remove(change: &WriteTransaction, memo: &Memo) -> Result<(), StoreError> {
    let id = memo.spec.id.as_str();
    change.open_table(MEMOS)?.remove(id)?;
    change.open_table(RUNS)?.retain_in((id, 0)..=(id, u64::MAX), |_, _| false)?;
    unindex(change, memo)
}

/// Keeps the progress of a memo that is being deleted.
pub fn keep_progress(change: &WriteTransaction, memo: &Memo) -> Result<(), StoreError> {
    let mut deleted = change.open_table(DELETED)?;
    let number = deleted.last()?.map_or(0, |(last, _)| last.value() + 1);
    deleted.insert(number, (memo.spec.id.as_str(), encode(&memo.progress)?.as_slice()))?;
    if let Some(oldest) = number.checked_sub(DELETED_KEPT) {
        deleted.remove(oldest)?;
    }
    Ok(())
}

/// How far the memo had come when it was last deleted.
pub fn kept_progress(change: &WriteTransaction, id: &str) -> Result<Option<Progress>, StoreError> {
    for row in change.open_table(DELETED)?.iter()?.rev() {
        let (_, row) = row?;
        if row.value().0 == id {
            return decode(row.value().1).map(Some);
        }
    }
    Ok(None)
}

/// Adds `run` to the history, forgets the oldest, and gives its number. The caller saves `memo`.
pub fn add_run(change: &WriteTransaction, memo: &mut Memo, run: &Run) -> Result<u64, StoreError> {
    memo.progress.runs += 1;
    let number = memo.progress.runs;
    put_run(change, memo, number, run)?;
    change.open_table(RUNS)?.remove((memo.spec.id.as_str(), number.saturating_sub(limits::RUNS)))?;
    Ok(number)
}

/// The caller saves `memo`.
pub fn put_run(change: &WriteTransaction, memo: &mut Memo, number: u64, run: &Run) -> Result<(), StoreError> {
    let key = (memo.spec.id.as_str(), number);
    change.open_table(RUNS)?.insert(key, encode(run)?.as_slice())?;
    if run.status == Status::Running {
        change.open_table(RUNNING)?.insert(key, ())?;
    } else {
        memo.progress.last_run = Some(Run { text: run.text.clone().filter(|_| run.status == Status::Failed), ..*run });
    }
    Ok(())
}
