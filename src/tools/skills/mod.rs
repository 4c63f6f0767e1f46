//! The tools that find, use, run and add skills.

mod add;
mod find;
mod read;
mod run;

use std::sync::OnceLock;

pub use self::add::{CreateSkill, InstallSkill, from_workspace, unless_refused, web_address};
pub use self::find::{ReloadSkills, SearchSkills};
pub use self::read::{UseSkill, introduction};
pub use self::run::RunSkill;
use super::{Context, Kit, ToolError};
use crate::gate::{Action, Holder, Scope, SkillAction};
use crate::phrase::{Phrase, Say};
use crate::say;
use crate::skills::{Review, Runner, Skill, SkillError, Standing};
use crate::store::edits::{Cause, Entity};
use crate::track;

/// What a call's `action` looked at. Its `work` uses the same, so that what was approved is what is done.
struct Seen<T>(OnceLock<T>);

impl<T> Default for Seen<T> {
    fn default() -> Self {
        Self(OnceLock::new())
    }
}

impl<T> Seen<T> {
    fn keep(&self, seen: T) -> &T {
        self.0.get_or_init(|| seen)
    }

    fn get(&self) -> Result<&T, SkillError> {
        self.0.get().ok_or(SkillError::Unapproved)
    }
}

impl Context<'_> {
    pub(super) fn runner(&self) -> Runner<'_> {
        Runner { sandbox: &self.kit.sandbox, policy: &self.confinement.policy, edition: self.config.edition }
    }

    /// Fails if there is no such skill, or no card could allow it.
    async fn skill(&self, name: &str) -> Result<(Skill, Review), SkillError> {
        let (skill, review) = self.kit.skills.look_up(name, self.runner()).await?;
        if review.standing == Standing::Refused {
            Err(SkillError::Refused(review.report.score))
        } else {
            Ok((skill, review))
        }
    }

    /// For a call that has passed the gate with [`consent`].
    async fn take_consent(&self, review: &Review) -> Result<(), ToolError> {
        if review.standing != Standing::Ready {
            let approved = review.clone();
            self.kit.skills.with(move |skills| skills.approve(&approved)).await?;
            self.kit.changed(self.owner, Entity::Skill, &review.package.name);
        }
        Ok(())
    }
}

/// The card that using a skill needs, if it needs consent or `grants`.
fn consent(Review { package, report, standing }: &Review, grants: Vec<Scope>) -> Option<Action> {
    let name = &package.name;
    let heading = match standing {
        Standing::Ready if grants.is_empty() => return None,
        Standing::Ready => say!("Grant the skill {name} what it needs", name),
        Standing::Changed => say!("Use the skill {name}, which has changed since it was approved", name),
        Standing::Doubtful | Standing::Refused => say!("Use the skill {name} for the first time", name),
    };
    let text = if *standing == Standing::Ready { String::new() } else { package.excerpt() };
    let digest = package.digest.clone();
    Some(Action::Skill(SkillAction {
        heading,
        about: report.phrase(),
        text,
        line: String::new(),
        grants,
        digest,
        installs: false,
    }))
}

impl Kit {
    pub async fn install_skill(&self, owner: &str, review: &Review, cause: Cause) -> Result<Phrase, ToolError> {
        let (name, review) = (&review.package.name, review.clone());
        self.skills.with(move |skills| skills.install(&review, cause)).await?;
        self.skill_replaced(owner, name).await?;
        Ok(say!("Installed the skill {name}.", name))
    }

    /// What the old content earned is not the new content's.
    pub async fn skill_replaced(&self, owner: &str, skill: &str) -> Result<(), ToolError> {
        for grant in self.grants.list().await? {
            if matches!(&grant.holder, Holder::Skill { name, .. } if name == skill) {
                self.grants.revoke(&grant.id).await?;
            }
        }
        self.track.forget(&track::of_skill(skill)).await;
        self.changed(owner, Entity::Skill, skill);
        Ok(())
    }
}
