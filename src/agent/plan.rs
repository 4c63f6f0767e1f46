//! Runs an approved plan as one change, and rolls it back unless all of it holds.

use super::clearance::Cleared;
use super::conversation::Change;
use super::pace::Pacer;
use super::record::Record;
use super::run::{Halt, Run};
use crate::gate::Effect;
use crate::gate::audit::Kind;
use crate::llm::Profile;
use crate::phrase::{Phrase, Say};
use crate::protocol::Event;
use crate::say;
use crate::text;
use crate::tools::propose_plan::{ProposePlan, Step};
use crate::tools::{Context, Output, Parsed, Work};
use crate::workspace::Lease;
use crate::workspace::checkpoint::CheckpointError;

/// Why a plan stopped.
enum Stopped {
    /// A step or check failed. The model is told, and the turn goes on.
    Failed(Phrase),
    /// The model left the plan. The turn ends, or it could simply go on without one.
    Breach(Phrase),
    Halt(Halt),
}

impl From<Halt> for Stopped {
    fn from(halt: Halt) -> Self {
        Self::Halt(halt)
    }
}

impl From<CheckpointError> for Stopped {
    fn from(error: CheckpointError) -> Self {
        Self::Failed(error.phrase())
    }
}

struct Progress<'a> {
    run: &'a Run,
    call: &'a str,
    cleared: &'a Cleared<'a>,
    lease: &'a Lease<'a>,
    context: &'a Context<'a>,
    profile: &'a Profile,
    /// The call whose result the model is waiting for: first the plan's, then each assisted step's.
    waiting: Option<String>,
    /// What the model has not been told yet.
    untold: String,
    /// Steps that ran and that no checkpoint can take back.
    lasting: Vec<Phrase>,
}

impl Run {
    pub async fn run_plan(
        &self,
        call: &str,
        plan: &ProposePlan,
        cleared: &Cleared<'_>,
        context: &Context<'_>,
        profile: &Profile,
    ) -> Result<Output, Halt> {
        let Some(lease) = &cleared.lease else {
            return Ok(Output::failed(say!("a plan needs to write the workspace")));
        };
        let change = &context.cause.change;
        self.conversation.commit(Change::of([Record::PlanBegan { change: change.clone() }]).synced(true)).await?;
        let waiting = Some(call.to_owned());
        let mut progress = Progress {
            run: self,
            call,
            cleared,
            lease,
            context,
            profile,
            waiting,
            untold: String::new(),
            lasting: Vec::new(),
        };
        let outcome = progress.carry_out(plan).await;

        let rollback = if outcome.is_err() { Some(progress.roll_back().await) } else { None };
        let report = match &outcome {
            Ok(report) => report.clone(),
            Err(Stopped::Failed(why) | Stopped::Breach(why)) => {
                say!("The plan stopped: {why}. {rollback}", why, rollback)
            }
            Err(Stopped::Halt(halt)) => say!("The plan stopped: {halt} {rollback}", halt, rollback),
        };
        self.note_outside(change).await;
        self.agent.kit.changed(&self.caller.owner, "file", "");
        let report = self.agent.kit.secrets.mask_phrase(report);
        let output = || Output { ok: outcome.is_ok(), ..Output::ok(&progress.untold) }.remark(&report);
        let mut ending = Change::of([Record::PlanEnded]).synced(true);
        match &progress.waiting {
            Some(call) => self.give_result(call, output(), context.page).await?,
            None => ending.records.push(Record::Notice(report.to_string())),
        }
        self.conversation.commit(ending).await?;
        match outcome {
            Err(Stopped::Breach(why)) => {
                self.agent
                    .refused(Kind::Violation, self.actor(), say!("a plan was stopped and rolled back: {why}", why))
                    .await;
                Err(Halt::failed("plan_breached", report))
            }
            Err(Stopped::Halt(Halt::Failed(failure))) => Err(Halt::failed(failure.code, report)),
            _ => {
                self.conversation.emit(Event::info(&report));
                Ok(Output { ok: outcome.is_ok(), ..Output::said(report) })
            }
        }
    }

    /// For a plan whose runner died.
    pub async fn roll_back_cut_plan(&self, change: &str) -> Phrase {
        let rollback = self.roll_back(&self.agent.kit.workspace.lease().await, change).await;
        let said = say!("Its plan did not finish. {rollback}", rollback);
        // It may have taken back what someone did by hand since the crash, so it is said out loud.
        tracing::error!("conversation {}: {said}", self.conversation.id);
        self.agent.audit.record(Kind::Call, self.actor(), &said).await;
        let _ = self.conversation.commit(Change::of([Record::PlanEnded, Record::Notice(said.to_string())])).await;
        said
    }

    async fn roll_back(&self, lease: &Lease<'_>, change: &str) -> Phrase {
        let origin = self.origin(&self.new_cause(), "rollback".into());
        let kept = origin.id.clone();
        let undone = match self.agent.revert(lease, change, origin).await {
            Ok(undone) => undone,
            Err(error) => {
                return say!("Rolling it back failed ({error}); `/undo {change}` tries again.", error, change);
            }
        };
        let said = match undone.is_nothing() {
            true => say!("It was rolled back: there was nothing to restore."),
            false => say!(
                "It was rolled back, which {what}. `/undo {kept}` brings back the state that it stopped in.",
                what = undone.happened,
                kept
            ),
        };
        Phrase::lines([said, undone.leftovers().phrase()])
    }
}

