//! Cards, drawn from an effect's fields and never from a model's prose.

use std::time::Duration;

use aws_lc_rs::digest::{SHA256, digest};
use serde_json::{Value, json};

use super::{Action, Effect, FileChange, PlanStep, Scope};
use crate::diff::Diff;
use crate::phrase::{Phrase, Say};
use crate::protocol::{Card, Risk};
use crate::say;
use crate::text::{visible, visible_line};

const LONGEST_DIFF: usize = 32 << 10;

/// The card for a call with these `arguments`. Its fingerprint is the same for as long as the call,
/// the files that it touches and whether it can be undone all are.
pub fn approval_card(id: String, effect: &Effect, arguments: &Value) -> Card {
    let undo = match &effect.irreversible {
        Some(why) => say!("This cannot be undone: {why}.", why = on_one_line(why, 400)),
        None => match (&effect.action, &effect.beyond_undo) {
            (Action::Proxy { .. }, _) => say!("Undo does not take this back; setting it again does."),
            (Action::Command { kind: super::CommandKind::Direct, .. }, _) => {
                say!("It can reach any address. What it does there cannot be undone.")
            }
            (Action::Skill(skill), _) if !skill.installs => {
                say!("This holds until the skill changes or is removed. A grant can be revoked.")
            }
            (Action::Mcp(call), _) => call.warning(),
            (Action::Steer { .. }, _) => say!("What it does to the process cannot be taken back."),
            (_, Some(rest)) => say!("This can be undone, but for any change to {rest}.", rest = on_one_line(rest, 400)),
            (_, None) => say!("This can be undone."),
        },
    };
    let always = effect.scope().map(|scope| scope.describe());
    let offer = always.as_ref().map(|scope| say!("\"Always\" allows {scope} from now on.", scope));
    Card {
        card: id,
        risk: effect.risk(),
        summary: effect.action.heading(),
        details: Phrase::join([Phrase::lines([Some(undo), offer]), describe(&effect.action)], "\n\n"),
        fingerprint: fingerprint(json!([
            effect.tool,
            arguments,
            effect.basis,
            effect.action.premises(),
            effect.irreversible.is_some()
        ])),
        choices: None,
        always,
        secret: matches!(effect.action, Action::Proxy { wants_password: true, .. }).then(|| say!("Proxy password")),
    }
}

/// The card for a connection. An approval holds for the rest of its conversation.
pub fn connection_card(id: String, scope: &Scope, url: Option<&url::Url>) -> Card {
    let why = match scope.tool.as_str() {
        super::needs::LAN => say!("It is on this machine or your own network."),
        _ => {
            say!("This conversation has read outside content, which could have told the agent to send your data there.")
        }
    };
    let request = url.map(|url| super::links::shown(url.as_str())).unwrap_or_default();
    let terms = say!("Approving holds for this conversation; \"Always\" for all.");
    let warning = Phrase::lines([Phrase::sentences([why, say!("What is sent cannot be undone.")]), terms]);
    Card {
        card: id,
        risk: Risk::High,
        summary: say!("Allow {scope}", scope = scope.describe()),
        details: Phrase::join([warning, marked("│ ", &request)], "\n\n"),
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
        summary: say!("The agent has a question"),
        details: visible(question).into(),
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
pub fn describe(action: &Action) -> Phrase {
    match action {
        Action::Look(_) | Action::Delete { .. } | Action::Move { .. } => Phrase::default(),
        Action::Proxy { username, .. } => username
            .as_ref()
            .map(|name| say!("As the user: {name}", name = visible_line(name, 400)))
            .unwrap_or_default(),
        Action::Command { line, .. } => marked("$ ", line.trim_end_matches('\n')),
        Action::Steer { input, .. } => marked("│ ", input.trim_end_matches('\n')),
        Action::Mcp(call) => marked("│ ", format!("{:#}", call.arguments)),
        Action::Record { details, .. } => marked("│ ", details),
        Action::Job { details, grants, .. } => Phrase::lines([marked("│ ", details), granted(grants)]),
        Action::Skill(skill) => {
            let text = marked("│ ", shortened(skill.text.trim_end()));
            Phrase::join([granted(&skill.grants), marked("$ ", &skill.line), skill.about.clone(), text], "\n\n")
        }
        Action::Write(change) | Action::Prompt(change) => difference(change),
        Action::Plan { steps, checks } => {
            let steps = steps.iter().zip(1..).map(|(step, number)| describe_step(step, number));
            let checks = checks.iter().map(|check| say!("Check that {check}", check = on_one_line(check, 2000)));
            Phrase::lines(steps.chain(checks))
        }
    }
}

fn granted(grants: &[Scope]) -> Phrase {
    Phrase::lines(grants.iter().map(|scope| say!("It is granted {scope}.", scope = scope.describe())))
}

fn describe_step(step: &PlanStep, number: usize) -> Phrase {
    let (heading, body) = match step {
        PlanStep::Known(action) => (action.heading(), describe(action)),
        PlanStep::Open { tool, arguments, assisted, present_size } => {
            let size = present_size.map(|size| say!(", on a file that now has {size} bytes", size));
            let bounds = assisted.then(|| say!(", completed by the model within these bounds"));
            let lines = arguments.iter().map(|(name, value)| marked(&format!("{}: ", visible_line(name, 40)), value));
            (tool.phrase().then(size).then(bounds), Phrase::lines(lines))
        }
    };
    Phrase::lines([format!("{number}. ").phrase().then(heading), marked("   ", body)])
}

fn on_one_line(said: &Phrase, most: usize) -> Phrase {
    said.clone().map(&|text| visible_line(text, most))
}

fn marked(mark: &str, said: impl Say) -> Phrase {
    let said = said.phrase().map(&|text| visible(text).replace('\n', &format!("\n{mark}")));
    if said.is_empty() { said } else { mark.phrase().then(said) }
}

fn difference(change: &FileChange) -> Phrase {
    let plain = |text: &str| visible(&text.replace("\r\n", "\n"));
    let (old, new) = (plain(change.old.as_deref().unwrap_or_default()), plain(&change.new));
    let diff = Diff::new(&old, &new, Duration::from_millis(200)).unified();
    let only_endings = diff.is_empty() && change.old.as_ref().is_some_and(|old| *old != change.new);
    Phrase::lines([
        change.guts_the_file().then(|| say!("The file would lose more than half its size.")),
        change.old.is_none().then(|| say!("Its old content is too large, or not text, so only the new is shown.")),
        only_endings.then(|| say!("Only its line endings change.")),
        Some(shortened(diff.trim_end_matches('\n'))),
    ])
}

/// A long diff keeps both ends: what replaces a gutted file comes last.
fn shortened(diff: &str) -> Phrase {
    if diff.len() <= LONGEST_DIFF {
        return diff.into();
    }
    let (head, tail) =
        (diff.floor_char_boundary(LONGEST_DIFF / 2), diff.floor_char_boundary(diff.len() - LONGEST_DIFF / 2));
    let gap = say!("[{size} bytes of the difference are not shown]", size = tail - head);
    Phrase::lines([diff[..head].into(), gap, format!("…{}", &diff[tail..]).into()])
}
