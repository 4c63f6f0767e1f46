//! The egress guard: decides which addresses a target that a model chose may be reached at.

use std::io;
use std::net::IpAddr;
use std::sync::Arc;

use futures_util::future::BoxFuture;
use url::Url;

use super::budget::Budget;
use super::ranges::{Interfaces, Reach, is_fake};
use super::{EgressError, REMOTE_CONNECT, Socks, Target, allow};
use crate::phrase::Phrase;

pub trait Resolver: Send + Sync {
    fn resolve<'a>(&'a self, name: &'a str) -> BoxFuture<'a, io::Result<Vec<IpAddr>>>;
}

struct SystemResolver;

impl Resolver for SystemResolver {
    fn resolve<'a>(&'a self, name: &'a str) -> BoxFuture<'a, io::Result<Vec<IpAddr>>> {
        Box::pin(async move { Ok(tokio::net::lookup_host((name, 0)).await?.map(|socket| socket.ip()).collect()) })
    }
}

/// Either question may wait for a person; that counts against no time limit. An error says why not.
pub trait Consent: Send + Sync {
    /// Asked before any look-up, which can itself carry data away, for every connection and redirect.
    /// `url` is known for fetches only. It includes any userinfo that will be sent.
    fn may_contact<'a>(&'a self, target: &'a Target, url: Option<&'a Url>) -> BoxFuture<'a, Result<(), Phrase>>;

    /// Asked when the target turns out to be LAN or loopback and is not in `allow`.
    fn may_enter_lan<'a>(&'a self, target: &'a Target) -> BoxFuture<'a, Result<(), Phrase>>;
}

/// The policy for addresses that a model chose.
#[derive(Clone)]
pub struct Egress {
    /// LAN hosts that need no consent: `nas.local:5000`, `192.168.1.5`, `10.0.0.0/24`.
    pub allow: Vec<String>,
    /// Never opened on any of this machine's addresses.
    pub own_ports: Vec<u16>,
    pub socks: Option<Socks>,
    /// Treats 198.18/15 answers for names as public.
    pub fake_ip: bool,
    pub resolver: Arc<dyn Resolver>,
}

impl Default for Egress {
    fn default() -> Self {
        Self {
            allow: Vec::new(),
            own_ports: Vec::new(),
            socks: None,
            fake_ip: false,
            resolver: Arc::new(SystemResolver),
        }
    }
}

/// An address that the guard has looked at.
#[derive(Clone, Copy)]
pub(super) struct Checked {
    pub address: IpAddr,
    pub is_lan: bool,
}

impl Egress {
    /// Whether `allow` names `target`, without resolving it.
    pub fn is_allowed(&self, target: &Target) -> bool {
        allow::covers(&self.allow, target, target.address())
    }

    /// Whether `name` is answered as a router with fake-IP DNS would.
    pub async fn sees_fake_ip(&self, name: &str) -> bool {
        let answer = Budget::new(REMOTE_CONNECT).spend(self.resolve(name)).await;
        answer.is_ok_and(|addresses| addresses.into_iter().any(is_fake))
    }

    /// The addresses at which `url` may be reached. Connects to nothing.
    pub async fn check(&self, url: &Url, consent: &dyn Consent) -> Result<Vec<IpAddr>, EgressError> {
        let admitted = self.admit(&Target::of(url)?, Some(url), consent, &mut Budget::new(REMOTE_CONNECT)).await?;
        Ok(admitted.iter().map(|checked| checked.address).collect())
    }

    pub(super) async fn admit(
        &self,
        target: &Target,
        url: Option<&Url>,
        consent: &dyn Consent,
        budget: &mut Budget,
    ) -> Result<Vec<Checked>, EgressError> {
        // Nobody is asked about an address that no answer could open.
        if let Some(address) = target.address() {
            self.judge(target, address, &Interfaces::read()?)?;
        }
        consent.may_contact(target, url).await.map_err(|why| EgressError::Denied { target: target.clone(), why })?;
        let addresses = budget.spend(self.look_up(target)).await?;
        let is_open = |checked: &Checked| !checked.is_lan || allow::covers(&self.allow, target, Some(checked.address));
        if !addresses.iter().all(is_open) {
            consent.may_enter_lan(target).await.map_err(|why| EgressError::Lan { target: target.clone(), why })?;
        }
        Ok(addresses)
    }

    /// Resolves once. One address that nothing opens refuses the whole answer.
    pub(super) async fn look_up(&self, target: &Target) -> Result<Vec<Checked>, EgressError> {
        let addresses = self.resolve(&target.host).await?;
        let interfaces = Interfaces::read()?;
        addresses.into_iter().map(|address| self.judge(target, address, &interfaces)).collect()
    }

    /// Never empty.
    pub(super) async fn resolve(&self, host: &str) -> Result<Vec<IpAddr>, EgressError> {
        let answer = match host.parse() {
            Ok(address) => Ok(vec![address]),
            Err(_) => self.resolver.resolve(host).await,
        };
        let failed = |cause| EgressError::Resolve { host: host.to_owned(), cause };
        match answer.map_err(failed)? {
            addresses if addresses.is_empty() => Err(failed(io::Error::other("it has no address"))),
            addresses => Ok(addresses.iter().map(IpAddr::to_canonical).collect()),
        }
    }

    fn judge(&self, target: &Target, address: IpAddr, interfaces: &Interfaces) -> Result<Checked, EgressError> {
        let is_own = interfaces.owns(address);
        let is_stand_in = is_fake(address) && target.address().is_none() && !is_own;
        // A fake address could stand for this machine. On port 80 that would close the whole plain web, so
        // there the page's own check of `Host` has to do.
        let may_be_own = is_own || is_stand_in && self.fake_ip && target.port != 80;
        if may_be_own && self.own_ports.contains(&target.port) {
            return Err(EgressError::OwnPort(target.clone()));
        }
        match interfaces.reach(address) {
            _ if is_stand_in && self.fake_ip => Ok(Checked { address, is_lan: false }),
            _ if is_stand_in => Err(EgressError::FakeIp { target: target.clone(), address }),
            Reach::Reserved => Err(EgressError::Reserved { target: target.clone(), address }),
            reach => Ok(Checked { address, is_lan: reach == Reach::Lan }),
        }
    }
}
