//! What real providers refuse.

use std::collections::HashSet;

use serde_json::Value;

use super::Flavour;
use super::seal::{Sealer, prefixes};
use super::seen::{Dialect, Entry, Seen, list, string, text};

type Verdict = Result<(), String>;

pub fn check(seen: &Seen, flavour: Flavour, sealer: Sealer) -> Verdict {
    require(!string(&seen.json["model"]).is_empty(), "model is required")?;
    require(seen.json["stream"] == true, "this server only streams")?;
    require(!seen.messages().is_empty(), "messages must not be empty")?;
    require(seen.json.get("tools").is_none_or(|tools| !list(tools).is_empty()), "tools must not be empty")?;
    require(!sealer.finds_foreign(&seen.raw), "the request holds another model's sealed reasoning")?;
    if matches!(flavour, Flavour::Kimi | Flavour::OpenAi | Flavour::Anthropic) {
        require(seen.json.get("temperature").is_none(), "temperature is not supported")?;
    }
    pairs(seen)?;
    match seen.dialect() {
        Some(Dialect::Messages) => messages(seen, sealer),
        Some(Dialect::Responses) => responses(seen, sealer),
        _ => chat(seen, flavour, sealer),
    }
}

fn require(holds: bool, violation: &str) -> Verdict {
    if holds { Ok(()) } else { Err(violation.to_owned()) }
}

/// Each call has exactly one result, and nothing comes between them but other calls and results.
fn pairs(seen: &Seen) -> Verdict {
    let (mut used, mut open) = (HashSet::new(), HashSet::new());
    let mut is_answering = false;
    let unanswered = |open: &HashSet<&str>| require(open.is_empty(), &format!("calls without a result: {open:?}"));
    for entry in seen.entries() {
        match entry {
            Entry::Result { id, .. } => require(open.remove(id), &format!("result without a call: {id}"))?,
            Entry::Call { id, name } => {
                if is_answering {
                    unanswered(&open)?;
                }
                require(is_word(id, 40) && is_word(name, 64), &format!("invalid call id or name: {id} {name}"))?;
                require(used.insert(id) && open.insert(id), &format!("call id used twice: {id}"))?;
            }
            // The items of one Responses reply may come in any order.
            Entry::Said if seen.dialect() == Some(Dialect::Responses) && !is_answering => {}
            Entry::Said | Entry::User(_) => unanswered(&open)?,
        }
        is_answering = matches!(entry, Entry::Result { .. });
    }
    unanswered(&open)
}

fn is_word(text: &str, longest: usize) -> bool {
    (1..=longest).contains(&text.len()) && text.chars().all(|c| c.is_ascii_alphanumeric() || "_-".contains(c))
}

fn holds_object(arguments: &Value) -> Verdict {
    let is_object = serde_json::from_str(string(arguments)).is_ok_and(|arguments: Value| arguments.is_object());
    require(is_object, "arguments must be a JSON object in a string")
}

fn chat(seen: &Seen, flavour: Flavour, sealer: Sealer) -> Verdict {
    let (has, has_tools) = (|field| seen.json.get(field).is_some(), seen.json.get("tools").is_some());
    if flavour == Flavour::OpenAi {
        require(!has("max_tokens"), "use max_completion_tokens instead of max_tokens")?;
        let may_reason = !has_tools || string(&seen.json["model"]).starts_with("gpt-4");
        require(may_reason || seen.json["reasoning_effort"] == "none", "tools with reasoning need /v1/responses")?;
    } else {
        require(!has("max_completion_tokens"), "max_completion_tokens is not supported")?;
    }
    require(flavour != Flavour::Gemini || !(has("store") || has("stream_options")), "unknown field")?;
    seen.messages().iter().try_for_each(|message| match string(&message["role"]) {
        "assistant" => chat_assistant(message, flavour, has_tools, sealer),
        "system" | "user" | "tool" => require(message["content"].is_string(), "content must be a string"),
        role => Err(format!("unknown role: {role}")),
    })
}

