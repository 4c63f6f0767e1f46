use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;

use super::*;

const UNKNOWN: &str = "the outcome is unknown";

#[test]
fn a_server_starts_on_first_use_and_stops_when_idle_but_not_in_a_call() {
    let server = Scripted::new(json!({}));
    let mut chat = chat_with(json!({"s": server.program(json!({"risk": "low", "idle_timeout": 0.2}))}));
    chat.socket.say("hello").answer();
    assert_eq!(server.count("started"), 0);
    for starts in 1..=2 {
        has(chat.call("s__act", json!({"sleep": 1})), "\"sleep\": 1");
        assert_eq!(server.count("started"), starts);
        wait_until("it stops", || chat.daemon.holdings()[2] == 0);
    }
}

#[test]
fn a_hundred_reloads_and_runs_leave_one_tree_and_shutdown_none() {
    let (server, child) = (Scripted::new(json!({})), unique_sleep());
    let mut chat = trusting(&server);
    let mut descriptors = Vec::new();
    for round in 0..100 {
        // Every other reload changes the server, which restarts it.
        chat.reconfigure(json!({"env": {"ROUND": (round / 2).to_string()}}));
        chat.socket.command("/new");
        let line = format!("[ {round} = $((ROUND * 2)) ] && setsid -f {child} >/dev/null 2>&1; echo round $ROUND");
        has(chat.call("s__act", json!({"shell": line})), &format!("round {}", round / 2));
        assert!(server.processes().len() == 1 && running(&child) <= 1);
        descriptors.push(chat.daemon.holdings()[0]);
    }
    assert_eq!(server.count("started"), 50);
    wait_until("one tree is left", || (running(&child), chat.daemon.holdings()[2]) == (1, 1));
    assert!(descriptors[90..].iter().min() <= descriptors[..10].iter().max(), "{descriptors:?}");
    assert_eq!(chat.daemon.stop(), Some(0));
    assert_eq!((server.processes().len(), running(&child)), (0, 0));
}

#[test]
fn no_server_outlives_a_crash_or_a_one_shot_command() {
    let server = Scripted::new(json!({}));
    let mut chat = trusting(&server);
    chat.call("s__act", json!({}));
    drop(chat.daemon);
    wait_until("it ends", || server.processes().is_empty());
    chat.rig.run(&["mcp", "test", "s"]).ok();
    assert_eq!((server.count("started"), server.processes().len()), (2, 0));
}

#[test]
fn a_dead_program_comes_back_and_its_last_call_is_not_repeated() {
    let server = Scripted::new(json!({}));
    let mut chat = trusting(&server);
    let died = chat.call("s__act", json!({"die": true}));
    [UNKNOWN, "exit code 3", "last words", OUTSIDE].iter().for_each(|part| has(&died, part));
    assert_eq!((server.count("started"), server.count("tools/call")), (1, 1));
    has(chat.call("s__act", json!({"n": 2})), "\"n\": 2");
    kill(Pid::from_raw(server.processes()[0]), Signal::SIGKILL).unwrap();
    has(chat.call("s__act", json!({"n": 3})), "\"n\": 3");
    assert_eq!((server.count("started"), server.count("tools/call")), (3, 3));
    has(chat.call("find_tool", json!({"name": "s__act"})), "flaky, 2 of the last 3 succeeded");
    chat.reconfigure(json!({"command": "false"}));
    has(chat.call("s__act", json!({})), "exit code 1");
    has(chat.rig.run(&["skill", "tools"]).ok(), "2 of the last 4 succeeded");
}

#[test]
fn a_lost_session_is_made_again_and_a_lost_answer_is_not_asked_for_twice() {
    let mut server = Scripted::new(json!({}));
    let listening = server.listen();
    let mut chat = chat_with(json!({"s": {"url": listening.url, "risk": "low"}}));
    has(chat.call("s__act", json!({"hang_up": true})), UNKNOWN);
    server.change(json!({"epoch": 2}));
    has(chat.call("s__act", json!({"n": 2})), "\"n\": 2");
    assert_eq!((server.count("initialize"), server.count("tools/call")), (2, 2));
    assert!(!chat.call("s__act", json!({"error": "no"})).contains(UNKNOWN));
    has(chat.call("s__act", json!({"bytes": 40 << 20})), "too large");
    let ended = server.count("DELETE");
    chat.daemon.stop();
    assert_eq!(server.count("DELETE"), ended + 1);
}

#[test]
fn a_slow_call_holds_up_no_other_and_is_cancelled_when_given_up() {
    let server = Scripted::new(json!({}));
    let mut chat = trusting(&server);
    chat.provider.push(Step::call("s__act", json!({"sleep": 600})));
    let mut slow = chat.daemon.connect();
    slow.post("Go on");
    wait_until("it is called", || server.count("tools/call") == 1);
    has(chat.call("s__act", json!({"n": 2})), "\"n\": 2");
    slow.interrupt();
    slow.rest().error("interrupted");
    wait_until("it is told", || server.count("notifications/cancelled") == 1);

    chat.reconfigure(json!({"timeout": 5}));
    let late = chat.call("s__act", json!({"sleep": 600}));
    ["did not answer within 5 s", UNKNOWN].iter().for_each(|part| has(&late, part));
    wait_until("it is told", || server.count("notifications/cancelled") == 2);
    assert_eq!(server.count("tools/call"), 3);
}

#[test]
fn a_server_that_never_starts_can_be_interrupted_and_removed() {
    let server = Scripted::new(json!({"slow_start": 600}));
    let mut chat = trusting(&server);
    chat.provider.push(Step::call("s__act", json!({})));
    chat.socket.post("Go on");
    wait_until("it starts", || server.count("started") == 1);
    chat.socket.interrupt();
    chat.socket.rest().error("interrupted");

    chat.provider.push(Step::call("s__act", json!({})));
    chat.socket.post("Go on");
    wait_until("the model is asked", || chat.provider.count() == 2);
    chat.rig.run(&["mcp", "remove", "s"]).ok();
    chat.socket.rest().answer();
    assert_eq!((server.count("started"), server.processes().len()), (1, 0));
}

#[test]
fn only_a_request_that_was_turned_away_is_known_not_to_have_run() {
    let server = Scripted::new(json!({}));
    let mut chat = trusting(&server);
    assert!(!chat.call("s__act", json!({"error": "wrong argument"})).contains(UNKNOWN));
    has(chat.call("find_tool", json!({"name": "s__act"})), "Track record: untried");
    for code in [-32603, -32001] {
        has(chat.call("s__act", json!({"error": "it broke halfway", "code": code})), UNKNOWN);
    }
}

#[test]
fn a_running_server_gets_a_key_that_has_changed() {
    let server = Scripted::new(json!({}));
    let mut chat = chat_with(json!({"s": server.program(json!({"risk": "low", "env": {"KEY": "${NOTES_KEY}"}}))}));
    for (key, starts) in [("mistyped", 1), ("mistyped", 1), ("the-right-one", 2)] {
        std::fs::write(chat.rig.home.join("keys.env"), format!("NOTES_KEY={key}\n")).unwrap();
        chat.socket.command("/reload");
        has(chat.call("s__act", json!({"shell": "echo ${#KEY} letters"})), &format!("{} letters", key.len()));
        assert_eq!((server.count("started"), server.processes().len()), (starts, 1));
        chat.socket.command("/new");
    }
}
