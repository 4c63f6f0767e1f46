//! Which tools there are, who holds them, and how a model's call becomes one.

use serde_json::{Map, Value};

use super::ask_user::AskUser;
use super::calculator::Calculator;
use super::create_subagent::CreateSubagent;
use super::delete_file::DeleteFile;
use super::edit_file::EditFile;
use super::express_emotion::ExpressEmotion;
use super::find_tool::{CallTool, FindTool};
use super::get_current_time::GetCurrentTime;
use super::list_files::ListFiles;
use super::mcp::{self, McpTool};
use super::memo::Memo;
use super::memory::Memory;
use super::move_file::MoveFile;
use super::process::Process;
use super::prompts::{SaveMemoryAndEndConversation, UpdateIdentity, UpdateSoul};
use super::propose_plan::ProposePlan;
use super::proxy::{GetProxy, SetProxy};
use super::read_file::ReadFile;
use super::run_command::RunCommand;
use super::skills::{CreateSkill, InstallSkill, ReloadSkills, RunSkill, SearchSkills, UseSkill};
use super::web::Web;
use super::write_file::WriteFile;
use super::{Call, Tool, ToolError, schema};
use crate::config::{Config, Edition};
use crate::llm::ToolSpec;
use crate::text;

/// Below this many tokens of context, only the essential tools are advertised.
const SMALL_CONTEXT: u32 = 16_000;

/// Who is calling. Each holds the tools of those before it.
#[derive(Debug, Clone, Copy, PartialEq, PartialOrd)]
pub enum Role {
    Subagent,
    Job,
    Person,
}

#[derive(Debug, Clone, Copy)]
pub struct Toolset {
    pub role: Role,
    pub edition: Edition,
}

/// The tools of the open edition. No other exists there.
const OPEN: &[&str] = &[
    "web",
    "calculator",
    "get_current_time",
    "memory",
    "memo",
    "ask_user",
    "create_subagent",
    "express_emotion",
    "update_identity",
    "update_soul",
    "save_memory_and_end_conversation",
    "set_proxy",
    "get_proxy",
    "use_skill",
    "search_skills",
    "reload_skills",
    "find_tool",
];

/// Rare tools are listed by name, and described on request.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
enum Use {
    Essential,
    Everyday,
    Rare,
}

struct Entry {
    name: &'static str,
    held_from: Role,
    used: Use,
    spec: fn(&str) -> ToolSpec,
    parse: fn(&Value) -> Result<Box<dyn Call>, ToolError>,
}

const fn tool<T: Tool>(held_from: Role, used: Use) -> Entry {
    Entry {
        name: T::NAME,
        held_from,
        used,
        spec: schema::spec::<T>,
        parse: |arguments| Ok(Box::new(schema::typed::<T>(arguments)?)),
    }
}

const TOOLS: &[Entry] = &[
    tool::<RunCommand>(Role::Subagent, Use::Essential),
    tool::<ReadFile>(Role::Subagent, Use::Essential),
    tool::<WriteFile>(Role::Subagent, Use::Everyday),
    tool::<ListFiles>(Role::Subagent, Use::Everyday),
    tool::<Web>(Role::Subagent, Use::Everyday),
    tool::<Calculator>(Role::Subagent, Use::Everyday),
    tool::<GetCurrentTime>(Role::Subagent, Use::Everyday),
    tool::<EditFile>(Role::Job, Use::Everyday),
    tool::<Memory>(Role::Job, Use::Everyday),
    tool::<Memo>(Role::Person, Use::Everyday),
    tool::<MoveFile>(Role::Job, Use::Rare),
    tool::<DeleteFile>(Role::Job, Use::Rare),
    tool::<Process>(Role::Person, Use::Rare),
    tool::<AskUser>(Role::Person, Use::Rare),
    tool::<ProposePlan>(Role::Person, Use::Rare),
    tool::<CreateSubagent>(Role::Job, Use::Rare),
    tool::<ExpressEmotion>(Role::Person, Use::Rare),
    tool::<UpdateIdentity>(Role::Person, Use::Rare),
    tool::<UpdateSoul>(Role::Person, Use::Rare),
    tool::<SaveMemoryAndEndConversation>(Role::Person, Use::Rare),
    tool::<SetProxy>(Role::Person, Use::Rare),
    tool::<GetProxy>(Role::Person, Use::Rare),
    tool::<UseSkill>(Role::Job, Use::Essential),
    tool::<RunSkill>(Role::Job, Use::Rare),
    tool::<SearchSkills>(Role::Job, Use::Rare),
    tool::<ReloadSkills>(Role::Person, Use::Rare),
    tool::<CreateSkill>(Role::Person, Use::Rare),
    tool::<InstallSkill>(Role::Person, Use::Rare),
    tool::<FindTool>(Role::Job, Use::Essential),
];

