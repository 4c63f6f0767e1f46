//! One entry of `mcpServers`.

use std::collections::BTreeMap;
use std::path::PathBuf;

use serde::Deserialize;

use crate::phrase::Phrase;
use crate::protocol::Risk;
use crate::say;

/// Stands between a server's name and its tool's.
pub const MCP_SEPARATOR: &str = "__";

const LONGEST_NAME: usize = 32;
const DAY: f64 = 86_400.0;

#[derive(Debug, Clone, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct McpServer {
    /// What it is for, as the model is told.
    pub description: String,
    /// Other clients name the transport here. `command` or `url` says it already.
    #[serde(rename = "type")]
    transport: Option<String>,

    pub command: Option<String>,
    pub args: Vec<String>,
    /// In a value, here and in `headers`, `${NAME}` stands for that secret.
    pub env: BTreeMap<String, String>,
    /// Where it may connect, spelt as in `network.allow`. `*` is every public host.
    pub hosts: Vec<String>,
    pub read: Vec<PathBuf>,
    pub write: Vec<PathBuf>,
    pub memory_mib: Option<u32>,

    pub url: Option<url::Url>,
    pub token_env: Option<String>,
    pub headers: BTreeMap<String, String>,

    /// For the tools that `tools` leaves out.
    pub risk: Option<Risk>,
    pub tools: BTreeMap<String, Risk>,
    /// Seconds for a call, and for starting.
    pub timeout: f64,
    /// Seconds without a call, after which it is stopped.
    pub idle_timeout: f64,
}

impl Default for McpServer {
    fn default() -> Self {
        Self {
            description: String::new(),
            transport: None,
            command: None,
            args: Vec::new(),
            env: BTreeMap::new(),
            hosts: Vec::new(),
            read: Vec::new(),
            write: Vec::new(),
            memory_mib: None,
            url: None,
            token_env: None,
            headers: BTreeMap::new(),
            risk: None,
            tools: BTreeMap::new(),
            timeout: 120.0,
            idle_timeout: 300.0,
        }
    }
}

impl McpServer {
    /// Whether it is given the secret `variable`.
    pub fn names(&self, variable: &str) -> bool {
        let placeholder = format!("${{{variable}}}");
        self.token_env.as_deref() == Some(variable)
            || self.env.values().chain(self.headers.values()).any(|value| value.contains(&placeholder))
    }

    /// The first key that is wrong, and why. No key stands for the entry as a whole.
    pub(super) fn fault(&self, name: &str) -> Option<(Option<&'static str>, Phrase)> {
        let is_plain = |c: char| c.is_ascii_alphanumeric() || c == '_' || c == '-';
        let is_name = (1..=LONGEST_NAME).contains(&name.len())
            && name.chars().all(is_plain)
            && !name.contains(MCP_SEPARATOR)
            && !name.ends_with('_');
        if !is_name {
            return Some((None, say!("a server's name has up to 32 letters, digits and hyphens")));
        }
        if self.command.as_ref().is_some_and(|command| !command.trim().is_empty()) == self.url.is_some() {
            return Some((None, say!("a server has either `command` or `url`")));
        }
        self.key_fault().map(|(key, problem)| (Some(key), problem))
    }

    fn key_fault(&self) -> Option<(&'static str, Phrase)> {
        let first = |keys: &[(&'static str, bool)]| keys.iter().find(|(_, is_wrong)| *is_wrong).map(|(key, _)| *key);
        let is_variable =
            |name: &String| !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
        let is_relative = |folders: &[PathBuf]| folders.iter().any(|folder| !folder.is_absolute());
        let is_span = |seconds: f64| seconds > 0.0 && seconds <= DAY;
        let for_commands = [
            ("args", !self.args.is_empty()),
            ("env", !self.env.is_empty()),
            ("hosts", !self.hosts.is_empty()),
            ("read", !self.read.is_empty()),
            ("write", !self.write.is_empty()),
            ("memory_mib", self.memory_mib.is_some()),
        ];
        let for_urls = [("token_env", self.token_env.is_some()), ("headers", !self.headers.is_empty())];
        let url = self.url.as_ref();
        let faults = [
            (
                first(&[("type", self.transport.as_deref() == Some("sse"))]),
                say!("the old HTTP+SSE transport is not supported; use the server's Streamable HTTP address"),
            ),
            (
                first(if url.is_some() { &for_commands } else { &for_urls }),
                say!("does not apply to this kind of server"),
            ),
            (
                first(&[("url", url.is_some_and(|url| !matches!(url.scheme(), "http" | "https")))]),
                say!("must be a URL that starts with http:// or https://"),
            ),
            (
                first(&[("url", url.is_some_and(|url| url.password().is_some()))]),
                say!("must not hold a password; use `token_env`"),
            ),
            (
                first(&[
                    ("token_env", !self.token_env.iter().all(is_variable)),
                    ("env", !self.env.keys().all(is_variable)),
                ]),
                say!("must name a variable, such as HOME_TOKEN; the secret itself goes in keys.env"),
            ),
            (
                first(&[("read", is_relative(&self.read)), ("write", is_relative(&self.write))]),
                say!("each folder must start with /"),
            ),
            (
                first(&[("timeout", !is_span(self.timeout)), ("idle_timeout", !is_span(self.idle_timeout))]),
                say!("must be more than 0 seconds and at most a day"),
            ),
            (
                first(&[("memory_mib", self.memory_mib.is_some_and(|mib| mib < 16))]),
                say!("must be at least {least}", least = 16),
            ),
        ];
        faults.into_iter().find_map(|(key, problem)| Some((key?, problem)))
    }
}
