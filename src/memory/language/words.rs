//! Splits text into words, and folds their case, width and accents.

use std::ops::Range;

use icu_normalizer::{ComposingNormalizerBorrowed, DecomposingNormalizerBorrowed};
use icu_properties::CodePointMapData;
use icu_properties::props::{GeneralCategory, GeneralCategoryGroup};

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Shape {
    /// Stands between spaces or punctuation.
    Spaced,
    /// One character of a script that does not mark its words.
    Single,
    /// Two neighbours of that kind, which stand in for a word.
    Pair,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Word {
    pub folded: String,
    pub shape: Shape,
    /// Its bytes in the text.
    pub span: Range<usize>,
}

/// The words of `text`, in order.
pub fn split(text: &str) -> Vec<Word> {
    let mut words: Vec<Word> = Vec::new();
    let mut from = 0;
    while let Some(word) = next_word(text, from) {
        from = word.span.end;
        let joined = words.last().and_then(|last| join(text, last, &word));
        words.extend(joined);
        words.push(word);
    }
    words
}

fn next_word(text: &str, from: usize) -> Option<Word> {
    let (offset, first) = text[from..].char_indices().find(|&(_, c)| c.is_alphanumeric())?;
    let start = from + offset;
    let shape = if is_unspaced(first) { Shape::Single } else { Shape::Spaced };
    let goes_on = |c: char| is_attached(c) || (shape == Shape::Spaced && c.is_alphanumeric() && !is_unspaced(c));
    let rest = start + first.len_utf8();
    let end = text[rest..].find(|c| !goes_on(c)).map_or(text.len(), |length| rest + length);
    Some(Word { folded: fold(&text[start..end]), shape, span: start..end })
}

/// The extra word that two neighbours make: `北京`, or `wifi` from `Wi-Fi`.
fn join(text: &str, left: &Word, right: &Word) -> Option<Word> {
    let shape = match (left.shape, &text[left.span.end..right.span.start], right.shape) {
        (Shape::Single, "", Shape::Single) => Shape::Pair,
        (Shape::Spaced, "-", Shape::Spaced) if left.folded.len() <= 2 && !left.folded.starts_with(char::is_numeric) => {
            Shape::Spaced
        }
        _ => return None,
    };
    Some(Word { folded: [left.folded.as_str(), &right.folded].concat(), shape, span: left.span.start..right.span.end })
}

/// Korean has spaces, but its particles cling to the word, so it is treated alike.
fn is_unspaced(c: char) -> bool {
    matches!(c,
        '\u{e00}'..='\u{109f}' // Thai, Lao, Tibetan, Myanmar
        | '\u{1100}'..='\u{11ff}' | '\u{ac00}'..='\u{d7ff}' // Hangul
        | '\u{1780}'..='\u{17ff}' // Khmer
        | '\u{2e80}'..='\u{a4cf}' | '\u{f900}'..='\u{faff}' | '\u{20000}'..='\u{3ffff}' // Han, kana, Yi
        | '\u{ff66}'..='\u{ffdc}' // half-width kana and Hangul
    )
}

/// Whether `c` belongs to the character before it.
fn is_attached(c: char) -> bool {
    !c.is_ascii()
        && (matches!(c, '\u{ad}' | '\u{1160}'..='\u{11ff}' | '\u{ff9e}' | '\u{ff9f}')
            || GeneralCategoryGroup::Mark.contains(CodePointMapData::<GeneralCategory>::new().get(c)))
}

/// Marks that people leave out when they type. Those of kana, Thai and Indic scripts spell the word, and stay.
fn is_accent(c: char) -> bool {
    matches!(c, '\u{ad}' | '\u{300}'..='\u{36f}' | '\u{591}'..='\u{5c7}' | '\u{640}' | '\u{64b}'..='\u{65f}'
        | '\u{fe00}'..='\u{fe0f}' | '\u{e0100}'..='\u{e01ef}')
}

pub fn fold(word: &str) -> String {
    if word.is_ascii() {
        return word.to_ascii_lowercase();
    }
    let mut plain = String::with_capacity(word.len());
    for c in DecomposingNormalizerBorrowed::new_nfkd().normalize_iter(word.chars()).flat_map(char::to_lowercase) {
        match c {
            // The Russian stemmer tells й from и.
            '\u{306}' if plain.ends_with('и') => plain.push(c),
            'ß' => plain.push_str("ss"),
            'æ' => plain.push_str("ae"),
            'œ' => plain.push_str("oe"),
            'ø' => plain.push('o'),
            'ł' => plain.push('l'),
            'đ' | 'ð' => plain.push('d'),
            'ı' => plain.push('i'),
            'ς' => plain.push('σ'),
            _ if is_accent(c) => {}
            _ => plain.push(c),
        }
    }
    ComposingNormalizerBorrowed::new_nfc().normalize(&plain).into_owned()
}

/// What two copies of a text share when only case and spacing differ. Accents count: `sí` is not `si`.
pub fn canonical(text: &str) -> String {
    let lower = ComposingNormalizerBorrowed::new_nfc().normalize(text).to_lowercase();
    lower.split_whitespace().collect::<Vec<_>>().join(" ")
}
