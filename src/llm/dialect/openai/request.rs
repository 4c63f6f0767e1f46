//! Writes a Chat Completions request.

use std::borrow::Cow;

use serde::Serialize;
use serde_json::value::RawValue;
use serde_json::{Map, Value, json};

use super::Kept;
use crate::llm::dialect::{encode, unseal};
use crate::llm::portable::{self, Turn};
use crate::llm::presets::Replay;
use crate::llm::{Reply, Request, ToolSpec};

#[derive(Serialize)]
struct Body<'a> {
    model: &'a str,
    stream: bool,
    #[serde(flatten)]
    fields: Map<String, Value>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    tools: Vec<Tool<'a>>,
    messages: Vec<Message<'a>>,
}

#[derive(Serialize)]
#[serde(tag = "type", rename = "function")]
struct Tool<'a> {
    function: Signature<'a>,
}

#[derive(Serialize)]
struct Signature<'a> {
    name: &'a str,
    description: &'a str,
    parameters: &'a RawValue,
}

#[derive(Serialize)]
#[serde(tag = "role", rename_all = "snake_case")]
enum Message<'a> {
    System {
        content: &'a str,
    },
    User {
        content: &'a str,
    },
    Assistant {
        content: &'a str,
        #[serde(skip_serializing_if = "Option::is_none")]
        reasoning_content: Option<&'a str>,
        #[serde(skip_serializing_if = "Vec::is_empty")]
        reasoning_details: Vec<Value>,
        #[serde(skip_serializing_if = "Vec::is_empty")]
        tool_calls: Vec<Call<'a>>,
    },
    Tool {
        tool_call_id: &'a str,
        content: &'a str,
    },
}

#[derive(Serialize)]
#[serde(tag = "type", rename = "function")]
struct Call<'a> {
    id: &'a str,
    function: Function<'a>,
    #[serde(skip_serializing_if = "Value::is_null")]
    extra_content: Value,
}

#[derive(Serialize)]
struct Function<'a> {
    name: Cow<'a, str>,
    arguments: &'a str,
}

pub fn body(Request { profile, system, tools, messages: history }: Request<'_>, maker: &str) -> Vec<u8> {
    let replay = profile.replay();
    let mut messages = Vec::with_capacity(history.len() + 1);
    if !system.is_empty() {
        messages.push(Message::System { content: system });
    }
    for turn in portable::turns(history) {
        match turn {
            Turn::User(content) => messages.push(Message::User { content }),
            Turn::Assistant(reply) => messages.push(assistant(reply, maker, replay)),
            Turn::Results(results) => messages.extend(
                results.iter().map(|result| Message::Tool { tool_call_id: &result.call, content: &result.text }),
            ),
        }
    }
    let defaults =
        json!({"stream_options": {"include_usage": true}, profile.preset.max_tokens_field: profile.max_output_tokens});
    let fields = profile.fields(defaults, !tools.is_empty());
    encode(&Body { model: &profile.model, stream: true, fields, tools: tools.iter().map(tool).collect(), messages })
}

fn tool(spec: &ToolSpec) -> Tool<'_> {
    Tool {
        function: Signature { name: &spec.name, description: &spec.description, parameters: portable::schema(spec) },
    }
}

fn assistant<'a>(reply: &'a Reply, maker: &str, replay: Replay) -> Message<'a> {
    let kept: Option<Kept> = unseal(reply, maker);
    let is_foreign = kept.is_none() && reply.sealed.is_some();
    let Kept { echo, details, extras } = kept.unwrap_or_default();
    let reasoning = if is_foreign { "" } else { &reply.reasoning };
    let unsigned = match replay {
        // Gemini's documented stand-in for calls that it did not sign.
        Replay::ThoughtSignatures if extras.is_empty() => {
            json!({"google": {"thought_signature": "skip_thought_signature_validator"}})
        }
        _ => Value::Null,
    };
    let extras = extras.into_iter().chain(std::iter::repeat(unsigned));
    let calls = reply.calls.iter().zip(extras).map(|(call, extra_content)| Call {
        id: &call.id,
        function: Function { name: portable::name(call), arguments: portable::arguments(call).get() },
        extra_content,
    });
    Message::Assistant {
        content: &reply.text,
        reasoning_content: (echo || replay == Replay::ReasoningContent).then_some(reasoning),
        reasoning_details: details,
        tool_calls: calls.collect(),
    }
}
