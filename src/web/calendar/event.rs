//! One `VEVENT`: when it happens, and how it is shown.

use std::collections::HashSet;
use std::ops::Range;

use jiff::civil::Date;
use jiff::tz::TimeZone;
use jiff::{Span, Timestamp};

use super::lines::{Component, unescaped};
use super::rule::Rule;
use super::zones::{Moment, Zones};
use crate::web::{one_line, page};

/// Outlook names an all-day repeat by midnight in the organiser's zone, so those go by their date.
#[derive(PartialEq, Eq, Hash)]
pub enum Repeat {
    On(Date),
    At(Timestamp),
}

pub struct Event<'a> {
    component: &'a Component,
    zones: &'a Zones,
    start: Moment,
    length: Span,
}

impl<'a> Event<'a> {
    pub fn new(component: &'a Component, zones: &'a Zones) -> Option<Self> {
        let moment = |name| zones.moments(component.get(name)?).next();
        let start = moment("DTSTART")?;
        let length = match moment("DTEND") {
            Some(end) if start.is_date => start.civil.date().until(end.civil.date()).ok(),
            Some(end) => start.instant()?.until(end.instant()?).ok(),
            None => component.value("DURATION").parse().ok(),
        };
        let least = Span::new().days(i64::from(start.is_date));
        Some(Self { component, zones, start, length: length.filter(|length| length.is_positive()).unwrap_or(least) })
    }

    /// The times that overlap `window`, and whether the repeat rule, if any, could be followed.
    pub fn times(&self, window: &Range<Timestamp>, budget: &mut usize) -> (Vec<Range<Timestamp>>, bool) {
        let repeats = self.repeats(window, budget);
        let is_complete = repeats.is_some();
        let listed = |name| self.component.all(name).flat_map(|property| self.zones.moments(property));
        let is_day = |at: &Moment| at.is_date || self.start.is_date;
        let skipped_days: HashSet<_> = listed("EXDATE").filter(is_day).map(|at| at.civil.date()).collect();
        let skipped: HashSet<_> = listed("EXDATE").filter_map(|at| at.instant()).collect();
        let starts = [self.start.clone()].into_iter().chain(repeats.into_iter().flatten()).chain(listed("RDATE"));
        let times = starts
            .filter(|start| !skipped_days.contains(&start.civil.date()))
            .filter_map(|start| self.time_from(&start))
            .filter(|time| time.start < window.end && (time.end > window.start || time.start >= window.start))
            .filter(|time| !skipped.contains(&time.start));
        (times.collect(), is_complete)
    }

    /// How a `RECURRENCE-ID` would name the repeat that begins at `start`.
    pub fn repeat(&self, start: Timestamp) -> Repeat {
        if self.start.is_date { Repeat::On(self.start.zone.to_datetime(start).date()) } else { Repeat::At(start) }
    }

    fn time_from(&self, start: &Moment) -> Option<Range<Timestamp>> {
        let start = start.instant()?.to_zoned_datetime(start.zone.clone());
        Some(start.timestamp()..start.checked_add(self.length).ok()?.timestamp())
    }

    fn repeats(&self, window: &Range<Timestamp>, budget: &mut usize) -> Option<Vec<Moment>> {
        let Some(rule) = self.component.get("RRULE").filter(|rule| !rule.value.is_empty()) else {
            return Some(Vec::new());
        };
        let until = rule.value.split(';').find_map(|part| self.start.beside(part.strip_prefix("UNTIL=")?));
        let day = |instant| self.start.zone.to_datetime(instant).date();
        let from = day(window.start).saturating_sub(self.length).saturating_sub(Span::new().days(1));
        if until.as_ref().is_some_and(|until| until.civil.date() < from) {
            return Some(Vec::new());
        }
        let days = Rule::parse(&rule.value, self.start.civil.date())?.days(from..=day(window.end), budget)?;
        let starts = days
            .into_iter()
            .map(|day| Moment { civil: day.to_datetime(self.start.civil.time()), ..self.start.clone() });
        let is_in_time = |start: &Moment| match &until {
            Some(until) if until.is_date => start.civil.date() <= until.civil.date(),
            Some(until) => start.instant() <= until.instant(),
            None => true,
        };
        Some(starts.take_while(is_in_time).collect())
    }

    pub fn title(&self) -> String {
        let title = one_line(&unescaped(self.component.value("SUMMARY")), 200);
        if title.is_empty() { "(untitled)".to_owned() } else { title }
    }

    /// What follows the time: title, place, link and description.
    pub fn details(&self) -> String {
        let field = |name| unescaped(self.component.value(name));
        let doubt = if self.start.is_unsure { "time as written: its zone is unknown" } else { "" };
        let about = page::summary(&field("DESCRIPTION"), 200);
        let parts =
            [self.title(), one_line(&field("LOCATION"), 200), one_line(&field("URL"), 500), about, doubt.into()];
        parts.into_iter().filter(|part| !part.is_empty()).collect::<Vec<_>>().join(" | ")
    }

    pub fn when(&self, time: &Range<Timestamp>, zone: &TimeZone) -> String {
        let (start, end) = (zone.to_datetime(time.start), zone.to_datetime(time.end));
        let (day, last) = (start.strftime("%a %Y-%m-%d"), end.date().yesterday().unwrap_or(end.date()));
        match self.start.is_date {
            true if last <= start.date() => format!("{day}, all day"),
            true => format!("{day} to {}, all day", last.strftime("%a %Y-%m-%d")),
            false if time.is_empty() => format!("{day} {}", start.strftime("%H:%M")),
            false => {
                let format = if end.date() == start.date() { "%H:%M" } else { "%a %Y-%m-%d %H:%M" };
                format!("{day} {} to {}", start.strftime("%H:%M"), end.strftime(format))
            }
        }
    }
}
