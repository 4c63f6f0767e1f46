//! Times, rules and `/remind`, as tables.

use aibox::schedule::{Draft, Memo, MemoError, parse_remind};
use jiff::tz::TimeZone;
use serde_json::{Value, json};

use crate::rig::{OWNER, START, draft};

fn preview_in(zone: &str, draft: &Draft) -> Result<Memo, MemoError> {
    draft.preview(OWNER, "id", START.parse().unwrap(), &TimeZone::get(zone).unwrap())
}

fn preview(fields: Value) -> Result<Memo, MemoError> {
    preview_in("Europe/Oslo", &draft(fields))
}

/// The cells of a table with `|` between its columns.
fn rows(table: &str) -> Vec<Vec<&str>> {
    table.trim().lines().map(|line| line.split('|').map(str::trim).collect()).collect()
}

#[test]
fn times_are_read() {
    for row in rows(
        "now                          | 2027-01-02T13:20:30+01:00
         2027-01-02 13:20             | 2027-01-02T13:20:00+01:00
         2027-06-01T12:00:00Z         | 2027-06-01T14:00:00+02:00
         2027-06-01t12:00:00.5-04:00  | 2027-06-01T18:00:00+02:00
         2027-06-01 12:00 UTC         | 2027-06-01T14:00:00+02:00
         2027-06-01T12:00             | 2027-06-01T12:00:00+02:00
         2027-03-28 02:30             | 2027-03-28T03:00:00+02:00
         2027-10-31 02:30             | 2027-10-31T02:30:00+02:00
         2027-02-01                   | 2027-02-01T09:00:00+01:00
         +1h30m                       | 2027-01-02T14:50:30+01:00
         +2s                          | 2027-01-02T13:20:32+01:00
         In 10 Minutes                | 2027-01-02T13:30:30+01:00
         in half an hour              | 2027-01-02T13:50:30+01:00
         in an hour and 5 mins        | 2027-01-02T14:25:30+01:00
         two weeks from now           | 2027-01-16T13:20:30+01:00
         in 100 days                  | 2027-04-12T13:20:30+02:00
         in 2 days at 7pm             | 2027-01-04T19:00:00+01:00
         TOMORROW 9AM                 | 2027-01-03T09:00:00+01:00
         9:15 p.m. tomorrow           | 2027-01-03T21:15:00+01:00
         tomorrow evening at 7        | 2027-01-03T19:00:00+01:00
         tomorrow at 7 in the morning | 2027-01-03T07:00:00+01:00
         tonight                      | 2027-01-02T20:00:00+01:00
         friday 18:00                 | 2027-01-08T18:00:00+01:00
         saturday 18:00               | 2027-01-02T18:00:00+01:00
         sat 8:00                     | 2027-01-09T08:00:00+01:00
         next saturday 18:00          | 2027-01-09T18:00:00+01:00
         9pm                          | 2027-01-02T21:00:00+01:00
         12am                         | 2027-01-03T00:00:00+01:00
         midnight                     | 2027-01-03T00:00:00+01:00
         noon                         | 2027-01-03T12:00:00+01:00
         at 18                        | 2027-01-02T18:00:00+01:00
         5 March 14:00                | 2027-03-05T14:00:00+01:00
         Friday, March 5th at 2pm     | 2027-03-05T14:00:00+01:00
         on the 1st of jan            | 2028-01-01T09:00:00+01:00
         29 feb                       | 2028-02-29T09:00:00+01:00
         25/12/2027 10:00             | 2027-12-25T10:00:00+01:00
         12/25/2027 10:00             | 2027-12-25T10:00:00+01:00",
    ) {
        let memo = preview(json!({"at": row[0]})).unwrap_or_else(|error| panic!("{row:?}: {error}"));
        assert_eq!(memo.next_times(), [row[1]], "{row:?}");
    }
}

