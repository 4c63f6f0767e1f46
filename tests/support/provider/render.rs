//! Turns a step into the bytes of a response, in the request's dialect.

use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use serde_json::{Value, json};

use super::Flavour;
use super::http::Action;
use super::seal::{Sealer, prefixes};
use super::seen::{Dialect, Seen};
use super::step::{Ending, Kind, Step};

/// A reply's events, in the groups that a step can pause between or leave out.
#[derive(Default)]
struct Events {
    opening: Vec<String>,
    text: Vec<String>,
    rest: Vec<String>,
    closing: Vec<String>,
    idle: String,
}

pub fn script(step: Step, seen: &Seen, flavour: Flavour, sealer: Sealer) -> Vec<Action> {
    let streaming = || head(200, "content-type: text/event-stream\r\ntransfer-encoding: chunked", &step);
    match &step.kind {
        Kind::Silence => vec![Action::Stall],
        Kind::Status(status, body) => {
            let framing = format!("content-type: application/json\r\ncontent-length: {}", body.len());
            vec![head(*status, &framing, &step), Action::Write(body.clone().into())]
        }
        Kind::Recording(bytes, seed) => [streaming()].into_iter().chain(split(bytes, *seed)).collect(),
        Kind::Reply => {
            let events = match seen.dialect() {
                Some(Dialect::Messages) => messages(&step, seen, sealer),
                Some(Dialect::Responses) => responses(&step, seen, sealer),
                _ => chat(&step, seen, flavour, sealer),
            };
            [streaming()].into_iter().chain(paced(events, &step)).collect()
        }
    }
}

fn head(status: u16, framing: &str, step: &Step) -> Action {
    let headers: String = step.headers.iter().map(|(name, value)| format!("{name}: {value}\r\n")).collect();
    Action::Write(format!("HTTP/1.1 {status} Scripted\r\n{framing}\r\n{headers}\r\n").into())
}

/// Each piece is its own HTTP chunk, so the client gets them apart however TCP joins them.
fn split(mut bytes: &[u8], seed: u64) -> Vec<Action> {
    let mut random = fastrand::Rng::with_seed(seed);
    let mut actions = Vec::new();
    while !bytes.is_empty() {
        let longest = (1 << random.usize(..10)).max(bytes.len() >> 12);
        let (piece, rest) = bytes.split_at(random.usize(1..=longest).min(bytes.len()));
        actions.push(Action::Chunk(piece.to_vec()));
        bytes = rest;
    }
    actions.push(Action::Chunk(Vec::new()));
    actions
}

fn paced(events: Events, step: &Step) -> Vec<Action> {
    let chunk = |event: String| Action::Chunk(event.into());
    let mut actions: Vec<_> = events.opening.into_iter().map(chunk).collect();
    for (place, event) in events.text.into_iter().enumerate() {
        actions.extend((place > 0 && step.pause > Duration::ZERO).then_some(Action::Pause(step.pause)));
        actions.push(chunk(event));
    }
    actions.extend(events.rest.into_iter().map(chunk));
    match &step.ending {
        Ending::Finish => actions.extend(events.closing.into_iter().map(chunk)),
        Ending::Error(data) => actions.push(chunk(format!("event: error\ndata: {data}\n\n"))),
        Ending::Stall => actions.push(Action::Stall),
        Ending::Cut => actions.push(Action::Cut),
        Ending::KeepAlive(pause) => {
            actions.push(Action::Repeat(format!(": keep-alive\n\n{}", events.idle).into(), *pause))
        }
    }
    actions.push(Action::Chunk(Vec::new()));
    actions
}

