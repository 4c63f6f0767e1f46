//! What the page asks of the box, where a browser would not get to try it.

use super::*;

fn upload(daemon: &Daemon, name: &str, headers: &str, body: &[u8]) -> String {
    daemon.http("POST", &format!("/api/file?token={TOKEN}&name={name}"), headers, body)
}

#[test]
fn an_upload_lands_in_the_inbox_whole_and_replaces_nothing() {
    let Chat { daemon, rig, .. } = &Chat::new(vec![]);
    let large: Vec<u8> = (0..3_000_000u32).map(|at| (at % 251) as u8).collect();
    for (name, stored) in [
        ("a.tar.gz", "a.tar.gz"),
        ("a.tar.gz", "a.tar-2.gz"),
        ("../../config.json", "config.json"),
        ("C:%5CUsers%5C%E7%85%A7%E7%89%87.jpg", "照片.jpg"),
        ("-rf%0A%E2%80%AEx", "rf__x"),
        ("..", "upload"),
    ] {
        has(upload(daemon, name, "", &large), &format!("\"inbox/{stored}\""));
        assert!(std::fs::read(rig.path(&format!("inbox/{stored}"))).unwrap() == large);
    }
}

#[test]
fn an_upload_past_the_limit_leaves_nothing() {
    let Chat { daemon, rig, .. } = &Chat::new(vec![]);
    let size = (25 << 20) + 1;
    has(upload(daemon, "big", &format!("Content-Length: {size}\r\n"), b""), "at most 25 MiB");
    let chunked = [format!("{size:x}\r\n").into_bytes(), vec![0; size]].concat();
    has(upload(daemon, "big", "Transfer-Encoding: chunked\r\n", &chunked), "at most 25 MiB");
    assert_eq!(files_in(&rig.path("")), [] as [std::path::PathBuf; 0]);
}

#[test]
fn files_outside_the_workspace_are_neither_listed_nor_sent() {
    let Chat { daemon, rig, .. } = &Chat::new(vec![]);
    std::os::unix::fs::symlink(&rig.home, rig.path("out")).unwrap();
    for folder in ["..", "out", rig.home.to_str().unwrap()] {
        has(text(&daemon.api(json!({"files": {"path": folder}}))["remark"]), "outside the workspace");
        has(daemon.get(&format!("/api/file?token={TOKEN}&path={folder}/config.json"), ""), "outside the workspace");
    }
}

#[test]
fn a_wrong_setting_changes_nothing() {
    let Chat { daemon, rig, .. } = &Chat::new(vec![]);
    let before = std::fs::read(rig.home.join("config.json")).unwrap();
    for (request, cause) in [
        (json!({"configure": {"timezone": "Mars/Base"}}), "is not a time zone"),
        (json!({"configure": {"network": {"allow": ["192.168.1.*"]}}}), "is not a host"),
        (json!({"configure": {"sandbox": {"secrets": ["UNSET"]}}}), "not set in keys.env"),
        (json!({"configure": {"sandbox": {"read": ["/no/such/folder"]}}}), "no such file or folder"),
        (json!({"configure": {"auth": {"token": "x"}}}), "only in config.json"),
        (json!({"save_secret": {"name": "A", "value": "x\nAIBOX_TOKEN=y"}}), "one line"),
        (json!({"save_secret": {"name": "AIBOX_TOKEN", "value": "x"}}), "AIBOX_"),
        (json!({"save_secret": {"name": "TEST_KEY", "value": "x"}}), "overrides keys.env"),
        (json!({"save_prompt": {"name": "../config.json", "content": "", "was": ""}}), "no such prompt"),
    ] {
        has(text(&daemon.api(request)["remark"]), cause);
    }
    assert!(std::fs::read(rig.home.join("config.json")).unwrap() == before && !rig.home.join("keys.env").exists());
}

