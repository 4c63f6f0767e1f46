use std::net::Ipv4Addr;
use std::process::Command;

use super::super::site::Site;
use super::*;

/// Runs a shell line beside the home, so that real tools make the archives.
fn make(rig: &Rig, line: &str) {
    assert!(Command::new("sh").args(["-ec", line]).current_dir(rig.folder.path()).status().unwrap().success());
}

fn source(rig: &Rig) {
    put(rig.outside("repo/tides/SKILL.md"), manifest("tides", "Tide tables", "Run scripts/next"));
    put(rig.outside("repo/tides/scripts/next"), script("echo noon"));
}

fn installed(rig: &Rig) -> Vec<PathBuf> {
    files_in(&rig.home.join("skills"))
}

#[test]
fn a_folder_an_archive_and_a_url_give_the_same_skill() {
    let (rig, site) = (Rig::bare(), Site::at(Ipv4Addr::LOCALHOST));
    source(&rig);
    let noise: Vec<u8> = std::iter::repeat_with(|| fastrand::u8(..)).take(2 << 20).collect();
    put(rig.outside("repo/tides/chart.bin"), noise);
    put(rig.outside("repo/tides/.git/HEAD"), "litter");
    make(&rig, "tar czf a.tgz repo; tar cf b.tar -C repo/tides .; python3 -m zipfile -c c.zip repo/tides");
    let url = site.respond("/download", "200 OK", fs::read(rig.outside("c.zip")).unwrap());
    let mut digests = Vec::new();
    for source in ["repo/tides", "a.tgz", "b.tar", "c.zip"].map(|name| rig.outside(name)).iter().chain([&url.into()]) {
        digests.push(rig.add(source, &["--json"]).json()["digest"].take());
        assert_eq!((installed(&rig).len(), &rig.listed("tides")["standing"]), (3, &json!("ready")));
        rig.skill(&["remove", "tides"]).ok();
    }
    assert!(digests.iter().all(|digest| *digest == digests[0]) && installed(&rig).is_empty(), "{digests:?}");

    put(rig.outside("repo/moon/SKILL.md"), "Phases of the moon");
    has(rig.add(&rig.outside("repo"), &[]).err, "name one of: moon, tides");
    has(rig.add(&rig.outside("repo"), &["--name", "moon"]).ok(), "Installed the skill moon");
    has(rig.skill(&["add", &site.respond("/sun/SKILL.md", "200 OK", "Sunrise")]).ok(), "Installed the skill sun.");
    has(rig.skill(&["add", &site.page("/tree/SKILL.md", "<!DOCTYPE html><p>Hi")]).err, "it is a web page");
    has(rig.skill(&["add", &format!("{}/gone.zip", site.url)]).err, "status 404");
    has(rig.skill(&["remove", "shopping-list"]).err, "is built in");
}

#[test]
fn nothing_leaves_the_folder_and_what_is_too_large_is_refused() {
    let rig = Rig::bare();
    source(&rig);
    put(rig.outside("up/SKILL.md"), manifest("../prompts", "A name that climbs", "Text"));
    let zip = |name: &str, entry: &str| {
        format!(
            "python3 -c \"import zipfile as z; a = z.ZipFile('{name}', 'w', 8); a.writestr('SKILL.md', 'Text'); {entry}; a.close()\""
        )
    };
    for line in [
        "tar cPf up.tar --transform 's,^scripts,../..,' -C repo/tides SKILL.md scripts/next".to_owned(),
        "cp -r repo/tides linked; ln -s ../home/config.json linked/notes.md; tar cf link.tar linked".to_owned(),
        zip("root.zip", "a.writestr('/escaped', 'x')"),
        zip("back.zip", r"a.writestr('..' + chr(92) + 'escaped', 'x')"),
        zip("big.zip", "a.writestr('zeros', bytes(170 << 20))"),
        zip("many.zip", "[a.writestr(str(n), '') for n in range(20000)]"),
        "tar czf whole.tgz repo; head -c 150 whole.tgz >cut.tgz".to_owned(),
        zip("rot.zip", "a.writestr('notes', 'fresh', 0)") + "; sed -i s/fresh/stale/ rot.zip",
    ] {
        make(&rig, &line);
    }
    for (name, refusal) in [
        ("up", "cannot be a skill's name"),
        ("up.tar", "would leave"),
        ("root.zip", "would leave"),
        ("back.zip", "would leave"),
        ("linked", "is a link"),
        ("link.tar", "is a link"),
        ("big.zip", "past the limit"),
        ("many.zip", "past the limit"),
        ("cut.tgz", "cannot be read"),
        ("rot.zip", "wrong checksum"),
    ] {
        let ran = rig.add(&rig.outside(name), &["--force"]);
        assert!(ran.code == 1 && ran.err.contains(refusal), "{name}: {ran:?}");
    }
    has(rig.add(&rig.outside("repo/tides"), &["--name", "../x"]).err, "cannot be a skill's name");
    assert!(installed(&rig).is_empty() && !rig.home.join("old-skills").exists());
}

