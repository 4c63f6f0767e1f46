use std::time::{Duration, Instant};

use super::*;

#[test]
fn a_plain_turn_streams_reasoning_and_text() {
    let mut chat = Chat::new(vec![Step::text("Paris.").reasoning("Hm.").usage(100, 40, 7)]);
    chat.socket.send(json!({"type": "message", "content": "Capital?", "id": "m1"}));
    let frames = chat.socket.rest();
    assert_eq!((text(&frames.0[0]["type"]), text(&frames.0[0]["id"])), ("accepted", "m1"));
    assert_eq!(
        (frames.text("reasoning").as_str(), frames.text("chunk").as_str(), frames.answer()),
        ("Hm.", "Paris.", "Paris.")
    );
    assert_eq!(frames.receipt()["tokens"], json!({"input": 100, "cached": 40, "output": 7}));
    has(text(&frames.receipt()["summary"]), "No tool ran; nothing changed");
    let request = chat.provider.last();
    assert_eq!((request.key(), chat.provider.count()), (Some(KEY), 1));
    assert!(request.raw.len() < 8000, "the first request has {} bytes", request.raw.len());
}

#[test]
fn deltas_are_gathered_into_at_most_one_frame_in_50_ms() {
    let pieces: Vec<String> = (0..200).map(|number| format!("{number} ")).collect();
    let mut chat = Chat::new(vec![Step::drip(&pieces, Duration::from_millis(3))]);
    let began = Instant::now();
    let frames = chat.socket.say("Count");
    let chunks = frames.of("chunk");
    assert_eq!((text(&chunks[0]["content"]), frames.text("chunk")), ("0 ", pieces.concat()));
    assert!((3..=began.elapsed().as_millis() as usize / 50 + 2).contains(&chunks.len()), "{} frames", chunks.len());
}

#[test]
fn a_tool_round_trip() {
    let mut chat = Chat::new(vec![shell("echo one; echo two >&2"), Step::text("Both.")]);
    let frames = chat.socket.say("Run it");
    let kinds: Vec<&str> =
        frames.0.iter().map(|frame| text(&frame["type"])).filter(|kind| kind.starts_with("tool")).collect();
    assert_eq!(
        (kinds, frames.text("line").as_str(), frames.answer()),
        (vec!["tool_started", "tool_finished"], "one\ntwo\n", "Both.")
    );
    assert_eq!(chat.result(), "one\ntwo\n[exit code 0]");
}

#[test]
fn a_failed_call_is_a_result_that_names_its_cause() {
    let mut chat = Chat::new(vec![]);
    for (step, cause) in [
        (Step::raw_call("calculator", "{broken"), "not a JSON object"),
        (Step::raw_call("calculator", ""), "missing field `expression`"),
        (Step::call("run_command", json!({"command": "true", "timeout": "soon"})), "timeout: invalid type"),
        (Step::call("run_command", json!({"command": "true", "timeout": 3601})), "at most 3600"),
        (Step::call("fly", json!({})), "no tool called `fly`"),
        (shell("exit 3"), "exit code 3"),
    ] {
        chat.provider.push(step);
        let frames = chat.socket.say("Try");
        assert_eq!(
            (frames.answer(), &frames.of("tool_finished")[0]["ok"], &frames.receipt()["failures"]),
            ("ok", &json!(false), &json!(1))
        );
        has(chat.result(), cause);
    }
}

#[test]
fn the_calculator_and_the_clock() {
    let mut chat = Chat::with(Provider::script(vec![]), |rig| _ = rig.set(json!({"timezone": "Asia/Tokyo"})));
    for (expression, expected) in [
        ("0.1 + 0.2", "0.3"),
        ("1,000 * 15%", "150"),
        ("5 + 10% * 80", "13"),
        ("17.5% of 80", "14"),
        ("7 % 4", "3"),
        ("2^70", "1180591620717411303424"),
        ("3 miles to km", "4.828032 km"),
        ("100 °F to °C", "approx. 37.7777777778 °C"),
    ] {
        assert_eq!(chat.call("calculator", json!({"expression": expression})), expected);
    }
    for expression in
        ["7//2", "200 - 15%", "3,14 * 2", "1/0", "9^9^9^9", "(x: x x)(x: x x)", &"(".repeat(500), &"-".repeat(999), ""]
    {
        has(chat.call("calculator", json!({"expression": expression})), "Error: ");
    }
    assert_eq!(
        chat.call("run_command", json!({"command": "echo 1", "timeout": "60", "read_only": "true"})),
        "1\n[exit code 0]"
    );
    has(chat.call("get_current_time", json!({})), "+09:00 (Asia/Tokyo)");
    has(chat.provider.last().last_user(), "(Asia/Tokyo)");
}

