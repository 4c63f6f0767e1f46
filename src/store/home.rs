//! The home folder: where each thing lives, and the lock that makes one process its owner.

use std::fs::{File, TryLockError};
use std::os::fd::AsRawFd;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use super::{StoreError, files};

/// An existing home, by its real path.
pub struct Home {
    root: PathBuf,
    folder: File,
    is_ours: bool,
}

/// Held by the one process that may write the home. The kernel frees it when that process dies.
pub struct HomeLock {
    _file: File,
}

impl Home {
    /// Opens the home at `path`, creating it on first run.
    pub fn open(path: &Path) -> Result<Self, StoreError> {
        let path = std::path::absolute(path).map_err(StoreError::at(path))?;
        // Another user, which only root can be, would leave files that the home's owner cannot open.
        let is_ours = path.metadata().map_or(true, |about| about.uid() == nix::unistd::geteuid().as_raw());
        // The inbox is part of the workspace, and so the agent's to delete.
        let inbox = (!path.join("workspace").exists()).then_some("workspace/inbox");
        for folder in ["", "prompts", "skills", "audit", "workspace"]
            .into_iter()
            .chain(inbox)
            .filter(|_| is_ours)
            .map(|name| path.join(name))
        {
            files::make_folder(&folder).map_err(StoreError::at(&folder))?;
        }
        let root = path.canonicalize().map_err(StoreError::at(&path))?;
        Ok(Self { folder: File::open(&root).map_err(StoreError::at(&root))?, root, is_ours })
    }

    /// Takes the lock, unless another process has it.
    pub fn try_lock(&self) -> Result<Option<HomeLock>, StoreError> {
        let file = File::open(&self.root).map_err(StoreError::at(&self.root))?;
        match file.try_lock() {
            Ok(()) if !self.is_ours => Err(StoreError::NotOurs(self.root.clone())),
            Ok(()) => Ok(Some(HomeLock { _file: file })),
            Err(TryLockError::WouldBlock) => Ok(None),
            Err(TryLockError::Error(error)) => Err(StoreError::at(&self.root)(error)),
        }
    }

    pub fn root(&self) -> &Path {
        &self.root
    }

    /// A file or folder directly in the home.
    pub fn path(&self, name: &str) -> PathBuf {
        self.root.join(name)
    }

    /// The command-line socket. It is named through a descriptor, because a socket's path may be
    /// only 107 bytes long and a home's may be longer.
    pub fn socket(&self) -> PathBuf {
        format!("/proc/self/fd/{}/aibox.sock", self.folder.as_raw_fd()).into()
    }
}
