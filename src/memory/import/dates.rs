//! Dates in their usual spellings. One without a zone is UTC, as SQLite writes it.

use jiff::Timestamp;
use jiff::civil::DateTime;
use jiff::fmt::{rfc2822, strtime};
use jiff::tz::Offset;

use super::fields::Advice;

const UNREADABLE: Advice = "write it like 2024-03-28 or 2024-03-28T14:30:00Z";
const AMBIGUOUS: Advice = "the day and month could be either way round; write it like 2024-03-28";

const PLAIN_DATES: [&str; 9] =
    ["%Y-%m-%d", "%Y/%m/%d", "%Y.%m.%d", "%Y年%m月%d日", "%d.%m.%Y", "%d %B %Y", "%d %b %Y", "%B %d %Y", "%b %d %Y"];
const DAY_FIRST: [&str; 3] = ["%d/%m/%Y", "%d-%m-%Y", "%d-%b-%Y"];
const MONTH_FIRST: [&str; 2] = ["%m/%d/%Y", "%m-%d-%Y"];
const TIMES: [&str; 5] = ["", " %H:%M:%S%.f", " %H:%M", " %I:%M:%S %p", " %I:%M %p"];
const ZONES: [&str; 3] = ["", " %z", " %:z"];

pub fn read(text: &str) -> Result<Timestamp, Advice> {
    let text = text.trim().trim_end_matches(" UTC");
    let standard = (text.parse().ok())
        .or_else(|| Offset::UTC.to_timestamp(text.parse::<DateTime>().ok().filter(|time| is_likely(time.year()))?).ok())
        .or_else(|| from_number(text.parse().ok()?))
        .or_else(|| rfc2822::DateTimeParser::new().parse_timestamp(text).ok());
    if let Some(time) = standard {
        return Ok(time);
    }
    let text = text.replace(", ", " ");
    match (spelt(&text, &DAY_FIRST), spelt(&text, &MONTH_FIRST)) {
        (Some(one), Some(other)) if one != other => Err(AMBIGUOUS),
        (one, other) => one.or(other).or_else(|| spelt(&text, &PLAIN_DATES)).ok_or(UNREADABLE),
    }
}

/// Keeps a two-digit year from being read as one in antiquity.
fn is_likely(year: i16) -> bool {
    (1800..2200).contains(&year)
}

fn spelt(text: &str, dates: &[&str]) -> Option<Timestamp> {
    let with_times = dates.iter().flat_map(|date| TIMES.map(|time| [date, time].concat()));
    with_times.flat_map(|format| ZONES.map(|zone| format.clone() + zone)).find_map(|format| {
        let parts = strtime::parse(format, text).ok().filter(|parts| parts.year().is_some_and(is_likely))?;
        parts.offset().unwrap_or(Offset::UTC).to_timestamp(parts.to_datetime().ok()?).ok()
    })
}

/// The size of the number tells its unit.
fn from_number(number: f64) -> Option<Timestamp> {
    let seconds = match number {
        0.0 => 0.0,
        // A spreadsheet's serial day, and SQLite's `julianday`.
        2e4..8e4 => ((number - 25_569.0) * 86_400.0).round(),
        2.4e6..2.5e6 => ((number - 2_440_587.5) * 86_400.0).round(),
        1e8..1e10 => number,
        1e11..1e13 => number / 1e3,
        1e14..1e16 => number / 1e6,
        1e17..1e19 => number / 1e9,
        _ => return None,
    };
    Timestamp::from_second(seconds as i64).ok()
}
