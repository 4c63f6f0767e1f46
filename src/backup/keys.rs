//! Takes keys out of `config.json`, where people put them although it is meant to hold only names.

use std::collections::BTreeSet;
use std::fs::File;
use std::net::SocketAddr;
use std::os::unix::fs::FileExt;
use std::path::Path;

use serde_json::{Value, json};
use url::Url;

use crate::config::{Config, ConfigError};
use crate::mcp::is_written_secret;
use crate::secret::{MASK, Secrets};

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

/// Each entry of the object at `key`, with its name.
fn entries<'a>(value: &'a mut Value, key: &str) -> impl Iterator<Item = (&'a String, &'a mut Value)> + use<'a> {
    value.get_mut(key).and_then(Value::as_object_mut).into_iter().flatten()
}

/// `text` without keys, and what has to be entered again: variables, and settings in which a key was blanked.
/// Comments go too, since an old key is often left in one.
pub fn without_keys(text: &str, secrets: &Secrets) -> Result<(String, BTreeSet<String>), ConfigError> {
    let mut config = Some(settings(text)).filter(Value::is_object).unwrap_or(json!({}));
    config.as_object_mut().into_iter().for_each(|config| config.retain(|key, _| !ACCESS.contains(&key.as_str())));
    if let Some(socks) = config.pointer_mut("/proxy/socks5").and_then(Value::as_object_mut) {
        socks.shift_remove("password");
    }
    let mut names = BTreeSet::new();
    // Only these can hold a key. keys.env also has addresses and time zones, and blanking those would break the config.
    let mut blank_in = |section: &str, key: &str, value: &mut Value| {
        let old = value.clone();
        if ["args", "env", "headers", "extra_body"].contains(&key) || key.ends_with("url") {
            blank("", value, secrets);
        }
        names.extend((*value != old).then(|| format!("{section}.{key}")));
    };
    for (server, about) in entries(&mut config, "mcpServers") {
        for section in ["env", "headers"] {
            entries(about, section).for_each(|(name, value)| name_secret(server, name, value));
        }
    }
    for section in ["mcpServers", "models"] {
        for (name, about) in entries(&mut config, section) {
            let settings = about.as_object_mut().into_iter().flatten();
            settings.for_each(|(key, value)| blank_in(&format!("{section}.{name}"), key, value));
        }
    }
    entries(&mut config, "search").for_each(|(key, value)| blank_in("search", key, value));
    collect_names("", &config, &mut names);
    let text = format!("{config:#}\n");
    Config::parse(&text).map(|_| (text, names))
}

fn name_secret(server: &str, name: &str, value: &mut Value) {
    if let Some(written) = value.as_str().filter(|written| is_written_secret(name, written)) {
        let variable = format!("{server}_{name}").to_uppercase().replace(|c: char| !c.is_ascii_alphanumeric(), "_");
        let scheme = if written.starts_with("Bearer ") { "Bearer " } else { "" };
        *value = format!("{scheme}${{{variable}}}").into();
    }
}

/// `name` is the value's key, or the option before it.
fn blank(name: &str, value: &mut Value, secrets: &Secrets) {
    match value {
        Value::String(text) => *text = blanked(name, text, secrets),
        Value::Object(fields) => fields.iter_mut().for_each(|(name, value)| blank(name, value, secrets)),
        Value::Array(items) => {
            let mut option = String::new();
            for item in items {
                let next = item.as_str().filter(|word| word.starts_with('-') && !word.contains('='));
                let next = next.unwrap_or_default().to_owned();
                blank(if next.is_empty() { &option } else { "" }, item, secrets);
                option = next;
            }
        }
        _ => {}
    }
}

fn blanked(name: &str, text: &str, secrets: &Secrets) -> String {
    if let Some(url) = Url::parse(text).ok().filter(Url::has_host) {
        return blanked_url(url, text, secrets);
    }
    match text.split_once(['=', ':']) {
        _ if is_written_secret(name, text) => MASK.into(),
        Some((name, rest)) if is_written_secret(name, rest) => format!("{}{MASK}", &text[..=name.len()]),
        _ => secrets.mask(text),
    }
}

/// It stays a URL, with its host.
fn blanked_url(mut url: Url, text: &str, secrets: &Secrets) -> String {
    let old = url.clone();
    // Parsing has encoded the brace of a `${NAME}`.
    if old.password().is_some_and(|password| !password.starts_with("$%7B")) {
        let _ = url.set_password(Some(MASK));
    }
    let _ = url.set_username(&secrets.mask(old.username()));
    url.set_path(&secrets.mask(old.path()));
    let pairs = old.query().map(|query| query.split('&').map(|pair| blanked("", pair, secrets)).collect::<Vec<_>>());
    url.set_query(pairs.map(|pairs| pairs.join("&")).as_deref());
    // A hook's address is a secret as a whole.
    if secrets.mask(text) == MASK && url.path().len() > 1 {
        url.set_path(MASK);
        url.set_query(None);
    }
    if url == old { text.to_owned() } else { url.into() }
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
/// A daemon that `is_serving` keeps even an edition that it has not set: it could not start again in the open one.
pub fn with_access(restored: &str, present: &str, is_serving: bool) -> Result<String, ConfigError> {
    let present = settings(present);
    let listen = settings(restored)["listen"].as_str().and_then(|address| address.parse::<SocketAddr>().ok());
    let is_another_box = listen.is_some_and(|address| !address.ip().is_loopback() && !address.ip().is_unspecified());
    let stays = |&key: &&str| {
        !present[key].is_null() || (key == "edition" && is_serving) || (key == "listen" && is_another_box)
    };
    let kept = ACCESS.into_iter().chain(REACH.into_iter().filter(stays));
    Config::patched(restored, &kept.map(|key| (key, present[key].clone())).collect())
}

/// Whether a file outside the workspace holds keys: a copy of keys.env or of the config, or a private key.
pub fn is_key_file(path: &Path, file: &File) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
    let mut start = [0; 16 << 10];
    let length = file.read_at(&mut start, 0).unwrap_or(0);
    let start = String::from_utf8_lossy(&start[..length]);
    let is_pem = name.ends_with(".pem") || name.ends_with(".key") || start.trim_start().starts_with("-----BEGIN");
    let is_copy =
        name.contains(".env") || name.contains("config") && (name.contains(".json") || name.contains(".good"));
    is_copy && !name.ends_with(".md") || is_pem && start.contains("PRIVATE KEY-----")
}
