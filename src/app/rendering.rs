//! For a client that asked for it, an answer's Markdown comes as a tree of blocks instead of as text.

use std::sync::Arc;

use crate::markdown::{self, Stream};
use crate::phrase::Language;
use crate::protocol::{Event, Page, Role};

#[derive(Default)]
pub struct Rendering(Stream);

impl Rendering {
    /// What to send in place of `event`.
    pub fn apply(&mut self, event: Arc<Event>) -> Vec<Arc<Event>> {
        let (blocks, event) = match &*event {
            Event::Chunk { content } => (self.0.push(content), None),
            Event::ToolStarted { .. }
            | Event::Card(_)
            | Event::Complete { .. }
            | Event::Error { receipt: Some(_), .. } => (self.0.finish(), Some(event)),
            Event::History { .. } | Event::DialogueReset { .. } | Event::Notification { .. } => {
                let mut event = Arc::unwrap_or_clone(event);
                match &mut event {
                    // Only a job's is a model's Markdown.
                    Event::Notification { content, blocks, kind, .. } => {
                        *blocks = (kind.as_deref() == Some("job"))
                            .then(|| markdown::parse(&content.render(Language::current())))
                    }
                    Event::History { page, .. } => (self.0, ()) = (Stream::default(), render(page)),
                    _ => self.0 = Stream::default(),
                }
                (None, Some(Arc::new(event)))
            }
            _ => (None, Some(event)),
        };
        blocks.map(Event::Blocks).map(Arc::new).into_iter().chain(event).collect()
    }
}

pub fn render(page: &mut Page) {
    for entry in page.entries.iter_mut().filter(|entry| entry.role == Role::Assistant) {
        entry.blocks = Some(markdown::parse(&entry.text.to_string()));
    }
}
