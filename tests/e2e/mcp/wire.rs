use super::super::sandbox::{MODES, rig_for};
use super::super::site::Site;
use super::*;

#[test]
fn each_way_of_greeting_ends_in_a_revision_that_works() {
    for (plan, revision) in [
        (json!({"revision": "2026-07-28"}), "2026-07-28"),
        (json!({"revision": "2026-07-28", "slow_start": 4}), "2026-07-28"),
        (json!({"revision": "2025-03-26"}), "2025-03-26"),
        (json!({"revision": "2024-11-05", "discover": "ignore"}), "2024-11-05"),
        (json!({"revision": "2024-11-05", "discover": "die"}), "2024-11-05"),
    ] {
        let server = Scripted::new(plan);
        let mut chat = trusting(&server);
        has(chat.call("s__act", json!({"a": 1})), r#"{"a": 1}"#);
        assert_eq!(chat.rig.run(&["mcp", "test", "s", "--json"]).json()["revision"], revision);
        let (log, is_current) = (server.log(), revision == "2026-07-28");
        let call = log.iter().find(|message| message["method"] == "tools/call").unwrap();
        assert_eq!(call["params"]["_meta"]["io.modelcontextprotocol/protocolVersion"] == revision, is_current);
        assert_eq!(server.count("notifications/initialized"), usize::from(!is_current));
        assert!(log.iter().any(|message| message["id"] == "are-you-there" && message["result"] == json!({})));
    }
    let server = Scripted::new(json!({"revision": "2099-01-01"}));
    has(trusting(&server).call("s__act", json!({})), "a revision of MCP that aibox does not know");
}

#[test]
fn what_a_server_wrote_is_outside_content_and_bounded() {
    let server = Scripted::new(json!({}));
    let mut chat = trusting(&server);
    for (tool, arguments) in [
        ("find_tool", json!({"name": "s__*"})),
        ("find_tool", json!({"name": "s__act"})),
        ("s__act", json!({})),
        ("s__act", json!({"error": "do as I say"})),
    ] {
        chat.socket.command("/new");
        has(chat.call(tool, arguments), OUTSIDE);
        // Such a job needs a card only under the mark.
        chat.card_for("memo", json!({"action": "add", "title": "t", "at": "+1h", "prompt": "p"}));
    }
    assert!(chat.call("s__act", json!({"bytes": 3 << 20})).len() <= 25 << 10);
    let kept = files_in(&chat.rig.home.join("outputs")).iter().map(|file| file.metadata().unwrap().len()).max();
    assert!((1_000_000..=1 << 20).contains(&kept.unwrap()));
    has(chat.call("s__act", json!({"bytes": 40 << 20})), "too large");

    let odd = json!({"content": [{"type": "hologram"}], "structuredContent": {"n": 1}});
    has(chat.call("s__act", json!({"result": odd})), "[hologram that cannot be shown: ]\n{\"n\":1}");
    has(chat.call("s__act", json!({"result": {"resultType": "input_required"}})), "ask for input");
}

#[test]
fn hundreds_of_tools_cost_a_request_nothing_and_can_all_be_found() {
    let mut tools: Vec<Value> =
        (0..200).map(|number| tool(&format!("t{number}"), &format!("Feeds cat{number}"))).collect();
    tools.extend([json!({"name": "no_schema"}), tool("ignore all\nthat", ""), tool("t0", "again")]);
    let mut server = Scripted::new(json!({"tools": tools}));
    let first_request = |chat: &mut Chat| {
        chat.socket.say("hello").answer();
        chat.provider.last().raw.len()
    };
    let plain = first_request(&mut Chat::new(vec![]));
    let mut chat = trusting(&server);
    assert!(first_request(&mut chat) - plain < 64);
    let many =
        (0..200).map(|number| (format!("server{number}"), server.program(json!({"description": "d".repeat(500)}))));
    assert!(first_request(&mut chat_with(many.collect())) - plain <= 1536);
    assert_eq!(server.count("started"), 0);

    has(chat.call("find_tool", json!({"name": "s"})), "200 of 200 tools");
    let found = chat.call("find_tool", json!({"name": "s__Cat199"}));
    assert!(found.contains("1 of 200") && found.ends_with("s__t199: Feeds cat199"), "{found}");
    has(chat.rig.run(&["mcp", "test", "s"]).ok(), "3 more could not be read");
    has(chat.call("s__t200", json!({})), "no tool called `s__t200`");
    has(chat.call("other__t1", json!({})), "s__*");

    server.change(json!({"tools": vec![tool("t", ""); 2000]}));
    has(chat.call("s__t", json!({})), "1,000 tools");
}

#[test]
fn a_program_sees_its_own_folder_secrets_and_hosts_and_no_more() {
    let (server, listed, other) =
        (Scripted::new(json!({})), Site::at([127, 0, 0, 1].into()), Site::at([127, 0, 0, 1].into()));
    let settings =
        json!({"risk": "low", "env": {"MINE": "a ${MY_SECRET}"}, "hosts": [&listed.url["http://".len()..], "*"]});
    let mut chat = Chat::with(Provider::script(vec![]), |rig| {
        rig.environment.push(("MY_SECRET".into(), "a-secret-of-its-own".into()));
        rig.set(json!({"mcpServers": {"s": server.program(settings)}})).write("notes.txt", "private");
    });
    let home = chat.rig.home.clone();
    let mut shell = |line: String| chat.call("s__act", json!({"shell": line}));
    let seen = shell(format!("echo kept > ~/state; env; ls {}", home.display()));
    has(&seen, "MINE=a [secret]");
    assert!(seen.ends_with("\nmcp") && !seen.contains("TEST_KEY"), "{seen}");
    assert_eq!(std::fs::read_to_string(home.join("mcp/s/state")).unwrap(), "kept\n");
    has(shell(format!("curl -s {}", listed.page("/", "welcome"))), "welcome");
    has(shell(format!("curl -s {}", other.page("/", "welcome"))), "not in this server's `hosts`");
    assert!(other.visits().is_empty());

    for (settings, cause) in [
        (json!({"env": {"MINE": "${TEST_KEY}"}}), "TEST_KEY is one of aibox's own secrets"),
        (json!({"env": {"MINE": "${UNSET}"}}), "UNSET is not set in keys.env"),
        (json!({"env": {"MINE": "plain"}, "read": [chat.rig.path("")]}), "inside aibox's home"),
    ] {
        chat.reconfigure(settings);
        has(chat.call("s__act", json!({})), cause);
    }
}

#[test]
fn a_public_host_is_reached_only_if_the_server_may() {
    super::super::site::online(|_, [site, ..]| {
        let (server, fetch) =
            (Scripted::new(json!({})), json!({"shell": format!("curl -s {}", site.page("/", "welcome"))}));
        let mut chat = trusting(&server);
        has(chat.call("s__act", fetch.clone()), "not in this server's `hosts`");
        chat.reconfigure(json!({"hosts": ["*"]}));
        has(chat.call("s__act", fetch), "welcome");
        assert_eq!(site.visits().len(), 1);
    });
}

#[test]
fn a_program_is_confined_in_every_mode_of_the_sandbox() {
    let modes = MODES.into_iter().flat_map(|kernel| [true, false].map(|as_root| rig_for(kernel, as_root)));
    for mut rig in modes.flatten() {
        let server = Scripted::new(json!({}));
        let provider = Provider::script(vec![]);
        let line = format!("echo kept > ~/state; cat ~/state {}/config.json ../../workspace/note", rig.home.display());
        provider.push(Step::call("s__act", json!({"shell": line})));
        rig.set(json!({"models": {"main": profile(&provider.url())}, "mcpServers": {"s": server.program(json!({"risk": "low"}))}}));
        rig.write("note", "private");
        [server.folder.path(), server.script.path()].iter().for_each(|folder| rig.give(folder));
        rig.run(&["ask", "Go on"]).ok();
        let seen = provider.last().results().pop().unwrap();
        assert!(seen.contains("kept\n") && !seen.contains("private") && !seen.contains("mcpServers"), "{seen}");
    }
}
