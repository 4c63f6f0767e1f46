use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::sync::atomic::{AtomicBool, Ordering};

use super::*;

#[test]
fn files_are_written_edited_moved_and_deleted() {
    let mut chat = Chat::new(vec![]);
    assert_eq!(
        chat.call("write_file", json!({"path": "a/b/$(x).txt", "content": "one\n"})),
        "Created a/b/$(x).txt with 4 bytes."
    );
    fs::set_permissions(chat.rig.path("a/b/$(x).txt"), fs::Permissions::from_mode(0o750)).unwrap();
    has(
        chat.call("write_file", json!({"path": "a/b/$(x).txt", "content": "two\n", "append": true})),
        "had 4 bytes and now has 8",
    );
    has(
        chat.call("edit_file", json!({"path": "a/b/$(x).txt", "old": "two", "new": "three"})),
        "had 8 bytes and now has 10",
    );
    chat.call("move_file", json!({"from": "a/b/$(x).txt", "to": "c/d"}));
    assert_eq!(fs::metadata(chat.rig.path("c/d")).unwrap().permissions().mode() & 0o777, 0o750);
    let absolute = format!("{}/c/../c/d", chat.rig.exec("pwd").ok().trim());
    assert_eq!(chat.call("read_file", json!({"path": absolute})), "one\nthree\n");
    assert_eq!(chat.call("list_files", json!({})), "a/\na/b/\nc/\nc/d (10 bytes)\ninbox/");
    assert_eq!(chat.call("list_files", json!({"path": ".", "contains": "THREE"})), "c/d:2: three");
    has(chat.call("move_file", json!({"from": "a", "to": "c"})), "already exists");
    has(chat.call("delete_file", json!({"path": "."})), "the workspace itself");
    chat.call("delete_file", json!({"path": "c"}));
    assert!(!chat.rig.path("c").exists());
}

#[test]
fn an_edit_keeps_crlf_and_bom_or_says_why_it_cannot_be_made() {
    let mut chat = Chat::new(vec![]);
    chat.rig.write("notes", "\u{feff}milk\r\neggs\r\n  milk powder\r\n");
    chat.call("edit_file", json!({"path": "notes", "old": "milk\neggs", "new": "oats\nrice\neggs"}));
    chat.call("edit_file", json!({"path": "notes", "old": "rice", "new": "rice\ntea"}));
    let expected = "\u{feff}oats\r\nrice\r\ntea\r\neggs\r\n  milk powder\r\n";
    for (old, cause) in
        [("s", "2 times (lines 1, 4)"), ("jam", "not in the file"), ("milk  powder", "other spacing"), ("", "empty")]
    {
        has(chat.call("edit_file", json!({"path": "notes", "old": old, "new": "x"})), cause);
    }
    assert_eq!(chat.rig.read("notes").unwrap(), expected);
}

#[test]
fn reading_handles_encodings_binaries_and_ends() {
    let mut chat = Chat::new(vec![]);
    chat.rig.write("wide", b"\xff\xfe\x29\x59\x14\x6c");
    chat.rig.write("gbk", b"\xcc\xec\xc6\xf8");
    chat.rig.write("photo", b"\x89PNG\0\0\0");
    chat.rig.write("long", "天".repeat(20_000));
    chat.rig.exec("mkfifo pipe").ok();
    assert_eq!(chat.call("read_file", json!({"path": "wide"})), "天气");
    assert_eq!(chat.call("read_file", json!({"path": "gbk", "encoding": "GBK"})), "天气");
    assert!(!chat.call("read_file", json!({"path": "long"})).contains('\u{fffd}'));
    for (arguments, cause) in [
        (json!({"path": "gbk"}), "try `encoding`"),
        (json!({"path": "photo"}), "binary file of 7 bytes"),
        (json!({"path": "wide", "offset": 99}), "offset 99 is past the end, which is at 6"),
        (json!({"path": "nothing/here"}), "no such file"),
        (json!({"path": "inbox"}), "a folder"),
        (json!({"path": "pipe"}), "FIFO"),
    ] {
        has(chat.call("read_file", arguments), cause);
    }
    has(chat.call("write_file", json!({"path": "pipe", "content": "x", "append": true})), "FIFO");
    assert_eq!(chat.call("list_files", json!({"contains": "气"})), "wide:1: 天气");
}

