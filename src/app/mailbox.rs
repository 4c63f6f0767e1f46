//! One client's view of its person's outbox.

use crate::agent::Agent;
use crate::protocol::Event;
use crate::schedule::Notification;

/// No more than this many are sent before the client has confirmed them.
const IN_FLIGHT: usize = 32;

pub struct Mailbox {
    person: &'static str,
    newest_sent: u64,
    unconfirmed: Vec<Notification>,
}

impl Mailbox {
    pub fn new(person: &'static str) -> Self {
        Self { person, newest_sent: 0, unconfirmed: Vec::new() }
    }

    /// The notifications that this client has not been sent.
    pub async fn collect(&mut self, agent: &Agent) -> Vec<Event> {
        let (person, after, room) = (self.person, self.newest_sent, IN_FLIGHT - self.unconfirmed.len());
        let pending = agent.kit.with_memos(move |memos| memos.pending(person, after, room)).await;
        let pending =
            pending.inspect_err(|error| tracing::error!("cannot read the outbox: {error}")).unwrap_or_default();
        self.newest_sent = pending.last().map_or(after, |last| last.id);
        self.unconfirmed.extend(pending.iter().cloned());
        let event = |Notification { id, content, memo, kind, late, .. }| Event::Notification {
            id: id.to_string(),
            content,
            memo,
            kind: kind.map(|kind| format!("{kind:?}").to_lowercase()),
            late,
            blocks: None,
        };
        pending.into_iter().map(event).collect()
    }

    /// The client has shown that it received every notification up to `id`.
    pub async fn confirm(&mut self, agent: &Agent, id: u64) {
        let delivered: Vec<Notification> =
            self.unconfirmed.extract_if(.., |notification| notification.id <= id).collect();
        delivered.iter().for_each(|notification| agent.note_delivery(notification));
        let (person, ids) = (self.person, delivered.iter().map(|notification| notification.id).collect::<Vec<_>>());
        if let Err(error) = agent.kit.with_memos(move |memos| memos.acknowledge(person, &ids)).await {
            tracing::warn!("a notification may be sent again: {error}");
        }
    }
}
