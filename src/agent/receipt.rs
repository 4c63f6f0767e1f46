//! What really happened in a turn, from records and checkpoints alone.

use serde::Serialize;

use super::record::CallNote;
use super::run::Run;
use super::second_look::SecondLook;
use super::undo::Happened;
use crate::llm::Usage;
use crate::text;

#[derive(Default, Serialize)]
pub struct Receipt {
    /// All of the below in a sentence or two.
    pub summary: String,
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
    unknown: Option<String>,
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
                Err(error) => receipt.unknown = Some(error.to_string()),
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
            (0, _) => "No tool ran".to_owned(),
            (count, 0) => text::count(count, "tool call"),
            (count, failures) => format!("{}, {failures} failed", text::count(count, "tool call")),
        };
        let changed = receipt
            .unknown
            .as_ref()
            .map_or(receipt.happened.to_string(), |why| format!("what changed is unknown ({why})"));
        let may_have_written = receipt.calls.iter().any(|note| note.writes && note.name == "run_command");
        let untracked = self
            .untracked()
            .filter(|_| may_have_written)
            .map(|folders| format!(" (changes in {folders} are neither tracked nor undoable)"));
        let changed = changed + &untracked.unwrap_or_default();
        let cost = spend.cost.map(|cost| format!(", cost {cost:.4}")).unwrap_or_default();
        let by = receipt
            .profile
            .iter()
            .zip(&receipt.model)
            .map(|(profile, model)| format!(", from {profile} ({model})"))
            .collect::<String>();
        let doubt = receipt.second_look.as_ref().map(|look| format!(" {look}")).unwrap_or_default();
        receipt.summary = format!("{calls}; {changed}. {} tokens{cost}{by}.{doubt}", spend.tokens.total());
    }
}
