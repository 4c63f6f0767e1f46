//! Why a guarded connection was refused or failed. No variant holds a URL, which could hold a password.

use std::io;
use std::net::IpAddr;

use super::{NetError, Target, root_cause};
use crate::phrase::{Phrase, Say};
use crate::say;

#[derive(Debug, thiserror::Error)]
#[error("{}", self.phrase())]
pub enum EgressError {
    Scheme(String),
    Denied { target: Target, why: Phrase },
    Lan { target: Target, why: Phrase },
    Reserved { target: Target, address: IpAddr },
    FakeIp { target: Target, address: IpAddr },
    OwnPort(Target),
    UntrustedProxy(Target),
    Invalid(&'static str),
    Interfaces(#[from] nix::Error),
    Resolve { host: String, cause: io::Error },
    Connect { target: Target, cause: io::Error },
    Socks { target: Target, proxy: Target, cause: tokio_socks::Error },
    Tls { target: Target, cause: io::Error },
    SetUp(Box<NetError>),
    Http(#[from] hyper::Error),
    Encoding(String),
    TooLarge(usize),
    Redirects(usize),
    TimedOut(u64),
}

impl Say for EgressError {
    fn phrase(&self) -> Phrase {
        match self {
            Self::Scheme(scheme) => say!("`{scheme}:` URLs are refused: only http and https are allowed", scheme),
            Self::Denied { target, why } => say!("{target} is refused: {why}", target, why),
            Self::Lan { target, why } => say!(
                "{target} is on this machine or its network and is refused: {why} (`network.allow` can list it)",
                target,
                why
            ),
            Self::Reserved { target, address } => {
                say!("{target} is refused: {address} is a reserved address, which nothing opens", target, address)
            }
            Self::FakeIp { target, address } => say!(
                "{target} is refused: it resolves to {address}, as with a router's fake-IP DNS; if so, set `network.fake_ip`",
                target,
                address
            ),
            Self::OwnPort(target) => say!("{target} is refused: that is aibox's own port, which nothing opens", target),
            Self::UntrustedProxy(proxy) => say!(
                "the SOCKS5 proxy {proxy} is refused: only one that the owner sets may have an address that is not public",
                proxy
            ),
            Self::Invalid(what) => say!("the {what} is not valid", what),
            Self::Interfaces(cause) => say!("cannot list this machine's addresses: {cause}", cause),
            Self::Resolve { host, cause } => say!("cannot resolve {host}: {cause}", host, cause),
            Self::Connect { target, cause } => say!("cannot connect to {target}: {cause}", target, cause),
            Self::Socks { target, proxy, cause } => {
                say!("cannot reach {target} through the SOCKS5 proxy {proxy}: {cause}", target, proxy, cause)
            }
            Self::Tls { target, cause } => say!("no secure connection to {target}: {cause}", target, cause),
            Self::SetUp(error) => error.phrase(),
            Self::Http(cause) => say!("the server's answer is broken: {cause}", cause = root_cause(cause)),
            Self::Encoding(cause) => say!("cannot decompress the answer: {cause}", cause),
            Self::TooLarge(most) => say!("the answer is larger than {most} MiB", most),
            Self::Redirects(most) => say!("more than {most} redirects", most),
            Self::TimedOut(seconds) => say!("timed out after {seconds} s", seconds),
        }
    }
}

crate::say_as_displayed!(Target, NetError, nix::Error, tokio_socks::Error);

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
