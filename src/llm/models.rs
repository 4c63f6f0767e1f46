//! The entry to every model call: carries out what the failover plan decides.

use std::cmp::Ordering;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use serde_json::{Map, Value, json};

use super::catalog::{Candidate, Catalog};
use super::cooldown::{Account, Cooldowns};
use super::draft::Draft;
use super::error::{Fault, ModelError, duration};
use super::failover::{Next, Plan};
use super::timer::{SystemTimer, Timer};
use super::{Answer, Event, Listener, Profile, Request, attempt, probe, trial};
use crate::config::{Config, ModelConfig};
use crate::phrase::Phrase;
use crate::say;
use crate::secret::{Secret, Secrets};
use crate::{lock, net};

const SHORTEST_DEFAULT_BUDGET: Duration = Duration::from_secs(300);

/// One for the daemon: it holds the connections and the cooldowns.
pub struct Models {
    secrets: Arc<Secrets>,
    client: net::Trusted,
    cooldowns: Mutex<Cooldowns>,
    timer: Arc<dyn Timer>,
}

/// A profile of one call's chain, and how it last failed.
struct Link {
    candidate: Candidate,
    account: Account,
    error: Option<ModelError>,
}

impl Models {
    pub fn new(secrets: Arc<Secrets>) -> Self {
        Self::with_timer(secrets, Arc::new(SystemTimer))
    }

    pub fn with_timer(secrets: Arc<Secrets>, timer: Arc<dyn Timer>) -> Self {
        Self { secrets, client: net::Trusted::default(), cooldowns: Mutex::default(), timer }
    }

    /// Sends later calls through `socks`, except to local servers. This drops the open connections.
    pub fn set_proxy(&self, socks: Option<net::Socks>) {
        self.client.set_proxy(socks);
        // What failed by the old route may work by the new one.
        *lock(&self.cooldowns) = Cooldowns::default();
    }

    /// The complete profiles, default first.
    pub fn profiles(&self, config: &Config) -> Vec<Profile> {
        self.catalog(config).profiles()
    }

    /// The profile called `name`, or the default.
    pub fn profile(&self, config: &Config, name: Option<&str>) -> Result<Profile, ModelError> {
        self.catalog(config).profile(name)
    }

    /// Sentences about incomplete profiles, skipped fallbacks and ignored settings.
    pub fn warnings(&self, config: &Config) -> Vec<Phrase> {
        self.catalog(config).warnings()
    }

    /// Whether the profile's key is there, without asking its server.
    pub fn check_key(&self, profile: &Profile) -> Result<(), ModelError> {
        Candidate::new(profile.clone(), &self.secrets).map(drop)
    }

    /// Whether the server answers and accepts the key. Spends no tokens.
    pub async fn probe(&self, profile: &Profile) -> Result<(), ModelError> {
        let candidate = Candidate::new(profile.clone(), &self.secrets)?;
        probe::run(&self.client, &candidate).await.map_err(|fault| fault.explain(profile, &self.secrets))
    }

    /// The profiles that keys alone imply, as `config.json` would have them.
    pub fn implied(&self) -> Map<String, Value> {
        let written = |(name, ModelConfig { provider, api_url, context_tokens, .. })| {
            (name, json!({ "provider": provider, "api_url": api_url, "context_tokens": context_tokens }))
        };
        self.catalog(&Config::default()).implied().into_iter().map(written).collect()
    }

    /// The models that the profile's server lists. Without `key`, the profile's own is used.
    pub async fn offered(&self, profile: &Profile, key: Option<Secret>) -> Result<Vec<String>, ModelError> {
        let offered = trial::offered(&self.client, &self.candidate(profile, key)?).await;
        offered.map_err(|fault| fault.explain_trial(profile, &self.secrets))
    }

    /// What the model says to a greeting.
    pub async fn try_out(&self, profile: &Profile, key: Option<Secret>) -> Result<String, ModelError> {
        let greeting = trial::greeting(&self.client, &self.candidate(profile, key)?).await;
        greeting.map_err(|fault| fault.explain_trial(profile, &self.secrets))
    }

    fn candidate(&self, profile: &Profile, key: Option<Secret>) -> Result<Candidate, ModelError> {
        match key {
            Some(_) => Ok(Candidate { profile: profile.clone(), key }),
            None => Candidate::new(profile.clone(), &self.secrets)
                .map_err(|error| ModelError::new(error.kind, &profile.name, say!("This provider needs a key."))),
        }
    }

