//! How far a memo has come through its schedule, on a clock that may be wrong.
//!
//! The cursor follows the clock forward and stays put when it steps back, so a box that boots in the
//! past repeats nothing. Alone, that would silence a memo for years after a clock that was years
//! ahead for a moment, and the two cases look alike: the clock is behind the cursor. What tells them
//! apart is how the cursor got there. Time that it lived through is closed for good. A stretch that
//! it leapt over, with one late notice, is remembered and reopens if the clock turns up before its
//! end. If the clock leaps that stretch again, nothing is said: its notice has been given.

use serde::{Deserialize, Serialize};

use super::series::Series;

/// A clock that was ahead by less than this is waited out.
pub const LEAP: i64 = 2 * 24 * 3600;

const KEPT_BEHIND: usize = 8;
/// More than one reopening can add, so the stretch of the true present is never the one to go.
const KEPT_AHEAD: usize = 2 * KEPT_BEHIND;

/// The instants later than `after` and earlier than `until`.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
struct Stretch {
    after: i64,
    until: i64,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Cursor {
    /// Stretches leapt over, latest last.
    behind: Vec<Stretch>,
    here: Stretch,
    /// Where to go on after a reopened stretch, soonest last.
    ahead: Vec<Stretch>,
}

/// Instants that have come due together.
#[derive(Debug, Clone, Copy)]
pub struct Due {
    pub first: i64,
    pub count: u64,
}

impl Cursor {
    pub fn new(after: i64) -> Self {
        Self { behind: Vec::new(), here: Stretch { after, until: i64::MAX }, ahead: Vec::new() }
    }

    /// Nothing at or before this time will fire.
    pub fn position(&self) -> i64 {
        self.here.after
    }

    /// The instants still to fire.
    pub fn upcoming(&self, series: &Series) -> impl Iterator<Item = i64> {
        let stretches = [&self.here].into_iter().chain(self.ahead.iter().rev());
        stretches.flat_map(|stretch| series.all_after(stretch.after).take_while(|time| *time < stretch.until))
    }

    /// Moves to `now`, and gives what came due on the way.
    pub fn advance(&mut self, series: &Series, now: i64) -> Option<Due> {
        while now >= self.here.until
            && let Some(next) = self.ahead.pop()
        {
            let passed = std::mem::replace(&mut self.here, next);
            self.leave(passed);
        }
        let after = self.here.after;
        self.here.after = after.max(now);
        let due = Due { first: series.after(after).filter(|first| *first <= now)?, count: series.count(after, now) };
        // A lone instant has had its own delivery, however late, and is spent.
        if due.count > 1 && now - due.first > LEAP {
            self.leave(Stretch { after, until: now });
        }
        Some(due)
    }

    /// Stretches that touch become one, so repeated leaps do not crowd out the first.
    fn leave(&mut self, stretch: Stretch) {
        match self.behind.last_mut() {
            Some(last) if last.until >= stretch.after => last.until = last.until.max(stretch.until),
            _ => self.behind.push(stretch),
        }
        self.behind.drain(..self.behind.len().saturating_sub(KEPT_BEHIND));
    }

    /// The end of the latest stretch leapt over. A clock more than [`LEAP`] before it calls for [`Self::reopen`].
    pub fn leap_end(&self) -> Option<i64> {
        self.behind.last().map(|stretch| stretch.until)
    }

    pub fn reopen(&mut self, now: i64) {
        while let Some(stretch) = self.behind.pop_if(|stretch| stretch.until > now + LEAP) {
            self.ahead.push(std::mem::replace(&mut self.here, stretch));
        }
        self.here.after = self.here.after.max(now);
        self.ahead.drain(..self.ahead.len().saturating_sub(KEPT_AHEAD));
        if let Some(furthest) = self.ahead.first_mut() {
            furthest.until = i64::MAX;
        }
    }
}
