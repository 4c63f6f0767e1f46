//! What a watcher makes of a check.

use std::fmt;

use regex_lite::Regex;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::MemoError;
use crate::phrase::{Phrase, Say};
use crate::say;
use crate::text;

/// How much of a value is kept and shown. A checksum covers the rest.
const SHOWN_CHARS: usize = 300;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Watch {
    pub command: String,
    pub pick: Option<Pick>,
    pub condition: Condition,
}

/// The part of the output that is watched.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub enum Pick {
    /// Its first group, or else its whole match.
    Regex(String),
    JsonPath(String),
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub enum Condition {
    Changes,
    /// The value matches this pattern; without one, the picking regex finds anything at all.
    Matches(Option<String>),
    Above(f64),
    Below(f64),
}

/// What a watcher remembers. It differs between checks only when there is a reason to store it:
/// a reading that wanders on one side of a threshold is not part of it.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Seen {
    /// For [`Condition::Changes`]: the start of the value, and its checksum.
    value: Option<(String, u32)>,
    is_met: bool,
    pub(super) is_broken: bool,
}

#[derive(Debug, Clone, PartialEq)]
pub enum News {
    /// The value changed, matched or crossed.
    Alert(Phrase),
    /// The value is back to normal, or the check works again.
    Recovered(Phrase),
    Broken(Phrase),
}

#[derive(Debug, PartialEq)]
pub struct Verdict {
    pub seen: Seen,
    pub news: Option<News>,
    /// Why the check failed, whether or not that is news.
    pub failure: Option<Phrase>,
}

impl Watch {
    pub(super) fn new(command: String, pick: Option<Pick>, condition: Condition) -> Result<Self, MemoError> {
        if condition == Condition::Matches(None) && !matches!(pick, Some(Pick::Regex(_))) {
            return Err(MemoError::invalid("condition", say!("say what must match, like `matches in stock`")));
        }
        Ok(Self { command, pick, condition })
    }

    /// Judges the command's output, or the cause of its failure.
    pub(super) fn judge(&self, before: &Seen, check: Result<&str, &Phrase>) -> Verdict {
        match check.map_err(Phrase::clone).and_then(|output| self.compare(before, output)) {
            Ok((seen, news)) => {
                let mended = before.is_broken.then(|| News::Recovered(say!("the check works again")));
                Verdict { seen, news: news.or(mended), failure: None }
            }
            Err(cause) => Verdict {
                seen: Seen { is_broken: true, ..before.clone() },
                news: (!before.is_broken).then(|| News::Broken(say!("the check failed: {cause}", cause))),
                failure: Some(cause),
            },
        }
    }

    fn compare(&self, before: &Seen, output: &str) -> Result<(Seen, Option<News>), Phrase> {
        let picked = self.pick.as_ref().map_or_else(|| Ok(output.trim().to_owned()), |pick| pick.from(output));
        let (is_met, value) = match &self.condition {
            Condition::Changes => return Ok(changed(before, &picked?)),
            Condition::Matches(None) => (picked.is_ok(), picked.unwrap_or_else(|_| output.trim().into())),
            Condition::Matches(Some(pattern)) => (regex(pattern)?.is_match(&picked.clone()?), picked?),
            Condition::Above(limit) => (number(&picked.clone()?)? > *limit, picked?),
            Condition::Below(limit) => (number(&picked.clone()?)? < *limit, picked?),
        };
        let (condition, value) = (&self.condition, text::clip(&value, SHOWN_CHARS));
        let news = match (before.is_met, is_met) {
            (false, true) => Some(News::Alert(say!("now {condition}: {value}", condition, value))),
            (true, false) => Some(News::Recovered(say!("no longer {condition}: {value}", condition, value))),
            _ => None,
        };
        Ok((Seen { is_met, ..Seen::default() }, news))
    }
}

fn changed(before: &Seen, value: &str) -> (Seen, Option<News>) {
    let value = (text::clip(value, SHOWN_CHARS), crc32fast::hash(value.as_bytes()));
    let news = before.value.as_ref().filter(|old| **old != value).map(|old| match old.0 == value.0 {
        true => say!("changed, past its first {most} characters", most = SHOWN_CHARS),
        false => say!("changed from “{old}” to “{new}”", old = old.0, new = value.0),
    });
    (Seen { value: Some(value), ..Seen::default() }, news.map(News::Alert))
}

