//! The addresses that a marked conversation may still fetch: those that it did not compose itself.

use aws_lc_rs::digest::{SHA256, digest};
use serde_json::Value;
use url::Url;

const MOST_TYPED: usize = 200;

/// Stands for a whole URL, but for its fragment, which is never sent.
pub fn key(url: &Url) -> u128 {
    let hash = digest(&SHA256, url[..url::Position::AfterQuery].as_bytes());
    u128::from_le_bytes(hash.as_ref().as_chunks().0[0])
}

/// The URLs in what a person typed, with or without their scheme.
pub fn typed(text: &str) -> impl Iterator<Item = Url> {
    let is_gap = |c: char| c.is_whitespace() || "<>\"'`，。；！？“”（）、".contains(c);
    let words = text
        .split(is_gap)
        .map(|word| word.trim_start_matches('(').trim_end_matches(['.', ',', ';', ':', '!', '?', '*', ']']));
    let spellings = words.filter(|word| word.contains('.')).take(MOST_TYPED).flat_map(|word| {
        let bare = word.trim_end_matches(')');
        match word.find("http://").or(word.find("https://")) {
            // Chinese puts no space after a URL.
            Some(at) => {
                [word[at..].to_owned(), bare[at..].split(|c: char| !c.is_ascii()).next().unwrap_or_default().to_owned()]
            }
            None => [format!("https://{bare}"), format!("http://{bare}")],
        }
    });
    spellings.filter_map(|spelling| Url::parse(&spelling).ok())
}

/// The arguments of a call, at any depth, that are web addresses as a whole. One that is named as a URL needs no scheme.
pub fn among(name: &str, value: &Value) -> Vec<Url> {
    let web = |text: &str| Url::parse(text).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
    match value {
        Value::Object(fields) => fields.iter().flat_map(|(name, value)| among(name, value)).collect(),
        Value::Array(values) => values.iter().flat_map(|value| among(name, value)).collect(),
        Value::String(text) => {
            let is_named = name.trim_end_matches('s').to_ascii_lowercase().ends_with("url");
            let is_bare = is_named && !text.contains("://") && !text.starts_with(['/', '.']);
            Vec::from_iter(if is_bare { web(&format!("https://{}", text.trim())) } else { web(text) })
        }
        _ => Vec::new(),
    }
}

/// Whether `part` of an address is spelt out in a request, so that a link or redirect may be the request's own echo.
pub fn echoes(request: &str, part: &str) -> bool {
    let decoded =
        |text: &str| url::form_urlencoded::parse(text.as_bytes()).map(|(name, value)| name + value).collect::<String>();
    let plain = |text: &str| decoded(&decoded(text)).to_lowercase().replace('/', "");
    plain(request).contains(&plain(part))
}

/// An address as a person may be shown it: without any password.
pub fn shown(address: &str) -> String {
    let mut url = Url::parse(address).ok().filter(|url| url.password().is_some());
    url.as_mut().map(|url| url.set_password(Some("…")));
    url.map_or(address.to_owned(), String::from)
}
