//! History in a form that every provider accepts. Each rule looks at one exchange alone, so a
//! request never changes what the one before it said.

use std::borrow::Cow;

use serde_json::value::RawValue;

use super::{Message, Reply, ToolCall, ToolResult, ToolSpec};
use crate::secret;

const LONGEST_ID: usize = 40;
const LONGEST_NAME: usize = 64;

pub enum Turn<'a> {
    User(&'a str),
    Assistant(&'a Reply),
    /// In the order of their calls: some chat templates pair them by position.
    Results(Vec<&'a ToolResult>),
}

/// `messages` without the empty ones that providers reject.
pub fn turns(messages: &[Message]) -> Vec<Turn<'_>> {
    let mut turns = Vec::with_capacity(messages.len());
    let mut calls: &[ToolCall] = &[];
    for message in messages {
        match message {
            Message::User(text) => turns.push(Turn::User(if is_blank(text) { "(empty)" } else { text })),
            Message::Assistant(reply) if is_blank(&reply.text) && reply.calls.is_empty() => {}
            Message::Assistant(reply) => {
                calls = &reply.calls;
                turns.push(Turn::Assistant(reply));
            }
            Message::Result(result) => match turns.last_mut() {
                Some(Turn::Results(results)) => {
                    let place = |result: &ToolResult| calls.iter().position(|call| call.id == result.call);
                    results.insert(results.partition_point(|other| place(other) <= place(result)), result);
                }
                _ => turns.push(Turn::Results(vec![result])),
            },
        }
    }
    turns
}

pub fn is_blank(text: &str) -> bool {
    text.trim_start().is_empty()
}

/// The call's arguments if they are a JSON object, else `{}`. Its result says what was wrong.
pub fn arguments(call: &ToolCall) -> &RawValue {
    object_or(&call.arguments, "{}")
}

pub fn schema(tool: &ToolSpec) -> &RawValue {
    object_or(&tool.schema, r#"{"type":"object","properties":{}}"#)
}

fn object_or<'a>(json: &'a str, otherwise: &'static str) -> &'a RawValue {
    let object = serde_json::from_str::<&RawValue>(json).ok().filter(|raw| raw.get().starts_with('{'));
    object.unwrap_or_else(|| serde_json::from_str(otherwise).expect("the stand-ins are JSON"))
}

/// A model can invent a tool name that providers refuse to see again.
pub fn name(call: &ToolCall) -> Cow<'_, str> {
    match call.name.as_str() {
        "" => "unnamed".into(),
        name if is_word(name, LONGEST_NAME) => name.into(),
        name => name.chars().take(LONGEST_NAME).map(|c| if is_word_char(c) { c } else { '_' }).collect(),
    }
}

/// Replaces each id that is missing, used before, or unacceptable to some provider.
pub fn assign_ids(calls: &mut [ToolCall], history: &[Message]) {
    let is_in_history = |id: &str| {
        history.iter().any(|message| match message {
            Message::Assistant(reply) => reply.calls.iter().any(|call| call.id == id),
            Message::Result(result) => result.call == id,
            Message::User(_) => false,
        })
    };
    for place in 0..calls.len() {
        let id = &calls[place].id;
        if !is_word(id, LONGEST_ID) || calls[..place].iter().any(|call| call.id == *id) || is_in_history(id) {
            calls[place].id = format!("call_{}", secret::random_hex::<8>());
        }
    }
}

fn is_word(text: &str, longest: usize) -> bool {
    (1..=longest).contains(&text.len()) && text.chars().all(is_word_char)
}

fn is_word_char(c: char) -> bool {
    c.is_ascii_alphanumeric() || c == '_' || c == '-'
}
