//! Which profile one call tries next, and when. No I/O: the time is passed in.

use std::time::{Duration, Instant};

use super::cooldown::{Account, Cooldowns};
use super::error::Fault;

/// The waits before a profile's retries.
const BACKOFF: [Duration; 3] = [Duration::from_millis(500), Duration::from_secs(1), Duration::from_secs(2)];
/// The most that one call waits in all. Past it, an error serves the user better.
const PATIENCE: Duration = Duration::from_secs(30);

pub struct Plan {
    /// The profile that was asked for, then its fallbacks.
    entries: Vec<Entry>,
    deadline: Instant,
    patience: Duration,
}

struct Entry {
    account: Account,
    state: State,
}

#[derive(Clone, Copy, PartialEq)]
enum State {
    Untried,
    Retry { at: Instant, failures: usize },
    Out,
}

/// Try the profile at `place` in the chain, after `wait`.
#[derive(Clone, Copy)]
pub struct Next {
    pub place: usize,
    pub wait: Duration,
}

impl Plan {
    pub fn new(accounts: impl Iterator<Item = Account>, deadline: Instant) -> Self {
        let entries = accounts.map(|account| Entry { account, state: State::Untried }).collect();
        Self { entries, deadline, patience: PATIENCE }
    }

    /// The first healthy profile; else whichever is ready soonest; else nothing.
    pub fn next(&mut self, cooldowns: &Cooldowns, now: Instant) -> Option<Next> {
        let is_healthy =
            |entry: &Entry| entry.state == State::Untried && cooldowns.active(entry.account, now).is_none();
        let next = match self.entries.iter().position(is_healthy) {
            Some(place) => Next { place, wait: Duration::ZERO },
            None => self.soonest(cooldowns, now)?,
        };
        if self.can_afford(next.wait, now) {
            self.patience -= next.wait;
            return Some(next);
        }
        // Cooldowns steer calls to better profiles. With none better, they do not refuse a new message.
        let is_new = self.entries.iter().all(|entry| entry.state == State::Untried);
        is_new.then_some(Next { wait: Duration::ZERO, ..next })
    }

    pub fn failed(&mut self, place: usize, fault: &Fault, now: Instant) {
        let entry = &mut self.entries[place];
        let failures = if let State::Retry { failures, .. } = entry.state { failures } else { 0 };
        entry.state = match BACKOFF.get(failures).filter(|_| fault.retry) {
            Some(&backoff) => State::Retry { at: now + fault.wait.unwrap_or(backoff), failures: failures + 1 },
            None => State::Out,
        };
    }

    fn soonest(&self, cooldowns: &Cooldowns, now: Instant) -> Option<Next> {
        let ready = self.entries.iter().enumerate().filter_map(|(place, entry)| {
            let own = match entry.state {
                State::Untried => now,
                State::Retry { at, .. } => at,
                State::Out => return None,
            };
            let asked = cooldowns.active(entry.account, now).filter(|cooldown| cooldown.asked);
            let at = asked.map_or(own, |cooldown| cooldown.until.max(own));
            Some(Next { place, wait: at.saturating_duration_since(now) })
        });
        ready.min_by_key(|next| next.wait)
    }

    fn can_afford(&self, wait: Duration, now: Instant) -> bool {
        wait <= self.patience && now + wait < self.deadline
    }
}
