//! The full mode: new user, mount, PID, network and IPC namespaces.
//!
//! A root daemon's commands run as a user that owns nothing, so root's private files stay private
//! and the process limit, which the kernel waives for root, holds. The workspace and the granted
//! folders are ID-mapped to that user, so nothing on disk changes owner.

use std::fs::{self, File};
use std::io::{self, PipeReader, Read, Write};
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::path::Path;

use nix::sched::CloneFlags;
use nix::sys::prctl;
use nix::sys::resource::Resource;
use nix::sys::signal::Signal;
use nix::sys::wait::waitpid;
use nix::unistd::{self, Gid, Pid, Uid};

use super::mounts::{self, Tree};
use super::supervise::Supervisor;
use super::{Explain, Step, execute, finish_child, give_up_privileges, landlock, limit, seccomp, sys, tell};
use crate::sandbox::wire::{Network, News, PROXY_PORT, Spec};

/// Reserved by Debian and unused by systemd, so no account has it.
pub const STRANGER: Ids = Ids { user: 65533, group: 65533 };

/// What the stranger is called inside, where programs want a name for their user.
const NOBODY: Ids = Ids { user: 65534, group: 65534 };

#[derive(Clone, Copy)]
pub struct Ids {
    pub user: u32,
    pub group: u32,
}

pub fn run(spec: &Spec, daemon: &UnixStream) -> Step {
    let own = Ids { user: unistd::geteuid().as_raw(), group: unistd::getegid().as_raw() };
    let (inside, outside, trees) = match own.user {
        0 => (NOBODY, STRANGER, Some(prepare_as_root(spec)?)),
        _ => (own, own, None),
    };
    let cgroup = spec.cgroup.as_ref().map(File::open).transpose().doing("opening the cgroup")?;
    let (mapped, mut say_mapped) = io::pipe().doing("making a pipe")?;
    let all = CloneFlags::CLONE_NEWUSER
        | CloneFlags::CLONE_NEWNS
        | CloneFlags::CLONE_NEWPID
        | CloneFlags::CLONE_NEWNET
        | CloneFlags::CLONE_NEWIPC;
    let all = if spec.network == Network::Direct { all - CloneFlags::CLONE_NEWNET } else { all };
    let Some(pid) = sys::fork(all, cgroup.as_ref().map(File::as_fd)).needed("creating namespaces")? else {
        drop((say_mapped, cgroup));
        finish_child(daemon, || init(spec, daemon, mapped, inside, trees))
    };
    drop(trees);
    let outcome = map(pid, inside, outside).and_then(|()| say_mapped.write_all(&[1])).needed("mapping the user");
    drop(say_mapped);
    leave_pipes();
    // The kernel kills everything in a PID namespace before its first process can be reaped.
    waitpid(pid, None).doing("waiting for the sandbox")?;
    outcome
}

/// Lets the daemon see the end of the output without waiting for the namespaces to be torn down.
fn leave_pipes() {
    // Failing this, they close a moment later.
    let _ = File::open("/dev/null")
        .map(|null| (unistd::dup2_stdin(&null), unistd::dup2_stdout(&null), unistd::dup2_stderr(&null)));
}

/// What only real root can do, before it is left behind.
fn prepare_as_root(spec: &Spec) -> Step<Vec<Tree>> {
    let trees = mounts::copy_as_root(spec)?;
    unistd::setgroups(&[]).needed("leaving root's groups")?;
    // Opening /dev/stdout checks who owns the pipe.
    for pipe in [io::stdin().as_fd(), io::stdout().as_fd(), io::stderr().as_fd()] {
        std::os::unix::fs::fchown(pipe, Some(STRANGER.user), None).needed("handing over the pipes")?;
    }
    Ok(trees)
}

fn map(pid: Pid, inside: Ids, outside: Ids) -> io::Result<()> {
    fs::write(format!("/proc/{pid}/setgroups"), "deny")?;
    fs::write(format!("/proc/{pid}/uid_map"), format!("{} {} 1", inside.user, outside.user))?;
    fs::write(format!("/proc/{pid}/gid_map"), format!("{} {} 1", inside.group, outside.group))
}

/// A user namespace that translates `owner`'s files to the stranger, for an ID-mapped mount.
pub fn translation(owner: Ids) -> io::Result<OwnedFd> {
    let (mut hold, release) = io::pipe()?;
    let Some(pid) = sys::fork(CloneFlags::CLONE_NEWUSER, None)? else {
        drop(release);
        sys::exit(hold.read(&mut [0]).map_or(1, |_| 0))
    };
    let namespace = map(pid, owner, STRANGER).and_then(|()| File::open(format!("/proc/{pid}/ns/user")));
    drop(release);
    waitpid(pid, None)?;
    namespace.map(OwnedFd::from)
}

/// The first process of the namespace.
fn init(spec: &Spec, daemon: &UnixStream, mut mapped: PipeReader, ids: Ids, trees: Option<Vec<Tree>>) -> Step {
    if mapped.read_exact(&mut [0]).is_err() {
        // The helper reports why.
        return Ok(());
    }
    let (user, group) = (Uid::from_raw(ids.user), Gid::from_raw(ids.group));
    unistd::setresgid(group, group, group)
        .and_then(|()| unistd::setresuid(user, user, user))
        .needed("changing user")?;
    prctl::set_pdeathsig(Signal::SIGKILL).doing("tying the sandbox to its helper")?;
    let trees = trees.map_or_else(|| mounts::copy(spec), Ok)?;
    mounts::enter(spec, trees)?;
    if spec.network != Network::Direct {
        sys::raise_loopback().needed("raising loopback")?;
    }
    if spec.network == Network::Proxied {
        let listener = std::net::TcpListener::bind((std::net::Ipv4Addr::LOCALHOST, PROXY_PORT));
        listener
            .and_then(|listener| sys::send_descriptor(daemon, listener.as_fd()))
            .doing("opening the proxy's port")?;
    }
    // The command has the same user, and must not reach our descriptors through /proc.
    prctl::set_dumpable(false).doing("closing /proc/1")?;

    let supervisor = Supervisor::new()?;
    let Some(command) = sys::fork(CloneFlags::empty(), None).doing("starting the command")? else {
        finish_child(daemon, || {
            // Inside a user namespace this counts the command's processes alone. Beside a cgroup it would
            // only refuse first, and unlike the cgroup not tell.
            if spec.cgroup.is_none() {
                limit(Resource::RLIMIT_NPROC, spec.limits.processes.into())?;
            }
            give_up_privileges(spec)?;
            landlock::double_namespaces(spec)?;
            seccomp::allow_only(spec)?;
            execute(spec, daemon, Path::new("/tmp"))
        })
    };
    leave_pipes();
    tell(daemon, &News::Ended(supervisor.watch(command, daemon, None, None)));
    Ok(())
}
