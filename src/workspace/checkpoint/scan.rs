//! Takes a checkpoint. The previous one says which files have not changed.

use std::ffi::OsStr;
use std::io;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::time::Duration;

use nix::fcntl::OFlag;
use nix::sys::stat::FileStat;
use nix::sys::time::TimeValLike;
use nix::time::{ClockId, clock_gettime};

use super::objects::{Hash, Hasher, Objects, footprint};
use super::tree::{Entry, Node, Stamp, find};
use crate::workspace::folder::{DEEPEST, Folder};
use crate::workspace::{BACKGROUND, Kind};

const CACHE_NAMES: [&str; 3] = ["node_modules", "__pycache__", ".cache"];

/// The parts of a Python venv. Its own folder may be a project's, with sources beside them.
const VENV_PARTS: [&str; 5] = ["bin", "include", "lib", "lib64", "share"];

/// Whether the folder `name` holds only what can be built again.
pub fn is_cache(parent: &Folder, name: &OsStr) -> bool {
    let holds = |folder: &Folder, mark: &str| folder.about(mark.as_ref()).is_ok_and(|found| found.is_some());
    let is_tagged = |folder: Folder| holds(&folder, "CACHEDIR.TAG") && !holds(&folder, "pyvenv.cfg");
    CACHE_NAMES.iter().any(|cache| name == *cache)
        || VENV_PARTS.iter().any(|part| name == *part) && holds(parent, "pyvenv.cfg")
        || parent.enter(name).is_ok_and(is_tagged)
}

pub struct Scan<'a> {
    pub objects: &'a mut Objects,
    pub largest_file: u64,
    /// How much of the quota new content may take.
    pub room: u64,
    /// The footprint of every file saved in this checkpoint, new or not.
    pub live: u64,
    /// Cleared when a file had to be left out for lack of room.
    pub complete: bool,
}

impl Scan<'_> {
    pub fn folder(&mut self, folder: &Folder, previous: Option<Hash>, depth: usize) -> io::Result<Hash> {
        // A previous tree that cannot be read only means that every file is read again.
        let known = previous.and_then(|tree| self.objects.tree(tree).ok());
        let names = folder.names()?;
        let mut entries = Vec::with_capacity(names.len());
        for name in names.into_iter().filter(|name| depth > 0 || name != BACKGROUND) {
            let Some(about) = folder.about(&name)? else { continue };
            let before = known.as_deref().and_then(|known| find(known, &name));
            let node = match Kind::of(&about) {
                Kind::File => self.file(folder, &name, &about, before)?,
                Kind::Folder => self.subfolder(folder, &name, &about, before, depth + 1)?,
                Kind::Link => Node::Link { target: folder.link_target(&name)?.into_vec() },
                Kind::Special => continue,
            };
            entries.push(Entry { name: name.into_vec(), node });
        }
        match previous {
            Some(tree) if known.as_ref() == Some(&entries) => Ok(tree),
            _ => self.objects.add_tree(&entries),
        }
    }

    fn subfolder(
        &mut self,
        parent: &Folder,
        name: &OsStr,
        about: &FileStat,
        before: Option<&Node>,
        depth: usize,
    ) -> io::Result<Node> {
        let previous = before.and_then(Node::subtree);
        // A folder that has been saved stays saved: dropping a cache's mark into it changes nothing.
        let is_cache = previous.is_none() && is_cache(parent, name);
        if !is_cache && depth < DEEPEST {
            match with_access(parent, name, about, 0o500, || self.folder(&parent.enter(name)?, previous, depth)) {
                Err(error) if error.kind() == io::ErrorKind::PermissionDenied => {}
                tree => return Ok(Node::Folder { mode: about.st_mode & 0o7777, tree: tree? }),
            }
        }
        let mut print = Hasher::new();
        let too_deep = fingerprint(parent, name, depth, &mut print);
        Ok(Node::Skipped { is_cache: is_cache && !too_deep, print: print.finish() })
    }

    fn file(&mut self, folder: &Folder, name: &OsStr, about: &FileStat, before: Option<&Node>) -> io::Result<Node> {
        let (mode, mut stamp) = (about.st_mode & 0o7777, Stamp::of(about));
        let cost = footprint(stamp.size);
        let content = match before {
            Some(Node::File { stamp: known, content: Some(content), .. }) if *known == stamp => Some(*content),
            _ if stamp.size > self.largest_file => None,
            Some(Node::File { stamp: known, .. }) if *known == stamp && cost > self.room => {
                self.complete = false;
                None
            }
            _ => self.save(folder, name, about, &mut stamp)?,
        };
        self.live += content.map_or(0, |_| cost);
        Ok(Node::File { mode, stamp, content })
    }

    fn save(&mut self, folder: &Folder, name: &OsStr, about: &FileStat, stamp: &mut Stamp) -> io::Result<Option<Hash>> {
        let saved = with_access(folder, name, about, 0o400, || folder.open(name, OFlag::O_RDONLY)).and_then(|file| {
            *stamp = settled(Stamp::of(&nix::sys::stat::fstat(&file)?))?;
            self.objects.add(file, &mut self.room)
        });
        match saved.as_ref().map_err(io::Error::kind) {
            Err(io::ErrorKind::PermissionDenied | io::ErrorKind::NotFound) => Ok(None),
            Err(io::ErrorKind::StorageFull | io::ErrorKind::QuotaExceeded) => {
                self.complete = false;
                Ok(None)
            }
            _ => saved.map(Some),
        }
    }
}

/// File times move in ticks, so a file changed again within the tick would keep its stamp. Waits
/// for that tick to pass. Where ticks are whole seconds, returns a stamp that will not match.
fn settled(stamp: Stamp) -> io::Result<Stamp> {
    const SECOND: i64 = 1_000_000_000;
    let age = || clock_gettime(ClockId::CLOCK_REALTIME_COARSE).map(|now| now.num_nanoseconds() - stamp.changed);
    if stamp.changed % SECOND == 0 && (-SECOND..2 * SECOND).contains(&age()?) {
        return Ok(Stamp { changed: 0, ..stamp });
    }
    while (-SECOND / 50..=0).contains(&age()?) {
        std::thread::sleep(Duration::from_micros(500));
    }
    Ok(stamp)
}

/// Runs `work` with the owner's `needed` mode bits lent, so that `chmod 000` hides nothing from undo.
fn with_access<T>(
    parent: &Folder,
    name: &OsStr,
    about: &FileStat,
    needed: u32,
    work: impl FnOnce() -> io::Result<T>,
) -> io::Result<T> {
    let mode = about.st_mode & 0o7777;
    if mode & needed == needed || parent.set_mode(name, mode | needed).is_err() {
        return work();
    }
    let result = work();
    parent.set_mode(name, mode).and(result)
}

/// Hashes the names and stamps in a folder that is not saved. Says whether it went too deep to finish.
fn fingerprint(parent: &Folder, name: &OsStr, depth: usize, print: &mut Hasher) -> bool {
    let Ok(folder) = parent.enter(name) else { return false };
    let mut too_deep = false;
    for name in folder.names().unwrap_or_default() {
        let Ok(Some(about)) = folder.about(&name) else { continue };
        print.add(&(name.as_bytes(), Stamp::of(&about)));
        if Kind::of(&about) == Kind::Folder {
            too_deep |= depth >= DEEPEST || fingerprint(&folder, &name, depth + 1, print);
        }
    }
    too_deep
}
