//! What a call would do, as data. Risk, cards, receipts and audit records all come from this.

use serde::{Deserialize, Serialize};

use super::mcp::McpCall;
use super::needs::{COMMAND, SCRIPT};
use crate::config::Approvals;
use crate::phrase::Phrase;
use crate::protocol::Risk;
use crate::say;
use crate::text::visible_line;

/// Shrinking a file larger than this to under half looks like an accident.
const SMALL_FILE: u64 = 1024;

#[derive(Debug, Clone)]
pub struct Effect {
    pub tool: String,
    pub action: Action,
    /// Why it cannot be undone, if it cannot.
    pub irreversible: Option<Phrase>,
    /// What undo would not reach, if the call should touch it.
    pub beyond_undo: Option<Phrase>,
    /// A digest of the files that it touches, so that an approval lapses when they change.
    pub basis: String,
}

#[derive(Debug, Clone)]
pub enum Action {
    /// Changes nothing. Holds a phrase such as "Read notes.txt".
    Look(Phrase),
    /// `scripts` is filled in only where a grant could be given or used.
    Command {
        line: String,
        kind: CommandKind,
        scripts: Vec<Script>,
    },
    /// Input for a background process, or its end.
    Steer {
        phrase: Phrase,
        input: String,
    },
    Write(FileChange),
    Delete {
        path: String,
        size: Option<u64>,
    },
    Move {
        from: String,
        to: String,
    },
    /// Adds, changes or deletes a memo or memory.
    Record {
        phrase: Phrase,
        details: Phrase,
    },
    /// Sets up a job or watcher that will run unattended with `grants`.
    Job {
        phrase: Phrase,
        details: Phrase,
        grants: Vec<Scope>,
    },
    /// `None` stops using one.
    Proxy {
        address: Option<String>,
        username: Option<String>,
        wants_password: bool,
    },
    /// Changes what the agent is told in every conversation.
    Prompt(FileChange),
    Plan {
        steps: Vec<PlanStep>,
        checks: Vec<Phrase>,
    },
    Mcp(Box<McpCall>),
    Skill(SkillAction),
}

/// Installs a skill, or consents to one that is there and gives it `grants`.
#[derive(Debug, Clone)]
pub struct SkillAction {
    pub heading: Phrase,
    /// Where it comes from, and what the scan found.
    pub about: Phrase,
    /// Its author's words.
    pub text: String,
    /// What is run once it is approved, if anything.
    pub line: String,
    pub grants: Vec<Scope>,
    pub digest: String,
    pub installs: bool,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum CommandKind {
    ReadOnly,
    Writing,
    Background,
    /// With the network unguarded.
    Direct,
}

#[derive(Debug, Clone)]
pub struct FileChange {
    pub path: String,
    pub old_size: Option<u64>,
    pub new_size: u64,
    /// Empty for an append, and `None` when the old content is too large or not text.
    pub old: Option<String>,
    pub new: String,
}

impl FileChange {
    pub fn guts_the_file(&self) -> bool {
        self.old_size.is_some_and(|old| old > SMALL_FILE && self.new_size * 2 < old)
    }
}

#[derive(Debug, Clone)]
pub enum PlanStep {
    /// Its effect is known now.
    Known(Action),
    /// Its effect depends on earlier steps, or on the model. Each argument has its value or bounds.
    Open { tool: &'static str, arguments: Vec<(String, Phrase)>, assisted: bool, present_size: Option<u64> },
}

/// What one grant covers. Stored in journals and the database, as is [`Script`].
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Scope {
    /// A tool's name, or one of the kinds in [`super::needs`].
    pub tool: String,
    /// The exact command line, path, host or name; `None` covers every call of the tool.
    pub pinned: Option<String>,
    pub scripts: Vec<Script>,
}

/// A workspace file that a granted command line runs, or an MCP tool as it was described.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Script {
    pub path: String,
    pub sha256: String,
}

impl Effect {
    pub fn new(tool: &str, action: Action) -> Self {
        Self { tool: tool.to_owned(), action, irreversible: None, beyond_undo: None, basis: String::new() }
    }

    pub fn risk(&self) -> Risk {
        if self.irreversible.is_some() { Risk::High } else { self.action.risk() }
    }

    pub fn needs_approval(&self, approvals: Approvals) -> bool {
        self.risk() >= if approvals == Approvals::EveryWrite { Risk::Medium } else { Risk::High }
    }

    /// What `always` would allow. A plan or a job is approved once, as it is.
    pub fn scope(&self) -> Option<Scope> {
        let pinned = match &self.action {
            Action::Plan { .. } | Action::Job { .. } | Action::Proxy { .. } | Action::Skill(_) => return None,
            Action::Mcp(call) => return call.offered.clone(),
            Action::Command { line, scripts, kind } => {
                return Some(Scope {
                    scripts: scripts.clone(),
                    ..Scope::of(if *kind == CommandKind::Direct { COMMAND } else { SCRIPT }, line)
                });
            }
            Action::Write(FileChange { path, .. }) | Action::Delete { path, .. } => {
                // Allowing ordinary writes for good must not allow gutting the file.
                Some(if self.risk() == Risk::High { format!("{path}, whatever is lost") } else { path.clone() })
            }
            Action::Move { from, to } => Some(format!("{from:?} to {to:?}")),
            Action::Look(_) | Action::Steer { .. } | Action::Record { .. } | Action::Prompt(_) => None,
        };
        Some(Scope { tool: self.tool.clone(), pinned, scripts: Vec::new() })
    }

