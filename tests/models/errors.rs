//! The classifier. These bodies are written from providers' documented shapes, not recorded.

use aibox::llm::ErrorKind::{self, BadKey, BadRequest, NotConfigured, OutOfMoney, RateLimit, Transient};
use serde_json::{Value, json};

use crate::provider::{Provider, Step};
use crate::rig::{DIALECTS, KEY_A, Rig, assert_says, events};

fn message(text: &str) -> Value {
    json!({"error": {"message": text, "code": null}})
}

fn overflow(limit: impl Into<Option<u32>>) -> ErrorKind {
    ErrorKind::Overflow { context_tokens: limit.into() }
}

#[tokio::test]
async fn each_body_gets_its_kind_and_only_passing_faults_are_retried() {
    let error = |error: Value| json!({"error": error});
    let gemini = "The input token count (9000) exceeds the maximum number of tokens allowed (8192).";
    for (status, body, kind, attempts) in [
        (401, message("Authentication Fails"), BadKey, 1),
        (403, json!({"detail": "Forbidden"}), BadKey, 1),
        (400, json!([message("API key not valid. Please pass a valid API key.")]), BadKey, 1),
        (402, message("Insufficient Balance"), OutOfMoney, 1),
        (429, error(json!({"type": "insufficient_quota", "code": "project_spend_limit_exceeded"})), OutOfMoney, 1),
        (429, error(json!({"type": "exceeded_current_quota_error"})), OutOfMoney, 1),
        (429, error(json!({"code": "1113", "message": "余额不足"})), OutOfMoney, 1),
        (
            429,
            error(json!({"type": "rate_limit_error", "details": {"error_code": "enforced_spend_limit_reached"}})),
            OutOfMoney,
            1,
        ),
        (400, message("Your credit balance is too low"), OutOfMoney, 1),
        (429, error(json!({"code": "1308"})), RateLimit, 1),
        (429, error(json!({"code": "slow_down"})), RateLimit, 4),
        (413, error(json!({"code": "rate_limit_exceeded", "message": "reduce the length"})), RateLimit, 4),
        (400, error(json!({"code": "context_length_exceeded"})), overflow(None), 1),
        (400, message("This model's Maximum Context Length is 131,072 tokens."), overflow(131_072), 1),
        (400, message("prompt is too long: 210000 tokens > 200000 maximum"), overflow(200_000), 1),
        (413, error(json!({"type": "request_too_large"})), overflow(None), 1),
        (
            400,
            error(json!({"type": "exceed_context_size_error", "n_ctx": 4096, "n_prompt_tokens": 5000})),
            overflow(4096),
            1,
        ),
        (400, json!({"error": "prompt too long"}), overflow(None), 1),
        (400, error(json!({"code": "1261"})), overflow(None), 1),
        (400, message("Your request exceeded model token limit: 262144"), overflow(262_144), 1),
        (400, message("Range of input length should be [1, 30720]"), overflow(30_720), 1),
        (400, json!([message(gemini)]), overflow(8192), 1),
        (400, json!({"error": "This model's maximum prompt length is 131072"}), overflow(131_072), 1),
        (400, json!({"message": "Please reduce the length of the messages"}), overflow(None), 1),
        (400, error(json!({"message": "no", "failed_generation": "the rate limit"})), BadRequest, 1),
        (422, json!({"detail": [{"msg": "extra"}]}), BadRequest, 1),
        (404, message("no such model"), NotConfigured, 1),
        (500, message("tools param requires --jinja flag"), NotConfigured, 1),
        (400, message("\"auto\" tool choice requires --enable-auto-tool-choice"), NotConfigured, 1),
        (408, Value::Null, Transient, 4),
        (409, Value::Null, Transient, 4),
        (529, error(json!({"type": "overloaded_error"})), Transient, 4),
    ] {
        let provider = Provider::script(vec![Step::status(status, body.to_string()); 9]);
        let error = Rig::lone(&provider, json!({})).hello().await.error();
        assert_eq!((error.kind, provider.count()), (kind, attempts), "{status} {body}");
        assert_says(error, &["`main`", &status.to_string()]);
    }
}

#[tokio::test]
async fn headers_change_the_verdict() {
    for (step, kind, attempts) in [
        (Step::status(402, "{}").header("retry-after", "1"), RateLimit, 4),
        (Step::status(503, "{}").header("x-should-retry", "false"), Transient, 1),
        (Step::status(400, "{}").header("x-should-retry", "true"), BadRequest, 4),
    ] {
        let provider = Provider::script(vec![step; 9]);
        assert_eq!((Rig::lone(&provider, json!({})).hello().await.error().kind, provider.count()), (kind, attempts));
    }
}

