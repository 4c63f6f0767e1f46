//! The audit log: what was done, decided and refused.

mod chain;
mod flood;

use std::collections::VecDeque;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};
use std::time::Instant;

use serde::{Deserialize, Serialize};

use self::chain::Chain;
pub use self::chain::Verdict;
use self::flood::Flood;
use crate::phrase::{Language, Phrase, Say};
use crate::protocol::AuditFilter;
use crate::say;
use crate::secret::Secrets;
use crate::store::database::Database;
use crate::store::{StoreError, off_thread};
use crate::{clock, lock, text};

/// Stored in the log, as is [`Entry`].
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    Call,
    Card,
    Decision,
    Settings,
    Login,
    Violation,
}

impl Kind {
    pub fn name(self) -> String {
        format!("{self:?}").to_lowercase()
    }
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Entry {
    pub number: u64,
    pub at: i64,
    pub kind: Kind,
    /// Empty when nobody had signed in.
    pub person: String,
    pub conversation: String,
    pub text: Phrase,
}

/// Whose deed a record is about.
#[derive(Clone, Copy, Default)]
pub struct Actor<'a> {
    pub person: &'a str,
    pub conversation: &'a str,
}

pub struct Audit {
    chain: Arc<Mutex<Chain>>,
    secrets: Arc<Secrets>,
    floods: Mutex<[(Kind, Flood); 2]>,
}

impl Audit {
    /// Nothing is opened until it is needed. `key` is a file outside `folder`.
    pub fn new(folder: PathBuf, key: PathBuf, database: Arc<Database>, secrets: Arc<Secrets>) -> Self {
        let floods = Mutex::new([(Kind::Login, Flood::new(3)), (Kind::Violation, Flood::new(20))]);
        Self { chain: Arc::new(Mutex::new(Chain::new(folder, key, database))), secrets, floods }
    }

    /// Writes a record, durably, unless it is part of a flood. Says whether it is the one that
    /// makes a burst, which is worth telling the owner about.
    pub async fn record(&self, kind: Kind, actor: Actor<'_>, text: impl Say) -> bool {
        let (now, text) = (Instant::now(), text.phrase());
        self.write_counts(Some(now)).await;
        let seen = lock(&self.floods).iter_mut().find(|(floods, _)| *floods == kind).map(|(_, flood)| flood.see(now));
        if seen.is_none_or(|seen| seen.write) {
            self.write(kind, actor, text).await;
        }
        seen.is_some_and(|seen| seen.makes_burst)
    }

    /// Writes what was only counted, in windows that are over at `now` or, without it, in all.
    async fn write_counts(&self, now: Option<Instant>) {
        let counts = lock(&self.floods).each_mut().map(|(kind, flood)| (*kind, flood.take_unwritten(now)));
        for (kind, count) in counts.into_iter().filter(|&(_, count)| count > 0) {
            self.write(kind, Actor::default(), say!("{count} more were counted and not written one by one", count))
                .await;
        }
    }

    async fn write(&self, kind: Kind, actor: Actor<'_>, text: Phrase) {
        let entry = Entry {
            number: 0,
            at: clock::now().as_second(),
            kind,
            person: actor.person.to_owned(),
            conversation: actor.conversation.to_owned(),
            text: text.map(&|words| text::visible_line(&self.secrets.mask(words), 2000)),
        };
        if let Err(error) = self.with(|chain| chain.append(entry)).await {
            tracing::error!("an audit record was lost: {error}");
        }
    }

    pub async fn verify(&self) -> Result<Verdict, StoreError> {
        self.with(Chain::verify).await
    }

    /// The newest records that match, oldest first.
    pub async fn list(&self, filter: AuditFilter) -> Result<Vec<Entry>, StoreError> {
        self.write_counts(None).await;
        let language = Language::current();
        self.with(move |chain| {
            let (mut found, wanted) = (VecDeque::new(), filter.contains.unwrap_or_default().to_lowercase());
            chain.each(|entry| {
                let is_kind = filter.kind.as_ref().is_none_or(|kind| kind.eq_ignore_ascii_case(&entry.kind.name()));
                if is_kind
                    && (entry.conversation == wanted || entry.text.render(language).to_lowercase().contains(&wanted))
                {
                    found.push_back(entry);
                    found.drain(..found.len().saturating_sub(filter.limit));
                }
            })?;
            Ok(found.into())
        })
        .await
    }

    /// Anchors the log's head, so that cutting its tail shows.
    pub async fn close(&self) {
        self.write_counts(None).await;
        if let Err(error) = self.with(Chain::anchor).await {
            tracing::error!("cannot anchor the audit log: {error}");
        }
    }

    async fn with<T: Send + 'static>(&self, work: impl FnOnce(&mut Chain) -> T + Send + 'static) -> T {
        let chain = self.chain.clone();
        off_thread(move || work(&mut lock(&chain))).await
    }
}
