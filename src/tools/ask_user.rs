use schemars::JsonSchema;
use serde::Deserialize;

use super::{Call, Context, Errand, Pending, Tool, ToolError, Work};
use crate::gate::Action;
use crate::say;

const LONGEST: usize = 4000;
const MOST_CHOICES: usize = 12;

/// Ask the user a question and wait for the answer.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct AskUser {
    pub question: String,
    #[serde(default)]
    pub choices: Vec<String>,
}

impl Tool for AskUser {
    const NAME: &'static str = "ask_user";
}

impl Call for AskUser {
    fn action<'a>(&'a self, _: &'a Context) -> Pending<'a, Action> {
        Box::pin(async move {
            if self.question.trim().is_empty() || self.question.len() > LONGEST || self.choices.len() > MOST_CHOICES {
                return Err(ToolError::Arguments(format!(
                    "a question has 1 to {LONGEST} bytes and at most {MOST_CHOICES} choices"
                )));
            }
            Ok(Action::Look(say!("Ask a question")))
        })
    }

    fn work<'a>(&'a self, _: &'a Context) -> Work<'a> {
        Work::Errand(Errand::Ask(self))
    }
}
