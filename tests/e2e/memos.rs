use super::*;

#[test]
fn a_reminder_survives_a_kill_with_every_provider_down_and_nobody_connected() {
    let provider = Provider::with(|_| Step::status(503, "down"));
    let rig = Rig::new(&provider.url());
    let daemon = rig.serve();
    has(daemon.connect().command("/remind in 2 seconds take the pizza out"), "“take the pizza out”: once; next");
    drop(daemon);
    let daemon = rig.serve();
    wait_until("it has fired", || rig.run(&["memo", "list", "--json"]).json()[0]["state"] == "done");
    drop(daemon);

    // Neither a terminal nor a socket that never answers takes it out of the outbox.
    let daemon = rig.serve();
    rig.run(&["ask", "--timeout", "0.2", "hello"]);
    let asleep = Socket::open(&daemon.address, &format!("/ws?token={TOKEN}"), &[]).unwrap();
    drop(asleep);
    let (calls, mut socket) = (provider.count(), daemon.connect());
    let frame = socket.until(&["notification"]).last().clone();
    assert_eq!((text(&frame["content"]), &frame["late"]), ("Reminder: take the pizza out", &json!(false)));
    // Reading on answers the Ping. The second round trip follows that Pong.
    (0..2).for_each(|_| _ = socket.command("/help"));
    drop(daemon);
    let daemon = rig.serve();
    let mut socket = daemon.connect();
    socket.send(json!({"type": "ping"}));
    assert_eq!((socket.until(&["pong"]).0.len(), provider.count()), (1, calls));
}

#[test]
fn a_reply_can_refer_to_what_was_just_delivered() {
    let mut chat = Chat::new(vec![]);
    let id = chat.memo(&["add", "water the fern", "--at", "now"])["id"].clone();
    assert_eq!(chat.notification(), "Reminder: water the fern");
    (0..2).for_each(|_| _ = chat.socket.command("/help"));
    has(chat.call("memo", json!({"action": "snooze", "id": id, "at": "+1h"})), "snoozed until");
    has(chat.provider.last().last_user(), &format!("just sent this by memo {}: Reminder: water the fern", text(&id)));
    chat.socket.say("Thanks").answer();
    assert!(!chat.provider.last().last_user().contains("fern"));
}

#[test]
fn the_command_line_prints_the_next_times_in_the_configured_zone() {
    let mut rig = Rig::bare();
    rig.set(json!({"timezone": "Europe/Oslo"}));
    let added = rig
        .run(&["memo", "add", "pills", "--at", "2047-03-30 02:30", "--repeat", "daily", "--tag", "health", "--json"])
        .json();
    assert_eq!(
        added["next"].as_array().unwrap()[..3],
        ["2047-03-30T02:30:00+01:00", "2047-03-31T03:00:00+02:00", "2047-04-01T02:30:00+02:00"]
    );
    let id = text(&added["id"]);
    has(
        rig.run(&["memo", "edit", id, "--title", "vitamins", "--repeat", "none"]).ok(),
        "“vitamins”: once; next Saturday 2047-03-30 02:30 +01:00 (Europe/Oslo)",
    );
    has(rig.run(&["memo", "add", "a note"]).ok(), "no time");
    assert_eq!(rig.run(&["memo", "list", "--tag", "health", "--json"]).json().as_array().unwrap().len(), 1);
    for (action, state) in [("pause", "paused"), ("resume", "active"), ("done", "done")] {
        assert_eq!(rig.run(&["memo", action, id, "--json"]).json()["state"], state);
    }
    rig.run(&["memo", "delete", id]).ok();
    for (time, cause) in [("2020-01-01 10:00", "is past"), ("whenever", "cannot read the time")] {
        let ran = rig.run(&["memo", "add", "x", "--at", time]);
        assert_eq!(ran.code, 1);
        has(ran.err, cause);
    }
    assert_eq!(rig.run(&["memo", "list"]).ok().lines().count(), 1);
}

#[test]
fn a_reminder_takes_no_card_and_joins_receipts_and_undo() {
    let mut chat = Chat::new(vec![]);
    has(chat.call("memo", json!({"action": "add", "title": "tea", "time": "+1h"})), "unknown field `time`");
    let frames = chat.attempt("memo", json!({"action": "add", "title": "tea", "at": "+1h"}));
    has(text(&frames.receipt()["summary"]), "added memo “tea”");
    assert_eq!(frames.of("changed")[0]["entity"], "memo");
    has(chat.socket.command("/undo"), "deleted memo “tea”");
    assert_eq!(chat.socket.command("/memos"), "There are no memos.");
    chat.socket.command("/undo");
    has(chat.socket.command("/memos"), "“tea”: once");
}

#[test]
fn a_card_names_a_memo_by_its_title() {
    let mut chat = Chat::cautious(vec![]);
    let id = chat.memo(&["add", "renew the passport"])["id"].clone();
    assert_eq!(
        chat.attempt("memo", json!({"action": "delete", "id": id})).card()["summary"],
        "Delete the note “renew the passport”"
    );
}

#[test]
fn a_plan_rolls_back_its_memos_and_memories() {
    let mut chat = Chat::new(vec![]);
    let steps = json!([
        {"tool": "memo", "args": {"action": "add", "title": "tea", "at": "+1h"}},
        {"tool": "memory", "args": {"action": "save", "content": "likes tea"}},
        {"tool": "run_command", "args": {"command": "false"}},
    ]);
    let card = chat.attempt("propose_plan", json!({"steps": steps})).card();
    has(text(&chat.socket.decide(&card, true).receipt()["summary"]), "nothing changed");
    assert_eq!(
        [chat.socket.command("/memos"), chat.socket.command("/memories")],
        ["There are no memos.", "Nothing found."]
    );
}

#[test]
fn remind_takes_no_default_hour_beside_a_stray_one_and_stores_no_secret() {
    let mut chat = Chat::new(vec![]);
    for stray in ["tomorrow call dentist 3pm", "tomorrow 14h30 dentist"] {
        has(chat.socket.command(&format!("/remind {stray}")), "the time of day");
    }
    has(chat.socket.command("/remind tomorrow 8:00 the 14:30 train"), "08:00");
    chat.socket.command(&format!("/remind +1h rotate {KEY}"));
    chat.rig.run(&["memory", "save", KEY]).ok();
    assert!(chat.rig.holding(KEY).is_empty());
    let id = chat.memo(&["add", "once", "--at", "+1h"])["id"].clone();
    assert_eq!(chat.memo(&["snooze", text(&id)])["next"].as_array().unwrap().len(), 1);
}
