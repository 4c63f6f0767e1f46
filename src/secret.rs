//! Keys and tokens: where they are looked up, and how they are kept out of everything else.

use std::collections::HashMap;
use std::io;
use std::path::PathBuf;
use std::sync::Mutex;

use aws_lc_rs::{constant_time, digest};
pub use secrecy::{ExposeSecret, SecretString as Secret};

use crate::phrase::{Phrase, Say};
use crate::store::files;
use crate::{lock, text};

pub const MASK: &str = "[secret]";

/// Masking anything shorter would garble ordinary words.
const SHORTEST_MASKED: usize = 8;

/// Finds secrets by name, and masks every value it has seen.
pub struct Secrets {
    environment: HashMap<String, Secret>,
    file: PathBuf,
    /// Longest first, so that a secret which contains another is masked whole.
    known: Mutex<Vec<Secret>>,
}

impl Secrets {
    /// `file` is the home's `keys.env`; `environment` wins over it.
    pub fn new(file: PathBuf, environment: impl IntoIterator<Item = (String, String)>) -> Self {
        let environment = environment.into_iter().map(|(name, value)| (name, value.trim().into())).collect();
        let secrets = Self { environment, file, known: Mutex::default() };
        secrets.saved().iter().for_each(|(_, value)| secrets.remember(value));
        secrets
    }

    /// The secret called `name`. The file is read each time, so a new key works without a restart.
    pub fn get(&self, name: &str) -> Option<Secret> {
        let is_set = |value: &Secret| !value.expose_secret().is_empty();
        let saved = || self.saved().into_iter().rfind(|(key, _)| key == name).map(|(_, value)| value);
        let value = self.environment.get(name).cloned().filter(is_set).or_else(saved).filter(is_set)?;
        self.remember(&value);
        Some(value)
    }

    /// An environment variable that is a plain setting, and so is not masked.
    pub fn setting(&self, name: &str) -> Option<&str> {
        self.environment.get(name).map(ExposeSecret::expose_secret).filter(|value| !value.is_empty())
    }

    /// Puts a line in `keys.env` in place of any with that name, keeping the rest.
    pub fn save(&self, name: &str, value: &Secret) -> io::Result<()> {
        let text = value.expose_secret();
        let reads_back = |line: &String| assignment(line).is_some_and(|(_, read)| matches(&read, text));
        let line = ["", "'", "\""].map(|quote| format!("{name}={quote}{text}{quote}")).into_iter().find(reads_back);
        let Some(line) = line.filter(|line| !line.contains(char::is_control)) else {
            return Err(io::Error::other(format!("{name} cannot be saved as one plain line of keys.env")));
        };
        let old = text::decode(&files::read_if_present(&self.file)?.unwrap_or_default());
        let others = old.lines().filter(|line| assignment(line).is_none_or(|(known, _)| known != name));
        let lines: String = others.chain([line.as_str()]).map(|line| format!("{line}\n")).collect();
        self.remember(value);
        files::replace(&self.file, lines.as_bytes())
    }

    /// The names in `keys.env`.
    pub fn saved_names(&self) -> impl Iterator<Item = String> + use<> {
        self.saved().into_iter().map(|(name, _)| name)
    }

    /// Masks `value` from now on.
    pub fn remember(&self, value: &Secret) {
        let mut known = lock(&self.known);
        let text = value.expose_secret();
        if text.len() >= SHORTEST_MASKED && !known.iter().any(|other| other.expose_secret() == text) {
            known.push(value.clone());
            known.sort_by_key(|secret| std::cmp::Reverse(secret.expose_secret().len()));
        }
    }

    /// `text` without any known secret.
    pub fn mask(&self, text: impl Into<String>) -> String {
        let mut text = text.into();
        for secret in lock(&self.known).iter().map(ExposeSecret::expose_secret) {
            if text.contains(secret) {
                text = text.replace(secret, MASK);
            }
        }
        text
    }

    pub fn mask_phrase(&self, said: impl Say) -> Phrase {
        said.phrase().map(&|text| self.mask(text))
    }

    /// Masks a stream: takes what is safe to pass on out of `pending`, and leaves an ending that
    /// could be the start of a secret.
    pub fn mask_ready(&self, pending: &mut String) -> String {
        let mut ready = self.mask(std::mem::take(pending));
        let started = |secret: &Secret| {
            let secret = secret.expose_secret();
            secret.char_indices().rev().map(|(end, _)| end).find(|&end| ready.ends_with(&secret[..end]))
        };
        let held = lock(&self.known).iter().filter_map(started).max().unwrap_or(0);
        *pending = ready.split_off(ready.len() - held);
        ready
    }