#[test]
fn refusals_name_the_cause_and_a_way_out() {
    for row in rows(
        "soonish          |               |           | cannot read the time `soonish`; write it like
         25:00            |               |           | cannot read
         13pm             |               |           | cannot read
         天气 9é          |               |           | cannot read
         tomorrow today   |               |           | cannot read
         01/02/2027       |               |           | write `1 february 2027` or `2 january 2027`
         tomorrow at 9    |               |           | write `9am` or `9pm`
         2027-02-30 10:00 |               |           | not a day
         monday 5 march   |               |           | not a day
         in 19000 years   |               |           | not a day
         2027-01-02 13:19 |               |           | is past: it is now Saturday 2027-01-02 13:20
         today 9am        | daily         |           | is past
         5 minutes ago    |               |           | is past
         9am              | sometimes     |           | cannot read the repeat
         9am              | every 0m      |           | cannot read the repeat
         9am              | every -5m     |           | cannot read the repeat
         9am              | every 1s      |           | too often
                          | daily         |           | needs a first time
                          | 61 * * * *    |           | cannot use the cron line
                          | * * * * * *   |           | more than five fields
                          | 0 0 30 2 *    |           | never fire
         5 march          | daily         | 1 march   | never fire
         tomorrow         | weekdays      | tomorrow  | never fire
                          |               | tomorrow  | `until` ends a `repeat`",
    ) {
        let error = preview(json!({"at": row[0], "repeat": row[1], "until": row[2]})).expect_err(row[0]).to_string();
        assert!(error.contains(row[3]), "{row:?}: {error}");
    }
}

#[test]
fn repeats_keep_their_wall_time() {
    for row in rows(
        "Europe/Oslo | 2027-03-27 02:30 | daily        | 03-27T02:30+01:00 03-28T03:00+02:00 03-29T02:30+02:00
         Europe/Oslo | 2027-03-28 02:30 | daily        | 03-28T03:00+02:00 03-29T02:30+02:00
         Europe/Oslo | 2027-03-27 00:00 | 30 2 * * *   | 03-27T02:30+01:00 03-28T03:00+02:00 03-29T02:30+02:00
         Europe/Oslo | 2027-10-30 02:30 | daily        | 10-30T02:30+02:00 10-31T02:30+02:00 11-01T02:30+01:00
         Europe/Oslo | 2027-10-31 00:00 | 30 2,3 * * * | 10-31T02:30+02:00 10-31T03:30+01:00 11-01T02:30+01:00
         Europe/Oslo | 2027-03-28 00:00 | 0,30 2 * * * | 03-28T03:00+02:00 03-29T02:00+02:00
         Europe/Oslo | 2027-10-31 01:30 | every 1h     | 10-31T01:30+02:00 10-31T02:30+02:00 10-31T02:30+01:00
         Europe/Oslo | 2027-10-31 01:30 | 30 * * * *   | 10-31T01:30+02:00 10-31T02:30+02:00 10-31T02:30+01:00
         Europe/Oslo | 2027-03-20 08:00 | every 2 weeks| 03-20T08:00+01:00 04-03T08:00+02:00
         America/Havana      | 2027-03-13 00:30 | daily | 03-13T00:30-05:00 03-14T01:00-04:00 03-15T00:30-04:00
         Australia/Lord_Howe | 2027-10-02 02:15 | daily | 10-02T02:15+10:30 10-03T02:30+11:00 10-04T02:15+11:00
         UTC | 31 jan 9:00  | Monthly           | 01-31T09:00+00:00 02-28T09:00+00:00 03-31T09:00+00:00
         UTC |              | 0 9 31 * *        | 01-31T09:00+00:00 02-28T09:00+00:00 03-31T09:00+00:00
         UTC |              | 0 9 30 * *        | 01-30T09:00+00:00 02-28T09:00+00:00 03-30T09:00+00:00
         UTC | 29 feb 9:00  | yearly            | 02-29T09:00+00:00 02-28T09:00+00:00 02-28T09:00+00:00 02-28T09:00+00:00 02-29T09:00+00:00
         UTC |              | 0 9 29 2 *        | 02-28T09:00+00:00 02-29T09:00+00:00 02-28T09:00+00:00
         UTC | 8:00         | weekdays          | 01-04T08:00+00:00 01-05T08:00+00:00
         UTC | 8:00         | every mon and thu | 01-04T08:00+00:00 01-07T08:00+00:00 01-11T08:00+00:00
         UTC | now          | every 30 minutes  | 01-02T12:20+00:00 01-02T12:50+00:00
         UTC |              | every 30m         | 01-02T12:50+00:00 01-02T13:20+00:00
         UTC | starting now | */30 * * * *      | 01-02T12:20+00:00 01-02T12:30+00:00 01-02T13:00+00:00",
    ) {
        let memo = preview_in(row[0], &draft(json!({"at": row[1], "repeat": row[2]}))).unwrap();
        let times: Vec<String> = memo.next_times().iter().map(|time| format!("{}{}", &time[5..16], &time[19..])).collect();
        assert!(times.join(" ").starts_with(row[3]), "{row:?}: {times:?}");
        let again = preview_in(row[0], &draft(json!({"at": row[1], "repeat": memo.view().repeat}))).unwrap();
        assert_eq!(again.spec, memo.spec, "the rule as shown reads back");
    }
}

