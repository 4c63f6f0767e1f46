//! The three wire formats. Each writes a request from the neutral history and reads a reply into a draft.

mod anthropic;
mod layout;
mod openai;
mod responses;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::draft::Draft;
use super::error::Fault;
use super::{Reply, Request, Sealed};
use crate::config::Dialect;

pub trait Reader: Send {
    /// Takes the data of one server-sent event.
    fn event(&mut self, data: &str, draft: &mut Draft) -> Result<(), Fault>;
    /// Takes a reply that was not streamed.
    fn whole(&mut self, body: &str, draft: &mut Draft) -> Result<(), Fault>;
    /// Releases what was held back, and returns what this model will want to see again.
    fn finish(self: Box<Self>, draft: &mut Draft) -> Option<Sealed>;
}

/// The body of `request`, and a reader for its reply.
pub fn begin(request: Request<'_>) -> (Vec<u8>, Box<dyn Reader>) {
    match request.profile.dialect {
        Dialect::Openai => openai::begin(request),
        Dialect::Anthropic => anthropic::begin(request),
        Dialect::Responses => responses::begin(request),
    }
}

fn encode(body: &impl Serialize) -> Vec<u8> {
    serde_json::to_vec(body).expect("requests have string keys only")
}

fn parse<'a, T: Deserialize<'a>>(data: &'a str) -> Result<T, Fault> {
    serde_json::from_str(data).map_err(|_| Fault::unreadable(data))
}

fn seal(maker: String, kept: &impl Serialize) -> Option<Sealed> {
    Some(Sealed { maker, json: serde_json::to_string(kept).ok()? })
}

/// What `maker` sealed in `reply`; nothing if another did.
fn unseal<'a, T: Deserialize<'a>>(reply: &'a Reply, maker: &str) -> Option<T> {
    serde_json::from_str(&reply.sealed.as_ref().filter(|sealed| sealed.maker == maker)?.json).ok()
}

// Nearly any field of a reply can be absent or null.

fn string(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

/// Appends `more` to the string in `field`.
fn append(field: &mut Value, more: &str) {
    match field {
        Value::String(text) => text.push_str(more),
        other => *other = more.into(),
    }
}
