//! A server that is a program: confined like any command, with a message on each line.

use std::collections::HashMap;
use std::convert::Infallible;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, OnceLock};

use futures_util::future::BoxFuture;
use serde_json::Value;
use tokio::io::AsyncWriteExt;
use tokio::process::ChildStdin;
use tokio::sync::{mpsc, oneshot};
use tokio_util::sync::CancellationToken;
use url::Url;

use super::message::{self, Answer, Incoming};
use super::{Given, McpError, Surroundings, program};
use crate::config::McpServer;
use crate::net::{Consent, Egress, EgressError, Target};
use crate::phrase::{Phrase, Say};
use crate::sandbox::{Capture, Launch, Network, Policy, Process, Stream, Writes};
use crate::store::{files, off_thread};
use crate::{lock, say};

/// In `hosts`.
pub const ANY_PUBLIC_HOST: &str = "*";

const KEPT_ERRORS: usize = 2 << 10;
const QUEUED_LINES: usize = 32;

pub struct Stdio {
    input: mpsc::Sender<String>,
    waiting: Mutex<HashMap<u64, oneshot::Sender<Answer>>>,
    ended: OnceLock<McpError>,
}

/// Forgets a request that nobody waits for any more.
struct Waiting<'a>(&'a Stdio, u64);

impl Drop for Waiting<'_> {
    fn drop(&mut self) {
        lock(&self.0.waiting).remove(&self.1);
    }
}

impl Stdio {
    /// Also returns what has to run for as long as the process does, which is until `stop` at the latest.
    pub async fn start(
        folder: PathBuf,
        server: &McpServer,
        environment: Given,
        around: &Surroundings<'_>,
        stop: CancellationToken,
    ) -> Result<(Arc<Self>, BoxFuture<'static, ()>), McpError> {
        let (policy, settings) = (around.policy.clone(), server.clone());
        let (policy, command) =
            off_thread(move || prepare(folder, &settings, policy)).await.map_err(McpError::Setup)?;
        let launch = Launch {
            input: true,
            split_errors: true,
            network: Network::Proxied,
            environment,
            ..Launch::new(command, Writes::Workspace)
        };
        let process = around.sandbox.start(&policy, &launch).await.map_err(|error| McpError::Setup(error.phrase()))?;
        let (input, lines) = mpsc::channel(QUEUED_LINES);
        let stdio = Arc::new(Self { input, waiting: Mutex::default(), ended: OnceLock::new() });
        let hosts = Hosts(Egress { allow: server.hosts.clone(), ..around.egress.clone() });
        Ok((stdio.clone(), Box::pin(stdio.attend(process, lines, hosts, stop))))
    }

    pub async fn exchange(&self, id: u64, request: &Value) -> Answer {
        let (sender, answer) = oneshot::channel();
        lock(&self.waiting).insert(id, sender);
        let _waiting = Waiting(self, id);
        if self.input.send(format!("{request}\n")).await.is_ok()
            && let Ok(answer) = answer.await
        {
            return answer;
        }
        Err(self.ended.get().cloned().unwrap_or(McpError::Interrupted))
    }

    /// A server that has stopped reading goes without.
    pub fn tell(&self, message: &Value) {
        let _ = self.input.try_send(format!("{message}\n"));
    }

    async fn attend(
        self: Arc<Self>,
        mut process: Process,
        mut lines: mpsc::Receiver<String>,
        hosts: Hosts,
        stop: CancellationToken,
    ) {
        let (input, listener) = (process.take_input(), process.take_proxy());
        let (mut line, errors) = (String::new(), Mutex::new(Capture::new(0, KEPT_ERRORS)));
        let sink = |stream, text: &str| match stream {
            Stream::Errors => _ = lock(&errors).push(text),
            Stream::Output => {
                if let Err(error) = self.read(&mut line, text) {
                    // There is no telling whose answer it was.
                    let _ = self.ended.set(error);
                    line = String::new();
                    stop.cancel();
                }
            }
        };
        // Programs hide a proxy's own explanation.
        let refused = |error: &EgressError| _ = lock(&errors).push(&format!("\naibox: {error}\n"));
        let exit = tokio::select! {
            exit = process.run(None, &stop, sink) => exit,
            never = feed(input, &mut lines) => match never {},
            Some(never) = async { Some(hosts.0.proxy(listener?, &hosts, &refused).await) } => match never {},
        };
        let _ = self.ended.set(McpError::Ended { exit: exit.phrase(), errors: lock(&errors).take().0 });
        lines.close();
        lock(&self.waiting).clear();
    }

