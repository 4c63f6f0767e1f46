use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Map, Value, json};

use super::{Call, Context, Output, Pending, Tool, ToolError, Work, needs};
use crate::gate::needs::SCRIPT;
use crate::gate::{Action, Holder, Scope};
use crate::phrase::{Phrase, Say};
use crate::say;
use crate::schedule::{self, Draft, Filter, Kind, Memo as Stored, Memos, State};
use crate::store::edits::Entity;
use crate::{clock, text};

/// Notes, reminders (title, at), jobs (prompt) and watchers (command). Code works out times: pass them as said.
/// `complete` ends all repeats.
#[derive(Deserialize, JsonSchema)]
pub struct Memo {
    action: Verb,
    #[serde(default)]
    id: String,
    #[serde(flatten)]
    draft: Draft,
    /// Serde cannot refuse unknown fields beside a flattened one, so they land here.
    #[serde(flatten)]
    #[schemars(skip)]
    unknown: Map<String, Value>,
}

#[derive(Debug, Clone, Copy, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Verb {
    Add,
    List,
    Update,
    Complete,
    Delete,
    Pause,
    Resume,
    Snooze,
    Run,
    History,
}

impl Verb {
    fn applied_to(self, memo: &Stored) -> Phrase {
        let title = text::clip(&memo.spec.title, 60);
        let memo = match memo.kind() {
            Kind::Note => say!("the note “{title}”", title),
            Kind::Reminder => say!("the reminder “{title}”", title),
            Kind::Job => say!("the job “{title}”", title),
            Kind::Watcher => say!("the watcher “{title}”", title),
        };
        match self {
            Self::Add => say!("Add {memo}", memo),
            Self::Update => say!("Update {memo}", memo),
            Self::Complete => say!("Complete {memo}", memo),
            Self::Delete => say!("Delete {path}", path = memo),
            Self::Pause => say!("Pause {memo}", memo),
            Self::Resume => say!("Resume {memo}", memo),
            Self::Snooze => say!("Snooze {memo}", memo),
            Self::Run => say!("Run {memo}", memo),
            Self::List | Self::History => say!("Look at memos"),
        }
    }
}

impl Tool for Memo {
    const NAME: &'static str = "memo";
}

/// A memo as adding or updating would leave it.
struct Preview {
    memo: Stored,
    /// What it is to be granted, if what it does or when is new or has changed.
    grants: Option<Vec<Scope>>,
}

impl Memo {
    async fn target(&self, context: &Context<'_>) -> Result<Stored, ToolError> {
        let (owner, id) = (context.owner.to_owned(), text::clip(self.id.trim(), 40));
        Ok(context.kit.with_memos(move |memos| memos.get(&owner, &id)).await?)
    }

    async fn preview(&self, context: &Context<'_>) -> Result<Preview, ToolError> {
        let (now, zone) = (clock::now(), context.config.zone());
        let old = if self.action == Verb::Add { None } else { Some(self.target(context).await?) };
        let memo = match &old {
            Some(old) => self.draft.preview_update(old, now, &zone)?,
            None => self.draft.preview(context.owner, &schedule::new_id(), now, &zone)?,
        };
        let terms = |memo: &Stored| (memo.spec.work.clone(), memo.spec.title.clone(), memo.spec.schedule.clone());
        if old.as_ref().is_some_and(|old| terms(old) == terms(&memo)) {
            return Ok(Preview { memo, grants: None });
        }
        let mut grants = needs::of_work(&memo.spec.work, context).await?;
        if let Some(old) = old.filter(|_| self.draft.needs.is_none()) {
            // What the owner granted by hand stays.
            let by_hand =
                context.kit.grants.held_by(&Holder::job(&old)).await?.into_iter().filter(|scope| scope.tool != SCRIPT);
            grants.extend(
                by_hand.filter(|scope| !grants.iter().any(|own| own.as_need() == scope.as_need())).collect::<Vec<_>>(),
            );
            grants.extend(needs::pin_check(&memo.spec.work, &grants, context).await);
        }
        Ok(Preview { memo, grants: Some(grants) })
    }

    async fn effect(&self, context: &Context<'_>) -> Result<Action, ToolError> {
        if let Some(name) = self.unknown.keys().next() {
            return Err(ToolError::Arguments(format!("unknown field `{}`; a time goes in `at`", text::clip(name, 40))));
        }
        let phrase = |memo: &Stored| self.action.applied_to(memo);
        Ok(match self.action {
            Verb::List | Verb::History => Action::Look(say!("Look at memos")),
            Verb::Add | Verb::Update => match self.preview(context).await? {
                // Under outside content even a job that needs nothing may be a stranger's idea.
                Preview { memo, grants: Some(grants) }
                    if !grants.is_empty()
                        || (context.host.is_marked() && matches!(memo.kind(), Kind::Job | Kind::Watcher)) =>
                {
                    Action::Job { phrase: phrase(&memo), details: details(&memo), grants }
                }
                Preview { memo, .. } => Action::Record { phrase: phrase(&memo), details: details(&memo) },
            },
            verb => {
                let memo = self.target(context).await?;
                let grants = context.kit.grants.held_by(&Holder::job(&memo)).await?;
                if context.host.is_marked()
                    && !grants.is_empty()
                    && matches!(verb, Verb::Run | Verb::Resume | Verb::Snooze)
                {
                    return Ok(Action::Job { phrase: phrase(&memo), details: details(&memo), grants });
                }
                Action::Record { phrase: phrase(&memo), details: details(&memo) }
            }
        })
    }

