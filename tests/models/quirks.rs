//! Habits of real servers for which no recording exists. These streams are written from reports of them.

use aibox::llm::{Answer, Message, Stop, Usage};
use serde_json::{Value, json};

use crate::provider::{Provider, Step};
use crate::rig::{Outcome, Rig, assert_says, events, result, user};

fn delta(delta: Value) -> Value {
    json!({"choices": [{"delta": delta}]})
}

fn finish(reason: &str) -> Value {
    json!({"choices": [{"delta": null, "finish_reason": reason}]})
}

/// A reply of these deltas, ending in "stop".
fn deltas(deltas: impl IntoIterator<Item = Value>) -> Step {
    events(&deltas.into_iter().map(delta).chain([finish("stop")]).collect::<Vec<_>>())
}

fn fragment(index: impl Into<Option<u32>>, id: &str, name: &str, arguments: impl Into<Value>) -> Value {
    json!({"tool_calls": [{"index": index.into(), "id": id, "function": {"name": name, "arguments": arguments.into()}}]})
}

async fn play(dialect: &str, step: Step) -> Outcome {
    Rig::lone(&Provider::script(vec![step]), json!({"dialect": dialect})).hello().await
}

fn calls(answer: &Answer) -> String {
    answer.reply.calls.iter().map(|call| format!("{}({})", call.name, call.arguments)).collect()
}

#[tokio::test]
async fn fragments_find_their_calls() {
    let f = |index: Option<u32>, id, name, arguments: &str| fragment(index, id, name, arguments);
    let (zero, one) = (Some(0), Some(1));
    for (quirk, fragments) in [
        ("no index", vec![f(None, "a", "f", "{"), f(None, "", "", "}"), f(None, "b", "g", "[]")]),
        ("index reused", vec![f(zero, "a", "f", "{}"), f(zero, "b", "g", "["), f(zero, "", "", "]")]),
        ("first index is 1", vec![f(one, "a", "f", "{"), f(one, "", "", "}"), f(Some(2), "b", "g", "[]")]),
        ("interleaved", vec![f(zero, "a", "f", "{"), f(one, "b", "g", "["), f(zero, "", "", "}"), f(one, "", "", "]")]),
        ("one id for all", vec![f(zero, "a", "f", "{"), f(zero, "a", "f", "}"), f(one, "a", "g", "[]")]),
        ("no ids", vec![f(zero, "", "f", "{"), f(zero, "", "f", "}"), f(one, "", "g", "[]")]),
        ("neither ids nor indexes", vec![f(None, "", "f", "{}"), f(None, "", "g", "[]"), f(None, "", "", "")]),
        ("parsed arguments", vec![fragment(0, "a", "f", json!({})), fragment(1, "b", "g", json!([]))]),
    ] {
        let answer = play("openai", deltas(fragments)).await.answer();
        assert_eq!((calls(&answer).as_str(), answer.stop), ("f({})g([])", Stop::Done), "{quirk}");
        assert_ne!(answer.reply.calls[0].id, answer.reply.calls[1].id, "{quirk}");
    }
    assert_eq!(calls(&play("openai", deltas([fragment(0, "a", "f", Value::Null)])).await.answer()), "f()");
}

#[tokio::test]
async fn ids_become_portable_and_distinct_across_turns() {
    let long = "x".repeat(41);
    let step = deltas((0..).zip(["0", "functions.f:1", &long, ""]).map(|(index, id)| fragment(index, id, "f", "{}")));
    let provider = Provider::script(vec![step.clone(), step]);
    let mut history = Vec::new();
    Rig::lone(&provider, json!({})).turn("main", &mut history, "go").await;
    assert_eq!(provider.last().results().len(), 8);
}

#[tokio::test]
async fn leading_think_tags_become_reasoning_wherever_they_are_split() {
    for (content, reasoning, text) in [
        ("\n<think>a <b </t</think>\n\nUse <think>.", "a <b </t", "Use <think>."),
        ("<think>never closed </thi", "never closed </thi", ""),
        (" <thin ice", "", " <thin ice"),
        ("<thi", "", "<thi"),
    ] {
        for split in 0..content.len() {
            let pieces = <[_; 2]>::from(content.split_at(split)).map(|piece| json!({"content": piece}));
            let reply = play("openai", deltas(pieces)).await.answer().reply;
            assert_eq!((reply.reasoning.as_str(), reply.text.as_str()), (reasoning, text), "split at {split}");
        }
    }
}

#[tokio::test]
async fn reasoning_under_both_names_counts_once() {
    let both =
        [json!({"reasoning": "a", "reasoning_content": "a"}), json!({"reasoning": "b", "reasoning_content": ""})];
    assert_eq!(play("openai", deltas(both)).await.answer().reply.reasoning, "ab");
}

