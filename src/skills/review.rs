//! Whether a skill, as it is now, may be used.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::scan::{self, Report};
use super::{Form, Package, Skill, SkillError, Skills, shown};
use crate::config::Edition;
use crate::sandbox::{Policy, Sandbox};
use crate::store::StoreError;
use crate::store::database::Table;
use crate::{lock, text};

/// By name.
const CONSENTS: Table = Table::new("skill_consents");
const CONSENTS_KEPT: usize = 8;
const LONGEST_PERSONA: usize = 8 << 10;
const SCANS_KEPT: usize = 256;

/// The digests that the owner has approved under one name, each with the scan that they were shown. Older ones stay,
/// since undo brings old content back.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct Consents(Vec<(String, Report)>);

impl Consents {
    pub(super) fn to(&self, package: &Package) -> Option<&Report> {
        self.0.iter().find(|(digest, _)| *digest == package.digest).map(|(_, report)| report)
    }
}

/// The means to run something, which the open edition does not use.
#[derive(Clone, Copy)]
pub struct Runner<'a> {
    pub sandbox: &'a Sandbox,
    pub policy: &'a Policy,
    pub edition: Edition,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Standing {
    /// It is approved, or the owner put it in the folder and it is clean.
    Ready,
    /// New, or put in the folder by hand and not clean.
    Doubtful,
    /// Other content was approved under its name.
    Changed,
    Refused,
}

#[derive(Clone)]
pub struct Review {
    pub package: Arc<Package>,
    pub report: Report,
    pub standing: Standing,
}

impl Review {
    /// Fails unless it can be used with no more consent.
    pub fn check(&self) -> Result<(), SkillError> {
        match self.standing {
            Standing::Ready => Ok(()),
            Standing::Doubtful | Standing::Changed => Err(SkillError::Unapproved),
            Standing::Refused => Err(SkillError::Refused(self.report.score)),
        }
    }
}

impl Skills {
    pub async fn look_up(self: &Arc<Self>, name: &str, runner: Runner<'_>) -> Result<(Skill, Review), SkillError> {
        let (name, edition) = (name.to_owned(), runner.edition);
        let skill = self.with(move |skills| skills.find(&name, edition)).await?;
        let review = self.review(&skill, runner).await?;
        Ok((skill, review))
    }

    /// The name and text of a skill that is to set a voice. No card is shown for one, so it must be ready.
    pub async fn persona(self: &Arc<Self>, name: &str, runner: Runner<'_>) -> Result<(String, String), SkillError> {
        match self.look_up(name, runner).await {
            Ok((skill, review)) if skill.form != Form::Executable => {
                review.check().map(|()| (skill.name, text::clip(&review.package.header.body, LONGEST_PERSONA)))
            }
            Ok(_) | Err(SkillError::Unknown(_)) => Err(SkillError::NoPersona(shown(name))),
            Err(other) => Err(other),
        }
    }

    /// Whether the skill called `name` has exactly this content.
    pub fn is_at(&self, name: &str, digest: &str) -> bool {
        self.find(name, Edition::Full).and_then(|skill| skill.package()).is_ok_and(|package| package.digest == digest)
    }

    pub async fn review(self: &Arc<Self>, skill: &Skill, runner: Runner<'_>) -> Result<Review, SkillError> {
        let skill = skill.clone();
        let (package, approved) = self
            .with(move |skills| {
                let approved = if skill.path().is_some() { skills.consents(&skill.name)? } else { Consents::default() };
                Ok::<_, SkillError>((Arc::new(skill.package()?), approved))
            })
            .await?;
        if let Some(report) = approved.to(&package).cloned() {
            return Ok(Review { package, report, standing: Standing::Ready });
        }
        let report = self.scan(&package, runner).await;
        let standing = match report.score {
            ..scan::ALLOWED => Standing::Refused,
            _ if !approved.0.is_empty() => Standing::Changed,
            scan::ALLOWED..scan::CLEAN => Standing::Doubtful,
            _ => Standing::Ready,
        };
        Ok(Review { package, report, standing })
    }

    /// For a skill that is not in the folder yet.
    pub async fn review_new(&self, package: Package, runner: Runner<'_>) -> Review {
        let package = Arc::new(package);
        let report = self.scan(&package, runner).await;
        let standing = if report.score < scan::ALLOWED { Standing::Refused } else { Standing::Doubtful };
        Review { package, report, standing }
    }

    async fn scan(&self, package: &Arc<Package>, runner: Runner<'_>) -> Report {
        if let Some(known) = lock(&self.scans).get(&package.digest) {
            return known.clone();
        }
        let report = scan::whole(package.clone(), runner).await;
        let mut scans = lock(&self.scans);
        if scans.len() >= SCANS_KEPT {
            scans.clear();
        }
        scans.extend(report.is_final().then(|| (package.digest.clone(), report.clone())));
        report
    }

    pub(super) fn consents(&self, name: &str) -> Result<Consents, StoreError> {
        Ok(self.database.get(CONSENTS, name)?.unwrap_or_default())
    }

    /// Records the owner's consent to exactly this content.
    pub fn approve(&self, Review { package, report, .. }: &Review) -> Result<(), StoreError> {
        let Consents(mut approved) = self.consents(&package.name)?;
        approved.retain(|(digest, _)| *digest != package.digest);
        approved.insert(0, (package.digest.clone(), report.clone()));
        approved.truncate(CONSENTS_KEPT);
        self.database.put(CONSENTS, &package.name, &Consents(approved))
    }
}
