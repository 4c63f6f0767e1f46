//! Checks that this box has what a job needs, and pins the scripts that it names.

use std::io::Read;
use std::os::unix::fs::PermissionsExt;

use aws_lc_rs::digest::{SHA256, digest};

use super::{Context, Role, ToolError, web};
use crate::config::Edition;
use crate::gate::needs::{COMMAND, FOLDER, HOST, LAN, SCRIPT, SECRET, WRITE};
use crate::gate::{Scope, Script};
use crate::schedule::Work;
use crate::workspace::{FileError, LastLink, Place};

const SCRIPT_ENDINGS: [&str; 8] = ["sh", "bash", "py", "js", "mjs", "pl", "rb", "awk"];
const LARGEST_SCRIPT: u64 = 16 << 20;
const MOST_WORDS: usize = 64;

/// The workspace's scripts and programs among the words of a command line.
pub async fn scripts_in(line: &str, context: &Context<'_>) -> Vec<Script> {
    let pin = |place: Place| {
        let file = place.open()?;
        let has_ending =
            place.path().extension().is_some_and(|ending| SCRIPT_ENDINGS.iter().any(|known| ending == *known));
        if !has_ending && file.metadata()?.permissions().mode() & 0o111 == 0 {
            return Err(FileError::Missing);
        }
        let mut bytes = Vec::new();
        file.take(LARGEST_SCRIPT).read_to_end(&mut bytes)?;
        Ok(Script { path: super::path_of(&place), sha256: hex::encode(digest(&SHA256, &bytes)) })
    };
    let (mut scripts, words) = (Vec::new(), shlex::split(line).unwrap_or_default());
    for word in words
        .iter()
        .flat_map(|word| word.split([';', '|', '&', '(', ')', '<']))
        .filter(|word| !word.is_empty())
        .take(MOST_WORDS)
    {
        scripts.extend(context.at(word, LastLink::Follow, pin).await.ok());
    }
    scripts
}

/// Fails if the box lacks what `need` names, or may not hand it out.
pub async fn checked(need: &str, context: &Context<'_>) -> Result<Scope, ToolError> {
    let mut scope = Scope::parse(need).map_err(|error| ToolError::Arguments(error.to_string()))?;
    let value = scope.pinned.clone().unwrap_or_default();
    let lack = match scope.tool.as_str() {
        _ if scope.pinned.is_none() => {
            context.tools.of(Role::Job).name(&scope.tool).err().map(|_| format!("a job has no tool `{}`", scope.tool))
        }
        kind if kind != HOST && context.config.edition == Edition::Open => {
            Some("this edition has no such thing".into())
        }
        FOLDER | WRITE => context.confinement.policy.check_grant(value.as_ref(), scope.tool == WRITE).err(),
        SECRET if context.host.is_own_secret(&value) => {
            Some("it is one of aibox's own secrets, which no command gets".into())
        }
        SECRET => context.kit.secrets.get(&value).is_none().then(|| "it is not set in keys.env".to_owned()),
        COMMAND | SCRIPT => {
            scope.scripts = scripts_in(&value, context).await;
            None
        }
        HOST | LAN => None,
        _ => Some("there is no such kind of need".into()),
    };
    lack.map_or(Ok(scope), |why| {
        Err(ToolError::Refused(format!("this box cannot grant `{}`: {why}", crate::text::clip(need, 100))))
    })
}

/// Every grant that a job or watcher is to have.
pub async fn of_work(work: &Work, context: &Context<'_>) -> Result<Vec<Scope>, ToolError> {
    if work.prompt.is_some() {
        context.host.check_profile(work.model.as_deref())?;
    }
    match work.watch.as_ref().map(|watch| web::watched_page(&watch.command)) {
        Some(Some((_, Some(selector)))) => crate::web::check_selector(selector)?,
        Some(None) => drop(context.tools.name("run_command")?),
        Some(Some((_, None))) | None => {}
    }
    let mut scopes = Vec::new();
    for need in &work.needs {
        scopes.push(checked(need, context).await?);
    }
    if let Some(watch) = work.watch.as_ref().filter(|_| !scopes.is_empty()) {
        // Whatever script the check runs gets all of these, so it is pinned too.
        let check = checked(&format!("{SCRIPT}:{}", watch.command), context).await?;
        if !check.scripts.is_empty() && !scopes.iter().any(|scope| scope.covers(&check)) {
            scopes.push(check);
        }
    }
    Ok(scopes)
}
