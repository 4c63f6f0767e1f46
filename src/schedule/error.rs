//! Why a time or a memo was refused.

use super::limits;
use crate::phrase::{Phrase, Say};
use crate::say;
use crate::store::StoreError;

/// A time or a rule that cannot be used.
#[derive(Debug, PartialEq, thiserror::Error)]
#[error("{}", self.phrase())]
pub enum TimeError {
    Unreadable(String),
    Ambiguous { text: String, one: String, other: String },
    NoSuchDay(String),
    Past { text: String, now: Phrase },
    UnreadableRule(String),
    Cron { text: String, cause: String },
    TooOften(String),
    NoStart(String),
    Never,
}

impl Say for TimeError {
    fn phrase(&self) -> Phrase {
        match self {
            Self::Unreadable(text) => say!(
                "cannot read the time `{text}`; write it like `2027-03-28 14:30`, `tomorrow 9am` or `in 10 minutes`",
                text
            ),
            Self::Ambiguous { text, one, other } => {
                say!("`{text}` is ambiguous; write `{one}` or `{other}`", text, one, other)
            }
            Self::NoSuchDay(text) => {
                say!("`{text}` is not a day in the calendar; check it, and write it like `2027-03-28`", text)
            }
            Self::Past { text, now } => say!(
                "`{text}` is past: it is now {now}; give a later time, such as `now`, `+10m` or `tomorrow 9am`",
                text,
                now
            ),
            Self::UnreadableRule(text) => say!(
                "cannot read the repeat `{text}`; write `daily`, `weekdays`, `weekly`, `monthly`, `yearly`, `every 30m`, \
         `every monday` or a five-field cron line such as `30 8 * * 1-5`",
                text
            ),
            Self::Cron { text, cause } => say!(
                "cannot use the cron line `{text}`: {cause}; write minute, hour, day, month and weekday, like `30 8 * * 1-5`",
                text,
                cause
            ),
            Self::TooOften(text) => say!(
                "`{text}` is too often; the shortest repeat is `every {most}s`",
                text,
                most = limits::SHORTEST_REPEAT_SECONDS
            ),
            Self::NoStart(rule) => {
                say!("repeating {rule} needs a first time; give one, such as `8:00`, `friday 18:00` or `now`", rule)
            }
            Self::Never => say!(
                "this memo would never fire: none of its times is still to come; give a later time or end, such as `+1h`"
            ),
        }
    }
}

/// A refused or failed operation on memos.
#[derive(Debug, thiserror::Error)]
#[error("{}", self.phrase())]
pub enum MemoError {
    Time(#[from] TimeError),
    NotFound(String),
    Taken(String),
    TooLong {
        field: &'static str,
        most: usize,
        unit: &'static str,
    },
    Invalid {
        field: &'static str,
        problem: Phrase,
    },
    /// Fields, or an operation and a memo, that do not go together.
    Unfit(Phrase),
    Full,
    TooManyWatchers,
    OutboxFull,
    Store(#[from] StoreError),
}

impl Say for MemoError {
    fn phrase(&self) -> Phrase {
        match self {
            Self::Time(error) => error.phrase(),
            Self::NotFound(id) => say!("there is no memo `{id}`; list the memos to see their ids", id),
            Self::Taken(id) => say!("the id `{id}` is in use; add the memo again", id),
            Self::TooLong { field, most, unit } => {
                say!("`{field}` is too long; the limit is {most} {unit}", field, most, unit)
            }
            Self::Invalid { field, problem } => say!("cannot use `{field}`: {problem}", field, problem),
            Self::Unfit(error) => error.phrase(),
            Self::Full => say!("this box holds its limit of {most} memos; delete some first", most = limits::MEMOS),
            Self::TooManyWatchers => {
                say!("this box runs its limit of {most} watchers; pause or delete one first", most = limits::WATCHERS)
            }
            Self::OutboxFull => {
                say!("{most} notifications are waiting; connect and read them first", most = limits::WAITING)
            }
            Self::Store(error) => error.phrase(),
        }
    }
}

impl MemoError {
    pub(super) fn invalid(field: &'static str, problem: impl Say) -> Self {
        Self::Invalid { field, problem: problem.phrase() }
    }
}
