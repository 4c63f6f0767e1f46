//! The instants of a schedule. Each is computed from the first, so none drifts.

use std::iter::successors;

use croner::Cron;
use jiff::civil::DateTime;
use jiff::tz::{Offset, TimeZone};
use jiff::{Span, Timestamp};
use serde::{Deserialize, Serialize};

use super::TimeError;
use super::rule::{self, Rule};
use super::when::{self, Moment};
use crate::clock;

/// Counting the instants of a calendar rule stops here, so that a gap of years stays quick.
pub const MOST_COUNTED: u64 = 1000;

/// When a memo fires.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Schedule {
    pub(super) first: i64,
    /// The wall time that repeats count from: 02:30 even if the first day had none.
    anchor: DateTime,
    pub(super) rule: Option<Rule>,
    pub(super) end: Option<i64>,
    zone: Zone,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
enum Zone {
    /// The offset stands in if the name has left the system's zone files.
    Named(String, i32),
    Fixed(i32),
    /// The system's zone, when it has no name.
    System,
}

impl Schedule {
    /// Starts at `start` if that is `now` or fits the rule, else at the next instant that fits.
    pub(super) fn new(start: Moment, rule: Option<Rule>, zone: &TimeZone) -> Result<Self, TimeError> {
        let offset = zone.to_offset(start.instant).seconds();
        let zone = match zone.iana_name() {
            Some(name) => Zone::Named(name.into(), offset),
            None if zone.to_fixed_offset().is_ok() => Zone::Fixed(offset),
            None => Zone::System,
        };
        let mut schedule = Self { first: start.instant.as_second(), anchor: start.wall, rule, end: None, zone };
        if !start.is_now && matches!(schedule.rule, Some(Rule::Weekdays(_) | Rule::Cron(_))) {
            schedule.first = schedule.series().repeat_after(schedule.first - 1).ok_or(TimeError::Never)?;
        }
        Ok(schedule)
    }

    /// The start, for building the same schedule with another rule.
    pub(super) fn start(&self) -> Moment {
        let instant = clock::from_seconds(self.first);
        let wall = self.zone().to_datetime(instant).date().to_datetime(self.anchor.time());
        let wall = if matches!(self.rule, Some(Rule::Cron(_))) { self.zone().to_datetime(instant) } else { wall };
        Moment { instant, wall, is_now: false }
    }

    pub fn zone(&self) -> TimeZone {
        let fixed = |seconds| Offset::from_seconds(seconds).map_or(TimeZone::UTC, TimeZone::fixed);
        match &self.zone {
            Zone::Named(name, offset) => TimeZone::get(name).unwrap_or_else(|_| fixed(*offset)),
            Zone::Fixed(offset) => fixed(*offset),
            Zone::System => TimeZone::system(),
        }
    }

    pub(super) fn series(&self) -> Series<'_> {
        let cron = match &self.rule {
            Some(Rule::Cron(line)) => CronLine::new(line),
            _ => None,
        };
        Series { schedule: self, zone: self.zone(), cron }
    }
}

/// A schedule with its zone looked up and its cron line parsed.
pub struct Series<'a> {
    schedule: &'a Schedule,
    zone: TimeZone,
    cron: Option<CronLine>,
}

impl Series<'_> {
    /// The first instant later than `time`.
    pub fn after(&self, time: i64) -> Option<i64> {
        let next = if time < self.schedule.first { self.schedule.first } else { self.repeat_after(time)? };
        (next <= self.last_allowed()).then_some(next)
    }

    /// The instants later than `time`.
    pub fn all_after(&self, time: i64) -> impl Iterator<Item = i64> {
        successors(self.after(time), |time| self.after(*time))
    }

    /// How many instants lie after `from`, up to and including `to`.
    pub fn count(&self, from: i64, to: i64) -> u64 {
        match (&self.schedule.rule, self.after(from).filter(|next| *next <= to)) {
            (_, None) => 0,
            (Some(Rule::Seconds(step)), Some(next)) => ((to.min(self.last_allowed()) - next) / step + 1).unsigned_abs(),
            _ => self.all_after(from).take_while(|time| *time <= to).take(MOST_COUNTED as usize).count() as u64,
        }
    }

    fn last_allowed(&self) -> i64 {
        self.schedule.end.unwrap_or(Timestamp::MAX.as_second())
    }

    fn repeat_after(&self, time: i64) -> Option<i64> {
        let Schedule { first, anchor, .. } = *self.schedule;
        let instant = Timestamp::from_second(time).ok()?;
        let today = self.zone.to_datetime(instant).date();
        let days = anchor.date().duration_until(today).as_hours() / 24;
        let months = i64::from(today.year() - anchor.year()) * 12 + i64::from(today.month() - anchor.month());
        let every_day = |_: &DateTime| true;
        match *self.schedule.rule.as_ref()? {
            Rule::Seconds(step) => Some(first + ((time - first).div_euclid(step) + 1) * step),
            Rule::Days(step) => self.search(time, days / step, |n| Span::new().try_days(n * step).ok(), every_day),
            Rule::Months(step) => {
                self.search(time, months / step, |n| Span::new().try_months(n * step).ok(), every_day)
            }
            Rule::Weekdays(chosen) => {
                let is_chosen = |wall: &DateTime| chosen & rule::bit(wall.weekday()) != 0;
                self.search(time, days, |n| Span::new().try_days(n).ok(), is_chosen)
            }
            Rule::Cron(_) => self.cron.as_ref()?.after(instant, &self.zone),
        }
    }

    /// Tries repeats from number `near` on. Adding months to the anchor stops at a short month's last day.
    fn search(
        &self,
        time: i64,
        near: i64,
        distance: impl Fn(i64) -> Option<Span>,
        fits: impl Fn(&DateTime) -> bool,
    ) -> Option<i64> {
        let walls = (near.max(0)..).map_while(|n| self.schedule.anchor.checked_add(distance(n)?).ok()).filter(fits);
        walls.map_while(|wall| when::instant_of(wall, &self.zone)).map(|at| at.as_second()).find(|at| *at > time)
    }
}

struct CronLine {
    plain: Cron,
    /// For a line that names one day past the 28th: that day, and the same line for each month's last day.
    month_end: Option<(i8, Cron)>,
}

impl CronLine {
    fn new(line: &str) -> Option<Self> {
        let month_end = match line.split(' ').collect::<Vec<_>>()[..] {
            [minute, hour, day @ ("29" | "30" | "31"), month, "*"] => {
                Some((day.parse().ok()?, rule::cron(&format!("{minute} {hour} L {month} *")).ok()?))
            }
            _ => None,
        };
        Some(Self { plain: rule::cron(line).ok()?, month_end })
    }

    fn after(&self, time: Timestamp, zone: &TimeZone) -> Option<i64> {
        let time = time.to_zoned_datetime(zone.clone());
        let plain = self.plain.find_next_occurrence(&time, false).ok()?;
        let sooner = self.month_end.as_ref().and_then(|(day, last_days)| {
            last_days.iter_after(time).take_while(|last| *last < plain).find(|last| last.day() < *day)
        });
        Some(sooner.unwrap_or(plain).timestamp().as_second())
    }
}
