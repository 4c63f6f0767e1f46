//! Accepts connections, and sees that those which say nothing do not pile up.

use std::collections::HashMap;
use std::net::{IpAddr, SocketAddr};
use std::time::Duration;

use axum::extract::ConnectInfo;
use axum::{Extension, Router};
use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use hyper::server::conn::http1;
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use nix::sys::socket::{setsockopt, sockopt};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::{TcpListener, TcpStream};
use tokio::time::timeout;

use super::tls::Tls;

/// Marks a request that came over TLS.
#[derive(Clone, Copy)]
pub struct Secure;

/// The first byte of a TLS handshake.
const HELLO: u8 = 0x16;

/// Of connections that are not WebSockets: in all, and from one address.
const MOST_CONNECTIONS: usize = 512;
const MOST_FROM_ONE: usize = 300;

const HEADER_PATIENCE: Duration = Duration::from_secs(15);
const LARGEST_HEADER: usize = 16 << 10;

/// The kernel then notices a phone that has vanished, without waking us to ask.
const KEEPALIVE_SECONDS: u32 = 120;

pub async fn serve(listeners: Vec<TcpListener>, routes: Router, tls: Option<&Tls>) {
    let (mut connections, mut counts) = (FuturesUnordered::new(), HashMap::<IpAddr, usize>::new());
    loop {
        tokio::select! {
            accepted = accept(&listeners), if connections.len() < MOST_CONNECTIONS => match accepted {
                Ok((stream, peer)) if counts.get(&peer.ip()).is_none_or(|&count| count < MOST_FROM_ONE) => {
                    *counts.entry(peer.ip()).or_default() += 1;
                    connections.push(attend(stream, peer, routes.clone(), tls));
                }
                Ok(_) => {}
                // Out of descriptors, most likely. Trying again at once would only spin.
                Err(_) => tokio::time::sleep(Duration::from_millis(200)).await,
            },
            Some(address) = connections.next() => {
                counts.entry(address).and_modify(|count| *count -= 1);
                counts.retain(|_, count| *count > 0);
            }
        }
    }
}

async fn accept(listeners: &[TcpListener]) -> std::io::Result<(TcpStream, SocketAddr)> {
    futures_util::future::select_all(listeners.iter().map(|listener| Box::pin(listener.accept()))).await.0
}

/// Ends when the connection does, or becomes a WebSocket.
async fn attend(stream: TcpStream, peer: SocketAddr, routes: Router, tls: Option<&Tls>) -> IpAddr {
    // A connection works without these, and if it has closed already hyper will find that out.
    let _ = stream.set_nodelay(true);
    let _ = setsockopt(&stream, sockopt::KeepAlive, &true)
        .and_then(|()| setsockopt(&stream, sockopt::TcpKeepIdle, &KEEPALIVE_SECONDS));
    let routes = routes.layer(Extension(ConnectInfo(peer)));
    match tls {
        None => speak(stream, routes).await,
        // Boxed, so that a plain connection does not carry the room for a handshake.
        Some(tls) => Box::pin(speak_securely(stream, routes, tls)).await,
    }
    peer.ip()
}

/// People type addresses without `https://`, so plain HTTP on the same port is heard too, and sent on.
async fn speak_securely(stream: TcpStream, routes: Router, tls: &Tls) {
    let mut first = [0];
    match timeout(HEADER_PATIENCE, stream.peek(&mut first)).await {
        Ok(Ok(1)) if first == [HELLO] => {
            if let Ok(Ok(stream)) = timeout(HEADER_PATIENCE, tls.acceptor().accept(stream)).await {
                speak(stream, routes.layer(Extension(Secure))).await;
            }
        }
        Ok(Ok(1)) => speak(stream, routes).await,
        _ => {}
    }
}

trait Wire: AsyncRead + AsyncWrite + Unpin + Send {}
impl<T: AsyncRead + AsyncWrite + Unpin + Send> Wire for T {}

async fn speak(stream: impl Wire + 'static, routes: Router) {
    let mut http = http1::Builder::new();
    http.timer(TokioTimer::new()).header_read_timeout(HEADER_PATIENCE).max_buf_size(LARGEST_HEADER);
    // One type for both kinds of stream keeps one copy of hyper in the binary.
    let stream: Box<dyn Wire> = Box::new(stream);
    let _ = http.serve_connection(TokioIo::new(stream), TowerToHyperService::new(routes)).with_upgrades().await;
}
