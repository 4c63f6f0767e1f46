//! Wall-clock time. Decisions take the time as a value; only their drivers read it here.

use jiff::Timestamp;
use jiff::tz::TimeZone;

use crate::phrase::Phrase;
use crate::say;

/// The current time.
pub fn now() -> Timestamp {
    Timestamp::now()
}

/// The time that a record stored as whole seconds.
pub fn from_seconds(seconds: i64) -> Timestamp {
    Timestamp::from_second(seconds).unwrap_or(Timestamp::UNIX_EPOCH)
}

/// `Saturday 2027-01-02 13:20 +01:00 (Europe/Oslo)`
pub fn describe(time: Timestamp, zone: &TimeZone) -> Phrase {
    let local = time.to_zoned_datetime(zone.clone());
    let days = [
        say!("Monday"),
        say!("Tuesday"),
        say!("Wednesday"),
        say!("Thursday"),
        say!("Friday"),
        say!("Saturday"),
        say!("Sunday"),
    ];
    let day = days[local.weekday().to_monday_zero_offset() as usize].clone();
    let name = zone.iana_name().map_or_else(|| say!("local time"), Phrase::from);
    day.then(local.strftime(" %Y-%m-%d %H:%M %:z (").to_string()).then(name).then(")")
}

/// `2027-01-02 13:20`
pub fn minute(time: Timestamp, zone: &TimeZone) -> String {
    time.to_zoned_datetime(zone.clone()).strftime("%Y-%m-%d %H:%M").to_string()
}

/// `2027-01-02`
pub fn day(time: Timestamp, zone: &TimeZone) -> String {
    zone.to_datetime(time).date().to_string()
}
