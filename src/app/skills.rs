//! Skills, as their owner works with them directly.

use base64::prelude::{BASE64_STANDARD, Engine};
use futures_util::future::BoxFuture;
use serde::Serialize;
use serde_json::json;
use url::Url;

use super::{App, Incoming, Transport};
use crate::config::Edition;
use crate::gate::audit::{Actor, Kind};
use crate::net::{Consent, Target};
use crate::phrase::{Phrase, Say};
use crate::protocol::{Done, NewSkill, SkillRequest};
use crate::secret::random_hex;
use crate::skills::{self, Asking, Files, Form, Package, Review, Runner, Skill, SkillError, Standing, scan};
use crate::store::edits::{Cause, Entity};
use crate::store::off_thread;
use crate::tools::ToolError;
use crate::tools::skills::{from_workspace, unless_refused, web_address};
use crate::track::{self, Record};
use crate::workspace::checkpoint::Origin;
use crate::{clock, say, text};

#[derive(Serialize)]
struct Listed {
    name: String,
    form: Option<Form>,
    description: String,
    bundled: bool,
    standing: Option<Standing>,
    score: Option<u8>,
    record: Record,
    /// Why it cannot be used, if it is broken.
    problem: Option<Phrase>,
}

impl Say for Listed {
    fn phrase(&self) -> Phrase {
        let notes = [
            self.bundled.then(|| say!("built in")),
            self.standing.filter(|standing| *standing != Standing::Ready).map(|standing| standing.phrase()),
            self.score.filter(|score| *score < scan::CLEAN).map(|score| say!("score {score}", score)),
            Some(self.record.phrase()),
        ];
        match &self.problem {
            Some(problem) => say!("{name} is broken: {problem}", name = self.name, problem),
            None => {
                let notes = Phrase::clauses(notes);
                format!("{} (", self.name)
                    .phrase()
                    .then(notes)
                    .then(format!("): {}", text::clip(&self.description, 100)))
            }
        }
    }
}

/// The owner typed the address, so it may be on the local network. Where it redirects to may not.
struct Typed(Target);

impl Consent for Typed {
    fn may_contact<'a>(&'a self, _: &'a Target, _: Option<&'a Url>) -> BoxFuture<'a, Result<(), Phrase>> {
        Box::pin(std::future::ready(Ok(())))
    }

    fn may_enter_lan<'a>(&'a self, target: &'a Target) -> BoxFuture<'a, Result<(), Phrase>> {
        let outcome = if *target == self.0 { Ok(()) } else { Err(say!("it is not the address that was typed")) };
        Box::pin(std::future::ready(outcome))
    }
}

fn scanned(Review { package, report, .. }: &Review) -> serde_json::Value {
    let findings = report.findings.iter().map(|finding| {
        json!({"sign": finding.sign, "what": finding.sign.phrase(), "file": finding.file, "line": finding.line, "text": finding.text})
    });
    json!({
        "name": package.name,
        "description": package.header.description,
        "digest": package.digest,
        "about": package.phrase(),
        "text": text::visible(&package.excerpt()),
        "score": report.score,
        "findings": findings.collect::<Vec<_>>(),
    })
}

/// Fails unless the owner's word covers this content and this score.
fn check_consent(review: &Review, seen: Option<&str>, force: bool) -> Result<(), ToolError> {
    if seen.is_some_and(|digest| digest != review.package.digest) {
        return Err(SkillError::Moved.into());
    }
    if force { Ok(()) } else { unless_refused(review) }
}

/// Files that the command line has read, since the daemon may not be able to.
async fn receive(pieces: usize, transport: &mut impl Transport) -> Result<Files, SkillError> {
    let mut bytes = Vec::new();
    for _ in 0..pieces {
        let Some(Incoming::Text(piece)) = transport.receive().await else { return Err(SkillError::NotASkill) };
        BASE64_STANDARD.decode_vec(piece.trim_matches('"'), &mut bytes).map_err(|_| SkillError::NotASkill)?;
        if bytes.len() > 2 * skills::LARGEST {
            return Err(SkillError::TooLarge);
        }
    }
    Ok(postcard::from_bytes(&bytes).map_err(crate::store::StoreError::from)?)
}

