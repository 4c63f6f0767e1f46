//! How a memo repeats.

use std::fmt;

use croner::Cron;
use croner::parser::{CronParser, FixedTimeRule};
use jiff::civil::Weekday;
use jiff::{SignedDuration, Span, SpanRelativeTo};
use serde::{Deserialize, Serialize};

use super::{TimeError, limits, when};
use crate::phrase::{Phrase, Say};
use crate::say;
use crate::text;

const MONDAY_TO_FRIDAY: u8 = 0b001_1111;
const WEEKEND: u8 = 0b110_0000;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub enum Rule {
    /// Elapsed time, whatever the wall clock does.
    Seconds(i64),
    Days(i64),
    Months(i64),
    /// One bit a day, from Monday.
    Weekdays(u8),
    Cron(String),
}

impl Rule {
    pub fn parse(typed: &str) -> Result<Self, TimeError> {
        let lower = typed.to_lowercase();
        let words: Vec<&str> = lower.split_whitespace().collect();
        let line = words.join(" ");
        let is_cron = words.len() >= 5 && line.starts_with(|c: char| c == '*' || c.is_ascii_digit());
        if is_cron || line.starts_with('@') {
            return cron(&line).map(|_| Self::Cron(line));
        }
        match Self::named(&line) {
            Some(Self::Seconds(..limits::SHORTEST_REPEAT_SECONDS)) => Err(TimeError::TooOften(line)),
            Some(rule) => Ok(rule),
            None => Err(TimeError::UnreadableRule(text::clip(typed, limits::NAME_CHARS))),
        }
    }

    fn named(line: &str) -> Option<Self> {
        let every = line.strip_prefix("every ").or_else(|| line.strip_prefix("each "));
        match every.unwrap_or(line) {
            "hourly" => Some(Self::Seconds(3600)),
            "daily" | "everyday" => Some(Self::Days(1)),
            "weekly" => Some(Self::Days(7)),
            "fortnightly" => Some(Self::Days(14)),
            "monthly" => Some(Self::Months(1)),
            "quarterly" => Some(Self::Months(3)),
            "yearly" | "annually" => Some(Self::Months(12)),
            "weekdays" | "weekday" => Some(Self::Weekdays(MONDAY_TO_FRIDAY)),
            "weekends" | "weekend" => Some(Self::Weekdays(WEEKEND)),
            _ => Self::on_days(every?).or_else(|| Self::of_length(every?)),
        }
    }

    /// `monday`, `mon, wed and fri`
    fn on_days(names: &str) -> Option<Self> {
        let names = names.replace(" and ", " ");
        let mut names = names.split([' ', ',']).filter(|name| !name.is_empty());
        let days = names.try_fold(0, |days, name| Some(days | bit(when::weekday(name)?)))?;
        (days != 0).then_some(Self::Weekdays(days))
    }

    /// `30m`, `2 weeks`, `day`, `other week`
    fn of_length(length: &str) -> Option<Self> {
        let length = length.replace("other ", "2 ");
        let span = when::span(&length).or_else(|| when::span(&format!("1 {length}"))).filter(Span::is_positive)?;
        let months = i64::from(span.get_years()) * 12 + i64::from(span.get_months());
        let days = i64::from(span.get_weeks()) * 7 + i64::from(span.get_days());
        match (months, days, when::has_hours_or_less(&span)) {
            (1.., 0, false) => Some(Self::Months(months)),
            (0, 1.., false) => Some(Self::Days(days)),
            (0, ..) => Some(Self::Seconds(span.to_duration(SpanRelativeTo::days_are_24_hours()).ok()?.as_secs())),
            _ => None,
        }
    }
}

/// A weekday's place in [`Rule::Weekdays`].
pub fn bit(weekday: Weekday) -> u8 {
    1 << weekday.to_monday_zero_offset()
}

pub fn cron(line: &str) -> Result<Cron, TimeError> {
    let refuse = |cause: String| TimeError::Cron { text: text::clip(line, limits::NAME_CHARS), cause };
    if line.split(' ').count() > 5 {
        return Err(refuse("it has more than five fields".into()));
    }
    // A line that names its hours and minutes fires once on both daylight-saving days.
    let parser = CronParser::builder().fixed_time_rule(FixedTimeRule::NoWildcard).sloppy_ranges(true).build();
    parser.parse(line).map_err(|error| refuse(error.to_string().trim_end_matches('.').into()))
}

impl Say for Rule {
    fn phrase(&self) -> Phrase {
        match *self {
            Self::Seconds(seconds) => {
                say!("every {length}", length = format!("{:#}", SignedDuration::from_secs(seconds)))
            }
            Self::Days(1) => say!("daily"),
            Self::Days(7) => say!("weekly"),
            Self::Days(days) if days % 7 == 0 => say!("every {weeks} weeks", weeks = days / 7),
            Self::Days(days) => say!("every {days} days", days),
            Self::Months(1) => say!("monthly"),
            Self::Months(12) => say!("yearly"),
            Self::Months(months) => say!("every {months} months", months),
            Self::Weekdays(MONDAY_TO_FRIDAY) => say!("weekdays"),
            Self::Weekdays(WEEKEND) => say!("weekends"),
            Self::Weekdays(days) => {
                let names = [
                    say!("monday"),
                    say!("tuesday"),
                    say!("wednesday"),
                    say!("thursday"),
                    say!("friday"),
                    say!("saturday"),
                    say!("sunday"),
                ];
                let named = names.iter().zip(0..).filter(|(_, index)| days & (1 << index) != 0).map(|(name, _)| name);
                say!("every {days}", days = Phrase::join(named, say!(", ")))
            }
            Self::Cron(ref line) => line.phrase(),
        }
    }
}

/// A spelling that [`Rule::parse`] reads back.
impl fmt::Display for Rule {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        self.phrase().fmt(out)
    }
}
