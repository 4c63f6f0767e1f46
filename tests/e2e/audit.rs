use std::fs;

use super::*;

#[test]
fn editing_reordering_or_removing_records_is_detected() {
    let rig = Rig::bare();
    (0..5).for_each(|number| _ = rig.exec(&format!("echo {number} {TOKEN}")).ok());
    has(rig.run(&["audit", "verify"]).ok(), "intact: 6 records");
    has(rig.run(&["audit", "--kind", "call", "--contains", "echo 3"]).ok(), "$ echo 3 [secret]");

    let path = rig.home.join("audit/000000000000.log");
    let whole = fs::read(&path).unwrap();
    let records: Vec<Vec<u8>> =
        whole.split(|&byte| byte == 0).filter(|frame| !frame.is_empty()).map(<[u8]>::to_vec).collect();
    type Tamper = fn(&mut Vec<Vec<u8>>);
    let tamperings: [(Tamper, u32); 6] = [
        (|records| records[2][30] ^= 1, 2),
        (|records| records.swap(3, 4), 3),
        (|records| drop(records.remove(1)), 1),
        (|records| drop(records.remove(0)), 0),
        (|records| records.truncate(5), 5),
        (|records| records.clear(), 0),
    ];
    for (tamper, first_bad) in tamperings {
        let mut records = records.clone();
        tamper(&mut records);
        fs::write(&path, records.join(&0)).unwrap();
        let ran = rig.run(&["audit", "verify"]);
        assert_eq!(ran.code, 1);
        has(ran.out, &format!("record {first_bad} "));
    }
}

#[test]
fn a_decision_is_anchored_at_once() {
    let mut chat = Chat::cautious(vec![write("x", ""), Step::stall()]);
    let (card, path) = (chat.socket.say("Go").card(), chat.rig.home.join("audit/000000000000.log"));
    let before = fs::read(&path).unwrap();
    chat.socket
        .send(json!({"type": "decide", "card": card["card"], "fingerprint": card["fingerprint"], "approve": true}));
    wait_until("the turn goes on", || chat.provider.count() == 2);
    drop(chat.daemon);
    fs::write(&path, before).unwrap();
    has(chat.rig.run(&["audit", "verify"]).out, "ends too soon");
}

#[test]
fn a_flood_is_counted_and_the_owner_told_once() {
    let mut chat = Chat::new(vec![]);
    (0..200).for_each(|number| has(chat.daemon.get(&format!("/?token=guess{number}"), ""), "401"));
    let escapes = (0..30).map(|number| ("read_file", json!({"path": format!("../{number}")})));
    chat.provider.push(Step::calls(escapes.collect()));
    let frames = chat.socket.say("Go");
    let told = [frames.text("info"), frames.text("notification")].concat();
    assert_eq!((told.matches("Several sign-ins").count(), told.matches("Several actions").count()), (1, 1));
    let logins = chat.rig.run(&["audit", "--kind", "login"]).ok();
    assert_eq!(logins.lines().count(), 4);
    has(logins, "197 more were counted");
}

#[test]
fn config_and_prompt_changes_are_recorded() {
    let mut chat = Chat::new(vec![]);
    chat.socket.say("hello").answer();
    chat.rig.set(json!({"approvals": "every_write"}));
    assert_eq!(chat.socket.command("/reload"), "Reloaded.");
    fs::write(chat.rig.home.join("prompts/99_SOUL.md"), "Be a pirate.").unwrap();
    chat.daemon.connect().say("hello").answer();
    ["config.json changed", "prompts changed"].iter().for_each(|part| has(chat.rig.audit(), part));

    fs::write(chat.rig.home.join("config.json"), "{\n\"aprovals\": 1}").unwrap();
    has(chat.socket.command("/reload"), "line 2, `aprovals`");
    chat.attempt("write_file", json!({"path": "x", "content": ""})).card();
}
