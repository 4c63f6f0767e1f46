//! Writes a Responses request.

use std::borrow::Cow;

use serde::Serialize;
use serde_json::value::RawValue;
use serde_json::{Map, Value, json};

use crate::llm::dialect::layout::{self, Label, Part};
use crate::llm::dialect::{encode, unseal};
use crate::llm::portable::{self, Turn};
use crate::llm::{Request, ToolSpec};

#[derive(Serialize)]
struct Body<'a> {
    model: &'a str,
    stream: bool,
    #[serde(flatten)]
    fields: Map<String, Value>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    tools: Vec<Tool<'a>>,
    #[serde(skip_serializing_if = "str::is_empty")]
    instructions: &'a str,
    input: Vec<Item<'a>>,
}

#[derive(Serialize)]
#[serde(tag = "type", rename = "function")]
struct Tool<'a> {
    name: &'a str,
    description: &'a str,
    parameters: &'a RawValue,
    /// Left out it means true, which makes every optional argument required.
    strict: bool,
}

#[derive(Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum Item<'a> {
    Message {
        role: &'static str,
        content: &'a str,
    },
    /// A message of this model's own, which its reasoning refers to.
    #[serde(rename = "message")]
    Output {
        #[serde(flatten)]
        label: Label,
        role: &'static str,
        status: &'static str,
        content: [OutputText<'a>; 1],
    },
    FunctionCall {
        #[serde(flatten)]
        label: Label,
        call_id: &'a str,
        name: Cow<'a, str>,
        arguments: &'a str,
    },
    FunctionCallOutput {
        call_id: &'a str,
        output: &'a str,
    },
    #[serde(untagged)]
    Reasoning(&'a RawValue),
}

#[derive(Serialize)]
#[serde(tag = "type", rename = "output_text")]
struct OutputText<'a> {
    text: &'a str,
    annotations: [(); 0],
}

pub fn body(Request { profile, system, tools, messages }: Request<'_>, maker: &str) -> Vec<u8> {
    let mut input = Vec::with_capacity(messages.len());
    for turn in portable::turns(messages) {
        match turn {
            Turn::User(content) => input.push(Item::Message { role: "user", content }),
            Turn::Assistant(reply) => {
                input.extend(layout::arrange(reply, unseal(reply, maker).unwrap_or_default()).into_iter().map(item));
            }
            Turn::Results(results) => input.extend(
                results.iter().map(|result| Item::FunctionCallOutput { call_id: &result.call, output: &result.text }),
            ),
        }
    }
    let defaults = json!({
        "store": false,
        "include": ["reasoning.encrypted_content"],
        "max_output_tokens": profile.max_output_tokens,
    });
    let fields = profile.fields(defaults, !tools.is_empty());
    let tools = tools.iter().map(tool).collect();
    encode(&Body { model: &profile.model, stream: true, fields, tools, instructions: system, input })
}

fn tool(spec: &ToolSpec) -> Tool<'_> {
    Tool { name: &spec.name, description: &spec.description, parameters: portable::schema(spec), strict: false }
}

fn item(part: Part<'_>) -> Item<'_> {
    match part {
        Part::Opaque(raw) => Item::Reasoning(raw),
        Part::Text(content, Label { id: None, .. }) => Item::Message { role: "assistant", content },
        Part::Text(text, label) => {
            let content = [OutputText { text, annotations: [] }];
            Item::Output { label, role: "assistant", status: "completed", content }
        }
        Part::Call(call, label) => {
            let (name, arguments) = (portable::name(call), portable::arguments(call).get());
            Item::FunctionCall { label, call_id: &call.id, name, arguments }
        }
    }
}
