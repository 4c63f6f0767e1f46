//! Where journals are kept. A journal's folder says how its conversation stands, so start-up reads
//! only the open ones, and a list needs no index.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use jiff::Timestamp;

use super::record::Record;
use crate::store::journal::Reader;
use crate::store::{StoreError, files};
use crate::text;
use std::os::unix::fs::MetadataExt;

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Shelf {
    /// It may have a turn under way, or usage that the ledger lacks.
    Open,
    /// A card waits in it.
    Waiting,
    Closed,
    /// Closed, and in the search index.
    Indexed,
}

const SHELVES: [(Shelf, &str); 4] =
    [(Shelf::Open, "open"), (Shelf::Waiting, "waiting"), (Shelf::Closed, "closed"), (Shelf::Indexed, "indexed")];

#[derive(serde::Serialize)]
pub struct Listed {
    pub id: String,
    pub title: String,
    pub updated: Timestamp,
    pub waiting: bool,
}

/// Every method but [`Self::path`] blocks on the disk.
#[derive(Clone)]
pub struct Shelves(pub PathBuf);

fn is_id(name: &str) -> bool {
    name.len() == 12 && name.bytes().all(|byte| byte.is_ascii_hexdigit())
}

impl Shelves {
    pub fn folder(&self, shelf: Shelf) -> PathBuf {
        self.0.join(SHELVES[shelf as usize].1)
    }

    pub fn path(&self, shelf: Shelf, id: &str) -> PathBuf {
        self.folder(shelf).join(id)
    }

    pub fn find(&self, id: &str) -> Option<Shelf> {
        SHELVES.iter().map(|&(shelf, _)| shelf).find(|&shelf| is_id(id) && self.path(shelf, id).exists())
    }

    pub fn ids(&self, shelf: Shelf) -> impl Iterator<Item = String> + use<> {
        let entries = fs::read_dir(self.folder(shelf)).into_iter().flatten().flatten();
        entries.filter_map(|entry| entry.file_name().into_string().ok()).filter(|name| is_id(name))
    }

    /// Changes whenever the journal is written.
    pub fn stamp(&self, shelf: Shelf, id: &str) -> u64 {
        fs::metadata(self.path(shelf, id)).map_or(0, |about| (about.mtime() as u64) << 30 | about.mtime_nsec() as u64)
    }

    /// Moves a closed journal that is still as it was at `stamp`. If the move is lost, it is only read again.
    pub fn mark_indexed(&self, id: &str, stamp: u64) -> Result<(), StoreError> {
        if self.stamp(Shelf::Closed, id) != stamp {
            return Ok(());
        }
        let (folder, to) = (self.folder(Shelf::Indexed), self.path(Shelf::Indexed, id));
        files::make_folder(&folder)
            .and_then(|()| fs::rename(self.path(Shelf::Closed, id), &to))
            .map_err(StoreError::at(&to))
    }

    /// The newest `most` conversations of `owner`, and any that wait for a decision first.
    pub fn list(&self, owner: &str, most: usize) -> Vec<Listed> {
        let mut found: Vec<(bool, SystemTime, Shelf, String)> = Vec::new();
        for (shelf, _) in SHELVES {
            let written = |id: &str| fs::metadata(self.path(shelf, id)).and_then(|about| about.modified()).ok();
            found.extend(self.ids(shelf).filter_map(|id| Some((shelf == Shelf::Waiting, written(&id)?, shelf, id))));
        }
        found.sort_unstable_by_key(|&(waiting, written, ..)| std::cmp::Reverse((waiting, written)));
        found.into_iter().filter_map(|(_, _, shelf, id)| self.describe(shelf, id, owner)).take(most).collect()
    }

    /// `None` unless it is `owner`'s, and has a message.
    pub fn describe(&self, shelf: Shelf, id: String, owner: &str) -> Option<Listed> {
        let path = self.path(shelf, &id);
        let updated =
            Timestamp::try_from(fs::metadata(&path).and_then(|about| about.modified()).ok()?).unwrap_or_default();
        Some(Listed { id, title: title(&path, owner)?, updated, waiting: shelf == Shelf::Waiting })
    }
}

/// The start of the first message, unless the conversation is someone else's.
fn title(path: &Path, person: &str) -> Option<String> {
    for record in Reader::<Record>::open(path).ok()? {
        match record {
            Ok(Record::Opened { owner }) if owner != person => return None,
            Ok(Record::Queued(message)) => {
                return Some(text::visible_line(message.text.trim().lines().next().unwrap_or_default(), 60));
            }
            Ok(_) => {}
            Err(error) => return Some(format!("({error})")),
        }
    }
    None
}
