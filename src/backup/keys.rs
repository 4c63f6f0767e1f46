//! Takes keys out of `config.json`, where people put them although it is meant to hold only names.

use std::collections::BTreeSet;
use std::path::Path;

use serde_json::{Value, json};

use crate::config::{Config, ConfigError};
use crate::mcp::is_written_secret;

/// The sections that say how to prove oneself to this box, and how it proves itself.
const ACCESS: [&str; 2] = ["auth", "tls"];

/// A restore that changed these could lock the owner out, or let strangers in.
const REACH: [&str; 3] = ["listen", "hosts", "edition"];

fn settings(text: &str) -> Value {
    jsonc_parser::parse_to_serde_value(text, &Default::default()).unwrap_or_default()
}

fn fields(value: &Value) -> impl Iterator<Item = (&String, &Value)> {
    value.as_object().into_iter().flatten()
}

/// `text` without keys, and the names of the variables that it needs.
pub fn without_keys(text: &str) -> Result<(String, BTreeSet<String>), ConfigError> {
    let (old, mut changes) = (settings(text), json!({}));
    ACCESS.iter().for_each(|section| changes[section] = Value::Null);
    if !old["proxy"]["socks5"]["password"].is_null() {
        changes["proxy"] = json!({ "socks5": { "password": null } });
    }
    for (server, about) in fields(&old["mcpServers"]) {
        for (section, (name, value)) in
            ["env", "headers"].iter().flat_map(|section| fields(&about[section]).map(move |field| (section, field)))
        {
            let variable = format!("{server}_{name}").to_uppercase().replace(|c: char| !c.is_ascii_alphanumeric(), "_");
            if value.as_str().is_some_and(|value| is_written_secret(name, value)) {
                let scheme =
                    if value.as_str().is_some_and(|value| value.starts_with("Bearer ")) { "Bearer " } else { "" };
                changes["mcpServers"][server][section][name] = format!("{scheme}${{{variable}}}").into();
            }
        }
    }
    let text = Config::patched(text, &changes)?;
    let mut names = BTreeSet::new();
    collect_names("", &settings(&text), &mut names);
    Ok((text, names))
}

fn collect_names(key: &str, value: &Value, names: &mut BTreeSet<String>) {
    match value {
        Value::String(name) if key.ends_with("_env") || key == "secrets" => {
            names.extend((!name.is_empty()).then(|| name.clone()))
        }
        Value::String(text) => {
            names.extend(text.split("${").skip(1).filter_map(|rest| Some(rest.split_once('}')?.0.to_owned())))
        }
        Value::Array(items) => items.iter().for_each(|item| collect_names(key, item, names)),
        _ => fields(value).for_each(|(key, value)| collect_names(key, value, names)),
    }
}

/// The `restored` config, with the token and certificate of the `present` one, and whatever that says of its reach.
pub fn with_access(restored: &str, present: &str) -> Result<String, ConfigError> {
    let present = settings(present);
    let kept = ACCESS.into_iter().chain(REACH.into_iter().filter(|&key| !present[key].is_null()));
    Config::patched(restored, &kept.map(|key| (key, present[key].clone())).collect())
}

pub fn is_private_key(path: &Path) -> bool {
    let is_small = path.metadata().is_ok_and(|about| about.is_file() && about.len() < 32 << 10);
    is_small
        && path.extension().is_some_and(|ending| ending == "pem" || ending == "key")
        && std::fs::read_to_string(path).is_ok_and(|text| text.contains("PRIVATE KEY-----"))
}
