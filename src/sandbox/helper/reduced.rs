//! The reduced mode, for systems with Landlock but without namespaces.

use std::fs::{self, File};
use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;
use std::path::Path;

use nix::sched::CloneFlags;

use super::broker::Broker;
use super::supervise::Supervisor;
use super::{Explain, Step, execute, finish_child, give_up_privileges, landlock, seccomp, sys, tell};
use crate::sandbox::wire::{Access, Network, News, Spec, Summary};

pub fn run(spec: &Spec, daemon: &UnixStream) -> Step {
    landlock::require_alone()?;
    if spec.network == Network::Direct {
        return Err(News::Failed("the reduced sandbox has no network".into()));
    }
    let scratch = nix::unistd::mkdtemp("/tmp/aibox-XXXXXX").doing("making a temporary folder")?;
    let summary =
        fs::canonicalize(&scratch).doing("finding /tmp").and_then(|scratch| supervise(spec, daemon, &scratch));
    // What cannot be removed is left to the system's own cleaning of /tmp.
    let _ = fs::remove_dir_all(&scratch);
    tell(daemon, &News::Ended(summary?));
    Ok(())
}

fn supervise(spec: &Spec, daemon: &UnixStream, scratch: &Path) -> Step<Summary> {
    // The broker acts for the command, and must be able to do no more than it could.
    sys::drop_capabilities().doing("dropping capabilities")?;
    nix::sys::prctl::set_child_subreaper(true).needed("adopting orphans")?;
    let supervisor = Supervisor::new()?;
    let cgroup = spec.cgroup.as_ref().map(File::open).transpose().doing("opening the cgroup")?;
    let (ours, theirs) = UnixStream::pair().doing("making a socket")?;
    let Some(command) =
        sys::fork(CloneFlags::empty(), cgroup.as_ref().map(File::as_fd)).doing("starting the command")?
    else {
        finish_child(daemon, || {
            give_up_privileges(spec)?;
            landlock::stand_alone(spec, scratch)?;
            sys::send_descriptor(&theirs, seccomp::hold_attribute_changes()?.as_fd()).doing("reaching the broker")?;
            seccomp::allow_only(spec)?;
            execute(spec, daemon, scratch)
        })
    };
    drop(theirs);
    let writable = spec.shares.iter().filter(|share| share.access == Access::Write).map(|share| share.path.clone());
    let writable = writable.chain([scratch.to_owned()]).collect();
    let broker = sys::receive_descriptor(ours.as_fd()).ok().flatten().map(|listener| Broker::new(listener, writable));
    // RLIMIT_NPROC would count the user's other processes too, and root's not at all.
    let most_processes = cgroup.is_none().then_some(spec.limits.processes);
    Ok(supervisor.watch(command, daemon, broker, most_processes))
}
