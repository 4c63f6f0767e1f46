use aibox::web::search::{self, Engine};
use aibox::web::{Document, ReadError};

use crate::{parts, with};

fn results(engine: &Engine, status: u16, body: &str) -> Result<Document, ReadError> {
    with(status, "", body, |source| search::results(engine, source))
}

#[test]
fn duckduckgo_results_lose_their_redirects_and_adverts() {
    let page = r#"<div class="result result--ad"><a class="result__a" href="https://example.net/buy">Buy</a></div>
        <div class="result"><a class="result__a" href="//duckduckgo.com/l/?uddg=https%3A%2F%2Fexample.com%2Fa&amp;rut=1">
        A &amp; B</a><a class="result__snippet">The <b>first</b> one</a></div>"#;
    let (text, links) = parts(results(&Engine::Keyless, 200, page));
    assert_eq!(text, "1. A & B\n   <https://example.com/a>\n   The first one");
    assert_eq!(links, ["https://example.com/a"]);
}

#[test]
fn only_the_engine_can_say_no_results() {
    let ask = |status, body| results(&Engine::Keyless, status, body);
    assert_eq!(parts(ask(200, "<div class=no-results>Nothing</div>")).0, "No results.");
    assert_eq!(ask(200, "<form id=challenge-form>"), Err(ReadError::SearchBlocked("DuckDuckGo")));
    assert_eq!(ask(202, ""), Err(ReadError::SearchBlocked("DuckDuckGo")));
    assert_eq!(ask(200, "<p>Welcome"), Err(ReadError::SearchReply("DuckDuckGo")));
}

#[test]
fn searxng_is_asked_for_json() {
    let engine = Engine::Searxng("https://example.org/searx/".parse().unwrap());
    let url = search::request(&engine, "a & b").unwrap().url;
    assert_eq!(url.as_str(), "https://example.org/searx/search?format=json&q=a+%26+b");
    let reply = r#"{"results": [{"title": "A", "url": "https://example.com/", "content": "B"}]}"#;
    assert_eq!(parts(results(&engine, 200, reply)).0, "1. A\n   <https://example.com/>\n   B");
    assert_eq!(results(&engine, 403, ""), Err(ReadError::SearxngJson));
    let failed = r#"{"results": [], "unresponsive_engines": [["one", "CAPTCHA"]]}"#;
    assert_eq!(results(&engine, 200, failed), Err(ReadError::SearxngEngines("one: CAPTCHA".into())));
}

#[test]
fn brave_gets_its_key_in_a_header() {
    let engine = Engine::Brave { key: "key".into(), endpoint: None };
    assert!(search::request(&engine, "a").unwrap().headers.contains(&("x-subscription-token", "key".into())));
    let reply = r#"{"web": {"results": [{"title": "A", "url": "https://example.com/", "description": "<b>B</b>"}]}}"#;
    assert_eq!(parts(results(&engine, 200, reply)).0, "1. A\n   <https://example.com/>\n   B");
    assert_eq!(parts(results(&engine, 200, r#"{"type": "search"}"#)).0, "No results.");
    assert_eq!(results(&engine, 200, "{}"), Err(ReadError::SearchReply("Brave")));
    assert_eq!(results(&engine, 401, ""), Err(ReadError::BraveKey));
}
