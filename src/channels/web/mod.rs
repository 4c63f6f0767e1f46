//! The page, its calls and its WebSocket.

mod access;
mod api;
mod assets;
mod backup;
mod listen;
mod socket;
mod tls;

use std::sync::Arc;

use axum::Router;
use axum::extract::ws::WebSocketUpgrade;
use axum::extract::ws::rejection::WebSocketUpgradeRejection;
use axum::extract::{Request, State};
use axum::http::header::{
    ACCEPT_LANGUAGE, CACHE_CONTROL, CONTENT_SECURITY_POLICY, HOST, LOCATION, REFERRER_POLICY, SET_COOKIE,
    X_CONTENT_TYPE_OPTIONS,
};
use axum::http::{HeaderMap, HeaderValue, StatusCode, Uri};
use axum::middleware::{self, Next};
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use tokio::net::TcpListener;
use tokio::sync::Semaphore;

use self::access::Caller;
use self::api::Refusal;
pub use self::tls::{Tls, TlsError};
use crate::app::{App, Client, Visit};
use crate::phrase::Language;
use crate::say;

const MOST_SOCKETS: usize = 256;

/// With no Trusted Types policy allowed, no script can turn a string into markup.
const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; img-src 'self'; \
    base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'";

pub struct Web {
    app: Arc<App>,
    sockets: Arc<Semaphore>,
    tls: Option<Tls>,
}

type Shared = State<Arc<Web>>;

/// Serves until aibox stops.
pub async fn serve(app: Arc<App>, listeners: Vec<TcpListener>, tls: Option<Tls>) {
    let web = Arc::new(Web { app, sockets: Arc::new(Semaphore::new(MOST_SOCKETS)), tls });
    let mut routes = Router::new()
        .route("/", get(enter))
        .route("/ws", get(enter))
        .route("/healthz", get(|| async { "ok\n" }))
        .route("/api", post(api::request))
        .route("/api/state", get(api::state))
        .fallback(async |uri: Uri, headers: HeaderMap| assets::serve(uri.path().trim_start_matches('/'), &headers));
    if !web.app.is_open_edition() {
        routes = routes
            .route("/api/claim", post(api::sign_in))
            .route("/api/login", post(api::sign_in))
            .route("/api/backup", get(backup::download).post(backup::restore))
            .route("/api/pair", post(api::sign_in))
            .route("/api/file", get(api::download).post(api::upload));
    }
    let routes = routes.layer(middleware::from_fn_with_state(web.clone(), guard)).with_state(web.clone());
    web.app.agent.stopping.run_until_cancelled(listen::serve(listeners, routes, web.tls.as_ref())).await;
}

/// Keeps other sites out, whether they come by a script or by pointing their name at this box.
async fn guard(State(web): Shared, Caller(visit): Caller, request: Request, next: Next) -> Response {
    let (config, headers, uri) = (web.app.agent.config(), request.headers(), request.uri());
    let named = access::query(uri, "language").or_else(|| access::header(headers, ACCEPT_LANGUAGE));
    let language = named.map_or(config.language, |tag| Language::of(&tag));
    if let Err(foreign) = access::check_names(headers, &config.hosts) {
        web.app.refuse_login(foreign.to_string(), visit.address).await;
        let why = say!("Refused: {why}. If it is yours, add it to `hosts` in config.json.", why = foreign.to_string());
        return (StatusCode::FORBIDDEN, why.render(language) + "\n").into_response();
    }
    if web.tls.is_some() && request.extensions().get::<listen::Secure>().is_none() && uri.path() != "/healthz" {
        return to_https(&web, headers);
    }
    let caching = if uri.path().starts_with("/api") { "no-store" } else { "no-cache" };
    let mut response = language.serve(next.run(request)).await;
    let headers = [
        (CONTENT_SECURITY_POLICY, POLICY),
        (X_CONTENT_TYPE_OPTIONS, "nosniff"),
        (REFERRER_POLICY, "same-origin"),
        (CACHE_CONTROL, caching),
    ];
    response.headers_mut().extend(headers.map(|(name, value)| (name, HeaderValue::from_static(value))));
    response
}

fn to_https(web: &Web, headers: &HeaderMap) -> Response {
    let site = access::header(headers, HOST).and_then(|name| access::site(&name));
    let port = site.as_ref().and_then(url::Url::port).unwrap_or(web.app.agent.config().listen.port());
    let page = format!("https://{}:{port}/", site.as_ref().and_then(url::Url::host_str).unwrap_or_default());
    (StatusCode::SEE_OTHER, [(LOCATION, page)]).into_response()
}

async fn enter(
    State(web): Shared,
    Caller(visit): Caller,
    uri: Uri,
    headers: HeaderMap,
    upgrade: Result<WebSocketUpgrade, WebSocketUpgradeRejection>,
) -> Result<Response, Refusal> {
    match upgrade {
        Ok(upgrade) => Ok(open_socket(&web, &visit, &uri, upgrade).await),
        Err(_) if access::query(&uri, "token").is_some() => trade_token(&web, visit, &headers).await,
        Err(_) => Ok(assets::serve("index.html", &headers)),
    }
}

async fn open_socket(web: &Web, visit: &Visit, uri: &Uri, upgrade: WebSocketUpgrade) -> Response {
    let Some(visitor) = web.app.authenticate(visit).await else {
        if visit.tokens.is_empty() {
            web.app.refuse_login(say!("a wrong or missing token"), visit.address).await;
        }
        return socket::refuse(upgrade, socket::UNAUTHORISED);
    };
    let Ok(place) = web.sockets.clone().try_acquire_owned() else { return socket::refuse(upgrade, socket::FULL) };
    let (conversation, is_page) = (access::query(uri, "conversation"), access::query(uri, "page").is_some());
    let client = Client {
        person: visitor.person,
        conversation,
        profile: None,
        is_remote: true,
        gets_notifications: true,
        is_page,
    };
    socket::accept(upgrade, web.app.clone(), client, visitor.signed_out, place)
}

/// A token in the link becomes a device's cookie, and leaves the address bar.
async fn trade_token(web: &Web, visit: Visit, headers: &HeaderMap) -> Result<Response, Refusal> {
    let (app, onward) = (web.app.clone(), (StatusCode::SEE_OTHER, [(LOCATION, "./")]));
    match app.authenticate(&visit).await {
        None => return Ok((StatusCode::UNAUTHORIZED, assets::serve("index.html", headers)).into_response()),
        Some(visitor) if visitor.device.is_some() => return Ok(onward.into_response()),
        Some(_) => {}
    }
    let cookie = web.finish(async move { app.sign_in_by_token(&visit).await }).await??;
    Ok(([(SET_COOKIE, access::cookie(&cookie, headers, web))], onward).into_response())
}
