//! The folder that the agent works in: the one way to open a path in it, and undo for its changes.

pub mod checkpoint;
mod folder;
mod listing;
mod outside;
mod place;
mod read;
mod write;

use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use nix::errno::Errno;

use self::checkpoint::{CheckpointError, Checkpoints};
pub use self::folder::{DEEPEST, Folder};
use self::outside::Outside;
pub use self::outside::Tripwire;
pub use self::place::{Kind, Place};
pub use self::read::{Page, read_page};
pub use self::write::{Written, edited};
use crate::config::CheckpointConfig;
use crate::lock;
use crate::phrase::{Phrase, Say};
use crate::say;
use crate::store::{StoreError, off_thread};

/// Holds a folder for each background process. Checkpoints and undo leave it alone.
pub const BACKGROUND: &str = ".background";

#[derive(Debug, thiserror::Error)]
#[error("{}", self.phrase())]
pub enum FileError {
    Outside,
    Missing,
    Is(Kind),
    Binary(u64),
    PastEnd { offset: u64, end: u64 },
    UnknownEncoding(String),
    NotUtf8,
    TooLarge(u64),
    NoMatch(&'static str),
    ManyMatches { count: usize, lines: String },
    Exists,
    IntoItself,
    Root,
    TooDeep,
    Io(io::Error),
}

impl Say for FileError {
    fn phrase(&self) -> Phrase {
        match self {
            Self::Outside => {
                say!("it is outside the workspace (a folder that the owner granted is reached by commands only)")
            }
            Self::Missing => say!("there is no such file or folder"),
            Self::Is(kind) => say!("it is {kind}", kind),
            Self::Binary(size) => say!("it is a binary file of {size} bytes; use a command such as `file` on it", size),
            Self::PastEnd { offset, end } => say!("offset {offset} is past the end, which is at {end}", offset, end),
            Self::UnknownEncoding(name) => say!("`{name}` is not the name of an encoding", name),
            Self::NotUtf8 => say!("it is not UTF-8 text; convert it with `iconv`, or change it with a command"),
            Self::TooLarge(most) => say!("it is larger than the {most} MiB that can be edited; use a command", most),
            Self::NoMatch(advice) => say!("`old` is not in the file{advice}", advice),
            Self::ManyMatches { count, lines } => say!(
                "`old` is in the file {count} times (lines {lines}); add the text around it so that it matches once",
                count,
                lines
            ),
            Self::Exists => say!("the destination already exists; delete it first, or choose another name"),
            Self::IntoItself => say!("a folder cannot move into itself"),
            Self::Root => say!("it is the workspace itself"),
            Self::TooDeep => say!("its folders are nested too deeply; use a command"),
            Self::Io(error) => error.phrase(),
        }
    }
}

impl From<io::Error> for FileError {
    fn from(error: io::Error) -> Self {
        if error.kind() == io::ErrorKind::NotFound { Self::Missing } else { Self::Io(error) }
    }
}

impl From<Errno> for FileError {
    fn from(errno: Errno) -> Self {
        io::Error::from(errno).into()
    }
}

pub struct Workspace {
    root: PathBuf,
    checkpoints: Arc<Mutex<Checkpoints>>,
    lease: tokio::sync::Mutex<()>,
    /// Where the paths of outside content are kept, and those paths once they are loaded.
    outside: Arc<(PathBuf, Mutex<Option<Outside>>)>,
}

/// The right to write the workspace. There is one.
pub struct Lease<'a> {
    workspace: &'a Workspace,
    _held: tokio::sync::MutexGuard<'a, ()>,
}

impl Workspace {
    /// `root` is free of symlinks. Checkpoints go in `store`, which is opened on first use.
    pub fn new(root: PathBuf, store: PathBuf, limits: CheckpointConfig) -> Self {
        let outside = Arc::new((store.with_file_name("outside-paths"), Mutex::default()));
        let checkpoints = Arc::new(Mutex::new(Checkpoints::new(root.clone(), store, limits)));
        Self { root, checkpoints, outside, lease: tokio::sync::Mutex::default() }
    }

