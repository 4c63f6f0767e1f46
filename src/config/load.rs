//! Reads `config.json`, and names the key and line of whatever is wrong with it.

use std::path::{Component, Path};

use jiff::tz::TimeZone;
use jsonc_parser::ast::Value as Node;
use jsonc_parser::common::Ranged;
use jsonc_parser::{CollectOptions, ParseOptions};
use serde_json::Value;
use serde_path_to_error::Segment;

use super::{Config, ModelConfig, SandboxConfig, device_prefixes};
use crate::phrase::{Phrase, Say};
use crate::say;
use crate::store::{StoreError, files};
use crate::text;

const LONGEST_TIMEOUT: f64 = 86_400.0;

#[derive(Debug, thiserror::Error)]
#[error("{}", self.phrase())]
pub enum ConfigError {
    Store(#[from] StoreError),
    Syntax { line: usize, problem: String },
    Key { line: usize, key: String, problem: Phrase },
}

impl Say for ConfigError {
    fn phrase(&self) -> Phrase {
        match self {
            Self::Store(error) => error.phrase(),
            Self::Syntax { line, problem } => say!("config.json, line {line}: {problem}", line, problem),
            Self::Key { line, key, problem } => {
                say!("config.json, line {line}, `{key}`: {problem}", line, key, problem)
            }
        }
    }
}

impl ConfigError {
    /// For someone who filled in a form, and has no file in front of them.
    pub fn problem(&self) -> Phrase {
        match self {
            Self::Key { key, problem, .. } => {
                format!("`{}`: ", key.rsplit('.').next().unwrap_or(key)).phrase().then(problem)
            }
            other => other.phrase(),
        }
    }
}

impl From<jsonc_parser::errors::ParseError> for ConfigError {
    fn from(error: jsonc_parser::errors::ParseError) -> Self {
        Self::Syntax { line: error.line_display(), problem: error.kind().to_string() }
    }
}

/// What is wrong, and the path of keys that leads to it.
struct Fault(Vec<String>, Phrase);

fn require(holds: bool, keys: &[&str], problem: impl Say) -> Result<(), Fault> {
    if holds { Ok(()) } else { Err(Fault(keys.iter().map(|&key| key.to_owned()).collect(), problem.phrase())) }
}

fn at_least(least: u32) -> Phrase {
    say!("must be at least {least}", least)
}

impl Config {
    /// The config in `path`, or the defaults when there is no such file.
    pub fn load(path: &Path) -> Result<Self, ConfigError> {
        let bytes = files::read_if_present(path).map_err(StoreError::at(path))?;
        Self::parse(&text::decode(&bytes.unwrap_or_default()))
    }

    pub fn parse(text: &str) -> Result<Self, ConfigError> {
        let value: Option<Value> = jsonc_parser::parse_to_serde_value(text, &ParseOptions::default())?;
        let Some(value) = value else { return Ok(Self::default()) };
        if !value.is_object() {
            return Err(ConfigError::Syntax { line: 1, problem: "expected settings between { and }".into() });
        }
        let checked = typed(value).and_then(|config| config.check().map(|()| config));
        checked.map_err(|Fault(keys, problem)| ConfigError::Key {
            line: line_of(text, &keys),
            key: keys.join("."),
            problem,
        })
    }

    fn check(&self) -> Result<(), Fault> {
        require(self.auth.enabled != Some(false), &["auth", "enabled"], say!("the token cannot be switched off"))?;
        let per_minute = self.rate_limit.max_requests_per_minute;
        require(per_minute > 0, &["rate_limit", "max_requests_per_minute"], at_least(1))?;
        require(self.backup.keep > 0, &["backup", "keep"], at_least(1))?;
        let is_whole = self.backup.folder.as_deref().is_none_or(Path::is_absolute);
        require(is_whole, &["backup", "folder"], say!("must be a full path, such as /media/usb"))?;
        if let Some(zone) = &self.timezone {
            let problem = say!("`{zone}` is not a time zone; use a name such as Europe/Oslo", zone);
            require(TimeZone::get(zone).is_ok(), &["timezone"], problem)?;
        }
        // With no `models`, the profiles depend on which keys are set, which may yet change.
        if let Some(name) = self.default_model.as_ref().filter(|_| !self.models.is_empty()) {
            require(self.models.contains_key(name), &["default_model"], say!("`{name}` is not in `models`", name))?;
        }
        self.models.iter().try_for_each(|(name, model)| self.check_model(name, model))?;
        for (name, server) in &self.mcp_servers {
            if let Some((key, problem)) = server.fault(name) {
                return Err(Fault(["mcpServers", name].into_iter().chain(key).map(str::to_owned).collect(), problem));
            }
        }
        check_sandbox(&self.sandbox)
    }

