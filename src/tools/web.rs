use std::time::Duration;

use futures_util::future::BoxFuture;
use schemars::JsonSchema;
use serde::Deserialize;
use url::Url;

use super::{Call, Context, Output, Pending, Tool, ToolError, Visit, Work, look};
use crate::config::Edition;
use crate::gate::{Action, links};
use crate::net::{Consent, EgressError, Fetched, Target};
use crate::phrase::Phrase;
use crate::sandbox::{Launch, Writes};
use crate::say;
use crate::store::off_thread;
use crate::web::search::{self, Engine};
use crate::web::{self, Document, ReadError, Source};
use crate::{clock, text};

const BRAVE_KEY: &str = "BRAVE_SEARCH_API_KEY";
const PDF_PATIENCE: Duration = Duration::from_secs(30);
const LONGEST_URL: usize = 4000;

/// Leaves room in a page for the remarks around it.
const REMARKS: usize = 200;

/// Read a page, feed, calendar or PDF (url), or search the web (query).
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Web {
    #[serde(default)]
    url: String,
    #[serde(default)]
    query: String,
    #[serde(default)]
    offset: usize,
}

impl Tool for Web {
    const NAME: &'static str = "web";
}

/// For the search engine, whose address is the owner's choice. Where it redirects to is not.
struct Configured(Target);

impl Consent for Configured {
    fn may_contact<'a>(&'a self, target: &'a Target, _: Option<&'a Url>) -> BoxFuture<'a, Result<(), Phrase>> {
        self.may_enter_lan(target)
    }

    fn may_enter_lan<'a>(&'a self, target: &'a Target) -> BoxFuture<'a, Result<(), Phrase>> {
        let is_engine = *target == self.0 || target.host == self.0.host && target.port == 443;
        Box::pin(std::future::ready(
            is_engine.then_some(()).ok_or("the search engine sent the request elsewhere".into()),
        ))
    }
}

fn address(text: &str) -> Result<Url, ToolError> {
    let text = text.trim();
    let url = Url::parse(&if text.contains("://") { text.to_owned() } else { format!("https://{text}") });
    url.ok()
        .filter(|_| text.len() <= LONGEST_URL)
        .ok_or_else(|| ToolError::Arguments("url is not a valid address".into()))
}

pub(super) async fn fetch(url: &Url, context: &Context<'_>) -> Result<Fetched, ToolError> {
    let door = context.host.door(Visit { url: Some(url), may_park: context.may_park, tripwire: None, clock: None });
    let egress = context.host.egress();
    let fetched = context.cancel.run_until_cancelled(egress.get(url, &[], &*door)).await;
    Ok(fetched.ok_or_else(|| ToolError::Refused(say!("interrupted")))??)
}

async fn with_source<T: Send + 'static>(
    fetched: Fetched,
    work: impl FnOnce(&Source) -> T + Send + 'static,
) -> (T, Fetched) {
    off_thread(move || {
        let Fetched { url, status, content_type, body } = &fetched;
        (work(&Source { url, status: *status, content_type, body }), fetched)
    })
    .await
}

/// What a watcher sees at `url`.
pub async fn watch(url: &str, selector: Option<&str>, context: &Context<'_>) -> Result<String, ToolError> {
    let selector = selector.map(str::to_owned);
    Ok(with_source(fetch(&address(url)?, context).await?, move |source| web::select(source, selector.as_deref()))
        .await
        .0?)
}

/// A watcher's check is a page if it starts with a URL. Any CSS selector comes after that.
pub fn watched_page(check: &str) -> Option<(&str, Option<&str>)> {
    let (url, selector) = check.split_once(char::is_whitespace).unwrap_or((check, ""));
    (url.starts_with("http://") || url.starts_with("https://"))
        .then_some((url, Some(selector.trim()).filter(|selector| !selector.is_empty())))
}

/// A PDF is a stranger's input to a large parser, so that runs in the sandbox.
async fn pdf_text(body: Vec<u8>, context: &Context<'_>) -> Result<String, ToolError> {
    if context.config.edition == Edition::Open {
        return Err(ToolError::Refused(say!("it is a PDF, which this edition cannot read")));
    }
    let launch = Launch {
        input: true,
        split_errors: true,
        ..Launch::new("cat > $TMPDIR/a.pdf && pdftotext -layout $TMPDIR/a.pdf -", Writes::Nothing)
    };
    let process = context.kit.sandbox.start(&context.confinement.policy, &launch).await?;
    let (exit, text, errors) = process.filter(body, web::MOST_TEXT, PDF_PATIENCE, context.cancel).await;
    match text {
        text if exit.succeeded() && text.trim().is_empty() => {
            Err(ToolError::Refused(say!("the PDF has no text: it may be a scan")))
        }
        text if exit.succeeded() => Ok(text),
        _ => Err(ToolError::Refused(say!(
            "pdftotext (Debian's poppler-utils) could not read the PDF: {why}",
            why = errors.trim()
        ))),
    }
}

