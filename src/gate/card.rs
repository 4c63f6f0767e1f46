//! Cards, drawn from an effect's fields and never from a model's prose.

use std::time::Duration;

use aws_lc_rs::digest::{SHA256, digest};
use serde_json::{Value, json};
use similar::TextDiff;

use super::{Action, Effect, FileChange, PlanStep, Scope};
use crate::protocol::{Card, Risk};
use crate::text::{visible, visible_line};

const LONGEST_DIFF: usize = 32 << 10;

/// The card for a call with these `arguments`. Its fingerprint is the same for as long as the call,
/// the files that it touches and whether it can be undone all are.
pub fn approval_card(id: String, effect: &Effect, arguments: &Value) -> Card {
    let undo = match &effect.irreversible {
        Some(why) => format!("This cannot be undone: {}.", visible_line(why, 400)),
        None => match (&effect.action, &effect.beyond_undo) {
            (Action::Proxy { .. }, _) => "Undo does not take this back; setting it again does.".to_owned(),
            (Action::Command { kind: super::CommandKind::Direct, .. }, _) => {
                "It can reach any address. What it does there cannot be undone.".to_owned()
            }
            (Action::Steer { .. }, _) => "What it does to the process cannot be taken back.".to_owned(),
            (_, Some(rest)) => format!("This can be undone, but for any change to {}.", visible_line(rest, 400)),
            (_, None) => "This can be undone.".to_owned(),
        },
    };
    let always = effect.scope().map(|scope| scope.describe());
    let offer = always.as_ref().map(|scope| format!("\n\"Always\" allows {scope} from now on.")).unwrap_or_default();
    Card {
        card: id,
        risk: effect.risk(),
        summary: effect.action.heading(),
        details: format!("{undo}{offer}\n\n{}", describe(&effect.action)).trim_end().to_owned(),
        fingerprint: fingerprint(json!([
            effect.tool,
            arguments,
            effect.basis,
            effect.action.premises(),
            effect.irreversible.is_some()
        ])),
        choices: None,
        always,
        secret: matches!(effect.action, Action::Proxy { wants_password: true, .. }).then(|| "Proxy password".into()),
    }
}

/// The card for a connection. An approval holds for the rest of its conversation.
pub fn connection_card(id: String, scope: &Scope, url: Option<&url::Url>) -> Card {
    let why = match scope.tool.as_str() {
        super::needs::LAN => "It is on this machine or your own network.",
        _ => "This conversation has read outside content, which could have told the agent to send your data there.",
    };
    let request = url.map(|url| marked("│ ", &super::links::shown(url.as_str()))).unwrap_or_default();
    Card {
        card: id,
        risk: Risk::High,
        summary: format!("Allow {}", scope.describe()),
        details: format!("{why} What is sent cannot be undone.\nApproving holds for this conversation; \"Always\" for all.\n\n{request}").trim_end().to_owned(),
        fingerprint: fingerprint(json!([scope, request])),
        choices: None,
        always: Some(scope.describe()),
        secret: None,
    }
}

/// A question is the model's own text, so it goes below a heading that says so.
pub fn question_card(id: String, question: &str, choices: &[String]) -> Card {
    Card {
        card: id,
        risk: Risk::Low,
        summary: "The agent has a question".into(),
        details: visible(question),
        fingerprint: fingerprint(json!([question, choices])),
        choices: Some(choices.iter().map(|choice| visible_line(choice, 200)).collect()),
        always: None,
        secret: None,
    }
}

/// SHA-256 over JSON with sorted keys and no spacing.
fn fingerprint(mut value: Value) -> String {
    value.sort_all_objects();
    hex::encode(digest(&SHA256, value.to_string().as_bytes()))
}

/// Everything about an action that its heading leaves out. Each line of a model's text has a mark
/// before it, so that none can pose as the card's own words.
pub fn describe(action: &Action) -> String {
    match action {
        Action::Look(_) | Action::Delete { .. } | Action::Move { .. } => String::new(),
        Action::Proxy { username, .. } => {
            username.as_ref().map(|name| marked("As the user: ", name)).unwrap_or_default()
        }
        Action::Command { line, .. } => marked("$ ", line),
        Action::Steer { input: text, .. } | Action::Record { details: text, .. } => marked("│ ", text),
        Action::Job { details, grants, .. } => {
            marked("│ ", details)
                + &grants.iter().map(|scope| format!("It is granted {}.\n", scope.describe())).collect::<String>()
        }
        Action::Write(change) | Action::Prompt(change) => difference(change),
        Action::Plan { steps, checks } => {
            let steps = steps.iter().zip(1..).map(|(step, number)| format!("{number}. {}", describe_step(step)));
            steps.chain(checks.iter().map(|check| format!("Check that {}\n", visible_line(check, 2000)))).collect()
        }
    }
}

fn describe_step(step: &PlanStep) -> String {
    let (heading, body) = match step {
        PlanStep::Known(action) => (action.heading(), describe(action)),
        PlanStep::Open { tool, arguments, assisted, present_size } => {
            let size = present_size.map(|size| format!(", on a file that now has {size} bytes")).unwrap_or_default();
            let lines = arguments.iter().map(|(name, value)| marked(&format!("{}: ", visible_line(name, 40)), value));
            (
                format!("{tool}{size}{}", if *assisted { ", completed by the model within these bounds" } else { "" }),
                lines.collect(),
            )
        }
    };
    format!("{heading}\n{}", marked("   ", &body))
}

fn marked(mark: &str, text: &str) -> String {
    visible(text).lines().map(|line| format!("{mark}{line}\n")).collect()
}

fn difference(change: &FileChange) -> String {
    let mut shown = String::new();
    if change.guts_the_file() {
        shown += "The file would lose more than half its size.\n";
    }
    if change.old.is_none() {
        shown += "Its old content is too large, or not text, so only the new is shown.\n";
    }
    // Escaped first, since the diff would take a lone carriage return for the end of a line.
    let plain = |text: &str| visible(&text.replace("\r\n", "\n"));
    let (old, new) = (plain(change.old.as_deref().unwrap_or_default()), plain(&change.new));
    let diff = TextDiff::configure().timeout(Duration::from_millis(200)).diff_lines(&old, &new);
    let diff = diff.unified_diff().missing_newline_hint(false).to_string();
    if diff.is_empty() && change.old.as_ref().is_some_and(|old| *old != change.new) {
        shown += "Only its line endings change.\n";
    }
    if diff.len() <= LONGEST_DIFF {
        return shown + &diff;
    }
    // A long diff keeps both ends: what replaces a gutted file comes last.
    let (head, tail) =
        (diff.floor_char_boundary(LONGEST_DIFF / 2), diff.floor_char_boundary(diff.len() - LONGEST_DIFF / 2));
    format!("{shown}{}\n[{} bytes of the difference are not shown]\n…{}", &diff[..head], tail - head, &diff[tail..])
}
