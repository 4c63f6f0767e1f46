//! A memo as it is stored: what its owner set, and what the scheduler keeps beside that.

use serde::{Deserialize, Serialize};

use super::cursor::Cursor;
use super::series::Schedule;
use super::watch::{Seen, Watch};
use super::{Run, limits};
use crate::{secret, text};

/// An id for a new memo.
pub fn new_id() -> String {
    secret::random_hex::<4>()
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Memo {
    pub spec: Spec,
    pub(super) progress: Progress,
}

/// What the owner set. Undo compares and restores this part alone.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Spec {
    pub id: String,
    pub owner: String,
    pub title: String,
    pub details: Option<String>,
    pub tags: Vec<String>,
    pub priority: Priority,
    pub schedule: Option<Schedule>,
    pub work: Work,
    pub mode: Mode,
    /// Whether its words were written under outside content.
    pub outside: bool,
    /// The time of the latest snooze, fired or not.
    pub(super) snooze: Option<i64>,
}

/// What a job or a watcher runs, and under which terms.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Work {
    pub prompt: Option<String>,
    pub watch: Option<Watch>,
    pub needs: Vec<String>,
    pub read_only: bool,
    /// Seconds.
    pub timeout: Option<u32>,
    pub model: Option<String>,
    pub second_look: bool,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Priority {
    Low,
    #[default]
    Normal,
    High,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub enum Mode {
    #[default]
    On,
    Paused,
    Completed,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Kind {
    Note,
    Reminder,
    Job,
    Watcher,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum State {
    Active,
    Paused,
    /// Completed, or with no time left.
    Done,
}

/// The scheduler's own record of a memo.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(super) struct Progress {
    pub created: i64,
    pub cursor: Cursor,
    /// Kept as indexed, since an update to the zone files can move the computed time.
    pub next: Option<i64>,
    /// A snooze that has yet to fire.
    pub snooze: Option<i64>,
    /// "Run now" was asked for.
    pub asked: bool,
    pub runs: u64,
    pub last_run: Option<Run>,
    pub last_result: Option<String>,
    /// The failure that the owner has been told of.
    pub failure: Option<String>,
    pub seen: Seen,
    /// Notifications that may still be in the outbox, oldest first.
    pub waiting: Vec<u64>,
}

impl Progress {
    pub fn new(now: i64) -> Self {
        Self {
            created: now,
            cursor: Cursor::new(now),
            next: None,
            snooze: None,
            asked: false,
            runs: 0,
            last_run: None,
            last_result: None,
            failure: None,
            seen: Seen::default(),
            waiting: Vec::new(),
        }
    }
}

impl Memo {
    pub fn kind(&self) -> Kind {
        match (&self.spec.work.watch, &self.spec.work.prompt, &self.spec.schedule) {
            (Some(_), ..) => Kind::Watcher,
            (_, Some(_), _) => Kind::Job,
            (.., Some(_)) => Kind::Reminder,
            _ => Kind::Note,
        }
    }

    pub fn state(&self) -> State {
        match self.spec.mode {
            Mode::Completed => State::Done,
            Mode::Paused => State::Paused,
            Mode::On if self.spec.schedule.is_some() && self.progress.next.is_none() => State::Done,
            Mode::On => State::Active,
        }
    }

    /// What the job or watcher last had to say.
    pub fn last_result(&self) -> Option<&str> {
        self.progress.last_result.as_deref()
    }

    /// The next `most` times at which it fires unless it is paused. A snooze holds back those before it.
    pub(super) fn upcoming(&self, most: usize) -> Vec<i64> {
        let Some(schedule) = &self.spec.schedule else { return Vec::new() };
        let series = schedule.series();
        let mut cursor = self.progress.cursor.clone();
        if let Some(snooze) = self.progress.snooze {
            cursor.advance(&series, snooze);
        }
        self.progress.snooze.into_iter().chain(cursor.upcoming(&series)).take(most).collect()
    }

    /// Brings the stored next time in line with everything else.
    pub(super) fn plan(&mut self) {
        self.progress.next = if self.spec.mode == Mode::On { self.upcoming(1).pop() } else { None };
    }

    /// When the scheduler must act. A run that was asked for is due whatever the clock says.
    pub(super) fn due(&self) -> Option<i64> {
        if self.progress.asked { Some(0) } else { self.progress.next }
    }

    /// Passes over the repeats up to `now` without firing them. A single time is never passed over.
    pub(super) fn skip_repeats(&mut self, now: i64) {
        if let Some(schedule) = self.spec.schedule.as_ref().filter(|schedule| schedule.rule.is_some()) {
            self.progress.cursor.advance(&schedule.series(), now);
        }
    }

    /// Takes `spec` as what the owner set, and forgets what was learnt about other work.
    pub(super) fn adopt(&mut self, spec: Spec) {
        if spec.work.watch != self.spec.work.watch {
            self.progress.seen = Seen::default();
        }
        if spec.work != self.spec.work {
            self.progress.failure = None;
        }
        self.spec = spec;
    }

    pub(super) fn remember(&mut self, result: &str) {
        self.progress.last_result = Some(text::clip(result, limits::TEXT_CHARS));
    }
}
