//! Listing, adding, testing, trusting and removing MCP servers.

use serde_json::{Value, json};

use super::App;
use crate::config::{Config, Edition, MCP_SEPARATOR, McpServer};
use crate::gate::audit::{Actor, Kind};
use crate::gate::{Holder, Scope, mcp as gate};
use crate::mcp::{ANY_PUBLIC_HOST, Catalog, McpError, RemoteTool, is_written_secret};
use crate::phrase::{Phrase, Say};
use crate::protocol::{Done, McpRequest};
use crate::secret::Secret;
use crate::{clock, say, text};

const KEY: &str = "mcpServers";

/// A failure is a result too.
type Outcome = Result<Done, Done>;

impl App {
    pub(super) async fn mcp(&self, person: &str, request: McpRequest) -> Done {
        if self.agent.config().edition == Edition::Open {
            return Done::failed(say!("this edition has no such thing"));
        }
        let is_change = !matches!(request, McpRequest::List | McpRequest::Test { .. });
        let outcome = match request {
            McpRequest::List => Ok(self.list_servers()),
            McpRequest::Add { name, settings } => self.add_server(name, settings).await,
            McpRequest::Test { name } => self.test_server(person, &name).await,
            McpRequest::Trust { name, comfort } => self.trust_server(person, &name, comfort).await,
            McpRequest::Remove { name } => self.remove_server(name).await,
        };
        if is_change {
            self.agent.kit.changed(person, "settings", "");
        }
        outcome.unwrap_or_else(|failure| failure)
    }

    /// Starts nothing.
    fn list_servers(&self) -> Done {
        let config = self.agent.config();
        let servers =
            config.mcp_servers.iter().map(|(name, server)| (name, self.agent.kit.secrets.mask(place(server))));
        let lines = Phrase::lines(servers.clone().map(|(name, place)| format!("{name}  {place}")));
        let json: Vec<Value> = servers.map(|(name, place)| json!({ "name": name, "place": place })).collect();
        Done::new(true, if json.is_empty() { say!("There are no MCP servers.") } else { lines }, json)
    }

    async fn add_server(&self, name: String, mut settings: Value) -> Outcome {
        if self.agent.config().mcp_servers.contains_key(&name) {
            return Err(Done::failed(say!("there is a server called {name} already", name)));
        }
        split_command_line(&mut settings).map_err(Done::failed)?;
        let (config, known) = (self.agent.config(), &self.agent.kit.secrets);
        // Two servers' names can come out alike, and neither may be sent the other's secret.
        let is_taken = |variable: &str| {
            known.setting(variable).is_some() || config.mcp_servers.values().any(|server| server.names(variable))
        };
        let secrets = take_secrets(&name, &mut settings, &is_taken);
        self.change_config(json!({ KEY: { &name: settings } }), secrets).await.map_err(Done::failed)?;
        Ok(Done::new(true, say!("Added {name}.", name), json!({ "name": name })))
    }

    /// Its folder and its lines in `keys.env` stay: they may be the only copy.
    async fn remove_server(&self, name: String) -> Outcome {
        if !self.agent.config().mcp_servers.contains_key(&name) {
            return Err(self.failure(&name, &McpError::Setup(say!("it is not in `mcpServers`"))));
        }
        self.change_config(json!({ KEY: { &name: null } }), Vec::new()).await.map_err(Done::failed)?;
        let grants = &self.agent.kit.grants;
        for grant in grants.list().await.map_err(Done::failed)? {
            if grant.scope.mcp_server() == Some(&name) {
                grants.revoke(&grant.id).await.map_err(Done::failed)?;
            }
        }
        let (track, start) = (&self.agent.kit.track, format!("{name}{MCP_SEPARATOR}"));
        for tool in track.records().await.tools().filter(|tool| tool.starts_with(&start)).collect::<Vec<_>>() {
            track.forget(tool).await;
        }
        Ok(Done::new(true, say!("Removed {name}, and its grants.", name), json!({ "name": name })))
    }

    async fn test_server(&self, person: &str, name: &str) -> Outcome {
        let catalog = self.catalog(name).await?;
        self.report(person, &catalog, None).await
    }

    async fn trust_server(&self, person: &str, name: &str, comfort: bool) -> Outcome {
        let catalog = self.catalog(name).await?;
        let scope = if comfort { gate::for_comfort(&catalog) } else { gate::for_read_only(&catalog) };
        if scope.scripts.is_empty() {
            return Err(Done::failed(say!("{name} has no such tools", name)));
        }
        let holder = Holder::Person(person.to_owned());
        let grant = self.agent.kit.grants.give(person, holder, scope, clock::now()).await.map_err(Done::failed)?;
        let granted = say!("Granted {id}: {scope}", id = grant.id, scope = grant.scope.describe());
        self.agent.audit.record(Kind::Decision, Actor { person, conversation: "" }, &granted).await;
        self.report(person, &catalog, Some(granted)).await
    }

    async fn catalog(&self, name: &str) -> Result<Catalog, Done> {
        self.agent.mcp_catalog(name).await.map_err(|error| self.failure(name, &error))
    }

    fn failure(&self, name: &str, error: &McpError) -> Done {
        let words = text::visible(&text::clip(&self.agent.kit.secrets.mask(error.words()), 4000));
        Done::failed(Phrase::lines([error.of(name), words.into()]))
    }

