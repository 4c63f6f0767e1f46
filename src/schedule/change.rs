//! What an owner does to memos. Each change is one commit, with its record for undo.

use jiff::Timestamp;
use jiff::tz::TimeZone;
use redb::{ReadableTable, ReadableTableMetadata, WriteTransaction};

use super::memo::Progress;
use super::tables::{self, DUE, Lane, MEMOS};
use super::{Draft, Kind, Memo, MemoError, Memos, Mode, Spec, State, TimeError, limits, outbox, when};
use crate::lock;
use crate::say;
use crate::store::StoreError;
use crate::store::database::{decode, encode};
use crate::store::edits::{self, Cause, Edit, Entity};

/// How many delivered reminders go at once when the box is full.
const ROOM: usize = 500;

impl Memos {
    /// Stores a new memo under `id`, which comes from [`super::new_id`].
    pub fn add(
        &self,
        owner: &str,
        id: &str,
        draft: &Draft,
        cause: &Cause,
        now: Timestamp,
        zone: &TimeZone,
    ) -> Result<Memo, MemoError> {
        let mut memo = draft.preview(owner, id, now, zone)?;
        self.database.write(|change| {
            if tables::load(change, id)?.is_some() {
                return Ok(Err(MemoError::Taken(id.into())));
            }
            if outbox::is_full(change)? {
                return Ok(Err(MemoError::OutboxFull));
            }
            if change.open_table(MEMOS)?.len()? >= limits::MEMOS && !make_room(change, owner)? {
                return Ok(Err(MemoError::Full));
            }
            store(change, None, Some(&mut memo), cause)?;
            Ok(check_watchers(change, &memo)?.map(|()| memo))
        })?
    }

    pub fn update(
        &self,
        owner: &str,
        id: &str,
        draft: &Draft,
        cause: &Cause,
        now: Timestamp,
        zone: &TimeZone,
    ) -> Result<Memo, MemoError> {
        self.alter(owner, id, Some(cause), |memo| draft.preview_update(memo, now, zone).map(|new| *memo = new))
    }

    /// Ends the memo, repeats included.
    pub fn complete(&self, owner: &str, id: &str, cause: &Cause) -> Result<Memo, MemoError> {
        self.alter(owner, id, Some(cause), |memo| {
            (memo.spec.mode, memo.progress.asked) = (Mode::Completed, false);
            Ok(())
        })
    }

    pub fn pause(&self, owner: &str, id: &str, cause: &Cause) -> Result<Memo, MemoError> {
        self.alter(owner, id, Some(cause), |memo| {
            if timed(memo)?.state() == State::Done {
                return Err(MemoError::Unfit(say!("this memo is done, so there is nothing to pause")));
            }
            (memo.spec.mode, memo.progress.asked) = (Mode::Paused, false);
            Ok(())
        })
    }

    /// Turns a paused or completed memo back on. Repeats that passed meanwhile are not made up for.
    pub fn resume(&self, owner: &str, id: &str, cause: &Cause, now: Timestamp) -> Result<Memo, MemoError> {
        self.alter(owner, id, Some(cause), |memo| {
            if std::mem::take(&mut memo.spec.mode) != Mode::On {
                memo.skip_repeats(now.as_second());
            }
            memo.plan();
            if memo.state() == State::Done { Err(TimeError::Never.into()) } else { Ok(()) }
        })
    }

    /// Fires the memo at `until`, even one that has fired, and not before. Later repeats keep their times.
    pub fn snooze(
        &self,
        owner: &str,
        id: &str,
        until: &str,
        cause: &Cause,
        now: Timestamp,
        zone: &TimeZone,
    ) -> Result<Memo, MemoError> {
        let until = Some(when::read(until, when::MORNING, now, zone)?.instant.as_second());
        self.alter(owner, id, Some(cause), |memo| {
            timed(memo)?;
            (memo.spec.mode, memo.spec.snooze, memo.progress.snooze) = (Mode::On, until, until);
            // A single time is moved, even to an earlier one.
            if let Some(once) = memo.spec.schedule.as_ref().filter(|schedule| schedule.rule.is_none()) {
                memo.progress.cursor.advance(&once.series(), once.first);
            }
            Ok(())
        })
    }

    /// Makes the memo due once, beside its schedule. That leaves nothing to undo.
    pub fn run_now(&self, owner: &str, id: &str) -> Result<Memo, MemoError> {
        self.alter(owner, id, None, |memo| {
            timed(memo)?;
            memo.progress.asked = true;
            Ok(())
        })
    }

    /// Gives the memo as it was.
    pub fn delete(&self, owner: &str, id: &str, cause: &Cause) -> Result<Memo, MemoError> {
        self.with_memo(owner, id, |change, memo| store(change, Some(&memo), None, cause).map(|()| Ok(memo)))
    }

