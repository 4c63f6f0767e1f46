//! Turns a tool's type into a terse JSON Schema, and a model's arguments into that type.

use schemars::generate::SchemaSettings;
use schemars::transform::RecursiveTransform;
use schemars::{JsonSchema, Schema};
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::ToolError;
use crate::llm::ToolSpec;
use crate::text;

pub fn spec<T: JsonSchema>(name: &str) -> ToolSpec {
    let mut settings = SchemaSettings::draft07().with_transform(RecursiveTransform(shorten));
    (settings.inline_subschemas, settings.meta_schema) = (true, None);
    let mut schema = settings.into_generator().into_root_schema_for::<T>();
    let description = schema.remove("description").as_ref().and_then(Value::as_str).unwrap_or_default().to_owned();
    // Some servers refuse an object without it.
    schema.ensure_object().entry("properties").or_insert_with(|| Value::Object(Default::default()));
    ToolSpec { name: name.to_owned(), description, schema: schema.to_value().to_string() }
}

/// Every request pays for each byte here, and some providers refuse lists of types.
fn shorten(schema: &mut Schema) {
    let Some(schema) = schema.as_object_mut() else { return };
    schema.retain(|key, value| match key.as_str() {
        "title" | "format" | "minimum" | "default" => false,
        "additionalProperties" => !value.is_boolean(),
        _ => true,
    });
    if let Some(Value::Array(types)) = schema.get("type") {
        schema["type"] = types[0].clone();
    }
    if let Some(Value::Array(values)) = schema.get_mut("enum") {
        values.retain(|value| !value.is_null());
    }
    if let Some(Value::String(description)) = schema.get_mut("description") {
        *description = description.replace('\n', " ");
    }
}

pub fn typed<T: DeserializeOwned>(arguments: &Value) -> Result<T, ToolError> {
    serde_path_to_error::deserialize(arguments)
        .map_err(|error| ToolError::Arguments(text::clip(&error.to_string(), 400)))
}

/// Small models put quotes around numbers, booleans and lists.
pub fn unquote(arguments: &mut Value, schema: &Value) {
    for (name, value) in arguments.as_object_mut().into_iter().flatten() {
        let is_text = schema["properties"][name]["type"].as_str().is_none_or(|kind| kind == "string");
        if let Some(inner) = value.as_str().filter(|_| !is_text).and_then(|quoted| serde_json::from_str(quoted).ok()) {
            *value = inner;
        }
    }
}
