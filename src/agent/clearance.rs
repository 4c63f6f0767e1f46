//! Takes a call to the gate: works out its effect, under the lease and after a checkpoint if it
//! writes, and finds out whether it may run.

use std::path::PathBuf;
use std::time::Duration;

use serde_json::Value;
use tokio::time::timeout;

use super::conversation::Change;
use super::record::Record;
use super::run::{Halt, Run, Unapproved};
use super::state::Asked;
use crate::gate::audit::Kind;
use crate::gate::{Action, Effect, Holder, Scope, approval_card, links};
use crate::net::{EgressError, Target};
use crate::phrase::{Phrase, Say};
use crate::protocol::{Card, Event, Outcome, Risk};
use crate::say;
use crate::secret::random_hex;
use crate::tools::{Context, Parsed, Reach, ToolError, Visit, needs};
use crate::workspace::checkpoint::{Checkpoint, CheckpointError};
use crate::workspace::{LastLink, Lease};

const QUIET_WAIT: Duration = Duration::from_secs(1);
const LONGEST_WAIT: Duration = Duration::from_secs(600);

/// A call that may run.
pub struct Cleared<'a> {
    pub effect: Effect,
    /// Held if the call writes the workspace.
    pub lease: Option<Lease<'a>>,
    pub before: Option<Checkpoint>,
    /// The only paths that it writes, unless it has a command in it.
    pub within: Option<Vec<PathBuf>>,
}

/// A call that does not run.
pub enum Denied {
    /// The model is told, and the turn goes on.
    Tool(ToolError),
    Halt(Halt),
}

impl From<ToolError> for Denied {
    fn from(error: ToolError) -> Self {
        Self::Tool(error)
    }
}

impl From<Halt> for Denied {
    fn from(halt: Halt) -> Self {
        Self::Halt(halt)
    }
}

impl From<crate::store::StoreError> for Denied {
    fn from(error: crate::store::StoreError) -> Self {
        Self::Halt(error.into())
    }
}

fn refuse(why: Phrase) -> Denied {
    ToolError::Refused(why).into()
}

