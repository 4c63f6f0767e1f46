//! One profile with every gap filled from its preset.

use std::time::Duration;

use serde_json::{Map, Value};
use url::Url;

use super::error::{ErrorKind, ModelError};
use super::presets::{self, Fields, GENERIC, PRESETS, Preset, Replay};
use crate::config::{Dialect, ModelConfig, Price};
use crate::net;
use crate::phrase::Phrase;
use crate::say;

/// Request fields that `extra_body` cannot replace.
pub const RESERVED_FIELDS: [&str; 7] = ["model", "stream", "system", "instructions", "tools", "messages", "input"];

const ENDPOINTS: [(Dialect, &str); 3] =
    [(Dialect::Openai, "chat/completions"), (Dialect::Anthropic, "messages"), (Dialect::Responses, "responses")];

#[derive(Debug, Clone)]
pub struct Profile {
    pub name: String,
    pub model: String,
    pub context_tokens: u32,
    pub price: Option<Price>,
    pub second_look: bool,
    pub dialect: Dialect,
    /// Where requests are posted.
    pub endpoint: Url,
    /// The variable that holds its key; `None` when keyless.
    pub key_env: Option<String>,
    pub max_output_tokens: Option<u32>,
    /// The longest time without progress.
    pub timeout: Duration,
    pub(super) timeout_budget: Option<Duration>,
    pub(super) fallback: Vec<String>,
    pub(super) preset: &'static Preset,
    base: Url,
    extra_body: Map<String, Value>,
}

impl Profile {
    pub(super) fn resolve(name: &str, written: &ModelConfig) -> Result<Self, ModelError> {
        Self::fill(name, written).map_err(|problem| {
            ModelError::new(
                ErrorKind::NotConfigured,
                name,
                say!("Profile `{name}` {problem} in config.json.", name, problem),
            )
        })
    }

    fn fill(name: &str, written: &ModelConfig) -> Result<Self, Phrase> {
        let parse = |address| Url::parse(address).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
        let parse = |address| parse(address).ok_or_else(|| say!("has no http:// or https:// address. Set `api_url`"));
        let given = written.api_url.as_deref().map(parse).transpose()?;
        let preset = match (&written.provider, &given) {
            (Some(provider), _) => named(provider)?,
            (None, Some(url)) => PRESETS.iter().find(|preset| answers_at(preset, url)).unwrap_or(&GENERIC),
            (None, None) => named(presets::DEFAULT)?,
        };
        let url = given.map_or_else(|| parse(preset.url), Ok)?;
        let dialect = written.dialect.or(split_endpoint(&url).1).unwrap_or(preset.dialect);
        let base = base_of(&url, dialect, preset);
        let model = written.model.as_deref().filter(|model| !model.is_empty()).or(preset.model);
        let seconds = |seconds| Duration::try_from_secs_f64(seconds).unwrap_or_default();
        let path = ENDPOINTS.iter().find(|(known, _)| *known == dialect).map_or("", |(_, path)| path);
        Ok(Self {
            name: name.to_owned(),
            model: model.ok_or_else(|| say!("names no model. Set `model`"))?.to_owned(),
            context_tokens: written.context_tokens.unwrap_or(preset.context_tokens),
            price: written.price,
            second_look: written.second_look,
            dialect,
            endpoint: under(&base, path),
            key_env: key_env(written, preset, &url)?,
            max_output_tokens: written.max_output_tokens,
            timeout: seconds(written.timeout.unwrap_or(preset.timeout)),
            timeout_budget: written.timeout_budget.map(seconds),
            fallback: written.fallback.clone(),
            preset,
            base,
            extra_body: written.extra_body.clone(),
        })
    }

    /// The server, fit to show: a path or query may hold a secret.
    pub fn origin(&self) -> String {
        self.endpoint.origin().ascii_serialization()
    }

    /// Names the dialect, server and model in sealed reasoning.
    pub(super) fn maker(&self) -> String {
        format!("{}{} {}", self.origin(), self.endpoint.path(), self.model)
    }

    pub(super) fn probe_url(&self) -> Url {
        under(&self.base, self.preset.probe)
    }

    pub(super) fn models_url(&self) -> Url {
        under(&self.base, "models")
    }

    pub(super) fn replay(&self) -> Replay {
        let is_family = |preset: &&Preset| preset.family.is_some_and(|family| self.model.starts_with(family));
        let by_family = PRESETS.iter().find(is_family).filter(|_| self.preset.name == GENERIC.name);
        by_family.unwrap_or(self.preset).replay
    }

