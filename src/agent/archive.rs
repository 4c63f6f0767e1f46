//! Search in past conversations. They are indexed when someone searches, so a turn writes nothing for it.

use std::collections::BTreeMap;

use super::Agent;
use super::record::Record;
use super::shelf::{Shelf, Shelves};
use crate::clock;
use crate::memory::{Matcher, Memories, MemoryError, Passage, Speaker, Transcript};
use crate::protocol::OWNER;
use crate::store::journal::Reader;
use crate::store::{StoreError, off_thread};
use crate::tools::Said;

const SNIPPET: usize = 240;

/// Text indexed in one commit.
const BATCH_BYTES: usize = 512 << 10;

/// A conversation's typed messages and final answers, and whether it has read outside content.
fn read(shelves: &Shelves, id: &str) -> Result<(Transcript, bool), StoreError> {
    let mut transcript = Transcript { owner: OWNER.to_owned(), conversation: id.to_owned(), passages: Vec::new() };
    let (mut at, mut is_marked) = (0, false);
    let Some(shelf) = shelves.find(id) else { return Ok((transcript, false)) };
    for record in Reader::<Record>::open(&shelves.path(shelf, id))? {
        let (speaker, text) = match record? {
            Record::Queued(message) => {
                at = message.at;
                (Speaker::Person, message.text)
            }
            Record::Replied { reply, .. } if reply.calls.is_empty() => (Speaker::Agent, reply.text),
            Record::Opened { owner } => {
                transcript.owner = owner;
                continue;
            }
            other => {
                is_marked |= matches!(other, Record::Marked);
                continue;
            }
        };
        transcript.passages.push(Passage { number: transcript.passages.len() as u64, at, speaker, text });
    }
    Ok((transcript, is_marked))
}

/// Indexes every conversation that may have grown, but for `skipped`. Returns the closed ones.
fn catch_up(shelves: &Shelves, memories: &Memories, skipped: &str) -> Result<Vec<(String, u64)>, MemoryError> {
    let (mut batch, mut bytes, mut closed) = (Vec::new(), 0, Vec::new());
    for shelf in [Shelf::Open, Shelf::Waiting, Shelf::Closed] {
        for id in shelves.ids(shelf).filter(|id| id != skipped) {
            let stamp = shelves.stamp(shelf, &id);
            // One that cannot be read must not stop the search of the rest.
            let Ok((transcript, _)) = read(shelves, &id) else { continue };
            bytes += transcript.passages.iter().map(|passage| passage.text.len()).sum::<usize>();
            batch.push(transcript);
            closed.extend((shelf == Shelf::Closed).then_some((id, stamp)));
            if bytes >= BATCH_BYTES {
                memories.index_passages(&std::mem::take(&mut batch))?;
                bytes = 0;
            }
        }
    }
    memories.index_passages(&batch).map(|()| closed)
}

impl Agent {
    /// The best passages from conversations other than `current`, whose own text is at hand.
    pub async fn search_conversations(
        &self,
        person: &str,
        query: &str,
        current: &str,
        most: usize,
    ) -> Result<Vec<Said>, MemoryError> {
        let _searching = self.index_lock.lock().await;
        let (shelves, skipped) = (self.shelves.clone(), current.to_owned());
        let closed = self.kit.with_memories(move |memories| catch_up(&shelves, memories, &skipped)).await?;
        if !closed.is_empty() {
            let loaded = self.loaded.lock().await;
            let (shelves, idle): (_, Vec<_>) =
                (self.shelves.clone(), closed.into_iter().filter(|(id, _)| !loaded.contains_key(id)).collect());
            off_thread(move || idle.iter().try_for_each(|(id, stamp)| shelves.mark_indexed(id, *stamp))).await?;
        }
        let (shelves, zone) = (self.shelves.clone(), self.config().zone());
        let (person, query, current) = (person.to_owned(), query.to_owned(), current.to_owned());
        let find = move |memories: &Memories| {
            let (matcher, mut transcripts, mut found) = (Matcher::new(&query), BTreeMap::new(), Vec::new());
            let hits = memories
                .search_conversations(&person, &query, most * 4)?
                .into_iter()
                .filter(|hit| hit.conversation != current);
            for hit in hits {
                if !transcripts.contains_key(&hit.conversation) {
                    transcripts.insert(hit.conversation.clone(), read(&shelves, &hit.conversation)?);
                }
                let (transcript, is_marked) = &transcripts[&hit.conversation];
                let Some(passage) = transcript
                    .passages
                    .get(hit.number as usize)
                    .filter(|passage| matcher.score(&passage.text).is_some())
                else {
                    continue;
                };
                let (when, who) = (
                    clock::minute(clock::from_seconds(hit.at), &zone),
                    if hit.speaker == Speaker::Person { "the user" } else { "the agent" },
                );
                let (conversation, snippet) = (hit.conversation, matcher.snippet(&passage.text, SNIPPET));
                let line = format!("In conversation {conversation}, {when}, {who}: {snippet}");
                found.push(Said {
                    line,
                    conversation,
                    snippet,
                    is_marked: *is_marked && hit.speaker == Speaker::Agent,
                });
                if found.len() == most {
                    break;
                }
            }
            Ok(found)
        };
        self.kit.with_memories(find).await
    }

    pub(super) async fn unindex(&self, owner: String, id: String) -> Result<(), MemoryError> {
        let _searching = self.index_lock.lock().await;
        self.kit
            .with_memories(move |memories| {
                memories.last_indexed(&owner, &id)?.map_or(Ok(()), |_| memories.forget_conversation(&owner, &id))
            })
            .await
    }
}
