//! What a person can do to a conversation. Each is on the disk before it is acknowledged.

use std::sync::Arc;

use serde_json::Value;
use tokio::sync::oneshot;

use super::Agent;
use super::conversation::{Change, Conversation, Inner};
use super::record::{Queued, Record};
use super::state::{Asked, State};
use crate::clock;
use crate::gate::Holder;
use crate::gate::audit::{Actor, Kind};
use crate::llm::ModelError;
use crate::phrase::{Phrase, Say};
use crate::protocol::{Card, Event, Outcome};
use crate::say;
use crate::secret::{Secret, random_hex};
use crate::store::StoreError;

const MOST_QUEUED: usize = 32;
const LONGEST_ID: usize = 128;

#[derive(Debug, thiserror::Error)]
#[error("{}", self.phrase())]
pub enum InputError {
    Empty,
    LongId,
    QueueFull,
    RateLimited,
    Cleared,
    Busy,
    NoCard,
    WrongFingerprint,
    WrongKind,
    Model(#[from] ModelError),
    Store(#[from] StoreError),
}

impl Say for InputError {
    fn phrase(&self) -> Phrase {
        match self {
            Self::Empty => say!("the message is empty"),
            Self::LongId => say!("a message's id has at most {most} bytes", most = LONGEST_ID),
            Self::QueueFull => say!("{most} messages are already waiting in this conversation", most = MOST_QUEUED),
            Self::RateLimited => say!("rate limit exceeded; wait a moment and send it again"),
            Self::Cleared => say!("this conversation has been cleared"),
            Self::Busy => say!("wait for the running turn to end, or interrupt it"),
            Self::NoCard => say!("there is no such open card: it was decided already, withdrawn, or is not yours"),
            Self::WrongFingerprint => say!("the fingerprint is not that of the card, so nothing was decided"),
            Self::WrongKind => say!("a question takes an `answer`, and any other card a `decide`"),
            Self::Model(error) => error.phrase(),
            Self::Store(error) => error.phrase(),
        }
    }
}

impl InputError {
    pub fn code(&self) -> &'static str {
        match self {
            Self::Empty | Self::LongId | Self::WrongKind => "bad_frame",
            Self::QueueFull | Self::Busy => "busy",
            Self::Cleared | Self::NoCard => "not_found",
            Self::RateLimited => "rate_limited",
            Self::WrongFingerprint => "wrong_fingerprint",
            Self::Model(error) => error.kind.code(),
            Self::Store(_) => "storage",
        }
    }
}

pub enum Decision {
    Verdict { fingerprint: String, approve: bool, always: bool, secret: Option<Secret> },
    Answer(String),
}

/// Closes the open card, if there is one.
pub(super) fn close_card(state: &State, outcome: Outcome, answer: String) -> Change {
    state.open_card().map_or_else(Change::default, |asked| {
        Change::of([Record::Decided { outcome, answer }])
            .synced(true)
            .telling(Event::CardClosed { card: asked.card.card.clone(), outcome })
    })
}

fn judge(inner: &Inner, card: &str, decision: Decision) -> Result<(Change, (Asked, Outcome)), InputError> {
    let asked =
        inner.state.open_card().filter(|asked| asked.card.card == card && !inner.cleared).ok_or(InputError::NoCard)?;
    let is_question = asked.card.choices.is_some();
    let (outcome, answer) = match decision {
        Decision::Verdict { fingerprint, .. } if fingerprint != asked.card.fingerprint => {
            return Err(InputError::WrongFingerprint);
        }
        Decision::Verdict { approve: false, .. } => (Outcome::Rejected, String::new()),
        Decision::Verdict { .. } if !is_question => (Outcome::Approved, String::new()),
        Decision::Answer(answer) if is_question => (Outcome::Answered, answer),
        Decision::Verdict { .. } | Decision::Answer(_) => return Err(InputError::WrongKind),
    };
    Ok((close_card(&inner.state, outcome, answer), (asked.clone(), outcome)))
}

impl Agent {
    /// Queues a message. Returns `false` for a repeated id, which is not run again. A message takes
    /// the place of an open card: nothing that is typed approves one.
    pub async fn send(
        self: &Arc<Self>,
        conversation: &Arc<Conversation>,
        id: Option<Value>,
        text: String,
    ) -> Result<bool, InputError> {
        let id = id.unwrap_or_else(|| random_hex::<6>().into());
        let message = Queued { id: id.to_string(), text: self.scrub(text), at: clock::now().as_second() };
        let queue = move |inner: &Inner| match &inner.state {
            _ if message.text.trim().is_empty() => Err(InputError::Empty),
            _ if message.id.len() > LONGEST_ID + 2 => Err(InputError::LongId),
            _ if inner.cleared => Err(InputError::Cleared),
            state if state.seen_ids.contains(&message.id) => Ok((Change::default(), false)),
            state if state.queue.len() >= MOST_QUEUED => Err(InputError::QueueFull),
            state => {
                let accepted = Event::Accepted { id, text: message.text.clone() };
                let change = Change::of([Record::Queued(message)]).synced(true).telling(accepted);
                Ok((change.and(close_card(state, Outcome::Withdrawn, String::new())), true))
            }
        };
        let is_new = conversation.commit_if(queue).await?;
        self.kit.changed(&conversation.owner(), "conversation", &conversation.id);
        self.wake(conversation);
        Ok(is_new)
    }

