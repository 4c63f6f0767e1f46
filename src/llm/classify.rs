//! The one error classifier, for failed responses and for errors inside a stream.

use jiff::Timestamp;
use reqwest::header::HeaderMap;
use serde_json::Value;

use super::error::{ErrorKind, Fault};
use super::retry_after;
use crate::phrase::Phrase;
use crate::say;

const NO_MONEY: &[&str] = &[
    "insufficient_quota",
    "exceeded_current_quota_error",
    "credit_balance_exhausted",
    "spend_limit",
    "usage_limit_exceeded",
    "billing_error",
    "credit balance is too low",
    "insufficient balance",
];
const BAD_KEY: &[&str] = &["authentication_error", "invalid_api_key", "api key not valid", "valid api key"];
const RATE_LIMIT: &[&str] = &["rate limit", "rate_limit", "too many requests", "slow_down"];
const OVERFLOW: &[&str] = &[
    "context_length_exceeded",
    "maximum context length is",
    "prompt is too long",
    "prompt too long",
    "request_too_large",
    "exceed_context_size_error",
    "context size has been exceeded",
    "exceeded model token limit",
    "range of input length",
    "maximum prompt length",
    "reduce the length",
];
/// In an overflow message, the real limit follows one of these.
const BEFORE_LIMIT: &[&str] =
    &["context length is ", "prompt length is ", "tokens > ", "token limit: ", "should be [1, ", "allowed ("];
const NO_SUCH_MODEL: &[&str] = &["model_not_found", "model not exist", "not a valid model"];
/// A marker, and what to do when a complaint has it.
type Advice = &'static [(&'static str, fn() -> Phrase)];
const NO_TOOLS: Advice = &[
    ("--jinja", || say!("Start llama-server with --jinja.")),
    ("--enable-auto-tool-choice", || say!("Start vLLM with --enable-auto-tool-choice and --tool-call-parser.")),
    ("does not support tools", || say!("Choose a model that supports tools.")),
];
const ADVICE: Advice = &[
    ("must be passed back", || say!("Set the profile's `provider` to the maker of its model.")),
    ("/v1/responses", || say!("Set the profile's `dialect` to \"responses\".")),
];

// GLM tells these apart by code alone.
const GLM_NO_MONEY: &str = "1113";
const GLM_OVERFLOW: &str = "1261";
const GLM_PLAN_USED_UP: &str = "1308";

/// What an error body says, whatever its shape.
struct Complaint {
    error: Value,
    message: String,
    code: String,
    /// The message, type and codes in lower case. Not the whole body, which may echo the conversation.
    words: String,
}

/// A response with a status other than success.
pub fn response(status: u16, headers: &HeaderMap, body: &str, now: Timestamp) -> Fault {
    let complaint = Complaint::read(body);
    let wait = retry_after::wait(headers, &complaint.error, now);
    let mut fault = complaint.judge(Some(status), wait.is_some());
    fault.cause = fault.cause.then(format!(" (HTTP {status})"));
    fault.wait = wait.or(fault.wait);
    match headers.get("x-should-retry").map(|value| value.as_bytes()) {
        Some(b"true") => fault.retry = true,
        Some(b"false") => fault.retry = false,
        _ => {}
    }
    fault
}

/// An error that came after a status of success.
pub fn in_stream(data: &str) -> Fault {
    let complaint = Complaint::read(data);
    let status = |name| u16::try_from(complaint.error[name].as_u64()?).ok().filter(|code| (400..600).contains(code));
    complaint.judge(status("status_code").or_else(|| status("code")), false)
}

impl Complaint {
    fn read(body: &str) -> Self {
        let json: Value = serde_json::from_str(body).unwrap_or_default();
        let json = json.get(0).unwrap_or(&json);
        let error = json.get("error").filter(|error| error.is_object()).unwrap_or(json);
        let said = [&error["message"], &error["detail"], &error["error"]].into_iter().find(|said| !said.is_null());
        let mut message = said.map_or_else(|| title(body).unwrap_or(body).to_owned(), plain);
        // OpenRouter keeps the words of the provider behind it here.
        if let Some(upstream) = error["metadata"]["raw"].as_str() {
            message = format!("{message}: {upstream}");
        }
        let code = plain(&error["code"]);
        let words = format!("{message} {code} {} {}", error["type"], error["details"]["error_code"]).to_lowercase();
        Self { error: error.clone(), message, code, words }
    }

