//! Sentences for people, kept as a code and its parameters until they are read.
//!
//! The code is the English pattern, so a stored phrase can always be shown, whatever has become of the
//! catalogues. `Display` gives English, which is what models, logs and fingerprints get.

mod language;

use std::borrow::Cow;
use std::fmt;

use serde::{Deserialize, Deserializer, Serialize, Serializer};

pub use self::language::Language;

/// `say!("Create {path} ({size} byte[s])", path, size = 3)`. `[s]` is left out after a 1. Each code needs a line in
/// `zh.json`.
#[macro_export]
macro_rules! say {
    ($code:literal $(, $name:ident $(= $value:expr)?)* $(,)?) => {{
        // The compiler checks that the pattern and the parameters agree.
        const _: fn() = || _ = format_args!(concat!($code) $(, $name = "")*);
        $crate::phrase::Phrase::coded($code, &[$((stringify!($name), &$crate::say!(@value $name $($value)?))),*])
    }};
    (@value $name:ident) => { $name };
    (@value $name:ident $value:expr) => { $value };
}

type Name = Cow<'static, str>;

/// Journals and the database store it whole. In JSON it is text, in the language of the client being served.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(remote = "Self")]
pub enum Phrase {
    /// Someone else's words, which are never translated.
    Text(String),
    Coded(Box<(Name, Vec<(Name, Phrase)>)>),
    Parts(Vec<Phrase>),
}

/// What can be put to a person.
pub trait Say {
    fn phrase(&self) -> Phrase;
}

impl Phrase {
    /// For [`say!`].
    pub fn coded(code: &'static str, parameters: &[(&'static str, &dyn Say)]) -> Self {
        let parameters = parameters.iter().map(|&(name, value)| (name.into(), value.phrase()));
        Self::Coded(Box::new((code.into(), parameters.collect())))
    }

    /// The parts that are not empty, with `between` between them.
    pub fn join(parts: impl IntoIterator<Item = impl Say>, between: impl Say) -> Self {
        let parts = parts.into_iter().map(|part| part.phrase()).filter(|part| !part.is_empty());
        Self::Parts(parts.flat_map(|part| [between.phrase(), part]).skip(1).collect())
    }

    pub fn lines(lines: impl IntoIterator<Item = impl Say>) -> Self {
        Self::join(lines, "\n")
    }

    pub fn clauses(clauses: impl IntoIterator<Item = impl Say>) -> Self {
        Self::join(clauses, say!("; "))
    }

    pub fn sentences(sentences: impl IntoIterator<Item = impl Say>) -> Self {
        Self::join(sentences, " ")
    }

    /// The first `most` of `names`, then how many of `count` are left.
    pub fn list(names: &[impl Say], most: usize, count: usize) -> Self {
        let shown = Self::join(names.iter().take(most), say!(", "));
        match count.saturating_sub(most.min(names.len())) {
            0 => shown,
            more => say!("{shown} and {more} more", shown, more),
        }
    }

    pub fn then(self, next: impl Say) -> Self {
        Self::Parts(vec![self, next.phrase()])
    }

    pub fn is_empty(&self) -> bool {
        match self {
            Self::Text(text) => text.is_empty(),
            Self::Coded(..) => false,
            Self::Parts(parts) => parts.iter().all(Self::is_empty),
        }
    }

    /// About how many bytes it is when read.
    pub fn size(&self) -> usize {
        match self {
            Self::Text(text) => text.len(),
            Self::Coded(coded) => coded.0.len() + coded.1.iter().map(|(_, value)| value.size()).sum::<usize>(),
            Self::Parts(parts) => parts.iter().map(Self::size).sum(),
        }
    }

    /// Masks, escapes or clips the words in it that are not ours.
    pub fn map(self, change: &dyn Fn(&str) -> String) -> Self {
        match self {
            Self::Text(text) => Self::Text(change(&text)),
            Self::Coded(coded) => {
                let (code, parameters) = *coded;
                let parameters = parameters.into_iter().map(|(name, value)| (name, value.map(change)));
                Self::Coded(Box::new((code, parameters.collect())))
            }
            Self::Parts(parts) => Self::Parts(parts.into_iter().map(|part| part.map(change)).collect()),
        }
    }

    pub fn render(&self, language: Language) -> String {
        let mut text = String::new();
        self.write(language, &mut text);
        text
    }

    fn write(&self, language: Language, out: &mut String) {
        match self {
            Self::Text(text) => out.push_str(text),
            Self::Coded(coded) => fill(language.pattern(&coded.0), &coded.1, language, out),
            Self::Parts(parts) => parts.iter().for_each(|part| part.write(language, out)),
        }
    }
}

