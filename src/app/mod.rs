//! Each thing that a person can ask for, once, whichever channel it comes through.

mod backup;
mod condition;
mod conversations;
mod discretion;
mod doctor;
mod files;
mod health;
mod limit;
mod mailbox;
mod mcp;
mod models;
mod nightly;
mod prompts;
mod records;
mod rendering;
mod requests;
mod safe_mode;
mod session;
mod settings;
mod sign_in;
mod skills;
mod slash;

use std::sync::atomic::AtomicBool;
use std::sync::{Arc, Mutex};
use std::time::Instant;

pub use self::backup::restored;
pub use self::files::{LARGEST_UPLOAD, UploadError};
use self::limit::RateLimit;
pub use self::safe_mode::Running;
pub use self::session::{Client, Incoming, Transport};
use self::sign_in::SignIn;
pub use self::sign_in::{SignInError, Visit, Visitor};
use crate::agent::Agent;
use crate::config::{Config, ConfigError};
use crate::gate::Grants;
use crate::memory::Memories;
use crate::phrase::{Phrase, Say};
use crate::prompts::Prompts;
use crate::sandbox::{Background, Sandbox};
use crate::say;
use crate::schedule::Memos;
use crate::secret::{self, ExposeSecret, Secret, Secrets};
use crate::skills::Skills;
use crate::store::database::Database;
use crate::store::home::{Home, HomeLock};
use crate::store::{StoreError, off_thread};
use crate::tools::{Kit, Outputs};
use crate::track::Track;
use crate::workspace::Workspace;

const TOKEN: &str = "AIBOX_TOKEN";

/// Why this process holds the home.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Hosting {
    Daemon,
    /// For one command. Work that an earlier process left waits for the daemon.
    Command,
}

pub struct App {
    pub agent: Arc<Agent>,
    hosting: Hosting,
    token: Mutex<Option<Secret>>,
    rate_limit: Mutex<RateLimit>,
    sign_in: SignIn,
    /// Held while `config.json` or `keys.env` is rewritten.
    editing: tokio::sync::Mutex<()>,
    backups: nightly::Backups,
    /// Fires when the daemon is to stop and start again.
    pub restart: tokio_util::sync::CancellationToken,
    has_uploaded: AtomicBool,
    /// The seconds since boot, and the bytes that the drive had taken by then.
    written_at_midnight: Mutex<(i64, u64)>,
    _lock: HomeLock,
}

impl App {
    /// Opens the home and ends whatever a crash cut short.
    pub async fn start(
        home: Arc<Home>,
        lock: HomeLock,
        config: Config,
        hosting: Hosting,
    ) -> Result<Arc<Self>, StoreError> {
        let kit = kit(&home, &config, hosting)?;
        let agent = Arc::new(Agent::new(home, config, kit));
        let app = Self {
            agent,
            sign_in: SignIn::default(),
            has_uploaded: AtomicBool::new(false),
            written_at_midnight: Mutex::default(),
            hosting,
            token: Mutex::default(),
            rate_limit: Mutex::default(),
            editing: Default::default(),
            backups: Default::default(),
            restart: Default::default(),
            _lock: lock,
        };
        app.take_in_config().await;
        app.note_restore().await;
        app.agent.recover(hosting == Hosting::Daemon).await;
        Ok(Arc::new(app))
    }

    /// Returns what is odd about the config, though not wrong enough to refuse it.
    async fn take_in_config(&self) -> Vec<Phrase> {
        let (agent, config) = (&self.agent, self.agent.config());
        let secrets = &agent.kit.secrets;
        config.auth.token.iter().for_each(|token| secrets.remember(token));
        let overriding = secrets.setting(TOKEN).and_then(|_| secrets.get(TOKEN));
        *crate::lock(&self.token) = overriding.or_else(|| config.auth.token.clone()).or_else(|| secrets.get(TOKEN));
        // Looking a key up is what gets it masked, so each is looked up before anything is stored.
        agent.models.profiles(&config).iter().for_each(|profile| drop(agent.models.check_key(profile)));

        if let Some(password) = config.proxy.socks5.as_ref().and_then(|socks| socks.password.clone()) {
            agent.offer_proxy_password(password);
            let (path, removal) =
                (agent.home.path("config.json"), serde_json::json!({ "proxy": { "socks5": { "password": null } } }));
            match Config::edited(&path, &removal).and_then(|text| {
                Ok(crate::store::files::replace(&path, text.as_bytes()).map_err(StoreError::at(&path))?)
            }) {
                Ok(()) => tracing::error!(
                    "the proxy's password is used for this run and was removed from config.json; name a variable in password_env"
                ),
                Err(error) => tracing::error!("cannot remove the proxy's password from config.json: {error}"),
            }
        }
        agent.apply_proxy();
        agent.stop_changed_servers().await;
        agent.note_setting("config.json", &std::fs::read(agent.home.path("config.json")).unwrap_or_default()).await;
        let warnings = self.warnings(&config);
        if self.hosting == Hosting::Daemon {
            let home = agent.home.root().to_owned();
            if let Err(error) = off_thread(move || Config::note_good(&home)).await {
                tracing::warn!("cannot keep a copy of config.json: {error}");
            }
            warnings.iter().for_each(|warning| tracing::warn!("{warning}"));
        }
        warnings
    }

