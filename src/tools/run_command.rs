use std::time::Duration;

use schemars::JsonSchema;
use serde::Deserialize;

use super::command_network::{self, Refusals, SkillHosts, Standing};
use super::{Call, Context, Door, Output, Pending, Reach, Role, Tool, ToolError, Visit, Work, needs};
use crate::config::{Approvals, SandboxConfig};
use crate::gate::{Action, CommandKind};
use crate::sandbox::{Capture, Clock, Launch, Network, Stream, Writes};
use crate::say;
use crate::secret::ExposeSecret;
use crate::secret::random_hex;
use crate::workspace::{BACKGROUND, LastLink, Tripwire};

const USUAL_SECONDS: f64 = 30.0;
const LONGEST_SECONDS: f64 = 3600.0;

/// The kernel passes no longer argument to the shell.
const LONGEST_COMMAND: usize = 120 << 10;

/// Of the start of the output, and again of its end.
const KEPT: usize = 511 << 10;

/// An rlimit makes a call fail and tells nobody why. These are how programs then complain.
const SHORTAGES: [&str; 6] =
    ["MemoryError", "annot allocate", "ut of memory", "emory exhausted", "temporarily unavailable", "start new thread"];

/// Run a bash command in the workspace, in a sandbox with no stdin. Only the workspace is kept (`df .` is the real
/// disk), and it sees only its own processes.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct RunCommand {
    command: String,
    /// Seconds; default 30, at most 3600
    timeout: Option<f64>,
    /// Set if it writes no files
    #[serde(default)]
    read_only: bool,
    /// Keep it running; it can write only in $OUT
    #[serde(default)]
    background: bool,
    /// Only for what cannot use an HTTP proxy (ping, ssh); needs approval
    #[serde(default)]
    direct_network: bool,
}

impl Tool for RunCommand {
    const NAME: &'static str = "run_command";
}

/// A number of seconds that a call may ask to wait.
pub fn time_limit(seconds: Option<f64>) -> Result<Duration, ToolError> {
    match seconds.unwrap_or(USUAL_SECONDS) {
        seconds if seconds > 0.0 && seconds <= LONGEST_SECONDS => Ok(Duration::from_secs_f64(seconds)),
        _ => Err(ToolError::Arguments(format!("timeout must be more than 0 and at most {LONGEST_SECONDS} seconds"))),
    }
}

impl Call for RunCommand {
    fn reach(&self) -> Reach {
        Reach { writes: !self.read_only && !self.background, anywhere: true, ..Reach::default() }
    }

    fn action<'a>(&'a self, context: &'a Context) -> Pending<'a, Action> {
        Box::pin(async move {
            time_limit(self.timeout)?;
            if self.command.len() > LONGEST_COMMAND || self.command.contains('\0') {
                return Err(ToolError::Arguments("a command has at most 120 KiB and no NUL; put it in a file".into()));
            }
            if self.background && context.tools.role != Role::Person {
                return Err(ToolError::Refused(say!("jobs and sub-agents cannot leave commands running")));
            }
            if self.background && self.direct_network {
                return Err(ToolError::Arguments("a background command cannot have direct network".into()));
            }
            let can_be_granted = self.direct_network || context.config.approvals == Approvals::EveryWrite;
            let scripts = if can_be_granted { needs::scripts_in(&self.command, context).await } else { Vec::new() };
            Ok(Action::Command {
                line: self.command.clone(),
                kind: if self.direct_network { CommandKind::Direct } else { self.kind(context) },
                scripts,
            })
        })
    }

    fn work<'a>(&'a self, context: &'a Context) -> Work<'a> {
        match self.kind(context) {
            CommandKind::Background => Work::run(self.background(context)),
            _ => Work::run(async move { self.foreground(context, &SkillHosts::default()).await }),
        }
    }
}

impl RunCommand {
    pub(super) async fn read_only(command: &str, context: &Context<'_>) -> Result<Output, ToolError> {
        Self::for_skill(command.to_owned(), None, true, &SkillHosts::default(), context).await
    }

    pub(super) async fn for_skill(
        command: String,
        timeout: Option<f64>,
        read_only: bool,
        hosts: &SkillHosts,
        context: &Context<'_>,
    ) -> Result<Output, ToolError> {
        Self { command, timeout, read_only, background: false, direct_network: false }.foreground(context, hosts).await
    }

