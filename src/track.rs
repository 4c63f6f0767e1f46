//! How each tool and skill has fared lately, by name.
//!
//! Outcomes are counted in memory. The file is written when a verdict changes and at shutdown, so a crash can cost a few
//! counts but no verdict.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use serde::Serialize;

use crate::phrase::{Phrase, Say};
use crate::store::{files, off_thread};
use crate::{lock, say};

/// How many outcomes are remembered for each name.
const WINDOW: usize = 10;
const MOST_NAMES: usize = 4000;
const SKILL: &str = "skill:";

#[derive(Debug, Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    Untried,
    Works,
    Flaky,
    Failing,
}

/// The latest outcomes under one name.
#[derive(Debug, Clone, Copy, Serialize)]
pub struct Record {
    pub verdict: Verdict,
    pub succeeded: usize,
    pub tried: usize,
}

impl Record {
    /// `outcomes` has a `+` or `-` for each, the newest last.
    fn of(outcomes: &str) -> Self {
        let (succeeded, tried) = (outcomes.matches('+').count(), outcomes.len());
        let verdict = match tried - succeeded {
            _ if tried == 0 => Verdict::Untried,
            _ if succeeded == 0 || outcomes.ends_with("---") => Verdict::Failing,
            failed if failed * 5 <= tried || outcomes.ends_with("+++++") => Verdict::Works,
            _ => Verdict::Flaky,
        };
        Self { verdict, succeeded, tried }
    }
}

impl Say for Record {
    fn phrase(&self) -> Phrase {
        let (succeeded, tried) = (self.succeeded, self.tried);
        let verdict = match self.verdict {
            Verdict::Untried => return say!("untried"),
            Verdict::Works => say!("works"),
            Verdict::Flaky => say!("flaky"),
            Verdict::Failing => say!("failing"),
        };
        say!("{verdict}, {succeeded} of the last {tried} succeeded", verdict, succeeded, tried)
    }
}

/// The name that a skill's record has, apart from any tool's.
pub fn of_skill(name: &str) -> String {
    format!("{SKILL}{name}")
}

/// A copy of all the records.
#[derive(Clone, Default)]
pub struct Records(BTreeMap<String, String>);

impl Records {
    pub fn get(&self, name: &str) -> Record {
        Record::of(self.0.get(name).map_or("", String::as_str))
    }

    /// The tools that have been tried.
    pub fn tools(&self) -> impl Iterator<Item = &str> {
        self.0.keys().map(String::as_str).filter(|name| !name.starts_with(SKILL))
    }
}

#[derive(Default)]
struct Held {
    records: Records,
    is_unsaved: bool,
}

pub struct Track {
    file: PathBuf,
    /// Read on first use.
    held: tokio::sync::OnceCell<Arc<Mutex<Held>>>,
    saving: tokio::sync::Mutex<()>,
}

impl Track {
    pub fn new(file: PathBuf) -> Self {
        Self { file, held: Default::default(), saving: Default::default() }
    }

    /// A damaged file is a fresh start: the record is only advice.
    async fn held(&self) -> &Mutex<Held> {
        let read = || async {
            let file = self.file.clone();
            let saved = off_thread(move || std::fs::read(file)).await.unwrap_or_default();
            let mut records: BTreeMap<String, String> = serde_json::from_slice(&saved).unwrap_or_default();
            records.retain(|_, outcomes| outcomes.is_ascii());
            Arc::new(Mutex::new(Held { records: Records(records), is_unsaved: false }))
        };
        self.held.get_or_init(read).await
    }

    pub async fn records(&self) -> Records {
        lock(self.held().await).records.clone()
    }

    /// Says whether the verdict changed.
    pub async fn note(&self, name: &str, succeeded: bool) -> bool {
        self.change(name, |old| {
            format!("{}{}", &old[old.len().saturating_sub(WINDOW - 1)..], if succeeded { '+' } else { '-' })
        })
        .await
    }

    /// For what has been replaced or removed.
    pub async fn forget(&self, name: &str) {
        self.change(name, |_| String::new()).await;
    }

    async fn change(&self, name: &str, change: impl FnOnce(&str) -> String) -> bool {
        let held = self.held().await;
        let is_news = {
            let Held { records: Records(records), is_unsaved } = &mut *lock(held);
            let old = records.remove(name).unwrap_or_default();
            let new = if records.len() < MOST_NAMES { change(&old) } else { String::new() };
            let is_news = Record::of(&new).verdict != Record::of(&old).verdict;
            *is_unsaved |= new != old;
            records.extend((!new.is_empty()).then(|| (name.to_owned(), new)));
            is_news
        };
        if is_news {
            self.save().await;
        }
        is_news
    }

    /// Writes the file, if anything has changed.
    pub async fn save(&self) {
        let _alone = self.saving.lock().await;
        let Some(held) = self.held.get().filter(|held| std::mem::take(&mut lock(held).is_unsaved)) else { return };
        let (file, text) = (self.file.clone(), serde_json::json!(lock(held).records.0).to_string());
        if let Err(error) = off_thread(move || files::replace(&file, text.as_bytes())).await {
            tracing::warn!("cannot save the track record: {error}");
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_verdict_follows_the_latest_outcomes() {
        use Verdict::*;
        for (outcomes, verdict) in [
            ("", Untried),
            ("+", Works),
            ("-", Failing),
            ("+-+", Flaky),
            ("++++-", Works),
            ("+++++++---", Failing),
            ("------++++", Flaky),
            ("-----+++++", Works),
        ] {
            assert_eq!(Record::of(outcomes).verdict, verdict, "{outcomes}");
        }
    }
}
