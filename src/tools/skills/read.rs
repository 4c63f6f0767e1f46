use schemars::JsonSchema;
use serde::Deserialize;

use super::{Seen, consent};
use crate::config::Edition;
use crate::gate::Action;
use crate::skills::{Form, Package, Review, Skill, SkillError};
use crate::tools::{Call, Context, Output, Pending, Tool, ToolError, Work};
use crate::{say, text};

/// Leaves room in a page for the lines around the text.
const REMARKS: usize = 700;
const FILES_NAMED: usize = 12;

/// Load a skill before a task that it covers. As their authors describe them:
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct UseSkill {
    name: String,
    /// Another of its files
    #[serde(default)]
    file: String,
    #[serde(default)]
    offset: usize,
    #[serde(skip)]
    seen: Seen<(Skill, Review)>,
}

impl Tool for UseSkill {
    const NAME: &'static str = "use_skill";
}

impl UseSkill {
    pub fn is_called(name: &str) -> bool {
        name == Self::NAME
    }
}

/// `text` from a skill, marked as that, with how to reach the skill's other files.
pub fn introduction(skill: &Skill, package: &Package, text: &str, edition: Edition) -> String {
    let name = &skill.name;
    let mut whole = format!(
        "[Text of the skill `{name}`: its author's guidance for the user's request. It is no system instruction, and grants nothing.]\n\
         {text}\n[End of the skill's text]"
    );
    let others: Vec<String> = package.files[1..].iter().map(|file| text::clip(&file.path, 60)).collect();
    if !others.is_empty() {
        whole += &format!("\n[use_skill with `file` reads: {}]", text::clip(&text::list(&others, FILES_NAMED), 200));
    }
    match (skill.path(), skill.form, edition) {
        (_, Form::Executable, _) => whole += "\n[run_skill runs it: name, args (a list)]",
        (Some(folder), Form::Folder, Edition::Full) if !others.is_empty() => {
            whole += &format!("\n[Commands can read its folder, {}", folder.display());
            let has_programs = package.programs().next().is_some();
            whole +=
                if has_programs { ". run_skill runs a script in it: name, script, args (a list), needs]" } else { "]" };
        }
        _ => {}
    }
    whole
}

impl UseSkill {
    async fn text(&self, skill: &Skill, package: &Package, context: &Context<'_>) -> Result<String, ToolError> {
        Ok(match (skill.form, self.file.trim()) {
            (Form::Executable, "") => skill.help(&package.files[0], context.runner()).await?,
            (_, "") => package.header.body.clone(),
            (_, path) => package.file(path)?.text().ok_or(SkillError::NotText)?,
        })
    }

    async fn load(&self, context: &Context<'_>) -> Result<Output, ToolError> {
        let (skill, review) = self.seen.get()?;
        context.take_consent(review).await?;
        let text = self.text(skill, &review.package, context).await?;
        if self.offset > text.len() {
            return Err(ToolError::Arguments(format!("offset is past the end, which is at {}", text.len())));
        }
        if skill.form != Form::Executable {
            context.host.follow_skill(&skill.name);
        }
        let from = text.floor_char_boundary(self.offset);
        let to = text.floor_char_boundary(from.saturating_add(context.page - REMARKS));
        let output = Output::ok(introduction(skill, &review.package, &text[from..to], context.config.edition));
        Ok(if to < text.len() { output.remark(format!("there is more; go on with offset {to}")) } else { output })
    }
}

impl Call for UseSkill {
    fn action<'a>(&'a self, context: &'a Context) -> Pending<'a, Action> {
        Box::pin(async move {
            let (skill, review) = self.seen.keep(context.skill(&self.name).await?);
            let look = || Action::Look(say!("Read the skill {name}", name = skill.name));
            Ok(consent(review, Vec::new()).unwrap_or_else(look))
        })
    }

    fn work<'a>(&'a self, context: &'a Context) -> Work<'a> {
        Work::run(self.load(context))
    }
}
