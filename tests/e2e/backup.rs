use std::fs;
use std::io::Read;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::{Duration, SystemTime};

use super::*;

fn beside(rig: &Rig, name: &str) -> String {
    rig.folder.path().join(name).to_str().unwrap().to_owned()
}

fn sh(script: &str) -> String {
    Ran::of(Command::new("sh").args(["-ec", script]).stdout(std::process::Stdio::piped()).spawn().unwrap()).ok()
}

fn names(folder: &Path) -> Vec<String> {
    let mut names: Vec<_> =
        fs::read_dir(folder).unwrap().map(|it| it.unwrap().file_name().into_string().unwrap()).collect();
    names.sort();
    names
}

/// A home with one memory and one file, both `word`, and its backup.
fn backed_up(word: &str) -> (Rig, String) {
    let rig = Rig::bare();
    rig.run(&["memory", "save", word]).ok();
    rig.write(word, word);
    let archive = beside(&rig, "backup.tar.gz");
    rig.run(&["backup", &archive]).ok();
    (rig, archive)
}

#[track_caller]
fn assert_is(rig: &Rig, word: &str) {
    let memories = rig.run(&["memory", "export", "--json"]).json();
    assert_eq!((memories.as_array().unwrap().len(), text(&memories[0]["content"])), (1, word));
    assert_eq!(names(&rig.path("")), ["inbox", word]);
    has(rig.run(&["audit", "verify"]).ok(), "intact");
}

#[test]
fn a_running_box_is_backed_up_without_keys_and_comes_back_on_another() {
    let mut chat = Chat::with(Provider::script(vec![]), |rig| {
        fs::write(rig.home.join("keys.env"), "NAS_TOKEN=nas-0123456789\n").unwrap();
        fs::write(rig.home.join("keys.env~"), "OLD=old-0123456789\n").unwrap();
        fs::write(rig.home.join("box.key"), "-----BEGIN PRIVATE KEY-----\n").unwrap();
        let server = json!({"command": "true", "env": {"API_KEY": "pasted-0123456789", "TZ": "UTC"}});
        rig.set(json!({"timezone": "Asia/Tokyo", "mcpServers": {"shop": server}}));
    });
    chat.call("memory", json!({"action": "save", "content": "The boat is called Tern"}));
    let job = chat.memo(&["add", "nas", "--at", "+1h", "--prompt", "Check", "--need", "secret:NAS_TOKEN"]);
    let card = chat.attempt("update_soul", json!({"content": "Be a pirate."})).card();
    chat.rig.write(&format!("deep/{}/笔记.txt", "long ".repeat(40)), "notes");
    chat.rig.write("run.sh", "true");
    fs::set_permissions(chat.rig.path("run.sh"), fs::Permissions::from_mode(0o750)).unwrap();
    symlink("../keys.env", chat.rig.path("link")).unwrap();
    symlink("deep//.", chat.rig.path("untidy")).unwrap();

    let archive = beside(&chat.rig, "backup.tar.gz");
    chat.rig.run(&["backup", &archive]).ok();
    assert_eq!(fs::metadata(&archive).unwrap().permissions().mode() & 0o777, 0o600);
    has(sh(&format!("tar tzf {archive}")), "workspace/run.sh");
    let mut plain = Vec::new();
    flate2::read::GzDecoder::new(fs::File::open(&archive).unwrap()).read_to_end(&mut plain).unwrap();
    let plain = String::from_utf8_lossy(&plain);
    assert!(
        [KEY, TOKEN, "nas-0123456789", "old-0123456789", "pasted-0123456789", "PRIVATE KEY"]
            .iter()
            .all(|key| !plain.contains(key))
    );

    let mut other = Rig::bare();
    other.set(json!({"hosts": ["other.test"]})).write("mine", "was here");
    other.leave_root();
    let daemon = other.serve();
    let readable = beside(&other, "backup.tar.gz");
    fs::copy(&archive, &readable).unwrap();
    other.give(Path::new(&readable));
    let restored = other.run(&["restore", &readable, "--json"]).json();
    assert_eq!(
        (&restored["keys_to_enter"], &restored["keys_present"]),
        (&json!(["NAS_TOKEN", "SHOP_API_KEY"]), &json!(["TEST_KEY"]))
    );
    wait_until("it serves again", || daemon.log().matches("serving the home").count() == 2);
    assert_eq!(daemon.stop(), Some(0));

    assert_eq!(other.picture(), chat.rig.picture());
    assert_eq!(fs::read_link(other.path("untidy")).unwrap().as_os_str(), "deep//.");
    assert!(other.home.join("before-restore/workspace/mine").exists());
    has(fs::read_to_string(other.home.join("config.json")).unwrap(), "other.test");
    has(other.run(&["memory", "search", "boat"]).ok(), "Tern");
    has(other.run(&["memo", "list"]).ok(), "Asia/Tokyo");
    has(other.run(&["grants"]).ok(), text(&job["id"]));
    has(other.run(&["audit", "verify"]).ok(), "intact");
    ["Save a memory", "Restored the backup"].iter().for_each(|record| has(other.audit(), record));
    let daemon = other.serve();
    has(
        daemon.connect().until(&["notification"]).text("notification"),
        "again, in the settings or in keys.env: NAS_TOKEN",
    );
    let mut socket = daemon.join(&chat.socket.conversation);
    assert_eq!(socket.rest().card(), card);
    socket.decide(&card, true).answer();
    assert_eq!(fs::read_to_string(other.home.join("prompts/99_SOUL.md")).unwrap().trim(), "Be a pirate.");
}

