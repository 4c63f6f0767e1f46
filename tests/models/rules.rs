//! The scripted provider's own rules: other tests are only as strict as these.

use aibox::net::Trusted;
use reqwest::Method;
use serde_json::{Value, json};

use crate::provider::{Flavour, Provider};
use crate::rig::assert_says;

#[tokio::test]
async fn the_provider_refuses_what_a_real_one_would() {
    let hi = json!({"role": "user", "content": "hi"});
    let call = json!({"role": "assistant", "content": "", "tool_calls": [{"id": "a", "function": {"name": "f", "arguments": "{}"}}]});
    let result = json!({"role": "tool", "tool_call_id": "a", "content": ""});
    let paired = json!([hi, call, result]);
    let details =
        json!({"role": "assistant", "content": "x", "reasoning_details": [{"type": "reasoning.text", "text": "a"}]});
    let blocks = |blocks: Value| json!([hi, {"role": "assistant", "content": blocks}, hi]);
    let thinking = |signature| blocks(json!([{"type": "thinking", "thinking": "", "signature": signature}]));
    let chat = "chat/completions";
    for (flavour, path, messages, violation) in [
        (Flavour::Generic, chat, json!([hi, call]), "without a result"),
        (Flavour::Generic, chat, json!([hi, call, hi, result]), "without a result"),
        (Flavour::Generic, chat, json!([hi, result]), "without a call"),
        (Flavour::Generic, chat, json!([hi, call, result, call, result]), "used twice"),
        (Flavour::DeepSeek, chat, paired.clone(), "must be passed back"),
        (Flavour::Kimi, chat, paired.clone(), "reasoning_content is missing"),
        (Flavour::Gemini, chat, paired.clone(), "thought_signature"),
        (Flavour::OpenAi, chat, paired, "/v1/responses"),
        (Flavour::OpenRouter, chat, json!([hi, details, hi]), "invalid signature"),
        (Flavour::Anthropic, "messages", thinking("made up"), "bound to a different conversation"),
        (Flavour::Anthropic, "messages", thinking("scripted-seal-0-0"), "another model's"),
        (
            Flavour::Anthropic,
            "messages",
            blocks(json!([{"type": "tool_use", "id": "a", "name": "f"}])),
            "without a result",
        ),
        (Flavour::OpenAi, "responses", json!([hi, {"type": "reasoning", "id": "rs_1"}]), "encrypted_content"),
        (Flavour::OpenAi, "responses", json!([hi, {"type": "function_call_output", "call_id": "a"}]), "without a call"),
    ] {
        let provider = Provider::script(vec![]).imitate(flavour);
        let mut body =
            json!({"model": "m", "stream": true, "tools": [{"name": "f", "input_schema": {}}], "messages": messages});
        match path {
            "messages" => body["max_tokens"] = json!(1),
            "responses" => body["store"] = json!(false),
            _ => {}
        }
        let url = format!("{}/{path}", provider.url()).parse().unwrap();
        let request = Trusted::default().request(Method::POST, &url).await.unwrap().header("anthropic-version", "1");
        assert_eq!(request.body(body.to_string()).send().await.unwrap().status(), 400, "{violation}");
        assert_says(provider.take_violations().concat(), &[violation]);
    }
}

#[tokio::test]
#[should_panic(expected = "the provider refused requests")]
async fn a_refusal_fails_the_test() {
    let provider = Provider::script(vec![]);
    let url = format!("{}/messages", provider.url()).parse().unwrap();
    Trusted::default().request(Method::POST, &url).await.unwrap().body("[]").send().await.unwrap();
}
