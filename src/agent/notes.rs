//! What rides along with a message: the time, notices, what was just delivered, and recalled memories.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use super::Agent;
use super::run::Run;
use crate::schedule::{Memos, Notification};
use crate::tools::{Role, memory_line};
use crate::{clock, lock, text};

const RECALL_BYTES: usize = 1500;
const DELIVERIES_KEPT: usize = 3;
const DELIVERIES_FRESH: Duration = Duration::from_secs(12 * 3600);

/// Notifications that people have been sent and have not written since.
pub type Deliveries = VecDeque<(Instant, Notification)>;

impl Agent {
    /// Lets the person's next message refer to `notification`.
    pub fn note_delivery(&self, notification: &Notification) {
        let mut deliveries = lock(&self.deliveries);
        if !deliveries.iter().any(|(_, known)| known.id == notification.id) {
            deliveries.push_back((Instant::now(), notification.clone()));
            let excess = deliveries.len().saturating_sub(DELIVERIES_KEPT);
            deliveries.drain(..excess);
        }
    }
}

impl Run {
    /// The lines that go before `message`, and whether any of them is outside content.
    pub async fn notes(&self, message: &str, room: usize) -> (String, bool) {
        let mut lines = vec![clock::describe(clock::now(), &self.config.zone()).to_string()];
        lines.extend(self.conversation.read(|state| state.notices.clone()));
        let mut is_outside = false;
        for notification in self.take_deliveries() {
            let (owner, memo) = (self.caller.owner.clone(), notification.memo.clone());
            let is_reminder = move |memos: &Memos| {
                memos.get(&owner, &memo).is_ok_and(|memo| memo.spec.work == Default::default() && !memo.spec.outside)
            };
            // A notice of aibox's own has no memo.
            is_outside |= !notification.memo.is_empty() && !self.agent.kit.with_memos(is_reminder).await;
            lines.push(format!(
                "The user was just sent this by memo {}: {}",
                notification.memo,
                text::clip(&notification.content.to_string(), room / 8)
            ));
        }
        if self.caller.tools.role != Role::Subagent {
            lines.extend(self.recall(message, RECALL_BYTES.min(room / 4)).await);
        }
        let skill = self.called_skill(message, room).await;
        let notes = lines.iter().map(|line| format!("[{line}]\n")).chain(skill);
        (self.agent.kit.secrets.mask(notes.collect::<String>()), is_outside)
    }

    fn take_deliveries(&self) -> Vec<Notification> {
        let is_listening = self.conversation.inner().gets_notifications;
        let mut deliveries = lock(&self.agent.deliveries);
        let is_for_us =
            |(_, notification): &(Instant, Notification)| is_listening && notification.owner == self.caller.owner;
        let (ours, others): (Deliveries, Deliveries) = deliveries.drain(..).partition(is_for_us);
        *deliveries = others;
        ours.into_iter()
            .filter(|(sent, _)| sent.elapsed() < DELIVERIES_FRESH)
            .map(|(_, notification)| notification)
            .collect()
    }

    /// The best few memories that this history does not hold already.
    async fn recall(&self, message: &str, budget: usize) -> Vec<String> {
        let (owner, message) = (self.caller.owner.clone(), message.to_owned());
        let recalled = self.agent.kit.with_memories(move |memories| memories.recall(&owner, &message, budget)).await;
        let recalled =
            recalled.inspect_err(|error| tracing::warn!("cannot recall memories: {error}")).unwrap_or_default();
        let lines = recalled.iter().map(|memory| format!("Remembered {}", memory_line(memory, budget)));
        self.conversation.read(|state| {
            let is_told = |line: &String| {
                state
                    .messages
                    .iter()
                    .any(|message| matches!(message, crate::llm::Message::User(text) if text.contains(line)))
            };
            lines.filter(|line| !is_told(line)).collect()
        })
    }
}
