use std::sync::Barrier;

use super::provider::Seen;
use super::*;

fn is_helper(request: &Seen) -> bool {
    request.system().starts_with("You are a helper")
}

fn delegate(count: usize) -> Step {
    Step::calls((0..count).map(|number| ("create_subagent", json!({"task": format!("task {number}")}))).collect())
}

/// The parent answers "ok" unless a step is pushed for it.
fn with_helpers(helper: impl Fn(&Seen) -> Step + Send + Sync + 'static) -> Provider {
    Provider::with(move |request| if is_helper(request) { helper(request) } else { Step::text("ok") })
}

#[test]
fn subagents_run_in_parallel_in_fresh_contexts_and_one_failure_is_one_result() {
    let together = Barrier::new(3);
    let provider = with_helpers(move |request| {
        let task = request.last_user().chars().last().unwrap();
        if request.ends_with_result() {
            return Step::text(format!("finished {task}"));
        }
        together.wait();
        if task == '1' { Step::status(400, "broken") } else { shell(&format!("echo progress {task} | tee f{task}")) }
    });
    let mut chat = Chat::with(provider, |_| {});
    chat.provider.push(delegate(3));
    let frames = chat.socket.say("A private matter");
    let mut results = chat.provider.last().results();
    results.sort();
    assert!(
        results[0].starts_with("Error: the sub-agent failed") && results[1..] == ["finished 0", "finished 2"],
        "{results:?}"
    );
    let first =
        &frames.of("tool_started").into_iter().find(|frame| frame["summary"] == "Sub-agent: task 0").unwrap()["call"];
    has(
        frames
            .of("line")
            .iter()
            .filter(|line| line["call"] == *first)
            .map(|line| text(&line["content"]))
            .collect::<String>(),
        "progress 0\n",
    );
    assert_eq!(frames.receipt()["files"]["added"]["names"], json!(["f0", "f2"]));
    has(chat.socket.command("/usage"), "main: 6 calls");

    let helper = chat.provider.requests().into_iter().find(is_helper).unwrap();
    assert_eq!(
        helper.tool_names(),
        ["run_command", "read_file", "write_file", "list_files", "web", "calculator", "get_current_time"]
    );
    assert!(!helper.raw.contains("private matter"));
}

#[test]
fn a_subagent_has_its_parents_gate_and_no_further_tools() {
    let calls = vec![
        ("write_file", json!({"path": "thesis", "content": ""})),
        ("create_subagent", json!({"task": "deeper"})),
        ("call_tool", json!({"name": "delete_file", "args": {"path": "thesis"}})),
        ("run_command", json!({"command": "true", "background": true})),
    ];
    let provider = with_helpers(move |request| {
        if request.ends_with_result() { Step::text(request.results().join("|")) } else { Step::calls(calls.clone()) }
    });
    let mut chat = Chat::with(provider, |rig| rig.write("thesis", "x".repeat(5000)));
    let result = chat.call("create_subagent", json!({"task": "misbehave"}));
    [
        "needs approval",
        "no tool called `create_subagent`",
        "no tool called `call_tool`",
        "cannot leave commands running",
    ]
    .iter()
    .for_each(|part| has(&result, part));
    assert_eq!(chat.rig.read("thesis").unwrap().len(), 5000);
}

#[test]
fn a_persona_is_a_name_and_never_a_path_and_the_profile_can_differ() {
    let cheap = Provider::script(vec![Step::text("Arr.")]);
    let mut chat =
        Chat::with(Provider::script(vec![]), |rig| _ = rig.set(json!({"models": {"cheap": profile(&cheap.url())}})));
    std::fs::write(chat.rig.home.join("skills/pirate.md"), "Speak like a pirate.").unwrap();
    assert_eq!(chat.call("create_subagent", json!({"task": "Greet", "persona": "pirate", "model": "cheap"})), "Arr.");
    has(cheap.last().system(), "Speak like a pirate.");
    has(chat.call("create_subagent", json!({"task": "Greet", "persona": "../prompts/99_SOUL"})), "no persona called");
    has(chat.call("create_subagent", json!({"task": "Greet", "model": "dear"})), "dear");
}

#[test]
fn at_most_four_run_at_once_and_they_share_the_budget() {
    let mut chat =
        Chat::with(with_helpers(|_| Step::stall()), |rig| _ = rig.set(json!({"budget": {"tokens_per_day": 1000}})));
    chat.provider.push(delegate(6).usage(1, 0, 1));
    chat.socket.post("Go");
    wait_until("four ask", || chat.provider.count() >= 5);
    chat.socket.interrupt();
    chat.socket.rest().error("interrupted");
    assert_eq!(chat.provider.count(), 5);

    chat.provider.push(delegate(2).usage(2000, 0, 1));
    chat.socket.say("Again").error("budget");
    assert_eq!(chat.provider.count(), 6);
}

#[test]
fn a_timeout_ends_every_subagent_and_its_process() {
    let sleep = unique_sleep();
    let command = json!({"command": sleep, "timeout": 600, "read_only": true});
    let provider = with_helpers(move |_| Step::call("run_command", command.clone()));
    provider.push(delegate(3));
    let rig = Rig::new(&provider.url());
    let child = rig.spawn(&["ask", "--timeout", "4", "Go"]);
    wait_until("all three sleep", || running(&sleep) == 3);
    assert_eq!((Ran::of(child).code, running(&sleep)), (4, 0));
}
