//! Splits an iCalendar file into components and their properties.

use std::io::BufRead;

use encoding_rs::{Encoding, UTF_8};

use crate::web::{Source, charset};

const LONGEST_LINE: usize = 64 << 10;
const MOST_PROPERTIES: usize = 5000;

pub struct Property {
    pub name: String,
    pub zone: Option<String>,
    pub value: String,
}

pub struct Component {
    pub name: String,
    pub properties: Vec<Property>,
}

impl Component {
    pub fn all(&self, name: &str) -> impl Iterator<Item = &Property> {
        self.properties.iter().filter(move |property| property.name == name)
    }

    pub fn get(&self, name: &str) -> Option<&Property> {
        self.all(name).next()
    }

    /// The property's value, or nothing.
    pub fn value(&self, name: &str) -> &str {
        self.get(name).map_or("", |property| &property.value)
    }
}

/// Calls `visit` with each component as it ends, and with the one that holds it.
pub fn components(source: &Source, mut visit: impl FnMut(&Component, Option<&Component>)) {
    let body = unfolded(source.body);
    let mut open: Vec<Component> = Vec::new();
    for line in charset::decoded(&Source { body: &body, ..*source }).lines().map_while(Result::ok) {
        let Some(property) = property(&line) else { continue };
        match property.name.as_str() {
            "BEGIN" if open.len() < 8 => {
                open.push(Component { name: property.value.to_ascii_uppercase(), properties: Vec::new() });
            }
            "END" => open.pop().iter().for_each(|ended| visit(ended, open.last())),
            _ => match open.last_mut() {
                Some(component) if component.properties.len() < MOST_PROPERTIES => component.properties.push(property),
                _ => {}
            },
        }
    }
}

/// Folds are undone before decoding, because one may fall inside a character.
fn unfolded(body: &[u8]) -> Vec<u8> {
    let (mut joined, mut line_start) = (Vec::with_capacity(body.len()), 0);
    for line in body.split(|byte| *byte == b'\n').map(|line| line.strip_suffix(b"\r").unwrap_or(line)) {
        let rest = match line {
            _ if ends_softly(&joined[line_start..]) => {
                joined.pop();
                line
            }
            [b' ' | b'\t', rest @ ..] => rest,
            _ if joined.is_empty() => line,
            _ => {
                joined.push(b'\n');
                line_start = joined.len();
                line
            }
        };
        joined.extend(rest.iter().take(LONGEST_LINE - (joined.len() - line_start)));
    }
    joined
}

/// Whether `line` is quoted-printable, and goes on in the next.
fn ends_softly(line: &[u8]) -> bool {
    line.ends_with(b"=")
        && String::from_utf8_lossy(&line[..line.len().min(100)]).split(':').next().is_some_and(is_quoted_printable)
}

/// Phones and older programs write all but ASCII so, with a charset on each property.
fn is_quoted_printable(head: &str) -> bool {
    head.to_ascii_uppercase().contains("QUOTED-PRINTABLE")
}

fn from_quoted_printable(value: &str, charset: Option<&str>) -> String {
    let bytes: Vec<u8> = percent_encoding::percent_decode_str(&value.replace('%', "%25").replace('=', "%")).collect();
    charset.and_then(|label| Encoding::for_label(label.as_bytes())).unwrap_or(UTF_8).decode(&bytes).0.into_owned()
}

fn property(line: &str) -> Option<Property> {
    let (head, value) = line.split_at(line.find(unquoted(':'))?);
    let mut parts = head.split(unquoted(';'));
    let name = parts.next()?.to_ascii_uppercase();
    let parameters: Vec<_> = parts.filter_map(|part| part.split_once('=')).collect();
    let parameter = |wanted| {
        parameters.iter().find(|(key, _)| key.eq_ignore_ascii_case(wanted)).map(|(_, value)| value.trim_matches('"'))
    };
    let value = value[1..].trim();
    let value =
        if is_quoted_printable(head) { from_quoted_printable(value, parameter("CHARSET")) } else { value.into() };
    Some(Property { name, zone: parameter("TZID").map(str::to_owned), value })
}

fn unquoted(separator: char) -> impl FnMut(char) -> bool {
    let mut is_quoted = false;
    move |c| {
        is_quoted ^= c == '"';
        c == separator && !is_quoted
    }
}

/// A text value without its escapes.
pub fn unescaped(value: &str) -> String {
    let part = |part: &str| part.replace("\\n", " ").replace("\\N", " ").replace("\\,", ",").replace("\\;", ";");
    value.split("\\\\").map(part).collect::<Vec<_>>().join("\\")
}
