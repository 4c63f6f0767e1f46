//! Connects to the addresses that the guard admitted, and to no others.

use std::net::IpAddr;
use std::time::Duration;

use futures_util::future::select_ok;
use tokio::net::TcpStream;
use url::Url;

use super::budget::Budget;
use super::guard::Checked;
use super::{Consent, Egress, EgressError, Socks, Target};

const MOST_ADDRESSES: usize = 16;
/// How long an address is tried alone before the next one joins in.
const HEAD_START: Duration = Duration::from_millis(300);
const HEAD_START_BY_PROXY: Duration = Duration::from_secs(2);

impl Egress {
    pub(super) async fn connect(
        &self,
        target: &Target,
        url: Option<&Url>,
        consent: &dyn Consent,
        budget: &mut Budget,
    ) -> Result<TcpStream, EgressError> {
        let addresses = self.admit(target, url, consent, budget).await?;
        budget.spend(self.dial(target, addresses)).await
    }

    async fn dial(&self, target: &Target, addresses: Vec<Checked>) -> Result<TcpStream, EgressError> {
        let (lan, public): (Vec<_>, Vec<_>) = addresses.iter().partition(|checked| checked.is_lan);
        let plain = |addresses: &[Checked]| addresses.iter().map(|checked| checked.address).collect::<Vec<_>>();
        match &self.socks {
            None => direct(target, &plain(&addresses)).await,
            Some(socks) if lan.is_empty() => self.by_proxy(socks, target, &plain(&public)).await,
            // Only the LAN part of a mixed answer may bypass the proxy.
            Some(_) => direct(target, &plain(&lan)).await,
        }
    }

    async fn by_proxy(&self, socks: &Socks, target: &Target, addresses: &[IpAddr]) -> Result<TcpStream, EgressError> {
        let (proxy, places) = (&socks.target()?, &socks.locate(self).await?);
        let failed = |cause| EgressError::Socks { target: target.clone(), proxy: proxy.clone(), cause };
        let attempt = |address| async move { socks.tunnel(open(places, proxy.port).await?, target, address).await };
        race(addresses, HEAD_START_BY_PROXY, attempt).await.map_err(failed)
    }
}

async fn direct(target: &Target, addresses: &[IpAddr]) -> Result<TcpStream, EgressError> {
    open(addresses, target.port).await.map_err(|cause| EgressError::Connect { target: target.clone(), cause })
}

async fn open(addresses: &[IpAddr], port: u16) -> std::io::Result<TcpStream> {
    let stream = race(addresses, HEAD_START, |address| TcpStream::connect((address, port))).await?;
    stream.set_nodelay(true)?;
    Ok(stream)
}

/// The first attempt to succeed, so that one dead address does not use up the time limit.
async fn race<E, F: Future<Output = Result<TcpStream, E>>>(
    addresses: &[IpAddr],
    head_start: Duration,
    attempt: impl Fn(IpAddr) -> F,
) -> Result<TcpStream, E> {
    let mut attempts = Vec::new();
    for (place, &address) in (0..).zip(addresses).take(MOST_ADDRESSES) {
        let attempt = attempt(address);
        attempts.push(Box::pin(async move {
            tokio::time::sleep(head_start * place).await;
            attempt.await
        }));
    }
    select_ok(attempts).await.map(|(stream, _)| stream)
}
