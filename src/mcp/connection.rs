//! One server while it is in use: the revision that it speaks, its requests, and its end.

use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use rmcp::model::ProtocolVersion;
use serde_json::{Value, json};
use tokio::sync::{OnceCell, watch};
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use super::http::Http;
use super::message::{self, Answer};
use super::stdio::Stdio;
use super::{Given, McpError, Surroundings};
use crate::config::McpServer;
use crate::net::Trusted;

/// Some older servers ignore a method that they do not know.
const SILENCE: Duration = Duration::from_secs(3);

/// For a last message, which shutdown waits for.
const FAREWELL: Duration = Duration::from_secs(2);

enum Transport {
    Stdio(Arc<Stdio>),
    Http(Http),
}

pub struct Connection {
    pub server: McpServer,
    pub given: Given,
    transport: Transport,
    revision: OnceCell<ProtocolVersion>,
    next_id: AtomicU64,
    users: watch::Sender<usize>,
    stop: CancellationToken,
    tasks: TaskTracker,
}

/// Keeps a connection from counting as idle.
pub struct InUse(pub Arc<Connection>);

impl InUse {
    pub fn of(connection: &Arc<Connection>) -> Self {
        connection.users.send_modify(|users| *users += 1);
        Self(connection.clone())
    }

    pub fn is_alone(&self) -> bool {
        *self.0.users.borrow() == 1
    }
}

impl Drop for InUse {
    fn drop(&mut self) {
        self.0.users.send_modify(|users| *users -= 1);
    }
}

impl Connection {
    /// Starts the server's program, if it is one. Nothing is said to it yet.
    pub async fn open(
        folder: PathBuf,
        server: &McpServer,
        given: Given,
        client: &Arc<Trusted>,
        around: &Surroundings<'_>,
    ) -> Result<Arc<Self>, McpError> {
        let (stop, tasks) = (CancellationToken::new(), TaskTracker::new());
        let transport = match &server.url {
            Some(url) => Transport::Http(Http::new(client.clone(), url, &given)?),
            None => {
                let (stdio, process) = Stdio::start(folder, server, given.clone(), around, stop.clone()).await?;
                let stop_with_it = stop.clone().drop_guard();
                tasks.spawn(async move { drop((process.await, stop_with_it)) });
                Transport::Stdio(stdio)
            }
        };
        let connection = Arc::new(Self {
            server: server.clone(),
            given,
            transport,
            revision: OnceCell::new(),
            next_id: AtomicU64::new(1),
            users: watch::Sender::new(0),
            stop,
            tasks,
        });
        connection.tasks.spawn(connection.clone().end_when_idle());
        Ok(connection)
    }

    pub fn is_open(&self) -> bool {
        !self.stop.is_cancelled()
    }

    /// Returns once its processes are gone.
    pub async fn close(&self) {
        self.stop.cancel();
        self.tasks.close();
        self.tasks.wait().await;
    }

    async fn end_when_idle(self: Arc<Self>) {
        let (mut users, patience) = (self.users.subscribe(), Duration::from_secs_f64(self.server.idle_timeout));
        let idleness = async {
            while users.wait_for(|&users| users == 0).await.is_ok() && timeout(patience, users.changed()).await.is_ok()
            {
            }
        };
        self.stop.run_until_cancelled(idleness).await;
        self.stop.cancel();
        if let Transport::Http(http) = &self.transport {
            let _ = timeout(FAREWELL, http.end_session(self.revision.get())).await;
        }
    }

    /// Gives `work` the server's `timeout`.
    pub async fn in_time<T>(&self, work: impl Future<Output = Result<T, McpError>>) -> Result<T, McpError> {
        let seconds = self.server.timeout;
        timeout(Duration::from_secs_f64(seconds), work).await.unwrap_or(Err(McpError::TimedOut(seconds)))
    }

    /// Finds out, once, which revision it speaks. With `is_old`, the current one is not tried.
    pub async fn greet(&self, is_old: bool) -> Result<&ProtocolVersion, McpError> {
        self.revision.get_or_try_init(async || if is_old { self.initialize().await } else { self.probe().await }).await
    }

