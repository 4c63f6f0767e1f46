//! What a conversation's journal holds.
//!
//! These types, and those inside them, are stored with postcard: add enum variants at the end, and
//! change nothing else without a new format version.

use serde::{Deserialize, Serialize};

use crate::gate::Scope;
use crate::llm::{Reply, ToolResult, ToolSpec, Usage};
use crate::phrase::Phrase;
use crate::protocol::{Card, Outcome};

#[derive(Debug, Clone, Serialize, Deserialize)]
pub enum Record {
    /// Always the first.
    Opened {
        owner: String,
    },
    /// A message was accepted.
    Queued(Queued),
    Prefix(Prefix),
    /// A queued message became the newest in the history: `note`, then `shortened` or its own text.
    Started {
        turn: String,
        message: String,
        note: String,
        shortened: Option<String>,
    },
    /// `tokens` is the size of the history with this reply, if the provider said.
    Replied {
        reply: Reply,
        profile: String,
        model: String,
        tokens: Option<u64>,
    },
    Spent {
        day: String,
        profile: String,
        spend: Spend,
    },
    Asked {
        call: String,
        card: Card,
        scope: Option<Scope>,
    },
    Decided {
        outcome: Outcome,
        answer: String,
    },
    /// The intent to run a call. It is synced before any side effect.
    Began(CallNote),
    Finished(CallNote),
    Result(ToolResult),
    /// Names the checkpointed change to roll back, unless `PlanEnded` follows.
    PlanBegan {
        change: String,
    },
    PlanEnded,
    Ended {
        error: Option<Phrase>,
        receipt: Phrase,
        /// The id to undo the turn by, if it changed anything.
        undo: Option<String>,
    },
    /// All but the last `kept` messages, and the current request, gave way to `summary`.
    Compacted {
        summary: String,
        kept: u64,
    },
    /// For the model, with the next message.
    Notice(String),
    Profile(Option<String>),
    /// Outside content has been read. Nothing takes this back.
    Marked,
    /// The keys of links that the `web` tool found.
    Links(Vec<u128>),
    /// The person undid this turn.
    Undone {
        turn: String,
        said: Phrase,
    },
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Queued {
    pub id: String,
    pub text: String,
    pub at: i64,
}

/// What every request starts with, until the next compaction.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Prefix {
    pub system: String,
    pub tools: Vec<ToolSpec>,
}

/// One call, as a receipt lists it.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct CallNote {
    pub call: String,
    pub name: String,
    pub summary: Phrase,
    /// How it went, once it has finished.
    pub result: Phrase,
    pub writes: bool,
    pub finished: bool,
    pub ok: bool,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub struct Spend {
    pub calls: u64,
    pub tokens: Usage,
    /// Of the calls whose profile has a price.
    pub cost: Option<f64>,
}

impl std::ops::AddAssign for Spend {
    fn add_assign(&mut self, other: Self) {
        self.calls += other.calls;
        self.tokens += other.tokens;
        self.cost = self.cost.into_iter().chain(other.cost).reduce(|a, b| a + b);
    }
}
