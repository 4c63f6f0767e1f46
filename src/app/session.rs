//! One client's time in a conversation: frames in, events out, over any transport.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use tokio::task::JoinHandle;

use super::App;
use super::discretion::discreet;
use super::mailbox::Mailbox;
use super::rendering::Rendering;
use super::slash::{self, Slash};
use crate::agent::{Conversation, Decision, Delivery, InputError, Subscription};
use crate::phrase::{Phrase, Say};
use crate::protocol::{Event, Frame, LARGEST_FRAME};
use crate::say;
use crate::text;
use crate::tools::News;

/// A client that takes nothing for this long is dropped. Its conversation goes on.
const SEND_PATIENCE: Duration = Duration::from_secs(60);
const GOODBYE_PATIENCE: Duration = Duration::from_secs(3);
const MOST_SLOW_COMMANDS: usize = 4;

/// Other things change with every turn, which is of use only to the page.
const TOLD_TO_ALL: [&str; 4] = ["memo", "memory", "prompt", "skill"];

pub enum Incoming {
    Text(String),
    /// Past [`LARGEST_FRAME`], or not text.
    Unusable,
    /// The client has received every notification up to this one.
    Confirmed(u64),
}

pub trait Transport: Send {
    /// `None` when the client has gone. Dropping the future must lose nothing.
    fn receive(&mut self) -> impl Future<Output = Option<Incoming>> + Send;

    /// `false` when the client has gone.
    fn send(&mut self, event: &Event) -> impl Future<Output = bool> + Send;
}

/// Who has connected, and what they asked for.
pub struct Client {
    pub person: &'static str,
    pub conversation: Option<String>,
    pub profile: Option<String>,
    /// From the network: it is subject to the rate limit.
    pub is_remote: bool,
    pub gets_notifications: bool,
    /// It gets answers as blocks, and hears of every kind of change.
    pub is_page: bool,
}

struct Session {
    app: Arc<App>,
    client: Client,
    conversation: Arc<Conversation>,
    subscription: Option<Subscription>,
    /// For this client alone, sent before anything else is done.
    replies: VecDeque<Arc<Event>>,
    slow_commands: FuturesUnordered<JoinHandle<Event>>,
    mailbox: Mailbox,
    rendering: Option<Rendering>,
}

impl App {
    /// Serves a client until it leaves or aibox stops.
    pub async fn chat(self: &Arc<Self>, mut client: Client, transport: &mut impl Transport) {
        let wanted = client.conversation.take();
        let (conversation, trouble) = match &wanted {
            None => (None, None),
            Some(id) => match self.agent.open(client.person, id).await {
                Ok(Some(conversation)) => (Some(conversation), None),
                // The page sees that it was given another, and knows whether that is news.
                Ok(None) if client.is_page => (None, None),
                Ok(None) => (None, Some(Event::info(say!("There is no such conversation, so this is a new one.")))),
                Err(error) => (None, Some(Event::refusal("storage", error))),
            },
        };
        let conversation = match conversation {
            Some(conversation) => conversation,
            None => self.agent.create(client.person).await,
        };
        let (replies, slow_commands) = Default::default();
        let (mailbox, rendering) = (Mailbox::new(client.person), client.is_page.then(Rendering::default));
        let mut session = Session {
            app: self.clone(),
            client,
            conversation,
            subscription: None,
            replies,
            slow_commands,
            mailbox,
            rendering,
        };
        session.reply(Event::ConnectionAck { conversation: session.conversation.id.clone() });
        trouble.into_iter().for_each(|event| session.reply(event));
        session.subscribe().await;
        session.serve(transport).await;
        self.agent.release(&session.conversation).await;
    }
}