fn chat_assistant(message: &Value, flavour: Flavour, has_tools: bool, sealer: Sealer) -> Verdict {
    let (calls, details) = (list(&message["tool_calls"]), list(&message["reasoning_details"]));
    require(message["content"].is_string(), "assistant content must be a string")?;
    require(message["content"] != "" || !calls.is_empty(), "an assistant message must not be empty")?;
    calls.iter().try_for_each(|call| holds_object(&call["function"]["arguments"]))?;
    require(flavour == Flavour::OpenRouter || details.is_empty() || flavour == Flavour::Generic, "unknown field")?;
    let has_reasoning = message["reasoning_content"].is_string();
    match flavour {
        Flavour::DeepSeek => require(has_reasoning || !has_tools, "reasoning_content must be passed back to the API"),
        Flavour::Kimi => require(has_reasoning || calls.is_empty(), "reasoning_content is missing in a tool call"),
        Flavour::Groq | Flavour::OpenAi => {
            let has_extra = calls.iter().any(|call| call.get("extra_content").is_some());
            require(!has_reasoning && !has_extra, "unknown field on an assistant message")
        }
        Flavour::Gemini => calls.first().map_or(Ok(()), |call| {
            let signature = &call["extra_content"]["google"]["thought_signature"];
            let is_valid = sealer.accepts(signature, string(&call["function"]["name"]));
            require(is_valid || signature == "skip_thought_signature_validator", "a call lacks its thought_signature")
        }),
        Flavour::OpenRouter => {
            details.iter().filter(|detail| detail["type"] == "reasoning.text").try_for_each(|detail| {
                require(sealer.accepts(&detail["signature"], string(&detail["text"])), "invalid signature in reasoning")
            })
        }
        Flavour::Generic | Flavour::Anthropic => Ok(()),
    }
}

fn messages(seen: &Seen, sealer: Sealer) -> Verdict {
    require(seen.headers.contains_key("anthropic-version"), "anthropic-version is required")?;
    require(seen.json["max_tokens"].is_u64(), "max_tokens is required")?;
    require(seen.json["thinking"].get("budget_tokens").is_none(), "budget_tokens is not supported")?;
    require(seen.raw.matches("\"cache_control\":").count() <= 4, "at most 4 cache markers")?;
    require(list(&seen.json["tools"]).iter().all(|tool| tool["input_schema"].is_object()), "input_schema is required")?;
    let mut open = 0;
    for (message, prefix) in seen.messages().iter().zip(prefixes(seen)) {
        require(matches!(string(&message["role"]), "user" | "assistant"), "unknown role")?;
        let blocks = list(&message["content"]);
        require(!blocks.is_empty() || !string(&message["content"]).is_empty(), "a message must not be empty")?;
        let count = |kind| blocks.iter().filter(|block| block["type"] == kind).count();
        require(count("tool_result") == open, "all tool_result blocks must be in the very next message")?;
        open = count("tool_use");
        blocks.iter().try_for_each(|block| check_block(block, prefix, sealer))?;
        require(blocks.last().is_none_or(|block| block["type"] != "thinking"), "the final block cannot be thinking")?;
    }
    Ok(())
}

fn check_block(block: &Value, prefix: u64, sealer: Sealer) -> Verdict {
    match string(&block["type"]) {
        "text" => require(!string(&block["text"]).trim().is_empty(), "text blocks must not be blank"),
        "tool_use" => require(block["input"].is_object(), "tool_use input must be an object"),
        "tool_result" => require(block["is_error"] != true || !text(&block["content"]).is_empty(), "an empty error"),
        "thinking" => require(
            sealer.accepts(&block["signature"], (string(&block["thinking"]), Some(prefix))),
            "the thinking block is bound to a different conversation",
        ),
        "redacted_thinking" => require(block["data"].is_string(), "redacted_thinking needs data"),
        kind => Err(format!("unknown block: {kind}")),
    }
}

fn responses(seen: &Seen, sealer: Sealer) -> Verdict {
    require(seen.json["store"] == false, "the conversation would be stored")?;
    require(seen.json.get("max_tokens").is_none(), "unknown field max_tokens")?;
    require(list(&seen.json["tools"]).iter().all(|tool| tool["name"].is_string()), "tools need a name")?;
    let (items, mut reasoning) = (seen.messages(), "");
    for (place, item) in items.iter().enumerate() {
        let id = string(&item["id"]);
        if item["type"] == "reasoning" {
            require(sealer.accepts(&item["encrypted_content"], id), "reasoning needs its encrypted_content")?;
            let is_followed = items.get(place + 1).is_some_and(|next| next["id"].is_string());
            require(is_followed, "reasoning was provided without its required following item")?;
            reasoning = id;
        } else if let Some(start) = id.find("rs_") {
            require(id[start..] == *reasoning, "an item was provided without its required reasoning")?;
        }
        if item["type"] == "function_call" {
            holds_object(&item["arguments"])?;
        }
        require(item["role"] != "assistant" || !text(&item["content"]).is_empty(), "a message must not be empty")?;
    }
    Ok(())
}
