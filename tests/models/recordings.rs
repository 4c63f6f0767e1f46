//! Real providers' streams, which are kept beside the project and not in it.

use std::io::Write;
use std::path::{Path, PathBuf};

use aibox::llm::{Message, Stop, Usage};
use serde_json::{Value, json};

use crate::provider::{Provider, Seen, Step};
use crate::rig::{Outcome, Rig, result, user};

fn folder(skipped: &str) -> Option<PathBuf> {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("../shared/streams");
    if !folder.is_dir() {
        // Not `eprintln!`, which the harness hides when a test passes.
        let _ = writeln!(std::io::stderr(), "SKIPPED {skipped}: there is no ../shared/streams");
    }
    folder.is_dir().then_some(folder)
}

/// Plays a recording, and then continues the conversation: the outcome, and the request that followed.
async fn play(folder: &Path, name: &str, seed: u64) -> (Outcome, Seen) {
    let provider = Provider::script(vec![Step::sse(std::fs::read(folder.join(format!("{name}.sse"))).unwrap(), seed)]);
    let rig = Rig::lone(&provider, json!({"dialect": expected(folder, name)["dialect"]}));
    let outcome = rig.hello().await;
    if let Ok(answer) = &outcome.result {
        let mut history = vec![user("hello"), Message::Assistant(answer.reply.clone())];
        history.extend(answer.reply.calls.iter().map(result));
        rig.turn("main", &mut history, "go on").await;
    }
    (outcome, provider.last())
}

fn expected(folder: &Path, name: &str) -> Value {
    serde_json::from_slice(&std::fs::read(folder.join(format!("{name}.expected.json"))).unwrap()).unwrap()
}

#[tokio::test]
async fn each_gives_its_expected_result_however_it_is_split() {
    let Some(folder) = folder("the 36 recorded streams") else { return };
    let files = folder.read_dir().unwrap().map(|entry| entry.unwrap().file_name().into_string().unwrap());
    let names: Vec<_> = files.filter_map(|file| file.strip_suffix(".sse").map(str::to_owned)).collect();
    assert!(names.len() >= 36, "only {} recordings", names.len());
    for (name, seed) in names.iter().flat_map(|name| (0..4).map(move |seed| (name, seed))) {
        let (expected, (outcome, _)) = (expected(&folder, name), play(&folder, name, seed).await);
        let streamed = json!([outcome.text, outcome.reasoning]);
        assert_eq!(streamed, json!([expected["text"], expected["reasoning"]]), "{name}, seed {seed}");
        if name.contains("error") {
            assert_eq!(outcome.error().kind.code(), "bad_request", "{name}, seed {seed}");
            continue;
        }
        let answer = outcome.answer();
        assert_eq!(json!(answer.reply.calls), expected["tool_calls"], "{name}, seed {seed}");
        assert_eq!(answer.stop, if name.contains("truncated") { Stop::Length } else { Stop::Done }, "{name}");
        assert!(answer.usage.is_some_and(|usage| usage.input > 0 && usage.output > 0), "{name}");
    }
}

#[tokio::test]
async fn usage_is_read_as_the_provider_counts_it() {
    let Some(folder) = folder("usage in recorded streams") else { return };
    for (name, input, cached, output) in
        [("anthropic-thinking-tool-call", 671, 0, 113), ("mistral-tool-call-empty-name", 171, 128, 14)]
    {
        assert_eq!(play(&folder, name, 0).await.0.answer().usage, Some(Usage { input, cached, output }), "{name}");
    }
}

#[tokio::test]
async fn sealed_reasoning_goes_back_as_it_came() {
    let Some(folder) = folder("replay of recorded reasoning") else { return };
    let next = async |name| play(&folder, name, 0).await.1.messages().to_vec();

    let reasoning = |name| expected(&folder, name)["reasoning"].clone();
    let thinking = reasoning("anthropic-thinking-tool-call");
    let block = json!({"type": "thinking", "thinking": thinking, "signature": "signature_REDACTED_2"});
    assert_eq!(next("anthropic-thinking-tool-call").await[1]["content"][0], block);

    let blocks = next("anthropic-redacted-thinking").await[1]["content"].clone();
    assert_eq!([0, 1, 2].map(|at| &blocks[at]["type"]), ["redacted_thinking", "redacted_thinking", "text"]);

    let items = next("responses-reasoning-text").await;
    assert_eq!([&items[1]["encrypted_content"], &items[2]["phase"]], ["encrypted_content_REDACTED_2", "final_answer"]);

    let details = next("openrouter-signed-reasoning-tool-call").await[2]["reasoning_details"].clone();
    assert_eq!(details[0]["text"], reasoning("openrouter-signed-reasoning-tool-call"));
    assert!(details[0]["signature"].is_string() && details[1].is_null(), "{details}");

    let details = next("openrouter-encrypted-reasoning-tool-call").await[2]["reasoning_details"].clone();
    assert_eq!(details[0]["data"], "encrypted_reasoning_REDACTED_1");
}
