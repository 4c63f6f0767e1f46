//! Why a time or a memo was refused.

use super::limits;
use crate::store::StoreError;

/// A time or a rule that cannot be used.
#[derive(Debug, PartialEq, thiserror::Error)]
pub enum TimeError {
    #[error("cannot read the time `{0}`; write it like `2027-03-28 14:30`, `tomorrow 9am` or `in 10 minutes`")]
    Unreadable(String),
    #[error("`{text}` is ambiguous; write `{one}` or `{other}`")]
    Ambiguous { text: String, one: String, other: String },
    #[error("`{0}` is not a day in the calendar; check it, and write it like `2027-03-28`")]
    NoSuchDay(String),
    #[error("`{text}` is past: it is now {now}; give a later time, such as `now`, `+10m` or `tomorrow 9am`")]
    Past { text: String, now: String },
    #[error(
        "cannot read the repeat `{0}`; write `daily`, `weekdays`, `weekly`, `monthly`, `yearly`, `every 30m`, \
         `every monday` or a five-field cron line such as `30 8 * * 1-5`"
    )]
    UnreadableRule(String),
    #[error(
        "cannot use the cron line `{text}`: {cause}; write minute, hour, day, month and weekday, like `30 8 * * 1-5`"
    )]
    Cron { text: String, cause: String },
    #[error("`{0}` is too often; the shortest repeat is `every {most}s`", most = limits::SHORTEST_REPEAT_SECONDS)]
    TooOften(String),
    #[error("repeating {0} needs a first time; give one, such as `8:00`, `friday 18:00` or `now`")]
    NoStart(String),
    #[error("this memo would never fire: none of its times is still to come; give a later time or end, such as `+1h`")]
    Never,
}

/// A refused or failed operation on memos.
#[derive(Debug, thiserror::Error)]
pub enum MemoError {
    #[error(transparent)]
    Time(#[from] TimeError),
    #[error("there is no memo `{0}`; list the memos to see their ids")]
    NotFound(String),
    #[error("the id `{0}` is in use; add the memo again")]
    Taken(String),
    #[error("`{field}` is too long; the limit is {most} {unit}")]
    TooLong { field: &'static str, most: usize, unit: &'static str },
    #[error("cannot use `{field}`: {problem}")]
    Invalid { field: &'static str, problem: String },
    /// Fields, or an operation and a memo, that do not go together.
    #[error("{0}")]
    Unfit(&'static str),
    #[error("this box holds its limit of {} memos; delete some first", limits::MEMOS)]
    Full,
    #[error("this box runs its limit of {} watchers; pause or delete one first", limits::WATCHERS)]
    TooManyWatchers,
    #[error("{} notifications are waiting; connect and read them first", limits::WAITING)]
    OutboxFull,
    #[error(transparent)]
    Store(#[from] StoreError),
}

impl MemoError {
    pub(super) fn invalid(field: &'static str, problem: impl ToString) -> Self {
        Self::Invalid { field, problem: problem.to_string() }
    }
}
