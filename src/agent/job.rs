//! Runs a job's prompt or a watcher's check: in a fresh context, with its grants and nobody to ask.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use serde_json::json;

use super::Agent;
use super::conversation::{Change, Conversation};
use super::pace::Pacer;
use super::record::Record;
use super::run::{Halt, Run, Unapproved};
use super::runner::guarded;
use crate::gate::needs::{COMMAND, FOLDER, HOST, SECRET, WRITE};
use crate::gate::{Holder, Scope, links};
use crate::net::Target;
use crate::phrase::{Phrase, Say};
use crate::protocol::Event;
use crate::sandbox::{self, Stream};
use crate::say;
use crate::schedule::{Claim, Ending, Failure, Memo, Mode, Outcome, Report, Spec};
use crate::tools::{Confinement, Context, News, Output, Role, ToolError, Watcher, Work, web};
use crate::{lock, text};

const JOB_SECONDS: u32 = 600;
const CHECK_SECONDS: u32 = 30;
const SILENCE: &str = "NOTHING_TO_SAY";

impl Agent {
    pub(super) async fn run_claim(self: &Arc<Self>, mut claim: Claim) -> (Claim, Outcome) {
        let memo = claim.memo.clone();
        let Some(watch) = &memo.spec.work.watch else {
            return (claim, Outcome::Job(self.run_prompt(&memo, None).await));
        };
        let output = match Run::for_job(self, &memo).await {
            Ok(run) => run.check(&memo, &watch.command).await,
            Err(failure) => Err(failure),
        };
        let alert = output.as_ref().ok().and_then(|output| Some((output.clone(), claim.alert(output)?)));
        let Some((seen, alert)) = alert.filter(|_| memo.spec.work.prompt.is_some()) else {
            return (claim, Outcome::Check { output, follow_up: None });
        };
        let (begun, claim) = self.kit.with_memos(move |memos| (memos.begin_prompt(&mut claim, &seen), claim)).await;
        let follow_up = match begun {
            Ok(()) => self.run_prompt(&memo, Some(alert)).await,
            Err(error) => Report { ending: Ending::Failed(error.into()), tokens: 0, cost: None },
        };
        (claim, Outcome::Check { output, follow_up: Some(follow_up) })
    }

    /// Returns when `memo` has been deleted or completed.
    async fn called_off(&self, memo: &Memo) {
        let mut news = self.kit.news.subscribe();
        loop {
            if matches!(news.recv().await, Ok(News::Changed { id, .. }) if id == memo.spec.id) {
                let Spec { owner, id, mode, .. } = memo.spec.clone();
                if !self
                    .kit
                    .with_memos(move |memos| {
                        memos
                            .get(&owner, &id)
                            .is_ok_and(|now| now.spec.mode == mode || now.spec.mode != Mode::Completed)
                    })
                    .await
                {
                    return;
                }
            }
        }
    }

