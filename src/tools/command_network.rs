//! Serves a command's connections through the egress guard.

use std::collections::BTreeSet;
use std::convert::Infallible;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};

use futures_util::future::BoxFuture;
use tokio::net::TcpListener;
use url::Url;

use super::Door;
use crate::gate::Scope;
use crate::gate::needs::{HOST, LAN};
use crate::lock;
use crate::net::{Consent, Egress, Target};
use crate::phrase::Phrase;
use crate::say;

const MOST_REFUSALS: usize = 5;

/// Why connections failed. Programs hide a proxy's own explanation, so the result repeats it.
#[derive(Default)]
pub struct Refusals(Mutex<BTreeSet<String>>);

impl Refusals {
    pub fn into_remarks(self) -> BTreeSet<String> {
        std::mem::take(&mut lock(&self.0))
    }
}

/// With no `listener`, as in the reduced sandbox, there is nothing to serve.
pub async fn serve(
    listener: Option<TcpListener>,
    egress: Egress,
    consent: &dyn Consent,
    refusals: &Refusals,
) -> Infallible {
    let Some(listener) = listener else { return std::future::pending().await };
    let note = |error: &crate::net::EgressError| {
        let mut noted = lock(&refusals.0);
        if noted.len() < MOST_REFUSALS {
            noted.insert(error.to_string());
        }
    };
    egress.proxy(listener, consent, &note).await
}

/// For a background command, which outlives its turn: what was approved when it started, and no more.
pub struct Standing {
    permits: Vec<Scope>,
    egress: Egress,
}

impl Standing {
    pub fn new(permits: Vec<Scope>, egress: Egress) -> Self {
        Self { permits, egress }
    }

    fn check<'a>(&self, kind: &str, target: &Target) -> BoxFuture<'a, Result<(), Phrase>> {
        let scope = Scope::of(kind, target.to_string());
        let is_permitted = self.egress.is_allowed(target) || self.permits.iter().any(|permit| permit.covers(&scope));
        Box::pin(std::future::ready(
            is_permitted
                .then_some(())
                .ok_or("a background command reaches only hosts that were approved before it started".into()),
        ))
    }
}

impl Consent for Standing {
    fn may_contact<'a>(&'a self, target: &'a Target, _: Option<&'a Url>) -> BoxFuture<'a, Result<(), Phrase>> {
        self.check(HOST, target)
    }

    fn may_enter_lan<'a>(&'a self, target: &'a Target) -> BoxFuture<'a, Result<(), Phrase>> {
        self.check(LAN, target)
    }
}

/// The hosts that a skill was granted.
#[derive(Default)]
pub struct SkillHosts {
    pub granted: Vec<Scope>,
    /// Whether it holds a secret, and so may reach no other.
    pub is_fenced: bool,
}

impl SkillHosts {
    /// `door` decides on the rest.
    pub fn before<'a>(&'a self, door: Box<dyn Door + 'a>) -> impl Door + 'a {
        SkillDoor { hosts: self, door, has_connected: AtomicBool::new(false) }
    }
}

struct SkillDoor<'a> {
    hosts: &'a SkillHosts,
    door: Box<dyn Door + 'a>,
    has_connected: AtomicBool,
}

impl SkillDoor<'_> {
    fn decide<'a>(&self, kind: &str, target: &Target) -> Option<BoxFuture<'a, Result<(), Phrase>>> {
        let scope = Scope::of(kind, target.to_string());
        let outcome = if self.hosts.granted.iter().any(|grant| grant.covers(&scope)) {
            self.has_connected.store(true, Ordering::Relaxed);
            Ok(())
        } else {
            let need = self.hosts.is_fenced.then(|| scope.as_need())?;
            Err(say!("a skill with a secret reaches only the hosts that it was granted; it would need {need}", need))
        };
        Some(Box::pin(std::future::ready(outcome)))
    }
}

impl Consent for SkillDoor<'_> {
    fn may_contact<'a>(&'a self, target: &'a Target, url: Option<&'a Url>) -> BoxFuture<'a, Result<(), Phrase>> {
        self.decide(HOST, target).unwrap_or_else(|| self.door.may_contact(target, url))
    }

    fn may_enter_lan<'a>(&'a self, target: &'a Target) -> BoxFuture<'a, Result<(), Phrase>> {
        self.decide(LAN, target).unwrap_or_else(|| self.door.may_enter_lan(target))
    }
}

impl Door for SkillDoor<'_> {
    fn has_connected(&self) -> bool {
        self.has_connected.load(Ordering::Relaxed) || self.door.has_connected()
    }
}
