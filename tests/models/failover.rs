//! Fallbacks, cooldowns and retries, on a fake clock.

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use aibox::llm::{ErrorKind, Event};
use serde_json::{Value, json};

use crate::provider::{Provider, Step};
use crate::rig::{KEY_A, KEY_B, Rig, assert_says, profile, until, user};

const SECOND: Duration = Duration::from_secs(1);

/// `main`, which falls back to `spare`, each with its own key.
fn pair(main: &Provider, spare: &Provider, mut settings: Value) -> Rig {
    (settings["api_key_env"], settings["fallback"]) = (json!("KEY_A"), json!(["spare"]));
    let spare = profile(spare, json!({"api_key_env": "KEY_B", "dialect": "anthropic", "model": "other"}));
    Rig::new(json!({"main": profile(main, settings), "spare": spare}))
}

async fn who_answers(rig: &Rig) -> String {
    rig.hello().await.answer().profile
}

#[tokio::test]
async fn status_by_first_token_by_cooldown() {
    // The seconds for which each status sidelines a profile.
    let statuses = [(400, 0), (413, 0), (422, 0), (401, 600), (402, 600), (404, 30), (408, 30), (429, 30), (503, 30)];
    for ((status, cooldown), after_token) in statuses.into_iter().flat_map(|case| [(case, false), (case, true)]) {
        let case = format!("{status}, after a token: {after_token}");
        let body = json!({"error": {"code": status}}).to_string();
        let step = if after_token { Step::text_then_error("Half", &body) } else { Step::status(status, body) };
        let (main, spare) = (Provider::script(vec![step]), Provider::script(vec![]));
        let rig = pair(&main, &spare, json!({}));

        let outcome = rig.hello().await;
        if cooldown > 0 && !after_token {
            assert_eq!([outcome.answer().profile, outcome.answer().model], ["spare", "other"], "{case}");
            assert_says(outcome.notices.concat(), &["`main`", &status.to_string(), "falling back to `spare`"]);
        } else {
            assert_eq!((outcome.error().profile.as_str(), spare.count()), ("main", 0), "{case}");
        }
        assert_eq!((main.count(), rig.timer.elapsed()), (1, Duration::ZERO), "{case}");

        if cooldown > 0 {
            rig.timer.advance(SECOND * (cooldown - 1));
            let outcome = rig.hello().await;
            assert_eq!((outcome.answer().profile.as_str(), main.count()), ("spare", 1), "{case}");
            assert_says(outcome.notices.concat(), &["a short while ago; falling back to `spare`"]);
            rig.timer.advance(SECOND);
        }
        assert_eq!(who_answers(&rig).await, "main", "{case}");

        for (provider, own, other) in [(&main, KEY_A, KEY_B), (&spare, KEY_B, KEY_A)] {
            assert!(provider.requests().iter().all(|seen| seen.key() == Some(own)), "{case}");
            assert!(!format!("{:?}", provider.requests()).contains(other), "{case}");
        }
    }
}

#[tokio::test]
async fn an_interrupt_neither_fails_over_nor_changes_a_cooldown() {
    for (after_token, is_cooling) in [(false, false), (true, false), (false, true), (true, true)] {
        let spare = Provider::script(vec![]);
        let main = Provider::script(vec![]);
        let rig = pair(&main, &spare, json!({}));
        if is_cooling {
            main.push(Step::status(503, ""));
            who_answers(&rig).await;
        }
        let (asked, idle, name) = if is_cooling { (&spare, &main, "spare") } else { (&main, &spare, "main") };
        asked.push(if after_token { Step::text_then_stall("Half") } else { Step::stall() });
        let (before, streamed) = (idle.count(), AtomicBool::new(false));
        let mut on = |event: Event<'_>| streamed.store(event == Event::Text("Half"), Ordering::Relaxed);
        let messages = [user("hello")];
        tokio::select! {
            result = rig.ask_with("main", &messages, &mut on) => panic!("not interrupted: {result:?}"),
            () = until(|| asked.count() > before && streamed.load(Ordering::Relaxed) == after_token) => {}
        }
        until(|| asked.hangups() == 1).await;
        assert_eq!((who_answers(&rig).await.as_str(), idle.count()), (name, before));
    }
}

