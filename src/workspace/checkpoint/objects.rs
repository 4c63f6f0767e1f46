//! File contents and trees, each stored once under its SHA-256.
//!
//! A new object waits in `staging` until it has been synced, so a name in `objects` always has its
//! whole content behind it.

use std::collections::HashSet;
use std::fs::{self, File};
use std::io::{self, Read, Seek, Write};
use std::path::{Path, PathBuf};

use aws_lc_rs::digest::{Context, SHA256};

use super::tree::{Entry, Tree};
use crate::store::files;

pub type Hash = [u8; 32];

const TREE_FORMAT: u8 = 1;

/// Past this many new objects, syncing the file system once is cheaper than syncing each.
const SYNCED_SINGLY: usize = 32;

/// What a file of `size` bytes takes from the quota.
pub fn footprint(size: u64) -> u64 {
    size.max(1).next_multiple_of(4096)
}

pub struct Hasher(Context);

impl Hasher {
    pub fn new() -> Self {
        Self(Context::new(&SHA256))
    }

    /// Adds a value in a way that keeps it apart from the next.
    pub fn add(&mut self, value: &impl serde::Serialize) {
        self.0.update(&postcard::to_stdvec(value).unwrap_or_default());
    }

    pub fn finish(self) -> Hash {
        let mut hash = Hash::default();
        hash.copy_from_slice(self.0.finish().as_ref());
        hash
    }
}

fn copy_and_hash(mut from: impl Read, mut to: impl Write) -> io::Result<Hash> {
    let (mut hasher, mut buffer) = (Hasher::new(), [0; 16 << 10]);
    loop {
        let length = from.read(&mut buffer)?;
        if length == 0 {
            return Ok(hasher.finish());
        }
        hasher.0.update(&buffer[..length]);
        to.write_all(&buffer[..length])?;
    }
}

pub struct Objects {
    folder: PathBuf,
    staging: PathBuf,
    staged: HashSet<Hash>,
}

impl Objects {
    pub fn open(store: &Path) -> io::Result<Self> {
        let mut objects =
            Self { folder: store.join("objects"), staging: store.join("staging"), staged: HashSet::new() };
        files::make_folder(&objects.folder)?;
        files::make_folder(&objects.staging)?;
        objects.abandon()?;
        Ok(objects)
    }

    /// Stages `content`, unless it is stored already. New content takes from `room`, and must fit in it.
    pub fn add(&mut self, mut content: impl Read + Seek, room: &mut u64) -> io::Result<Hash> {
        let hash = copy_and_hash(&mut content, io::sink())?;
        if self.staged.contains(&hash) || self.path(hash).exists() {
            return Ok(hash);
        }
        let size = content.stream_position()?;
        *room = room.checked_sub(footprint(size)).ok_or(io::ErrorKind::QuotaExceeded)?;
        content.rewind()?;
        let path = self.staging.join(hex::encode(hash));
        // The file may have changed since the first reading, and then it is the copy that counts.
        let copied =
            copy_and_hash(content.take(size), File::create(&path)?).inspect_err(|_| drop(fs::remove_file(&path)))?;
        if copied != hash {
            fs::rename(&path, self.staging.join(hex::encode(copied)))?;
        }
        self.staged.insert(copied);
        Ok(copied)
    }

    pub fn add_tree(&mut self, tree: &[Entry]) -> io::Result<Hash> {
        self.add(io::Cursor::new(postcard::to_stdvec(&(TREE_FORMAT, tree)).map_err(io::Error::other)?), &mut {
            u64::MAX
        })
    }

    /// Makes everything staged durable, and returns its footprint.
    pub fn commit(&mut self) -> io::Result<u64> {
        let staged = std::mem::take(&mut self.staged);
        if staged.is_empty() {
            return Ok(0);
        }
        let (folder, together) = (File::open(&self.folder)?, staged.len() > SYNCED_SINGLY);
        if together {
            nix::unistd::syncfs(&folder)?;
        }
        let mut bytes = 0;
        for hash in staged {
            let path = self.staging.join(hex::encode(hash));
            if !together {
                File::open(&path)?.sync_data()?;
            }
            bytes += footprint(fs::metadata(&path)?.len());
            fs::rename(path, self.path(hash))?;
        }
        folder.sync_all().map(|()| bytes)
    }

    /// Drops whatever a failure or a crash left staged.
    pub fn abandon(&mut self) -> io::Result<()> {
        self.staged.clear();
        fs::read_dir(&self.staging)?.try_for_each(|entry| fs::remove_file(entry?.path()))
    }

    /// Writes an object to `to`. A damaged one fails, and is removed so that it can be saved afresh.
    pub fn copy(&self, hash: Hash, to: impl Write) -> io::Result<()> {
        let damaged = || io::Error::new(io::ErrorKind::InvalidData, "its saved copy is damaged or missing");
        let file = files::if_present(File::open(self.path(hash)))?.ok_or_else(damaged)?;
        if copy_and_hash(file, to)? == hash { Ok(()) } else { fs::remove_file(self.path(hash)).and(Err(damaged())) }
    }

    pub fn bytes(&self, hash: Hash) -> io::Result<Vec<u8>> {
        let mut bytes = Vec::with_capacity(self.footprint(hash) as usize);
        self.copy(hash, &mut bytes).map(|()| bytes)
    }

    pub fn tree(&self, hash: Hash) -> io::Result<Tree> {
        match self.bytes(hash)?.split_first() {
            Some((&TREE_FORMAT, tree)) => postcard::from_bytes(tree).map_err(io::Error::other),
            _ => Err(io::Error::other("a checkpoint was written by a newer aibox")),
        }
    }

    pub fn footprint(&self, hash: Hash) -> u64 {
        fs::metadata(self.path(hash)).map_or(0, |about| footprint(about.len()))
    }

    /// Deletes every object but `live`.
    pub fn keep_only(&self, live: &HashSet<Hash>) -> io::Result<()> {
        for entry in fs::read_dir(&self.folder)? {
            let (entry, mut hash) = (entry?, Hash::default());
            if hex::decode_to_slice(entry.file_name().as_encoded_bytes(), &mut hash).is_ok() && !live.contains(&hash) {
                fs::remove_file(entry.path())?;
            }
        }
        Ok(())
    }

    fn path(&self, hash: Hash) -> PathBuf {
        self.folder.join(hex::encode(hash))
    }
}