    /// One reply, from the request's profile or a fallback. Drop the future to interrupt it.
    pub async fn ask(
        &self,
        config: &Config,
        request: Request<'_>,
        on: &mut (dyn FnMut(Event<'_>) + Send),
    ) -> Result<Answer, ModelError> {
        let mut chain = self.chain(config, request.profile, on)?;
        let deadline = self.timer.now() + budget(request.profile, &chain);
        let mut plan = Plan::new(chain.iter().map(|link| link.account), deadline);
        let mut last = self.cooling(&mut chain[0]).map(|why| (0, why));
        loop {
            let next = plan.next(&lock(&self.cooldowns), self.timer.now());
            let Some(next) = next else { return Err(give_up(chain)) };
            let link = &mut chain[next.place];
            let profile = &link.candidate.profile;
            if let Some(notice) = last.and_then(|(place, why)| notice(&why, place, next, profile)) {
                on(Event::Notice(&notice));
            }
            if !next.wait.is_zero() {
                self.timer.sleep(next.wait).await;
            }

            let left = deadline.saturating_duration_since(self.timer.now());
            let request = Request { profile, ..request };
            let mut draft = Draft::new(on);
            let Err(fault) = attempt::run(&self.client, &link.candidate, request, left, &mut draft).await else {
                lock(&self.cooldowns).succeeded(link.account);
                return Ok(draft.into_answer(request));
            };

            let (why, error) = self.record(link, &fault);
            // Another provider would only hide a fault in the request. A fallback's, such as its
            // smaller context, is no reason to stop.
            let is_ours = fault.kind.is_ours() && !fault.retry && next.place == 0;
            if draft.has_started() || is_ours {
                return Err(error);
            }
            plan.failed(next.place, &fault, self.timer.now());
            link.error = Some(error);
            last = Some((next.place, why));
        }
    }

    fn catalog<'a>(&'a self, config: &'a Config) -> Catalog<'a> {
        Catalog { config, secrets: &self.secrets }
    }

    /// `first` and its usable fallbacks. Never empty.
    fn chain(&self, config: &Config, first: &Profile, on: Listener<'_>) -> Result<Vec<Link>, ModelError> {
        let mut chain: Vec<_> = self.catalog(config).fallbacks(first).flatten().collect();
        match (Candidate::new(first.clone(), &self.secrets), chain.first()) {
            (Ok(candidate), _) => chain.insert(0, candidate),
            (Err(error), Some(next)) => {
                on(Event::Notice(&say!("{error} Falling back to `{name}`.", error, name = next.profile.name)))
            }
            (Err(error), None) => return Err(error),
        }
        let link = |candidate| Link { account: Account::of(&candidate), candidate, error: None };
        Ok(chain.into_iter().map(link).collect())
    }

    /// Why `link` is sitting out, if it is.
    fn cooling(&self, link: &mut Link) -> Option<Phrase> {
        let cooldown = lock(&self.cooldowns).active(link.account, self.timer.now())?.clone();
        link.error = Some(cooldown.error);
        Some(say!("{what} a short while ago", what = cooldown.summary))
    }

    fn record(&self, link: &Link, fault: &Fault) -> (Phrase, ModelError) {
        let profile = &link.candidate.profile;
        let (summary, error) = (fault.summary(profile), fault.explain(profile, &self.secrets));
        tracing::warn!("{error}");
        lock(&self.cooldowns).failed(link.account, fault, &summary, &error, self.timer.now());
        (summary, error)
    }
}

/// By default each profile of the chain gets its whole `timeout`.
fn budget(first: &Profile, chain: &[Link]) -> Duration {
    let timeouts: Duration = chain.iter().map(|link| link.candidate.profile.timeout).sum();
    first.timeout_budget.unwrap_or(timeouts.max(SHORTEST_DEFAULT_BUDGET))
}

/// What to say between the failure at `failed` in the chain and the `next` attempt.
fn notice(why: &Phrase, failed: usize, next: Next, profile: &Profile) -> Option<Phrase> {
    let when = (!next.wait.is_zero()).then(|| say!(" in {wait}", wait = duration(next.wait)));
    let (name, model) = (&profile.name, &profile.model);
    match next.place.cmp(&failed) {
        Ordering::Equal => when.map(|when| say!("{why}; retrying{when}.", why, when)),
        Ordering::Greater => Some(say!("{why}; falling back to `{name}` ({model}){when}.", why, name, model, when)),
        Ordering::Less => Some(say!("{why}; going back to `{name}` ({model}){when}.", why, name, model, when)),
    }
}

/// The first profile's error decides the kind; the others' follow in the message.
fn give_up(chain: Vec<Link>) -> ModelError {
    let errors = chain.into_iter().filter_map(|link| link.error);
    errors.reduce(|first, other| first.followed_by(&other)).expect("a plan makes at least one attempt")
}
