//! Undo, for files and for memos, memories and prompts alike. An undo is a change like any other.

use std::fmt;
use std::sync::Arc;

use serde::Serialize;

use super::Agent;
use super::conversation::{Change, Conversation};
use super::record::Record;
use crate::gate::audit::{Actor, Kind};
use crate::secret::random_hex;
use crate::store::edits::{self, Cause, Edit};
use crate::store::{StoreError, off_thread};
use crate::workspace::Lease;
use crate::workspace::checkpoint::{Changes, CheckpointError, Leftovers, Origin};
use crate::{clock, text};

#[derive(Debug, thiserror::Error)]
pub enum UndoError {
    #[error("there is nothing to undo{}", if *.in_conversation { " in this conversation" } else { "" })]
    Nothing { in_conversation: bool },
    #[error("no change called `{0}` is kept")]
    Unknown(String),
    #[error("the workspace is busy with a command or plan; try again when that has ended")]
    Busy,
    #[error(transparent)]
    Checkpoint(#[from] CheckpointError),
    #[error(transparent)]
    Record(#[from] crate::tools::ToolError),
    #[error(transparent)]
    Store(#[from] StoreError),
}

/// How long an undo waits for the write lease.
const PATIENCE: std::time::Duration = std::time::Duration::from_secs(30);

/// What a turn, or one change in it, left different.
#[derive(Default, Serialize)]
pub struct Happened {
    pub files: Changes,
    /// A phrase for each memo, memory or prompt.
    pub records: Vec<String>,
}

impl Happened {
    fn is_restorable(&self) -> bool {
        self.files.count() > self.files.unsaved.count || !self.records.is_empty()
    }

    pub fn is_nothing(&self) -> bool {
        self.files.is_empty() && self.records.is_empty()
    }
}

impl fmt::Display for Happened {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let files = (!self.files.is_empty()).then(|| self.files.to_string());
        let parts: Vec<String> =
            files.into_iter().chain((!self.records.is_empty()).then(|| text::list(&self.records, 5))).collect();
        if parts.is_empty() { f.write_str("nothing changed") } else { f.write_str(&parts.join("; ")) }
    }
}

#[derive(Serialize)]
pub struct PastTurn {
    pub id: String,
    pub at: i64,
    pub by: String,
    #[serde(flatten)]
    pub happened: Happened,
}

pub struct Undone {
    pub happened: Happened,
    left: Leftovers,
}

impl Undone {
    pub fn is_nothing(&self) -> bool {
        self.happened.is_nothing()
    }

    pub fn leftovers(&self) -> &Leftovers {
        &self.left
    }
}

/// One phrase for each thing that `edits` left different.
fn net_phrases(edits: &[Edit]) -> Vec<String> {
    let is_same = |a: &Edit, b: &Edit| a.entity == b.entity && a.id == b.id;
    let firsts =
        edits.iter().enumerate().filter(|&(at, edit)| !edits[..at].iter().any(|earlier| is_same(earlier, edit)));
    let phrases = firsts.filter_map(|(_, first)| {
        let last = edits.iter().rfind(|edit| is_same(edit, first))?;
        let verb = match (&first.before, &last.after) {
            (before, after) if before == after => return None,
            (None, _) => "added",
            (_, None) => "deleted",
            _ => "changed",
        };
        Some(format!("{verb} {}", name(last)))
    });
    phrases.collect()
}

fn name(edit: &Edit) -> String {
    format!("{} “{}”", format!("{:?}", edit.entity).to_lowercase(), text::visible_line(&edit.title, 60))
}

impl Agent {
    async fn edits(&self, id: &str) -> Result<Vec<Edit>, StoreError> {
        let (database, id) = (self.kit.database.clone(), id.to_owned());
        off_thread(move || edits::of(&database, &id)).await
    }

    pub(super) async fn happened(&self, id: &str) -> Result<Happened, UndoError> {
        let name = id.to_owned();
        let (files, elsewhere) =
            self.kit.workspace.history(move |store| Ok((store.changes(&name)?, store.went_elsewhere(&name)))).await?;
        Ok(Happened { files, records: if elsewhere { net_phrases(&self.edits(id).await?) } else { Vec::new() } })
    }

    /// The newest turns of `person`'s that left something changed, in one conversation or in all.
    pub async fn past_turns(
        &self,
        person: &str,
        conversation: Option<&str>,
        most: usize,
    ) -> Result<Vec<PastTurn>, UndoError> {
        if let Some(lease) = self.kit.workspace.try_lease() {
            // This ends a change that a crash left open.
            lease.checkpoints(|store| store.take()).await?;
        }
        self.find_turns(person, conversation, most, |happened| !happened.is_nothing()).await
    }

    async fn find_turns(
        &self,
        person: &str,
        conversation: Option<&str>,
        most: usize,
        is_wanted: fn(&Happened) -> bool,
    ) -> Result<Vec<PastTurn>, UndoError> {
        let turns = self.kit.workspace.history(|store| Ok(store.turns())).await?;
        let mut found = Vec::new();
        for origin in turns
            .into_iter()
            .filter(|origin| origin.owner == person && conversation.is_none_or(|id| origin.conversation == id))
        {
            if found.len() == most {
                break;
            }
            let happened = self.happened(&origin.turn).await?;
            found.extend(is_wanted(&happened).then_some(PastTurn {
                id: origin.turn,
                at: origin.at,
                by: origin.label,
                happened,
            }));
        }
        Ok(found)
    }

    /// Undoes `id`, or else the last turn that changed something. Returns what to tell the person,
    /// and whether everything was put back.
    pub async fn undo(
        &self,
        person: &str,
        conversation: Option<&Arc<Conversation>>,
        id: Option<&str>,
    ) -> Result<(String, bool), UndoError> {
        let waited =
            self.stopping.run_until_cancelled(tokio::time::timeout(PATIENCE, self.kit.workspace.lease())).await;
        let lease = waited.and_then(Result::ok).ok_or(UndoError::Busy)?;
        // This ends a change that a crash left open, which may be the very one to undo.
        lease.checkpoints(|store| store.take()).await?;
        let here = conversation.map(|conversation| conversation.id.as_str());
        let id = match id {
            Some(id) => id.to_owned(),
            None => {
                // A turn that changed only caches would stand in the way for ever.
                let mut turns = self.find_turns(person, here, 1, Happened::is_restorable).await?;
                if turns.is_empty() {
                    turns = self.past_turns(person, here, 1).await?;
                }
                turns.pop().ok_or(UndoError::Nothing { in_conversation: here.is_some() })?.id
            }
        };
        let name = id.clone();
        let made = lease.checkpoints(move |store| Ok(store.origin(&name).cloned())).await?;
        let made = made
            .filter(|origin| origin.owner == person)
            .ok_or_else(|| UndoError::Unknown(text::visible_line(&id, 40)))?;

        let (turn, at) = (random_hex::<4>(), clock::now().as_second());
        let origin = Origin {
            id: turn.clone(),
            turn,
            conversation: here.map_or(made.conversation, str::to_owned),
            owner: person.into(),
            label: "undo".into(),
            at,
            within: None,
        };
        let undone = self.revert(&lease, &id, origin).await?;
        let said = match undone.is_nothing() {
            true => format!("Nothing was undone.{}\n`aibox undo --list` has the ids of older changes.", undone.left),
            false if undone.happened.files.unsaved.count > 0 => {
                format!("Undone. That {}.{}", undone.happened, undone.left)
            }
            false => format!("Undone. That {}. Undo again to take this back.{}", undone.happened, undone.left),
        };
        self.audit
            .record(Kind::Call, Actor { person, conversation: here.unwrap_or_default() }, &format!("undo {id}: {said}"))
            .await;
        if let Some(conversation) = conversation.filter(|_| !undone.is_nothing()) {
            let notice = Record::Notice(format!("The user undid an earlier change. That {}", undone.happened));
            conversation
                .commit_if(|inner| Ok::<_, StoreError>((Change::of((!inner.cleared).then_some(notice)), ())))
                .await?;
        }
        Ok((said, undone.left.is_empty()))
    }

    /// Reverses the turn or change called `id`, as a change made by `origin`.
    pub(super) async fn revert(&self, lease: &Lease<'_>, id: &str, origin: Origin) -> Result<Undone, UndoError> {
        let cause = Cause { change: origin.id.clone(), turn: origin.turn.clone() };
        let (edits, name) = (self.edits(id).await?, id.to_owned());
        if !edits.is_empty() {
            self.kit.workspace.note(origin.clone()).await?;
        }
        let owner = origin.owner.clone();
        let (_, mut left) = lease.checkpoints(move |store| store.undo(&name, origin)).await?;
        for edit in edits.into_iter().rev() {
            let title = self::name(&edit);
            if !self.kit.revert(&owner, edit, cause.clone()).await? {
                left.changed_since.add_name(title);
            }
        }
        Ok(Undone { happened: self.happened(&cause.change).await?, left })
    }
}