fn chat(step: &Step, seen: &Seen, flavour: Flavour, sealer: Sealer) -> Events {
    let chunk = |choices: Value, usage: Value| {
        let (id, object, model) = ("chatcmpl-scripted", "chat.completion.chunk", &seen.json["model"]);
        format!("data: {}\n\n", json!({"id": id, "object": object, "model": model, "choices": choices, "usage": usage}))
    };
    let delta = |delta: Value| chunk(json!([{"index": 0, "delta": delta, "finish_reason": null}]), Value::Null);
    let mut events = Events { idle: delta(json!({"content": ""})), ..Events::default() };
    events.opening.push(delta(json!({"role": "assistant", "content": ""})));
    events.opening.extend(chat_reasoning(&step.reasoning, flavour, sealer).into_iter().map(delta));
    events.text.extend(step.text.iter().map(|text| delta(json!({"content": text}))));
    for (index, (name, arguments)) in step.calls.iter().enumerate() {
        events.rest.extend(
            chat_call(index, name, arguments, flavour, sealer).map(|call| delta(json!({"tool_calls": [call]}))),
        );
    }
    let reason = match step.calls.is_empty() || flavour == Flavour::Gemini {
        _ if step.is_cut_by_length => "length",
        true => "stop",
        false => "tool_calls",
    };
    let (input, cached, output) = usage(step, seen);
    let usage = json!({"prompt_tokens": input, "completion_tokens": output, "prompt_tokens_details": {"cached_tokens": cached}});
    events.closing.push(chunk(json!([{"index": 0, "delta": {}, "finish_reason": reason}]), Value::Null));
    if flavour != Flavour::OpenAi || seen.json["stream_options"]["include_usage"] == true {
        events.closing.push(chunk(json!([]), usage));
    }
    events.closing.push("data: [DONE]\n\n".into());
    events
}

fn chat_reasoning(reasoning: &str, flavour: Flavour, sealer: Sealer) -> Vec<Value> {
    let detail = |field: &str, value: &str| json!([{"type": "reasoning.text", "index": 0, field: value}]);
    let piece = |text| match flavour {
        Flavour::OpenRouter => json!({"reasoning": text, "reasoning_details": detail("text", text)}),
        Flavour::Groq | Flavour::Gemini | Flavour::OpenAi => json!({"reasoning": text}),
        _ => json!({"reasoning_content": text, "content": null}),
    };
    match flavour {
        _ if reasoning.is_empty() => vec![],
        Flavour::OpenRouter => {
            let signature = json!({"reasoning_details": detail("signature", &sealer.sign(reasoning))});
            halves(reasoning).map(piece).into_iter().chain([signature]).collect()
        }
        _ => vec![piece(reasoning)],
    }
}

fn chat_call(index: usize, name: &str, arguments: &str, flavour: Flavour, sealer: Sealer) -> [Value; 2] {
    let [start, end] = halves(arguments);
    let id = fresh("call_");
    if flavour == Flavour::Gemini {
        // No index, and only the first call is signed, in a delta of its own.
        let extra = (index == 0).then(|| json!({"google": {"thought_signature": sealer.sign(name)}}));
        return [
            json!({"id": id, "function": {"name": name, "arguments": arguments}}),
            json!({"extra_content": extra}),
        ];
    }
    [
        json!({"index": index, "id": id, "type": "function", "function": {"name": name, "arguments": start}}),
        json!({"index": index, "function": {"arguments": end}}),
    ]
}

fn messages(step: &Step, seen: &Seen, sealer: Sealer) -> Events {
    let start = |index: usize, block| named("content_block_start", json!({"index": index, "content_block": block}));
    let delta = |index: usize, delta| named("content_block_delta", json!({"index": index, "delta": delta}));
    let stop = |index: usize| named("content_block_stop", json!({"index": index}));
    let (input, cached, output) = usage(step, seen);
    let usage = json!({"input_tokens": input.saturating_sub(cached), "cache_read_input_tokens": cached});
    let mut events = Events { idle: named("ping", json!({})), ..Events::default() };
    events.opening.push(named("message_start", json!({"message": {"role": "assistant", "usage": usage}})));
    let mut index = 0;
    if !step.reasoning.is_empty() {
        let signature = sealer.sign((&step.reasoning, prefixes(seen).last()));
        events.opening.extend([
            start(index, json!({"type": "thinking", "thinking": "", "signature": ""})),
            delta(index, json!({"type": "thinking_delta", "thinking": step.reasoning})),
            delta(index, json!({"type": "signature_delta", "signature": signature})),
            stop(index),
        ]);
        index += 1;
    }
    if !step.text.is_empty() {
        events.opening.push(start(index, json!({"type": "text", "text": ""})));
        events.text.extend(step.text.iter().map(|text| delta(index, json!({"type": "text_delta", "text": text}))));
        events.rest.push(stop(index));
        index += 1;
    }
    for (index, (name, arguments)) in (index..).zip(&step.calls) {
        let fragment = |json| delta(index, json!({"type": "input_json_delta", "partial_json": json}));
        events.rest.push(start(index, json!({"type": "tool_use", "id": fresh("toolu_"), "name": name, "input": {}})));
        events.rest.extend(halves(arguments).map(fragment));
        events.rest.push(stop(index));
    }
    let reason = match step.calls.is_empty() {
        _ if step.is_cut_by_length => "max_tokens",
        true => "end_turn",
        false => "tool_use",
    };
    let last = json!({"delta": {"stop_reason": reason}, "usage": {"output_tokens": output}});
    events.closing = vec![named("message_delta", last), named("message_stop", json!({}))];
    events
}

