use schemars::JsonSchema;
use serde::Deserialize;

use super::run_command::time_limit;
use super::{Call, Context, Output, Pending, Tool, ToolError, Work};
use crate::gate::Action;
use crate::sandbox::Report;
use crate::say;
use crate::text;

/// Manage background commands. `output` and `wait` give what was printed since you last asked.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Process {
    action: Verb,
    #[serde(default)]
    id: String,
    /// For write: the text for its stdin, with any newline
    #[serde(default)]
    input: String,
    /// For write: close stdin afterwards
    #[serde(default)]
    close: bool,
    /// For wait: seconds; default 30, at most 3600
    timeout: Option<f64>,
}

#[derive(Clone, Copy, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Verb {
    List,
    Output,
    Write,
    Wait,
    Kill,
}

impl Tool for Process {
    const NAME: &'static str = "process";
}

fn state(report: &Report) -> String {
    report.exit.map_or("still running".into(), |exit| exit.to_string())
}

impl Call for Process {
    fn action<'a>(&'a self, context: &'a Context) -> Pending<'a, Action> {
        Box::pin(async move {
            let named = || context.kit.background.report(&self.id).map(|report| text::clip(&report.command, 60));
            Ok(match self.action {
                Verb::List => Action::Look(say!("List background commands")),
                Verb::Output => Action::Look(say!("Read the output of `{line}`", line = named()?)),
                Verb::Wait => Action::Look(say!("Wait for `{line}`", line = named()?)),
                Verb::Write => {
                    Action::Steer { phrase: say!("Send input to `{line}`", line = named()?), input: self.input.clone() }
                }
                Verb::Kill => Action::Steer { phrase: say!("Stop `{line}`", line = named()?), input: String::new() },
            })
        })
    }

    fn work<'a>(&'a self, context: &'a Context) -> Work<'a> {
        Work::run(async move {
            let table = &context.kit.background;
            let steer = async {
                match self.action {
                    Verb::List | Verb::Output => {}
                    Verb::Write => table.write(&self.id, &self.input, self.close).await?,
                    Verb::Kill => table.kill(&self.id).await?,
                    Verb::Wait => {
                        tokio::time::timeout(time_limit(self.timeout)?, table.wait(&self.id)).await.unwrap_or(Ok(()))?
                    }
                }
                Ok::<_, ToolError>(())
            };
            context.cancel.run_until_cancelled(steer).await.transpose()?;
            if self.action != Verb::List {
                // Nobody watched what it read or where it connected.
                let text = table.take_output(&self.id)?;
                return Ok(
                    Output { outside: !text.is_empty(), ..Output::ok(text) }.remark(state(&table.report(&self.id)?))
                );
            }
            let line = |report: &Report| {
                format!("{} ({}): {}", report.id, state(report), text::visible_line(&report.command, 100))
            };
            let lines: Vec<String> = table.list().iter().map(line).collect();
            Ok(Output::ok(if lines.is_empty() { "There are none.".into() } else { lines.join("\n") }))
        })
    }
}
