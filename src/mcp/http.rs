//! A server at a URL, over Streamable HTTP: each message is a POST, answered with JSON or with events.

use std::num::NonZeroUsize;
use std::sync::{Arc, OnceLock};

use base64::prelude::{BASE64_STANDARD, Engine};
use reqwest::header::{ACCEPT, CONTENT_TYPE, HeaderMap, HeaderName, HeaderValue};
use reqwest::{Method, Response};
use rmcp::model::ProtocolVersion;
use serde_json::Value;
use sse_core::{SseDecoder, SseEvent};
use url::Url;

use super::message::{self, Answer, Incoming};
use super::{Given, McpError};
use crate::net::{Trusted, root_cause};
use crate::{say, text};

const SESSION: &str = "mcp-session-id";
const MOST_EVENT_BYTES: NonZeroUsize = NonZeroUsize::new(message::MOST_BYTES).unwrap();

pub struct Http {
    client: Arc<Trusted>,
    url: Url,
    headers: HeaderMap,
    /// Only older revisions have one.
    session: OnceLock<HeaderValue>,
}

impl Http {
    pub fn new(client: Arc<Trusted>, url: &Url, given: &Given) -> Result<Self, McpError> {
        let mut headers = HeaderMap::new();
        for (name, value) in given {
            let (name, mut value) = header(name, value).ok_or_else(|| {
                McpError::Setup(say!("the header {name} holds characters that HTTP cannot carry", name))
            })?;
            value.set_sensitive(true);
            headers.insert(name, value);
        }
        Ok(Self { client, url: url.clone(), headers, session: OnceLock::new() })
    }

    /// `schema` is that of the tool being called, if one is.
    pub async fn exchange(
        &self,
        id: u64,
        request: &Value,
        revision: Option<&ProtocolVersion>,
        schema: &Value,
    ) -> Answer {
        let mut headers = HeaderMap::new();
        if revision.is_some_and(|revision| !revision.has_initialize()) {
            headers.extend(mirror("mcp-method", &request["method"]));
            headers.extend(mirror("mcp-name", &request["params"]["name"]));
            mirror_arguments(schema, &request["params"]["arguments"], &mut headers);
        }
        let response = self.send(Method::POST, Some(request), revision, headers).await?;
        if let Some(session) = response.headers().get(SESSION).filter(|_| request["method"] == "initialize") {
            let _ = self.session.set(session.clone());
        }
        let kind = response.headers().get(CONTENT_TYPE).map(|kind| kind.as_bytes().to_ascii_lowercase());
        match kind.is_some_and(|kind| kind.starts_with(b"text/event-stream")) && response.status().is_success() {
            true => self.read_events(id, response, revision).await,
            false => read_body(response).await,
        }
    }

    pub async fn tell(&self, message: &Value, revision: Option<&ProtocolVersion>) {
        let _ = self.send(Method::POST, Some(message), revision, HeaderMap::new()).await;
    }

    pub async fn end_session(&self, revision: Option<&ProtocolVersion>) {
        if self.session.get().is_some() {
            let _ = self.send(Method::DELETE, None, revision, HeaderMap::new()).await;
        }
    }

    async fn send(
        &self,
        method: Method,
        message: Option<&Value>,
        revision: Option<&ProtocolVersion>,
        mut headers: HeaderMap,
    ) -> Result<Response, McpError> {
        headers.extend(self.headers.clone());
        headers.insert(ACCEPT, HeaderValue::from_static("application/json, text/event-stream"));
        headers.insert(CONTENT_TYPE, HeaderValue::from_static("application/json"));
        headers.extend(revision.and_then(|revision| header("mcp-protocol-version", revision.as_str())));
        headers.extend(self.session.get().map(|session| (HeaderName::from_static(SESSION), session.clone())));
        let request =
            self.client.request(method, &self.url).await.map_err(|error| McpError::Unreachable(error.to_string()))?;
        let sent = request.headers(headers).body(message.map(Value::to_string).unwrap_or_default()).send().await;
        sent.map_err(|error| if error.is_connect() { McpError::Unreachable(root_cause(&error)) } else { broken(error) })
    }

    async fn read_events(&self, id: u64, mut response: Response, revision: Option<&ProtocolVersion>) -> Answer {
        let mut decoder = SseDecoder::with_limit(MOST_EVENT_BYTES);
        while let Some(mut bytes) = response.chunk().await.map_err(broken)? {
            while let Some(event) = decoder.next(&mut bytes) {
                let SseEvent::Message(event) = event.map_err(|_| McpError::TooLarge)? else { continue };
                for message in message::read(event.data.as_bytes())? {
                    match message {
                        Incoming::Answer(answered, answer) if answered.is_none_or(|it| it == id) => return answer,
                        Incoming::Answer(..) => {}
                        Incoming::Asked(reply) => self.tell(&reply, revision).await,
                    }
                }
            }
        }
        Err(McpError::Garbled)
    }
}

async fn read_body(mut response: Response) -> Answer {
    let mut body = Vec::new();
    while let Some(bytes) = response.chunk().await.map_err(broken)? {
        if body.len() + bytes.len() > message::MOST_BYTES {
            return Err(McpError::TooLarge);
        }
        body.extend_from_slice(&bytes);
    }
    match (message::read(&body)?.pop(), response.status().as_u16()) {
        (Some(Incoming::Answer(_, answer)), 200..300 | 400) => answer,
        (_, 200..300) => Err(McpError::Garbled),
        (_, status) => Err(McpError::Status { status, body: text::clip(&String::from_utf8_lossy(&body), 300) }),
    }
}

fn broken(error: reqwest::Error) -> McpError {
    McpError::Broken(root_cause(&error.without_url()))
}

fn header(name: &str, value: &str) -> Option<(HeaderName, HeaderValue)> {
    Some((name.parse().ok()?, value.parse().ok()?))
}

/// Repeats a field of the body as a header, for gateways. What a header cannot hold as it is goes in Base64.
fn mirror(name: &str, value: &Value) -> Option<(HeaderName, HeaderValue)> {
    let text = match value {
        Value::String(text) => text.clone(),
        Value::Bool(_) | Value::Number(_) => value.to_string(),
        _ => return None,
    };
    let is_plain =
        text.bytes().all(|byte| matches!(byte, b' '..=b'~')) && text.trim() == text && !text.starts_with("=?");
    header(name, &if is_plain { text } else { format!("=?base64?{}?=", BASE64_STANDARD.encode(text)) })
}

/// A schema asks for an argument to be mirrored with `x-mcp-header`.
fn mirror_arguments(schema: &Value, arguments: &Value, headers: &mut HeaderMap) {
    for (name, property) in schema["properties"].as_object().into_iter().flatten() {
        let asked = property["x-mcp-header"].as_str();
        headers.extend(asked.and_then(|asked| mirror(&format!("mcp-param-{asked}"), &arguments[name])));
        mirror_arguments(property, &arguments[name], headers);
    }
}
