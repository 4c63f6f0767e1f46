//! What a skill's program says to `--help`.

use std::os::unix::fs::MetadataExt;
use std::sync::Arc;
use std::time::Duration;

use futures_util::StreamExt;
use serde::{Deserialize, Serialize};
use tokio_util::sync::CancellationToken;

use super::{File, Form, Runner, Skill, SkillError, Skills};
use crate::phrase::{Phrase, Say};
use crate::sandbox::{Ending, Launch, Writes};
use crate::store::StoreError;
use crate::store::database::{Table, encode};
use crate::{say, text};

/// Kept, so that listing skills need not start a process for each.
const SUMMARIES: Table = Table::new("skill_summaries");

const PATIENCE: Duration = Duration::from_secs(5);
const LONGEST_HELP: usize = 16 << 10;
const BRIEFLY: Duration = Duration::from_secs(6);
const AT_LENGTH: Duration = Duration::from_secs(60);
const AT_ONCE: usize = 4;

/// Which executables are asked for their `--help`.
#[derive(Clone, Copy, PartialEq)]
pub enum Asking {
    /// Those that are new or changed, for a few seconds. The rest are asked another time.
    Briefly,
    Changed,
    All,
}

#[derive(Serialize, Deserialize)]
struct Said {
    stamp: String,
    summary: Result<String, Phrase>,
}

impl Skill {
    /// Runs it with no network, no secret and nothing to write. What it says passes as its author's words, so it does
    /// not see the workspace, where there may be outside content.
    pub async fn help(&self, program: &File, runner: Runner<'_>) -> Result<String, SkillError> {
        let launch = Launch::new(self.command(program, &["--help".into()], true)?, Writes::Nothing);
        let policy = runner.policy.moved_to(runner.policy.home.join("skills"));
        let process = runner.sandbox.start(&policy, &launch).await.map_err(std::io::Error::other)?;
        let (exit, said, _) = process.filter(Vec::new(), LONGEST_HELP, PATIENCE, &CancellationToken::new()).await;
        // Many programs print their usage and then exit with 1 or 2.
        let is_usage = matches!(exit.ending, Ending::Status(1 | 2)) && said.to_lowercase().contains("usage");
        match said.trim() {
            "" if exit.succeeded() => Err(SkillError::Help(say!("it printed nothing"))),
            said if exit.succeeded() || is_usage => Ok(said.to_owned()),
            said => {
                let last = text::visible_line(said.lines().last().unwrap_or_default(), 120);
                Err(SkillError::Help(Phrase::clauses([exit.phrase(), last.into()])))
            }
        }
    }

    /// Changes whenever the file does.
    fn stamp(&self) -> String {
        let about = self.path().and_then(|path| path.metadata().ok());
        about.map(|it| format!("{} {} {}.{}", it.ino(), it.size(), it.ctime(), it.ctime_nsec())).unwrap_or_default()
    }
}

/// The first line that says what it is for. A usage line, and the lines indented under it, only say how.
fn summary(help: &str) -> String {
    let is_prose = |line: &&str| {
        !line.trim().is_empty()
            && !line.starts_with([' ', '\t', '-'])
            && !line.ends_with(':')
            && !line.to_lowercase().starts_with("usage")
    };
    text::clip(help.lines().find(is_prose).or(help.lines().next()).unwrap_or_default().trim(), 1024)
}

impl Skills {
    /// `None` if it has not been asked since it last changed.
    pub(super) fn known_summary(&self, skill: &Skill) -> Option<Result<String, SkillError>> {
        let said: Said = self.database.get(SUMMARIES, &skill.name).ok()??;
        (said.stamp == skill.stamp()).then(|| said.summary.map_err(SkillError::Help))
    }

    /// Only those that may be used are run.
    pub async fn describe_programs(self: &Arc<Self>, runner: Runner<'_>, asking: Asking) {
        let (edition, afresh) = (runner.edition, asking == Asking::All);
        let patience = if asking == Asking::Briefly { BRIEFLY } else { AT_LENGTH };
        let is_due = move |skills: &Skills, skill: &Skill| {
            skill.form == Form::Executable && (afresh || skills.known_summary(skill).is_none())
        };
        let due: Vec<(String, Skill)> = self
            .with(move |skills| {
                let due = skills.all(edition).0.into_iter().filter(|skill| is_due(skills, skill));
                due.map(|skill| (skill.stamp(), skill)).collect()
            })
            .await;
        let ask = |(stamp, skill): (String, Skill)| async move {
            let review = self.review(&skill, runner).await.ok().filter(|review| review.check().is_ok())?;
            let summary = match skill.help(&review.package.files[0], runner).await {
                Ok(help) => Ok(summary(&help)),
                Err(SkillError::Help(why)) => Err(why),
                Err(_) => return None,
            };
            Some((skill.name, Said { stamp, summary }))
        };
        let asked = futures_util::stream::iter(due).map(ask).buffer_unordered(AT_ONCE);
        let answers: Vec<_> = asked.take_until(tokio::time::sleep(patience)).collect().await;
        let answers: Vec<(String, Said)> = answers.into_iter().flatten().collect();
        if !answers.is_empty()
            && let Err(error) = self.with(move |skills| skills.keep(&answers)).await
        {
            tracing::warn!("cannot keep what the skills said of themselves: {error}");
        }
    }

    fn keep(&self, answers: &[(String, Said)]) -> Result<(), StoreError> {
        self.database.write(|change| {
            let mut table = change.open_table(SUMMARIES)?;
            for (name, said) in answers {
                table.insert(name.as_str(), encode(said)?.as_slice())?;
            }
            Ok(Ok(()))
        })?
    }
}
