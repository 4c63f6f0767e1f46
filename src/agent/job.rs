//! Runs a job's prompt or a watcher's check: in a fresh context, with its grants and nobody to ask.

use std::sync::Arc;
use std::time::Duration;

use serde_json::json;

use super::Agent;
use super::conversation::{Change, Conversation};
use super::pace::Pacer;
use super::record::Record;
use super::run::{Halt, Run, Unapproved};
use super::runner::guarded;
use crate::gate::needs::{COMMAND, FOLDER, SCRIPT, SECRET, WRITE};
use crate::gate::{Holder, Scope};
use crate::schedule::{Claim, Ending, Failure, Memo, Outcome, Report};
use crate::text;
use crate::tools::{Role, needs, web};

const JOB_SECONDS: u32 = 600;
const CHECK_SECONDS: u32 = 30;
const SILENCE: &str = "NOTHING_TO_SAY";

impl Agent {
    pub(super) async fn run_claim(self: &Arc<Self>, claim: &Claim) -> Outcome {
        let memo = &claim.memo;
        let Some(watch) = &memo.spec.work.watch else { return Outcome::Job(self.run_prompt(memo, None).await) };
        let output = match Run::for_job(self, memo).await {
            Ok(run) => run.check(memo, &watch.command).await,
            Err(failure) => Err(failure),
        };
        let alert =
            output.as_ref().ok().and_then(|output| claim.alert(output)).filter(|_| memo.spec.work.prompt.is_some());
        let follow_up = match alert {
            Some(alert) => Some(self.run_prompt(memo, Some(alert)).await),
            None => None,
        };
        Outcome::Check { output, follow_up }
    }

    async fn run_prompt(self: &Arc<Self>, memo: &Memo, alert: Option<String>) -> Report {
        let run = match Run::for_job(self, memo).await {
            Ok(run) => run,
            Err(failure) => return Report { ending: Ending::Failed(failure), tokens: 0, cost: None },
        };
        let answer = run.within(memo.spec.work.timeout.unwrap_or(JOB_SECONDS), run.work(memo, alert)).await;
        let ending = match run.unless_lacking(memo, answer) {
            Ok(answer) if answer.trim_matches(|c: char| !c.is_alphanumeric()) == SILENCE => Ending::NothingToSay,
            Ok(answer) => Ending::Said(answer),
            Err(failure) => Ending::Failed(failure),
        };
        let spend = run.conversation.read(|state| state.turn.as_ref().map(|turn| turn.spend)).unwrap_or_default();
        Report { ending, tokens: spend.tokens.total(), cost: spend.cost }
    }
}

/// A failure that says how to give what was lacking.
fn lacking(memo: &Memo, scopes: &[Scope]) -> Failure {
    let mut lacked: Vec<String> = scopes.iter().map(Scope::as_need).collect();
    lacked.sort();
    lacked.dedup();
    let offers: String =
        lacked.iter().map(|need| format!("\n/grant {} {}", memo.spec.id, text::visible_line(need, 500))).collect();
    Failure {
        cause: format!("it lacks a grant, or a script that was granted has changed. To allow it, send:{offers}"),
        lacked,
    }
}

impl Run {
    async fn for_job(agent: &Arc<Agent>, memo: &Memo) -> Result<Self, Failure> {
        let mut run = Self::for_person(agent, &Conversation::new(&memo.spec.owner, None, agent.stopping.child_token()));
        let caller = &mut run.caller;
        (caller.holder, caller.tools, caller.unapproved) =
            (Holder::Job(memo.spec.id.clone()), caller.tools.of(Role::Job), Unapproved::Fails);
        caller.confinement.read_only = memo.spec.work.read_only;
        let granted = agent
            .kit
            .grants
            .held_by(&caller.holder)
            .await
            .map_err(|error| Failure::from(error.to_string().as_str()))?;
        for Scope { tool, pinned, .. } in &granted {
            let (value, confinement) = (pinned.clone().unwrap_or_default(), &mut caller.confinement);
            match tool.as_str() {
                FOLDER => confinement.policy.config.read.push(value.into()),
                WRITE => confinement.policy.config.write.push(value.into()),
                SECRET => confinement.secrets.push(value),
                _ => {}
            }
        }
        // A URL in the prompt was fixed before the job read anything, so its commands may go there too.
        let named = crate::gate::links::typed(memo.spec.work.prompt.as_deref().unwrap_or_default())
            .filter(|url| memo.spec.work.prompt.iter().any(|prompt| prompt.contains(&url[..url::Position::AfterHost])));
        run.conversation.inner().state.permits = named
            .filter_map(|url| Some(Scope::of(crate::gate::needs::HOST, crate::net::Target::of(&url).ok()?.to_string())))
            .collect();
        let is_granted =
            |need: &Scope| granted.iter().any(|scope| scope.tool == need.tool && scope.pinned == need.pinned);
        let missing: Vec<Scope> = memo
            .spec
            .work
            .needs
            .iter()
            .filter_map(|need| Scope::parse(need).ok())
            .filter(|need| !is_granted(need))
            .collect();
        if missing.is_empty() { Ok(run) } else { Err(lacking(memo, &missing)) }
    }