impl Web {
    async fn search(&self, context: &Context<'_>) -> Result<Result<Document, ReadError>, ToolError> {
        let settings = &context.config.search;
        let engine = match (&settings.searxng_url, context.kit.secrets.get(BRAVE_KEY)) {
            (Some(instance), _) => Engine::Searxng(instance.clone()),
            (None, Some(key)) => Engine::Brave { key, endpoint: settings.brave_url.clone() },
            (None, None) => Engine::Keyless,
        };
        let (query, egress) = (search::request(&engine, &self.query)?, context.host.egress());
        let headers: Vec<(&str, &str)> = query.headers.iter().map(|(name, value)| (*name, value.as_str())).collect();
        let fetched = context
            .cancel
            .run_until_cancelled(egress.get(&query.url, &headers, &Configured(Target::of(&query.url)?)))
            .await;
        let fetched = fetched.ok_or_else(|| ToolError::Refused(say!("interrupted")))??;
        Ok(with_source(fetched, move |source| search::results(&engine, source)).await.0)
    }

    async fn read(&self, url: &Url, context: &Context<'_>) -> Result<Result<Document, ReadError>, ToolError> {
        let zone = context.config.zone();
        Ok(match with_source(fetch(url, context).await?, move |source| web::read(source, clock::now(), &zone)).await {
            (Ok(Document::Pdf), fetched) => {
                Ok(Document::Text { text: pdf_text(fetched.body, context).await?, links: Vec::new() })
            }
            (other, _) => other,
        })
    }

    async fn run(&self, context: &Context<'_>) -> Result<Output, ToolError> {
        let url = match (self.url.trim().is_empty(), self.query.trim().is_empty()) {
            (false, true) => Some(address(&self.url)?),
            (true, false) => None,
            _ => return Err(ToolError::Arguments("give either url or query".into())),
        };
        let document = match &url {
            Some(url) => self.read(url, context).await,
            None => self.search(context).await,
        };
        let document = match document {
            // These may quote a redirect, or a PDF. A refused host's name is only ever a name.
            Err(
                error @ (ToolError::Refused(_)
                | ToolError::Egress(EgressError::Scheme(_) | EgressError::Resolve { .. })),
            ) => return Ok(Output { outside: true, ..Output::failed(error) }),
            other => other?,
        };
        let (text, found) = match document {
            Ok(Document::Text { text, links }) => (text, links),
            Ok(Document::Pdf) => return Err(ToolError::Refused(say!("the search engine answered with a PDF"))),
            // It may quote the server.
            Err(error) => return Ok(Output { outside: true, ..Output::failed(error) }),
        };
        if self.offset >= text.len().max(1) {
            return Err(ToolError::Arguments(format!(
                "offset {} is past the end, which is at {}",
                self.offset,
                text.len()
            )));
        }
        let from = text.floor_char_boundary(self.offset);
        let page = &text[from..text.floor_char_boundary(from.saturating_add(context.page - REMARKS))];
        let to = from
            + page
                .rfind('\n')
                .filter(|&at| from + page.len() < text.len() && at > page.len() / 2)
                .map_or(page.len(), |at| at + 1);

        let is_own = |link: &Url| match (&url, link.host_str()) {
            (Some(url), Some(host)) => {
                url.host_str() == Some(host) || !links::echoes(&url[url::Position::BeforePath..], host)
            }
            // A search may name a site, but not spell out an address on it.
            _ => {
                link.path() == "/" && link.query().is_none()
                    || !links::echoes(
                        &self.query,
                        link[url::Position::BeforeHost..].split(['&', '#']).next().unwrap_or_default(),
                    )
            }
        };
        let keys = found.iter().filter(|link| is_own(link)).chain(&url).map(links::key).collect();
        let mut output = Output { outside: true, links: keys, ..Output::ok(&text[from..to]) };
        if output.text.matches('\u{fffd}').count() > 5 {
            output = output.remark("parts of it could not be decoded: it names no charset, or the wrong one");
        }
        Ok(if to < text.len() {
            output.remark(format!("{} bytes in all; go on with offset {to}", text.len()))
        } else {
            output
        })
    }
}

impl Call for Web {
    fn action<'a>(&'a self, _: &'a Context) -> Pending<'a, Action> {
        look(if self.url.is_empty() {
            say!("Search the web for {query}", query = text::clip(&self.query, 100))
        } else {
            say!("Read {name}", name = links::shown(&self.url))
        })
    }

    fn work<'a>(&'a self, context: &'a Context) -> Work<'a> {
        Work::run(self.run(context))
    }
}
