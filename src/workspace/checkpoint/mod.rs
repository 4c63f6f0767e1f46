//! Content-addressed checkpoints of the workspace, taken around each writing call.
//!
//! A log records each call's checkpoint before it runs, and the one after. If the second never
//! comes, because the power went, the next checkpoint stands in for it.
//!
//! The log is read after the one before it, `log.old`, if that is there.

mod changes;
mod objects;
mod prune;
mod restore;
mod scan;
mod tree;

use std::io;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use self::changes::Trails;
pub use self::changes::{Amounts, Changes, Paths};
use self::objects::{Hash, Hasher, Objects};
pub use self::restore::Leftovers;
use self::scan::Scan;
pub(super) use self::scan::is_cache;
use self::tree::{Lookup, Node};
use super::BACKGROUND;
use super::folder::Folder;
use crate::config::CheckpointConfig;
use crate::phrase::{Phrase, Say};
use crate::say;
use crate::store::journal::Journal;
use crate::store::{StoreError, files};

/// Past this size the log is rewritten without its dead records, or a new one is begun.
const LONGEST_LOG: u64 = 256 << 10;

const BALLAST: u64 = 2 << 20;

#[derive(Debug, thiserror::Error)]
#[error("{}", self.phrase())]
pub enum CheckpointError {
    Io(#[from] io::Error),
    Store(#[from] StoreError),
}

impl Say for CheckpointError {
    fn phrase(&self) -> Phrase {
        match self {
            Self::Io(cause) => say!("checkpoint failed: {cause}", cause),
            Self::Store(cause) => say!("checkpoint failed: {cause}", cause),
        }
    }
}

impl CheckpointError {
    fn is_full_disk(&self) -> bool {
        matches!(self, Self::Io(source) | Self::Store(StoreError::Io { source, .. }) if source.kind() == io::ErrorKind::StorageFull)
    }
}

/// Reserves space, which costs no writes, when there is plenty.
fn lay_ballast(path: &Path) {
    let has_plenty = || {
        path.parent()
            .and_then(|folder| nix::sys::statvfs::statvfs(folder).ok())
            .is_some_and(|disk| disk.blocks_available() * disk.fragment_size() > 2 * BALLAST)
    };
    if !path.exists() && has_plenty() {
        // Without it, undo merely has less to fall back on.
        let _ = std::fs::File::create(path)
            .map(|file| nix::fcntl::fallocate(file, nix::fcntl::FallocateFlags::empty(), 0, BALLAST as i64));
    }
}

/// Who made a change. Stored in the log, as are the two types after it.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Origin {
    /// Names this one change.
    pub id: String,
    /// Shared by the changes that are undone together.
    pub turn: String,
    /// Empty for the command line.
    pub conversation: String,
    pub owner: String,
    pub label: String,
    pub at: i64,
    /// The only paths that it can have changed, if that is known. Anything else was someone else's doing.
    pub within: Option<Vec<Vec<u8>>>,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
struct Head {
    tree: Hash,
    /// The footprint of the files in `tree`, and of the whole store.
    live: u64,
    used: u64,
}

#[derive(Serialize, Deserialize)]
enum Record {
    Head(Head),
    Begin(Origin, Hash),
    /// With the checkpoint after, if the call changed anything.
    End(Option<Hash>),
    /// A change to something other than files, logged so that undo knows what came last.
    Elsewhere(Origin),
    /// Of the changes so far, only this many of the newest stay.
    Keep(usize),
}

struct Change {
    origin: Origin,
    /// The checkpoints before and after.
    trees: Option<(Hash, Hash)>,
}

/// The workspace at one moment.
#[derive(Debug, Clone, Copy)]
pub struct Checkpoint {
    tree: Hash,
    /// False when the quota or the disk had no room for some ordinary file.
    pub complete: bool,
}

/// Opens the store on first use.
pub(super) struct Checkpoints {
    root: PathBuf,
    folder: PathBuf,
    limits: CheckpointConfig,
    store: Option<Store>,
}

impl Checkpoints {
    pub fn new(root: PathBuf, folder: PathBuf, limits: CheckpointConfig) -> Self {
        Self { root, folder, limits, store: None }
    }

    pub fn store(&mut self) -> Result<&mut Store, CheckpointError> {
        let store = self.store.take().map_or_else(|| Store::open(&self.root, &self.folder, self.limits), Ok)?;
        Ok(self.store.insert(store))
    }
}

#[derive(Default)]
struct State {
    head: Option<Head>,
    open: Option<(Origin, Hash)>,
    changes: Vec<Change>,
    /// How many of the oldest changes are in `log.old`.
    old: usize,
}

impl State {
    fn apply(&mut self, record: Record) {
        match record {
            Record::Head(head) => self.head = Some(head),
            Record::Begin(origin, before) => self.open = Some((origin, before)),
            Record::End(after) => {
                let ended = self.open.take().zip(after);
                self.changes
                    .extend(ended.map(|((origin, before), after)| Change { origin, trees: Some((before, after)) }));
            }
            Record::Elsewhere(origin) => self.changes.push(Change { origin, trees: None }),
            Record::Keep(count) => {
                let dropped = self.changes.drain(..self.changes.len().saturating_sub(count)).len();
                self.old = self.old.saturating_sub(dropped);
            }
        }
    }
}

/// Every method blocks on the disk. Those that take `&mut self` need the workspace's lease.
pub struct Store {
    root: PathBuf,
    log_path: PathBuf,
    limits: CheckpointConfig,
    objects: Objects,
    log: Journal<Record>,
    state: State,
}

impl Store {
    fn open(root: &Path, folder: &Path, limits: CheckpointConfig) -> Result<Self, CheckpointError> {
        files::make_folder(folder)?;
        let (objects, log_path, mut state) = (Objects::open(folder)?, folder.join("log"), State::default());
        let old_path = log_path.with_extension("old");
        if old_path.exists() {
            Journal::open(&old_path, |record| state.apply(record))?;
            state.old = state.changes.len();
        }
        let (log, _) = Journal::open(&log_path, |record| state.apply(record))?;
        Ok(Self { root: root.to_owned(), log_path, limits, objects, log, state })
    }

    /// Takes a checkpoint, which also ends a change that a crash left open.
    pub fn take(&mut self) -> Result<Checkpoint, CheckpointError> {
        Ok(self.take_and_end()?.0)
    }

    /// Records, durably, that a call is about to change the workspace as it is in `before`.
    pub fn begin(&mut self, origin: Origin, before: Checkpoint) -> Result<(), CheckpointError> {
        self.record(Record::Begin(origin, before.tree))?;
        Ok(self.log.sync()?)
    }

    /// Ends the change that was begun, and says what it did.
    pub fn end(&mut self) -> Result<Changes, CheckpointError> {
        let (_, changes) = self.take_and_end()?;
        if let Err(error) = self.prune() {
            tracing::warn!("cannot drop old checkpoints: {error}");
        }
        Ok(changes)
    }

    fn take_and_end(&mut self) -> Result<(Checkpoint, Changes), CheckpointError> {
        let now = self.scan_or_make_room()?;
        let Some((origin, before)) = self.state.open.as_ref() else { return Ok((now, Changes::default())) };
        let changes =
            Trails::of(&self.objects, [(origin, (*before, now.tree))].into_iter()).map(|trails| trails.summary());
        let changed = !changes.as_ref().is_ok_and(Changes::is_empty);
        self.record(Record::End(changed.then_some(now.tree)))?;
        if changed {
            self.log.sync()?;
        }
        Ok((now, changes?))
    }

    /// On a full disk, gives up the ballast and saves no new content, so that undo still works.
    fn scan_or_make_room(&mut self) -> Result<Checkpoint, CheckpointError> {
        let ballast = self.log_path.with_file_name("ballast");
        let room = self.quota().saturating_sub(self.state.head.map_or(0, |head| head.live));
        match self.scan(room).inspect_err(|_| drop(self.objects.abandon())) {
            Err(error) if error.is_full_disk() => {
                files::if_present(std::fs::remove_file(ballast))?;
                self.scan(0).inspect_err(|_| drop(self.objects.abandon()))
            }
            scanned => scanned.inspect(|_| lay_ballast(&ballast)),
        }
    }

    fn scan(&mut self, room: u64) -> Result<Checkpoint, CheckpointError> {
        let previous = self.state.head;
        let largest_file = u64::from(self.limits.file_mib) << 20;
        let mut scan = Scan { objects: &mut self.objects, largest_file, room, live: 0, complete: true };
        let tree = scan.folder(&Folder::root(&self.root)?, previous.map(|head| head.tree), 0)?;
        let Scan { live, complete, .. } = scan;
        let head = Head { tree, live, used: previous.map_or(0, |head| head.used) + self.objects.commit()? };
        if previous != Some(head) {
            self.record(Record::Head(head))?;
        }
        Ok(Checkpoint { tree, complete })
    }

    /// Reverses the turn or single change called `id`. That is a change too, made by `origin`.
    pub fn undo(&mut self, id: &str, origin: Origin) -> Result<(Changes, Leftovers), CheckpointError> {
        let now = self.take()?;
        let trails = self.trails(id)?;
        self.begin(origin, now)?;
        let restored = restore::restore(&self.root, &self.objects, &trails, now.tree);
        Ok((self.end()?, restored?))
    }

    /// Logs a change that is about to be made to a memo, memory or prompt.
    pub fn note(&mut self, origin: Origin) -> Result<(), CheckpointError> {
        self.record(Record::Elsewhere(origin))?;
        self.log.sync()?;
        if self.state.open.is_none() && self.log.size() > LONGEST_LOG {
            self.begin_new_log()?;
        }
        Ok(())
    }

    /// Bounds the log without copying it, which would double what this one memo or memory writes.
    /// Waits until `log.old` holds nothing that must stay. The next [`Self::prune`] frees the objects.
    fn begin_new_log(&mut self) -> Result<(), StoreError> {
        let kept = prune::recent(&self.state.changes);
        if self.state.changes.len() - kept < self.state.old {
            return Ok(());
        }
        self.state.head.map_or(Ok(()), |head| self.record(Record::Head(head)))?;
        self.record(Record::Keep(kept))?;
        self.log.sync()?;
        self.log.rename(&self.log_path.with_extension("old"))?;
        self.log = Journal::open(&self.log_path, drop)?.0;
        self.state.old = kept;
        Ok(())
    }

    /// The last change of each turn, newest first.
    pub fn turns(&self) -> Vec<Origin> {
        let mut seen = std::collections::HashSet::new();
        let origins = self.state.changes.iter().rev().map(|change| &change.origin);
        let is_finished = |origin: &&Origin| self.state.open.as_ref().is_none_or(|(open, _)| open.turn != origin.turn);
        origins.filter(is_finished).filter(|origin| seen.insert(&origin.turn)).cloned().collect()
    }

    /// Who made the turn or single change called `id`, if it is still kept.
    pub fn origin(&self, id: &str) -> Option<&Origin> {
        self.called(id).next().map(|change| &change.origin)
    }

    /// Whether `id` may have changed something other than files.
    pub fn went_elsewhere(&self, id: &str) -> bool {
        self.called(id).any(|change| change.trees.is_none())
    }

    pub fn changes(&self, id: &str) -> Result<Changes, CheckpointError> {
        if self.state.open.as_ref().is_some_and(|(origin, _)| origin.turn == id) {
            return Err(io::Error::other("none could be taken after its last call").into());
        }
        Ok(self.trails(id)?.summary())
    }

    /// Every path that `id` left changed.
    pub fn changed_paths(&self, id: &str) -> Result<Vec<PathBuf>, CheckpointError> {
        Ok(self.trails(id)?.net().map(|(path, ..)| path.to_owned()).collect())
    }

    pub fn amounts(&self, id: &str) -> Result<Amounts, CheckpointError> {
        Ok(self.trails(id)?.amounts(&self.objects)?)
    }

    /// Whether `checkpoint` can bring back everything at and below `path`.
    pub fn covers(&self, checkpoint: Checkpoint, path: &Path) -> Result<bool, CheckpointError> {
        let mut covered = !path.starts_with(BACKGROUND);
        self.visit(checkpoint, path, |_, node| covered &= node.is_saved())?;
        Ok(covered)
    }

    /// A hash of the content at and below each of `paths`. Times and caches do not count.
    pub fn digest(&self, checkpoint: Checkpoint, paths: &[PathBuf]) -> Result<String, CheckpointError> {
        let mut digest = Hasher::new();
        for path in paths {
            digest.add(&path.as_os_str().as_encoded_bytes());
            self.visit(checkpoint, path, |path, node| {
                let name = path.as_os_str().as_encoded_bytes();
                match node {
                    Node::File { mode, content: Some(content), .. } => digest.add(&(name, mode, content)),
                    Node::Folder { mode, .. } => digest.add(&(name, mode)),
                    Node::File { .. } | Node::Link { .. } => digest.add(&(name, node)),
                    Node::Skipped { .. } => {}
                }
            })?;
        }
        Ok(hex::encode(digest.finish()))
    }

    fn visit(&self, checkpoint: Checkpoint, path: &Path, mut visit: impl FnMut(&Path, &Node)) -> io::Result<()> {
        let Some(node) = Lookup::new(&self.objects, checkpoint.tree).get(path)? else { return Ok(()) };
        visit(path, &node);
        tree::diff(&self.objects, path, None, node.subtree(), &mut |path, _, node| {
            node.into_iter().for_each(|node| visit(path, node))
        })
    }

    fn called(&self, id: &str) -> impl Iterator<Item = &Change> {
        self.state.changes.iter().filter(move |change| change.origin.turn == id || change.origin.id == id)
    }

    fn trails(&self, id: &str) -> io::Result<Trails> {
        Trails::of(&self.objects, self.called(id).filter_map(|change| Some((&change.origin, change.trees?))))
    }

    fn record(&mut self, record: Record) -> Result<(), StoreError> {
        self.log.append(&record)?;
        self.state.apply(record);
        Ok(())
    }

    fn quota(&self) -> u64 {
        u64::from(self.limits.quota_mib) << 20
    }

    /// Drops the oldest turns. The log forgets them before their objects go.
    fn prune(&mut self) -> Result<(), CheckpointError> {
        let is_over = |head: &Head| head.used > self.quota() || self.log.size() > LONGEST_LOG;
        let Some(head) = self.state.head.filter(is_over) else { return Ok(()) };
        let kept = prune::choose(&self.objects, head.tree, &self.state.changes, self.quota() / 5 * 4);
        let head = Head { used: kept.bytes, ..head };

        let staged = self.log_path.with_extension("new");
        files::if_present(std::fs::remove_file(&staged))?;
        let (mut log, _) = Journal::open(&staged, drop)?;
        // A crash may leave `log.old` beside it.
        log.append(&Record::Keep(0))?;
        for change in &self.state.changes[kept.from..] {
            let origin = change.origin.clone();
            match change.trees {
                Some((before, after)) => {
                    log.append(&Record::Begin(origin, before)).and_then(|()| log.append(&Record::End(Some(after))))?
                }
                None => log.append(&Record::Elsewhere(origin))?,
            }
        }
        log.commit(&Record::Head(head))?;
        log.rename(&self.log_path)?;
        self.log = log;
        self.state.head = Some(head);
        self.state.changes.drain(..kept.from);
        self.state.old = 0;
        files::if_present(std::fs::remove_file(self.log_path.with_extension("old")))?;
        Ok(self.objects.keep_only(&kept.objects)?)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn origin(number: usize) -> Origin {
        let (id, turn, owner) = (number.to_string(), format!("turn {}", number / 3), String::new());
        Origin { id, turn, conversation: String::new(), owner, label: "x".repeat(440), at: 0, within: None }
    }

    #[test]
    fn notes_never_copy_the_log_and_the_newest_whole_turns_outlive_each_new_one() {
        let folder = tempfile::tempdir().unwrap();
        let (root, kept) = (folder.path().join("workspace"), folder.path().join("checkpoints"));
        std::fs::create_dir(&root).unwrap();
        let open = || Store::open(&root, &kept, CheckpointConfig::default()).unwrap();
        let ids = |store: &Store| store.state.changes.iter().map(|it| it.origin.id.clone()).collect::<Vec<_>>();
        let (mut store, mut new_logs) = (open(), 0);
        store.take().unwrap();
        for number in 0..1700 {
            let size = store.log.size();
            store.note(origin(number)).unwrap();
            if store.log.size() < size {
                new_logs += 1;
                assert_eq!(store.log.size(), 0);
                let (before, head) = (ids(&store), store.state.head);
                store = open();
                assert_eq!((ids(&store), store.state.head), (before.clone(), head));
                assert!(before.len() > 497 && before[0].parse::<usize>().unwrap() % 3 == 0);
            }
        }
        assert_eq!(new_logs, 3);

        let old = std::fs::read(kept.join("log.old")).unwrap();
        while kept.join("log.old").exists() {
            let before = store.take().unwrap();
            store.begin(origin(0), before).and_then(|()| store.end()).unwrap();
        }
        std::fs::write(kept.join("log.old"), old).unwrap();
        assert_eq!((ids(&open()), ids(&store).len()), (ids(&store), 500));
    }
}
