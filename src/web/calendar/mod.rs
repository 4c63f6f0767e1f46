//! Lists the coming events of an iCalendar file.

mod event;
mod lines;
mod rule;
mod zones;

use std::collections::{BTreeSet, HashSet};
use std::hash::{BuildHasher, RandomState};
use std::ops::Range;

use jiff::tz::TimeZone;
use jiff::{SignedDuration, Timestamp};

use super::{Source, one_line};
use crate::text;
use event::{Event, Repeat};
use lines::Component;
use zones::Zones;

const DAYS_AHEAD: i64 = 366;
const MOST_EVENTS: usize = 200;
/// How many days all of a file's repeat rules may try between them.
const BUDGET: usize = 2_000_000;

struct Agenda<'a> {
    name: String,
    zone: &'a TimeZone,
    zones: Zones,
    window: Range<Timestamp>,
    /// The repeats that another event replaces, by the hash of their UID.
    replaced: HashSet<(u64, Repeat)>,
    hasher: RandomState,
    soonest: BTreeSet<(Timestamp, String)>,
    has_more: bool,
    count: usize,
    budget: usize,
    /// The titles of events that may be missing.
    unread: Vec<String>,
}

pub fn read(source: &Source, now: Timestamp, zone: &TimeZone) -> String {
    let mut agenda = Agenda {
        name: "Calendar".to_owned(),
        zone,
        zones: Zones::new(zone),
        window: now..now.checked_add(SignedDuration::from_hours(24 * DAYS_AHEAD)).unwrap_or(Timestamp::MAX),
        replaced: HashSet::new(),
        hasher: RandomState::new(),
        soonest: BTreeSet::new(),
        has_more: false,
        count: 0,
        budget: BUDGET,
        unread: Vec::new(),
    };
    // Zones, replacements and events come in any order, and three passes need not hold the events.
    lines::components(source, |component, parent| agenda.note_heading(component, parent));
    lines::components(source, |component, _| agenda.note_replacement(component));
    lines::components(source, |component, _| agenda.add(component));
    agenda.show()
}

impl Agenda<'_> {
    fn note_heading(&mut self, component: &Component, parent: Option<&Component>) {
        if let Some(zone) = parent.filter(|parent| parent.name == "VTIMEZONE") {
            self.zones.define(zone, component);
        } else if let Some(name) = component.get("X-WR-CALNAME") {
            self.name = one_line(&lines::unescaped(&name.value), 200);
        }
    }

    fn note_replacement(&mut self, component: &Component) {
        let Some(id) = component.get("RECURRENCE-ID").and_then(|id| self.zones.moments(id).next()) else { return };
        let uid = self.hasher.hash_one(component.value("UID"));
        self.replaced.insert((uid, Repeat::On(id.civil.date())));
        self.replaced.extend(id.instant().map(|start| (uid, Repeat::At(start))));
    }

    fn add(&mut self, component: &Component) {
        if component.name != "VEVENT" || component.value("STATUS").eq_ignore_ascii_case("CANCELLED") {
            return;
        }
        self.count += 1;
        let Some(event) = Event::new(component, &self.zones) else {
            return self.unread.push(one_line(component.value("SUMMARY"), 60));
        };
        let (times, is_complete) = event.times(&self.window, &mut self.budget);
        self.unread.extend((!is_complete).then(|| event.title()));
        let series = component.get("RECURRENCE-ID").is_none().then(|| self.hasher.hash_one(component.value("UID")));
        let mut details = None;
        let is_replaced = |start| series.is_some_and(|uid| self.replaced.contains(&(uid, event.repeat(start))));
        for time in times.iter().filter(|time| !is_replaced(time.start)) {
            if self.has_more && self.soonest.last().is_some_and(|(last, _)| time.start > *last) {
                continue;
            }
            let details = details.get_or_insert_with(|| event.details());
            self.soonest.insert((time.start, format!("\n- {}: {details}", event.when(time, self.zone))));
            if self.soonest.len() > MOST_EVENTS {
                self.soonest.pop_last();
                self.has_more = true;
            }
        }
    }

    fn show(&self) -> String {
        let mut shown = format!("# {}\n\n", self.name);
        if self.soonest.is_empty() {
            shown +=
                &format!("No events in the next {DAYS_AHEAD} days ({} in the file).", text::count(self.count, "event"));
        } else {
            shown +=
                &format!("Events in the next {DAYS_AHEAD} days, in {}:", self.zone.iana_name().unwrap_or("local time"));
        }
        shown.extend(self.soonest.iter().map(|(_, line)| line.as_str()));
        if self.has_more {
            shown += &format!("\n\n[Only the first {MOST_EVENTS} are listed.]");
        }
        if !self.unread.is_empty() {
            shown +=
                &format!("\n\n[The dates or repeats of these could not be read: {}.]", text::list(&self.unread, 10));
        }
        shown
    }
}
