//! Collects the bare text of the elements that a selector matches, one a line.

use super::role;
use crate::web::markdown::{Gap, Markdown};
use crate::web::markup::{Tag, Visitor};

#[derive(Default)]
pub struct Matches {
    pub out: Markdown,
    pub found: bool,
    /// The gap after each open element, from the match inwards.
    open: Vec<Gap>,
    skipped: usize,
}

impl Matches {
    /// As if the whole document had matched.
    pub fn everything() -> Self {
        Self { open: vec![Gap::None], ..Self::default() }
    }
}

impl Visitor for Matches {
    fn open(&mut self, tag: &Tag) {
        let is_inside = !self.open.is_empty();
        if self.skipped > 0 || (is_inside && (role::is_never_text(tag) || role::is_hidden(tag))) {
            self.skipped += 1;
        } else if is_inside || tag.is_match {
            let gap = match tag.name {
                _ if !is_inside => Gap::Line,
                "p" | "div" | "br" | "li" | "tr" | "dt" | "dd" | "h1" | "h2" | "h3" | "h4" | "h5" | "h6" => Gap::Line,
                "td" | "th" => Gap::Space,
                _ => Gap::None,
            };
            self.found = true;
            self.out.gap(gap);
            self.open.push(gap);
        }
    }

    fn text(&mut self, text: &str) {
        if self.skipped == 0 && !self.open.is_empty() {
            self.out.write(text);
        }
    }

    fn close(&mut self) {
        if self.skipped > 0 {
            self.skipped -= 1;
        } else if let Some(gap) = self.open.pop() {
            self.out.gap(gap);
        }
    }

    fn is_full(&self) -> bool {
        self.out.is_full()
    }
}
