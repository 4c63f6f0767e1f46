//! The text after `/remind`.

use super::rule::Rule;
use super::{Draft, MemoError, TimeError, when};
use crate::say;

/// The most words that a time and a rule take at one end of the text.
const PHRASE_WORDS: usize = 10;

/// Splits `text` into a title and its timing, which may come first, last or partly both.
pub fn parse_remind(text: &str) -> Result<Draft, MemoError> {
    let words: Vec<&str> = text.split_whitespace().collect();
    let words = without(&words, &["me"]);
    let ends = (0..=PHRASE_WORDS).flat_map(|head| (0..=PHRASE_WORDS).map(move |tail| (head, tail)));
    let readings = ends.filter_map(|(head, tail)| {
        let (head, rest) = words.split_at_checked(head)?;
        let (title, tail) = rest.split_at_checked(rest.len().checked_sub(tail)?)?;
        let timing = timing(&[head, tail].concat()).filter(|_| head.is_empty() || continues(head, tail))?;
        // A bare length at the end is the time only if nothing else is.
        let is_length = !tail.concat().starts_with('+') && when::span(&tail.join(" ").to_lowercase()).is_some();
        Some((head.len() + if is_length { 0 } else { tail.len() }, title, timing))
    });
    let Some((_, title, timing)) = readings.max_by_key(|(used, ..)| *used) else {
        return Err(MemoError::Unfit(say!(
            "cannot find a time at the start or the end; write `/remind in 10 minutes tea` or `/remind tea tomorrow 9am`"
        )));
    };
    match without(title, &["to", "that", "about", "-"]).join(" ") {
        title if title.is_empty() => {
            Err(MemoError::Unfit(say!("say what the reminder is for, like `/remind +1h tea`")))
        }
        title if title.split(' ').any(is_clock_time) && !names_an_hour(&timing) => Err(MemoError::Unfit(say!(
            "the time of day is apart from the day, or unreadable; write `/remind tomorrow 14:30 dentist`"
        ))),
        title => Ok(Draft { title: Some(title), ..timing }),
    }
}

/// `3pm`, `14:30`, `14.30`, `14h30`, `1430`
fn is_clock_time(word: &str) -> bool {
    regex_lite::Regex::new(r"(?i)^(\d{1,2}(am|pm)|[0-2]?\d[:.h][0-5]\d(am|pm)?|[01]\d[0-5][05]|2[1-3][0-5][05])[,.!]?$")
        .is_ok_and(|pattern| pattern.is_match(word))
}

/// Whether the hour was given, rather than taken to be the usual one.
fn names_an_hour(timing: &Draft) -> bool {
    let now = jiff::Timestamp::UNIX_EPOCH;
    let read = |at: &str, usual| when::read(at, usual, now, &jiff::tz::TimeZone::UTC).ok().map(|moment| moment.instant);
    timing.at.as_deref().is_none_or(|at| read(at, when::MORNING) == read(at, when::DAY_END))
}

fn without<'a>(words: &'a [&'a str], leads: &[&str]) -> &'a [&'a str] {
    match words {
        [first, rest @ ..] if leads.contains(&first.to_lowercase().as_str()) => rest,
        _ => words,
    }
}

/// `tomorrow call home at 5pm` is one time in two parts; `+1h stretch 5 minutes` is not.
fn continues(head: &[&str], tail: &[&str]) -> bool {
    tail.is_empty() || (timing(head).is_some() && without(tail, &["at", "on", "every"]).len() < tail.len())
}

/// A time, a rule, or both in either order. A faulty one counts, so that its own error is reported.
fn timing(words: &[&str]) -> Option<Draft> {
    let phrase = |words: &[&str]| Some(words.join(" ").trim_end_matches([',', ':', '!']).to_owned());
    let read = |at: &[&str], repeat: &[&str]| {
        let (at, repeat) = (phrase(at).filter(|_| !at.is_empty()), phrase(repeat).filter(|_| !repeat.is_empty()));
        let fits = at.as_deref().is_none_or(when::is_time) && repeat.as_deref().is_none_or(is_rule);
        fits.then(|| Draft { at, repeat, ..Draft::default() })
    };
    (1..=words.len()).rev().find_map(|cut| {
        let (front, back) = words.split_at(cut);
        read(back, front).or_else(|| read(front, back))
    })
}

fn is_rule(text: &str) -> bool {
    matches!(Rule::parse(text), Ok(_) | Err(TimeError::TooOften(_)))
}
