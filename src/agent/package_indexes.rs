//! The hosts that one card approves together, learnt from the package managers on this box.

use std::path::Path;
use std::time::Duration;

use super::run::Run;
use crate::config::{SYSTEM_INDEXES, SandboxConfig};
use crate::gate::Scope;
use crate::gate::needs::{HOST, WRITE};
use crate::sandbox::{Capture, Launch, Policy, SandboxError, Stream, Writes, is_system_setting};
use crate::store::files;

/// Python and Node start slowly on a small Pi.
const PATIENCE: Duration = Duration::from_secs(30);
const MOST_OUTPUT: usize = 64 << 10;

impl Run {
    /// A scope for each host in `network.package_indexes`.
    pub async fn package_indexes(&self) -> Vec<Scope> {
        let mut hosts = Vec::new();
        for entry in &self.config.network.package_indexes {
            match entry.as_str() {
                SYSTEM_INDEXES => hosts.extend(self.system_indexes().await),
                _ => hosts.push(entry.clone()),
            }
        }
        // A mirror on the local network is opened by a card of its own.
        let scopes = hosts.iter().filter_map(|host| Scope::parse(&format!("{HOST}:{host}")).ok());
        let mut scopes: Vec<Scope> = scopes.filter(|scope| scope.tool == HOST).collect();
        scopes.sort_by(|a, b| a.pinned.cmp(&b.pinned));
        scopes.dedup();
        scopes
    }

    /// Asked for once, until the config is read again.
    async fn system_indexes(&self) -> Vec<String> {
        if self.can_write_system_settings().await {
            return Vec::new();
        }
        let known = crate::lock(&self.agent.system_indexes).clone();
        let urls = known.get_or_try_init(|| self.ask_package_managers()).await;
        urls.inspect_err(|error| tracing::warn!("cannot learn the package indexes: {error}"))
            .cloned()
            .unwrap_or_default()
    }

    /// Then a page could have had its own host written into them.
    async fn can_write_system_settings(&self) -> bool {
        let Ok(grants) = self.agent.kit.grants.list().await else { return true };
        let granted = grants.iter().filter(|grant| grant.scope.tool == WRITE).flat_map(|grant| &grant.scope.pinned);
        let of_servers = self.config.mcp_servers.values().flat_map(|server| &server.write);
        let configured = self.config.sandbox.write.iter().chain(of_servers).map(|folder| folder.as_path());
        configured.chain(granted.map(Path::new)).any(is_system_setting)
    }

    /// They see system folders only: no workspace, granted folder or network, and not the daemon's `PATH`.
    async fn ask_package_managers(&self) -> Result<Vec<String>, SandboxError> {
        let policy = Policy {
            home: self.agent.home.root().to_owned(),
            workspace: self.agent.home.path("empty"),
            config: SandboxConfig::default(),
            search_path: String::new(),
        };
        files::make_folder(&policy.workspace)?;
        let launch = Launch { split_errors: true, ..Launch::new(include_str!("package_indexes.sh"), Writes::Nothing) };
        let mut output = Capture::new(MOST_OUTPUT, 0);
        let keep = |stream, text: &str| {
            if stream == Stream::Output {
                output.push(text);
            }
        };
        let exit =
            self.agent.kit.sandbox.start(&policy, &launch).await?.run(Some(&PATIENCE.into()), &self.cancel, keep).await;
        if !exit.succeeded() {
            return Err(SandboxError::Failed(exit.to_string()));
        }
        let urls = output.take().0.lines().filter_map(|line| url::Url::parse(line).ok()).collect::<Vec<_>>();
        // An origin has no password in it.
        Ok(urls
            .iter()
            .filter(|url| url.scheme().starts_with("http"))
            .map(|url| url.origin().ascii_serialization())
            .collect())
    }
}
