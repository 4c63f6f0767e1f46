//! Conversations by name: their list, the titles that people gave them, and their past.

use std::collections::HashMap;
use std::path::Path;

use super::shelf::Listed;
use super::{Agent, history};
use crate::phrase::Phrase;
use crate::protocol::Page;
use crate::store::database::{Database, Table};
use crate::store::{StoreError, off_thread};

/// A list would otherwise have to read each journal to its end.
const TITLES: Table = Table::new("conversation_titles");

fn retitle(database: &Database, listed: &mut [Listed]) {
    let titles = database.values(TITLES).inspect_err(|error| tracing::warn!("cannot read the titles: {error}"));
    let mut titles: HashMap<String, String> = titles.unwrap_or_default().into_iter().collect();
    for listed in listed {
        if let Some(title) = titles.remove(&listed.id) {
            listed.title = title;
        }
    }
}

impl Agent {
    pub async fn list(&self, person: &str, most: usize) -> Vec<Listed> {
        let (shelves, database, person) = (self.shelves.clone(), self.kit.database.clone(), person.to_owned());
        off_thread(move || {
            let mut listed = shelves.list(&person, most);
            retitle(&database, &mut listed);
            listed
        })
        .await
    }

    /// `None` unless it is `person`'s.
    pub async fn listed(&self, person: &str, id: &str) -> Option<Listed> {
        let (shelves, database) = (self.shelves.clone(), self.kit.database.clone());
        let (person, id) = (person.to_owned(), id.to_owned());
        off_thread(move || {
            let mut listed = shelves.describe(shelves.find(&id)?, id, &person)?;
            retitle(&database, std::slice::from_mut(&mut listed));
            Some(listed)
        })
        .await
    }

    /// An empty `title` forgets the one that was given.
    pub async fn rename(&self, person: &str, id: &str, title: String) -> Result<(), StoreError> {
        let (database, name) = (self.kit.database.clone(), id.to_owned());
        let store = move || match title.is_empty() {
            true if !database.exists() => Ok(()),
            true => database.remove(TITLES, &name).map(drop),
            false => database.put(TITLES, &name, &(&name, title)),
        };
        off_thread(store).await.inspect(|()| self.kit.changed(person, "conversation", id))
    }

    pub async fn history(&self, person: &str, id: &str, before: usize) -> Result<Option<Page>, StoreError> {
        self.read_journal(person, id, move |path| history::page(path, before)).await
    }

    pub async fn export(&self, person: &str, id: &str, with_errors: bool) -> Result<Option<Phrase>, StoreError> {
        self.read_journal(person, id, move |path| history::export(path, with_errors)).await
    }

    async fn read_journal<T: Send + 'static>(
        &self,
        person: &str,
        id: &str,
        read: impl FnOnce(&Path) -> Result<T, StoreError> + Send + 'static,
    ) -> Result<Option<T>, StoreError> {
        let (shelves, person, id) = (self.shelves.clone(), person.to_owned(), id.to_owned());
        off_thread(move || {
            let shelf = shelves.find(&id).filter(|&shelf| shelves.describe(shelf, id.clone(), &person).is_some());
            shelf.map(|shelf| read(&shelves.path(shelf, &id))).transpose()
        })
        .await
    }
}
