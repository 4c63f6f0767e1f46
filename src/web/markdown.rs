//! Writes Markdown. Breaks and opening marks wait for text, so empty elements leave nothing.

use super::MOST_TEXT;

/// A longer line in a table is page layout, not data, and keeps its breaks.
const LONGEST_ROW: usize = 600;

#[derive(Clone, Copy, Default, PartialEq, PartialOrd)]
pub enum Gap {
    #[default]
    None,
    Space,
    Line,
    Paragraph,
}

#[derive(Default)]
pub struct Markdown {
    pub text: String,
    pub in_cell: bool,
    pub is_verbatim: bool,
    gap: Gap,
    marks: String,
    line_start: usize,
}

/// Where an element began.
#[derive(Clone, Copy)]
pub struct Start {
    pub at: usize,
    marks: usize,
}

impl Markdown {
    pub fn is_full(&self) -> bool {
        self.text.len() > MOST_TEXT
    }

    pub fn gap(&mut self, gap: Gap) {
        let is_in_row = self.in_cell && self.text.len() - self.line_start < LONGEST_ROW;
        let gap = if is_in_row && gap > Gap::Space { Gap::Space } else { gap };
        if gap > self.gap {
            self.gap = gap;
        }
    }

    pub fn begin(&mut self, mark: &str) -> Start {
        let start = Start { at: self.text.len(), marks: self.marks.len() };
        if self.marks.len() < 200 {
            self.marks.push_str(mark);
        }
        start
    }

    /// Writes `mark` and returns true, unless there was no text since `start`.
    pub fn end(&mut self, start: Start, mark: &str) -> bool {
        let has_text = self.text.len() > start.at;
        if !has_text {
            self.marks.truncate(start.marks);
        } else if !self.is_full() {
            self.text.push_str(mark);
        }
        has_text
    }

    /// Ends a row whose last cells were empty, so that their bars do not start the next one.
    pub fn close_empty_cells(&mut self) {
        let cells = std::mem::take(&mut self.marks).matches('|').count();
        if !self.is_full() {
            self.text.push_str(&" |".repeat(cells));
        }
    }

    pub fn write(&mut self, text: &str) {
        for c in text.chars() {
            match c {
                _ if self.is_full() => return,
                '\n' if self.is_verbatim && !self.marks.is_empty() => {}
                '\n' | '\t' | ' ' if self.is_verbatim => self.push(c),
                '\r' if self.is_verbatim => {}
                _ if c.is_whitespace() && !self.is_verbatim => self.gap(Gap::Space),
                // These show nothing, and the last range can spell out a whole hidden message.
                '\u{ad}' | '\u{200b}' | '\u{2060}' | '\u{feff}' | '\u{e0000}'..='\u{e007f}' => {}
                _ if c.is_control() => {}
                '|' if self.in_cell => "\\|".chars().for_each(|c| self.push(c)),
                _ => self.push(c),
            }
        }
    }

    fn push(&mut self, c: char) {
        let gap = std::mem::take(&mut self.gap);
        if gap > Gap::None && !self.text.is_empty() {
            self.text.push_str(["", " ", "\n", "\n\n"][gap as usize]);
        }
        if gap > Gap::Space {
            self.line_start = self.text.len();
        }
        self.text.push_str(&self.marks);
        self.marks.clear();
        self.text.push(c);
    }
}
