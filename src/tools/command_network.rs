//! Serves a command's connections through the egress guard.

use std::collections::BTreeSet;
use std::convert::Infallible;
use std::sync::Mutex;

use futures_util::future::BoxFuture;
use tokio::net::TcpListener;
use url::Url;

use crate::gate::Scope;
use crate::gate::needs::{HOST, LAN};
use crate::lock;
use crate::net::{Consent, Egress, Target};
use crate::phrase::Phrase;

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
