//! What a model can call. A tool is one type: its fields are its arguments and give its schema.

mod ask_user;
mod calculator;
mod command_network;
mod create_subagent;
mod delete_file;
mod edit_file;
mod express_emotion;
mod find_tool;
mod get_current_time;
mod kit;
mod list_files;
mod mcp;
mod memo;
mod memory;
mod move_file;
pub mod needs;
mod outputs;
mod process;
mod prompts;
pub mod propose_plan;
mod proxy;
mod read_file;
mod registry;
mod run_command;
mod schema;
pub mod skills;
pub mod web;
mod write_file;

use futures_util::future::BoxFuture;
use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use tokio_util::sync::CancellationToken;

pub use self::ask_user::AskUser;
pub use self::create_subagent::CreateSubagent;
pub use self::kit::{Kit, News};
pub use self::memory::line as memory_line;
pub use self::outputs::Outputs;
use self::propose_plan::ProposePlan;
pub use self::proxy::SetProxy;
pub use self::registry::{Parsed, Role, Toolset};
use crate::config::Config;
use crate::gate::{Action, Scope};
use crate::net::{Consent, Egress, EgressError};
use crate::phrase::{Phrase, Say};
use crate::protocol::Event;
use crate::sandbox::Clock;
use crate::sandbox::{BackgroundError, Exit, Policy, SandboxError, Stream};
use crate::say;
use crate::skills::SkillError;
use crate::store::StoreError;
use crate::store::edits::Cause;
use crate::workspace::Tripwire;
use crate::workspace::checkpoint::CheckpointError;
use crate::workspace::{FileError, LastLink, Place};

/// What one call is given.
pub struct Context<'a> {
    pub kit: &'a Kit,
    pub config: &'a Config,
    pub tools: Toolset,
    pub owner: &'a str,
    /// For a sub-agent, its parent's.
    pub conversation: &'a str,
    pub cause: &'a Cause,
    pub confinement: &'a Confinement,
    pub cancel: &'a CancellationToken,
    /// The most bytes of a result that the model is shown at once.
    pub page: usize,
    pub watcher: &'a dyn Watcher,
    pub host: &'a dyn Host,
    /// Whether the call can be dropped at a card and made again afterwards.
    pub may_park: bool,
}

/// How a caller's commands run.
#[derive(Clone)]
pub struct Confinement {
    pub policy: Policy,
    pub read_only: bool,
    pub split_errors: bool,
    /// The names of the secrets in their environment.
    pub secrets: Vec<String>,
}

/// What a tool may ask of the run that calls it.
pub trait Host: Sync {
    /// Whether the conversation has read outside content.
    fn is_marked(&self) -> bool;
    fn search_conversations<'a>(&'a self, query: &'a str) -> Pending<'a, Vec<Said>>;
    /// Fails unless this profile, or the default one, could be asked.
    fn check_profile(&self, name: Option<&str>) -> Result<(), ToolError>;
    /// Whether `name` holds a model's key or something else of aibox's own.
    fn is_own_secret(&self, name: &str) -> bool;
    /// An MCP server's tools as they are now.
    fn mcp_catalog<'a>(&'a self, server: &'a str) -> Pending<'a, crate::mcp::Catalog>;
    /// Moves the conversation's clients to a new one when this turn ends.
    fn start_afresh(&self);
    /// Counts the rest of this turn for the skill's track record.
    fn follow_skill(&self, name: &str);
    /// Counts one run of the skill's program instead.
    fn note_skill<'a>(&'a self, name: &'a str, succeeded: bool) -> BoxFuture<'a, ()>;
    fn egress(&self) -> Egress;
    /// Decides on one call's connections, with cards where it may.
    fn door<'a>(&'a self, visit: Visit<'a>) -> Box<dyn Door + 'a>;
    /// The hosts that are approved by now.
    fn permits(&self) -> Pending<'_, Vec<Scope>>;
    fn choose_proxy<'a>(&'a self, wanted: &'a SetProxy) -> Pending<'a, ()>;
}

/// A call that may connect somewhere.
pub struct Visit<'a> {
    /// What was asked for, if it is a fetch.
    pub url: Option<&'a url::Url>,
    pub may_park: bool,
    pub tripwire: Option<&'a Tripwire>,
    pub clock: Option<&'a Clock>,
}

