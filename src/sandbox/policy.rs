//! What a command may see, worked out from the config.

use std::fs;
use std::os::unix::fs::FileTypeExt;
use std::path::{Path, PathBuf};

use super::wire::{Access, Limits, Network, Share};
use crate::config::{SandboxConfig, device_prefixes};
use crate::phrase::{Phrase, Say};
use crate::say;

pub(super) const SYSTEM_FOLDERS: [&str; 10] =
    ["/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/libx32", "/etc", "/sys", "/var/lib/dpkg"];

pub const SYSTEM_PATH: [&str; 6] = ["/usr/local/sbin", "/usr/local/bin", "/usr/sbin", "/usr/bin", "/sbin", "/bin"];

/// Whether every command sees `path`.
pub fn is_system(path: &Path) -> bool {
    SYSTEM_FOLDERS.iter().any(|folder| path.starts_with(folder))
}

/// Whether writing in `folder` could change a system program or its settings.
pub fn is_system_setting(folder: &Path) -> bool {
    let folder = fs::canonicalize(folder).unwrap_or(folder.to_owned());
    SYSTEM_FOLDERS.iter().filter(|&&system| system != "/sys").any(|system| folder.starts_with(system))
}

/// What one command may write, beside its private temporary folder.
#[derive(Debug, Clone)]
pub enum Writes {
    Nothing,
    /// The workspace, and the folders that the owner granted for writing.
    Workspace,
    /// One folder in the workspace.
    Only(PathBuf),
}

#[derive(Debug, Clone)]
pub struct Policy {
    pub home: PathBuf,
    pub workspace: PathBuf,
    pub config: SandboxConfig,
    /// The daemon's own `PATH`.
    pub search_path: String,
}

impl Policy {
    pub(super) fn limits(&self) -> Limits {
        let SandboxConfig { memory_mib, processes, file_mib, .. } = self.config;
        Limits { memory_mib, processes, file_mib }
    }

    /// For a program that must not see the workspace: `folder` takes its place. Grants that are not in effect stay so.
    pub fn moved_to(&self, folder: PathBuf) -> Self {
        let in_effect = |folders: &[PathBuf], for_writing| {
            folders.iter().filter(|folder| self.check_grant(folder, for_writing).is_ok()).cloned().collect()
        };
        let (read, write) = (in_effect(&self.config.read, false), in_effect(&self.config.write, true));
        Self { workspace: folder, config: SandboxConfig { read, write, ..self.config.clone() }, ..self.clone() }
    }

    /// Looked up for each command: drives and devices come and go.
    pub(super) fn shares(&self, writes: &Writes, network: Network) -> Vec<Share> {
        let share = |path: &Path, access| Share { path: path.to_owned(), access };
        let is_real = |path: &&Path| path.symlink_metadata().is_ok_and(|found| found.is_dir());
        let system = SYSTEM_FOLDERS.iter().map(Path::new).filter(is_real);
        let mut shares: Vec<Share> = system.map(|path| share(path, Access::System)).collect();
        // It is often a link into /run.
        let resolver = fs::canonicalize("/etc/resolv.conf")
            .ok()
            .filter(|path| network == Network::Direct && !path.starts_with("/etc"));
        shares.extend(resolver.map(|path| share(&path, Access::System)));
        shares.extend(self.grants().filter_map(Result::ok));
        shares.push(share(&self.workspace, Access::Write));
        // Each mount costs every command some time.
        let has_skills = |path: &&Path| fs::read_dir(path).is_ok_and(|mut entries| entries.next().is_some());
        let skills = self.home.join("skills");
        shares.extend(Some(&*skills).filter(is_real).filter(has_skills).map(|path| share(path, Access::Read)));
        if !matches!(writes, Writes::Workspace) {
            shares
                .iter_mut()
                .filter(|share| share.access == Access::Write)
                .for_each(|share| share.access = Access::Read);
        }
        if let Writes::Only(folder) = writes {
            shares.push(share(folder, Access::Write));
        }
        shares
            .extend(self.config.devices.iter().flat_map(|name| devices(name)).map(|path| share(&path, Access::Device)));
        shares
    }

    /// Each grant that is not in effect, and why.
    pub fn problems(&self) -> Vec<Phrase> {
        let absent = self.config.devices.iter().filter(|name| devices(name).is_empty());
        let absent = absent.map(|name| say!("`{name}` is not granted: there is no such character device", name));
        self.grants().filter_map(Result::err).chain(absent).collect()
    }