fn fill(pattern: &str, parameters: &[(Name, Phrase)], language: Language, out: &mut String) {
    let mut pieces = pattern.split('{');
    out.push_str(pieces.next().unwrap_or_default());
    for (name, after) in pieces.filter_map(|piece| piece.split_once('}')) {
        let start = out.len();
        parameters.iter().filter(|(known, _)| known == name).for_each(|(_, value)| value.write(language, out));
        let plural = if out[start..] == *"1" { "" } else { "s" };
        out.push_str(&after.replace("[s]", plural));
    }
}

impl Default for Phrase {
    fn default() -> Self {
        Self::Text(String::new())
    }
}

impl fmt::Display for Phrase {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.pad(&self.render(Language::English))
    }
}

impl Serialize for Phrase {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match serializer.is_human_readable() {
            true => serializer.serialize_str(&self.render(Language::current())),
            false => Self::serialize(self, serializer),
        }
    }
}

impl<'de> Deserialize<'de> for Phrase {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        match deserializer.is_human_readable() {
            true => String::deserialize(deserializer).map(Self::Text),
            false => Self::deserialize(deserializer),
        }
    }
}

impl From<String> for Phrase {
    fn from(text: String) -> Self {
        Self::Text(text)
    }
}

impl From<&str> for Phrase {
    fn from(text: &str) -> Self {
        Self::Text(text.to_owned())
    }
}

impl Say for Phrase {
    fn phrase(&self) -> Phrase {
        self.clone()
    }
}

impl<T: Say + ?Sized> Say for &T {
    fn phrase(&self) -> Phrase {
        (**self).phrase()
    }
}

/// `None` says nothing.
impl<T: Say> Say for Option<T> {
    fn phrase(&self) -> Phrase {
        self.as_ref().map(Say::phrase).unwrap_or_default()
    }
}

/// Lets values that read the same in every language, and libraries' own words, be parameters.
#[macro_export]
macro_rules! say_as_displayed {
    ($($kind:ty),*) => {$(
        impl $crate::phrase::Say for $kind {
            fn phrase(&self) -> $crate::phrase::Phrase {
                self.to_string().into()
            }
        }
    )*};
}

say_as_displayed!(str, String, u8, u16, u32, u64, usize, i32, i64, f64);
say_as_displayed!(std::io::Error, std::net::IpAddr, std::path::Display<'_>, serde_json::Error);

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_stored_phrase_is_read_in_either_language_and_its_parameters_stay_text() {
        let phrase = Phrase::list(&["{more}[s]", "Look at the clock"], 2, 3);
        let stored: Phrase = postcard::from_bytes(&postcard::to_stdvec(&phrase).unwrap()).unwrap();
        assert_eq!(serde_json::json!(stored), "{more}[s], Look at the clock and 1 more");
        assert_eq!(stored.render(Language::Chinese), "{more}[s]、Look at the clock，另有 1 项");
    }

    #[test]
    fn one_is_singular() {
        let calls = [0, 1, 11].map(|count: u8| say!("{count} tool call[s]", count).to_string());
        assert_eq!(calls, ["0 tool calls", "1 tool call", "11 tool calls"]);
    }
}