    /// A request's top-level settings: the dialect's `defaults`, then the preset's, then `extra_body`.
    pub(super) fn fields(&self, defaults: Value, has_tools: bool) -> Map<String, Value> {
        let applies = |fields: &&Fields| {
            fields.dialect == self.dialect
                && self.model.starts_with(fields.model_prefix)
                && version(&self.model) >= fields.since
                && (has_tools || !fields.only_with_tools)
        };
        let mut all = if let Value::Object(defaults) = defaults { defaults } else { Map::new() };
        for fields in self.preset.fields.iter().filter(applies) {
            all.extend(serde_json::from_str::<Map<_, _>>(fields.json).expect("presets hold JSON objects"));
        }
        all.extend(self.extra_body.clone());
        all.retain(|name, value| !value.is_null() && !RESERVED_FIELDS.contains(&name.as_str()));
        all
    }
}

fn named(provider: &str) -> Result<&'static Preset, Phrase> {
    PRESETS.iter().find(|preset| preset.name.eq_ignore_ascii_case(provider)).ok_or_else(|| {
        let known: Vec<_> = PRESETS.iter().map(|preset| preset.name).collect();
        say!(
            "names an unknown provider, `{provider}`. Set `provider` to one of {known}",
            provider,
            known = known.join(", ")
        )
    })
}

/// Hosted providers are known by their host, self-hosted servers by their usual port.
fn answers_at(preset: &Preset, url: &Url) -> bool {
    let Ok(home) = Url::parse(preset.url) else { return false };
    if net::is_local(&home) {
        return net::is_local(url) && url.port() == home.port();
    }
    url.host() == home.host() || url.host_str().is_some_and(|host| preset.other_hosts.contains(&host))
}

/// A preset's key is used only by a profile that chose the preset and kept its origin.
fn key_env(written: &ModelConfig, preset: &Preset, url: &Url) -> Result<Option<String>, Phrase> {
    if let Some(name) = &written.api_key_env {
        return Ok(Some(name.clone()).filter(|name| !name.is_empty()));
    }
    let Some(key) = preset.key else { return Ok(None) };
    let chosen = written.provider.is_some() || written.api_url.is_none();
    if chosen && Url::parse(preset.url).is_ok_and(|home| home.origin() == url.origin()) {
        Ok(Some(key.to_owned()))
    } else if answers_at(preset, url) {
        Err(say!("names no key. Set `api_key_env`, usually to {key},", key))
    } else {
        Ok(None)
    }
}

/// The base path of `url`, and the dialect that it implies if it is a full endpoint.
fn split_endpoint(url: &Url) -> (&str, Option<Dialect>) {
    let path = url.path().trim_end_matches('/');
    let split = |&(dialect, end)| Some((path.strip_suffix::<&str>(end)?.strip_suffix('/')?, Some(dialect)));
    ENDPOINTS.iter().find_map(split).unwrap_or((path, None))
}

fn base_of(url: &Url, dialect: Dialect, preset: &Preset) -> Url {
    let path = match split_endpoint(url) {
        (path, Some(_)) => path.to_owned(),
        // Anthropic's convention is a base URL without the version.
        (path, None) if dialect == Dialect::Anthropic && !path.ends_with("/v1") => format!("{path}/v1"),
        ("", None) => Url::parse(preset.url).map(|home| home.path().to_owned()).unwrap_or_default(),
        (path, None) => path.to_owned(),
    };
    let mut base = url.clone();
    base.set_path(&path);
    base
}

/// Unlike `Url::join`, keeps the last segment and the query.
fn under(base: &Url, path: &str) -> Url {
    let mut url = base.clone();
    url.set_path(&format!("{}/{path}", base.path().trim_end_matches('/')));
    url
}

/// `(5, 4)` for `gpt-5.4-mini`, `(4, 0)` for `claude-sonnet-4-20250514`.
fn version(model: &str) -> (u32, u32) {
    let from_digits = model.trim_start_matches(|c: char| !c.is_ascii_digit());
    let mut numbers = from_digits.split(['.', '-', 'o']).map(|part| part.parse().ok().filter(|&number| number < 100));
    (numbers.next().flatten().unwrap_or(0), numbers.next().flatten().unwrap_or(0))
}
