//! HTTP calls: signing in, the app's requests, and files. Each answers with a `Done`.

use axum::body::Body;
use axum::extract::State;
use axum::http::header::{CONTENT_DISPOSITION, CONTENT_LENGTH, CONTENT_TYPE, SET_COOKIE};
use axum::http::{HeaderMap, StatusCode, Uri};
use axum::response::{IntoResponse, Response};
use bytes::Bytes;
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::json;

use super::access::{self, Caller, SignedIn};
use super::{Shared, Web};
use crate::app::{LARGEST_UPLOAD, SignInError, UploadError};
use crate::phrase::{Language, Say};
use crate::protocol::{Done, LARGEST_FRAME, Request};
use crate::store::off_thread;
use crate::{say, text};

/// For a body that anyone may send.
const LARGEST_SIGN_IN: usize = 2048;
const BODY_PATIENCE: std::time::Duration = std::time::Duration::from_secs(30);
const DOWNLOAD_PIECE: u64 = 128 << 10;

#[derive(Deserialize)]
struct Proof {
    #[serde(rename = "password", alias = "code")]
    secret: String,
}

pub fn respond(status: StatusCode, done: &Done) -> Response {
    (status, [(CONTENT_TYPE, "application/json")], json!(done).to_string()).into_response()
}

pub fn refuse(status: StatusCode, why: impl Say) -> Refusal {
    Refusal(status, Done::failed(why))
}

pub struct Refusal(StatusCode, Done);

impl IntoResponse for Refusal {
    fn into_response(self) -> Response {
        respond(self.0, &self.1)
    }
}

impl From<SignInError> for Refusal {
    fn from(error: SignInError) -> Self {
        let status = match error {
            SignInError::Wrong | SignInError::StaleCode => StatusCode::UNAUTHORIZED,
            SignInError::Unclaimable => StatusCode::FORBIDDEN,
            SignInError::TooManyTries => StatusCode::TOO_MANY_REQUESTS,
            SignInError::ShortPassword => StatusCode::BAD_REQUEST,
            SignInError::Store(_) => StatusCode::INTERNAL_SERVER_ERROR,
        };
        refuse(status, error)
    }
}

async fn read<T: DeserializeOwned>(body: Body, largest: usize) -> Result<T, Refusal> {
    let Ok(Ok(bytes)) = tokio::time::timeout(BODY_PATIENCE, axum::body::to_bytes(body, largest)).await else {
        let why = say!("the request is larger than {most} KiB, or did not arrive whole", most = largest >> 10);
        return Err(refuse(StatusCode::PAYLOAD_TOO_LARGE, why));
    };
    serde_json::from_slice(&bytes).map_err(|error| {
        refuse(
            StatusCode::BAD_REQUEST,
            say!("the request cannot be read: {why}", why = text::clip(&error.to_string(), 200)),
        )
    })
}

impl Web {
    /// Work that has begun is finished, even if its caller hangs up.
    pub(super) async fn finish<T: Send + 'static>(
        &self,
        work: impl Future<Output = T> + Send + 'static,
    ) -> Result<T, Refusal> {
        let finished = self.app.agent.tasks.spawn(Language::current().serve(work)).await;
        finished.map_err(|_| {
            refuse(StatusCode::INTERNAL_SERVER_ERROR, say!("aibox hit a bug of its own; its log has the details"))
        })
    }
}

/// What the page needs to know before anyone has signed in.
pub async fn state(State(web): Shared, Caller(visit): Caller) -> Result<Response, Refusal> {
    let (app, config) = (&web.app, web.app.agent.config());
    let is_signed_in = app.authenticate(&visit).await.is_some();
    let has_model = is_signed_in.then(|| !app.agent.models.profiles(&config).is_empty());
    let claim = app.claim_for(&visit, is_signed_in).await?;
    let state = json!({ "signed_in": is_signed_in, "claim": claim, "edition": config.edition, "has_model": has_model });
    Ok(respond(StatusCode::OK, &Done::new(true, "", state)))
}

