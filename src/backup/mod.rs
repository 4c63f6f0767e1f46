//! The home as one archive, and back. `docs/backup.md` is the manual. Everything here blocks.
//!
//! An archive is a gzipped tar of the home, after a [`Manifest`]. gzip's checksum covers all of it.

mod keys;
mod nightly;
mod restore;
mod write;

use std::ffi::OsStr;
use std::io;
use std::path::PathBuf;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

pub use self::nightly::{Destination, next_night};
pub use self::restore::{finish_restore, is_restoring, stage, take_restored};
pub use self::write::{Written, write};
use crate::phrase::{Phrase, Say};
use crate::say;
use crate::secret::Secrets;
use crate::store::StoreError;

const FORMAT: u32 = 1;
const MANIFEST: &str = "aibox-backup.json";

/// The home that a restore replaced.
const BEFORE: &str = "before-restore";

/// They belong to this box: no archive has them, and a restore leaves them in place.
const OF_THIS_BOX: [&str; 6] = ["keys.env", "sign-in.json", "aibox.sock", "running", "lost+found", BEFORE];

/// They are no use without the rest of the home that they were made in. The terminal's history is as it was typed.
const NOT_SAVED: [&str; 8] =
    ["checkpoints", "old-skills", "outputs", "empty", "config.good", "backups.json", "chat-history", MANIFEST];

fn is_of_this_box(name: &OsStr) -> bool {
    // An editor's copy of keys.env holds keys too.
    let name = name.to_string_lossy();
    name.starts_with("restore.") || OF_THIS_BOX.iter().any(|own| name.trim_start_matches(['.', '#']).starts_with(own))
}

/// Whatever else is directly in the home is saved, so that a new store cannot be forgotten.
fn is_saved(name: &OsStr) -> bool {
    !is_of_this_box(name)
        && !NOT_SAVED.iter().any(|&other| name == other)
        && !name.as_encoded_bytes().ends_with(b".new")
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Manifest {
    format: u32,
    pub made: Timestamp,
    /// The names of the keys that were left out.
    keys: Vec<String>,
}

impl Manifest {
    /// The keys that this box lacks, and those that it has.
    pub fn keys(&self, secrets: &Secrets) -> (Vec<&String>, Vec<&String>) {
        self.keys.iter().partition(|name| secrets.get(name).is_none())
    }

    /// What to tell the person who has restored it.
    pub fn report(&self, secrets: &Secrets) -> Phrase {
        let (missing, present) = self.keys(secrets);
        let names = |names: Vec<&String>| (!names.is_empty()).then(|| Phrase::join(names, say!(", ")));
        Phrase::sentences([
            Some(say!("Restored the backup of {time}.", time = self.made.strftime("%Y-%m-%d %H:%M UTC").to_string())),
            names(missing).map(|names| say!("Enter these keys again, in the settings or in keys.env: {names}.", names)),
            names(present).map(|names| say!("This box already has {names}.", names)),
            Some(say!("What it replaced is in {folder}, in aibox's home.", folder = BEFORE)),
        ])
    }
}

#[derive(Debug, thiserror::Error)]
#[error("{}", self.phrase())]
pub enum BackupError {
    Store(#[from] StoreError),
    Write(#[from] io::Error),
    Busy,
    Absent(PathBuf),
    InsideHome(PathBuf),
    Damaged(String),
    Foreign,
    Newer,
    NoRoom,
    Mounted(PathBuf),
}

impl Say for BackupError {
    fn phrase(&self) -> Phrase {
        match self {
            Self::Store(error) => error.phrase(),
            Self::Write(error) => say!("cannot write the backup: {error}", error),
            Self::Busy => say!("a command, backup or restore is still under way; try again later"),
            Self::Absent(path) => say!("{path} is not there, or no drive is plugged in", path = path.display()),
            Self::InsideHome(path) => {
                say!("{path} is inside aibox's home, and would be lost with it", path = path.display())
            }
            Self::Damaged(why) => say!("the backup is damaged or incomplete ({why}); nothing was changed", why),
            Self::Foreign => say!("that is not an aibox backup; nothing was changed"),
            Self::Newer => say!("the backup was made by a newer aibox; upgrade to restore it"),
            Self::NoRoom => say!("there is no room to unpack the backup beside the present data; nothing was changed"),
            Self::Mounted(path) => {
                say!("{path} is another drive, which a restore cannot replace; unmount it first", path = path.display())
            }
        }
    }
}
