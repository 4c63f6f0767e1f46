//! One conversation: its state, its journal and the clients that follow it.

use std::collections::BTreeSet;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, MutexGuard};

use tokio::sync::{Notify, mpsc, oneshot};
use tokio_util::sync::CancellationToken;

use super::history;
use super::partial::Partial;
use super::record::Record;
use super::shelf::{Shelf, Shelves};
use super::state::State;
use crate::gate::Scope;
use crate::lock;
use crate::phrase::Phrase;
use crate::protocol::{Card, Event, OWNER};
use crate::say;
use crate::secret::random_hex;
use crate::store::journal::Journal;
use crate::store::{StoreError, files, off_thread};

/// A follower this far behind is dropped.
const BACKLOG: usize = 256;

/// The last places in a backlog are not given to deltas, so that a slow follower still learns how
/// each turn ended.
const RESERVED: usize = 128;

pub struct Conversation {
    pub id: String,
    /// `None` for a sub-agent or job, which keep no journal. Its lock orders commits.
    disk: Option<Mutex<Disk>>,
    inner: Mutex<Inner>,
    /// Fires when the runner leaves.
    pub(super) rested: Notify,
    changed: Notify,
}

struct Disk {
    shelves: Shelves,
    /// `None` until the first record: a socket that says nothing leaves nothing.
    stored: Option<(Shelf, Journal<Record>)>,
}

pub(super) struct Inner {
    pub state: State,
    /// Cancels the present or next piece of work, and is then replaced.
    pub cancel: CancellationToken,
    pub has_runner: bool,
    /// A `/compact` that waits for the runner, and who to tell how it went.
    pub compaction: Option<oneshot::Sender<Phrase>>,
    /// How many sessions and operations keep it loaded.
    pub holders: usize,
    /// The card that the running call has stopped for.
    pub wanted: Option<(Card, Scope)>,
    /// Whether a client that is sent notifications has written in it.
    pub gets_notifications: bool,
    pub cleared: bool,
    /// Whether its clients move to a new conversation once it is idle.
    pub afresh: bool,
    pub partial: Partial,
    /// The days and profiles for which the ledger lacks some of its usage.
    pub unsettled: BTreeSet<(String, String)>,
    /// The grants that calls failed for lack of, in a job or sub-agent.
    pub lacked: Vec<Scope>,
    pub followed: Vec<super::skills::Followed>,
    lost_records: u64,
    followers: Vec<Follower>,
}

struct Follower {
    deliveries: mpsc::Sender<Delivery>,
    missed: Arc<AtomicBool>,
}

#[derive(Clone)]
pub enum Delivery {
    Event(Arc<Event>),
    /// The conversation was cleared, and this one takes its place.
    Moved(Arc<Conversation>),
}

pub struct Subscription {
    pub deliveries: mpsc::Receiver<Delivery>,
    missed: Arc<AtomicBool>,
}

impl Subscription {
    /// Whether it has caught up after missing some deltas, and should subscribe afresh.
    pub fn needs_resync(&self) -> bool {
        self.missed.load(Ordering::Relaxed) && self.deliveries.is_empty()
    }
}

/// Records to store, and the events that follow once they are.
#[derive(Default)]
pub(super) struct Change {
    pub records: Vec<Record>,
    pub events: Vec<Event>,
    pub sync: bool,
}

impl Change {
    pub fn of(records: impl IntoIterator<Item = Record>) -> Self {
        Self { records: records.into_iter().collect(), ..Self::default() }
    }

    pub fn synced(self, sync: bool) -> Self {
        Self { sync, ..self }
    }

    pub fn telling(mut self, event: Event) -> Self {
        self.events.push(event);
        self
    }

    pub fn and(mut self, other: Self) -> Self {
        self.records.extend(other.records);
        self.events.extend(other.events);
        self.sync |= other.sync;
        self
    }
}

impl Conversation {
    fn with(id: String, state: State, disk: Option<Disk>, cancel: CancellationToken) -> Self {
        let inner = Inner {
            state,
            cancel,
            has_runner: false,
            compaction: None,
            holders: 0,
            cleared: false,
            gets_notifications: false,
            wanted: None,
            afresh: false,
            partial: Partial::default(),
            unsettled: BTreeSet::new(),
            lacked: Vec::new(),
            followed: Vec::new(),
            lost_records: 0,
            followers: Vec::new(),
        };
        Self { id, disk: disk.map(Mutex::new), inner: Mutex::new(inner), rested: Notify::new(), changed: Notify::new() }
    }

