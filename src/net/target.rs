//! A host and port in one spelling, so that they can be compared.

use std::fmt;
use std::net::IpAddr;

use url::{Host, Url};

use super::EgressError;

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Target {
    /// Lower case and normalised, without brackets or a trailing dot.
    pub host: String,
    pub port: u16,
}

impl Target {
    /// `host` may be spelt in any way that a URL allows.
    pub fn new(host: &str, port: u16) -> Result<Self, EgressError> {
        let host = match host.parse() {
            Ok(address) => Host::Ipv6(address),
            Err(_) => Host::parse(host).map_err(|_| EgressError::Invalid("host"))?,
        };
        let host = match host {
            Host::Domain(name) => name.trim_end_matches('.').to_owned(),
            Host::Ipv4(address) => address.to_string(),
            Host::Ipv6(address) => address.to_canonical().to_string(),
        };
        if host.is_empty() { Err(EgressError::Invalid("host")) } else { Ok(Self { host, port }) }
    }

    /// Where an http or https URL leads.
    pub fn of(url: &Url) -> Result<Self, EgressError> {
        match (url.scheme(), url.host_str(), url.port_or_known_default()) {
            ("http" | "https", Some(host), Some(port)) => Self::new(host, port),
            (scheme, ..) => Err(EgressError::Scheme(scheme.to_owned())),
        }
    }

    /// The host, unless it is a name.
    pub fn address(&self) -> Option<IpAddr> {
        self.host.parse().ok()
    }
}

impl fmt::Display for Target {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { host, port } = self;
        if host.contains(':') { write!(formatter, "[{host}]:{port}") } else { write!(formatter, "{host}:{port}") }
    }
}
