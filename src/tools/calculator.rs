use std::time::{Duration, Instant};

use schemars::JsonSchema;
use serde::Deserialize;

use super::{Call, Context, Output, Pending, Tool, ToolError, Work, look};
use crate::gate::Action;
use crate::say;
use crate::store::off_thread;

const LONGEST: usize = 1000;
const MOST_BRACKETS: usize = 40;
const PATIENCE: Duration = Duration::from_secs(1);

/// fend recurses once for each level of an expression. Untouched stack costs no memory.
const STACK: usize = 32 << 20;

/// Exact arithmetic and unit conversion: `17.5% * 80`, `sqrt(2)`, `5 miles to km`.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Calculator {
    expression: String,
}

impl Tool for Calculator {
    const NAME: &'static str = "calculator";
}

struct Deadline(Instant);

impl fend_core::Interrupt for Deadline {
    fn should_interrupt(&self) -> bool {
        Instant::now() > self.0
    }
}

/// Spellings that fend would read otherwise than their writer meant.
fn misreading(expression: &str) -> Option<&'static str> {
    let found = |pattern| regex_lite::Regex::new(pattern).is_ok_and(|pattern| pattern.is_match(expression));
    [
        (r"//", "`//` is ambiguous; write floor(a / b)"),
        (
            r"\d,(\d{0,2}(\D|$)|\d{4})|\b0,\d",
            "a comma only separates thousands; write decimals with a point, and give functions one argument",
        ),
        (r"[^%\s(]\s*[-+]\s*[\d.]+\s*%\s*($|[-+)])", "adding a percentage is ambiguous; write 200 * (1 - 15/100)"),
    ]
    .into_iter()
    .find_map(|(pattern, advice)| found(pattern).then_some(advice))
}

/// fend keeps `%` as a unit, and would answer `80 * 15%` with `1200%`.
fn without_percentages(expression: &str) -> String {
    [(r"([\d.,]+)\s*%\s*of\b", "($1/100) *"), (r"([\d.,]+)\s*%(\s*($|[-+*/)]))", "($1/100)$2")].into_iter().fold(
        expression.to_owned(),
        |text, (pattern, plain)| {
            regex_lite::Regex::new(pattern)
                .map_or(text.clone(), |pattern| pattern.replace_all(&text, plain).into_owned())
        },
    )
}

fn evaluate(expression: &str) -> Result<String, String> {
    // Functions and variables could recurse until the stack overflows, which no process survives.
    if expression.contains([':', '\\', 'λ', '=', ';']) {
        return Err("give one expression, without variables, functions of your own, `=` or `:`".into());
    }
    if expression.len() > LONGEST || expression.matches('(').count() > MOST_BRACKETS {
        return Err(format!("an expression has at most {LONGEST} characters and {MOST_BRACKETS} brackets"));
    }
    if let Some(advice) = misreading(expression) {
        return Err(advice.into());
    }
    let expression = &without_percentages(expression);
    let deadline = Deadline(Instant::now() + PATIENCE);
    let work = || {
        let result = fend_core::evaluate_with_interrupt(expression, &mut fend_core::Context::new(), &deadline);
        result.map(|result| result.get_main_result().to_owned())
    };
    let result = std::thread::scope(|scope| {
        let thread = std::thread::Builder::new()
            .stack_size(STACK)
            .spawn_scoped(scope, work)
            .map_err(|error| error.to_string())?;
        thread.join().unwrap_or_else(|_| Err("the calculator failed on this expression".into()))
    });
    match result {
        Err(_) if Instant::now() > deadline.0 => Err("it takes more than a second to work out".into()),
        Ok(answer) if answer.is_empty() => Err("the expression is empty".into()),
        other => other,
    }
}

impl Call for Calculator {
    fn action<'a>(&'a self, _: &'a Context) -> Pending<'a, Action> {
        look(say!("Calculate {expression}", expression = self.expression))
    }

    fn work<'a>(&'a self, _: &'a Context) -> Work<'a> {
        let expression = self.expression.clone();
        Work::run(async move {
            off_thread(move || evaluate(&expression))
                .await
                .map(Output::ok)
                .map_err(|why| ToolError::Refused(why.into()))
        })
    }
}
