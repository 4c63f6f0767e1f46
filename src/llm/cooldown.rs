//! Which profiles failed lately, shared by every call in the daemon.

use std::collections::HashMap;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::time::{Duration, Instant};

use super::catalog::Candidate;
use super::error::{ErrorKind, Fault, ModelError};
use super::retry_after;
use crate::phrase::Phrase;
use crate::secret::ExposeSecret;

const FIRST: Duration = Duration::from_secs(30);
/// Also for what only the owner can mend.
const LONGEST_UNASKED: Duration = Duration::from_secs(600);

/// A server, model and key. A new key is a new account, and so starts healthy.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct Account(u64);

impl Account {
    pub fn of(Candidate { profile, key }: &Candidate) -> Self {
        let mut hasher = DefaultHasher::new();
        (&profile.endpoint, &profile.model, key.as_ref().map(ExposeSecret::expose_secret)).hash(&mut hasher);
        Self(hasher.finish())
    }
}

#[derive(Debug, Clone)]
pub struct Cooldown {
    pub until: Instant,
    /// Whether the server asked for it.
    pub asked: bool,
    pub summary: Phrase,
    pub error: ModelError,
    length: Duration,
}

#[derive(Default)]
pub struct Cooldowns(HashMap<Account, Cooldown>);

impl Cooldowns {
    pub fn active(&self, account: Account, now: Instant) -> Option<&Cooldown> {
        self.0.get(&account).filter(|cooldown| cooldown.until > now)
    }

    pub fn succeeded(&mut self, account: Account) {
        self.0.remove(&account);
    }

    pub fn failed(&mut self, account: Account, fault: &Fault, summary: &Phrase, error: &ModelError, now: Instant) {
        if fault.kind.is_ours() {
            return;
        }
        self.0.retain(|_, old| old.until + retry_after::LONGEST > now);
        let previous = self.0.get(&account);
        // A call that was already in flight must not cut short what the server asked of another.
        if fault.wait.is_none() && previous.is_some_and(|old| old.asked && old.until > now) {
            return;
        }
        let length = fault.wait.unwrap_or_else(|| unasked_length(fault.kind, previous, now));
        let (summary, error) = (summary.to_owned(), error.clone());
        self.0.insert(account, Cooldown { until: now + length, asked: fault.wait.is_some(), summary, error, length });
    }
}

/// Doubles each time a profile fails again after sitting out, but not for a burst of failures.
fn unasked_length(kind: ErrorKind, previous: Option<&Cooldown>, now: Instant) -> Duration {
    match (kind, previous) {
        (ErrorKind::BadKey | ErrorKind::OutOfMoney, _) => LONGEST_UNASKED,
        (_, Some(old)) if old.until > now => old.length,
        (_, Some(old)) => (old.length * 2).clamp(FIRST, LONGEST_UNASKED),
        (_, None) => FIRST,
    }
}