    async fn change(&self, context: &Context<'_>) -> Result<Output, ToolError> {
        let Preview { memo, grants } = match self.action {
            Verb::Add | Verb::Update => self.preview(context).await?,
            _ => Preview { memo: self.target(context).await?, grants: None },
        };
        // Grants come first: a job may be due at once.
        for scope in grants.into_iter().flatten() {
            context.kit.grants.give(context.owner, Holder::job(&memo), scope, clock::now()).await?;
        }
        let id = memo.spec.id;
        let (verb, draft, owner, cause, zone) = (
            self.action,
            Draft { outside: context.host.is_marked(), ..self.draft.clone() },
            context.owner.to_owned(),
            context.cause.clone(),
            context.config.zone(),
        );
        let apply = move |memos: &Memos| match (verb, clock::now()) {
            (Verb::Add, now) => memos.add(&owner, &id, &draft, &cause, now, &zone),
            (Verb::Update, now) => memos.update(&owner, &id, &draft, &cause, now, &zone),
            (Verb::Complete, _) => memos.complete(&owner, &id, &cause),
            (Verb::Delete, _) => memos.delete(&owner, &id, &cause),
            (Verb::Pause, _) => memos.pause(&owner, &id, &cause),
            (Verb::Resume, now) => memos.resume(&owner, &id, &cause, now),
            (Verb::Snooze, now) => memos.snooze(
                &owner,
                &id,
                draft.at.as_deref().or(draft.until.as_deref()).unwrap_or("+10m"),
                &cause,
                now,
                &zone,
            ),
            (Verb::Run, _) => memos.run_now(&owner, &id),
            (Verb::List | Verb::History, _) => memos.get(&owner, &id),
        };
        let memo = context.kit.with_memos(apply).await?;
        context.kit.changed(context.owner, Entity::Memo, &memo.spec.id);
        let said = if verb == Verb::Delete {
            say!("Deleted “{title}”.", title = text::visible_line(&memo.spec.title, 120))
        } else {
            memo.confirmation()
        };
        Ok(Output {
            outside: memo.spec.outside && !context.host.is_marked(),
            json: json!(memo.view()),
            ..Output::said(said)
        })
    }

    async fn list(&self, context: &Context<'_>) -> Result<Output, ToolError> {
        let tag = self.draft.tags.iter().flatten().next().cloned();
        let (owner, filter) = (
            context.owner.to_owned(),
            Filter { tag, text: self.draft.title.clone(), limit: Some(schedule::limits::PAGE), ..Filter::default() },
        );
        let listing = context.kit.with_memos(move |memos| memos.list(&owner, &filter)).await?;
        let line = |memo: &Stored| {
            let details = memo.spec.details.as_ref().map(|details| text::visible_line(details, 200));
            Phrase::sentences([memo.confirmation(), details.phrase()])
        };
        // Old, finished memos would crowd out the rest.
        let is_shown = |(at, memo): &(usize, &Stored)| memo.state() != State::Done || *at < 20;
        let mut lines: Vec<Phrase> =
            listing.memos.iter().enumerate().filter(is_shown).map(|(_, memo)| line(memo)).collect();
        match listing.total - lines.len() {
            0 if lines.is_empty() => lines.push(say!("There are no memos.")),
            0 => {}
            more => lines.push(say!("And {more} more; words of a title, or a tag, narrow the list.", more)),
        }
        Ok(Output {
            outside: listing.memos.iter().any(|memo| memo.spec.outside),
            json: listing.memos.iter().map(|memo| json!(memo.view())).collect(),
            ..Output::said(Phrase::lines(lines))
        })
    }

    async fn history(&self, context: &Context<'_>) -> Result<Output, ToolError> {
        let memo = self.target(context).await?;
        let (owner, id) = (memo.spec.owner.clone(), memo.spec.id.clone());
        let runs = context.kit.with_memos(move |memos| memos.history(&owner, &id)).await?;
        let runs: Vec<_> = runs.iter().map(|run| run.view(&memo.zone())).collect();
        let line = |run: &schedule::RunView| {
            let (late, cost) = (
                if run.late { " (late)" } else { "" },
                run.cost.map(|cost| format!(", cost {cost:.4}")).unwrap_or_default(),
            );
            format!(
                "\n{}{late}: {:?}, {} tokens{cost}. {}",
                run.due,
                run.status,
                run.tokens,
                text::visible_line(&run.text.phrase().to_string(), 300)
            )
        };
        let text = format!("{}\n{}{}", memo.confirmation(), details(&memo), runs.iter().map(line).collect::<String>());
        Ok(Output {
            outside: memo.spec.outside || matches!(memo.kind(), Kind::Job | Kind::Watcher) && !runs.is_empty(),
            json: json!(runs),
            ..Output::ok(text)
        })
    }
}

fn details(memo: &Stored) -> Phrase {
    let (work, watch) = (&memo.spec.work, memo.spec.work.watch.as_ref());
    Phrase::lines([
        Some(say!("When: {timing}", timing = memo.timing())),
        Some(memo.spec.details.phrase()),
        watch.map(|watch| say!("Checks: {command}", command = watch.command)),
        watch.map(|watch| say!("Speaks up when it: {condition}", condition = watch.condition)),
        work.prompt.as_ref().map(|prompt| say!("Prompt: {prompt}", prompt)),
        work.read_only.then(|| say!("It is read-only.")),
    ])
}

impl Call for Memo {
    fn action<'a>(&'a self, context: &'a Context) -> Pending<'a, Action> {
        Box::pin(self.effect(context))
    }

    fn work<'a>(&'a self, context: &'a Context) -> Work<'a> {
        match self.action {
            Verb::List => Work::run(self.list(context)),
            Verb::History => Work::run(self.history(context)),
            _ => Work::run(self.change(context)),
        }
    }
}