    fn kind(&self, context: &Context) -> CommandKind {
        match (self.background, self.read_only || context.confinement.read_only) {
            (true, _) => CommandKind::Background,
            (false, true) => CommandKind::ReadOnly,
            (false, false) => CommandKind::Writing,
        }
    }

    async fn foreground(&self, context: &Context<'_>, hosts: &SkillHosts) -> Result<Output, ToolError> {
        let writes = if self.kind(context) == CommandKind::ReadOnly { Writes::Nothing } else { Writes::Workspace };
        let Context { kit, confinement, .. } = context;
        let secret = |name: &String| Some((name.clone(), kit.secrets.get(name)?.expose_secret().to_owned()));
        let environment = confinement.secrets.iter().filter_map(secret).collect();
        let network = if self.direct_network { Network::Direct } else { Network::Proxied };
        let launch = Launch {
            split_errors: confinement.split_errors,
            environment,
            network,
            ..Launch::new(&self.command, writes)
        };
        let (clock, tripwire) = (Clock::from(time_limit(self.timeout)?), kit.workspace.tripwire().await?);
        let door =
            context.host.door(Visit { url: None, may_park: false, tripwire: tripwire.as_ref(), clock: Some(&clock) });
        let door = hosts.before(door);
        let mut process = kit.sandbox.start(&confinement.policy, &launch).await?;
        let (mut capture, refusals, listener) = (Capture::new(KEPT, KEPT), Refusals::default(), process.take_proxy());
        let live = |stream, text: &str| context.watcher.output(stream, capture.push(text));
        let exit = tokio::select! {
            exit = process.run(Some(&clock), context.cancel, live) => exit,
            never = command_network::serve(listener, context.host.egress(), &door, &refusals) => match never {},
        };
        let outside =
            self.direct_network || door.has_connected() || tripwire.as_ref().is_some_and(Tripwire::is_tripped);
        let (text, sent) = capture.take();
        context.watcher.output(Stream::Output, &text[sent..]);
        let SandboxConfig { memory_mib, processes, .. } = confinement.policy.config;
        let hint = (!exit.succeeded() && exit.cap.is_none() && SHORTAGES.iter().any(|sign| text.contains(sign)))
            .then(|| format!("a command may use {memory_mib} MiB of memory and {processes} processes"));
        let cut = (sent < text.len() && text[sent..].starts_with("\n[… "))
            .then(|| "the middle of the output was cut: 1 MiB is kept".to_owned());
        let output =
            Output { ok: exit.succeeded(), exit: Some(exit), is_callers_fault: true, outside, ..Output::ok(text) };
        Ok(cut.into_iter().chain(hint).chain(refusals.into_remarks()).fold(output, Output::remark).remark(exit))
    }

    async fn background(&self, context: &Context<'_>) -> Result<Output, ToolError> {
        let kit = context.kit;
        let room = kit.background.room().await?;
        let id = random_hex::<3>();
        let folder = format!("{BACKGROUND}/{id}");
        let (known, own) = (kit.background.list().into_iter().map(|report| report.id).collect::<Vec<_>>(), id.clone());
        context.at(BACKGROUND, LastLink::Keep, move |place| place.renew_subfolder(&own, &known)).await?;

        let path = kit.workspace.root().join(&folder);
        let environment = vec![("OUT".to_owned(), path.display().to_string())];
        let writes = if self.read_only { Writes::Nothing } else { Writes::Only(path) };
        let (door, egress) =
            (Standing::new(context.host.permits().await?, context.host.egress()), context.host.egress());
        let launch =
            Launch { input: true, environment, network: Network::Proxied, ..Launch::new(&self.command, writes) };
        let mut process = kit.sandbox.start(&context.confinement.policy, &launch).await?;
        let listener = process.take_proxy();
        let proxy = async move { command_network::serve(listener, egress, &door, &Refusals::default()).await };
        room.fill(id.clone(), self.command.clone(), process, self.timeout.map(Duration::from_secs_f64), proxy);
        Ok(Output::ok(format!(
            "Started with id {id}. It can write only in {folder} ($OUT). \
             It reaches only hosts approved by now, and nothing can reach its ports. Tool `process` takes id and action: output, wait, write or kill."
        )))
    }
}