#[test]
fn keys_are_left_out_wherever_people_put_them_and_the_config_still_restores() {
    let rig = Rig::bare();
    let config = r#"{ // "auth": {"token": "LEAK"}
        "timezone": "Asia/Tokyo",
        "models": {"m": {"api_url": "https://m.test/v1", "model": "m", "extra_body": {"api_key": "LEAK"}}},
        "search": {"searxng_url": "https://me:LEAK@search.test/"},
        "mcpServers": {
            "db": {
                "command": "db",
                "args": ["postgres://me:LEAK@db.test/x", "--api-key", "LEAK", "--token=LEAK", "--no-token", "--port", "5"],
                "env": {"DATABASE_URL": "postgres://me:LEAK@db.test", "GITHUB_PAT": "LEAK", "HEADERS": "A: Bearer LEAK"}
            },
            "named": {"command": "db", "env": {"URL": "postgres://me:${DB_PASSWORD}@db.test"}},
            "home": {"url": "http://home.test:8123/api/mcp"},
            "hook": {"url": "https://hook.test/s/LEAK"},
            "web": {"url": "https://web.test/LEAK-known/mcp?apiKey=LEAK&profile=a"}
        }}"#;
    let keys = "TZ=Asia/Tokyo\nHOME_URL=http://home.test:8123\nHOOK=https://hook.test/s/LEAK\nWEB=LEAK-known\n";
    let private = "-----BEGIN OPENSSH PRIVATE KEY-----\nLEAK";
    fs::create_dir_all(rig.home.join("tls")).unwrap();
    let copies = [".env", "old-keys.env", "config.old.json", "chat-history"].map(|name| (name, "A=LEAK"));
    let others = [("config.json", config), ("keys.env", keys), ("id_ed25519", private), ("tls/key.pem", private)];
    copies.iter().chain(&others).for_each(|(name, text)| fs::write(rig.home.join(name), text).unwrap());
    let (archive, other) = (beside(&rig, "backup.tar.gz"), Rig::bare());
    rig.run(&["backup", &archive]).ok();
    assert_eq!(sh(&format!("zcat {archive} | grep -a LEAK || true")), "");

    let said = other.run(&["restore", &archive]).ok();
    ["DB_GITHUB_PAT", "DB_PASSWORD", "mcpServers.db.args", "mcpServers.web.url"]
        .iter()
        .for_each(|name| has(&said, name));
    let restored = fs::read_to_string(other.home.join("config.json")).unwrap();
    ["Asia/Tokyo", "http://home.test:8123/api/mcp", "profile=a", "--port"].iter().for_each(|kept| has(&restored, kept));
}

#[test]
fn a_restore_leaves_a_box_its_own_certificate_address_and_edition() {
    let (mut source, mut rig) = (Rig::bare(), Rig::bare());
    source.set(json!({"edition": "open", "listen": "192.0.2.7:8765"}));
    let archive = beside(&source, "backup.tar.gz");
    source.run(&["backup", &archive]).ok();
    let daemon = rig.serve();
    sh(&format!(
        "cd {}; mkdir tls; echo certificate > box.pem; echo key > tls/1.key; ln -s tls/1.key box.key",
        rig.home.display()
    ));
    let (certificate, key) = (rig.home.join("box.pem"), rig.home.join("box.key"));
    rig.set(json!({"tls": {"certificate": certificate, "key": key}}));
    rig.run(&["restore", &archive]).ok();
    drop(daemon);
    assert_eq!([certificate, key].map(|file| fs::read_to_string(file).unwrap()), ["certificate\n", "key\n"]);
    let config = fs::read_to_string(rig.home.join("config.json")).unwrap();
    assert!(config.contains("box.key") && !config.contains("\"open\"") && !config.contains("192.0.2.7"), "{config}");
}