#[tokio::test]
async fn usage_is_found_wherever_it_is() {
    let usage = |name: &str, value: Value| json!({"prompt_tokens": 9, "completion_tokens": 2, name: value});
    for chunk in [
        json!({"choices": [{"usage": usage("cached_tokens", json!(5))}]}),
        json!({"choices": null, "usage": usage("prompt_cache_hit_tokens", json!(5))}),
        json!({"x_groq": {"usage": usage("prompt_tokens_details", json!({"cached_tokens": 5}))}}),
        json!({"usage": {"prompt_tokens": 9, "cached_tokens": 5, "completion_tokens": 1, "total_tokens": 11}}),
    ] {
        let answer = play("openai", events(&[finish("stop"), chunk.clone(), json!({"usage": null})])).await.answer();
        assert_eq!(answer.usage, Some(Usage { input: 9, cached: 5, output: 2 }), "{chunk}");
    }
    let usage = json!({"input_tokens": 1, "cache_read_input_tokens": 5, "cache_creation_input_tokens": 3});
    let end = json!({"type": "message_delta", "delta": {"stop_reason": "end_turn"}, "usage": {"output_tokens": 2}});
    let answer = play("anthropic", events(&[json!({"type": "message_start", "message": {"usage": usage}}), end])).await;
    assert_eq!(answer.answer().usage, Some(Usage { input: 9, cached: 5, output: 2 }));
}

#[tokio::test]
async fn a_reply_needs_a_finish_or_a_done() {
    let text = format!("data: {}", delta(json!({"content": "a"})));
    for whole in [format!("\u{feff}{text}\r\n\r\ndata: [DONE]"), format!("\n\n{text}\n\ndata:{}\n", finish("stop"))] {
        assert_eq!(play("openai", Step::sse(whole, 2)).await.answer().reply.text, "a");
    }
    for broken in [format!("{text}\n\n"), format!("{text}\n\ndata: {{\"choi")] {
        assert_says(play("openai", Step::sse(broken, 2)).await.error(), &["cut off"]);
    }
}

#[tokio::test]
async fn a_refusal_has_no_calls() {
    let call = json!({"type": "tool_use", "id": "a", "name": "f"});
    let filtered = json!({"incomplete_details": {"reason": "content_filter"}});
    for (dialect, step) in [
        ("openai", events(&[delta(fragment(0, "a", "f", "{")), finish("content_filter")])),
        ("openai", deltas([json!({"refusal": "No."})])),
        (
            "anthropic",
            events(&[
                json!({"type": "content_block_start", "content_block": call}),
                json!({"type": "message_delta", "delta": {"stop_reason": "refusal"}}),
            ]),
        ),
        ("responses", events(&[json!({"type": "response.incomplete", "response": filtered})])),
    ] {
        let answer = play(dialect, step).await.answer();
        assert_eq!((answer.stop, answer.reply.calls.len()), (Stop::Refused, 0), "{dialect}");
    }
}

#[tokio::test]
async fn a_server_that_ignores_stream_is_understood() {
    let call = json!({"id": "a", "function": {"name": "f", "arguments": r#"{"x":1}"#}});
    let message = json!({"content": "Hi", "reasoning_content": "Hm", "tool_calls": [call]});
    let blocks = json!([
        {"type": "thinking", "thinking": "Hm", "signature": "s"},
        {"type": "text", "text": "Hi"},
        {"type": "tool_use", "id": "a", "name": "f", "input": {"x": 1}},
    ]);
    let items = json!([
        {"type": "reasoning", "id": "r", "summary": [{"text": "Hm"}]},
        {"type": "message", "id": "m", "content": [{"type": "output_text", "text": "Hi"}]},
        {"type": "function_call", "id": "c", "call_id": "a", "name": "f", "arguments": r#"{"x":1}"#},
    ]);
    for (dialect, body) in [
        ("openai", json!({"choices": [{"message": message, "finish_reason": "length"}]})),
        ("anthropic", json!({"content": blocks, "stop_reason": "max_tokens"})),
        ("responses", json!({"output": items, "status": "incomplete"})),
    ] {
        let outcome = play(dialect, Step::sse(format!("\n\n{body:#}"), 3)).await;
        let answer = outcome.answer();
        assert_eq!([outcome.reasoning, outcome.text, calls(&answer)], ["Hm", "Hi", r#"f({"x":1})"#], "{dialect}");
        assert_eq!(answer.stop, Stop::Length, "{dialect}");
    }
}

#[tokio::test]
async fn interleaved_thinking_goes_back_in_order() {
    let blocks = json!([
        {"type": "thinking", "thinking": "", "signature": "one"},
        {"type": "text", "text": "先"},
        {"type": "redacted_thinking", "data": "two"},
        {"type": "tool_use", "id": "a", "name": "f", "input": {}},
        {"type": "text", "text": "then"},
    ]);
    let mut sent = blocks.as_array().unwrap().clone();
    sent.push(json!({"type": "thinking", "thinking": "cut before its signature"}));
    let provider = Provider::script(vec![Step::sse(json!({"content": sent}).to_string(), 0)]);
    let rig = Rig::lone(&provider, json!({"dialect": "anthropic"}));
    let reply = rig.hello().await.answer().reply;
    let result = result(&reply.calls[0]);
    rig.ask("main", &[user("hello"), Message::Assistant(reply), result]).await.answer();
    assert_eq!(provider.last().messages()[1]["content"], blocks);
}
