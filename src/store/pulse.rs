//! Tells the watchdog when the disk has stopped answering.

use std::sync::Mutex;
use std::time::{Duration, Instant};

use crate::lock;

/// When each storage operation now under way began.
static UNDER_WAY: Mutex<Vec<Instant>> = Mutex::new(Vec::new());

pub(super) struct Busy(Instant);

/// Hold the result for the length of one operation.
pub(super) fn busy() -> Busy {
    let began = Instant::now();
    lock(&UNDER_WAY).push(began);
    Busy(began)
}

impl Drop for Busy {
    fn drop(&mut self) {
        let mut under_way = lock(&UNDER_WAY);
        if let Some(at) = under_way.iter().position(|began| *began == self.0) {
            under_way.swap_remove(at);
        }
    }
}

/// How long the oldest unfinished operation has taken so far.
pub fn longest_wait() -> Duration {
    lock(&UNDER_WAY).iter().map(Instant::elapsed).max().unwrap_or_default()
}
