//! Reads a notes file: each paragraph or outer list item is a memory, and the heading above it is its topic.

use super::source::{MOST_ROW_BYTES, Source};
use super::{ImportError, Problem, Row};
use crate::memory::Draft;

const MOST_TOPIC_CHARS: usize = 120;

pub struct Notes<'a> {
    source: Source<'a>,
    topic: String,
    note: Option<Note>,
    /// What will close the code block that is open.
    fence: Option<&'static str>,
    after_blank: bool,
    in_front_matter: bool,
}

struct Note {
    line: usize,
    text: String,
    /// The indent of its bullet, if it is a list item.
    bullet: Option<usize>,
}

impl<'a> Notes<'a> {
    pub fn new(source: Source<'a>) -> Self {
        Self { source, topic: String::new(), note: None, fence: None, after_blank: false, in_front_matter: false }
    }

    pub fn next_row(&mut self) -> Result<Option<Row>, ImportError> {
        loop {
            let number = self.source.line;
            let Some(line) = self.source.next_line()? else { return Ok(self.end_note()) };
            if let Some(row) = self.take(line.trim_end(), number) {
                return Ok(Some(row));
            }
            if let Some(note) = self.note.as_ref().filter(|note| note.text.len() > MOST_ROW_BYTES) {
                return Err(Problem::TooLong.at(note.line));
            }
        }
    }

    /// Gives the note that `line` ends, if it ends one.
    fn take(&mut self, line: &str, number: usize) -> Option<Row> {
        let text = line.trim_start();
        if let Some(fence) = self.fence {
            self.fence = Some(fence).filter(|fence| !text.starts_with(fence));
            self.append(line, number);
            return None;
        }
        self.in_front_matter = if number == 1 { line == "---" } else { self.in_front_matter && is_setting(line) };
        let after_blank = std::mem::replace(&mut self.after_blank, text.is_empty());
        if text.is_empty() || self.in_front_matter {
            return None;
        }
        if let Some(title) = heading(line) {
            let ended = self.end_note();
            self.set_topic(title);
            return ended;
        }
        if is_rule(text) {
            let is_title = |note: &mut Note| !after_blank && note.bullet.is_none() && !note.text.contains('\n');
            if let Some(underlined) = self.note.take_if(is_title) {
                self.set_topic(&underlined.text);
            }
            return self.end_note();
        }
        self.fence =
            ["```", "~~~"].into_iter().find(|fence| text.strip_prefix(fence).is_some_and(|rest| !rest.contains(fence)));
        self.take_text(line, number, after_blank)
    }

    fn take_text(&mut self, line: &str, number: usize, after_blank: bool) -> Option<Row> {
        let text = line.trim_start();
        let (indent, item) = (line.len() - text.len(), list_item(text));
        let is_nested = self.note.as_ref().and_then(|note| note.bullet).is_some_and(|bullet| indent > bullet);
        if self.note.is_some() && (is_nested || self.fence.is_some() || (item.is_none() && !after_blank)) {
            self.append(line, number);
            return None;
        }
        let ended = self.end_note();
        self.note = Some(Note { line: number, text: item.unwrap_or(text).to_owned(), bullet: item.map(|_| indent) });
        ended
    }

    fn append(&mut self, line: &str, number: usize) {
        let note = self.note.get_or_insert(Note { line: number, text: String::new(), bullet: None });
        note.text.extend(["\n", line]);
    }

    fn set_topic(&mut self, title: &str) {
        self.topic = crate::text::clip(title, MOST_TOPIC_CHARS);
    }

    fn end_note(&mut self) -> Option<Row> {
        let note = self.note.take().filter(|note| !note.text.trim().is_empty())?;
        let draft = Draft { content: note.text.trim().to_owned(), topic: self.topic.clone(), ..Draft::default() };
        Some(Row { line: note.line, draft, importance: None })
    }
}

/// A line of YAML front matter. Anything else ends it, so a file that merely starts with a rule loses no notes.
fn is_setting(line: &str) -> bool {
    line.starts_with(' ') || line.split_once(':').is_some_and(|(key, _)| !key.contains(' '))
}

fn heading(line: &str) -> Option<&str> {
    let title = line.strip_prefix('#')?.trim_start_matches('#');
    (title.is_empty() || title.starts_with(char::is_whitespace)).then(|| title.trim())
}

fn is_rule(text: &str) -> bool {
    text.len() >= 3 && ['-', '=', '*', '_'].into_iter().any(|mark| text.chars().all(|c| c == mark || c == ' '))
}

/// The text after a bullet or a number.
fn list_item(text: &str) -> Option<&str> {
    let after_digits = text.trim_start_matches(|c: char| c.is_ascii_digit());
    let rest = match text.len() - after_digits.len() {
        0 => text.strip_prefix(['-', '*', '+', '•'])?,
        1..=3 => after_digits.strip_prefix(['.', ')'])?,
        _ => return None,
    };
    (rest.is_empty() || rest.starts_with(char::is_whitespace)).then(|| rest.trim_start())
}
