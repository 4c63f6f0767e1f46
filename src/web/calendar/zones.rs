//! Gives a calendar's times their zones.

use std::collections::HashMap;

use jiff::Timestamp;
use jiff::civil::{Date, DateTime};
use jiff::tz::TimeZone;

use super::lines::{Component, Property, unescaped};
use super::rule;

const MOST_ZONES: usize = 500;

/// Outlook's commonest names, without " Standard Time". It defines the others in the file.
#[rustfmt::skip]
const WINDOWS: &[(&str, &str)] = &[
    ("Hawaiian", "Pacific/Honolulu"), ("Alaskan", "America/Anchorage"), ("Pacific", "America/Los_Angeles"),
    ("Mountain", "America/Denver"), ("US Mountain", "America/Phoenix"), ("Central", "America/Chicago"),
    ("Eastern", "America/New_York"), ("Atlantic", "America/Halifax"), ("E. South America", "America/Sao_Paulo"),
    ("GMT", "Europe/London"), ("Greenwich", "Atlantic/Reykjavik"), ("W. Europe", "Europe/Berlin"),
    ("Romance", "Europe/Paris"), ("Central Europe", "Europe/Budapest"), ("Central European", "Europe/Warsaw"),
    ("GTB", "Europe/Bucharest"), ("FLE", "Europe/Helsinki"), ("Russian", "Europe/Moscow"),
    ("Turkey", "Europe/Istanbul"), ("Israel", "Asia/Jerusalem"), ("South Africa", "Africa/Johannesburg"),
    ("Arabian", "Asia/Dubai"), ("India", "Asia/Kolkata"), ("SE Asia", "Asia/Bangkok"), ("China", "Asia/Shanghai"),
    ("Singapore", "Asia/Singapore"), ("Taipei", "Asia/Taipei"), ("Tokyo", "Asia/Tokyo"), ("Korea", "Asia/Seoul"),
    ("W. Australia", "Australia/Perth"), ("AUS Eastern", "Australia/Sydney"), ("New Zealand", "Pacific/Auckland"),
];

#[derive(Clone)]
pub struct Moment {
    pub civil: DateTime,
    pub zone: TimeZone,
    pub is_date: bool,
    /// The zone that the file names is unknown, and the reader's stands in for it.
    pub is_unsure: bool,
}

impl Moment {
    pub fn instant(&self) -> Option<Timestamp> {
        self.zone.to_timestamp(self.civil).ok()
    }

    /// Another value, which is in this one's zone unless it is in UTC.
    pub fn beside(&self, value: &str) -> Option<Self> {
        parse(value, self.zone.clone())
    }
}

/// The newest standard or daylight part of a `VTIMEZONE`, as pieces of a POSIX zone.
struct Observance {
    since: String,
    offset: String,
    onset: Option<String>,
}

pub struct Zones {
    reader: TimeZone,
    defined: HashMap<String, [Option<Observance>; 2]>,
}

impl Zones {
    pub fn new(reader: &TimeZone) -> Self {
        Self { reader: reader.clone(), defined: HashMap::new() }
    }

    pub fn define(&mut self, zone: &Component, part: &Component) {
        let Some(new) = observance(part).filter(|_| self.defined.len() < MOST_ZONES) else { return };
        let parts = self.defined.entry(unescaped(zone.value("TZID"))).or_default();
        let known = &mut parts[usize::from(part.name == "DAYLIGHT")];
        if known.as_ref().is_none_or(|known| known.since < new.since) {
            *known = Some(new);
        }
    }

    /// Each time that `property` lists. Dates and floating times are in the reader's zone.
    pub fn moments<'a>(&'a self, property: &'a Property) -> impl Iterator<Item = Moment> + 'a {
        let named = property.zone.as_deref().map(|id| self.find(id));
        let is_unsure = matches!(named, Some(None));
        let zone = named.flatten().unwrap_or_else(|| self.reader.clone());
        property.value.split(',').filter_map(move |value| {
            let moment = parse(value, zone.clone())?;
            Some(if moment.is_date {
                Moment { zone: self.reader.clone(), ..moment }
            } else {
                Moment { is_unsure, ..moment }
            })
        })
    }

    fn find(&self, id: &str) -> Option<TimeZone> {
        let windows = WINDOWS.iter().find(|(name, _)| id.strip_suffix(" Standard Time") == Some(name));
        // Some programs put a path of their own before the name.
        let tails = || id.rmatch_indices('/').take(3).find_map(|(at, _)| TimeZone::get(&id[at + 1..]).ok());
        TimeZone::get(windows.map_or(id, |(_, name)| name)).ok().or_else(tails).or_else(|| self.as_defined(id))
    }

    fn as_defined(&self, id: &str) -> Option<TimeZone> {
        let posix = match self.defined.get(id)? {
            [
                Some(Observance { offset: standard, onset: Some(end), .. }),
                Some(Observance { offset, onset: Some(start), .. }),
            ] => {
                format!("STD{standard}DST{offset},{start},{end}")
            }
            [Some(only), _] | [None, Some(only)] => format!("STD{}", only.offset),
            [None, None] => return None,
        };
        TimeZone::posix(&posix).ok()
    }
}

fn observance(part: &Component) -> Option<Observance> {
    let (offset, since) = (part.value("TZOFFSETTO"), part.value("DTSTART"));
    // POSIX counts westwards.
    let sign = if offset.starts_with('-') { "" } else { "-" };
    let offset = format!("{sign}{}:{}", offset.get(1..3)?, offset.get(3..5)?);
    Some(Observance { since: since.to_owned(), offset, onset: onset(part.value("RRULE"), since) })
}

fn onset(rule: &str, since: &str) -> Option<String> {
    let get = |key: &str| rule.split(';').find_map(|part| part.strip_prefix(key));
    let (nth, day) = rule::weekday(get("BYDAY=").filter(|_| get("UNTIL=").is_none())?)?;
    let (week, day) = (if nth < 0 { 5 } else { nth }, day.to_sunday_zero_offset());
    Some(format!("M{}.{week}.{day}/{}:{}", get("BYMONTH=")?, since.get(9..11)?, since.get(11..13)?))
}

fn parse(value: &str, zone: TimeZone) -> Option<Moment> {
    let value = value.split('/').next()?;
    let number = |at: usize| value.get(at..at + 2)?.parse::<i8>().ok();
    let date = Date::new(value.get(..4)?.parse().ok()?, number(4)?, number(6)?).ok()?;
    let is_date = !value.contains('T');
    let time = if is_date {
        Ok(Default::default())
    } else {
        jiff::civil::Time::new(number(9)?, number(11)?, number(13).unwrap_or(0).min(59), 0)
    };
    let zone = if value.ends_with('Z') { TimeZone::UTC } else { zone };
    Some(Moment { civil: date.to_datetime(time.ok()?), zone, is_date, is_unsure: false })
}
