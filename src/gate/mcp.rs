//! Calls to MCP servers, and the grants for them. A grant pins each of its tools as it was described.

use serde_json::Value;

use super::{Scope, Script};
use crate::mcp::{Catalog, Grantable, RemoteTool};
use crate::phrase::Phrase;
use crate::protocol::Risk;
use crate::say;

/// The kind of grant for one tool, by its full name.
pub const TOOL: &str = "mcp";
/// For the tools that a server called read-only. It makes their risk low, for jobs too.
pub const READ_ONLY: &str = "mcp_read_only";
/// For a Home Assistant's lights, fans and media.
pub const COMFORT: &str = "mcp_comfort";

#[derive(Debug, Clone)]
pub struct McpCall {
    pub server: String,
    pub tool: String,
    pub arguments: Value,
    pub digest: String,
    pub risk: Risk,
    pub claims_read_only: bool,
    /// What a grant has to cover, and what "Always" gives. Both are `None` for a call that always asks.
    pub needed: Option<Scope>,
    pub offered: Option<Scope>,
}

impl McpCall {
    /// `granted` are the owner's grants.
    pub fn new(catalog: &Catalog, tool: &RemoteTool, arguments: Value, granted: &[Scope]) -> Self {
        let (own, risk) = (for_tool(catalog, tool), risk(catalog, tool, granted));
        let (risk, offered) = match catalog.grantable(tool, &arguments) {
            Grantable::Never => (if risk == Risk::Critical { risk } else { Risk::High }, None),
            Grantable::Tool => (risk, Some(own.clone())),
            Grantable::Comfort => (risk, Some(for_comfort(catalog))),
        };
        Self {
            server: catalog.server.clone(),
            tool: tool.name.clone(),
            arguments,
            digest: tool.digest.clone(),
            risk,
            claims_read_only: tool.is_read_only,
            needed: offered.is_some().then_some(own),
            offered,
        }
    }

    pub(super) fn warning(&self) -> Phrase {
        let first = match self.claims_read_only {
            true => say!(
                "The server says that this only reads. To trust it on that, test the server on the page, or use `aibox mcp trust`."
            ),
            false => say!("What the server does cannot be undone."),
        };
        let always_asks =
            self.offered.is_none().then(|| say!("It could reach a lock, a cover or an alarm, so it always asks."));
        Phrase::lines([Some(first), always_asks])
    }
}

/// A tool's risk, whatever its arguments.
pub fn risk(catalog: &Catalog, tool: &RemoteTool, granted: &[Scope]) -> Risk {
    let pin = pin(catalog, tool);
    catalog.risk(tool, granted.iter().any(|scope| scope.tool == READ_ONLY && scope.scripts.contains(&pin)))
}

pub fn for_tool(catalog: &Catalog, tool: &RemoteTool) -> Scope {
    Scope { scripts: vec![pin(catalog, tool)], ..Scope::of(TOOL, catalog.full_name(tool)) }
}

pub fn for_read_only(catalog: &Catalog) -> Scope {
    let tools = catalog.tools.iter().filter(|tool| tool.is_read_only);
    Scope { scripts: tools.map(|tool| pin(catalog, tool)).collect(), ..Scope::of(READ_ONLY, &catalog.server) }
}

pub fn for_comfort(catalog: &Catalog) -> Scope {
    let scripts = catalog.comfort_tools().map(|tool| pin(catalog, tool)).collect();
    Scope { scripts, ..Scope::of(COMFORT, &catalog.server) }
}

fn pin(catalog: &Catalog, tool: &RemoteTool) -> Script {
    Script { path: catalog.full_name(tool), sha256: tool.digest.clone() }
}

/// Whether `pinned` is one of the catalog's tools as it no longer is. One that is missing for now may come back.
pub fn is_outdated(pinned: &Script, catalog: &Catalog) -> bool {
    let name = crate::mcp::split_name(&pinned.path).filter(|(server, _)| *server == catalog.server);
    name.and_then(|(_, name)| catalog.tool(name)).is_some_and(|tool| tool.digest != pinned.sha256)
}

impl Scope {
    /// The MCP server that this is about, if it is about one.
    pub fn mcp_server(&self) -> Option<&str> {
        match self.tool.as_str() {
            TOOL => Some(crate::mcp::split_name(self.pinned.as_deref()?)?.0),
            READ_ONLY | COMFORT => self.pinned.as_deref(),
            _ => None,
        }
    }
}
