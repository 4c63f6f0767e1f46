//! A WebSocket client.

use std::io::{self, Read, Write};
use std::net::TcpStream;

use serde_json::{Value, json};
use tungstenite::client::IntoClientRequest;
use tungstenite::{HandshakeError, Message, WebSocket};

use super::PATIENCE;

pub struct Socket {
    pub inner: WebSocket<Stream>,
    pub conversation: String,
}

/// A read with a time-out is not restarted after a signal, such as the end of another test's child.
pub fn despite_signals<T>(mut read: impl FnMut() -> io::Result<T>) -> io::Result<T> {
    loop {
        match read() {
            Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
            other => return other,
        }
    }
}

pub struct Stream(pub TcpStream);

impl Read for Stream {
    fn read(&mut self, bytes: &mut [u8]) -> io::Result<usize> {
        despite_signals(|| self.0.read(bytes))
    }
}

impl Write for Stream {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.0.flush()
    }
}

/// Frames in the order that they came.
#[derive(Debug)]
pub struct Frames(pub Vec<Value>);

impl Frames {
    pub fn of(&self, kind: &str) -> Vec<&Value> {
        self.0.iter().filter(|frame| frame["type"] == kind).collect()
    }

    /// The `content` of every frame of a kind, joined.
    pub fn text(&self, kind: &str) -> String {
        self.of(kind).iter().map(|frame| frame["content"].as_str().unwrap()).collect()
    }

    pub fn last(&self) -> &Value {
        self.0.last().unwrap()
    }

    #[track_caller]
    pub fn answer(&self) -> &str {
        assert_eq!(self.last()["type"], "complete", "{self:#?}");
        self.last()["content"].as_str().unwrap()
    }

    #[track_caller]
    pub fn error(&self, code: &str) -> &str {
        assert_eq!(self.last()["code"], code, "{self:#?}");
        self.last()["content"].as_str().unwrap()
    }

    #[track_caller]
    pub fn card(&self) -> Value {
        assert_eq!(self.last()["type"], "card", "{self:#?}");
        self.last().clone()
    }

    pub fn receipt(&self) -> &Value {
        &self.last()["receipt"]
    }
}

impl Socket {
    /// Fails with the HTTP status if the upgrade is refused.
    pub fn open(address: &str, path: &str, headers: &[(&'static str, &str)]) -> Result<Self, u16> {
        let stream = TcpStream::connect(address).unwrap();
        stream.set_read_timeout(Some(PATIENCE)).unwrap();
        stream.set_nodelay(true).unwrap();
        let mut request = format!("ws://{address}{path}").into_client_request().unwrap();
        for (name, value) in headers {
            request.headers_mut().insert(*name, value.parse().unwrap());
        }
        match tungstenite::client(request, Stream(stream)) {
            Ok((inner, _)) => Ok(Self { inner, conversation: String::new() }),
            Err(HandshakeError::Failure(tungstenite::Error::Http(response))) => Err(response.status().as_u16()),
            Err(other) => panic!("{other}"),
        }
    }

    #[track_caller]
    pub fn greeted(mut self) -> Self {
        assert_eq!(self.next()["type"], "connection_ack");
        self
    }

    pub fn send(&mut self, frame: Value) {
        self.inner.send(Message::text(frame.to_string())).unwrap();
    }

    /// A close frame is given as `{"type": "closed", "code": …}`.
    #[track_caller]
    pub fn next(&mut self) -> Value {
        let frame: Value = loop {
            match self.inner.read().expect("no frame came") {
                Message::Text(text) => break serde_json::from_str(&text).unwrap(),
                Message::Close(close) => {
                    break json!({"type": "closed", "code": close.map(|close| u16::from(close.code))});
                }
                _ => {}
            }
        };
        if let Some(id) = frame["conversation"].as_str() {
            self.conversation = id.to_owned();
        }
        frame
    }

    /// Every frame up to and with the first of one of `kinds`.
    #[track_caller]
    pub fn until(&mut self, kinds: &[&str]) -> Frames {
        let mut frames = Vec::new();
        loop {
            let frame = self.next();
            let is_last = kinds.contains(&frame["type"].as_str().unwrap());
            frames.push(frame);
            if is_last {
                return Frames(frames);
            }
        }
    }

    /// Until the turn ends or shows a card.
    #[track_caller]
    pub fn rest(&mut self) -> Frames {
        self.until(&["complete", "error", "card"])
    }

    pub fn post(&mut self, text: &str) {
        self.send(json!({"type": "message", "content": text}));
    }

    #[track_caller]
    pub fn say(&mut self, text: &str) -> Frames {
        self.post(text);
        self.rest()
    }

    pub fn interrupt(&mut self) {
        self.send(json!({"type": "interrupt"}));
    }

    /// The command's result, or its refusal.
    #[track_caller]
    pub fn command(&mut self, command: &str) -> String {
        self.send(json!({"type": "command", "command": command}));
        loop {
            let frame = self.until(&["command_result", "dialogue_reset", "error"]).0.pop().unwrap();
            if frame.get("receipt").is_none() {
                return frame["content"].as_str().unwrap_or_default().to_owned();
            }
        }
    }

    #[track_caller]
    pub fn decide(&mut self, card: &Value, approve: bool) -> Frames {
        self.send(
            json!({"type": "decide", "card": card["card"], "fingerprint": card["fingerprint"], "approve": approve}),
        );
        self.rest()
    }

    /// The `history` frame, as lines of `role: text`.
    #[track_caller]
    pub fn history(&mut self) -> String {
        let line =
            |entry: &Value| format!("{}: {}\n", entry["role"].as_str().unwrap(), entry["text"].as_str().unwrap());
        self.until(&["history"]).last()["entries"].as_array().unwrap().iter().map(line).collect()
    }
}
