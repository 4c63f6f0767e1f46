//! Writes links into text and finds them again, so that the list of links is what a reader sees.

use std::collections::HashSet;

use url::Url;

const LONGEST: usize = 2048;

/// `href` as an absolute http(s) address.
pub fn resolve(base: &Url, href: &str) -> Option<Url> {
    base.join(href).ok().filter(|url| matches!(url.scheme(), "http" | "https") && url.as_str().len() <= LONGEST)
}

/// `url`, escaped only if [`find`] would otherwise end it early.
pub fn written(url: &Url) -> String {
    let url = url.as_str();
    if length(url) == url.len() {
        return url.to_owned();
    }
    url.chars().fold(String::new(), |mut text, c| {
        match c {
            '(' | ')' | '[' | ']' | '`' | '\\' => text.push_str(&format!("%{:02X}", c as u8)),
            _ => text.push(c),
        }
        text
    })
}

pub fn find(text: &str) -> Vec<Url> {
    let (mut links, mut seen, mut done) = (Vec::new(), HashSet::new(), 0);
    for (at, _) in text.match_indices("http") {
        let rest = &text[at..];
        if at < done || !["http://", "https://", "http:\\/\\/", "https:\\/\\/"].iter().any(|s| rest.starts_with(s)) {
            continue;
        }
        done = at + length(rest);
        let is_delimited = text[..at].ends_with(['(', '<', '"']) && text[done..].starts_with([')', '>', '"']);
        let link = &text[at..done];
        let link = if is_delimited { link } else { link.trim_end_matches(['.', ',', ';', ':', '!', '?', '\'', '*']) };
        if link.len() <= 3 * LONGEST && seen.insert(link) {
            links.extend(Url::parse(&link.replace("\\/", "/")));
        }
    }
    links
}

/// Where the address that starts `text` ends. It may hold paired brackets, and JSON's `\/`.
fn length(text: &str) -> usize {
    let mut depth = 0_usize;
    for (at, c) in text.char_indices() {
        match c {
            '(' | '[' => depth += 1,
            ')' | ']' if depth > 0 => depth -= 1,
            '\\' if text[at..].starts_with("\\/") => {}
            ')' | ']' | '"' | '<' | '>' | '`' | '\\' => return at,
            _ if c.is_whitespace() || !(c.is_ascii() || c.is_alphanumeric()) => return at,
            _ => {}
        }
    }
    // An unclosed bracket would swallow the one that ends a Markdown link.
    if depth > 0 { text.find(['(', '[']).unwrap_or(text.len()) } else { text.len() }
}
