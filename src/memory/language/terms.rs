//! Turns words into terms. A term is a hash, so the index holds nothing readable.
//!
//! Terms are stored: a change to how they are made needs a new index.

use std::collections::HashMap;
use std::sync::LazyLock;

use rust_stemmers::{Algorithm, Stemmer};

use super::words::{Shape, Word};

pub type Term = u32;

/// Letters that a word must share with another to be a form of it.
const PREFIX_LETTERS: usize = 4;

/// Anything longer is a key or a hash, not a word with forms.
const LONGEST_WORD_BYTES: usize = 64;

/// English forms that no suffix rule reaches, each after its base. Those that are also everyday nouns are left out.
const IRREGULAR: &str = "become became,begin began begun,break broke broken,bring brought,build built,buy bought,\
    catch caught,child children,choose chose chosen,come came,draw drew drawn,drink drank,drive drove driven,\
    eat ate eaten,fall fell fallen,feed fed,feel felt,fight fought,find found,fly flew flown,foot feet,\
    forget forgot forgotten,freeze froze frozen,get got gotten,give gave given,go went gone goes,grow grew grown,\
    hang hung,hear heard,hide hid hidden,hold held,keep kept,knife knives,know knew known,lead led,learn learnt,\
    lend lent,lose lost,make made,man men,mean meant,meet met,mouse mice,pay paid,ride rode ridden,run ran,say said,\
    see saw seen,seek sought,sell sold,send sent,shelf shelves,sing sang sung,sit sat,sleep slept,speak spoke spoken,\
    spend spent,stand stood,steal stole stolen,swim swam,take took taken,teach taught,tell told,think thought,\
    throw threw thrown,tooth teeth,understand understood,wake woke,wear wore worn,wife wives,win won,woman women,\
    write wrote written";

/// The word, or the base of an irregular form.
pub fn base(word: &Word) -> &str {
    static BASES: LazyLock<HashMap<&str, &str>> = LazyLock::new(|| {
        let groups = IRREGULAR.split(',').filter_map(|group| group.split_once(' '));
        groups.flat_map(|(base, forms)| forms.split(' ').map(move |form| (form, base))).collect()
    });
    BASES.get(word.folded.as_str()).copied().unwrap_or(&word.folded)
}

/// The term that all forms of a word share, as far as a stemmer for its script can tell.
pub fn stem(word: &Word) -> Term {
    let base = base(word);
    let stem = match base.chars().next() {
        _ if base.len() > LONGEST_WORD_BYTES => base.into(),
        Some('a'..='z') => Stemmer::create(Algorithm::English).stem(base),
        Some('а'..='я') => Stemmer::create(Algorithm::Russian).stem(base),
        Some('\u{621}'..='\u{64a}') => Stemmer::create(Algorithm::Arabic).stem(base),
        _ => base.into(),
    };
    hash("stem", &stem)
}

/// The term for a word's first letters, which finds its forms in languages that have no stemmer here.
pub fn prefix(word: &Word) -> Option<Term> {
    if word.shape != Shape::Spaced || word.folded.contains(char::is_numeric) {
        return None;
    }
    let (start, last) = word.folded.char_indices().nth(PREFIX_LETTERS - 1)?;
    Some(hash("prefix", &word.folded[..start + last.len_utf8()]))
}

/// Whether two words look like forms of one: `haus` and `hauser`, but not `passport` and `password`.
pub fn are_akin(one: &str, other: &str) -> bool {
    let shared = one.chars().zip(other.chars()).take_while(|(a, b)| a == b).count();
    if shared < PREFIX_LETTERS || one.contains(char::is_numeric) || other.contains(char::is_numeric) {
        return false;
    }
    let lengths = (one.chars().count(), other.chars().count());
    let starts_compound = shared > PREFIX_LETTERS && shared == lengths.0.min(lengths.1);
    starts_compound || shared * 5 >= lengths.0.max(lengths.1) * 3
}

/// `kind` keeps a stem apart from a prefix or a key that is spelt the same.
pub fn hash(kind: &str, text: &str) -> Term {
    // FNV-1a, since a stored hash must not change with the Rust version.
    let bytes = kind.bytes().chain([0]).chain(text.bytes());
    let wide =
        bytes.fold(0xcbf2_9ce4_8422_2325_u64, |hash, byte| (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3));
    (wide ^ (wide >> 32)) as Term
}
