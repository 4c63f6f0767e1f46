//! A command's time limit, which stands still while a person decides something for it.

use std::time::Duration;

use tokio::sync::watch;
use tokio::time::{Instant, sleep};

pub struct Clock {
    limit: Duration,
    pauses: watch::Sender<usize>,
}

/// The clock runs again when this is dropped.
pub struct Pause<'a>(&'a Clock);

impl Drop for Pause<'_> {
    fn drop(&mut self) {
        self.0.pauses.send_modify(|pauses| *pauses -= 1);
    }
}

impl From<Duration> for Clock {
    fn from(limit: Duration) -> Self {
        Self { limit, pauses: watch::Sender::new(0) }
    }
}

impl Clock {
    pub fn pause(&self) -> Pause<'_> {
        self.pauses.send_modify(|pauses| *pauses += 1);
        Pause(self)
    }

    /// Returns the limit, once that much time has run.
    pub(super) async fn run_out(&self) -> Duration {
        let (mut pauses, mut left) = (self.pauses.subscribe(), self.limit);
        loop {
            let _ = pauses.wait_for(|&pauses| pauses == 0).await.map(drop);
            let began = Instant::now();
            tokio::select! {
                () = sleep(left) => return self.limit,
                _ = async { pauses.wait_for(|&pauses| pauses > 0).await.map(drop) } => left = left.saturating_sub(began.elapsed()),
            }
        }
    }
}
