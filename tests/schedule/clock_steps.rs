//! Time off, and clocks that are wrong.

use aibox::schedule::State;
use serde_json::json;

use crate::rig::{DAY, HOUR, Rig};

const TEA: [&str; 1] = ["Reminder: tea"];
const NOTHING: [&str; 0] = [];
const YEARS: i64 = 8 * 365 * DAY;

#[test]
fn ten_missed_repeats_give_one_notice() {
    let mut rig = Rig::new();
    rig.add(json!({"at": "+1h", "repeat": "daily"}));
    rig.step(10 * DAY);
    let [notice] = &rig.deliver()[..] else { panic!("not one notice") };
    assert_eq!(
        (&*notice.content.to_string(), notice.late),
        ("Reminder: tea\n(Late: missed 10 times since 2027-01-02 14:20.)", true)
    );
    assert_eq!(rig.hear(HOUR), TEA);
}

#[test]
fn a_gap_of_years_is_counted_or_capped() {
    let mut rig = Rig::new();
    rig.add(json!({"repeat": "* * * * *"}));
    rig.add(json!({"repeat": "every 1m"}));
    let texts = rig.hear(YEARS);
    assert!(texts[0].contains("at least 1000 times") && texts[1].contains("missed 4204800 times"), "{texts:?}");
    assert_eq!(rig.sleep(0), Some(30));
}

#[test]
fn booting_in_the_past_repeats_nothing() {
    for behind in [HOUR, 5 * DAY, 10 * DAY, 57 * 365 * DAY] {
        let mut rig = Rig::new();
        rig.add(json!({"at": "+1h", "repeat": "daily"}));
        rig.add(json!({"at": "+3h"}));
        assert_eq!(rig.hear(10 * DAY).len(), 2);
        assert_eq!(rig.hear(HOUR), TEA);
        rig.restart();
        assert_eq!(rig.hear(-behind), NOTHING);
        assert_eq!(rig.hear(behind), NOTHING);
        assert_eq!(rig.hear(DAY), TEA);
    }
}

#[test]
fn days_that_were_lived_through_stay_closed() {
    let mut rig = Rig::new();
    rig.add(json!({"repeat": "every 24h"}));
    (0..10).for_each(|_| assert_eq!(rig.hear(DAY), TEA));
    assert_eq!(rig.hear(-10 * DAY), NOTHING);
    (0..10).for_each(|_| assert_eq!(rig.hear(DAY), NOTHING));
    assert_eq!(rig.hear(DAY), TEA);
}

#[test]
fn a_clock_that_was_years_ahead_silences_no_repeat() {
    let mut rig = Rig::new();
    let id = rig.add(json!({"at": "+1h", "repeat": "daily", "until": "1 march"}));
    for _ in 0..3 {
        assert!(rig.hear(YEARS).len() <= 1);
        assert_eq!(rig.get(&id).state(), State::Done);
        rig.restart();
        assert_eq!((rig.hear(-YEARS), rig.sleep(0)), (vec![], Some(HOUR)));
        assert_eq!(rig.hear(HOUR), TEA);
        assert_eq!(rig.hear(23 * HOUR), NOTHING);
    }
}

#[test]
fn a_clock_that_is_wrong_again_and_again_loses_nothing() {
    let mut rig = Rig::new();
    rig.add(json!({"repeat": "every 24h"}));
    for years in (1..=20).chain((1..=20).rev()).chain([30]) {
        rig.hear(years * 365 * DAY);
        assert_eq!(rig.hear(-years * 365 * DAY), NOTHING);
        assert_eq!(rig.hear(DAY), TEA, "after {years} years");
    }
}

#[test]
fn what_fired_on_the_wrong_clock_does_not_fire_again() {
    let mut rig = Rig::new();
    rig.add(json!({"repeat": "every 24h"}));
    assert_eq!(rig.hear(5 * DAY).len(), 1);
    assert_eq!(rig.hear(DAY), TEA);
    assert_eq!(rig.hear(-6 * DAY), NOTHING);
    assert_eq!((0..7).map(|_| rig.hear(DAY).len()).collect::<Vec<_>>(), [1, 1, 1, 1, 0, 0, 1]);
}