    async fn run_prompt(self: &Arc<Self>, memo: &Memo, alert: Option<String>) -> Report {
        let run = match Run::for_job(self, memo).await {
            Ok(run) => run,
            Err(failure) => return Report { ending: Ending::Failed(failure), tokens: 0, cost: None },
        };
        let answer = run.within(memo, run.work(memo, alert)).await;
        let ending = match run.unless_lacking(memo, answer) {
            Ok(answer) if is_silent(&answer.to_string()) => Ending::NothingToSay,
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
        cause: say!("it lacks a grant, or a script that was granted has changed. To allow it, send:").then(offers),
        lacked,
    }
}

impl Run {
    async fn for_job(agent: &Arc<Agent>, memo: &Memo) -> Result<Self, Failure> {
        let mut run = Self::for_person(agent, &Conversation::new(&memo.spec.owner, None, agent.stopping.child_token()));
        let caller = &mut run.caller;
        (caller.holder, caller.tools, caller.unapproved) =
            (Holder::job(memo), caller.tools.of(Role::Job), Unapproved::Fails);
        caller.confinement.read_only = memo.spec.work.read_only;
        let granted = agent.kit.grants.held_by(&caller.holder).await?;
        for Scope { tool, pinned, .. } in &granted {
            let (value, confinement) = (pinned.clone().unwrap_or_default(), &mut caller.confinement);
            match tool.as_str() {
                FOLDER => confinement.policy.config.read.push(value.into()),
                WRITE => confinement.policy.config.write.push(value.into()),
                SECRET => confinement.secrets.push(value),
                _ => {}
            }
        }
        // A host in the prompt was fixed before the job read anything, so the job may go there.
        let named =
            links::typed(memo.spec.work.prompt.as_deref().unwrap_or_default()).filter_map(|url| Target::of(&url).ok());
        run.conversation.inner().state.permits = named.map(|target| Scope::of(HOST, target.to_string())).collect();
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

    /// Stops `work` at its time-out, or when its memo is called off.
    async fn within(&self, memo: &Memo, work: impl Future<Output = Result<Phrase, Halt>>) -> Result<Phrase, Phrase> {
        let (seconds, work) = (memo.spec.work.timeout.unwrap_or(JOB_SECONDS), guarded(work));
        tokio::pin!(work);
        let why = tokio::select! {
            outcome = &mut work => return outcome.map_err(|halt| self.explain(&halt)),
            () = tokio::time::sleep(Duration::from_secs(seconds.into())) => say!("it ran out of its {seconds} seconds", seconds),
            () = self.agent.called_off(memo) => say!("it was called off"),
        };
        self.cancel.cancel();
        work.await.map_err(|_| why)
    }

    /// A run that was refused something has not done its job, whatever it says.
    fn unless_lacking<T>(&self, memo: &Memo, outcome: Result<T, Phrase>) -> Result<T, Failure> {
        let lacked = std::mem::take(&mut self.root.inner().lacked);
        if lacked.is_empty() { outcome.map_err(Failure::from) } else { Err(lacking(memo, &lacked)) }
    }

    async fn work(&self, memo: &Memo, alert: Option<String>) -> Result<Phrase, Halt> {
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
        // Silence may not hide a failed call, nor a lost memory.
        if is_silent(&answer) && receipt.failures > 0 && receipt.failures == receipt.calls.len() {
            return Err(Halt::failed("failed", say!("every call that it made failed.")));
        } else if answer.trim().is_empty() || is_silent(&answer) && !receipt.happened.altered_records {
            return Ok(answer.into());
        }
        let answer = answer.replace(SILENCE, "").trim().to_owned();
        if looks_again {
            self.second_look(&profile, &answer, &mut receipt).await;
        }
        let is_notable = looks_again || receipt.undo.is_some() || receipt.failures > 0;
        Ok(answer.phrase().then(is_notable.then(|| "\n[".phrase().then(receipt.summary).then("]"))))
    }

    /// A check is read-only and leaves no record, so that one a minute does not wear out the card.
    async fn check(&self, memo: &Memo, check: &str) -> Result<String, Failure> {
        let (cause, pacer, streams) = (self.new_cause(), Pacer::new(self, ""), Streams::default());
        let context = Context { watcher: &streams, ..self.context(&cause, &pacer, usize::MAX) };
        let seen = match web::watched_page(check) {
            Some((url, selector)) => web::watch(url, selector, &context).await,
            None => self.run_check(memo, check, &context).await.and_then(|exit| streams.value(exit)),
        };
        if let Err(ToolError::Unapproved { scope: Some(scope), .. }) = &seen {
            self.root.inner().lacked.push(scope.clone());
        }
        let secrets = &self.agent.kit.secrets;
        self.unless_lacking(memo, seen.map(|text| secrets.mask(text)).map_err(|error| secrets.mask_phrase(error)))
    }

    async fn run_check(&self, memo: &Memo, line: &str, context: &Context<'_>) -> Result<Output, ToolError> {
        self.check_scripts(context).await?;
        let granted = self.agent.kit.grants.held_by(&self.caller.holder).await?;
        let is_direct = granted.iter().any(|scope| scope.tool == COMMAND && scope.pinned.as_deref() == Some(line));
        let timeout = memo.spec.work.timeout.unwrap_or(CHECK_SECONDS);
        let arguments = json!({ "command": line, "read_only": true, "direct_network": is_direct, "timeout": timeout });
        let parsed = self.caller.tools.parse("run_command", &arguments.to_string())?;
        let confinement = Confinement { split_errors: true, ..context.confinement.clone() };
        match parsed.call.work(&Context { confinement: &confinement, ..*context }) {
            Work::Run(work) => work.await,
            Work::Errand(_) => Err(ToolError::Refused(say!("it is not a command"))),
        }
    }
}

fn is_silent(answer: &str) -> bool {
    answer.trim_matches(|c: char| !c.is_alphanumeric()) == SILENCE
}

/// A check's output, apart from its progress meters and warnings.
#[derive(Default)]
struct Streams(Mutex<[String; 2]>);

impl Watcher for Streams {
    fn output(&self, stream: Stream, text: &str) {
        lock(&self.0)[usize::from(stream == Stream::Errors)] += text;
    }

    fn event(&self, _: Event) {}
}

impl Streams {
    fn value(&self, ran: Output) -> Result<String, ToolError> {
        let [output, errors] = std::mem::take(&mut *lock(&self.0));
        // `grep -c` prints 0 and exits 1, with no complaint.
        let is_quiet_no = ran.exit.is_some_and(|exit| exit.ending == sandbox::Ending::Status(1))
            && errors.is_empty()
            && !output.trim().is_empty();
        let complaint = text::clip(errors.trim().lines().last().unwrap_or_default(), 200);
        if ran.ok || is_quiet_no {
            Ok(output)
        } else {
            Err(ToolError::Refused(format!("{complaint} {}", ran.footer.trim()).trim().into()))
        }
    }
}
