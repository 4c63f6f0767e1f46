//! What a tool may ask of the run that calls it.

use super::run::Run;
use crate::tools::{Host, Pending, Said, ToolError};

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
            .map_err(|error| ToolError::Refused(error.to_string()))
    }

    fn is_own_secret(&self, name: &str) -> bool {
        name.starts_with("AIBOX_")
            || self.agent.models.profiles(&self.config).iter().any(|profile| profile.key_env.as_deref() == Some(name))
    }

    fn start_afresh(&self) {
        self.conversation.inner().afresh = true;
    }
}
