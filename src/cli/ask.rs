//! `aibox ask`: one turn, with the answer on standard output and progress on standard error.

use std::io::{self, IsTerminal, Read};
use std::sync::Arc;
use std::time::Duration;

use serde_json::{Value, json};
use tokio::task::{JoinHandle, spawn_blocking};
use tokio::time::{Instant, sleep_until, timeout_at};

use super::arguments::Ask;
use super::client::{self, Connection, Served, Stops};
use super::{CliError, card, terminal};
use crate::protocol::{Card, Event, Frame, LARGEST_FRAME, Receipt, Request};
use crate::secret::random_hex;
use crate::store::home::Home;
use crate::text;

const DONE: u8 = 0;
const FAILED: u8 = 1;
const MODEL_FAILED: u8 = 2;
const INTERRUPTED: u8 = 3;
const TIMED_OUT: u8 = 4;

/// How long an interrupted turn gets to end.
const ENDING_PATIENCE: Duration = Duration::from_secs(5);

const A_YEAR: f64 = 3.2e7;

pub fn run(home: Arc<Home>, ask: Ask, json: bool) -> Result<u8, CliError> {
    client::with_host(home, true, async |served| {
        let deadline = Instant::now() + Duration::from_secs_f64(ask.timeout.unwrap_or(A_YEAR));
        let Ok(message) = timeout_at(deadline, message(&ask)).await else {
            terminal::remark("aibox: timed out while reading standard input");
            return Ok(TIMED_OUT);
        };
        Turn::begin(served, ask, message?, json).await?.follow(deadline).await
    })
}

/// The text with any piped input after it, or `None` when a conversation is only joined.
async fn message(ask: &Ask) -> Result<Option<String>, CliError> {
    let read = || {
        let mut bytes = Vec::new();
        io::stdin().take(LARGEST_FRAME as u64 + 1).read_to_end(&mut bytes).map(|_| text::decode(&bytes))
    };
    let mut reading = spawn_blocking(move || if io::stdin().is_terminal() { Ok(String::new()) } else { read() });
    let piped = match tokio::time::timeout(Duration::from_secs(2), &mut reading).await {
        Ok(piped) => piped,
        Err(_) => {
            terminal::remark("aibox: waiting for the end of standard input; `</dev/null` attaches none");
            reading.await
        }
    };
    let piped = piped.map_err(io::Error::from)??;
    match (ask.text.join(" "), piped.trim().is_empty()) {
        (text, true) if text.trim().is_empty() => match ask.conversation {
            Some(_) => Ok(None),
            None => Err(CliError::Usage("there is nothing to ask: give some text".into())),
        },
        (text, true) => Ok(Some(text)),
        (text, false) if text.is_empty() => Ok(Some(piped)),
        (text, false) => Ok(Some(format!("{text}\n\nAttached input:\n{piped}"))),
    }
}

fn exit_code(error: &str) -> u8 {
    match error {
        "interrupted" => INTERRUPTED,
        "not_configured" | "bad_key" | "out_of_money" | "rate_limit" | "context_overflow" | "bad_request"
        | "transient" | "budget" | "refused" | "empty_answer" => MODEL_FAILED,
        _ => FAILED,
    }
}

struct Turn {
    connection: Connection,
    conversation: String,
    /// The id of our message.
    sent: Option<String>,
    json: bool,
    /// Whether text is shown as it comes, and whether the last of it left a line open.
    live: bool,
    mid_line: bool,
    /// The exit code, once we have asked for the turn to stop.
    stopping: Option<u8>,
    prompt: Option<JoinHandle<Frame>>,
}

impl Turn {
    async fn begin(served: &mut Served, ask: Ask, message: Option<String>, json: bool) -> Result<Self, CliError> {
        let mut connection = Connection::open(
            served,
            &Request::Chat { conversation: ask.conversation.clone(), model: ask.model, notifications: false },
        )
        .await?;
        let conversation = match connection.next().await? {
            Event::ConnectionAck { conversation } if ask.conversation.is_none_or(|wanted| wanted == conversation) => {
                conversation
            }
            _ => return Err(CliError::Usage("there is no such conversation".into())),
        };
        let sent = message.as_ref().map(|_| random_hex::<6>());
        if let Some(content) = message {
            connection.send(&Frame::Message { content, id: sent.clone().map(Value::from) }).await?;
        }
        let live = !json && io::stdout().is_terminal();
        Ok(Self { connection, conversation, sent, json, live, mid_line: false, stopping: None, prompt: None })
    }