pub struct Parsed {
    pub name: String,
    pub arguments: Value,
    pub call: Box<dyn Call>,
}

impl Toolset {
    pub fn of(self, role: Role) -> Self {
        Self { role, ..self }
    }

    fn held(self) -> impl Iterator<Item = &'static Entry> {
        let exists = move |entry: &Entry| {
            self.edition == Edition::Full || self.role != Role::Subagent && OPEN.contains(&entry.name)
        };
        TOOLS.iter().filter(move |entry| entry.held_from <= self.role && exists(entry))
    }

    pub fn names(self) -> Vec<&'static str> {
        self.held().map(|entry| entry.name).collect()
    }

    fn entry(self, name: &str) -> Result<&'static Entry, ToolError> {
        self.held().find(|entry| entry.name == name).ok_or_else(|| self.unknown(name, ""))
    }

    /// `further` follows the list of tools.
    pub(super) fn unknown(self, name: &str, further: &str) -> ToolError {
        ToolError::Unknown { name: text::visible_line(name, 80), held: self.names().join(", ") + further }
    }

    pub(super) fn has_mcp(self) -> bool {
        self.edition == Edition::Full && self.role != Role::Subagent
    }

    /// The name as the registry spells it, if this caller holds such a tool.
    pub fn name(self, name: &str) -> Result<&'static str, ToolError> {
        Ok(self.entry(name)?.name)
    }

    pub(super) fn spec(self, name: &str) -> Result<ToolSpec, ToolError> {
        self.entry(name).map(|entry| (entry.spec)(entry.name))
    }

    /// The tools that each request describes.
    pub fn advertised(self, context_tokens: u32, config: &Config) -> Vec<ToolSpec> {
        let shown = match self.role {
            Role::Subagent => Use::Rare,
            _ if context_tokens < SMALL_CONTEXT => Use::Essential,
            _ => Use::Everyday,
        };
        let (described, named): (Vec<_>, Vec<_>) = self.held().partition(|entry| entry.used <= shown);
        let mut specs: Vec<ToolSpec> = described.iter().map(|entry| (entry.spec)(entry.name)).collect();
        if let Some(finder) = specs.iter_mut().find(|spec| spec.name == FindTool::NAME) {
            finder.description += &format!(" {}", named.iter().map(|entry| entry.name).collect::<Vec<_>>().join(", "));
            finder.description += &mcp::mention(self, config);
            specs.push(schema::spec::<CallTool>(CallTool::NAME));
        }
        specs
    }

    /// Checks a call as a model wrote it. Any held tool can be called by name, advertised or not.
    pub fn parse(self, name: &str, arguments: &str) -> Result<Parsed, ToolError> {
        let (name, arguments) = self.unwrap(name, arguments)?;
        self.check(&name, arguments)
    }

    /// The tool and arguments that a call stands for, looking through `call_tool`.
    pub fn unwrap(self, name: &str, arguments: &str) -> Result<(String, Map<String, Value>), ToolError> {
        let arguments = object(arguments)?;
        if name != CallTool::NAME || self.role == Role::Subagent {
            return Ok((name.to_owned(), arguments));
        }
        let inner: CallTool = schema::typed(&arguments.into())?;
        let arguments = match inner.args {
            Value::String(json) => object(&json)?,
            other => object(&other.to_string())?,
        };
        Ok((inner.name, arguments))
    }

    pub fn check(self, name: &str, arguments: Map<String, Value>) -> Result<Parsed, ToolError> {
        if self.has_mcp() && crate::mcp::split_name(name).is_some() {
            let (call, name) = (Box::new(McpTool::new(name, arguments.clone().into())), name.to_owned());
            return Ok(Parsed { name, call, arguments: arguments.into() });
        }
        let (entry, mut arguments) = (self.entry(name)?, arguments.into());
        let call = (entry.parse)(&arguments).or_else(|_| {
            schema::unquote(
                &mut arguments,
                &serde_json::from_str(&(entry.spec)(entry.name).schema).unwrap_or_default(),
            );
            (entry.parse)(&arguments)
        })?;
        Ok(Parsed { name: entry.name.to_owned(), call, arguments })
    }
}

/// Models spell "nothing" as an empty string or `null`, for the whole and for each argument.
fn object(json: &str) -> Result<Map<String, Value>, ToolError> {
    let parsed =
        if json.trim().is_empty() { Ok(None) } else { serde_json::from_str::<Option<Map<String, Value>>>(json) };
    let mut object = parsed
        .map_err(|error| ToolError::Arguments(format!("they are not a JSON object: {error}")))?
        .unwrap_or_default();
    object.retain(|_, value| !value.is_null());
    Ok(object)
}