pub trait Door: Consent {
    fn has_connected(&self) -> bool;
}

/// A passage found in a past conversation.
pub struct Said {
    pub conversation: String,
    pub snippet: String,
    /// All of it, for a model.
    pub line: String,
    pub is_marked: bool,
}

/// Whoever follows a call as it runs.
pub trait Watcher: Sync {
    fn output(&self, stream: Stream, text: &str);
    fn event(&self, event: Event);
}

impl Context<'_> {
    /// Works on a path in the workspace, naming it in any error.
    async fn at<T: Send + 'static>(
        &self,
        path: &str,
        last_link: LastLink,
        work: impl FnOnce(Place) -> Result<T, FileError> + Send + 'static,
    ) -> Result<T, ToolError> {
        self.kit.workspace.at(path, last_link, work).await.map_err(ToolError::at(path))
    }
}

/// A failed call. It becomes a result for the model, not the end of the turn.
#[derive(Debug, thiserror::Error)]
pub enum ToolError {
    #[error("there is no tool called `{name}`; you have: {held}")]
    Unknown { name: String, held: String },
    #[error("invalid arguments: {0}")]
    Arguments(String),
    #[error("{path}: {source}")]
    File { path: String, source: FileError },
    #[error("{0}")]
    Refused(Phrase),
    #[error("{}", self.phrase())]
    Unapproved { what: Phrase, scope: Option<Scope> },
    #[error(transparent)]
    Checkpoint(#[from] CheckpointError),
    #[error(transparent)]
    Sandbox(#[from] SandboxError),
    #[error(transparent)]
    Background(#[from] BackgroundError),
    #[error(transparent)]
    Memory(#[from] crate::memory::MemoryError),
    #[error(transparent)]
    Memo(#[from] crate::schedule::MemoError),
    #[error(transparent)]
    Egress(#[from] EgressError),
    #[error(transparent)]
    Page(#[from] crate::web::ReadError),
    #[error(transparent)]
    Skill(#[from] SkillError),
    #[error(transparent)]
    Store(#[from] StoreError),
}

impl Say for ToolError {
    fn phrase(&self) -> Phrase {
        match self {
            Self::File { path, source } => path.phrase().then(": ").then(source),
            Self::Refused(why) => why.clone(),
            Self::Unapproved { what, .. } => {
                say!("not run: “{what}” needs approval, which a job or sub-agent cannot wait for", what)
            }
            Self::Checkpoint(error) => error.phrase(),
            Self::Sandbox(error) => error.phrase(),
            Self::Background(error) => error.phrase(),
            Self::Memory(error) => error.phrase(),
            Self::Memo(error) => error.phrase(),
            Self::Egress(error) => error.phrase(),
            Self::Page(error) => error.phrase(),
            Self::Skill(error) => error.phrase(),
            Self::Store(error) => error.phrase(),
            // The rest tell a model how to mend its call.
            other => other.to_string().into(),
        }
    }
}

impl ToolError {
    /// Whether the call asked for something that is wrong, or not allowed.
    pub fn is_callers_fault(&self) -> bool {
        match self {
            Self::File { source, .. } => !matches!(source, FileError::Io(_)),
            Self::Egress(error) => error.is_refusal(),
            Self::Memory(error) => matches!(error, crate::memory::MemoryError::Refused(_)),
            Self::Memo(error) => !matches!(error, crate::schedule::MemoError::Store(_)),
            Self::Skill(error) => !matches!(error, SkillError::Io(_) | SkillError::Store(_)),
            Self::Unknown { .. } | Self::Arguments(_) | Self::Unapproved { .. } | Self::Background(_) => true,
            _ => false,
        }
    }

    pub fn at(path: &str) -> impl FnOnce(FileError) -> Self {
        move |source| Self::File { path: crate::text::clip(path, 200), source }
    }
}

pub struct Output {
    pub ok: bool,
    pub text: String,
    /// The same for a person, where it is a sentence of ours.
    pub said: Option<Phrase>,
    /// Said after the text, even when that is cut.
    pub footer: String,
    /// How the command ended, if the call was one.
    pub exit: Option<Exit>,
    /// Whether a failure says nothing of the tool, and so stays out of its track record.
    pub is_callers_fault: bool,
    /// Whether a stranger may have written the text.
    pub outside: bool,
    /// The keys of the links in it, which may be fetched under the mark.
    pub links: Vec<u128>,
    /// The result for scripts, when a person made the call.
    pub json: serde_json::Value,
}

impl Output {
    pub fn ok(text: impl Into<String>) -> Self {
        Self {
            ok: true,
            text: text.into(),
            said: None,
            footer: String::new(),
            exit: None,
            is_callers_fault: false,
            outside: false,
            links: Vec::new(),
            json: serde_json::Value::Null,
        }
    }

    pub fn said(said: Phrase) -> Self {
        Self { said: Some(said.clone()), ..Self::ok(said.to_string()) }
    }

    pub fn failed(why: impl Say + std::fmt::Display) -> Self {
        Self { ok: false, said: Some(why.phrase()), ..Self::ok(format!("Error: {why}")) }
    }

    /// All of it, for a person who made the call.
    pub fn whole(&self) -> Phrase {
        self.said.clone().unwrap_or_else(|| self.text.phrase())
    }

    /// How the call went, in a few words.
    pub fn gist(&self) -> Phrase {
        match (&self.said, self.exit) {
            (Some(said), _) if !self.text.contains('\n') || !self.ok => said.clone(),
            (_, Some(exit)) if !self.ok => exit.phrase(),
            _ if !self.ok => say!("failed"),
            (_, Some(_)) => say!("finished without errors"),
            _ => say!("done"),
        }
    }

    pub fn remark(mut self, remark: impl std::fmt::Display) -> Self {
        self.footer += &format!("\n[{remark}]");
        self
    }
}

/// The part of the workspace that a call depends on or changes, from its arguments alone.
#[derive(Default)]
pub struct Reach {
    pub writes: bool,
    /// For a command, which names no paths.
    pub anywhere: bool,
    /// A move loses nothing, saved or not.
    pub only_moves: bool,
    pub read: Vec<String>,
    /// The paths that it writes.
    pub paths: Vec<(String, LastLink)>,
}

impl Reach {
    fn join(&mut self, other: Self) {
        self.writes |= other.writes;
        self.anywhere |= other.anywhere;
        self.read.extend(other.read);
        self.paths.extend(other.paths);
    }

    fn reading(path: &str) -> Self {
        Self { read: vec![path.to_owned()], ..Self::default() }
    }

    fn writing(paths: &[&str], last_link: LastLink) -> Self {
        Self {
            writes: true,
            paths: paths.iter().map(|&path| (path.to_owned(), last_link)).collect(),
            ..Self::default()
        }
    }
}

/// A call that the turn loop has to carry out itself.
pub enum Errand<'a> {
    Ask(&'a AskUser),
    Subagent(&'a CreateSubagent),
    Plan(&'a ProposePlan),
}

/// A call with its arguments checked.
pub trait Call: Send + Sync {
    fn reach(&self) -> Reach {
        Reach::default()
    }

    /// What running it now would do. Fails if it could not run.
    fn action<'a>(&'a self, context: &'a Context) -> Pending<'a, Action>;

    fn work<'a>(&'a self, context: &'a Context) -> Work<'a>;
}

pub type Pending<'a, T> = BoxFuture<'a, Result<T, ToolError>>;

pub enum Work<'a> {
    /// Nothing happens until this is awaited.
    Run(Pending<'a, Output>),
    Errand(Errand<'a>),
}

impl<'a> Work<'a> {
    fn run(work: impl Future<Output = Result<Output, ToolError>> + Send + 'a) -> Self {
        Self::Run(Box::pin(work))
    }
}

/// A tool's description is its type's doc comment, and each argument's is its field's.
trait Tool: Call + DeserializeOwned + JsonSchema + 'static {
    const NAME: &'static str;
}

/// The action of a call that changes nothing.
fn look<'a>(phrase: Phrase) -> Pending<'a, Action> {
    Box::pin(std::future::ready(Ok(Action::Look(phrase))))
}

fn path_of(place: &Place) -> String {
    place.path().to_string_lossy().into_owned()
}
