//! One scripted answer, in no dialect's terms.

use std::time::Duration;

use serde_json::Value;

#[derive(Debug, Clone, Default)]
pub struct Step {
    pub(super) kind: Kind,
    pub(super) reasoning: String,
    /// One delta each.
    pub(super) text: Vec<String>,
    /// Names and arguments.
    pub(super) calls: Vec<(String, String)>,
    pub(super) pause: Duration,
    pub(super) ending: Ending,
    pub(super) is_cut_by_length: bool,
    /// Input, cached and output.
    pub(super) usage: Option<(u64, u64, u64)>,
    pub(super) headers: Vec<(String, String)>,
}

#[derive(Debug, Clone, Default)]
pub(super) enum Kind {
    #[default]
    Reply,
    Status(u16, String),
    Silence,
    Recording(Vec<u8>, u64),
}

/// What follows a reply's content.
#[derive(Debug, Clone, Default)]
pub(super) enum Ending {
    #[default]
    Finish,
    Stall,
    Cut,
    KeepAlive(Duration),
    Error(String),
}

impl Step {
    pub fn text(text: impl Into<String>) -> Self {
        Self { text: vec![text.into()], ..Self::default() }
    }

    pub fn call(name: &str, arguments: Value) -> Self {
        Self::calls(vec![(name, arguments)])
    }

    pub fn calls(calls: Vec<(&str, Value)>) -> Self {
        let calls = calls.into_iter().map(|(name, arguments)| (name.to_owned(), arguments.to_string())).collect();
        Self { calls, ..Self::default() }
    }

    pub fn raw_call(name: &str, arguments: &str) -> Self {
        Self { calls: vec![(name.to_owned(), arguments.to_owned())], ..Self::default() }
    }

    pub fn status(status: u16, body: impl Into<String>) -> Self {
        Self { kind: Kind::Status(status, body.into()), ..Self::default() }
    }

    /// Not even headers, until the client hangs up.
    pub fn stall() -> Self {
        Self { kind: Kind::Silence, ..Self::default() }
    }

    /// Headers, then comments, pings and empty deltas at this interval until the client hangs up.
    pub fn keep_alive(interval: Duration) -> Self {
        Self { ending: Ending::KeepAlive(interval), ..Self::default() }
    }

    /// One delta for each piece, with `pause` between them.
    pub fn drip(pieces: &[impl AsRef<str>], pause: Duration) -> Self {
        Self { text: pieces.iter().map(|piece| piece.as_ref().to_owned()).collect(), pause, ..Self::default() }
    }

    pub fn text_then_stall(text: &str) -> Self {
        Self { ending: Ending::Stall, ..Self::text(text) }
    }

    pub fn text_then_cut(text: &str) -> Self {
        Self { ending: Ending::Cut, ..Self::text(text) }
    }

    /// An `error` event with this data, after a status of 200.
    pub fn text_then_error(text: &str, data: &str) -> Self {
        Self { ending: Ending::Error(data.to_owned()), ..Self::text(text) }
    }

    /// This body verbatim, split at random bytes.
    pub fn sse(bytes: impl AsRef<[u8]>, seed: u64) -> Self {
        Self { kind: Kind::Recording(bytes.as_ref().to_vec(), seed), ..Self::default() }
    }

    /// Text before the calls.
    pub fn saying(self, text: &str) -> Self {
        Self { text: vec![text.to_owned()], ..self }
    }

    /// Reasoning first, signed or encrypted where the provider does that.
    pub fn reasoning(self, reasoning: &str) -> Self {
        Self { reasoning: reasoning.to_owned(), ..self }
    }

    pub fn cut_by_length(self) -> Self {
        Self { is_cut_by_length: true, ..self }
    }

    /// `input` includes `cached`. The default is a token for every four bytes.
    pub fn usage(self, input: u64, cached: u64, output: u64) -> Self {
        Self { usage: Some((input, cached, output)), ..self }
    }

    pub fn header(mut self, name: &str, value: &str) -> Self {
        self.headers.push((name.to_owned(), value.to_owned()));
        self
    }

    pub(super) fn is_recording(&self) -> bool {
        matches!(self.kind, Kind::Recording(..))
    }
}
