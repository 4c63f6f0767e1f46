//! What a job asks to be granted, as people and models write it: `host:nas.local:5000`.

use super::{Scope, Script, mcp};
use crate::phrase::Phrase;
use crate::say;
use crate::text::visible_line;

/// The kinds of grant that are not a tool's name.
pub const HOST: &str = "host";
/// A host on this machine or its network.
pub const LAN: &str = "lan";
pub const FOLDER: &str = "folder";
pub const WRITE: &str = "write";
pub const SECRET: &str = "secret";
/// An exact command line, run with the network unguarded.
pub const COMMAND: &str = "command";
/// An exact command line, with the scripts that it names as they are now.
pub const SCRIPT: &str = "script";

/// Stands for all the hosts in `network.package_indexes`.
pub const PACKAGE_INDEXES: &str = "the package indexes";

#[derive(Debug, thiserror::Error)]
#[error(
    "cannot read the need `{0}`; write host:NAME, folder:/PATH, write:/PATH, secret:NAME, tool:NAME or command:LINE"
)]
pub struct UnreadableNeed(String);

impl Scope {
    pub fn of(kind: &str, pinned: impl Into<String>) -> Self {
        Self { tool: kind.to_owned(), pinned: Some(pinned.into()), scripts: Vec::new() }
    }

    /// Without its kind, a need is told by its shape.
    pub fn parse(need: &str) -> Result<Self, UnreadableNeed> {
        let need = need.trim();
        let is_word = |allowed: fn(char) -> bool| {
            !need.is_empty() && need.chars().all(|c| allowed(c) || c == '_' || c.is_ascii_digit())
        };
        let is_mcp = |name| crate::mcp::split_name(name).is_some_and(|(server, _)| !server.contains(['.', ':']));
        let (kind, value) = match need.split_once(':') {
            Some((kind @ (HOST | LAN | FOLDER | WRITE | SECRET | COMMAND | SCRIPT | mcp::TOOL | "tool"), value)) => {
                (kind, value.trim())
            }
            _ if need.contains(' ') => (COMMAND, need),
            _ if need.starts_with('/') => (FOLDER, need),
            _ if is_mcp(need) && !is_word(|c| c.is_ascii_uppercase()) => (mcp::TOOL, need),
            _ if is_word(|c| c.is_ascii_uppercase()) => (SECRET, need),
            _ if is_word(|c| c.is_ascii_lowercase()) => ("tool", need),
            _ => (HOST, need),
        };
        let scope = match kind {
            _ if value.is_empty() => None,
            "tool" if is_mcp(value) => Some(Self::of(mcp::TOOL, value)),
            "tool" => Some(Self { tool: value.to_owned(), pinned: None, scripts: Vec::new() }),
            HOST if value == PACKAGE_INDEXES => Some(Self::of(HOST, value)),
            HOST | LAN => host(value).map(|host| {
                let is_lan = kind == LAN
                    || url::Url::parse(&format!("http://{host}")).is_ok_and(|url| crate::net::is_local(&url));
                Self::of(if is_lan { LAN } else { HOST }, host)
            }),
            FOLDER | WRITE if !value.starts_with('/') => None,
            _ => Some(Self::of(kind, value)),
        };
        scope.ok_or_else(|| UnreadableNeed(visible_line(need, 100)))
    }

    /// The need that would cover this scope.
    pub fn as_need(&self) -> String {
        match (self.tool.as_str(), &self.pinned) {
            (HOST | LAN | FOLDER | WRITE | SECRET | COMMAND | SCRIPT | mcp::TOOL, Some(value)) => {
                format!("{}:{value}", self.tool)
            }
            (tool, _) => format!("tool:{tool}"),
        }
    }

    pub fn is_connection(&self) -> bool {
        matches!(self.tool.as_str(), HOST | LAN)
    }

