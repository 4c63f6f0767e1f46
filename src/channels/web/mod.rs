//! The page and its WebSocket, on one port.

mod access;
mod listen;
mod socket;

use std::net::SocketAddr;
use std::sync::Arc;

use axum::Router;
use axum::extract::ws::WebSocketUpgrade;
use axum::extract::ws::rejection::WebSocketUpgradeRejection;
use axum::extract::{ConnectInfo, Request, State};
use axum::http::header::{
    CACHE_CONTROL, CONTENT_SECURITY_POLICY, CONTENT_TYPE, LOCATION, REFERRER_POLICY, SET_COOKIE, X_CONTENT_TYPE_OPTIONS,
};
use axum::http::{HeaderMap, HeaderValue, StatusCode, Uri};
use axum::middleware::{self, Next};
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use tokio::net::TcpListener;
use tokio::sync::Semaphore;

use crate::app::{App, Client};
use crate::say;

const MOST_SOCKETS: usize = 256;

const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; img-src data:; \
    base-uri 'none'; form-action 'none'; frame-ancestors 'none'";

const SIGN_IN: &str = "This page needs its token. Run `aibox pair` on the box, and open the link that it prints.\n";

struct Web {
    app: Arc<App>,
    sockets: Arc<Semaphore>,
}

type Shared = State<Arc<Web>>;
type Peer = ConnectInfo<SocketAddr>;

/// Serves until aibox stops.
pub async fn serve(app: Arc<App>, listener: TcpListener) {
    let stopping = app.agent.stopping.clone();
    let web = Arc::new(Web { app, sockets: Arc::new(Semaphore::new(MOST_SOCKETS)) });
    let file =
        |kind: &'static str, content: &'static str| get(move || async move { ([(CONTENT_TYPE, kind)], content) });
    let routes = Router::new()
        .route("/", get(enter))
        .route("/ws", get(enter))
        .route("/healthz", get(|| async { "ok\n" }))
        .route("/chat.js", file("text/javascript; charset=utf-8", include_str!("page/chat.js")))
        .route("/view.js", file("text/javascript; charset=utf-8", include_str!("page/view.js")))
        .route("/style.css", file("text/css; charset=utf-8", include_str!("page/style.css")))
        .layer(middleware::from_fn_with_state(web.clone(), guard))
        .with_state(web);
    stopping.run_until_cancelled(listen::serve(listener, routes)).await;
}

/// Keeps other sites out, whether they come by a script or by pointing their name at this box.
async fn guard(State(web): Shared, ConnectInfo(peer): Peer, request: Request, next: Next) -> Response {
    if let Err(foreign) = access::check_names(request.headers(), &web.app.agent.config().hosts) {
        web.app.refuse_login(say!("{why}, from {address}", why = foreign.to_string(), address = peer.ip())).await;
        return (
            StatusCode::FORBIDDEN,
            format!("Refused: {foreign}. If it is yours, add it to `hosts` in config.json.\n"),
        )
            .into_response();
    }
    let mut response = next.run(request).await;
    let headers = [
        (CONTENT_SECURITY_POLICY, POLICY),
        (X_CONTENT_TYPE_OPTIONS, "nosniff"),
        (REFERRER_POLICY, "same-origin"),
        (CACHE_CONTROL, "no-cache"),
    ];
    response.headers_mut().extend(headers.map(|(name, value)| (name, HeaderValue::from_static(value))));
    response
}

async fn enter(
    State(web): Shared,
    ConnectInfo(peer): Peer,
    uri: Uri,
    headers: HeaderMap,
    upgrade: Result<WebSocketUpgrade, WebSocketUpgradeRejection>,
) -> Response {
    let offered = access::tokens(&headers, &uri);
    web.app.wait_to_sign_in().await;
    let person = web.app.authenticate(&offered);
    if person.is_none() && (upgrade.is_ok() || !offered.is_empty()) {
        web.app.refuse_login(say!("a wrong or missing token, from {address}", address = peer.ip())).await;
    }
    match (upgrade, person) {
        (Ok(upgrade), None) => socket::refuse(upgrade, socket::UNAUTHORISED),
        (Ok(upgrade), Some(person)) => match web.sockets.clone().try_acquire_owned() {
            Ok(place) => {
                let client = Client {
                    person,
                    conversation: access::query(&uri, "conversation"),
                    profile: None,
                    is_remote: true,
                };
                socket::accept(upgrade, web.app.clone(), client, place)
            }
            Err(_) => socket::refuse(upgrade, socket::FULL),
        },
        (Err(_), None) => (StatusCode::UNAUTHORIZED, SIGN_IN).into_response(),
        (Err(_), Some(_)) => page(&web.app, &uri),
    }
}

/// A token in the link becomes a cookie, and leaves the address bar.
fn page(app: &App, uri: &Uri) -> Response {
    match access::query(uri, "token").filter(|token| app.authenticate(std::slice::from_ref(token)).is_some()) {
        Some(token) => {
            (StatusCode::SEE_OTHER, [(LOCATION, "./".to_owned()), (SET_COOKIE, access::cookie(&token))]).into_response()
        }
        None => ([(CONTENT_TYPE, "text/html; charset=utf-8")], include_str!("page/index.html")).into_response(),
    }
}
