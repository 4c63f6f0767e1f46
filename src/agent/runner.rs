//! The task that works through a conversation. Every turn gets exactly one ending here.

use std::panic::AssertUnwindSafe;
use std::sync::Arc;

use futures_util::FutureExt;
use tokio::sync::oneshot;

use super::Agent;
use super::conversation::{Change, Conversation, Inner};
use super::inputs::close_card;
use super::record::Record;
use super::run::{Failure, Halt, Run};
use crate::gate::audit::Kind;
use crate::phrase::Phrase;
use crate::protocol::{Event, Outcome};
use crate::say;

enum Work {
    Turn,
    Compaction(oneshot::Sender<Phrase>),
}

impl Agent {
    /// Starts a runner, if there is work and none.
    pub(super) fn wake(self: &Arc<Self>, conversation: &Arc<Conversation>) {
        let mut inner = conversation.inner();
        if inner.has_runner {
            return;
        }
        let Some(mut work) = self.next_work(&mut inner) else { return };
        let (agent, conversation) = (self.clone(), conversation.clone());
        self.tasks.spawn(async move {
            loop {
                let run = Run::for_person(&agent, &conversation);
                match work {
                    Work::Turn => run.take_turn().await,
                    Work::Compaction(asker) => {
                        let said = guarded(run.compact_on_request())
                            .await
                            .unwrap_or_else(|halt| say!("Nothing was compacted: {why}", why = run.explain(&halt)));
                        conversation.inner().cancel = agent.stopping.child_token();
                        let _ = asker.send(said);
                    }
                }
                let is_idle = conversation.read(|state| state.turn.is_none() && state.queue.is_empty());
                if is_idle && std::mem::take(&mut conversation.inner().afresh) {
                    agent.move_followers(&conversation);
                }
                let Some(next) = agent.next_work(&mut conversation.inner()) else { break };
                work = next;
            }
            conversation.rested.notify_waiters();
            agent.unload_if_idle(&conversation).await;
        });
    }

    fn next_work(&self, inner: &mut Inner) -> Option<Work> {
        let state = &inner.state;
        let work = match &state.turn {
            _ if self.stopping.is_cancelled() => None,
            Some(_) => (state.open_card().is_none() || inner.cancel.is_cancelled()).then_some(Work::Turn),
            None if inner.cleared => None,
            None => inner.compaction.take().map(Work::Compaction).or((!state.queue.is_empty()).then_some(Work::Turn)),
        };
        inner.has_runner = work.is_some();
        if work.is_none() {
            // Whoever still waits for a compaction learns that none will come.
            inner.compaction = None;
        }
        if work.is_none() && inner.cancel.is_cancelled() {
            // An interrupt that came as the last turn ended is not for the next.
            inner.cancel = self.stopping.child_token();
        }
        work
    }

    /// Ends a turn that was running when the process died. One that stood at a card goes on from there.
    pub(super) async fn end_cut_turn(self: &Arc<Self>, conversation: &Arc<Conversation>) {
        if conversation.read(|state| {
            state.turn.as_ref().is_some_and(|turn| turn.card.as_ref().is_none_or(|asked| asked.call.is_empty()))
        }) {
            let run = Run::for_person(self, conversation);
            let unknown = conversation.read(|state| {
                let begun = state.turn.iter().flat_map(|turn| &turn.calls);
                begun
                    .filter(|note| state.pending.iter().any(|call| call.id == note.call))
                    .map(|note| note.summary.clone())
                    .collect::<Vec<_>>()
            });
            let mut text =
                vec![say!("aibox stopped in the middle of this turn. Your message is kept; say so to go on.")];
            for summary in unknown {
                self.audit.record(Kind::Call, run.actor(), say!("outcome unknown: {summary}", summary)).await;
                text.push(say!("Outcome unknown: {summary}", summary));
            }
            if conversation.read(|state| state.turn.iter().flat_map(|turn| &turn.calls).any(|note| note.writes)) {
                // This ends the cut call's change, so that nothing done from now on is taken for a part of it.
                let taken = self.kit.workspace.lease().await.checkpoints(|store| store.take()).await;
                run.note_outside(&run.turn).await;
                text.extend(taken.err().map(|error| say!("({error})", error)));
            }
            run.end(Err(Failure::new("restarted", Phrase::sentences(text)))).await;
        }
    }
}

/// A panic costs the work that it happened in, and nothing else.
pub(super) async fn guarded<T>(work: impl Future<Output = Result<T, Halt>>) -> Result<T, Halt> {
    let bug = |_| Err(Halt::failed("internal", say!("aibox hit a bug of its own; its log has the details")));
    AssertUnwindSafe(work).catch_unwind().await.unwrap_or_else(bug)
}

impl Run {
    async fn take_turn(&self) {
        let turn = async {
            let profile = self.profile();
            if self.conversation.read(|state| state.turn.is_none()) {
                self.start(profile.as_ref().ok()).await?;
            }
            self.converse(&profile?).await
        };
        match guarded(turn).await {
            Ok(answer) => self.end(Ok(answer)).await,
            Err(Halt::Failed(failure)) => self.end(Err(failure)).await,
            Err(Halt::Parked) => {}
        }
    }

    async fn end(&self, mut outcome: Result<String, Failure>) {
        if let Some(change) = self.conversation.read(|state| state.turn.as_ref()?.plan.clone()) {
            let said = self.roll_back_cut_plan(&change).await;
            outcome = outcome.map_err(|failure| Failure { text: Phrase::sentences([&failure.text, &said]), ..failure });
        }
        let withdrawn = self.conversation.read(|state| {
            state.turn.as_ref()?.card.clone().filter(|asked| matches!(asked.outcome, None | Some(Outcome::Withdrawn)))
        });
        if let Some(asked) = withdrawn {
            self.agent
                .audit
                .record(Kind::Card, self.actor(), say!("{card} was withdrawn", card = asked.card.card))
                .await;
        }
        let mut receipt = self.receipt().await;
        if let Some((answer, profile)) =
            outcome.as_ref().ok().zip(self.profile().ok().filter(|profile| profile.second_look))
        {
            self.second_look(&profile, answer, &mut receipt).await;
        }
        let error = outcome.as_ref().err().map(|failure| failure.text.clone());
        let ended = Record::Ended { error, receipt: receipt.summary.clone(), undo: receipt.undo.clone() };
        let receipt = receipt.for_clients();
        let failed = |Failure { code, text }| Event::Error {
            content: text,
            code: code.to_owned(),
            id: None,
            receipt: Some(receipt.clone()),
        };
        let event = outcome.map_or_else(&failed, |content| Event::Complete { content, receipt: receipt.clone() });

        self.conversation.inner().lacked.clear();
        // Interrupts from here on are for the next turn.
        self.conversation.inner().cancel = self.agent.stopping.child_token();
        let ending = |state: &_, ended, event| {
            close_card(state, Outcome::Withdrawn, String::new()).and(Change::of([ended]).synced(true).telling(event))
        };
        let record = ended.clone();
        let stored = self.conversation.commit_if(move |inner| Ok((ending(&inner.state, record, event), ()))).await;
        if let Err(error) = stored.map_err(|error: crate::store::StoreError| Failure::from(error)) {
            tracing::error!("{}", error.text);
            let change = self.conversation.read(|state| ending(state, ended, failed(error)));
            self.conversation.apply(change);
        }
        self.agent.kit.changed(&self.caller.owner, "usage", "");
    }
}
