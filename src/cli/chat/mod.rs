//! `aibox chat`: a conversation in the terminal, with this box or one elsewhere.

mod keyboard;
mod layout;
mod remote;
mod screen;

use std::io::{self, IsTerminal};
use std::sync::Arc;

use rustyline::ExternalPrinter;
use tokio::task::spawn_blocking;

use self::keyboard::{Keyboard, Typed};
use self::remote::Remote;
use self::screen::Screen;
use super::arguments::Chat;
use super::client::{self, Connection, Stops};
use super::terminal::{self, Modes};
use super::{CliError, card};
use crate::phrase::Language;
use crate::protocol::{Card, Done, Event, Frame, Request};
use crate::say;
use crate::secret::random_hex;
use crate::store::home::Home;

enum Link {
    Local(Connection),
    Remote(Box<remote::Socket>),
}

impl Link {
    async fn send(&mut self, frame: &Frame) -> Result<(), CliError> {
        match self {
            Self::Local(connection) => connection.send(frame).await,
            Self::Remote(socket) => socket.send(frame).await,
        }
    }

    async fn next(&mut self) -> Result<Event, CliError> {
        match self {
            Self::Local(connection) => connection.next().await,
            Self::Remote(socket) => socket.next().await,
        }
    }
}

pub fn run(home: Arc<Home>, Chat { url, conversation, model }: Chat) -> Result<u8, CliError> {
    if !io::stdin().is_terminal() || !io::stdout().is_terminal() {
        return Err(CliError::Usage("`aibox chat` needs a terminal; in a script, use `aibox ask`".into()));
    }
    let history = home.path("chat-history");
    let keyboard = |commands: Done| {
        let usages = commands.json.as_array().into_iter().flatten().filter_map(|command| command["usage"].as_str());
        Keyboard::new(usages.filter_map(|usage| Some(usage.split(' ').next()?.to_owned())).collect(), history)
    };
    client::with_host(home, true, async |served| {
        let Some(url) = url else {
            let keyboard = keyboard(Connection::request(served, &Request::Commands, true).await?)?;
            let chat = Request::Chat { conversation, model: None, notifications: true };
            return converse(Link::Local(Connection::open(served, &chat).await?), keyboard, model).await;
        };
        let remote = Remote::sign_in(url).await?;
        let talk = async {
            let keyboard = keyboard(remote.request(&Request::Commands).await?)?;
            converse(Link::Remote(Box::new(remote.open(conversation.as_deref()).await?)), keyboard, model).await
        };
        let outcome = talk.await;
        remote.sign_out().await;
        outcome
    })
}

/// What has to come before the next prompt.
#[derive(PartialEq)]
enum Awaited {
    /// The answer to the ping that follows each frame of ours.
    Pong,
    /// The end of our message's turn.
    Turn(String),
    /// The end of whichever turn is running.
    AnyTurn,
    Command,
}

struct Talk {
    link: Link,
    screen: Screen,
    conversation: String,
    has_spoken: bool,
    awaited: Vec<Awaited>,
    card: Option<Card>,
    /// For the history, as the box accepted them: without secrets.
    accepted: Vec<String>,
}

async fn converse(link: Link, mut keyboard: Keyboard, model: Option<String>) -> Result<u8, CliError> {
    let (screen, conversation, awaited, accepted) = Default::default();
    let mut talk = Talk { link, screen, conversation, has_spoken: false, awaited, card: None, accepted };
    let (mut stops, mut printer, _modes) = (Stops::new()?, keyboard.printer()?, Modes::saved());
    let keys = say!("/help lists the commands. Ctrl-C stops an answer, and Ctrl-D leaves.");
    terminal::draw(&talk.screen.aside(layout::DIM, keys.render(Language::current())));
    talk.send(model.map_or(Frame::Ping, |name| Frame::Command { command: format!("/model {name}") })).await?;
    let outcome = loop {
        talk.screen.size = keyboard.size();
        if let Err(error) = talk.follow(&mut stops).await {
            break Err(error);
        }
        talk.accepted.drain(..).for_each(|line| keyboard.remember(&line));
        let typed;
        (keyboard, typed) = talk.prompt(keyboard, &mut printer, &mut stops).await?;
        let frame = match typed {
            Typed::End => break Ok(0),
            Typed::Line(line) if !line.trim().is_empty() => meaning(line, talk.card.as_ref()),
            Typed::CtrlC if talk.card.is_some() || !talk.awaited.is_empty() => Frame::Interrupt { id: None },
            Typed::Line(_) | Typed::CtrlC => Frame::Ping,
        };
        match talk.send(frame).await {
            Err(CliError::Usage(why)) => terminal::remark(&why),
            sent => sent?,
        }
    };
    if talk.has_spoken {
        terminal::remark(
            &say!("To go on with this conversation, add --conversation {id}", id = talk.conversation)
                .render(Language::current()),
        );
    }
    outcome
}

