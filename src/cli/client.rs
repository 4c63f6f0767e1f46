//! The command line's end of the home's socket.

use std::sync::Arc;
use std::time::{Duration, Instant};

use futures_util::{SinkExt, StreamExt};
use serde::Serialize;
use tokio::net::UnixStream;
use tokio::signal::unix::{Signal, SignalKind, signal};
use tokio_util::codec::{Framed, LinesCodec};

use super::host::Host;
use super::{CliError, runtime, terminal};
use crate::config::Config;
use crate::protocol::{Done, Event, Frame, LARGEST_FRAME, Request};
use crate::store::home::Home;

/// How long to wait for a process that holds the home but is not listening yet, or any more.
const PATIENCE: Duration = Duration::from_secs(30);

/// A home that something serves: the daemon, another command, or this one.
pub struct Served {
    home: Arc<Home>,
    needs_config: bool,
    host: Option<Host>,
}

/// Runs a command's `work`, and afterwards stops any app that it had to host.
pub fn with_host(
    home: Arc<Home>,
    needs_config: bool,
    work: impl AsyncFnOnce(&mut Served) -> Result<u8, CliError>,
) -> Result<u8, CliError> {
    let language = Config::load(&home.path("config.json")).map(|config| config.language).unwrap_or_default();
    let (runtime, mut served) = (runtime()?, Served { home, needs_config, host: None });
    let status = runtime.block_on(language.serve(work(&mut served)));
    // A prompt may still be reading the terminal.
    runtime.shutdown_background();
    status
}

pub struct Connection(Framed<UnixStream, LinesCodec>);

impl Connection {
    pub async fn open(served: &mut Served, request: &Request) -> Result<Self, CliError> {
        let (home, began) = (served.home.clone(), Instant::now());
        loop {
            if let Some(lock) = super::take(&home)? {
                let config = Config::load(&home.path("config.json"));
                let config = if served.needs_config { config? } else { config.unwrap_or_default() };
                served.host = Some(Host::start(home.clone(), lock, config).await?);
            }
            if let Ok(stream) = UnixStream::connect(home.socket()).await {
                let mut connection = Self(Framed::new(stream, LinesCodec::new()));
                if connection.next().await.is_ok() {
                    return connection.send(request).await.map(|()| connection);
                }
            }
            if began.elapsed() > PATIENCE {
                return Err(CliError::HomeBusy(home.root().to_owned()));
            }
            tokio::time::sleep(Duration::from_millis(10)).await;
        }
    }

    /// Makes a request and waits for its result. A command's output is printed as it comes or, with
    /// `gather`, put in the result.
    pub async fn request(served: &mut Served, request: &Request, gather: bool) -> Result<Done, CliError> {
        let mut connection = Self::open(served, request).await?;
        let mut stops = matches!(request, Request::Exec { .. }).then(Stops::new).transpose()?;
        let mut gathered = [String::new(), String::new()];
        loop {
            let event = tokio::select! {
                event = connection.next() => event?,
                Some(_) = async { stops.as_mut()?.next().await } => {
                    connection.send(&Frame::Interrupt { id: None }).await?;
                    continue;
                }
            };
            match event {
                Event::Line { content, stderr, .. } if gather => gathered[usize::from(stderr)] += &content,
                Event::Line { content, stderr, .. } => terminal::relay(&content, stderr),
                Event::Done(mut done) => {
                    if gather && stops.is_some() {
                        [done.json["stdout"], done.json["stderr"]] = gathered.map(Into::into);
                    }
                    return Ok(done);
                }
                _ => {}
            }
        }
    }

    pub async fn send(&mut self, frame: &impl Serialize) -> Result<(), CliError> {
        let line = serde_json::to_string(frame).map_err(std::io::Error::from)?;
        if line.len() > LARGEST_FRAME {
            return Err(CliError::Usage(
                "that is more than the 1 MiB that can be sent; put it in the workspace as a file".into(),
            ));
        }
        self.0.send(line).await.map_err(|_| CliError::HostGone)
    }

    pub async fn next(&mut self) -> Result<Event, CliError> {
        let line = self.0.next().await.and_then(Result::ok).ok_or(CliError::HostGone)?;
        Ok(serde_json::from_str(&line).map_err(std::io::Error::from)?)
    }
}

/// SIGINT and SIGTERM.
pub struct Stops(Signal, Signal);

impl Stops {
    pub fn new() -> std::io::Result<Self> {
        Ok(Self(signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?))
    }

    /// The signal's number.
    pub async fn next(&mut self) -> Option<i32> {
        tokio::select! {
            stop = self.0.recv() => stop.map(|()| libc::SIGINT),
            stop = self.1.recv() => stop.map(|()| libc::SIGTERM),
        }
    }
}
