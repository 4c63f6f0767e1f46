//! Puts paths back as they were, except where that would destroy later or unsaved work.

use std::collections::{BTreeMap, HashSet};
use std::ffi::{OsStr, OsString};
use std::fs::Permissions;
use std::io;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use super::changes::{Paths, Step, Trails};
use super::objects::{Hash, Objects};
use super::tree::{Lookup, Node, same};
use crate::phrase::{Phrase, Say};
use crate::say;
use crate::secret::random_hex;
use crate::text;
use crate::workspace::Kind;
use crate::workspace::folder::Folder;

/// What an undo could not put back.
#[derive(Debug, Default)]
pub struct Leftovers {
    pub changed_since: Paths,
    pub unsaved: Paths,
    /// Each with its cause.
    pub failed: Paths,
    /// Unsaved files that were in the way, by their new names.
    pub set_aside: Paths,
}

impl Leftovers {
    pub fn is_empty(&self) -> bool {
        self.changed_since.count + self.unsaved.count + self.failed.count == 0
    }
}

impl Say for Leftovers {
    fn phrase(&self) -> Phrase {
        let some = |paths: &Paths| (paths.count > 0).then(|| paths.phrase());
        Phrase::lines([
            some(&self.changed_since).map(|what| say!("Left alone, because it was changed again since: {what}", what)),
            some(&self.unsaved).map(|what| say!("Could not be undone, because checkpoints leave it out: {what}", what)),
            some(&self.failed).map(|what| say!("Could not be restored: {what}", what)),
            some(&self.set_aside).map(|what| say!("Too large to save, so kept as: {what}", what)),
        ])
    }
}

/// Follows `steps` backwards from `current` as far as they fit. Returns the state reached, and
/// whether someone else's change was in the way.
fn rewind<'a>(current: Option<&'a Node>, steps: &'a [Step]) -> (Option<&'a Node>, bool) {
    if steps.first().is_some_and(|first| same(current, first.old.as_ref())) {
        return (current, false);
    }
    let mut state = current;
    for step in steps.iter().rev() {
        if same(state, step.new.as_ref()) {
            state = step.old.as_ref();
        } else if !same(state, step.old.as_ref()) {
            return (state, true);
        }
    }
    (state, false)
}

struct Job<'a> {
    path: &'a Path,
    current: Option<Node>,
    wanted: Option<Node>,
}

/// Reverses `trails` in the workspace at `root`, whose present state is the checkpoint `now`.
pub fn restore(root: &Path, objects: &Objects, trails: &Trails, now: Hash) -> io::Result<Leftovers> {
    let mut restore = Restore { root, objects, modes: BTreeMap::new(), left: Leftovers::default() };
    let renamed = restore.rename_back(trails, now)?;
    let jobs = restore.choose(trails, now, &renamed)?;
    // Children go before their folders, and folders come before their children.
    let cleared: Vec<&Job> =
        jobs.iter().rev().filter(|job| job.current.is_none() || restore.attempt(job, Restore::clear)).collect();
    for job in cleared.into_iter().rev().filter(|job| job.wanted.is_some()) {
        restore.attempt(job, Restore::put_back);
    }
    restore.set_folder_modes();
    nix::unistd::syncfs(Folder::root(root)?.readable()?)?;
    Ok(restore.left)
}

struct Restore<'a> {
    root: &'a Path,
    objects: &'a Objects,
    /// Set last, since a folder's mode may forbid changing what is in it.
    modes: BTreeMap<PathBuf, u32>,
    left: Leftovers,
}

