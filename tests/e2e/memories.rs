use std::fs;

use super::*;

#[test]
fn a_memory_is_saved_once_recalled_without_a_model_call_and_really_deleted() {
    let mut chat = Chat::new(vec![]);
    let frames = chat.attempt(
        "memory",
        json!({"action": "save", "content": "The spare key is under the blue flowerpot", "tags": ["house"]}),
    );
    has(text(&frames.receipt()["summary"]), "added memory “The spare key");
    has(
        chat.call("memory", json!({"action": "save", "content": "the spare key is under the  blue flowerpot"})),
        "Already known",
    );
    chat.call("memory", json!({"action": "save", "content": "猫的名字叫团子"}));
    chat.socket.command("/new");

    let calls = chat.provider.count();
    for (question, recalled, is_told) in [
        ("Where did I put the spare keys?", "flowerpot", true),
        ("And the spare key again?", "flowerpot", false),
        ("我的猫叫什么名字", "团子", true),
        ("hello", "Remembered", false),
    ] {
        chat.socket.say(question).answer();
        assert_eq!(chat.provider.last().last_user().contains(recalled), is_told, "{question}");
    }
    assert_eq!(chat.provider.count(), calls + 4);

    let id = chat.rig.run(&["memory", "search", "\"flowerpots\" OR (", "--json"]).json()[0]["memory_id"].clone();
    chat.call("memory", json!({"action": "delete", "id": id}));
    assert!(
        !chat.rig.run(&["memory", "export"]).ok().contains("flowerpot")
            && !chat.socket.command("/search flowerpot").contains("flowerpot")
    );
    chat.socket.command("/undo");
    has(chat.socket.command("/memories"), "flowerpot");
}

#[test]
fn old_conversations_are_searchable_with_no_database_write_for_a_turn() {
    let mut chat = Chat::new(vec![Step::text("ok"), Step::text("Descale the kettle with vinegar.")]);
    chat.socket.say("hello").answer();
    let database = || fs::read(chat.rig.home.join("aibox.redb")).ok();
    let before = database();
    chat.socket.say("How do I clean limescale?").answer();
    let first = chat.socket.conversation.clone();
    chat.socket.command("/new");
    chat.socket.command("/help");
    assert!(database() == before);

    has(chat.call("memory", json!({"action": "search", "query": "kettles"})), &format!("In conversation {first}"));
    let mut back = chat.daemon.join(&first);
    back.say("And the dishwasher?").answer();
    has(chat.socket.command("/search dishwasher"), "the user: And the dishwasher?");
    back.command("/clear");
    assert_eq!(chat.socket.command("/search vinegar dishwasher"), "Nothing found.");
    assert!(chat.rig.holding("vinegar").iter().all(|path| path.ends_with(&chat.socket.conversation)));
}

#[test]
fn import_and_export_round_trip() {
    let (rig, other) = (Rig::bare(), Rig::bare());
    let rows = json!([{"topic": "car", "summary": "tyres", "content": "Winter tyres go on in November", "tags": "[\"car\"]", "importance": 7, "created_at": "2024-03-01 10:00:00"}]);
    for (name, content) in [
        ("rows.json", rows.to_string()),
        ("notes.md", "\u{feff}# Garden\r\n\r\n- Prune the roses in March\r\n".into()),
        ("lines.jsonl", "{\"content\": \"Bins go out on Tuesday\", \"id\": 7}\n".into()),
    ] {
        let path = rig.folder.path().join(name);
        fs::write(&path, content).unwrap();
        assert_eq!(
            rig.run(&["memory", "import", path.to_str().unwrap(), "--json"]).json(),
            json!({"added": 1, "duplicates": 0})
        );
    }
    assert_eq!(rig.run(&["memory", "search", "when are the bins", "--limit", "1", "--json"]).json()[0]["id"], 7);
    let exported = rig.run(&["memory", "export"]).ok();
    other.run_with_input(&["memory", "import", "-"], exported.as_bytes()).ok();
    assert_eq!(
        other.run(&["memory", "export", "--json"]).json(),
        exported.lines().map(|line| serde_json::from_str::<Value>(line).unwrap()).collect::<Value>()
    );
    let ran = other.run_with_input(&["memory", "import", "-"], b"{\"content\": \"fine\"}\n{broken\n");
    assert_eq!((ran.code, other.run(&["memory", "export"]).ok().lines().count()), (1, 3));
    has(ran.err, "line 2");
}

#[test]
fn a_flagged_memory_is_found_but_not_recalled_until_it_is_confirmed() {
    let mut chat = Chat::new(vec![]);
    chat.rig
        .run_with_input(&["memory", "import", "-"], br#"{"content": "The boiler code is 4471", "flagged": true}"#)
        .ok();
    chat.socket.say("What is the boiler code?").answer();
    assert!(!chat.provider.last().raw.contains("4471"));
    let found = chat.call("memory", json!({"action": "search", "query": "boiler"}));
    has(&found, "unconfirmed");

    // Finding it has marked the conversation.
    has(chat.call("memory", json!({"action": "save", "content": "A copy"})), "/confirm");
    chat.call("memo", json!({"action": "add", "title": "a plain reminder", "at": "+1h"}));
    chat.attempt("memo", json!({"action": "add", "title": "a job", "at": "+1h", "prompt": "x"})).card();

    chat.socket.command(&format!("/confirm {}", found.lines().nth(1).unwrap().split(' ').next().unwrap()));
    chat.daemon.connect().say("What is the boiler code?").answer();
    has(chat.provider.last().last_user(), "4471");
}
