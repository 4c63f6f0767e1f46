//! Notifications, kept until a channel acknowledges them.

use jiff::Timestamp;
use redb::{ReadableTable, ReadableTableMetadata, TableDefinition, WriteTransaction};
use serde::{Deserialize, Serialize};

use super::{Kind, Memo, Memos, Priority, Run, limits};
use crate::phrase::Phrase;
use crate::say;
use crate::store::StoreError;
use crate::store::database::{decode, encode, if_created};
use crate::text;

/// (owner, id)
const OUTBOX: TableDefinition<(&str, u64), &[u8]> = TableDefinition::new("outbox");

/// Ids are never used twice, so a repeated acknowledgement cannot hit a newer notification.
const LAST_ID: TableDefinition<(), u64> = TableDefinition::new("outbox_last_id");

/// (owner, topic), and the occasion of the last notice.
const TOLD: TableDefinition<(&str, &str), i64> = TableDefinition::new("told");

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Notification {
    /// Grows with each notification, from 1.
    pub id: u64,
    pub owner: String,
    pub memo: String,
    /// `None` when it is the box's own, from no memo.
    pub kind: Option<Kind>,
    /// Complete in itself: it also says what was late or dropped.
    pub content: Phrase,
    pub late: bool,
    pub due: i64,
    pub priority: Priority,
    /// The needs that a failed run lacked.
    pub offer: Vec<String>,
    /// How many earlier notifications of this memo made way for newer ones.
    pub dropped: u64,
}

fn new_id(change: &WriteTransaction) -> Result<u64, StoreError> {
    let mut last_id = change.open_table(LAST_ID)?;
    let id = last_id.get(())?.map_or(0, |last| last.value()) + 1;
    last_id.insert((), id)?;
    Ok(id)
}

/// Queues what `run` has to say. The caller saves `memo`.
pub(super) fn push(
    change: &WriteTransaction,
    memo: &mut Memo,
    run: &Run,
    content: &Phrase,
    offer: &[String],
) -> Result<(), StoreError> {
    let id = new_id(change)?;
    let content = content.clone().map(&|words| text::clip(words, limits::NOTIFICATION_CHARS));
    let notification = Notification {
        id,
        owner: memo.spec.owner.clone(),
        memo: memo.spec.id.clone(),
        kind: Some(memo.kind()),
        content: Phrase::lines([Some(content), run.lateness(&memo.zone())]),
        late: run.is_late(),
        due: run.due,
        priority: memo.spec.priority,
        offer: offer.to_vec(),
        dropped: 0,
    };
    change.open_table(OUTBOX)?.insert((memo.spec.owner.as_str(), id), encode(&notification)?.as_slice())?;
    memo.progress.waiting.push(id);
    trim(change, memo)
}

/// A memo only ever displaces its own oldest notification, and the next one counts the loss.
fn trim(change: &WriteTransaction, memo: &mut Memo) -> Result<(), StoreError> {
    let mut outbox = change.open_table(OUTBOX)?;
    let owner = memo.spec.owner.as_str();
    let mut waiting = Vec::new();
    for id in &memo.progress.waiting {
        waiting.extend(outbox.get((owner, *id))?.map(|row| decode::<Notification>(row.value())).transpose()?);
    }
    if waiting.len() > limits::WAITING_PER_MEMO {
        let oldest = waiting.remove(0);
        waiting[0].dropped += oldest.dropped + 1;
        outbox.remove((owner, oldest.id))?;
        outbox.insert((owner, waiting[0].id), encode(&waiting[0])?.as_slice())?;
    }
    memo.progress.waiting = waiting.iter().map(|notification| notification.id).collect();
    Ok(())
}

pub(super) fn is_full(change: &WriteTransaction) -> Result<bool, StoreError> {
    Ok(change.open_table(OUTBOX)?.len()? >= limits::WAITING)
}

fn to_deliver(stored: &[u8]) -> Result<Notification, StoreError> {
    let mut notification: Notification = decode(stored)?;
    if notification.dropped > 0 {
        let dropped = say!(
            "(Not read in time, and dropped: {count} earlier notification[s] of this memo.)",
            count = notification.dropped
        );
        notification.content = Phrase::lines([notification.content, dropped]);
    }
    Ok(notification)
}

impl Memos {
    /// Queues a notice of aibox's own, unless the last on its `topic` was for the same `occasion`.
    pub fn notify_once(
        &self,
        owner: &str,
        topic: &str,
        occasion: i64,
        content: Phrase,
        now: Timestamp,
    ) -> Result<(), StoreError> {
        let was_told = |view: &redb::ReadTransaction| match if_created(view.open_table(TOLD))? {
            Some(told) => Ok(told.get((owner, topic))?.is_some_and(|last| last.value() == occasion)),
            None => Ok(false),
        };
        if self.database.read(was_told)? {
            return Ok(());
        }
        self.database.write(|change| {
            change.open_table(TOLD)?.insert((owner, topic), occasion)?;
            let notification = Notification {
                id: new_id(change)?,
                owner: owner.to_owned(),
                memo: String::new(),
                kind: None,
                content,
                late: false,
                due: now.as_second(),
                priority: Priority::default(),
                offer: Vec::new(),
                dropped: 0,
            };
            change.open_table(OUTBOX)?.insert((owner, notification.id), encode(&notification)?.as_slice())?;
            Ok(Ok(()))
        })?
    }

    /// Up to `most` of the notifications for `owner` with ids above `after` (0 for all), oldest first.
    pub fn pending(&self, owner: &str, after: u64, most: usize) -> Result<Vec<Notification>, StoreError> {
        self.database.read(|view| {
            let Some(outbox) = if_created(view.open_table(OUTBOX))? else { return Ok(Vec::new()) };
            let rows = outbox.range((owner, after.saturating_add(1))..=(owner, u64::MAX))?;
            rows.take(most.min(limits::PAGE)).map(|row| to_deliver(row?.1.value())).collect()
        })
    }

    /// Removes delivered notifications, and says how many were still there.
    pub fn acknowledge(&self, owner: &str, ids: &[u64]) -> Result<usize, StoreError> {
        if !self.database.exists() {
            return Ok(0);
        }
        let removed = self.database.write(|change| {
            let mut outbox = change.open_table(OUTBOX)?;
            let mut removed = 0;
            for id in ids {
                removed += usize::from(outbox.remove((owner, *id))?.is_some());
            }
            // Refusing spares the card an empty commit.
            Ok(if removed > 0 { Ok(removed) } else { Err(()) })
        })?;
        Ok(removed.unwrap_or(0))
    }
}