    pub fn describe(&self) -> Phrase {
        let value = match self.pinned.as_deref().unwrap_or_default() {
            PACKAGE_INDEXES if self.tool == HOST => say!("the package indexes"),
            value => visible_line(value, 4000).into(),
        };
        let unchanged = |script: &Script| say!(", while {path} is unchanged", path = visible_line(&script.path, 200));
        let scripts = Phrase::join(self.scripts.iter().map(unchanged), "");
        match self.tool.as_str() {
            tool if self.pinned.is_none() => say!("every {tool} call", tool),
            HOST => say!("connections to {value}", value),
            LAN => say!("connections to {value}, on the local network", value),
            FOLDER => say!("reading {value}", value),
            WRITE => say!("writing {value}, beyond undo", value),
            SECRET => say!("the secret {value}, in its commands' environment", value),
            COMMAND => say!("exactly `{value}` with direct network", value).then(scripts),
            SCRIPT => say!("exactly `{value}`", value).then(scripts),
            mcp::TOOL => say!("every {value} call, while its description is unchanged", value),
            mcp::READ_ONLY => {
                say!(
                    "{count} read-only tool[s] of {value}, each while its description is unchanged",
                    count = self.scripts.len(),
                    value
                )
            }
            mcp::COMFORT => say!("the lights, fans and media of {value}", value),
            tool => say!("{tool} for exactly `{value}`", tool, value),
        }
    }

    pub fn covers(&self, other: &Scope) -> bool {
        let (Some(value), Some(wanted)) = (&self.pinned, &other.pinned) else {
            // No tool's name covers direct network.
            return self.pinned.is_none()
                && (self.tool == other.tool || self.tool == "run_command" && other.tool == SCRIPT);
        };
        match (self.tool.as_str(), other.tool.as_str()) {
            // A host without a port stands for its web ports.
            (HOST | LAN, HOST) | (LAN, LAN) => {
                value == wanted || [80, 443].iter().any(|port| format!("{value}:{port}") == *wanted)
            }
            (mcp::TOOL | mcp::COMFORT, mcp::TOOL) => {
                other.scripts.first().is_some_and(|tool| self.scripts.contains(tool))
            }
            (own, asked) => {
                (own == asked || own == COMMAND && asked == SCRIPT) && value == wanted && self.scripts == other.scripts
            }
        }
    }
}

/// `name` or `name:port`, as a URL would spell it.
fn host(text: &str) -> Option<String> {
    let url =
        url::Url::parse(&if text.contains("://") { text.to_owned() } else { format!("unnamed://{text}") }).ok()?;
    let name = url::Host::parse(url.host_str()?.trim_end_matches('.')).ok()?;
    Some(url.port().map_or(name.to_string(), |port| format!("{name}:{port}")))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn needs_are_read_with_or_without_their_kind() {
        for (need, expected) in [
            ("API.Example.com", "host:api.example.com"),
            ("https://example.com/feed", "host:example.com"),
            ("host: nas.local:5000", "lan:nas.local:5000"),
            ("/mnt/photos", "folder:/mnt/photos"),
            ("NAS_TOKEN", "secret:NAS_TOKEN"),
            ("delete_file", "tool:delete_file"),
            ("tool:home__intent__HassTurnOn", "mcp:home__intent__HassTurnOn"),
            ("ssh nas df -h", "command:ssh nas df -h"),
        ] {
            assert_eq!(Scope::parse(need).unwrap().as_need(), expected);
        }
        assert!(["", "folder:photos", "secret:", "host:a b"].iter().all(|need| Scope::parse(need).is_err()));
    }

    #[test]
    fn a_grant_covers_no_more_than_it_says() {
        let covers = |grant: &str, wanted: &str| Scope::parse(grant).unwrap().covers(&Scope::parse(wanted).unwrap());
        assert!(covers("example.com", "example.com:443") && covers("command:a b", "script:a b"));
        assert!(!covers("example.com", "example.com:22") && !covers("example.com", "a.example.com:443"));
        assert!(!covers("script:a b", "command:a b") && !covers("run_command", "command:a b"));
    }
}
