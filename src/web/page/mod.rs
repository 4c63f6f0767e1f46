//! Reads an HTML page: its title, its main content, then the rest.

mod matches;
mod render;
mod role;

use super::{ReadError, Source, bounded, charset, links, markup, one_line};
use matches::Matches;
use render::Renderer;

/// With less text than this, what looked like boilerplate may have been the page.
const THIN: usize = 200;
/// A page with more text than this has content, even if it speaks of bots.
const LONGEST_NOTICE: usize = 1500;

const WALL_TITLES: &[&str] =
    &["just a moment", "attention required!", "access denied", "robot check", "pardon our interruption", "ddos-guard"];
const WALL_WORDS: &[&str] = &[
    "verify you are human",
    "verify you are a human",
    "verifying you are human",
    "not a robot",
    "not a bot",
    "are you a robot",
    "checking your browser",
    "unusual traffic",
    "enable javascript and cookies to continue",
    "enable js and disable any ad blocker",
    "bots use duckduckgo too",
    "incapsula incident",
];

pub fn read(source: &Source) -> Result<String, ReadError> {
    let (mut page, mut is_whole) = render(source, false);
    if page.out.text.len() < THIN && is_whole {
        let (all, is_all_whole) = render(source, true);
        if page.out.text.is_empty() || all.out.text.len() >= 2 * THIN {
            (page, is_whole) = (all, is_all_whole);
        }
    }
    if is_wall(&page) {
        return Err(ReadError::BotWall(source.status));
    }
    if page.out.text.is_empty() && !is_whole {
        return Err(ReadError::TooComplex);
    }
    if needs_script(&page) {
        return Err(ReadError::ScriptOnly);
    }
    Ok(bounded(arrange(&page), !is_whole))
}

pub fn select(source: &Source, css: &str) -> Result<String, ReadError> {
    let mut matches = Matches::default();
    let is_whole = markup::walk(charset::decoded(source), Some(&markup::selector(css)?), &mut matches);
    match (matches.found, is_whole) {
        (true, _) => Ok(bounded(matches.out.text, !is_whole)),
        (false, false) => Err(ReadError::TooComplex),
        (false, true) => Err(read(source).err().unwrap_or(ReadError::NoMatch)),
    }
}

/// The text of a piece of HTML, on one line of at most `most` characters.
pub fn summary(html: &str, most: usize) -> String {
    let mut matches = Matches::everything();
    markup::walk(html.as_bytes(), None, &mut matches);
    one_line(&matches.out.text, most)
}

fn render(source: &Source, keeps_boilerplate: bool) -> (Renderer, bool) {
    let mut page = Renderer::new(source.url, keeps_boilerplate);
    let is_whole = markup::walk(charset::decoded(source), None, &mut page);
    (page, is_whole)
}

fn is_wall(page: &Renderer) -> bool {
    if page.out.text.len() > LONGEST_NOTICE {
        return false;
    }
    let title = page.title.trim().to_lowercase();
    let text = format!("{title} {}", page.out.text.to_lowercase());
    WALL_TITLES.iter().any(|start| title.starts_with(start)) || WALL_WORDS.iter().any(|words| text.contains(words))
}

fn needs_script(page: &Renderer) -> bool {
    if !page.has_script || !page.leads_to.is_empty() || page.out.text.len() > THIN {
        return false;
    }
    let text = page.out.text.to_lowercase();
    let asks = text.contains("javascript") && ["enable", "require", "turn on"].iter().any(|word| text.contains(word));
    asks || matches!(text.trim_end_matches(['.', '…']), "" | "loading")
}

fn arrange(page: &Renderer) -> String {
    let (text, main) = (&page.out.text, &page.main);
    let mut parts = Vec::new();
    if main.len() * 4 >= text.len() {
        let others = [&text[..main.start], &text[main.end..]].map(str::trim);
        parts.push(text[main.clone()].trim());
        parts.extend(others.iter().any(|part| !part.is_empty()).then_some("---"));
        parts.extend(others);
    } else {
        parts.push(text);
    }
    let title = one_line(&page.title, 300);
    let heading = format!("# {title}");
    if !title.is_empty() && parts[0].lines().next() != Some(&heading) {
        parts.insert(0, &heading);
    }
    let onward: Vec<_> = page.leads_to.iter().map(|to| format!("The page leads to <{}>", links::written(to))).collect();
    parts.extend(onward.iter().map(String::as_str));
    parts.retain(|part| !part.is_empty());
    if parts.is_empty() { "[The page has no text.]".to_owned() } else { parts.join("\n\n") }
}
