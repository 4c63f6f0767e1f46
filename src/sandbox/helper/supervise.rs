//! Watches a command, and sees that nothing it started outlives it.

use std::collections::HashMap;
use std::fs;
use std::io::Read;
use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;
use std::time::{Duration, Instant};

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

const LAST_WORK: Duration = Duration::from_secs(3);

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
        if self.status.is_some() && !terminating && !summary.too_many_processes {
            self.let_finish(command, broker.as_ref());
        }
        while self.reap(command) {
            summary.strays = true;
            signal_all(Signal::SIGKILL);
            let _ = poll(&mut [PollFd::new(self.deaths.as_fd(), PollFlags::POLLIN)], COUNT_EVERY_MS);
        }
        Summary { status: self.status.unwrap_or(128 + Signal::SIGKILL as i32), ..summary }
    }

    /// A shell ends before its process substitutions do. They get a moment, for as long as they are working.
    fn let_finish(&mut self, command: Pid, broker: Option<&Broker>) {
        let (began, mut idle_looks) = (Instant::now(), 0);
        while self.reap(command) && idle_looks < 3 && began.elapsed() < LAST_WORK {
            idle_looks = if descendants().iter().any(|process| process.is_working) { 0 } else { idle_looks + 1 };
            let mut sources: Vec<PollFd> =
                broker.iter().map(|broker| PollFd::new(broker.listener(), PollFlags::POLLIN)).collect();
            let _ = poll(&mut sources, 4u8);
            broker.filter(|_| sources[0].revents() == Some(PollFlags::POLLIN)).inspect(|broker| broker.serve());
        }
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
    for process in descendants() {
        // It may have ended by itself.
        let _ = kill(process.pid, signal);
    }
}

struct Process {
    pid: Pid,
    parent: Pid,
    threads: u32,
    is_working: bool,
}

/// Every process below this one.
fn descendants() -> Vec<Process> {
    let mut children: HashMap<Pid, Vec<Process>> = HashMap::new();
    let pids = fs::read_dir("/proc")
        .into_iter()
        .flatten()
        .flatten()
        .filter_map(|entry| entry.file_name().to_str()?.parse().ok());
    pids.filter_map(describe).for_each(|process| children.entry(process.parent).or_default().push(process));
    let mut found = children.remove(&Pid::this()).unwrap_or_default();
    let mut next = 0;
    while let Some(pid) = found.get(next).map(|process| process.pid) {
        found.extend(children.remove(&pid).unwrap_or_default());
        next += 1;
    }
    found
}

fn describe(pid: i32) -> Option<Process> {
    let stat = fs::read(format!("/proc/{pid}/stat")).ok()?;
    // The name before the last bracket is the process's own choice, and may be any bytes.
    let fields: Vec<&str> =
        str::from_utf8(stat.rsplit(|&byte| byte == b')').next()?).ok()?.split_whitespace().collect();
    let (parent, threads) = (Pid::from_raw(fields.get(1)?.parse().ok()?), fields.get(17)?.parse().ok()?);
    // The state is that of the first thread only, which may just be waiting for the others.
    Some(Process {
        pid: Pid::from_raw(pid),
        parent,
        threads,
        is_working: matches!(fields[0], "R" | "D") || threads > 1,
    })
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
            self.counted = descendants().iter().map(|process| process.threads).sum();
            self.newest_pid = newest;
        }
        self.counted > self.most
    }
}