impl Run {
    pub async fn clear<'a>(
        &'a self,
        call: &str,
        parsed: &Parsed,
        context: &Context<'_>,
    ) -> Result<Cleared<'a>, Denied> {
        let approved = self.settled_card(call)?.filter(|asked| {
            asked.outcome == Some(Outcome::Approved) && !asked.scope.as_ref().is_some_and(Scope::is_connection)
        });
        let cleared = self.assess(parsed, context).await?;
        let effect = &cleared.effect;
        if self.caller.confinement.read_only
            && effect.risk() > Risk::Low
            && !matches!(effect.action, Action::Command { .. })
        {
            return Err(refuse(say!("this job is read-only")));
        }
        if matches!((&self.caller.holder, &effect.action), (Holder::Job { .. }, Action::Command { .. })) {
            self.check_scripts(context).await?;
        }
        if let Some(asked) = approved {
            if approval_card(String::new(), effect, &parsed.arguments).fingerprint != asked.card.fingerprint {
                return Err(refuse(say!(
                    "not run: what it touches has changed since the card was shown. Look again before asking again."
                )));
            }
        } else if effect.needs_approval(self.config.approvals) && !self.is_granted(effect).await? {
            match self.caller.unapproved {
                Unapproved::Runs => {}
                Unapproved::Fails => {
                    return Err(ToolError::Unapproved { what: effect.action.heading(), scope: effect.needed() }.into());
                }
                Unapproved::Asks => {
                    let card = approval_card(self.card_id(), effect, &parsed.arguments);
                    return Err(self.show_card(call, card, effect.scope(), &effect.action.for_audit()).await.into());
                }
            }
        } else if let Action::Mcp(mcp) = &effect.action {
            self.clear_addresses(call, &mcp.arguments, context).await?;
        }
        Ok(cleared)
    }

    /// A server may fetch an address that it is given. Where no card has shown one, the rule for outside content applies
    /// to it as to the `web` tool's.
    async fn clear_addresses(&self, call: &str, arguments: &Value, context: &Context<'_>) -> Result<(), Denied> {
        for url in links::among("", arguments) {
            let Ok(target) = Target::of(&url) else { continue };
            let door = context.host.door(Visit { url: Some(&url), may_park: true, tripwire: None, clock: None });
            if let Err(why) = door.may_contact(&target, Some(&url)).await {
                self.show_wanted_card(call).await?;
                return Err(ToolError::from(EgressError::Denied { target, why }).into());
            }
        }
        Ok(())
    }

    /// Parks the turn if a connection has asked for a card.
    pub async fn show_wanted_card(&self, call: &str) -> Result<(), Halt> {
        let Some((card, scope)) = self.conversation.inner().wanted.take() else { return Ok(()) };
        Err(self.show_card(call, card, Some(scope.clone()), &scope.describe()).await)
    }

    /// The card that was shown for `call` and got a yes or an answer. Fails if it got anything else.
    pub fn settled_card(&self, call: &str) -> Result<Option<Asked>, Denied> {
        let asked =
            self.conversation.read(|state| state.turn.as_ref()?.card.clone()).filter(|asked| asked.call == call);
        match asked.as_ref().map(|asked| asked.outcome) {
            None | Some(Some(Outcome::Approved | Outcome::Answered)) => Ok(asked),
            Some(Some(Outcome::Rejected)) => {
                Err(refuse(say!("the user rejected this. Do not try it another way unless they ask.")))
            }
            Some(Some(Outcome::Withdrawn)) => {
                Err(Halt::failed("withdrawn", say!("The card was withdrawn, because a new message came.")).into())
            }
            Some(None) => Err(Halt::Parked.into()),
        }
    }

    pub fn card_id(&self) -> String {
        format!("{}-{}", self.conversation.id, random_hex::<3>())
    }

    /// Stores a card and parks the turn.
    pub async fn show_card(&self, call: &str, mut card: Card, scope: Option<Scope>, about: impl Say) -> Halt {
        card.details = self.agent.kit.secrets.mask_phrase(&card.details);
        self.agent
            .audit
            .record(Kind::Card, self.actor(), say!("{card} waits for a decision: {about}", card = card.card, about))
            .await;
        let asked = Record::Asked { call: call.to_owned(), card: card.clone(), scope };
        let stored = self.conversation.commit(Change::of([asked]).synced(true).telling(Event::Card(card))).await;
        stored.map_or_else(Halt::from, |()| Halt::Parked)
    }

    /// A job's commands get all its grants, so none runs once a pinned script has changed.
    pub async fn check_scripts(&self, context: &Context<'_>) -> Result<(), ToolError> {
        let changed = needs::first_changed(self.agent.kit.grants.held_by(&self.caller.holder).await?, context).await;
        changed.map_or(Ok(()), |scope| {
            Err(ToolError::Unapproved { what: say!("a script that has changed"), scope: Some(scope) })
        })
    }

    async fn is_granted(&self, effect: &Effect) -> Result<bool, Denied> {
        let Some(scope) = effect.needed() else { return Ok(false) };
        let Some(grant) = self.agent.kit.grants.find(&self.caller.holder, &scope).await? else { return Ok(false) };
        self.agent
            .audit
            .record(
                Kind::Card,
                self.actor(),
                say!("none needed, by grant {id}: {what}", id = grant.id, what = effect.action.heading()),
            )
            .await;
        Ok(true)
    }

    async fn assess<'a>(&'a self, parsed: &Parsed, context: &Context<'_>) -> Result<Cleared<'a>, Denied> {
        let reach = parsed.call.reach();
        let lease = match reach.writes && !self.caller.confinement.read_only {
            true => Some(self.wait_for_lease().await?),
            false => None,
        };
        let mut effect = Effect::new(&parsed.name, parsed.call.action(context).await?);
        let Some(held) = &lease else { return Ok(Cleared { effect, lease, before: None, within: None }) };

        let written = self.resolve(&reach.paths).await?;
        let touched = self.touched(&reach, &effect, &written).await?;
        let within = (!reach.anywhere).then(|| written.clone());
        effect.beyond_undo = reach.anywhere.then(|| {
            say!("caches and oversized files").then(self.untracked().map(|folders| say!(", or {folders}", folders)))
        });
        let checked = held.checkpoints(move |store| {
            let before = store.take()?;
            let unsaved =
                written.into_iter().find(|path| !reach.only_moves && !store.covers(before, path).unwrap_or(false));
            Ok::<_, CheckpointError>((before, unsaved, store.digest(before, &touched)?))
        });
        let (before, unsaved, basis) = match self.unless_cancelled(checked).await? {
            Ok(checked) => checked,
            Err(error) => {
                effect.irreversible = Some(error.phrase());
                return Ok(Cleared { effect, lease, before: None, within });
            }
        };
        effect.basis = basis;
        effect.irreversible = match unsaved {
            _ if !before.complete => {
                Some(say!("there is no room for a whole checkpoint, on the disk or within checkpoints.quota_mib"))
            }
            unsaved => unsaved.map(|path| {
                say!(
                    "{path} is or holds a cache or an oversized file, which checkpoints leave out",
                    path = path.display()
                )
            }),
        };
        Ok(Cleared { effect, lease, before: Some(before), within })
    }

    /// The granted folders that commands can write, where checkpoints do not look.
    pub fn untracked(&self) -> Option<Phrase> {
        let folders: Vec<String> =
            self.caller.confinement.policy.config.write.iter().map(|folder| folder.display().to_string()).collect();
        (!folders.is_empty()).then(|| Phrase::list(&folders, 5, folders.len()))
    }

    async fn wait_for_lease(&self) -> Result<Lease<'_>, Denied> {
        let workspace = &self.agent.kit.workspace;
        if let Ok(lease) = self.unless_cancelled(timeout(QUIET_WAIT, workspace.lease())).await? {
            return Ok(lease);
        }
        self.conversation
            .emit(Event::info(say!("Waiting for another command or plan to finish writing the workspace.")));
        let lease = self.unless_cancelled(timeout(LONGEST_WAIT, workspace.lease())).await?;
        lease.map_err(|_| {
            refuse(say!(
                "not run: another command or plan is still writing the workspace. A read_only command need not wait."
            ))
        })
    }

    /// The paths whose content an approval depends on. A command is approved as a line, whatever the
    /// files hold; a plan with a command in it could touch any of them.
    async fn touched(&self, reach: &Reach, effect: &Effect, written: &[PathBuf]) -> Result<Vec<PathBuf>, ToolError> {
        if reach.anywhere && matches!(effect.action, Action::Plan { .. }) {
            return Ok(vec![PathBuf::new()]);
        }
        let read: Vec<_> = reach.read.iter().map(|path| (path.clone(), LastLink::Follow)).collect();
        Ok([written, &self.resolve(&read).await?].concat())
    }

    pub async fn resolve(&self, paths: &[(String, LastLink)]) -> Result<Vec<PathBuf>, ToolError> {
        let mut resolved = Vec::new();
        for (path, last_link) in paths {
            let place = self.agent.kit.workspace.at(path, *last_link, |place| Ok(place.path().to_owned()));
            resolved.push(place.await.map_err(ToolError::at(path))?);
        }
        Ok(resolved)
    }
}