fn regex(pattern: &str) -> Result<Regex, Phrase> {
    Regex::new(pattern).map_err(|error| say!("`{pattern}` is not a regex: {error}", pattern, error = error.to_string()))
}

/// The first number in `value`, as in `temp=48.3'C` or `$1,299.00`. Other commas are decimal commas.
fn number(value: &str) -> Result<f64, Phrase> {
    let pattern = regex(r"(-?[1-9]\d{0,2}(?:,\d{3})+(?:\.\d+)?\b)|-?(?:\d+(?:[.,]\d+)?|\.\d+)(?:[eE][-+]?\d+)?")?;
    let value = &value.replace('\u{2212}', "-");
    let found =
        pattern.captures(value).map(|found| found[0].replace(',', if found.get(1).is_some() { "" } else { "." }));
    found
        .and_then(|digits| digits.parse().ok())
        .ok_or_else(|| say!("no number in “{value}”", value = text::clip(value, 80)))
}

impl Pick {
    pub(super) fn regex(pattern: &str) -> Result<Self, MemoError> {
        regex(pattern).map(|_| Self::Regex(pattern.into())).map_err(|problem| MemoError::invalid("regex", problem))
    }

    fn from(&self, output: &str) -> Result<String, Phrase> {
        match self {
            Self::Regex(pattern) => {
                let found = regex(pattern)?.captures(output).and_then(|found| found.get(1).or(found.get(0)));
                found
                    .map(|found| found.as_str().into())
                    .ok_or_else(|| say!("nothing in the output matches `{pattern}`", pattern))
            }
            Self::JsonPath(path) => {
                let json: Value = serde_json::from_str(output).map_err(|_| say!("the output is not JSON"))?;
                match json.pointer(&pointer(path)).ok_or_else(|| say!("the output has no `{path}`", path))? {
                    Value::String(text) => Ok(text.clone()),
                    other => Ok(other.to_string()),
                }
            }
        }
    }
}

/// `$.a.b[0]` as the JSON pointer `/a/b/0`. A pointer stays as it is.
fn pointer(path: &str) -> String {
    if path.starts_with('/') {
        return path.into();
    }
    let steps = path.trim_start_matches('$').split(['.', '[', ']']).filter(|step| !step.is_empty());
    steps.map(|step| format!("/{}", step.trim_matches(['"', '\'']).replace('~', "~0").replace('/', "~1"))).collect()
}

impl Condition {
    pub(super) fn parse(text: &str) -> Result<Self, MemoError> {
        let refuse = |problem| MemoError::invalid("condition", problem);
        let spaced =
            text.strip_prefix('>').map(|rest| ("above", rest)).or(text.strip_prefix('<').map(|rest| ("below", rest)));
        let (word, rest) = spaced.or(text.split_once(' ')).unwrap_or((text, ""));
        let limit = rest.trim().trim_end_matches('%').parse().ok().filter(|limit: &f64| limit.is_finite());
        match (word.to_lowercase().as_str(), rest.trim(), limit) {
            ("changes", "", _) => Ok(Self::Changes),
            ("matches", "", _) => Ok(Self::Matches(None)),
            ("matches", pattern, _) => regex(pattern).map(|_| Self::Matches(Some(pattern.into()))).map_err(refuse),
            ("above", _, Some(limit)) => Ok(Self::Above(limit)),
            ("below", _, Some(limit)) => Ok(Self::Below(limit)),
            _ => Err(refuse(say!("write `changes`, `matches REGEX`, `above 30` or `below 5`"))),
        }
    }
}

impl Say for Condition {
    fn phrase(&self) -> Phrase {
        match self {
            Self::Changes => say!("changes"),
            Self::Matches(None) => say!("matches"),
            Self::Matches(Some(pattern)) => say!("matches {pattern}", pattern),
            Self::Above(limit) => say!("above {limit}", limit),
            Self::Below(limit) => say!("below {limit}", limit),
        }
    }
}

/// A spelling that [`Condition::parse`] reads back.
impl fmt::Display for Condition {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        self.phrase().fmt(out)
    }
}
