//! Arguments, wiring and exit codes. Every command but `serve` is a client of whoever holds the home.

mod arguments;
mod ask;
mod backup;
mod card;
mod chat;
mod client;
mod host;
mod logging;
mod manual;
mod mcp;
mod pair;
mod records;
mod serve;
mod skills;
mod terminal;

use std::io;
use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::Arc;

use clap::Parser;

use self::arguments::{Arguments, Ask, AuditAction, Command, GrantAction};
use self::client::Connection;
use crate::config::ConfigError;
use crate::protocol::{AuditFilter, Request};
use crate::sandbox::helper;
use crate::store::StoreError;
use crate::store::home::{Home, HomeLock};

#[derive(Debug, thiserror::Error)]
enum CliError {
    #[error("{0}")]
    Usage(String),
    #[error(transparent)]
    Config(#[from] ConfigError),
    #[error(transparent)]
    Tls(#[from] crate::channels::web::TlsError),
    #[error(transparent)]
    Store(#[from] StoreError),
    #[error("another aibox is using {}", .0.display())]
    HomeBusy(PathBuf),
    #[error("cannot listen on {address}: {source}")]
    Listen { address: String, source: io::Error },
    #[error("the connection to aibox was lost")]
    HostGone,
    #[error("cannot use the box at {address}: {why}")]
    Remote { address: String, why: String },
    #[error("terminated")]
    Terminated,
    #[error(transparent)]
    Import(#[from] crate::memory::ImportError),
    #[error(transparent)]
    Io(#[from] io::Error),
}

pub fn main() -> ExitCode {
    let mut words = std::env::args_os().skip(1);
    if words.next().is_some_and(|first| first == helper::ARGUMENT) {
        return helper::main(&words.next().unwrap_or_default().to_string_lossy());
    }
    let arguments = Arguments::parse();
    let json = arguments.json;
    run(arguments).map_or_else(|error| report(&error, json), ExitCode::from)
}

fn report(error: &CliError, json: bool) -> ExitCode {
    terminal::remark(&format!("aibox: {error}"));
    if json {
        terminal::print(&serde_json::json!({ "error": error.to_string() }).to_string());
    }
    ExitCode::from(if matches!(error, CliError::Usage(_) | CliError::Config(_) | CliError::Tls(_)) { 2 } else { 1 })
}

fn run(Arguments { command, json, once, once_timeout }: Arguments) -> Result<u8, CliError> {
    let command = match (command, once) {
        (Some(Command::Completions { shell }), None) => return manual::completions(shell),
        (Some(Command::Man), None) => return manual::page(),
        (Some(command), None) => command,
        (None, Some(text)) => Command::Ask(Ask { text: vec![text], timeout: once_timeout, ..Ask::default() }),
        _ => return Err(CliError::Usage("give either a command or --once; see `aibox --help`".into())),
    };
    logging::start(matches!(command, Command::Serve { .. }));
    let home = Arc::new(Home::open(&home_path()?)?);
    let request = match command {
        Command::Serve { listen } => return serve::run(home, listen).map(|()| 0).inspect_err(logging::fatal),
        Command::Ask(ask) => return ask::run(home, ask, json),
        Command::Chat(chat) => return chat::run(home, chat),
        Command::Completions { .. } | Command::Man => unreachable!("they need no home, and are done above"),
        Command::Exec { timeout, read_only, command } => {
            Request::Exec { command: shell_line(command)?, timeout, read_only }
        }
        Command::Undo { list: true, .. } => Request::Changes,
        Command::Undo { id, .. } => Request::Undo { id },
        Command::Audit { action: Some(AuditAction::Verify), .. } => Request::AuditVerify,
        Command::Audit { action: None, kind, contains, limit } => Request::Audit(AuditFilter { kind, contains, limit }),
        Command::Grants { action: Some(GrantAction::Revoke { id }) } => Request::Revoke { id },
        Command::Grants { action: None } => Request::Grants,
        Command::Grants { action: Some(GrantAction::Add { memo, need }) } => Request::Grant { memo, need },
        Command::Memo { action } => Request::Memo(serde_json::json!(action)),
        Command::Memory { action } => return records::memory(home, action, json),
        Command::Skill { action } => return skills::run(home, action, json),
        Command::Mcp { action } => Request::Mcp(action.request()?),
        Command::Backup { file } => return backup::backup(home, &file, json),
        Command::Restore { file } => return backup::restore(home, &file, json),
        Command::Usage => Request::Usage,
        Command::Pair { url } => return pair::run(home, url, json),
        Command::ResetPassword => Request::ResetPassword,
        Command::Doctor => Request::Doctor,
    };
    // These have to work on a home whose config is wrong.
    let needs_config = !matches!(request, Request::Doctor | Request::ResetPassword);
    client::with_host(home, needs_config, async |home| {
        Ok(terminal::show(&Connection::request(home, &request, json).await?, json))
    })
}

/// Takes the home's lock, unless another process has it, and finishes any restore.
fn take(home: &Home) -> Result<Option<HomeLock>, StoreError> {
    let lock = home.try_lock()?;
    lock.iter().try_for_each(|lock| crate::backup::finish_restore(home.root(), lock))?;
    Ok(lock)
}

fn home_path() -> Result<PathBuf, CliError> {
    let named = std::env::var_os("AIBOX_HOME").filter(|path| !path.is_empty()).map(PathBuf::from);
    named
        .or_else(|| Some(std::env::home_dir()?.join(".aibox")))
        .ok_or_else(|| CliError::Usage("set AIBOX_HOME or HOME".into()))
}

/// One word is a shell line already. Several are a program and its arguments, each kept whole.
fn shell_line(mut words: Vec<String>) -> Result<String, CliError> {
    if words.len() == 1 {
        return Ok(words.remove(0));
    }
    shlex::try_join(words.iter().map(String::as_str)).map_err(|error| CliError::Usage(error.to_string()))
}

/// One thread, with disk and CPU-heavy work on a few others that leave when idle.
fn runtime() -> io::Result<tokio::runtime::Runtime> {
    tokio::runtime::Builder::new_current_thread().enable_all().max_blocking_threads(16).build()
}
