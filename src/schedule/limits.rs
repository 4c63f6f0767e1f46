//! The bounds on memos. `docs/memos.md` states them.

pub const MEMOS: u64 = 20_000;
/// Each look at the schedule reads the index row of every active watcher.
pub const WATCHERS: usize = 100;

pub const TITLE_CHARS: usize = 500;
/// Details, a prompt, a command, a need, and a result in the run history.
pub const TEXT_CHARS: usize = 4_000;
/// A tag, a model's name, a time or a rule.
pub const NAME_CHARS: usize = 100;
pub const PATTERN_CHARS: usize = 500;
/// Tags, and needs.
pub const LIST_ITEMS: usize = 20;

pub const SHORTEST_REPEAT_SECONDS: i64 = 10;
pub const TIMEOUT_SECONDS: u32 = 3_600;

/// Runs kept for each memo.
pub const RUNS: u64 = 50;
pub const NOTIFICATION_CHARS: usize = 16_000;
/// Unacknowledged notifications kept for each memo.
pub const WAITING_PER_MEMO: usize = 20;
/// With this many unacknowledged notifications, no memo can be added.
pub const WAITING: u64 = 50_000;
/// Memos in one listing, and notifications in one page.
pub const PAGE: usize = 200;