    /// Adds `text` to the unfinished `line`, and deals with each line that it finishes.
    fn read(&self, line: &mut String, text: &str) -> Result<(), McpError> {
        for part in text.split_inclusive('\n') {
            line.push_str(part);
            if line.len() > message::MOST_BYTES {
                return Err(McpError::TooLarge);
            }
            if line.ends_with('\n') {
                message::read(std::mem::take(line).as_bytes())?.into_iter().for_each(|message| self.deliver(message));
            }
        }
        Ok(())
    }

    fn deliver(&self, message: Incoming) {
        match message {
            Incoming::Asked(reply) => self.tell(&reply),
            Incoming::Answer(id, answer) => {
                if let Some(sender) = id.and_then(|id| lock(&self.waiting).remove(&id)) {
                    let _ = sender.send(answer);
                }
            }
        }
    }
}

/// A write fails only when the process is ending, which its exit explains better.
async fn feed(mut input: Option<ChildStdin>, lines: &mut mpsc::Receiver<String>) -> Infallible {
    while let (Some(line), Some(input)) = (lines.recv().await, &mut input) {
        let _ = input.write_all(line.as_bytes()).await;
    }
    std::future::pending().await
}

/// The server's confinement and command line. Its own `folder` takes the workspace's place: what it wrote there
/// would get past undo, and what it read could leave with it.
fn prepare(folder: PathBuf, server: &McpServer, commands: Policy) -> Result<(Policy, String), Phrase> {
    let program = program::find(server.command.as_deref().unwrap_or_default(), &server.args, &commands.search_path);
    let read = [&program.files[..], &server.read].concat();
    for (path, for_writing) in read.iter().map(|path| (path, false)).chain(server.write.iter().map(|path| (path, true)))
    {
        let refusal = |why| say!("it cannot be given {path}: {why}", path = path.display(), why);
        commands.check_grant(path, for_writing).map_err(refusal)?;
    }
    files::make_folder(&folder).map_err(|error| error.phrase())?;
    let words = [&program.command].into_iter().chain(&server.args).map(String::as_str);
    let line = shlex::try_join(words).map_err(|error| error.to_string())?;
    let mut own = commands.moved_to(folder);
    own.config.read.extend(read);
    own.config.write = server.write.clone();
    own.config.devices.clear();
    own.config.memory_mib = server.memory_mib.unwrap_or(commands.config.memory_mib);
    Ok((own, format!("exec {line}")))
}

/// Lets a server reach its `hosts`, which are the guard's `allow`, and no other.
struct Hosts(Egress);

impl Hosts {
    fn verdict<'a>(is_listed: bool) -> BoxFuture<'a, Result<(), Phrase>> {
        Box::pin(std::future::ready(is_listed.then_some(()).ok_or_else(|| say!("it is not in this server's `hosts`"))))
    }
}

impl Consent for Hosts {
    fn may_contact<'a>(&'a self, target: &'a Target, _: Option<&'a Url>) -> BoxFuture<'a, Result<(), Phrase>> {
        Self::verdict(self.0.is_allowed(target) || self.0.allow.iter().any(|host| host == ANY_PUBLIC_HOST))
    }

    fn may_enter_lan<'a>(&'a self, _: &'a Target) -> BoxFuture<'a, Result<(), Phrase>> {
        Self::verdict(false)
    }
}
