//! Where journals are kept. A journal's folder says how its conversation stands, so start-up reads
//! only the open ones, and a list needs no index.

use std::collections::VecDeque;
use std::fs;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use jiff::Timestamp;

use super::record::Record;
use crate::phrase::Phrase;
use crate::protocol::{Entry, Role};
use crate::say;
use crate::store::journal::Reader;
use crate::store::{StoreError, files};
use crate::text;
use std::os::unix::fs::MetadataExt;

/// A client that joins is sent this much of the past, at most.
const HISTORY_ENTRIES: usize = 200;
const HISTORY_BYTES: usize = 256 << 10;
const ENTRY_CHARACTERS: usize = 32_000;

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
        let listed = found.into_iter().filter_map(|(waiting, written, shelf, id)| {
            let title = title(&self.path(shelf, &id), owner)?;
            Some(Listed { id, title, updated: Timestamp::try_from(written).unwrap_or_default(), waiting })
        });
        listed.take(most).collect()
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

/// The end of a conversation as people saw it, whatever has been compacted since.
pub fn history(path: &Path) -> Result<Vec<Entry>, StoreError> {
    let (mut entries, mut bytes) = (VecDeque::new(), 0);
    for record in Reader::<Record>::open(path)? {
        let (role, text) = match record? {
            Record::Queued(message) => (Role::User, Phrase::from(message.text)),
            Record::Replied { reply, .. } if !reply.text.is_empty() => (Role::Assistant, reply.text.into()),
            Record::Finished(note) => (Role::Tool, note.summary.then((!note.ok).then(|| say!(" (failed)")))),
            Record::Ended { error: Some(error), .. } => (Role::Error, error),
            Record::Ended { error: None, receipt, .. } => (Role::Receipt, receipt),
            _ => continue,
        };
        let text = text.map(&|words| text::clip(words, ENTRY_CHARACTERS));
        bytes += text.to_string().len();
        entries.push_back(Entry { role, text });
        while entries.len() > HISTORY_ENTRIES || bytes > HISTORY_BYTES {
            bytes -= entries.pop_front().map_or(0, |entry| entry.text.to_string().len());
        }
    }
    Ok(entries.into())
}
