//! The commands that can be typed in a chat. None asks a model, but for `/compact`.

use std::sync::Arc;

use super::App;
use crate::agent::{Conversation, InputError, Typist};
use crate::phrase::{Phrase, Say};
use crate::protocol::{Done, Event};
use crate::say;
use crate::text;

const LISTED: usize = 20;

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Slash {
    New,
    Clear,
    Compact,
    Undo,
    List,
    Memories,
    Search,
    Confirm,
    Memos,
    Remind,
    Grant,
    Skills,
    Model,
    Usage,
    Grants,
    Revoke,
    Proxy,
    Reload,
    Help,
}

type Purpose = fn() -> Phrase;

const COMMANDS: &[(Slash, &str, Purpose)] = &[
    (Slash::New, "/new", || say!("start a new conversation; this one is kept")),
    (Slash::Clear, "/clear", || say!("delete this conversation and start a new one")),
    (Slash::Compact, "/compact", || say!("replace the older part of this conversation with a summary")),
    (Slash::Undo, "/undo [ID]", || say!("undo this conversation's last change; again to take that back")),
    (Slash::List, "/list", || say!("list conversations")),
    (Slash::Memories, "/memories", || say!("list the newest memories")),
    (Slash::Search, "/search WORDS", || say!("search memories and conversations")),
    (Slash::Confirm, "/confirm ID", || say!("let a memory that was saved under outside content be recalled")),
    (Slash::Memos, "/memos [WORDS]", || say!("list notes, reminders, jobs and watchers")),
    (Slash::Remind, "/remind TIME TEXT", || say!("set a reminder, such as `/remind in 10 minutes tea`")),
    (Slash::Skills, "/skills", || say!("list the skills; `/NAME TEXT` calls one")),
    (Slash::Model, "/model [NAME]", || say!("show the model profiles, or use one from the next message on")),
    (Slash::Usage, "/usage", || say!("show tokens and cost")),
    (Slash::Grants, "/grants", || say!("list what is always allowed")),
    (Slash::Grant, "/grant MEMO NEED", || say!("give a job something that it needs")),
    (Slash::Revoke, "/revoke ID", || say!("take a grant back")),
    (Slash::Proxy, "/proxy [off|URL]", || {
        say!("show the SOCKS5 proxy, drop it, or set it to socks5://user:password@host:port")
    }),
    (Slash::Reload, "/reload", || say!("read config.json again")),
    (Slash::Help, "/help", || say!("show this")),
];

/// The command, and the text after it.
pub fn parse(line: &str) -> Result<(Slash, &str), Phrase> {
    let (word, rest) = line.trim().split_once(char::is_whitespace).unwrap_or((line.trim(), ""));
    let is_it = |usage: &str| {
        usage[1..].split(' ').next().is_some_and(|name| name.eq_ignore_ascii_case(word.trim_start_matches('/')))
    };
    let found = COMMANDS.iter().find(|(_, usage, _)| is_it(usage));
    found
        .map(|&(command, ..)| (command, rest.trim()))
        .ok_or_else(|| say!("Unknown command `{word}`. /help lists them.", word = text::visible_line(word, 40)))
}

fn said(result: Result<Phrase, impl Say>, code: &str) -> Event {
    result.map_or_else(|error| Event::refusal(code, error), |content| Event::CommandResult { content })
}

/// A request's outcome is the command's result, whether or not it could be done.
fn done(done: Done) -> Event {
    Event::CommandResult { content: if done.text.is_empty() { done.remark } else { done.text } }
}

