//! What really happened in a turn, from records and checkpoints alone.

use serde::Serialize;

use super::record::CallNote;
use super::run::Run;
use super::second_look::SecondLook;
use super::undo::Happened;
use crate::llm::Usage;
use crate::phrase::{Phrase, Say};
use crate::protocol;
use crate::say;

#[derive(Default, Serialize)]
pub struct Receipt {
    /// All of the below in a sentence or two.
    #[serde(skip)]
    pub summary: Phrase,
    /// The id of the message that the turn answered.
    pub message: serde_json::Value,
    pub calls: Vec<CallNote>,
    pub failures: usize,
    #[serde(flatten)]
    pub happened: Happened,
    /// The id to undo the turn by, if it changed anything.
    pub undo: Option<String>,
    pub tokens: Usage,
    pub cost: Option<f64>,
    pub profile: Option<String>,
    pub model: Option<String>,
    pub second_look: Option<SecondLook>,
    /// Why what changed could not be read.
    #[serde(skip)]
    unknown: Option<Phrase>,
}

impl Receipt {
    pub fn for_clients(&self) -> protocol::Receipt {
        let facts =
            if let serde_json::Value::Object(facts) = serde_json::json!(self) { facts } else { Default::default() };
        protocol::Receipt { summary: self.summary.clone(), facts }
    }
}

impl Run {
    pub async fn receipt(&self) -> Receipt {
        let turn = self.conversation.read(|state| state.turn.clone()).unwrap_or_default();
        let mut receipt = Receipt {
            failures: turn.calls.iter().filter(|note| !note.ok).count(),
            calls: turn.calls,
            ..Receipt::default()
        };
        if receipt.calls.iter().any(|note| note.writes) {
            match self.agent.happened(&self.turn).await {
                Ok(happened) => {
                    (receipt.undo, receipt.happened) = ((!happened.is_nothing()).then(|| self.turn.clone()), happened)
                }
                Err(error) => receipt.unknown = Some(error.phrase()),
            }
        }
        receipt.message = serde_json::from_str(&turn.message).unwrap_or_default();
        (receipt.profile, receipt.model) = turn.answered_by.unzip();
        self.sum_up(&mut receipt);
        receipt
    }

    pub fn sum_up(&self, receipt: &mut Receipt) {
        let spend = self.conversation.read(|state| state.turn.as_ref().map(|turn| turn.spend)).unwrap_or_default();
        (receipt.tokens, receipt.cost) = (spend.tokens, spend.cost);
        let calls = match (receipt.calls.len(), receipt.failures) {
            (0, _) => say!("No tool ran"),
            (count, 0) => say!("{count} tool call[s]", count),
            (count, failures) => say!("{count} tool call[s], {failures} failed", count, failures),
        };
        let changed = match &receipt.unknown {
            Some(why) => say!("what changed is unknown ({why})", why),
            None => receipt.happened.phrase(),
        };
        let may_have_written = receipt.calls.iter().any(|note| note.writes && note.name == "run_command");
        let untracked = self.untracked().filter(|_| may_have_written);
        let changed = changed
            .then(untracked.map(|folders| say!(" (changes in {folders} are neither tracked nor undoable)", folders)));
        let cost = spend.cost.map(|cost| say!(", cost {cost}", cost = format!("{cost:.4}")));
        let by = receipt.profile.as_ref().zip(receipt.model.as_ref());
        let by = by.map(|(profile, model)| say!(", from {profile} ({model})", profile, model));
        let sum = say!(
            "{calls}; {changed}. {tokens} tokens{cost}{by}.",
            calls,
            changed,
            tokens = spend.tokens.total(),
            cost,
            by
        );
        receipt.summary = Phrase::sentences([sum, receipt.second_look.phrase()]);
    }
}
