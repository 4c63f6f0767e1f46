//! What watchers say, and what they write.

use aibox::schedule::{Ending, MemoError, Outcome, Status, limits};
use serde_json::{Value, json};

use crate::rig::{DAY, HOUR, MINUTE, OWNER, Rig, cause, report};

fn watcher(mut fields: Value) -> Value {
    (fields["title"], fields["command"], fields["repeat"]) = (json!("w"), json!("probe"), json!("every 1m"));
    fields
}

/// Runs the check that is due after `seconds`, and gives what is said. An output of `!` is a failure.
fn check(rig: &mut Rig, seconds: i64, output: &str) -> String {
    let [claim] = &rig.step(seconds)[..] else { panic!("not one check") };
    let output = if output == "!" { Err("exit 1".into()) } else { Ok(output.into()) };
    rig.memos.finish(claim, Outcome::Check { output, follow_up: None }, rig.now).unwrap();
    rig.texts().concat()
}

fn expect(fields: Value, checks: &[(&str, &str)]) {
    let mut rig = Rig::new();
    rig.add(watcher(fields));
    for (output, said) in checks {
        assert_eq!(check(&mut rig, MINUTE, output), *said, "{output}");
        rig.restart();
    }
}

#[test]
fn a_change_is_told_even_across_a_broken_check() {
    let long = "x".repeat(400);
    expect(json!({}), &[(&long, ""), (&format!("{long}y"), "w: changed, past its first 300 characters")]);
    expect(
        json!({"json_path": "$.tags[0].name"}),
        &[
            (r#"{"tags": [{"name": "v1"}], "at": 1}"#, ""),
            (r#"{"tags": [{"name": "v1"}], "at": 2}"#, ""),
            ("<html>", "w: the check failed: the output is not JSON"),
            ("{}", ""),
            (r#"{"tags": [{"name": "v2"}]}"#, "w: changed from “v1” to “v2”"),
        ],
    );
}

#[test]
fn a_threshold_is_told_on_crossing_and_on_recovery() {
    expect(
        json!({"regex": "temp=(\\S+)", "condition": "above 70"}),
        &[
            ("cpu0 temp=70'C", ""),
            ("cpu0 temp=70,5'C", "w: now above 70: 70,5'C"),
            ("cpu0 temp=80'C", ""),
            ("!", "w: the check failed: exit 1"),
            ("!", ""),
            ("cpu0 temp=81'C", "w: the check works again"),
            ("cpu0 temp=-90'C", "w: no longer above 70: -90'C"),
            ("cpu0 temp=n/a", "w: the check failed: no number in “n/a”"),
        ],
    );
    expect(json!({"condition": "<1000"}), &[("$1,299.00", ""), ("$999.00", "w: now below 1000: $999.00")]);
}

#[test]
fn a_match_is_told_when_it_comes_and_goes() {
    let checks = [("up", "w: now matches ^up: up"), ("up 2", ""), ("down", "w: no longer matches ^up: down")];
    expect(json!({"condition": "matches ^up"}), &checks);
    expect(json!({"regex": "(\\d+) left", "condition": "matches"}), &[("none", ""), ("3 left", "w: now matches: 3")]);
}

#[test]
fn quiet_checks_write_nothing_for_six_hours() {
    let mut rig = Rig::new();
    let id = rig.add(watcher(json!({"condition": "above 1000"})));
    let file = rig.file();
    for minute in 0..360 {
        assert_eq!(check(&mut rig, if minute == 0 { 0 } else { MINUTE }, &minute.to_string()), "");
        assert_eq!(rig.sleep(1), Some(MINUTE));
    }
    assert!(rig.file() == file);
    assert_eq!(rig.get(&id).next_times()[0], "2027-01-02T19:20:30+01:00");
    check(&mut rig, MINUTE, "1");
    let history = rig.memos.history(OWNER, &id).unwrap();
    assert_eq!(
        history.iter().map(|run| (run.status, run.is_late())).collect::<Vec<_>>(),
        [(Status::NothingToSay, false)]
    );
}

#[test]
fn checks_follow_the_clock_either_way_and_stop_at_the_end() {
    let mut rig = Rig::new();
    rig.add(watcher(json!({"until": "2040-01-01"})));
    for step in [2 * HOUR, -HOUR, 900 * DAY] {
        check(&mut rig, step, "same");
        assert_eq!((rig.sleep(1), rig.step(0).len()), (Some(MINUTE), 0));
    }
    rig.step(-900 * DAY);
    check(&mut rig, MINUTE, "same");
    check(&mut rig, 5000 * DAY, "same");
    assert_eq!(rig.sleep(1), None);
}

#[test]
fn a_prompt_adds_to_the_news_or_withholds_it() {
    let mut rig = Rig::new();
    rig.add(watcher(json!({"prompt": "Is it worth a look?"})));
    check(&mut rig, 0, "a");
    for (output, ending, said) in [
        ("b", Ending::Said("Yes.".into()), "w: changed from “a” to “b”\nYes."),
        ("c", Ending::NothingToSay, ""),
        ("d", Ending::Failed("no model".into()), "w: changed from “c” to “d”\nIts prompt failed: no model"),
    ] {
        let claim = rig.step(MINUTE).remove(0);
        assert!(claim.alert(output).is_some());
        let outcome = Outcome::Check { output: Ok(output.into()), follow_up: Some(report(ending)) };
        rig.memos.finish(&claim, outcome, rig.now).unwrap();
        assert_eq!(rig.texts().concat(), said);
    }
    assert_eq!(rig.step(MINUTE)[0].alert("d"), None);
}

#[test]
fn another_command_starts_afresh() {
    let mut rig = Rig::new();
    let id = rig.add(watcher(json!({})));
    check(&mut rig, 0, "a");
    rig.update(&id, json!({"command": "other"})).unwrap();
    assert_eq!(rig.sleep(1), Some(MINUTE));
    assert_eq!(check(&mut rig, MINUTE, "b"), "");
}

#[test]
fn active_watchers_are_limited() {
    let rig = Rig::new();
    let ids: Vec<String> = (0..limits::WATCHERS).map(|_| rig.add(watcher(json!({})))).collect();
    assert!(matches!(rig.try_add(watcher(json!({}))), Err(MemoError::TooManyWatchers)));
    rig.memos.pause(OWNER, &ids[0], &cause("pause")).unwrap();
    rig.add(watcher(json!({})));
    assert!(matches!(rig.memos.resume(OWNER, &ids[0], &cause("resume"), rig.now), Err(MemoError::TooManyWatchers)));
}