#[test]
fn every_way_out_of_the_workspace_fails() {
    let mut chat = Chat::new(vec![]);
    let config = chat.rig.home.join("config.json");
    symlink("..", chat.rig.path("up")).unwrap();
    symlink(&config, chat.rig.path("direct")).unwrap();
    symlink("../planted", chat.rig.path("dangling")).unwrap();
    chat.rig.write("mine", "x");
    let sibling = format!("{}-other/planted", chat.rig.home.join("workspace").display());
    for path in [
        config.to_str().unwrap(),
        &sibling,
        "../config.json",
        "inbox/../../config.json",
        "new/../../planted",
        "up/config.json",
        "up/new/planted",
        "direct",
        "dangling",
    ] {
        let mut calls = vec![
            ("read_file", json!({"path": path})),
            ("write_file", json!({"path": path, "content": "x"})),
            ("edit_file", json!({"path": path, "old": "token", "new": "x"})),
            ("list_files", json!({"path": path})),
        ];
        if !["direct", "dangling"].contains(&path) {
            calls.extend([
                ("delete_file", json!({"path": path})),
                ("move_file", json!({"from": "mine", "to": path})),
                ("move_file", json!({"from": path, "to": "taken"})),
            ]);
        }
        calls.into_iter().for_each(|(tool, arguments)| has(chat.call(tool, arguments), "outside the workspace"));
    }
    assert_eq!(chat.call("list_files", json!({"contains": "rate_limit"})), "(no matches)");
    chat.call("delete_file", json!({"path": "up"}));
    assert!(config.exists() && !chat.rig.home.join("planted").exists());
    has(chat.rig.audit(), "violation  ../config.json: it is outside the workspace");
}

#[test]
fn a_folder_swapped_for_a_link_during_the_call_leads_nowhere() {
    let mut chat = Chat::new(vec![]);
    chat.rig.write("door/config.json", "harmless");
    symlink("..", chat.rig.path("link")).unwrap();
    let (door, link, done) = (chat.rig.path("door"), chat.rig.path("link"), AtomicBool::new(false));
    let config = fs::read(chat.rig.home.join("config.json")).unwrap();
    std::thread::scope(|scope| {
        scope.spawn(|| {
            let aside = door.with_file_name("aside");
            while !done.load(Ordering::Relaxed) {
                // A write may make the door anew in the moment that it is away.
                let _ = fs::rename(&door, &aside)
                    .and_then(|()| fs::rename(&link, &door))
                    .and_then(|()| fs::rename(&aside, &link));
            }
        });
        let reads =
            (0..200).map(|offset| ("read_file", json!({"path": format!("{}door/config.json", "./".repeat(offset))})));
        let writes = (0..40)
            .map(|number| ("edit_file", json!({"path": "door/config.json", "old": "auth", "new": number.to_string()})));
        let calls: Vec<_> = reads.chain(writes).collect();
        for some in calls.chunks(20) {
            chat.provider.push(Step::calls(some.to_vec()));
            let mut frames = chat.socket.say("Race");
            // A checkpoint may fail in such a storm, and then the write asks first.
            while frames.last()["type"] == "card" {
                frames = chat.socket.decide(&frames.card(), true);
            }
        }
        done.store(true, Ordering::Relaxed);
    });
    let results = chat.provider.last().results().concat();
    assert!(results.contains("harmless") && results.contains("outside") && !results.contains("rate_limit"));
    assert_eq!(fs::read(chat.rig.home.join("config.json")).unwrap(), config);
}

#[test]
fn odd_names_and_unreadable_folders_are_named_and_listings_are_bounded() {
    let mut chat = Chat::with(Provider::script(vec![]), |rig| {
        rig.write("locked/inner", "needle");
        fs::write(rig.path("").join(OsStr::from_bytes(b"caf\xe9")), "needle").unwrap();
        (0..2000).for_each(|number| rig.write(&format!("many/deep/{number}"), ""));
        rig.leave_root();
    });
    fs::set_permissions(chat.rig.path("locked"), fs::Permissions::from_mode(0o0)).unwrap();
    let listing = chat.call("list_files", json!({}));
    ["name is not UTF-8", "locked/ cannot be read: Permission denied", "stopped here"]
        .iter()
        .for_each(|part| has(&listing, part));
    assert!(listing.len() < 9000);
    has(chat.call("list_files", json!({"contains": "needle"})), "locked cannot be read: Permission denied");
    fs::set_permissions(chat.rig.path("locked"), fs::Permissions::from_mode(0o700)).unwrap();
}

#[test]
fn a_full_disk_is_named_and_leaves_the_old_file_whole() {
    let content = "new ".repeat(50_000);
    let provider = Provider::script(vec![
        write("notes", &content),
        Step::call("write_file", json!({"path": "notes", "content": content, "append": true})),
    ]);
    let rig = Rig::new(&provider.url());
    let script = "cd \"$AIBOX_HOME\" && mount -t tmpfs -o size=64k none workspace && echo old > workspace/notes && \"$0\" ask go >/dev/null && cat workspace/notes && ls -A workspace";
    let mut command = std::process::Command::new("unshare");
    command
        .args(["--map-root-user", "--mount", "sh", "-c", script])
        .arg(&rig.binary)
        .env("AIBOX_HOME", &rig.home)
        .env("TEST_KEY", KEY);
    assert_eq!(String::from_utf8_lossy(&command.output().unwrap().stdout), "old\nnotes\n");
    assert_eq!(provider.last().results().concat().matches("No space left on device").count(), 2);
}
