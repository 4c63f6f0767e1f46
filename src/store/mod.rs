//! What aibox keeps on disk: the home folder, journals and the database.

pub mod database;
pub mod edits;
pub mod files;
pub mod home;
pub mod journal;
pub mod pulse;

use std::io;
use std::path::{Path, PathBuf};

use crate::phrase::{Phrase, Say};
use crate::say;

/// A failure to read or write the home.
#[derive(Debug, thiserror::Error)]
#[error("{}", self.phrase())]
pub enum StoreError {
    Io { path: PathBuf, source: io::Error },
    Newer(PathBuf),
    NotOurs(PathBuf),
    Database(#[from] redb::Error),
    Encoding(#[from] postcard::Error),
}

impl Say for StoreError {
    fn phrase(&self) -> Phrase {
        match self {
            Self::Io { path, source } => {
                say!("cannot use {path}: {source}", path = path.display(), source).then(advice(source))
            }
            Self::Newer(path) => say!("{path} was written by a newer aibox; upgrade to open it", path = path.display()),
            Self::NotOurs(path) => say!(
                "{path} belongs to another user; start its daemon, or run this as that user",
                path = path.display()
            ),
            Self::Database(cause) => say!("cannot use the database: {cause}", cause = cause.to_string()),
            Self::Encoding(cause) => say!("a stored value is damaged: {cause}", cause = cause.to_string()),
        }
    }
}

fn advice(error: &io::Error) -> Phrase {
    match error.kind() {
        io::ErrorKind::ReadOnlyFilesystem => {
            say!(". Mount it for writing; a card that turns read-only by itself is failing")
        }
        io::ErrorKind::StorageFull => say!(". Free some space, in the workspace for example"),
        _ => Phrase::default(),
    }
}

impl StoreError {
    /// For `map_err`: names the file that an I/O error is about.
    pub fn at<E: Into<io::Error>>(path: &Path) -> impl Fn(E) -> Self {
        move |source| Self::Io { path: path.to_owned(), source: source.into() }
    }
}

/// Runs disk or CPU-heavy work off the runtime's one thread.
pub async fn off_thread<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> T {
    let value = run_boxed(Box::new(move || Box::new(work()))).await;
    *value.downcast().expect("the work returns a T")
}

type Boxed = Box<dyn std::any::Any + Send>;

/// It is not generic, since tokio's task code would be compiled again for each caller.
async fn run_boxed(work: Box<dyn FnOnce() -> Boxed + Send>) -> Boxed {
    match tokio::task::spawn_blocking(work).await {
        Ok(value) => value,
        Err(error) if error.is_panic() => std::panic::resume_unwind(error.into_panic()),
        // The runtime is shutting down, and is about to drop this task too.
        Err(_) => std::future::pending().await,
    }
}
