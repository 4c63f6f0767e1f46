//! `Models` with a config, keys and a clock that only moves when told to.

use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use aibox::config::Config;
use aibox::llm::{Answer, Event, Message, ModelError, Models, Request, Timer, ToolCall, ToolResult, ToolSpec};
use aibox::secret::Secrets;
use futures_util::future::BoxFuture;
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::provider::{Provider, Step};

pub const DIALECTS: [&str; 3] = ["openai", "anthropic", "responses"];
pub const KEY_A: &str = "sk-first-0123456789";
pub const KEY_B: &str = "sk-second-9876543210";

pub struct FakeTimer {
    start: Instant,
    elapsed: Mutex<Duration>,
}

impl FakeTimer {
    pub fn advance(&self, length: Duration) {
        *self.elapsed.lock().unwrap() += length;
    }

    pub fn elapsed(&self) -> Duration {
        *self.elapsed.lock().unwrap()
    }
}

impl Timer for FakeTimer {
    fn now(&self) -> Instant {
        self.start + self.elapsed()
    }

    fn sleep(&self, length: Duration) -> BoxFuture<'_, ()> {
        Box::pin(async move {
            tokio::task::yield_now().await;
            self.advance(length);
        })
    }
}

pub struct Rig {
    pub models: Models,
    pub config: Config,
    pub secrets: Arc<Secrets>,
    pub timer: Arc<FakeTimer>,
    pub system: String,
    pub tools: Vec<ToolSpec>,
    _home: TempDir,
}

/// A call's result, and what was streamed on the way.
pub struct Outcome {
    pub result: Result<Answer, ModelError>,
    pub text: String,
    pub reasoning: String,
    pub notices: Vec<String>,
}

impl Rig {
    /// `KEY_A` and `KEY_B` are set.
    pub fn new(models: Value) -> Self {
        Self::with_environment(json!({"models": models}), &[("KEY_A", KEY_A), ("KEY_B", KEY_B)])
    }

    /// One profile, `main`.
    pub fn lone(provider: &Provider, settings: Value) -> Self {
        Self::new(json!({"main": profile(provider, settings)}))
    }

    pub fn with_environment(config: Value, environment: &[(&str, &str)]) -> Self {
        let home = tempfile::tempdir().unwrap();
        let environment = environment.iter().map(|&(name, value)| (name.to_owned(), value.to_owned()));
        let secrets = Arc::new(Secrets::new(home.path().join("keys.env"), environment));
        let timer = Arc::new(FakeTimer { start: Instant::now(), elapsed: Mutex::default() });
        let schema = r#"{"type":"object","properties":{"city":{"type":"string"}}}"#.into();
        Self {
            models: Models::with_timer(secrets.clone(), timer.clone()),
            config: Config::parse(&config.to_string()).unwrap(),
            secrets,
            timer,
            system: "Be brief.".into(),
            tools: vec![ToolSpec { name: "weather".into(), description: "The weather in a city.".into(), schema }],
            _home: home,
        }
    }

    pub async fn hello(&self) -> Outcome {
        self.ask("main", &[user("hello")]).await
    }

    pub async fn ask(&self, profile: &str, messages: &[Message]) -> Outcome {
        let (mut text, mut reasoning, mut notices) = (String::new(), String::new(), Vec::new());
        let mut on = |event: Event<'_>| match event {
            Event::Text(delta) => text.push_str(delta),
            Event::Reasoning(delta) => reasoning.push_str(delta),
            Event::Arguments(_) => {}
            Event::Notice(notice) => notices.push(notice.to_string()),
        };
        let result = self.ask_with(profile, messages, &mut on).await;
        Outcome { result, text, reasoning, notices }
    }

    pub async fn ask_with(
        &self,
        profile: &str,
        messages: &[Message],
        on: &mut (dyn FnMut(Event<'_>) + Send),
    ) -> Result<Answer, ModelError> {
        let profile = &self.models.profile(&self.config, Some(profile)).unwrap();
        let request = Request { profile, system: &self.system, tools: &self.tools, messages };
        must_be_send(self.models.ask(&self.config, request, on)).await
    }

    /// Adds `text` to `history`, then replies and results until a reply has no calls.
    pub async fn turn(&self, profile: &str, history: &mut Vec<Message>, text: &str) {
        history.push(user(text));
        loop {
            let reply = self.ask(profile, history).await.answer().reply;
            let results: Vec<_> = reply.calls.iter().rev().map(result).collect();
            history.push(Message::Assistant(reply));
            if results.is_empty() {
                return;
            }
            history.extend(results);
        }
    }
}

impl Outcome {
    /// The answer, which must be what was streamed.
    #[track_caller]
    pub fn answer(&self) -> Answer {
        let answer = self.result.clone().unwrap();
        assert_eq!((&answer.reply.text, &answer.reply.reasoning), (&self.text, &self.reasoning));
        answer
    }

    #[track_caller]
    pub fn error(&self) -> ModelError {
        self.result.clone().unwrap_err()
    }
}

fn must_be_send<T: Send>(value: T) -> T {
    value
}

/// A keyless profile for `provider`, with `settings` on top.
pub fn profile(provider: &Provider, settings: Value) -> Value {
    let mut profile = json!({"api_url": provider.url(), "model": "scripted", "api_key_env": ""});
    profile.as_object_mut().unwrap().extend(settings.as_object().unwrap().clone());
    profile
}

pub fn user(text: &str) -> Message {
    Message::User(text.into())
}

pub fn result(call: &ToolCall) -> Message {
    Message::Result(ToolResult { call: call.id.clone(), text: format!("for {}", call.arguments), ok: true })
}

/// A stream of these events, and nothing after them.
pub fn events(events: &[Value]) -> Step {
    Step::sse(events.iter().map(|event| format!("data: {event}\n\n")).collect::<String>(), 1)
}

#[track_caller]
pub fn assert_says(message: impl ToString, parts: &[&str]) {
    let message = message.to_string();
    for part in parts {
        assert!(message.contains(part), "no {part:?} in {message:?}");
    }
}

pub async fn until(is_so: impl Fn() -> bool) {
    let deadline = Instant::now() + Duration::from_secs(10);
    while !is_so() {
        assert!(Instant::now() < deadline, "waited in vain");
        tokio::time::sleep(Duration::from_millis(1)).await;
    }
}
