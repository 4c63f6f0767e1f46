//! Profiles, failover and spending as a user meets them. The model layer has its own, finer tests.

use super::provider::Flavour;
use super::*;

#[test]
fn a_conversation_moves_between_dialects_at_any_point() {
    let thinker = |request: &provider::Seen| match request.ends_with_result() {
        true => Step::text("Done.").reasoning("It worked."),
        false => Step::call("calculator", json!({"expression": request.messages().len().to_string()}))
            .reasoning("Let me see."),
    };
    let (anthropic, responses) = (Provider::with(thinker), Provider::with(thinker));
    let mut chat = Chat::with(Provider::with(thinker).imitate(Flavour::DeepSeek), |rig| {
        rig.set(json!({"models": {"main": {"provider": "deepseek"}, "a": profile(&anthropic.url()), "r": profile(&responses.url())}}));
        rig.set(json!({"models": {"a": {"dialect": "anthropic"}, "r": {"dialect": "responses"}}}));
    });
    for name in ["main", "a", "r", "a", "main", "r"] {
        chat.socket.command(&format!("/model {name}"));
        let frames = chat.socket.say("Again");
        assert_eq!((frames.answer(), &frames.receipt()["profile"]), ("Done.", &json!(name)));
    }
    chat.crash();
    has(chat.socket.command("/model"), "r (scripted), in use");
    has(chat.socket.command("/model nobody"), "nobody");
    assert_eq!((chat.socket.say("Again").answer(), responses.count()), ("Done.", 6));
}

#[test]
fn a_running_turn_keeps_its_model() {
    let other = Provider::script(vec![]);
    let steps = vec![shell("until [ -e go ]; do sleep 0.02; done"), Step::text("Still me.")];
    let mut chat =
        Chat::with(Provider::script(steps), |rig| _ = rig.set(json!({"models": {"other": profile(&other.url())}})));
    chat.socket.post("Go");
    chat.socket.until(&["tool_started"]);
    chat.socket.command("/model other");
    chat.rig.write("go", "");
    assert_eq!((chat.socket.rest().answer(), chat.socket.say("Next").answer(), other.count()), ("Still me.", "ok", 1));
}

#[test]
fn the_user_sees_who_answered_and_the_cooldown_spans_conversations() {
    let spare = Provider::script(vec![]);
    let mut chat = Chat::with(Provider::with(|_| Step::status(429, "slow down").header("retry-after", "600")), |rig| {
        rig.set(json!({"models": {"main": {"fallback": ["spare"]}, "spare": {"api_url": spare.url(), "model": "small", "api_key_env": ""}}}));
    });
    let frames = chat.socket.say("Hello");
    has(frames.text("info"), "spare");
    has(text(&frames.receipt()["summary"]), "from spare (small)");
    chat.daemon.connect().say("Hello").answer();
    assert_eq!((chat.provider.count(), spare.count(), spare.last().key()), (1, 2, None));
}

#[test]
fn usage_is_counted_once_through_kills_and_clears_and_the_cap_holds() {
    let mut chat = Chat::with(Provider::with(|_| Step::text("ok").usage(900, 600, 100)), |rig| {
        rig.set(json!({"budget": {"tokens_per_day": 3500}, "models": {"main": {"price": {"input": 10, "cached_input": 1, "output": 30}}}}));
    });
    assert_eq!(chat.socket.say("one").receipt()["cost"], 0.0066);
    has(chat.socket.command("/usage"), "Today: 1000 tokens of 3500");
    chat.socket.say("two").answer();
    chat.crash();
    chat.crash();
    chat.socket.say("three").answer();
    chat.socket.command("/clear");
    chat.socket.say("four").answer();
    chat.crash();
    has(chat.socket.say("five").error("budget"), "3500");
    has(chat.socket.command("/compact"), "budget");
    has(chat.socket.command("/usage"), "main: 4 calls, 3600 in (2400 cached), 400 out, cost 0.0264");
    drop(chat.daemon);
    assert_eq!((chat.rig.run(&["ask", "six"]).code, chat.provider.count()), (2, 4));
}

#[test]
fn a_second_look_flags_what_the_receipt_does_not_support() {
    let verdict = "```json\n{\"unsupported\": [\"the mail was sent\"], \"confidence\": 0.9}\n```";
    let steps = vec![Step::text("I sent the mail."), Step::text(verdict), Step::text("Hello."), Step::text("no idea")];
    let mut chat =
        Chat::with(Provider::script(steps), |rig| _ = rig.set(json!({"models": {"main": {"second_look": true}}})));
    let frames = chat.socket.say("Send it");
    assert_eq!(
        (frames.text("chunk").as_str(), &frames.receipt()["second_look"]["confidence"]),
        ("I sent the mail.", &json!(0.9))
    );
    has(text(&frames.receipt()["summary"]), "no support for: the mail was sent");
    has(chat.provider.last().last_user(), "No tool ran");
    has(text(&chat.socket.say("Hi").receipt()["summary"]), "No second look was taken");
}

#[test]
fn a_mood_is_shown_and_voiced_by_a_persona() {
    let mut chat = Chat::new(vec![]);
    std::fs::write(chat.rig.home.join("skills/pirate.md"), "Speak like a pirate.").unwrap();
    let frames = chat.attempt("express_emotion", json!({"mood": "happy", "intensity": 0.8, "persona": "Pirate"}));
    assert_eq!(
        frames.of("emotion"),
        [&json!({"type": "emotion", "mood": "happy", "intensity": 0.8, "persona": "Pirate"})]
    );
    has(chat.result(), "Speak like a pirate.");
}
