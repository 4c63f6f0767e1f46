//! A database in a temporary folder, and a clock that the test sets.

use std::sync::Arc;

use aibox::schedule::{Claim, Draft, Ending, Memo, MemoError, Memos, Notification, Outcome, Report, new_id};
use aibox::store::database::Database;
use aibox::store::edits::{self, Cause, Edit};
use jiff::tz::TimeZone;
use jiff::{SignedDuration, Timestamp};
use serde_json::Value;
use tempfile::TempDir;

pub const OWNER: &str = "owner";
/// A Saturday.
pub const START: &str = "2027-01-02T13:20:30+01:00";

pub const MINUTE: i64 = 60;
pub const HOUR: i64 = 3600;
pub const DAY: i64 = 24 * HOUR;

pub struct Rig {
    pub memos: Memos,
    pub database: Arc<Database>,
    pub now: Timestamp,
    pub zone: TimeZone,
    folder: TempDir,
}

pub fn draft(fields: Value) -> Draft {
    let draft: Draft = serde_json::from_value(fields).unwrap();
    Draft { title: draft.title.or(Some("tea".into())), ..draft }
}

pub fn cause(change: &str) -> Cause {
    Cause { change: change.into(), turn: "turn".into() }
}

pub fn report(ending: Ending) -> Report {
    Report { ending, tokens: 120, cost: Some(0.25) }
}

impl Rig {
    pub fn new() -> Self {
        // Syncs would take most of the time on a disk.
        let folder = TempDir::new_in("/dev/shm").or_else(|_| TempDir::new()).unwrap();
        let database = Arc::new(Database::new(folder.path().join("db")));
        let (now, zone) = (START.parse().unwrap(), TimeZone::get("Europe/Oslo").unwrap());
        Self { memos: Memos::new(database.clone()), database, now, zone, folder }
    }

    /// Forgets all that is not on disk. Gives the number of runs that were cut short.
    pub fn restart(&mut self) -> usize {
        self.database.close();
        self.database = Arc::new(Database::new(self.folder.path().join("db")));
        self.memos = Memos::new(self.database.clone());
        self.memos.recover(self.now).unwrap()
    }

    pub fn file(&self) -> Vec<u8> {
        std::fs::read(self.folder.path().join("db")).unwrap()
    }

    pub fn try_add(&self, fields: Value) -> Result<Memo, MemoError> {
        self.memos.add(OWNER, &new_id(), &draft(fields), &cause("add"), self.now, &self.zone)
    }

    pub fn add(&self, fields: Value) -> String {
        self.try_add(fields).unwrap().spec.id
    }

    pub fn update(&self, id: &str, fields: Value) -> Result<Memo, MemoError> {
        let draft = serde_json::from_value(fields).unwrap();
        self.memos.update(OWNER, id, &draft, &cause("update"), self.now, &self.zone)
    }

    pub fn get(&self, id: &str) -> Memo {
        self.memos.get(OWNER, id).unwrap()
    }

    pub fn last_edit(&self) -> Edit {
        edits::of(&self.database, "turn").unwrap().pop().unwrap()
    }

    pub fn revert(&self, edit: &Edit) -> bool {
        self.memos.revert(edit, &cause("undo"), self.now).unwrap()
    }

    /// Moves the clock, either way, and claims what is due.
    pub fn step(&mut self, seconds: i64) -> Vec<Claim> {
        self.now += SignedDuration::from_secs(seconds);
        self.memos.claim_due(self.now, 4).unwrap().claims
    }

    /// Moves the clock, and gives the texts that are then delivered.
    pub fn hear(&mut self, seconds: i64) -> Vec<String> {
        assert!(self.step(seconds).is_empty());
        self.texts()
    }

    pub fn end(&self, claim: &Claim, ending: Ending) -> bool {
        self.memos.finish(claim, Outcome::Job(report(ending)), self.now).unwrap()
    }

    /// Takes and acknowledges what is in the outbox.
    pub fn deliver(&self) -> Vec<Notification> {
        let pending = self.memos.pending(OWNER, 0, usize::MAX).unwrap();
        let ids: Vec<u64> = pending.iter().map(|notification| notification.id).collect();
        assert_eq!(self.memos.acknowledge(OWNER, &ids).unwrap(), ids.len());
        pending
    }

    pub fn texts(&self) -> Vec<String> {
        self.deliver().into_iter().map(|notification| notification.content.to_string()).collect()
    }

    /// Seconds until the scheduler wants to wake.
    pub fn sleep(&self, free_slots: usize) -> Option<i64> {
        self.memos.next_due(free_slots).unwrap().map(|due| due.as_second() - self.now.as_second())
    }
}