#[tokio::test]
async fn retry_after_is_honoured_in_every_form_up_to_an_hour() {
    let limited = || Step::status(429, "{}").header("date", "Sun, 06 Nov 1994 08:00:00 GMT");
    let after = |value| limited().header("retry-after", value);
    for (step, millis) in [
        (after("90"), 90_000),
        (after("2.5"), 2500),
        (after("90").header("retry-after-ms", "1500"), 1500),
        (after("Sun, 06 Nov 1994 08:02:00 GMT"), 120_000),
        (after("Sunday, 06-Nov-94 08:03:00 GMT"), 180_000),
        (after("Sun Nov  6 08:04:00 1994"), 240_000),
        (Step::status(503, "").header("retry-after", "Fri, 01 Jan 2100 00:00:00 GMT"), 3_600_000),
        (Step::status(429, r#"[{"error":{"details":[{},{"retryDelay":"8.5s"}]}}]"#), 8500),
        (after("1e999"), 3_600_000),
        (after("soon"), 30_000),
        (after("-5"), 30_000),
        (after("NaN"), 30_000),
    ] {
        let (main, spare) = (Provider::script(vec![step.clone()]), Provider::script(vec![]));
        let rig = pair(&main, &spare, json!({}));
        for (millis, expected) in [(0, "spare"), (millis - 1, "spare"), (1, "main")] {
            rig.timer.advance(Duration::from_millis(millis));
            assert_eq!(who_answers(&rig).await, expected, "{step:?}");
        }
    }
}

#[tokio::test]
async fn a_cooldown_doubles_until_a_success() {
    let down = || Step::status(500, "");
    let (main, spare) = (Provider::script(vec![down(), down(), Step::text("up"), down()]), Provider::script(vec![]));
    let rig = pair(&main, &spare, json!({}));
    for (seconds, attempts) in [(0, 1), (30, 2), (59, 2), (1, 3), (0, 4), (30, 5)] {
        rig.timer.advance(SECOND * seconds);
        who_answers(&rig).await;
        assert_eq!(main.count(), attempts);
    }
}

#[tokio::test]
async fn a_lone_profile_retries_briefly_and_is_never_locked_out() {
    let provider = Provider::script(vec![Step::status(503, ""); 4]);
    let rig = Rig::lone(&provider, json!({}));
    let outcome = rig.hello().await;
    assert_eq!((outcome.error().kind, rig.timer.elapsed()), (ErrorKind::Transient, Duration::from_millis(3500)));
    assert_says(outcome.notices.concat(), &["retrying in 0.5 s", "retrying in 1 s", "retrying in 2 s"]);

    for step in [Step::status(401, ""), Step::status(429, "").header("retry-after", "3000")] {
        provider.push(step);
        rig.hello().await.error();
        let next = rig.hello().await;
        assert_eq!((next.answer().reply.text.as_str(), next.notices.len()), ("ok", 0));
    }
    assert_eq!(rig.timer.elapsed(), Duration::from_millis(3500));
}

#[tokio::test]
async fn a_lone_profile_waits_as_asked_within_its_budget() {
    for (budget, waited) in [(60, 7), (5, 0)] {
        let provider = Provider::script(vec![Step::status(429, "").header("retry-after", "7")]);
        let rig = Rig::lone(&provider, json!({"timeout_budget": budget}));
        let outcome = rig.hello().await;
        assert_eq!((outcome.result.is_ok(), rig.timer.elapsed()), (waited > 0, SECOND * waited));
        if waited == 0 {
            assert_says(outcome.error(), &["Try again in 7 s"]);
        }
    }
}

#[tokio::test]
async fn a_short_wait_asked_of_one_call_holds_the_next() {
    let step = Step::status(429, "").header("retry-after", "7").header("x-should-retry", "false");
    let provider = Provider::script(vec![step]);
    let rig = Rig::lone(&provider, json!({}));
    rig.hello().await.error();
    assert_says(rig.hello().await.notices.concat(), &["retrying in 7 s"]);
    assert_eq!(rig.timer.elapsed(), SECOND * 7);
}

#[tokio::test]
async fn when_all_fail_the_error_names_each_and_is_the_first_unless_compacting_would_help() {
    let overflow = ErrorKind::Overflow { context_tokens: None };
    for (body, kind, words) in
        [("no", ErrorKind::RateLimit, "`spare` rejected"), ("prompt is too long", overflow, "`spare` cannot fit")]
    {
        let main = Provider::script(vec![Step::status(429, "").header("retry-after", "600")]);
        let spare = Provider::with(move |_| Step::status(400, body));
        let rig = pair(&main, &spare, json!({}));
        for _ in 0..2 {
            let error = rig.hello().await.error();
            assert_eq!((error.kind, main.count()), (kind, 1));
            assert_says(error, &["`main` hit a rate limit", words]);
        }
    }
}

#[tokio::test]
async fn fallbacks_go_one_level_deep_and_skip_the_unusable() {
    let (down, up) = (Provider::with(|_| Step::status(401, "")), Provider::script(vec![]));
    let rig = Rig::new(json!({
        "main": profile(&down, json!({"fallback": ["locked", "second", "second"]})),
        "locked": profile(&up, json!({"api_key_env": "UNSET", "fallback": ["third"]})),
        "second": profile(&down, json!({"model": "second", "fallback": ["third"]})),
        "third": profile(&up, json!({})),
    }));
    assert_eq!((rig.hello().await.error().kind, down.count(), up.count()), (ErrorKind::BadKey, 2, 0));
    let outcome = rig.ask("locked", &[user("hello")]).await;
    assert_eq!(outcome.answer().profile, "third");
    assert_says(outcome.notices.concat(), &["UNSET", "Falling back to `third`"]);
}

#[tokio::test]
async fn a_cooldown_belongs_to_one_server_model_and_key() {
    let (shared, spare) = (Provider::script(vec![Step::status(401, "")]), Provider::script(vec![]));
    let with = |key, model| profile(&shared, json!({"api_key_env": key, "model": model, "fallback": ["spare"]}));
    let rig = Rig::new(json!({
        "main": with("SAVED", "m"), "twin": with("SAVED", "m"), "key": with("KEY_B", "m"), "model": with("SAVED", "n"),
        "spare": profile(&spare, json!({})),
    }));
    rig.secrets.save("SAVED", &"the-old-key".into()).unwrap();
    for (asked, expected) in [("main", "spare"), ("twin", "spare"), ("key", "key"), ("model", "model")] {
        assert_eq!(rig.ask(asked, &[user("hello")]).await.answer().profile, expected);
    }
    rig.secrets.save("SAVED", &"the-new-key".into()).unwrap();
    assert_eq!(who_answers(&rig).await, "main");
}

#[tokio::test]
async fn a_silent_profile_gives_way_to_its_fallback() {
    let (main, spare) = (Provider::script(vec![Step::stall()]), Provider::script(vec![]));
    let outcome = pair(&main, &spare, json!({"timeout": 0.1})).hello().await;
    assert_eq!(outcome.answer().profile, "spare");
    assert_says(outcome.notices.concat(), &["timed out after 0.1 s"]);
}

#[tokio::test]
async fn the_budget_covers_the_whole_chain() {
    let (main, spare) = (Provider::script(vec![Step::stall()]), Provider::script(vec![]));
    let mut rig = pair(&main, &spare, json!({"timeout_budget": 0.1}));
    rig.models = aibox::llm::Models::new(rig.secrets.clone());
    assert_says(rig.hello().await.error(), &["timed out", "`timeout_budget`"]);
    assert_eq!(spare.count(), 0);
}
