//! `aibox backup` and `aibox restore`.

use std::fs::File;
use std::io::{Read, Write};
use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant};

use base64::Engine;
use base64::engine::general_purpose::STANDARD as BASE64;

use super::client::{self, Connection};
use super::{CliError, take, terminal};
use crate::app;
use crate::backup::{finish_restore, is_restoring, stage};
use crate::protocol::{Done, Event, Request};
use crate::store::StoreError;
use crate::store::files::Staged;
use crate::store::home::Home;

const PIECE: u64 = 96 << 10;

/// For a daemon to end its work and start again.
const RESTART_PATIENCE: Duration = Duration::from_secs(60);

pub fn backup(home: Arc<Home>, path: &Path, json: bool) -> Result<u8, CliError> {
    let path = std::path::absolute(path)?;
    if path.metadata().is_ok_and(|about| !about.is_file()) {
        return Err(CliError::Usage(format!("{} is not a file; give a name such as backup.tar.gz", path.display())));
    } else if path.parent().and_then(|folder| folder.canonicalize().ok()).is_some_and(|it| it.starts_with(home.root()))
    {
        return Ok(terminal::show(&Done::failed(crate::backup::BackupError::InsideHome(path)), json));
    }
    let mut file = Staged::create(&path).map_err(StoreError::at(&path))?;
    client::with_host(home, false, async |served| {
        let mut connection = Connection::open(served, &Request::Backup).await?;
        let done = loop {
            match connection.next().await? {
                Event::Line { content, .. } => {
                    let piece = BASE64.decode(content).map_err(std::io::Error::other)?;
                    file.write_all(&piece).map_err(StoreError::at(&path))?;
                }
                Event::Done(done) => break done,
                _ => {}
            }
        };
        if done.status == 0 {
            file.commit().map_err(StoreError::at(&path))?;
        }
        Ok(terminal::show(&done, json))
    })
}

pub fn restore(home: Arc<Home>, path: &Path, json: bool) -> Result<u8, CliError> {
    let file = File::open(path).map_err(StoreError::at(path))?;
    // No app is started for it, so a home too damaged for that can still be restored.
    if let Some(lock) = take(&home)? {
        let staged = stage(home.root(), file, false);
        finish_restore(home.root(), &lock)?;
        let done = staged.map_or_else(Done::failed, |manifest| app::restored(&manifest, &app::secrets(&home)));
        return Ok(terminal::show(&done, json));
    }
    let mut done = Done::default();
    client::with_host(home.clone(), false, async |served| {
        done = send(Connection::open(served, &Request::Restore).await?, file).await?;
        Ok(0)
    })?;
    let began = Instant::now();
    while done.status == 0 && is_restoring(home.root()) && take(&home)?.is_none() {
        if began.elapsed() > RESTART_PATIENCE {
            terminal::remark("aibox: the backup is unpacked, and takes effect when the running aibox has stopped");
            break;
        }
        std::thread::sleep(Duration::from_millis(50));
    }
    Ok(terminal::show(&done, json))
}

async fn send(mut connection: Connection, file: File) -> Result<Done, CliError> {
    loop {
        let mut piece = Vec::new();
        (&file).take(PIECE).read_to_end(&mut piece)?;
        if connection.send(&BASE64.encode(&piece)).await.is_err() || piece.is_empty() {
            break;
        }
    }
    loop {
        if let Event::Done(done) = connection.next().await? {
            return Ok(done);
        }
    }
}
