//! An owner's operations, undo and the outbox.

use aibox::schedule::{Filter, MemoError, State, limits, new_id};
use serde_json::json;

use crate::rig::{DAY, HOUR, MINUTE, OWNER, Rig, cause, draft};

const TEA: [&str; 1] = ["Reminder: tea"];
const NOTHING: [&str; 0] = [];

#[test]
fn nothing_but_a_stored_memo_creates_the_database() {
    let mut rig = Rig::new();
    assert_eq!((rig.restart(), rig.sleep(4), rig.hear(0)), (0, None, vec![]));
    assert_eq!(rig.memos.list(OWNER, &Filter::default()).unwrap().total, 0);
    assert!(rig.memos.delete(OWNER, "id", &cause("delete")).is_err() && rig.try_add(json!({"at": "never"})).is_err());
    assert!(!rig.database.exists());
}

#[test]
fn owners_see_only_their_own() {
    let mut rig = Rig::new();
    let id = rig.add(json!({"at": "now"}));
    assert_eq!(rig.memos.claim_due(rig.now, 0).unwrap().notified, [OWNER]);
    let memos = &rig.memos;
    for refusal in [memos.get("guest", &id), memos.delete("guest", &id, &cause("x")), memos.run_now("guest", &id)] {
        assert!(matches!(refusal, Err(MemoError::NotFound(_))));
    }
    let taken = memos.add("guest", &id, &draft(json!({})), &cause("x"), rig.now, &rig.zone);
    assert!(matches!(taken, Err(MemoError::Taken(_))) && memos.history("guest", &id).is_err());
    assert_eq!(memos.list("guest", &Filter::default()).unwrap().total, 0);
    assert_eq!((memos.pending("guest", 0, 9).unwrap(), memos.acknowledge("guest", &[1]).unwrap()), (vec![], 0));
    rig.restart();
    assert_eq!(rig.hear(HOUR), TEA);
}

#[test]
fn lists_are_filtered_sorted_and_paged() {
    let rig = Rig::new();
    rig.add(json!({"title": "note", "details": "Green Paint", "tags": ["Home"]}));
    rig.add(json!({"title": "later", "at": "+2h", "tags": ["home"]}));
    rig.add(json!({"title": "sooner", "at": "+1h"}));
    rig.memos.complete(OWNER, &rig.add(json!({"title": "over", "at": "+1m"})), &cause("done")).unwrap();
    for (filter, total, titles) in [
        (json!({}), 4, "sooner later note over"),
        (json!({"offset": 1, "limit": 2}), 4, "later note"),
        (json!({"tag": "HOME"}), 2, "later note"),
        (json!({"state": "done"}), 1, "over"),
        (json!({"kind": "reminder", "state": "active"}), 2, "sooner later"),
        (json!({"text": "paint green"}), 1, "note"),
    ] {
        let listing = rig.memos.list(OWNER, &serde_json::from_value(filter).unwrap()).unwrap();
        let found: Vec<&str> = listing.memos.iter().map(|memo| memo.spec.title.as_str()).collect();
        assert_eq!((listing.total, found.join(" ").as_str()), (total, titles));
    }
}

#[test]
fn an_update_changes_only_what_it_names() {
    let mut rig = Rig::new();
    let id = rig.add(json!({"at": "+1h", "details": "green"}));
    assert_eq!(rig.hear(HOUR), ["Reminder: tea\ngreen"]);
    assert_eq!(rig.update(&id, json!({"details": "none", "at": ""})).unwrap().state(), State::Done);
    assert_eq!(rig.hear(3 * DAY), NOTHING);
    assert_eq!(rig.update(&id, json!({"repeat": "daily"})).unwrap().next_times()[0], "2027-01-06T14:20:30+01:00");
    assert_eq!(rig.hear(DAY), TEA);
    assert!(rig.update(&id, json!({"repeat": "none"})).unwrap_err().to_string().contains("never fire"));
    assert_eq!(rig.update(&id, json!({"at": "none"})).unwrap().timing().to_string(), "no time");
    assert_eq!(rig.sleep(4), None);
}

#[test]
fn a_pause_skips_repeats_and_keeps_a_single_time() {
    let mut rig = Rig::new();
    let ids = [rig.add(json!({"at": "+1h", "repeat": "daily"})), rig.add(json!({"title": "once", "at": "+1h"}))];
    ids.iter().for_each(|id| drop(rig.memos.pause(OWNER, id, &cause("pause")).unwrap()));
    assert_eq!((rig.hear(3 * DAY), rig.sleep(4)), (vec![], None));
    rig.memos.run_now(OWNER, &ids[0]).unwrap();
    assert_eq!((rig.hear(0), rig.get(&ids[0]).state()), (vec![TEA[0].into()], State::Paused));
    ids.iter().for_each(|id| drop(rig.memos.resume(OWNER, id, &cause("resume"), rig.now).unwrap()));
    assert_eq!(rig.hear(0), ["Reminder: once\n(Late: this was due 2027-01-02 14:20.)"]);
    assert_eq!(rig.hear(HOUR), TEA);
}