impl App {
    pub(super) async fn upload_skill(
        &self,
        person: &str,
        new: NewSkill,
        pieces: usize,
        transport: &mut impl Transport,
    ) -> Done {
        match receive(pieces, transport).await {
            Ok(files) => self.skill_request(person, SkillRequest::Add(new), Some(files)).await,
            Err(error) => Done::failed(error),
        }
    }

    pub(super) async fn skill_request(&self, person: &str, request: SkillRequest, sent: Option<Files>) -> Done {
        let config = self.agent.config();
        let policy = self.agent.policy(&config);
        let runner = Runner { sandbox: &self.agent.kit.sandbox, policy: &policy, edition: config.edition };
        let done = match request {
            SkillRequest::List => Ok(self.list_skills(runner, Asking::Changed).await),
            SkillRequest::Reload => Ok(self.list_skills(runner, Asking::All).await),
            SkillRequest::Tools => Ok(self.list_tools().await),
            SkillRequest::Show { name } => self.show_skill(&name, runner).await,
            SkillRequest::Add(new) => self.add_skill(person, new, sent, runner).await,
            SkillRequest::Approve { name, force, digest } => {
                self.approve_skill(person, &name, force, digest.as_deref(), runner).await
            }
            SkillRequest::Remove { name } => self.remove_skill(person, name).await,
        };
        done.unwrap_or_else(Done::failed)
    }

    /// Whether a chat command is `/name` for some skill.
    pub(super) async fn calls_a_skill(&self, line: &str) -> bool {
        let name = line.split_whitespace().next().unwrap_or_default().trim_start_matches('/').to_owned();
        let edition = self.agent.config().edition;
        self.agent.kit.skills.with(move |skills| skills.find(&name, edition).is_ok()).await
    }

    /// What `/NAME` can call, as rows like those of the chat's commands.
    pub(super) async fn skill_commands(&self) -> Vec<serde_json::Value> {
        let edition = self.agent.config().edition;
        let row = |skills::Summary { name, description }| {
            let usage = format!("/{name}");
            super::slash::parse(&usage)
                .is_err()
                .then(|| json!({"usage": usage, "purpose": text::clip(&description, 80)}))
        };
        let rows = move |skills: &skills::Skills| {
            skills.all(edition).0.iter().filter_map(|skill| row(skills.headline(skill).ok()?)).collect()
        };
        self.agent.kit.skills.with(rows).await
    }

    async fn list_skills(&self, runner: Runner<'_>, asking: Asking) -> Done {
        let (kit, edition) = (&self.agent.kit, runner.edition);
        kit.skills.describe_programs(runner, asking).await;
        let (skills, broken) = kit.skills.with(move |skills| skills.all(edition)).await;
        let records = kit.track.records().await;
        let blank = |name: String, problem: Option<SkillError>| Listed {
            record: records.get(&track::of_skill(&name)),
            name,
            form: None,
            description: String::new(),
            bundled: false,
            standing: None,
            score: None,
            problem: problem.as_ref().map(Say::phrase),
        };
        let mut listed = Vec::new();
        for skill in skills {
            let (name, form, bundled) = (skill.name.clone(), Some(skill.form), skill.path().is_none());
            listed.push(match self.describe_skill(skill, runner).await {
                Ok((description, Review { standing, report, .. })) => {
                    let (standing, score) = (Some(standing), Some(report.score));
                    Listed { form, description, bundled, standing, score, ..blank(name, None) }
                }
                Err(error) => Listed { form, ..blank(name, Some(error)) },
            });
        }
        listed.extend(broken.into_iter().map(|(name, error)| blank(name, Some(error))));
        Done::new(true, Phrase::lines(&listed), &listed)
    }

    async fn describe_skill(&self, skill: Skill, runner: Runner<'_>) -> Result<(String, Review), SkillError> {
        let review = self.agent.kit.skills.review(&skill, runner).await?;
        Ok((self.agent.kit.skills.with(move |skills| skills.headline(&skill)).await?.description, review))
    }

    /// The track record of each tool that there is or that has been tried.
    async fn list_tools(&self) -> Done {
        let records = self.agent.kit.track.records().await;
        let held = crate::tools::Toolset { role: crate::tools::Role::Person, edition: self.agent.config().edition };
        let names: std::collections::BTreeSet<String> =
            records.tools().chain(held.names()).map(str::to_owned).collect();
        let lines = names.iter().map(|name| format!("{name}: ").phrase().then(records.get(name)));
        let rows: Vec<_> = names.iter().map(|name| json!({"name": name, "record": records.get(name)})).collect();
        Done::new(true, Phrase::lines(lines), rows)
    }

