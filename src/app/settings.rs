//! Settings as the page shows and changes them. They live in `config.json` and `keys.env`, where the owner can too.

use serde_json::{Map, Value, json};

use super::App;
use crate::config::Config;
use crate::gate::audit::{Actor, Kind};
use crate::llm::{self, Profile};
use crate::phrase::{Phrase, Say};
use crate::protocol::{Done, ModelChoice};
use crate::secret::{ExposeSecret, Secret};
use crate::store::{StoreError, files, off_thread};
use crate::{say, text};

/// What only the file can change: each could lock the owner out, or put a secret in it.
const BY_HAND: [&str; 6] = ["auth", "edition", "listen", "hosts", "tls", "proxy"];
const LONGEST_SECRET: usize = 8 << 10;

/// A profile that is about to be tried or saved.
struct Wanted {
    /// As `config.json` would have it.
    written: Value,
    profile: Profile,
    key: Option<Secret>,
}

fn checked_secret(value: &str) -> Result<Secret, Phrase> {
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
        match self.change_config(changes.into(), Vec::new()).await {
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

    fn wanted(&self, choice: &ModelChoice) -> Result<Wanted, Phrase> {
        let given =
            |text: &Option<String>| text.as_deref().map(str::trim).filter(|text| !text.is_empty()).map(str::to_owned);
        let key = given(&choice.key).as_deref().map(checked_secret).transpose()?;
        let (name, model) = (given(&choice.name).unwrap_or("main".into()), given(&choice.model).unwrap_or("-".into()));
        // People type a server on their network as `nas:11434`.
        let address = given(&choice.api_url).map(|url| if url.contains("://") { url } else { format!("http://{url}") });
        let mut written = json!({
            "provider": given(&choice.provider), "api_url": address, "model": model, "context_tokens": choice.context_tokens,
            "api_key_env": null, "dialect": null,
        });
        if let Some(key) = &key {
            self.agent.kit.secrets.remember(key);
        }
        if address.is_some() {
            // Its own variable, so that no other server's key is replaced or sent there.
            let variable =
                format!("{}_MODEL_KEY", name.to_uppercase().replace(|c: char| !c.is_ascii_alphanumeric(), "_"));
            written["api_key_env"] = if key.is_some() { variable.into() } else { "".into() };
        }
        let config =
            Config::parse(&json!({ "models": { &name: &written } }).to_string()).map_err(|error| error.phrase())?;
        let profile = self.agent.models.profile(&config, None).map_err(|error| error.phrase())?;
        Ok(Wanted { written, profile, key })
    }

    pub(super) async fn list_models(&self, choice: &ModelChoice) -> Done {
        let list = async {
            let Wanted { profile, key, .. } = self.wanted(choice)?;
            self.agent.models.offered(&profile, key).await.map_err(|error| error.phrase())
        };
        list.await.map_or_else(Done::failed, |models| Done::new(true, "", models))
    }

    /// Asks the model something, and saves it only if it answers.
    pub(super) async fn save_model(&self, person: &str, choice: &ModelChoice) -> Done {
        let save = async {
            let Wanted { written, profile, key } = self.wanted(choice)?;
            let answer = self.agent.models.try_out(&profile, key.clone()).await.map_err(|error| error.phrase())?;
            // The profiles that keys alone imply would vanish with the first one that is written down.
            let mut models =
                if self.agent.config().models.is_empty() { self.agent.models.implied() } else { Map::new() };
            models.retain(|_, implied| implied["provider"] != written["provider"]);
            models.insert(profile.name.clone(), written);
            let changes = json!({ "models": models, "default_model": profile.name });
            self.change_config(changes, profile.key_env.zip(key).into_iter().collect()).await?;
            let saved =
                self.note_setting(person, say!("Saved: {keys}.", keys = format!("models.{}", profile.name))).await;
            Ok::<_, Phrase>(Done { json: text::clip(answer.trim(), 200).into(), ..saved })
        };
        save.await.unwrap_or_else(Done::failed)
    }
}