    pub fn root(&self) -> &Path {
        &self.root
    }

    /// Runs `work`, off the runtime's thread, on what `path` leads to.
    pub async fn at<T: Send + 'static>(
        &self,
        path: &str,
        last_link: LastLink,
        work: impl FnOnce(Place) -> Result<T, FileError> + Send + 'static,
    ) -> Result<T, FileError> {
        let (root, path) = (self.root.clone(), path.to_owned());
        off_thread(move || work(Place::resolve(&root, Path::new(&path), last_link)?)).await
    }

    async fn with_outside<T: Send + 'static>(
        &self,
        work: impl FnOnce(&mut Outside, &Path) -> Result<T, StoreError> + Send + 'static,
    ) -> Result<T, StoreError> {
        let shared = self.outside.clone();
        off_thread(move || {
            let (file, mut loaded) = (&shared.0, lock(&shared.1));
            let outside = loaded.take().map_or_else(|| Outside::load(file), Ok)?;
            work(loaded.insert(outside), file)
        })
        .await
    }

    /// Whether a stranger may have written any of `paths`.
    pub async fn is_outside(&self, paths: Vec<PathBuf>) -> Result<bool, StoreError> {
        self.with_outside(move |outside, _| Ok(paths.iter().any(|path| outside.holds(path)))).await
    }

    /// Notes `changed` as outside content if it was written under the mark, or along with such a file, as by a move.
    pub async fn note_outside(&self, changed: Vec<PathBuf>, is_marked: bool) -> Result<(), StoreError> {
        let root = self.root.clone();
        self.with_outside(move |outside, file| {
            let is_gone = |path: &PathBuf| root.join(path).symlink_metadata().is_err();
            if is_marked || changed.iter().any(|path| outside.holds(path) && is_gone(path)) {
                outside.add(changed, file)
            } else {
                Ok(())
            }
        })
        .await
    }

    /// Notices from now on when a file of outside content is opened.
    pub async fn tripwire(&self) -> Result<Option<Tripwire>, StoreError> {
        let root = self.root.clone();
        self.with_outside(move |outside, _| Ok(outside.tripwire(&root))).await
    }

    /// Waits for the write lease.
    pub async fn lease(&self) -> Lease<'_> {
        Lease { workspace: self, _held: self.lease.lock().await }
    }

    pub fn try_lease(&self) -> Option<Lease<'_>> {
        Some(Lease { workspace: self, _held: self.lease.try_lock().ok()? })
    }

    /// Looks at past changes, which takes no lease.
    pub async fn history<T: Send + 'static>(
        &self,
        look: impl FnOnce(&checkpoint::Store) -> Result<T, CheckpointError> + Send + 'static,
    ) -> Result<T, CheckpointError> {
        self.with_store(|store| look(store)).await
    }

    /// Logs a change to something other than files, which takes no lease.
    pub async fn note(&self, origin: checkpoint::Origin) -> Result<(), CheckpointError> {
        self.with_store(|store| store.note(origin)).await
    }

    async fn with_store<T: Send + 'static>(
        &self,
        work: impl FnOnce(&mut checkpoint::Store) -> Result<T, CheckpointError> + Send + 'static,
    ) -> Result<T, CheckpointError> {
        let checkpoints = self.checkpoints.clone();
        off_thread(move || work(lock(&checkpoints).store()?)).await
    }
}

impl Lease<'_> {
    /// Takes checkpoints, or undoes changes.
    pub async fn checkpoints<T: Send + 'static>(
        &self,
        work: impl FnOnce(&mut checkpoint::Store) -> Result<T, CheckpointError> + Send + 'static,
    ) -> Result<T, CheckpointError> {
        self.workspace.with_store(work).await
    }
}

/// What a path means when it ends in a symlink.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum LastLink {
    Follow,
    /// The link itself, as for deleting or moving it.
    Keep,
}
