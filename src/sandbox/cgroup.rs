//! Exact memory and process caps, where systemd has delegated a cgroup (version 2).

use std::fs;
use std::io;
use std::path::{Path, PathBuf};

use super::process::Cap;
use super::wire::Limits;
use crate::secret::random_hex;

const DAEMON: &str = "daemon";

/// The daemon's delegated cgroup.
pub struct Cgroups {
    root: PathBuf,
}

impl Cgroups {
    /// Only a cgroup that this process has to itself, and was given, is ours to rearrange.
    pub fn adopt() -> Option<Self> {
        let membership = fs::read_to_string("/proc/self/cgroup").ok()?;
        let own = Path::new("/sys/fs/cgroup").join(membership.lines().find_map(|line| line.strip_prefix("0::/"))?);
        let alone = fs::read_to_string(own.join("cgroup.procs")).ok()?.trim() == std::process::id().to_string();
        // A daemon that has restarted itself is where it moved to the first time.
        let root = own.parent().filter(|_| own.ends_with(DAEMON)).unwrap_or(&own).to_owned();
        if !alone || !super::helper::is_delegated(&root) {
            return None;
        }
        let cgroups = Self { root };
        cgroups.prepare().inspect_err(|error| tracing::warn!("caps fall back to rlimits: cgroup: {error}")).ok()?;
        Some(cgroups)
    }

    /// A cgroup that hands controllers down may hold no process itself.
    fn prepare(&self) -> io::Result<()> {
        let own = self.root.join(DAEMON);
        fs::create_dir_all(&own)?;
        fs::write(own.join("cgroup.procs"), "0")?;
        fs::write(self.root.join("cgroup.subtree_control"), "+memory +pids")
    }

    pub fn create(&self, limits: Limits) -> io::Result<Cgroup> {
        let path = self.root.join(format!("command-{}", random_hex::<6>()));
        fs::create_dir(&path)?;
        let cgroup = Cgroup { path };
        fs::write(cgroup.path.join("memory.max"), format!("{}M", limits.memory_mib))?;
        fs::write(cgroup.path.join("pids.max"), limits.processes.to_string())?;
        // The file is absent from kernels that cannot swap.
        let _ = fs::write(cgroup.path.join("memory.swap.max"), "0");
        Ok(cgroup)
    }
}

/// One command's cgroup, removed when dropped.
pub struct Cgroup {
    pub path: PathBuf,
}

impl Cgroup {
    /// The cap that the kernel enforced, if any.
    pub fn cap_hit(&self, limits: Limits) -> Option<Cap> {
        let happened = |file: &str, event: &str| {
            let events = fs::read_to_string(self.path.join(file)).unwrap_or_default();
            events.lines().filter_map(|line| line.split_once(' ')).any(|(name, count)| name == event && count != "0")
        };
        let memory = happened("memory.events", "oom_kill").then_some(Cap::Memory(limits.memory_mib));
        memory.or_else(|| happened("pids.events", "max").then_some(Cap::Processes(limits.processes)))
    }
}

impl Drop for Cgroup {
    fn drop(&mut self) {
        if let Err(error) = fs::remove_dir(&self.path) {
            tracing::warn!("cannot remove {}: {error}", self.path.display());
        }
    }
}
