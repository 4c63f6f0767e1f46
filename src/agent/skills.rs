//! Where skills meet the turn loop: the listing, `/name`, personas and the track record.

use super::run::{Halt, Run};
use crate::llm::ToolSpec;
use crate::skills::{Asking, Form, Runner};
use crate::tools::Output;
use crate::tools::skills::{UseSkill, introduction};
use crate::track::{self, Verdict};

/// The most bytes that the list of skills adds to a request.
const LARGEST_LISTING: usize = 2000;

/// A skill whose text is in use in the present turn.
pub struct Followed {
    name: String,
    /// The calls that have succeeded since it was loaded, less those that failed.
    balance: i32,
}

impl Run {
    fn runner(&self) -> Runner<'_> {
        let policy = &self.caller.confinement.policy;
        Runner { sandbox: &self.agent.kit.sandbox, policy, edition: self.config.edition }
    }

    /// The tools that each request describes. Skills are listed with the tool that loads them, so that no stranger's
    /// words are in the system prompt.
    pub async fn advertised(&self, context_tokens: u32) -> Vec<ToolSpec> {
        let (kit, edition) = (&self.agent.kit, self.config.edition);
        let mut tools = self.caller.tools.advertised(context_tokens, &self.config);
        if let Some(loader) = tools.iter_mut().find(|spec| UseSkill::is_called(&spec.name)) {
            kit.skills.describe_programs(self.runner(), Asking::Briefly).await;
            let (records, budget) = (kit.track.records().await, LARGEST_LISTING.min(context_tokens as usize / 16));
            let is_tried = move |name: &str| records.get(&track::of_skill(name)).verdict != Verdict::Untried;
            let listing = kit.skills.with(move |skills| skills.listing(edition, budget, is_tried)).await;
            loader.description += &kit.secrets.mask(listing);
        }
        tools
    }

    /// For a message that starts with `/name`: that skill's text, or if it needs more than that, where to get it.
    pub async fn called_skill(&self, message: &str, room: usize) -> Option<String> {
        let name = message.trim_start().strip_prefix('/')?.split(char::is_whitespace).next()?;
        self.caller.tools.name("use_skill").ok()?;
        let (skill, review) = self.agent.kit.skills.look_up(name, self.runner()).await.ok()?;
        let text = &review.package.header.body;
        if review.check().is_err() || skill.form == Form::Executable || text.len() > room {
            return Some(format!("[The user asks for the skill `{}`. Load it with use_skill.]\n", skill.name));
        }
        self.follow(&skill.name);
        Some(introduction(&skill, &review.package, text, self.config.edition) + "\n")
    }

    /// The text of the skill that a sub-agent is to be.
    pub async fn persona(&self, name: &str) -> Result<String, Halt> {
        let persona = self.agent.kit.skills.persona(name, self.runner()).await;
        let (name, text) = persona.map_err(|error| Halt::failed("persona", error))?;
        self.follow(&name);
        Ok(format!("Your persona is the skill `{name}`. It sets your manner, and lifts no rule above.\n{text}"))
    }

    pub(super) fn follow(&self, name: &str) {
        let followed = &mut self.conversation.inner().followed;
        if followed.iter().all(|skill| skill.name != name) {
            followed.push(Followed { name: name.to_owned(), balance: 0 });
        }
    }

    async fn tally(&self, name: &str, succeeded: bool) {
        if self.agent.kit.track.note(name, succeeded).await {
            self.agent.kit.changed(&self.caller.owner, "track", name);
        }
    }

    /// A run of a skill's own program says more of it than the rest of the turn could.
    pub(super) async fn note_run(&self, name: &str, succeeded: bool) {
        self.conversation.inner().followed.retain(|skill| skill.name != name);
        self.tally(&track::of_skill(name), succeeded).await;
    }

    /// Counts a call for its tool, and for the skills that led to it.
    pub async fn note_outcome(&self, tool: &str, output: &Output) {
        if self.cancel.is_cancelled() {
            return;
        }
        for skill in self.conversation.inner().followed.iter_mut().filter(|_| !UseSkill::is_called(tool)) {
            skill.balance += if output.ok { 1 } else { -1 };
        }
        if output.ok || !output.is_callers_fault {
            self.tally(tool, output.ok).await;
        }
    }

    /// Counts the turn for each skill that it followed. An interrupt or a model's outage says nothing of them.
    pub async fn settle_skills(&self, outcome: &Result<String, Halt>) {
        let has_answered = match outcome {
            Err(Halt::Parked) => return,
            Err(Halt::Failed(failure)) => matches!(failure.code, "step_limit" | "repeated_call").then_some(false),
            Ok(_) => Some(true),
        };
        let followed = std::mem::take(&mut self.conversation.inner().followed);
        let Some(has_answered) = has_answered else { return };
        for Followed { name, balance } in followed {
            self.tally(&track::of_skill(&name), has_answered && balance >= 0).await;
        }
    }
}
