use schemars::JsonSchema;
use serde::Deserialize;

use super::{Seen, consent};
use crate::gate::needs::SECRET;
use crate::gate::{Action, CommandKind, Holder, Scope, Script, SkillAction};
use crate::sandbox::Ending;
use crate::skills::{File, Package, Review, Skill};
use crate::tools::command_network::SkillHosts;
use crate::tools::run_command::{RunCommand, time_limit};
use crate::tools::{Call, Confinement, Context, Output, Pending, Reach, Tool, ToolError, Work, needs};
use crate::{clock, text};

const MOST_NEEDS: usize = 20;

/// Run an executable skill, or one of a skill's scripts, in the sandbox. It starts in the workspace.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct RunSkill {
    name: String,
    /// Its path in the skill, if there are several
    #[serde(default)]
    script: String,
    #[serde(default)]
    args: Vec<String>,
    /// What to ask the user to grant it: `secret:NAME`, `host:NAME`
    #[serde(default)]
    needs: Vec<String>,
    /// Seconds; default 30, at most 3600
    timeout: Option<f64>,
    /// Set if it writes no files
    #[serde(default)]
    read_only: bool,
    #[serde(skip)]
    seen: Seen<Prepared>,
}

struct Prepared {
    skill: Skill,
    review: Review,
    holder: Holder,
    /// The grants that it needs and does not hold yet.
    lacking: Vec<Scope>,
}

impl Tool for RunSkill {
    const NAME: &'static str = "run_skill";
}

impl RunSkill {
    fn program<'a>(&self, package: &'a Package) -> Result<&'a File, ToolError> {
        let programs: Vec<&File> = package.programs().collect();
        let wanted = self.script.trim().trim_start_matches("./");
        let named =
            programs.iter().find(|file| file.path == wanted).or(programs.iter().find(|file| file.name() == wanted));
        match (named, &programs[..]) {
            (Some(file), _) => Ok(file),
            (None, [only]) if wanted.is_empty() => Ok(only),
            (None, []) => Err(ToolError::Arguments("this skill has nothing to run; use_skill loads its text".into())),
            (None, _) => {
                let paths: Vec<String> = programs.iter().map(|file| file.path.clone()).collect();
                Err(ToolError::Arguments(format!("`script` is one of: {}", text::list(&paths, 40))))
            }
        }
    }

    async fn lacking(
        &self,
        package: &Package,
        holder: &Holder,
        context: &Context<'_>,
    ) -> Result<Vec<Scope>, ToolError> {
        let (held, mut lacking) = (context.kit.grants.held_by(holder).await?, Vec::new());
        for need in package.header.needs.iter().chain(&self.needs) {
            let is_for_skills = |scope: &Scope| scope.tool == SECRET || scope.is_connection();
            if lacking.len() == MOST_NEEDS || !Scope::parse(need).as_ref().is_ok_and(is_for_skills) {
                return Err(ToolError::Arguments(format!(
                    "a skill has up to {MOST_NEEDS} needs, each secret:NAME or host:NAME"
                )));
            }
            let scope = needs::checked(need, context).await?;
            if !held.iter().chain(&lacking).any(|grant| grant.covers(&scope)) {
                lacking.push(scope);
            }
        }
        Ok(lacking)
    }

    async fn effect(&self, context: &Context<'_>) -> Result<Action, ToolError> {
        time_limit(self.timeout)?;
        let (skill, review) = context.skill(&self.name).await?;
        let (name, digest) = (skill.name.clone(), review.package.digest.clone());
        let program = self.program(&review.package)?;
        let shown =
            if program.path.starts_with(&name) { program.path.clone() } else { format!("{name}/{}", program.path) };
        let line = shlex::try_join([&shown].into_iter().chain(&self.args).map(String::as_str)).unwrap_or(shown);
        let scripts = vec![Script { path: format!("skills/{name}"), sha256: digest.clone() }];
        let holder = Holder::Skill { name, digest };
        let lacking = self.lacking(&review.package, &holder, context).await?;
        let Prepared { review, lacking, .. } = self.seen.keep(Prepared { skill, review, holder, lacking });
        let is_read_only = self.read_only || context.confinement.read_only;
        Ok(match consent(review, lacking.clone()) {
            Some(Action::Skill(asked)) => Action::Skill(SkillAction { line, ..asked }),
            _ if is_read_only => Action::Command { line, kind: CommandKind::ReadOnly, scripts },
            _ => Action::Command { line, kind: CommandKind::Writing, scripts },
        })
    }

    async fn run(&self, context: &Context<'_>) -> Result<Output, ToolError> {
        let Prepared { skill, review, holder, lacking } = self.seen.get()?;
        context.take_consent(review).await?;
        for scope in lacking {
            context.kit.grants.give(context.owner, holder.clone(), scope.clone(), clock::now()).await?;
        }
        let held = context.kit.grants.held_by(holder).await?;
        let command = skill.command(self.program(&review.package)?, &self.args, !held.is_empty())?;
        let (secrets, hosts): (Vec<_>, Vec<_>) = held.into_iter().partition(|scope| scope.tool == SECRET);
        let is_fenced = !secrets.is_empty();
        // The secrets of a job, or of all commands, are not the skill's.
        let secrets = secrets.into_iter().filter_map(|scope| scope.pinned);
        let confinement = Confinement { secrets: secrets.collect(), ..context.confinement.clone() };
        let (hosts, context) =
            (SkillHosts { granted: hosts, is_fenced }, &Context { confinement: &confinement, ..*context });
        let output = RunCommand::for_skill(command, self.timeout, self.read_only, &hosts, context).await?;
        if output.exit.is_some_and(|exit| exit.ending != Ending::Cancelled) {
            context.host.note_skill(&review.package.name, output.ok).await;
        }
        Ok(output)
    }
}

impl Call for RunSkill {
    fn reach(&self) -> Reach {
        Reach { writes: !self.read_only, anywhere: true, ..Reach::default() }
    }

    fn action<'a>(&'a self, context: &'a Context) -> Pending<'a, Action> {
        Box::pin(self.effect(context))
    }

    fn work<'a>(&'a self, context: &'a Context) -> Work<'a> {
        Work::run(self.run(context))
    }
}
