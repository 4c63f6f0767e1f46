//! A call's result, as bounded text.

use serde_json::Value;

use crate::sandbox::Capture;

/// Of the start of a result, and again of its end.
const KEPT: usize = 511 << 10;

pub struct Outcome {
    pub ok: bool,
    pub text: String,
}

impl Outcome {
    pub(super) fn of(result: &Value) -> Self {
        if result["resultType"].as_str().is_some_and(|kind| kind != "complete") {
            return Self { ok: false, text: "The tool stopped to ask for input, which aibox cannot give it.".into() };
        }
        let blocks = result["content"].as_array().map_or(&[][..], Vec::as_slice);
        let mut parts: Vec<String> = blocks.iter().map(block).collect();
        // Where there is text, it is meant to say the same.
        if !blocks.iter().any(|block| block["type"] == "text") && !result["structuredContent"].is_null() {
            parts.push(result["structuredContent"].to_string());
        }
        let mut capture = Capture::new(KEPT, KEPT);
        capture.push(&if parts.is_empty() { "[no content]".to_owned() } else { parts.join("\n") });
        Self { ok: result["isError"] != true, text: capture.take().0 }
    }
}

/// Read field by field, so that one block of a newer kind does not cost the rest.
fn block(block: &Value) -> String {
    let inner = block.get("resource").unwrap_or(block);
    let field = |name: &str| inner[name].as_str();
    let about = ["name", "uri", "mimeType", "description"].into_iter().filter_map(field).collect::<Vec<_>>().join(", ");
    match (block["type"].as_str().unwrap_or("content"), field("text")) {
        ("text", text) => text.unwrap_or_default().to_owned(),
        ("resource_link", _) => format!("[link: {about}]"),
        (kind, Some(text)) => format!("[{kind}: {about}]\n{text}"),
        (kind, None) => format!("[{kind} that cannot be shown: {about}]"),
    }
}
