//! What one or more calls did to each path, and a summary of it for people.

use std::collections::{BTreeMap, HashSet};
use std::ffi::OsStr;
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use serde::Serialize;

use super::Origin;
use super::objects::{Hash, Objects};
use super::tree::{Node, diff, same};
use crate::diff::Diff;
use crate::phrase::{Phrase, Say};
use crate::say;
use crate::text;

/// A summary names this many paths of each kind, and counts the rest.
const NAMED: usize = 20;

/// Lines are counted in text files up to this size.
const LARGEST_COMPARED: u64 = 1 << 20;

/// One path before and after one call.
pub struct Step {
    pub old: Option<Node>,
    pub new: Option<Node>,
}

/// For each path that some calls changed, their steps in order.
pub struct Trails(pub BTreeMap<PathBuf, Vec<Step>>);

#[derive(Debug, Default, Serialize)]
pub struct Paths {
    pub count: usize,
    /// The first few. A folder's ends in `/`.
    pub names: Vec<Phrase>,
}

impl Paths {
    pub(super) fn add(&mut self, path: &Path, is_folder: bool) {
        self.add_name(format!(
            "{}{}",
            text::visible_line(&path.to_string_lossy(), 200),
            if is_folder { "/" } else { "" }
        ));
    }

    pub fn add_name(&mut self, name: impl Say) {
        self.count += 1;
        if self.names.len() < NAMED {
            self.names.push(name.phrase());
        }
    }

    fn first(&self, most: usize) -> Phrase {
        Phrase::list(&self.names, most, self.count)
    }
}

impl Say for Paths {
    fn phrase(&self) -> Phrase {
        self.first(NAMED)
    }
}

/// A folder counts only when nothing in it does.
#[derive(Debug, Default, Serialize)]
pub struct Changes {
    pub added: Paths,
    pub modified: Paths,
    pub removed: Paths,
    /// Caches and oversized files among them, which undo cannot bring back.
    pub unsaved: Paths,
}

impl Changes {
    pub fn count(&self) -> usize {
        self.added.count + self.modified.count + self.removed.count
    }

    pub fn is_empty(&self) -> bool {
        self.count() == 0
    }
}

impl Say for Changes {
    fn phrase(&self) -> Phrase {
        let some = |paths: &Paths| (paths.count > 0).then(|| paths.first(5));
        let said = Phrase::clauses([
            some(&self.added).map(|what| say!("added {what}", what)),
            some(&self.modified).map(|what| say!("changed {what}", what)),
            some(&self.removed).map(|what| say!("deleted {what}", what)),
            some(&self.unsaved).map(|what| say!("beyond undo: {what}", what)),
        ]);
        if said.is_empty() { say!("no files changed") } else { said }
    }
}

/// How much content changed.
#[derive(Debug, Default, PartialEq)]
pub struct Amounts {
    pub lines_added: usize,
    pub lines_removed: usize,
    pub bytes_before: u64,
    pub bytes_after: u64,
    /// Files too large, or not text, whose lines are not in the counts.
    pub uncounted: usize,
}

impl Say for Amounts {
    fn phrase(&self) -> Phrase {
        let Self { lines_added: added, lines_removed: removed, bytes_before: before, bytes_after: after, uncounted } =
            *self;
        say!("Lines: {added} added, {removed} removed", added, removed)
            .then((uncounted > 0).then(|| say!(", leaving out {uncounted} file[s] too large or not text", uncounted)))
            .then(say!(". Bytes: {before} before, {after} after.", before, after))
    }
}

/// A path that it names, a folder on the way to one, or what a write that was cut short left beside one.
fn could_change(origin: &Origin, path: &Path) -> bool {
    let is_staged = path.file_name().is_some_and(|name| name.as_bytes().starts_with(b".aibox-"));
    let is_near = |named: &Vec<u8>| {
        let named = Path::new(OsStr::from_bytes(named));
        path.starts_with(named) || named.starts_with(path) || is_staged
    };
    origin.within.as_ref().is_none_or(|within| within.iter().any(is_near))
}

/// Whether two unsaved nodes are one thing under two names.
fn is_renamed(old: &Node, new: &Node) -> bool {
    match (old, new) {
        (Node::File { stamp: old, .. }, Node::File { stamp: new, .. }) => {
            (old.inode, old.size, old.modified) == (new.inode, new.size, new.modified)
        }
        _ => old == new,
    }
}

