//! The command line's way in: lines of JSON on a unix socket that only the home's owner can open.
//!
//! The server speaks first, with a `pong`. A client that gets none has caught a host on its way out,
//! and can safely try again.

use std::fs::{self, Permissions};
use std::io;
use std::os::unix::fs::PermissionsExt;
use std::sync::Arc;

use futures_util::{SinkExt, StreamExt};
use tokio::net::{UnixListener, UnixStream};
use tokio_util::codec::{Framed, LinesCodec, LinesCodecError};
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use crate::app::{App, Incoming, Transport};
use crate::protocol::{Done, Event, LARGEST_FRAME, OWNER};
use crate::store::files;
use crate::store::home::Home;

struct Socket(Framed<UnixStream, LinesCodec>);

impl Transport for Socket {
    async fn receive(&mut self) -> Option<Incoming> {
        match self.0.next().await? {
            Ok(line) => Some(Incoming::Text(line)),
            Err(LinesCodecError::MaxLineLengthExceeded) => Some(Incoming::Unusable),
            Err(LinesCodecError::Io(_)) => None,
        }
    }

    async fn send(&mut self, event: &Event) -> bool {
        self.0.send(event.to_json()).await.is_ok()
    }
}

/// Call it with the home's lock held: whatever socket is there is a dead process's.
pub fn bind(home: &Home) -> io::Result<UnixListener> {
    files::if_present(fs::remove_file(home.socket()))?;
    let listener = UnixListener::bind(home.socket())?;
    fs::set_permissions(home.socket(), Permissions::from_mode(0o600))?;
    Ok(listener)
}

/// Serves until aibox stops, or until `finished` has fired and the last client has left.
pub async fn serve(app: Arc<App>, listener: UnixListener, finished: CancellationToken) {
    let (agent, clients) = (&app.agent, TaskTracker::new());
    clients.close();
    let unneeded = async {
        finished.cancelled().await;
        clients.wait().await;
    };
    let accept = async {
        loop {
            match listener.accept().await {
                Ok((stream, _)) => drop(agent.tasks.spawn(clients.track_future(attend(app.clone(), stream)))),
                // Out of descriptors, most likely. Trying again at once would only spin.
                Err(_) => tokio::time::sleep(std::time::Duration::from_millis(200)).await,
            }
        }
    };
    tokio::select! {
        () = agent.stopping.cancelled() => {}
        () = unneeded => {}
        () = accept => {}
    }
    let _ = fs::remove_file(agent.home.socket());
}

async fn attend(app: Arc<App>, stream: UnixStream) {
    // A socket gets its mode only after it exists, so its peer is checked too.
    if !stream.peer_cred().is_ok_and(|peer| peer.uid() == 0 || peer.uid() == nix::unistd::geteuid().as_raw()) {
        return;
    }
    let mut socket = Socket(Framed::new(stream, LinesCodec::new_with_max_length(LARGEST_FRAME)));
    socket.send(&Event::Pong).await;
    let request = match app.agent.stopping.run_until_cancelled(socket.receive()).await.flatten() {
        Some(Incoming::Text(line)) => {
            serde_json::from_str(&line).map_err(|_| "the running aibox is another version; restart it")
        }
        Some(Incoming::Unusable) => Err("the request is larger than 1 MiB"),
        Some(Incoming::Confirmed(_)) | None => return,
    };
    match request {
        Ok(request) => app.agent.config().language.serve(app.request(OWNER, request, &mut socket)).await,
        Err(why) => drop(socket.send(&Event::Done(Done::failed(why))).await),
    }
}
