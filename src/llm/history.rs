//! A conversation in no provider's terms. Each dialect derives its requests from this.
//!
//! Journals store these types with postcard: add enum variants at the end, and change nothing
//! else without a new format version.

use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub enum Message {
    User(String),
    Assistant(Reply),
    /// The results of a reply's calls follow it directly, one for each, in any order.
    Result(ToolResult),
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Reply {
    pub text: String,
    /// Readable reasoning.
    pub reasoning: String,
    pub calls: Vec<ToolCall>,
    pub sealed: Option<Sealed>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct ToolCall {
    pub id: String,
    pub name: String,
    /// As the model wrote them: perhaps empty, `null`, or not JSON at all.
    pub arguments: String,
}

/// Signed or opaque reasoning, which goes back only to the model that made it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Sealed {
    /// Names the dialect, server and model.
    pub maker: String,
    /// In the maker's dialect.
    pub json: String,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct ToolResult {
    pub call: String,
    pub text: String,
    pub ok: bool,
}

/// A tool as advertised to a model.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct ToolSpec {
    pub name: String,
    pub description: String,
    /// The JSON Schema of its arguments.
    pub schema: String,
}

/// The tokens of one or more calls.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub struct Usage {
    /// All input, cached or not.
    pub input: u64,
    /// The part of `input` that the provider read from its cache.
    pub cached: u64,
    /// Reasoning included.
    pub output: u64,
}

impl Usage {
    pub fn total(self) -> u64 {
        self.input.saturating_add(self.output)
    }
}

impl std::ops::AddAssign for Usage {
    fn add_assign(&mut self, other: Self) {
        self.input = self.input.saturating_add(other.input);
        self.cached = self.cached.saturating_add(other.cached);
        self.output = self.output.saturating_add(other.output);
    }
}
