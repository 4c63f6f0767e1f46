//! The nightly backup, and the notice after a week without any. It sleeps until either is due.

use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::{App, host_name};
use crate::backup::{Destination, is_restoring, next_night};
use crate::config::Edition;
use crate::phrase::{Phrase, Say};
use crate::protocol::{Done, OWNER};
use crate::schedule::Alarm;
use crate::store::{files, off_thread};
use crate::tools::News;
use crate::{clock, lock, say};

const FILE: &str = "backups.json";
/// Where the appliance mounts a USB stick.
const STICK: &str = "/media/usb";
const WEEK: SignedDuration = SignedDuration::from_hours(7 * 24);

#[derive(Default)]
pub struct Backups {
    pub restoring: tokio::sync::Mutex<()>,
    /// Told when the settings, or the time of the last backup, have changed.
    pub changed: tokio::sync::Notify,
    /// Read on first use. It holds for this run even if the card is too full to store it.
    state: Mutex<Option<State>>,
    noting: tokio::sync::Mutex<()>,
    /// When a nightly backup last failed, and why. The next start or change of settings tries again.
    failure: Mutex<Option<(Timestamp, Phrase)>>,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct State {
    pub last: Option<Timestamp>,
    /// The last nightly one, and its folder.
    nightly: Option<(Timestamp, PathBuf)>,
}

impl State {
    fn load(home: &Path) -> Self {
        serde_json::from_slice(&std::fs::read(home.join(FILE)).unwrap_or_default()).unwrap_or_default()
    }
}

impl Backups {
    pub fn settings_changed(&self) {
        lock(&self.failure).take();
        self.changed.notify_one();
    }
}

impl App {
    /// Runs until aibox stops.
    pub async fn back_up_nightly(self: Arc<Self>, mut alarm: Alarm) {
        let work = async {
            loop {
                let due = [self.back_up_if_due().await, self.warn_if_overdue().await].into_iter().flatten().min();
                tokio::select! {
                    () = self.backups.changed.notified() => {}
                    woken = alarm.sleep(due) => if let Err(error) = woken {
                        return tracing::error!("no more nightly backups: the alarm failed: {error}");
                    },
                }
            }
        };
        self.agent.stopping.run_until_cancelled(work).await;
    }

    /// Gives the time of the next one.
    async fn back_up_if_due(&self) -> Option<Timestamp> {
        let (config, now, home) = (self.agent.config(), clock::now(), self.agent.home.root().to_owned());
        let folder = config.backup.folder.clone().filter(|_| self.agent.safe_mode().is_none())?;
        let (zone, keep) = (config.zone(), config.backup.keep);
        let done = self.backup_state().nightly.filter(|(_, there)| *there == folder).map(|(at, _)| at);
        let failed = lock(&self.backups.failure).as_ref().map(|(at, _)| *at);
        // A time in the future came from a clock that was wrong then, or is now.
        let tried = [done, failed].into_iter().flatten().filter(|&at| at <= now).max();
        if let Some(due) = tried.map(|at| next_night(at, &zone)).filter(|&due| due > now) {
            return Some(due);
        }
        let path = folder.clone();
        let back_up = async {
            let destination = off_thread(move || Destination::open(&path, &home, &host_name())).await?;
            self.back_up(OWNER, move |made, write| destination.add(made, &zone, keep, |file| write(file))).await
        };
        let outcome = back_up.await.inspect_err(|error| tracing::warn!("the nightly backup failed: {error}"));
        *lock(&self.backups.failure) = outcome.as_ref().err().map(|error| (now, error.phrase()));
        if outcome.is_ok() {
            self.note_backups(move |state| state.nightly = Some((now, folder))).await;
        }
        self.agent.kit.changed(OWNER, "backup", "");
        Some(next_night(now, &config.zone()))
    }

    /// Gives the time when a week will have passed, unless it has.
    async fn warn_if_overdue(&self) -> Option<Timestamp> {
        let (last, since) = self.last_backup()?;
        let due = since.checked_add(WEEK).ok()?;
        if due > clock::now() {
            return Some(due);
        }
        let lack = match last {
            Some(last) => say!("The last backup was on {day}.", day = clock::day(last, &self.agent.config().zone())),
            None => say!("This box has never been backed up."),
        };
        self.tell_owner_once("backup", since, Phrase::sentences([lack, self.backup_advice()])).await;
        None
    }

    /// The last backup, and since when there has been none. The open edition's clients are not told of such things.
    fn last_backup(&self) -> Option<(Option<Timestamp>, Timestamp)> {
        let last = self.backup_state().last;
        // The key is written once, when the home is first used.
        let first_use = || self.agent.home.path("audit.key").metadata().ok()?.modified().ok()?.try_into().ok();
        Some((last, last.or_else(first_use)?)).filter(|_| self.agent.config().edition == Edition::Full)
    }

    fn backup_advice(&self) -> Phrase {
        match &*lock(&self.backups.failure) {
            Some((_, why)) => say!("The nightly backup failed: {why}.", why),
            None => say!("Download one or switch nightly backups on in the settings, or run `aibox backup FILE`."),
        }
    }

    /// For `doctor`: how things stand, and advice if they are not well.
    pub(super) fn backup_health(&self) -> Option<(Phrase, Option<Phrase>)> {
        let (last, since) = self.last_backup()?;
        let zone = self.agent.config().zone();
        let is_well = clock::now().duration_since(since) < WEEK && lock(&self.backups.failure).is_none();
        let standing =
            last.map_or(say!("none yet"), |last| say!("the last was at {time}", time = clock::minute(last, &zone)));
        Some((standing, (!is_well).then(|| self.backup_advice())))
    }

    /// For the page.
    pub(super) fn backup_status(&self) -> Done {
        let (config, last) = (self.agent.config(), self.backup_state().last);
        let failure = lock(&self.backups.failure).as_ref().map(|(_, why)| why.clone());
        let status = json!({
            "last": last,
            "folder": config.backup.folder,
            "keep": config.backup.keep,
            "failure": failure,
            "stick": self.is_appliance().then_some(STICK),
            "is_restoring": is_restoring(self.agent.home.root()),
        });
        Done::new(true, "", status)
    }

    fn backup_state(&self) -> State {
        lock(&self.backups.state).get_or_insert_with(|| State::load(self.agent.home.root())).clone()
    }

    pub(super) async fn note_backups(&self, change: impl FnOnce(&mut State)) {
        let _turn = self.backups.noting.lock().await;
        let mut state = self.backup_state();
        change(&mut state);
        let (path, text) = (self.agent.home.path(FILE), json!(state).to_string());
        *lock(&self.backups.state) = Some(state);
        self.backups.changed.notify_one();
        self.agent.kit.changed(OWNER, "backup", "");
        if let Err(error) = off_thread(move || files::replace(&path, text.as_bytes())).await {
            tracing::warn!("cannot note the backup: {error}");
        }
    }

    /// Puts `notice` in the outbox, unless that was done for this `occasion` of the `topic`.
    pub(super) async fn tell_owner_once(&self, topic: &'static str, occasion: Timestamp, notice: Phrase) {
        let notify = move |memos: &crate::schedule::Memos| {
            memos.notify_once(OWNER, topic, occasion.as_second(), notice, clock::now())
        };
        match self.agent.kit.with_memos(notify).await {
            Ok(()) => self.agent.kit.announce(News::Notified),
            Err(error) => tracing::warn!("cannot tell the owner about the {topic}: {error}"),
        }
    }
}
