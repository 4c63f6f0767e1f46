//! Settings as the page shows and changes them. They live in `config.json` and `keys.env`, where the owner can too.

use serde_json::{Map, Value, json};

use super::App;
use crate::config::Config;
use crate::gate::audit::{Actor, Kind};
use crate::llm::{self, Profile};
use crate::phrase::{Phrase, Say};
use crate::protocol::Done;
use crate::say;
use crate::secret::{ExposeSecret, Secret};
use crate::store::{StoreError, files, off_thread};

/// What only the file can change: each could lock the owner out, or put a secret in it.
const BY_HAND: [&str; 6] = ["auth", "edition", "listen", "hosts", "tls", "proxy"];
const LONGEST_SECRET: usize = 8 << 10;

pub(super) fn checked_secret(value: &str) -> Result<Secret, Phrase> {
    let value = value.trim();
    match value.is_empty() || value.len() > LONGEST_SECRET || value.contains(char::is_control) {
        true => Err(say!("a key is one line of at most 8 KiB")),
        false => Ok(value.into()),
    }
}

impl App {
    /// Records a change of settings, and gives the same words as the result.
    pub(super) async fn note_setting(&self, person: &str, said: Phrase) -> Done {
        self.agent.audit.record(Kind::Settings, Actor { person, conversation: "" }, &said).await;
        self.agent.kit.changed(person, "settings", "");
        Done::new(true, said, ())
    }

    pub(super) async fn settings(&self) -> Done {
        let (config, models) = (self.agent.config(), &self.agent.models);
        let model = |profile: Profile| {
            let problem = models.check_key(&profile).err().map(|error| error.phrase());
            json!({ "name": profile.name, "model": profile.model, "server": profile.origin(), "key_env": profile.key_env, "is_written": config.models.contains_key(&profile.name), "problem": problem })
        };
        let proxy = self.agent.egress(&config).socks.map(|socks| json!({ "host": socks.host, "port": socks.port }));
        let sandbox = &config.sandbox;
        let settings = json!({
            "models": models.profiles(&config).into_iter().map(model).collect::<Vec<_>>(),
            "providers": llm::providers(),
            "timezone": config.zone().iana_name(),
            "has_own_timezone": config.timezone.is_some(),
            "language": config.language,
            "approvals": config.approvals,
            "budget": { "tokens_per_day": config.budget.tokens_per_day },
            "proxy": proxy,
            "network": { "allow": config.network.allow },
            "sandbox": { "read": sandbox.read, "write": sandbox.write, "devices": sandbox.devices, "secrets": sandbox.secrets },
            "warnings": self.warnings(&config),
        });
        Done::new(true, "", settings)
    }

    /// Merges `changes` into `config.json`, where `null` removes a key, and starts using the result.
    pub(super) async fn configure(&self, person: &str, changes: Map<String, Value>) -> Done {
        if let Some(key) = BY_HAND.iter().find(|&&key| changes.contains_key(key)) {
            return Done::failed(say!("`{key}` can be changed only in config.json", key));
        }
        let keys = Phrase::join(changes.keys(), say!(", "));
        let (changes, path) = (Value::from(changes), self.agent.home.path("config.json"));
        let change = async {
            let patch = changes.clone();
            let after = off_thread(move || Config::parse(&Config::edited(&path, &patch)?))
                .await
                .map_err(|error| error.problem())?;
            // In the file, a grant that gives nothing is only a warning. In a form it is a mistake.
            let known = self.warnings(&self.agent.config());
            match self.warnings(&after).into_iter().find(|warning| !known.contains(warning)) {
                Some(warning) => Err(warning),
                None => self.change_config(changes, Vec::new()).await,
            }
        };
        match change.await {
            Ok(()) => self.note_setting(person, say!("Saved: {keys}.", keys)).await,
            Err(error) => Done::failed(error),
        }
    }

    pub(super) async fn save_secret(&self, person: &str, name: String, value: &str) -> Done {
        let is_name = !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
        if !is_name || name.starts_with("AIBOX_") {
            return Done::failed(say!("a secret's name has letters, digits and _, and does not start with AIBOX_"));
        }
        match async { self.change_config(Value::Null, vec![(name.clone(), checked_secret(value)?)]).await }.await {
            Ok(()) => self.note_setting(person, say!("Saved {name} in keys.env.", name)).await,
            Err(why) => Done::failed(why),
        }
    }

    /// Merges `changes` into `config.json` and starts using the result. `secrets` go to `keys.env` first. A change that
    /// would make the config wrong saves nothing.
    pub(super) async fn change_config(&self, changes: Value, secrets: Vec<(String, Secret)>) -> Result<(), Phrase> {
        let (saved, path) = (self.agent.kit.secrets.clone(), self.agent.home.path("config.json"));
        let is_overridden =
            |(name, value): &&(String, Secret)| saved.setting(name).is_some_and(|set| set != value.expose_secret());
        if let Some((name, _)) = secrets.iter().find(is_overridden) {
            return Err(say!("{name} is set in aibox's environment, which overrides keys.env; change it there", name));
        }
        let _turn = self.editing.lock().await;
        let change = move || {
            let text = (!changes.is_null())
                .then(|| Config::edited(&path, &changes))
                .transpose()
                .map_err(|error| error.phrase())?;
            secrets.iter().try_for_each(|(name, value)| saved.save(name, value)).map_err(|error| error.phrase())?;
            text.map_or(Ok(()), |text| files::replace(&path, text.as_bytes()))
                .map_err(|error| StoreError::at(&path)(error).phrase())
        };
        off_thread(change).await?;
        self.reload().await.map(drop).map_err(|error| error.phrase())
    }
}