    fn warnings(&self, config: &Config) -> Vec<Phrase> {
        let withheld = |name: &String| match self.agent.kit.secrets.get(name) {
            _ if self.agent.is_own_secret(config, name) => {
                Some(say!("it is one of aibox's own secrets, which no command gets"))
            }
            None => Some(say!("it is not set in keys.env")),
            Some(_) => None,
        };
        let secrets = config.sandbox.secrets.iter();
        let secrets =
            secrets.filter_map(|name| Some(say!("`{path}` is not granted: {why}", path = name, why = withheld(name)?)));
        let hosts = config.network.allow.iter().filter_map(|entry| crate::net::check_allow_entry(entry).err());
        let grants = hosts.map(|why| "network.allow: ".phrase().then(why)).chain(secrets).collect();
        [self.agent.models.warnings(config), self.agent.policy(config).problems(), grants, mcp::warnings(config)]
            .concat()
    }

    /// Why the open edition may not be served at `address`, if it may not.
    pub fn objection(&self, address: std::net::SocketAddr) -> Option<String> {
        let (models, config) = (&self.agent.models, self.agent.config());
        let lack = if !self.is_open_edition() {
            return None;
        } else if !address.ip().is_loopback() {
            "a loopback address to listen on, behind a reverse proxy".to_owned()
        } else if crate::lock(&self.token).is_none() {
            format!("a token, in {TOKEN} or auth.token")
        } else {
            format!("a model: {}", models.profile(&config, None).and_then(|profile| models.check_key(&profile)).err()?)
        };
        Some(format!("the open edition needs {lack}"))
    }

    /// Reads `config.json` again. If it is wrong, the config in use stays.
    async fn reload(&self) -> Result<Vec<Phrase>, ConfigError> {
        let path = self.agent.home.path("config.json");
        // What was checked at start for one edition does not hold for the other.
        self.agent.set_config(Config {
            edition: self.agent.config().edition,
            ..off_thread(move || Config::load(&path)).await?
        });
        self.agent.set_safe_mode(None);
        self.backups.settings_changed();
        let warnings = self.take_in_config().await;
        self.agent.kit.changed(crate::protocol::OWNER, "settings", "");
        Ok(warnings)
    }

    /// The same, with the words for whoever asked.
    async fn reloaded(&self) -> Result<Phrase, ConfigError> {
        Ok(Phrase::lines([say!("Reloaded.")].into_iter().chain(self.reload().await?)))
    }

    /// The address of the page with the token in it, making a token if there is none.
    pub fn link(&self) -> Result<String, StoreError> {
        let mut token = crate::lock(&self.token);
        let token = match &*token {
            Some(token) => token,
            None => {
                let made = Secret::from(secret::random_hex::<24>());
                self.agent.kit.secrets.save(TOKEN, &made).map_err(StoreError::at(&self.agent.home.path("keys.env")))?;
                token.insert(made)
            }
        };
        let token: String = url::form_urlencoded::byte_serialize(token.expose_secret().as_bytes()).collect();
        Ok(format!("{}?token={token}", self.page_address()))
    }

    pub fn page_address(&self) -> String {
        let scheme = if self.agent.config().tls.is_some() { "https" } else { "http" };
        match self.agent.addresses.get().map_or(self.agent.config().listen, |addresses| addresses[0]) {
            address if address.ip().is_unspecified() => format!("{scheme}://{}.local:{}/", host_name(), address.port()),
            address => format!("{scheme}://{address}/"),
        }
    }

    pub fn is_open_edition(&self) -> bool {
        self.agent.config().edition == crate::config::Edition::Open
    }

    /// Counts a message against the rate limit, and says whether it is within it.
    fn admit_message(&self) -> bool {
        let limit = &self.agent.config().rate_limit;
        !limit.enabled || crate::lock(&self.rate_limit).admit(Instant::now(), limit.max_requests_per_minute)
    }

    /// Whether the store is answering, and has not kept anyone waiting for longer than `patience`.
    pub async fn is_healthy(&self, patience: std::time::Duration) -> bool {
        let home = self.agent.home.root().to_owned();
        off_thread(move || home.exists()).await && crate::store::pulse::longest_wait() < patience
    }
}

/// The machine's own name, without any domain.
pub fn host_name() -> String {
    let name = nix::unistd::gethostname().unwrap_or_default().to_string_lossy().to_lowercase();
    name.split('.').next().unwrap_or_default().to_owned()
}

pub fn secrets(home: &Home) -> Secrets {
    let environment =
        std::env::vars_os().filter_map(|(name, value)| name.into_string().ok().zip(value.into_string().ok()));
    Secrets::new(home.path("keys.env"), environment)
}

fn kit(home: &Home, config: &Config, hosting: Hosting) -> Result<Kit, StoreError> {
    let prompts = Prompts { folder: home.path("prompts") };
    prompts.seed()?;
    let workspace = home.path("workspace");
    let workspace = workspace.canonicalize().map_err(StoreError::at(&workspace))?;
    let database = Arc::new(Database::new(home.path("aibox.redb")));
    Ok(Kit {
        secrets: Arc::new(secrets(home)),
        workspace: Workspace::new(workspace, home.path("checkpoints"), config.checkpoints),
        sandbox: Sandbox::new(hosting == Hosting::Daemon),
        background: Background::default(),
        outputs: Outputs { folder: home.path("outputs") },
        prompts,
        memories: Memories::new(database.clone()),
        memos: Memos::new(database.clone()),
        skills: Skills::new(home.path("skills"), home.path("old-skills"), database.clone()),
        track: Track::new(home.path("track-record.json")),
        grants: Grants(database.clone()),
        mcp: crate::mcp::Servers::new(home.path("mcp")),
        news: tokio::sync::broadcast::Sender::new(64),
        database,
    })
}
