//! Notices when the config or the prompts have changed, for the audit log.

use std::collections::BTreeMap;

use aws_lc_rs::digest::{SHA256, digest};

use super::Agent;
use crate::gate::audit::{Actor, Kind};
use crate::say;
use crate::store::{files, off_thread};

impl Agent {
    /// Records it if `content` is not what `name` held when it was last used.
    pub async fn note_setting(&self, name: &'static str, content: &[u8]) {
        let (path, hash) = (self.home.path("settings.seen"), hex::encode(&digest(&SHA256, content).as_ref()[..8]));
        let mut known = self.seen_settings.lock().await;
        if known.is_empty() {
            let path = path.clone();
            let saved = off_thread(move || std::fs::read(path)).await.unwrap_or_default();
            *known = serde_json::from_slice::<BTreeMap<String, String>>(&saved).unwrap_or_default();
        }
        let text = match known.insert(name.to_owned(), hash.clone()) {
            Some(old) if old == hash => return,
            Some(old) => say!("{name} changed: SHA-256 {old} is now {hash}", name, old, hash),
            None => say!("{name} first used: SHA-256 {hash}", name, hash),
        };
        self.audit.record(Kind::Settings, Actor::default(), &text).await;
        let saved = serde_json::json!(*known).to_string();
        if let Err(error) = off_thread(move || files::replace(&path, saved.as_bytes())).await {
            tracing::warn!("cannot note that {name} changed: {error}");
        }
    }
}
