//! The workspace as a person uses it: browsing, downloading and uploading.

use std::fs::File;
use std::path::Path;
use std::sync::atomic::Ordering;

use bytes::Bytes;
use futures_util::{Stream, StreamExt};
use serde_json::json;

use super::App;
use crate::gate::audit::{Actor, Kind};
use crate::phrase::{Phrase, Say};
use crate::protocol::Done;
use crate::secret::random_hex;
use crate::workspace::{BACKGROUND, FileError, LastLink, Place};
use crate::{say, text};

pub const LARGEST_UPLOAD: u64 = 25 << 20;
const MOST_LISTED: usize = 2000;
const LONGEST_NAME: usize = 200;

/// An upload is written in pieces of this size.
const PIECE: usize = 1 << 20;
const PATIENCE: std::time::Duration = std::time::Duration::from_secs(60);

#[derive(Debug, thiserror::Error)]
#[error("{}", self.phrase())]
pub enum UploadError {
    TooLarge,
    Cut,
    Busy,
    File(#[from] FileError),
}

impl Say for UploadError {
    fn phrase(&self) -> Phrase {
        match self {
            Self::TooLarge => say!("a file may have at most {most} MiB", most = LARGEST_UPLOAD >> 20),
            Self::Cut => say!("the upload did not arrive whole"),
            Self::Busy => crate::agent::UndoError::Busy.phrase(),
            Self::File(error) => error.phrase(),
        }
    }
}

/// The last part of what the sender called the file, without anything that could mislead a person or a command.
fn file_name(given: &str) -> String {
    let last = given.rsplit(['/', '\\']).next().unwrap_or_default();
    let plain: String = last.chars().map(|c| if text::is_hidden(c) || c.is_control() { '_' } else { c }).collect();
    let plain = plain.trim().trim_start_matches(['.', '-']);
    // The end is kept, since it says what kind of file it is.
    match &plain[plain.ceil_char_boundary(plain.len().saturating_sub(LONGEST_NAME))..] {
        "" => "upload".to_owned(),
        name => name.to_owned(),
    }
}

/// Moves `staged` into the inbox, under a name that is free.
fn deliver(staged: Place, name: &str) -> Result<String, FileError> {
    let extension = Path::new(name).extension().map_or(0, |extension| extension.len() + 1);
    let (stem, extension) = name.split_at(name.len() - extension);
    let (mut path, mut number) = (format!("inbox/{name}"), 1);
    while staged.other(&path, LastLink::Keep)?.kind().is_some() {
        number += 1;
        path = format!("inbox/{stem}-{number}{extension}");
    }
    let free = staged.other(&path, LastLink::Keep)?;
    staged.move_to(free).map(|()| path)
}

impl App {
    pub(super) async fn files(&self, path: &str) -> Done {
        let listed = self.agent.kit.workspace.at(path, LastLink::Follow, |place| place.entries(MOST_LISTED)).await;
        listed.map_or_else(Done::failed, |(entries, count)| {
            Done::new(true, "", json!({ "entries": entries, "count": count }))
        })
    }

    pub async fn download(&self, path: &str) -> Result<File, FileError> {
        self.agent.kit.workspace.at(path, LastLink::Follow, |place| place.open()).await
    }

    /// Stores a file in the inbox, whole or not at all, and returns its path.
    pub async fn upload<E>(
        &self,
        person: &str,
        name: &str,
        content: impl Stream<Item = Result<Bytes, E>> + Unpin,
    ) -> Result<String, UploadError> {
        // Checkpoints do not look here, so no call that runs meanwhile is taken to have made the file.
        let (workspace, folder) = (&self.agent.kit.workspace, format!("{BACKGROUND}/uploads"));
        if !self.has_uploaded.swap(true, Ordering::Relaxed) {
            // What a crash left, if anything.
            let _ = workspace.at(&folder, LastLink::Keep, Place::delete).await;
        }
        let (staged, name) = (format!("{folder}/{}", random_hex::<6>()), file_name(name));
        let stored = async {
            self.stage(&staged, content).await?;
            let _lease = tokio::time::timeout(PATIENCE, workspace.lease()).await.map_err(|_| UploadError::Busy)?;
            Ok(workspace.at(&staged, LastLink::Keep, move |place| deliver(place, &name)).await?)
        };
        let stored: Result<String, UploadError> = stored.await;
        match &stored {
            Ok(path) => {
                self.agent
                    .audit
                    .record(Kind::Call, Actor { person, conversation: "" }, say!("Uploaded {path}", path))
                    .await;
                self.agent.kit.changed(person, "file", path);
            }
            Err(_) => drop(workspace.at(&staged, LastLink::Keep, Place::delete).await),
        }
        stored
    }

    async fn stage<E>(
        &self,
        path: &str,
        mut content: impl Stream<Item = Result<Bytes, E>> + Unpin,
    ) -> Result<(), UploadError> {
        let append =
            |piece: Vec<u8>| self.agent.kit.workspace.at(path, LastLink::Keep, move |place| place.append(&piece));
        let (mut piece, mut size) = (Vec::new(), 0);
        while let Some(bytes) = tokio::time::timeout(PATIENCE, content.next()).await.map_err(|_| UploadError::Cut)? {
            let bytes = bytes.map_err(|_| UploadError::Cut)?;
            size += bytes.len() as u64;
            if size > LARGEST_UPLOAD {
                return Err(UploadError::TooLarge);
            }
            if piece.len() + bytes.len() > PIECE {
                append(std::mem::take(&mut piece)).await?;
            }
            piece.extend(bytes);
        }
        Ok(append(piece).await.map(drop)?)
    }
}
