//! A request as the provider received it, and what it says in any dialect.

use std::collections::BTreeMap;

use serde_json::Value;

#[derive(Debug, Clone)]
pub struct Seen {
    pub method: String,
    pub path: String,
    /// Names are in lower case.
    pub headers: BTreeMap<String, String>,
    pub raw: String,
    pub json: Value,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Dialect {
    Chat,
    Messages,
    Responses,
}

/// The conversation flattened, whatever its dialect.
pub(super) enum Entry<'a> {
    User(&'a Value),
    /// An assistant's text or reasoning.
    Said,
    Call {
        id: &'a str,
        name: &'a str,
    },
    Result {
        id: &'a str,
        content: &'a Value,
    },
}

impl Seen {
    /// The texts of all tool results, in order.
    pub fn results(&self) -> Vec<String> {
        let result = |entry| if let Entry::Result { content, .. } = entry { Some(text(content)) } else { None };
        self.entries().into_iter().filter_map(result).collect()
    }

    pub fn last_user(&self) -> String {
        let user = |entry| if let Entry::User(content) = entry { Some(text(content)) } else { None };
        self.entries().into_iter().rev().find_map(user).unwrap_or_default()
    }

    pub fn ends_with_result(&self) -> bool {
        matches!(self.entries().last(), Some(Entry::Result { .. }))
    }

    pub fn tool_names(&self) -> Vec<String> {
        list(&self.json["tools"]).iter().map(|tool| text(&tool.get("function").unwrap_or(tool)["name"])).collect()
    }

    pub fn system(&self) -> String {
        let first = &self.json["messages"][0];
        let in_messages = if first["role"] == "system" { &first["content"] } else { &Value::Null };
        text(self.json.get("system").or(self.json.get("instructions")).unwrap_or(in_messages))
    }

    /// The API key, in either header.
    pub fn key(&self) -> Option<&str> {
        let bearer = self.headers.get("authorization").and_then(|value| value.strip_prefix("Bearer "));
        bearer.or(self.headers.get("x-api-key").map(String::as_str))
    }

    /// `messages`, or the `input` of a Responses request.
    pub fn messages(&self) -> &[Value] {
        list(self.json.get("messages").unwrap_or(&self.json["input"]))
    }

    pub(super) fn route(&self) -> &str {
        self.path.split('?').next().unwrap_or_default()
    }

    pub(super) fn dialect(&self) -> Option<Dialect> {
        [("/chat/completions", Dialect::Chat), ("/messages", Dialect::Messages), ("/responses", Dialect::Responses)]
            .into_iter()
            .find_map(|(end, dialect)| self.route().ends_with(end).then_some(dialect))
    }

    pub(super) fn entries(&self) -> Vec<Entry<'_>> {
        self.messages().iter().flat_map(entries).collect()
    }
}

fn entries(message: &Value) -> Vec<Entry<'_>> {
    let content = &message["content"];
    match string(message.get("role").unwrap_or(&message["type"])) {
        "system" => vec![],
        "tool" => vec![Entry::Result { id: string(&message["tool_call_id"]), content }],
        "function_call" => vec![call(&message["call_id"], message)],
        "function_call_output" => vec![Entry::Result { id: string(&message["call_id"]), content: &message["output"] }],
        "user" if content.is_string() => vec![Entry::User(content)],
        "user" => list(content).iter().map(user_block).collect(),
        _ => {
            let blocks = list(content).iter().filter(|block| block["type"] == "tool_use");
            let calls = blocks.chain(list(&message["tool_calls"]));
            let calls = calls.map(|made| call(&made["id"], made.get("function").unwrap_or(made)));
            [Entry::Said].into_iter().chain(calls).collect()
        }
    }
}

fn user_block(block: &Value) -> Entry<'_> {
    match string(&block["type"]) {
        "tool_result" => Entry::Result { id: string(&block["tool_use_id"]), content: &block["content"] },
        _ => Entry::User(&block["text"]),
    }
}

fn call<'a>(id: &'a Value, function: &'a Value) -> Entry<'a> {
    Entry::Call { id: string(id), name: string(&function["name"]) }
}

/// A string, or the texts of a list of blocks.
pub(super) fn text(content: &Value) -> String {
    list(content).iter().map(|block| string(&block["text"])).chain([string(content)]).collect()
}

pub(super) fn string(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

pub(super) fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}