    /// Undoes `edit`. Says `false`, and does nothing, if the memo has been changed since.
    pub fn revert(&self, edit: &Edit, cause: &Cause, now: Timestamp) -> Result<bool, MemoError> {
        let spec = |bytes: &Option<Vec<u8>>| bytes.as_deref().map(decode::<Spec>).transpose();
        let (before, after) = (spec(&edit.before)?, spec(&edit.after)?);
        let mut live = lock(&self.live);
        // An inner `Err` is an answer that needs no commit.
        let answer = self.database.write(|change| {
            let current = tables::load(change, &edit.id)?;
            let current_spec = current.as_ref().map(|memo| &memo.spec);
            if current_spec == before.as_ref() || current_spec != after.as_ref() {
                return Ok(Err(Ok(current_spec == before.as_ref())));
            }
            let mut memo = before.map(|spec| restored(change, spec, current.clone(), now.as_second())).transpose()?;
            store(change, current.as_ref(), memo.as_mut(), cause)?;
            let room = memo.map(|memo| check_watchers(change, &memo)).transpose()?;
            Ok(room.unwrap_or(Ok(())).map_err(Err))
        })?;
        answer.map(|()| live.forget_checks(&edit.id)).map_or_else(|answer| answer, |()| Ok(true))
    }

    fn alter(
        &self,
        owner: &str,
        id: &str,
        cause: Option<&Cause>,
        alter: impl FnOnce(&mut Memo) -> Result<(), MemoError>,
    ) -> Result<Memo, MemoError> {
        self.with_memo(owner, id, |change, old| {
            let mut memo = old.clone();
            if let Err(refusal) = alter(&mut memo) {
                return Ok(Err(refusal));
            }
            match cause.filter(|_| memo.spec != old.spec) {
                Some(cause) => store(change, Some(&old), Some(&mut memo), cause)?,
                None => tables::save(change, &mut memo)?,
            }
            Ok(check_watchers(change, &memo)?.map(|()| memo))
        })
    }

    fn with_memo(
        &self,
        owner: &str,
        id: &str,
        act: impl FnOnce(&WriteTransaction, Memo) -> Result<Result<Memo, MemoError>, StoreError>,
    ) -> Result<Memo, MemoError> {
        let missing = || Err(MemoError::NotFound(id.into()));
        if !self.database.exists() {
            return missing();
        }
        let mut live = lock(&self.live);
        let memo = self.database.write(|change| match tables::load(change, id)? {
            Some(memo) if memo.spec.owner == owner => act(change, live.current(memo)),
            _ => Ok(missing()),
        })??;
        live.forget_checks(id);
        Ok(memo)
    }
}

fn timed(memo: &Memo) -> Result<&Memo, MemoError> {
    match memo.kind() {
        Kind::Note => Err(MemoError::Unfit(say!("this memo is a note, with no time; update it with `at` first"))),
        _ => Ok(memo),
    }
}

/// Replaces `old` with `new`, and records that for undo.
fn store(
    change: &WriteTransaction,
    old: Option<&Memo>,
    new: Option<&mut Memo>,
    cause: &Cause,
) -> Result<(), StoreError> {
    let Some(named) = new.as_deref().or(old) else { return Ok(()) };
    let edit = Edit {
        cause: cause.clone(),
        entity: Entity::Memo,
        id: named.spec.id.clone(),
        title: named.spec.title.clone(),
        before: old.map(|memo| encode(&memo.spec)).transpose()?,
        after: new.as_ref().map(|memo| encode(&memo.spec)).transpose()?,
    };
    if let Some(new) = new {
        tables::save(change, new)?;
    } else if let Some(old) = old {
        tables::keep_progress(change, old)?;
        tables::remove(change, old)?;
    }
    edits::record(change, &edit)
}

/// `spec` with the progress made so far: what has fired stays fired, and what is overdue comes late.
fn restored(change: &WriteTransaction, spec: Spec, current: Option<Memo>, now: i64) -> Result<Memo, StoreError> {
    let Some(mut memo) = current else {
        let progress = tables::kept_progress(change, &spec.id)?.unwrap_or_else(|| Progress::new(now));
        return Ok(Memo { spec, progress });
    };
    if spec.snooze != memo.spec.snooze {
        memo.progress.snooze = spec.snooze.filter(|snooze| *snooze > memo.progress.cursor.position());
    }
    memo.progress.asked &= spec.schedule.is_some();
    memo.adopt(spec);
    Ok(memo)
}

/// Refuses a commit in which `memo` has become one watcher too many.
fn check_watchers(change: &WriteTransaction, memo: &Memo) -> Result<Result<(), MemoError>, StoreError> {
    let is_over = memo.kind() == Kind::Watcher
        && memo.due().is_some()
        && change.open_table(DUE)?.range(Lane::Watchers.keys())?.count() > limits::WATCHERS;
    Ok(if is_over { Err(MemoError::TooManyWatchers) } else { Ok(()) })
}

/// Deletes the oldest reminders of `owner` that are done. Says whether there were any.
fn make_room(change: &WriteTransaction, owner: &str) -> Result<bool, StoreError> {
    let mut done = Vec::new();
    for row in change.open_table(MEMOS)?.iter()? {
        let memo: Memo = decode(row?.1.value())?;
        if memo.spec.owner == owner && memo.kind() == Kind::Reminder && memo.state() == State::Done {
            done.push((memo.progress.cursor.position(), memo.spec.id));
        }
    }
    done.sort_unstable();
    for (_, id) in done.iter().take(ROOM) {
        if let Some(memo) = tables::load(change, id)? {
            tables::remove(change, &memo)?;
        }
    }
    Ok(!done.is_empty())
}
