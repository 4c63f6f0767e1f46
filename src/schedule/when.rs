//! Times as people and models type them.

use jiff::civil::{Date, DateTime, Time, Weekday, time};
use jiff::tz::{AmbiguousOffset, TimeZone};
use jiff::{Span, Timestamp};

use super::{TimeError, limits};
use crate::{clock, text};

/// The time of a day that was named without one.
pub const MORNING: Time = time(9, 0, 0, 0);
/// The same, for an end time.
pub const DAY_END: Time = time(23, 59, 59, 0);

pub const WEEKDAYS: [&str; 7] = ["monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday"];
const MONTHS: [&str; 12] = [
    "january",
    "february",
    "march",
    "april",
    "may",
    "june",
    "july",
    "august",
    "september",
    "october",
    "november",
    "december",
];
const NUMBERS: [&str; 12] =
    ["one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten", "eleven", "twelve"];

/// An instant, and the wall time that was asked for. They differ when the clocks skip that time.
#[derive(Debug, Clone, Copy)]
pub struct Moment {
    pub instant: Timestamp,
    pub wall: DateTime,
    /// It was given as `now`.
    pub is_now: bool,
}

impl Moment {
    pub fn at(instant: Timestamp, zone: &TimeZone) -> Self {
        let instant = clock::from_seconds(instant.as_second());
        Self { instant, wall: zone.to_datetime(instant), is_now: false }
    }

    fn on_wall(wall: DateTime, zone: &TimeZone) -> Option<Self> {
        Some(Self { instant: instant_of(wall, zone)?, wall, is_now: false })
    }
}

/// When the clocks of `zone` show `wall`: the first time if twice, and the end of the gap if never.
pub fn instant_of(wall: DateTime, zone: &TimeZone) -> Option<Timestamp> {
    let ambiguous = zone.to_ambiguous_timestamp(wall);
    let is_skipped = matches!(ambiguous.offset(), AmbiguousOffset::Gap { .. });
    let earlier = ambiguous.earlier().ok()?;
    if is_skipped { Some(zone.following(earlier).next()?.timestamp()) } else { Some(earlier) }
}

/// The moment that `text` names, which is not past. A day without a time gets `usual`.
pub fn read(text: &str, usual: Time, now: Timestamp, zone: &TimeZone) -> Result<Moment, TimeError> {
    let now = Moment::at(now, zone);
    let moment = match parse(text)? {
        When::Now => Some(Moment { is_now: true, ..now }),
        When::Exact(instant) => Some(Moment::at(instant, zone)),
        When::After(span) => after(span, now, zone),
        When::Wall(wall) => wall.resolve(usual, now, zone),
    };
    let moment = moment.ok_or_else(|| TimeError::NoSuchDay(text.into()))?;
    // Someone who looks at a clock and types what it shows means now.
    let is_this_minute = moment.wall.second() == 0 && now.instant.as_second() - moment.instant.as_second() < 60;
    if moment.instant < now.instant && !is_this_minute {
        return Err(TimeError::Past { text: text.into(), now: clock::describe(now.instant, zone) });
    }
    Ok(moment)
}

/// Whether `text` is meant as a time, be it a good one or not.
pub fn is_time(text: &str) -> bool {
    !matches!(parse(text), Err(TimeError::Unreadable(_)))
}

/// A length of time in lower case: `1h30m`, `2 weeks`, `half an hour`.
pub fn span(text: &str) -> Option<Span> {
    let text = text.replace("half an hour", "30 minutes");
    let spell = |word: &str| match NUMBERS.iter().position(|number| *number == word) {
        Some(index) => (index + 1).to_string(),
        None if matches!(word, "a" | "an") => "1".into(),
        None => word.into(),
    };
    // jiff would also take `01:30:00`, which here is a time of day.
    let words: Vec<String> = text.replace(" and ", " ").split_whitespace().map(spell).collect();
    words.join(" ").parse().ok().filter(|_| !text.contains(':'))
}

/// A weekday's name in lower case, or three or more of its first letters.
pub fn weekday(word: &str) -> Option<Weekday> {
    Weekday::from_monday_one_offset(position(&WEEKDAYS, word)?).ok()
}

