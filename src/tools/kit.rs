//! The services that tools work through.

use std::sync::Arc;

use tokio::sync::broadcast;

use super::{Outputs, ToolError};
use crate::clock;
use crate::gate::{Grant, Grants, Holder};
use crate::memory::Memories;
use crate::phrase::Phrase;
use crate::prompts::Prompts;
use crate::sandbox::{Background, Sandbox};
use crate::schedule::{MemoError, Memos};
use crate::secret::Secrets;
use crate::skills::Skills;
use crate::store::database::Database;
use crate::store::edits::{Cause, Edit, Entity};
use crate::store::{StoreError, off_thread};
use crate::track::Track;
use crate::workspace::Workspace;

const LAPSED_GRANT_SECONDS: i64 = 30 * 86_400;

pub struct Kit {
    pub secrets: Arc<Secrets>,
    pub database: Arc<Database>,
    pub workspace: Workspace,
    pub sandbox: Sandbox,
    pub background: Background,
    pub outputs: Outputs,
    pub prompts: Prompts,
    pub memories: Memories,
    pub memos: Memos,
    pub skills: Arc<Skills>,
    pub track: Track,
    pub grants: Grants,
    pub mcp: crate::mcp::Servers,
    pub news: broadcast::Sender<News>,
}

/// What concerns every client of a person, whichever conversation it is in.
#[derive(Debug, Clone)]
pub enum News {
    Changed {
        owner: String,
        entity: &'static str,
        id: String,
    },
    /// The outbox has something new.
    Notified,
    Warning(Phrase),
}

impl Kit {
    pub fn announce(&self, news: News) {
        // It fails only when nobody is listening.
        let _ = self.news.send(news);
    }

    pub fn changed(&self, owner: &str, entity: impl Into<&'static str>, id: impl ToString) {
        self.announce(News::Changed { owner: owner.to_owned(), entity: entity.into(), id: id.to_string() });
    }

    pub async fn with_memos<T: Send + 'static>(&self, work: impl FnOnce(&Memos) -> T + Send + 'static) -> T {
        let memos = self.memos.clone();
        off_thread(move || work(&memos)).await
    }

    pub async fn with_memories<T: Send + 'static>(&self, work: impl FnOnce(&Memories) -> T + Send + 'static) -> T {
        let memories = self.memories.clone();
        off_thread(move || work(&memories)).await
    }

    /// Replaces a prompt file, in a way that can be undone.
    pub async fn write_prompt(&self, owner: &str, name: &str, content: String, cause: &Cause) -> Result<(), ToolError> {
        let (prompts, database, file, cause) =
            (self.prompts.clone(), self.database.clone(), name.to_owned(), cause.clone());
        off_thread(move || prompts.change(&database, &file, &content, cause)).await?;
        self.changed(owner, Entity::Prompt, name);
        Ok(())
    }

    /// Puts back what an edit changed. Says whether it could: not if that has been changed again since.
    pub async fn revert(&self, owner: &str, edit: Edit, cause: Cause) -> Result<bool, ToolError> {
        let (entity, id) = (edit.entity, edit.id.clone());
        let reverted = match entity {
            Entity::Memory => self.with_memories(move |memories| memories.revert(&edit, &cause)).await?,
            Entity::Memo => self.with_memos(move |memos| memos.revert(&edit, &cause, clock::now())).await?,
            Entity::Skill => {
                let reverted = self.skills.with(move |skills| skills.revert(&edit, cause)).await?;
                if reverted {
                    self.skill_replaced(owner, &id).await?;
                }
                reverted
            }
            Entity::Prompt => {
                let (prompts, database) = (self.prompts.clone(), self.database.clone());
                off_thread(move || prompts.revert(&database, &edit, cause)).await?
            }
        };
        self.changed(owner, entity, id);
        Ok(reverted)
    }

    /// The grants that are in force. Those of a job that has changed or gone are kept for a while, for undo.
    pub async fn current_grants(&self) -> Result<Vec<Grant>, StoreError> {
        let mut current = Vec::new();
        for grant in self.grants.list().await? {
            let (owner, holder) = (grant.owner.clone(), grant.holder.clone());
            let skills = self.skills.clone();
            let is_current = move |memos: &Memos| match &holder {
                Holder::Job { id, .. } => match memos.get(&owner, id) {
                    Err(MemoError::Store(error)) => Err(error),
                    memo => Ok(memo.is_ok_and(|memo| Holder::job(&memo) == holder)),
                },
                Holder::Skill { name, digest } => Ok(skills.is_at(name, digest)),
                Holder::Person(_) => Ok(true),
            };
            if self.with_memos(is_current).await? {
                current.push(grant);
            } else if clock::now().as_second() - grant.given > LAPSED_GRANT_SECONDS {
                self.grants.revoke(&grant.id).await?;
            }
        }
        Ok(current)
    }
}
