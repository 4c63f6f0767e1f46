//! Reads a request's token, and checks the names that it came by.

use axum::http::header::{AUTHORIZATION, COOKIE, HOST, ORIGIN};
use axum::http::{HeaderMap, Uri};
use url::{Host, Url};

use crate::app::host_name;
use crate::text;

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

/// Lax, so that the link works from another app. What could act on the box is a WebSocket, and its
/// origin is checked.
pub fn cookie(token: &str) -> String {
    format!("{COOKIE_NAME}={}; Path=/; Max-Age={COOKIE_SECONDS}; HttpOnly; SameSite=Lax", hex::encode(token))
}

pub fn tokens(headers: &HeaderMap, uri: &Uri) -> Vec<String> {
    let authorization = headers.get(AUTHORIZATION).and_then(|value| value.to_str().ok()?.split_once(' '));
    let bearer = authorization
        .filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer"))
        .map(|(_, token)| token.trim().to_owned());
    let mut cookies =
        headers.get_all(COOKIE).iter().filter_map(|value| value.to_str().ok()).flat_map(|value| value.split(';'));
    let cookie = cookies.find_map(|pair| {
        String::from_utf8(hex::decode(pair.trim().strip_prefix(COOKIE_NAME)?.strip_prefix('=')?).ok()?).ok()
    });
    [bearer, query(uri, "token"), cookie].into_iter().flatten().collect()
}

/// `Host` must be one of the box's names, or an address, which no stranger's DNS can supply. An
/// `Origin` must be this same site.
pub fn check_names(headers: &HeaderMap, configured: &[String]) -> Result<(), Foreign> {
    let header = |name| headers.get(name).map(|value| String::from_utf8_lossy(value.as_bytes()).into_owned());
    let foreign = |header, value: &str| Foreign { header, value: text::visible_line(value, 100) };
    let is_configured =
        |url: &Url| configured.iter().filter_map(|name| site(name)).any(|known| known.host() == url.host());

    let named = header(HOST).unwrap_or_default();
    let is_ours = |url: &Url| !matches!(url.host(), Some(Host::Domain(_))) || is_own_name(url) || is_configured(url);
    let host = site(&named).filter(is_ours).ok_or_else(|| foreign("Host", &named))?;
    let Some(named) = header(ORIGIN) else { return Ok(()) };
    let is_same_site = |origin: &Url| {
        origin.port() == host.port() && (origin.host() == host.host() || is_own_name(origin) && is_own_name(&host))
    };
    let origin = Url::parse(&named).ok().filter(|origin| is_same_site(origin) || is_configured(origin));
    origin.map(drop).ok_or_else(|| foreign("Origin", &named))
}

/// A name with or without a scheme and port.
fn site(name: &str) -> Option<Url> {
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
