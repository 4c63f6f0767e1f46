//! The clock behind cooldowns and waits between retries, which tests replace.

use std::time::{Duration, Instant};

use futures_util::future::BoxFuture;

pub trait Timer: Send + Sync {
    fn now(&self) -> Instant;
    fn sleep(&self, length: Duration) -> BoxFuture<'_, ()>;
}

/// Monotonic, because a Pi has no battery and its wall clock jumps after boot.
pub struct SystemTimer;

impl Timer for SystemTimer {
    fn now(&self) -> Instant {
        tokio::time::Instant::now().into_std()
    }

    fn sleep(&self, length: Duration) -> BoxFuture<'_, ()> {
        Box::pin(tokio::time::sleep(length))
    }
}