    /// The server's tools with their risk, and which of the two wider grants are still to be had.
    async fn report(&self, person: &str, catalog: &Catalog, news: Option<Phrase>) -> Outcome {
        let kit = &self.agent.kit;
        let granted = kit.grants.held_by(&Holder::Person(person.to_owned())).await.map_err(Done::failed)?;
        let is_offered = |scope: Scope| !scope.scripts.is_empty() && !granted.contains(&scope);
        let risk = |tool: &RemoteTool| gate::risk(catalog, tool, &granted);
        let about = |tool: &RemoteTool| text::visible_line(kit.secrets.mask(&tool.description).trim(), 300);
        let (count, skipped) = (catalog.tools.len(), catalog.skipped);
        let summary = Phrase::sentences([
            Some(say!(
                "{name} works: MCP {revision}, {count} tool[s].",
                name = catalog.server,
                revision = catalog.revision,
                count
            )),
            (skipped > 0).then(|| say!("{skipped} more could not be read.", skipped)),
        ]);
        let line = |tool: &RemoteTool| {
            let RemoteTool { name, is_read_only, .. } = tool;
            let claim = is_read_only.then(|| say!(", read-only"));
            say!("{name} ({risk}{claim})", name, risk = risk(tool), claim)
        };
        let entry = |tool: &RemoteTool| {
            let RemoteTool { name, is_read_only, .. } = tool;
            json!({ "name": name, "description": about(tool), "read_only": is_read_only, "risk": risk(tool) })
        };
        let json = json!({
            "name": catalog.server,
            "revision": catalog.revision,
            "summary": summary,
            "tools": catalog.tools.iter().map(entry).collect::<Vec<_>>(),
            "is_home_assistant": catalog.is_home_assistant,
            "offers_read_only": is_offered(gate::for_read_only(catalog)),
            "offers_comfort": is_offered(gate::for_comfort(catalog)),
        });
        let lines = Phrase::lines(news.into_iter().chain([summary]).chain(catalog.tools.iter().map(line)));
        Ok(Done::new(true, lines, json))
    }
}

/// What is odd about `mcpServers`, though not wrong enough to refuse it.
pub(super) fn warnings(config: &Config) -> Vec<Phrase> {
    let mut warnings = Vec::new();
    for (name, server) in &config.mcp_servers {
        let hosts = server.hosts.iter().filter(|host| *host != ANY_PUBLIC_HOST);
        let unreadable = hosts.filter_map(|host| crate::net::check_allow_entry(host).err());
        let written = server.env.iter().chain(&server.headers).filter(|(name, value)| is_written_secret(name, value));
        let written = written.map(|(name, _)| {
            say!("{name} looks like a secret. Put it in keys.env, and write {example} here", name, example = "${NAME}")
        });
        warnings.extend(unreadable.chain(written).map(|problem| format!("{KEY}.{name}: ").phrase().then(problem)));
    }
    warnings
}

/// Its command line, or its URL without the query, where a key may be.
fn place(server: &McpServer) -> String {
    match &server.url {
        Some(url) => url[..url::Position::AfterPath].to_owned(),
        None => server.command.iter().chain(&server.args).map(String::as_str).collect::<Vec<_>>().join(" "),
    }
}

/// A form gives `command_line`, which stands for `command` and `args`.
fn split_command_line(settings: &mut Value) -> Result<(), Phrase> {
    let Some(line) = settings.as_object_mut().and_then(|settings| settings.shift_remove("command_line")) else {
        return Ok(());
    };
    let words = line.as_str().and_then(shlex::split).unwrap_or_default();
    let (command, args) =
        words.split_first().ok_or_else(|| say!("the command is empty, or a quotation mark in it is not closed"))?;
    (settings["command"], settings["args"]) = (json!(command), json!(args));
    Ok(())
}

/// Puts names in place of the secrets in `settings`, and returns them for `keys.env`. `token` exists only here.
fn take_secrets(server: &str, settings: &mut Value, is_taken: &dyn Fn(&str) -> bool) -> Vec<(String, Secret)> {
    let (mut secrets, Some(settings)) = (Vec::new(), settings.as_object_mut()) else { return Vec::new() };
    let mut take = |name: &str, value: &str| {
        let mut variable =
            format!("MCP_{server}_{name}").to_ascii_uppercase().replace(|c: char| !c.is_ascii_alphanumeric(), "_");
        while is_taken(&variable) {
            variable += "_2";
        }
        secrets.push((variable.clone(), value.trim().into()));
        variable
    };
    if let Some(token) =
        settings.shift_remove("token").as_ref().and_then(Value::as_str).filter(|token| !token.trim().is_empty())
    {
        settings.insert("token_env".into(), take("token", token).into());
    }
    let tables = settings.iter_mut().filter(|(key, _)| ["env", "headers"].contains(&key.as_str()));
    for (name, value) in tables.filter_map(|(_, table)| table.as_object_mut()).flatten() {
        if let Some(written) = value.as_str().filter(|written| is_written_secret(name, written)) {
            let (scheme, secret) = written.strip_prefix("Bearer ").map_or(("", written), |token| ("Bearer ", token));
            *value = format!("{scheme}${{{}}}", take(name, secret)).into();
        }
    }
    secrets
}