    async fn show_skill(&self, name: &str, runner: Runner<'_>) -> Result<Done, ToolError> {
        let (_, review) = self.agent.kit.skills.look_up(name, runner).await?;
        let Review { package, report, standing } = &review;
        let said = [format!("{}: ", package.name).phrase().then(standing), report.phrase()];
        let said = Phrase::lines(said).then("\n\n").then(text::visible(&package.excerpt()));
        Ok(Done::new(true, said, scanned(&review)))
    }

    async fn fetch_skill(&self, source: &str) -> Result<Files, ToolError> {
        let Some(url) = web_address(source) else { return from_workspace(&self.agent.kit, source).await };
        let fetched = self.agent.egress(&self.agent.config()).get(&url, &[], &Typed(Target::of(&url)?)).await?;
        Ok(off_thread(move || Files::of_download(&url, fetched)).await?)
    }

    async fn add_skill(
        &self,
        person: &str,
        new: NewSkill,
        sent: Option<Files>,
        runner: Runner<'_>,
    ) -> Result<Done, ToolError> {
        let (kit, NewSkill { source, name, force, dry_run, digest }) = (&self.agent.kit, new);
        let files = match sent {
            Some(files) => files,
            None => self.fetch_skill(&source).await?,
        };
        let package = off_thread(move || Package::pick(files, name.as_deref())).await?;
        if package.form == Form::Executable && runner.edition == Edition::Open {
            return Err(SkillError::Executable.into());
        }
        let review = kit.skills.review_new(package, runner).await;
        let mut outcome = review.package.phrase();
        if !dry_run {
            check_consent(&review, digest.as_deref(), force)?;
            outcome = kit.install_skill(person, &review, self.begin_change(person).await?).await?;
            self.note_consent(person, &review).await;
        }
        Ok(Done::new(true, Phrase::lines([review.report.phrase(), outcome]), scanned(&review)))
    }

    async fn approve_skill(
        &self,
        person: &str,
        name: &str,
        force: bool,
        seen: Option<&str>,
        runner: Runner<'_>,
    ) -> Result<Done, ToolError> {
        let kit = &self.agent.kit;
        let (_, review) = kit.skills.look_up(name, runner).await?;
        check_consent(&review, seen, force)?;
        let approved = review.clone();
        kit.skills.with(move |skills| skills.approve(&approved)).await?;
        kit.changed(person, Entity::Skill, &review.package.name);
        let said = self.note_consent(person, &review).await;
        Ok(Done::new(true, Phrase::lines([review.report.phrase(), said]), scanned(&review)))
    }

    async fn remove_skill(&self, person: &str, name: String) -> Result<Done, ToolError> {
        let (kit, cause) = (&self.agent.kit, self.begin_change(person).await?);
        let name = kit.skills.with(move |skills| skills.remove(&name, cause)).await?;
        kit.skill_replaced(person, &name).await?;
        let said = say!("Removed the skill {name}. Undo brings it back.", name);
        self.agent.audit.record(Kind::Decision, Actor { person, conversation: "" }, &said).await;
        Ok(Done::new(true, said, json!({ "name": name })))
    }

    async fn note_consent(&self, person: &str, Review { package, report, .. }: &Review) -> Phrase {
        let (name, digest, score) = (&package.name, &package.digest[..16], report.score);
        let said = say!("Approved the skill {name} (SHA-256 {digest}, score {score}).", name, digest, score);
        self.agent.audit.record(Kind::Decision, Actor { person, conversation: "" }, &said).await;
        said
    }

    /// Makes sure that undo can find the change, before it is made.
    async fn begin_change(&self, person: &str) -> Result<Cause, ToolError> {
        let (id, at) = (random_hex::<4>(), clock::now().as_second());
        let (owner, label, conversation) = (person.to_owned(), "skill".to_owned(), String::new());
        let origin = Origin { id: id.clone(), turn: id.clone(), conversation, owner, label, at, within: None };
        self.agent.kit.workspace.note(origin).await?;
        Ok(Cause { change: id.clone(), turn: id })
    }
}