    async fn follow(mut self, mut deadline: Instant) -> Result<u8, CliError> {
        let (mut stops, mut is_accepted) = (Stops::new()?, self.sent.is_none());
        loop {
            let status = tokio::select! {
                event = self.connection.next() => {
                    let event = event?;
                    is_accepted |= matches!(&event, Event::Accepted { id, .. } if id.as_str() == self.sent.as_deref());
                    // What comes before our message, such as a card that it withdraws, is not ours.
                    if (is_accepted || matches!(event, Event::Error { .. })) && let Some(status) = self.show(event) {
                        return Ok(status);
                    }
                    continue;
                }
                Some(Ok(frame)) = async { Some(self.prompt.as_mut()?.await) } => {
                    self.prompt = None;
                    self.connection.send(&frame).await?;
                    continue;
                }
                _ = stops.next() => INTERRUPTED,
                () = sleep_until(deadline) => TIMED_OUT,
            };
            if let Some(first) = self.stopping.replace(status) {
                return Ok(first);
            }
            self.connection.send(&Frame::Interrupt { id: None }).await?;
            deadline = Instant::now() + ENDING_PATIENCE;
        }
    }

    /// Returns the exit code once there is one.
    fn show(&mut self, event: Event) -> Option<u8> {
        let is_ours = |receipt: &Receipt| {
            self.sent.is_none() || receipt.facts.get("message").and_then(Value::as_str) == self.sent.as_deref()
        };
        match event {
            Event::History { running: false, .. } if self.sent.is_none() => {
                return Some(self.fail(FAILED, "idle", "nothing waits in that conversation", Value::Null));
            }
            Event::Chunk { content } if self.live => self.stream(&content, false),
            Event::Line { content, .. } => self.stream(&content, true),
            Event::ToolStarted { summary, .. } => self.progress(&format!("▸ {summary}")),
            Event::Info { content } => self.progress(&content.to_string()),
            Event::Card(card) => return self.put(card),
            Event::Complete { content, receipt } if is_ours(&receipt) => {
                return Some(self.complete(content, json!(receipt)));
            }
            Event::Error { content, code, receipt, .. } if receipt.as_ref().is_none_or(is_ours) => {
                let (status, receipt) = (self.stopping.unwrap_or(exit_code(&code)), json!(receipt));
                return Some(if status == TIMED_OUT {
                    self.fail(status, "timed_out", "timed out", receipt)
                } else {
                    self.fail(status, &code, &content.to_string(), receipt)
                });
            }
            _ => {}
        }
        None
    }

    fn stream(&mut self, text: &str, to_stderr: bool) {
        terminal::relay(text, to_stderr);
        self.mid_line = !text.ends_with('\n');
    }

    fn progress(&mut self, line: &str) {
        terminal::remark(&format!("{}{line}", if std::mem::take(&mut self.mid_line) { "\n" } else { "" }));
    }

    fn complete(&mut self, content: String, receipt: Value) -> u8 {
        if self.json {
            terminal::print(
                &json!({ "content": content, "conversation": self.conversation, "receipt": receipt }).to_string(),
            );
        } else if !self.live {
            terminal::print(&content);
        }
        self.progress(&format!("[{}]", receipt["summary"].as_str().unwrap_or_default()));
        DONE
    }

    fn fail(&mut self, status: u8, code: &str, why: &str, receipt: Value) -> u8 {
        if self.json {
            terminal::print(
                &json!({ "error": why, "code": code, "conversation": self.conversation, "receipt": receipt })
                    .to_string(),
            );
        }
        self.progress(&format!("aibox: {why}"));
        if receipt["calls"].as_array().is_some_and(|calls| !calls.is_empty()) {
            self.progress(&format!("[{}]", receipt["summary"].as_str().unwrap_or_default()));
        }
        status
    }

    /// Puts a card to the person at the terminal. With nobody there, it stays open.
    fn put(&mut self, card: Card) -> Option<u8> {
        self.progress(&format!("\n{}\n{}\n", card.summary, card.details));
        if io::stdin().is_terminal() && io::stderr().is_terminal() {
            let question = card::question(&card) + " ";
            let decide = move || {
                std::iter::from_fn(|| terminal::read(&question)).find_map(|typed| card::decision(&card, &typed))
            };
            self.prompt = Some(spawn_blocking(move || decide().unwrap_or(Frame::Interrupt { id: None })));
            return None;
        }
        let need = if card.choices.is_some() { "an answer" } else { "approval" };
        let why = format!(
            "this needs {need}: {}. To settle it, run `aibox ask --conversation {}` in a terminal",
            card.summary, self.conversation
        );
        Some(self.fail(FAILED, "needs_approval", &why, Value::Null))
    }
}
