//! What the daemon and its helper say to each other, as lines of JSON.
//!
//! Each line from the helper starts with a space, the first of which may carry the proxy's listener.
//! After its [`Spec`] the daemon sends one byte to ask for SIGTERM, and closes its end for SIGKILL.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub enum Mode {
    /// Namespaces hold the whole boundary; Landlock doubles it where the kernel has it.
    Namespaces,
    /// Landlock alone: no network, no private `/tmp`, no terminals.
    Reduced,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Spec {
    pub mode: Mode,
    pub command: String,
    pub workspace: PathBuf,
    /// Hidden even when a share contains it.
    pub home: PathBuf,
    pub shares: Vec<Share>,
    pub limits: Limits,
    pub cgroup: Option<PathBuf>,
    pub network: Network,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub enum Network {
    None,
    /// A listener inside, on [`PROXY_PORT`], whose connections the daemon accepts.
    Proxied,
    Direct,
}

pub const PROXY_PORT: u16 = 1083;

/// A part of the host's files that a command sees, at the same path.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Share {
    /// Free of symlinks.
    pub path: PathBuf,
    pub access: Access,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub enum Access {
    /// Read as any user may.
    System,
    /// Read as its owner may.
    Read,
    Write,
    Device,
}

#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub struct Limits {
    pub memory_mib: u32,
    pub processes: u32,
    pub file_mib: u32,
}

#[derive(Debug, Serialize, Deserialize)]
pub enum News {
    /// This system lacks something that the mode needs. Nothing ran.
    Unsupported(String),
    Failed(String),
    Started,
    /// The command and everything it started are gone.
    Ended(Summary),
}

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Summary {
    /// As a shell reports it: 128 plus the signal, if one ended it.
    pub status: i32,
    /// Whether processes were still running when the command itself ended.
    pub strays: bool,
    pub too_many_processes: bool,
}
