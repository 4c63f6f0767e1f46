//! The order of a reply's parts, for dialects whose opaque reasoning must go back in its place.
//! Text and calls are only pointed at: the reply holds them, and may have been masked since.

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use crate::llm::portable::is_blank;
use crate::llm::{Reply, ToolCall};

/// As sealed in a journal.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Slot<'a> {
    Opaque(#[serde(borrow)] &'a RawValue),
    Text { bytes: usize, label: Label },
    Call(Label),
}

/// What the Responses API knows an item by.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Label {
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub id: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub phase: Option<String>,
}

pub enum Part<'a> {
    Opaque(&'a RawValue),
    Text(&'a str, Label),
    Call(&'a ToolCall, Label),
}

/// All of `reply` in the order of `slots`. Without slots that is its text, then its calls.
pub fn arrange<'a>(reply: &'a Reply, slots: Vec<Slot<'a>>) -> Vec<Part<'a>> {
    let last_text = slots.iter().rposition(|slot| matches!(slot, Slot::Text { .. }));
    let (mut text, mut calls) = (reply.text.as_str(), reply.calls.iter());
    let mut parts = Vec::new();
    for (place, slot) in slots.into_iter().enumerate() {
        match slot {
            Slot::Opaque(raw) => parts.push(Part::Opaque(raw)),
            Slot::Call(label) => parts.extend(calls.next().map(|call| Part::Call(call, label))),
            Slot::Text { bytes, label } => {
                let end = if Some(place) == last_text { text.len() } else { text.floor_char_boundary(bytes) };
                parts.push(Part::Text(&text[..end], label));
                text = &text[end..];
            }
        }
    }
    parts.push(Part::Text(text, Label::default()));
    parts.extend(calls.map(|call| Part::Call(call, Label::default())));
    parts.retain(|part| !matches!(part, Part::Text(text, _) if is_blank(text)));
    // Reasoning that leads to nothing is rejected.
    while matches!(parts.last(), Some(Part::Opaque(_))) {
        parts.pop();
    }
    parts
}
