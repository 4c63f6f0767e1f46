//! An open folder. Every operation takes one name in it and follows no link, so nothing that is
//! renamed or swapped meanwhile can lead it elsewhere.

use std::ffi::{OsStr, OsString};
use std::fs::{self, File, Permissions};
use std::io;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use nix::dir::Dir;
use nix::errno::Errno;
use nix::fcntl::{AtFlags, OFlag, open, openat, readlinkat, renameat};
use nix::sys::stat::{FileStat, Mode, fstat, fstatat, mkdirat};
use nix::unistd::{UnlinkatFlags, unlinkat};

use super::Kind;
use crate::secret::random_hex;

/// Walks stop here, which bounds their stack and their open descriptors.
pub const DEEPEST: usize = 64;

const HANDLE: OFlag = OFlag::O_PATH.union(OFlag::O_NOFOLLOW).union(OFlag::O_CLOEXEC);

pub struct Folder(OwnedFd);

impl AsFd for Folder {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.0.as_fd()
    }
}

impl Folder {
    pub fn at(path: &Path) -> io::Result<Self> {
        Ok(Self(open(path, HANDLE | OFlag::O_DIRECTORY, Mode::empty())?))
    }

    /// The workspace itself. If a command has locked its owner out of it, lets the owner back in.
    pub fn root(path: &Path) -> io::Result<Self> {
        let root = Self::at(path)?;
        let mode = fstat(&root)?.st_mode;
        if mode & 0o700 != 0o700 {
            fs::set_permissions(path, Permissions::from_mode(mode | 0o700))?;
        }
        Ok(root)
    }

    pub fn enter(&self, name: &OsStr) -> io::Result<Self> {
        Ok(Self(openat(self, name, HANDLE | OFlag::O_DIRECTORY, Mode::empty())?))
    }

    /// Enters `name`, making it if it is not there.
    pub fn make(&self, name: &OsStr) -> io::Result<Self> {
        match mkdirat(self, name, Mode::from_bits_truncate(0o755)) {
            Ok(()) => self.sync()?,
            Err(Errno::EEXIST) => {}
            Err(error) => return Err(error.into()),
        }
        self.enter(name)
    }

    /// Sorted by their bytes.
    pub fn names(&self) -> io::Result<Vec<OsString>> {
        let mut names = Vec::new();
        for entry in Dir::openat(self, ".", OFlag::O_RDONLY | OFlag::O_CLOEXEC, Mode::empty())? {
            let entry = entry?;
            let name = OsStr::from_bytes(entry.file_name().to_bytes());
            if name != "." && name != ".." {
                names.push(name.to_owned());
            }
        }
        names.sort_unstable();
        Ok(names)
    }

    pub fn about(&self, name: &OsStr) -> io::Result<Option<FileStat>> {
        match fstatat(self, name, AtFlags::AT_SYMLINK_NOFOLLOW) {
            Err(Errno::ENOENT) => Ok(None),
            other => Ok(Some(other?)),
        }
    }

    pub fn kind(&self, name: &OsStr) -> io::Result<Option<Kind>> {
        Ok(self.about(name)?.as_ref().map(Kind::of))
    }

    pub fn link_target(&self, name: &OsStr) -> io::Result<OsString> {
        Ok(readlinkat(self, name)?)
    }

    /// Opens a regular file. A FIFO or device that has taken its place is refused without blocking.
    pub fn open(&self, name: &OsStr, how: OFlag) -> io::Result<File> {
        let how = how | OFlag::O_NOFOLLOW | OFlag::O_NONBLOCK | OFlag::O_NOCTTY | OFlag::O_CLOEXEC;
        let file = File::from(openat(self, name, how, Mode::from_bits_truncate(0o600))?);
        if file.metadata()?.is_file() { Ok(file) } else { Err(io::Error::other("it is not a regular file")) }
    }

    /// Gives `name` the content that `fill` writes, whole or not at all.
    pub fn replace(&self, name: &OsStr, fill: impl FnOnce(&mut File) -> io::Result<()>) -> io::Result<()> {
        let staged = OsString::from(format!(".aibox-{}", random_hex::<6>()));
        let mut file = self.open(&staged, OFlag::O_WRONLY | OFlag::O_CREAT | OFlag::O_EXCL)?;
        fill(&mut file)
            .and_then(|()| self.rename(&staged, self, name))
            .inspect_err(|_| drop(self.remove(&staged, Kind::File)))
    }

    pub fn rename(&self, name: &OsStr, to: &Folder, new_name: &OsStr) -> io::Result<()> {
        Ok(renameat(self, name, to, new_name)?)
    }

    /// Removes a file, a link or an empty folder.
    pub fn remove(&self, name: &OsStr, kind: Kind) -> io::Result<()> {
        let how = if kind == Kind::Folder { UnlinkatFlags::RemoveDir } else { UnlinkatFlags::NoRemoveDir };
        Ok(unlinkat(self, name, how)?)
    }

    /// Removes a folder and all in it. Its depth must be known to be within [`DEEPEST`].
    pub fn remove_all(&self, name: &OsStr) -> io::Result<()> {
        fs::remove_dir_all(handle_path(&self.0).join(name))
    }

    /// Whether the folders below this one nest more than `levels` deep.
    pub fn is_deeper_than(&self, levels: usize) -> bool {
        let mut below = self.names().into_iter().flatten().filter_map(|name| self.enter(&name).ok());
        below.any(|folder| levels == 0 || folder.is_deeper_than(levels - 1))
    }

    pub fn set_mode(&self, name: &OsStr, mode: u32) -> io::Result<()> {
        fs::set_permissions(handle_path(&openat(self, name, HANDLE, Mode::empty())?), Permissions::from_mode(mode))
    }

    pub fn readable(&self) -> io::Result<File> {
        Ok(openat(self, ".", OFlag::O_RDONLY | OFlag::O_CLOEXEC, Mode::empty())?.into())
    }

    /// Makes changes to this folder's names durable.
    pub fn sync(&self) -> io::Result<()> {
        self.readable()?.sync_all()
    }
}

/// A path to exactly what `handle` is open on, for calls that take no descriptor.
fn handle_path(handle: &OwnedFd) -> PathBuf {
    format!("/proc/self/fd/{}", handle.as_raw_fd()).into()
}
