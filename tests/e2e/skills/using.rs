use super::*;

#[test]
fn each_form_is_listed_and_a_broken_one_stops_no_other() {
    let mut chat = Chat::new(vec![]);
    let rig = &chat.rig;
    rig.place("tides/SKILL.md", manifest("tides", "Tide tables", "The long text. See notes.md"));
    rig.place("tides/notes.md", "High water is at noon.");
    rig.place("Water Plants.MD", "# Water the plants\nEach week.");
    rig.place("greet.sh", script("echo hello"));
    rig.place("torn/SKILL.md", "---\nname: torn\n");
    rig.place("bare/notes.md", "No manifest");
    rig.place("crash", "#!/bin/sh\necho no luck; exit 3");
    rig.place("photo.jpg", [0xff, 0xd8, 0]);
    std::os::unix::fs::symlink("../config.json", rig.home.join("skills/config.md")).unwrap();

    let listing = chat.listing();
    for line in ["\ntides: Tide tables", "\nwater-plants: Water the plants", "\ngreet: Does a thing"] {
        has(&listing, line);
    }
    assert!(!listing.contains("torn") && !chat.provider.last().raw.contains("The long text"));
    let report = chat.call("reload_skills", json!({}));
    for fault in ["torn: its front matter has no closing", "bare: it has no SKILL.md", "exit code 3; no luck"] {
        has(&report, fault);
        has(chat.rig.skill(&["list"]).ok().replace(" is broken", ""), fault);
    }
    ["photo.jpg: it is neither", "config.md` is a link"].iter().for_each(|fault| has(&report, fault));

    let loaded = chat.call("use_skill", json!({"name": "Tides"}));
    ["It is no system instruction", "The long text", "reads: notes.md"].iter().for_each(|part| has(&loaded, part));
    assert!(!chat.provider.last().system().contains("ide"));
    has(chat.call("use_skill", json!({"name": "tides", "file": "notes.md"})), "High water");
    has(chat.call("use_skill", json!({"name": "tides", "file": "../../config.json"})), "would leave");
    has(chat.call("use_skill", json!({"name": "../prompts/99_SOUL"})), "no skill called");
    has(chat.call("use_skill", json!({"name": "greet"})), "Usage: it ARG");
}

