//! Reads a Messages reply.

use serde_json::value::{RawValue, to_raw_value};
use serde_json::{Value, json};

use crate::llm::dialect::layout::{Label, Slot};
use crate::llm::dialect::{Reader, append, list, parse, seal, string};
use crate::llm::draft::{Draft, runaway};
use crate::llm::error::Fault;
use crate::llm::{Sealed, Stop, Usage, classify};
use crate::say;

const MOST_BLOCKS: usize = 1024;

#[derive(Default)]
pub struct Blocks {
    maker: String,
    /// Each with its index on the wire.
    blocks: Vec<(Option<u64>, Block)>,
    /// Fresh input, cache reads, cache writes and output. Later counts replace earlier ones.
    tokens: [u64; 4],
}

enum Block {
    Thinking(Value),
    Text {
        bytes: usize,
    },
    /// `input` stands unless fragments follow.
    Call {
        place: usize,
        input: Value,
    },
    Other,
}

impl Blocks {
    pub fn new(maker: String) -> Self {
        Self { maker, ..Self::default() }
    }

    fn start(&mut self, index: Option<u64>, block: &Value, draft: &mut Draft) -> Result<(), Fault> {
        if self.blocks.len() == MOST_BLOCKS {
            return Err(runaway(say!("{most} parts", most = MOST_BLOCKS)));
        }
        let block = match string(&block["type"]) {
            "text" => {
                draft.text(string(&block["text"]));
                Block::Text { bytes: string(&block["text"]).len() }
            }
            "thinking" => {
                let (thinking, signature) = (string(&block["thinking"]), string(&block["signature"]));
                draft.reasoning(thinking);
                draft.count(signature.len());
                Block::Thinking(json!({"type": "thinking", "thinking": thinking, "signature": signature}))
            }
            "redacted_thinking" => {
                draft.count(string(&block["data"]).len());
                Block::Thinking(json!({"type": "redacted_thinking", "data": string(&block["data"])}))
            }
            "tool_use" => {
                let place = draft.start_call()?;
                draft.extend_call(place, string(&block["id"]), string(&block["name"]), "");
                draft.count(block["input"].to_string().len());
                Block::Call { place, input: block["input"].clone() }
            }
            _ => Block::Other,
        };
        self.blocks.push((index, block));
        Ok(())
    }

    fn delta(&mut self, index: Option<u64>, delta: &Value, draft: &mut Draft) {
        match self.blocks.iter_mut().rfind(|(known, _)| *known == index).map(|(_, block)| block) {
            Some(Block::Text { bytes }) => {
                draft.text(string(&delta["text"]));
                *bytes += string(&delta["text"]).len();
            }
            Some(Block::Thinking(block)) => {
                draft.reasoning(string(&delta["thinking"]));
                draft.count(string(&delta["signature"]).len());
                for field in ["thinking", "signature"].into_iter().filter(|&field| delta[field].is_string()) {
                    append(&mut block[field], string(&delta[field]));
                }
            }
            Some(Block::Call { place, .. }) => draft.extend_call(*place, "", "", string(&delta["partial_json"])),
            Some(Block::Other) => {}
            None => draft.text(string(&delta["text"])),
        }
    }

    fn usage(&mut self, usage: &Value, draft: &mut Draft) {
        if !usage.is_object() {
            return;
        }
        let names = ["input_tokens", "cache_read_input_tokens", "cache_creation_input_tokens", "output_tokens"];
        for (tokens, name) in self.tokens.iter_mut().zip(names) {
            *tokens = usage[name].as_u64().filter(|&count| count > 0).unwrap_or(*tokens);
        }
        let [fresh, cached, written, output] = self.tokens;
        draft.usage = Some(Usage { input: fresh.saturating_add(cached).saturating_add(written), cached, output });
    }
}

impl Reader for Blocks {
    fn event(&mut self, data: &str, draft: &mut Draft) -> Result<(), Fault> {
        let event: Value = parse(data)?;
        match string(&event["type"]) {
            "message_start" => self.usage(&event["message"]["usage"], draft),
            "content_block_start" => self.start(event["index"].as_u64(), &event["content_block"], draft)?,
            "content_block_delta" => self.delta(event["index"].as_u64(), &event["delta"], draft),
            "message_delta" => {
                self.usage(&event["usage"], draft);
                stop(&event["delta"]["stop_reason"], draft)?;
            }
            "message_stop" => draft.closed = true,
            _ if !event["error"].is_null() => return Err(classify::in_stream(data)),
            _ => {}
        }
        Ok(())
    }

    fn whole(&mut self, body: &str, draft: &mut Draft) -> Result<(), Fault> {
        let message: Value = parse(body)?;
        if !message["content"].is_array() {
            return Err(if message["error"].is_null() { Fault::unreadable(body) } else { classify::in_stream(body) });
        }
        list(&message["content"]).iter().try_for_each(|block| self.start(None, block, draft))?;
        self.usage(&message["usage"], draft);
        stop(&message["stop_reason"], draft)
    }

    fn finish(self: Box<Self>, draft: &mut Draft) -> Option<Sealed> {
        for (_, block) in &self.blocks {
            if let Block::Call { place, input } = block
                && input.as_object().is_some_and(|input| !input.is_empty())
                && draft.reply().calls[*place].arguments.is_empty()
            {
                draft.extend_call(*place, "", "", &input.to_string());
            }
        }
        let signed: Vec<_> = self.blocks.iter().map(|(_, block)| signed(block)).collect();
        let slots = self.blocks.iter().zip(&signed).filter_map(|((_, block), signed)| match block {
            Block::Text { bytes } => Some(Slot::Text { bytes: *bytes, label: Label::default() }),
            Block::Call { .. } => Some(Slot::Call(Label::default())),
            Block::Thinking(_) | Block::Other => signed.as_deref().map(Slot::Opaque),
        });
        let slots: Vec<_> = slots.collect();
        if signed.iter().any(Option::is_some) { seal(self.maker, &slots) } else { None }
    }
}

/// Thinking that was cut before its signature cannot be sent back.
fn signed(block: &Block) -> Option<Box<RawValue>> {
    match block {
        Block::Thinking(thinking) if thinking["signature"] != "" => to_raw_value(thinking).ok(),
        _ => None,
    }
}

fn stop(reason: &Value, draft: &mut Draft) -> Result<(), Fault> {
    draft.stop = match string(reason) {
        "" => draft.stop,
        "model_context_window_exceeded" if !draft.has_started() => return Err(Fault::overflow(None)),
        "max_tokens" | "model_context_window_exceeded" => Some(Stop::Length),
        "refusal" => Some(Stop::Refused),
        reason @ "schema_enforcement_failed" => {
            return Err(Fault::transient(say!("broke off its reply")).quoting(reason));
        }
        _ => Some(Stop::Done),
    };
    Ok(())
}
