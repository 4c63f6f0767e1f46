//! Finding what is due, and claiming it.

use std::collections::BTreeMap;
use std::sync::{Arc, Weak};

use jiff::Timestamp;
use redb::{ReadTransaction, ReadableTable, WriteTransaction};

use super::cursor::{Cursor, Due, LEAP};
use super::tables::{self, DUE, LEAPS, Lane};
use super::{Kind, Memo, Memos, Mode, Run, Status, outbox};
use crate::phrase::{Phrase, Say};
use crate::say;
use crate::store::StoreError;
use crate::store::database::if_created;
use crate::{clock, lock};

/// Memos dealt with in one commit. The rest stay due, for the next call.
const BATCH: usize = 256;

/// A quiet watcher's check is stored this often, to show that it is alive.
const STORE_CHECK_SECONDS: i64 = 6 * 3600;

/// The duty to run a job or a check, and to hand the outcome to [`Memos::finish`].
/// Its memo is not claimed again until then, or until this is dropped.
#[derive(Debug)]
pub struct Claim {
    pub memo: Memo,
    pub run: Run,
    /// The run's place in the history; `None` for a check that is stored only if it finds something.
    pub(super) number: Option<u64>,
    pub(super) was_asked: bool,
    held: Arc<()>,
}

/// What one look at the schedule brought.
#[derive(Debug, Default)]
pub struct Claimed {
    pub claims: Vec<Claim>,
    /// The owners who have new notifications.
    pub notified: Vec<String>,
}

/// What is known in memory alone.
#[derive(Default)]
pub(super) struct Live {
    running: BTreeMap<String, Weak<()>>,
    /// For each watcher, its latest check that was not stored. A restart costs one extra check.
    checks: BTreeMap<String, Check>,
}

#[derive(Clone, Copy)]
struct Check {
    at: i64,
    next: i64,
}

/// A memo in the index.
struct Entry {
    due: i64,
    /// The time up to which it has been dealt with.
    position: i64,
    id: String,
}

impl Live {
    pub fn is_running(&self, id: &str) -> bool {
        self.running.get(id).is_some_and(|claim| claim.strong_count() > 0)
    }

    pub fn holds(&self, claim: &Claim) -> bool {
        self.running.get(&claim.memo.spec.id).is_some_and(|held| held.as_ptr() == Arc::as_ptr(&claim.held))
    }

    pub fn release(&mut self, id: &str) {
        self.running.retain(|running, claim| running != id && claim.strong_count() > 0);
    }

    pub fn forget_checks(&mut self, id: &str) {
        self.checks.remove(id);
    }

    /// `memo`, moved past the checks that were not stored.
    pub fn current(&self, mut memo: Memo) -> Memo {
        if let Some(check) = self.checks.get(&memo.spec.id) {
            memo.progress.cursor = Cursor::new(check.at);
            memo.progress.next = Some(check.next);
        }
        memo
    }

    /// The first `most` memos of a lane that are not running.
    fn entries(&self, view: &ReadTransaction, lane: Lane, most: usize) -> Result<Vec<Entry>, StoreError> {
        let Some(index) = if_created(view.open_table(DUE))? else { return Ok(Vec::new()) };
        let mut entries = Vec::new();
        for row in index.range(lane.keys())? {
            if entries.len() == most {
                break;
            }
            let (key, position) = row?;
            let (_, due, id) = key.value();
            let (due, position) = self.checks.get(id).map_or((due, position.value()), |check| (check.next, check.at));
            if !self.is_running(id) {
                entries.push(Entry { due, position, id: id.into() });
            }
        }
        Ok(entries)
    }

    /// The memos to act on at `now`: reminders, then the jobs and watchers that have waited longest.
    fn due(&self, view: &ReadTransaction, now: i64, free_slots: usize) -> Result<Vec<Entry>, StoreError> {
        let mut runs = self.entries(view, Lane::Jobs, free_slots.min(BATCH))?;
        runs.retain(|job| job.due <= now);
        // Checking again repeats nothing, so a watcher follows a clock that steps back.
        let watchers = self.entries(view, Lane::Watchers, usize::MAX)?;
        runs.extend(watchers.into_iter().filter(|watcher| watcher.due <= now || watcher.position > now + 60));
        runs.sort_by_key(|entry| entry.due);
        let reminders = self.entries(view, Lane::Reminders, BATCH)?.into_iter().filter(|reminder| reminder.due <= now);
        Ok(reminders.chain(runs.into_iter().take(free_slots)).collect())
    }
}

impl Memos {
    /// When to call [`Self::claim_due`] next. With no free slot only reminders count, and a running
    /// memo never does: ask again when a run has finished.
    pub fn next_due(&self, free_slots: usize) -> Result<Option<Timestamp>, StoreError> {
        let live = lock(&self.live);
        self.database.read(|view| {
            let mut entries = live.entries(view, Lane::Reminders, 1)?;
            if free_slots > 0 {
                entries.extend(live.entries(view, Lane::Jobs, 1)?);
                entries.extend(live.entries(view, Lane::Watchers, usize::MAX)?);
            }
            Ok(entries.iter().map(|entry| entry.due).min().map(clock::from_seconds))
        })
    }

