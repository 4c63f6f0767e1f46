//! Keeps a flood of refusals from wearing out the card.

use std::time::{Duration, Instant};

const WINDOW: Duration = Duration::from_secs(600);

/// This many in one window are a burst.
const BURST: u64 = 5;

pub struct Flood {
    written_each_window: u64,
    began: Option<Instant>,
    seen: u64,
    unwritten: u64,
}

#[derive(Clone, Copy)]
pub struct Seen {
    pub write: bool,
    pub makes_burst: bool,
}

impl Flood {
    pub fn new(written_each_window: u64) -> Self {
        Self { written_each_window, began: None, seen: 0, unwritten: 0 }
    }

    pub fn see(&mut self, now: Instant) -> Seen {
        if self.is_over(now) {
            (self.began, self.seen) = (Some(now), 0);
        }
        self.seen += 1;
        let write = self.seen <= self.written_each_window;
        self.unwritten += u64::from(!write);
        Seen { write, makes_burst: self.seen == BURST }
    }

    /// The count that is due to be written: once the window is over at `now`, or at once without it.
    pub fn take_unwritten(&mut self, now: Option<Instant>) -> u64 {
        if now.is_none_or(|now| self.is_over(now)) { std::mem::take(&mut self.unwritten) } else { 0 }
    }

    fn is_over(&self, now: Instant) -> bool {
        self.began.is_none_or(|began| now - began >= WINDOW)
    }
}
