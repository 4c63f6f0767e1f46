//! A conversation as its records leave it. Pure: replaying a journal gives the same state as living it.
//!
//! Any record may be missing after damage, so each is applied as far as it makes sense. Whatever
//! happens, every call in the history has its result.

use std::collections::{BTreeMap, HashSet, VecDeque};
use std::sync::Arc;

use super::record::{CallNote, Prefix, Queued, Record, Spend};
use crate::gate::{Scope, links};
use crate::llm::{Message, ToolCall, ToolResult};
use crate::protocol::{Card, Outcome};

/// How many message ids are remembered, so that a repeat is not run again.
const IDS_KEPT: usize = 1024;
const LINKS_KEPT: usize = 20_000;

#[derive(Default)]
pub struct State {
    pub owner: String,
    pub prefix: Option<Arc<Prefix>>,
    /// Shared with the request in flight.
    pub messages: Arc<Vec<Message>>,
    /// The position of the newest message that a person sent.
    pub request_at: usize,
    /// So many messages, with the prefix, came to so many tokens by the provider's count.
    pub counted: Option<(usize, u64)>,
    /// The calls of the newest reply that have no result yet.
    pub pending: Vec<ToolCall>,
    pub profile: Option<String>,
    pub queue: VecDeque<Queued>,
    pub seen_ids: VecDeque<String>,
    pub notices: Vec<String>,
    pub marked: bool,
    /// The keys of the URLs that a person typed, and that a page linked to.
    pub typed: HashSet<u128>,
    pub links: HashSet<u128>,
    /// The connections that were approved here.
    pub permits: Vec<Scope>,
    pub turn: Option<Turn>,
    /// By day and profile.
    pub spending: BTreeMap<(String, String), Spend>,
}

#[derive(Default, Clone)]
pub struct Turn {
    pub id: String,
    /// The id, as JSON, of the message that it answers.
    pub message: String,
    /// The profile that was chosen when it began.
    pub profile: Option<String>,
    pub replies: usize,
    pub calls: Vec<CallNote>,
    pub spend: Spend,
    /// The profile and model of the newest reply.
    pub answered_by: Option<(String, String)>,
    /// From when it is shown until its call begins or has a result.
    pub card: Option<Asked>,
    pub plan: Option<String>,
}

#[derive(Clone)]
pub struct Asked {
    /// Empty for a connection that a running command is holding.
    pub call: String,
    pub card: Card,
    pub scope: Option<Scope>,
    pub outcome: Option<Outcome>,
    pub answer: String,
}

impl State {
    /// The card that waits for a person.
    pub fn open_card(&self) -> Option<&Asked> {
        self.turn.as_ref()?.card.as_ref().filter(|asked| asked.outcome.is_none())
    }

    pub fn apply(&mut self, record: Record) {
        match record {
            Record::Opened { owner } => self.owner = owner,
            Record::Queued(message) => {
                self.seen_ids.push_back(message.id.clone());
                self.seen_ids.drain(..self.seen_ids.len().saturating_sub(IDS_KEPT));
                self.typed.extend(links::typed(&message.text).map(|url| links::key(&url)));
                self.queue.push_back(message);
            }
            Record::Prefix(prefix) => self.prefix = Some(Arc::new(prefix)),
            Record::Started { turn, message, note, shortened } => self.start(turn, &message, note, shortened),
            Record::Replied { reply, profile, model, tokens } => {
                self.close_calls();
                self.pending.clone_from(&reply.calls);
                self.push(Message::Assistant(reply));
                self.counted = tokens.map(|tokens| (self.messages.len(), tokens)).or(self.counted);
                self.in_turn(|turn| (turn.replies, turn.answered_by) = (turn.replies + 1, Some((profile, model))));
            }
            Record::Spent { day, profile, spend } => {
                *self.spending.entry((day, profile)).or_default() += spend;
                self.in_turn(|turn| turn.spend += spend);
            }
            Record::Asked { call, card, scope } => {
                self.in_turn(|turn| {
                    turn.card = Some(Asked { call, card, scope, outcome: None, answer: String::new() })
                });
            }
            Record::Decided { outcome, answer } => {
                if let Some(asked) = self.turn.as_mut().and_then(|turn| turn.card.as_mut()) {
                    (asked.outcome, asked.answer) = (Some(outcome), answer);
                    self.permits.extend(
                        asked.scope.clone().filter(|scope| outcome == Outcome::Approved && scope.is_connection()),
                    );
                }
            }
            Record::Began(note) | Record::Finished(note) => self.in_turn(|turn| turn.note(note)),
            Record::Result(result) => self.answer(result),
            Record::PlanBegan { change } => self.in_turn(|turn| turn.plan = Some(change)),
            Record::PlanEnded => self.in_turn(|turn| turn.plan = None),
            Record::Ended { .. } => {
                self.close_calls();
                self.turn = None;
            }
            Record::Compacted { summary, kept } => self.compact(summary, kept as usize),
            Record::Notice(notice) => self.notices.push(notice),
            Record::Links(keys) => {
                if self.links.len() > LINKS_KEPT {
                    self.links.clear();
                }
                self.links.extend(keys);
            }
            Record::Undone { .. } => {}
            Record::Marked => self.marked = true,
            Record::Profile(profile) => self.profile = profile,
        }
    }

