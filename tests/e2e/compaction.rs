use super::provider::Seen;
use super::*;

fn is_summary(request: &Seen) -> bool {
    request.tool_names().is_empty()
}

fn overflow() -> Step {
    Step::status(400, json!({"error": {"code": "context_length_exceeded", "message": "too long"}}).to_string())
}

/// Its summary is every `fact-N` that it was shown.
fn summarise(request: &Seen) -> Step {
    let asked = request.last_user();
    let facts: Vec<&str> = asked.split_whitespace().filter(|word| word.starts_with("fact-")).collect();
    Step::text(format!("Notes: {}", facts.join(" ")))
}

fn without_cache_markers(mut value: Value) -> Value {
    match &mut value {
        Value::Object(fields) => {
            fields.shift_remove("cache_control");
            fields.values_mut().for_each(|field| *field = without_cache_markers(field.take()));
        }
        Value::Array(items) => items.iter_mut().for_each(|item| *item = without_cache_markers(item.take())),
        _ => {}
    }
    value
}

/// A request as text that the next one must start with.
fn prefix(request: &Seen) -> String {
    let parts = [&request.json["system"], &request.json["instructions"], &request.json["tools"]]
        .into_iter()
        .chain(request.messages());
    parts.map(|part| without_cache_markers(part.clone()).to_string()).collect()
}

#[test]
fn over_200_turns_each_request_begins_with_the_last_except_across_a_compaction() {
    for dialect in ["openai", "anthropic", "responses"] {
        let provider = Provider::with(|request| match request.last_user() {
            _ if is_summary(request) => summarise(request),
            asked if asked.ends_with('7') && !request.ends_with_result() => {
                Step::call("get_current_time", json!({})).reasoning("The time.")
            }
            _ => Step::text("Noted. ".repeat(40)).reasoning("Hm."),
        });
        let mut chat = Chat::with(provider, |rig| {
            _ = rig.set(json!({"models": {"main": {"dialect": dialect, "context_tokens": 16000}}}))
        });
        for turn in 0..200 {
            if turn % 70 == 69 {
                std::fs::write(chat.rig.home.join("prompts/20_MORE.md"), format!("Edited at {turn}.")).unwrap();
                chat.crash();
            }
            chat.socket.say(&format!("Remember fact-{turn}")).answer();
        }
        let requests = chat.provider.requests();
        let compactions = requests.windows(2).filter(|pair| is_summary(&pair[0]) && !is_summary(&pair[1])).count();
        assert!((1..8).contains(&compactions), "{dialect}: {compactions}");
        for pair in requests.windows(2).filter(|pair| !pair.iter().any(is_summary)) {
            assert!(prefix(&pair[1]).starts_with(&prefix(&pair[0])), "{dialect}:\n{}\n{}", pair[0].raw, pair[1].raw);
        }
        let last = chat.provider.last().raw.replace(['"', '\\'], " ");
        (0..200).for_each(|turn| has(&last, &format!("fact-{turn} ")));
    }
}

#[test]
fn a_4096_token_context_holds_chinese_and_long_results() {
    // This model counts a token for each Chinese character, and for each three other bytes.
    let tokens = |request: &Seen| request.raw.chars().map(|c| if c.is_ascii() { 1 } else { 3 }).sum::<u64>() / 3;
    let provider = Provider::with(move |request| match request.ends_with_result() {
        _ if tokens(request) > 4096 => overflow(),
        _ if is_summary(request) => summarise(request),
        true => Step::text("好的。").usage(tokens(request), 0, 3),
        false => shell("yes 天气 | head -3000").usage(tokens(request), 0, 20),
    });
    let mut chat = Chat::with(provider, |rig| _ = rig.set(json!({"models": {"main": {"context_tokens": 4096}}})));
    for turn in 0..12 {
        let message = format!("fact-{turn} {}", "今天天气很好".repeat(100));
        assert_eq!(chat.socket.say(&message).answer(), "好的。");
        has(&chat.provider.last().raw, &message);
    }
    assert!(chat.provider.requests().iter().all(|request| tokens(request) <= 4096));
    has(&chat.provider.last().raw, "fact-0 ");
    has(chat.daemon.join(&chat.socket.conversation).history(), "user: fact-0 今天");
}

