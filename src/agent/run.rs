//! The turn loop: ask the model, run its calls, repeat. People, sub-agents and jobs all use it.

use std::collections::HashMap;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::{Arc, Mutex};

use futures_util::future::{BoxFuture, join_all};
use tokio_util::sync::CancellationToken;

use super::Agent;
use super::conversation::{Change, Conversation};
use super::record::{Prefix, Record};
use crate::config::Config;
use crate::gate::Holder;
use crate::gate::audit::Actor;
use crate::llm::{ModelError, Profile, Stop, ToolCall, estimate_tokens};
use crate::lock;
use crate::phrase::{Phrase, Say};
use crate::protocol::Event;
use crate::say;
use crate::secret::random_hex;
use crate::store::{StoreError, off_thread};
use crate::tools::{Confinement, CreateSubagent, Output, Role, Toolset};

const MOST_REPLIES: usize = 50;
const MOST_REPEATS: usize = 5;
const LARGEST_PAGE: usize = 24 << 10;

/// Why the loop stopped without an answer.
#[derive(Debug, thiserror::Error)]
#[error("{}", self.phrase())]
pub enum Halt {
    Parked,
    Failed(Failure),
}

impl Say for Halt {
    fn phrase(&self) -> Phrase {
        match self {
            Self::Parked => say!("a card waits for a decision"),
            Self::Failed(failure) => failure.text.clone(),
        }
    }
}

#[derive(Debug)]
pub struct Failure {
    pub code: &'static str,
    pub text: Phrase,
}

impl Failure {
    pub fn new(code: &'static str, text: impl Say) -> Self {
        Self { code, text: text.phrase() }
    }
}

impl Halt {
    pub fn failed(code: &'static str, text: impl Say) -> Self {
        Self::Failed(Failure::new(code, text))
    }
}

impl From<StoreError> for Failure {
    fn from(error: StoreError) -> Self {
        Self::new("storage", error)
    }
}

impl From<StoreError> for Halt {
    fn from(error: StoreError) -> Self {
        Self::Failed(error.into())
    }
}

impl From<ModelError> for Halt {
    fn from(error: ModelError) -> Self {
        Self::failed(error.kind.code(), error)
    }
}

/// Logs `details`, and returns what a client of the open edition may read instead.
pub fn withhold(details: &Phrase) -> Phrase {
    // The digit keeps a recurring failure recognisable as the same one.
    let reference = format!("0{}", random_hex::<4>());
    tracing::warn!("reference {reference}: {details}");
    say!("Something went wrong. Reference: {reference}", reference)
}

/// What happens to a call that needs approval and has no grant.
#[derive(Clone, Copy, PartialEq)]
pub enum Unapproved {
    Asks,
    Fails,
    /// The owner typed it.
    Runs,
}

/// On whose behalf a run acts, and with what.
#[derive(Clone)]
pub struct Caller {
    pub owner: String,
    pub holder: Holder,
    pub tools: Toolset,
    pub unapproved: Unapproved,
    pub confinement: Confinement,
    /// The conversation whose `/undo` reverses its changes, if any.
    pub undone_in: String,
}

pub struct Run {
    pub agent: Arc<Agent>,
    pub conversation: Arc<Conversation>,
    /// Where spending and calls are booked: for a sub-agent, its parent's conversation.
    pub root: Arc<Conversation>,
    pub config: Arc<Config>,
    pub caller: Caller,
    pub turn: String,
    pub cancel: CancellationToken,
    /// How often each call, with its result, has been seen.
    repeats: Mutex<HashMap<u64, usize>>,
}

impl Run {
    pub fn for_person(agent: &Arc<Agent>, conversation: &Arc<Conversation>) -> Self {
        let (config, owner) = (agent.config(), conversation.owner());
        let secrets =
            config.sandbox.secrets.iter().filter(|name| !agent.is_own_secret(&config, name)).cloned().collect();
        let confinement = Confinement { policy: agent.policy(&config), read_only: false, split_errors: false, secrets };
        let undone_in = if conversation.has_journal() { conversation.id.clone() } else { String::new() };
        let (holder, edition) = (Holder::Person(owner.clone()), config.edition);
        let inner = conversation.inner();
        Self {
            agent: agent.clone(),
            conversation: conversation.clone(),
            root: conversation.clone(),
            config,
            caller: Caller {
                owner,
                holder,
                tools: Toolset { role: Role::Person, edition },
                unapproved: Unapproved::Asks,
                confinement,
                undone_in,
            },
            turn: inner.state.turn.as_ref().map_or_else(random_hex::<4>, |turn| turn.id.clone()),
            cancel: inner.cancel.clone(),
            repeats: Mutex::default(),
        }
    }

