use std::collections::BTreeMap;
use std::sync::Mutex;

use schemars::JsonSchema;
use serde::Deserialize;
use url::Url;

use super::Seen;
use crate::gate::{Action, SkillAction, links};
use crate::phrase::{Phrase, Say};
use crate::skills::{Files, Package, Review, SkillError, scan};
use crate::store::off_thread;
use crate::tools::{Call, Context, Kit, Output, Pending, Tool, ToolError, Work, web};
use crate::workspace::LastLink;
use crate::{lock, say, text};

/// So that the card can show all of it.
const LARGEST_CREATED: usize = 30 << 10;

/// Save a way of doing something as a skill, or replace one. The user approves it.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct CreateSkill {
    name: String,
    /// One line: when to use it
    #[serde(default)]
    description: String,
    /// Instructions in Markdown, or a script that starts with #! and answers --help
    #[serde(alias = "instructions")]
    content: String,
    /// Beside instructions: scripts and other files, by path
    #[serde(default)]
    files: BTreeMap<String, String>,
    #[serde(skip)]
    seen: Seen<Review>,
}

/// Install a skill from a URL, or from a folder, archive or file in the workspace. The user approves it.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct InstallSkill {
    #[serde(alias = "path", alias = "url")]
    source: String,
    /// Which one, if it holds several
    name: Option<String>,
    #[serde(skip)]
    seen: Seen<Review>,
    /// Why there is nothing to install. It is told by `work`, since only a result can raise a card for a host or carry
    /// the mark of outside content.
    #[serde(skip)]
    failure: Mutex<Option<ToolError>>,
}

impl Tool for CreateSkill {
    const NAME: &'static str = "create_skill";
}

impl Tool for InstallSkill {
    const NAME: &'static str = "install_skill";
}

/// `None` for a path.
pub fn web_address(source: &str) -> Option<Url> {
    Url::parse(source.trim()).ok().filter(|_| source.contains("://"))
}

pub async fn from_workspace(kit: &Kit, path: &str) -> Result<Files, ToolError> {
    let read =
        kit.workspace.at(path, LastLink::Follow, |place| place.entry().map(|(folder, name)| Files::read(folder, name)));
    Ok(read.await.map_err(ToolError::at(path))??)
}

/// Fails with the findings if the score is too low for a card.
pub fn unless_refused(Review { report, .. }: &Review) -> Result<(), ToolError> {
    let refusal = || Phrase::lines([SkillError::Refused(report.score).phrase(), report.phrase()]);
    if report.score < scan::ALLOWED { Err(ToolError::Refused(refusal())) } else { Ok(()) }
}

/// Scans `package`, and fails if no card may allow it.
async fn installing(
    package: Package,
    origin: Phrase,
    text: String,
    seen: &Seen<Review>,
    context: &Context<'_>,
) -> Result<Action, ToolError> {
    let (skills, name, edition) = (&context.kit.skills, package.name.clone(), context.config.edition);
    let review @ Review { package, report, .. } = seen.keep(skills.review_new(package, context.runner()).await);
    unless_refused(review)?;
    let heading = match skills.with(move |skills| skills.find(&name, edition)).await {
        Ok(_) => say!("Replace the skill {name}", name = package.name),
        Err(_) => say!("Install the skill {name}", name = package.name),
    };
    let about = Phrase::lines([origin, package.phrase(), report.phrase()]);
    let digest = package.digest.clone();
    Ok(Action::Skill(SkillAction {
        heading,
        about,
        text,
        line: String::new(),
        grants: Vec::new(),
        digest,
        installs: true,
    }))
}

async fn install(seen: &Seen<Review>, context: &Context<'_>) -> Result<Output, ToolError> {
    let said = context.kit.install_skill(context.owner, seen.get()?, context.cause.clone()).await?;
    Ok(Output::said(said).remark("use_skill loads it from now on"))
}

impl CreateSkill {
    fn package(&self) -> Result<Package, ToolError> {
        let content = self.content.trim_start_matches(['\u{feff}', '\n', '\r']);
        if content.starts_with("#!") && self.files.is_empty() {
            return Ok(Package::pick(Files::of_one("script", content.as_bytes())?, Some(&self.name))?);
        }
        let manifest = match (content.starts_with("---"), self.description.trim()) {
            (true, _) | (_, "") => content.to_owned(),
            (false, description) => {
                let [name, description] = [self.name.trim(), description].map(|value| serde_json::json!(value));
                format!("---\nname: {name}\ndescription: {description}\n---\n{content}\n")
            }
        };
        let mut files = Files::default();
        for (path, text) in self.files.iter().map(|(path, text)| (path.as_str(), text)).chain([("SKILL.md", &manifest)])
        {
            files.add(path, text.starts_with("#!"), &mut text.as_bytes())?;
        }
        Ok(Package::pick(files, Some(&self.name))?)
    }
}

impl Call for CreateSkill {
    fn action<'a>(&'a self, context: &'a Context) -> Pending<'a, Action> {
        Box::pin(async move {
            let package = self.package()?;
            let whole = package.files.iter().map(|file| format!("{}:\n{}\n", file.path, text::decode(&file.bytes)));
            let whole: String = whole.collect();
            if whole.len() > LARGEST_CREATED {
                let advice = "at most 30 KiB; write a larger skill in the workspace, and install that";
                return Err(ToolError::Arguments(advice.into()));
            }
            let origin = match context.host.is_marked() {
                true => say!("The agent wrote it, after reading outside content."),
                false => say!("The agent wrote it."),
            };
            installing(package, origin, whole, &self.seen, context).await
        })
    }

    fn work<'a>(&'a self, context: &'a Context) -> Work<'a> {
        Work::run(install(&self.seen, context))
    }
}

impl InstallSkill {
    async fn effect(&self, context: &Context<'_>) -> Result<Action, ToolError> {
        let wanted = self.name.clone();
        let package = match web_address(&self.source) {
            Some(url) => {
                let fetched = web::fetch(&url, context).await?;
                off_thread(move || Package::pick(Files::of_download(&url, fetched)?, wanted.as_deref())).await?
            }
            None => {
                let files = from_workspace(context.kit, &self.source).await?;
                off_thread(move || Package::pick(files, wanted.as_deref())).await?
            }
        };
        let text = package.excerpt();
        let origin = say!("From {source}.", source = text::visible_line(&links::shown(&self.source), 300));
        let warning = context.host.is_marked().then(|| say!("The agent asks for it after reading outside content."));
        installing(package, Phrase::lines([Some(origin), warning]), text, &self.seen, context).await
    }
}

impl Call for InstallSkill {
    fn action<'a>(&'a self, context: &'a Context) -> Pending<'a, Action> {
        Box::pin(async move {
            Ok(self.effect(context).await.unwrap_or_else(|error| {
                *lock(&self.failure) = Some(error);
                Action::Look(say!("Look at the skill in {source}", source = links::shown(&self.source)))
            }))
        })
    }

    fn work<'a>(&'a self, context: &'a Context) -> Work<'a> {
        Work::run(async move {
            let Some(failure) = lock(&self.failure).take() else { return install(&self.seen, context).await };
            match failure {
                // These quote the skill.
                ToolError::Refused(_) | ToolError::Skill(_) => {
                    Ok(Output { outside: true, is_callers_fault: true, ..Output::failed(failure) })
                }
                other => Err(other),
            }
        })
    }
}
