//! Why a call failed, and what to tell the user.

use std::time::Duration;

use super::profile::Profile;
use crate::phrase::{Phrase, Say};
use crate::say;
use crate::secret::Secrets;
use crate::text;

const LONGEST_QUOTE: usize = 200;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ErrorKind {
    /// Also a wrong address or model name, and a server that is not set up for the request.
    NotConfigured,
    BadKey,
    OutOfMoney,
    RateLimit,
    /// With the real limit, if the server says it.
    Overflow {
        context_tokens: Option<u32>,
    },
    BadRequest,
    Transient,
}

impl ErrorKind {
    pub fn code(self) -> &'static str {
        match self {
            Self::NotConfigured => "not_configured",
            Self::BadKey => "bad_key",
            Self::OutOfMoney => "out_of_money",
            Self::RateLimit => "rate_limit",
            Self::Overflow { .. } => "context_overflow",
            Self::BadRequest => "bad_request",
            Self::Transient => "transient",
        }
    }

    /// Whether the request was at fault, which says nothing about the provider's health.
    pub(super) fn is_ours(self) -> bool {
        matches!(self, Self::Overflow { .. } | Self::BadRequest)
    }
}

#[derive(Debug, Clone, thiserror::Error)]
#[error("{message}")]
pub struct ModelError {
    pub kind: ErrorKind,
    /// Empty when there is no profile at all.
    pub profile: String,
    message: Phrase,
}

impl ModelError {
    pub(super) fn new(kind: ErrorKind, profile: &str, message: Phrase) -> Self {
        Self { kind, profile: profile.to_owned(), message }
    }

    pub(super) fn followed_by(mut self, other: &Self) -> Self {
        self.message = Phrase::sentences([&self.message, &other.message]);
        // A fallback that is up but too small can still answer once the history is compacted.
        if matches!(other.kind, ErrorKind::Overflow { .. }) {
            (self.kind, self.profile) = (other.kind, other.profile.clone());
        }
        self
    }
}

impl Say for ModelError {
    fn phrase(&self) -> Phrase {
        self.message.clone()
    }
}

fn unreadable() -> Phrase {
    say!("sent a reply that cannot be read")
}

/// One failed exchange with a server.
#[derive(Debug)]
pub struct Fault {
    pub kind: ErrorKind,
    /// Completes the sentence "Profile `x` …".
    pub cause: Phrase,
    /// The server's or the system's own words, not yet masked.
    pub quote: String,
    /// Replaces the kind's usual advice.
    pub advice: Option<Phrase>,
    /// Its advice is then about the server, not the profile.
    pub lacks_tools: bool,
    /// Whether the same request may soon succeed.
    pub retry: bool,
    /// How long the server asked to be left alone.
    pub wait: Option<Duration>,
}

impl Fault {
    pub fn new(kind: ErrorKind, cause: Phrase) -> Self {
        let retry = matches!(kind, ErrorKind::Transient | ErrorKind::RateLimit);
        Self { kind, cause, quote: String::new(), advice: None, lacks_tools: false, retry, wait: None }
    }

    pub fn transient(cause: Phrase) -> Self {
        Self::new(ErrorKind::Transient, cause)
    }

    pub fn overflow(context_tokens: Option<u32>) -> Self {
        Self::new(ErrorKind::Overflow { context_tokens }, say!("cannot fit the conversation in its context"))
    }

    pub fn unreadable(data: &str) -> Self {
        Self::transient(unreadable()).quoting(data).advising(say!("Check the profile's `api_url` and `dialect`."))
    }

    pub fn is_unreadable(&self) -> bool {
        self.cause == unreadable()
    }

    pub fn quoting(self, quote: impl Into<String>) -> Self {
        Self { quote: quote.into(), ..self }
    }

    pub fn advising(self, advice: Phrase) -> Self {
        Self { advice: Some(advice), ..self }
    }

    pub fn without_retry(self) -> Self {
        Self { retry: false, ..self }
    }

    /// What went wrong, as a sentence without its full stop.
    pub fn summary(&self, profile: &Profile) -> Phrase {
        say!("Profile `{name}` {cause}", name = profile.name, cause = self.cause)
    }

    pub fn explain(&self, profile: &Profile, secrets: &Secrets) -> ModelError {
        let advice = self.advice.clone().unwrap_or_else(|| self.usual_advice(profile));
        self.told(self.summary(profile), advice, profile, secrets)
    }

    /// For someone who is filling in a form: there is no profile yet, and no file to check.
    pub fn explain_trial(&self, profile: &Profile, secrets: &Secrets) -> ModelError {
        let advice = match self.kind {
            _ if self.lacks_tools => self.advice.phrase(),
            ErrorKind::BadKey => say!("Check the key."),
            ErrorKind::OutOfMoney => say!("Add credit with the provider."),
            ErrorKind::RateLimit => say!("Try again shortly."),
            _ => say!("Check the address and the model, and that the server is running."),
        };
        self.told(say!("The test {cause}", cause = self.cause), advice, profile, secrets)
    }

    fn told(&self, summary: Phrase, advice: Phrase, profile: &Profile, secrets: &Secrets) -> ModelError {
        // Masked before it is cut, or half a key could show.
        let masked = secrets.mask(self.quote.as_str());
        let words: Vec<_> = masked.split_whitespace().take(LONGEST_QUOTE).collect();
        let quote = text::visible_line(&words.join(" "), LONGEST_QUOTE);
        let what = Phrase::join([summary, quote.trim_end_matches('.').into()], ": ");
        ModelError::new(self.kind, &profile.name, say!("{what}. {advice}", what, advice))
    }

    fn usual_advice(&self, profile: &Profile) -> Phrase {
        match (self.kind, &profile.key_env, self.wait) {
            (ErrorKind::NotConfigured, ..) => say!("Check the profile's `api_url`, `model` and `dialect`."),
            (ErrorKind::BadKey, Some(variable), _) => {
                say!("Check {variable} in keys.env or the environment.", variable)
            }
            (ErrorKind::BadKey, None, _) => say!("Set the profile's `api_key_env`, and put that key in keys.env."),
            (ErrorKind::OutOfMoney, ..) => say!("Add credit with the provider, or choose another with /model."),
            (ErrorKind::Overflow { .. }, ..) => say!("Use /compact or /new, and check `context_tokens`."),
            (ErrorKind::BadRequest, ..) => say!("Check the profile's `model` and `extra_body`, or try /new."),
            (_, _, Some(wait)) => say!("Try again in {wait}, or choose another with /model.", wait = duration(wait)),
            _ => say!("Try again shortly, or choose another with /model."),
        }
    }
}

/// `0.5 s`, `20 s`, `5 min`
pub fn duration(length: Duration) -> String {
    match length.as_secs() {
        0..120 => format!("{} s", (length.as_secs_f64() * 10.0).round() / 10.0),
        seconds => format!("{} min", seconds.div_ceil(60)),
    }
}
