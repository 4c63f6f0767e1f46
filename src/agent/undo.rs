//! Undo, for files and for memos, memories and prompts alike. An undo is a change like any other.

use std::sync::Arc;

use serde::Serialize;

use super::Agent;
use super::conversation::{Change, Conversation};
use super::record::Record;
use crate::gate::audit::{Actor, Kind};
use crate::phrase::{Phrase, Say};
use crate::protocol::Event;
use crate::say;
use crate::secret::random_hex;
use crate::store::edits::{self, Cause, Edit, Entity};
use crate::store::{StoreError, off_thread};
use crate::workspace::Lease;
use crate::workspace::checkpoint::{Changes, CheckpointError, Leftovers, Origin};
use crate::{clock, text};

#[derive(Debug, thiserror::Error)]
#[error("{}", self.phrase())]
pub enum UndoError {
    Nothing { in_conversation: bool },
    Unknown(String),
    Busy,
    Checkpoint(#[from] CheckpointError),
    Record(#[from] crate::tools::ToolError),
    Store(#[from] StoreError),
}

impl Say for UndoError {
    fn phrase(&self) -> Phrase {
        match self {
            Self::Nothing { in_conversation: true } => say!("there is nothing to undo in this conversation"),
            Self::Nothing { .. } => say!("there is nothing to undo"),
            Self::Unknown(id) => say!("no change called `{id}` is kept", id),
            Self::Busy => say!("the workspace is busy with a command or plan; try again when that has ended"),
            Self::Checkpoint(error) => error.phrase(),
            Self::Record(error) => error.phrase(),
            Self::Store(error) => error.phrase(),
        }
    }
}

/// How long an undo waits for the write lease.
const PATIENCE: std::time::Duration = std::time::Duration::from_secs(30);

/// What a turn, or one change in it, left different.
#[derive(Default, Serialize)]
pub struct Happened {
    pub files: Changes,
    /// A phrase for each memo, memory or prompt.
    pub records: Vec<Phrase>,
    /// Whether any of those was there before.
    #[serde(skip)]
    pub altered_records: bool,
}

impl Happened {
    fn is_restorable(&self) -> bool {
        self.files.count() > self.files.unsaved.count || !self.records.is_empty()
    }

    pub fn is_nothing(&self) -> bool {
        self.files.is_empty() && self.records.is_empty()
    }
}

impl Say for Happened {
    fn phrase(&self) -> Phrase {
        let files = (!self.files.is_empty()).then(|| self.files.phrase());
        let said = Phrase::clauses([files, Some(Phrase::list(&self.records, 5, self.records.len()))]);
        if said.is_empty() { say!("nothing changed") } else { said }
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

/// One phrase for each thing that `edits` left different, and whether it was there before.
fn net_phrases(edits: &[Edit]) -> Vec<(Phrase, bool)> {
    let is_same = |a: &Edit, b: &Edit| a.entity == b.entity && a.id == b.id;
    let firsts =
        edits.iter().enumerate().filter(|&(at, edit)| !edits[..at].iter().any(|earlier| is_same(earlier, edit)));
    let phrases = firsts.filter_map(|(_, first)| {
        let last = edits.iter().rfind(|edit| is_same(edit, first))?;
        let what = name(last);
        let said = match (&first.before, &last.after) {
            (before, after) if before == after => return None,
            (None, _) => say!("added {what}", what),
            (_, None) => say!("deleted {what}", what),
            _ => say!("changed {what}", what),
        };
        Some((said, first.before.is_some()))
    });
    phrases.collect()
}

fn name(edit: &Edit) -> Phrase {
    let title = text::visible_line(&edit.title, 60);
    match edit.entity {
        Entity::Memory => say!("memory “{title}”", title),
        Entity::Memo => say!("memo “{title}”", title),
        Entity::Skill => say!("skill “{title}”", title),
        Entity::Prompt => say!("prompt “{title}”", title),
    }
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
        let records = if elsewhere { net_phrases(&self.edits(id).await?) } else { Vec::new() };
        let (records, were_there): (_, Vec<bool>) = records.into_iter().unzip();
        Ok(Happened { files, records, altered_records: were_there.contains(&true) })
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
    ) -> Result<(Phrase, bool), UndoError> {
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
        let what = undone.happened.phrase();
        let said = match undone.is_nothing() {
            true => say!("Nothing was undone. `aibox undo --list` has the ids of older changes."),
            false if undone.happened.files.unsaved.count > 0 => say!("Undone. That {what}.", what),
            false => say!("Undone. That {what}. Undo again to take this back.", what),
        };
        let said = Phrase::lines([said, undone.left.phrase()]);
        self.audit
            .record(
                Kind::Call,
                Actor { person, conversation: here.unwrap_or_default() },
                say!("undo {id}: {said}", id, said),
            )
            .await;
        if let Some(conversation) = conversation.filter(|_| !undone.is_nothing()) {
            let notice = Record::Notice(format!("The user undid an earlier change. That {what}"));
            let change = Change::of([notice, Record::Undone { turn: id.clone(), said: said.clone() }])
                .telling(Event::Undone { undo: id });
            conversation
                .commit_if(|inner| Ok::<_, StoreError>((if inner.cleared { Change::default() } else { change }, ())))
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
        self.kit.changed(&owner, "file", "");
        for edit in edits.into_iter().rev() {
            let title = self::name(&edit);
            if !self.kit.revert(&owner, edit, cause.clone()).await? {
                left.changed_since.add_name(title);
            }
        }
        Ok(Undone { happened: self.happened(&cause.change).await?, left })
    }
}
