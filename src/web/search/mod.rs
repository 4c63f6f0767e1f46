//! Builds a search engine's request and reads its answer.

mod duckduckgo;

use serde::Deserialize;
use url::Url;

use super::{Document, ReadError, Source, check_status, links, one_line, page};
use crate::secret::{ExposeSecret, Secret};

const DUCKDUCKGO: &str = "https://html.duckduckgo.com/html/";
const BRAVE: &str = "https://api.search.brave.com/res/v1/web/search";
const MOST_RESULTS: usize = 10;
const LONGEST_REPLY: usize = 2 << 20;

#[derive(Clone, Debug)]
pub enum Engine {
    /// DuckDuckGo's page for browsers without JavaScript.
    Keyless,
    /// The instance's address, with or without `/search`.
    Searxng(Url),
    /// `endpoint` replaces the whole address of the web search.
    Brave { key: Secret, endpoint: Option<Url> },
}

/// A GET request. It has no `Debug`, because a header may hold a key.
pub struct Query {
    pub url: Url,
    pub headers: Vec<(&'static str, String)>,
}

#[derive(Default, Deserialize)]
struct Hit {
    title: Option<String>,
    url: Option<String>,
    #[serde(alias = "content")]
    description: Option<String>,
}

impl Engine {
    pub fn name(&self) -> &'static str {
        match self {
            Self::Keyless => "DuckDuckGo",
            Self::Searxng(_) => "SearXNG",
            Self::Brave { .. } => "Brave",
        }
    }
}

pub fn request(engine: &Engine, query: &str) -> Result<Query, ReadError> {
    let query = query.trim();
    if !(1..=400).contains(&query.chars().count()) {
        return Err(ReadError::Query);
    }
    let built_in = |address| Url::parse(address).expect("a built-in address is valid");
    let json = ("accept", "application/json".to_owned());
    let (mut url, headers) = match engine {
        Engine::Keyless => (built_in(DUCKDUCKGO), vec![("accept", "text/html".to_owned())]),
        Engine::Searxng(instance) => {
            let mut url = instance.clone();
            url.set_path(&format!("{}/search", instance.path().trim_end_matches('/').trim_end_matches("/search")));
            url.query_pairs_mut().append_pair("format", "json");
            (url, vec![json])
        }
        Engine::Brave { key, endpoint } => {
            let key = ("x-subscription-token", key.expose_secret().to_owned());
            (endpoint.clone().unwrap_or_else(|| built_in(BRAVE)), vec![json, key])
        }
    };
    url.query_pairs_mut().append_pair("q", query);
    Ok(Query { url, headers })
}

/// The query is never repeated in the text: an address in it would pass for a link that was found.
pub fn results(engine: &Engine, source: &Source) -> Result<Document, ReadError> {
    check_refusal(engine, source)?;
    let unreadable = || ReadError::SearchReply(engine.name());
    let hits = match engine {
        _ if source.body.len() > LONGEST_REPLY => None,
        Engine::Keyless => duckduckgo::hits(source)?,
        Engine::Searxng(_) => searxng(source.body)?,
        Engine::Brave { .. } => brave(source.body),
    };
    let hits = hits.ok_or_else(unreadable)?;
    if hits.is_empty() {
        return Ok(Document::text("No results.".to_owned()));
    }
    let shown = hits.iter().filter_map(|hit| hit.show(source.url)).take(MOST_RESULTS);
    let numbered: Vec<_> = shown.zip(1..).map(|(hit, number)| format!("{number}. {hit}")).collect();
    if numbered.is_empty() { Err(unreadable()) } else { Ok(Document::text(numbered.join("\n\n"))) }
}

fn check_refusal(engine: &Engine, source: &Source) -> Result<(), ReadError> {
    let names_key = || String::from_utf8_lossy(source.body).contains("SUBSCRIPTION_TOKEN_INVALID");
    match (engine, source.status) {
        (Engine::Searxng(_), 403) => Err(ReadError::SearxngJson),
        (Engine::Brave { .. }, 401 | 403) => Err(ReadError::BraveKey),
        (Engine::Brave { .. }, 422) if names_key() => Err(ReadError::BraveKey),
        (Engine::Keyless, 202 | 403 | 418) | (_, 429) => Err(ReadError::SearchBlocked(engine.name())),
        _ => check_status(source),
    }
}

fn searxng(body: &[u8]) -> Result<Option<Vec<Hit>>, ReadError> {
    #[derive(Deserialize)]
    struct Reply {
        results: Vec<Hit>,
        #[serde(default)]
        unresponsive_engines: Vec<Vec<String>>,
    }
    let Ok(reply) = serde_json::from_slice::<Reply>(body) else { return Ok(None) };
    if reply.results.is_empty() && !reply.unresponsive_engines.is_empty() {
        let failures: Vec<_> = reply.unresponsive_engines.iter().map(|failure| failure.join(": ")).collect();
        return Err(ReadError::SearxngEngines(one_line(&failures.join(", "), 300)));
    }
    Ok(Some(reply.results))
}

fn brave(body: &[u8]) -> Option<Vec<Hit>> {
    #[derive(Deserialize)]
    struct Reply {
        r#type: Option<String>,
        web: Option<Web>,
    }
    #[derive(Deserialize)]
    struct Web {
        results: Vec<Hit>,
    }
    let reply: Reply = serde_json::from_slice(body).ok()?;
    // A search that finds nothing has no `web`.
    let mut hits = reply.web.map(|web| web.results).or_else(|| (reply.r#type? == "search").then(Vec::new))?;
    for text in hits.iter_mut().flat_map(|hit| [&mut hit.title, &mut hit.description]).flatten() {
        *text = page::summary(text, 400);
    }
    Some(hits)
}

impl Hit {
    fn show(&self, base: &Url) -> Option<String> {
        let url = links::written(&links::resolve(base, self.url.as_deref().filter(|url| !url.is_empty())?)?);
        let line = |text: &Option<String>| one_line(text.as_deref().unwrap_or_default(), 400);
        Some(format!("{}\n   <{url}>\n   {}", line(&self.title), line(&self.description)).trim_end().to_owned())
    }
}
