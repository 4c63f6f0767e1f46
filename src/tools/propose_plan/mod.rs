//! Plans: many steps behind one card.

mod check;
mod step;

use schemars::JsonSchema;
use serde::Deserialize;

pub use self::check::Check;
pub use self::step::Step;
use super::{Call, Context, Errand, Pending, Reach, Tool, ToolError, Toolset, Work};
use crate::gate::{Action, PlanStep};
use crate::say;
use crate::workspace::LastLink;

const MOST_STEPS: usize = 100;
/// Each takes one of the turn's model calls.
const MOST_ASSISTED: usize = 20;
/// Nobody reads more, and clients refuse frames of several times this.
const LONGEST_CARD: usize = 256 << 10;
const MOST_CHECKS: usize = 20;

/// Ask the user to approve several steps at once. They then run exactly as written; if a step or check fails, all is
/// rolled back.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ProposePlan {
    pub steps: Vec<Step>,
    /// Must hold after the last step
    #[serde(default)]
    pub checks: Vec<Check>,
}

impl Tool for ProposePlan {
    const NAME: &'static str = "propose_plan";
}

impl Call for ProposePlan {
    /// It holds the lease throughout, whatever its steps are, so that it can be rolled back.
    fn reach(&self) -> Reach {
        let mut whole = Reach { writes: true, ..Reach::default() };
        self.steps.iter().for_each(|step| {
            whole.join(step.reach(Toolset { role: super::Role::Person, edition: crate::config::Edition::Full }))
        });
        whole
    }

    fn action<'a>(&'a self, context: &'a Context) -> Pending<'a, Action> {
        Box::pin(async move {
            if !(1..=MOST_STEPS).contains(&self.steps.len()) || self.checks.len() > MOST_CHECKS {
                return Err(ToolError::Arguments(format!(
                    "a plan has 1 to {MOST_STEPS} steps and at most {MOST_CHECKS} checks"
                )));
            }
            if self.steps.iter().filter(|step| step.is_assisted()).count() > MOST_ASSISTED {
                return Err(ToolError::Arguments(format!("at most {MOST_ASSISTED} steps can have `fill`")));
            }
            let (mut steps, mut written) = (Vec::new(), Written::default());
            for (step, number) in self.steps.iter().zip(1..) {
                let shown = preview(step, context, &mut written).await;
                steps.push(shown.map_err(|error| ToolError::Refused(say!("step {number}: {error}", number, error)))?);
            }
            let plan = Action::Plan { steps, checks: self.checks.iter().map(Check::describe).collect() };
            if crate::gate::describe(&plan).to_string().len() > LONGEST_CARD {
                return Err(ToolError::Refused(say!("the plan is too long to show on one card; split it")));
            }
            Ok(plan)
        })
    }

    fn work<'a>(&'a self, _: &'a Context) -> Work<'a> {
        Work::Errand(Errand::Plan(self))
    }
}

/// What the steps so far may change.
#[derive(Default)]
struct Written {
    anywhere: bool,
    paths: Vec<std::path::PathBuf>,
}

/// A step's effect, where no earlier step can change it; else its arguments.
async fn preview(step: &Step, context: &Context<'_>, written: &mut Written) -> Result<PlanStep, ToolError> {
    let tool = step.check_tool(context)?;
    let reach = step.reach(context.tools);
    let (mut paths, mut replaced) = (Vec::new(), None);
    for (path, last_link) in
        reach.paths.iter().cloned().chain(reach.read.iter().map(|path| (path.clone(), LastLink::Follow)))
    {
        let (path, size) = context.at(&path, last_link, |place| Ok((place.path().to_owned(), place.size()))).await?;
        paths.push(path);
        replaced = replaced.or(size.filter(|_| reach.writes && tool != "move_file"));
    }
    let overlaps = |path: &std::path::PathBuf| {
        written.anywhere || written.paths.iter().any(|other| other.starts_with(path) || path.starts_with(other))
    };
    let is_open = step.is_assisted() || paths.iter().any(overlaps);
    if reach.writes {
        written.anywhere |= reach.anywhere;
        written.paths.extend(paths);
    }
    if is_open {
        return Ok(PlanStep::Open {
            tool,
            arguments: step.describe_arguments(),
            assisted: step.is_assisted(),
            present_size: replaced,
        });
    }
    Ok(PlanStep::Known(context.tools.check(tool, step.args.clone())?.call.action(context).await?))
}
