//! The one way to make an outgoing connection.

mod allow;
mod body;
mod budget;
mod dial;
mod error;
mod exchange;
mod fetch;
mod guard;
mod local;
mod proxy;
mod ranges;
mod socks;
mod target;
mod tls;

use std::sync::{Arc, Mutex};
use std::time::Duration;

use reqwest::redirect::{Action, Attempt, Policy};
use reqwest::{Method, RequestBuilder, StatusCode};
use tokio::sync::OnceCell;
use url::Url;

pub use self::allow::check_allow_entry;
pub use self::error::EgressError;
pub use self::fetch::Fetched;
pub use self::guard::{Consent, Egress, Resolver};
pub use self::local::is_local;
pub use self::ranges::is_neighbour;
pub use self::socks::Socks;
pub use self::target::Target;
use crate::lock;

const AGENT: &str = concat!("aibox/", env!("CARGO_PKG_VERSION"));
/// Also how often the pool wakes to close idle connections, for as long as it holds any.
const KEPT_IDLE: Duration = Duration::from_secs(90);
const MOST_KEPT_PER_HOST: usize = 4;
const MOST_REDIRECTS: usize = 5;
const LOCAL_CONNECT: Duration = Duration::from_secs(4);
/// Leaves room for one lost DNS query.
const REMOTE_CONNECT: Duration = Duration::from_secs(10);

#[derive(Debug, thiserror::Error)]
pub enum NetError {
    #[error("cannot set up TLS: {0}")]
    Tls(#[from] rustls::Error),
    #[error("cannot read the root certificates: {0}")]
    Roots(#[from] tokio::task::JoinError),
    #[error("cannot set up HTTP: {0}")]
    Http(#[from] reqwest::Error),
    #[error(transparent)]
    Proxy(#[from] EgressError),
}

/// HTTP to addresses that the owner configured. Never hand it one that a model chose.
#[derive(Default)]
pub struct Trusted {
    route: Mutex<Arc<Route>>,
}

/// The clients for one proxy setting.
#[derive(Default)]
struct Route {
    socks: Option<Socks>,
    /// By `[local][https]`. Each is built on first use, so plain HTTP never reads a certificate.
    clients: [[OnceCell<reqwest::Client>; 2]; 2],
}

impl Trusted {
    /// For later requests; those under way finish as they began. Local endpoints bypass it.
    pub fn set_proxy(&self, socks: Option<Socks>) {
        *lock(&self.route) = Arc::new(Route { socks, ..Route::default() });
    }

    pub async fn request(&self, method: Method, url: &Url) -> Result<RequestBuilder, NetError> {
        let (local, https) = (is_local(url), url.scheme() == "https");
        let route = lock(&self.route).clone();
        let client = &route.clients[usize::from(local)][usize::from(https)];
        let client = client.get_or_try_init(|| build(local, https, route.socks.as_ref())).await?;
        Ok(client.request(method, url.clone()))
    }
}

async fn build(local: bool, https: bool, socks: Option<&Socks>) -> Result<reqwest::Client, NetError> {
    let roots = if https { tokio::task::spawn_blocking(tls::roots).await? } else { rustls::RootCertStore::empty() };
    let builder = reqwest::Client::builder()
        .tls_backend_preconfigured(tls::config(roots)?)
        .user_agent(AGENT)
        .redirect(Policy::custom(within_origin))
        .referer(false)
        .pool_idle_timeout(KEPT_IDLE)
        .pool_max_idle_per_host(MOST_KEPT_PER_HOST)
        .connect_timeout(if local { LOCAL_CONNECT } else { REMOTE_CONNECT });
    let builder = match socks {
        _ if local => builder.no_proxy(),
        Some(socks) => builder.proxy(socks.for_trusted_client().await?),
        None => builder,
    };
    Ok(builder.build()?)
}

/// Keys travel in headers of any name, so no redirect may leave the origin. Only those that keep
/// the method and body are followed.
fn within_origin(attempt: Attempt) -> Action {
    let keeps_body = matches!(attempt.status(), StatusCode::TEMPORARY_REDIRECT | StatusCode::PERMANENT_REDIRECT);
    let stays = attempt.previous().iter().all(|url| url.origin() == attempt.url().origin());
    if keeps_body && stays && attempt.previous().len() <= MOST_REDIRECTS { attempt.follow() } else { attempt.stop() }
}

/// The innermost cause of `error`: the outer ones only repeat the URL.
pub fn root_cause(mut error: &dyn std::error::Error) -> String {
    while let Some(source) = error.source() {
        error = source;
    }
    error.to_string()
}
