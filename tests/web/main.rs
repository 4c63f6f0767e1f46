//! Reading fetched bytes: pages, feeds, calendars and search results.

mod calendars;
mod feeds;
mod pages;
mod search;

use aibox::web::{self, Document, ReadError, Source};
use jiff::tz::TimeZone;

fn with<T>(status: u16, content_type: &str, body: impl AsRef<[u8]>, use_it: impl FnOnce(&Source) -> T) -> T {
    let url = "https://example.org/news/today".parse().unwrap();
    use_it(&Source { url: &url, status, content_type, body: body.as_ref() })
}

/// Read in Berlin on Monday 2026-03-16.
fn read(status: u16, content_type: &str, body: impl AsRef<[u8]>) -> Result<Document, ReadError> {
    let (now, zone) = ("2026-03-16T00:00Z".parse().unwrap(), TimeZone::get("Europe/Berlin").unwrap());
    with(status, content_type, body, |source| web::read(source, now, &zone))
}

fn parts(document: Result<Document, ReadError>) -> (String, Vec<String>) {
    let Document::Text { text, links } = document.unwrap() else { panic!("not text") };
    (text, links.into_iter().map(String::from).collect())
}

fn text(content_type: &str, body: impl AsRef<[u8]>) -> String {
    parts(read(200, content_type, body)).0
}
