//! Turns fetched bytes into text for a model. Everything here blocks, and nothing connects.

mod calendar;
mod charset;
mod feed;
mod kind;
mod links;
mod markdown;
mod markup;
mod page;
pub mod search;

use std::io::Read;

use jiff::Timestamp;
use jiff::tz::TimeZone;
use url::Url;

use crate::phrase::{Phrase, Say};
use crate::say;
use crate::text;
use kind::Kind;

/// The most bytes of text in a document, the mark of a cut included.
pub const MOST_TEXT: usize = 1 << 20;

const CUT: &str = "\n\n[Cut here: the rest is too long to read.]";

/// A response, after redirects and decompression.
pub struct Source<'a> {
    pub url: &'a Url,
    pub status: u16,
    pub content_type: &'a str,
    pub body: &'a [u8],
}

#[derive(Debug, PartialEq)]
pub enum Document {
    /// `links` holds every http(s) link that appears in `text`, once each.
    Text { text: String, links: Vec<Url> },
    /// Left to the caller, who has a sandbox to read it in.
    Pdf,
}

impl Document {
    fn text(text: String) -> Self {
        let text = bounded(text, false);
        Self::Text { links: links::find(&text), text }
    }
}

/// Some messages quote the server, so they are outside content too.
#[derive(Debug, PartialEq, thiserror::Error)]
#[error("{}", self.phrase())]
pub enum ReadError {
    Status { status: u16, excerpt: String },
    BotWall(u16),
    ScriptOnly,
    TooComplex,
    NotText(String),
    Feed(String),
    Selector(String),
    NoMatch,
    Query,
    SearchBlocked(&'static str),
    SearxngJson,
    SearxngEngines(String),
    BraveKey,
    SearchReply(&'static str),
}

impl Say for ReadError {
    fn phrase(&self) -> Phrase {
        match self {
            Self::Status { status, excerpt } => {
                Phrase::join([say!("the server answered HTTP {status}", status), excerpt.phrase()], ": ")
            }
            Self::BotWall(status) => say!("the site blocked the request with a check for bots (HTTP {status})", status),
            Self::ScriptOnly => say!("the page shows nothing without JavaScript, which is not run"),
            Self::TooComplex => say!("the page's markup is too large or too deeply nested to read"),
            Self::NotText(kind) => say!("the content is {kind}, not text", kind),
            Self::Feed(cause) => say!("the feed is not valid XML: {cause}", cause),
            Self::Selector(cause) => say!("the CSS selector cannot be used: {cause}", cause),
            Self::NoMatch => say!("the CSS selector matches nothing on the page"),
            Self::Query => say!("a search needs a query of 1 to 400 characters"),
            Self::SearchBlocked(engine) => {
                say!("{engine} blocked the search; try again later, or set up another search engine", engine)
            }
            Self::SearxngJson => {
                say!("SearXNG answered HTTP 403; enable JSON by adding `json` to `search.formats` in its settings.yml")
            }
            Self::SearxngEngines(cause) => {
                say!("SearXNG found nothing, and some of its engines failed: {cause}", cause)
            }
            Self::BraveKey => say!("Brave refused the API key"),
            Self::SearchReply(engine) => say!("{engine} answered with something other than search results", engine),
        }
    }
}

/// What `source` says. Dates are shown in `zone`, and a calendar starts from `now`.
pub fn read(source: &Source, now: Timestamp, zone: &TimeZone) -> Result<Document, ReadError> {
    check_status(source)?;
    Ok(Document::text(match kind::of(source) {
        Kind::Pdf => return Ok(Document::Pdf),
        Kind::Html => page::read(source)?,
        Kind::Feed => feed::read(source, zone)?,
        Kind::Calendar => calendar::read(source, now, zone),
        Kind::Plain if source.body.is_empty() => "[The response is empty.]".to_owned(),
        Kind::Plain => plain(source),
        Kind::Binary => format!("[Not text: {}.]", kind::describe(source)),
    }))
}

/// The text that a watcher compares. It never depends on the time.
pub fn select(source: &Source, css: Option<&str>) -> Result<String, ReadError> {
    check_status(source)?;
    let text = match (kind::of(source), css) {
        (Kind::Pdf | Kind::Binary, _) => return Err(ReadError::NotText(kind::describe(source))),
        (_, Some(css)) => page::select(source, css)?,
        (Kind::Html, None) => page::read(source)?,
        (Kind::Feed, None) => feed::read(source, &TimeZone::UTC)?,
        (Kind::Calendar | Kind::Plain, None) => plain(source),
    };
    Ok(bounded(text, false))
}

pub fn check_selector(css: &str) -> Result<(), ReadError> {
    markup::selector(css).map(drop)
}

fn check_status(source: &Source) -> Result<(), ReadError> {
    if (200..300).contains(&source.status) {
        return Ok(());
    }
    let start = Source { body: &source.body[..source.body.len().min(256 << 10)], ..*source };
    let said = match kind::of(&start) {
        Kind::Html => match page::read(&start) {
            Err(wall @ ReadError::BotWall(_)) => return Err(wall),
            other => other.unwrap_or_default(),
        },
        Kind::Plain => plain(&start),
        _ => String::new(),
    };
    Err(ReadError::Status { status: source.status, excerpt: one_line(&said, 300) })
}

fn plain(source: &Source) -> String {
    let mut bytes = Vec::new();
    // Reading from memory cannot fail, and the decoder replaces what it cannot decode.
    let _ = charset::decoded(source).take(MOST_TEXT as u64 + 4).read_to_end(&mut bytes);
    String::from_utf8_lossy(&bytes).into_owned()
}

/// `text` within [`MOST_TEXT`], marked if it is cut here or `was_cut` before.
fn bounded(mut text: String, was_cut: bool) -> String {
    if was_cut || text.len() > MOST_TEXT {
        text.truncate(text.floor_char_boundary(MOST_TEXT - CUT.len()));
        text.push_str(CUT);
    }
    text
}

fn one_line(text: &str, most: usize) -> String {
    text::clip(&text.split_whitespace().take(most).collect::<Vec<_>>().join(" "), most)
}