/// Judged by the card that is open now: one can come or go while a line is being typed.
fn meaning(line: String, card: Option<&Card>) -> Frame {
    let name = line.strip_prefix('/').and_then(|rest| rest.split(char::is_whitespace).next());
    if name.is_some_and(|name| !name.contains('/')) {
        return Frame::Command { command: line };
    }
    let decision = card.and_then(|card| card::decision(card, &line));
    decision.unwrap_or_else(|| Frame::Message { content: line, id: Some(random_hex::<6>().into()) })
}

impl Talk {
    async fn send(&mut self, frame: Frame) -> Result<(), CliError> {
        if !matches!(frame, Frame::Ping) {
            self.link.send(&frame).await?;
        }
        match frame {
            Frame::Message { id, .. } => {
                self.awaited.extend(id.and_then(|id| Some(Awaited::Turn(id.as_str()?.to_owned()))))
            }
            Frame::Command { command } => {
                // Only the box knows which words are secrets.
                self.accepted.extend(command.split_whitespace().next().map(str::to_owned));
                self.awaited.push(Awaited::Command);
            }
            _ => {}
        }
        self.awaited.push(Awaited::Pong);
        self.link.send(&Frame::Ping).await
    }

    /// Shows what comes, until it is the person's turn.
    async fn follow(&mut self, stops: &mut Stops) -> Result<(), CliError> {
        // Keys echoed into an answer would move the lines that are drawn again.
        let (_quiet, mut has_interrupted) = (Modes::without_echo(), false);
        while self.awaited.contains(&Awaited::Pong) || !self.awaited.is_empty() && self.card.is_none() {
            tokio::select! {
                event = self.link.next() => terminal::draw(&self.take(event?, true).await?),
                stop = stops.next() => match stop {
                    Some(libc::SIGINT) if !std::mem::replace(&mut has_interrupted, true) => self.link.send(&Frame::Interrupt { id: None }).await?,
                    // A second Ctrl-C frees the prompt, whatever the box is doing.
                    Some(libc::SIGINT) => self.awaited.clear(),
                    _ => return Err(CliError::Terminated),
                },
            }
        }
        Ok(())
    }

    /// Reads a line, and meanwhile shows what comes.
    async fn prompt(
        &mut self,
        mut keyboard: Keyboard,
        printer: &mut impl ExternalPrinter,
        stops: &mut Stops,
    ) -> Result<(Keyboard, Typed), CliError> {
        let mut reading = spawn_blocking(move || {
            let typed = keyboard.read();
            (keyboard, typed)
        });
        loop {
            tokio::select! {
                read = &mut reading => return Ok(read.map_err(io::Error::from)?),
                event = self.link.next() => {
                    let text = self.take(event?, false).await?;
                    if !text.is_empty() {
                        printer.print(text).map_err(io::Error::other)?;
                    }
                }
                _ = stops.next() => return Err(CliError::Terminated),
            }
        }
    }

    /// Returns what to write for it.
    async fn take(&mut self, event: Event, is_live: bool) -> Result<String, CliError> {
        let mut settle = |over: Awaited| self.awaited.retain(|awaited| *awaited != over);
        let turn = |id: Option<&serde_json::Value>| {
            Awaited::Turn(id.and_then(|id| id.as_str()).unwrap_or_default().to_owned())
        };
        match &event {
            Event::Pong => settle(Awaited::Pong),
            Event::Complete { receipt, .. } | Event::Error { receipt: Some(receipt), .. } => {
                settle(Awaited::AnyTurn);
                settle(turn(receipt.facts.get("message")));
            }
            Event::Error { id: Some(id), .. } => settle(turn(Some(id))),
            Event::Error { .. } | Event::CommandResult { .. } => settle(Awaited::Command),
            Event::ConnectionAck { conversation } => self.conversation.clone_from(conversation),
            Event::DialogueReset { conversation } => {
                (self.conversation, self.has_spoken, self.card) = (conversation.clone(), false, None);
                self.awaited.retain(|awaited| *awaited == Awaited::Pong);
            }
            Event::History { running, .. } => {
                self.has_spoken = true;
                self.awaited.extend(running.then_some(Awaited::AnyTurn));
            }
            Event::Accepted { id, text } if self.awaited.contains(&turn(Some(id))) => {
                self.has_spoken = true;
                self.accepted.push(text.clone());
            }
            // The command was a skill's name, and so a message.
            Event::Accepted { id, .. } if self.awaited.contains(&Awaited::Command) => {
                self.awaited.retain(|awaited| *awaited != Awaited::Command);
                self.awaited.push(turn(Some(id)));
            }
            Event::Accepted { text, .. } if !text.is_empty() => {
                return Ok(self.screen.aside(layout::BOLD, format!("› {text}")));
            }
            Event::Card(card) => self.card = Some(card.clone()),
            Event::CardClosed { .. } => self.card = None,
            Event::Notification { id, .. } if let Ok(id) = id.parse() => {
                self.link.send(&Frame::Received { id }).await?
            }
            _ => {}
        }
        Ok(self.screen.show(&event, is_live))
    }
}
