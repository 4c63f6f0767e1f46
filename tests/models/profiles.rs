//! How profiles are filled in. Nothing here makes a connection.

use aibox::llm::{ErrorKind, ModelError, Profile};
use serde_json::{Value, json};

use crate::rig::{Rig, assert_says};

fn resolve(written: Value) -> Result<Profile, ModelError> {
    let rig = Rig::new(json!({"main": written}));
    rig.models.profile(&rig.config, None)
}

fn names(rig: &Rig) -> Vec<String> {
    rig.models.profiles(&rig.config).into_iter().map(|profile| profile.name).collect()
}

#[test]
fn a_base_or_a_full_endpoint_will_do() {
    for (url, dialect, expected) in [
        ("https://a.example/v1/", None, "https://a.example/v1/chat/completions"),
        ("https://a.example/v1/chat/completions?v=2", None, "https://a.example/v1/chat/completions?v=2"),
        ("https://a.example/v1/messages", None, "https://a.example/v1/messages"),
        ("https://a.example/v1/chat/completions", Some("responses"), "https://a.example/v1/responses"),
        ("https://a.example/anthropic", Some("anthropic"), "https://a.example/anthropic/v1/messages"),
        ("https://api.deepseek.com", None, "https://api.deepseek.com/chat/completions"),
        ("https://api.openai.com", None, "https://api.openai.com/v1/responses"),
        ("https://api.anthropic.com", None, "https://api.anthropic.com/v1/messages"),
        ("http://nas.local:11434", None, "http://nas.local:11434/v1/chat/completions"),
    ] {
        let profile = resolve(json!({"api_url": url, "dialect": dialect, "model": "m", "api_key_env": ""})).unwrap();
        assert_eq!(profile.endpoint.as_str(), expected);
    }
}

#[test]
fn a_presets_key_stays_with_its_origin() {
    for (written, expected) in [
        (json!({}), Some("DEEPSEEK_API_KEY")),
        (json!({"provider": "Kimi"}), Some("MOONSHOT_API_KEY")),
        (json!({"provider": "glm", "api_url": "https://api.z.ai/api/coding/paas/v4"}), Some("ZAI_API_KEY")),
        (json!({"provider": "deepseek", "api_url": "https://gateway.example"}), None),
        (json!({"api_url": "https://api.deepseek.com.example", "model": "deepseek-flash"}), None),
        (json!({"provider": "openai", "api_key_env": ""}), None),
    ] {
        assert_eq!(resolve(written.clone()).unwrap().key_env.as_deref(), expected, "{written}");
    }
    for written in [
        json!({"api_url": "https://api.deepseek.com"}),
        json!({"provider": "deepseek", "api_url": "http://api.deepseek.com"}),
        json!({"provider": "kimi", "api_url": "https://api.moonshot.cn/v1"}),
    ] {
        assert_says(resolve(written).unwrap_err(), &["names no key", "`api_key_env`"]);
    }
}

#[test]
fn without_models_each_known_key_makes_a_profile() {
    let environment = [
        ("AIBOX_LOCAL_URL", "http://127.0.0.1:9000"),
        ("AIBOX_LOCAL_CONTEXT", "8192"),
        ("ANTHROPIC_API_KEY", "a"),
        ("DEEPSEEK_API_KEY", "d"),
    ];
    let rig = Rig::with_environment(json!({}), &environment);
    assert_eq!(names(&rig), ["deepseek", "anthropic", "local"]);
    assert_says(rig.models.profile(&rig.config, Some("x")).unwrap_err(), &["`x`", "deepseek, anthropic, local"]);

    let rig = Rig::with_environment(json!({"default_model": "local"}), &environment);
    let local = rig.models.profile(&rig.config, None).unwrap();
    assert_eq!(local.endpoint.as_str(), "http://127.0.0.1:9000/v1/chat/completions");
    assert_eq!((local.context_tokens, local.key_env, local.timeout.as_secs()), (8192, None, 900));
}

#[test]
fn with_no_key_the_error_says_where_to_put_one() {
    let rig = Rig::with_environment(json!({}), &[]);
    let error = rig.models.profile(&rig.config, None).unwrap_err();
    assert_eq!(error.kind, ErrorKind::NotConfigured);
    assert_says(error, &["DEEPSEEK_API_KEY", "keys.env"]);

    rig.secrets.save("GEMINI_API_KEY", &"pasted\u{200b}key".into()).unwrap();
    let error = rig.models.check_key(&rig.models.profile(&rig.config, None).unwrap()).unwrap_err();
    assert_says(error, &["stray character", "GEMINI_API_KEY"]);
}

#[test]
fn what_is_skipped_gets_a_warning() {
    let rig = Rig::new(json!({
        "main": {"fallback": ["fine", "fine", "keyless", "modelless"], "extra_body": {"stream": false}},
        "fine": {"api_key_env": "KEY_A"},
        "keyless": {"provider": "openai"},
        "modelless": {"provider": "ollama"},
        "typo": {"provider": "deepsik"},
    }));
    assert_eq!(names(&rig), ["main", "fine", "keyless"]);
    let warnings = rig.models.warnings(&rig.config);
    let expected =
        ["listed twice", "OPENAI_API_KEY", "Fallback `modelless`", "`stream`", "names no model", "`deepsik`"];
    assert_eq!(warnings.len(), expected.len(), "{warnings:#?}");
    warnings.iter().zip(expected).for_each(|(warning, part)| assert_says(warning, &[part]));
}