impl Progress<'_> {
    /// Returns the report.
    async fn carry_out(&mut self, plan: &ProposePlan) -> Result<Phrase, Stopped> {
        for (step, number) in plan.steps.iter().zip(1..) {
            let parsed = match step.is_assisted() {
                true => self.ask_for(step, number).await?,
                false => step.frozen(self.context.tools).map_err(|error| Stopped::Failed(error.phrase()))?,
            };
            self.take_step(&parsed, number, step.is_assisted()).await?;
        }
        let change = self.context.cause.change.clone();
        let measure = self
            .lease
            .checkpoints(move |store| Ok((store.end()?, store.changed_paths(&change)?, store.amounts(&change)?)));
        let (changes, paths, amounts) = measure.await?;
        for check in &plan.checks {
            let verdict = check.verify(self.context, &paths).await;
            verdict.map_err(|found| {
                Stopped::Failed(say!("the check that {check} failed: {found}", check = check.describe(), found))
            })?;
        }
        let (added, changed, deleted) = (changes.added.count, changes.modified.count, changes.removed.count);
        Ok(Phrase::sentences([
            say!(
                "The plan is done: {steps} step[s], {checks} check[s] passed.",
                steps = plan.steps.len(),
                checks = plan.checks.len()
            ),
            say!("Files: {added} added, {changed} changed, {deleted} deleted.", added, changed, deleted),
            amounts.phrase(),
            say!("In all: {changes}.", changes),
        ]))
    }

    /// Has the model complete an assisted step.
    async fn ask_for(&mut self, step: &Step, number: usize) -> Result<Parsed, Stopped> {
        let bounds: Vec<String> = step
            .describe_arguments()
            .iter()
            .map(|(name, value)| format!("{name} = {}", text::clip(&value.to_string(), 200)))
            .collect();
        let request = format!(
            "Step {number} of the approved plan is yours: make exactly one call, to {} (directly or through call_tool, without find_tool), with {}",
            step.tool,
            bounds.join(", ")
        );
        if let Some(call) = self.waiting.take() {
            self.run
                .give_result(&call, Output::ok(std::mem::take(&mut self.untold)).remark(request), self.context.page)
                .await?;
        }
        for sibling in self.run.conversation.read(|state| state.pending.clone()) {
            self.run
                .give_result(&sibling.id, Output::failed("not run: call it again after the plan"), self.context.page)
                .await?;
        }
        self.run.reply(self.profile).await?;
        let calls = self.run.conversation.read(|state| state.pending.clone());
        self.waiting = calls.first().map(|call| call.id.clone());
        let completed = match calls.as_slice() {
            [call] => step.complete(&call.name, &call.arguments, self.context).await,
            [] => Err(say!("the model made no call")),
            _ => Err(say!("the model made several calls where the plan has one")),
        };
        completed.map_err(|why| Stopped::Breach(say!("at step {number}, {why}", number, why)))
    }

    async fn take_step(&mut self, parsed: &Parsed, number: usize, is_assisted: bool) -> Result<(), Stopped> {
        if self.run.cancel.is_cancelled() {
            return Err(self.run.interrupted().into());
        }
        let failed = |why: &(dyn Say + Sync)| Stopped::Failed(say!("step {number} failed: {why}", number, why));
        let call = format!("{}/{number}", self.call);
        let pacer = Pacer::new(self.run, &call);
        let context = self.run.context(self.context.cause, &pacer, self.context.page);
        let effect = Effect::new(&parsed.name, parsed.call.action(&context).await.map_err(|error| failed(&error))?);
        if is_assisted && (effect.action.widens_power() || !self.is_undoable(parsed).await?) {
            return Err(Stopped::Breach(say!(
                "at step {number}, the model's call needs an approval of its own",
                number
            )));
        }
        let Work::Run(work) = parsed.call.work(&context) else {
            return Err(failed(&say!("it cannot be part of a plan")));
        };
        let note = self.run.begin(&call, &effect).await?;
        let output = self.run.run_tool(work, &pacer).await;
        self.run.finish(note, &effect, &output).await?;
        if matches!(effect.action, crate::gate::Action::Steer { .. }) {
            self.lasting.push(effect.action.heading());
        }
        self.untold += &format!(
            "Step {number}, {}:\n{}{}\n",
            parsed.name,
            text::clip(&self.run.agent.kit.secrets.mask(&output.text), 64 << 10),
            output.footer
        );
        match output.exit {
            _ if self.run.cancel.is_cancelled() => Err(self.run.interrupted().into()),
            _ if output.ok => Ok(()),
            Some(exit) => Err(failed(&exit)),
            None => Err(failed(&output.whole().map(&|words| text::clip(&self.run.agent.kit.secrets.mask(words), 300)))),
        }
    }

    /// Whether the call can be undone, or the card said that the plan cannot.
    async fn is_undoable(&self, parsed: &Parsed) -> Result<bool, Stopped> {
        let Some(before) = self.cleared.before.filter(|_| self.cleared.effect.irreversible.is_none()) else {
            return Ok(true);
        };
        let paths =
            self.run.resolve(&parsed.call.reach().paths).await.map_err(|error| Stopped::Failed(error.phrase()))?;
        Ok(self
            .lease
            .checkpoints(move |store| Ok(paths.iter().all(|path| store.covers(before, path).unwrap_or(false))))
            .await?)
    }

    async fn roll_back(&self) -> Phrase {
        let said = match self.cleared.before {
            Some(_) => self.run.roll_back(self.lease, &self.context.cause.change).await,
            None => say!("It could not be rolled back, because no checkpoint could be taken."),
        };
        let untracked = self.run.untracked().filter(|_| self.cleared.within.is_none());
        let lasting = (!self.lasting.is_empty()).then(|| Phrase::list(&self.lasting, 10, self.lasting.len()));
        Phrase::lines([
            Some(said),
            untracked.map(|folders| say!("Any change that its commands made in {folders} stays.", folders)),
            lasting.map(|what| say!("Could not be undone: {what}", what)),
        ])
    }
}
