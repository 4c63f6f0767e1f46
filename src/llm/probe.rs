//! A check of a server and key that spends no tokens.

use std::time::Duration;

use reqwest::{Method, StatusCode};

use super::attempt::{authorized, opening, refusal, send, silent};
use super::catalog::Candidate;
use super::error::{ErrorKind, Fault};
use super::stream::web_page;
use crate::net;
use crate::say;

const PATIENCE: Duration = Duration::from_secs(5);

pub async fn run(client: &net::Trusted, candidate: &Candidate) -> Result<(), Fault> {
    let late = || Err(silent(PATIENCE, say!("Check the network, and the profile's `api_url`.")));
    tokio::time::timeout(PATIENCE, list_models(client, candidate)).await.unwrap_or_else(|_| late())
}

async fn list_models(client: &net::Trusted, candidate: &Candidate) -> Result<(), Fault> {
    let get = authorized(client, candidate, Method::GET, &candidate.profile.probe_url()).await?;
    let mut response = send(get, candidate).await?;
    match response.status() {
        status if status.is_success() => {
            let body = opening(&mut response).await;
            if body.trim_start().starts_with('<') { Err(web_page(&body)) } else { Ok(()) }
        }
        StatusCode::NOT_FOUND | StatusCode::METHOD_NOT_ALLOWED | StatusCode::NOT_IMPLEMENTED => {
            post_nothing(client, candidate).await
        }
        _ => Err(refusal(response).await),
    }
}

/// For a server without a list of models: to call an empty request invalid, it must have taken the key.
async fn post_nothing(client: &net::Trusted, candidate: &Candidate) -> Result<(), Fault> {
    let post = authorized(client, candidate, Method::POST, &candidate.profile.endpoint).await?;
    let response = send(post.body("{}"), candidate).await?;
    if response.status().is_success() {
        return Ok(());
    }
    let fault = refusal(response).await;
    if fault.kind == ErrorKind::BadRequest { Ok(()) } else { Err(fault) }
}
