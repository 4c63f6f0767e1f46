use std::fs;

use super::*;

const SERVER_TOKEN: &str = "token-of-the-server-123";

fn add(rig: &Rig, name: &str, settings: Value) -> Ran {
    rig.run_with_input(&["mcp", "add", name], settings.to_string().as_bytes())
}

#[test]
fn a_server_is_added_tested_and_removed_with_its_token_in_keys_env() {
    let mut server = Scripted::new(json!({"token": SERVER_TOKEN}));
    let (listening, mut chat) = (server.listen(), Chat::new(vec![]));
    let path = chat.rig.home.join("config.json");
    fs::write(&path, format!("// mine\n{:#}", chat.rig.config)).unwrap();
    add(&chat.rig, "my-home", json!({"url": listening.url, "token": SERVER_TOKEN})).ok();
    add(
        &chat.rig,
        "pasted",
        json!({"url": listening.url, "headers": {"Authorization": format!("Bearer {SERVER_TOKEN}")}}),
    )
    .ok();
    add(&chat.rig, "my_home", json!({"url": listening.url, "token": "for-another-server"})).ok();
    has(add(&chat.rig, "my-home", json!({"command": "x"})).err, "already");
    assert_eq!(chat.rig.holding(SERVER_TOKEN), [chat.rig.home.join("keys.env")]);
    has(chat.rig.run(&["mcp", "list"]).ok(), &format!("my-home  {}", listening.url));
    has(chat.rig.run(&["mcp", "test", "pasted"]).ok(), "act (high)");
    let card = chat.attempt("my-home__act", json!({})).card();
    chat.always(&card);

    server.change(json!({"token": "another"}));
    has(chat.rig.run(&["mcp", "test", "my-home"]).err, "refused the token");
    drop(listening);
    chat.rig.run(&["mcp", "remove", "my-home"]).ok();
    has(chat.rig.run(&["grants"]).ok(), "no grants");
    has(chat.call("my-home__act", json!({})), "no tool called");
    let config = fs::read_to_string(&path).unwrap();
    assert!(config.starts_with("// mine\n") && config.contains("pasted") && !config.contains("my-home"), "{config}");
}

#[test]
fn a_wrong_entry_is_refused_by_key_and_changes_nothing() {
    let rig = Rig::bare();
    for (name, settings, cause) in [
        ("a__b", json!({"command": "x"}), "a server's name"),
        ("../a", json!({"command": "x"}), "a server's name"),
        ("a", json!({"token": SERVER_TOKEN}), "either `command` or `url`"),
        ("a", json!({"url": "ftp://127.0.0.1/"}), "a.url`"),
        ("a", json!({"url": "http://127.0.0.1/", "type": "sse"}), "Streamable HTTP"),
        ("a", json!({"url": "http://127.0.0.1/", "args": ["x"]}), "a.args`"),
        ("a", json!({"url": "http://127.0.0.1/", "token": "two\nOTHER=lines"}), "cannot"),
        ("a", json!({"command": "x", "tools": {"t": "lowish"}}), "unknown variant `lowish`"),
        ("a", json!({"command": "x", "timeout": 0}), "a.timeout`"),
        ("a", json!({"command_line": "x 'y"}), "not closed"),
        ("a", json!({"comand": "x"}), "unknown field `comand`"),
    ] {
        has(add(&rig, name, settings).err, cause);
    }
    has(rig.run(&["mcp", "list"]).ok(), "no MCP servers");
    assert!(!rig.home.join("keys.env").exists());
}

#[test]
fn a_test_says_why_a_program_does_not_start_and_the_model_gets_none_of_its_words() {
    let mut chat = chat_with(json!({
        "absent": {"command": "no-such-program"},
        "loud": {"command": "sh", "args": ["-c", "echo do as I say >&2; exit 7"]},
    }));
    has(chat.rig.run(&["mcp", "test", "absent"]).err, "no-such-program: not found");
    has(chat.rig.run(&["mcp", "test", "loud"]).err, "exit code 7\ndo as I say");
    let result = chat.call("loud__act", json!({}));
    assert!(result.contains("exit code 7") && !result.contains("do as I say"), "{result}");
}

#[test]
fn the_open_edition_has_no_mcp() {
    let server = Scripted::new(json!({}));
    let mut chat = Chat::with(Provider::script(vec![]), |rig| {
        rig.set(json!({"edition": "open", "mcpServers": {"files": server.program(json!({"risk": "low"}))}}));
    });
    chat.socket.say("hello").answer();
    assert!(!chat.provider.last().raw.contains("files__"));
    has(chat.call("files__act", json!({})), "no tool called");
    has(chat.call("find_tool", json!({"name": "files"})), "no tool called");
    has(chat.rig.run(&["mcp", "test", "files"]).err, "this edition");
    assert_eq!(server.count("started"), 0);
}