    /// Nothing of the daemon's environment is passed on, but for the usable part of its `PATH`.
    pub(super) fn environment(&self, shares: &[Share]) -> Vec<(&'static str, String)> {
        let is_visible = |folder: &&str| {
            let real = fs::canonicalize(folder).unwrap_or_default();
            let shared = |path: &Path| shares.iter().any(|share| path.starts_with(&share.path));
            shared(Path::new(folder)) && shared(&real) && !real.starts_with(&self.home)
        };
        let mut folders: Vec<&str> = self.search_path.split(':').filter(is_visible).collect();
        let missing: Vec<&str> = SYSTEM_PATH.into_iter().filter(|folder| !folders.contains(folder)).collect();
        folders.extend(missing);
        vec![
            ("PATH", folders.join(":")),
            ("HOME", self.workspace.display().to_string()),
            ("LANG", "C.UTF-8".into()),
            ("TERM", "dumb".into()),
            // git will not commit without an address.
            ("EMAIL", "aibox@localhost".into()),
            // Python would hold back its output on a pipe until it exits.
            ("PYTHONUNBUFFERED", "1".into()),
        ]
    }

    /// Why `folder` could not be granted, if it could not.
    pub fn check_grant(&self, folder: &Path, for_writing: bool) -> Result<(), Phrase> {
        self.grant(folder, if for_writing { Access::Write } else { Access::Read }).map(drop)
    }

    fn grants(&self) -> impl Iterator<Item = Result<Share, Phrase>> {
        let read = self.config.read.iter().map(|path| (path, Access::Read));
        let write = self.config.write.iter().map(|path| (path, Access::Write));
        read.chain(write).map(|(path, access)| {
            self.grant(path, access).map_err(|why| say!("`{path}` is not granted: {why}", path = path.display(), why))
        })
    }

    fn grant(&self, named: &Path, access: Access) -> Result<Share, Phrase> {
        let path = fs::canonicalize(named).map_err(|error| match error.kind() {
            std::io::ErrorKind::NotFound => say!("there is no such file or folder"),
            _ => error.phrase(),
        })?;
        if path.starts_with(&self.home) || path.starts_with(&self.workspace) {
            return Err(say!("it is inside aibox's home"));
        }
        if path.parent().is_none()
            || path == Path::new("/tmp")
            || ["/proc", "/dev"].iter().any(|own| path.starts_with(own))
        {
            return Err(say!("commands have their own /, /proc, /dev and /tmp"));
        }
        let holds_aibox =
            || self.home.starts_with(&path) || std::env::current_exe().is_ok_and(|own| own.starts_with(&path));
        if access == Access::Write && holds_aibox() {
            return Err(say!("it holds aibox's home or binary, which no command may write"));
        }
        if access == Access::Write
            && nix::sys::statvfs::statvfs(&path)
                .is_ok_and(|disk| disk.flags().contains(nix::sys::statvfs::FsFlags::ST_RDONLY))
        {
            return Err(say!("aibox itself sees it read-only"));
        }
        // Else a command could swap a granted folder for a link to any other.
        let is_movable = |parent: &Path| {
            let parent = fs::canonicalize(parent).unwrap_or_default();
            let writable = self.config.write.iter().filter_map(|folder| fs::canonicalize(folder).ok());
            writable.chain([self.workspace.clone()]).any(|folder| parent.starts_with(folder))
        };
        if named.ancestors().skip(1).any(is_movable) {
            return Err(say!("it is inside a folder that commands can write"));
        }
        Ok(Share { path, access })
    }
}

/// The character devices that `name` stands for. A block device would open every file on it.
fn devices(name: &str) -> Vec<PathBuf> {
    let inside = |folder: &Path| fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path());
    let named = match device_prefixes(name) {
        Some(prefixes) => {
            let matches = |path: &PathBuf| {
                prefixes.iter().any(|start| path.to_string_lossy()["/dev/".len()..].starts_with(start))
            };
            inside(Path::new("/dev")).filter(matches).collect()
        }
        None => Vec::from_iter(fs::canonicalize(name)),
    };
    let expanded = named.into_iter().flat_map(|path| if path.is_dir() { inside(&path).collect() } else { vec![path] });
    expanded.filter(|path| path.symlink_metadata().is_ok_and(|found| found.file_type().is_char_device())).collect()
}