#[test]
fn a_confirmation_shows_the_rule_zone_and_next_run() {
    let memo = preview(json!({"title": "pills", "at": "8:00", "repeat": "daily", "until": "monday"})).unwrap();
    assert_eq!(
        memo.confirmation().to_string(),
        "Reminder id “pills”: daily until 2027-01-04 23:59; next Sunday 2027-01-03 08:00 +01:00 (Europe/Oslo)."
    );
    assert_eq!(json!(memo.view())["next"], json!(["2027-01-03T08:00:00+01:00", "2027-01-04T08:00:00+01:00"]));
}

#[test]
fn remind_splits_title_and_timing() {
    for row in rows(
        "in 10 minutes take the pizza out     | take the pizza out | 01-02T13:30 |
         me to call the dentist tomorrow 9am  | call the dentist   | 01-03T09:00 |
         me in an hour to Call Home           | Call Home          | 01-02T14:20 |
         +1h tea                              | tea                | 01-02T14:20 |
         +1h stretch 5 minutes                | stretch 5 minutes  | 01-02T14:20 |
         daily 8:00 pills                     | pills              | 01-03T08:00 | daily
         daily 20:00 evening pills            | evening pills      | 01-02T20:00 | daily
         bins every monday at 7am             | bins               | 01-04T07:00 | every monday
         every 30m drink water                | drink water        | 01-02T13:50 | every 30m
         tomorrow call home at 5pm            | call home          | 01-03T17:00 |
         take pill 2 tomorrow                 | take pill 2        | 01-03T09:00 |
         put the kettle on at 4pm             | put the kettle on  | 01-02T16:00 |
         30 8 * * 1-5 stand-up                | stand-up           | 01-04T08:30 | 30 8 * * 1-5
         2027-03-05 14:00 喝茶                | 喝茶               | 03-05T14:00 |",
    ) {
        let view = preview_in("Europe/Oslo", &parse_remind(row[0]).unwrap()).expect(row[0]).view();
        assert_eq!([&view.title, &view.next[0][5..16], &view.repeat.unwrap_or_default()], row[1..], "{row:?}");
    }
    for row in rows(
        "buy milk | cannot find a time\n | cannot find a time\n in 5 minutes | say what\n 01/02/2027 tax | ambiguous",
    ) {
        let error = parse_remind(row[0]).and_then(|draft| preview_in("UTC", &draft)).unwrap_err().to_string();
        assert!(error.contains(row[1]), "{row:?}: {error}");
    }
}

#[test]
fn fields_that_do_not_fit_are_refused() {
    let watcher = |field: &str, value: &str| json!({"command": "true", "repeat": "every 1m", field: value});
    for (fields, expected) in [
        (json!({"title": " "}), "needs a `title`"),
        (json!({"title": "x".repeat(501)}), "the limit is 500 characters"),
        (json!({"tags": (0..21).map(|tag| tag.to_string()).collect::<Vec<_>>()}), "the limit is 20 items"),
        (json!({"priority": "max"}), "write `low`"),
        (json!({"prompt": "news"}), "a job needs a time"),
        (json!({"prompt": "news", "at": "now", "timeout": 3601}), "the limit is 3600 seconds"),
        (json!({"command": "true", "at": "now"}), "needs a `repeat`"),
        (json!({"condition": "above 3"}), "need a `command`"),
        (watcher("regex", "("), "not a regex"),
        (watcher("condition", "above NaN"), "write `changes`"),
        (watcher("condition", "matches"), "say what must match"),
    ] {
        let error = preview(fields).unwrap_err().to_string();
        assert!(error.contains(expected), "{error}");
    }
}
