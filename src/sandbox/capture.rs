//! Keeps the two ends of any amount of output.

use std::collections::VecDeque;

pub struct Capture {
    head: String,
    head_room: usize,
    tail: VecDeque<u8>,
    tail_size: usize,
    dropped: u64,
}

impl Capture {
    /// Keeps the first `head` and the last `tail` bytes.
    pub fn new(head: usize, tail: usize) -> Self {
        Self { head: String::new(), head_room: head, tail: VecDeque::new(), tail_size: tail, dropped: 0 }
    }

    /// Adds output, and returns the part of it that went into the head.
    pub fn push<'a>(&mut self, text: &'a str) -> &'a str {
        let (first, rest) = text.split_at(text.floor_char_boundary(self.head_room));
        self.head.push_str(first);
        self.head_room = if rest.is_empty() { self.head_room - first.len() } else { 0 };

        let excess = (self.tail.len() + rest.len()).saturating_sub(self.tail_size);
        let from_tail = excess.min(self.tail.len());
        self.tail.drain(..from_tail);
        if !rest.is_empty() {
            self.tail.reserve_exact(self.tail_size - self.tail.len());
            self.tail.extend(&rest.as_bytes()[excess - from_tail..]);
        }
        self.dropped += excess as u64;
        first
    }

    /// Empties the capture. Returns what it held, with the cut marked, and the length of the head.
    pub fn take(&mut self) -> (String, usize) {
        let (mut text, mut tail) = (std::mem::take(&mut self.head), std::mem::take(&mut self.tail));
        let head = text.len();
        let is_mid_character = |byte: &mut u8| *byte & 0xc0 == 0x80;
        while tail.pop_front_if(is_mid_character).is_some() {
            self.dropped += 1;
        }
        let mark = match std::mem::take(&mut self.dropped) {
            0 => String::new(),
            dropped => format!("\n[… {dropped} bytes cut …]\n"),
        };
        text.reserve_exact(mark.len() + tail.len());
        text.push_str(&mark);
        text.push_str(&String::from_utf8_lossy(tail.make_contiguous()));
        (text, head)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn both_ends_are_kept_in_whole_characters() {
        let mut capture = Capture::new(4, 4);
        assert_eq!(capture.push("ab天"), "ab");
        assert_eq!(capture.push("c气天de"), "");
        assert_eq!(capture.take(), ("ab\n[… 10 bytes cut …]\nde".to_owned(), 2));
    }

    #[test]
    fn what_fits_is_whole() {
        let mut capture = Capture::new(4, 4);
        capture.push("abcdefgh");
        assert_eq!(capture.take().0, "abcdefgh");
    }
}
