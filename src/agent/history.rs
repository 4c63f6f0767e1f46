//! A conversation as people saw it, whatever has been compacted since.

use std::collections::VecDeque;
use std::path::Path;

use super::record::{Queued, Record};
use crate::llm::Reply;
use crate::phrase::{Phrase, Say};
use crate::protocol::{Entry, Page, Role};
use crate::store::StoreError;
use crate::store::journal::Reader;
use crate::{say, text};

/// A page holds this much, but always one entry.
const MOST_ENTRIES: usize = 200;
const MOST_BYTES: usize = 256 << 10;
const OUTPUT_CHARACTERS: usize = 4000;

/// Turns records into entries.
#[derive(Default)]
struct Telling {
    /// A message takes its place when its turn begins.
    queued: VecDeque<Queued>,
    /// The heading of the last card.
    card: Phrase,
    /// A command, until the record after it has brought its output.
    command: Option<(String, Entry)>,
}

fn message(Queued { id, text, .. }: Queued) -> Entry {
    Entry { id: serde_json::from_str(&id).ok(), ..Entry::new(Role::User, text) }
}

impl Telling {
    fn take(&mut self, record: Record) -> Vec<Entry> {
        let mut entries = Vec::from_iter(self.command.take().map(|(call, entry)| match &record {
            Record::Result(result) if result.call == call => {
                Entry { output: Some(text::clip(&result.text, OUTPUT_CHARACTERS)), ..entry }
            }
            _ => entry,
        }));
        match record {
            Record::Queued(queued) => self.queued.push_back(queued),
            Record::Started { message: id, .. } => {
                let begun = self.queued.iter().position(|queued| queued.id == id).map_or(0, |at| at + 1);
                entries.extend(self.queued.drain(..begun).map(message));
            }
            Record::Replied { reply: Reply { reasoning, text, .. }, .. } => {
                let parts = [Entry::new(Role::Reasoning, reasoning), Entry::new(Role::Assistant, text)];
                entries.extend(parts.into_iter().filter(|part| !part.text.is_empty()));
            }
            Record::Asked { card, .. } => self.card = if card.choices.is_some() { card.details } else { card.summary },
            Record::Decided { outcome, answer } => {
                let about = Phrase::join([std::mem::take(&mut self.card), answer.into()], " → ");
                entries.push(Entry { result: Some(outcome.phrase()), ..Entry::new(Role::Card, about) });
            }
            Record::Finished(note) => {
                let entry =
                    Entry { ok: Some(note.ok), result: Some(note.result), ..Entry::new(Role::Tool, note.summary) };
                if note.name == "run_command" { self.command = Some((note.call, entry)) } else { entries.push(entry) }
            }
            Record::Ended { error: None, receipt, undo } => {
                entries.push(Entry { undo, ..Entry::new(Role::Receipt, receipt) })
            }
            Record::Ended { error: Some(error), receipt, undo } => entries.push(Entry {
                result: undo.is_some().then_some(receipt),
                undo,
                ..Entry::new(Role::Error, error)
            }),
            Record::Undone { turn, said } => entries.push(Entry { undo: Some(turn), ..Entry::new(Role::Undone, said) }),
            _ => {}
        }
        entries
    }

    fn rest(self) -> impl Iterator<Item = Entry> {
        let waiting = self.queued.into_iter().map(|queued| Entry { queued: true, ..message(queued) });
        self.command.map(|(_, entry)| entry).into_iter().chain(waiting)
    }
}

/// Visits the first `most`. Blocks on the disk, as does all of this file.
fn each(path: &Path, most: usize, visit: impl FnMut(Entry)) -> Result<(), StoreError> {
    let (mut telling, mut reader, mut failure) = (Some(Telling::default()), Reader::<Record>::open(path)?, Ok(()));
    let next = || match reader.next() {
        Some(Ok(record)) => Some(telling.as_mut()?.take(record)),
        Some(Err(error)) => {
            failure = Err(error);
            None
        }
        None => Some(telling.take()?.rest().collect()),
    };
    std::iter::from_fn(next).flatten().take(most).for_each(visit);
    failure
}

/// The last entries among the first `before`.
pub fn page(path: &Path, before: usize) -> Result<Page, StoreError> {
    let (mut kept, mut bytes, mut earlier) = (VecDeque::new(), 0, 0);
    each(path, before, |entry| {
        let size = entry.text.size() + entry.output.as_ref().map_or(0, String::len);
        bytes += size;
        kept.push_back((entry, size));
        // A receipt follows the last answer, which must not make way for it.
        while kept.len() > MOST_ENTRIES || bytes > MOST_BYTES && kept.len() > 2 {
            bytes -= kept.pop_front().map_or(0, |(_, size)| size);
            earlier += 1;
        }
    })?;
    Ok(Page { entries: kept.into_iter().map(|(entry, _)| entry).collect(), earlier })
}

/// All of it, as Markdown.
pub fn export(path: &Path, with_errors: bool) -> Result<Phrase, StoreError> {
    let mut parts = Vec::new();
    each(path, usize::MAX, |Entry { role, text, result, .. }| {
        let aside = |said: Phrase| "> ".phrase().then(said.map(&|words| words.replace('\n', "\n> ")));
        parts.push(match role {
            Role::User => say!("## You").then("\n\n").then(text),
            Role::Assistant => "## aibox\n\n".phrase().then(text),
            Role::Reasoning => return,
            Role::Error if !with_errors => return,
            Role::Tool | Role::Card | Role::Receipt | Role::Error | Role::Undone => {
                aside(Phrase::join([Some(text), result], " → "))
            }
        });
    })?;
    Ok(Phrase::join(parts, "\n\n").then("\n"))
}