    async fn within(&self, seconds: u32, work: impl Future<Output = Result<String, Halt>>) -> Result<String, String> {
        let work = guarded(work);
        tokio::pin!(work);
        if let Ok(outcome) = tokio::time::timeout(Duration::from_secs(seconds.into()), &mut work).await {
            return outcome.map_err(|halt| halt.to_string());
        }
        self.cancel.cancel();
        work.await.map_err(|_| format!("it ran out of its {seconds} seconds"))
    }

    /// A run that was refused something has not done its job, whatever it says.
    fn unless_lacking(&self, memo: &Memo, outcome: Result<String, String>) -> Result<String, Failure> {
        let lacked = std::mem::take(&mut self.root.inner().lacked);
        if lacked.is_empty() { outcome.map_err(|cause| cause.as_str().into()) } else { Err(lacking(memo, &lacked)) }
    }

    async fn work(&self, memo: &Memo, alert: Option<String>) -> Result<String, Halt> {
        let work = &memo.spec.work;
        let profile = self.agent.models.profile(&self.config, work.model.as_deref())?;
        let room = self.page(&profile) / 2;
        let notices = [
            Some(format!(
                "This is the scheduled job “{}”. Your reply is sent to the user, who cannot answer. If nothing is worth telling, reply {SILENCE}",
                memo.spec.title
            )),
            memo.last_result().map(|result| format!("Its last result: {}", text::clip(result, room))),
            alert.map(|alert| format!("Its watcher reports: {}", text::clip(&alert, room))),
        ];
        // Earlier runs and checks may have read a stranger's words, so every run starts marked.
        self.conversation
            .commit(Change::of(notices.into_iter().flatten().map(Record::Notice).chain([Record::Marked])))
            .await?;
        let answer = self.answer_alone(work.prompt.as_deref().unwrap_or_default(), &profile).await?;

        let (mut receipt, looks_again) = (self.receipt().await, work.second_look || profile.second_look);
        if answer.trim().is_empty() || answer.contains(SILENCE) {
            return Ok(answer);
        }
        if looks_again {
            self.second_look(&profile, &answer, &mut receipt).await;
        }
        let is_notable = looks_again || receipt.undo.is_some() || receipt.failures > 0;
        Ok(if is_notable { format!("{answer}\n[{}]", receipt.summary) } else { answer })
    }

    /// A check is read-only and leaves no record, so that one a minute does not wear out the card.
    async fn check(&self, memo: &Memo, command: &str) -> Result<String, Failure> {
        let (cause, pacer) = (self.new_cause(), Pacer::new(self, ""));
        let context = self.context(&cause, &pacer, usize::MAX);
        let said = |error: &dyn std::fmt::Display| Failure::from(error.to_string().as_str());
        if let Some((url, selector)) = web::watched_page(command) {
            let seen = web::watch(url, selector, &context)
                .await
                .map_err(|error| self.agent.kit.secrets.mask(error.to_string()));
            return self.unless_lacking(memo, seen);
        }
        let granted = self.agent.kit.grants.held_by(&self.caller.holder).await.map_err(|error| said(&error))?;
        let is_direct = granted.iter().any(|scope| scope.tool == COMMAND && scope.pinned.as_deref() == Some(command));
        if !granted.is_empty() {
            let line = Scope {
                scripts: needs::scripts_in(command, &context).await,
                ..Scope::of(if is_direct { COMMAND } else { SCRIPT }, command)
            };
            if (is_direct || !line.scripts.is_empty()) && !granted.iter().any(|scope| scope.covers(&line)) {
                return Err(lacking(memo, &[line]));
            }
        }
        let arguments = json!({ "command": command, "read_only": true, "direct_network": is_direct, "timeout": memo.spec.work.timeout.unwrap_or(CHECK_SECONDS) });
        let parsed = self.caller.tools.parse("run_command", &arguments.to_string()).map_err(|error| said(&error))?;
        let crate::tools::Work::Run(work) = parsed.call.work(&context) else {
            return Err("it is not a command".into());
        };
        let output = self.run_tool(work, &pacer).await;
        let text = self.agent.kit.secrets.mask(output.text);
        let failed = || {
            format!("{} {}", text::clip(text.trim().lines().last().unwrap_or_default(), 200), output.footer.trim())
                .trim()
                .to_owned()
        };
        self.unless_lacking(memo, if output.ok { Ok(text.clone()) } else { Err(failed()) })
    }
}