    /// Puts due reminders in the outbox and claims up to `free_slots` jobs and watchers, in one commit
    /// that also advances them. Call it after every wake-up: it is what notices a clock that stepped back.
    pub fn claim_due(&self, now: Timestamp, free_slots: usize) -> Result<Claimed, StoreError> {
        let now = now.as_second();
        let mut live = lock(&self.live);
        self.reopen_leaps(now)?;
        let due = self.database.read(|view| live.due(view, now, free_slots))?;
        if due.is_empty() {
            return Ok(Claimed::default());
        }
        let mut round = Round { now, claimed: Claimed::default(), checks: Vec::new() };
        // With nothing but unstored checks, the refusal spares the card a commit.
        let _unchanged = self.database.write(|change| {
            let changed = due.iter().try_fold(false, |changed, entry| round.take(change, entry).map(|it| it | changed));
            Ok(if changed? { Ok(()) } else { Err(()) })
        })?;
        for entry in &due {
            live.forget_checks(&entry.id);
        }
        live.checks.extend(round.checks);
        for claim in &round.claimed.claims {
            live.running.insert(claim.memo.spec.id.clone(), Arc::downgrade(&claim.held));
        }
        Ok(round.claimed)
    }

    /// Brings back the repeats that a clock which was far ahead leapt over.
    fn reopen_leaps(&self, now: i64) -> Result<(), StoreError> {
        let ids: Vec<String> = self.database.read(|view| match if_created(view.open_table(LEAPS))? {
            Some(leaps) => leaps.range((now + LEAP + 1, "")..)?.map(|row| Ok(row?.0.value().1.into())).collect(),
            None => Ok(Vec::new()),
        })?;
        ids.chunks(BATCH).try_for_each(|ids| {
            self.database.write(|change| {
                for id in ids {
                    if let Some(mut memo) = tables::load(change, id)? {
                        memo.progress.cursor.reopen(now);
                        tables::save(change, &mut memo)?;
                    }
                }
                Ok(Ok(()))
            })?
        })
    }
}

/// One call of [`Memos::claim_due`], kept apart from [`Live`] until its commit has succeeded.
struct Round {
    now: i64,
    claimed: Claimed,
    checks: Vec<(String, Check)>,
}

impl Round {
    /// Says whether it wrote anything.
    fn take(&mut self, change: &WriteTransaction, entry: &Entry) -> Result<bool, StoreError> {
        let Some(mut memo) = tables::load(change, &entry.id)? else { return Ok(false) };
        // A check reads the present, so it is never late and makes up for nothing.
        let present = Due { first: self.now, count: 1 };
        if let Some(next) = unstored_check(&memo, self.now) {
            self.checks.push((entry.id.clone(), Check { at: self.now, next }));
            self.claim(memo, Run::start(present, self.now), None, false);
            return Ok(false);
        }
        let was_asked = std::mem::take(&mut memo.progress.asked);
        let due = advance(&mut memo, self.now).or(was_asked.then_some(present));
        match due.map(|due| Run::start(if memo.kind() == Kind::Watcher { present } else { due }, self.now)) {
            Some(run) if memo.kind() == Kind::Reminder => self.remind(change, &mut memo, run)?,
            Some(run) => {
                let number = tables::add_run(change, &mut memo, &run)?;
                memo.plan();
                self.claim(memo.clone(), run, Some(number), was_asked);
            }
            None => {}
        }
        tables::save(change, &mut memo).map(|()| true)
    }

    fn claim(&mut self, memo: Memo, run: Run, number: Option<u64>, was_asked: bool) {
        self.claimed.claims.push(Claim { memo, run, number, was_asked, held: Arc::new(()) });
    }

    fn remind(&mut self, change: &WriteTransaction, memo: &mut Memo, run: Run) -> Result<(), StoreError> {
        let run = Run { status: Status::Succeeded, finished: Some(self.now), ..run };
        let content = Phrase::lines([say!("Reminder: {title}", title = memo.spec.title), memo.spec.details.phrase()]);
        outbox::push(change, memo, &run, &content, &[])?;
        tables::add_run(change, memo, &run)?;
        if !self.claimed.notified.contains(&memo.spec.owner) {
            self.claimed.notified.push(memo.spec.owner.clone());
        }
        Ok(())
    }
}

/// If this is a watcher's check that need not be stored: the time of the check after it.
fn unstored_check(memo: &Memo, now: i64) -> Option<i64> {
    let progress = &memo.progress;
    let schedule = memo.spec.schedule.as_ref().filter(|_| memo.kind() == Kind::Watcher)?;
    let is_routine = !progress.asked && progress.snooze.is_none();
    let was_stored_lately = now - progress.cursor.position() < STORE_CHECK_SECONDS || progress.next > Some(now);
    schedule.series().after(now).filter(|_| is_routine && was_stored_lately)
}

/// Moves `memo` on to `now`, and gives what came due on the way.
fn advance(memo: &mut Memo, now: i64) -> Option<Due> {
    let series = memo.spec.schedule.as_ref().filter(|_| memo.spec.mode == Mode::On)?.series();
    let progress = &mut memo.progress;
    let Some(snooze) = progress.snooze else { return progress.cursor.advance(&series, now) };
    progress.snooze.take_if(|snooze| *snooze <= now)?;
    progress.cursor.advance(&series, snooze);
    let since = progress.cursor.advance(&series, now).map_or(0, |due| due.count);
    Some(Due { first: snooze, count: 1 + since })
}
