//! MCP servers for the tests: real ones, and one that follows a plan.

// Each binary that includes this uses a different part of it.
#![allow(dead_code)]

use std::fs;
use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};

use serde_json::{Value, json};

pub const EVERYTHING: &str = "node_modules/@modelcontextprotocol/server-everything/dist";

/// A file of the servers that `scripts/mcp-servers/install` has put in the cache.
pub fn installed(file: &str) -> Option<PathBuf> {
    // The scripts set it, and under them nothing may be skipped.
    if let Some(cache) = std::env::var_os("AIBOX_CACHE") {
        return Some(Path::new(&cache).join("mcp-servers").join(file));
    }
    let path = std::env::home_dir()?.join(".cache/aibox/mcp-servers").join(file);
    if !path.exists() {
        super::rig::skip("a test with a real MCP server, which scripts/mcp-servers/install installs");
    }
    path.exists().then_some(path)
}

pub fn fixture(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/support/mcp").join(name)
}

/// A server on loopback, which ends with this value.
pub struct Listening {
    child: Child,
    pub url: String,
}

impl Listening {
    /// `command` prints its port first.
    pub fn start(command: &mut Command) -> Self {
        let mut child = command.stdin(Stdio::null()).stdout(Stdio::piped()).spawn().unwrap();
        let mut port = String::new();
        BufReader::new(child.stdout.as_mut().unwrap()).read_line(&mut port).unwrap();
        Self { child, url: format!("http://127.0.0.1:{}/mcp", port.trim().parse::<u16>().unwrap()) }
    }
}

impl Drop for Listening {
    fn drop(&mut self) {
        let _ = (self.child.kill(), self.child.wait());
    }
}

pub fn tool(name: &str, description: &str) -> Value {
    let schema = json!({"type": "object", "properties": {"sleep": {"type": "number"}, "domain": {"type": "array"}}});
    json!({"name": name, "description": description, "inputSchema": schema})
}

pub fn read_only(mut tool: Value) -> Value {
    tool["annotations"] = json!({"readOnlyHint": true});
    tool
}

pub struct Scripted {
    pub folder: tempfile::TempDir,
    /// A copy, since the repository may be one that only root can read.
    pub script: tempfile::NamedTempFile,
    plan: Value,
}

impl Scripted {
    /// With one tool, `act`, unless `plan` has others.
    pub fn new(plan: Value) -> Self {
        let script = tempfile::NamedTempFile::new().unwrap();
        fs::copy(fixture("scripted.py"), &script).unwrap();
        let mut scripted =
            Self { script, folder: tempfile::tempdir().unwrap(), plan: json!({"tools": [tool("act", "Acts")]}) };
        scripted.change(plan);
        scripted
    }

    pub fn change(&mut self, plan: Value) {
        self.plan.as_object_mut().unwrap().extend(plan.as_object().unwrap().clone());
        fs::write(self.folder.path().join("plan.json"), self.plan.to_string()).unwrap();
    }

    /// Its entry in `mcpServers`, with `more` settings.
    pub fn program(&self, mut more: Value) -> Value {
        more["command"] = json!("python3");
        more["args"] = json!([self.script.path(), self.folder.path()]);
        more["write"] = json!([self.folder.path()]);
        more
    }

    pub fn listen(&self) -> Listening {
        Listening::start(Command::new("python3").arg(self.script.path()).arg(self.folder.path()).arg("http"))
    }

    pub fn log(&self) -> Vec<Value> {
        let log = fs::read_to_string(self.folder.path().join("log")).unwrap_or_default();
        log.lines().filter_map(|line| serde_json::from_str(line).ok()).collect()
    }

    /// How many such messages it has had. `started` counts its starts.
    pub fn count(&self, method: &str) -> usize {
        self.log().iter().filter(|message| message["method"] == method).count()
    }

    /// The processes that run it now.
    pub fn processes(&self) -> Vec<i32> {
        let ending = format!("{}\0", self.folder.path().display());
        let runs_it = |entry: &fs::DirEntry| {
            fs::read(entry.path().join("cmdline")).is_ok_and(|line| line.ends_with(ending.as_bytes()))
        };
        let all = fs::read_dir("/proc").unwrap().flatten();
        all.filter(runs_it).filter_map(|entry| entry.file_name().to_str()?.parse().ok()).collect()
    }
}
