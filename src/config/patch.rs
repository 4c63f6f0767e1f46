//! Changes the text of a config, and leaves its comments and layout as they are.

use jsonc_parser::ParseOptions;
use jsonc_parser::cst::{CstInputValue, CstObject, CstRootNode};
use serde_json::{Map, Value};

use super::{Config, ConfigError};

impl Config {
    /// Applies a JSON merge patch, in which `null` removes a key. The result is valid.
    pub fn patched(text: &str, changes: &Map<String, Value>) -> Result<String, ConfigError> {
        let root = CstRootNode::parse(text, &ParseOptions::default())
            .map_err(|error| ConfigError::Syntax { line: error.line_display(), problem: error.kind().to_string() })?;
        merge(&root.object_value_or_set(), changes);
        let new = root.to_string();
        Self::parse(&new).map(|_| new)
    }
}

fn merge(object: &CstObject, changes: &Map<String, Value>) {
    for (key, value) in changes {
        match (value, object.get(key)) {
            (Value::Null, old) => old.into_iter().for_each(|old| old.remove()),
            (Value::Object(changes), _) => merge(&object.object_value_or_set(key), changes),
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
