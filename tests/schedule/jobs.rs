//! Claims, outcomes and crashes.

use aibox::schedule::{Ending, Failure, Status};
use serde_json::json;

use crate::rig::{HOUR, OWNER, Rig, cause};

fn hourly(rig: &Rig) -> String {
    rig.add(json!({"title": "news", "prompt": "Read the news", "repeat": "hourly"}))
}

#[test]
fn outcomes_are_recorded_and_a_failure_is_told_once() {
    let mut rig = Rig::new();
    let id = hourly(&rig);
    let failed = |cause: &str| Ending::Failed(cause.into());
    for (ending, status, told) in [
        (Ending::Said("All calm.".into()), Status::Succeeded, Some("news: All calm.")),
        (failed("no route"), Status::Failed, Some("news failed: no route")),
        (failed("no route"), Status::Failed, None),
        (Ending::Said(" \n".into()), Status::Failed, Some("news failed: the answer was empty")),
        (failed("no route"), Status::Failed, Some("news failed: no route")),
        (Ending::NothingToSay, Status::NothingToSay, None),
        (failed("no route"), Status::Failed, Some("news failed: no route")),
    ] {
        let claim = rig.step(HOUR).remove(0);
        assert_eq!(rig.end(&claim, ending.clone()), told.is_some());
        assert!(!rig.end(&claim, ending), "a claim ends once");
        let run = rig.memos.history(OWNER, &id).unwrap().remove(0);
        assert_eq!((run.status, run.tokens, run.cost), (status, 120, Some(0.25)));
        assert_eq!(rig.texts(), Vec::from_iter(told));
        assert_eq!(rig.restart(), 0);
    }
    rig.memos.run_now(OWNER, &id).unwrap();
    let claim = rig.step(0).remove(0);
    assert_eq!(claim.memo.last_result(), Some("All calm."));
    assert!(rig.end(&claim, failed("no route")), "whoever asks for a run hears how it went");
    assert_eq!(rig.sleep(1), Some(HOUR));
}

#[test]
fn a_lacking_grant_is_offered() {
    let mut rig = Rig::new();
    hourly(&rig);
    let claim = rig.step(HOUR).remove(0);
    rig.end(&claim, Ending::Failed(Failure { cause: "not granted".into(), lacked: vec!["host:nas".into()] }));
    assert_eq!(rig.deliver()[0].offer, ["host:nas"]);
}

#[test]
fn jobs_wait_for_a_slot_without_spinning_or_blocking_reminders() {
    let mut rig = Rig::new();
    (0..5).for_each(|_| drop(hourly(&rig)));
    rig.add(json!({"at": "+90m"}));
    let mut claims = rig.step(HOUR);
    assert_eq!((claims.len(), rig.sleep(0), rig.sleep(1)), (4, Some(HOUR / 2), Some(0)));
    let claimed = rig.memos.claim_due(rig.memos.next_due(0).unwrap().unwrap(), 0).unwrap();
    assert_eq!((claimed.claims.len(), rig.texts()), (0, vec!["Reminder: tea".into()]));

    claims.extend(rig.step(2 * HOUR));
    assert_eq!((claims.len(), rig.sleep(4)), (5, None), "a running memo is not due");
    rig.end(&claims[0], Ending::NothingToSay);
    drop(claims.remove(1));
    assert_eq!(rig.step(0).iter().map(|claim| claim.run.covers).collect::<Vec<_>>(), [2, 2]);
}

#[test]
fn a_run_cut_by_a_crash_fails_and_is_not_run_again() {
    let mut rig = Rig::new();
    let id = hourly(&rig);
    assert_eq!(rig.step(HOUR).len(), 1);
    assert_eq!((rig.restart(), rig.restart()), (1, 0));
    assert!(rig.hear(0)[0].starts_with("news failed: aibox stopped during the run"));
    assert_eq!(
        rig.memos.history(OWNER, &id).unwrap().iter().map(|run| run.status).collect::<Vec<_>>(),
        [Status::Failed]
    );
}

#[test]
fn a_job_deleted_while_it_runs_stays_deleted() {
    let mut rig = Rig::new();
    let id = hourly(&rig);
    let claim = rig.step(HOUR).remove(0);
    rig.memos.delete(OWNER, &id, &cause("delete")).unwrap();
    assert!(!rig.end(&claim, Ending::Said("late".into())));
    assert_eq!((rig.restart(), rig.sleep(4)), (0, None));
}
