//! Small helpers for text that people, models and commands wrote.

use std::fmt::Write;

/// A saved file as text. A BOM picks the encoding and is dropped.
pub fn decode(bytes: &[u8]) -> String {
    encoding_rs::UTF_8.decode(bytes).0.into_owned()
}

/// At most `most` characters of `text`, the last being `…` when it was cut.
pub fn clip(text: &str, most: usize) -> String {
    if text.chars().nth(most).is_none() {
        return text.to_owned();
    }
    text.chars().take(most.saturating_sub(1)).chain(['…']).collect()
}

/// `text` with control, invisible and direction-changing characters spelt out, so that what a
/// person reads is what is there. Line feeds and tabs stay.
pub fn visible(text: &str) -> String {
    let mut shown = String::with_capacity(text.len());
    for c in text.chars() {
        if is_hidden(c) {
            let _ = write!(shown, "{}", c.escape_default());
        } else {
            shown.push(c);
        }
    }
    shown
}

/// Like [`visible`], on one line of at most `most` characters.
pub fn visible_line(text: &str, most: usize) -> String {
    clip(&visible(&clip(text, most)).replace('\n', "\\n"), most)
}

pub fn is_hidden(c: char) -> bool {
    let invisible = matches!(
        c,
        '\u{ad}' | '\u{61c}' | '\u{180e}' | '\u{200b}'..='\u{200f}' | '\u{2028}'..='\u{202e}'
            | '\u{2060}'..='\u{206f}' | '\u{feff}' | '\u{fff9}'..='\u{fffb}' | '\u{e0000}'..='\u{e007f}'
    );
    invisible || (c.is_control() && c != '\n' && c != '\t')
}

/// `1 file`, `3 files`
pub fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

/// The first `most` of `names`, then how many more there are.
pub fn list(names: &[String], most: usize) -> String {
    let shown = names[..names.len().min(most)].join(", ");
    match names.len().saturating_sub(most) {
        0 => shown,
        more => format!("{shown} and {more} more"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn clip_counts_characters() {
        assert_eq!(clip("天气很好", 4), "天气很好");
        assert_eq!(clip("天气很好", 3), "天气…");
    }

    #[test]
    fn hidden_characters_are_spelt_out() {
        assert_eq!(visible("a\u{202e}b\x1b[2J\r\n天"), "a\\u{202e}b\\u{1b}[2J\\r\n天");
        assert_eq!(visible_line("a\nb", 10), "a\\nb");
    }
}
