//! `config.json`: its keys and their defaults.

mod edit;
mod last_good;
mod load;
mod mcp;

use std::collections::BTreeMap;
use std::net::SocketAddr;
use std::path::PathBuf;

use jiff::tz::TimeZone;
use serde::{Deserialize, Deserializer, Serialize};

pub use self::load::ConfigError;
pub use self::mcp::{MCP_SEPARATOR, McpServer};
use crate::phrase::Language;
use crate::secret::Secret;

#[derive(Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Config {
    pub listen: SocketAddr,
    /// Accepted `Host` and `Origin` names, beside the box's own.
    pub hosts: Vec<String>,
    pub tls: Option<Tls>,
    pub edition: Edition,
    pub timezone: Option<String>,
    /// For clients that do not name one.
    pub language: Language,
    pub default_model: Option<String>,
    pub models: BTreeMap<String, ModelConfig>,
    pub auth: Auth,
    pub rate_limit: RateLimit,
    pub approvals: Approvals,
    pub budget: Budget,
    pub network: Network,
    pub proxy: Proxy,
    pub search: Search,
    pub sandbox: SandboxConfig,
    pub checkpoints: CheckpointConfig,
    #[serde(rename = "mcpServers")]
    pub mcp_servers: BTreeMap<String, McpServer>,
    pub backup: Backup,
}

impl Default for Config {
    fn default() -> Self {
        Self {
            listen: ([127, 0, 0, 1], 8765).into(),
            hosts: Vec::new(),
            edition: Edition::Full,
            tls: None,
            timezone: None,
            language: Language::default(),
            default_model: None,
            models: BTreeMap::new(),
            auth: Auth::default(),
            rate_limit: RateLimit::default(),
            approvals: Approvals::Boundary,
            budget: Budget::default(),
            network: Network::default(),
            proxy: Proxy::default(),
            search: Search::default(),
            sandbox: SandboxConfig::default(),
            checkpoints: CheckpointConfig::default(),
            mcp_servers: BTreeMap::new(),
            backup: Backup::default(),
        }
    }
}

impl Config {
    /// The configured time zone, else the system's.
    pub fn zone(&self) -> TimeZone {
        self.timezone.as_deref().and_then(|name| TimeZone::get(name).ok()).unwrap_or_else(TimeZone::system)
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Edition {
    Full,
    /// For exposure behind a reverse proxy: no commands, files or local network.
    Open,
}

/// Files in PEM.
#[derive(Debug, Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Tls {
    pub certificate: PathBuf,
    pub key: PathBuf,
}

/// One profile, as written. What it leaves out comes from its provider's preset or a default.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ModelConfig {
    /// The name of a preset.
    pub provider: Option<String>,
    pub api_url: Option<String>,
    pub model: Option<String>,
    pub dialect: Option<Dialect>,
    /// `""` means keyless.
    pub api_key_env: Option<String>,
    pub context_tokens: Option<u32>,
    pub max_output_tokens: Option<u32>,
    /// Seconds without progress.
    pub timeout: Option<f64>,
    /// Seconds for the whole fallback chain, until the first token.
    pub timeout_budget: Option<f64>,
    pub fallback: Vec<String>,
    /// Further top-level fields for each request.
    pub extra_body: serde_json::Map<String, serde_json::Value>,
    pub price: Option<Price>,
    /// Whether one more call compares each final answer with its receipt.
    pub second_look: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Dialect {
    Openai,
    Anthropic,
    Responses,
}

/// The price of a million tokens, in the owner's currency.
#[derive(Debug, Clone, Copy, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Price {
    pub input: f64,
    pub output: f64,
    /// Input read from the provider's cache; the same as `input` unless given.
    pub cached_input: Option<f64>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Auth {
    #[serde(deserialize_with = "secret")]
    pub token: Option<Secret>,
    pub enabled: Option<bool>,
}

/// Refuses another type without quoting it, as serde's own message would.
fn secret<'de, D: Deserializer<'de>>(input: D) -> Result<Option<Secret>, D::Error> {
    let text = Option::<String>::deserialize(input).map_err(|_| serde::de::Error::custom("expected a string"))?;
    Ok(text.filter(|text| !text.is_empty()).map(Secret::from))
}

#[derive(Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct RateLimit {
    pub enabled: bool,
    pub max_requests_per_minute: u32,
}

