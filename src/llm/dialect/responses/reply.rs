//! Reads a Responses reply. Deltas are shown as they come; each finished item fills in what they left out.

use serde_json::value::{RawValue, to_raw_value};
use serde_json::{Value, json};

use crate::llm::dialect::layout::{Label, Slot};
use crate::llm::dialect::{Reader, list, parse, seal, string};
use crate::llm::draft::{Draft, runaway};
use crate::llm::error::Fault;
use crate::llm::{Sealed, Stop, Usage, classify};
use crate::say;

const MOST_ITEMS: usize = 1024;

#[derive(Default)]
pub struct Items {
    maker: String,
    items: Vec<Item>,
    refused: bool,
}

#[derive(Default)]
struct Item {
    index: u64,
    label: Label,
    text_bytes: usize,
    has_reasoning: bool,
    call: Option<usize>,
    encrypted: Option<Box<RawValue>>,
    /// Reasoning that came without `encrypted_content`.
    is_lost: bool,
    is_done: bool,
}

impl Item {
    fn text(&mut self, text: &str, draft: &mut Draft) {
        self.text_bytes += text.len();
        draft.text(text);
    }

    fn reasoning(&mut self, text: &str, draft: &mut Draft) {
        self.has_reasoning |= !text.is_empty();
        draft.reasoning(text);
    }

    fn call(&mut self, draft: &mut Draft) -> Result<usize, Fault> {
        let place = self.call.map_or_else(|| draft.start_call(), Ok)?;
        Ok(*self.call.insert(place))
    }

    fn begin(&mut self, item: &Value, draft: &mut Draft) -> Result<(), Fault> {
        if item["type"] == "function_call" {
            let place = self.call(draft)?;
            draft.extend_call(place, string(&item["call_id"]), string(&item["name"]), "");
        }
        Ok(())
    }

    fn complete(&mut self, item: &Value, draft: &mut Draft) -> Result<(), Fault> {
        if std::mem::replace(&mut self.is_done, true) {
            return Ok(());
        }
        self.begin(item, draft)?;
        let owned = |name| item[name].as_str().map(str::to_owned);
        self.label = Label { id: owned("id"), phase: owned("phase") };
        draft.count(string(&item["id"]).len() + string(&item["phase"]).len());
        if let Some(place) = self.call {
            let missing = string(&item["arguments"]).strip_prefix(&draft.reply().calls[place].arguments);
            draft.extend_call(place, "", "", missing.unwrap_or_default());
        } else if item["type"] == "reasoning" {
            self.complete_reasoning(item, draft);
        } else if item["type"] == "message" && self.text_bytes == 0 {
            for part in list(&item["content"]) {
                self.text(string(part.get("text").unwrap_or(&part["refusal"])), draft);
            }
        }
        Ok(())
    }

    fn complete_reasoning(&mut self, item: &Value, draft: &mut Draft) {
        if !self.has_reasoning {
            let parts = list(&item["summary"]).iter().chain(list(&item["content"]));
            draft.reasoning(&parts.map(|part| string(&part["text"])).collect::<Vec<_>>().join("\n\n"));
        }
        let (summary, encrypted) = (list(&item["summary"]), string(&item["encrypted_content"]));
        let kept = json!({"type": "reasoning", "id": item["id"], "summary": summary, "encrypted_content": encrypted});
        self.is_lost = encrypted.is_empty();
        self.encrypted = to_raw_value(&kept).ok().filter(|_| !self.is_lost);
        draft.count(self.encrypted.as_ref().map_or(0, |raw| raw.get().len()));
    }

    fn slot(&self) -> Option<Slot<'_>> {
        match (&self.encrypted, self.call, self.text_bytes) {
            (Some(raw), ..) => Some(Slot::Opaque(raw)),
            (_, Some(_), _) => Some(Slot::Call(self.label.clone())),
            (_, _, 0) => None,
            (_, _, bytes) => Some(Slot::Text { bytes, label: self.label.clone() }),
        }
    }
}

impl Items {
    pub fn new(maker: String) -> Self {
        Self { maker, ..Self::default() }
    }

