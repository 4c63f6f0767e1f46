//! Sleeps until the next memo is due, the clock is set or a memo changes. It never polls.

use std::sync::Arc;
use std::time::Duration;

use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use jiff::Timestamp;

use super::Agent;
use crate::phrase::Phrase;
use crate::protocol::OWNER;
use crate::schedule::{Alarm, Claim, Memos};
use crate::store::StoreError;
use crate::tools::News;
use crate::{clock, lock};

const MOST_RUNNING: usize = 4;

/// After the store has failed, as on a full disk.
const RETRY: Duration = Duration::from_secs(30);

impl Agent {
    pub fn safe_mode(&self) -> Option<Phrase> {
        lock(&self.safe_mode).clone()
    }

    /// Holds jobs and watchers for the reason given, or lets them go.
    pub fn set_safe_mode(&self, why: Option<Phrase>) {
        if std::mem::replace(&mut *lock(&self.safe_mode), why).is_some() {
            tracing::info!("safe mode has ended");
            self.kit.changed(OWNER, "memo", "");
        }
    }

    /// Runs until aibox stops.
    pub async fn schedule(self: Arc<Self>, mut alarm: Alarm) {
        let (mut news, mut running) = (self.kit.news.subscribe(), FuturesUnordered::new());
        if let Err(error) = self.kit.with_memos(|memos| memos.recover(clock::now())).await {
            tracing::error!("cannot close the runs that were cut short: {error}");
        }
        self.kit.announce(News::Notified);
        loop {
            let free = if self.safe_mode().is_some() { 0 } else { MOST_RUNNING - running.len() };
            let due = match self.claim(free).await {
                Ok((claims, due)) => {
                    running.extend(claims.into_iter().map(|claim| self.tasks.spawn(self.clone().carry_out(claim))));
                    due
                }
                Err(error) => {
                    tracing::error!("cannot look at the schedule: {error}");
                    clock::now().checked_add(RETRY).ok()
                }
            };
            let memo_changed = async {
                while matches!(news.recv().await, Ok(news) if !matches!(news, News::Changed { entity: "memo", .. })) {}
            };
            tokio::select! {
                () = self.stopping.cancelled() => return,
                Some(_) = running.next() => {}
                () = memo_changed => {}
                woken = alarm.sleep(due) => if let Err(error) = woken {
                    tracing::error!("the alarm failed: {error}");
                    self.stopping.run_until_cancelled(tokio::time::sleep(RETRY)).await;
                },
            }
        }
    }

    /// Delivers due reminders. Returns what is to be run, and when to look again.
    async fn claim(&self, free: usize) -> Result<(Vec<Claim>, Option<Timestamp>), StoreError> {
        let look = move |memos: &Memos| {
            let claimed = memos.claim_due(clock::now(), free)?;
            Ok::<_, StoreError>((memos.next_due(free - claimed.claims.len())?, claimed))
        };
        let (due, claimed) = self.kit.with_memos(look).await?;
        if !claimed.notified.is_empty() {
            self.kit.announce(News::Notified);
        }
        Ok((claimed.claims, due))
    }

    async fn carry_out(self: Arc<Self>, claim: Claim) {
        let (claim, outcome) = self.run_claim(claim).await;
        let claim = Arc::new(claim);
        loop {
            let (claim, outcome) = (claim.clone(), outcome.clone());
            match self.kit.with_memos(move |memos| memos.finish(&claim, outcome, clock::now())).await {
                Ok(true) => return self.kit.announce(News::Notified),
                Ok(false) => return,
                Err(error) => tracing::error!("cannot store a run's result yet: {error}"),
            }
            if self.stopping.run_until_cancelled(tokio::time::sleep(RETRY)).await.is_none() {
                return;
            }
        }
    }
}
