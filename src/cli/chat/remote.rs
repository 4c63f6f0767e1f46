//! A box elsewhere: its WebSocket and its HTTP calls, with the token or after signing in with the password.

use base64::Engine;
use futures_util::{SinkExt, StreamExt};
use reqwest::header::{CONNECTION, COOKIE, SET_COOKIE, UPGRADE};
use reqwest::{Method, RequestBuilder, Response, Upgraded};
use serde_json::json;
use tokio_tungstenite::WebSocketStream;
use tokio_tungstenite::tungstenite::Message;
use tokio_tungstenite::tungstenite::protocol::Role;
use url::Url;

use crate::cli::{CliError, terminal};
use crate::net::{Trusted, root_cause};
use crate::protocol::{Done, Event, Frame, Request};
use crate::secret::random_hex;

pub struct Remote {
    client: Trusted,
    page: Url,
    token: Option<String>,
    cookie: Option<String>,
}

pub struct Socket(WebSocketStream<Upgraded>);

impl Remote {
    /// The token is in the address or `AIBOX_TOKEN`. Without one, the password is asked for.
    pub async fn sign_in(mut page: Url) -> Result<Self, CliError> {
        let in_address = page.query_pairs().find(|(name, _)| name == "token").map(|(_, token)| token.into_owned());
        let token = in_address.or(std::env::var("AIBOX_TOKEN").ok());
        page.set_query(None);
        let mut remote = Self { client: Trusted::default(), page, token, cookie: None };
        if remote.token.is_none() {
            let password = terminal::read_unseen("Password: ").unwrap_or_default();
            let login =
                remote.begin(Method::POST, "api/login").await?.body(json!({ "password": password }).to_string());
            let response = remote.send(login).await?;
            let cookie = response.headers().get(SET_COOKIE).and_then(|cookie| cookie.to_str().ok()?.split(';').next());
            remote.cookie = cookie.map(str::to_owned);
        }
        Ok(remote)
    }

    /// A device that signed in for one chat does not stay on the list.
    pub async fn sign_out(&self) {
        if self.cookie.is_some() {
            let _ = self.request(&Request::SignOut { device: None }).await;
        }
    }

    pub async fn request(&self, request: &Request) -> Result<Done, CliError> {
        let post = self.begin(Method::POST, "api").await?.body(json!(request).to_string());
        let body = self.send(post).await?.bytes().await.map_err(|error| self.failure(root_cause(&error)))?;
        serde_json::from_slice(&body).map_err(|error| self.failure(error))
    }

    pub async fn open(&self, conversation: Option<&str>) -> Result<Socket, CliError> {
        let query = url::form_urlencoded::Serializer::new(String::new())
            .extend_pairs(conversation.map(|id| ("conversation", id)))
            .finish();
        let get = self.begin(Method::GET, &format!("ws?{query}")).await?;
        let key = base64::prelude::BASE64_STANDARD.encode(random_hex::<8>());
        let get = get.header(CONNECTION, "upgrade").header(UPGRADE, "websocket");
        let response = self.send(get.header("sec-websocket-version", "13").header("sec-websocket-key", key)).await?;
        let stream = response.upgrade().await.map_err(|error| self.failure(root_cause(&error)))?;
        Ok(Socket(WebSocketStream::from_raw_socket(stream, Role::Client, None).await))
    }

    async fn begin(&self, method: Method, path: &str) -> Result<RequestBuilder, CliError> {
        let url = self.page.join(path).map_err(|error| self.failure(error))?;
        let request = self.client.request(method, &url).await.map_err(|error| self.failure(error))?;
        Ok(match (&self.token, &self.cookie) {
            (Some(token), _) => request.bearer_auth(token),
            (None, Some(cookie)) => request.header(COOKIE, cookie),
            (None, None) => request,
        })
    }

    async fn send(&self, request: RequestBuilder) -> Result<Response, CliError> {
        let response = request.send().await.map_err(|error| self.failure(root_cause(&error)))?;
        let status = response.status();
        if status.is_success() || status.is_informational() {
            return Ok(response);
        }
        let done = serde_json::from_slice::<Done>(&response.bytes().await.unwrap_or_default());
        Err(self.failure(done.map_or(format!("it answered HTTP {status}"), |done| done.remark.to_string())))
    }

    fn failure(&self, why: impl ToString) -> CliError {
        CliError::Remote { address: self.page.origin().ascii_serialization(), why: why.to_string() }
    }
}

impl Socket {
    pub async fn send(&mut self, frame: &Frame) -> Result<(), CliError> {
        self.0.send(Message::text(json!(frame).to_string())).await.map_err(|_| CliError::HostGone)
    }

    pub async fn next(&mut self) -> Result<Event, CliError> {
        loop {
            // A newer box may send frames that this client does not know.
            if let Message::Text(text) = self.0.next().await.and_then(Result::ok).ok_or(CliError::HostGone)?
                && let Ok(event) = serde_json::from_str(&text)
            {
                return Ok(event);
            }
        }
    }
}
