//! MCP tools: looking them up, and calling them. Whatever a server wrote is outside content.

use std::sync::OnceLock;

use serde_json::Value;

use super::{Call, Context, Output, Pending, ToolError, Toolset, Work, schema};
use crate::config::{Config, MCP_SEPARATOR};
use crate::gate::mcp::{self as gate, McpCall};
use crate::gate::{Action, Holder, Scope};
use crate::mcp::{Catalog, McpError, RemoteTool, split_name};
use crate::phrase::Say;
use crate::protocol::Risk;
use crate::{say, text};

/// Of each request, for naming the servers. Their tools are not named at all, so their number costs nothing.
const MENTION_BYTES: usize = 1024;
const LONGEST_SUMMARY: usize = 100;

pub struct McpTool {
    name: String,
    arguments: Value,
    /// The tools as the gate saw them, and the arguments that it showed. The call goes to that very connection.
    judged: OnceLock<(Catalog, Value)>,
}

impl McpTool {
    pub fn new(name: &str, arguments: Value) -> Self {
        Self { name: name.to_owned(), arguments, judged: OnceLock::new() }
    }
}

impl Call for McpTool {
    fn action<'a>(&'a self, context: &'a Context) -> Pending<'a, Action> {
        Box::pin(async move {
            let (catalog, track) = (catalog_of(&self.name, context).await, &context.kit.track);
            // A server that is down fails the call before the gate. Only a name that has been tried is surely a tool's.
            if catalog.is_err() && !context.cancel.is_cancelled() && track.records().await.get(&self.name).tried > 0 {
                track.note(&self.name, false).await;
            }
            let catalog = catalog?;
            let (tool, mut arguments) = (usable(&catalog, &self.name)?, self.arguments.clone());
            schema::unquote(&mut arguments, &tool.schema);
            let granted = context.kit.grants.held_by(&Holder::Person(context.owner.to_owned())).await?;
            let call = McpCall::new(&catalog, tool, arguments.clone(), &granted);
            let _ = self.judged.set((catalog, arguments));
            Ok(Action::Mcp(Box::new(call)))
        })
    }

    fn work<'a>(&'a self, context: &'a Context) -> Work<'a> {
        Work::run(async move {
            let (catalog, arguments) = self.judged.get().expect("the gate comes before the work");
            Ok(match catalog.call(usable(catalog, &self.name)?, arguments, context.cancel).await {
                Ok(outcome) => Output { ok: outcome.ok, outside: true, ..Output::ok(outcome.text) },
                Err(error) => failure(&catalog.server, &error),
            })
        })
    }
}

fn failure(server: &str, error: &McpError) -> Output {
    let mut output = Output { is_callers_fault: error.is_callers_fault(), ..Output::failed(error.of(server)) };
    if !error.words().is_empty() {
        output.text += &format!("\n{}", text::clip(error.words(), 4000));
        output.outside = true;
    }
    match error.may_have_run() {
        true => output.remark("the outcome is unknown: it may have been carried out. Check before you try again"),
        false => output,
    }
}

/// `name` is a server's, or one of its tools'.
async fn catalog_of(name: &str, context: &Context<'_>) -> Result<Catalog, ToolError> {
    let server = split_name(name).map_or(name, |(server, _)| server);
    if !context.tools.has_mcp() || !context.config.mcp_servers.contains_key(server) {
        return Err(context.tools.unknown(name, &mention(context.tools, context.config)));
    }
    context.host.mcp_catalog(server).await
}

fn usable<'a>(catalog: &'a Catalog, name: &str) -> Result<&'a RemoteTool, ToolError> {
    let (server, shown) = (&catalog.server, text::visible_line(name, 80));
    match split_name(name).and_then(|(_, name)| catalog.tool(name)) {
        Some(tool) if is_usable(catalog, tool) => Ok(tool),
        Some(_) => {
            Err(ToolError::Refused(say!("the risk of {name} is set to critical, so it never runs", name = shown)))
        }
        None => Err(ToolError::Refused(say!(
            "there is no tool called `{name}`; find_tool with {server}__* lists that server's",
            name = shown,
            server
        ))),
    }
}

fn is_usable(catalog: &Catalog, tool: &RemoteTool) -> bool {
    catalog.risk(tool, false) < Risk::Critical
}

/// The grant that lets a job call the tool `name`.
pub async fn scope(name: &str, context: &Context<'_>) -> Result<Scope, ToolError> {
    let catalog = catalog_of(name, context).await?;
    Ok(gate::for_tool(&catalog, usable(&catalog, name)?))
}

/// Describes the tool `name`. For a server's name, or that and some words, it lists the tools that match.
pub async fn look_up(name: &str, context: &Context<'_>) -> Result<Output, ToolError> {
    let catalog = catalog_of(name, context).await?;
    let wanted = split_name(name).map_or("", |(_, rest)| rest);
    let text = match catalog.tool(wanted) {
        Some(_) => {
            let tool = usable(&catalog, name)?;
            let advice = catalog.advice(tool).map(|advice| format!(" {advice}")).unwrap_or_default();
            let record = context.kit.track.records().await.get(name).phrase();
            format!("{}{advice}\nArguments: {}\nTrack record: {record}", tool.description, tool.schema)
        }
        None => list(&catalog, &wanted.to_lowercase()),
    };
    Ok(Output { outside: true, ..Output::ok(text) })
}

fn list(catalog: &Catalog, words: &str) -> String {
    let matches = |tool: &&RemoteTool| {
        let about = format!("{} {}", tool.name, tool.description).to_lowercase();
        words.split(|c: char| !c.is_alphanumeric()).all(|word| about.contains(word))
    };
    let all: Vec<&RemoteTool> = catalog.tools.iter().filter(|tool| is_usable(catalog, tool)).collect();
    let matching: Vec<&RemoteTool> = all.iter().copied().filter(matches).collect();
    let line = |tool: &&RemoteTool| {
        let summary = tool.description.trim_start().lines().next().unwrap_or_default();
        format!("\n{}: {}", catalog.full_name(tool), text::clip(summary, LONGEST_SUMMARY))
    };
    let shown = if matching.is_empty() { &all } else { &matching };
    format!(
        "{} of {} tools. find_tool with a tool's name gives its arguments, and with {}{MCP_SEPARATOR}WORDS searches.{}",
        shown.len(),
        all.len(),
        catalog.server,
        shown.iter().map(line).collect::<String>()
    )
}

/// The servers, to follow a list of tools. Descriptions are given for as long as there is room beside the names.
pub fn mention(tools: Toolset, config: &Config) -> String {
    if !tools.has_mcp() {
        return String::new();
    }
    let names = config.mcp_servers.keys().map(|name| format!(", {name}{MCP_SEPARATOR}*"));
    let mut spare = MENTION_BYTES.saturating_sub(names.clone().map(|name| name.len()).sum());
    let mut mention = String::new();
    for (name, server) in names.zip(config.mcp_servers.values()) {
        if mention.len() + name.len() > MENTION_BYTES {
            return mention + ", and more";
        }
        mention += &name;
        let about = format!(" ({})", text::clip(&server.description, LONGEST_SUMMARY));
        if let Some(left) = spare.checked_sub(about.len()).filter(|_| !server.description.is_empty()) {
            (spare, mention) = (left, mention + &about);
        }
    }
    mention
}
