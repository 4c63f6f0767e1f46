//! Usage by day, profile and job, and today's total for the cap.
//!
//! A conversation's journal is the truth. When it is put away, its totals are appended to one
//! journal a month. A later row for the same conversation, day and profile replaces an earlier one,
//! so booking twice after a crash counts once.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use serde::{Deserialize, Serialize};

use super::Agent;
use super::conversation::Conversation;
use super::record::Spend;
use crate::llm::Usage;
use crate::phrase::{Phrase, Say};
use crate::say;
use crate::store::journal::{Journal, Reader};
use crate::store::{StoreError, files, off_thread};
use crate::{clock, lock};

const DAYS_REPORTED: i64 = 30;

/// Stored with postcard.
#[derive(Serialize, Deserialize)]
struct Row {
    conversation: String,
    owner: String,
    job: Option<String>,
    day: String,
    profile: String,
    spend: Spend,
}

type Month = (PathBuf, Journal<Row>);

pub struct Ledger {
    folder: PathBuf,
    /// The month that was last written.
    writing: Arc<Mutex<Option<Month>>>,
    today: Mutex<Option<(String, u64)>>,
}

fn month_file(folder: &Path, day: &str) -> PathBuf {
    folder.join(day.rsplit_once('-').map_or(day, |(month, _)| month))
}

/// The rows in force for days from `first` to `last`.
fn rows(folder: &Path, first: &str, last: &str) -> Result<Vec<Row>, StoreError> {
    let months = std::fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path());
    let mut rows = BTreeMap::new();
    for month in months.filter(|month| (month_file(folder, first)..=month_file(folder, last)).contains(month)) {
        for row in Reader::<Row>::open(&month)? {
            let row = row?;
            if (first..=last).contains(&row.day.as_str()) {
                rows.insert((row.conversation.clone(), row.day.clone(), row.profile.clone()), row);
            }
        }
    }
    Ok(rows.into_values().collect())
}

impl Ledger {
    pub fn new(folder: PathBuf) -> Self {
        Self { folder, writing: Arc::default(), today: Mutex::default() }
    }

    /// The tokens used on `day`. The disk is read only when the day is new.
    pub async fn used(&self, day: &str) -> Result<u64, StoreError> {
        let known = || lock(&self.today).as_ref().filter(|(today, _)| today == day).map(|&(_, used)| used);
        if let Some(used) = known() {
            return Ok(used);
        }
        let (folder, name) = (self.folder.clone(), day.to_owned());
        let booked =
            off_thread(move || rows(&folder, &name, &name)).await?.iter().map(|row| row.spend.tokens.total()).sum();
        Ok(known().unwrap_or_else(|| lock(&self.today).insert((day.to_owned(), booked)).1))
    }

    pub fn add(&self, day: &str, tokens: u64) {
        if let Some((_, used)) = lock(&self.today).as_mut().filter(|(today, _)| today == day) {
            *used = used.saturating_add(tokens);
        }
    }

    /// Books what `conversation` has spent since it was last booked.
    pub async fn settle(&self, conversation: &Arc<Conversation>, job: Option<&str>) -> Result<(), StoreError> {
        if conversation.inner().unsettled.is_empty() {
            return Ok(());
        }
        let (folder, writing, conversation, job) =
            (self.folder.clone(), self.writing.clone(), conversation.clone(), job.map(str::to_owned));
        off_thread(move || {
            let mut writing = lock(&writing);
            let keys = std::mem::take(&mut conversation.inner().unsettled);
            let written = keys.iter().try_for_each(|key| {
                let (spend, (day, profile)) = (conversation.read(|state| state.spending[key]), key.clone());
                let row = Row {
                    conversation: conversation.id.clone(),
                    owner: conversation.owner(),
                    job: job.clone(),
                    day,
                    profile,
                    spend,
                };
                let path = month_file(&folder, &row.day);
                let journal = match writing.take().filter(|(open, _)| *open == path) {
                    Some((_, journal)) => journal,
                    None => {
                        files::make_folder(&folder)
                            .map_err(StoreError::at(&folder))
                            .and_then(|()| Journal::open(&path, drop))?
                            .0
                    }
                };
                writing.insert((path, journal)).1.commit(&row)
            });
            written.inspect_err(|_| conversation.inner().unsettled.extend(keys))
        })
        .await
    }
}

/// The last thirty days.
#[derive(Default, Serialize)]
pub struct Report {
    /// Today's.
    date: String,
    today: u64,
    cap: Option<u64>,
    days: BTreeMap<String, Spend>,
    profiles: BTreeMap<String, Spend>,
    pub jobs: BTreeMap<String, Spend>,
}

impl Agent {
    pub async fn usage(&self, person: &str) -> Result<Report, StoreError> {
        self.settle_all().await?;
        let (config, now) = (self.config(), clock::now());
        let last = clock::day(now, &config.zone());
        let first = clock::day(clock::from_seconds(now.as_second() - (DAYS_REPORTED - 1) * 86_400), &config.zone());
        let mut report = Report {
            date: last.clone(),
            today: self.ledger.used(&last).await?,
            cap: config.budget.tokens_per_day,
            ..Report::default()
        };
        let folder = self.ledger.folder.clone();
        for row in off_thread(move || rows(&folder, &first, &last)).await?.into_iter().filter(|row| row.owner == person)
        {
            *report.days.entry(row.day).or_default() += row.spend;
            *report.profiles.entry(row.profile).or_default() += row.spend;
            if let Some(job) = row.job {
                *report.jobs.entry(job).or_default() += row.spend;
            }
        }
        Ok(report)
    }
}

impl Say for Report {
    fn phrase(&self) -> Phrase {
        let today =
            say!("Today: {tokens} tokens", tokens = self.today).then(self.cap.map(|cap| say!(" of {cap}", cap)));
        let row = |(name, Spend { calls, tokens, cost }): (&String, &Spend)| {
            let Usage { input, cached, output } = tokens;
            say!(
                "{name}: {calls} call[s], {input} in ({cached} cached), {output} out",
                name,
                calls,
                input,
                cached,
                output
            )
            .then(cost.map(|cost| say!(", cost {cost}", cost = format!("{cost:.4}"))))
        };
        let tables = [
            (say!("Last {days} days, by day:", days = DAYS_REPORTED), &self.days),
            (say!("Last {days} days, by profile:", days = DAYS_REPORTED), &self.profiles),
            (say!("Last {days} days, by job:", days = DAYS_REPORTED), &self.jobs),
        ];
        let tables = tables.into_iter().filter(|(_, rows)| !rows.is_empty());
        let tables = tables.map(|(heading, rows)| Phrase::lines([heading].into_iter().chain(rows.iter().map(row))));
        Phrase::join([today].into_iter().chain(tables), "\n\n")
    }
}
