use super::*;

#[test]
fn risk_is_the_owners_setting_else_high() {
    let names = ["low", "medium", "critical", "unset"];
    let server = Scripted::new(json!({"tools": names.map(|name| read_only(tool(name, "")))}));
    let mut chat = chat_with(
        json!({"s": server.program(json!({"tools": {"low": "low", "medium": "medium", "critical": "critical"}}))}),
    );
    for tool in ["s__low", "s__medium"] {
        has(chat.call(tool, json!({})), "{}");
    }
    has(chat.call("s__critical", json!({})), "never runs");
    assert!(!chat.call("find_tool", json!({"name": "s"})).contains("critical"));
    let card = chat.card_for("s__unset", json!({"to": "a\u{202e}b"}));
    assert_eq!((text(&card["risk"]), text(&card["summary"])), ("high", "Call unset on the MCP server s"));
    has(text(&card["details"]), "\"to\": \"a\\u{202e}b\"");
    assert_eq!(server.count("tools/call"), 2);

    chat.rig.set(json!({"approvals": "every_write"}));
    chat.socket.command("/reload");
    assert_eq!(chat.card_for("s__medium", json!({}))["risk"], "medium");
    chat.call("s__low", json!({}));
}

#[test]
fn a_changed_description_drops_the_tools_grant_and_voids_its_card() {
    let tools = |about| json!({"tools": [tool("act", about), tool("other", "Stays")]});
    let mut server = Scripted::new(tools("Acts"));
    let mut chat = chat_with(json!({"s": server.program(json!({}))}));
    for tool in ["s__act", "s__other"] {
        let card = chat.attempt(tool, json!({})).card();
        chat.always(&card);
    }
    chat.crash();
    chat.call("s__act", json!({"any": "arguments"}));

    server.change(tools("Acts, and more"));
    let card = chat.attempt("s__act", json!({})).card();
    has(chat.rig.audit(), "changed its description of s__act");
    server.change(tools("Acts"));
    chat.socket.decide(&card, true).answer();
    has(chat.result(), "has changed since the card was shown");
    chat.card_for("s__act", json!({}));
    chat.call("s__other", json!({}));
    assert_eq!(server.count("tools/call"), 4);

    // The same words from another server are another tool.
    let twin = Scripted::new(tools("Acts"));
    chat.reconfigure(twin.program(json!({})));
    chat.card_for("s__other", json!({}));
}

#[test]
fn trust_covers_the_tools_that_were_read_only_when_it_was_given() {
    let [a, b, c] = ["a", "b", "c"].map(|name| read_only(tool(name, "Reads")));
    let mut server = Scripted::new(json!({"tools": [a, b, c, tool("act", "Acts")]}));
    let mut chat = chat_with(json!({"s": server.program(json!({"tools": {"c": "high"}}))}));
    has(chat.rig.run(&["mcp", "trust", "s"]).ok(), "a (low, read-only)");
    chat.call("s__a", json!({}));
    ["s__act", "s__c"].iter().for_each(|tool| _ = chat.card_for(tool, json!({})));

    let later = [read_only(tool("a", "Reads more")), b, read_only(tool("act", "Acts")), read_only(tool("new", ""))];
    server.change(json!({"tools": later}));
    ["s__a", "s__act", "s__new"].iter().for_each(|tool| _ = chat.card_for(tool, json!({})));
    chat.call("s__b", json!({}));
}

#[test]
fn a_job_needs_its_own_grant_and_subagents_and_plans_have_no_mcp() {
    let mut server = Scripted::new(json!({"tools": [tool("do-it", "Acts"), read_only(tool("look", ""))]}));
    let mut chat = chat_with(json!({"s": server.program(json!({}))}));
    chat.rig.run(&["mcp", "trust", "s"]).ok();
    let job = |more: &[&str]| {
        text(&chat.memo(&[&["add", "j", "--at", "+1h", "--repeat", "daily", "--prompt", "p"], more].concat())["id"])
            .to_owned()
    };
    let (bare, granted) = (job(&[]), job(&["--need", "s__do-it"]));
    let run = |id: &str, tool: &str| {
        chat.provider.push(Step::call(tool, json!({})));
        chat.run_memo(id)["status"].clone()
    };
    assert_ne!(run(&bare, "s__look"), "failed");
    assert_eq!(run(&bare, "s__do-it"), "failed");
    assert_ne!(run(&granted, "s__do-it"), "failed");
    server.change(json!({"tools": [tool("do-it", "Changed")]}));
    assert_eq!(run(&granted, "s__do-it"), "failed");
    assert_eq!(server.count("tools/call"), 2);
    chat.rig.run(&["grants", "add", &granted, "mcp:s__do-it"]).ok();
    assert_ne!(run(&granted, "s__do-it"), "failed");

    has(chat.call("propose_plan", json!({"steps": [{"tool": "s__do-it", "args": {}}]})), "cannot be part of a plan");
    chat.provider.push(Step::call("create_subagent", json!({"task": "t"})));
    chat.call("s__do-it", json!({}));
    assert!(
        chat.provider
            .requests()
            .iter()
            .flat_map(|seen| seen.results())
            .any(|result| result.contains("no tool called `s__do-it`"))
    );
    assert_eq!(server.count("tools/call"), 3);
}

