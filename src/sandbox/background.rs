//! Commands that go on running between calls.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use tokio::io::AsyncWriteExt;
use tokio::process::ChildStdin;
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;

use super::{Capture, Exit, Process};
use crate::lock;
use crate::phrase::{Phrase, Say};
use crate::say;

const MOST_RUNNING: usize = 8;
const MOST_REMEMBERED: usize = 16;
const OUTPUT_KEPT: usize = 64 << 10;
const WRITE_PATIENCE: Duration = Duration::from_secs(5);

#[derive(Debug, thiserror::Error)]
#[error("{}", self.phrase())]
pub enum BackgroundError {
    Full,
    Unknown(String),
    InputClosed,
    NotReading,
}

impl Say for BackgroundError {
    fn phrase(&self) -> Phrase {
        match self {
            Self::Full => {
                say!("{most} background processes are running, which is the limit; kill one first", most = MOST_RUNNING)
            }
            Self::Unknown(id) => say!("there is no background process `{id}`; they end when aibox stops", id),
            Self::InputClosed => say!("its input is closed"),
            Self::NotReading => say!("it is not reading its input"),
        }
    }
}

/// How one process stands.
pub struct Report {
    pub id: String,
    pub command: String,
    /// `None` while it runs.
    pub exit: Option<Exit>,
}

struct Entry {
    id: String,
    command: String,
    unread: Mutex<Capture>,
    input: tokio::sync::Mutex<Option<ChildStdin>>,
    exit: watch::Sender<Option<Exit>>,
    cancel: CancellationToken,
}

impl Entry {
    fn report(&self) -> Report {
        Report { id: self.id.clone(), command: self.command.clone(), exit: *self.exit.borrow() }
    }

    fn is_running(&self) -> bool {
        self.exit.borrow().is_none()
    }

    async fn ended(&self) {
        let _ = self.exit.subscribe().wait_for(Option::is_some).await;
    }
}

#[derive(Default)]
pub struct Background {
    entries: Mutex<VecDeque<Arc<Entry>>>,
    /// Held from asking for room until it is filled.
    starting: tokio::sync::Mutex<()>,
}

/// The right to add one process.
pub struct Room<'a> {
    table: &'a Background,
    _turn: tokio::sync::MutexGuard<'a, ()>,
}

impl Room<'_> {
    /// Drains `process` until it ends, or until `limit` has passed. `beside` runs for as long as it does.
    pub fn fill(
        self,
        id: String,
        command: String,
        mut process: Process,
        limit: Option<Duration>,
        beside: impl Future<Output = std::convert::Infallible> + Send + 'static,
    ) {
        let entry = Arc::new(Entry {
            id,
            command,
            unread: Mutex::new(Capture::new(0, OUTPUT_KEPT)),
            input: process.take_input().into(),
            exit: watch::Sender::new(None),
            cancel: CancellationToken::new(),
        });
        let mut entries = lock(&self.table.entries);
        if entries.len() >= MOST_REMEMBERED
            && let Some(oldest) = entries.iter().position(|entry| !entry.is_running())
        {
            entries.remove(oldest);
        }
        entries.push_back(entry.clone());
        tokio::spawn(async move {
            let clock = limit.map(super::Clock::from);
            let exit = tokio::select! {
                exit = process.run(clock.as_ref(), &entry.cancel, |_, text| _ = lock(&entry.unread).push(text)) => exit,
                never = beside => match never {},
            };
            entry.input.lock().await.take();
            entry.exit.send_replace(Some(exit));
        });
    }
}

impl Background {
    pub async fn room(&self) -> Result<Room<'_>, BackgroundError> {
        let turn = self.starting.lock().await;
        let running = lock(&self.entries).iter().filter(|entry| entry.is_running()).count();
        if running < MOST_RUNNING { Ok(Room { table: self, _turn: turn }) } else { Err(BackgroundError::Full) }
    }

    pub fn list(&self) -> Vec<Report> {
        lock(&self.entries).iter().map(|entry| entry.report()).collect()
    }

    pub fn report(&self, id: &str) -> Result<Report, BackgroundError> {
        Ok(self.find(id)?.report())
    }

    /// What it has printed since the last time this was asked.
    pub fn take_output(&self, id: &str) -> Result<String, BackgroundError> {
        Ok(lock(&self.find(id)?.unread).take().0)
    }

    pub async fn write(&self, id: &str, text: &str, then_close: bool) -> Result<(), BackgroundError> {
        let entry = self.find(id)?;
        let mut input = entry.input.lock().await;
        let pipe = input.as_mut().ok_or(BackgroundError::InputClosed)?;
        let written = tokio::time::timeout(WRITE_PATIENCE, pipe.write_all(text.as_bytes())).await;
        written.map_err(|_| BackgroundError::NotReading)?.map_err(|_| BackgroundError::InputClosed)?;
        if then_close {
            input.take();
        }
        Ok(())
    }

    pub async fn wait(&self, id: &str) -> Result<(), BackgroundError> {
        self.find(id)?.ended().await;
        Ok(())
    }

    pub async fn kill(&self, id: &str) -> Result<(), BackgroundError> {
        self.find(id)?.cancel.cancel();
        self.wait(id).await
    }

    pub async fn kill_all(&self) {
        let entries = std::mem::take(&mut *lock(&self.entries));
        entries.iter().for_each(|entry| entry.cancel.cancel());
        for entry in entries {
            entry.ended().await;
        }
    }

    fn find(&self, id: &str) -> Result<Arc<Entry>, BackgroundError> {
        let found = lock(&self.entries).iter().find(|entry| entry.id == id).cloned();
        found.ok_or_else(|| BackgroundError::Unknown(id.to_owned()))
    }
}
