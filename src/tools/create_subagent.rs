use schemars::JsonSchema;
use serde::Deserialize;

use super::{Call, Context, Errand, Pending, Tool, Work, look};
use crate::gate::Action;
use crate::say;
use crate::text;

/// Give a task to a helper that sees nothing of this conversation, and get its answer. Several calls in one reply run
/// in parallel.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct CreateSubagent {
    pub task: String,
    /// The name of a persona skill
    pub persona: Option<String>,
    /// A model profile
    pub model: Option<String>,
}

impl Tool for CreateSubagent {
    const NAME: &'static str = "create_subagent";
}

impl CreateSubagent {
    pub fn is_called(name: &str) -> bool {
        name == Self::NAME
    }
}

impl Call for CreateSubagent {
    /// Each of the sub-agent's own calls passes the gate.
    fn action<'a>(&'a self, _: &'a Context) -> Pending<'a, Action> {
        look(say!("Sub-agent: {task}", task = text::clip(&self.task, 80)))
    }

    fn work<'a>(&'a self, _: &'a Context) -> Work<'a> {
        Work::Errand(Errand::Subagent(self))
    }
}