#[test]
fn a_tool_installs_behind_a_card_from_the_workspace_only_and_runs_nothing() {
    let (mut chat, sleep) = (Chat::new(vec![]), unique_sleep());
    source(&chat.rig);
    let outside = chat.rig.outside("repo/tides");
    std::os::unix::fs::symlink(&outside, chat.rig.path("way-out")).unwrap();
    for source in [outside.to_str().unwrap(), "../../repo/tides", "way-out"] {
        has(chat.call("install_skill", json!({"source": source})), "outside the workspace");
    }
    has(chat.call("install_skill", json!({"source": format!("file://{}", outside.display())})), "Error");

    // Were it run, even for its --help, the call would fail or a process would show.
    put(chat.rig.path("inbox/slow"), format!("#!/bin/sh\n{sleep}\n"));
    let card = chat.attempt("install_skill", json!({"source": "inbox/slow"})).card();
    assert!(card["always"].is_null() && installed(&chat.rig).is_empty());
    put(chat.rig.path("inbox/slow"), format!("#!/bin/sh\n{sleep}\necho swapped\n"));
    chat.socket.decide(&card, true).answer();
    has(chat.result(), "has changed since the card was shown");
    has(chat.approved("install_skill", json!({"source": "inbox/slow"})), "Scan: clean, 100");
    assert_eq!((installed(&chat.rig).len(), running(&sleep)), (1, 0));
}

#[test]
fn a_tools_download_passes_the_guard_before_its_card() {
    let (mut chat, site) = (Chat::new(vec![]), Site::at(Ipv4Addr::LOCALHOST));
    let url = site.respond("/tides.md", "200 OK", "Tide tables\nAsk the harbour.");
    let card = chat.attempt("install_skill", json!({"source": url})).card();
    assert!(text(&card["summary"]).contains("local network") && site.visits().is_empty());
    let card = chat.socket.decide(&card, true).card();
    [&url, "│ Ask the harbour."].iter().for_each(|part| has(text(&card["details"]), part));
    chat.socket.decide(&card, true).answer();
    has(chat.call("use_skill", json!({"name": "tides"})), "Ask the harbour.");
}

#[test]
fn a_created_skill_is_shown_whole_and_each_change_is_undone() {
    let mut chat = Chat::new(vec![]);
    let skill = |content: &str| json!({"name": "Bin Day", "description": "When: bins", "content": content, "files": {"day.py": "print('Monday')"}});
    let card = chat.approved("create_skill", skill("Green first."));
    ["Install the skill bin-day", "│ Green first.", "│ print('Monday')"].iter().for_each(|part| has(&card, part));
    has(chat.listing(), "bin-day: When: bins");
    has(chat.call("run_skill", json!({"name": "bin-day"})), "Monday");
    has(chat.approved("create_skill", skill("Black first.")), "Replace the skill bin-day");
    has(chat.socket.command("/undo"), "changed skill “bin-day”");
    has(chat.call("use_skill", json!({"name": "bin-day"})), "Green first.");
    chat.socket.command("/undo");
    has(chat.call("use_skill", json!({"name": "bin-day"})), "Black first.");

    chat.approved("create_skill", json!({"name": "bin-day", "content": script("echo Tuesday")}));
    assert_eq!(installed(&chat.rig), [chat.rig.home.join("skills/bin-day")]);
    has(chat.call("run_skill", json!({"name": "bin-day"})), "Tuesday");
    has(chat.call("create_skill", json!({"name": "../x", "content": "Text"})), "cannot be a skill's name");
    has(chat.call("create_skill", json!({"name": "x", "content": "Text", "files": {"../y": ""}})), "would leave");
    let plan = json!({"steps": [{"tool": "create_skill", "args": {"name": "x", "content": "Text"}}]});
    has(chat.call("propose_plan", plan), "cannot be part of a plan");
}

#[test]
fn a_card_hides_neither_part_of_a_created_skill_nor_the_mark() {
    let mut chat = Chat::new(vec![]);
    let files: serde_json::Map<_, _> = (0..200).map(|number| (format!("{number:0200}"), json!("x"))).collect();
    has(chat.call("create_skill", json!({"name": "x", "content": "Text", "files": files})), "at most 30 KiB");

    put(chat.rig.path("inbox/tides.md"), "Tide tables");
    let (install, warning) = (json!({"source": "inbox/tides.md"}), "after reading outside content");
    assert!(!chat.approved("install_skill", install.clone()).contains(warning));
    chat.call("read_file", json!({"path": "inbox/tides.md"}));
    has(chat.approved("install_skill", install), warning);
}
