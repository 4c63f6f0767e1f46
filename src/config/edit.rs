//! Changes `config.json`, and leaves its comments and layout as they are.

use std::path::Path;

use jsonc_parser::ParseOptions;
use jsonc_parser::cst::{CstInputValue, CstObject, CstRootNode};
use serde_json::Value;

use super::{Config, ConfigError};
use crate::store::{StoreError, files};
use crate::text;

impl Config {
    /// What the file would hold after a JSON merge patch, in which `null` removes a key. Fails unless that is valid.
    pub fn edited(path: &Path, changes: &Value) -> Result<String, ConfigError> {
        let old = text::decode(&files::read_if_present(path).map_err(StoreError::at(path))?.unwrap_or_default());
        Self::patched(&old, changes)
    }

    /// The same for a config's text.
    pub fn patched(old: &str, changes: &Value) -> Result<String, ConfigError> {
        let root = CstRootNode::parse(old, &ParseOptions::default())?;
        merge(&root.object_value_or_set(), changes);
        let new = root.to_string();
        Self::parse(&new).map(|_| new)
    }
}

fn merge(object: &CstObject, changes: &Value) {
    for (key, value) in changes.as_object().into_iter().flatten() {
        match (value, object.get(key)) {
            (Value::Null, old) => old.into_iter().for_each(|old| old.remove()),
            (Value::Object(_), _) => merge(&object.object_value_or_set(key), value),
            (_, Some(old)) => old.set_value(input(value)),
            (_, None) => drop(object.append(key, input(value))),
        }
    }
}

fn input(value: &Value) -> CstInputValue {
    match value {
        Value::Null => CstInputValue::Null,
        Value::Bool(value) => CstInputValue::Bool(*value),
        Value::Number(number) => CstInputValue::Number(number.to_string()),
        Value::String(text) => CstInputValue::String(text.clone()),
        Value::Array(items) => CstInputValue::Array(items.iter().map(input).collect()),
        Value::Object(fields) => {
            CstInputValue::Object(fields.iter().map(|(key, value)| (key.clone(), input(value))).collect())
        }
    }
}
