//! One exchange with one server, within its time limits.

use std::time::Duration;

use reqwest::header::{AUTHORIZATION, CONTENT_TYPE, HeaderValue};
use reqwest::{Method, RequestBuilder, Response};
use tokio::time::{Instant, timeout, timeout_at};
use url::Url;

use super::catalog::Candidate;
use super::draft::Draft;
use super::error::{Fault, duration};
use super::stream::Stream;
use super::{Message, Request, classify, dialect, estimate_tokens};
use crate::config::Dialect;
use crate::phrase::Phrase;
use crate::say;
use crate::secret::ExposeSecret;
use crate::{clock, net};

const MOST_ERROR_BYTES: usize = 32 << 10;
/// For the body that follows a failing status.
const ERROR_BODY: Duration = Duration::from_secs(1);
/// For the usage, or the error, that may follow a finished reply.
const AFTERWORD: Duration = Duration::from_secs(5);
/// For the end of the body after the last event. Only a body that was read to its end frees its connection.
const LAST_BYTES: Duration = Duration::from_millis(100);
/// A failure to connect that took longer is not worth sitting through again.
const QUICK_REFUSAL: Duration = Duration::from_secs(1);

/// Streams the reply into `draft`. `budget` is the time left for its first token.
pub async fn run(
    client: &net::Trusted,
    candidate: &Candidate,
    request: Request<'_>,
    budget: Duration,
    draft: &mut Draft<'_>,
) -> Result<(), Fault> {
    let profile = request.profile;
    if profile.preset.hides_overflow && surely_overflows(request) {
        return Err(Fault::overflow(Some(profile.context_tokens)));
    }
    let silence = |draft: &Draft| match draft.has_started() || profile.timeout <= budget {
        true => silent(profile.timeout, say!("Try again, or raise the profile's `timeout`.")),
        false => silent(budget, say!("Try again, or raise `timeout_budget`.")),
    };
    let mut deadline = Instant::now() + profile.timeout.min(budget);
    let (body, reader) = dialect::begin(request);
    let post = authorized(client, candidate, Method::POST, &profile.endpoint).await?.body(body);
    let mut response = timeout_at(deadline, send(post, candidate)).await.map_err(|_| silence(draft))??;
    if !response.status().is_success() {
        return Err(refusal(response).await);
    }

    let mut stream = Stream::new(reader);
    let broken = loop {
        let (size, was_finished) = (draft.size(), draft.stop.is_some());
        match timeout_at(deadline, response.chunk()).await {
            Ok(Ok(Some(bytes))) => stream.feed(bytes, draft)?,
            Ok(Ok(None)) => break None,
            Ok(Err(error)) => {
                break Some(Fault::transient(say!("had its reply cut off")).quoting(net::root_cause(&error)));
            }
            Err(_) => break Some(silence(draft)),
        }
        if draft.closed {
            let _ = timeout(LAST_BYTES, async { while let Ok(Some(_)) = response.chunk().await {} }).await;
            break None;
        } else if draft.size() > size || draft.stop.is_some() != was_finished {
            let patience = if draft.stop.is_some() { AFTERWORD.min(profile.timeout) } else { profile.timeout };
            deadline = Instant::now() + patience;
        }
        // A server that floods keep-alives never leaves the read waiting, so the timer alone would not fire.
        if Instant::now() >= deadline {
            break Some(silence(draft));
        }
    };
    match broken {
        Some(fault) if draft.stop.is_none() => Err(fault),
        _ => stream.end(draft),
    }
}

/// A request to `url`, which must be on the candidate's own server, with its key.
pub async fn authorized(
    client: &net::Trusted,
    Candidate { profile, key }: &Candidate,
    method: Method,
    url: &Url,
) -> Result<RequestBuilder, Fault> {
    let unsent = |error: &dyn std::error::Error| {
        Fault::transient(say!("could not make a request")).quoting(error.to_string()).without_retry()
    };
    let request = client.request(method, url).await.map_err(|error| unsent(&error))?;
    let request = request.header(CONTENT_TYPE, "application/json");
    let (request, name, scheme) = match profile.dialect {
        Dialect::Anthropic => (request.header("anthropic-version", "2023-06-01"), "x-api-key", ""),
        Dialect::Openai | Dialect::Responses => (request, AUTHORIZATION.as_str(), "Bearer "),
    };
    let Some(key) = key else { return Ok(request) };
    let mut value =
        HeaderValue::try_from(format!("{scheme}{}", key.expose_secret())).map_err(|error| unsent(&error))?;
    value.set_sensitive(true);
    Ok(request.header(name, value))
}

pub async fn send(request: RequestBuilder, candidate: &Candidate) -> Result<Response, Fault> {
    let start = Instant::now();
    request.send().await.map_err(|error| {
        let fault = Fault::transient(say!("cannot reach {server}", server = candidate.profile.origin()))
            .quoting(net::root_cause(&error))
            .advising(say!("Check the network, that the server is running, and the profile's `api_url`."));
        if error.is_connect() && start.elapsed() > QUICK_REFUSAL { fault.without_retry() } else { fault }
    })
}

/// What a response with a failing status means.
pub async fn refusal(mut response: Response) -> Fault {
    let body = opening(&mut response).await;
    classify::response(response.status().as_u16(), response.headers(), &body, clock::now())
}

/// The start of a body: as much as an error needs, and as comes promptly.
pub async fn opening(response: &mut Response) -> String {
    let mut body = Vec::new();
    let deadline = Instant::now() + ERROR_BODY;
    while body.len() < MOST_ERROR_BYTES
        && let Ok(Ok(Some(bytes))) = timeout_at(deadline, response.chunk()).await
    {
        body.extend_from_slice(&bytes[..bytes.len().min(MOST_ERROR_BYTES - body.len())]);
    }
    String::from_utf8_lossy(&body).into_owned()
}

pub fn silent(length: Duration, advice: Phrase) -> Fault {
    Fault::transient(say!("timed out after {length} without progress", length = duration(length)))
        .advising(advice)
        .without_retry()
}

/// The estimate errs high, so only a clear excess counts.
fn surely_overflows(request: Request<'_>) -> bool {
    let message = |message: &Message| match message {
        Message::User(text) => estimate_tokens(text),
        Message::Result(result) => estimate_tokens(&result.text),
        Message::Assistant(reply) => {
            estimate_tokens(&reply.text) + reply.calls.iter().map(|call| estimate_tokens(&call.arguments)).sum::<u64>()
        }
    };
    let tools = request.tools.iter().map(|tool| estimate_tokens(&tool.description) + estimate_tokens(&tool.schema));
    let tokens = estimate_tokens(request.system) + tools.chain(request.messages.iter().map(message)).sum::<u64>();
    tokens * 2 / 3 > u64::from(request.profile.context_tokens)
}
