//! Decides where a call may connect: the outside-content rule, and cards for the LAN.

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use futures_util::future::BoxFuture;
use url::Url;

use super::conversation::Change;
use super::inputs::close_card;
use super::run::{Halt, Run, Unapproved};
use crate::config::Edition;
use crate::gate::audit::Kind;
use crate::gate::needs::{HOST, LAN, PACKAGE_INDEXES};
use crate::gate::{Scope, connection_card, links};
use crate::net::{Consent, Target, is_local};
use crate::phrase::{Phrase, Say};
use crate::protocol::Outcome;
use crate::say;
use crate::store::StoreError;
use crate::tools::{Host, Visit};

/// A command holds the workspace while its connection waits, so it cannot wait overnight.
const CARD_PATIENCE: Duration = Duration::from_secs(600);

pub struct Doorman<'a> {
    run: &'a Run,
    visit: Visit<'a>,
    /// As it was when the call began: the call's own connections do not count against it.
    was_marked: bool,
    has_connected: AtomicBool,
    /// One card at a time; holds what has been refused, so that a retry does not ask again.
    refused: tokio::sync::Mutex<Vec<Scope>>,
}

impl Consent for Doorman<'_> {
    fn may_contact<'a>(&'a self, target: &'a Target, url: Option<&'a Url>) -> BoxFuture<'a, Result<(), Phrase>> {
        Box::pin(async move {
            if !self.is_free(target, url) {
                let is_lan = Url::parse(&format!("http://{target}")).is_ok_and(|url| is_local(&url));
                self.permit(Scope::of(if is_lan { LAN } else { HOST }, target.to_string()), url).await?;
            }
            self.has_connected.store(true, Ordering::Relaxed);
            Ok(())
        })
    }

    fn may_enter_lan<'a>(&'a self, target: &'a Target) -> BoxFuture<'a, Result<(), Phrase>> {
        Box::pin(self.permit(Scope::of(LAN, target.to_string()), self.visit.url))
    }
}

impl crate::tools::Door for Doorman<'_> {
    fn has_connected(&self) -> bool {
        self.has_connected.load(Ordering::Relaxed)
    }
}

impl<'a> Doorman<'a> {
    pub fn new(run: &'a Run, visit: Visit<'a>) -> Self {
        let was_marked = run.root.read(|state| state.marked);
        Self { run, visit, was_marked, has_connected: AtomicBool::new(false), refused: Default::default() }
    }

    /// Whether contacting `target` can carry nothing of the model's choosing to a stranger's host.
    fn is_free(&self, target: &Target, url: Option<&Url>) -> bool {
        let is_marked = self.was_marked || self.visit.tripwire.is_some_and(|tripwire| tripwire.is_tripped());
        let is_known = |url: &Url| {
            self.run.root.read(|state| state.links.contains(&links::key(url)) || state.typed.contains(&links::key(url)))
        };
        let is_redirect = |first: &Url| {
            url != Some(first) && (is_known(first) || !links::echoes(&first[url::Position::BeforePath..], &target.host))
        };
        !is_marked
            || self.run.egress().is_allowed(target)
            || url.is_some_and(is_known)
            || self.visit.url.is_some_and(is_redirect)
    }

    /// For a command, one package index stands for them all.
    async fn widened(&self, scope: Scope) -> Scope {
        let _paused = self.visit.clock.map(|clock| clock.pause());
        let is_index = self.visit.url.is_none()
            && scope.tool == HOST
            && self.run.package_indexes().await.iter().any(|index| index.covers(&scope));
        if is_index { all_indexes() } else { scope }
    }

    async fn permit(&self, scope: Scope, url: Option<&Url>) -> Result<(), Phrase> {
        let run = self.run;
        if scope.tool == LAN && run.config.edition == Edition::Open {
            return Err(say!("this edition never reaches the local network"));
        }
        let mut refused = self.refused.lock().await;
        if run.permits().await.map_err(|error| error.phrase())?.iter().any(|permit| permit.covers(&scope)) {
            return Ok(());
        }
        let scope = self.widened(scope).await;
        let why = match run.caller.unapproved {
            _ if refused.contains(&scope) => return Err(say!("it has been refused already")),
            Unapproved::Runs => say!("only a chat can approve it"),
            Unapproved::Fails => {
                run.root.inner().lacked.push(scope.clone());
                say!("it needs approval, which a job or sub-agent cannot wait for")
            }
            Unapproved::Asks if self.visit.may_park => {
                run.conversation.inner().wanted = Some((connection_card(run.card_id(), &scope, url), scope));
                return Err(say!("it waits for approval"));
            }
            Unapproved::Asks => match self.ask(&scope, url).await.map_err(|halt| halt.phrase())? {
                Outcome::Approved => return Ok(()),
                _ => say!("the user did not approve it"),
            },
        };
        run.agent
            .audit
            .record(Kind::Call, run.actor(), say!("{scope} were not allowed: {why}", scope = scope.describe(), why))
            .await;
        refused.push(scope);
        Err(why)
    }

    /// Shows a card, and waits for it with the connection held and the command's clock stopped.
    async fn ask(&self, scope: &Scope, url: Option<&Url>) -> Result<Outcome, Halt> {
        let run = self.run;
        let _paused = self.visit.clock.map(|clock| clock.pause());
        // A client that gave up and tries again finds its card still there.
        if run.conversation.read(|state| state.open_card().is_none_or(|asked| asked.scope.as_ref() != Some(scope))) {
            run.withdraw_connection_card().await?;
            let mut card = connection_card(run.card_id(), scope, url);
            if *scope == all_indexes() {
                let hosts = run.package_indexes().await.into_iter().flat_map(|index| index.pinned);
                card.details = card.details.then("\n\n").then(Phrase::lines(hosts));
            }
            if let failed @ Halt::Failed(_) = run.show_card("", card, Some(scope.clone()), &scope.describe()).await {
                return Err(failed);
            }
        }
        let decided = run.conversation.wait_for(|state| state.turn.as_ref()?.card.as_ref()?.outcome);
        let outcome = run.unless_cancelled(tokio::time::timeout(CARD_PATIENCE, decided)).await?;
        run.withdraw_connection_card().await?;
        if outcome == Ok(Outcome::Withdrawn) {
            // A new message took the card's place, and so the turn's.
            run.cancel.cancel();
        }
        Ok(outcome.unwrap_or(Outcome::Withdrawn))
    }
}

fn all_indexes() -> Scope {
    Scope::of(HOST, PACKAGE_INDEXES)
}

impl Run {
    /// The hosts approved in this conversation, and those granted for good.
    pub async fn permits(&self) -> Result<Vec<Scope>, StoreError> {
        let granted = self.agent.kit.grants.held_by(&self.caller.holder).await?;
        let mut permits = [granted, self.root.read(|state| state.permits.clone())].concat();
        if permits.contains(&all_indexes()) {
            permits.extend(self.package_indexes().await);
        }
        Ok(permits)
    }

    /// Closes a card that a connection was waiting for, and no longer is.
    pub async fn withdraw_connection_card(&self) -> Result<(), StoreError> {
        if self.conversation.read(|state| state.open_card().is_none_or(|asked| !asked.call.is_empty())) {
            return Ok(());
        }
        self.conversation
            .commit_if(|inner| {
                Ok::<(Change, ()), StoreError>((close_card(&inner.state, Outcome::Withdrawn, String::new()), ()))
            })
            .await
    }
}
