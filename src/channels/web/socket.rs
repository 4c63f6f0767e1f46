//! A WebSocket as a transport.

use std::sync::Arc;
use std::time::Duration;

use axum::extract::ws::{CloseFrame, Message, WebSocket, WebSocketUpgrade, close_code};
use axum::response::Response;
use tokio::sync::OwnedSemaphorePermit;
use tokio_util::sync::CancellationToken;

use crate::app::{App, Client, Incoming, Transport};
use crate::phrase::Language;
use crate::protocol::{Event, LARGEST_FRAME};

type Reason = (u16, &'static str);

pub const UNAUTHORISED: Reason = (close_code::POLICY, "wrong or missing token");
pub const FULL: Reason = (close_code::AGAIN, "too many sockets");
const TOO_LARGE: Reason = (close_code::SIZE, "a frame has at most 1 MiB");
const LEAVING: Reason = (close_code::AWAY, "");

/// A frame somewhat over the limit is read, so that its refusal arrives and the socket lives on.
const LARGEST_READ: usize = 4 * LARGEST_FRAME;

/// The library's default is 128 KiB for each socket.
const BUFFER: usize = 4096;

const CLOSING_PATIENCE: Duration = Duration::from_secs(1);

struct Socket {
    inner: WebSocket,
    /// Set once nothing more can be read.
    closing: Option<Reason>,
    signed_out: CancellationToken,
}

impl Transport for Socket {
    async fn receive(&mut self) -> Option<Incoming> {
        while self.closing.is_none() {
            let Some(message) = self.signed_out.run_until_cancelled(self.inner.recv()).await else {
                self.closing = Some(UNAUTHORISED);
                break;
            };
            match message? {
                Ok(Message::Text(text)) => return Some(Incoming::Text(text.as_str().to_owned())),
                Ok(Message::Binary(_)) => return Some(Incoming::Unusable),
                Ok(Message::Pong(payload)) if let Ok(id) = (*payload).try_into() => {
                    return Some(Incoming::Confirmed(u64::from_be_bytes(id)));
                }
                Ok(Message::Ping(_) | Message::Pong(_) | Message::Close(_)) => {}
                Err(error) => {
                    let is_too_large = matches!(
                        error.into_inner().downcast_ref(),
                        Some(tokio_tungstenite::tungstenite::Error::Capacity(_))
                    );
                    self.closing = Some(if is_too_large { TOO_LARGE } else { LEAVING });
                    return is_too_large.then_some(Incoming::Unusable);
                }
            }
        }
        None
    }

    async fn send(&mut self, event: &Event) -> bool {
        if self.signed_out.is_cancelled() {
            self.closing = Some(UNAUTHORISED);
            return false;
        }
        let sent = self.inner.send(Message::text(event.to_json())).await.is_ok();
        // A write to a sleeping phone succeeds too. Only its Pong shows that it has the frame.
        match event {
            Event::Notification { id, .. } if let Ok(id) = id.parse::<u64>() => {
                sent && self.inner.send(Message::Ping(id.to_be_bytes().to_vec().into())).await.is_ok()
            }
            _ => sent,
        }
    }
}

fn sized(upgrade: WebSocketUpgrade, largest: usize) -> WebSocketUpgrade {
    upgrade.read_buffer_size(BUFFER).write_buffer_size(0).max_frame_size(largest).max_message_size(largest)
}

pub fn accept(
    upgrade: WebSocketUpgrade,
    app: Arc<App>,
    client: Client,
    signed_out: CancellationToken,
    place: OwnedSemaphorePermit,
) -> Response {
    let (tasks, language) = (app.agent.tasks.clone(), Language::current());
    sized(upgrade, LARGEST_READ).on_upgrade(move |inner| {
        tasks.track_future(async move {
            let mut socket = Socket { inner, closing: None, signed_out };
            language.serve(app.chat(client, &mut socket)).await;
            drop(place);
            let _ =
                tokio::time::timeout(CLOSING_PATIENCE, socket.inner.send(farewell(socket.closing.unwrap_or(LEAVING))))
                    .await;
        })
    })
}

/// Closes the socket without acting on anything in it.
pub fn refuse(upgrade: WebSocketUpgrade, reason: Reason) -> Response {
    sized(upgrade, BUFFER).on_upgrade(move |mut socket| async move {
        // Hanging up on unread bytes would reset the connection, and the code might never arrive.
        let close = async {
            let _ = socket.send(farewell(reason)).await;
            while let Some(Ok(_)) = socket.recv().await {}
        };
        let _ = tokio::time::timeout(CLOSING_PATIENCE, close).await;
    })
}

fn farewell((code, reason): Reason) -> Message {
    Message::Close(Some(CloseFrame { code, reason: reason.into() }))
}
