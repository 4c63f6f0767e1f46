//! The services that tools work through.

use std::sync::Arc;

use tokio::sync::broadcast;

use super::{Outputs, ToolError};
use crate::clock;
use crate::gate::{Grants, Holder};
use crate::memory::Memories;
use crate::prompts::Prompts;
use crate::sandbox::{Background, Sandbox};
use crate::schedule::{MemoError, Memos};
use crate::secret::Secrets;
use crate::store::database::Database;
use crate::store::edits::{Cause, Edit, Entity};
use crate::store::off_thread;
use crate::workspace::Workspace;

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
    pub grants: Grants,
    pub news: broadcast::Sender<News>,
}

/// What concerns every client of a person, whichever conversation it is in.
#[derive(Debug, Clone)]
pub enum News {
    Changed {
        owner: String,
        entity: Entity,
        id: String,
    },
    /// The outbox has something new.
    Notified,
    Warning(String),
}

impl Kit {
    pub fn announce(&self, news: News) {
        // It fails only when nobody is listening.
        let _ = self.news.send(news);
    }

    pub fn changed(&self, owner: &str, entity: Entity, id: impl ToString) {
        self.announce(News::Changed { owner: owner.to_owned(), entity, id: id.to_string() });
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
            Entity::Memo => self.revert_memo(owner, edit, cause).await?,
            Entity::Prompt => {
                let (prompts, database) = (self.prompts.clone(), self.database.clone());
                off_thread(move || prompts.revert(&database, &edit, cause)).await?
            }
        };
        self.changed(owner, entity, id);
        Ok(reverted)
    }

    /// Grants were given for what the job did then, so they go when that changes. Undo gives none.
    async fn revert_memo(&self, owner: &str, edit: Edit, cause: Cause) -> Result<bool, ToolError> {
        let (owner, holder) = (owner.to_owned(), Holder::Job(edit.id.clone()));
        let revert = move |memos: &Memos| {
            let work = || memos.get(&owner, &edit.id).ok().map(|memo| memo.spec.work);
            let before = work();
            Ok::<_, MemoError>((memos.revert(&edit, &cause, clock::now())?, before != work()))
        };
        let (reverted, work_changed) = self.with_memos(revert).await?;
        if work_changed {
            self.grants.revoke_all(&holder).await?;
        }
        Ok(reverted)
    }
}
