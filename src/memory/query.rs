//! What a person typed, as the words to look for. There is no syntax: quotes and operators are text.

use std::borrow::Cow;

use super::language::common::{self, StopWords};
use super::language::terms::{self, Term};
use super::language::words::{self, Shape, Word};

/// Of a long message, this much of each end is read: that is where people put the question.
const END_BYTES: usize = 1024;

const MOST_WORDS: usize = 48;

/// A lone character may be a word, but is more often half of another.
const SINGLE_WEIGHT: f32 = 0.6;

pub struct Query {
    /// Distinct, in the order typed.
    pub words: Vec<QueryWord>,
}

pub struct QueryWord {
    pub folded: String,
    pub stem: Term,
    pub prefix: Option<Term>,
    pub weight: f32,
    /// Whether it names a subject, unlike `the` or `thanks`.
    pub is_telling: bool,
    /// Its first byte, once irregular forms are undone.
    initial: Option<u8>,
}

/// A word of a text that answers to a word of the query.
pub struct Match {
    /// The places of the two words in their lists.
    pub in_text: usize,
    pub in_query: usize,
    /// Whether they share a stem, and do not just look alike.
    pub is_exact: bool,
}

impl Query {
    pub fn new(text: &str) -> Self {
        let text = ends(text);
        let all = words::split(&text);
        let stop_words = StopWords::for_words(&all);
        let (stops, others): (Vec<_>, Vec<_>) =
            all.iter().partition(|word| stop_words.contains(word) && !is_name(&text, word));
        let only_stops = others.is_empty();
        let mut words: Vec<QueryWord> = Vec::new();
        for word in if only_stops { stops } else { others } {
            let word = QueryWord::new(word, only_stops);
            if words.iter().all(|earlier| earlier.stem != word.stem) {
                words.push(word);
            }
        }
        if words.len() > MOST_WORDS {
            words.drain(MOST_WORDS / 2..words.len() - MOST_WORDS / 2);
        }
        Self { words }
    }

    /// Where the query's words are among `words`, in the order of the text.
    pub fn matches(&self, words: &[Word]) -> Vec<Match> {
        let found = words.iter().enumerate().filter_map(|(in_text, word)| {
            let (in_query, is_exact) = self.place_of(word)?;
            Some(Match { in_text, in_query, is_exact })
        });
        found.collect()
    }

    fn place_of(&self, word: &Word) -> Option<(usize, bool)> {
        // Stemming is most of the cost, and never changes an ASCII initial.
        let initial = terms::base(word).bytes().next();
        if word.folded.is_ascii() && self.words.iter().all(|wanted| wanted.initial != initial) {
            return None;
        }
        let stem = terms::stem(word);
        let exact = self.words.iter().position(|wanted| wanted.stem == stem).map(|place| (place, true));
        exact.or_else(|| {
            Some((self.words.iter().position(|wanted| terms::are_akin(&wanted.folded, &word.folded))?, false))
        })
    }
}

impl QueryWord {
    fn new(word: &Word, is_stop: bool) -> Self {
        Self {
            folded: word.folded.clone(),
            stem: terms::stem(word),
            prefix: terms::prefix(word),
            weight: if word.shape == Shape::Single { SINGLE_WEIGHT } else { 1.0 },
            is_telling: !is_stop && !common::is_chatter(word),
            initial: terms::base(word).bytes().next(),
        }
    }
}

fn ends(text: &str) -> Cow<'_, str> {
    if text.len() <= 2 * END_BYTES {
        return text.into();
    }
    let (head, tail) = (text.floor_char_boundary(END_BYTES), text.ceil_char_boundary(text.len() - END_BYTES));
    [&text[..head], &text[tail..]].join(" ").into()
}

/// A capital in mid-sentence makes a name of a stop word: `Will`, `May`, `IT`, `vitamin D`.
fn is_name(text: &str, word: &Word) -> bool {
    let written = &text[word.span.clone()];
    let before = text[..word.span.start].trim_end_matches(' ');
    let is_operator = matches!(written, "AND" | "OR" | "NOT");
    written.starts_with(char::is_uppercase) && written != "I" && !is_operator && before.ends_with(char::is_lowercase)
}
