//! Backing up and restoring, for the command line and the page.

use std::collections::BTreeSet;
use std::io::{self, Read, Write};
use std::sync::Arc;
use std::time::Duration;

use base64::Engine;
use base64::engine::general_purpose::STANDARD as BASE64;
use bytes::Bytes;
use futures_util::{Stream, StreamExt};
use jiff::Timestamp;
use serde_json::json;
use tokio::sync::mpsc;
use tokio::time::timeout;

use super::{App, Hosting, Incoming, Transport};
use crate::backup::{self, BackupError, Manifest, Written};
use crate::gate::audit::{Actor, Kind};
use crate::gate::needs::SECRET;
use crate::phrase::{Phrase, Say};
use crate::protocol::{Done, Event, OWNER};
use crate::secret::Secrets;
use crate::store::off_thread;
use crate::{clock, say};

/// For a command that is writing the workspace.
const LEASE_PATIENCE: Duration = Duration::from_secs(600);

/// For a client to take or give the next piece.
const PIECE_PATIENCE: Duration = Duration::from_secs(60);

/// Writes the archive to whatever it is given.
pub(super) type Writer<'a> = &'a dyn Fn(&mut dyn Write) -> Result<Written, BackupError>;

/// The pieces of an archive, and then how it went.
pub type Download = (mpsc::Receiver<Bytes>, tokio::task::JoinHandle<Done>);

struct Sending(mpsc::Sender<Bytes>);

impl Write for Sending {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.blocking_send(Bytes::copy_from_slice(bytes)).map_err(|_| io::ErrorKind::BrokenPipe)?;
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

struct Receiving(mpsc::Receiver<Bytes>, Bytes);

impl Read for Receiving {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while self.1.is_empty() {
            let Some(piece) = self.0.blocking_recv() else { return Ok(0) };
            self.1 = piece;
        }
        (&self.1.split_to(buffer.len().min(self.1.len()))[..]).read(buffer)
    }
}

pub(super) fn backed_up(written: &Written) -> Phrase {
    let names = Phrase::list(&written.skipped_names, 5, written.skipped);
    let skipped = (written.skipped > 0).then(|| say!("These cannot be read, and are left out: {names}.", names));
    Phrase::sentences([Some(say!("Backed up, without aibox's own keys and passwords.")), skipped])
}

/// The result of a restore.
pub fn restored(manifest: &Manifest, secrets: &Secrets) -> Done {
    let (missing, present) = manifest.keys(secrets);
    let json = json!({ "made": manifest.made, "keys_to_enter": missing, "keys_present": present });
    Done::new(true, manifest.report(secrets), json)
}

impl App {
    /// Has `store` put an archive somewhere, while nothing writes the workspace.
    pub(super) async fn back_up(
        &self,
        person: &str,
        store: impl FnOnce(Timestamp, Writer) -> Result<Written, BackupError> + Send + 'static,
    ) -> Result<Written, BackupError> {
        let agent = &self.agent;
        let _lease = timeout(LEASE_PATIENCE, agent.kit.workspace.lease()).await.map_err(|_| BackupError::Busy)?;
        let (home, secrets, keys) =
            (agent.home.root().to_owned(), agent.kit.secrets.clone(), self.keys_in_use().await?);
        // This anchors the log, so that a restored one cannot lose its end unnoticed.
        agent.audit.close().await;
        let made = clock::now();
        let written =
            off_thread(move || store(made, &|out| backup::write(&home, &secrets, keys.clone(), made, out))).await?;
        agent.audit.record(Kind::Settings, Actor { person, conversation: "" }, &backed_up(&written)).await;
        self.note_backups(move |state| state.last = Some(made)).await;
        Ok(written)
    }

    async fn keys_in_use(&self) -> Result<BTreeSet<String>, BackupError> {
        let granted = self.agent.kit.current_grants().await?.into_iter().filter(|grant| grant.scope.tool == SECRET);
        let profiles = self.agent.models.profiles(&self.agent.config()).into_iter();
        Ok(granted.flat_map(|grant| grant.scope.pinned).chain(profiles.flat_map(|profile| profile.key_env)).collect())
    }

