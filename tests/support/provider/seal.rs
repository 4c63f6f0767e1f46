//! Signatures that say which server and model made them, and over what.

use std::hash::{DefaultHasher, Hash, Hasher};

use serde_json::Value;

use super::seen::{Seen, list, string};

const MARK: &str = "scripted-seal-";

#[derive(Clone, Copy)]
pub struct Sealer {
    maker: u64,
    is_lenient: bool,
}

impl Sealer {
    pub fn new(port: u16, seen: &Seen) -> Self {
        Self { maker: hash((port, seen.route(), string(&seen.json["model"]))), is_lenient: false }
    }

    /// Also accepts signatures that no scripted provider made.
    pub fn lenient(self) -> Self {
        Self { is_lenient: true, ..self }
    }

    pub fn sign(self, content: impl Hash) -> String {
        format!("{}{:016x}", self.own_mark(), hash(content))
    }

    pub fn accepts(self, signature: &Value, content: impl Hash) -> bool {
        let signature = string(signature);
        signature == self.sign(content) || (self.is_lenient && !signature.is_empty() && !signature.contains(MARK))
    }

    pub fn finds_foreign(self, request: &str) -> bool {
        request.matches(MARK).count() != request.matches(&self.own_mark()).count()
    }

    fn own_mark(self) -> String {
        format!("{MARK}{:016x}-", self.maker)
    }
}

/// For each message of an Anthropic request, a hash of all that comes before it; then one of the whole.
pub fn prefixes(seen: &Seen) -> Vec<u64> {
    let mut hasher = DefaultHasher::new();
    (seen.system(), seen.json["tools"].to_string()).hash(&mut hasher);
    let mut prefixes = vec![hasher.finish()];
    for message in seen.messages() {
        (string(&message["role"]), string(&message["content"])).hash(&mut hasher);
        let fields = list(&message["content"]).iter().filter_map(Value::as_object).flatten();
        fields.filter(|(name, _)| *name != "cache_control").for_each(|field| field.hash(&mut hasher));
        prefixes.push(hasher.finish());
    }
    prefixes
}

fn hash(content: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    content.hash(&mut hasher);
    hasher.finish()
}
