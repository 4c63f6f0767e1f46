//! The process between the daemon and a command. It has one thread and holds no secret.
//!
//! ```text
//! namespaces:  helper ── init (PID 1, supervises) ── command
//! reduced:     helper (supervises) ───────────────── command
//! ```

mod broker;
mod landlock;
mod mounts;
mod namespaces;
mod reduced;
mod seccomp;
mod supervise;
mod sys;

use std::convert::Infallible;
use std::fmt::Display;
use std::io::{BufRead, BufReader, Write};
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Command, ExitCode};

use nix::sys::resource::{Resource, getrlimit, setrlimit};
use nix::sys::signal::SigSet;
use nix::sys::stat::{Mode as Permissions, umask};

pub use self::sys::{is_delegated, landlock_abi, receive_descriptor};
use super::wire::{Mode, News, Spec};

/// The first argument that makes the binary a helper. The second is its socket's descriptor.
pub const ARGUMENT: &str = "--sandbox-helper";

/// A step that failed is news for the daemon.
type Step<T = ()> = Result<T, News>;

trait Explain<T> {
    /// A failure here means that this system cannot do the mode at all.
    fn needed(self, what: impl Display) -> Step<T>;
    fn doing(self, what: impl Display) -> Step<T>;
}

impl<T, E: Display> Explain<T> for Result<T, E> {
    fn needed(self, what: impl Display) -> Step<T> {
        self.map_err(|error| News::Unsupported(format!("{what}: {error}")))
    }

    fn doing(self, what: impl Display) -> Step<T> {
        self.map_err(|error| News::Failed(format!("{what}: {error}")))
    }
}

/// Runs the helper on the socket with that descriptor.
pub fn main(descriptor: &str) -> ExitCode {
    let Some(daemon) = descriptor.parse().ok().and_then(|number| sys::keep_only(number).ok()) else {
        return ExitCode::FAILURE;
    };
    if let Err(news) = run(&daemon) {
        tell(&daemon, &news);
    }
    ExitCode::SUCCESS
}

fn run(daemon: &UnixStream) -> Step {
    // Away from the daemon's terminal and its Ctrl-C.
    nix::unistd::setsid().doing("starting a session")?;
    umask(Permissions::from_bits_truncate(0o022));
    let mut line = String::new();
    BufReader::new(daemon).read_line(&mut line).doing("reading the command")?;
    let spec: Spec = serde_json::from_str(&line).doing("reading the command")?;
    match spec.mode {
        Mode::Namespaces => namespaces::run(&spec, daemon),
        Mode::Reduced => reduced::run(&spec, daemon),
    }
}

fn tell(mut daemon: &UnixStream, news: &News) {
    // If the daemon has gone, there is nobody to tell.
    let _ = daemon.write_all(format!(" {}\n", serde_json::json!(news)).as_bytes());
}

/// Ends a forked process with the outcome of `work`, so that it never returns into its parent's code.
fn finish_child<T>(daemon: &UnixStream, work: impl FnOnce() -> Step<T>) -> ! {
    if let Err(news) = work() {
        tell(daemon, &news);
    }
    sys::exit(127)
}

/// The confinement that both modes share. Call it before Landlock and seccomp.
fn give_up_privileges(spec: &Spec) -> Step {
    nix::unistd::setsid().doing("starting a session")?;
    nix::unistd::chdir(&spec.workspace).doing("entering the workspace")?;
    limit(Resource::RLIMIT_CORE, 0)?;
    limit(Resource::RLIMIT_FSIZE, u64::from(spec.limits.file_mib) << 20)?;
    if spec.cgroup.is_none() {
        // Unlike RLIMIT_AS this leaves room for runtimes that reserve far more than they use.
        limit(Resource::RLIMIT_DATA, u64::from(spec.limits.memory_mib) << 20)?;
    }
    sys::drop_capabilities().doing("dropping capabilities")?;
    nix::sys::prctl::set_no_new_privs().needed("no_new_privs")
}

fn limit(resource: Resource, most: u64) -> Step {
    let lower = |(_, hard): (u64, u64)| setrlimit(resource, most.min(hard), most.min(hard));
    getrlimit(resource).and_then(lower).doing(format_args!("setting {resource:?}"))
}

/// Becomes the command. Models write bash, so that is the shell wherever there is one.
fn execute(spec: &Spec, daemon: &UnixStream, scratch: &Path) -> Step<Infallible> {
    let shell = if Path::new("/bin/bash").exists() { "/bin/bash" } else { "/bin/sh" };
    SigSet::empty().thread_set_mask().doing("unblocking signals")?;
    tell(daemon, &News::Started);
    let error = Command::new(shell).arg("-c").arg(&spec.command).env("TMPDIR", scratch).exec();
    eprintln!("aibox: cannot run {shell}: {error}");
    sys::exit(127)
}