    /// Starts a backup that goes at its reader's pace, and fails if that stalls.
    pub fn download_backup(self: &Arc<Self>, person: &'static str) -> Download {
        let (app, (to_client, pieces), (sender, mut made)) = (self.clone(), mpsc::channel(1), mpsc::channel(1));
        let relay = async move {
            while let Some(piece) = made.recv().await {
                if to_client.send_timeout(piece, PIECE_PATIENCE).await.is_err() {
                    return;
                }
            }
        };
        let work = async move {
            let back_up = async { tokio::join!(app.back_up(person, |_, write| write(&mut Sending(sender))), relay).0 };
            match app.agent.stopping.run_until_cancelled(back_up).await.unwrap_or(Err(BackupError::Busy)) {
                Ok(written) => Done::new(true, backed_up(&written), json!({ "skipped": written.skipped })),
                Err(error) => Done::failed(error),
            }
        };
        (pieces, self.agent.tasks.spawn(work))
    }

    /// Stages an archive. It takes effect when the home is next opened, which a daemon does at once.
    pub async fn restore(&self, person: &str, pieces: impl Stream<Item = Bytes>) -> Done {
        let Ok(_turn) = self.backups.restoring.try_lock() else { return Done::failed(BackupError::Busy) };
        let (home, (sender, received)) = (self.agent.home.root().to_owned(), mpsc::channel(1));
        // All of a refused archive is still taken, so that its sender gets to hear why.
        let relay = async move {
            let mut pieces = std::pin::pin!(pieces.take_until(self.agent.stopping.cancelled()));
            while let Ok(Some(piece)) = timeout(PIECE_PATIENCE, pieces.next()).await {
                let _ = sender.send(piece).await;
            }
        };
        let (archive, is_serving) = (Receiving(received, Bytes::new()), self.hosting == Hosting::Daemon);
        let staged = tokio::join!(off_thread(move || backup::stage(&home, archive, is_serving)), relay).0;
        match staged {
            Ok(manifest) => {
                tracing::info!("{person} is restoring the backup of {}", manifest.made);
                restored(&manifest, &self.agent.kit.secrets)
            }
            Err(error) => Done::failed(error),
        }
    }

    /// Call it once the result of [`Self::restore`] is on its way.
    pub fn restart_if_restoring(&self) {
        if self.hosting == Hosting::Daemon && backup::is_restoring(self.agent.home.root()) {
            self.restart.cancel();
        }
    }

    /// On the first start after a restore, records it and tells the owner what is left to do.
    pub(super) async fn note_restore(&self) {
        let Some(manifest) = backup::take_restored(self.agent.home.root()) else { return };
        let report = manifest.report(&self.agent.kit.secrets);
        self.agent.audit.record(Kind::Settings, Actor { person: OWNER, conversation: "" }, &report).await;
        self.note_backups(move |state| state.last = Some(manifest.made)).await;
        self.tell_owner_once("restore", clock::now(), report).await;
    }

    /// On the home's socket an archive travels as Base64, since the daemon may not see the client's files.
    pub(super) async fn send_backup(self: &Arc<Self>, person: &'static str, transport: &mut impl Transport) -> Done {
        let (mut pieces, outcome) = self.download_backup(person);
        while let Some(piece) = pieces.recv().await {
            let line = Event::Line { call: String::new(), content: BASE64.encode(piece), stderr: false };
            if timeout(PIECE_PATIENCE, transport.send(&line)).await != Ok(true) {
                break;
            }
        }
        drop(pieces);
        outcome.await.unwrap_or_else(|error| Done::failed(error.to_string().phrase()))
    }

    /// Each line is a JSON string, and an empty one is the end.
    pub(super) async fn receive_backup(&self, person: &str, transport: &mut impl Transport) -> Done {
        let pieces = futures_util::stream::unfold(transport, |transport| async move {
            let Incoming::Text(line) = transport.receive().await? else { return None };
            let piece = BASE64.decode(line.trim_matches('"')).ok().filter(|piece| !piece.is_empty())?;
            Some((Bytes::from(piece), transport))
        });
        self.restore(person, pieces).await
    }
}