#[test]
fn a_backup_made_amid_writes_is_of_one_moment() {
    let rig = Rig::bare();
    let (_daemon, done) = (rig.serve(), std::sync::atomic::AtomicBool::new(false));
    let archives: Vec<String> = (0..6).map(|number| beside(&rig, &number.to_string())).collect();
    let going = || (0..).take_while(|_| !done.load(std::sync::atomic::Ordering::Relaxed));
    std::thread::scope(|scope| {
        scope
            .spawn(|| going().for_each(|number: u32| _ = rig.run(&["memory", "save", &format!("fact {number}")]).ok()));
        scope.spawn(|| going().for_each(|number| _ = rig.exec(&format!("echo {number} > a; sleep .05; cp a b")).ok()));
        let made: Vec<Ran> = archives.iter().map(|archive| rig.run(&["backup", archive])).collect();
        done.store(true, std::sync::atomic::Ordering::Relaxed);
        made.into_iter().for_each(|ran| _ = ran.ok());
    });
    for archive in archives {
        let copy = Rig::bare();
        copy.run(&["restore", &archive]).ok();
        assert_eq!(copy.read("a"), copy.read("b"));
        has(copy.run(&["audit", "verify"]).ok(), "intact");
        let saved = copy.run(&["memory", "export"]).ok().lines().count();
        let recorded = copy.audit().matches("Save a memory").count();
        assert!(saved == recorded || saved == recorded + 1, "{saved} memories, {recorded} records");
    }
}

#[test]
fn a_damaged_archive_is_refused_and_nothing_is_touched() {
    let ((_source, archive), (rig, _)) = (backed_up("new"), backed_up("old"));
    let whole = fs::read(&archive).unwrap();
    let flipped = |at: usize| [&whole[..at], &[!whole[at]], &whole[at + 1..]].concat();
    let mut bad: Vec<Vec<u8>> = (1..8).map(|eighth| flipped(whole.len() * eighth / 8)).collect();
    bad.extend([
        flipped(whole.len() - 6),
        whole[..whole.len() - 1].into(),
        whole[..whole.len() / 2].into(),
        vec![],
        b"hello".into(),
    ]);
    let (file, folder) = (beside(&rig, "bad"), beside(&rig, "unpacked"));
    sh(&format!("mkdir {folder}; tar xzf {archive} -C {folder}"));
    for extra in
        ["keys.env", "--transform s,keys.env,../escaped, keys.env", "--transform s,keys.env,aibox.redb, keys.env"]
    {
        sh(&format!("echo x > {folder}/keys.env; tar czPf {file} -C {folder} aibox-backup.json config.json {extra}"));
        bad.push(fs::read(&file).unwrap());
    }
    // Two entries that would each do, but the second is reached through the first.
    sh(&format!(
        "cd {folder}; ln -s .. up; ln -s {file} link
        tar czPf {file} aibox-backup.json config.json --transform 's,^up,workspace/up,;s,^link,workspace/up/prompts,' up link"
    ));
    bad.push(fs::read(&file).unwrap());
    let picture = || sh(&format!("cd {}; find . | sort; find . -type f | sort | xargs sha256sum", rig.home.display()));
    let refuse_all = || {
        let before = picture();
        for bytes in &bad {
            fs::write(&file, bytes).unwrap();
            let ran = rig.run(&["restore", &file]);
            assert!(ran.code == 1 && ran.err.contains("nothing was changed"), "{ran:?}");
        }
        assert_eq!(picture(), before);
    };
    refuse_all();
    let _daemon = rig.serve();
    assert_is(&rig, "old");
    refuse_all();
}

/// strace kills the restore as it enters its first rename, then its second, and so on.
#[test]
fn a_restore_that_is_cut_anywhere_leaves_the_old_home_or_the_new() {
    let ((_source, archive), (template, _)) = (backed_up("new"), backed_up("old"));
    let mut outcomes = Vec::new();
    for step in 1.. {
        let rig = Rig::bare();
        sh(&format!("cp -a {}/. {}", template.home.display(), rig.home.display()));
        let inject = format!("inject=/^rename:signal=KILL:when={step}");
        let mut strace = Command::new("strace");
        strace
            .args(["-o", "/dev/null", "-e", "trace=/^rename", "-e", &inject])
            .arg(&rig.binary)
            .args(["restore", &archive]);
        let ended = strace.env("AIBOX_HOME", &rig.home).output().unwrap().status.success();
        outcomes.push(if step == 1 { "old" } else { "new" });
        assert_is(&rig, outcomes[step - 1]);
        assert!(!names(&rig.home).iter().any(|name| name.starts_with("restore.")));
        assert_eq!(rig.home.join("before-restore/workspace/old").exists(), step > 1);
        if ended {
            break;
        }
    }
    assert!(outcomes.len() > 12, "{outcomes:?}");
}