#[test]
fn an_overflow_error_compacts_in_pieces_that_fit() {
    let provider = Provider::with(|request| match is_summary(request) {
        true if request.raw.len() > 5000 => overflow(),
        true => summarise(request),
        false if request.raw.len() > 24_000 => overflow(),
        false => Step::text("ok"),
    });
    let mut chat = Chat::with(provider, |_| {});
    (0..25).for_each(|turn| _ = chat.socket.say(&format!("fact-{turn} {}", "filler ".repeat(150))).answer());
    assert!(
        chat.provider.requests().iter().filter(|request| is_summary(request) && request.raw.len() <= 5000).count() > 2
    );
    (0..25).for_each(|turn| has(chat.provider.last().raw.replace('"', " "), &format!("fact-{turn} ")));
}

#[test]
fn a_failed_summary_loses_nothing_and_a_good_one_survives_a_kill() {
    let mut chat = Chat::new(vec![]);
    has(chat.socket.command("/compact"), "nothing to compact");
    ["first words", "second words", "latest words"].iter().for_each(|words| _ = chat.socket.say(words).answer());
    for failure in [Step::status(400, "no"), Step::text(" "), Step::text("The user").cut_by_length()] {
        chat.provider.push(failure);
        has(chat.socket.command("/compact"), "Nothing was compacted");
    }
    chat.provider.push(Step::text("A summary."));
    has(chat.socket.command("/compact"), "Compacted from");
    ["first words", "second words"].iter().for_each(|words| has(chat.provider.last().last_user(), words));
    chat.crash();
    chat.socket.say("next").answer();
    let raw = chat.provider.last().raw;
    assert!(raw.contains("A summary.") && raw.contains("latest words") && !raw.contains("first words"));
}

#[test]
fn a_small_fallback_answers_after_a_compaction() {
    let small = Provider::with(|request| if request.raw.len() > 12_000 { overflow() } else { Step::text("Small.") });
    let steps = (0..6).map(|_| Step::text("Large.")).chain([Step::status(503, "down").header("retry-after", "600")]);
    let mut chat = Chat::with(Provider::script(steps.collect()), |rig| {
        rig.set(json!({"models": {"main": {"fallback": ["small"]}, "small": profile(&small.url())}}));
        rig.set(json!({"models": {"small": {"context_tokens": 4096}}}));
    });
    (0..6).for_each(|_| _ = chat.socket.say(&"filler ".repeat(300)).answer());
    assert_eq!(chat.socket.say("And now?").answer(), "Small.");
}

#[test]
fn a_clear_right_after_a_compact_leaves_nothing_waiting() {
    let mut chat = Chat::new(vec![]);
    chat.socket.say("hello").answer();
    ["/compact", "/clear"].iter().for_each(|command| chat.socket.send(json!({"type": "command", "command": command})));
    chat.socket.until(&["command_result", "error"]);
    assert_eq!(chat.daemon.stop(), Some(0));
    assert!(!std::fs::read_to_string(chat.rig.folder.path().join("log")).unwrap().contains("did not end in time"));
}

#[test]
fn a_summary_that_runs_on_is_cut_off_and_kept() {
    let provider = Provider::with(|request| match is_summary(request) {
        true => Step::text_then_stall(&format!("The user keeps bees.{}", " And so on.".repeat(400))),
        false => Step::text("Noted."),
    });
    let mut chat = Chat::with(provider, |rig| _ = rig.set(json!({"models": {"main": {"context_tokens": 4096}}})));
    ["first words", "latest words"].iter().for_each(|words| _ = chat.socket.say(words).answer());
    has(chat.socket.command("/compact"), "Compacted from");
    chat.socket.say("next").answer();
    has(chat.provider.last().raw, "The user keeps bees.");
}
