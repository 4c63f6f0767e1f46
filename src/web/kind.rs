//! Tells formats apart. Servers mislabel them, so the first bytes count for more than the header.

use std::io::Read;

use serde::de::IgnoredAny;

use super::{Source, charset, one_line};

pub enum Kind {
    Html,
    Feed,
    Calendar,
    Plain,
    Pdf,
    Binary,
}

pub fn of(source: &Source) -> Kind {
    let mut start = Vec::new();
    let _ = charset::decoded(source).take(4096).read_to_end(&mut start);
    let start = String::from_utf8_lossy(&start).trim_start().to_ascii_lowercase();
    let label = label(source);
    let root = root(&start);
    let is_unlabelled = matches!(label.as_str(), "" | "application/octet-stream");
    match root {
        _ if start.starts_with("%pdf-") || (label == "application/pdf" && start.contains("%pdf-")) => Kind::Pdf,
        _ if start.starts_with("begin:vcalendar") => Kind::Calendar,
        _ if is_binary(&start) => Kind::Binary,
        "rss" | "feed" | "atom:feed" => Kind::Feed,
        "rdf:rdf" if start.contains("purl.org/rss/") || start.contains("<channel") => Kind::Feed,
        "html" => Kind::Html,
        _ if start.is_empty() && source.body.len() < 4096 => Kind::Plain,
        _ if start.starts_with(['{', '[']) && serde_json::from_slice::<IgnoredAny>(source.body).is_ok() => Kind::Plain,
        _ if label.contains("html") || start.starts_with("<!doctype html") => Kind::Html,
        "head" | "body" | "meta" | "title" | "div" | "p" if is_unlabelled => Kind::Html,
        _ => Kind::Plain,
    }
}

/// `image/png, 1234 bytes`
pub fn describe(source: &Source) -> String {
    let label = Some(label(source)).filter(|label| !label.is_empty());
    format!("{}, {} bytes", label.as_deref().unwrap_or("unlabelled data"), source.body.len())
}

fn label(source: &Source) -> String {
    one_line(source.content_type.split(';').next().unwrap_or_default(), 100).to_ascii_lowercase()
}

/// Text may hold a stray control character; compressed data is a tenth of them.
fn is_binary(start: &str) -> bool {
    let controls = start.bytes().filter(|byte| matches!(byte, 0..=8 | 14..=26 | 28..=31)).count();
    controls * 50 > start.len()
}

/// The name of the first element, if only declarations and comments come before it.
fn root(mut text: &str) -> &str {
    while let Some(tag) = text.trim_start().strip_prefix('<') {
        if !tag.starts_with(['?', '!']) {
            return tag.split(|c: char| c == '>' || c.is_whitespace()).next().unwrap_or_default();
        }
        let has_subset = tag.starts_with("!doctype") && tag.split('>').next().is_some_and(|head| head.contains('['));
        let rest = if has_subset { after(tag, "]") } else { tag };
        text = after(rest, if tag.starts_with("!--") { "-->" } else { ">" });
    }
    ""
}

fn after<'a>(text: &'a str, end: &str) -> &'a str {
    text.split_once(end).map_or("", |(_, rest)| rest)
}
