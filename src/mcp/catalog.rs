//! A server's tools as it lists them now, and the standing of each call.

use aws_lc_rs::digest::{SHA256, digest};
use rmcp::model::{ProtocolVersion, Tool};
use serde_json::{Value, json};
use tokio_util::sync::CancellationToken;

use super::connection::{Connection, InUse};
use super::home_assistant::{self, Touches};
use super::{McpError, Outcome, message};
use crate::config::{MCP_SEPARATOR, McpServer};
use crate::protocol::Risk;

const MOST_TOOLS: usize = 1000;
const LONGEST_NAME: usize = 128;

pub struct RemoteTool {
    /// As the server spells it.
    pub name: String,
    pub description: String,
    pub schema: Value,
    /// The server's own claim.
    pub is_read_only: bool,
    /// Of all of the above, and of which server this is.
    pub digest: String,
}

/// The server stays up for as long as this is held.
pub struct Catalog {
    pub server: String,
    pub revision: String,
    pub tools: Vec<RemoteTool>,
    /// How many could not be read, or had a name that cannot be used.
    pub skipped: usize,
    pub is_home_assistant: bool,
    connection: InUse,
}

/// Which grant could spare a call its card.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Grantable {
    Never,
    Tool,
    /// Home Assistant's lights, fans and media.
    Comfort,
}

impl Catalog {
    pub(super) async fn fetch(
        server: &str,
        connection: &std::sync::Arc<Connection>,
        is_old: bool,
    ) -> Result<Self, McpError> {
        let in_use = InUse::of(connection);
        let revision: &ProtocolVersion = connection.greet(is_old).await?;
        let (mut tools, mut listed, mut bytes, mut cursor) = (Vec::<RemoteTool>::new(), 0, 0, None);
        for _ in 0..MOST_TOOLS {
            let mut page = connection.list_tools(cursor.as_deref()).await?;
            for entry in page["tools"].as_array_mut().ok_or(McpError::Garbled)?.drain(..) {
                (listed, bytes) = (listed + 1, bytes + entry.to_string().len());
                if listed > MOST_TOOLS || bytes > message::MOST_BYTES {
                    return Err(McpError::TooLarge);
                }
                let tool = RemoteTool::read(entry, &connection.server);
                tools.extend(tool.filter(|tool| tools.iter().all(|known| known.name != tool.name)));
            }
            cursor = page["nextCursor"].as_str().filter(|cursor| !cursor.is_empty()).map(str::to_owned);
            if cursor.is_none() {
                let is_home_assistant = tools.iter().any(|tool| home_assistant::is_its_tool(&tool.name));
                let (server, revision, skipped) = (server.to_owned(), revision.to_string(), listed - tools.len());
                return Ok(Self { server, revision, tools, skipped, is_home_assistant, connection: in_use });
            }
        }
        Err(McpError::TooLarge)
    }

    pub fn tool(&self, name: &str) -> Option<&RemoteTool> {
        self.tools.iter().find(|tool| tool.name == name)
    }

    /// The name that the model and grants know it by.
    pub fn full_name(&self, tool: &RemoteTool) -> String {
        format!("{}{MCP_SEPARATOR}{}", self.server, tool.name)
    }

    /// The owner's setting for the tool, else for the server, else high. Where the owner `trusts` a read-only tool,
    /// that counts as a setting for the server.
    pub fn risk(&self, tool: &RemoteTool, trusts: bool) -> Risk {
        let McpServer { tools, risk, .. } = &self.connection.0.server;
        let trusted = (trusts && *risk != Some(Risk::Critical)).then_some(Risk::Low);
        tools.get(&tool.name).copied().or(trusted).or(*risk).unwrap_or(Risk::High)
    }

    pub fn grantable(&self, tool: &RemoteTool, arguments: &Value) -> Grantable {
        match self.is_home_assistant.then(|| home_assistant::touches(tool, arguments)) {
            None | Some(Touches::NothingSensitive) => Grantable::Tool,
            Some(Touches::Comfort) => Grantable::Comfort,
            Some(Touches::Unknown) if self.connection.0.server.tools.contains_key(&tool.name) => Grantable::Tool,
            Some(Touches::Unknown | Touches::Anything) => Grantable::Never,
        }
    }

    /// The tools that the grant for lights, fans and media is made of.
    pub fn comfort_tools(&self) -> impl Iterator<Item = &RemoteTool> {
        self.tools.iter().filter(|tool| self.grantable(tool, &json!({ "domain": "light" })) == Grantable::Comfort)
    }

    /// What the model should know of a tool, beyond its description.
    pub fn advice(&self, tool: &RemoteTool) -> Option<&'static str> {
        self.is_home_assistant.then(|| home_assistant::advice(tool)).flatten()
    }

    pub async fn call(
        &self,
        tool: &RemoteTool,
        arguments: &Value,
        cancel: &CancellationToken,
    ) -> Result<Outcome, McpError> {
        let params = json!({ "name": tool.name, "arguments": arguments });
        self.connection.0.call(params, &tool.schema, cancel).await.map(|result| Outcome::of(&result))
    }
}

impl RemoteTool {
    fn read(entry: Value, server: &McpServer) -> Option<Self> {
        let Tool { name, description, input_schema, annotations, .. } = serde_json::from_value(entry).ok()?;
        // Names are shown on cards, and are not treated as outside content.
        let is_plain = |c: char| c.is_ascii_alphanumeric() || "_-./".contains(c);
        if !(1..=LONGEST_NAME).contains(&name.len()) || !name.chars().all(is_plain) {
            return None;
        }
        let (description, schema) = (description.unwrap_or_default(), std::sync::Arc::unwrap_or_clone(input_schema));
        let is_read_only =
            annotations.and_then(|hints| hints.read_only_hint).unwrap_or(home_assistant::only_reads(&name));
        let mut all = json!([server.command, server.args, server.url, name, description, schema, is_read_only]);
        all.sort_all_objects();
        let digest = hex::encode(digest(&SHA256, all.to_string().as_bytes()));
        Some(Self { name: name.into(), description: description.into(), schema: schema.into(), is_read_only, digest })
    }
}