    fn saved(&self) -> Vec<(String, Secret)> {
        match files::read_if_present(&self.file) {
            Ok(bytes) => text::decode(&bytes.unwrap_or_default()).lines().filter_map(assignment).collect(),
            Err(error) => {
                tracing::warn!("cannot read {}: {error}", self.file.display());
                Vec::new()
            }
        }
    }
}

/// One `NAME=value` line. Unlike in a shell, `$` and `\` stand for themselves: keys contain them.
fn assignment(line: &str) -> Option<(String, Secret)> {
    let line = line.trim();
    let (name, value) = line.strip_prefix("export ").unwrap_or(line).split_once('=')?;
    let value = value.trim();
    let value = match value.chars().next() {
        Some(quote @ ('"' | '\'')) => value[1..].split(quote).next()?,
        _ => value.split(" #").next()?.trim_end(),
    };
    (!name.starts_with('#')).then(|| (name.trim().to_owned(), value.into()))
}

/// What stands for a password in an example or a program.
fn is_placeholder(text: &str) -> bool {
    text == MASK
        || text.starts_with(['$', '{', '<'])
        || ["password", "pass", "passwd"].contains(&text.to_lowercase().as_str())
}

/// `text` with the password masked in any SOCKS URL, and the last such password.
pub fn without_proxy_password(text: String) -> (String, Option<Secret>) {
    let has_url = text.contains("://") && text.contains('@');
    let Some(pattern) =
        has_url.then(|| regex_lite::Regex::new(r#"(?i)(socks5?h?://[^\s:/@"]*:)([^\s"]+)@"#).ok()).flatten()
    else {
        return (text, None);
    };
    let typed =
        pattern.captures_iter(&text).map(|found| found[2].to_owned()).filter(|typed| !is_placeholder(typed)).last();
    if typed.is_none() {
        return (text, None);
    }
    let decoded = |typed: String| {
        url::form_urlencoded::parse(typed.replace('+', "%2B").replace('&', "%26").replace('=', "%3D").as_bytes())
            .map(|(text, _)| text)
            .collect::<String>()
            .into()
    };
    (pattern.replace_all(&text, format!("${{1}}{MASK}@")).into_owned(), typed.map(decoded))
}

/// Compares in constant time. Digests are compared, so that the length stays hidden too.
pub fn matches(secret: &Secret, offered: &str) -> bool {
    let hash = |text: &str| digest::digest(&digest::SHA256, text.as_bytes());
    constant_time::verify_slices_are_equal(hash(secret.expose_secret()).as_ref(), hash(offered).as_ref()).is_ok()
}

/// `N` random bytes from the kernel, in hex: for tokens, keys and ids.
pub fn random_hex<const N: usize>() -> String {
    let mut bytes = [0; N];
    getrandom::fill(&mut bytes).expect("Linux always has random bytes to give");
    hex::encode(bytes)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn with_file(content: &str) -> (tempfile::TempDir, Secrets) {
        let folder = tempfile::tempdir().unwrap();
        let file = folder.path().join("keys.env");
        std::fs::write(&file, content).unwrap();
        (folder, Secrets::new(file, [("FIRST".to_owned(), "from-the-environment".to_owned())]))
    }

    #[test]
    fn keys_are_read_as_people_save_them() {
        let (_folder, secrets) =
            with_file("\u{feff}A=one\r\n\r\n# B=no\r\nexport C = \"t$o\" # why\r\nD=four # why\r\nE=\r\nFIRST=file");
        let found =
            ["A", "B", "C", "D", "E", "FIRST"].map(|name| secrets.get(name).map(|s| s.expose_secret().to_owned()));
        let expected = [Some("one"), None, Some("t$o"), Some("four"), None, Some("from-the-environment")];
        assert_eq!(found, expected.map(|value| value.map(str::to_owned)));
    }

    #[test]
    fn a_secret_is_masked_wherever_a_stream_splits_it() {
        let (_folder, secrets) = with_file("KEY=sk-0123456789");
        let text = "a sk-0123456789 b sk-0";
        for split in 0..text.len() {
            let mut pending = text[..split].to_owned();
            let mut seen = secrets.mask_ready(&mut pending);
            pending.push_str(&text[split..]);
            seen += &secrets.mask_ready(&mut pending);
            assert_eq!(seen + &pending, "a [secret] b sk-0");
        }
    }
}
