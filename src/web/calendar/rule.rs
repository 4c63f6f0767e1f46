//! Expands an `RRULE` into days. `UNTIL` needs a zone, so the event applies it.

use std::ops::RangeInclusive;

use jiff::Span;
use jiff::civil::{Date, Weekday};

#[derive(Clone, Copy, PartialEq)]
enum Frequency {
    Daily,
    Weekly,
    Monthly,
    Yearly,
}

pub struct Rule {
    first: Date,
    frequency: Frequency,
    interval: i64,
    count: Option<usize>,
    week_start: Weekday,
    months: Vec<i16>,
    month_days: Vec<i16>,
    year_days: Vec<i16>,
    /// Each with its place in the month or year; 0 is any.
    weekdays: Vec<(i16, Weekday)>,
    positions: Vec<i16>,
}

impl Rule {
    /// None if the rule is invalid, or has a part that is not supported.
    pub fn parse(text: &str, first: Date) -> Option<Self> {
        const KNOWN: &[&str] =
            &["FREQ", "INTERVAL", "COUNT", "UNTIL", "WKST", "BYMONTH", "BYMONTHDAY", "BYYEARDAY", "BYDAY", "BYSETPOS"];
        let parts = || text.split(';').filter_map(|part| part.split_once('='));
        if text.len() > 500 || parts().any(|(key, _)| !KNOWN.contains(&key)) {
            return None;
        }
        let get = |key| parts().find(|part| part.0 == key).map(|part| part.1);
        let list = |key| get(key).into_iter().flat_map(|list| list.split(',')).map(str::trim);
        let numbers = |key| list(key).map(|number| number.parse().ok()).collect::<Option<Vec<i16>>>();
        let frequency = match get("FREQ")? {
            "DAILY" => Frequency::Daily,
            "WEEKLY" => Frequency::Weekly,
            "MONTHLY" => Frequency::Monthly,
            "YEARLY" => Frequency::Yearly,
            _ => return None,
        };
        let rule = Self {
            first,
            frequency,
            interval: get("INTERVAL").unwrap_or("1").parse::<u16>().ok()?.max(1).into(),
            count: get("COUNT").filter(|count| *count != "-1").map(str::parse).transpose().ok()?,
            week_start: weekday(get("WKST").unwrap_or("MO"))?.1,
            months: numbers("BYMONTH")?,
            month_days: numbers("BYMONTHDAY")?,
            year_days: numbers("BYYEARDAY")?,
            weekdays: list("BYDAY").map(weekday).collect::<Option<_>>()?,
            positions: numbers("BYSETPOS")?,
        };
        Some(rule.anchored())
    }

    /// A rule that names no day repeats on the day of its first event.
    fn anchored(mut self) -> Self {
        if self.weekdays.is_empty() && self.month_days.is_empty() && self.year_days.is_empty() {
            match self.frequency {
                Frequency::Daily => {}
                Frequency::Weekly => self.weekdays.push((0, self.first.weekday())),
                Frequency::Monthly | Frequency::Yearly => self.month_days.push(self.first.day().into()),
            }
            if self.frequency == Frequency::Yearly && self.months.is_empty() {
                self.months.push(self.first.month().into());
            }
        }
        self
    }

    /// The repeats within `window`, after the first event. None once `budget` days have been tried.
    pub fn days(&self, window: RangeInclusive<Date>, budget: &mut usize) -> Option<Vec<Date>> {
        let mut found = Vec::new();
        let mut left = self.count.unwrap_or(usize::MAX).saturating_sub(1);
        // Only a count needs the repeats before the window.
        let skipped = if self.count.is_some() { 0 } else { self.periods_before(*window.start()) };
        for number in skipped.. {
            let period = self.period(number).filter(|(start, _)| left > 0 && start <= window.end());
            let Some((start, length)) = period else { break };
            *budget = budget.checked_sub(length)?;
            for day in self.chosen(start, length).into_iter().filter(|day| *day > self.first).take(left) {
                left -= 1;
                found.extend(window.contains(&day).then_some(day));
            }
        }
        Some(found)
    }

    /// Never too many.
    fn periods_before(&self, day: Date) -> i64 {
        let longest = [1, 7, 31, 366][self.frequency as usize];
        (day.duration_since(self.first).as_hours() / 24 / longest / self.interval - 1).max(0)
    }

    /// The first day and the length of a period, counted from the first event's.
    fn period(&self, number: i64) -> Option<(Date, usize)> {
        let (first, steps, span) = (self.first, number * self.interval, Span::new());
        let into_week = i64::from(first.weekday().since(self.week_start));
        let start = match self.frequency {
            Frequency::Daily => first.checked_add(span.try_days(steps).ok()?),
            Frequency::Weekly => first.checked_add(span.try_days(steps * 7 - into_week).ok()?),
            Frequency::Monthly => first.first_of_month().checked_add(span.try_months(steps).ok()?),
            Frequency::Yearly => first.first_of_year().checked_add(span.try_years(steps).ok()?),
        };
        let start = start.ok()?;
        Some((start, [1, 7, start.days_in_month() as usize, start.days_in_year() as usize][self.frequency as usize]))
    }

    fn chosen(&self, start: Date, length: usize) -> Vec<Date> {
        let all = std::iter::successors(Some(start), |day| day.tomorrow().ok()).take(length);
        let days: Vec<_> = all.filter(|day| self.allows(*day)).collect();
        let placed = days.iter().zip(1..).filter(|(_, place)| lists(&self.positions, *place, days.len() as i16));
        placed.map(|(day, _)| *day).collect()
    }

    fn allows(&self, day: Date) -> bool {
        let in_month = (day.day().into(), day.days_in_month().into());
        let in_year = (day.day_of_year(), day.days_in_year());
        let (place, of) =
            if self.frequency == Frequency::Yearly && self.months.is_empty() { in_year } else { in_month };
        let places = [0, (place - 1) / 7 + 1, -((of - place) / 7 + 1)];
        let is_weekday = |(nth, weekday): &(i16, Weekday)| *weekday == day.weekday() && places.contains(nth);
        lists(&self.months, day.month().into(), 12)
            && lists(&self.month_days, in_month.0, in_month.1)
            && lists(&self.year_days, in_year.0, in_year.1)
            && (self.weekdays.is_empty() || self.weekdays.iter().any(is_weekday))
    }
}

/// Whether `list` allows `place` out of `of`. An empty list allows all, and -1 is the last.
fn lists(list: &[i16], place: i16, of: i16) -> bool {
    list.is_empty() || list.contains(&place) || list.contains(&(place - of - 1))
}

/// `-1SU` is the last Sunday.
pub fn weekday(text: &str) -> Option<(i16, Weekday)> {
    let (nth, name) = text.split_at_checked(text.len().checked_sub(2)?)?;
    let offset = ["MO", "TU", "WE", "TH", "FR", "SA", "SU"].iter().position(|day| *day == name)?;
    Some((if nth.is_empty() { 0 } else { nth.parse().ok()? }, Weekday::from_monday_zero_offset(offset as i8).ok()?))
}
