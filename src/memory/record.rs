//! A memory, what goes into one, and its limits.

use std::collections::HashSet;
use std::fmt;
use std::str::FromStr;

use jiff::Timestamp;
use serde::{Deserialize, Serialize, Serializer};
use serde_json::{Map, Value};

use super::Refusal;

pub const MOST_CONTENT_BYTES: usize = 16 << 10;
const MOST_SUMMARY_BYTES: usize = 4 << 10;
const MOST_LABEL_BYTES: usize = 512;
const MOST_TAGS: usize = 32;
const MOST_EXTRA_BYTES: usize = 16 << 10;

pub const USUAL_IMPORTANCE: u8 = 5;

/// Names one of a person's memories for good: `m42`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Id(pub(super) u32);

impl fmt::Display for Id {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "m{}", self.0)
    }
}

crate::say_as_displayed!(Id);

impl FromStr for Id {
    type Err = Refusal;

    fn from_str(text: &str) -> Result<Self, Refusal> {
        let digits = text.trim().trim_matches(['[', ']']).trim_start_matches(['m', 'M', '#']);
        digits.parse().map(Self).map_err(|_| Refusal::NotAnId(crate::text::visible_line(text, 40)))
    }
}

impl Serialize for Id {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

/// Serialises as the object that exports and searches print, and that an import reads back.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Memory {
    /// Not `id`, which belongs to whoever imported it.
    #[serde(rename = "memory_id")]
    pub id: Id,
    pub content: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub summary: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub topic: String,
    pub tags: Vec<String>,
    /// From 1 to 10.
    pub importance: u8,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub source: String,
    pub created_at: Timestamp,
    pub updated_at: Timestamp,
    /// Saved under outside content: found by search, never recalled.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub flagged: bool,
    /// Imported fields that aibox has no use for.
    #[serde(flatten)]
    pub extra: Map<String, Value>,
}

/// A memory to save or import. What it leaves empty takes a default, or stays as it is in a duplicate.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Draft {
    pub content: String,
    pub summary: String,
    pub topic: String,
    pub tags: Vec<String>,
    pub importance: Option<u8>,
    pub source: String,
    pub created_at: Option<Timestamp>,
    pub updated_at: Option<Timestamp>,
    pub flagged: bool,
    pub extra: Map<String, Value>,
}

/// The fields to replace in a memory.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Patch {
    /// New content drops the summary of the old.
    pub content: Option<String>,
    pub topic: Option<String>,
    pub tags: Option<Vec<String>>,
    pub importance: Option<u8>,
    /// `Some(true)` for a change made under outside content; `Some(false)` when the owner confirms the memory.
    pub flagged: Option<bool>,
}

impl Draft {
    /// Refuses what a save would refuse.
    pub fn check(&self) -> Result<(), Refusal> {
        Memory::new(Id(0), self.clone(), Timestamp::UNIX_EPOCH).check()
    }
}

impl Memory {
    pub(super) fn new(id: Id, draft: Draft, now: Timestamp) -> Self {
        let created_at = whole_second(draft.created_at.or(draft.updated_at).unwrap_or(now));
        Self {
            id,
            content: draft.content,
            summary: draft.summary,
            topic: draft.topic.trim().to_owned(),
            tags: tidy(draft.tags),
            importance: draft.importance.unwrap_or(USUAL_IMPORTANCE),
            source: draft.source,
            created_at,
            updated_at: draft.updated_at.map_or(created_at, whole_second),
            flagged: draft.flagged,
            extra: draft.extra,
        }
    }

    /// This memory once `draft`, which has the same content, is saved over it.
    pub(super) fn merged(&self, draft: Draft, now: Timestamp) -> Self {
        let importance = draft.importance.unwrap_or(self.importance);
        let new = Self::new(self.id, draft, now);
        let either = |new: &String, old: &String| if new.is_empty() { old.clone() } else { new.clone() };
        let mut merged = Self {
            id: self.id,
            content: new.content.clone(),
            summary: either(&new.summary, &self.summary),
            topic: either(&new.topic, &self.topic),
            tags: tidy([self.tags.clone(), new.tags.clone()].concat()),
            importance,
            source: either(&new.source, &self.source),
            created_at: self.created_at.min(new.created_at),
            updated_at: self.updated_at.max(new.updated_at),
            flagged: false,
            extra: self.extra.clone().into_iter().chain(new.extra.clone()).collect(),
        };
        // A stranger can neither slip words into a trusted memory unflagged, nor silence it by repeating it.
        let vouches = |side: &Self| !side.flagged && side.text().to_lowercase() == merged.text().to_lowercase();
        merged.flagged = (self.flagged || new.flagged) && !vouches(self) && !vouches(&new);
        merged
    }

    pub(super) fn patched(&self, patch: Patch, now: Timestamp) -> Self {
        let old = self.clone();
        let content = patch.content.unwrap_or(old.content);
        Self {
            summary: if content == self.content { old.summary } else { String::new() },
            content,
            topic: patch.topic.map_or(old.topic, |topic| topic.trim().to_owned()),
            tags: patch.tags.map_or(old.tags, tidy),
            importance: patch.importance.unwrap_or(old.importance),
            updated_at: whole_second(now),
            flagged: patch.flagged.unwrap_or(old.flagged),
            ..old
        }
    }

    /// Everything that a search looks at.
    pub(super) fn text(&self) -> String {
        [self.topic.as_str(), &self.content, &self.summary, &self.tags.join(" ")].join("\n")
    }

    pub(super) fn check(&self) -> Result<(), Refusal> {
        if self.content.trim().is_empty() {
            return Err(Refusal::Empty);
        }
        if !(1..=10).contains(&self.importance) {
            return Err(Refusal::Importance(self.importance));
        }
        if self.tags.len() > MOST_TAGS {
            return Err(Refusal::TooManyTags { tags: self.tags.len(), most: MOST_TAGS });
        }
        let sizes = [
            ("the content", self.content.len(), MOST_CONTENT_BYTES),
            ("the summary", self.summary.len(), MOST_SUMMARY_BYTES),
            ("the topic", self.topic.len(), MOST_LABEL_BYTES),
            ("the source", self.source.len(), MOST_LABEL_BYTES),
            ("a tag", self.tags.iter().map(String::len).max().unwrap_or(0), MOST_LABEL_BYTES),
            ("the JSON of the other fields", self.extra_json().len(), MOST_EXTRA_BYTES),
        ];
        match sizes.into_iter().find(|(_, bytes, most)| bytes > most) {
            Some((field, bytes, most)) => Err(Refusal::TooLong { field, bytes, most }),
            None => Ok(()),
        }
    }

    pub(super) fn extra_json(&self) -> String {
        Value::Object(self.extra.clone()).to_string()
    }
}

fn whole_second(time: Timestamp) -> Timestamp {
    crate::clock::from_seconds(time.as_second())
}

fn tidy(tags: Vec<String>) -> Vec<String> {
    let mut seen = HashSet::new();
    tags.iter()
        .map(|tag| tag.trim().to_owned())
        .filter(|tag| !tag.is_empty() && seen.insert(tag.to_lowercase()))
        .collect()
}