impl Default for RateLimit {
    fn default() -> Self {
        Self { enabled: true, max_requests_per_minute: 30 }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Approvals {
    /// Cards for high-risk calls only.
    Boundary,
    EveryWrite,
}

#[derive(Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Budget {
    /// `null` switches the cap off.
    pub tokens_per_day: Option<u64>,
}

impl Default for Budget {
    fn default() -> Self {
        Self { tokens_per_day: Some(5_000_000) }
    }
}

/// In `network.package_indexes`, stands for those that the system's package managers use.
pub const SYSTEM_INDEXES: &str = "system";

#[derive(Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Network {
    /// Hosts and subnets that need no card, on the local network too.
    pub allow: Vec<String>,
    /// Hosts that one card approves together.
    pub package_indexes: Vec<String>,
    /// Whether the router answers every name with an address in 198.18/15.
    pub fake_ip: bool,
}

impl Default for Network {
    fn default() -> Self {
        Self { allow: Vec::new(), package_indexes: vec![SYSTEM_INDEXES.to_owned()], fake_ip: false }
    }
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Proxy {
    pub socks5: Option<Socks5>,
}

#[derive(Debug, Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Socks5 {
    pub host: String,
    pub port: u16,
    pub username: Option<String>,
    pub password_env: Option<String>,
    /// Used for this run, and removed from the file.
    #[serde(default, deserialize_with = "secret")]
    pub password: Option<Secret>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Search {
    pub searxng_url: Option<url::Url>,
    /// Replaces the address of Brave's web search.
    pub brave_url: Option<url::Url>,
}

/// What commands get beyond the workspace, and their caps.
#[derive(Debug, Clone, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct SandboxConfig {
    pub read: Vec<PathBuf>,
    pub write: Vec<PathBuf>,
    /// `gpio`, `i2c`, `spi`, `camera`, or a path under `/dev`.
    pub devices: Vec<String>,
    /// Names in `keys.env` that every command has in its environment.
    pub secrets: Vec<String>,
    pub memory_mib: u32,
    pub processes: u32,
    pub file_mib: u32,
}

impl Default for SandboxConfig {
    fn default() -> Self {
        Self {
            read: Vec::new(),
            write: Vec::new(),
            devices: Vec::new(),
            secrets: Vec::new(),
            memory_mib: 256,
            processes: 128,
            file_mib: 1024,
        }
    }
}

/// The names of a kind of device under `/dev` start with one of these.
pub fn device_prefixes(kind: &str) -> Option<&'static [&'static str]> {
    match kind.to_ascii_lowercase().as_str() {
        "gpio" => Some(&["gpiochip", "gpiomem"]),
        "i2c" => Some(&["i2c-"]),
        "spi" => Some(&["spidev"]),
        "camera" => Some(&["video", "media", "v4l-subdev", "dma_heap"]),
        _ => None,
    }
}

#[derive(Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Backup {
    /// Where a backup goes each night.
    pub folder: Option<PathBuf>,
    pub keep: usize,
}

impl Default for Backup {
    fn default() -> Self {
        Self { folder: None, keep: 7 }
    }
}

#[derive(Debug, Clone, Copy, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct CheckpointConfig {
    pub quota_mib: u32,
    /// Larger files are left out.
    pub file_mib: u32,
}

impl Default for CheckpointConfig {
    fn default() -> Self {
        Self { quota_mib: 1024, file_mib: 32 }
    }
}
