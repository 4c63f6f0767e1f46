//! A backup as a download, and a restore as an upload. The open edition has neither route.

use std::time::Duration;

use axum::body::Body;
use axum::extract::State;
use axum::http::StatusCode;
use axum::http::header::{CONTENT_DISPOSITION, CONTENT_TYPE};
use axum::response::{IntoResponse, Response};
use futures_util::{StreamExt, stream};

use super::Shared;
use super::access::SignedIn;
use super::api::{Refusal, respond};
use crate::clock;

/// A restart closes every connection, the one that waits for the result too.
const BEFORE_RESTART: Duration = Duration::from_millis(500);

pub async fn download(State(web): Shared, SignedIn(visitor): SignedIn) -> Response {
    let (mut pieces, outcome) = web.app.download_backup(visitor.person);
    let Some(first) = pieces.recv().await else {
        return respond(StatusCode::UNPROCESSABLE_ENTITY, &outcome.await.unwrap_or_default());
    };
    // An error breaks the connection, so that no browser keeps half an archive as a whole one.
    let failure = stream::once(outcome).filter_map(async |done| {
        (!done.is_ok_and(|done| done.status == 0)).then(|| Err(std::io::Error::other("the backup failed")))
    });
    let rest = stream::poll_fn(move |context| pieces.poll_recv(context));
    let body = Body::from_stream(stream::iter([first]).chain(rest).map(Ok).chain(failure));
    let day = clock::day(clock::now(), &web.app.agent.config().zone());
    let name = format!("attachment; filename=aibox-{day}.tar.gz");
    ([(CONTENT_TYPE, "application/gzip".to_owned()), (CONTENT_DISPOSITION, name)], body).into_response()
}

pub async fn restore(State(web): Shared, SignedIn(visitor): SignedIn, body: Body) -> Result<Response, Refusal> {
    let app = web.app.clone();
    let pieces = stream::unfold(body.into_data_stream(), async |mut body| Some((body.next().await?.ok()?, body)));
    let restore = async move {
        let done = app.restore(visitor.person, pieces).await;
        app.clone().agent.tasks.spawn(async move {
            tokio::time::sleep(BEFORE_RESTART).await;
            app.restart_if_restoring();
        });
        done
    };
    let done = web.finish(restore).await?;
    Ok(respond(if done.status == 0 { StatusCode::OK } else { StatusCode::UNPROCESSABLE_ENTITY }, &done))
}