    /// What a grant has to cover. "Always" may offer more.
    pub fn needed(&self) -> Option<Scope> {
        if let Action::Mcp(call) = &self.action { call.needed.clone() } else { self.scope() }
    }
}

impl Action {
    pub fn risk(&self) -> Risk {
        match self {
            Self::Look(_) | Self::Command { kind: CommandKind::ReadOnly, .. } => Risk::Low,
            Self::Write(change) if change.guts_the_file() => Risk::High,
            Self::Plan { .. } => Risk::High,
            Self::Mcp(call) => call.risk,
            _ if self.widens_power() => Risk::High,
            _ => Risk::Medium,
        }
    }

    /// Whether it changes what the agent may do, or is told, from now on.
    pub fn widens_power(&self) -> bool {
        matches!(
            self,
            Self::Prompt(_)
                | Self::Skill(_)
                | Self::Job { .. }
                | Self::Proxy { .. }
                | Self::Command { kind: CommandKind::Direct, .. }
        )
    }

    /// Whether it changes a memo, memory, prompt or skill.
    pub fn changes_records(&self) -> bool {
        matches!(
            self,
            Self::Record { .. } | Self::Job { .. } | Self::Prompt(_) | Self::Skill(SkillAction { installs: true, .. })
        )
    }

    /// What an approval depends on, beside the call's arguments and the workspace.
    pub(super) fn premises(&self) -> serde_json::Value {
        match self {
            Self::Command { scripts, .. } => serde_json::json!(scripts),
            Self::Job { grants, .. } => serde_json::json!(grants),
            Self::Skill(skill) => serde_json::json!([skill.digest, skill.grants]),
            Self::Prompt(change) => serde_json::json!(change.old),
            Self::Mcp(call) => serde_json::json!(call.digest),
            Self::Plan { steps, .. } => steps
                .iter()
                .map(|step| if let PlanStep::Known(action) = step { action.premises() } else { ().into() })
                .collect(),
            _ => serde_json::Value::Null,
        }
    }

    /// One line for a card's heading. It holds no command or content, only names.
    pub fn heading(&self) -> Phrase {
        let heading = match self {
            Self::Look(phrase)
            | Self::Steer { phrase, .. }
            | Self::Record { phrase, .. }
            | Self::Skill(SkillAction { heading: phrase, .. })
            | Self::Job { phrase, .. } => phrase.clone(),
            Self::Command { kind: CommandKind::ReadOnly, .. } => say!("Run a read-only command"),
            Self::Command { kind: CommandKind::Writing, .. } => say!("Run a command"),
            Self::Command { kind: CommandKind::Direct, .. } => say!("Run a command with direct, unguarded network"),
            Self::Proxy { address: Some(address), .. } => {
                say!("Send all connections through the proxy {address}", address)
            }
            Self::Proxy { address: None, .. } => say!("Stop using the proxy that was set"),
            Self::Command { kind: CommandKind::Background, .. } => say!("Start a background command"),
            Self::Write(FileChange { path, old_size: None, new_size, .. }) => {
                say!("Create {path} ({new_size} byte[s])", path, new_size)
            }
            Self::Write(FileChange { path, old_size: Some(old), new_size, .. }) => {
                say!("Change {path} ({old} → {new_size} byte[s])", path, old, new_size)
            }
            Self::Delete { path, size: Some(size) } => say!("Delete {path} ({size} byte[s])", path, size),
            Self::Delete { path, size: None } => say!("Delete {path}", path),
            Self::Move { from, to } => say!("Move {from} to {to}", from, to),
            Self::Prompt(FileChange { path, old_size, new_size, .. }) => {
                say!(
                    "Rewrite the prompt {path} ({old} → {new_size} byte[s])",
                    path,
                    old = old_size.unwrap_or(0),
                    new_size
                )
            }
            Self::Plan { steps, .. } => say!("Run a plan of {count} step[s]", count = steps.len()),
            Self::Mcp(call) => say!("Call {tool} on the MCP server {server}", tool = call.tool, server = call.server),
        };
        heading.map(&|name| visible_line(name, 400))
    }

    /// As much as an audit record has room for.
    pub fn for_audit(&self) -> Phrase {
        match self {
            Self::Command { line, .. } => {
                format!("$ {}", line.split(' ').filter(|word| !word.is_empty()).collect::<Vec<_>>().join(" ")).into()
            }
            Self::Skill(skill) => {
                let digest = format!("SHA-256 {}", &skill.digest[..16]).into();
                Phrase::clauses([self.heading(), digest].into_iter().chain(skill.grants.iter().map(Scope::describe)))
            }
            Self::Mcp(call) => self.heading().then(format!(": {}", call.arguments)),
            _ => self.heading(),
        }
    }

    /// One line for progress and receipts.
    pub fn summary(&self) -> Phrase {
        match self {
            Self::Command { line, .. } => format!("$ {}", visible_line(line, 200)).into(),
            _ => self.heading(),
        }
    }
}
