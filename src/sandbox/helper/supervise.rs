//! Watches a command, and sees that nothing it started outlives it.

use std::collections::HashMap;
use std::fs;
use std::io::Read;
use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;

use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use nix::sys::signal::{SigSet, Signal, kill};
use nix::sys::signalfd::{SfdFlags, SignalFd};
use nix::sys::wait::{WaitPidFlag, WaitStatus, waitpid};
use nix::unistd::Pid;

use super::broker::Broker;
use super::{Explain, Step};
use crate::sandbox::wire::Summary;

/// How often processes are counted where the kernel will not do it.
const COUNT_EVERY_MS: u8 = 25;

/// Orphans must come to this process: it is PID 1, or a subreaper.
pub struct Supervisor {
    deaths: SignalFd,
    status: Option<i32>,
}

impl Supervisor {
    /// Make it before forking the command, so that no death is missed.
    pub fn new() -> Step<Self> {
        let deaths = SigSet::from(Signal::SIGCHLD);
        let flags = SfdFlags::SFD_CLOEXEC | SfdFlags::SFD_NONBLOCK;
        let deaths =
            deaths.thread_block().and_then(|()| SignalFd::with_flags(&deaths, flags)).doing("watching children")?;
        Ok(Self { deaths, status: None })
    }

    /// Returns once `command` and all its descendants are gone.
    pub fn watch(
        mut self,
        command: Pid,
        mut daemon: &UnixStream,
        broker: Option<Broker>,
        most: Option<u32>,
    ) -> Summary {
        let mut summary = Summary::default();
        let mut census = most.map(Census::new);
        let mut terminating = false;
        // After SIGTERM, children get the grace period too, though their shell is gone at once.
        while self.reap(command) && (self.status.is_none() || terminating) {
            let Ok((ordered, held)) = self.wait(daemon, broker.as_ref(), census.is_some()) else { break };
            if let Some(broker) = broker.as_ref().filter(|_| held) {
                broker.serve();
            }
            if ordered {
                if daemon.read_exact(&mut [0]).is_err() {
                    break;
                }
                terminating = true;
                signal_all(Signal::SIGTERM);
            }
            if census.as_mut().is_some_and(Census::is_over) {
                summary.too_many_processes = true;
                break;
            }
        }
        while self.reap(command) {
            summary.strays = true;
            signal_all(Signal::SIGKILL);
            let _ = poll(&mut [PollFd::new(self.deaths.as_fd(), PollFlags::POLLIN)], COUNT_EVERY_MS);
        }
        Summary { status: self.status.unwrap_or(128 + Signal::SIGKILL as i32), ..summary }
    }

    /// Sleeps until something happens. Says whether the daemon spoke, and whether a call is held.
    fn wait(&self, daemon: &UnixStream, broker: Option<&Broker>, counting: bool) -> nix::Result<(bool, bool)> {
        let sources = [daemon.as_fd(), self.deaths.as_fd()].into_iter().chain(broker.map(Broker::listener));
        let mut sources: Vec<PollFd> = sources.map(|source| PollFd::new(source, PollFlags::POLLIN)).collect();
        poll(&mut sources, if counting { COUNT_EVERY_MS.into() } else { PollTimeout::NONE })?;
        let held = sources.get(2).and_then(PollFd::revents).is_some_and(|events| events.contains(PollFlags::POLLIN));
        Ok((sources[0].any().unwrap_or(true), held))
    }

    /// Collects the dead, and says whether any child still lives.
    fn reap(&mut self, command: Pid) -> bool {
        let _ = self.deaths.read_signal();
        loop {
            match waitpid(None, Some(WaitPidFlag::WNOHANG | WaitPidFlag::__WALL)) {
                Ok(WaitStatus::StillAlive) => return true,
                Ok(WaitStatus::Exited(pid, status)) if pid == command => self.status = Some(status),
                Ok(WaitStatus::Signaled(pid, signal, _)) if pid == command => self.status = Some(128 + signal as i32),
                Err(nix::Error::ECHILD) => return false,
                // A real-time signal is an error to nix, though the child has been collected.
                Err(_) if kill(command, None).is_err() => drop(self.status.get_or_insert(128 + libc::SIGRTMIN())),
                Ok(_) | Err(_) => {}
            }
        }
    }
}

fn signal_all(signal: Signal) {
    for (pid, _) in descendants() {
        // It may have ended by itself.
        let _ = kill(pid, signal);
    }
}

/// Every process below this one, with its number of threads.
fn descendants() -> Vec<(Pid, u32)> {
    let mut children: HashMap<Pid, Vec<(Pid, u32)>> = HashMap::new();
    for entry in fs::read_dir("/proc").into_iter().flatten().flatten() {
        let Some(pid) = entry.file_name().to_str().and_then(|name| name.parse().ok()) else { continue };
        if let Some((parent, threads)) = parent_and_threads(pid) {
            children.entry(parent).or_default().push((Pid::from_raw(pid), threads));
        }
    }
    let mut found = children.remove(&Pid::this()).unwrap_or_default();
    let mut next = 0;
    while let Some(&(pid, _)) = found.get(next) {
        found.extend(children.remove(&pid).unwrap_or_default());
        next += 1;
    }
    found
}

fn parent_and_threads(pid: i32) -> Option<(Pid, u32)> {
    let stat = fs::read(format!("/proc/{pid}/stat")).ok()?;
    // The name before the last bracket is the process's own choice, and may be any bytes.
    let fields: Vec<&str> =
        str::from_utf8(stat.rsplit(|&byte| byte == b')').next()?).ok()?.split_whitespace().collect();
    Some((Pid::from_raw(fields.get(1)?.parse().ok()?), fields.get(17)?.parse().ok()?))
}

/// Counts a command's threads, but only when the system has started enough for it to matter.
struct Census {
    most: u32,
    counted: u32,
    newest_pid: u32,
}

impl Census {
    fn new(most: u32) -> Self {
        Self { most, counted: 1, newest_pid: std::process::id() }
    }

    fn is_over(&mut self) -> bool {
        let load = fs::read_to_string("/proc/loadavg").unwrap_or_default();
        let newest: u32 = load.split_whitespace().last().and_then(|pid| pid.parse().ok()).unwrap_or(0);
        if newest.wrapping_sub(self.newest_pid).saturating_add(self.counted) > self.most {
            self.counted = descendants().iter().map(|(_, threads)| threads).sum();
            self.newest_pid = newest;
        }
        self.counted > self.most
    }
}