impl App {
    /// Carries out any command but `/new`, which only moves its own client.
    pub(super) async fn slash(
        &self,
        person: &str,
        conversation: &Arc<Conversation>,
        command: Slash,
        rest: &str,
    ) -> Option<Event> {
        let (agent, typist) = (&self.agent, Typist { person, conversation: Some(&conversation.id) });
        let refused = |error: InputError| Event::refusal(error.code(), error);
        Some(match command {
            Slash::New => return None,
            Slash::Clear => return agent.clear(conversation).await.err().map(|error| Event::refusal("storage", error)),
            Slash::Compact => match agent.compact(conversation) {
                Ok(outcome) => said(
                    outcome.await.map_err(|_| say!("The conversation ended before it was compacted.")),
                    "not_found",
                ),
                Err(error) => refused(error),
            },
            Slash::Undo => done(self.undo(person, Some(conversation), Some(rest).filter(|id| !id.is_empty())).await),
            Slash::List => done(self.conversations(person, LISTED, &conversation.id).await),
            Slash::Model if rest.is_empty() => said(self.describe_profiles(conversation), "not_configured"),
            Slash::Model => match agent.choose_profile(conversation, rest).await {
                Ok(()) => Event::CommandResult { content: say!("From the next message on, {rest} answers.", rest) },
                Err(error) => refused(error),
            },
            Slash::Memories => done(self.recent_memories(person).await),
            Slash::Search => done(self.search(person, rest).await),
            Slash::Confirm => done(self.confirm(person, rest).await),
            Slash::Memos => {
                done(self.typed(typist, "memo", serde_json::json!({ "action": "list", "title": rest })).await)
            }
            Slash::Remind => done(self.remind(typist, rest).await),
            Slash::Grant => {
                let (memo, need) = rest.split_once(' ').unwrap_or((rest, ""));
                done(self.grant(person, memo, need).await)
            }
            Slash::Proxy => done(self.proxy(typist, rest).await),
            Slash::Skills => done(self.skill_request(person, crate::protocol::SkillRequest::List, None).await),
            Slash::Usage => done(self.usage(person).await),
            Slash::Grants => done(self.grants().await),
            Slash::Revoke => done(self.revoke(person, rest).await),
            Slash::Reload => said(self.reloaded().await, "config"),
            Slash::Help => done(self.commands(Vec::new())),
        })
    }

    /// `further` rows are there to be completed, and are not in the text.
    pub(super) fn commands(&self, further: Vec<serde_json::Value>) -> Done {
        let lines = COMMANDS.iter().map(|(_, usage, purpose)| usage.phrase().then(": ").then(purpose()));
        let rows =
            COMMANDS.iter().map(|(_, usage, purpose)| serde_json::json!({ "usage": usage, "purpose": purpose() }));
        Done::new(true, Phrase::lines(lines), rows.chain(further).collect::<Vec<_>>())
    }

    /// It needs no model, which may well be behind the proxy. Any password has been taken out of `wanted` already.
    pub(super) async fn proxy(&self, typist: Typist<'_>, wanted: &str) -> Done {
        let url = url::Url::parse(wanted).ok().filter(|url| url.scheme().starts_with("socks") && url.has_host());
        let (tool, arguments) = match (wanted, url) {
            ("", _) => ("get_proxy", serde_json::json!({})),
            ("off", _) => ("set_proxy", serde_json::json!({})),
            (_, Some(url)) => (
                "set_proxy",
                serde_json::json!({ "host": url.host_str(), "port": url.port(), "username": Some(url.username()).filter(|name| !name.is_empty()) }),
            ),
            _ => return Done::failed(say!("write `/proxy off` or `/proxy socks5://user:password@host:port`")),
        };
        let done = self.typed(typist, tool, arguments).await;
        self.agent.kit.changed(typist.person, "settings", "");
        done
    }

    fn describe_profiles(&self, conversation: &Conversation) -> Result<Phrase, crate::llm::ModelError> {
        let (models, config) = (&self.agent.models, self.agent.config());
        let current =
            conversation.profile().map_or_else(|| models.profile(&config, None).map(|profile| profile.name), Ok)?;
        let line = |profile: crate::llm::Profile| {
            format!("{} ({})", profile.name, profile.model)
                .phrase()
                .then((profile.name == current).then(|| say!(", in use")))
        };
        Ok(Phrase::lines(models.profiles(&config).into_iter().map(line)))
    }
}
