//! The storage operations under way: it tells the watchdog when the disk has stopped answering, and lets a backup
//! find a moment with none.

use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use crate::lock;

struct Pulse {
    /// When each operation now under way began.
    under_way: Vec<Instant>,
    is_held: bool,
}

static PULSE: Mutex<Pulse> = Mutex::new(Pulse { under_way: Vec::new(), is_held: false });
static CHANGED: Condvar = Condvar::new();

fn wait_while(must_wait: impl Fn(&Pulse) -> bool) -> MutexGuard<'static, Pulse> {
    CHANGED.wait_while(lock(&PULSE), |pulse| must_wait(pulse)).unwrap_or_else(PoisonError::into_inner)
}

pub(super) struct Busy(Instant);

/// Hold the result for the length of one operation.
pub(super) fn busy() -> Busy {
    let mut pulse = wait_while(|pulse| pulse.is_held);
    let began = Instant::now();
    pulse.under_way.push(began);
    Busy(began)
}

impl Drop for Busy {
    fn drop(&mut self) {
        let under_way = &mut lock(&PULSE).under_way;
        if let Some(at) = under_way.iter().position(|began| *began == self.0) {
            under_way.swap_remove(at);
        }
        CHANGED.notify_all();
    }
}

pub struct Held(());

/// Until the result is dropped, no journal or database is written.
pub fn hold_writes() -> Held {
    wait_while(|pulse| pulse.is_held || !pulse.under_way.is_empty()).is_held = true;
    Held(())
}

impl Drop for Held {
    fn drop(&mut self) {
        lock(&PULSE).is_held = false;
        CHANGED.notify_all();
    }
}

/// How long the oldest unfinished operation has taken so far.
pub fn longest_wait() -> Duration {
    lock(&PULSE).under_way.iter().map(Instant::elapsed).max().unwrap_or_default()
}
