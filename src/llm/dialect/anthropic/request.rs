//! Writes a Messages request.

use std::borrow::Cow;

use serde::Serialize;
use serde_json::value::RawValue;
use serde_json::{Map, Value, json};

use crate::llm::dialect::layout::{self, Part};
use crate::llm::dialect::{encode, unseal};
use crate::llm::portable::{self, Turn};
use crate::llm::{Reply, Request, ToolResult, ToolSpec};

/// `max_tokens` is required. It is a quarter of the context, up to this.
const MOST_DEFAULT_OUTPUT: u32 = 32_000;

#[derive(Serialize)]
struct Body<'a> {
    model: &'a str,
    stream: bool,
    #[serde(flatten)]
    fields: Map<String, Value>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    tools: Vec<Tool<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    system: Option<[System<'a>; 1]>,
    messages: Vec<Message<'a>>,
}

#[derive(Serialize)]
struct Tool<'a> {
    name: &'a str,
    description: &'a str,
    input_schema: &'a RawValue,
}

#[derive(Serialize)]
#[serde(tag = "type", rename = "text")]
struct System<'a> {
    text: &'a str,
    cache_control: &'a Value,
}

#[derive(Serialize)]
struct Message<'a> {
    role: &'static str,
    content: Vec<Block<'a>>,
}

#[derive(Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum Block<'a> {
    Text {
        text: &'a str,
    },
    ToolUse {
        id: &'a str,
        name: Cow<'a, str>,
        input: &'a RawValue,
    },
    ToolResult {
        tool_use_id: &'a str,
        content: &'a str,
        #[serde(skip_serializing_if = "std::ops::Not::not")]
        is_error: bool,
    },
    #[serde(untagged)]
    Thinking(&'a RawValue),
}

/// A checksum of the request so far. A signature is bound to everything before it, so it is part
/// of a seal's maker: after any change, thinking is left out where the server would refuse it.
struct Prefix {
    model: String,
    sum: crc32fast::Hasher,
}

impl Prefix {
    fn add(&mut self, part: &impl Serialize) {
        serde_json::to_writer(self, part).expect("requests have string keys only");
    }

    fn maker(&self) -> String {
        format!("{} after {:08x}", self.model, self.sum.clone().finalize())
    }
}

impl std::io::Write for Prefix {
    fn write(&mut self, bytes: &[u8]) -> std::io::Result<usize> {
        self.sum.update(bytes);
        Ok(bytes.len())
    }

    fn flush(&mut self) -> std::io::Result<()> {
        Ok(())
    }
}

/// The body, and the maker of the reply to it.
pub fn body(Request { profile, system, tools, messages: history }: Request<'_>) -> (Vec<u8>, String) {
    let tools: Vec<_> = tools.iter().map(tool).collect();
    let mut prefix = Prefix { model: profile.maker(), sum: crc32fast::Hasher::new() };
    prefix.add(&(&tools, system));
    let mut messages = Vec::with_capacity(history.len());
    for turn in portable::turns(history) {
        // The API joins neighbouring user messages itself. Doing it here would rewrite the earlier one.
        let message = match turn {
            Turn::User(text) => Message { role: "user", content: vec![Block::Text { text }] },
            Turn::Results(results) => Message { role: "user", content: results.into_iter().map(result).collect() },
            Turn::Assistant(reply) => Message { role: "assistant", content: assistant(reply, &prefix.maker()) },
        };
        prefix.add(&message);
        messages.push(message);
    }
    // The top-level marker follows the end of the conversation; the system's serves every conversation.
    let cache_control = &json!({"type": "ephemeral"});
    let system = (!portable::is_blank(system)).then_some([System { text: system, cache_control }]);
    let max_tokens = profile.max_output_tokens.unwrap_or((profile.context_tokens / 4).min(MOST_DEFAULT_OUTPUT));
    let fields = profile.fields(json!({"max_tokens": max_tokens, "cache_control": cache_control}), !tools.is_empty());
    (encode(&Body { model: &profile.model, stream: true, fields, tools, system, messages }), prefix.maker())
}

fn tool(spec: &ToolSpec) -> Tool<'_> {
    Tool { name: &spec.name, description: &spec.description, input_schema: portable::schema(spec) }
}

fn result(result: &ToolResult) -> Block<'_> {
    // An error without content is rejected.
    let content = if !result.ok && portable::is_blank(&result.text) { "failed" } else { &result.text };
    Block::ToolResult { tool_use_id: &result.call, content, is_error: !result.ok }
}

fn assistant<'a>(reply: &'a Reply, maker: &str) -> Vec<Block<'a>> {
    let block = |part| match part {
        Part::Opaque(raw) => Block::Thinking(raw),
        Part::Text(text, _) => Block::Text { text },
        Part::Call(call, _) => {
            Block::ToolUse { id: &call.id, name: portable::name(call), input: portable::arguments(call) }
        }
    };
    layout::arrange(reply, unseal(reply, maker).unwrap_or_default()).into_iter().map(block).collect()
}
