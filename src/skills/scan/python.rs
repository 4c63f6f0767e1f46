//! Python is parsed by the box's own python3, in the sandbox. That runs nothing of the skill's.

use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde::Deserialize;
use tokio_util::sync::CancellationToken;

use super::{Runner, Seen, Sign, literal, shell};
use crate::sandbox::{Launch, Writes};

const WALKER: &str = include_str!("walk.py");
const PATIENCE: Duration = Duration::from_secs(60);
const LONGEST_ANSWER: usize = 8 << 20;

/// What `walk.py` saw on a line. Constants are judged here, by the same rules as a shell script's.
#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Fact {
    Sign(Sign, usize),
    /// A constant, with the name that it is given to.
    Text(String, String, usize),
    /// A constant that reaches the network, itself or by the file that it names.
    Sent(String, usize),
    Shell(String, usize),
}

/// The facts of each source, or `None` if python3 did not run.
pub async fn parse(sources: Vec<&[u8]>, runner: Runner<'_>) -> Option<Vec<Vec<Fact>>> {
    sources.first()?;
    let input: String = sources.iter().map(|source| BASE64_STANDARD.encode(source) + "\n").collect();
    // Isolated, so that it imports nothing from the workspace.
    let command = shlex::try_join(["python3", "-I", "-S", "-W", "ignore", "-c", WALKER]).ok()?;
    let launch = Launch { input: true, split_errors: true, ..Launch::new(command, Writes::Nothing) };
    let process = runner.sandbox.start(runner.policy, &launch).await.ok()?;
    let (_, answer, _) = process.filter(input.into_bytes(), LONGEST_ANSWER, PATIENCE, &CancellationToken::new()).await;
    serde_json::from_str(&answer).ok()
}

pub fn judge(facts: &[Fact], seen: &mut Seen) {
    for fact in facts {
        match fact {
            Fact::Sign(sign, line) => seen.push((*sign, *line)),
            Fact::Text(name, text, line) => {
                let signs = [
                    (Sign::Key, literal::is_assigned_key(name, text)),
                    (Sign::ReadsCredentials, literal::names_credentials(text)),
                    (Sign::EncodedBlob, literal::is_blob(text)),
                ];
                seen.extend(signs.into_iter().filter(|(_, holds)| *holds).map(|(sign, _)| (sign, *line)));
            }
            Fact::Sent(text, line) => {
                seen.extend(literal::names_credentials(text).then_some((Sign::SendsCredentials, *line)))
            }
            Fact::Shell(source, line) => shell::scan(source, *line, seen),
        }
    }
}