    fn says(&self, markers: &[&str]) -> bool {
        markers.iter().any(|marker| self.words.contains(marker))
    }

    fn advice(&self, table: Advice) -> Option<Phrase> {
        table.iter().find(|(marker, _)| self.words.contains(marker)).map(|(_, advice)| advice())
    }

    /// The order matters: providers send "no money" as 429, and rate limits that speak of length.
    fn judge(&self, status: Option<u16>, names_a_wait: bool) -> Fault {
        let fault = if self.says(NO_MONEY) || self.code == GLM_NO_MONEY || (status == Some(402) && !names_a_wait) {
            Fault::new(ErrorKind::OutOfMoney, say!("is out of credit"))
        } else if self.code == GLM_PLAN_USED_UP {
            let fault = Fault::new(ErrorKind::RateLimit, say!("has used up its plan for now"));
            Fault { wait: Some(retry_after::LONGEST), ..fault }
        } else if matches!(status, Some(402 | 429)) || self.says(RATE_LIMIT) {
            Fault::new(ErrorKind::RateLimit, say!("hit a rate limit"))
        } else if matches!(status, Some(401 | 403)) || self.says(BAD_KEY) {
            Fault::new(ErrorKind::BadKey, say!("did not get its API key accepted"))
        } else if status == Some(413) || self.is_overflow() {
            Fault::overflow(self.context_limit())
        } else if let Some(advice) = self.advice(NO_TOOLS) {
            Fault {
                lacks_tools: true,
                ..Fault::new(ErrorKind::NotConfigured, say!("cannot use tools")).advising(advice)
            }
        } else {
            self.judge_status(status)
        };
        fault.quoting(&self.message)
    }

    fn judge_status(&self, status: Option<u16>) -> Fault {
        let rejected = Fault::new(ErrorKind::BadRequest, say!("rejected the request"));
        let rejected = Fault { advice: self.advice(ADVICE), ..rejected };
        let not_found =
            Fault::new(ErrorKind::NotConfigured, say!("names a model or address that its server does not have"));
        match status {
            _ if self.says(NO_SUCH_MODEL) => not_found,
            Some(404 | 405) => not_found,
            Some(300..400) => Fault::new(ErrorKind::NotConfigured, say!("was redirected"))
                .advising(say!("Its key does not follow: set `api_url` to the new address.")),
            None if self.says(&["invalid_request", "invalid_prompt"]) => rejected,
            None | Some(408 | 409 | 500..) => Fault::transient(say!("had a server error")),
            Some(_) => rejected,
        }
    }

    fn is_overflow(&self) -> bool {
        let in_geminis_words = self.says(&["input token count"]) && self.says(&["exceeds the maximum"]);
        self.says(OVERFLOW) || self.code == GLM_OVERFLOW || in_geminis_words
    }

    fn context_limit(&self) -> Option<u32> {
        let number_after = |marker: &&str| {
            let rest = self.words.split_once(marker)?.1.chars().take_while(|&c| c.is_ascii_digit() || c == ',');
            rest.filter(char::is_ascii_digit).collect::<String>().parse().ok()
        };
        let stated = self.error["n_ctx"].as_u64().and_then(|tokens| u32::try_from(tokens).ok());
        stated.or_else(|| BEFORE_LIMIT.iter().find_map(number_after)).filter(|&tokens| tokens > 0)
    }
}

fn plain(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), str::to_owned)
}

/// The title of an HTML page, which is all of it that is worth quoting.
pub fn title(page: &str) -> Option<&str> {
    Some(page.split_once("<title>")?.1.split_once("</title>")?.0)
}
