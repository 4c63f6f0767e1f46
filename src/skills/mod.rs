//! Skills: instructions and programs that the owner adds. `docs/skills.md` is the reference.

mod archive;
mod bundled;
mod catalog;
mod change;
mod command;
mod files;
mod header;
mod help;
mod package;
mod review;
pub mod scan;
mod shelf;
mod words;

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use serde::{Deserialize, Serialize};

pub use self::catalog::Summary;
pub use self::files::{File, Files, LARGEST};
pub use self::help::Asking;
pub use self::package::Package;
pub use self::review::{Review, Runner, Standing};
pub use self::shelf::Skill;
use crate::phrase::{Phrase, Say};
use crate::store::StoreError;
use crate::store::database::Database;

#[derive(Debug, thiserror::Error)]
#[error("{}", self.phrase())]
pub enum SkillError {
    Unknown(String),
    NoPersona(String),
    Name(String),
    Twin,
    Bundled(String),
    NoManifest,
    NoFile(String),
    Several(String),
    NotASkill,
    WebPage,
    Status(u16),
    Empty,
    NotText,
    Unclosed,
    LongText,
    TooLarge,
    Path(String),
    Link(String),
    Repeated(String),
    Archive(String),
    Help(Phrase),
    Executable,
    Refused(u8),
    Unapproved,
    Moved,
    Io(#[from] std::io::Error),
    Store(#[from] StoreError),
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Form {
    /// With a `SKILL.md`.
    Folder,
    Markdown,
    Executable,
}

/// Nothing is read until it is asked for, and the folder is then read afresh. Methods that are not `async` block on
/// the disk.
pub struct Skills {
    folder: PathBuf,
    /// Replaced and removed skills, by digest, for undo.
    attic: PathBuf,
    database: Arc<Database>,
    /// By digest.
    scans: Mutex<HashMap<String, scan::Report>>,
    changing: Mutex<()>,
}

impl Skills {
    pub fn new(folder: PathBuf, attic: PathBuf, database: Arc<Database>) -> Arc<Self> {
        Arc::new(Self { folder, attic, database, scans: Mutex::default(), changing: Mutex::default() })
    }

    /// Runs `work` off the runtime's thread.
    pub async fn with<T: Send + 'static>(self: &Arc<Self>, work: impl FnOnce(&Self) -> T + Send + 'static) -> T {
        let skills = self.clone();
        crate::store::off_thread(move || work(&skills)).await
    }
}

/// A stranger's name for something, fit for a message.
fn shown(name: &str) -> String {
    crate::text::visible_line(name, 80)
}