impl Session {
    async fn serve(&mut self, transport: &mut impl Transport) {
        let agent = self.app.agent.clone();
        let mut news = agent.kit.news.subscribe();
        self.hear(News::Notified).await;
        let unheard = crate::lock(&agent.unheard_warning).take();
        // The page has a banner for it.
        let safe_mode = agent.safe_mode().filter(|_| !self.is_stranger() && !self.client.is_page);
        unheard.into_iter().chain(safe_mode).for_each(|warning| self.reply(Event::info(warning)));
        loop {
            while let Some(event) = self.replies.pop_front() {
                let sent = tokio::time::timeout(SEND_PATIENCE, transport.send(&event));
                if !matches!(agent.stopping.run_until_cancelled(sent).await, Some(Ok(true))) {
                    self.replies.push_front(event);
                    return self.say_goodbye(transport).await;
                }
            }
            let Some(subscription) = self.subscription.as_mut().filter(|subscription| !subscription.needs_resync())
            else {
                if self.subscription.is_none() {
                    return;
                }
                self.subscribe().await;
                continue;
            };
            tokio::select! {
                biased;
                () = agent.stopping.cancelled() => return self.say_goodbye(transport).await,
                delivery = subscription.deliveries.recv() => match delivery {
                    Some(Delivery::Event(event)) => self.reply(event),
                    Some(Delivery::Moved(next)) => {
                        agent.hold(&next).await;
                        self.move_to(next).await;
                    }
                    // It fell too far behind.
                    None => self.subscribe().await,
                },
                news = news.recv() => match news {
                    Ok(news) => self.hear(news).await,
                    Err(_) => self.hear_of_anything().await,
                },
                Some(Ok(event)) = self.slow_commands.next() => self.reply(event),
                incoming = transport.receive() => match incoming {
                    Some(incoming) => self.take(incoming).await,
                    None => return,
                },
            }
        }
    }

    /// At shutdown, lets the client hear how the running turn ended.
    async fn say_goodbye(&mut self, transport: &mut impl Transport) {
        let Some(mut subscription) = self.subscription.take().filter(|_| self.app.agent.stopping.is_cancelled()) else {
            return;
        };
        let flush = async {
            self.conversation.at_rest().await;
            while let Ok(Delivery::Event(event)) = subscription.deliveries.try_recv() {
                self.reply(event);
            }
            for event in &self.replies {
                transport.send(event).await;
            }
        };
        let _ = tokio::time::timeout(GOODBYE_PATIENCE, flush).await;
    }

    /// After news has been missed.
    async fn hear_of_anything(&mut self) {
        self.hear(News::Changed { owner: self.client.person.to_owned(), entity: "all", id: String::new() }).await;
        self.hear(News::Notified).await;
    }

    async fn hear(&mut self, news: News) {
        match news {
            News::Notified if self.client.gets_notifications => {
                self.mailbox.collect(&self.app.agent).await.into_iter().for_each(|event| self.reply(event))
            }
            News::Changed { owner, entity, id }
                if owner == self.client.person && (self.client.is_page || TOLD_TO_ALL.contains(&entity)) =>
            {
                self.reply(Event::Changed { entity: entity.to_owned(), id })
            }
            News::Warning(warning) => {
                crate::lock(&self.app.agent.unheard_warning).take();
                self.reply(Event::info(warning));
            }
            News::Notified | News::Changed { .. } => {}
        }
    }

    /// Whether this is a client of the open edition.
    fn is_stranger(&self) -> bool {
        self.client.is_remote && self.app.is_open_edition()
    }

    /// Queues `event`, in the form that this client may have and has asked for.
    fn reply(&mut self, event: impl Into<Arc<Event>>) {
        let event = event.into();
        let event = self.is_stranger().then(|| discreet(&event)).flatten().map_or(event, Arc::new);
        match &mut self.rendering {
            Some(rendering) => self.replies.extend(rendering.apply(event)),
            None => self.replies.push_back(event),
        }
    }

    async fn subscribe(&mut self) {
        let caught_up = self.conversation.catch_up().await;
        let (events, subscription) = caught_up.map_or_else(
            |error| (vec![Event::refusal("storage", error)], None),
            |(events, subscription)| (events, Some(subscription)),
        );
        events.into_iter().for_each(|event| self.reply(event));
        self.subscription = subscription;
    }

    /// `next` is held already.
    async fn move_to(&mut self, next: Arc<Conversation>) {
        let left = std::mem::replace(&mut self.conversation, next);
        self.reply(Event::DialogueReset { conversation: self.conversation.id.clone() });
        self.subscribe().await;
        self.app.agent.release(&left).await;
    }

