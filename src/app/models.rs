//! Setting a model up from a form: its server's list, a test, and only then the config.

use serde_json::{Map, Value, json};

use super::App;
use super::settings::checked_secret;
use crate::config::Config;
use crate::llm::Profile;
use crate::phrase::{Phrase, Say};
use crate::protocol::{Done, ModelChoice};
use crate::secret::{self, ExposeSecret, Secret};
use crate::{say, text};

/// A profile that is about to be tried or saved.
struct Wanted {
    /// As `config.json` would have it.
    written: Value,
    profile: Profile,
    key: Option<Secret>,
}

fn given(text: &Option<String>) -> Option<&str> {
    text.as_deref().map(str::trim).filter(|text| !text.is_empty())
}

/// People type a server on their network as `nas:11434`, and with whichever colon their keyboard has.
fn address(typed: &str) -> String {
    let typed = typed.replace('：', ":");
    if typed.contains("://") { typed } else { format!("http://{typed}") }
}

impl App {
    fn wanted(&self, choice: &ModelChoice) -> Result<Wanted, Phrase> {
        let key = given(&choice.key).map(checked_secret).transpose()?;
        key.iter().for_each(|key| self.agent.kit.secrets.remember(key));
        let (name, address) = (given(&choice.name).unwrap_or("main"), given(&choice.api_url).map(address));
        let mut written = json!({
            "provider": given(&choice.provider), "api_url": address, "model": given(&choice.model).unwrap_or("-"),
            "context_tokens": choice.context_tokens, "api_key_env": address.as_ref().map(|_| ""), "dialect": null,
        });
        let resolve = |written: &Value| {
            let config =
                Config::parse(&json!({ "models": { name: written } }).to_string()).map_err(|error| error.problem())?;
            self.agent.models.profile(&config, None).map_err(|error| error.phrase())
        };
        let usual = resolve(&written)?;
        if let Some(address) = address.filter(|_| usual.endpoint.path() == "/chat/completions") {
            // Nearly every such server answers under `/v1`. Its full endpoint reaches one that does not.
            written["api_url"] =
                if address.contains("/chat/") { address } else { format!("{}/v1", usual.origin()) }.into();
        }
        if key.as_ref().is_some_and(|key| self.needs_own_variable(&usual, key)) {
            let name = name.to_uppercase().replace(|c: char| !c.is_ascii_alphanumeric(), "_");
            written["api_key_env"] = format!("{name}_MODEL_KEY").into();
        }
        Ok(Wanted { profile: resolve(&written)?, written, key })
    }

    /// No other profile's key may be replaced by `key`.
    fn needs_own_variable(&self, profile: &Profile, key: &Secret) -> bool {
        let Some(usual) = &profile.key_env else { return true };
        let is_shared = |other: &Profile| other.name != profile.name && other.key_env == profile.key_env;
        self.agent.models.profiles(&self.agent.config()).iter().any(is_shared)
            && self.agent.kit.secrets.get(usual).is_some_and(|old| !secret::matches(&old, key.expose_secret()))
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
