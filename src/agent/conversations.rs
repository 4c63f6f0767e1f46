//! Which conversations are in memory. One is loaded while something holds it or its runner works.

use std::sync::Arc;

use super::Agent;
use super::conversation::{Conversation, Delivery};
use super::shelf::Shelf;
use crate::store::{StoreError, off_thread};

impl Agent {
    /// A new, empty conversation. Pass it to [`Self::release`] afterwards.
    pub async fn create(&self, owner: &str) -> Arc<Conversation> {
        let conversation = Conversation::new(owner, Some(self.shelves.clone()), self.stopping.child_token());
        self.hold(&conversation).await;
        conversation
    }

    /// Keeps `conversation` loaded. Pass it to [`Self::release`] afterwards.
    pub async fn hold(&self, conversation: &Arc<Conversation>) {
        let mut loaded = self.loaded.lock().await;
        loaded.insert(conversation.id.clone(), conversation.clone());
        conversation.inner().holders += 1;
    }

    /// A conversation of `person`'s, with any work in it resumed. Pass it to [`Self::release`] afterwards.
    pub async fn open(self: &Arc<Self>, person: &str, id: &str) -> Result<Option<Arc<Conversation>>, StoreError> {
        let Some(conversation) = self.load(id).await? else { return Ok(None) };
        if conversation.owner() != person {
            self.release(&conversation).await;
            return Ok(None);
        }
        self.wake(&conversation);
        Ok(Some(conversation))
    }

    async fn load(self: &Arc<Self>, id: &str) -> Result<Option<Arc<Conversation>>, StoreError> {
        let mut loaded = self.loaded.lock().await;
        if let Some(conversation) = loaded.get(id) {
            let mut inner = conversation.inner();
            inner.holders += usize::from(!inner.cleared);
            return Ok((!inner.cleared).then(|| conversation.clone()));
        }
        let (shelves, name, cancel) = (self.shelves.clone(), id.to_owned(), self.stopping.child_token());
        let Some(conversation) = off_thread(move || Conversation::load(shelves, name, cancel)).await? else {
            return Ok(None);
        };
        conversation.inner().holders = 1;
        // Nothing else may start on it until the turn that a crash cut has been ended.
        conversation.inner().has_runner = true;
        loaded.insert(id.to_owned(), conversation.clone());
        drop(loaded);
        self.end_cut_turn(&conversation).await;
        conversation.inner().has_runner = false;
        conversation.rested.notify_waiters();
        Ok(Some(conversation))
    }

    pub async fn release(&self, conversation: &Arc<Conversation>) {
        conversation.inner().holders -= 1;
        self.unload_if_idle(conversation).await;
    }

    pub(super) async fn unload_if_idle(&self, conversation: &Arc<Conversation>) {
        let is_idle = || {
            let inner = conversation.inner();
            inner.holders == 0 && !inner.has_runner
        };
        if !is_idle() {
            return;
        }
        let mut loaded = self.loaded.lock().await;
        if !is_idle() || !loaded.get(&conversation.id).is_some_and(|known| Arc::ptr_eq(known, conversation)) {
            return;
        }
        loaded.remove(&conversation.id);
        let shelf = conversation.read(|state| match (state.open_card(), &state.turn) {
            (Some(_), _) => Shelf::Waiting,
            (None, None) if state.queue.is_empty() => Shelf::Closed,
            _ => Shelf::Open,
        });
        // On failure it stays on the open shelf, and the next start tries again.
        if let Err(error) = self.put_away(conversation, Some(shelf)).await {
            tracing::warn!("cannot put conversation {} away: {error}", conversation.id);
        }
        if shelf == Shelf::Waiting {
            self.kit.changed(&conversation.owner(), "conversation", &conversation.id);
        }
    }

    async fn put_away(&self, conversation: &Arc<Conversation>, shelf: Option<Shelf>) -> Result<(), StoreError> {
        let settled = self.ledger.settle(conversation, None).await;
        // Deleting is how a full disk gets room, so it does not depend on a write.
        if shelf.is_some() {
            settled?;
        }
        let conversation = conversation.clone();
        off_thread(move || conversation.shelve(shelf)).await
    }

    /// Ends the turns that a crash cut, and books their usage. With `resume`, queued messages and
    /// approved cards then run.
    pub async fn recover(self: &Arc<Self>, resume: bool) {
        let mut recovered = Vec::new();
        // Nothing else runs yet, so this one look at the disk need not leave the thread.
        for id in self.shelves.ids(Shelf::Open).collect::<Vec<_>>() {
            match self.load(&id).await {
                Ok(conversation) => recovered.extend(conversation),
                Err(error) => tracing::error!("cannot open conversation {id}: {error}"),
            }
        }
        // New work starts only when every plan has been rolled back and every token counted.
        if let Err(error) = self.settle_all().await {
            tracing::warn!("cannot book the usage of open conversations: {error}");
        }
        for conversation in recovered {
            if resume {
                self.wake(&conversation);
            }
            self.release(&conversation).await;
        }
    }

    /// Deletes a conversation, and moves everyone who follows it to a new one.
    pub async fn clear(self: &Arc<Self>, conversation: &Arc<Conversation>) -> Result<(), StoreError> {
        if std::mem::replace(&mut conversation.inner().cleared, true) {
            return Ok(());
        }
        conversation.inner().cancel.cancel();
        self.wake(conversation);
        conversation.at_rest().await;
        let deleted = self.put_away(conversation, None).await;
        let outputs = self.kit.outputs.forget(&conversation.id).await.map_err(StoreError::at(&self.kit.outputs.folder));
        if let Err(error) = self.unindex(conversation.owner(), conversation.id.clone()).await {
            tracing::warn!("a deleted conversation is still in the index, though it cannot be shown: {error}");
        }
        let title = self.rename(&conversation.owner(), &conversation.id, String::new()).await;
        self.move_followers(conversation);
        deleted.and(outputs).and(title)
    }

    /// Sends everyone who follows `conversation` to one new one.
    pub(super) fn move_followers(&self, conversation: &Conversation) {
        let next = Conversation::new(&conversation.owner(), Some(self.shelves.clone()), self.stopping.child_token());
        conversation.inner().deliver(Delivery::Moved(next));
    }

    /// Books the usage of every conversation in memory.
    pub(super) async fn settle_all(&self) -> Result<(), StoreError> {
        let loaded: Vec<_> = self.loaded.lock().await.values().cloned().collect();
        for conversation in loaded {
            self.ledger.settle(&conversation, None).await?;
        }
        Ok(())
    }
}
