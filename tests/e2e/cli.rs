use std::fs;
use std::io::{Read, Write};
use std::os::unix::fs::PermissionsExt;
use std::process::{Command, Stdio};

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;

use super::*;

#[test]
fn ask_is_the_same_with_and_without_a_daemon() {
    let provider = Provider::with(|request| {
        if request.ends_with_result() { Step::text("Forty-two.") } else { shell("echo working").saying("Let me see.") }
    });
    let rig = Rig::new(&provider.url());
    for with_daemon in [false, true] {
        let _daemon = with_daemon.then(|| rig.serve());
        let ran = rig.run_with_input(&["ask", "What is it?"], "\u{feff}piped 天".as_bytes());
        assert_eq!((ran.code, ran.out.as_str()), (0, "Forty-two.\n"));
        has(ran.err, "▸ $ echo working\nworking\n[1 tool call; nothing changed");
        has(provider.last().last_user(), "What is it?\n\nAttached input:\npiped 天");
        let first = rig.run(&["--once", "Remember this", "--once-timeout", "60", "--json"]).json();
        assert_eq!(first["content"], "Forty-two.");
        rig.run(&["ask", "--conversation", text(&first["conversation"]), "And?"]).ok();
        has(&provider.last().raw, "Remember this");
    }
}

#[test]
fn ask_has_an_exit_code_for_each_ending() {
    let provider = Provider::script(vec![write("x", ""), Step::status(401, "no"), Step::stall(), Step::stall()]);
    let mut rig = Rig::new(&provider.url());
    rig.set(json!({"approvals": "every_write"}));
    for (arguments, code, cause) in [
        (vec!["ask", "write"], 1, "needs approval: Create x"),
        (vec!["ask", "key"], 2, "TEST_KEY"),
        (vec!["ask", "--model", "other", "hi"], 2, "other"),
        (vec!["ask"], 2, "nothing to ask"),
        (vec!["ask", "--timeout", "1", "slow"], 4, "timed out"),
    ] {
        let ran = rig.run(&arguments);
        assert_eq!((ran.code, ran.out.as_str()), (code, ""), "{ran:?}");
        has(ran.err, cause);
    }
    let child = rig.spawn(&["ask", "stop me"]);
    wait_until("it asks", || provider.count() == 4);
    kill(Pid::from_raw(child.id() as i32), Signal::SIGINT).unwrap();
    assert_eq!(Ran::of(child).code, 3);
    has(rig.run_with_input(&["ask", "big"], &vec![b'x'; 2 << 20]).err, "1 MiB");
    has(Rig::bare().run(&["ask", "hi"]).err, "DEEPSEEK_API_KEY");
}

#[test]
fn a_card_is_settled_at_a_terminal() {
    let provider = Provider::script(vec![write("x", "yes"), Step::text("Written.")]);
    let mut rig = Rig::new(&provider.url());
    rig.set(json!({"approvals": "every_write"}));
    let waiting: Value = serde_json::from_str(&rig.run(&["ask", "--json", "Write"]).out).unwrap();
    let line = format!("'{}' ask --conversation {}", rig.binary.display(), text(&waiting["conversation"]));
    let mut terminal = Command::new("script");
    terminal.args(["-qec", &line, "/dev/null"]).env("AIBOX_HOME", &rig.home).env("TEST_KEY", KEY);
    let mut child = terminal.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    child.stdin.as_mut().unwrap().write_all(b"y\n").unwrap();
    let mut screen = String::new();
    child.stdout.take().unwrap().read_to_string(&mut screen).unwrap();
    ["Create x (3 bytes)", "Approve?", "Written."].iter().for_each(|part| has(&screen, part));
    assert_eq!((child.wait().unwrap().code(), rig.read("x").unwrap().as_str()), (Some(0), "yes"));
}

#[test]
fn exec_keeps_arguments_streams_and_exit_code() {
    let rig = Rig::bare();
    let ran = rig.run(&["exec", "--", "sh", "-c", "printf '%s' \"$1\"; echo err >&2; exit 9", "-", "a 'b' $HOME"]);
    assert_eq!((ran.code, ran.out.as_str(), ran.err.as_str()), (9, "a 'b' $HOME", "err\n"));
    assert_eq!(
        rig.run(&["exec", "--json", "echo hi"]).json(),
        json!({"exit_code": 0, "remark": "", "stdout": "hi\n", "stderr": ""})
    );
    assert_eq!(rig.run(&["exec", "--timeout", "0.2", "--", "sleep", "600"]).code, 124);
}

#[test]
fn commands_started_together_share_one_home() {
    let rig = Rig::bare();
    let children: Vec<_> = (0..8).map(|number| rig.spawn(&["exec", &format!("echo {number} >> all")])).collect();
    children.into_iter().for_each(|child| _ = Ran::of(child).ok());
    assert_eq!(rig.read("all").unwrap().lines().count(), 8);
    rig.run(&["audit", "verify"]).ok();
}

#[test]
fn a_first_run_makes_a_private_home_however_long_its_path() {
    let mut rig = Rig::bare();
    rig.home = rig.folder.path().join("a long name ".repeat(15));
    let _daemon = rig.serve();
    let mode = |name: &str| fs::metadata(rig.home.join(name)).unwrap().permissions().mode() & 0o777;
    assert_eq!(["", "keys.env", "aibox.sock"].map(mode), [0o700, 0o600, 0o600]);
    assert_eq!(rig.exec("ls").ok(), "inbox\n");
    has(rig.run(&["serve", "--listen", "127.0.0.1:0"]).err, "another aibox is using");
}

#[test]
fn the_doctor_names_each_failure_with_its_fix() {
    let provider = Provider::script(vec![]).require_key(KEY);
    let mut rig = Rig::new(&provider.url());
    let healthy = rig.run(&["doctor"]).ok();
    ["config", "model main", "sandbox", "clock", "space"]
        .iter()
        .for_each(|check| has(&healthy, &format!("ok    {check}: ")));

    for (environment, cause) in [(vec![("TEST_KEY".into(), "wrong".into())], "TEST_KEY"), (vec![], "keys.env")] {
        rig.environment = environment;
        let ran = rig.run(&["doctor"]);
        assert_eq!(ran.code, 1);
        has(ran.out.lines().find(|line| line.starts_with("FAIL  model main")).unwrap(), cause);
    }
    let tomorrow = std::time::SystemTime::now() + std::time::Duration::from_secs(86_400);
    fs::File::open(rig.home.join("prompts")).unwrap().set_modified(tomorrow).unwrap();
    has(rig.run(&["doctor"]).out, "Fix: Set the time");

    fs::write(rig.home.join("config.json"), "{\n  // why\n  \"listen\": 8765,\n}").unwrap();
    has(rig.run(&["doctor"]).out, "FAIL  config: config.json, line 3, `listen`");
    let ran = rig.run(&["serve"]);
    assert_eq!((ran.code, ran.err.lines().count()), (2, 1));
}
