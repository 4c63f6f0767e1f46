//! `aibox skill`.

use std::path::Path;
use std::sync::Arc;

use base64::prelude::{BASE64_STANDARD, Engine};
use clap::Subcommand;

use super::client::{self, Connection, Served};
use super::{CliError, terminal};
use crate::phrase::Say;
use crate::protocol::{Done, Event, NewSkill, Request, SkillRequest};
use crate::skills::{Files, SkillError};
use crate::store::StoreError;
use crate::store::home::Home;
use crate::tools::skills::web_address;
use crate::workspace::Folder;

/// In base64, this fits a frame.
const PIECE: usize = 600 << 10;

#[derive(Subcommand)]
pub enum SkillAction {
    /// Scan and install a folder, archive, file or URL. Nothing of it is run
    Add {
        #[arg(value_name = "PATH_OR_URL")]
        source: String,
        /// Which one, if it holds several; else the name to give it
        #[arg(long)]
        name: Option<String>,
        /// Install it though it scores under 50
        #[arg(long)]
        force: bool,
        /// Only scan it
        #[arg(long)]
        dry_run: bool,
    },
    /// List skills with their track records, and what is broken
    List,
    /// Show a skill's findings and the start of its text
    Show { name: String },
    /// Consent to a skill as it is now
    Approve {
        name: String,
        /// Though it scores under 50
        #[arg(long)]
        force: bool,
    },
    /// Remove a skill, and its grants
    Remove { name: String },
    /// Ask every executable for its --help again, and list
    Reload,
    /// Show each tool's track record
    Tools,
}

pub fn run(home: Arc<Home>, action: SkillAction, json: bool) -> Result<u8, CliError> {
    client::with_host(home, true, async |served| {
        let request = match action {
            SkillAction::Add { source, name, force, dry_run } => {
                let new = NewSkill { source, name, force, dry_run, digest: None };
                if web_address(&new.source).is_none() {
                    return Ok(terminal::show(&upload(served, new).await?, json));
                }
                SkillRequest::Add(new)
            }
            SkillAction::List => SkillRequest::List,
            SkillAction::Show { name } => SkillRequest::Show { name },
            SkillAction::Approve { name, force } => SkillRequest::Approve { name, force, digest: None },
            SkillAction::Remove { name } => SkillRequest::Remove { name },
            SkillAction::Reload => SkillRequest::Reload,
            SkillAction::Tools => SkillRequest::Tools,
        };
        Ok(terminal::show(&Connection::request(served, &Request::Skill(request), json).await?, json))
    })
}

fn read(path: &Path) -> Result<Files, SkillError> {
    let path = path.canonicalize()?;
    let (folder, name) = path.parent().zip(path.file_name()).ok_or(SkillError::NotASkill)?;
    Files::read(&Folder::at(folder)?, name)
}

/// The files are read here: the daemon is often another user, who cannot see them.
async fn upload(served: &mut Served, new: NewSkill) -> Result<Done, CliError> {
    let bytes = match read(Path::new(&new.source)) {
        Ok(files) => postcard::to_stdvec(&files).map_err(StoreError::from)?,
        Err(error) => return Ok(Done::failed(format!("{}: ", new.source).phrase().then(error))),
    };
    let mut connection =
        Connection::open(served, &Request::UploadSkill { new, pieces: bytes.len().div_ceil(PIECE) }).await?;
    for piece in bytes.chunks(PIECE) {
        connection.send(&BASE64_STANDARD.encode(piece)).await?;
    }
    loop {
        if let Event::Done(done) = connection.next().await? {
            return Ok(done);
        }
    }
}
