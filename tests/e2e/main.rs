//! The built binary, driven through its sockets and its command line against a scripted model.

mod access;
mod api;
mod audit;
mod backup;
mod cards;
mod chat;
mod cli;
mod commands;
mod compaction;
mod files;
mod jobs;
mod mcp;
#[path = "../support/mcp.rs"]
mod mcp_servers;
mod memories;
mod memos;
mod models;
#[path = "../support/netns.rs"]
mod netns;
mod open_edition;
mod outside;
mod plans;
mod prompts;
#[path = "../support/provider.rs"]
mod provider;
mod proxy;
mod recovery;
#[path = "../support/rig.rs"]
mod rig;
mod safe_mode;
mod sandbox;
mod service;
mod sign_in;
mod site;
mod skills;
mod subagents;
mod terminal;
mod undo;
mod web;

use provider::{Provider, Step};
use rig::*;
use serde_json::{Value, json};

/// A daemon with one socket open, and the model behind it. Fields drop in this order.
struct Chat {
    socket: Socket,
    daemon: Daemon,
    rig: Rig,
    provider: Provider,
}

impl Chat {
    fn new(steps: Vec<Step>) -> Self {
        Self::with(Provider::script(steps), |_| {})
    }

    fn with(provider: Provider, prepare: impl FnOnce(&mut Rig)) -> Self {
        let mut rig = Rig::new(&provider.url());
        prepare(&mut rig);
        let daemon = rig.serve();
        Self { socket: daemon.connect(), daemon, rig, provider }
    }

    /// Every write needs a card.
    fn cautious(steps: Vec<Step>) -> Self {
        Self::with(Provider::script(steps), |rig| _ = rig.set(json!({"approvals": "every_write"})))
    }

    /// `kill -9`, a new daemon, and the same conversation joined again.
    fn crash(&mut self) {
        self.daemon.signal(nix::sys::signal::Signal::SIGKILL);
        self.daemon = self.rig.serve();
        self.socket = self.daemon.join(&self.socket.conversation);
    }

    /// Has the model make one call, and returns the frames until the turn ends or shows a card.
    #[track_caller]
    fn attempt(&mut self, tool: &str, arguments: Value) -> Frames {
        self.provider.push(Step::call(tool, arguments));
        self.socket.say("Go on")
    }

    /// Has the model make a call that needs no card, and returns its result.
    #[track_caller]
    fn call(&mut self, tool: &str, arguments: Value) -> String {
        self.attempt(tool, arguments).answer();
        self.result()
    }

    fn memo(&self, arguments: &[&str]) -> Value {
        self.rig.run(&[&["memo"], arguments, &["--json"]].concat()).json()
    }

    #[track_caller]
    fn notification(&mut self) -> String {
        self.socket.until(&["notification"]).text("notification")
    }

    /// Runs a memo now, and returns the record of that run.
    #[track_caller]
    fn run_memo(&self, id: &str) -> Value {
        let runs = self.memo(&["history", id]).as_array().unwrap().len();
        self.memo(&["run", id]);
        let mut history = Value::Null;
        wait_until("the run ends", || {
            history = self.memo(&["history", id]);
            history.as_array().unwrap().len() > runs && history[0]["status"] != "running"
        });
        history[0].take()
    }

    /// The newest tool result that the model was given.
    fn result(&self) -> String {
        self.provider.last().results().pop().unwrap()
    }
}

fn shell(command: &str) -> Step {
    Step::call("run_command", json!({"command": command, "timeout": 600}))
}

fn write(path: &str, content: &str) -> Step {
    Step::call("write_file", json!({"path": path, "content": content}))
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_else(|| panic!("not a string: {value}"))
}
