//! Models: profiles, dialects, errors and failover, behind one call.

mod attempt;
mod catalog;
mod classify;
mod cooldown;
mod dialect;
mod draft;
mod error;
mod failover;
mod history;
mod models;
mod portable;
mod presets;
mod probe;
mod profile;
mod retry_after;
mod stream;
mod timer;
mod tokens;
mod trial;

pub use self::error::{ErrorKind, ModelError};
pub use self::history::{Message, Reply, Sealed, ToolCall, ToolResult, ToolSpec, Usage};
pub use self::models::Models;
pub use self::presets::providers;
pub use self::profile::Profile;
pub use self::timer::Timer;
pub use self::tokens::estimate_tokens;
use crate::phrase::Phrase;

#[derive(Clone, Copy)]
pub struct Request<'a> {
    pub profile: &'a Profile,
    pub system: &'a str,
    pub tools: &'a [ToolSpec],
    pub messages: &'a [Message],
}

/// What happens while an answer is awaited.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Event<'a> {
    Text(&'a str),
    Reasoning(&'a str),
    /// A piece of a tool call's arguments.
    Arguments(&'a str),
    /// A sentence about a retry or a fallback.
    Notice(&'a Phrase),
}

type Listener<'a> = &'a mut (dyn FnMut(Event<'_>) + Send);

#[derive(Debug, Clone, PartialEq)]
pub struct Answer {
    pub reply: Reply,
    pub stop: Stop,
    /// Not every server reports it.
    pub usage: Option<Usage>,
    /// The profile that answered, which may be a fallback.
    pub profile: String,
    pub model: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Stop {
    Done,
    /// Cut by the output limit. The last call may be incomplete, however whole it looks.
    Length,
    /// The model or its provider declined. The reply has no calls.
    Refused,
}