    /// Ends the running turn, or with `message` only if it answers that. Queued messages still run.
    pub fn interrupt(self: &Arc<Self>, conversation: &Arc<Conversation>, message: Option<Value>) {
        let inner = conversation.inner();
        let is_meant = match message.map(|id| id.to_string()) {
            Some(id) => inner.state.turn.as_ref().is_some_and(|turn| turn.message == id),
            None => inner.has_runner || inner.state.turn.is_some(),
        };
        if is_meant {
            inner.cancel.cancel();
        }
        drop(inner);
        self.wake(conversation);
    }

    /// Settles a card, in whichever of `person`'s conversations it is.
    pub async fn decide(self: &Arc<Self>, person: &str, card: &str, decision: Decision) -> Result<Outcome, InputError> {
        let id = card.split('-').next().unwrap_or_default();
        let conversation = self.open(person, id).await?;
        let actor = Actor { person, conversation: conversation.as_ref().map_or("", |conversation| &conversation.id) };
        let result = match &conversation {
            Some(conversation) => self.settle_card(conversation, actor, card.to_owned(), decision).await,
            None => Err(InputError::NoCard),
        };
        if let Err(error @ (InputError::NoCard | InputError::WrongFingerprint)) = &result {
            self.refused(Kind::Violation, actor, say!("a decision on card {card} was refused: {error}", card, error))
                .await;
        }
        if let Some(conversation) = &conversation {
            self.wake(conversation);
            self.release(conversation).await;
        }
        result
    }

    async fn settle_card(
        &self,
        conversation: &Arc<Conversation>,
        actor: Actor<'_>,
        card: String,
        decision: Decision,
    ) -> Result<Outcome, InputError> {
        let always = matches!(decision, Decision::Verdict { always: true, .. });
        let secret = if let Decision::Verdict { secret, .. } = &decision { secret.clone() } else { None };
        let decision = match decision {
            Decision::Answer(answer) => Decision::Answer(self.scrub(answer)),
            verdict => verdict,
        };
        let (asked, outcome) = conversation.commit_if(move |inner| judge(inner, &card, decision)).await?;
        secret
            .into_iter()
            .filter(|_| outcome == Outcome::Approved && asked.card.secret.is_some())
            .for_each(|secret| self.offer_proxy_password(secret));
        let Card { summary, card, fingerprint, .. } = asked.card;
        let text =
            say!("{outcome}: {summary} (card {card}, fingerprint {fingerprint})", outcome, summary, card, fingerprint);
        self.audit.record(Kind::Decision, actor, text).await;
        if let Some(scope) = asked.scope.filter(|_| always && outcome == Outcome::Approved) {
            let grant = self
                .kit
                .grants
                .give(actor.person, Holder::Person(actor.person.to_owned()), scope, clock::now())
                .await?;
            self.audit
                .record(
                    Kind::Decision,
                    actor,
                    say!("Granted {id}: {scope}", id = grant.id, scope = grant.scope.describe()),
                )
                .await;
            self.kit.changed(actor.person, "settings", "");
        }
        Ok(outcome)
    }

    /// Chooses the profile for later turns.
    pub async fn choose_profile(&self, conversation: &Arc<Conversation>, name: &str) -> Result<(), InputError> {
        let profile = self.models.profile(&self.config(), Some(name))?;
        let choose = |inner: &Inner| match inner.cleared {
            true => Err(InputError::Cleared),
            false => Ok((Change::of([Record::Profile(Some(profile.name))]), ())),
        };
        conversation.commit_if(choose).await
    }

    /// Asks for a compaction now. The receiver gets a sentence on how it went.
    pub fn compact(
        self: &Arc<Self>,
        conversation: &Arc<Conversation>,
    ) -> Result<oneshot::Receiver<Phrase>, InputError> {
        let mut inner = conversation.inner();
        if inner.state.turn.is_some() || !inner.state.queue.is_empty() || inner.compaction.is_some() {
            return Err(InputError::Busy);
        }
        let (sender, receiver) = oneshot::channel();
        inner.compaction = Some(sender);
        drop(inner);
        self.wake(conversation);
        Ok(receiver)
    }
}
