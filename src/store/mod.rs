//! What aibox keeps on disk: the home folder, journals and the database.

pub mod database;
pub mod edits;
pub mod files;
pub mod home;
pub mod journal;
pub mod pulse;

use std::io;
use std::path::{Path, PathBuf};

/// A failure to read or write the home.
#[derive(Debug, thiserror::Error)]
pub enum StoreError {
    #[error("cannot use {}: {source}{}", path.display(), advice(source))]
    Io { path: PathBuf, source: io::Error },
    #[error("{} was written by a newer aibox; upgrade to open it", .0.display())]
    Newer(PathBuf),
    #[error("{} belongs to another user; start its daemon, or run this as that user", .0.display())]
    NotOurs(PathBuf),
    #[error("cannot use the database: {0}")]
    Database(#[from] redb::Error),
    #[error("a stored value is damaged: {0}")]
    Encoding(#[from] postcard::Error),
}

fn advice(error: &io::Error) -> &'static str {
    match error.kind() {
        io::ErrorKind::ReadOnlyFilesystem => ". Mount it for writing; a card that turns read-only by itself is failing",
        io::ErrorKind::StorageFull => ". Free some space, in the workspace for example",
        _ => "",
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
    match tokio::task::spawn_blocking(work).await {
        Ok(value) => value,
        Err(error) if error.is_panic() => std::panic::resume_unwind(error.into_panic()),
        // The runtime is shutting down, and is about to drop this task too.
        Err(_) => std::future::pending().await,
    }
}