#[test]
fn rare_tools_are_found_and_called_without_being_advertised() {
    let mut chat = Chat::new(vec![]);
    has(chat.call("find_tool", json!({"name": "delete_file"})), r#""required":["path"]"#);
    assert!(!chat.provider.last().tool_names().contains(&"delete_file".to_owned()));
    has(&chat.provider.last().raw, "delete_file");
    chat.rig.write("old", "x");
    assert_eq!(chat.call("call_tool", json!({"name": "delete_file", "args": {"path": "old"}})), "Deleted old.");
}

#[test]
fn a_call_cut_off_by_length_never_runs() {
    let calls = vec![
        ("write_file", json!({"path": "whole", "content": ""})),
        ("write_file", json!({"path": "cut", "content": ""})),
    ];
    let mut chat = Chat::new(vec![Step::calls(calls).cut_by_length()]);
    chat.socket.say("Write").answer();
    assert_eq!((chat.rig.read("whole"), chat.rig.read("cut")), (Some(String::new()), None));
    has(chat.provider.last().results().concat(), "cut off by the length limit");
}

#[test]
fn the_breaker_and_the_step_limit_end_a_turn_with_their_reason() {
    let provider = Provider::with(|request| match request.last_user() {
        asked if asked.ends_with("same") => Step::call("calculator", json!({"expression": "1+1"})),
        asked if asked.ends_with("new") => {
            Step::call("calculator", json!({"expression": request.results().len().to_string()}))
        }
        _ => Step::text("fine"),
    });
    let mut chat = Chat::with(provider, |_| {});
    has(chat.socket.say("same").error("repeated_call"), "5 times");
    assert_eq!(chat.provider.count(), 5);
    has(chat.socket.say("new").error("step_limit"), "50");
    assert_eq!((chat.provider.count(), chat.socket.say("and now?").answer()), (55, "fine"));
}

#[test]
fn an_interrupt_ends_a_stalled_request_and_a_running_command() {
    let sleep = unique_sleep();
    let calls = vec![
        ("run_command", json!({"command": format!("trap '' TERM; {sleep}"), "timeout": 600})),
        ("run_command", json!({"command": "touch late"})),
    ];
    let mut chat = Chat::new(vec![Step::stall(), Step::text_then_stall("Half"), Step::calls(calls)]);
    chat.socket.post("one");
    wait_until("the request arrives", || chat.provider.count() == 1);
    chat.socket.interrupt();
    let frames = chat.socket.rest();
    assert_eq!((frames.of("interrupt_ack").len(), frames.error("interrupted")), (1, "Interrupted."));
    wait_until("the request is dropped", || chat.provider.hangups() == 1);

    chat.socket.post("two");
    chat.socket.until(&["chunk"]);
    chat.socket.interrupt();
    chat.socket.rest().error("interrupted");

    chat.socket.post("three");
    wait_until("the command runs", || running(&sleep) == 1);
    chat.socket.interrupt();
    chat.socket.rest().error("interrupted");
    assert_eq!((running(&sleep), chat.rig.read("late")), (0, None));

    chat.socket.interrupt();
    assert_eq!(chat.socket.say("four").answer(), "ok");
    assert_eq!(chat.provider.last().results(), ["[interrupted and killed]", "Not run: the turn ended first."]);
    has(&chat.provider.last().raw, "Half");
}

#[test]
fn messages_queue_and_a_repeated_id_runs_once() {
    let mut chat = Chat::new(vec![Step::stall(), Step::text("second")]);
    for (id, content) in [("a", "first"), ("b", "second"), ("b", "second")] {
        chat.socket.send(json!({"type": "message", "content": content, "id": id}));
        assert_eq!(chat.socket.until(&["accepted"]).last()["id"], id);
    }
    wait_until("the first is asked", || chat.provider.count() == 1);
    chat.socket.interrupt();
    assert_eq!(chat.socket.rest().receipt()["message"], "a");
    assert_eq!(chat.socket.rest().answer(), "second");
    chat.crash();
    chat.socket.send(json!({"type": "message", "content": "second", "id": "b"}));
    assert_eq!((chat.socket.say("third").answer(), chat.provider.count()), ("ok", 3));
}

#[test]
fn sockets_on_one_conversation_see_the_same_events() {
    let mut chat = Chat::new(vec![shell("echo hi"), Step::text("Said."), Step::text_then_stall("So far")]);
    let mut other = chat.daemon.join(&chat.socket.conversation);
    other.send(json!({"type": "ping"}));
    other.until(&["pong"]);
    assert_eq!(chat.socket.say("Greet").0, other.rest().0);

    chat.socket.post("More");
    chat.socket.until(&["chunk"]);
    let mut late = chat.daemon.join(&chat.socket.conversation);
    has(late.history(), "user: Greet\ntool: $ echo hi\nassistant: Said.\n");
    assert_eq!(late.next(), json!({"type": "chunk", "content": "So far"}));
}

#[test]
fn a_turn_goes_on_when_its_socket_leaves() {
    let mut chat = Chat::new(vec![shell("until [ -e go ]; do sleep 0.02; done"), Step::text("Finished.")]);
    chat.socket.post("Wait");
    chat.socket.until(&["tool_started"]);
    let id = chat.socket.conversation.clone();
    chat.socket = chat.daemon.connect();
    chat.rig.write("go", "");
    wait_until("it is put away", || chat.rig.home.join("conversations/closed").join(&id).exists());
    has(chat.daemon.join(&id).history(), "assistant: Finished.");
}

#[test]
fn commands_work_during_a_turn_and_clear_really_deletes() {
    let sleep = unique_sleep();
    let mut chat = Chat::new(vec![Step::stall(), shell("seq 100000 | sed s/^/needle-out/"), shell(&sleep)]);
    chat.socket.post("kept for later");
    wait_until("it is asked", || chat.provider.count() == 1);
    let first = chat.socket.conversation.clone();
    has(chat.socket.command("/help"), "/clear");
    has(chat.socket.command("/list"), "kept for later");
    chat.socket.command("/new");
    let second = chat.socket.conversation.clone();
    assert_ne!(first, second);

    let mut other = chat.daemon.join(&second);
    chat.socket.post("needle-in-message");
    wait_until("the command runs", || running(&sleep) == 1);
    assert_eq!(chat.rig.holding("needle-out77").len(), 2);
    chat.socket.command("/clear");
    other.until(&["dialogue_reset"]);
    assert_eq!((&other.conversation, running(&sleep)), (&chat.socket.conversation, 0));
    assert_eq!(
        [chat.rig.holding("needle-in-message"), chat.rig.holding("needle-out77")].concat(),
        [] as [std::path::PathBuf; 0]
    );
    assert_ne!(chat.daemon.join(&second).conversation, second);
    chat.socket.say("afresh").answer();
    assert_eq!(chat.provider.last().messages().len(), 2);
    has(chat.daemon.join(&first).history(), "kept for later");
}

#[test]
fn a_providers_failure_gives_one_masked_message_and_loses_nothing() {
    let echo = json!({"error": {"message": format!("Bad key {KEY} {}", "padding ".repeat(200))}});
    let mut chat = Chat::new(vec![Step::status(401, echo.to_string()), Step::text_then_cut("Par")]);
    let frames = chat.socket.say("first words");
    let message = frames.error("bad_key");
    has(message, "TEST_KEY");
    assert!(!message.contains(KEY) && message.matches("padding").count() <= 25, "{message}");
    chat.socket.say("second words").error("transient");
    assert_eq!(chat.socket.say("third").answer(), "ok");
    ["first words", "second words"].iter().for_each(|words| has(&chat.provider.last().raw, words));
    assert!(chat.rig.holding(KEY).is_empty() && !chat.daemon.log().contains(KEY));
}

#[test]
fn a_missing_key_is_named_and_works_once_it_is_added() {
    let mut chat = Chat::with(Provider::script(vec![]), |rig| rig.environment.clear());
    has(chat.socket.say("hello").error("not_configured"), "TEST_KEY");
    std::fs::write(chat.rig.home.join("keys.env"), format!("TEST_KEY={KEY}\r\n")).unwrap();
    assert_eq!(chat.socket.say("again").answer(), "ok");
}

#[test]
fn known_secrets_are_masked_in_messages_and_output() {
    let mut chat = Chat::new(vec![shell("cat leak; head -c 10 leak; sleep 0.1; tail -c +11 leak")]);
    chat.rig.write("leak", KEY);
    let frames = chat.socket.say(&format!("My token is {TOKEN}"));
    assert_eq!(frames.text("line"), "[secret][secret]");
    assert!(![KEY, TOKEN].iter().any(|secret| chat.provider.last().raw.contains(secret)));
}

#[test]
fn a_message_too_long_for_the_context_can_be_paged_through() {
    let mut chat = Chat::new(vec![]);
    chat.socket.say(&format!("{}MIDDLE{}", "a b ".repeat(100_000), "c d ".repeat(100_000))).answer();
    let sent = chat.provider.last().last_user();
    let path = sent.split('"').find(|part| part.starts_with("output:")).unwrap();
    assert!(chat.call("read_file", json!({"path": path, "offset": 400_000})).starts_with("MIDDLE"));
}

#[test]
fn a_client_that_stops_reading_stalls_nobody_and_catches_up() {
    let mut chat = Chat::new(vec![]);
    let mut stalled = chat.daemon.join(&chat.socket.conversation);
    for turn in 0..12 {
        chat.call("run_command", json!({"command": format!("yes {turn} | head -c 2000000"), "read_only": true}));
    }
    let frames = stalled.until(&["history"]);
    assert_eq!(frames.of("complete").len(), 12);
    assert!(frames.text("line").len() < 11 << 20);
}