    async fn probe(&self) -> Result<ProtocolVersion, McpError> {
        let mut discovery = std::pin::pin!(self.discover());
        match timeout(SILENCE, &mut discovery).await {
            Ok(Err(McpError::Rejected(_) | McpError::Status { .. } | McpError::Garbled | McpError::Revision(_))) => {
                self.initialize().await
            }
            Ok(outcome) => outcome,
            // Or it was only slow to start. Then it has answered that by the time it turns this down.
            Err(_) => match self.initialize().await {
                Err(refusal) => timeout(SILENCE, discovery).await.ok().and_then(Result::ok).ok_or(refusal),
                accepted => accepted,
            },
        }
    }

    async fn discover(&self) -> Result<ProtocolVersion, McpError> {
        let current = ProtocolVersion::LATEST;
        let found = self.exchange(self.new_id(), "server/discover", json!({}), Some(&current), &Value::Null).await?;
        let offered = &found["supportedVersions"];
        let is_offered = offered.as_array().is_some_and(|all| all.iter().any(|one| one == current.as_str()));
        if is_offered { Ok(current) } else { Err(McpError::Revision(offered.to_string())) }
    }

    async fn initialize(&self) -> Result<ProtocolVersion, McpError> {
        let newest = ProtocolVersion::LATEST_WITH_INITIALIZE;
        let params = json!({ "protocolVersion": newest.as_str(), "capabilities": {}, "clientInfo": client_info() });
        let chosen = &self.exchange(self.new_id(), "initialize", params, None, &Value::Null).await?["protocolVersion"];
        let revision = ProtocolVersion::KNOWN_VERSIONS.iter().find(|known| chosen == known.as_str());
        let revision = revision.ok_or_else(|| McpError::Revision(chosen.to_string()))?;
        self.tell(&message::notification("notifications/initialized", json!({})), Some(revision)).await;
        Ok(revision.clone())
    }

    pub async fn list_tools(&self, cursor: Option<&str>) -> Answer {
        let params = cursor.map_or(json!({}), |cursor| json!({ "cursor": cursor }));
        self.exchange(self.new_id(), "tools/list", params, self.revision.get(), &Value::Null).await
    }

    /// Sends the call once, whatever becomes of it.
    pub async fn call(self: &Arc<Self>, params: Value, schema: &Value, cancel: &CancellationToken) -> Answer {
        if !self.is_open() {
            return Err(McpError::Setup(crate::say!("it stopped before the call was sent")));
        }
        let id = self.new_id();
        let call = self.in_time(self.exchange(id, "tools/call", params, self.revision.get(), schema));
        let answer = cancel.run_until_cancelled(call).await.unwrap_or(Err(McpError::Interrupted));
        // Over HTTP, the current revision takes the closed connection for this.
        let is_told = matches!(self.transport, Transport::Stdio(_))
            || self.revision.get().is_some_and(ProtocolVersion::has_initialize);
        if is_told && matches!(answer, Err(McpError::Interrupted | McpError::TimedOut(_))) {
            let (own, notice) =
                (self.clone(), message::notification("notifications/cancelled", json!({ "requestId": id })));
            self.tasks.spawn(async move { drop(timeout(FAREWELL, own.tell(&notice, own.revision.get())).await) });
        }
        answer
    }

    fn new_id(&self) -> u64 {
        self.next_id.fetch_add(1, Ordering::Relaxed)
    }

    async fn exchange(
        &self,
        id: u64,
        method: &str,
        mut params: Value,
        revision: Option<&ProtocolVersion>,
        schema: &Value,
    ) -> Answer {
        if let Some(revision) = revision.filter(|revision| !revision.has_initialize()) {
            params["_meta"] = json!({
                "io.modelcontextprotocol/protocolVersion": revision.as_str(),
                "io.modelcontextprotocol/clientInfo": client_info(),
                "io.modelcontextprotocol/clientCapabilities": {},
            });
        }
        let request = message::request(id, method, params);
        match &self.transport {
            Transport::Stdio(stdio) => stdio.exchange(id, &request).await,
            Transport::Http(http) => Box::pin(http.exchange(id, &request, revision, schema)).await,
        }
    }

    async fn tell(&self, message: &Value, revision: Option<&ProtocolVersion>) {
        match &self.transport {
            Transport::Stdio(stdio) => stdio.tell(message),
            Transport::Http(http) => http.tell(message, revision).await,
        }
    }
}

fn client_info() -> Value {
    json!({ "name": "aibox", "version": env!("CARGO_PKG_VERSION") })
}