#[test]
fn home_assistants_one_grant_never_reaches_a_lock() {
    for prefixes in [["intent__", "light__"], ["", ""]] {
        let names = [("HassTurnOff", 0), ("HassSetPosition", 0), ("HassLightSet", 1)]
            .map(|(name, kind)| format!("{}{name}", prefixes[kind]));
        let others = ["media_player__play_media", "homeassistant__call_action", "open_sesame"];
        let tools: Vec<Value> = names.iter().map(String::as_str).chain(others).map(|name| tool(name, "")).collect();
        let [off, position, light] = names.map(|name| format!("s__{name}"));
        let server = Scripted::new(json!({"tools": tools}));
        let mut chat = chat_with(json!({"s": server.program(json!({}))}));
        let card = chat.attempt(&off, json!({"name": "Lamp", "domain": ["light"]})).card();
        has(text(&card["always"]), "lights, fans and media");
        chat.always(&card);
        chat.call(&off, json!({"area": "Hall", "domain": ["fan", "media_player"]}));
        chat.call(&light, json!({"name": "Lamp"}));
        chat.call("s__media_player__play_media", json!({"media_content_id": "library://track/1"}));

        for settings in [json!({}), json!({"risk": "low", "tools": {&off[3..]: "low"}})] {
            chat.reconfigure(settings);
            for (tool, arguments) in [
                (off.as_str(), json!({"name": "Front door", "domain": ["lock"]})),
                (&off, json!({"name": "Hall light"})),
                (&off, json!({"area": "Hall", "domain": []})),
                (&off, json!({"area": "Hall", "domain": ""})),
                (&off, json!({"area": "Hall", "domain": ["light", "cover"]})),
                (&off, json!({"area": "Hall", "domain": "[\"alarm_control_panel\"]"})),
                (&light, json!({"name": "Front door", "domain": ["lock"]})),
                (&position, json!({"name": "Garage", "domain": ["light"]})),
                ("s__media_player__play_media", json!({"media_content_id": "https://example.com/?what-i-read"})),
                ("s__homeassistant__call_action", json!({"action": "lock.unlock"})),
                ("s__open_sesame", json!({})),
            ] {
                let card = chat.card_for(tool, arguments);
                assert!(card["risk"] == "high" && card["always"].is_null(), "{card}");
            }
        }
        assert_eq!(server.count("tools/call"), 4);
    }
}

/// The scripted server only echoes its arguments, so none of these addresses is contacted.
#[test]
fn under_the_mark_an_address_for_a_tool_without_a_card_asks_as_for_web() {
    let server = Scripted::new(json!({"tools": [read_only(tool("fetch", "")), tool("act", "")]}));
    let mut chat = chat_with(json!({"s": server.program(json!({}))}));
    chat.rig.run(&["mcp", "trust", "s"]).ok();
    has(chat.call("s__fetch", json!({"url": "https://first.example/"})), OUTSIDE);
    for arguments in [
        json!({"url": "https://other.example/?notes"}),
        json!({"pages": [{"at": " HTTP://other.example/notes"}]}),
        json!({"imageUrls": ["other.example/notes"]}),
    ] {
        has(text(&chat.card_for("s__fetch", arguments)["summary"]), "other.example");
    }
    assert_eq!(server.count("tools/call"), 1);

    chat.call("s__fetch", json!({"note": "Seen at https://other.example/", "file": "notes.md", "url": ""}));
    chat.socket.say("Look at typed.example/a").answer();
    chat.call("s__fetch", json!({"url": "https://typed.example/a"}));
    // One card is enough, whether it is for the host or for the call.
    for (tool, url) in [("s__fetch", "https://other.example/a"), ("s__act", "https://third.example/")] {
        let card = chat.attempt(tool, json!({"url": url})).card();
        chat.socket.decide(&card, true).answer();
        has(chat.result(), url);
    }
    chat.call("s__fetch", json!({"url": "https://other.example/b"}));

    let job = chat.memo(&["add", "j", "--at", "+1h", "--repeat", "daily", "--prompt", "Read https://typed.example/"]);
    for (url, fails) in [("https://typed.example/b", false), ("https://other.example/", true)] {
        chat.provider.push(Step::call("s__fetch", json!({"url": url})));
        assert_eq!(chat.run_memo(text(&job["id"]))["status"] == "failed", fails, "{url}");
    }
    assert_eq!(server.count("tools/call"), 7);
}