fn position(names: &[&str], word: &str) -> Option<i8> {
    names.iter().zip(1..).find(|(name, _)| word.len() >= 3 && name.starts_with(word)).map(|(_, number)| number)
}

fn after(span: Span, now: Moment, zone: &TimeZone) -> Option<Moment> {
    let later = now.instant.to_zoned_datetime(zone.clone()).checked_add(span).ok()?;
    Some(Moment::at(later.timestamp(), zone))
}

enum When {
    Now,
    Exact(Timestamp),
    After(Span),
    Wall(Wall),
}

fn parse(typed: &str) -> Result<When, TimeError> {
    let unreadable = || TimeError::Unreadable(text::clip(typed, limits::NAME_CHARS));
    if typed.chars().nth(limits::NAME_CHARS).is_some() {
        return Err(unreadable());
    }
    if let Ok(instant) = typed.trim().to_uppercase().replace(" UTC", "Z").parse() {
        return Ok(When::Exact(instant));
    }
    let lower = typed.trim().to_lowercase();
    let text = lower.strip_prefix("starting ").unwrap_or(&lower);
    if matches!(text, "now" | "right now" | "immediately") {
        return Ok(When::Now);
    }
    let length = ["in ", "after ", "now +", "now+", "+"].iter().find_map(|lead| text.strip_prefix(lead));
    if let Some(span) = span(length.unwrap_or(text).trim_end_matches(" from now")) {
        return Ok(When::After(span));
    }
    let spaced = text.replace("a.m.", "am").replace("p.m.", "pm").replace(',', " ");
    let words: Vec<&str> = spaced.split_whitespace().collect();
    let mut wall = Wall::default();
    let mut rest = words.as_slice();
    while !rest.is_empty() {
        rest = &rest[wall.take(rest).ok_or_else(unreadable)?..];
    }
    if words.is_empty() {
        return Err(unreadable());
    }
    wall.settle(typed).map(When::Wall)
}

#[derive(Clone, Copy)]
enum Day {
    /// From today.
    After(Span),
    Date {
        year: Option<i16>,
        month: i8,
        day: i8,
    },
    /// `25/12/2027` or `12/25/2027`.
    EitherOrder {
        first: i8,
        second: i8,
        year: Option<i16>,
    },
}

#[derive(Clone, Copy)]
enum Clock {
    /// Has `am` or `pm`, or a name.
    Sure(Time),
    /// On the 24-hour clock, unless a part of the day says otherwise.
    Digits(Time),
    /// `at 9`
    Hour(Time),
    /// The midnight that ends the day.
    Midnight,
}

/// A day and a time of day, in any order, each of which may be missing.
#[derive(Default)]
struct Wall {
    day: Option<Day>,
    weekday: Option<Weekday>,
    /// `next friday` is never today.
    skips_today: bool,
    clock: Option<Clock>,
    /// The usual hour of `morning`, `evening` and the like.
    part: Option<i8>,
}

/// Fills `slot` and passes `used` on, unless the text has already filled it.
fn fill<T>(slot: &mut Option<T>, value: T, used: usize) -> Option<usize> {
    slot.replace(value).is_none().then_some(used)
}

impl Wall {
    /// Reads one piece from the front of `words`, and says how many words that was.
    fn take(&mut self, words: &[&str]) -> Option<usize> {
        let days = |count: i64| Day::After(Span::new().days(count));
        match *words {
            ["today", ..] => fill(&mut self.day, days(0), 1),
            ["tomorrow", ..] => fill(&mut self.day, days(1), 1),
            ["yesterday", ..] => fill(&mut self.day, days(-1), 1),
            ["day", "after", "tomorrow", ..] => fill(&mut self.day, days(2), 3),
            ["tonight", ..] => fill(&mut self.day, days(0), 1).and(fill(&mut self.part, 20, 1)),
            ["next", "week", ..] => fill(&mut self.day, days(7), 2),
            ["next", "month", ..] => fill(&mut self.day, Day::After(Span::new().months(1)), 2),
            ["next", name, ..] => {
                self.skips_today = true;
                fill(&mut self.weekday, weekday(name)?, 2)
            }
            ["this", name, ..] => match weekday(name) {
                Some(weekday) => fill(&mut self.weekday, weekday, 2),
                None => fill(&mut self.day, days(0), 1).and(fill(&mut self.part, part_of_day(name)?, 2)),
            },
            ["in", "the", name, ..] => fill(&mut self.part, part_of_day(name)?, 3),
            ["in", count, unit, ..] => {
                let span = span(&format!("{count} {unit}")).filter(|span| !has_hours_or_less(span))?;
                fill(&mut self.day, Day::After(span), 3)
            }
            ["on", "the", ..] => self.take_day(&words[2..]).map(|used| used + 2),
            ["on", ..] => self.take_day(&words[1..]).map(|used| used + 1),
            ["at", ..] => {
                let (clock, used) = clock(&words[1..], true)?;
                fill(&mut self.clock, clock, used + 1)
            }
            [word, ..] => match (clock(words, self.part.is_some()), part_of_day(word)) {
                (Some((clock, used)), _) => fill(&mut self.clock, clock, used),
                // In `8:00 evening pills` the word belongs to the title.
                (_, Some(hour)) if self.clock.is_none() => fill(&mut self.part, hour, 1),
                _ => self.take_day(words),
            },
            [] => None,
        }
    }

