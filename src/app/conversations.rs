//! Conversations as things to find, name, export and delete.

use std::sync::Arc;

use serde_json::json;

use super::discretion::discreet_page;
use super::requests::lines;
use super::{App, rendering};
use crate::agent::Listed;
use crate::phrase::{Phrase, Say};
use crate::protocol::Done;
use crate::{clock, say, text};

const MOST_LISTED: usize = 1000;
const MOST_PASSAGES: usize = 25;
const LONGEST_TITLE: usize = 120;

fn missing() -> Done {
    Done::failed(say!("there is no such conversation"))
}

impl App {
    /// `current` is marked in the text.
    pub(super) async fn conversations(&self, person: &str, most: usize, current: &str) -> Done {
        let (listed, zone) = (self.agent.list(person, most.min(MOST_LISTED)).await, self.agent.config().zone());
        let text = lines(&listed, say!("There are no conversations yet."), |Listed { id, title, updated, waiting }| {
            let mark =
                if id == current { Some(say!(" (this one)")) } else { waiting.then(|| say!(" (waits for you)")) };
            format!("{id}  {}  {title}", clock::minute(*updated, &zone)).phrase().then(mark)
        });
        Done::new(true, text, listed)
    }

    /// Those whose title has the words, then those in which they were said.
    pub(super) async fn find_conversations(&self, person: &str, query: &str) -> Done {
        let said = match self.agent.search_conversations(person, query, "", MOST_PASSAGES).await {
            Ok(said) => said,
            Err(error) => return Done::failed(error),
        };
        let wanted = query.trim().to_lowercase();
        let mut found = self.agent.list(person, MOST_LISTED).await;
        found.retain(|listed| listed.title.to_lowercase().contains(&wanted));
        for passage in &said {
            if !found.iter().any(|listed| listed.id == passage.conversation) {
                found.extend(self.agent.listed(person, &passage.conversation).await);
            }
        }
        let with_snippet = |listed: Listed| {
            let mut row = json!(listed);
            row["snippet"] = json!(said.iter().find(|said| said.conversation == listed.id).map(|said| &said.snippet));
            row
        };
        Done::new(true, "", found.into_iter().map(with_snippet).collect::<Vec<_>>())
    }

    pub(super) async fn earlier(&self, person: &str, id: &str, before: usize) -> Done {
        match self.agent.history(person, id, before).await {
            Ok(Some(page)) => {
                let mut page = if self.is_open_edition() { discreet_page(&page) } else { page };
                rendering::render(&mut page);
                Done::new(true, "", page)
            }
            Ok(None) => missing(),
            Err(error) => Done::failed(error),
        }
    }

    pub(super) async fn export(&self, person: &str, id: &str) -> Done {
        match self.agent.export(person, id, !self.is_open_edition()).await {
            Ok(Some(text)) => Done::new(true, text, ()),
            Ok(None) => missing(),
            Err(error) => Done::failed(error),
        }
    }

    /// An empty title goes back to the start of the first message.
    pub(super) async fn rename(&self, person: &str, id: &str, title: String) -> Done {
        if self.agent.listed(person, id).await.is_none() {
            return missing();
        }
        let title = text::visible_line(self.agent.scrub(title).trim(), LONGEST_TITLE);
        self.agent
            .rename(person, id, title)
            .await
            .map_or_else(Done::failed, |()| Done::new(true, Phrase::default(), ()))
    }

    pub(super) async fn delete_conversation(self: &Arc<Self>, person: &str, id: &str) -> Done {
        match self.agent.open(person, id).await {
            Ok(Some(conversation)) => {
                let deleted = self.agent.clear(&conversation).await;
                self.agent.release(&conversation).await;
                deleted.map_or_else(Done::failed, |()| Done::new(true, "", ()))
            }
            Ok(None) => missing(),
            Err(error) => Done::failed(error),
        }
    }
}
