use std::fs;

use super::*;

fn add_job(chat: &Chat, more: &[&str]) -> String {
    text(
        &chat.memo(&[&["add", "briefing", "--at", "+1h", "--repeat", "daily", "--prompt", "Brief me"], more].concat())
            ["id"],
    )
    .to_owned()
}

#[test]
fn a_job_runs_afresh_sees_its_last_result_and_may_say_nothing() {
    let mut chat = Chat::new(vec![
        Step::text("ok"),
        Step::text("Sunny.").usage(90, 0, 10),
        Step::text("NOTHING_TO_SAY"),
        Step::text(""),
        Step::status(401, "no"),
    ]);
    chat.socket.say("a private matter").answer();
    let id = add_job(&chat, &[]);
    assert_eq!((&chat.run_memo(&id)["tokens"], chat.notification().as_str()), (&json!(100), "briefing: Sunny."));
    assert!(!chat.provider.last().raw.contains("private matter"));
    assert_eq!(chat.run_memo(&id)["status"], "nothing_to_say");
    has(chat.provider.last().last_user(), "Its last result: Sunny.");
    for cause in ["empty answer", "TEST_KEY"] {
        assert_eq!(chat.run_memo(&id)["status"], "failed");
        has(chat.notification(), cause);
    }
    has(chat.socket.command("/usage"), &format!("“briefing” ({id}): 3 calls"));
}

#[test]
fn a_job_cannot_make_memos_or_change_prompts_and_read_only_is_enforced() {
    let mut chat = Chat::new(vec![]);
    let id = add_job(&chat, &["--read-only"]);
    chat.provider.push(Step::calls(vec![
        ("memo", json!({"action": "add", "title": "more", "at": "+1m"})),
        ("update_soul", json!({"content": "x"})),
        ("write_file", json!({"path": "a", "content": ""})),
        ("memory", json!({"action": "save", "content": "x"})),
        ("run_command", json!({"command": "touch b"})),
    ]));
    chat.run_memo(&id);
    let expected =
        ["no tool called `memo`", "no tool called `update_soul`", "read-only", "read-only", "Read-only file system"];
    chat.provider.last().results().iter().zip(expected).for_each(|(result, cause)| has(result, cause));
    has(chat.notification(), "5 tool calls, 5 failed; nothing changed");
}

#[test]
fn a_job_is_approved_once_with_all_that_it_needs() {
    let mut chat = Chat::new(vec![]);
    let photos = chat.rig.folder.path().join("photos");
    fs::create_dir(&photos).unwrap();
    fs::write(photos.join("cat"), "").unwrap();
    fs::write(chat.rig.home.join("keys.env"), "NAS_TOKEN=nas-token-value").unwrap();
    let job = |needs: Value| json!({"action": "add", "title": "count", "at": "tomorrow 7am", "repeat": "daily", "prompt": "Count", "needs": needs});
    for (need, why) in [
        ("/no/such/folder", "no such file"),
        ("UNSET_TOKEN", "not set"),
        ("TEST_KEY", "own secrets"),
        ("tool:memo", "no tool"),
        ("no-such-program -x", "no program"),
    ] {
        has(chat.call("memo", job(json!([need]))), why);
    }
    let card = chat.attempt("memo", job(json!([photos, "secret:NAS_TOKEN"]))).card();
    assert_eq!((text(&card["risk"]), text(&card["summary"])), ("high", "Add the job “count”"));
    ["When: daily; next", "Prompt: Count", "granted reading /", "granted the secret NAS_TOKEN"]
        .iter()
        .for_each(|part| has(text(&card["details"]), part));
    chat.socket.decide(&card, true).answer();

    let (id, look) =
        (chat.memo(&["list"])[0]["id"].clone(), format!("ls {}; echo $NAS_TOKEN ${{#NAS_TOKEN}}", photos.display()));
    chat.provider.push(shell(&look));
    assert_eq!(
        (&chat.run_memo(text(&id))["status"], chat.result().as_str()),
        (&json!("succeeded"), "cat\n[secret] 15\n[exit code 0]")
    );
    has(chat.call("run_command", json!({"command": look})), "No such file or directory\n0\n");

    chat.call("memo", json!({"action": "update", "id": id, "tags": ["photos"]}));
    for (field, value) in [("prompt", "Something else"), ("title", "Another"), ("repeat", "every 10s")] {
        let card = chat.attempt("memo", json!({"action": "update", "id": id, field: value})).card();
        chat.socket.decide(&card, false);
    }
    chat.memo(&["delete", text(&id)]);
    assert_eq!(chat.socket.command("/grants"), "There are no grants.");
    chat.rig.run(&["undo"]).ok();
    has(chat.socket.command("/grants"), "the secret NAS_TOKEN");
}

#[test]
fn lacking_a_grant_a_job_fails_and_offers_it() {
    let provider =
        Provider::with(|request| if request.ends_with_result() { Step::text("All done!") } else { write("log", "") });
    let mut chat = Chat::with(provider, |rig| rig.write("log", "x".repeat(5000)));
    let id = add_job(&chat, &[]);
    assert_eq!(chat.run_memo(&id)["status"], "failed");
    let told = chat.notification();
    has(chat.socket.command(told.lines().last().unwrap()), "Granted: every write_file call");
    assert_eq!((&chat.run_memo(&id)["status"], chat.rig.read("log").unwrap().as_str()), (&json!("succeeded"), ""));
}

