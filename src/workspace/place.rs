//! Resolves a path that a model wrote, one name at a time, beneath the workspace.

use std::ffi::OsString;
use std::fs::File;
use std::path::{Component, Path, PathBuf};

use nix::errno::Errno;
use nix::fcntl::OFlag;
use nix::sys::stat::FileStat;

use super::folder::{DEEPEST, Folder};
use super::{FileError, LastLink};
use crate::phrase::{Phrase, Say};
use crate::say;

const MOST_LINKS: usize = 40;

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Kind {
    File,
    Folder,
    Link,
    Special,
}

impl Kind {
    pub fn of(about: &FileStat) -> Self {
        match about.st_mode & libc::S_IFMT {
            libc::S_IFREG => Self::File,
            libc::S_IFDIR => Self::Folder,
            libc::S_IFLNK => Self::Link,
            _ => Self::Special,
        }
    }
}

impl Say for Kind {
    fn phrase(&self) -> Phrase {
        match self {
            Self::File => say!("a file, not a folder"),
            Self::Folder => say!("a folder"),
            Self::Link => say!("a symlink"),
            Self::Special => say!("a FIFO, socket or device, not a regular file"),
        }
    }
}

/// Somewhere in the workspace, whether or not anything is there.
pub struct Place {
    root: PathBuf,
    /// From the workspace, with links resolved. Empty for the workspace itself.
    path: PathBuf,
    /// The deepest folder on the way that exists.
    pub(super) folder: Folder,
    /// The folders after it that do not.
    pub(super) missing: Vec<OsString>,
    pub(super) name: OsString,
    pub(super) found: Option<FileStat>,
}

impl Place {
    pub(super) fn resolve(root: &Path, path: &Path, last_link: LastLink) -> Result<Self, FileError> {
        // `folders` has the root, then one for each of `names` as far as they exist.
        let mut folders = vec![Folder::root(root)?];
        let mut names: Vec<OsString> = Vec::new();
        let mut ahead = steps(root, path.strip_prefix("~").unwrap_or(path))?;
        let mut links = 0;
        while let Some(name) = ahead.pop() {
            if name == ".." {
                names.pop().ok_or(FileError::Outside)?;
                folders.truncate(names.len() + 1);
                continue;
            }
            let here = folders.get(names.len());
            let kind = here.map(|folder| folder.kind(&name)).transpose()?.flatten();
            match (here, kind) {
                (Some(here), Some(Kind::Link)) if last_link == LastLink::Follow || !ahead.is_empty() => {
                    let target = PathBuf::from(here.link_target(&name)?);
                    ahead.extend(steps(root, &target)?);
                    if target.is_absolute() {
                        names.clear();
                        folders.truncate(1);
                    }
                    links += 1;
                    if links > MOST_LINKS {
                        return Err(Errno::ELOOP.into());
                    }
                    continue;
                }
                (Some(here), Some(_)) if !ahead.is_empty() => folders.push(here.enter(&name)?),
                _ => {}
            }
            names.push(name);
            if names.len() > DEEPEST {
                return Err(FileError::TooDeep);
            }
        }
        Self::new(root, folders, names)
    }

    fn new(root: &Path, mut folders: Vec<Folder>, mut names: Vec<OsString>) -> Result<Self, FileError> {
        let path = names.iter().collect();
        let name = names.pop().unwrap_or_else(|| ".".into());
        folders.truncate(names.len() + 1);
        let missing = names.split_off(folders.len() - 1);
        let folder = folders.pop().ok_or(FileError::Missing)?;
        let found = if missing.is_empty() { folder.about(&name)? } else { None };
        Ok(Self { root: root.to_owned(), path, folder, missing, name, found })
    }

    /// Another place in the same workspace.
    pub fn other(&self, path: &str, last_link: LastLink) -> Result<Self, FileError> {
        Self::resolve(&self.root, Path::new(path), last_link)
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// The folder that it is in, and its name there. Fails if nothing is there.
    pub fn entry(&self) -> Result<(&Folder, &std::ffi::OsStr), FileError> {
        self.found.map(|_| (&self.folder, &*self.name)).ok_or(FileError::Missing)
    }

    /// What is there now.
    pub fn kind(&self) -> Option<Kind> {
        self.found.as_ref().map(Kind::of)
    }

    /// The size of the file that is there.
    pub fn size(&self) -> Option<u64> {
        self.found.filter(|about| Kind::of(about) == Kind::File).map(|about| about.st_size as u64)
    }

    pub fn open(&self) -> Result<File, FileError> {
        match self.kind() {
            Some(Kind::File) => Ok(self.folder.open(&self.name, OFlag::O_RDONLY)?),
            Some(other) => Err(FileError::Is(other)),
            None => Err(FileError::Missing),
        }
    }
}

/// The names to walk from the workspace or the current folder, last first.
fn steps(root: &Path, path: &Path) -> Result<Vec<OsString>, FileError> {
    let path = if path.is_absolute() { path.strip_prefix(root).map_err(|_| FileError::Outside)? } else { path };
    let parts = path.components().filter(|part| *part != Component::CurDir);
    Ok(parts.rev().map(|part| part.as_os_str().to_owned()).collect())
}
