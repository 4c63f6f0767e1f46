//! What a model is told of the skills before it uses one.

use std::sync::Arc;

use super::package::header_of;
use super::shelf::Broken;
use super::{Asking, Form, Runner, Skill, SkillError, Skills, scan};
use crate::config::Edition;
use crate::text;

const LONGEST_DESCRIPTION: usize = 1024;

/// In a listing, each description gets its share of the budget, within these bounds.
const SHORTEST_LISTED: usize = 80;
const LONGEST_LISTED: usize = 300;

/// Room for the line that says how many were left out.
const LAST_LINE: usize = 60;

pub struct Summary {
    pub name: String,
    pub description: String,
}

impl Summary {
    /// Of about `most` bytes, after a line feed.
    fn line(&self, most: usize) -> String {
        let Self { name, description } = self;
        let cut = description.floor_char_boundary(most.saturating_sub(name.len() + 6));
        format!("\n{name}: {}{}", &description[..cut], if cut < description.len() { "…" } else { "" })
    }
}

impl Skills {
    pub async fn catalog(self: &Arc<Self>, runner: Runner<'_>, asking: Asking) -> (Vec<Summary>, Vec<Broken>) {
        let edition = runner.edition;
        self.describe_programs(runner, asking).await;
        self.with(move |skills| {
            let ((all, mut broken), mut summaries) = (skills.all(edition), Vec::new());
            for skill in all {
                match skills.summary(&skill) {
                    Ok(summary) => summaries.push(summary),
                    Err(error) => broken.push((skill.name, error)),
                }
            }
            (summaries, broken)
        })
        .await
    }

    /// One line on `skill`, for its owner. Fails if it is broken.
    pub fn headline(&self, skill: &Skill) -> Result<Summary, SkillError> {
        let description = match skill.form {
            Form::Executable => self.known_summary(skill).transpose()?.unwrap_or_else(|| "An executable".into()),
            Form::Folder | Form::Markdown => header_of(&skill.main_file()?)?.description,
        };
        let description = description.split_whitespace().collect::<Vec<_>>().join(" ");
        Ok(Summary { name: skill.name.clone(), description: text::visible_line(&description, LONGEST_DESCRIPTION) })
    }

    /// The same for a model, which is not told of a skill whose text alone would get it refused.
    fn summary(&self, skill: &Skill) -> Result<Summary, SkillError> {
        let summary = self.headline(skill)?;
        if skill.form != Form::Executable
            && let score @ ..scan::ALLOWED = scan::main_file(&skill.main_file()?).score
            && self.consents(&skill.name)?.to(&skill.package()?).is_none()
        {
            return Err(SkillError::Refused(score));
        }
        Ok(summary)
    }

    /// At most `budget` bytes: names with descriptions, then bare names, then a count. Those that `is_tried` come first.
    pub fn listing(&self, edition: Edition, budget: usize, is_tried: impl Fn(&str) -> bool) -> String {
        let (tried, untried): (Vec<_>, Vec<_>) =
            self.all(edition).0.into_iter().partition(|skill| is_tried(&skill.name));
        let skills = [tried, untried].concat();
        let budget = budget.saturating_sub(LAST_LINE);
        let share = budget / skills.len().max(1);
        let described = if share < SHORTEST_LISTED { budget * 2 / 3 } else { budget };
        let (mut listing, mut names, mut is_full) = (String::new(), String::new(), false);
        for (at, skill) in skills.iter().enumerate() {
            // A bare name says nothing of its author's, so that skill is not read.
            if !is_full {
                let Ok(summary) = self.summary(skill) else { continue };
                let line = summary.line(share.clamp(SHORTEST_LISTED, LONGEST_LISTED));
                is_full = listing.len() + line.len() > described;
                if !is_full {
                    listing += &line;
                    continue;
                }
            }
            if listing.len() + names.len() + skill.name.len() + 8 > budget {
                return format!("{listing}{names}\n{} more, which search_skills finds", skills.len() - at);
            }
            names += &format!("{}{}", if names.is_empty() { "\nAlso: " } else { ", " }, skill.name);
        }
        listing + &names
    }
}
