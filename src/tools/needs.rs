//! Checks that this box has what a job needs, and pins the scripts that it names.

use std::io::Read;
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;

use aws_lc_rs::digest::{SHA256, digest};

use super::run_command::RunCommand;
use super::{Context, Role, ToolError, web};
use crate::config::Edition;
use crate::gate::needs::{COMMAND, FOLDER, HOST, LAN, SCRIPT, SECRET, WRITE};
use crate::gate::{Scope, Script};
use crate::say;
use crate::schedule::Work;
use crate::workspace::{FileError, LastLink, Place};

const SCRIPT_ENDINGS: [&str; 8] = ["sh", "bash", "py", "js", "mjs", "pl", "rb", "awk"];
const INTERPRETERS: [&str; 10] = ["sh", "bash", "dash", ".", "source", "python", "python3", "node", "perl", "ruby"];
const LARGEST_SCRIPT: u64 = 16 << 20;
const MOST_WORDS: usize = 64;

/// Pins the file at `path`, if it is a script or a program or `is_run` anyway.
async fn pin(path: &str, is_run: bool, context: &Context<'_>) -> Option<Script> {
    let read = move |place: Place| {
        let file = place.open()?;
        let has_ending =
            place.path().extension().is_some_and(|ending| SCRIPT_ENDINGS.iter().any(|known| ending == *known));
        if !is_run && !has_ending && file.metadata()?.permissions().mode() & 0o111 == 0 {
            return Err(FileError::Missing);
        }
        let mut bytes = Vec::new();
        file.take(LARGEST_SCRIPT).read_to_end(&mut bytes)?;
        Ok(hex::encode(digest(&SHA256, &bytes)))
    };
    Some(Script { path: path.to_owned(), sha256: context.at(path, LastLink::Follow, read).await.ok()? })
}

/// The workspace's scripts and programs among the words of a command line.
pub async fn scripts_in(line: &str, context: &Context<'_>) -> Vec<Script> {
    let words = shlex::split(line).unwrap_or_default();
    let words = words
        .iter()
        .flat_map(|word| word.split([';', '|', '&', '(', ')', '<', '>']))
        .filter(|word| !word.is_empty() && !word.starts_with('-'));
    let (mut scripts, mut folder, mut previous) = (Vec::new(), PathBuf::new(), "");
    for word in words.take(MOST_WORDS) {
        let is_run = INTERPRETERS.contains(&previous.rsplit('/').next().unwrap_or_default());
        match std::mem::replace(&mut previous, word) {
            "cd" => folder.push(word),
            _ => scripts.extend(pin(&folder.join(word).to_string_lossy(), is_run, context).await),
        }
    }
    scripts
}

/// The first of `granted` with a script that is no longer as it was approved.
pub async fn first_changed(granted: Vec<Scope>, context: &Context<'_>) -> Option<Scope> {
    for scope in granted.into_iter().filter(|scope| scope.mcp_server().is_none()) {
        for script in &scope.scripts {
            if pin(&script.path, true, context).await.as_ref() != Some(script) {
                return Some(scope);
            }
        }
    }
    None
}

/// Whatever script a watcher's check runs gets all its `grants`, so it is pinned too.
pub async fn pin_check(work: &Work, grants: &[Scope], context: &Context<'_>) -> Option<Scope> {
    let line = &work.watch.as_ref().filter(|_| !grants.is_empty())?.command;
    let check = Scope { scripts: scripts_in(line, context).await, ..Scope::of(SCRIPT, line) };
    (!check.scripts.is_empty() && !grants.iter().any(|scope| scope.pinned == check.pinned)).then_some(check)
}

/// Fails if the line starts with a program that commands cannot find.
async fn check_program(line: &str, context: &Context<'_>) -> Result<(), ToolError> {
    let is_name =
        |word: &&str| word.chars().all(|c| c.is_ascii_alphanumeric() || "._-/".contains(c)) && !word.starts_with('/');
    let Some(program) = line.split_whitespace().next().filter(is_name) else { return Ok(()) };
    let found = RunCommand::read_only(&format!("command -v -- {program} >/dev/null"), context).await?.ok;
    if found {
        Ok(())
    } else {
        Err(ToolError::Refused(say!("this box has no program `{program}` that a command can run", program)))
    }
}

/// Fails if the box lacks what `need` names, or may not hand it out.
pub async fn checked(need: &str, context: &Context<'_>) -> Result<Scope, ToolError> {
    let mut scope = Scope::parse(need).map_err(|error| ToolError::Arguments(error.to_string()))?;
    let value = scope.pinned.clone().unwrap_or_default();
    let lack = match scope.tool.as_str() {
        _ if scope.pinned.is_none() => context
            .tools
            .of(Role::Job)
            .name(&scope.tool)
            .err()
            .map(|_| say!("a job has no tool `{tool}`", tool = scope.tool)),
        kind if kind != HOST && context.config.edition == Edition::Open => Some(say!("this edition has no such thing")),
        FOLDER | WRITE => context.confinement.policy.check_grant(value.as_ref(), scope.tool == WRITE).err(),
        SECRET if context.host.is_own_secret(&value) => {
            Some(say!("it is one of aibox's own secrets, which no command gets"))
        }
        SECRET => context.kit.secrets.get(&value).is_none().then(|| say!("it is not set in keys.env")),
        COMMAND | SCRIPT => {
            check_program(&value, context).await?;
            scope.scripts = scripts_in(&value, context).await;
            None
        }
        crate::gate::mcp::TOOL => return super::mcp::scope(&value, context).await,
        HOST | LAN => None,
        _ => Some(say!("there is no such kind of need")),
    };
    lack.map_or(Ok(scope), |why| {
        Err(ToolError::Refused(say!("this box cannot grant `{need}`: {why}", need = crate::text::clip(need, 100), why)))
    })
}

/// Every grant that a job or watcher is to have.
pub async fn of_work(work: &Work, context: &Context<'_>) -> Result<Vec<Scope>, ToolError> {
    if work.prompt.is_some() {
        context.host.check_profile(work.model.as_deref())?;
    }
    match work.watch.as_ref().map(|watch| web::watched_page(&watch.command).ok_or(&watch.command)) {
        Some(Ok((_, Some(selector)))) => crate::web::check_selector(selector)?,
        Some(Err(line)) => {
            context.tools.name("run_command")?;
            check_program(line, context).await?;
        }
        Some(Ok((_, None))) | None => {}
    }
    let mut scopes = Vec::new();
    for need in &work.needs {
        scopes.push(checked(need, context).await?);
    }
    scopes.extend(pin_check(work, &scopes, context).await);
    Ok(scopes)
}
