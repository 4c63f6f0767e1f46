//! Tries a server before its profile is saved: which models it offers, and whether one answers.

use std::time::Duration;

use reqwest::Method;
use serde::Deserialize;

use super::attempt::{self, authorized, refusal, send, silent};
use super::catalog::Candidate;
use super::draft::Draft;
use super::error::Fault;
use super::{Event, Message, Request, ToolSpec};
use crate::{net, say};

const PATIENCE: Duration = Duration::from_secs(20);
const LARGEST_LIST: usize = 4 << 20;

#[derive(Deserialize)]
struct List {
    /// Ollama has `null` here until a model is pulled.
    data: Option<Vec<Listed>>,
}

#[derive(Deserialize)]
struct Listed {
    id: String,
}

/// Empty when the server keeps no list.
pub async fn offered(client: &net::Trusted, candidate: &Candidate) -> Result<Vec<String>, Fault> {
    let list = async {
        let get = authorized(client, candidate, Method::GET, &candidate.profile.models_url()).await?;
        let mut response = send(get, candidate).await?;
        match response.status().as_u16() {
            200..300 => {}
            404 | 405 | 501 => return Ok(Vec::new()),
            _ => return Err(refusal(response).await),
        }
        let mut body = Vec::new();
        while body.len() < LARGEST_LIST
            && let Ok(Some(bytes)) = response.chunk().await
        {
            body.extend(bytes);
        }
        let list: List =
            serde_json::from_slice(&body).map_err(|_| Fault::unreadable(&String::from_utf8_lossy(&body)))?;
        let mut names: Vec<String> = list.data.into_iter().flatten().map(|model| model.id).collect();
        names.sort();
        Ok(names)
    };
    let late = || Err(silent(PATIENCE, say!("Check the network, and the profile's `api_url`.")));
    tokio::time::timeout(PATIENCE, list).await.unwrap_or_else(|_| late())
}

/// The request has a tool, because a server that is not set up for tools says so only then.
pub async fn greeting(client: &net::Trusted, candidate: &Candidate) -> Result<String, Fault> {
    let (name, description) = ("get_current_time".into(), "The date and time.".into());
    let tools = [ToolSpec { name, description, schema: r#"{"type":"object","properties":{}}"#.into() }];
    let (profile, messages) = (&candidate.profile, [Message::User("Say hello in a few words.".into())]);
    let request =
        Request { profile, system: "You are aibox, a personal assistant.", tools: &tools, messages: &messages };
    let mut ignore = |_: Event<'_>| {};
    let mut draft = Draft::new(&mut ignore);
    attempt::run(client, candidate, request, profile.timeout, &mut draft).await?;
    Ok(draft.into_answer(request).reply.text)
}