    /// A run in a fresh context that shares this one's turn, gate, budget and cancellation.
    pub fn child(&self) -> Self {
        Self {
            agent: self.agent.clone(),
            conversation: Conversation::new(&self.caller.owner, None, self.cancel.clone()),
            root: self.root.clone(),
            config: self.config.clone(),
            caller: Caller {
                tools: self.caller.tools.of(Role::Subagent),
                unapproved: Unapproved::Fails,
                ..self.caller.clone()
            },
            turn: self.turn.clone(),
            cancel: self.cancel.clone(),
            repeats: Mutex::default(),
        }
    }

    pub fn actor(&self) -> Actor<'_> {
        Actor { person: &self.caller.owner, conversation: &self.root.id }
    }

    pub fn profile(&self) -> Result<Profile, ModelError> {
        let name =
            self.conversation.read(|state| state.turn.as_ref().map_or(&state.profile, |turn| &turn.profile).clone());
        self.agent.models.profile(&self.config, name.as_deref())
    }

    pub fn context_tokens(&self, profile: &Profile) -> u32 {
        lock(&self.agent.learned_limits)
            .get(&profile.name)
            .map_or(profile.context_tokens, |&real| real.min(profile.context_tokens))
    }

    /// The bytes of one result that the model sees: a quarter of its context, even if each is a token.
    pub fn page(&self, profile: &Profile) -> usize {
        (self.context_tokens(profile) as usize / 4).clamp(1024, LARGEST_PAGE)
    }

    /// Why something stopped, for a place where the open edition cannot tell it from other text.
    pub fn explain(&self, halt: &Halt) -> Phrase {
        if self.config.edition == crate::config::Edition::Open { withhold(&halt.phrase()) } else { halt.phrase() }
    }

    pub fn interrupted(&self) -> Halt {
        match self.agent.stopping.is_cancelled() {
            true => Halt::failed("shutdown", say!("aibox was shut down during this turn.")),
            false => Halt::failed("interrupted", say!("Interrupted.")),
        }
    }

    /// Gives up on `work` when the run is cancelled.
    pub async fn unless_cancelled<T>(&self, work: impl Future<Output = T>) -> Result<T, Halt> {
        self.cancel.run_until_cancelled(work).await.ok_or_else(|| self.interrupted())
    }

    pub async fn fresh_prefix(&self, profile: &Profile) -> Result<Prefix, StoreError> {
        let prompts = self.agent.kit.prompts.clone();
        let system = self.agent.kit.secrets.mask(off_thread(move || prompts.system()).await?);
        self.agent.note_setting("prompts", system.as_bytes()).await;
        Ok(Prefix { system, tools: self.advertised(self.context_tokens(profile)).await })
    }

    /// Moves the next queued message into the history, with what the model should know beside it.
    pub async fn start(&self, profile: Option<&Profile>) -> Result<(), Halt> {
        let Some(message) = self.conversation.read(|state| state.queue.front().cloned()) else { return Ok(()) };
        let room = profile.map_or(u32::MAX, |profile| self.context_tokens(profile)) as usize / 2;
        let (note, is_outside) = self.notes(&message.text, room).await;
        let shortened = match estimate_tokens(&message.text) as usize > room {
            true => Some(self.agent.kit.outputs.shorten(&self.root.id, message.text, room).await),
            false => None,
        };
        let id = serde_json::from_str::<serde_json::Value>(&message.id).unwrap_or_default();
        let started = Record::Started { turn: self.turn.clone(), message: message.id, note, shortened };
        let change = || {
            Change::of(is_outside.then_some(Record::Marked).into_iter().chain([started.clone()]))
                .telling(Event::TurnStarted { id: id.clone() })
        };
        let stored = self.conversation.commit(change()).await;
        // Else the message would stay queued, and fail again for ever.
        Ok(stored.inspect_err(|_| self.conversation.apply(change()))?)
    }

    /// Goes on from wherever the turn stands, until the model answers without a call.
    pub fn converse<'a>(&'a self, profile: &'a Profile) -> BoxFuture<'a, Result<String, Halt>> {
        let turn = async move {
            loop {
                self.run_pending_calls(profile).await?;
                let (text, stop) = self.reply(profile).await?;
                if let Some(text) = text {
                    return self.accept(text, stop);
                }
            }
        };
        Box::pin(async move {
            let outcome = turn.await;
            self.settle_skills(&outcome).await;
            outcome
        })
    }

    /// Adds the model's next reply to the history. Returns its text if it made no call.
    pub async fn reply(&self, profile: &Profile) -> Result<(Option<String>, Stop), Halt> {
        if self.conversation.read(|state| state.turn.as_ref().is_some_and(|turn| turn.replies >= MOST_REPLIES)) {
            let text = say!(
                "Stopped at the step limit of {most} model calls in one turn. Say so to go on.",
                most = MOST_REPLIES
            );
            return Err(Halt::failed("step_limit", text));
        }
        let mut answer = self.ask_within_context(profile).await?;
        self.agent.scrub_reply(&mut answer.reply);
        let (stop, text) = (answer.stop, answer.reply.calls.is_empty().then(|| answer.reply.text.clone()));
        let cut = answer.reply.calls.last().filter(|_| stop == Stop::Length).cloned();
        let tokens = answer.usage.map(|usage| usage.total()).filter(|&total| total > 0);
        let mut change =
            Change::of([Record::Replied { reply: answer.reply, profile: answer.profile, model: answer.model, tokens }]);
        let mut repeated = Ok(());
        if let Some(call) = cut {
            let why = Output::failed(say!(
                "not run: the reply was cut off by the length limit in this call. Try a shorter one."
            ));
            change = change.and(self.refusal(&call, &why));
            repeated = self.count_repeat(&call, &why);
        }
        self.conversation.commit(change).await?;
        repeated.map(|()| (text, stop))
    }

    fn accept(&self, text: String, stop: Stop) -> Result<String, Halt> {
        let has_acted = self.conversation.read(|state| state.turn.as_ref().is_some_and(|turn| !turn.calls.is_empty()));
        match (stop, text.trim().is_empty()) {
            (Stop::Refused, true) => {
                Err(Halt::failed("refused", say!("The model or its provider declined to answer.")))
            }
            (Stop::Length, true) => {
                Err(Halt::failed("empty_answer", say!("The model used up its output limit before it answered.")))
            }
            (Stop::Done, true) if !has_acted => {
                Err(Halt::failed("empty_answer", say!("The model gave an empty answer.")))
            }
            (Stop::Length, false) => {
                self.conversation.emit(Event::info(say!("The answer was cut off by the model's length limit.")));
                Ok(text)
            }
            _ => Ok(text),
        }
    }

    /// Calls run in order, but for sub-agents that stand side by side, which run together.
    async fn run_pending_calls(&self, profile: &Profile) -> Result<(), Halt> {
        let is_subagent = |call: &&ToolCall| {
            self.caller
                .tools
                .unwrap(&call.name, &call.arguments)
                .is_ok_and(|(name, _)| CreateSubagent::is_called(&name))
        };
        let count = self.conversation.read(|state| state.pending.len());
        // Together, a reply's results take at most half the context.
        let page = (self.context_tokens(profile) as usize / 2 / count.max(1)).clamp(1024, self.page(profile));
        loop {
            if self.cancel.is_cancelled() {
                return Err(self.interrupted());
            }
            let calls: Vec<ToolCall> = self.conversation.read(|state| {
                let together = state.pending.iter().take_while(is_subagent).count();
                state.pending.iter().take(together.max(1)).cloned().collect()
            });
            if calls.is_empty() {
                return Ok(());
            }
            join_all(calls.iter().map(|call| self.answer_call(call, profile, page)))
                .await
                .into_iter()
                .collect::<Result<(), _>>()?;
        }
    }

    /// The breaker for a model that goes round in circles.
    pub fn count_repeat(&self, call: &ToolCall, output: &Output) -> Result<(), Halt> {
        let mut hasher = DefaultHasher::new();
        let arguments = self.caller.tools.unwrap(&call.name, &call.arguments).ok();
        (&call.name, arguments.as_ref().ok_or(&call.arguments), &output.text, &output.footer).hash(&mut hasher);
        if *lock(&self.repeats).entry(hasher.finish()).and_modify(|count| *count += 1).or_insert(1) < MOST_REPEATS {
            return Ok(());
        }
        let text = say!(
            "Stopped: the model repeated the same call {most} times, with the same result each time.",
            most = MOST_REPEATS
        );
        Err(Halt::failed("repeated_call", text))
    }
}
