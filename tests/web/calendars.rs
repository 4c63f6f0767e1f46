use encoding_rs::{GBK, SHIFT_JIS};

use crate::text;

/// Spaces stand for line ends.
fn file(events: &[&str]) -> String {
    let events: String = events.iter().map(|event| format!("BEGIN:VEVENT {event} END:VEVENT ")).collect();
    format!("BEGIN:VCALENDAR {events}END:VCALENDAR").replace(' ', "\r\n").replace('_', " ")
}

fn listed(body: impl AsRef<[u8]>) -> Vec<String> {
    text("application/octet-stream", body).lines().filter_map(|line| Some(line.strip_prefix("- ")?.into())).collect()
}

#[test]
fn repeats_follow_their_zone_their_exceptions_and_their_replacements() {
    let body = file(&[
        "UID:a RECURRENCE-ID:20260406T130000Z DTSTART:20260407T100000Z SUMMARY:Moved",
        "UID:a RECURRENCE-ID:20260413T130000Z DTSTART:20260413T130000Z STATUS:CANCELLED",
        "UID:a DTSTART;TZID=\"Eastern_Standard_Time\":20200106T090000 DURATION:PT1H SUMMARY:Call \
         RRULE:FREQ=WEEKLY;UNTIL=20260413T130000Z EXDATE:20260323T130000Z",
    ]);
    let calls = ["Mon 2026-03-16 14:00 to 15:00: Call", "Mon 2026-03-30 15:00 to 16:00: Call"];
    assert_eq!(listed(body), [calls[0], calls[1], "Tue 2026-04-07 12:00: Moved"]);
}

#[test]
fn rules_pick_their_days() {
    for (start, rule, days) in [
        ("20260131", "MONTHLY;COUNT=3", "2026-03-31 2026-05-31"),
        ("20260227", "MONTHLY;BYDAY=-1FR;COUNT=3", "2026-03-27 2026-04-24"),
        ("20260430", "MONTHLY;BYDAY=MO,TU,WE,TH,FR;BYSETPOS=-1;COUNT=2", "2026-04-30 2026-05-29"),
        ("20001123", "YEARLY;BYMONTH=11;BYDAY=4TH", "2026-11-26"),
        ("20260317", "WEEKLY;INTERVAL=2;BYDAY=TU,SU;WKST=SU;COUNT=3", "2026-03-17 2026-03-29 2026-03-31"),
        ("20260301", "DAILY;INTERVAL=10;UNTIL=20260331", "2026-03-21 2026-03-31"),
    ] {
        let lines = listed(file(&[&format!("DTSTART;VALUE=DATE:{start} RRULE:FREQ={rule}")]));
        assert_eq!(lines.iter().map(|line| &line[4..14]).collect::<Vec<_>>().join(" "), days, "{rule}");
    }
}

#[test]
fn a_zone_may_be_defined_in_the_file() {
    let zone = "BEGIN:VTIMEZONE TZID:Own BEGIN:STANDARD DTSTART:16010101T020000 TZOFFSETTO:-0500 \
        RRULE:FREQ=YEARLY;BYDAY=1SU;BYMONTH=11 END:STANDARD BEGIN:DAYLIGHT DTSTART:16010101T020000 TZOFFSETTO:-0400 \
        RRULE:FREQ=YEARLY;BYDAY=2SU;BYMONTH=3 END:DAYLIGHT END:VTIMEZONE END:VCALENDAR";
    let body = file(&["DTSTART;TZID=Own:20260320T090000 SUMMARY:A"]).replace("END:VCALENDAR", &zone.replace(' ', "\n"));
    assert_eq!(listed(body), ["Fri 2026-03-20 14:00: A"]);
}

#[test]
fn a_fold_may_split_a_character_in_any_charset() {
    let body = file(&["DTSTART:20260315 DTEND:20260318 SUMMARY:休日"]);
    for encoding in [encoding_rs::UTF_8, GBK, SHIFT_JIS] {
        let mut bytes = encoding.encode(&body).0.into_owned();
        let inside = body.find('休').unwrap() + 1;
        bytes.splice(inside..inside, *b"\r\n ");
        let shown = text(&format!("text/plain; charset={}", encoding.name()), bytes);
        assert!(shown.ends_with("- Sun 2026-03-15 to Tue 2026-03-17, all day: 休日"), "{shown}");
    }
}

#[test]
fn a_charset_that_is_missing_or_wrongly_called_utf8_is_worked_out() {
    for (encoding, title) in
        [(GBK, "国庆节放假，第一天"), (SHIFT_JIS, "燃えるごみの日"), (encoding_rs::WINDOWS_1252, "Müllabfuhr")]
    {
        let body = file(&[&format!("DTSTART:20260317 SUMMARY:{title}")]);
        for content_type in ["text/calendar", "text/calendar; charset=utf-8"] {
            let shown = text(content_type, encoding.encode(&body).0);
            assert!(shown.ends_with(title), "{shown}");
        }
    }
    let mut damaged = file(&["DTSTART:20260317 SUMMARY:燃えるごみの日?"]).into_bytes();
    damaged.iter_mut().filter(|byte| **byte == b'?').for_each(|byte| *byte = 0xff);
    assert!(listed(damaged)[0].ends_with("燃えるごみの日\u{fffd}"));
}

#[test]
fn quoted_printable_is_read_in_its_own_charset() {
    let event = "SUMMARY;CHARSET=Shift-JIS;ENCODING=QUOTED-PRINTABLE:=8Bx= =93=FA_5% UID:a= DTSTART:20260317";
    assert_eq!(listed(file(&[event])), ["Tue 2026-03-17, all day: 休日 5%"]);
}

#[test]
fn what_is_left_out_is_said() {
    let daily = "DTSTART;TZID=Nowhere:20200101T090000 RRULE:FREQ=DAILY";
    let shown = text("text/calendar", file(&[daily, "DTSTART:20200101T090000 RRULE:FREQ=HOURLY SUMMARY:Bell"]));
    assert_eq!(shown.matches("its zone is unknown").count(), 200);
    assert!(shown.contains("Only the first 200") && shown.ends_with("could not be read: Bell.]"));
}

#[test]
fn outlook_moves_an_all_day_repeat_by_its_own_midnight() {
    let body = file(&[
        "UID:a DTSTART;VALUE=DATE:20260319 RRULE:FREQ=WEEKLY;COUNT=2 SUMMARY:Bins",
        "UID:a RECURRENCE-ID;TZID=GMT_Standard_Time:20260326T000000 DTSTART;VALUE=DATE:20260327 SUMMARY:Late",
    ]);
    assert_eq!(listed(body), ["Thu 2026-03-19, all day: Bins", "Fri 2026-03-27, all day: Late"]);
}