    fn take_day(&mut self, words: &[&str]) -> Option<usize> {
        let word = words.first()?;
        if let Some(weekday) = weekday(word) {
            return fill(&mut self.weekday, weekday, 1);
        }
        if let Some((date, time)) = word.split_once('t')
            && let Some(day) = numeric_date(date)
        {
            return fill(&mut self.day, day, 1).and(fill(&mut self.clock, Clock::Sure(time.parse().ok()?), 1));
        }
        let (day, used) = numeric_date(word).map(|day| (day, 1)).or_else(|| named_date(words))?;
        fill(&mut self.day, day, used)
    }

    /// Decides what has two readings, or refuses to.
    fn settle(mut self, text: &str) -> Result<Self, TimeError> {
        let ambiguous = |one, other| Err(TimeError::Ambiguous { text: text.into(), one, other });
        if let Some(Day::EitherOrder { first, second, year }) = self.day {
            if first != second && first.max(second) <= 12 {
                let year = year.map(|year| format!(" {year}")).unwrap_or_default();
                let spell = |day: i8, month: i8| format!("{day} {}{year}", MONTHS[month as usize - 1]);
                return ambiguous(spell(first, second), spell(second, first));
            }
            self.day = Some(Day::Date { year, month: first.min(second), day: first.max(second) });
        }
        match (self.clock, self.part) {
            (Some(Clock::Hour(at)), None) if (1..=12).contains(&at.hour()) => {
                return ambiguous(format!("{}am", at.hour()), format!("{}pm", at.hour()));
            }
            (Some(Clock::Hour(at)), Some(20)) if at.hour() == 12 => self.clock = Some(Clock::Midnight),
            (Some(Clock::Hour(at) | Clock::Digits(at)), Some(12..)) if (1..12).contains(&at.hour()) => {
                self.clock = Some(Clock::Sure(at.wrapping_add(Span::new().hours(12))));
            }
            _ => {}
        }
        Ok(self)
    }

    /// The first moment that fits and is not past; failing that, a past one that fits.
    fn resolve(&self, usual: Time, now: Moment, zone: &TimeZone) -> Option<Moment> {
        let on = |date: Date| match self.clock {
            Some(Clock::Sure(at) | Clock::Digits(at) | Clock::Hour(at)) => Some(date.to_datetime(at)),
            Some(Clock::Midnight) => Some(date.tomorrow().ok()?.at(0, 0, 0, 0)),
            None => Some(date.to_datetime(self.part.map_or(usual, |hour| time(hour, 0, 0, 0)))),
        };
        let mut moments = self.dates(now.wall.date()).into_iter().filter_map(|date| Moment::on_wall(on(date)?, zone));
        let first = moments.clone().next()?;
        let moment = moments.find(|moment| moment.instant >= now.instant).unwrap_or(first);
        let is_other_weekday = |named| !matches!(self.clock, Some(Clock::Midnight)) && named != moment.wall.weekday();
        (!self.weekday.is_some_and(is_other_weekday)).then_some(moment)
    }