    async fn take(&mut self, incoming: Incoming) {
        let text = match incoming {
            Incoming::Confirmed(id) => return self.confirm(id).await,
            Incoming::Text(text) if text.len() <= LARGEST_FRAME => text,
            _ => {
                return self.reply(Event::refusal(
                    "too_large",
                    say!("A frame must be JSON text of at most 1 MiB; this one is too large, or binary."),
                ));
            }
        };
        match serde_json::from_str::<Frame>(&text) {
            Ok(frame) => {
                drop(text);
                let id = if let Frame::Message { id, .. } = &frame { id.clone() } else { None };
                if let Err(error) = self.act(frame).await {
                    self.reply(Event::Error {
                        content: error.phrase(),
                        code: error.code().to_owned(),
                        id,
                        receipt: None,
                    });
                }
            }
            Err(error) => self.reply(Event::refusal(
                "bad_frame",
                say!("The frame is not valid JSON of a known type: {why}", why = text::clip(&error.to_string(), 200)),
            )),
        }
    }

    async fn confirm(&mut self, notification: u64) {
        self.mailbox.confirm(&self.app.agent, notification).await;
        self.hear(News::Notified).await;
    }

    async fn act(&mut self, frame: Frame) -> Result<(), InputError> {
        let agent = self.app.agent.clone();
        let frame = match frame {
            Frame::Command { command } if slash::parse(&command).is_err() && self.app.calls_a_skill(&command).await => {
                Frame::Message { content: format!("/{}", command.trim().trim_start_matches('/')), id: None }
            }
            other => other,
        };
        match frame {
            Frame::Message { .. } if self.client.is_remote && !self.app.admit_message() => {
                return Err(InputError::RateLimited);
            }
            Frame::Message { content, id } => {
                if let Some(profile) = &self.client.profile {
                    agent.choose_profile(&self.conversation, profile).await?;
                    self.client.profile = None;
                }
                if self.client.gets_notifications {
                    self.conversation.expect_replies_to_notifications();
                }
                if !agent.send(&self.conversation, id.clone(), content).await? {
                    self.reply(Event::Accepted { id: id.unwrap_or_default(), text: String::new() });
                }
            }
            Frame::Command { command } => self.command(&agent.scrub(command)).await,
            Frame::Interrupt { id } => {
                self.reply(Event::InterruptAck);
                agent.interrupt(&self.conversation, id);
            }
            Frame::Received { id } => self.confirm(id).await,
            Frame::Ping => self.reply(Event::Pong),
            Frame::Decide { card, fingerprint, approve, always, secret } => {
                self.decide(
                    card,
                    Decision::Verdict {
                        fingerprint,
                        approve,
                        always: always == Some(true),
                        secret: secret.map(Into::into),
                    },
                )
                .await?
            }
            Frame::Answer { card, text } => self.decide(card, Decision::Answer(text)).await?,
        }
        Ok(())
    }

    async fn decide(&mut self, card: String, decision: Decision) -> Result<(), InputError> {
        let outcome = self.app.agent.decide(self.client.person, &card, decision).await?;
        if !card.starts_with(&self.conversation.id) {
            self.reply(Event::CardClosed { card, outcome });
        }
        Ok(())
    }

    async fn command(&mut self, line: &str) {
        let (app, conversation, person) = (self.app.clone(), self.conversation.clone(), self.client.person);
        match slash::parse(line) {
            Err(unknown) => self.reply(Event::refusal("unknown_command", unknown)),
            Ok((Slash::Reload, _)) if self.is_stranger() => {
                self.reply(Event::refusal("unavailable", say!("This edition has no settings.")))
            }
            Ok((Slash::Compact, _)) if self.client.is_remote && !self.app.admit_message() => {
                self.reply(Event::refusal("rate_limited", InputError::RateLimited))
            }
            Ok((Slash::New, _)) => self.move_to(app.agent.create(person).await).await,
            // These decide what the client's next message means, so it waits for them.
            Ok((command @ (Slash::Clear | Slash::Proxy | Slash::Model | Slash::Reload), rest)) => {
                app.slash(person, &conversation, command, rest).await.into_iter().for_each(|event| self.reply(event));
            }
            Ok(_) if self.slow_commands.len() >= MOST_SLOW_COMMANDS => {
                self.reply(Event::refusal("busy", say!("Earlier commands are still running.")))
            }
            Ok((command, rest)) => {
                let rest = rest.to_owned();
                app.agent.hold(&conversation).await;
                self.slow_commands.push(self.app.agent.tasks.spawn(async move {
                    let event = app.slash(person, &conversation, command, &rest).await;
                    app.agent.release(&conversation).await;
                    event.unwrap_or(Event::CommandResult { content: Phrase::default() })
                }));
            }
        }
    }
}