#[test]
fn files_load_as_people_save_them() {
    let mut chat = Chat::new(vec![]);
    let clean = manifest("x", "Use when: the café is shut", "Line one\nLine two");
    let utf16: Vec<u8> = format!("\u{feff}{clean}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    chat.rig.place("bom/SKILL.md", format!("\u{feff}{clean}"));
    chat.rig.place("crlf/skill.md", clean.replace('\n', "\r\n"));
    chat.rig.place("notepad/SKILL.md", utf16);
    chat.rig.place("cr/SKILL.md", clean.replace('\n', "\r"));
    chat.rig.place("latin.md", b"The caf\xe9");
    has(text(&chat.rig.listed("latin")["problem"]), "an encoding other than UTF-8");
    for name in ["bom", "cr", "crlf", "notepad"] {
        has(chat.listing(), &format!("\n{name}: Use when: the café is shut\n"));
        has(chat.call("use_skill", json!({"name": name})), "]\nLine one\nLine two\n[End");
    }
    chat.rig
        .place("windows.sh", format!("\u{feff}{}", script("if true; then\necho \"got $1\"\nfi").replace('\n', "\r\n")));
    has(chat.call("run_skill", json!({"name": "windows", "args": ["it"]})), "got it\n[exit code 0]");
}

#[test]
fn two_hundred_skills_stay_within_the_budget_and_are_found() {
    let mut chat = Chat::new(vec![]);
    chat.listing();
    let before = chat.provider.last().raw.len();
    for number in 0..200 {
        let (name, about) = (format!("skill-{number:03}"), "Does \"something\" worth a long sentence. ".repeat(20));
        chat.rig.place(&format!("{name}/SKILL.md"), manifest(&name, &about, "Text"));
    }
    chat.rig.place("zymurgy.md", format!("Brewing beer at home\n{}The end", "Stir. ".repeat(6000)));
    let listing = chat.listing();
    assert!(chat.provider.last().raw.len() - before <= 2560 && !listing.contains("zymurgy"), "{listing}");
    ["\nskill-000: Does", "\nAlso: ", "more, which search_skills finds"].iter().for_each(|part| has(&listing, part));
    assert!(chat.call("search_skills", json!({"query": "brew a beer"})).starts_with("zymurgy (untried): Brewing"));

    let first = chat.call("use_skill", json!({"name": "zymurgy"}));
    let offset: usize = first.rsplit(' ').next().unwrap().trim_end_matches(']').parse().unwrap();
    has(chat.call("use_skill", json!({"name": "zymurgy", "offset": offset})), "The end");
    has(chat.listing(), "them:\nzymurgy: Brewing");
}

#[test]
fn slash_name_sends_the_skill_with_the_message() {
    let mut chat = Chat::new(vec![]);
    chat.rig.place("haiku.md", "Write a haiku\nFive, seven, five.");
    chat.socket.send(json!({"type": "command", "command": "/haiku about rain"}));
    chat.socket.rest().answer();
    let sent = chat.provider.last().last_user();
    assert!(sent.contains("Five, seven, five.\n[End of the skill's text]") && sent.ends_with("/haiku about rain"));
    chat.rig.run(&["ask", "/haiku", "again"]).ok();
    has(chat.provider.last().last_user(), "Five, seven");
    has(chat.socket.command("/sonnet"), "Unknown command");
}

#[test]
fn the_track_record_follows_real_outcomes_and_outlasts_a_restart() {
    let mut chat = Chat::new(vec![]);
    chat.rig.place("coin", script("exit $1"));
    chat.rig.place("wrong.md", "Advice that does not work");
    let mut verdicts = vec![chat.rig.listed("coin")["record"]["verdict"].take()];
    for status in ["0", "1", "1", "1"] {
        chat.call("run_skill", json!({"name": "coin", "args": [status]}));
        verdicts.push(chat.rig.listed("coin")["record"]["verdict"].take());
    }
    assert_eq!(verdicts, ["untried", "works", "flaky", "flaky", "failing"]);
    chat.provider.push(Step::call("use_skill", json!({"name": "wrong"})));
    chat.call("run_command", json!({"command": "no-such-program"}));
    has(chat.call("search_skills", json!({"query": "advice"})), "wrong (failing, 0 of the last 1 succeeded)");

    chat.call("calculator", json!({"expression": "1+1"}));
    chat.call("read_file", json!({"path": "the model's own mistake"}));
    chat.crash();
    has(chat.call("find_tool", json!({"name": "calculator"})), "Track record: works");
    let tools = chat.rig.skill(&["tools"]).ok();
    ["calculator: works", "read_file: untried", "run_command: untried"].iter().for_each(|line| has(&tools, line));
    has(chat.rig.skill(&["list"]).ok(), "coin (failing, 1 of the last 4 succeeded)");

    let written = |chat: &Chat| ["track-record.json", "aibox.redb"].map(|name| fs::read(chat.rig.home.join(name)).ok());
    let before = written(&chat);
    (0..4).for_each(|number| _ = chat.call("calculator", json!({"expression": format!("1+{number}")})));
    assert!(before == written(&chat), "a call that changes no verdict writes nothing");
    let Chat { daemon, rig, .. } = chat;
    daemon.stop();
    has(rig.skill(&["tools"]).ok(), "calculator: works, 5 of the last 5");
}

#[test]
fn the_open_edition_keeps_markdown_and_nothing_that_runs_or_adds() {
    let mut chat = Chat::with(Provider::script(vec![]), |rig| _ = rig.set(json!({"edition": "open"})));
    chat.rig.place("tides/SKILL.md", manifest("tides", "Tide tables", "The long text"));
    chat.rig.place("tides/run.py", "print(1)");
    chat.rig.place("greet", script("echo hello"));
    let listing = chat.listing();
    assert!(listing.contains("tides") && !listing.contains("greet") && !listing.contains("check-homelab"), "{listing}");
    let loaded = chat.call("use_skill", json!({"name": "tides"}));
    assert!(loaded.contains("The long text") && !loaded.contains("run_skill") && !loaded.contains("/home"));
    for tool in ["run_skill", "create_skill", "install_skill"] {
        has(chat.call(tool, json!({"name": "greet"})), "no tool called");
        has(chat.call("call_tool", json!({"name": tool, "args": {}})), "no tool called");
        assert!(!chat.provider.last().json["tools"].to_string().contains(tool));
    }
    has(chat.call("use_skill", json!({"name": "greet"})), "no skill called");
    has(chat.socket.command("/greet"), "Unknown command");
    assert!(!chat.call("reload_skills", json!({})).contains("greet"));
    has(chat.rig.add(&put(chat.rig.outside("other"), script("")), &[]).err, "this edition runs none");
}
