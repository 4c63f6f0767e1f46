//! The MCP client. A server is started when it is first needed, and stopped when idle.
//!
//! Its tools are listed afresh for each use. That request is harmless to repeat, so it is what finds a dead server and
//! reconnects, and a call never has to be sent twice. It also shows a changed description before the gate decides.
//!
//! `rmcp` gives the protocol's types. Its own client would add 1.1 MB to the binary.

mod catalog;
mod connection;
mod error;
mod home_assistant;
mod http;
mod message;
mod outcome;
mod program;
mod stdio;

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;

use futures_util::future::join_all;

pub use self::catalog::{Catalog, Grantable, RemoteTool};
use self::connection::{Connection, InUse};
pub use self::error::McpError;
pub use self::outcome::Outcome;
pub use self::stdio::ANY_PUBLIC_HOST;
use crate::config::{MCP_SEPARATOR, McpServer};
use crate::net::{Egress, Socks, Trusted};
use crate::sandbox::{Policy, Sandbox};
use crate::say;
use crate::secret::{ExposeSecret, Secrets};

/// The server and the tool in `SERVER__TOOL`.
pub fn split_name(name: &str) -> Option<(&str, &str)> {
    name.split_once(MCP_SEPARATOR)
}

/// What starting a server takes.
pub struct Surroundings<'a> {
    pub sandbox: &'a Sandbox,
    /// That of commands.
    pub policy: Policy,
    pub egress: Egress,
    pub secrets: &'a Secrets,
    pub is_own_secret: &'a (dyn Fn(&str) -> bool + Sync),
}

/// A program's variables, or a URL's headers, with their secrets filled in.
type Given = Vec<(String, String)>;

impl Surroundings<'_> {
    fn given_to(&self, server: &McpServer) -> Result<Given, McpError> {
        let token = server.token_env.iter().map(|name| ("Authorization", format!("Bearer ${{{name}}}")));
        let written = server.env.iter().chain(&server.headers).map(|(name, value)| (name.as_str(), value.clone()));
        written.chain(token).map(|(name, value)| Ok((name.to_owned(), self.fill(name, &value)?))).collect()
    }

    /// The `value` of the variable or header `name`, with each `${NAME}` replaced by that secret.
    fn fill(&self, name: &str, value: &str) -> Result<String, McpError> {
        if is_written_secret(name, value) {
            self.secrets.remember(&value.trim_start_matches("Bearer ").into());
        }
        let (mut filled, mut rest) = (String::new(), value);
        while let Some((before, (name, after))) = placeholder(rest) {
            if (self.is_own_secret)(name) {
                return Err(McpError::Setup(say!("{name} is one of aibox's own secrets, which no server gets", name)));
            }
            let missing = || McpError::Setup(say!("{name} is not set in keys.env", name));
            filled = filled + before + self.secrets.get(name).ok_or_else(missing)?.expose_secret();
            rest = after;
        }
        Ok(filled + rest)
    }
}

/// The text before the first `${NAME}`, the name, and the text after it.
fn placeholder(text: &str) -> Option<(&str, (&str, &str))> {
    let (before, rest) = text.split_once("${")?;
    Some((before, rest.split_once('}')?))
}

/// Whether a variable or header looks like a secret that was written out instead of named.
pub fn is_written_secret(name: &str, value: &str) -> bool {
    let name = name.to_ascii_lowercase();
    let last_word = name.rsplit(|c: char| !c.is_ascii_alphanumeric()).next().unwrap_or_default();
    let is_named = ["key", "token", "secret", "password", "authorization"].iter().any(|ending| name.ends_with(ending))
        || ["pass", "passwd", "passphrase", "pat", "cookie"].contains(&last_word);
    let is_evident = || value.contains("Bearer ") || url::Url::parse(value).is_ok_and(|url| url.password().is_some());
    !value.is_empty() && placeholder(value).is_none() && (is_named || is_evident())
}

pub struct Servers {
    /// Each server that is a program has its own folder in here.
    folder: PathBuf,
    client: Arc<Trusted>,
    /// Locked while one is replaced, so that no server ever has two process trees.
    connections: tokio::sync::Mutex<BTreeMap<String, Arc<Connection>>>,
}

impl Servers {
    pub fn new(folder: PathBuf) -> Self {
        Self { folder, client: Arc::default(), connections: Default::default() }
    }

    pub fn set_proxy(&self, socks: Option<Socks>) {
        self.client.set_proxy(socks);
    }

    /// Asks the server for its tools, starting it or connecting again if need be.
    pub async fn catalog(
        &self,
        name: &str,
        server: &McpServer,
        around: &Surroundings<'_>,
    ) -> Result<Catalog, McpError> {
        let (mut is_old, mut has_retried) = (false, false);
        loop {
            let (held, is_new) = self.connect(name, server, around).await?;
            let error = match held.0.in_time(Catalog::fetch(name, &held.0, is_old)).await {
                Ok(catalog) => return Ok(catalog),
                Err(error) => error,
            };
            let has_timed_out = matches!(error, McpError::TimedOut(_));
            // Someone else's call is cut short only by what ends it anyway, such as a lost session.
            if held.is_alone() || server.url.is_some() && !has_timed_out {
                held.0.close().await;
            }
            // A reload that has stopped it meanwhile must not be undone.
            let is_dropped = !self.connections.lock().await.contains_key(name);
            // Some older servers die of a method that they do not know.
            is_old = is_new && matches!(error, McpError::Ended { .. });
            if std::mem::replace(&mut has_retried, true) || has_timed_out || is_dropped || is_new && !is_old {
                return Err(error);
            }
        }
    }

    /// Also says whether the connection is a new one.
    async fn connect(
        &self,
        name: &str,
        server: &McpServer,
        around: &Surroundings<'_>,
    ) -> Result<(InUse, bool), McpError> {
        let (given, mut connections) = (around.given_to(server)?, self.connections.lock().await);
        match connections.get(name) {
            Some(known) if known.is_open() && known.server == *server && known.given == given => {
                return Ok((InUse::of(known), false));
            }
            Some(stale) => stale.close().await,
            None => {}
        }
        let connection = Connection::open(self.folder.join(name), server, given, &self.client, around).await?;
        connections.insert(name.to_owned(), connection.clone());
        Ok((InUse::of(&connection), true))
    }

    /// Stops each server for which `stays` does not hold, and waits until it is gone.
    pub async fn retain(&self, stays: &(dyn Fn(&str, &McpServer) -> bool + Sync)) {
        let mut connections = self.connections.lock().await;
        let leaving = connections.iter().filter(|(name, connection)| !stays(name, &connection.server));
        join_all(leaving.map(|(_, connection)| connection.close())).await;
        connections.retain(|name, connection| stays(name, &connection.server));
    }
}