fn responses(step: &Step, seen: &Seen, sealer: Sealer) -> Events {
    let delta = |kind, index: usize, text: &str| {
        named(&format!("response.{kind}.delta"), json!({"output_index": index, "delta": text}))
    };
    let item = |kind, index: usize, item: &Value| {
        named(&format!("response.output_item.{kind}"), json!({"output_index": index, "item": item}))
    };
    let mut events = Events { idle: named("response.in_progress", json!({})), ..Events::default() };
    events.opening.push(named("response.created", json!({"response": {"status": "in_progress"}})));
    let mut output = Vec::new();
    // An item's id ends with that of the reasoning that it follows.
    let reasoning_id = if step.reasoning.is_empty() { String::new() } else { fresh("rs_") };
    if !step.reasoning.is_empty() {
        let summary = json!([{"type": "summary_text", "text": step.reasoning}]);
        let mut reasoning = json!({"type": "reasoning", "id": reasoning_id, "summary": summary});
        events.opening.extend([item("added", 0, &reasoning), delta("reasoning_summary_text", 0, &step.reasoning)]);
        if seen.json["include"][0] == "reasoning.encrypted_content" {
            reasoning["encrypted_content"] = sealer.sign(&reasoning_id).into();
        }
        events.opening.push(item("done", 0, &reasoning));
        output.push(reasoning);
    }
    if !step.text.is_empty() {
        let mut message = json!({"type": "message", "id": fresh("msg_") + &reasoning_id, "role": "assistant"});
        events.opening.push(item("added", output.len(), &message));
        events.text.extend(step.text.iter().map(|text| delta("output_text", output.len(), text)));
        message["content"] = json!([{"type": "output_text", "text": step.text.concat()}]);
        events.rest.push(item("done", output.len(), &message));
        output.push(message);
    }
    for (name, arguments) in &step.calls {
        let id = fresh("fc_") + &reasoning_id;
        let mut call = json!({"type": "function_call", "id": id, "call_id": fresh("call_"), "name": name});
        events.rest.push(item("added", output.len(), &call));
        events.rest.extend(halves(arguments).map(|part| delta("function_call_arguments", output.len(), part)));
        call["arguments"] = arguments.as_str().into();
        events.rest.push(item("done", output.len(), &call));
        output.push(call);
    }
    let (input, cached, written) = usage(step, seen);
    let usage =
        json!({"input_tokens": input, "input_tokens_details": {"cached_tokens": cached}, "output_tokens": written});
    let status = if step.is_cut_by_length { "incomplete" } else { "completed" };
    let response = json!({"response": {"status": status, "output": output, "usage": usage}});
    events.closing.push(named(&format!("response.{status}"), response));
    events
}

fn named(kind: &str, mut data: Value) -> String {
    data["type"] = kind.into();
    format!("event: {kind}\ndata: {data}\n\n")
}

fn usage(step: &Step, seen: &Seen) -> (u64, u64, u64) {
    let written = step.text.iter().chain(step.calls.iter().map(|(_, arguments)| arguments)).chain([&step.reasoning]);
    let tokens = |bytes: usize| bytes as u64 / 4 + 1;
    step.usage.unwrap_or_else(|| (tokens(seen.raw.len()), 0, tokens(written.map(String::len).sum())))
}

fn halves(text: &str) -> [&str; 2] {
    text.split_at(text.floor_char_boundary(text.len() / 2)).into()
}

fn fresh(prefix: &str) -> String {
    static NEXT: AtomicU64 = AtomicU64::new(1);
    format!("{prefix}{}", NEXT.fetch_add(1, Ordering::Relaxed))
}
