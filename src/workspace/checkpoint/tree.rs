//! A folder as a checkpoint stores it, and the differences between two.
//!
//! These types are stored with postcard: add enum variants at the end, and change nothing else
//! without a new format version.

use std::cmp::Ordering;
use std::collections::HashMap;
use std::ffi::OsStr;
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use nix::sys::stat::FileStat;
use serde::{Deserialize, Serialize};

use super::objects::{Hash, Objects};

/// Sorted by name.
pub type Tree = Vec<Entry>;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Entry {
    pub name: Vec<u8>,
    pub node: Node,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub enum Node {
    /// `content` is `None` for a file that was too large, unreadable or over the quota.
    File {
        mode: u32,
        stamp: Stamp,
        content: Option<Hash>,
    },
    Link {
        target: Vec<u8>,
    },
    Folder {
        mode: u32,
        tree: Hash,
    },
    /// A folder whose content is not saved. `print` changes when anything in it does.
    Skipped {
        is_cache: bool,
        print: Hash,
    },
}

/// While these stay the same, a file has not changed and need not be read.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Stamp {
    pub size: u64,
    pub inode: u64,
    /// In nanoseconds, as is `changed`.
    pub modified: i64,
    pub changed: i64,
}

impl Stamp {
    pub fn of(about: &FileStat) -> Self {
        let nanoseconds = |seconds: i64, fraction: i64| seconds.saturating_mul(1_000_000_000).saturating_add(fraction);
        Self {
            size: about.st_size as u64,
            inode: about.st_ino,
            modified: nanoseconds(about.st_mtime, about.st_mtime_nsec),
            changed: nanoseconds(about.st_ctime, about.st_ctime_nsec),
        }
    }
}

impl Node {
    /// Whether undo could bring it back.
    pub fn is_saved(&self) -> bool {
        !matches!(self, Self::File { content: None, .. } | Self::Skipped { .. })
    }

    pub fn subtree(&self) -> Option<Hash> {
        match self {
            Self::Folder { tree, .. } => Some(*tree),
            _ => None,
        }
    }

    pub fn is_folder(&self) -> bool {
        matches!(self, Self::Folder { .. } | Self::Skipped { .. })
    }
}

/// Whether two states of one path are the same to a person. Times do not count, nor does what is
/// inside a folder.
pub fn same(a: Option<&Node>, b: Option<&Node>) -> bool {
    match (a, b) {
        (Some(Node::Folder { mode: a, .. }), Some(Node::Folder { mode: b, .. })) => a == b,
        (
            Some(Node::File { mode, stamp, content }),
            Some(Node::File { mode: other_mode, stamp: other_stamp, content: other_content }),
        ) => mode == other_mode && content.zip(*other_content).map_or(stamp == other_stamp, |(a, b)| a == b),
        _ => a == b,
    }
}

pub fn find<'a>(tree: &'a [Entry], name: &OsStr) -> Option<&'a Node> {
    tree.binary_search_by(|entry| entry.name.as_slice().cmp(name.as_bytes())).ok().map(|at| &tree[at].node)
}

/// Receives a path with its old and new state.
pub type Visit<'a> = dyn FnMut(&Path, Option<&Node>, Option<&Node>) + 'a;

/// Visits each path below `path` that differs, parents first.
pub fn diff(objects: &Objects, path: &Path, old: Option<Hash>, new: Option<Hash>, visit: &mut Visit) -> io::Result<()> {
    if old == new {
        return Ok(());
    }
    let load = |tree: Option<Hash>| tree.map_or(Ok(Tree::new()), |tree| objects.tree(tree));
    let (old, new) = (load(old)?, load(new)?);
    let (mut old, mut new) = (old.iter().peekable(), new.iter().peekable());
    loop {
        let order = match (old.peek(), new.peek()) {
            (Some(a), Some(b)) => a.name.cmp(&b.name),
            (Some(_), None) => Ordering::Less,
            (None, _) => Ordering::Greater,
        };
        let (a, b) = (old.next_if(|_| order.is_le()), new.next_if(|_| order.is_ge()));
        let Some(entry) = a.or(b) else { return Ok(()) };
        let (a, b) = (a.map(|entry| &entry.node), b.map(|entry| &entry.node));
        if a != b {
            let path = path.join(OsStr::from_bytes(&entry.name));
            if !same(a, b) {
                visit(&path, a, b);
            }
            diff(objects, &path, a.and_then(Node::subtree), b.and_then(Node::subtree), visit)?;
        }
    }
}

/// Finds paths in one checkpoint, loading each folder once.
pub struct Lookup<'a> {
    objects: &'a Objects,
    root: Hash,
    loaded: HashMap<Hash, Tree>,
}

impl<'a> Lookup<'a> {
    pub fn new(objects: &'a Objects, root: Hash) -> Self {
        Self { objects, root, loaded: HashMap::new() }
    }

    /// What is at `path`. For anything inside a skipped folder, that folder.
    pub fn get(&mut self, path: &Path) -> io::Result<Option<Node>> {
        let mut node = Node::Folder { mode: 0, tree: self.root };
        for name in path {
            let Some(tree) = node.subtree() else { return Ok(node.is_folder().then_some(node)) };
            if !self.loaded.contains_key(&tree) {
                self.loaded.insert(tree, self.objects.tree(tree)?);
            }
            let Some(next) = find(&self.loaded[&tree], name) else { return Ok(None) };
            node = next.clone();
        }
        Ok(Some(node))
    }
}
