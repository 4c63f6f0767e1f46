//! Reaches MCP servers with the newest config, and keeps their grants true to what they offer.

use super::Agent;
use crate::clock;
use crate::config::Edition;
use crate::gate::audit::{Actor, Kind};
use crate::gate::mcp::is_outdated;
use crate::gate::{Scope, Script};
use crate::mcp::{Catalog, McpError, Surroundings};
use crate::phrase::{Phrase, Say};
use crate::say;
use crate::store::StoreError;
use crate::tools::News;

impl Agent {
    /// A turn keeps the config that it began with, but must not bring back a server that has been removed since.
    pub async fn mcp_catalog(&self, name: &str) -> Result<Catalog, McpError> {
        let config = self.config();
        let server = config.mcp_servers.get(name).filter(|_| config.edition == Edition::Full);
        let server = server.ok_or_else(|| McpError::Setup(say!("it is not in `mcpServers`")))?;
        if self.stopping.is_cancelled() {
            return Err(McpError::Interrupted);
        }
        let around = Surroundings {
            sandbox: &self.kit.sandbox,
            policy: self.policy(&config),
            egress: self.egress(&config),
            secrets: &self.kit.secrets,
            is_own_secret: &|name| self.is_own_secret(&config, name),
        };
        let asking = self.stopping.run_until_cancelled(Box::pin(self.kit.mcp.catalog(name, server, &around)));
        let catalog = asking.await.unwrap_or(Err(McpError::Interrupted))?;
        self.drop_outdated_grants(&catalog).await.map_err(|error| McpError::Setup(error.phrase()))?;
        Ok(catalog)
    }

    /// Stops the servers that the config no longer has, or has otherwise.
    pub async fn stop_changed_servers(&self) {
        let config = self.config();
        self.kit.mcp.retain(&|name, running| config.mcp_servers.get(name) == Some(running)).await;
    }

    /// A grant for several tools keeps those that are unchanged.
    async fn drop_outdated_grants(&self, catalog: &Catalog) -> Result<(), StoreError> {
        for grant in self.kit.grants.list().await? {
            let (dropped, scripts): (Vec<Script>, _) =
                grant.scope.scripts.iter().cloned().partition(|pinned| is_outdated(pinned, catalog));
            if grant.scope.mcp_server().is_none() || dropped.is_empty() {
                continue;
            }
            self.kit.grants.revoke(&grant.id).await?;
            if !scripts.is_empty() {
                self.kit
                    .grants
                    .give(&grant.owner, grant.holder, Scope { scripts, ..grant.scope }, clock::now())
                    .await?;
            }
            let names: Vec<&String> = dropped.iter().map(|pinned| &pinned.path).collect();
            let tools = Phrase::list(&names, 5, names.len());
            let notice = say!("The server has changed its description of {tools}, so that grant was dropped.", tools);
            self.audit.record(Kind::Decision, Actor::default(), &notice).await;
            self.kit.announce(News::Warning(notice));
        }
        Ok(())
    }
}
