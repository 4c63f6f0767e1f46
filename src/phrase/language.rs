//! The languages that aibox speaks, and which one the client being served reads.

use std::collections::HashMap;
use std::sync::LazyLock;

use serde::{Deserialize, Serialize};

static CHINESE: LazyLock<HashMap<String, String>> =
    LazyLock::new(|| serde_json::from_str(include_str!("zh.json")).expect("a test reads the catalogue"));

tokio::task_local!(static CURRENT: Language);

#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub enum Language {
    #[default]
    #[serde(rename = "en")]
    English,
    /// Simplified.
    #[serde(rename = "zh")]
    Chinese,
}

impl Language {
    /// From a tag such as `zh-CN`, a locale such as `zh_CN.UTF-8`, or a list that starts with one.
    pub fn of(tag: &str) -> Self {
        if tag.trim_start().to_ascii_lowercase().starts_with("zh") { Self::Chinese } else { Self::English }
    }

    /// Runs `work` for a client that reads this language. Tasks and threads that it starts write English.
    pub async fn serve<T>(self, work: impl Future<Output = T>) -> T {
        CURRENT.scope(self, work).await
    }

    pub fn current() -> Self {
        CURRENT.try_get().unwrap_or_default()
    }

    pub(super) fn pattern(self, code: &str) -> &str {
        match self {
            Self::English => code,
            Self::Chinese => CHINESE.get(code).map_or(code, String::as_str),
        }
    }
}
