//! One HTTP request on a connection that is already open. Nothing is spawned.

use std::pin::{Pin, pin};
use std::sync::Arc;
use std::task::{Context, Poll};

use bytes::Bytes;
use futures_util::FutureExt;
use futures_util::future::{BoxFuture, Fuse};
use hyper::body::{Body, Frame, Incoming, SizeHint};
use hyper::header::{HOST, HeaderValue};
use hyper::{Request, Response};
use hyper_util::rt::TokioIo;
use rustls::pki_types::ServerName;
use tokio::net::TcpStream;
use tokio::sync::OnceCell;
use tokio_rustls::TlsConnector;
use tokio_util::either::Either;
use url::{Position, Url};

use super::{EgressError, NetError, Target, tls};

/// Bounds a message's headers too.
pub const BUFFER: usize = 64 * 1024;

/// A response's body, which drives its connection while it is read and closes it when dropped.
pub struct Reply {
    body: Incoming,
    connection: Fuse<BoxFuture<'static, ()>>,
}

impl Body for Reply {
    type Data = Bytes;
    type Error = hyper::Error;

    fn poll_frame(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Option<hyper::Result<Frame<Bytes>>>> {
        let _ = self.connection.poll_unpin(context);
        Pin::new(&mut self.body).poll_frame(context)
    }

    fn is_end_stream(&self) -> bool {
        self.body.is_end_stream()
    }

    fn size_hint(&self) -> SizeHint {
        self.body.size_hint()
    }
}

/// `url` decides on TLS and on the `Host` header, so a request cannot name a host that was not checked.
pub async fn send<B>(stream: TcpStream, url: &Url, mut request: Request<B>) -> Result<Response<Reply>, EgressError>
where
    B: Body<Data = Bytes, Error: std::error::Error + Send + Sync> + Send + 'static,
{
    let host = HeaderValue::from_str(&url[Position::BeforeHost..Position::AfterPort]);
    request.headers_mut().insert(HOST, host.map_err(|_| EgressError::Invalid("host"))?);
    let stream = match url.scheme() {
        "https" => Either::Left(secure(stream, Target::of(url)?).await?),
        _ => Either::Right(stream),
    };
    let (mut sender, connection) = hyper::client::conn::http1::Builder::new()
        .max_buf_size(BUFFER)
        .title_case_headers(true)
        .handshake(TokioIo::new(stream))
        .await?;
    // The connection's errors also reach the response or its body.
    let mut connection = connection.map(drop).boxed().fuse();
    let mut response = pin!(sender.send_request(request));
    let response = std::future::poll_fn(|context| {
        let _ = connection.poll_unpin(context);
        response.as_mut().poll(context)
    });
    Ok(response.await?.map(|body| Reply { body, connection }))
}

async fn secure(stream: TcpStream, target: Target) -> Result<tokio_rustls::client::TlsStream<TcpStream>, EgressError> {
    static CONNECTOR: OnceCell<TlsConnector> = OnceCell::const_new();
    let connector = CONNECTOR.get_or_try_init(connector).await.map_err(|error| EgressError::SetUp(error.into()))?;
    let name = ServerName::try_from(target.host.clone()).map_err(|_| EgressError::Invalid("host"))?;
    connector.connect(name, stream).await.map_err(|cause| EgressError::Tls { target, cause })
}

async fn connector() -> Result<TlsConnector, NetError> {
    Ok(Arc::new(tls::config(tokio::task::spawn_blocking(tls::roots).await?)?).into())
}
