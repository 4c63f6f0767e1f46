//! Reads who a request says it is from, and checks the names that it came by.

use std::net::SocketAddr;
use std::sync::Arc;

use axum::extract::{ConnectInfo, FromRequestParts};
use axum::http::header::{AUTHORIZATION, COOKIE, FORWARDED, HOST, ORIGIN, USER_AGENT};
use axum::http::request::Parts;
use axum::http::{HeaderMap, StatusCode, Uri};
use url::{Host, Url};

use super::Web;
use super::api::{Refusal, refuse};
use crate::app::{Visit, Visitor, host_name};
use crate::{say, text};

const COOKIE_NAME: &str = "aibox";
const COOKIE_SECONDS: u32 = 400 * 86_400;

#[derive(Debug, thiserror::Error)]
#[error("the {header} `{value}` is not this box's")]
pub struct Foreign {
    header: &'static str,
    value: String,
}

pub fn query(uri: &Uri, name: &str) -> Option<String> {
    let mut pairs = url::form_urlencoded::parse(uri.query()?.as_bytes());
    pairs.find(|(key, value)| key == name && !value.is_empty()).map(|(_, value)| value.into_owned())
}

pub fn header(headers: &HeaderMap, name: impl axum::http::header::AsHeaderName) -> Option<String> {
    headers.get(name).map(|value| String::from_utf8_lossy(value.as_bytes()).into_owned())
}

/// Strict costs nothing: a link from another app loads the page, which needs no cookie, and its own calls have it.
pub fn cookie(value: &str, headers: &HeaderMap, web: &Web) -> String {
    let is_https = web.tls.is_some() || header(headers, "x-forwarded-proto").is_some_and(|scheme| scheme == "https");
    let secure = if is_https { "; Secure" } else { "" };
    format!("{COOKIE_NAME}={value}; Path=/; Max-Age={COOKIE_SECONDS}; HttpOnly; SameSite=Strict{secure}")
}

/// Whoever sent the request.
pub struct Caller(pub Visit);

/// A route that takes this is refused to anyone else.
pub struct SignedIn(pub Visitor);

impl FromRequestParts<Arc<Web>> for Caller {
    type Rejection = Refusal;

    async fn from_request_parts(
        Parts { headers, uri, extensions, .. }: &mut Parts,
        _: &Arc<Web>,
    ) -> Result<Self, Refusal> {
        let authorization = header(headers, AUTHORIZATION).unwrap_or_default();
        let bearer = authorization.split_once(' ').filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer"));
        let mut cookies =
            headers.get_all(COOKIE).iter().filter_map(|value| value.to_str().ok()).flat_map(|value| value.split(';'));
        let peer = extensions.get::<ConnectInfo<SocketAddr>>().expect("`listen` adds the peer to each request");
        Ok(Self(Visit {
            tokens: bearer.map(|(_, token)| token.trim().to_owned()).into_iter().chain(query(uri, "token")).collect(),
            cookie: cookies.find_map(|pair| Some(pair.trim().strip_prefix(COOKIE_NAME)?.strip_prefix('=')?.to_owned())),
            address: peer.ip(),
            is_relayed: headers.contains_key(FORWARDED) || headers.contains_key("x-forwarded-for"),
            browser: header(headers, USER_AGENT).unwrap_or_default(),
        }))
    }
}

impl FromRequestParts<Arc<Web>> for SignedIn {
    type Rejection = Refusal;

    async fn from_request_parts(parts: &mut Parts, web: &Arc<Web>) -> Result<Self, Refusal> {
        let Caller(visit) = Caller::from_request_parts(parts, web).await?;
        web.app
            .authenticate(&visit)
            .await
            .map(Self)
            .ok_or_else(|| refuse(StatusCode::UNAUTHORIZED, say!("sign in first")))
    }
}

/// `Host` must be one of the box's names, or an address, which no stranger's DNS can supply. An
/// `Origin` must be this same site.
pub fn check_names(headers: &HeaderMap, configured: &[String]) -> Result<(), Foreign> {
    let foreign = |header, value: &str| Foreign { header, value: text::visible_line(value, 100) };
    let is_configured =
        |url: &Url| configured.iter().filter_map(|name| site(name)).any(|known| known.host() == url.host());

    let named = header(headers, HOST).unwrap_or_default();
    let is_ours = |url: &Url| !matches!(url.host(), Some(Host::Domain(_))) || is_own_name(url) || is_configured(url);
    let host = site(&named).filter(is_ours).ok_or_else(|| foreign("Host", &named))?;
    let Some(named) = header(headers, ORIGIN) else { return Ok(()) };
    let is_same_site = |origin: &Url| {
        origin.port() == host.port() && (origin.host() == host.host() || is_own_name(origin) && is_own_name(&host))
    };
    // A proxy may change `Host`, or drop its port. Else another port of the same name is another site.
    let is_proxied = |origin: &Url| {
        let is_listed = |known: Url| known.host() == origin.host() && known.port() == origin.port();
        (origin.host() != host.host() || host.port().is_none())
            && configured.iter().filter_map(|name| site(name)).any(is_listed)
    };
    let origin = Url::parse(&named).ok().filter(|origin| is_same_site(origin) || is_proxied(origin));
    origin.map(drop).ok_or_else(|| foreign("Origin", &named))
}

/// A name with or without a scheme and port.
pub fn site(name: &str) -> Option<Url> {
    Url::parse(&if name.contains("://") { name.to_owned() } else { format!("http://{name}") }).ok()
}

fn is_own_name(url: &Url) -> bool {
    match url.host() {
        Some(Host::Domain(name)) => {
            let name = name.trim_end_matches('.');
            name == "localhost" || name.strip_suffix(".local").unwrap_or(name) == host_name()
        }
        Some(Host::Ipv4(address)) => address.is_loopback(),
        Some(Host::Ipv6(address)) => address.is_loopback(),
        None => false,
    }
}
