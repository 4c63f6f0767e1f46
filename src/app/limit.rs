//! So many in any minute.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

#[derive(Default)]
pub struct RateLimit {
    admitted: VecDeque<Instant>,
}

impl RateLimit {
    pub fn is_full(&mut self, now: Instant, per_minute: u32) -> bool {
        while self.admitted.pop_front_if(|then| now - *then >= Duration::from_secs(60)).is_some() {}
        self.admitted.len() >= per_minute as usize
    }

    pub fn admit(&mut self, now: Instant, per_minute: u32) -> bool {
        let has_room = !self.is_full(now, per_minute);
        self.admitted.extend(has_room.then_some(now));
        has_room
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn room_comes_back_a_minute_after_it_was_used() {
        let (mut limit, start) = (RateLimit::default(), Instant::now());
        let admitted = [0, 30, 59, 60, 61, 90].map(|second| limit.admit(start + Duration::from_secs(second), 2));
        assert_eq!(admitted, [true, true, false, true, false, true]);
    }
}