    fn dates(&self, today: Date) -> Vec<Date> {
        match self.day {
            Some(Day::After(span)) => today.checked_add(span).into_iter().collect(),
            Some(Day::Date { year, month, day }) => {
                // Leap days can be eight years apart.
                let years = year.map_or(today.year()..=today.year() + 8, |year| year..=year);
                years.filter_map(|year| Date::new(year, month, day).ok()).collect()
            }
            Some(Day::EitherOrder { .. }) | None => {
                let week = today.series(Span::new().days(1)).take(8).skip(usize::from(self.skips_today));
                week.filter(|date| self.weekday.is_none_or(|weekday| weekday == date.weekday())).collect()
            }
        }
    }
}

pub fn has_hours_or_less(span: &Span) -> bool {
    span.get_hours() != 0 || span.get_minutes() != 0 || span.get_seconds() != 0
}

fn part_of_day(word: &str) -> Option<i8> {
    match word {
        "morning" => Some(9),
        "afternoon" => Some(15),
        "evening" => Some(18),
        "night" => Some(20),
        _ => None,
    }
}

fn number<T: std::str::FromStr>(word: &str) -> Option<T> {
    word.parse().ok().filter(|_| word.bytes().all(|byte| byte.is_ascii_digit()))
}

fn year(word: &str) -> Option<i16> {
    number(word).filter(|_| word.len() == 4)
}

/// `9pm`, `9:30 pm`, `21:30`, `noon`, and a lone `9` if `allows_hour`.
fn clock(words: &[&str], allows_hour: bool) -> Option<(Clock, usize)> {
    let (digits, half, used) = match *words {
        ["noon" | "midday", ..] => return Some((Clock::Sure(time(12, 0, 0, 0)), 1)),
        ["midnight", ..] => return Some((Clock::Midnight, 1)),
        [digits, half @ ("am" | "pm"), ..] => (digits, Some(half), 2),
        [digits, "o'clock", ..] => (digits, None, 2),
        [word, ..] => match word.split_at_checked(word.len().saturating_sub(2)) {
            Some((digits, half @ ("am" | "pm"))) => (digits, Some(half), 1),
            _ => (word, None, 1),
        },
        [] => return None,
    };
    let is_expected = allows_hour || used == 2 || half.is_some();
    let fields: Vec<&str> = digits.split(|c| c == ':' || (c == '.' && is_expected)).collect();
    let field = |index: usize| fields.get(index).map_or(Some(0), |field| number(field).filter(|_| field.len() == 2));
    let hour: i8 = number(fields[0]).filter(|_| fields.len() <= 3)?;
    let at = |hour| Time::new(hour, field(1)?, field(2)?, 0).ok();
    let clock = match half {
        Some(_) if !(1..=12).contains(&hour) => return None,
        Some(half) => Clock::Sure(at(hour % 12 + if half == "pm" { 12 } else { 0 })?),
        None if fields.len() > 1 => Clock::Digits(at(hour)?),
        None if is_expected => Clock::Hour(at(hour)?),
        None => return None,
    };
    Some((clock, used))
}

/// `2027-03-28`, `28.03.2027`, `3/28`
fn numeric_date(word: &str) -> Option<Day> {
    let either = |first, second, year| {
        let field = |field| number(field).filter(|number: &i8| *number > 0);
        Some(Day::EitherOrder { first: field(first)?, second: field(second)?, year })
    };
    match word.split(['-', '/', '.']).collect::<Vec<_>>()[..] {
        [first, month, day] if first.len() == 4 => {
            Some(Day::Date { year: Some(year(first)?), month: number(month)?, day: number(day)? })
        }
        [first, second, last] => either(first, second, Some(year(last)?)),
        [first, second] if word.contains('/') => either(first, second, None),
        _ => None,
    }
}

/// `5 March`, `5th of March 2028`, `March 5`
fn named_date(words: &[&str]) -> Option<(Day, usize)> {
    let (day, month, used) = match *words {
        [day, "of", month, ..] => (day, month, 3),
        [day, month, ..] if position(&MONTHS, month).is_some() => (day, month, 2),
        [month, day, ..] => (day, month, 2),
        _ => return None,
    };
    let day = ["st", "nd", "rd", "th"].iter().find_map(|ending| day.strip_suffix(ending)).unwrap_or(day);
    let year = words.get(used).and_then(|word| year(word));
    let date = Day::Date { year, month: position(&MONTHS, month)?, day: number(day)? };
    Some((date, used + usize::from(year.is_some())))
}
