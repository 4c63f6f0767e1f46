//! The HTTP proxy through which commands reach the guard.

use std::convert::Infallible;
use std::sync::Mutex;
use std::time::Duration;

use bytes::Bytes;
use futures_util::stream::{FuturesUnordered, StreamExt};
use http_body_util::{Either, Full};
use hyper::body::Incoming;
use hyper::header::{CONNECTION, CONTENT_LENGTH, CONTENT_TYPE, HeaderMap, HeaderValue, TRANSFER_ENCODING};
use hyper::service::service_fn;
use hyper::upgrade::OnUpgrade;
use hyper::{Method, Request, Response, StatusCode, Version};
use hyper_util::rt::{TokioIo, TokioTimer};
use tokio::net::{TcpListener, TcpStream};
use url::Url;

use super::budget::Budget;
use super::exchange::{self, BUFFER, Reply};
use super::{Consent, Egress, EgressError, Target};
use crate::lock;

/// Further ones wait in the listener's backlog.
const MOST_CONNECTIONS: usize = 64;
/// To resolve and connect. A transfer is bounded by its command's own time limit.
const PATIENCE: Duration = Duration::from_secs(30);
/// An idle client gives up its place after this.
const IDLE: Duration = Duration::from_secs(15);
const AFTER_FAILED_ACCEPT: Duration = Duration::from_millis(100);
const HOP_BY_HOP: [&str; 8] = [
    "connection",
    "keep-alive",
    "proxy-authenticate",
    "proxy-authorization",
    "proxy-connection",
    "te",
    "transfer-encoding",
    "upgrade",
];

type Answer = Response<Either<Reply, Full<Bytes>>>;

impl Egress {
    /// Serves CONNECT and absolute-form requests until dropped. Each request passes the guard and
    /// gets a connection of its own. A refusal is a 403, and is also told to `refused`, as curl
    /// hides the body of a refused CONNECT.
    pub async fn proxy(
        &self,
        listener: TcpListener,
        consent: &dyn Consent,
        refused: &(dyn Fn(&EgressError) + Sync),
    ) -> Infallible {
        let mut clients = FuturesUnordered::new();
        loop {
            tokio::select! {
                stream = accept(&listener), if clients.len() < MOST_CONNECTIONS => {
                    clients.push(Client { egress: self, consent, refused, tunnel: Mutex::default() }.serve(stream));
                }
                Some(()) = clients.next() => {}
            }
        }
    }
}

async fn accept(listener: &TcpListener) -> TcpStream {
    loop {
        match listener.accept().await {
            Ok((stream, _)) => return stream,
            // Out of descriptors, most likely: trying again at once would spin.
            Err(_) => tokio::time::sleep(AFTER_FAILED_ACCEPT).await,
        }
    }
}

/// One connection from a command.
struct Client<'a> {
    egress: &'a Egress,
    consent: &'a dyn Consent,
    refused: &'a (dyn Fn(&EgressError) + Sync),
    /// Left by a CONNECT, for when HTTP has let go of the connection.
    tunnel: Mutex<Option<(OnUpgrade, TcpStream)>>,
}

impl Client<'_> {
    /// A broken connection is the command's to report, so errors end here.
    async fn serve(self, stream: TcpStream) {
        let _ = stream.set_nodelay(true);
        let _ = hyper::server::conn::http1::Builder::new()
            .max_buf_size(BUFFER)
            .timer(TokioTimer::new())
            .header_read_timeout(IDLE)
            .preserve_header_case(true)
            .serve_connection(TokioIo::new(stream), service_fn(|request| Box::pin(self.answer(request))))
            .with_upgrades()
            .await;
        let Some((upgrade, mut server)) = lock(&self.tunnel).take() else { return };
        if let Ok(client) = upgrade.await {
            let _ = tokio::io::copy_bidirectional(&mut TokioIo::new(client), &mut server).await;
        }
    }

    async fn answer(&self, request: Request<Incoming>) -> Result<Answer, Infallible> {
        let is_connect = request.method() == Method::CONNECT;
        let outcome = if is_connect { self.open_tunnel(request).await } else { self.forward(request).await };
        Ok(outcome.unwrap_or_else(|error| self.failure(&error)))
    }

    async fn open_tunnel(&self, request: Request<Incoming>) -> Result<Answer, EgressError> {
        let uri = request.uri();
        let (host, port) = uri.host().zip(uri.port_u16()).ok_or(EgressError::Invalid("host:port of the CONNECT"))?;
        let server = self.connect(Target::new(host, port)?).await?;
        *lock(&self.tunnel) = Some((hyper::upgrade::on(request), server));
        Ok(Response::new(Either::Right(Full::default())))
    }

    async fn forward(&self, mut request: Request<Incoming>) -> Result<Answer, EgressError> {
        let url = Url::parse(&request.uri().to_string()).map_err(|_| EgressError::Invalid("absolute URL"))?;
        let server = self.connect(Target::of(&url)?).await?;
        *request.uri_mut() = request.uri().path_and_query().cloned().map(Into::into).unwrap_or_default();
        drop_hop_by_hop(request.headers_mut());
        let mut response = exchange::send(server, &url, request).await?;
        drop_hop_by_hop(response.headers_mut());
        *response.version_mut() = Version::HTTP_11;
        Ok(response.map(Either::Left))
    }

    async fn connect(&self, target: Target) -> Result<TcpStream, EgressError> {
        self.egress.connect(&target, None, self.consent, &mut Budget::new(PATIENCE)).await
    }

    fn failure(&self, error: &EgressError) -> Answer {
        let mut answer = Response::new(Either::Right(format!("aibox: {error}\n").into()));
        *answer.status_mut() = match error {
            _ if error.is_refusal() => {
                (self.refused)(error);
                StatusCode::FORBIDDEN
            }
            EgressError::Invalid(_) => StatusCode::BAD_REQUEST,
            EgressError::TimedOut(_) => StatusCode::GATEWAY_TIMEOUT,
            _ => StatusCode::BAD_GATEWAY,
        };
        answer.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static("text/plain; charset=utf-8"));
        answer
    }
}

fn drop_hop_by_hop(headers: &mut HeaderMap) {
    // The body is framed anew, and a length beside chunks was never its true one.
    if headers.contains_key(TRANSFER_ENCODING) {
        headers.remove(CONTENT_LENGTH);
    }
    let listed: Vec<_> = headers.get_all(CONNECTION).iter().filter_map(|value| value.to_str().ok()).collect();
    for name in listed.join(",").split(',').map(str::trim).chain(HOP_BY_HOP) {
        headers.remove(name);
    }
}
