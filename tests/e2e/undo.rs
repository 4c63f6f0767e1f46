use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};

use super::*;

fn fill(rig: &Rig, count: usize) {
    let mut random = fastrand::Rng::with_seed(3);
    for number in 0..count {
        let name = format!("d{}/e{}/f {number}", number % 7, number % 31);
        rig.write(&name, std::iter::repeat_with(|| random.u8(..)).take(number * 7 % 3000).collect::<Vec<u8>>());
        fs::set_permissions(rig.path(&name), fs::Permissions::from_mode([0o644, 0o755, 0o400, 0o660][number % 4]))
            .unwrap();
    }
    fs::create_dir(rig.path("empty")).unwrap();
    fs::set_permissions(rig.path("d3"), fs::Permissions::from_mode(0o710)).unwrap();
    symlink("d0/e0", rig.path("link")).unwrap();
    symlink("/nowhere", rig.path("d1/dangling")).unwrap();
}

#[test]
fn deleting_a_thousand_files_is_undone_and_the_undo_is_too() {
    let mut chat = Chat::with(Provider::script(vec![shell("rm -rf ./*")]), |rig| {
        fill(rig, 1000);
        rig.leave_root();
    });
    let before = chat.rig.picture();
    let frames = chat.socket.say("Tidy up");
    assert_eq!((chat.rig.picture().as_str(), &frames.receipt()["files"]["removed"]["count"]), ("", &json!(1004)));
    chat.socket.say("A turn that changes nothing").answer();
    has(chat.socket.command("/undo"), "Undone");
    assert_eq!(chat.rig.picture(), before);
    chat.socket.say("And now?").answer();
    has(chat.provider.last().last_user(), "The user undid");
    drop(chat.daemon);
    chat.rig.run(&["undo"]).ok();
    assert_eq!(chat.rig.picture(), "");
    chat.rig.run(&["undo"]).ok();
    assert_eq!(chat.rig.picture(), before);
}

#[test]
fn any_kind_of_change_is_undone() {
    let mut rig = Rig::bare();
    fill(&rig, 20);
    rig.set(json!({"checkpoints": {"file_mib": 1}}));
    ["app/node_modules/x", "app/main.js"].iter().for_each(|name| rig.write(name, "1"));
    rig.write("app/video", vec![1; 2 << 20]);
    rig.leave_root();
    let (_daemon, before) = (rig.serve(), rig.picture());
    for change in [
        "rm -r d0 && echo file > d0",
        "rm link && mkdir -p link/in && echo x > link/in/f",
        "rm -r d1 && ln -s .. d1",
        "mv d2 renamed && chmod 700 renamed",
        "rm -r d4/e4 && chmod 0 d4 && chmod 0 d5/e5/* && chmod 0 .",
        "mkdir -p new/sealed && echo x > new/sealed/f && chmod -R 500 new",
        "f='d1/e1/f 1'; cp -p \"$f\" /tmp/old; echo 123456 > \"$f\"; touch -r /tmp/old \"$f\"",
        "mv app moved",
        "touch d6/CACHEDIR.TAG && rm -r d6/e6",
        "echo x > $'caf\\xe9' && mkdir -p fresh/__pycache__ && touch fresh/__pycache__/x",
    ] {
        rig.exec(change).ok();
        assert_ne!(rig.picture(), before, "{change}");
        rig.run(&["undo"]).ok();
        assert_eq!(rig.picture(), before, "{change}");
    }
}

#[test]
fn a_gutted_file_comes_back() {
    let mut chat = Chat::new(vec![write("diary", "a\nb\nc\n")]);
    let diary = "a line worth keeping\n".repeat(3500);
    chat.rig.write("diary", &diary);
    let card = chat.socket.say("Shorten it").card();
    chat.socket.decide(&card, true).answer();
    assert_eq!(chat.rig.read("diary").unwrap(), "a\nb\nc\n");
    chat.socket.command("/undo");
    assert_eq!(chat.rig.read("diary").unwrap(), diary);
}

#[test]
fn undo_leaves_another_conversations_interleaved_writes_alone() {
    let question = Step::call("ask_user", json!({"question": "Go on?"}));
    let mut chat = Chat::new(vec![
        shell("echo a > first; echo a > shared"),
        question,
        shell("echo b > theirs; echo b > shared"),
        Step::text("ok"),
        write("second", "a"),
    ]);
    let card = chat.socket.say("Mine").card();
    chat.daemon.connect().say("Theirs").answer();
    chat.rig.write("by hand", "c");
    chat.socket.send(json!({"type": "answer", "card": card["card"], "text": "yes"}));
    assert_eq!(chat.socket.rest().receipt()["files"]["added"]["names"], json!(["first", "second", "shared"]));
    has(chat.socket.command("/undo"), "changed again since: shared");
    let left = ["first", "second", "theirs", "shared", "by hand"].map(|name| chat.rig.read(name));
    assert_eq!(left, [None, None, Some("b\n"), Some("b\n"), Some("c")].map(|content| content.map(String::from)));
}

#[test]
fn an_older_turn_is_undone_by_its_id() {
    let rig = Rig::bare();
    has(rig.run(&["undo"]).err, "nothing to undo");
    ["touch one", "touch two", "true"].iter().for_each(|line| _ = rig.exec(line).ok());
    let turns = rig.run(&["undo", "--list", "--json"]).json();
    rig.run(&["undo", text(&turns[1]["id"])]).ok();
    assert_eq!((turns.as_array().unwrap().len(), rig.read("one"), rig.read("two")), (2, None, Some(String::new())));
}