impl Restore<'_> {
    /// Returns both paths of each that was renamed.
    fn rename_back<'t>(&mut self, trails: &'t Trails, now: Hash) -> io::Result<HashSet<&'t Path>> {
        let (mut lookup, mut renamed) = (Lookup::new(self.objects, now), HashSet::new());
        for (old, new) in trails.renames() {
            if lookup.get(old)?.is_none() && lookup.get(new)?.is_some_and(|node| !node.is_saved()) {
                let name = |path: &'t Path| path.file_name().unwrap_or_default();
                match self.parent_of(new).and_then(|from| from.rename(name(new), &self.parent_of(old)?, name(old))) {
                    Ok(()) => renamed.extend([old, new]),
                    Err(error) => self.fail(old, &error),
                }
            }
        }
        Ok(renamed)
    }

    fn choose<'t>(&mut self, trails: &'t Trails, now: Hash, renamed: &HashSet<&Path>) -> io::Result<Vec<Job<'t>>> {
        // A new cache may be deleted, unless something unsaved could have been moved into it.
        let lost_unsaved = trails.net().any(|(_, old, _)| old.is_some_and(|node| !node.is_saved()));
        let mut lookup = Lookup::new(self.objects, now);
        let mut jobs = Vec::new();
        for (path, steps) in trails.0.iter().filter(|(path, _)| !renamed.contains(path.as_path())) {
            let current = lookup.get(path)?;
            let (wanted, blocked) = rewind(current.as_ref(), steps);
            let is_folder = current.as_ref().or(wanted).is_some_and(Node::is_folder);
            if blocked {
                self.left.changed_since.add(path, is_folder);
            }
            let possible = match (&current, wanted) {
                _ if same(current.as_ref(), wanted) => continue,
                (_, Some(wanted)) => wanted.is_saved(),
                (Some(Node::Skipped { is_cache, .. }), None) => *is_cache && !lost_unsaved,
                (current, None) => current.as_ref().is_none_or(Node::is_saved),
            };
            if possible {
                jobs.push(Job { path, wanted: wanted.cloned(), current });
            } else {
                self.left.unsaved.add(path, is_folder);
            }
        }
        Ok(jobs)
    }

    fn attempt(&mut self, job: &Job, work: fn(&mut Self, &Job, &Folder, &OsStr) -> io::Result<()>) -> bool {
        let name = job.path.file_name().unwrap_or_default();
        let result = self.parent_of(job.path).and_then(|folder| work(self, job, &folder, name));
        match &result {
            Ok(()) => {}
            Err(error) if error.kind() == io::ErrorKind::DirectoryNotEmpty => {
                self.left.changed_since.add(job.path, true)
            }
            Err(error) => self.fail(job.path, error),
        }
        result.is_ok()
    }

    fn fail(&mut self, path: &Path, error: &io::Error) {
        self.left.failed.add_name(format!("{} ({error})", text::visible_line(&path.to_string_lossy(), 200)));
    }

    /// Opens the way to `path`, making and unlocking folders as needed.
    fn parent_of(&mut self, path: &Path) -> io::Result<Folder> {
        let (mut folder, mut so_far) = (Folder::root(self.root)?, PathBuf::new());
        for name in path.parent().unwrap_or(path) {
            so_far.push(name);
            let about = folder.about(name)?;
            if let Some(about) = about.filter(|about| Kind::of(about) == Kind::Folder && about.st_mode & 0o700 != 0o700)
            {
                self.modes.entry(so_far.clone()).or_insert(about.st_mode & 0o7777);
                folder.set_mode(name, about.st_mode | 0o700)?;
            }
            folder = if about.is_some() { folder.enter(name)? } else { folder.make(name)? };
        }
        Ok(folder)
    }

    /// Removes what is there, unless what is wanted can take its place directly.
    fn clear(&mut self, job: &Job, folder: &Folder, name: &OsStr) -> io::Result<()> {
        match (&job.current, &job.wanted) {
            (None, _) | (Some(Node::Folder { .. }), Some(Node::Folder { .. })) => Ok(()),
            (Some(Node::Skipped { .. }), None) => folder.remove_all(name),
            (Some(current), _) if !current.is_saved() => {
                let aside =
                    OsString::from(format!("{}.kept-{}", text::clip(&name.to_string_lossy(), 50), random_hex::<3>()));
                folder.rename(name, folder, &aside)?;
                self.left.set_aside.add(&job.path.with_file_name(aside), current.is_folder());
                Ok(())
            }
            (Some(Node::Folder { .. }), _) => {
                folder.remove(name, Kind::Folder).map(|()| _ = self.modes.remove(job.path))
            }
            (Some(_), Some(Node::File { .. })) => Ok(()),
            (Some(_), _) => folder.remove(name, Kind::File),
        }
    }

    fn put_back(&mut self, job: &Job, folder: &Folder, name: &OsStr) -> io::Result<()> {
        match &job.wanted {
            Some(Node::File { mode, stamp, content: Some(content) }) => folder.replace(name, |file| {
                self.objects.copy(*content, &mut *file)?;
                file.set_permissions(Permissions::from_mode(*mode))?;
                file.set_modified(SystemTime::UNIX_EPOCH + Duration::from_nanos(stamp.modified.max(0) as u64))
            }),
            Some(Node::Link { target }) => Ok(nix::unistd::symlinkat(target.as_slice(), folder, name)?),
            Some(Node::Folder { mode, .. }) => {
                folder.make(name).map(|_| _ = self.modes.insert(job.path.to_owned(), *mode))
            }
            Some(Node::File { content: None, .. } | Node::Skipped { .. }) | None => Ok(()),
        }
    }

    fn set_folder_modes(&mut self) {
        while let Some((path, mode)) = self.modes.pop_last() {
            let name = path.file_name().unwrap_or_default();
            if let Err(error) = self.parent_of(&path).and_then(|folder| folder.set_mode(name, mode)) {
                self.fail(&path, &error);
            }
        }
    }
}
