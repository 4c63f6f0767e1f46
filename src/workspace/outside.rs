//! Which workspace files a stranger may have written, and whether a command has opened one.

use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::os::fd::{AsFd, AsRawFd};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};

use nix::sys::inotify::{AddWatchFlags, InitFlags, Inotify};

use super::folder::{DEEPEST, Folder};
use super::{BACKGROUND, Kind, LastLink, Place};
use crate::store::{StoreError, files};

/// Uploads, and what background processes write.
const ALWAYS: [&str; 2] = ["inbox", BACKGROUND];

/// Past this many paths, each is widened to its top folder.
const MOST_PATHS: usize = 1000;
const MOST_WATCHES: usize = 8000;

/// Paths only join this set: undo can bring a deleted file back.
#[derive(Clone, Default)]
pub struct Outside(BTreeSet<PathBuf>);

impl Outside {
    /// The file holds each path followed by a zero byte.
    pub fn load(file: &Path) -> Result<Self, StoreError> {
        let bytes = files::read_if_present(file).map_err(StoreError::at(file))?.unwrap_or_default();
        let saved =
            bytes.split(|&byte| byte == 0).filter(|path| !path.is_empty()).map(|path| OsStr::from_bytes(path).into());
        Ok(Self(saved.chain(ALWAYS.map(PathBuf::from)).collect()))
    }

    pub fn add(&mut self, paths: Vec<PathBuf>, file: &Path) -> Result<(), StoreError> {
        let new: Vec<PathBuf> = paths.into_iter().filter(|path| !self.holds(path)).collect();
        if new.is_empty() {
            return Ok(());
        }
        self.0.extend(new);
        if self.0.len() > MOST_PATHS {
            self.0 = self.0.iter().map(|path| path.iter().take(1).collect()).collect();
        }
        let bytes: Vec<u8> =
            self.0.iter().flat_map(|path| path.as_os_str().as_bytes().iter().copied().chain([0])).collect();
        files::replace(file, &bytes).map_err(StoreError::at(file))
    }

    pub fn holds(&self, path: &Path) -> bool {
        path.ancestors().any(|folder| self.0.contains(folder))
    }

    /// Watches every such file, or with `None` there is none.
    pub fn tripwire(&self, root: &Path) -> Option<Tripwire> {
        let places =
            self.0.iter().filter_map(|path| Place::resolve(root, &Path::new(".").join(path), LastLink::Keep).ok());
        let has_content =
            |place: &Place| place.kind() == Some(Kind::File) || place.names().is_ok_and(|names| !names.is_empty());
        let mut places = places.filter(has_content).peekable();
        places.peek()?;
        let (watcher, mut room) = (Inotify::init(InitFlags::IN_NONBLOCK | InitFlags::IN_CLOEXEC).ok(), MOST_WATCHES);
        let is_whole = watcher
            .as_ref()
            .is_some_and(|watcher| places.all(|place| watch(watcher, &place.folder, &place.name, DEEPEST, &mut room)));
        // What cannot be watched is taken as read.
        Some(Tripwire { watcher, tripped: AtomicBool::new(!is_whole) })
    }
}

/// Says whether all of it is watched. A folder's watch covers the files in it.
fn watch(watcher: &Inotify, parent: &Folder, name: &OsStr, depth: usize, room: &mut usize) -> bool {
    let path = Path::new(&format!("/proc/self/fd/{}", parent.as_fd().as_raw_fd())).join(name);
    *room = room.saturating_sub(1);
    if *room == 0
        || depth == 0
        || watcher.add_watch(&path, AddWatchFlags::IN_OPEN | AddWatchFlags::IN_DONT_FOLLOW).is_err()
    {
        return false;
    }
    let Ok(folder) = parent.enter(name) else { return true };
    let mut below = folder.names().into_iter().flatten().filter(|name| folder.enter(name).is_ok());
    below.all(|name| watch(watcher, &folder, &name, depth - 1, room))
}

pub struct Tripwire {
    watcher: Option<Inotify>,
    tripped: AtomicBool,
}

impl Tripwire {
    /// Whether any of the files has been opened since it was set. Listing a folder does not count.
    pub fn is_tripped(&self) -> bool {
        while let Some(events) = self.watcher.as_ref().and_then(|watcher| watcher.read_events().ok()) {
            let is_opening =
                |flags: AddWatchFlags| flags == AddWatchFlags::IN_OPEN || flags.contains(AddWatchFlags::IN_Q_OVERFLOW);
            self.tripped.fetch_or(events.iter().any(|event| is_opening(event.mask)), Ordering::Relaxed);
        }
        self.tripped.load(Ordering::Relaxed)
    }
}
