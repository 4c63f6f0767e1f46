//! Moves a leading `<think>…</think>` out of the text, for servers without a reasoning parser.
//! Anywhere later the tags are ordinary text.

use crate::llm::draft::Draft;

const OPEN: &str = "<think>";
const CLOSE: &str = "</think>";
/// More blank space than this before any text is not waited out.
const MOST_HELD: usize = 64;

#[derive(Default)]
pub struct ThinkTags {
    place: Place,
    /// What may yet turn out to be a tag.
    held: String,
}

#[derive(Default, Clone, Copy, PartialEq)]
enum Place {
    #[default]
    Start,
    Inside,
    JustAfter,
    Text,
}

impl ThinkTags {
    pub fn push(&mut self, delta: &str, draft: &mut Draft) {
        if self.place == Place::Text {
            return draft.text(delta);
        }
        let pending = std::mem::take(&mut self.held) + delta;
        let trimmed = pending.trim_start();
        match self.place {
            Place::Start => match trimmed.strip_prefix(OPEN) {
                Some(rest) => self.enter(Place::Inside, rest, draft),
                None if OPEN.starts_with(trimmed) && pending.len() <= MOST_HELD => self.held = pending,
                None => self.enter(Place::Text, &pending, draft),
            },
            Place::Inside => match pending.split_once(CLOSE) {
                Some((thought, rest)) => {
                    draft.reasoning(thought);
                    self.enter(Place::JustAfter, rest, draft);
                }
                None => {
                    let tag = pending.rfind('<').filter(|&start| CLOSE.starts_with(&pending[start..]));
                    let (thought, held) = pending.split_at(tag.unwrap_or(pending.len()));
                    draft.reasoning(thought);
                    self.held = held.to_owned();
                }
            },
            Place::JustAfter if trimmed.is_empty() => {}
            Place::JustAfter | Place::Text => self.enter(Place::Text, trimmed, draft),
        }
    }

    pub fn finish(self, draft: &mut Draft) {
        if self.place == Place::Inside { draft.reasoning(&self.held) } else { draft.text(&self.held) }
    }

    fn enter(&mut self, place: Place, rest: &str, draft: &mut Draft) {
        self.place = place;
        self.push(rest, draft);
    }
}
