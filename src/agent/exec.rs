//! A command that the owner typed, run exactly as the agent's would be.

use std::sync::Arc;

use serde_json::Value;
use tokio::sync::mpsc::UnboundedSender;
use tokio_util::sync::CancellationToken;

use super::Agent;
use super::clearance::Denied;
use super::conversation::{Conversation, Delivery};
use super::run::{Run, Unapproved};
use crate::protocol::Event;
use crate::tools::{Output, Toolset};

impl Agent {
    /// `arguments` are those of `run_command`. Its output, which the executor caps, goes to `lines`.
    pub async fn exec(
        self: &Arc<Self>,
        person: &str,
        arguments: Value,
        cancel: CancellationToken,
        lines: UnboundedSender<Arc<Event>>,
    ) -> Output {
        let conversation = Conversation::new(person, None, cancel);
        let mut run = Run::for_person(self, &conversation);
        (run.caller.unapproved, run.caller.confinement.split_errors) = (Unapproved::Runs, true);
        let mut events = conversation.follow().deliveries;
        let forward = |delivery| match delivery {
            Delivery::Event(event) if matches!(*event, Event::Line { .. }) => drop(lines.send(event)),
            _ => {}
        };
        let work = async {
            run.perform("exec", &Toolset::Person.parse("run_command", &arguments.to_string())?, None, usize::MAX).await
        };
        tokio::pin!(work);
        let outcome = loop {
            tokio::select! {
                biased;
                Some(delivery) = events.recv() => forward(delivery),
                outcome = &mut work => break outcome,
            }
        };
        std::iter::from_fn(|| events.try_recv().ok()).for_each(forward);
        outcome.unwrap_or_else(|denied| match denied {
            Denied::Tool(error) => Output::failed(error),
            Denied::Halt(halt) => Output::failed(halt),
        })
    }
}