    /// With no `shelves` it lives in memory only.
    pub(super) fn new(owner: &str, shelves: Option<Shelves>, cancel: CancellationToken) -> Arc<Self> {
        let state = State { owner: owner.to_owned(), ..State::default() };
        Arc::new(Self::with(random_hex::<6>(), state, shelves.map(|shelves| Disk { shelves, stored: None }), cancel))
    }

    /// Replays a journal. Blocks on the disk.
    pub(super) fn load(
        shelves: Shelves,
        id: String,
        cancel: CancellationToken,
    ) -> Result<Option<Arc<Self>>, StoreError> {
        let Some(shelf) = shelves.find(&id) else { return Ok(None) };
        // If damage took the record that names its owner, it falls to the box's.
        let mut state = State { owner: OWNER.to_owned(), ..State::default() };
        let (journal, lost) = Journal::open(&shelves.path(shelf, &id), |record| state.apply(record))?;
        let conversation = Self::with(id, state, Some(Disk { shelves, stored: Some((shelf, journal)) }), cancel);
        conversation.inner().lost_records = lost;
        if shelf == Shelf::Open {
            let spent = conversation.read(|state| state.spending.keys().cloned().collect());
            conversation.inner().unsettled = spent;
        }
        Ok(Some(Arc::new(conversation)))
    }

    pub(super) fn inner(&self) -> MutexGuard<'_, Inner> {
        lock(&self.inner)
    }

    pub(super) fn read<T>(&self, look: impl FnOnce(&State) -> T) -> T {
        look(&self.inner().state)
    }

    pub fn owner(&self) -> String {
        self.read(|state| state.owner.clone())
    }

    /// Lets its next message refer to what was just delivered.
    pub fn expect_replies_to_notifications(&self) {
        self.inner().gets_notifications = true;
    }

    pub fn profile(&self) -> Option<String> {
        self.read(|state| state.profile.clone())
    }

    pub(super) async fn wait_for<T>(&self, look: impl Fn(&State) -> Option<T>) -> T {
        loop {
            let changed = self.changed.notified();
            if let Some(found) = self.read(&look) {
                return found;
            }
            changed.await;
        }
    }

    /// Returns when it has no runner.
    pub async fn at_rest(&self) {
        loop {
            let rested = self.rested.notified();
            if !self.inner().has_runner {
                return;
            }
            rested.await;
        }
    }

    pub(super) fn has_journal(&self) -> bool {
        self.disk.is_some()
    }

    pub(super) async fn commit(self: &Arc<Self>, change: Change) -> Result<(), StoreError> {
        self.commit_if(|_| Ok::<_, StoreError>((change, ()))).await
    }

    /// Decides on a change, stores it and applies it, with no other commit in between. Once begun
    /// it is finished, even if the caller stops waiting.
    pub(super) async fn commit_if<T, E>(
        self: &Arc<Self>,
        decide: impl FnOnce(&Inner) -> Result<(Change, T), E> + Send + 'static,
    ) -> Result<T, E>
    where
        T: Send + 'static,
        E: From<StoreError> + Send + 'static,
    {
        let this = self.clone();
        let work = move || {
            let mut disk = this.disk.as_ref().map(lock);
            let (change, value) = decide(&this.inner())?;
            if let Some(disk) = disk.as_mut().filter(|_| !change.records.is_empty()) {
                disk.write(&this, &change)?;
            }
            this.apply(change);
            Ok(value)
        };
        if self.has_journal() { off_thread(work).await } else { work() }
    }

    /// Applies a change whether or not it is stored.
    pub(super) fn apply(&self, change: Change) {
        let mut inner = self.inner();
        for record in change.records {
            match &record {
                Record::Replied { .. } => inner.partial.end_reply(),
                Record::Ended { .. } => inner.partial = Partial::default(),
                Record::Spent { day, profile, .. } => drop(inner.unsettled.insert((day.clone(), profile.clone()))),
                _ => {}
            }
            inner.state.apply(record);
        }
        self.changed.notify_waiters();
        change.events.into_iter().for_each(|event| inner.tell(event));
    }

    /// Tells followers of something that is not stored.
    pub fn emit(&self, event: Event) {
        self.inner().tell(event);
    }

    /// Follows from now on.
    pub(super) fn follow(&self) -> Subscription {
        self.inner().follow()
    }

    /// Follows from now on, and gives the events that lead up to now: nothing missing, nothing twice.
    pub async fn catch_up(self: &Arc<Self>) -> Result<(Vec<Event>, Subscription), StoreError> {
        let this = self.clone();
        off_thread(move || {
            let disk = this.disk.as_ref().map(lock);
            let path = disk.as_ref().and_then(|disk| disk.path(&this.id));
            let page = path.map(|path| history::page(&path, usize::MAX)).transpose()?;
            let mut inner = this.inner();
            let (state, count) = (&inner.state, inner.lost_records);
            let running = state.turn.is_some() || !state.queue.is_empty();
            let damage = say!("{count} of this conversation's records are damaged and were skipped.", count);
            let under_way = state.turn.iter().flat_map(|turn| &turn.calls).filter(|note| !note.finished);
            let events = (page.map(|page| Event::History { page, running }).into_iter())
                .chain((count > 0).then(|| Event::info(damage)))
                .chain(under_way.map(super::call::started))
                .chain(inner.partial.replay())
                .chain(state.open_card().map(|asked| Event::Card(asked.card.clone())))
                .collect();
            Ok((events, inner.follow()))
        })
        .await
    }

    /// Moves the journal to `shelf`, or with `None` deletes it. Blocks on the disk.
    pub(super) fn shelve(&self, shelf: Option<Shelf>) -> Result<(), StoreError> {
        let Some(mut disk) = self.disk.as_ref().map(lock) else { return Ok(()) };
        match (shelf, disk.path(&self.id)) {
            (_, None) => Ok(()),
            // It was only read.
            (Some(Shelf::Closed), _) if matches!(disk.stored, Some((Shelf::Indexed, _))) => Ok(()),
            (Some(shelf), Some(_)) => disk.move_to(shelf, &self.id),
            (None, Some(path)) => {
                disk.stored = None;
                std::fs::remove_file(&path).and_then(|()| files::sync_name(&path)).map_err(StoreError::at(&path))
            }
        }
    }
}

