//! The one way to start a process: confined by the kernel, or not at all.
//!
//! The daemon re-executes its own binary as a [`helper`], which builds the confinement and watches
//! over the command. The two talk over a socket, and the helper kills everything when it closes,
//! so a command cannot outlive its [`Process`] or the daemon.

mod background;
mod capture;
mod cgroup;
mod clock;
pub mod helper;
mod policy;
mod process;
mod wire;

use std::sync::OnceLock;

pub use self::background::{Background, BackgroundError, Report};
pub use self::capture::Capture;
use self::cgroup::Cgroups;
pub use self::clock::Clock;
pub use self::policy::{Policy, SYSTEM_PATH, Writes, is_system, is_system_setting};
pub use self::process::{Cap, Ending, Exit, Launch, Process, Stream};
pub use self::wire::{Mode, Network};
use crate::phrase::{Phrase, Say};
use crate::say;

#[derive(Debug, thiserror::Error)]
#[error("{}", self.phrase())]
pub enum SandboxError {
    Refused { namespaces: String, landlock: String },
    Unsupported(String),
    Failed(String),
    Io(#[from] std::io::Error),
}

impl Say for SandboxError {
    fn phrase(&self) -> Phrase {
        match self {
            Self::Refused { namespaces, landlock } => say!(
                "commands are refused because this system cannot confine them: it has neither namespaces ({namespaces}) \
         nor Landlock ({landlock}). `aibox doctor` says how to get one",
                namespaces,
                landlock
            ),
            Self::Unsupported(cause) => say!("the sandbox cannot be set up: {cause}", cause),
            Self::Failed(cause) => say!("the command could not start: {cause}", cause),
            Self::Io(cause) => say!("the command could not start in its sandbox: {cause}", cause),
        }
    }
}

/// What confines commands on this system.
pub struct Layers {
    pub mode: Mode,
    /// Why namespaces are not in use.
    pub no_namespaces: Option<String>,
    pub landlock_abi: Option<u32>,
    pub cgroup: bool,
}

pub struct Sandbox {
    cgroups: Option<Cgroups>,
    /// Fixed by the first command that starts, so that a passing failure cannot weaken later ones.
    mode: OnceLock<(Mode, Option<String>)>,
}

impl Sandbox {
    /// With `own_cgroup`, takes charge of a cgroup that the service manager has delegated.
    pub fn new(own_cgroup: bool) -> Self {
        Self { cgroups: own_cgroup.then(Cgroups::adopt).flatten(), mode: OnceLock::new() }
    }

    /// Starts a command in the strongest mode that works here.
    pub async fn start(&self, policy: &Policy, launch: &Launch) -> Result<Process, SandboxError> {
        let attempt = |mode| Process::start(policy, launch, mode, self.cgroups.as_ref());
        if let Some(&(mode, _)) = self.mode.get() {
            return attempt(mode).await;
        }
        let namespaces = match attempt(Mode::Namespaces).await {
            Err(SandboxError::Unsupported(why)) => why,
            other => return other.inspect(|_| drop(self.mode.set((Mode::Namespaces, None)))),
        };
        match attempt(Mode::Reduced).await {
            Err(SandboxError::Unsupported(landlock)) => Err(SandboxError::Refused { namespaces, landlock }),
            other => other.inspect(|_| {
                tracing::warn!("commands run in the reduced sandbox: {namespaces}");
                let _ = self.mode.set((Mode::Reduced, Some(namespaces)));
            }),
        }
    }

    /// Runs an empty command to see which layers hold.
    pub async fn layers(&self, policy: &Policy) -> Result<Layers, SandboxError> {
        let process = self.start(policy, &Launch::new(":", Writes::Nothing)).await?;
        let exit = process.run(Some(&std::time::Duration::from_secs(10).into()), &Default::default(), |_, _| {}).await;
        match self.mode.get().cloned() {
            Some((mode, no_namespaces)) if exit.succeeded() => {
                Ok(Layers { mode, no_namespaces, landlock_abi: helper::landlock_abi(), cgroup: self.cgroups.is_some() })
            }
            _ => Err(SandboxError::Failed(exit.to_string())),
        }
    }
}