#[tokio::test]
async fn a_body_is_masked_before_it_is_cut() {
    for padding in [0, 190] {
        let body = message(&format!("{}{KEY_A}\n\u{1b}[2J{}", "x".repeat(padding), "y".repeat(5000)));
        let provider = Provider::script(vec![Step::status(401, body.to_string())]);
        let error = Rig::lone(&provider, json!({"api_key_env": "KEY_A"})).hello().await.error().to_string();
        assert_says(&error, &["[secret]", "…", "Check KEY_A in keys.env"]);
        assert!(!error.contains("sk-") && !error.contains(['\n', '\u{1b}']), "{error}");
        assert!(error.matches(['x', 'y']).count() <= 200, "{error}");
    }
}

#[tokio::test]
async fn an_error_after_200_is_still_an_error() {
    let overloaded = json!({"type": "error", "error": {"type": "overloaded_error", "message": "Overloaded"}});
    for dialect in DIALECTS {
        let provider = Provider::script(vec![Step::text_then_error("Half", &overloaded.to_string())]);
        let outcome = Rig::lone(&provider, json!({"dialect": dialect})).hello().await;
        assert_eq!((outcome.error().kind, outcome.text.as_str(), provider.count()), (Transient, "Half", 1));
        assert_says(outcome.error(), &["Overloaded"]);
    }
    let finish = |reason| json!({"choices": [{"delta": {"content": "a"}, "finish_reason": reason}]});
    for (dialect, event, kind) in [
        ("openai", json!({"error": {"code": 429, "message": "busy"}}), RateLimit),
        ("openai", json!({"choices": [{"error": {"code": 402}, "finish_reason": "error"}]}), OutOfMoney),
        ("openai", json!([{"error": {"code": 503}}]), Transient),
        ("openai", finish("error"), Transient),
        ("openai", finish("network_error"), Transient),
        ("openai", finish("insufficient_system_resource"), Transient),
        ("openai", finish("aborted"), Transient),
        ("openai", finish("model_context_window_exceeded"), overflow(None)),
        ("anthropic", json!({"type": "error", "error": {"type": "rate_limit_error"}}), RateLimit),
        (
            "anthropic",
            json!({"type": "message_delta", "delta": {"stop_reason": "model_context_window_exceeded"}}),
            overflow(None),
        ),
        ("responses", json!({"type": "error", "code": "insufficient_quota"}), OutOfMoney),
        (
            "responses",
            json!({"type": "response.failed", "response": {"error": {"code": "context_length_exceeded"}}}),
            overflow(None),
        ),
    ] {
        let provider = Provider::script(vec![events(std::slice::from_ref(&event)); 9]);
        assert_eq!(Rig::lone(&provider, json!({"dialect": dialect})).hello().await.error().kind, kind, "{event}");
    }
}

#[tokio::test]
async fn a_body_that_is_no_reply_is_named_for_what_it_is() {
    let page = "<!doctype html><title>Hotel Wi-Fi</title><p>Sign in";
    for (step, expected) in [
        (Step::status(200, page), "web page instead of a model's reply: Hotel Wi-Fi"),
        (Step::status(502, page), "(HTTP 502): Hotel Wi-Fi."),
        (Step::status(200, ""), "empty reply"),
        (Step::status(200, "OK"), "empty reply"),
        (Step::status(200, r#"{"hello":1}"#), "cannot be read"),
        (Step::status(200, r#"{"error":{"message":"no luck"}}"#), "no luck"),
        (Step::sse("data: {oops\n\n", 0), "cannot be read: {oops"),
        (Step::text_then_cut("Half"), "cut off"),
    ] {
        for dialect in DIALECTS {
            let provider = Provider::script(vec![step.clone(); 9]);
            assert_says(Rig::lone(&provider, json!({"dialect": dialect})).hello().await.error(), &[expected]);
        }
    }
}

#[tokio::test]
async fn a_runaway_reply_is_stopped() {
    let mebibyte = "a".repeat(1 << 20);
    for (step, expected) in [
        (Step::status(200, format!("data: {}", mebibyte.repeat(5))), "more than 4 MiB"),
        (Step::status(200, format!("{{{}", mebibyte.repeat(5))), "more than 4 MiB"),
        (Step::drip(&[&mebibyte; 3], Default::default()), "more than 2 MiB"),
        (Step::calls(vec![("weather", json!({})); 129]), "more than 128 tool calls"),
    ] {
        let provider = Provider::script(vec![step]);
        assert_says(Rig::lone(&provider, json!({})).hello().await.error(), &[expected]);
    }
}

#[tokio::test]
async fn a_server_that_hides_overflow_is_not_sent_one() {
    let provider = Provider::script(vec![]);
    let mut rig = Rig::lone(&provider, json!({"provider": "ollama"}));
    rig.system = "word ".repeat(3500);
    rig.hello().await.answer();
    rig.system = "word ".repeat(7000);
    assert_eq!((rig.hello().await.error().kind, provider.count()), (overflow(4096), 1));
}
