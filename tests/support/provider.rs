//! A scripted model server. It speaks all three dialects, chosen by the request's path, and refuses
//! what a real provider would. Dropping one that had to refuse a request fails the test.

// Each binary that includes this uses a different part of it.
#![allow(dead_code)]

#[path = "provider/http.rs"]
mod http;
#[path = "provider/render.rs"]
mod render;
#[path = "provider/rules.rs"]
mod rules;
#[path = "provider/seal.rs"]
mod seal;
#[path = "provider/seen.rs"]
mod seen;
#[path = "provider/step.rs"]
mod step;

use std::collections::{HashMap, VecDeque};
use std::net::{Shutdown, SocketAddr, TcpListener, TcpStream};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::thread;

use serde_json::json;

use self::http::Connection;
use self::seal::Sealer;
pub use self::seen::Seen;
pub use self::step::Step;

/// Whose habits and rules Chat Completions follows. The other two dialects have one provider each,
/// whose rules always hold.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub enum Flavour {
    #[default]
    Generic,
    DeepSeek,
    Kimi,
    OpenAi,
    Anthropic,
    Gemini,
    OpenRouter,
    /// Streams `reasoning`, and rejects any reasoning that is sent back.
    Groq,
}

pub struct Provider(Arc<Shared>);

struct Shared {
    address: SocketAddr,
    /// Answers once the script is used up.
    answer: Box<dyn Fn(&Seen) -> Step + Send + Sync>,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    script: VecDeque<Step>,
    flavour: Flavour,
    key: Option<String>,
    lacks_model_list: bool,
    /// A recording's signatures are not ours to verify.
    played_recording: bool,
    forgetful: bool,
    requests: Vec<Seen>,
    count: usize,
    hangups: usize,
    connections: usize,
    violations: Vec<String>,
    open: HashMap<usize, TcpStream>,
    stopped: bool,
}

impl Provider {
    /// Answers with `steps` in order, and after them with the text "ok".
    pub fn script(steps: Vec<Step>) -> Self {
        let provider = Self::with(|_| Step::text("ok"));
        provider.0.state().script = steps.into();
        provider
    }

    /// Answers with `answer`, which may block and may run for several requests at once.
    pub fn with(answer: impl Fn(&Seen) -> Step + Send + Sync + 'static) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let address = listener.local_addr().unwrap();
        let shared = Arc::new(Shared { address, answer: Box::new(answer), state: Mutex::default() });
        let server = shared.clone();
        thread::spawn(move || server.accept(&listener));
        Self(shared)
    }

    pub fn imitate(self, flavour: Flavour) -> Self {
        self.0.state().flavour = flavour;
        self
    }

    /// Answers 401 to any request without `key`.
    pub fn require_key(self, key: &str) -> Self {
        self.0.state().key = Some(key.to_owned());
        self
    }

    /// Answers 404 to `GET …/models`.
    pub fn without_model_list(self) -> Self {
        self.0.state().lacks_model_list = true;
        self
    }

    pub fn push(&self, step: Step) {
        self.0.state().script.push_back(step);
    }

    /// The base URL, which ends in `/v1`.
    pub fn url(&self) -> String {
        format!("http://{}/v1", self.0.address)
    }

    /// The model calls so far. Probes are not among them.
    pub fn requests(&self) -> Vec<Seen> {
        self.0.state().requests.clone()
    }

    pub fn last(&self) -> Seen {
        self.0.state().requests.last().cloned().expect("no request was kept")
    }

    /// How many model calls came, kept or not.
    pub fn count(&self) -> usize {
        self.0.state().count
    }

    /// Stops keeping requests.
    pub fn forget(&self) {
        let mut state = self.0.state();
        state.forgetful = true;
        state.requests = Vec::new();
    }

    /// How often a client left in the middle of an answer.
    pub fn hangups(&self) -> usize {
        self.0.state().hangups
    }

    pub fn connections(&self) -> usize {
        self.0.state().connections
    }

    /// The broken rules so far, which then no longer fail the test.
    pub fn take_violations(&self) -> Vec<String> {
        std::mem::take(&mut self.0.state().violations)
    }
}

impl Drop for Provider {
    fn drop(&mut self) {
        let mut state = self.0.state();
        state.stopped = true;
        for socket in state.open.values() {
            let _ = socket.shutdown(Shutdown::Both);
        }
        drop(state);
        // Wakes the thread that waits in `accept`.
        let _ = TcpStream::connect(self.0.address);
        let violations = self.take_violations();
        if thread::panicking() {
            violations.iter().for_each(|violation| eprintln!("the provider refused a request: {violation}"));
        } else {
            assert!(violations.is_empty(), "the provider refused requests: {violations:#?}");
        }
    }
}

impl Shared {
    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn accept(self: Arc<Self>, listener: &TcpListener) {
        for socket in listener.incoming().flatten() {
            let mut state = self.state();
            if state.stopped {
                return;
            }
            state.connections += 1;
            let (number, server) = (state.connections, self.clone());
            state.open.insert(number, socket.try_clone().unwrap());
            thread::spawn(move || {
                server.serve(Connection::new(socket));
                server.state().open.remove(&number);
            });
        }
    }

    fn serve(&self, mut connection: Connection) {
        while let Some(seen) = connection.read() {
            let sealer = Sealer::new(self.address.port(), &seen);
            let step = self.refuse_or_list(&seen).unwrap_or_else(|| self.call(&seen, sealer));
            let flavour = self.state().flavour;
            if connection.play(render::script(step, &seen, flavour, sealer)).is_err() {
                self.state().hangups += 1;
                return;
            }
        }
    }

    /// The answer to anything but a model call.
    fn refuse_or_list(&self, seen: &Seen) -> Option<Step> {
        let state = self.state();
        if state.key.as_deref().is_some_and(|key| seen.key() != Some(key)) {
            Some(error(401, "Incorrect API key provided"))
        } else if seen.method == "GET" && seen.route().ends_with("/models") && !state.lacks_model_list {
            Some(Step::status(200, r#"{"object":"list","data":[{"id":"scripted","object":"model"}]}"#))
        } else if seen.method != "POST" || seen.dialect().is_none() {
            Some(error(404, "no such route"))
        } else {
            (seen.raw == "{}").then(|| error(400, "model is required"))
        }
    }

    fn call(&self, seen: &Seen, sealer: Sealer) -> Step {
        let mut state = self.state();
        state.count += 1;
        if !state.forgetful {
            state.requests.push(seen.clone());
        }
        let sealer = if state.played_recording { sealer.lenient() } else { sealer };
        if let Err(violation) = rules::check(seen, state.flavour, sealer) {
            state.violations.push(violation.clone());
            return error(400, &violation);
        }
        let scripted = state.script.pop_front();
        drop(state);
        let step = scripted.unwrap_or_else(|| (self.answer)(seen));
        self.state().played_recording |= step.is_recording();
        step
    }
}

fn error(status: u16, message: &str) -> Step {
    Step::status(status, json!({"error": {"type": "invalid_request_error", "message": message}}).to_string())
}