#[test]
fn a_model_is_saved_only_once_it_has_answered_and_gets_no_other_servers_key() {
    let Chat { daemon, rig, .. } = &Chat::new(vec![]);
    let other = Provider::script(vec![Step::status(400, "tools param requires --jinja flag"), Step::text("Hello")]);
    let save = json!({"save_model": {"name": "main", "api_url": other.url(), "model": "other"}});
    has(text(&daemon.api(save.clone())["remark"]), "Start llama-server with --jinja");
    assert!(rig.holding(&other.url()).iter().all(|path| !path.ends_with("config.json")));
    assert_eq!(daemon.api(save)["json"], "Hello");
    daemon.connect().say("Hi").answer();
    assert_eq!(other.requests().iter().map(|seen| seen.key()).collect::<Vec<_>>(), [None; 3]);
}

#[test]
fn a_models_key_is_not_given_to_commands_even_if_granted() {
    let chat = Chat::with(Provider::script(vec![]), |rig| _ = rig.set(json!({"sandbox": {"secrets": ["TEST_KEY"]}})));
    assert_eq!(chat.rig.exec("echo ${#TEST_KEY}").ok(), "0\n");
    has(chat.daemon.api(json!("settings"))["json"]["warnings"].to_string(), "`TEST_KEY` is not granted");
}

#[test]
fn a_long_past_comes_in_pages_that_add_up() {
    let mut chat = Chat::new(vec![]);
    (0..150).for_each(|number| _ = chat.socket.say(&format!("message {number}")).answer());
    let mut page = chat.daemon.join(&chat.socket.conversation).until(&["history"]).last().clone();
    let mut said = Vec::new();
    loop {
        let users = page["entries"].as_array().unwrap().iter().filter(|entry| entry["role"] == "user");
        said.splice(..0, users.map(|entry| text(&entry["text"]).to_owned()));
        if page["earlier"] == 0 {
            break;
        }
        let earlier = json!({"earlier": {"conversation": chat.socket.conversation, "before": page["earlier"]}});
        page = chat.daemon.api(earlier)["json"].take();
    }
    assert_eq!(said, (0..150).map(|number| format!("message {number}")).collect::<Vec<_>>());
}

#[test]
fn an_answer_larger_than_a_page_comes_back_whole() {
    let answer = "word ".repeat(80_000);
    let mut chat = Chat::new(vec![Step::text(&answer)]);
    chat.socket.say("Write").answer();
    has(chat.daemon.join(&chat.socket.conversation).history(), &answer);
}

#[test]
fn a_deleted_conversation_leaves_no_title() {
    let mut chat = Chat::new(vec![]);
    chat.socket.say("Hello").answer();
    let conversation = chat.socket.conversation.clone();
    chat.daemon.api(json!({"rename": {"conversation": conversation, "title": "Gifts"}}));
    has(chat.socket.command("/list"), "Gifts");
    chat.daemon.api(json!({"delete_conversation": {"conversation": conversation}}));
    chat.socket.until(&["dialogue_reset"]);
    assert_eq!(chat.daemon.api(json!({"find_conversations": {"query": "Gifts"}}))["json"], json!([]));
    has(text(&chat.daemon.api(json!({"export": {"conversation": conversation}}))["remark"]), "no such conversation");
}

#[test]
fn a_late_interrupt_does_not_end_another_turn() {
    let mut chat = Chat::new(vec![Step::text("First"), Step::text_then_stall("Second")]);
    for id in ["one", "two"] {
        chat.socket.send(json!({"type": "message", "content": id, "id": id}));
    }
    chat.socket.rest().answer();
    chat.socket.until(&["chunk"]);
    chat.socket.send(json!({"type": "interrupt", "id": "one"}));
    chat.socket.until(&["interrupt_ack"]);
    assert_eq!(chat.daemon.join(&chat.socket.conversation).until(&["history"]).last()["running"], true);
    chat.socket.send(json!({"type": "interrupt", "id": "two"}));
    chat.socket.rest().error("interrupted");
}
