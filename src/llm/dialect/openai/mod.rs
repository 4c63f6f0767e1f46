//! Chat Completions, as OpenAI defined it and as everyone else bends it.

mod calls;
mod reply;
mod request;
mod think;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::Reader;
use crate::llm::Request;

/// What a server wants back beside a reply's text and calls, as sealed in a journal.
#[derive(Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
struct Kept {
    /// The reasoning came as `reasoning_content`, so the server takes it back under that name.
    echo: bool,
    /// OpenRouter's `reasoning_details`, merged.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    details: Vec<Value>,
    /// Gemini's `extra_content` by call, null where there was none.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    extras: Vec<Value>,
}

pub fn begin(request: Request<'_>) -> (Vec<u8>, Box<dyn Reader>) {
    let maker = request.profile.maker();
    (request::body(request, &maker), Box::new(reply::Chunks::new(maker)))
}
