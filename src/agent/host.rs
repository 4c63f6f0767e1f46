//! What a tool may ask of the run that calls it.

use super::doorman::Doorman;
use super::run::Run;
use crate::gate::Scope;
use crate::mcp::{Catalog, McpError};
use crate::net::Egress;
use crate::phrase::Say;
use crate::say;
use crate::tools::{Door, Host, Pending, Said, SetProxy, ToolError, Visit};

/// How many passages of past conversations a search gives the model.
const PASSAGES: usize = 5;

impl Host for Run {
    fn is_marked(&self) -> bool {
        self.root.read(|state| state.marked)
    }

    fn search_conversations<'a>(&'a self, query: &'a str) -> Pending<'a, Vec<Said>> {
        Box::pin(async move {
            Ok(self.agent.search_conversations(&self.caller.owner, query, &self.root.id, PASSAGES).await?)
        })
    }

    fn check_profile(&self, name: Option<&str>) -> Result<(), ToolError> {
        let models = &self.agent.models;
        models
            .profile(&self.config, name)
            .and_then(|profile| models.check_key(&profile))
            .map_err(|error| ToolError::Refused(error.phrase()))
    }

    fn is_own_secret(&self, name: &str) -> bool {
        self.agent.is_own_secret(&self.config, name)
    }

    fn mcp_catalog<'a>(&'a self, server: &'a str) -> Pending<'a, Catalog> {
        Box::pin(async move {
            let catalog = self.cancel.run_until_cancelled(self.agent.mcp_catalog(server)).await;
            catalog.unwrap_or(Err(McpError::Interrupted)).map_err(|error| {
                // Its own words would reach the model without marking the conversation.
                let more = (!error.words().is_empty()).then(|| say!(". Testing it on the page shows what it said"));
                ToolError::Refused(error.of(server).then(more))
            })
        })
    }

    fn follow_skill(&self, name: &str) {
        self.follow(name);
    }

    fn note_skill<'a>(&'a self, name: &'a str, succeeded: bool) -> futures_util::future::BoxFuture<'a, ()> {
        Box::pin(self.note_run(name, succeeded))
    }

    fn egress(&self) -> Egress {
        self.agent.egress(&self.config)
    }

    fn door<'a>(&'a self, visit: Visit<'a>) -> Box<dyn Door + 'a> {
        Box::new(Doorman::new(self, visit))
    }

    fn permits(&self) -> Pending<'_, Vec<Scope>> {
        Box::pin(async { Ok(Run::permits(self).await?) })
    }

    fn choose_proxy<'a>(&'a self, wanted: &'a SetProxy) -> Pending<'a, ()> {
        Box::pin(async move { Ok(self.agent.choose_proxy(wanted).await?) })
    }

    fn start_afresh(&self) {
        self.conversation.inner().afresh = true;
    }
}
