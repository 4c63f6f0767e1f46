//! The record of one run.

use jiff::tz::TimeZone;
use serde::{Deserialize, Serialize};

use super::cursor::Due;
use super::series::MOST_COUNTED;
use crate::clock;
use crate::phrase::Phrase;
use crate::say;

/// A run that starts more than this many seconds after its time is late.
const ON_TIME: i64 = 60;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Run {
    /// The first instant that this run stands for.
    pub due: i64,
    /// How many instants it stands for: more than one after a missed stretch.
    pub covers: u64,
    pub started: i64,
    pub finished: Option<i64>,
    pub status: Status,
    /// What it said, or why it failed.
    pub text: Option<Phrase>,
    pub tokens: u64,
    pub cost: Option<f64>,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Status {
    Running,
    /// It put something to read in the outbox.
    Succeeded,
    NothingToSay,
    Failed,
}

impl Run {
    pub(super) fn start(due: Due, now: i64) -> Self {
        Self {
            due: due.first,
            covers: due.count,
            started: now,
            finished: None,
            status: Status::Running,
            text: None,
            tokens: 0,
            cost: None,
        }
    }

    pub fn is_late(&self) -> bool {
        self.covers > 1 || self.started - self.due > ON_TIME
    }

    /// The line that a late notification ends with.
    pub(super) fn lateness(&self, zone: &TimeZone) -> Option<Phrase> {
        let due = clock::minute(clock::from_seconds(self.due), zone);
        self.is_late().then(|| match self.covers {
            ..=1 => say!("(Late: this was due {due}.)", due),
            MOST_COUNTED => say!("(Late: missed at least {most} times since {due}.)", most = MOST_COUNTED, due),
            count => say!("(Late: missed {count} times since {due}.)", count, due),
        })
    }
}
