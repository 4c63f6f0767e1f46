//! A GET through the guard, which each redirect passes again.

use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use bytes::Bytes;
use http_body_util::Empty;
use hyper::header::{
    ACCEPT, ACCEPT_ENCODING, AUTHORIZATION, CONTENT_TYPE, HeaderMap, HeaderName, HeaderValue, LOCATION, USER_AGENT,
};
use hyper::{Request, Response};
use percent_encoding::percent_decode_str;
use url::{Position, Url};

use super::budget::Budget;
use super::exchange::{self, Reply};
use super::{AGENT, Consent, Egress, EgressError, Target, body};

const PATIENCE: Duration = Duration::from_secs(30);
const MOST_REDIRECTS: usize = 10;
const PAGES_FIRST: &str = "text/html,application/xhtml+xml,application/xml;q=0.9,*/*;q=0.8";

/// An answer of any status.
#[derive(Debug)]
pub struct Fetched {
    /// After redirects, and without userinfo.
    pub url: Url,
    pub status: u16,
    /// As the server sent it; empty if it did not.
    pub content_type: String,
    pub body: Vec<u8>,
}

impl Egress {
    /// `headers` and the URL's userinfo are sent until a redirect leaves the first origin.
    pub async fn get(
        &self,
        url: &Url,
        headers: &[(&str, &str)],
        consent: &dyn Consent,
    ) -> Result<Fetched, EgressError> {
        self.get_within(PATIENCE, url, headers, consent).await
    }

    /// [`Self::get`] with another time limit.
    pub async fn get_within(
        &self,
        limit: Duration,
        url: &Url,
        headers: &[(&str, &str)],
        consent: &dyn Consent,
    ) -> Result<Fetched, EgressError> {
        let mut budget = Budget::new(limit);
        let mut private = private_headers(url, headers)?;
        let mut url = url.clone();
        for _ in 0..=MOST_REDIRECTS {
            let stream = self.connect(&Target::of(&url)?, Some(&url), consent, &mut budget).await?;
            url = without_userinfo(url);
            let response = budget.spend(exchange::send(stream, &url, request(&url, &private)?)).await?;
            let Some(next) = redirect(&url, &response)? else { return budget.spend(finish(url, response)).await };
            if next.origin() != url.origin() {
                private.clear();
            }
            url = without_userinfo(next);
        }
        Err(EgressError::Redirects(MOST_REDIRECTS))
    }
}

fn private_headers(url: &Url, extra: &[(&str, &str)]) -> Result<HeaderMap, EgressError> {
    let value = |text: &str| HeaderValue::from_str(text).map_err(|_| EgressError::Invalid("value of a header"));
    let mut headers = HeaderMap::new();
    if !url.username().is_empty() || url.password().is_some() {
        let login = format!("{}:{}", url.username(), url.password().unwrap_or_default());
        let login = BASE64_STANDARD.encode(percent_decode_str(&login).collect::<Vec<_>>());
        headers.insert(AUTHORIZATION, value(&format!("Basic {login}"))?);
    }
    for &(name, text) in extra {
        let name = HeaderName::try_from(name).map_err(|_| EgressError::Invalid("name of a header"))?;
        headers.insert(name, value(text)?);
    }
    Ok(headers)
}

fn without_userinfo(mut url: Url) -> Url {
    // These fail only for a URL that cannot have any.
    let _ = (url.set_username(""), url.set_password(None));
    url
}

fn request(url: &Url, private: &HeaderMap) -> Result<Request<Empty<Bytes>>, EgressError> {
    let mut request = Request::get(&url[Position::BeforePath..Position::AfterQuery])
        .header(USER_AGENT, AGENT)
        .header(ACCEPT, PAGES_FIRST)
        .header(ACCEPT_ENCODING, "gzip")
        .body(Empty::new())
        .map_err(|_| EgressError::Invalid("URL"))?;
    request.headers_mut().extend(private.clone());
    Ok(request)
}

fn redirect(from: &Url, response: &Response<Reply>) -> Result<Option<Url>, EgressError> {
    let is_redirect = matches!(response.status().as_u16(), 301..=303 | 307 | 308);
    let location = response.headers().get(LOCATION).filter(|_| is_redirect);
    let next = location.map(|location| from.join(&String::from_utf8_lossy(location.as_bytes())));
    next.transpose().map_err(|_| EgressError::Invalid("URL of a redirect"))
}

async fn finish(url: Url, response: Response<Reply>) -> Result<Fetched, EgressError> {
    let content_type = response.headers().get(CONTENT_TYPE).map(HeaderValue::as_bytes).unwrap_or_default();
    let content_type = String::from_utf8_lossy(content_type).into_owned();
    Ok(Fetched { url, status: response.status().as_u16(), content_type, body: body::read(response).await? })
}
