//! Conversations of several turns. The provider fails a test whose requests break its rules.

use aibox::llm::{Message, Reply, Stop, ToolCall, ToolResult, Usage};
use serde_json::{Value, json};

use crate::provider::{Flavour, Provider, Seen, Step};
use crate::rig::{DIALECTS, Rig, profile, result, user};

/// Calls two tools for each message, then answers. Only the calls come with reasoning.
fn agent(flavour: Flavour) -> Provider {
    let answer = |seen: &Seen| match seen.ends_with_result() {
        true => Step::text("Sunny in 東京."),
        false => Step::calls(vec![("weather", json!({"city": "東京"})), ("weather", json!({"city": "Oslo"}))])
            .saying("Looking.")
            .reasoning("I should look it up."),
    };
    Provider::with(answer).imitate(flavour)
}

/// Each provider, and what shows that its reasoning came back.
fn cast() -> Vec<(Provider, Value, Option<&'static str>)> {
    let echoed = Some(r#""reasoning_content":"I should look it up.""#);
    vec![
        (agent(Flavour::Generic), json!({}), echoed),
        (agent(Flavour::DeepSeek), json!({"provider": "deepseek"}), echoed),
        (agent(Flavour::DeepSeek), json!({"model": "deepseek-flash"}), echoed),
        (agent(Flavour::Kimi), json!({"provider": "kimi"}), echoed),
        (agent(Flavour::Generic), json!({"provider": "glm"}), echoed),
        (agent(Flavour::Groq), json!({}), None),
        (agent(Flavour::Gemini), json!({"provider": "gemini"}), Some(r#""thought_signature":"scripted"#)),
        (agent(Flavour::OpenRouter), json!({"provider": "openrouter"}), Some(r#""reasoning_details":"#)),
        (agent(Flavour::Anthropic), json!({"provider": "anthropic"}), Some(r#""signature":"#)),
        (agent(Flavour::OpenAi), json!({"provider": "openai"}), Some(r#""encrypted_content":"#)),
        (agent(Flavour::OpenAi), json!({"provider": "openai", "dialect": "openai", "model": "gpt-5.6"}), None),
    ]
}

/// The request is the same as `earlier` byte for byte, up to the end of its messages.
fn extends(later: &Seen, earlier: &Seen) -> bool {
    later.raw.starts_with(earlier.raw.strip_suffix("]}").unwrap())
}

#[tokio::test]
async fn each_provider_gets_its_reasoning_back_and_requests_only_grow() {
    for (provider, settings, marker) in cast() {
        let (rig, mut history) = (Rig::lone(&provider, settings.clone()), Vec::new());
        for turn in 0..4 {
            history.push(user("One more thing."));
            rig.turn("main", &mut history, &format!("Weather {turn}?")).await;
        }
        assert!(provider.requests().is_sorted_by(|earlier, later| extends(later, earlier)), "{settings}");
        let last = provider.last();
        assert_eq!(last.results()[..2], [r#"for {"city":"東京"}"#, r#"for {"city":"Oslo"}"#], "{settings}");
        assert_eq!((last.system(), last.last_user()), ("Be brief.".into(), "Weather 3?".into()), "{settings}");
        assert_eq!(last.tool_names(), ["weather"]);
        let (marker, times) = marker.map_or(("look it up", 0), |marker| (marker, 4));
        assert_eq!(last.raw.matches(marker).count(), times, "{settings}: {}", last.raw);
    }
}

#[tokio::test]
async fn the_model_can_change_at_any_step() {
    let cast = cast();
    // Two models on each server: sharing a server does not make them share reasoning.
    let profiles = cast.iter().enumerate().flat_map(|(place, (provider, settings, _))| {
        let first = profile(provider, settings.clone());
        let mut second = first.clone();
        second["model"] = format!("{}-pro", first["model"].as_str().unwrap()).into();
        [((2 * place).to_string(), first), ((2 * place + 1).to_string(), second)]
    });
    let rig = Rig::new(profiles.collect());
    let (mut random, mut history) = (fastrand::Rng::with_seed(5), vec![user("Weather?")]);
    for _ in 0..120 {
        let reply = rig.ask(&random.usize(..2 * cast.len()).to_string(), &history).await.answer().reply;
        let results: Vec<_> = reply.calls.iter().map(result).collect();
        history.push(Message::Assistant(reply));
        history.extend(if results.is_empty() { vec![user("And now?")] } else { results });
    }
    for (provider, settings, _) in &cast {
        let (first, second): (Vec<_>, Vec<_>) =
            provider.requests().into_iter().partition(|seen| seen.json["model"].as_str().unwrap().ends_with("-pro"));
        assert!(provider.count() > 0, "{settings}");
        for requests in [first, second] {
            assert!(requests.is_sorted_by(|earlier, later| extends(later, earlier)), "{settings}");
        }
    }
}

#[tokio::test]
async fn a_compacted_history_is_valid_without_its_seals() {
    for (provider, settings, _) in cast() {
        let (rig, mut history) = (Rig::lone(&provider, settings), Vec::new());
        rig.turn("main", &mut history, "First?").await;
        let cut = history.len();
        rig.turn("main", &mut history, "Second?").await;
        history.splice(..cut, [user("Summary.")]);
        history.pop();
        for message in &mut history {
            if let Message::Assistant(reply) = message {
                reply.sealed = None;
            }
        }
        assert_eq!(rig.ask("main", &history).await.answer().reply.text, "Sunny in 東京.");
    }
}

#[tokio::test]
async fn thinking_is_left_out_once_its_prefix_has_changed() {
    let provider = agent(Flavour::Anthropic);
    let (mut rig, mut history) = (Rig::lone(&provider, json!({"provider": "anthropic"})), Vec::new());
    rig.turn("main", &mut history, "First?").await;
    rig.system = "Be very brief.".into();
    rig.turn("main", &mut history, "Second?").await;
    rig.turn("main", &mut history, "Third?").await;
    assert_eq!(provider.last().raw.matches("\"signature\"").count(), 2);
}

#[tokio::test]
async fn awkward_histories_are_valid_for_everyone() {
    let call = |id: &str, name: &str, arguments: &str| ToolCall {
        id: id.into(),
        name: name.into(),
        arguments: arguments.into(),
    };
    let calls = vec![
        call("a", "weather", ""),
        call("b", "weather", "null"),
        call("c", "no.such tool", "{bad"),
        call("d", "", "[]"),
    ];
    let failed =
        |call: &ToolCall| Message::Result(ToolResult { call: call.id.clone(), text: String::new(), ok: false });
    let mut history =
        vec![user(""), Message::Assistant(Reply { reasoning: "Hm.".into(), ..Reply::default() }), user("Hi")];
    history.push(Message::Assistant(Reply { text: "\n".into(), calls: calls.clone(), ..Reply::default() }));
    history.extend(calls.iter().rev().map(failed));
    history.extend([user("Stop."), user("Really.")]);
    for (provider, settings, _) in cast() {
        let mut rig = Rig::lone(&provider, settings);
        rig.ask("main", &history).await.answer();
        (rig.system, rig.tools) = (String::new(), Vec::new());
        rig.ask("main", &history).await.answer();
        assert_eq!((provider.last().results().len(), provider.last().last_user()), (4, "Really.".into()));
    }
}

#[tokio::test]
async fn a_cut_call_is_kept_and_can_be_replayed() {
    for dialect in DIALECTS {
        let step = Step::raw_call("weather", r#"{"city":"Os"#).reasoning("Hm.").cut_by_length().usage(90, 60, 7);
        let provider = Provider::script(vec![step]);
        let rig = Rig::lone(&provider, json!({"dialect": dialect}));
        let answer = rig.hello().await.answer();
        assert_eq!((answer.stop, answer.usage), (Stop::Length, Some(Usage { input: 90, cached: 60, output: 7 })));
        assert_eq!(answer.reply.calls[0].arguments, r#"{"city":"Os"#);
        let refused = result(&answer.reply.calls[0]);
        rig.ask("main", &[user("hello"), Message::Assistant(answer.reply), refused]).await.answer();
    }
}

#[tokio::test]
async fn presets_and_extra_body_shape_the_request() {
    let cached = json!({"type": "ephemeral"});
    for (settings, field, expected) in [
        (json!({}), "/stream_options/include_usage", json!(true)),
        (json!({}), "/max_tokens", Value::Null),
        (json!({"max_output_tokens": 99}), "/max_tokens", json!(99)),
        (json!({"max_output_tokens": 99, "provider": "openai"}), "/max_output_tokens", json!(99)),
        (json!({"provider": "openai"}), "/tools/0/strict", json!(false)),
        (json!({"provider": "openai", "dialect": "openai", "model": "gpt-4o"}), "/reasoning_effort", Value::Null),
        (
            json!({"provider": "openai", "dialect": "openai", "max_output_tokens": 9}),
            "/max_completion_tokens",
            json!(9),
        ),
        (json!({"dialect": "anthropic"}), "/cache_control", cached.clone()),
        (json!({"dialect": "anthropic"}), "/system/0/cache_control", cached.clone()),
        (json!({"provider": "anthropic", "model": "claude-opus-5-6"}), "/thinking/type", json!("adaptive")),
        (json!({"provider": "anthropic", "model": "claude-sonnet-4-20250514"}), "/thinking", Value::Null),
        (json!({"provider": "openrouter", "model": "anthropic/claude"}), "/cache_control", cached),
        (json!({"provider": "openrouter", "model": "google/gemini"}), "/cache_control", Value::Null),
        (json!({"provider": "glm"}), "/thinking/clear_thinking", json!(false)),
        (json!({"provider": "glm"}), "/tool_stream", json!(true)),
        (json!({"provider": "glm", "dialect": "anthropic"}), "/tool_stream", Value::Null),
        (json!({"provider": "qwen", "model": "qwen4-max"}), "/enable_thinking", json!(true)),
        (json!({"provider": "glm", "extra_body": {"thinking": null}}), "/thinking", Value::Null),
        (json!({"extra_body": {"reasoning_effort": "low"}}), "/reasoning_effort", json!("low")),
        (json!({"extra_body": {"model": "other"}}), "/model", json!("scripted")),
    ] {
        let is_openai_chat = field == "/max_completion_tokens";
        let provider =
            Provider::script(vec![]).imitate(if is_openai_chat { Flavour::OpenAi } else { Flavour::Generic });
        let mut rig = Rig::lone(&provider, settings.clone());
        rig.tools.retain(|_| !is_openai_chat);
        rig.hello().await.answer();
        let expected = Some(&expected).filter(|value| !value.is_null());
        assert_eq!(provider.last().json.pointer(field), expected, "{settings} {field}");
    }
}