impl Trails {
    /// `calls` gives the checkpoints before and after each call, oldest first.
    pub fn of<'a>(objects: &Objects, calls: impl Iterator<Item = (&'a Origin, (Hash, Hash))>) -> io::Result<Self> {
        let mut trails: BTreeMap<PathBuf, Vec<Step>> = BTreeMap::new();
        for (origin, (before, after)) in calls {
            diff(objects, Path::new(""), Some(before), Some(after), &mut |path, old, new| {
                if !could_change(origin, path) {
                    return;
                }
                let steps = trails.entry(path.to_owned()).or_default();
                steps.reserve_exact(1);
                steps.push(Step { old: old.cloned(), new: new.cloned() });
            })?;
        }
        Ok(Self(trails))
    }

    /// Each path that ended up different, with its first and last state. A folder that came or went
    /// with things in it is implied by them.
    pub fn net(&self) -> impl Iterator<Item = (&Path, Option<&Node>, Option<&Node>)> {
        let ends = self.0.iter().filter_map(|(path, steps)| {
            Some((path.as_path(), steps.first()?.old.as_ref(), steps.last()?.new.as_ref()))
        });
        let mut ends = ends.filter(|&(_, old, new)| !same(old, new)).peekable();
        std::iter::from_fn(move || {
            loop {
                let (path, old, new) = ends.next()?;
                let has_children = ends.peek().is_some_and(|(next, ..)| next.starts_with(path));
                if !has_children || old.is_some() == new.is_some() {
                    return Some((path, old, new));
                }
            }
        })
    }

    /// Unsaved files and folders that were only renamed, from the old path to the new. Undo renames them back.
    pub fn renames(&self) -> Vec<(&Path, &Path)> {
        let unsaved = |node: &&Node| !node.is_saved();
        let mut arrived: Vec<_> = self
            .net()
            .filter_map(|(path, old, new)| Some((path, new.filter(unsaved).filter(|_| old.is_none())?)))
            .collect();
        let left =
            self.net().filter_map(|(path, old, new)| Some((path, old.filter(unsaved).filter(|_| new.is_none())?)));
        left.filter_map(|(from, old)| {
            Some((from, arrived.remove(arrived.iter().position(|(_, new)| is_renamed(old, new))?).0))
        })
        .collect()
    }

    pub fn summary(&self) -> Changes {
        let renamed: HashSet<&Path> = self.renames().into_iter().flat_map(<[&Path; 2]>::from).collect();
        let mut changes = Changes::default();
        for (path, old, new) in self.net() {
            let is_folder = new.or(old).is_some_and(Node::is_folder);
            match (old, new) {
                (None, _) => changes.added.add(path, is_folder),
                (_, None) => changes.removed.add(path, is_folder),
                _ => changes.modified.add(path, is_folder),
            }
            if old.or(new).is_some_and(|node| !node.is_saved()) && !renamed.contains(path) {
                changes.unsaved.add(path, is_folder);
            }
        }
        changes
    }

    pub fn amounts(&self, objects: &Objects) -> io::Result<Amounts> {
        let size = |node: Option<&Node>| if let Some(Node::File { stamp, .. }) = node { stamp.size } else { 0 };
        let mut amounts = Amounts::default();
        for (_, old, new) in self.net() {
            amounts.bytes_before += size(old);
            amounts.bytes_after += size(new);
            let Some((old, new)) = comparable(objects, old)?.zip(comparable(objects, new)?) else {
                amounts.uncounted += 1;
                continue;
            };
            let (removed, added) = Diff::new(&old, &new, Duration::from_secs(2)).counts();
            amounts.lines_added += added;
            amounts.lines_removed += removed;
        }
        Ok(amounts)
    }
}

/// A file's text, which is empty for anything that is not a file.
fn comparable(objects: &Objects, node: Option<&Node>) -> io::Result<Option<String>> {
    Ok(match node {
        Some(Node::File { stamp, content: Some(content), .. }) if stamp.size <= LARGEST_COMPARED => {
            String::from_utf8(objects.bytes(*content)?).ok().filter(|text| !text.contains('\0'))
        }
        Some(Node::File { .. }) => None,
        _ => Some(String::new()),
    })
}
