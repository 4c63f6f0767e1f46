//! Picks the results out of DuckDuckGo's HTML page.

use url::Url;

use super::{Engine, Hit};
use crate::web::markup::{self, Tag, Visitor};
use crate::web::{ReadError, Source, charset, links};

/// What the text inside an element is.
#[derive(Clone, Copy)]
enum Part {
    Other,
    Advert,
    Title,
    Snippet,
}

struct Page<'a> {
    url: &'a Url,
    hits: Vec<Hit>,
    open: Vec<Part>,
    is_challenge: bool,
    says_none: bool,
}

/// None if the page neither holds results nor says that there are none.
pub fn hits(source: &Source) -> Result<Option<Vec<Hit>>, ReadError> {
    let mut page = Page { url: source.url, hits: Vec::new(), open: Vec::new(), is_challenge: false, says_none: false };
    markup::walk(charset::decoded(source), None, &mut page);
    if page.is_challenge {
        return Err(ReadError::SearchBlocked(Engine::Keyless.name()));
    }
    Ok((page.says_none || !page.hits.is_empty()).then_some(page.hits))
}

impl Page<'_> {
    /// Where a result leads, without the engine's redirect. None for an advert's click counter.
    fn target(&self, tag: &Tag) -> Option<String> {
        let link = links::resolve(self.url, &tag.get("href")?)?;
        let is_own = |url: &Url| url.domain().is_some_and(|host| host.rsplit('.').take(2).eq(["com", "duckduckgo"]));
        let link = match link.query_pairs().find(|(key, _)| key == "uddg") {
            Some((_, target)) if link.path() == "/l/" => links::resolve(self.url, &target)?,
            _ => link,
        };
        (!is_own(&link) || link.path() != "/y.js").then(|| link.into())
    }
}

impl Visitor for Page<'_> {
    fn open(&mut self, tag: &Tag) {
        self.is_challenge |= tag.has("id", &["challenge-form"]) || tag.has("class", &["anomaly-modal__title"]);
        self.says_none |= tag.has("class", &["no-results", "result--no-result"]);
        let part = match self.open.last().copied().unwrap_or(Part::Other) {
            Part::Other if tag.has("class", &["result--ad"]) => Part::Advert,
            Part::Other if tag.has("class", &["result__snippet"]) => Part::Snippet,
            Part::Other if tag.has("class", &["result__a"]) => {
                self.hits.push(Hit { url: self.target(tag), ..Hit::default() });
                Part::Title
            }
            outer => outer,
        };
        self.open.push(part);
    }

    fn text(&mut self, text: &str) {
        match (self.open.last(), self.hits.last_mut()) {
            (Some(Part::Title), Some(hit)) => hit.title.get_or_insert_default().push_str(text),
            (Some(Part::Snippet), Some(hit)) => hit.description.get_or_insert_default().push_str(text),
            _ => {}
        }
    }

    fn close(&mut self) {
        self.open.pop();
    }

    fn is_full(&self) -> bool {
        self.hits.len() > 100
    }
}
