//! Changes one key of `config.json`, and leaves its comments and layout as they are.

use std::path::Path;

use jsonc_parser::ParseOptions;
use jsonc_parser::cst::{CstInputValue, CstRootNode};
use serde_json::Value;

use super::{Config, ConfigError};
use crate::store::files;
use crate::text;

impl Config {
    /// What the file at `path` would hold with `value` at `keys`, or without that key for `None`. Fails unless that
    /// is a valid config.
    pub fn edited(path: &Path, keys: &[String], value: Option<Value>) -> Result<String, ConfigError> {
        let bytes = files::read_if_present(path).map_err(|source| ConfigError::Read { path: path.into(), source })?;
        let root = CstRootNode::parse(&text::decode(&bytes.unwrap_or_default()), &ParseOptions::default())?;
        if let Some((last, parents)) = keys.split_last() {
            let parent = parents.iter().fold(root.object_value_or_set(), |object, key| object.object_value_or_set(key));
            match (parent.get(last), value.map(input)) {
                (Some(property), Some(value)) => property.set_value(value),
                (Some(property), None) => property.remove(),
                (None, Some(value)) => drop(parent.append(last, value)),
                (None, None) => {}
            }
        }
        let text = root.to_string();
        Self::parse(&text).map(|_| text)
    }
}

fn input(value: Value) -> CstInputValue {
    match value {
        Value::Null => CstInputValue::Null,
        Value::Bool(flag) => flag.into(),
        Value::Number(number) => CstInputValue::Number(number.to_string()),
        Value::String(text) => text.into(),
        Value::Array(items) => CstInputValue::Array(items.into_iter().map(input).collect()),
        Value::Object(fields) => {
            CstInputValue::Object(fields.into_iter().map(|(key, value)| (key, input(value))).collect())
        }
    }
}