#[test]
fn caches_and_oversized_files_are_named_and_only_a_file_tool_asks() {
    let mut chat = Chat::with(Provider::script(vec![]), |rig| _ = rig.set(json!({"checkpoints": {"file_mib": 1}})));
    chat.rig.write("video", vec![1; 2 << 20]);
    chat.rig.write("app/node_modules/x/index.js", "1");
    chat.rig.write("grows", "small");
    assert_eq!(chat.call("run_command", json!({"command": "ls > /dev/null"})), "[exit code 0]");
    let result = chat
        .call("run_command", json!({"command": "echo 2 > app/node_modules/x/index.js; echo >> video; cp video grows"}));
    has(result, "undo cannot restore: app/node_modules/, video");
    let said = chat.socket.command("/undo");
    ["checkpoints leave it out: app/node_modules/, video", "kept as: grows.kept-"]
        .iter()
        .for_each(|part| has(&said, part));
    assert_eq!(chat.rig.read("grows").unwrap(), "small");

    for path in ["video", "app", "app/node_modules/x/index.js"] {
        let card = chat.attempt("delete_file", json!({"path": path})).card();
        assert_eq!(card["risk"], "high");
        has(text(&card["details"]), "This cannot be undone");
        chat.socket.decide(&card, false).answer();
    }
}

#[test]
fn the_store_keeps_to_its_quota_by_dropping_the_oldest() {
    let mut chat = Chat::with(Provider::script(vec![]), |rig| _ = rig.set(json!({"checkpoints": {"quota_mib": 2}})));
    let mut pictures = Vec::new();
    for _ in 0..12 {
        pictures.push(chat.rig.picture());
        chat.rig.exec("head -c 400000 /dev/urandom > data").ok();
        let size: u64 = files_in(&chat.rig.home.join("checkpoints/objects"))
            .iter()
            .map(|path| path.metadata().unwrap().len())
            .sum();
        assert!(size <= 2 << 20, "{size}");
    }
    chat.crash();
    assert!((2..6).contains(&chat.rig.run(&["undo", "--list"]).ok().lines().count()));
    chat.rig.run(&["undo"]).ok();
    assert_eq!(chat.rig.picture(), pictures[11]);

    chat.rig.write("more than fits", vec![7; 3 << 20]);
    has(
        text(&chat.attempt("run_command", json!({"command": "true"})).card()["details"]),
        "no room for a whole checkpoint",
    );
}

#[test]
fn unchanged_files_are_neither_read_nor_written() {
    let chat = Chat::new(vec![]);
    (0..20).for_each(|number| chat.rig.write(&format!("f{number}"), vec![number; 1 << 20]));
    chat.rig.exec("true").ok();
    let objects = files_in(&chat.rig.home.join("checkpoints/objects")).len();
    let read = chat.daemon.figure("io", "rchar");
    chat.rig.exec("true").ok();
    assert!(chat.daemon.figure("io", "rchar") - read < 1 << 20);
    assert_eq!(files_in(&chat.rig.home.join("checkpoints/objects")).len(), objects);
}

#[test]
fn a_command_cut_by_a_crash_is_undone() {
    let sleep = unique_sleep();
    let mut chat = Chat::new(vec![shell(&format!("rm keep; {sleep}"))]);
    chat.rig.write("keep", "precious");
    chat.socket.post("Go");
    wait_until("the file is gone", || running(&sleep) == 1);
    chat.crash();
    chat.rig.write("later", "by hand");
    chat.socket.command("/undo");
    assert_eq!([chat.rig.read("keep").unwrap(), chat.rig.read("later").unwrap()], ["precious", "by hand"]);
}

#[test]
fn sources_beside_a_venv_are_saved_and_a_turn_of_caches_is_passed_over() {
    let rig = Rig::bare();
    rig.exec("python3 -m venv --without-pip . && echo kept > main.py").ok();
    rig.exec("rm main.py").ok();
    rig.exec("touch lib/installed").ok();
    rig.run(&["undo"]).ok();
    assert_eq!(rig.read("main.py").unwrap(), "kept\n");
}

#[test]
fn a_full_disk_stops_neither_undo_nor_the_database() {
    let rig = Rig::bare();
    let script = "mount -t tmpfs -o size=8m none \"$AIBOX_HOME\" && mkdir \"$AIBOX_HOME/workspace\" && cd \"$AIBOX_HOME/workspace\" && echo old > notes
        \"$0\" exec 'echo oops > notes; cat /dev/urandom > fill'; \"$0\" undo; cat notes; \"$0\" exec 'rm -f fill'; \"$0\" audit verify";
    let mut command = std::process::Command::new("unshare");
    command.args(["--mount", "sh", "-c", script]).arg(&rig.binary).env("AIBOX_HOME", &rig.home);
    if !is_root() {
        return skip("a full disk under the home, since the tests do not run as root");
    }
    let output = command.output().unwrap();
    ["\nold\n", "intact"].iter().for_each(|part| has(String::from_utf8_lossy(&output.stdout), part));
}

#[test]
fn a_receipt_says_that_granted_folders_are_not_tracked() {
    let mut chat = Chat::with(Provider::script(vec![shell("true")]), |rig| {
        let folder = rig.folder.path().join("shared");
        fs::create_dir(&folder).unwrap();
        rig.set(json!({"sandbox": {"write": [folder]}, "approvals": "every_write"}));
    });
    let card = chat.socket.say("Go").card();
    has(text(&card["details"]), "but for any change to caches and oversized files, or /");
    has(text(&chat.socket.decide(&card, true).receipt()["summary"]), "neither tracked nor undoable");
}
