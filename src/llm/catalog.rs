//! Which profiles there are, given the config and the keys that are set.

use super::error::{ErrorKind, ModelError};
use super::presets::{self, PRESETS};
use super::profile::{Profile, RESERVED_FIELDS};
use crate::config::{Config, ModelConfig};
use crate::phrase::{Phrase, Say};
use crate::say;
use crate::secret::{ExposeSecret, Secret, Secrets};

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
            [] => say!(
                "No model is set up. Choose one in the page's settings, or put DEEPSEEK_API_KEY=… (or another provider's key) in keys.env in aibox's home, or add `models` to config.json."
            ),
            known => say!("There is no profile `{name}`. Choose from: {known}.", name, known = known.join(", ")),
        };
        Err(ModelError::new(ErrorKind::NotConfigured, name, message))
    }

    /// The fallbacks of `first` in order, each either usable or with the reason why it is skipped.
    pub fn fallbacks(self, first: &Profile) -> impl Iterator<Item = Result<Candidate, Phrase>> {
        first.fallback.iter().enumerate().map(move |(place, name)| {
            let skipped =
                |why: Phrase| say!("Fallback `{name}` of `{first}` is skipped. {why}", name, first = first.name, why);
            if first.fallback[..place].contains(name) {
                return Err(skipped(say!("It is listed twice.")));
            }
            let candidate = self.profile(Some(name)).and_then(|profile| Candidate::new(profile, self.secrets));
            candidate.map_err(|error| skipped(error.phrase()))
        })
    }

    pub fn warnings(self) -> Vec<Phrase> {
        let mut warnings = Vec::new();
        for (name, written) in self.written() {
            match Profile::resolve(&name, &written) {
                Ok(profile) => warnings.extend(self.fallbacks(&profile).filter_map(Result::err)),
                Err(error) => warnings.push(error.phrase()),
            }
            let reserved = RESERVED_FIELDS.iter().filter(|&&field| written.extra_body.contains_key(field));
            warnings.extend(
                reserved.map(|field| say!("`{field}` in the `extra_body` of `{name}` is ignored.", field, name)),
            );
        }
        if let Some(name) = &self.config.default_model
            && !self.written().any(|(known, _)| known == *name)
        {
            warnings.push(say!("`default_model` is ignored: there is no profile `{name}`.", name));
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

    pub fn implied(self) -> Vec<(String, ModelConfig)> {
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
            let message =
                say!("Profile `{name}` has no key. Put {variable}=… in keys.env in aibox's home.", name, variable);
            return Err(ModelError::new(ErrorKind::NotConfigured, name, message));
        };
        if !key.expose_secret().bytes().all(|byte| byte.is_ascii_graphic() || byte == b' ') {
            let message =
                say!("The key of profile `{name}` holds a stray character. Copy {variable} again.", name, variable);
            return Err(ModelError::new(ErrorKind::BadKey, name, message));
        }
        Ok(Self { profile, key: Some(key) })
    }
}