/// Claims the box or signs in, and gives the device its cookie.
pub async fn sign_in(
    State(web): Shared,
    Caller(visit): Caller,
    uri: Uri,
    headers: HeaderMap,
    body: Body,
) -> Result<Response, Refusal> {
    let (app, Proof { secret }) = (web.app.clone(), read(body, LARGEST_SIGN_IN).await?);
    let admit = async move {
        match uri.path() {
            "/api/claim" => app.claim(&visit, secret).await,
            "/api/pair" => app.sign_in_by_code(&visit, &secret).await,
            _ => app.sign_in_by_password(&visit, secret).await,
        }
    };
    let cookie = access::cookie(&web.finish(admit).await??, &headers, &web);
    Ok(([(SET_COOKIE, cookie)], respond(StatusCode::OK, &Done::default())).into_response())
}

pub async fn request(State(web): Shared, SignedIn(visitor): SignedIn, body: Body) -> Result<Response, Refusal> {
    let (app, request): (_, Request) = (web.app.clone(), read(body, LARGEST_FRAME).await?);
    if !app.is_served_remotely(&request) {
        return Err(refuse(StatusCode::NOT_FOUND, say!("this cannot be done from here")));
    }
    let done = web.finish(async move { app.answer_remotely(&visitor, request).await }).await?;
    let has_failed = done.json.get("error").is_some();
    Ok(respond(if has_failed { StatusCode::UNPROCESSABLE_ENTITY } else { StatusCode::OK }, &done))
}

pub fn declared_size(headers: &HeaderMap) -> Option<u64> {
    headers.get(CONTENT_LENGTH)?.to_str().ok()?.parse().ok()
}

pub async fn upload(
    State(web): Shared,
    SignedIn(visitor): SignedIn,
    uri: Uri,
    headers: HeaderMap,
    body: Body,
) -> Result<Response, Refusal> {
    let (app, name) = (web.app.clone(), access::query(&uri, "name").unwrap_or_default());
    let stored = match declared_size(&headers) {
        Some(size) if size > LARGEST_UPLOAD => Err(UploadError::TooLarge),
        _ => web.finish(async move { app.upload(visitor.person, &name, body.into_data_stream()).await }).await?,
    };
    match stored {
        Ok(path) => Ok(respond(StatusCode::OK, &Done::new(true, &path, json!({ "path": path })))),
        Err(error @ UploadError::TooLarge) => Err(refuse(StatusCode::PAYLOAD_TOO_LARGE, error)),
        Err(error) => Err(refuse(StatusCode::UNPROCESSABLE_ENTITY, error)),
    }
}

pub async fn download(State(web): Shared, _: SignedIn, uri: Uri) -> Result<Response, Refusal> {
    let path = access::query(&uri, "path").unwrap_or_default();
    let file = web.app.download(&path).await.map_err(|error| refuse(StatusCode::NOT_FOUND, error))?;
    Ok(attachment(file, path.rsplit('/').next().unwrap_or_default()))
}

/// Whatever the file holds, a browser saves it and never shows it on this origin.
pub fn attachment(file: std::fs::File, name: &str) -> Response {
    let size = file.metadata().map_or(0, |about| about.len());
    let pieces = futures_util::stream::try_unfold(std::io::Read::take(file, size), |mut rest| {
        off_thread(move || {
            let mut piece = Vec::new();
            std::io::copy(&mut std::io::Read::take(&mut rest, DOWNLOAD_PIECE), &mut piece)?;
            Ok::<_, std::io::Error>((!piece.is_empty()).then(|| (Bytes::from(piece), rest)))
        })
    });
    let headers = [
        (CONTENT_TYPE, "application/octet-stream".to_owned()),
        (CONTENT_DISPOSITION, format!("attachment; filename*=UTF-8''{}", utf8_percent_encode(name, NON_ALPHANUMERIC))),
        (CONTENT_LENGTH, size.to_string()),
    ];
    (headers, Body::from_stream(pieces)).into_response()
}
