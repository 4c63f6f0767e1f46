//! How long a server asks to be left alone.

use std::time::Duration;

use jiff::Timestamp;
use jiff::civil::DateTime;
use jiff::tz::Offset;
use reqwest::header::HeaderMap;
use serde_json::Value;

pub const LONGEST: Duration = Duration::from_secs(3600);

const HTTP_DATES: [&str; 3] = ["%a, %d %b %Y %H:%M:%S GMT", "%A, %d-%b-%y %H:%M:%S GMT", "%a %b %e %H:%M:%S %Y"];

/// The wait in `headers`, else the one in the `error` object of the body.
pub fn wait(headers: &HeaderMap, error: &Value, now: Timestamp) -> Option<Duration> {
    let header = |name| headers.get(name)?.to_str().ok().map(str::trim);
    let in_millis = || Some(number(header("retry-after-ms")?)? / 1000.0);
    let in_seconds = || number(header("retry-after")?);
    // The server's own clock comes first: a Pi's may be far out.
    let server_now = || header("date").and_then(date).unwrap_or(now);
    let by_date = || Some(date(header("retry-after")?)?.duration_since(server_now()).as_secs_f64());
    let delay = |detail: &Value| number(detail["retryDelay"].as_str()?.strip_suffix('s')?);
    let in_body = || error["details"].as_array()?.iter().find_map(delay);
    let seconds = in_millis().or_else(in_seconds).or_else(by_date).or_else(in_body)?;
    Some(Duration::from_secs_f64(seconds.clamp(0.0, LONGEST.as_secs_f64())))
}

fn number(text: &str) -> Option<f64> {
    text.parse().ok().filter(|number: &f64| *number >= 0.0)
}

fn date(text: &str) -> Option<Timestamp> {
    let time = HTTP_DATES.iter().find_map(|format| DateTime::strptime(format, text).ok())?;
    Offset::UTC.to_timestamp(time).ok()
}