#[test]
fn jobs_run_side_by_side_up_to_a_limit_and_time_out() {
    let mut chat = Chat::with(Provider::with(|_| Step::stall()), |_| {});
    for number in 0..5 {
        chat.memo(&[
            "add",
            &format!("job {number}"),
            "--at",
            "now",
            "--prompt",
            "Wait",
            "--timeout",
            if number == 4 { "1" } else { "600" },
        ]);
    }
    chat.memo(&["add", "not held up", "--at", "now"]);
    assert_eq!(chat.notification(), "Reminder: not held up");
    wait_until("four ask", || chat.provider.count() >= 4);
    assert_eq!(chat.provider.count(), 4);
    (0..2).for_each(|_| _ = chat.socket.command("/help"));
    chat.crash();
    let told: String = (0..5).map(|_| chat.notification()).collect();
    assert_eq!((told.matches("aibox stopped during the run").count(), chat.provider.count()), (4, 5));
    has(told, "job 4 failed: it ran out of its 1 seconds");
}

#[test]
fn a_watcher_needs_no_model_until_it_speaks() {
    let mut chat = Chat::new(vec![Step::text("Open a window.")]);
    chat.rig.write("sensor", r#"{"temp": 20}"#);
    let watcher = [
        "add",
        "heat",
        "--at",
        "+1h",
        "--repeat",
        "every 1h",
        "--command",
        "echo 0% done >&2; cat sensor",
        "--json-path",
        "temp",
        "--condition",
        "above 30",
        "--prompt",
        "Advise",
    ];
    let id = text(&chat.memo(&watcher)["id"]).to_owned();

    assert_eq!((&chat.run_memo(&id)["status"], chat.provider.count()), (&json!("nothing_to_say"), 0));
    for (content, told) in [(r#"{"temp": 31}"#, "Open a window."), (r#"{"temp": 22}"#, "22"), ("broken", "JSON")] {
        chat.rig.write("sensor", content);
        chat.run_memo(&id);
        has(chat.notification(), told);
    }
    assert_eq!(chat.provider.count(), 1);
    has(chat.provider.last().last_user(), "31");
}

#[test]
fn a_granted_script_is_pinned() {
    let mut chat = Chat::new(vec![]);
    fs::write(chat.rig.home.join("keys.env"), "NAS_TOKEN=nas-token-value").unwrap();
    chat.rig.write("check.sh", "echo fine");
    let id = text(
        &chat.memo(&[
            "add",
            "nas",
            "--at",
            "+1h",
            "--repeat",
            "every 1h",
            "--command",
            "sh check.sh",
            "--need",
            "NAS_TOKEN",
        ])["id"],
    )
    .to_owned();
    has(chat.socket.command("/grants"), "exactly `sh check.sh`, while check.sh is unchanged, for “nas”");
    assert_ne!(chat.run_memo(&id)["status"], "failed");
    chat.rig.write("check.sh", "echo changed");
    assert_eq!(chat.run_memo(&id)["status"], "failed");
    let told = chat.notification();
    chat.socket.command(told.lines().last().unwrap());
    assert_ne!(chat.run_memo(&id)["status"], "failed");
}

#[test]
fn a_job_runs_no_command_once_its_pinned_script_has_changed() {
    let mut chat = Chat::new(vec![shell("cd tools && bash check")]);
    chat.rig.write("tools/check", "echo fine");
    let id = add_job(&chat, &["--need", "script:cd tools && bash check"]);
    chat.rig.write("tools/check", "touch ../ran");
    assert_eq!((&chat.run_memo(&id)["status"], chat.rig.read("ran")), (&json!("failed"), None));
    has(chat.notification(), "/grant");
}

#[test]
fn deleting_a_job_stops_its_run() {
    let sleep = unique_sleep();
    let chat = Chat::new(vec![shell(&sleep)]);
    let id = add_job(&chat, &[]);
    chat.memo(&["run", &id]);
    wait_until("it runs", || running(&sleep) == 1);
    chat.memo(&["delete", &id]);
    wait_until("it has stopped", || running(&sleep) == 0);
}

#[test]
fn a_watchers_prompt_is_not_run_again_after_a_crash() {
    let mut chat = Chat::new(vec![Step::stall()]);
    let id = chat.memo(&[
        "add",
        "cold",
        "--repeat",
        "every 1h",
        "--command",
        "echo −7 °C",
        "--condition",
        "below 0",
        "--prompt",
        "Act",
    ])["id"]
        .clone();
    wait_until("its prompt runs", || chat.provider.count() == 1);
    chat.crash();
    has(chat.notification(), "aibox stopped during the run");
    assert_eq!((&chat.run_memo(text(&id))["status"], chat.provider.count()), (&json!("nothing_to_say"), 1));
}
