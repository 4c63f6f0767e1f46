//! Standing approvals.

use std::sync::Arc;

use aws_lc_rs::digest::{SHA256, digest};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::Scope;
use crate::schedule::Memo;
use crate::secret::random_hex;
use crate::store::database::{Database, Table};
use crate::store::{StoreError, off_thread};

const GRANTS: Table = Table::new("grants");

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub enum Holder {
    Person(String),
    /// A job, for as long as it does the `work` with this digest. Undoing an edit so brings its grants back.
    Job {
        id: String,
        work: String,
    },
    /// A skill, for as long as its content has this digest.
    Skill {
        name: String,
        digest: String,
    },
}

impl Holder {
    pub fn job(memo: &Memo) -> Self {
        let work = digest(&SHA256, serde_json::json!(memo.spec.work).to_string().as_bytes());
        Self::Job { id: memo.spec.id.clone(), work: hex::encode(&work.as_ref()[..16]) }
    }
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Grant {
    pub id: String,
    /// Who gave it.
    pub owner: String,
    pub holder: Holder,
    pub scope: Scope,
    pub given: i64,
}

pub struct Grants(pub Arc<Database>);

impl Grants {
    pub async fn list(&self) -> Result<Vec<Grant>, StoreError> {
        let database = self.0.clone();
        off_thread(move || database.values(GRANTS)).await
    }

    /// The grant that lets `holder` make calls in `scope`.
    pub async fn find(&self, holder: &Holder, scope: &Scope) -> Result<Option<Grant>, StoreError> {
        Ok(self.list().await?.into_iter().find(|grant| grant.holder == *holder && grant.scope.covers(scope)))
    }

    pub async fn give(&self, owner: &str, holder: Holder, scope: Scope, now: Timestamp) -> Result<Grant, StoreError> {
        if let Some(grant) = self.find(&holder, &scope).await? {
            return Ok(grant);
        }
        // The same line, pinned to scripts as they used to be.
        for old in self
            .list()
            .await?
            .iter()
            .filter(|old| old.holder == holder && old.scope.tool == scope.tool && old.scope.pinned == scope.pinned)
        {
            self.revoke(&old.id).await?;
        }
        let grant = Grant { id: random_hex::<4>(), owner: owner.to_owned(), holder, scope, given: now.as_second() };
        let database = self.0.clone();
        off_thread(move || database.put(GRANTS, &grant.id, &grant).map(|()| grant)).await
    }

    pub async fn held_by(&self, holder: &Holder) -> Result<Vec<Scope>, StoreError> {
        Ok(self.list().await?.into_iter().filter(|grant| grant.holder == *holder).map(|grant| grant.scope).collect())
    }

    /// Says whether there was such a grant.
    pub async fn revoke(&self, id: &str) -> Result<bool, StoreError> {
        let (database, id) = (self.0.clone(), id.to_owned());
        off_thread(move || database.remove(GRANTS, &id)).await
    }
}
