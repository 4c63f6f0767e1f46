//! Which profiles there are, given the config and the keys that are set.

use super::error::{ErrorKind, ModelError};
use super::presets::{self, PRESETS};
use super::profile::{Profile, RESERVED_FIELDS};
use crate::config::{Config, ModelConfig};
use crate::secret::{ExposeSecret, Secret, Secrets};

const NO_MODEL: &str = "No model is set up. Put DEEPSEEK_API_KEY=… (or another provider's key) in keys.env in \
    aibox's home, or add `models` to config.json.";

#[derive(Clone, Copy)]
pub struct Catalog<'a> {
    pub config: &'a Config,
    pub secrets: &'a Secrets,
}

/// A profile that can be asked.
pub struct Candidate {
    pub profile: Profile,
    pub key: Option<Secret>,
}

impl Catalog<'_> {
    /// The complete profiles, default first.
    pub fn profiles(self) -> Vec<Profile> {
        self.written().filter_map(|(name, written)| Profile::resolve(&name, &written).ok()).collect()
    }

    pub fn profile(self, name: Option<&str>) -> Result<Profile, ModelError> {
        if let Some((name, written)) = self.written().find(|(known, _)| name.is_none_or(|name| name == known)) {
            return Profile::resolve(&name, &written);
        }
        let name = name.unwrap_or_default();
        let known: Vec<_> = self.written().map(|(name, _)| name).collect();
        let message = match known.as_slice() {
            [] => NO_MODEL.to_owned(),
            known => format!("There is no profile `{name}`. Choose from: {}.", known.join(", ")),
        };
        Err(ModelError::new(ErrorKind::NotConfigured, name, message))
    }

    /// The fallbacks of `first` in order, each either usable or with the reason why it is skipped.
    pub fn fallbacks(self, first: &Profile) -> impl Iterator<Item = Result<Candidate, String>> {
        first.fallback.iter().enumerate().map(move |(place, name)| {
            let skipped = |why: &str| format!("Fallback `{name}` of `{}` is skipped. {why}", first.name);
            if first.fallback[..place].contains(name) {
                return Err(skipped("It is listed twice."));
            }
            let candidate = self.profile(Some(name)).and_then(|profile| Candidate::new(profile, self.secrets));
            candidate.map_err(|error| skipped(&error.to_string()))
        })
    }

    pub fn warnings(self) -> Vec<String> {
        let mut warnings = Vec::new();
        for (name, written) in self.written() {
            match Profile::resolve(&name, &written) {
                Ok(profile) => warnings.extend(self.fallbacks(&profile).filter_map(Result::err)),
                Err(error) => warnings.push(error.to_string()),
            }
            let reserved = RESERVED_FIELDS.iter().filter(|&&field| written.extra_body.contains_key(field));
            warnings.extend(reserved.map(|field| format!("`{field}` in the `extra_body` of `{name}` is ignored.")));
        }
        if let Some(name) = &self.config.default_model
            && !self.written().any(|(known, _)| known == *name)
        {
            warnings.push(format!("`default_model` is ignored: there is no profile `{name}`."));
        }
        warnings
    }

    /// Every profile as written or implied, default first.
    fn written(self) -> impl Iterator<Item = (String, ModelConfig)> {
        let models = &self.config.models;
        let mut all = if models.is_empty() { self.implied() } else { models.clone().into_iter().collect() };
        all.sort_by_key(|(name, _)| name != self.config.default_model.as_deref().unwrap_or("main"));
        all.into_iter()
    }

    fn implied(self) -> Vec<(String, ModelConfig)> {
        let of = |provider: &str| ModelConfig { provider: Some(provider.to_owned()), ..ModelConfig::default() };
        let keyed = PRESETS.iter().filter(|preset| preset.key.is_some_and(|key| self.secrets.get(key).is_some()));
        let local = self.secrets.setting("AIBOX_LOCAL_URL").map(|url| {
            let context = self.secrets.setting("AIBOX_LOCAL_CONTEXT").and_then(|tokens| tokens.parse().ok());
            let context_tokens = context.filter(|&tokens| tokens > 0);
            ("local".to_owned(), ModelConfig { api_url: Some(url.to_owned()), context_tokens, ..of(presets::LOCAL) })
        });
        keyed.map(|preset| (preset.name.to_owned(), of(preset.name))).chain(local).collect()
    }
}

impl Candidate {
    pub fn new(profile: Profile, secrets: &Secrets) -> Result<Self, ModelError> {
        let Some(variable) = &profile.key_env else { return Ok(Self { profile, key: None }) };
        let name = &profile.name;
        let Some(key) = secrets.get(variable) else {
            let message = format!("Profile `{name}` has no key. Put {variable}=… in keys.env in aibox's home.");
            return Err(ModelError::new(ErrorKind::NotConfigured, name, message));
        };
        if !key.expose_secret().bytes().all(|byte| byte.is_ascii_graphic() || byte == b' ') {
            let message = format!("The key of profile `{name}` holds a stray character. Copy {variable} again.");
            return Err(ModelError::new(ErrorKind::BadKey, name, message));
        }
        Ok(Self { profile, key: Some(key) })
    }
}
