//! The prompt files, as their owner reads and edits them.

use serde_json::json;

use super::App;
use crate::prompts::LARGEST_READ;
use crate::protocol::Done;
use crate::say;
use crate::store::{StoreError, off_thread};

impl App {
    async fn read_prompts(&self) -> Result<Vec<(String, String)>, StoreError> {
        let prompts = self.agent.kit.prompts.clone();
        off_thread(move || prompts.names()?.into_iter().map(|name| Ok((name.clone(), prompts.read(&name)?))).collect())
            .await
    }

    pub(super) async fn prompts(&self) -> Done {
        self.read_prompts().await.map_or_else(Done::failed, |prompts| {
            let rows = prompts.iter().map(|(name, content)| json!({ "name": name, "content": content }));
            Done::new(true, "", rows.collect::<Vec<_>>())
        })
    }

    /// `was` is what the editor started from, so that a change made meanwhile is not written over.
    pub(super) async fn save_prompt(
        self: &std::sync::Arc<Self>,
        person: &str,
        name: &str,
        content: String,
        was: &str,
    ) -> Done {
        let now = match self.read_prompts().await {
            Ok(prompts) => prompts.into_iter().find(|(known, _)| known == name),
            Err(error) => return Done::failed(error),
        };
        match now {
            None => return Done::failed(say!("there is no such prompt")),
            Some((_, now)) if now != was => {
                return Done::failed(say!("it was changed elsewhere while you edited it; save again to replace that"));
            }
            _ if content.chars().count() > LARGEST_READ => {
                return Done::failed(say!("a prompt may have at most {most} characters", most = LARGEST_READ));
            }
            _ => {}
        }
        match self.agent.write_prompt(person, name, content).await {
            Ok(()) => self.note_setting(person, say!("Saved {name}. New conversations use it.", name)).await,
            Err(error) => Done::failed(error),
        }
    }
}
