//! Why a guarded connection was refused or failed. No variant holds a URL, which could hold a password.

use std::io;
use std::net::IpAddr;

use super::{NetError, Target, root_cause};

#[derive(Debug, thiserror::Error)]
pub enum EgressError {
    #[error("`{0}:` URLs are refused: only http and https are allowed")]
    Scheme(String),
    #[error("{target} is refused: {why}")]
    Denied { target: Target, why: String },
    #[error("{target} is on this machine or its network and is refused: {why} (`network.allow` can list it)")]
    Lan { target: Target, why: String },
    #[error("{target} is refused: {address} is a reserved address, which nothing opens")]
    Reserved { target: Target, address: IpAddr },
    #[error(
        "{target} is refused: it resolves to {address}, as with a router's fake-IP DNS; if so, set `network.fake_ip`"
    )]
    FakeIp { target: Target, address: IpAddr },
    #[error("{0} is refused: that is aibox's own port, which nothing opens")]
    OwnPort(Target),
    #[error("the SOCKS5 proxy {0} is refused: only one that the owner sets may have an address that is not public")]
    UntrustedProxy(Target),
    #[error("the {0} is not valid")]
    Invalid(&'static str),
    #[error("cannot list this machine's addresses: {0}")]
    Interfaces(#[from] nix::Error),
    #[error("cannot resolve {host}: {cause}")]
    Resolve { host: String, cause: io::Error },
    #[error("cannot connect to {target}: {cause}")]
    Connect { target: Target, cause: io::Error },
    #[error("cannot reach {target} through the SOCKS5 proxy {proxy}: {cause}")]
    Socks { target: Target, proxy: Target, cause: tokio_socks::Error },
    #[error("no secure connection to {target}: {cause}")]
    Tls { target: Target, cause: io::Error },
    #[error(transparent)]
    SetUp(Box<NetError>),
    #[error("the server's answer is broken: {}", root_cause(.0))]
    Http(#[from] hyper::Error),
    #[error("cannot decompress the answer: {0}")]
    Encoding(String),
    #[error("the answer is larger than {0} MiB")]
    TooLarge(usize),
    #[error("more than {0} redirects")]
    Redirects(usize),
    #[error("timed out after {0} s")]
    TimedOut(u64),
}

impl EgressError {
    /// Whether the guard said no, rather than the network failing.
    pub fn is_refusal(&self) -> bool {
        use EgressError::*;
        matches!(
            self,
            Scheme(_) | Denied { .. } | Lan { .. } | Reserved { .. } | FakeIp { .. } | OwnPort(_) | UntrustedProxy(_)
        )
    }
}