    fn check_model(&self, name: &str, model: &ModelConfig) -> Result<(), Fault> {
        let require = |holds, key, problem: Phrase| require(holds, &["models", name, key], problem);
        if let Some(address) = &model.api_url {
            let url = url::Url::parse(address).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
            require(url.is_some(), "api_url", say!("must be a URL that starts with http:// or https://"))?;
            let has_password = url.is_some_and(|url| url.password().is_some());
            require(!has_password, "api_url", say!("must not hold a password; use `api_key_env`"))?;
        }
        let is_name = |text: &str| text.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
        let problem = say!("must be the name of a variable, such as DEEPSEEK_API_KEY; the key itself goes in keys.env");
        require(model.api_key_env.as_deref().is_none_or(is_name), "api_key_env", problem)?;
        require(model.context_tokens.is_none_or(|tokens| tokens >= 2048), "context_tokens", at_least(2048))?;
        for (key, seconds) in [("timeout", model.timeout), ("timeout_budget", model.timeout_budget)] {
            let in_range = seconds.is_none_or(|seconds| seconds > 0.0 && seconds <= LONGEST_TIMEOUT);
            require(in_range, key, say!("must be more than 0 seconds and at most a day"))?;
        }
        for other in &model.fallback {
            require(other != name, "fallback", say!("`{name}` cannot fall back to itself", name))?;
            require(self.models.contains_key(other), "fallback", say!("`{name}` is not in `models`", name = other))?;
        }
        Ok(())
    }
}

fn check_sandbox(sandbox: &SandboxConfig) -> Result<(), Fault> {
    for (key, folders) in [("read", &sandbox.read), ("write", &sandbox.write)] {
        for folder in folders {
            require(
                folder.is_absolute(),
                &["sandbox", key],
                say!("`{folder}` must start with /", folder = folder.display()),
            )?;
        }
    }
    for device in &sandbox.devices {
        let path = Path::new(device);
        let is_device = path.parent().is_some_and(|folder| folder.starts_with("/dev"))
            && !path.components().any(|part| part == Component::ParentDir);
        let problem = say!("`{device}` is not gpio, i2c, spi, camera or a path under /dev", device);
        require(is_device || device_prefixes(device).is_some(), &["sandbox", "devices"], problem)?;
    }
    require(sandbox.memory_mib >= 16, &["sandbox", "memory_mib"], at_least(16))?;
    require(sandbox.processes >= 8, &["sandbox", "processes"], at_least(8))?;
    require(sandbox.file_mib >= 1, &["sandbox", "file_mib"], at_least(1))
}

fn typed(value: Value) -> Result<Config, Fault> {
    serde_path_to_error::deserialize(value).map_err(|error| {
        let keys = error.path().iter().filter_map(|segment| match segment {
            Segment::Map { key } => Some(key.clone()),
            _ => None,
        });
        Fault(keys.collect(), error.inner().to_string().into())
    })
}

/// The line of the last of `keys` that the text holds.
fn line_of(text: &str, keys: &[String]) -> usize {
    let root = jsonc_parser::parse_to_ast(text, &CollectOptions::default(), &ParseOptions::default());
    let mut node = root.as_ref().ok().and_then(|root| root.value.as_ref());
    let mut offset = 0;
    for key in keys {
        let Some(property) = node.and_then(Node::as_object).and_then(|object| object.get(key)) else { break };
        offset = property.start();
        node = Some(&property.value);
    }
    text[..offset].matches('\n').count() + 1
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn comments_trailing_commas_and_empty_files_are_fine() {
        let config = Config::parse("// mine\r\n{ \"listen\": \"0.0.0.0:1\", /* why */ }\r\n").unwrap();
        assert_eq!(config.listen.port(), 1);
        assert_eq!(Config::parse(" \n// nothing yet\n").unwrap().listen.port(), 8765);
    }

    #[test]
    fn each_fault_names_its_key_and_line() {
        for (text, expected) in [
            ("{\n\"lisen\": 1}", "line 2, `lisen`: unknown field"),
            ("{\"models\": {\"a\": {\n\n\"timeout\": \"x\"}}}", "line 3, `models.a.timeout`: invalid type"),
            ("{\"models\": {\"a\": {\n\"fallback\": [\"a\"]}}}", "line 2, `models.a.fallback`: `a` cannot fall back"),
            ("{\"models\": {\"a\": {\"fallback\": [\"b\"]}}}", "`b` is not in `models`"),
            ("{\"auth\": {\n\"enabled\": false}}", "line 2, `auth.enabled`"),
            ("{\"auth\": {\"token\": 12345678}}", "`auth.token`: expected a string"),
            ("{\"timezone\": \"Mars/Base\"}", "`timezone`: `Mars/Base` is not"),
            ("{\"sandbox\": {\"devices\": [\"/dev/../etc/x\"]}}", "`sandbox.devices`"),
            ("{\n\"hosts\": [\n}", "line 3"),
            ("[]", "expected settings"),
        ] {
            let message = Config::parse(text).unwrap_err().to_string();
            assert!(message.contains(expected), "{message}");
        }
    }
}