#[test]
fn a_snooze_fires_once_and_shifts_no_repeat() {
    let mut rig = Rig::new();
    let snooze = |rig: &Rig, id: &str, until| rig.memos.snooze(OWNER, id, until, &cause("snooze"), rig.now, &rig.zone);
    let once = rig.add(json!({"at": "now"}));
    assert_eq!(rig.hear(0), TEA);
    snooze(&rig, &once, "10m").unwrap();
    assert_eq!((rig.hear(10 * MINUTE), rig.sleep(4)), (vec![TEA[0].into()], None));

    let hourly = rig.add(json!({"repeat": "hourly"}));
    snooze(&rig, &hourly, "+150m").unwrap();
    assert_eq!(rig.hear(2 * HOUR), NOTHING);
    assert_eq!((rig.hear(30 * MINUTE), rig.sleep(4)), (vec![TEA[0].into()], Some(30 * MINUTE)));
    snooze(&rig, &hourly, "tomorrow").unwrap();
    assert!(rig.revert(&rig.last_edit()));
    assert_eq!(rig.sleep(4), Some(30 * MINUTE));
}

#[test]
fn undo_minds_later_changes_but_not_firing() {
    let mut rig = Rig::new();
    let id = rig.add(json!({"repeat": "hourly"}));
    let added = rig.last_edit();
    rig.update(&id, json!({"title": "coffee"})).unwrap();
    let renamed = rig.last_edit();
    assert_eq!(rig.hear(HOUR), ["Reminder: coffee"]);
    assert!(!rig.revert(&added) && rig.revert(&renamed));
    assert_eq!((rig.last_edit().cause, rig.last_edit().after), (cause("undo"), renamed.before.clone()));
    let file = rig.file();
    assert!(rig.revert(&renamed) && rig.file() == file);
    assert_eq!(rig.hear(0), NOTHING);
    assert!(rig.revert(&added));
    assert_eq!(rig.sleep(4), None);
}

#[test]
fn undo_never_fires_an_instant_again_and_loses_none() {
    let mut rig = Rig::new();
    let id = rig.add(json!({"at": "+1h"}));
    rig.update(&id, json!({"at": "friday"})).unwrap();
    assert!(rig.revert(&rig.last_edit()));
    rig.memos.delete(OWNER, &id, &cause("delete")).unwrap();
    let deleted = rig.last_edit();
    assert_eq!(rig.hear(HOUR), NOTHING);
    assert!(rig.revert(&deleted));
    assert_eq!(rig.hear(0), TEA);

    rig.memos.delete(OWNER, &id, &cause("delete")).unwrap();
    assert!(rig.revert(&deleted));
    rig.update(&id, json!({"at": "+1h"})).unwrap();
    assert!(rig.revert(&rig.last_edit()));
    assert_eq!(rig.hear(DAY), NOTHING);
}

#[test]
fn a_chatty_memo_displaces_only_itself_and_says_so() {
    let mut rig = Rig::new();
    rig.add(json!({"title": "passport", "at": "now"}));
    let id = rig.add(json!({"repeat": "every 1m"}));
    (0..60).for_each(|_| drop(rig.step(MINUTE)));
    let page = rig.memos.pending(OWNER, 0, 2).unwrap();
    assert_eq!(page[0].content.to_string(), "Reminder: passport");
    assert_eq!(
        page[1].content.to_string(),
        "Reminder: tea\n(Not read in time, and dropped: 40 earlier notifications of this memo.)"
    );
    assert_eq!(rig.memos.pending(OWNER, page[1].id, 100).unwrap().len(), limits::WAITING_PER_MEMO - 1);
    assert_eq!(rig.memos.history(OWNER, &id).unwrap().len() as u64, limits::RUNS);

    rig.deliver();
    rig.step(MINUTE);
    assert_eq!(rig.memos.acknowledge(OWNER, &[page[0].id]).unwrap(), 0, "ids are not used again");
}

#[test]
fn a_crowd_of_reminders_is_delivered_in_batches() {
    let mut rig = Rig::new();
    let mut ids: Vec<String> = (0..300).map(|_| new_id()).collect();
    for id in &ids {
        rig.memos.add(OWNER, id, &draft(json!({"at": "+1h"})), &cause("add"), rig.now, &rig.zone).unwrap();
    }
    assert_eq!(rig.sleep(0), Some(HOUR));
    rig.step(HOUR);
    assert_eq!(rig.sleep(0), Some(0));
    rig.step(0);
    ids.sort();
    let delivered = [rig.deliver(), rig.deliver()].concat();
    assert_eq!((delivered.into_iter().map(|it| it.memo).collect::<Vec<_>>(), rig.sleep(0)), (ids, None));
}

/// A claim is the only way from the scheduler to a model.
#[test]
fn thirty_idle_days_claim_nothing() {
    let mut rig = Rig::new();
    rig.add(json!({}));
    rig.add(json!({"at": "+1h", "repeat": "daily"}));
    rig.add(json!({"at": "in 40 days", "prompt": "Later"}));
    for _ in 0..30 {
        let wait = rig.sleep(4).unwrap();
        assert_eq!((rig.step(wait).len(), rig.deliver().len()), (0, 1));
    }
}