    fn in_turn(&mut self, change: impl FnOnce(&mut Turn)) {
        self.turn.as_mut().map(change);
    }

    fn push(&mut self, message: Message) {
        Arc::make_mut(&mut self.messages).push(message);
    }

    fn start(&mut self, id: String, message: &str, note: String, shortened: Option<String>) {
        self.close_calls();
        let at = self.queue.iter().position(|queued| queued.id == message);
        // Messages start in order, so any before this one lost the record of their start.
        let queued = at.and_then(|at| self.queue.drain(..=at).next_back());
        let text = shortened
            .or(queued.map(|queued| queued.text))
            .unwrap_or_else(|| "(this message was damaged on disk)".into());
        self.request_at = self.messages.len();
        self.push(Message::User(note + &text));
        self.notices.clear();
        self.turn = Some(Turn { id, message: message.to_owned(), profile: self.profile.clone(), ..Turn::default() });
    }

    fn answer(&mut self, result: ToolResult) {
        let Some(at) = self.pending.iter().position(|call| call.id == result.call) else { return };
        self.pending.remove(at);
        self.in_turn(|turn| drop(turn.card.take_if(|asked| asked.call == result.call)));
        self.push(Message::Result(result));
    }

    /// Gives a result to each call that was cut short.
    fn close_calls(&mut self) {
        for call in self.pending.clone() {
            let began = self.turn.iter().flat_map(|turn| &turn.calls).any(|note| note.call == call.id);
            let text = match began {
                true => {
                    "Outcome unknown: this call began, but the turn ended before its result. Check before repeating it."
                }
                false => "Not run: the turn ended first.",
            };
            self.answer(ToolResult { call: call.id, text: text.into(), ok: false });
        }
    }

    fn compact(&mut self, summary: String, kept: usize) {
        self.close_calls();
        let mut old = Arc::unwrap_or_clone(std::mem::take(&mut self.messages));
        let from = (old.len().saturating_sub(kept)..old.len())
            .find(|&at| !matches!(old[at], Message::Result(_)))
            .unwrap_or(old.len());
        let mut new = vec![Message::User(summary)];
        if self.request_at < from && self.turn.is_some() {
            new.push(old[self.request_at].clone());
        }
        self.request_at = if self.request_at < from { new.len() - 1 } else { self.request_at - from + 1 };
        new.extend(old.drain(from..));
        for message in &mut new {
            // Sealed reasoning is bound to everything before it, which has just changed.
            if let Message::Assistant(reply) = message {
                reply.sealed = None;
            }
        }
        (self.messages, self.counted) = (Arc::new(new), None);
    }
}

impl Turn {
    fn note(&mut self, note: CallNote) {
        self.card.take_if(|asked| asked.call == note.call);
        // After a compaction a model may use an id again.
        match self.calls.iter_mut().rfind(|known| known.call == note.call && !known.finished) {
            Some(known) => *known = note,
            None => self.calls.push(note),
        }
    }
}
