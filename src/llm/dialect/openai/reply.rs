//! Reads a Chat Completions reply.

use serde::Deserialize;
use serde_json::Value;

use super::Kept;
use super::calls::{Calls, Fragment};
use super::think::ThinkTags;
use crate::llm::dialect::{Reader, append, list, parse, seal, string};
use crate::llm::draft::Draft;
use crate::llm::error::Fault;
use crate::llm::{Sealed, Stop, Usage, classify};
use crate::say;

/// Typed, so that a token costs no tree of the fields around it; `Value` where servers disagree.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Chunk {
    choices: Option<Vec<Choice>>,
    usage: Value,
    x_groq: Value,
    error: Value,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Choice {
    delta: Option<Delta>,
    message: Option<Delta>,
    finish_reason: Option<String>,
    usage: Value,
    error: Value,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Delta {
    content: Value,
    refusal: Value,
    reasoning_content: Value,
    reasoning: Value,
    reasoning_details: Value,
    tool_calls: Option<Vec<Fragment>>,
    extra_content: Value,
}

#[derive(Default)]
pub struct Chunks {
    maker: String,
    kept: Kept,
    calls: Calls,
    tags: ThinkTags,
    refused: bool,
}

impl Chunks {
    pub fn new(maker: String) -> Self {
        Self { maker, ..Self::default() }
    }

    fn chunk(&mut self, chunk: Chunk, data: &str, draft: &mut Draft) -> Result<(), Fault> {
        if !chunk.error.is_null() {
            return Err(classify::in_stream(data));
        }
        let choice = chunk.choices.into_iter().flatten().next().unwrap_or_default();
        if !choice.error.is_null() {
            return Err(classify::in_stream(&choice.error.to_string()));
        }
        draft.usage = [&chunk.usage, &choice.usage, &chunk.x_groq["usage"]].into_iter().find_map(usage).or(draft.usage);
        if let Some(delta) = choice.delta.or(choice.message) {
            self.delta(delta, draft)?;
        }
        if let Some(reason) = choice.finish_reason.filter(|reason| !reason.is_empty()) {
            let stop = if self.refused { Stop::Refused } else { stop(&reason)? };
            // A later "stop" does not make a cut reply whole.
            draft.stop = draft.stop.filter(|&earlier| earlier != Stop::Done).or(Some(stop));
        }
        Ok(())
    }

    fn delta(&mut self, delta: Delta, draft: &mut Draft) -> Result<(), Fault> {
        self.kept.echo |= delta.reasoning_content.is_string();
        // Some servers send the same reasoning under both names.
        let reasoning = [&delta.reasoning_content, &delta.reasoning].map(string);
        draft.reasoning(reasoning.into_iter().find(|text| !text.is_empty()).unwrap_or_default());
        list(&delta.reasoning_details).iter().for_each(|detail| self.detail(detail, draft));

        self.tags.push(string(&delta.content), draft);
        for part in list(&delta.content) {
            list(&part["thinking"]).iter().for_each(|thought| draft.reasoning(string(&thought["text"])));
            draft.text(string(&part["text"]));
        }
        self.refused |= !string(&delta.refusal).is_empty();
        draft.text(string(&delta.refusal));

        delta.tool_calls.into_iter().flatten().try_for_each(|fragment| self.calls.push(fragment, draft))?;
        self.calls.sign_latest(delta.extra_content, draft);
        Ok(())
    }

    /// Pieces of text, and then their signature, come under one index. Encrypted blobs come whole.
    fn detail(&mut self, piece: &Value, draft: &mut Draft) {
        let Some(fields) = piece.as_object() else { return };
        let continues = |last: &&mut Value| {
            last["type"] == piece["type"] && last["index"] == piece["index"] && !fields.contains_key("data")
        };
        let Some(last) = self.kept.details.last_mut().filter(continues) else {
            draft.count(piece.to_string().len());
            self.kept.details.push(piece.clone());
            return;
        };
        for (name, value) in fields.iter().filter(|(_, value)| !value.is_null()) {
            if matches!(name.as_str(), "text" | "summary" | "signature") {
                draft.count(string(value).len());
                append(&mut last[name], string(value));
            } else if last[name.as_str()].is_null() {
                draft.count(name.len() + value.to_string().len());
                last[name] = value.clone();
            }
        }
    }
}

impl Reader for Chunks {
    fn event(&mut self, data: &str, draft: &mut Draft) -> Result<(), Fault> {
        // Gemini wraps its errors in an array.
        if data.starts_with('[') {
            return Err(classify::in_stream(data));
        }
        self.chunk(parse(data)?, data, draft)
    }

    fn whole(&mut self, body: &str, draft: &mut Draft) -> Result<(), Fault> {
        self.event(body, draft)?;
        if draft.has_started() || draft.stop.is_some() { Ok(()) } else { Err(Fault::unreadable(body)) }
    }

    fn finish(self: Box<Self>, draft: &mut Draft) -> Option<Sealed> {
        self.tags.finish(draft);
        let kept = Kept { extras: self.calls.into_extras(), ..self.kept };
        if kept == Kept::default() { None } else { seal(self.maker, &kept) }
    }
}

fn stop(reason: &str) -> Result<Stop, Fault> {
    match reason {
        "length" | "max_tokens" | "model_length" => Ok(Stop::Length),
        "content_filter" | "sensitive" => Ok(Stop::Refused),
        "model_context_window_exceeded" => Err(Fault::overflow(None)),
        "error" | "network_error" | "insufficient_system_resource" | "aborted" | "abort" => {
            Err(Fault::transient(say!("broke off its reply")).quoting(reason))
        }
        _ => Ok(Stop::Done),
    }
}

fn usage(usage: &Value) -> Option<Usage> {
    let input = usage["prompt_tokens"].as_u64().filter(|&tokens| tokens > 0)?;
    let details = &usage["prompt_tokens_details"];
    let cached = [&usage["prompt_cache_hit_tokens"], &details["cached_tokens"], &usage["cached_tokens"]];
    let cached = cached.into_iter().filter_map(Value::as_u64).max().unwrap_or(0).min(input);
    // Some count reasoning in the total only.
    let beyond_input = usage["total_tokens"].as_u64().unwrap_or(0).saturating_sub(input);
    Some(Usage { input, cached, output: usage["completion_tokens"].as_u64().unwrap_or(0).max(beyond_input) })
}
