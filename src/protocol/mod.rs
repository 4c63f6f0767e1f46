//! What clients and aibox say to each other. `docs/protocol.md` is the reference.

mod request;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

pub use self::request::*;
use crate::markdown::{Node, Progress};
use crate::phrase::{Phrase, Say};
use crate::say;

/// The most that a client may send in one frame.
pub const LARGEST_FRAME: usize = 1 << 20;

/// The id of the person who owns the box.
pub const OWNER: &str = "owner";

/// It has no `Debug`, because it may hold a password.
#[derive(Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum Frame {
    Message {
        content: String,
        id: Option<Value>,
    },
    Command {
        command: String,
    },
    Interrupt {
        /// Only the turn that answers this message, so that a late one does not end the next.
        #[serde(skip_serializing_if = "Option::is_none")]
        id: Option<Value>,
    },
    Ping,
    /// Every notification up to this one has been shown. On a WebSocket, a Pong says the same.
    Received {
        id: u64,
    },
    Decide {
        card: String,
        fingerprint: String,
        approve: bool,
        always: Option<bool>,
        /// A password that the card asked for. It is never stored.
        secret: Option<String>,
    },
    Answer {
        card: String,
        text: String,
    },
}

/// Simple clients print the `content` of any frame that they do not know, so new kinds have none.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum Event {
    ConnectionAck {
        conversation: String,
    },
    History {
        #[serde(flatten)]
        page: Page,
        running: bool,
    },
    Accepted {
        id: Value,
        text: String,
    },
    /// The message with this id is being answered.
    TurnStarted {
        id: Value,
    },
    /// In place of `Chunk`, for a client that asked for it.
    Blocks(Progress),
    Chunk {
        content: String,
    },
    Reasoning {
        content: String,
    },
    ToolStarted {
        call: String,
        name: String,
        summary: Phrase,
    },
    ToolFinished {
        call: String,
        name: String,
        summary: Phrase,
        ok: bool,
        /// How it went, in a few words.
        result: Phrase,
    },
    Line {
        call: String,
        content: String,
        stderr: bool,
    },
    Card(Card),
    CardClosed {
        card: String,
        outcome: Outcome,
    },
    Emotion {
        mood: String,
        intensity: f64,
        persona: Option<String>,
    },
    Complete {
        content: String,
        receipt: Receipt,
    },
    Error {
        content: Phrase,
        code: String,
        /// Of the message that was refused.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        id: Option<Value>,
        /// Present exactly when the error ends a turn.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        receipt: Option<Receipt>,
    },
    Notification {
        id: String,
        content: Phrase,
        memo: String,
        /// Of the memo.
        kind: Option<String>,
        late: bool,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        blocks: Option<Vec<Node>>,
    },
    Changed {
        entity: String,
        id: String,
    },
    CommandResult {
        content: Phrase,
    },
    Info {
        content: Phrase,
    },
    DialogueReset {
        conversation: String,
    },
    /// The turn whose receipt had this `undo` has been undone.
    Undone {
        undo: String,
    },
    InterruptAck,
    Pong,
    /// Ends a [`Request`] other than a chat.
    Done(Done),
}

impl Event {
    /// An error about one frame, which ends no turn.
    pub fn refusal(code: &str, content: impl Say) -> Self {
        Self::Error { content: content.phrase(), code: code.to_owned(), id: None, receipt: None }
    }

    pub fn info(content: impl Say) -> Self {
        Self::Info { content: content.phrase() }
    }

    pub fn to_json(&self) -> String {
        serde_json::to_string(self).expect("events hold only strings, numbers and JSON")
    }
}

/// What really happened in a turn.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Receipt {
    /// All the facts in a sentence or two.
    pub summary: Phrase,
    #[serde(flatten)]
    pub facts: Map<String, Value>,
}

/// A stretch of a conversation's past.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Page {
    pub entries: Vec<Entry>,
    /// How many entries come before these.
    pub earlier: usize,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Entry {
    pub role: Role,
    pub text: Phrase,
    /// Of a message.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub id: Option<Value>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub queued: bool,
    /// Of an answer, for a client that asked for them.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub blocks: Option<Vec<Node>>,
    /// Of a call.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ok: Option<bool>,
    /// Of a call or a card. For a failed turn that changed something, its receipt.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub result: Option<Phrase>,
    /// The start of a command's.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub output: Option<String>,
    /// Of a turn's ending, and of the entry that says it was undone.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub undo: Option<String>,
}

impl Entry {
    pub fn new(role: Role, text: impl Into<Phrase>) -> Self {
        let text = text.into();
        Self { role, text, id: None, queued: false, blocks: None, ok: None, result: None, output: None, undo: None }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Role {
    User,
    Reasoning,
    Assistant,
    Tool,
    Card,
    Receipt,
    Error,
    Undone,
}

/// Journals store this and the next two types: see `agent::record`.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Card {
    pub card: String,
    pub risk: Risk,
    pub summary: Phrase,
    pub details: Phrase,
    pub fingerprint: String,
    /// Present on a question, which takes an `answer` rather than a `decide`.
    pub choices: Option<Vec<String>>,
    /// What approving with `always` would allow.
    pub always: Option<Phrase>,
    /// The label of a field for `secret`, if the card has one.
    pub secret: Option<Phrase>,
}

#[derive(Debug, Clone, Copy, PartialEq, PartialOrd, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Risk {
    Low,
    Medium,
    High,
    /// Never runs. Only an owner's setting for an MCP tool has it.
    Critical,
}

impl Say for Risk {
    fn phrase(&self) -> Phrase {
        match self {
            Self::Low => say!("low"),
            Self::Medium => say!("medium"),
            Self::High => say!("high"),
            Self::Critical => say!("critical"),
        }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Outcome {
    Approved,
    Rejected,
    Answered,
    /// The turn was interrupted or cleared, or a new message took its place.
    Withdrawn,
}

impl Say for Outcome {
    fn phrase(&self) -> Phrase {
        match self {
            Self::Approved => say!("Approved"),
            Self::Rejected => say!("Rejected"),
            Self::Answered => say!("Answered"),
            Self::Withdrawn => say!("Withdrawn"),
        }
    }
}
