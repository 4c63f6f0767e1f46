//! Going out through a SOCKS5 proxy.
//!
//! The guard hands the proxy the address that it checked, not the name, and a name that does not
//! resolve here fails. A proxy often runs on this machine or its LAN, so a name that only it
//! resolves could lead there unseen. The exception is a fake-IP answer, which means nothing to a
//! proxy: by setting `fake_ip` the owner has already left resolving to another machine.

use std::net::{IpAddr, SocketAddr};

use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use tokio::net::TcpStream;
use tokio_socks::TargetAddr;
use tokio_socks::tcp::Socks5Stream;

use super::ranges::is_fake;
use super::{Egress, EgressError, Target};
use crate::secret::{ExposeSecret, Secret};

#[derive(Debug, Clone)]
pub struct Socks {
    pub host: String,
    pub port: u16,
    pub username: Option<String>,
    pub password: Option<Secret>,
    /// If not, its own address must be public: neither `allow` nor consent opens the LAN to it.
    pub trusted: bool,
}

impl Socks {
    /// Where the proxy is, once it has passed the guard if it must. Never empty.
    pub async fn locate(&self, egress: &Egress) -> Result<Vec<IpAddr>, EgressError> {
        let proxy = self.target()?;
        if self.trusted {
            return egress.resolve(&proxy.host).await;
        }
        let addresses = egress.look_up(&proxy).await?;
        if addresses.iter().any(|checked| checked.is_lan) {
            return Err(EgressError::UntrustedProxy(proxy));
        }
        Ok(addresses.iter().map(|checked| checked.address).collect())
    }

    pub(super) fn target(&self) -> Result<Target, EgressError> {
        Target::new(&self.host, self.port).map_err(|_| EgressError::Invalid("SOCKS5 proxy's host"))
    }

    /// Turns `stream`, a connection to the proxy, into one to `target` at `address`.
    pub(super) async fn tunnel(
        &self,
        stream: TcpStream,
        target: &Target,
        address: IpAddr,
    ) -> Result<TcpStream, tokio_socks::Error> {
        let to = if is_fake(address) {
            TargetAddr::Domain(target.host.as_str().into(), target.port)
        } else {
            TargetAddr::Ip(SocketAddr::new(address, target.port))
        };
        let tunnel = match self.login() {
            Some((user, password)) => Socks5Stream::connect_with_password_and_socket(stream, to, user, password).await,
            None => Socks5Stream::connect_with_socket(stream, to).await,
        };
        tunnel.map(Socks5Stream::into_inner)
    }

    /// For the owner's own endpoints, whose names the proxy may resolve.
    pub(super) async fn for_trusted_client(&self) -> Result<reqwest::Proxy, EgressError> {
        let mut proxy = self.target()?;
        if !self.trusted {
            // Pinned, so that a later answer cannot move it into the LAN.
            proxy.host = self.locate(&Egress::default()).await?[0].to_string();
        }
        let escape = |text| utf8_percent_encode(text, NON_ALPHANUMERIC);
        let login = self.login().map(|(user, password)| format!("{}:{}@", escape(user), escape(password)));
        // The library's own error could quote the URL.
        reqwest::Proxy::all(format!("socks5h://{}{proxy}", login.unwrap_or_default()))
            .map_err(|_| EgressError::Invalid("SOCKS5 proxy"))
    }

    fn login(&self) -> Option<(&str, &str)> {
        Some((self.username.as_deref()?, self.password.as_ref().map_or("", ExposeSecret::expose_secret)))
    }
}
