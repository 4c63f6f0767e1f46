//! Conversations and the turn loop.
//!
//! A conversation's state is the sum of its journal's records. A runner task exists only while there
//! is something to do: it leaves when a card opens, and a new one reads where to go on from the
//! state, so waiting overnight and waiting across a reboot are the same path.

mod archive;
mod ask;
mod call;
mod clearance;
mod compact;
mod conversation;
mod conversations;
mod doorman;
mod exec;
mod history;
mod host;
mod inputs;
mod job;
mod mcp;
mod notes;
mod pace;
mod package_indexes;
mod partial;
mod plan;
mod proxy;
mod receipt;
mod record;
mod run;
mod runner;
mod scheduler;
mod second_look;
mod settings;
mod shelf;
mod skills;
mod state;
mod subagent;
mod text_limit;
mod titles;
mod undo;
mod usage;

use std::collections::{BTreeMap, HashMap};
use std::sync::{Arc, Mutex};

use tokio::sync::Semaphore;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

pub use self::conversation::{Conversation, Delivery, Subscription};
pub use self::exec::Typist;
pub use self::inputs::{Decision, InputError};
pub use self::run::withhold;
pub use self::shelf::Listed;
use self::shelf::Shelves;
pub use self::undo::{PastTurn, UndoError};
use self::usage::Ledger;
pub use self::usage::Report as UsageReport;
use crate::config::Config;
use crate::gate::audit::{Actor, Audit, Kind};
use crate::llm::Models;
use crate::lock;
use crate::phrase::{Phrase, Say};
use crate::sandbox::Policy;
use crate::say;
use crate::store::home::Home;
use crate::tools::{Kit, News};

const MOST_SUBAGENTS: usize = 4;

pub struct Agent {
    pub home: Arc<Home>,
    pub kit: Kit,
    pub models: Models,
    pub audit: Audit,
    /// Every task that the agent or a channel starts, so that shutdown can wait for them.
    pub tasks: TaskTracker,
    /// The root of all cancellation.
    pub stopping: CancellationToken,
    config: Mutex<Arc<Config>>,
    shelves: Shelves,
    loaded: tokio::sync::Mutex<HashMap<String, Arc<Conversation>>>,
    /// The last burst warning, until a client has been sent it.
    pub unheard_warning: Mutex<Option<Phrase>>,
    /// Why jobs and watchers are held, if they are.
    safe_mode: Mutex<Option<Phrase>>,
    /// Where the page is served, once it is.
    pub addresses: std::sync::OnceLock<Vec<std::net::SocketAddr>>,
    proxy: Mutex<proxy::Proxy>,
    ledger: Ledger,
    /// Keeps a search from indexing a conversation that is being deleted.
    index_lock: tokio::sync::Mutex<()>,
    deliveries: Mutex<notes::Deliveries>,
    seen_settings: tokio::sync::Mutex<BTreeMap<String, String>>,
    subagents: Semaphore,
    /// Context sizes that servers reported as smaller than configured, by profile.
    learned_limits: Mutex<HashMap<String, u32>>,
    /// What the system's package managers download from, once they have been asked.
    system_indexes: Mutex<Arc<tokio::sync::OnceCell<Vec<String>>>>,
}

impl Agent {
    pub fn new(home: Arc<Home>, config: Config, kit: Kit) -> Self {
        Self {
            models: Models::new(kit.secrets.clone()),
            index_lock: Default::default(),
            addresses: Default::default(),
            proxy: Mutex::default(),
            safe_mode: Mutex::default(),
            unheard_warning: Mutex::default(),
            deliveries: Mutex::default(),
            audit: Audit::new(home.path("audit"), home.path("audit.key"), kit.database.clone(), kit.secrets.clone()),
            tasks: TaskTracker::new(),
            stopping: CancellationToken::new(),
            config: Mutex::new(Arc::new(config)),
            shelves: Shelves(home.path("conversations")),
            loaded: Default::default(),
            seen_settings: Default::default(),
            ledger: Ledger::new(home.path("usage")),
            subagents: Semaphore::new(MOST_SUBAGENTS),
            learned_limits: Mutex::default(),
            system_indexes: Mutex::default(),
            home,
            kit,
        }
    }

    pub fn config(&self) -> Arc<Config> {
        lock(&self.config).clone()
    }

    /// Turns that are under way keep the config that they began with.
    pub fn set_config(&self, config: Config) {
        *lock(&self.config) = Arc::new(config);
        lock(&self.learned_limits).clear();
        *lock(&self.system_indexes) = Arc::default();
    }

    pub fn policy(&self, config: &Config) -> Policy {
        Policy {
            home: self.home.root().to_owned(),
            workspace: self.kit.workspace.root().to_owned(),
            config: config.sandbox.clone(),
            search_path: self.kit.secrets.setting("PATH").unwrap_or_default().to_owned(),
        }
    }

    /// Whether `name` holds a model's key or something else that no command may have.
    pub fn is_own_secret(&self, config: &Config, name: &str) -> bool {
        config.proxy.socks5.as_ref().is_some_and(|socks| socks.password_env.as_deref() == Some(name))
            || name.starts_with("AIBOX_")
            || self.models.profiles(config).iter().any(|profile| profile.key_env.as_deref() == Some(name))
    }

    /// Records a refusal, and tells the owner once when they come in a burst.
    pub async fn refused(&self, kind: Kind, actor: Actor<'_>, text: impl Say) {
        let makes_burst = self.audit.record(kind, actor, text).await;
        self.kit.changed(crate::protocol::OWNER, "audit", "");
        if makes_burst {
            let warning = match kind {
                Kind::Login => {
                    say!("Several sign-ins were refused in a short time. `aibox audit --kind login` lists them.")
                }
                _ => say!("Several actions were refused in a short time. `aibox audit --kind violation` lists them."),
            };
            tracing::warn!("{warning}");
            *lock(&self.unheard_warning) = Some(warning.clone());
            self.kit.announce(News::Warning(warning));
        }
    }

    /// Ends running turns and commands. Open cards and queued messages wait for the next start.
    pub async fn stop(&self) {
        self.stopping.cancel();
        self.tasks.close();
        tokio::join!(self.tasks.wait(), self.kit.background.kill_all());
        self.kit.track.save().await;
        self.kit.mcp.retain(&|_, _| false).await;
        self.audit.close().await;
        self.kit.database.close();
    }
}
