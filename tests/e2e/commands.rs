use super::*;

#[test]
fn a_silent_command_ends_at_its_timeout_after_a_term() {
    let (mut chat, sleep) = (Chat::new(vec![]), unique_sleep());
    assert_eq!(
        chat.call("run_command", json!({"command": sleep, "timeout": 0.5})),
        "[timed out after 0.5 s and was killed]"
    );
    let polite = format!("(trap 'echo child got TERM; exit' TERM; {sleep} & wait) & wait");
    has(chat.call("run_command", json!({"command": polite, "timeout": 2})), "child got TERM");
    has(chat.call("run_command", json!({"command": format!("trap '' TERM; {sleep}"), "timeout": 0.5})), "timed out");
    assert_eq!(running(&sleep), 0);
}

#[test]
fn input_is_closed_and_output_is_live() {
    let mut chat = Chat::new(vec![shell("cat; printf early; until [ -e go ]; do sleep 0.02; done")]);
    chat.socket.post("Run");
    assert_eq!(chat.socket.until(&["line"]).text("line"), "early");
    chat.rig.write("go", "");
    chat.socket.rest().answer();
}

#[test]
fn two_hundred_megabytes_of_output_add_under_four_of_memory() {
    let mut chat = Chat::new(vec![]);
    chat.call("run_command", json!({"command": "seq 20000"}));
    chat.daemon.reset_peak();
    let before = chat.daemon.figure("status", "VmRSS");
    let frames = chat
        .attempt("run_command", json!({"command": "echo FIRST; yes | head -c 200000000; echo LAST", "timeout": 600}));
    let added = chat.daemon.figure("status", "VmHWM") - before;
    assert!(added < 4096, "it added {added} KiB");
    let (sent, shown) = (frames.text("line"), chat.result());
    assert!(
        sent.len() <= 1 << 20 && sent.starts_with("FIRST") && sent.ends_with("LAST\n") && sent.contains("bytes cut")
    );
    assert!(shown.len() <= 24 << 10 && shown.starts_with("FIRST") && shown.contains("LAST\n[the middle"));
}

#[test]
fn the_rest_of_a_long_result_can_be_paged_through() {
    let mut chat = Chat::new(vec![]);
    let result = chat.call("run_command", json!({"command": "seq 20000"}));
    let path = result.split('"').nth(1).unwrap();
    let (mut whole, mut offset) = (String::new(), 0);
    loop {
        let page = chat.call("read_file", json!({"path": path, "offset": offset}));
        let Some((text, remark)) = page.split_once("[the file has") else { break whole += &page };
        whole += text;
        offset = remark.trim_end_matches(']').rsplit(' ').next().unwrap().parse().unwrap();
    }
    assert_eq!(whole, (1..=20000).map(|number| format!("{number}\n")).collect::<String>());
}

fn start(chat: &mut Chat, command: &str) -> String {
    let started = chat.call("run_command", json!({"command": command, "background": true}));
    started.strip_prefix("Started with id ").unwrap_or_else(|| panic!("{started}"))[..6].to_owned()
}

#[test]
fn a_background_process_takes_input_and_is_waited_for() {
    let mut chat = Chat::new(vec![]);
    let id = start(&mut chat, "read name; seq 100000; echo $name > $OUT/name; touch outside; cat; sleep 0.3; exit 7");
    has(chat.call("process", json!({"action": "wait", "id": id, "timeout": 0.1})), "still running");
    let mut output = chat.call("process", json!({"action": "write", "id": id, "input": "pi\nrest", "close": true}));
    let calls = chat.provider.count();
    output += &chat.call("process", json!({"action": "wait", "id": id}));
    assert_eq!(chat.provider.count(), calls + 2);
    ["bytes cut", "Read-only file system", "rest\n[exit code 7]"].iter().for_each(|part| has(&output, part));
    assert_eq!(
        (chat.rig.read(&format!(".background/{id}/name")).unwrap().as_str(), chat.rig.read("outside")),
        ("pi\n", None)
    );
    has(chat.socket.command("/undo"), "nothing to undo");
}

#[test]
fn background_processes_are_bounded_and_end_with_the_daemon() {
    let (mut chat, sleep) = (Chat::new(vec![]), unique_sleep());
    let ids: Vec<String> = (0..8).map(|_| start(&mut chat, &format!("setsid {sleep} & wait"))).collect();
    has(chat.call("run_command", json!({"command": "true", "background": true})), "8 background processes");
    has(chat.call("process", json!({"action": "kill", "id": ids[0]})), "killed");
    assert_eq!(chat.call("process", json!({"action": "list"})).matches("still running").count(), 7);
    wait_until("seven run", || running(&sleep) == 7);
    chat.crash();
    wait_until("none is left", || running(&sleep) == 0);
}

#[test]
fn a_link_in_place_of_the_background_folder_leads_nowhere() {
    let mut chat = Chat::new(vec![]);
    chat.rig.exec("ln -s .. .background").ok();
    has(chat.call("run_command", json!({"command": "true", "background": true})), "Error: .background");
}

#[test]
fn a_thousand_commands_leave_nothing_behind() {
    let (mut chat, sleep) = (Chat::new(vec![]), unique_sleep());
    chat.provider.forget();
    let round = |chat: &mut Chat, number: usize| {
        let arguments = match number % 6 {
            0 => json!({"command": format!("echo up; {sleep}"), "timeout": 600}),
            3 => json!({"command": sleep, "timeout": 0.01}),
            _ => json!({"command": format!("setsid {sleep} & echo {number}"), "read_only": number.is_multiple_of(2)}),
        };
        chat.provider.push(Step::call("run_command", arguments));
        chat.socket.post("Run");
        if number.is_multiple_of(6) {
            chat.socket.until(&["line"]);
            chat.socket.interrupt();
        }
        assert_eq!(chat.socket.rest().of("tool_finished")[0]["ok"], !number.is_multiple_of(3));
        if number.is_multiple_of(10) {
            chat.socket.command("/clear");
        }
    };
    // The first few open the stores.
    (0..12).for_each(|number| round(&mut chat, number));
    wait_until("its worker threads leave", || chat.daemon.holdings()[1] == 1);
    let before = chat.daemon.holdings();
    (12..1012).for_each(|number| round(&mut chat, number));
    wait_until("it holds what it did before", || chat.daemon.holdings() == before);
    assert_eq!((before[2], running(&sleep)), (0, 0));
}
