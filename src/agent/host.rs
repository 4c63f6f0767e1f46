//! What a tool may ask of the run that calls it.

use super::doorman::Doorman;
use super::run::Run;
use crate::gate::Scope;
use crate::net::Egress;
use crate::phrase::Say;
use crate::tools::{Door, Host, Pending, Said, SetProxy, ToolError, Visit};

impl Host for Run {
    fn is_marked(&self) -> bool {
        self.root.read(|state| state.marked)
    }

    fn search_conversations<'a>(&'a self, query: &'a str) -> Pending<'a, Vec<Said>> {
        Box::pin(async move { Ok(self.agent.search_conversations(&self.caller.owner, query, &self.root.id).await?) })
    }

    fn check_profile(&self, name: Option<&str>) -> Result<(), ToolError> {
        let models = &self.agent.models;
        models
            .profile(&self.config, name)
            .and_then(|profile| models.check_key(&profile))
            .map_err(|error| ToolError::Refused(error.phrase()))
    }

    fn is_own_secret(&self, name: &str) -> bool {
        let is_proxys =
            self.config.proxy.socks5.as_ref().is_some_and(|socks| socks.password_env.as_deref() == Some(name));
        is_proxys
            || name.starts_with("AIBOX_")
            || self.agent.models.profiles(&self.config).iter().any(|profile| profile.key_env.as_deref() == Some(name))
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
