//! The command line's grammar.

use std::net::SocketAddr;
use std::path::PathBuf;

use clap::{Args, Parser, Subcommand};

use super::records::{MemoAction, MemoryAction};

/// A personal AI agent. Its files are in $AIBOX_HOME, else ~/.aibox.
#[derive(Parser)]
#[command(name = "aibox", version, arg_required_else_help = true)]
pub struct Arguments {
    #[command(subcommand)]
    pub command: Option<Command>,
    /// Print one JSON value on standard output
    #[arg(long, global = true)]
    pub json: bool,
    /// The same as `ask TEXT`
    #[arg(long, value_name = "TEXT")]
    pub once: Option<String>,
    /// The time-out for --once
    #[arg(long, value_name = "SECONDS", requires = "once", value_parser = seconds)]
    pub once_timeout: Option<f64>,
}

#[derive(Subcommand)]
pub enum Command {
    /// Run the daemon: the page, the WebSocket and the scheduler
    Serve {
        /// Repeat it to serve on several addresses
        #[arg(long, value_name = "ADDR:PORT")]
        listen: Vec<SocketAddr>,
    },
    /// Ask one thing. Piped input is attached
    Ask(Ask),
    /// Chat in the terminal
    Chat(Chat),
    /// Run a command as the agent would: confined, after a checkpoint
    Exec {
        #[arg(long, value_name = "SECONDS", value_parser = seconds)]
        timeout: Option<f64>,
        /// Let it write nothing
        #[arg(long)]
        read_only: bool,
        /// A program and its arguments, or one shell line
        #[arg(required = true, trailing_var_arg = true)]
        command: Vec<String>,
    },
    /// Notes, reminders, jobs and watchers
    Memo {
        #[command(subcommand)]
        action: Box<MemoAction>,
    },
    /// What the agent remembers
    Memory {
        #[command(subcommand)]
        action: MemoryAction,
    },
    /// Add, list and remove skills
    Skill {
        #[command(subcommand)]
        action: super::skills::SkillAction,
    },
    /// Undo the last turn that changed something; again to take that back
    Undo {
        /// Undo this turn instead
        id: Option<String>,
        /// List what can be undone
        #[arg(long, conflicts_with = "id")]
        list: bool,
    },
    /// List the audit log, or verify it
    Audit {
        #[command(subcommand)]
        action: Option<AuditAction>,
        #[arg(long, value_parser = ["call", "card", "decision", "settings", "login", "violation"])]
        kind: Option<String>,
        /// Only records with this text, or of the conversation with this id
        #[arg(long, value_name = "TEXT")]
        contains: Option<String>,
        /// How many of the newest to show
        #[arg(long, default_value_t = 100)]
        limit: usize,
    },
    /// List what is always allowed, or revoke it
    Grants {
        #[command(subcommand)]
        action: Option<GrantAction>,
    },
    /// MCP servers
    Mcp {
        #[command(subcommand)]
        action: super::mcp::McpAction,
    },
    /// Save everything but keys and passwords in one archive
    Backup { file: PathBuf },
    /// Replace everything but keys and passwords with a backup
    Restore { file: PathBuf },
    /// Show tokens and cost
    Usage,
    /// Print a link and a QR code that sign one device in, within ten minutes
    Pair {
        /// The page's address, if devices reach it by another
        #[arg(long, value_parser = page)]
        url: Option<url::Url>,
    },
    /// Forget the password and sign every device out
    ResetPassword,
    /// Check the config, models, sandbox, clock and free space
    Doctor,
    /// Print the completions for a shell
    Completions { shell: clap_complete::Shell },
    /// Print the manual page
    Man,
}

#[derive(Args, Default)]
pub struct Ask {
    pub text: Vec<String>,
    /// The model profile
    #[arg(long, value_name = "PROFILE")]
    pub model: Option<String>,
    #[arg(long, value_name = "SECONDS", value_parser = seconds)]
    pub timeout: Option<f64>,
    /// Go on with this conversation. With no text, settle its open card
    #[arg(long, value_name = "ID")]
    pub conversation: Option<String>,
}

#[derive(Args)]
pub struct Chat {
    /// The page of a box elsewhere. Its token comes from AIBOX_TOKEN, or else its password is asked for
    #[arg(long, value_parser = page)]
    pub url: Option<url::Url>,
    /// Go on with this conversation
    #[arg(long, value_name = "ID")]
    pub conversation: Option<String>,
    /// The model profile
    #[arg(long, value_name = "PROFILE")]
    pub model: Option<String>,
}

#[derive(Subcommand)]
pub enum AuditAction {
    /// Check the chain, and name the first bad record
    Verify,
}

#[derive(Subcommand)]
pub enum GrantAction {
    /// Give a job something that it needs
    Add { memo: String, need: String },
    /// Take a grant back
    Revoke { id: String },
}

fn seconds(text: &str) -> Result<f64, &'static str> {
    text.parse().ok().filter(|&seconds| seconds > 0.0 && seconds < 1e9).ok_or("expected a number of seconds above 0")
}

/// People leave the scheme out, or give the WebSocket's.
fn page(text: &str) -> Result<url::Url, url::ParseError> {
    match text.strip_prefix("ws").filter(|rest| rest.starts_with("://") || rest.starts_with("s://")) {
        Some(rest) => format!("http{rest}").parse(),
        None if text.contains("://") => text.parse(),
        None => format!("http://{text}").parse(),
    }
}