#[test]
fn a_large_home_is_streamed_and_locked_files_are_named() {
    let mut rig = Rig::bare();
    sh(&format!("cd {}; head -c 24M /dev/urandom > big; touch locked; chmod 0 locked", rig.path("").display()));
    let folder = beside(&rig, "out");
    fs::create_dir(&folder).unwrap();
    rig.leave_root();
    rig.give(Path::new(&folder));
    let (daemon, archive) = (rig.serve(), format!("{folder}/backup"));
    let before = daemon.figure("status", "RssAnon");
    let mut backup = rig.spawn(&["backup", &archive]);
    while backup.try_wait().unwrap().is_none() {
        assert!(daemon.figure("status", "RssAnon") < before + (8 << 10));
        std::thread::sleep(Duration::from_millis(20));
    }
    has(Ran::of(backup).ok(), "left out: workspace/locked");
    assert!(fs::metadata(&archive).unwrap().len() > 24 << 20);
}

#[test]
fn nightly_backups_keep_a_few_and_touch_nothing_else() {
    let mut rig = Rig::bare();
    let folder = PathBuf::from(beside(&rig, "backups"));
    fs::create_dir(&folder).unwrap();
    let own = |ending: &str| format!("aibox-{}-{ending}", aibox::app::host_name());
    let others = [own("2020-01-01-030000.tar.gz.keep"), "aibox-other-2020-01-01-030000.tar.gz".into()];
    let old =
        ["01-030000.tar.gz", "02-030000.tar.gz", "03-030000.tar.gz.new"].map(|day| own(&format!("2020-01-{day}")));
    others.iter().chain(&old).for_each(|name| fs::write(folder.join(name), "").unwrap());
    rig.set(json!({"backup": {"folder": folder, "keep": 2}}));
    let daemon = rig.serve();
    wait_until("it is noted", || rig.run(&["doctor"]).out.contains("the last was at"));
    let mut made = names(&folder);
    made.retain(|name| !others.contains(name) && *name != old[1]);
    assert_eq!((made.len(), names(&folder).len()), (1, 4), "{made:?}");
    Rig::bare().run(&["restore", folder.join(&made[0]).to_str().unwrap()]).ok();

    // The next is due at night, however often it starts.
    daemon.stop();
    fs::remove_file(folder.join(&made[0])).unwrap();
    let daemon = rig.serve();
    rig.run(&["backup", &beside(&rig, "by hand")]).ok();
    daemon.stop();
    assert_eq!(names(&folder).len(), 3);
}

#[test]
fn without_its_stick_nothing_is_written_and_a_full_one_makes_room() {
    site::online(|_, _| {
        let _mounts = site::with_etc(&[]);
        sh("mount -t tmpfs card /media; mkdir /media/usb");
        let mut chat =
            Chat::with(Provider::script(vec![]), |rig| _ = rig.set(json!({"backup": {"folder": "/media/usb"}})));
        wait_until("it has tried", || chat.rig.run(&["doctor"]).out.contains("no drive is plugged in"));
        assert_eq!(names(Path::new("/media/usb")), [""; 0]);

        let old = |day: u8| format!("/media/usb/aibox-{}-2020-01-0{day}-030000.tar.gz", aibox::app::host_name());
        sh(&format!(
            "mount -t tmpfs -o size=1m stick /media/usb; head -c 512K /dev/zero | tee {} > {}",
            old(1),
            old(2)
        ));
        chat.socket.command("/reload");
        wait_until("it is noted", || chat.rig.run(&["doctor"]).out.contains("the last was at"));
        assert!(
            !Path::new(&old(1)).exists() && Path::new(&old(2)).exists() && names(Path::new("/media/usb")).len() == 2
        );
    });
}

#[test]
fn a_week_without_one_is_told_once() {
    let (rig, _) = backed_up("old");
    let told = || {
        rig.run(&["memo", "add", "marker", "--at", "+2s"]).ok();
        let daemon = rig.serve();
        let (mut socket, mut said) = (daemon.connect(), String::new());
        while !said.contains("marker") {
            said += &socket.until(&["notification"]).text("notification");
        }
        socket.command("/help");
        socket.command("/help");
        daemon.stop();
        said
    };
    let long_ago = SystemTime::now() - Duration::from_secs(8 * 86_400);
    fs::File::open(rig.home.join("audit.key")).unwrap().set_modified(long_ago).unwrap();
    assert!(!told().contains("back"));
    fs::remove_file(rig.home.join("backups.json")).unwrap();
    has(told(), "never been backed up");
    assert!(!told().contains("back"));
    fs::write(rig.home.join("backups.json"), r#"{"last": "2020-05-06T12:00:00Z"}"#).unwrap();
    has(told(), "The last backup was on 2020-05-0");
}
