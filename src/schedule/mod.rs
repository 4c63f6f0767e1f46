//! Memos (notes, reminders, jobs and watchers), their scheduler and the outbox. `docs/memos.md` is
//! the manual.
//!
//! Nothing here reads the clock or runs anything. A driver calls [`Memos::recover`] once, then loops:
//! [`Memos::claim_due`], start each claim, deliver from [`Memos::pending`], and sleep on an [`Alarm`]
//! until [`Memos::next_due`], a changed memo or a run that has reached [`Memos::finish`].
//!
//! Stored times are whole seconds since the epoch.

mod alarm;
mod change;
mod claim;
mod cursor;
mod draft;
mod error;
mod finish;
pub mod limits;
mod memo;
mod outbox;
mod query;
mod remind;
mod rule;
mod run;
mod series;
mod tables;
mod view;
mod watch;
mod when;

use std::sync::{Arc, Mutex};

pub use alarm::{Alarm, Wake};
pub use claim::{Claim, Claimed};
pub use draft::Draft;
pub use error::{MemoError, TimeError};
pub use finish::{Ending, Failure, Outcome, Report};
pub use memo::{Kind, Memo, Mode, Priority, Spec, State, Work, new_id};
pub use outbox::Notification;
pub use query::{Filter, Listing};
pub use remind::parse_remind;
pub use run::{Run, Status};
pub use series::Schedule;
pub use view::{RunView, View, WorkView};
pub use watch::{Condition, Pick, Watch};

use crate::store::database::Database;

/// Every method blocks on the disk. Make one for a database and clone it: clones share what is running.
#[derive(Clone)]
pub struct Memos {
    database: Arc<Database>,
    live: Arc<Mutex<claim::Live>>,
}

impl Memos {
    pub fn new(database: Arc<Database>) -> Self {
        Self { database, live: Arc::default() }
    }
}
