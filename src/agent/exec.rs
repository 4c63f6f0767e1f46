//! A call that the owner typed, run exactly as the agent's would be: confined, recorded and undoable.

use std::sync::Arc;

use serde_json::Value;
use tokio::sync::mpsc::UnboundedSender;
use tokio_util::sync::CancellationToken;

use super::Agent;
use super::clearance::Denied;
use super::conversation::{Conversation, Delivery};
use super::pace::Pacer;
use super::run::{Run, Unapproved};
use crate::clock;
use crate::gate::audit::Kind;
use crate::gate::{Grant, Holder};
use crate::protocol::Event;
use crate::say;
use crate::tools::{Output, ToolError, needs};

/// Who typed a call, and where.
#[derive(Clone, Copy)]
pub struct Typist<'a> {
    pub person: &'a str,
    /// The conversation whose `/undo` takes it back.
    pub conversation: Option<&'a str>,
}

impl Run {
    fn for_typist(agent: &Arc<Agent>, typist: Typist, cancel: CancellationToken) -> Self {
        let mut run = Self::for_person(agent, &Conversation::new(typist.person, None, cancel));
        (run.caller.unapproved, run.caller.confinement.split_errors) = (Unapproved::Runs, true);
        run.caller.undone_in = typist.conversation.unwrap_or_default().to_owned();
        run
    }

    async fn typed(&self, tool: &str, arguments: Value) -> Output {
        let work = async {
            self.perform(
                "typed",
                &self.caller.tools.parse(tool, &self.agent.kit.secrets.mask(arguments.to_string()))?,
                None,
                usize::MAX,
            )
            .await
        };
        work.await.unwrap_or_else(|denied| match denied {
            Denied::Tool(error) => Output::failed(error),
            Denied::Halt(halt) => Output::failed(halt),
        })
    }
}

impl Agent {
    pub async fn call(self: &Arc<Self>, typist: Typist<'_>, tool: &str, arguments: Value) -> Output {
        Run::for_typist(self, typist, self.stopping.child_token()).typed(tool, arguments).await
    }

    /// `arguments` are those of `run_command`. Its output, which the executor caps, goes to `lines`.
    pub async fn exec(
        self: &Arc<Self>,
        person: &str,
        arguments: Value,
        cancel: CancellationToken,
        lines: UnboundedSender<Arc<Event>>,
    ) -> Output {
        let run = Run::for_typist(self, Typist { person, conversation: None }, cancel);
        let mut events = run.conversation.follow().deliveries;
        let forward = |delivery| match delivery {
            Delivery::Event(event) if matches!(*event, Event::Line { .. }) => drop(lines.send(event)),
            _ => {}
        };
        let work = run.typed("run_command", arguments);
        tokio::pin!(work);
        let output = loop {
            tokio::select! {
                biased;
                Some(delivery) = events.recv() => forward(delivery),
                output = &mut work => break output,
            }
        };
        std::iter::from_fn(|| events.try_recv().ok()).for_each(forward);
        output
    }

    /// Replaces a prompt file with what its owner typed, as a change that can be undone.
    pub async fn write_prompt(self: &Arc<Self>, person: &str, name: &str, content: String) -> Result<(), ToolError> {
        let run = Run::for_typist(self, Typist { person, conversation: None }, self.stopping.child_token());
        let cause = run.new_cause();
        self.kit.workspace.note(run.origin(&cause, "prompt".into())).await?;
        self.kit.write_prompt(person, name, self.kit.secrets.mask(content), &cause).await
    }

    /// Gives a job one more thing that it needs.
    pub async fn grant(self: &Arc<Self>, person: &str, memo: &str, need: &str) -> Result<Grant, ToolError> {
        let (owner, id) = (person.to_owned(), memo.to_owned());
        let memo = self.kit.with_memos(move |memos| memos.get(&owner, &id)).await?;
        let run = Run::for_typist(self, Typist { person, conversation: None }, self.stopping.child_token());
        let (cause, pacer) = (run.new_cause(), Pacer::new(&run, ""));
        let (context, holder) = (run.context(&cause, &pacer, usize::MAX), Holder::job(&memo));
        let grant =
            self.kit.grants.give(person, holder.clone(), needs::checked(need, &context).await?, clock::now()).await?;
        if let Some(check) = needs::pin_check(&memo.spec.work, &self.kit.grants.held_by(&holder).await?, &context).await
        {
            self.kit.grants.give(person, holder, check, clock::now()).await?;
        }
        self.audit
            .record(
                Kind::Decision,
                run.actor(),
                say!(
                    "Granted {id} to “{title}”: {scope}",
                    id = grant.id,
                    title = memo.spec.title,
                    scope = grant.scope.describe()
                ),
            )
            .await;
        Ok(grant)
    }
}
