//! A time limit that runs only while the network is waited for, not a person.

use std::time::Duration;

use tokio::time::{Instant, timeout};

use super::EgressError;

pub struct Budget {
    whole: Duration,
    spent: Duration,
}

impl Budget {
    pub fn new(whole: Duration) -> Self {
        Self { whole, spent: Duration::ZERO }
    }

    pub async fn spend<T>(&mut self, work: impl Future<Output = Result<T, EgressError>>) -> Result<T, EgressError> {
        let start = Instant::now();
        let outcome = timeout(self.whole.saturating_sub(self.spent), work).await;
        self.spent += start.elapsed();
        outcome.unwrap_or(Err(EgressError::TimedOut(self.whole.as_secs())))
    }
}