    /// The item at `index`, or the latest if the event names none.
    fn item(&mut self, index: Option<u64>) -> Result<&mut Item, Fault> {
        let index = index.or(self.items.last().map(|item| item.index)).unwrap_or(0);
        let place = self.items.iter().rposition(|item| item.index == index).unwrap_or(self.items.len());
        if place == MOST_ITEMS {
            return Err(runaway(say!("{most} parts", most = MOST_ITEMS)));
        } else if place == self.items.len() {
            self.items.push(Item { index, ..Item::default() });
        }
        Ok(&mut self.items[place])
    }

    fn close(&mut self, response: &Value, is_incomplete: bool, draft: &mut Draft) -> Result<(), Fault> {
        if response["status"] == "failed" || !response["error"].is_null() {
            return Err(classify::in_stream(&response["error"].to_string()));
        }
        for (index, item) in (0..).zip(list(&response["output"])) {
            self.refused |= list(&item["content"]).iter().any(|part| part["type"] == "refusal");
            let is_known = |known: &Item| known.label.id.as_deref().is_some_and(|id| item["id"] == id);
            if !self.items.iter().any(is_known) {
                self.item(Some(index))?.complete(item, draft)?;
            }
        }
        draft.usage = usage(&response["usage"]);
        draft.stop = Some(if self.refused || response["incomplete_details"]["reason"] == "content_filter" {
            Stop::Refused
        } else if is_incomplete || response["status"] == "incomplete" {
            Stop::Length
        } else {
            Stop::Done
        });
        draft.closed = true;
        Ok(())
    }
}

impl Reader for Items {
    fn event(&mut self, data: &str, draft: &mut Draft) -> Result<(), Fault> {
        let event: Value = parse(data)?;
        let (index, delta) = (event["output_index"].as_u64(), string(&event["delta"]));
        match string(&event["type"]).trim_start_matches("response.") {
            "output_text.delta" => self.item(index)?.text(delta, draft),
            "refusal.delta" => {
                self.refused = true;
                self.item(index)?.text(delta, draft);
            }
            "reasoning_summary_text.delta" | "reasoning_text.delta" => self.item(index)?.reasoning(delta, draft),
            "reasoning_summary_part.added" if self.item(index)?.has_reasoning => draft.reasoning("\n\n"),
            "function_call_arguments.delta" => {
                let place = self.item(index)?.call(draft)?;
                draft.extend_call(place, "", "", delta);
            }
            "output_item.added" => self.item(index.or(Some(self.items.len() as u64)))?.begin(&event["item"], draft)?,
            "output_item.done" => self.item(index)?.complete(&event["item"], draft)?,
            "completed" => self.close(&event["response"], false, draft)?,
            "incomplete" => self.close(&event["response"], true, draft)?,
            "failed" => return Err(classify::in_stream(&event["response"]["error"].to_string())),
            kind if kind == "error" || !event["error"].is_null() => return Err(classify::in_stream(data)),
            _ => {}
        }
        Ok(())
    }

    fn whole(&mut self, body: &str, draft: &mut Draft) -> Result<(), Fault> {
        let response: Value = parse(body)?;
        if !response["output"].is_array() && response["error"].is_null() {
            return Err(Fault::unreadable(body));
        }
        self.close(&response, false, draft)
    }

    fn finish(self: Box<Self>, _: &mut Draft) -> Option<Sealed> {
        // An item's id makes the server look for the reasoning before it, so keep all or nothing.
        let is_worth_keeping = self.items.iter().any(|item| item.encrypted.is_some() || item.label.phase.is_some());
        if !is_worth_keeping || self.items.iter().any(|item| item.is_lost) {
            return None;
        }
        seal(self.maker, &self.items.iter().filter_map(Item::slot).collect::<Vec<_>>())
    }
}

fn usage(usage: &Value) -> Option<Usage> {
    let input = usage["input_tokens"].as_u64()?;
    let cached = usage["input_tokens_details"]["cached_tokens"].as_u64().unwrap_or(0).min(input);
    Some(Usage { input, cached, output: usage["output_tokens"].as_u64().unwrap_or(0) })
}
