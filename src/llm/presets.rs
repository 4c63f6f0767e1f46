//! What each known provider needs, as data.

use crate::config::Dialect;

#[derive(Debug)]
pub struct Preset {
    pub name: &'static str,
    pub url: &'static str,
    /// Where else the provider answers.
    pub other_hosts: &'static [&'static str],
    /// How its models' names start. That tells `replay` behind a gateway that has no preset.
    pub family: Option<&'static str>,
    pub dialect: Dialect,
    pub key: Option<&'static str>,
    pub model: Option<&'static str>,
    /// Less than hosted models can take: each call pays for the whole history, and the box holds it in memory.
    pub context_tokens: u32,
    /// Seconds without progress.
    pub timeout: f64,
    /// The name of the output limit in Chat Completions.
    pub max_tokens_field: &'static str,
    pub replay: Replay,
    /// Whether the server drops old messages instead of reporting an overflow.
    pub hides_overflow: bool,
    /// A path under the base URL that checks the key and costs nothing.
    pub probe: &'static str,
    pub fields: &'static [Fields],
}

/// What Chat Completions servers demand on earlier assistant messages, whoever wrote them.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Replay {
    Nothing,
    ReasoningContent,
    ThoughtSignatures,
}

/// Top-level request fields, and when they are sent. `null` removes a field.
#[derive(Debug)]
pub struct Fields {
    pub dialect: Dialect,
    pub model_prefix: &'static str,
    /// The first model version that takes them.
    pub since: (u32, u32),
    pub only_with_tools: bool,
    pub json: &'static str,
}

const ALWAYS: Fields =
    Fields { dialect: Dialect::Openai, model_prefix: "", since: (0, 0), only_with_tools: false, json: "{}" };

/// For a server that no preset describes.
pub const GENERIC: Preset = Preset {
    name: "",
    url: "",
    other_hosts: &[],
    family: None,
    dialect: Dialect::Openai,
    key: None,
    model: None,
    context_tokens: 128_000,
    timeout: 120.0,
    max_tokens_field: "max_tokens",
    replay: Replay::Nothing,
    hides_overflow: false,
    probe: "models",
    fields: &[],
};

/// A small CPU reads a prompt for minutes before its first token.
const SELF_HOSTED: Preset = Preset { context_tokens: 4096, timeout: 900.0, ..GENERIC };

pub const DEFAULT: &str = "deepseek";
pub const LOCAL: &str = "llama.cpp";

/// In order of preference.
pub static PRESETS: [Preset; 11] = [
    Preset {
        name: DEFAULT,
        url: "https://api.deepseek.com",
        family: Some("deepseek-"),
        key: Some("DEEPSEEK_API_KEY"),
        model: Some("deepseek-flash"),
        replay: Replay::ReasoningContent,
        ..GENERIC
    },
    Preset {
        name: "openai",
        url: "https://api.openai.com/v1",
        dialect: Dialect::Responses,
        key: Some("OPENAI_API_KEY"),
        model: Some("gpt-6-luna"),
        // Its models reason in silence.
        timeout: 300.0,
        max_tokens_field: "max_completion_tokens",
        fields: &[Fields {
            model_prefix: "gpt-",
            since: (5, 4),
            only_with_tools: true,
            json: r#"{"reasoning_effort":"none"}"#,
            ..ALWAYS
        }],
        ..GENERIC
    },
    Preset {
        name: "anthropic",
        url: "https://api.anthropic.com/v1",
        dialect: Dialect::Anthropic,
        key: Some("ANTHROPIC_API_KEY"),
        model: Some("claude-sonnet-5-6"),
        timeout: 300.0,
        fields: &[Fields {
            dialect: Dialect::Anthropic,
            since: (4, 6),
            json: r#"{"thinking":{"type":"adaptive"}}"#,
            ..ALWAYS
        }],
        ..GENERIC
    },
    Preset {
        name: "gemini",
        url: "https://generativelanguage.googleapis.com/v1beta/openai",
        family: Some("gemini-"),
        key: Some("GEMINI_API_KEY"),
        model: Some("gemini-flash-latest"),
        replay: Replay::ThoughtSignatures,
        fields: &[Fields { json: r#"{"stream_options":null}"#, ..ALWAYS }],
        ..GENERIC
    },
    Preset {
        name: "kimi",
        url: "https://api.moonshot.ai/v1",
        other_hosts: &["api.moonshot.cn"],
        family: Some("kimi-"),
        key: Some("MOONSHOT_API_KEY"),
        model: Some("kimi-k3"),
        replay: Replay::ReasoningContent,
        ..GENERIC
    },
    Preset {
        name: "glm",
        url: "https://api.z.ai/api/paas/v4",
        other_hosts: &["open.bigmodel.cn"],
        key: Some("ZAI_API_KEY"),
        model: Some("glm-5.3-flash"),
        fields: &[
            Fields { json: r#"{"thinking":{"type":"enabled","clear_thinking":false}}"#, ..ALWAYS },
            Fields { only_with_tools: true, json: r#"{"tool_stream":true}"#, ..ALWAYS },
        ],
        ..GENERIC
    },
    Preset {
        name: "qwen",
        url: "https://dashscope-intl.aliyuncs.com/compatible-mode/v1",
        other_hosts: &["dashscope.aliyuncs.com"],
        key: Some("DASHSCOPE_API_KEY"),
        model: Some("qwen3.8-flash"),
        fields: &[Fields { model_prefix: "qwen", since: (3, 5), json: r#"{"enable_thinking":true}"#, ..ALWAYS }],
        ..GENERIC
    },
    Preset {
        name: "openrouter",
        url: "https://openrouter.ai/api/v1",
        key: Some("OPENROUTER_API_KEY"),
        model: Some("openrouter/auto"),
        // Its list of models is public.
        probe: "key",
        fields: &[Fields { model_prefix: "anthropic/", json: r#"{"cache_control":{"type":"ephemeral"}}"#, ..ALWAYS }],
        ..GENERIC
    },
    Preset { name: "ollama", url: "http://127.0.0.1:11434/v1", hides_overflow: true, ..SELF_HOSTED },
    Preset { name: LOCAL, url: "http://127.0.0.1:8080/v1", model: Some("local"), ..SELF_HOSTED },
    Preset { name: "vllm", url: "http://127.0.0.1:8000/v1", context_tokens: 32_768, ..SELF_HOSTED },
];

/// What a person chooses from.
pub fn providers() -> Vec<serde_json::Value> {
    let row = |preset: &Preset| serde_json::json!({ "name": preset.name, "url": preset.url, "model": preset.model, "key": preset.key });
    PRESETS.iter().map(row).collect()
}