impl Inner {
    fn tell(&mut self, event: Event) {
        self.partial.note(&event);
        self.deliver(Delivery::Event(Arc::new(event)));
    }

    fn follow(&mut self) -> Subscription {
        let ((sender, deliveries), missed) = (mpsc::channel(BACKLOG), Arc::<AtomicBool>::default());
        self.followers.retain(|follower| !follower.deliveries.is_closed());
        self.followers.push(Follower { deliveries: sender, missed: missed.clone() });
        Subscription { deliveries, missed }
    }

    /// Never waits: a slow follower misses deltas rather than stalling the turn.
    pub fn deliver(&mut self, delivery: Delivery) {
        let is_delta = matches!(&delivery, Delivery::Event(event) if matches!(**event, Event::Chunk { .. } | Event::Reasoning { .. } | Event::Line { .. }));
        self.followers.retain(|follower| {
            if is_delta && (follower.deliveries.capacity() <= RESERVED || follower.missed.load(Ordering::Relaxed)) {
                follower.missed.store(true, Ordering::Relaxed);
                return true;
            }
            follower.deliveries.try_send(delivery.clone()).is_ok()
        });
    }
}

impl Disk {
    fn path(&self, id: &str) -> Option<std::path::PathBuf> {
        self.stored.as_ref().map(|&(shelf, _)| self.shelves.path(shelf, id))
    }

    fn make_shelf(&self, shelf: Shelf) -> Result<(), StoreError> {
        [self.shelves.0.clone(), self.shelves.folder(shelf)]
            .iter()
            .try_for_each(|path| files::make_folder(path).map_err(StoreError::at(path)))
    }

    fn move_to(&mut self, to: Shelf, id: &str) -> Result<(), StoreError> {
        if self.stored.as_ref().is_some_and(|&(shelf, _)| shelf != to) {
            self.make_shelf(to)?;
        }
        if let Some((shelf, journal)) = self.stored.as_mut().filter(|(shelf, _)| *shelf != to) {
            journal.rename(&self.shelves.path(to, id))?;
            *shelf = to;
        }
        Ok(())
    }

    fn write(&mut self, conversation: &Conversation, change: &Change) -> Result<(), StoreError> {
        self.move_to(Shelf::Open, &conversation.id)?;
        let (_, journal) = match self.stored.take() {
            Some(stored) => self.stored.insert(stored),
            None => {
                self.make_shelf(Shelf::Open)?;
                let (mut journal, _) = Journal::open(&self.shelves.path(Shelf::Open, &conversation.id), drop)?;
                journal.append(&Record::Opened { owner: conversation.owner() })?;
                self.stored.insert((Shelf::Open, journal))
            }
        };
        change.records.iter().try_for_each(|record| journal.append(record))?;
        if change.sync { journal.sync() } else { Ok(()) }
    }
}
