//! Replaces the home's content with an archive's, so that a power cut leaves all of the old or all of the new.
//!
//! The home may be a mount point, so it cannot be swapped whole. A folder in it says how far a restore has come:
//!
//! - `restore.partial` is being unpacked and checked, and is thrown away after a crash.
//! - `restore.ready` is whole and synced. From here on, whoever takes the home's lock finishes the restore.
//! - `restore.moving` is the same folder, once the old content has gone to `before-restore`.

use std::fs::{self, File};
use std::io::{self, Read};
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Component, Path};

use flate2::read::GzDecoder;
use tar::EntryType;

use super::{BEFORE, BackupError, FORMAT, MANIFEST, Manifest, is_of_this_box, is_saved, keys};
use crate::config::Config;
use crate::store::database::Database;
use crate::store::home::HomeLock;
use crate::store::{StoreError, files};
use crate::text;

const PARTIAL: &str = "restore.partial";
const READY: &str = "restore.ready";
const MOVING: &str = "restore.moving";

/// The running box goes on needing some.
const LEFT_FREE: u64 = 16 << 20;
const LARGEST_MANIFEST: u64 = 1 << 20;

pub fn is_restoring(home: &Path) -> bool {
    home.join(READY).exists() || home.join(MOVING).exists()
}

/// Unpacks and checks `archive` beside the home's content, which [`finish_restore`] then replaces.
/// A daemon that `is_serving` has to be able to start again.
pub fn stage(home: &Path, archive: impl Read, is_serving: bool) -> Result<Manifest, BackupError> {
    if is_restoring(home) {
        return Err(BackupError::Busy);
    }
    check_movable(home)?;
    let partial = home.join(PARTIAL);
    let fill = || {
        remove(&partial).and_then(|()| files::make_folder(&partial)).map_err(StoreError::at(&partial))?;
        let manifest = unpack(archive, &partial)?;
        check(&partial, home, is_serving)?;
        let commit = || {
            remove(&home.join(BEFORE))?;
            nix::unistd::syncfs(File::open(home)?)?;
            rename(&partial, &home.join(READY))
        };
        commit().map_err(StoreError::at(home))?;
        Ok(manifest)
    };
    fill().inspect_err(|_| drop(remove(&partial)))
}

fn check_movable(home: &Path) -> Result<(), BackupError> {
    let device = home.metadata().map_err(StoreError::at(home))?.dev();
    for entry in fs::read_dir(home).map_err(StoreError::at(home))?.flatten() {
        if entry.metadata().is_ok_and(|about| about.is_dir() && about.dev() != device) {
            return Err(BackupError::Mounted(entry.path()));
        }
    }
    Ok(())
}

fn damaged(error: impl ToString) -> BackupError {
    BackupError::Damaged(text::visible_line(&error.to_string(), 200))
}

fn unpack(archive: impl Read, into: &Path) -> Result<Manifest, BackupError> {
    let mut tar = tar::Archive::new(GzDecoder::new(archive));
    let mut entries = tar.entries().map_err(damaged)?;
    let first = entries.next().and_then(Result::ok).filter(|entry| *entry.path_bytes() == *MANIFEST.as_bytes());
    let mut bytes = Vec::new();
    first.ok_or(BackupError::Foreign)?.take(LARGEST_MANIFEST).read_to_end(&mut bytes).map_err(damaged)?;
    let manifest: Manifest = serde_json::from_slice(&bytes).map_err(damaged)?;
    if manifest.format > FORMAT {
        return Err(BackupError::Newer);
    }
    fs::write(into.join(MANIFEST), bytes).map_err(StoreError::at(into))?;
    for entry in entries {
        let mut entry = entry.map_err(damaged)?;
        let path = entry.path().map_err(damaged)?;
        // Through a link, an entry could land where `belongs` would not have it.
        let meets_link = || path.ancestors().any(|part| into.join(part).is_symlink());
        if !belongs(&path, entry.header().entry_type()) || meets_link() {
            return Err(damaged(String::from_utf8_lossy(&entry.path_bytes())));
        }
        if files::free_bytes(into).is_ok_and(|free| free < entry.size().saturating_add(LEFT_FREE)) {
            return Err(BackupError::NoRoom);
        }
        entry.unpack_in(into).map_err(|error| damaged(crate::net::root_cause(&error)))?;
    }
    // The checksum is compared at the very end.
    io::copy(&mut tar.into_inner(), &mut io::sink()).map_err(damaged)?;
    Ok(manifest)
}

/// Whether aibox could have written this entry.
fn belongs(path: &Path, kind: EntryType) -> bool {
    let is_link_below = kind == EntryType::Symlink && path.components().count() > 1;
    path.components().all(|part| matches!(part, Component::Normal(_)))
        && path.iter().next().is_some_and(is_saved)
        && (matches!(kind, EntryType::Regular | EntryType::Directory) || is_link_below)
}

/// Refuses what this version could not start from.
fn check(unpacked: &Path, home: &Path, is_serving: bool) -> Result<(), BackupError> {
    Database::new(unpacked.join("aibox.redb")).check().map_err(damaged)?;
    let path = unpacked.join("config.json");
    let restored = fs::read_to_string(&path).map_err(damaged)?;
    let present = Config::last_usable(home).unwrap_or_default();
    let config = keys::with_access(&restored, &present, is_serving).map_err(damaged)?;
    let tls = Config::parse(&present).ok().and_then(|config| config.tls);
    for file in tls.into_iter().flat_map(|tls| [tls.certificate, tls.key]) {
        let mut names = [std::path::absolute(&file), file.canonicalize()].into_iter().flatten();
        names.try_for_each(|name| carry_over(&name, home, unpacked)).map_err(StoreError::at(&file))?;
    }
    Ok(fs::write(&path, config).map_err(StoreError::at(&path))?)
}

/// If `file` is in the home, gives it the same place in the restored one. A link on the way to it stays a link.
fn carry_over(file: &Path, home: &Path, unpacked: &Path) -> io::Result<()> {
    let named_home = file.ancestors().filter(|folder| folder.canonicalize().is_ok_and(|real| real == home)).last();
    let Some(inside) = named_home.and_then(|folder| file.strip_prefix(folder).ok()) else { return Ok(()) };
    if inside.iter().next().is_none_or(is_of_this_box) {
        return Ok(());
    }
    let (mut from, mut to) = (home.to_owned(), unpacked.to_owned());
    for part in inside.iter().take_while(|&part| part != "..") {
        (from, to) = (from.join(part), to.join(part));
        let Some(about) = files::if_present(from.symlink_metadata())? else { break };
        if !about.is_dir() {
            remove(&to)?;
            return match about.is_symlink() {
                true => std::os::unix::fs::symlink(from.read_link()?, to),
                false => files::replace(&to, &fs::read(from)?),
            };
        } else if !to.symlink_metadata().is_ok_and(|about| about.is_dir()) {
            remove(&to).and_then(|()| files::make_folder(&to))?;
        }
    }
    Ok(())
}

/// Does what is left of a restore, if there is one. Nothing in the home may be open.
pub fn finish_restore(home: &Path, _: &HomeLock) -> Result<(), StoreError> {
    let (ready, moving, before) = (home.join(READY), home.join(MOVING), home.join(BEFORE));
    let finish = || {
        if ready.exists() {
            files::make_folder(&before)?;
            move_all(home, &before, Fresh::Source)?;
            rename(&ready, &moving)?;
        }
        if moving.exists() {
            move_all(&moving, home, Fresh::Target)?;
            fs::remove_dir(&moving)?;
            files::sync_name(&moving)?;
        }
        remove(&home.join(PARTIAL))
    };
    finish().map_err(StoreError::at(home))
}

/// Each start makes the home's usual folders, so after a crash a name can be on both sides. This side's is empty.
#[derive(PartialEq)]
enum Fresh {
    Source,
    Target,
}

fn move_all(from: &Path, to: &Path, fresh: Fresh) -> io::Result<()> {
    for entry in fs::read_dir(from)?.collect::<io::Result<Vec<_>>>()? {
        let target = to.join(entry.file_name());
        if is_of_this_box(&entry.file_name()) {
            continue;
        } else if fresh == Fresh::Source && target.symlink_metadata().is_ok() {
            remove(&entry.path())?;
        } else {
            remove(&target)?;
            fs::rename(entry.path(), target)?;
        }
    }
    [from, to].iter().try_for_each(|folder| File::open(folder)?.sync_all())
}

fn rename(from: &Path, to: &Path) -> io::Result<()> {
    fs::rename(from, to).and_then(|()| files::sync_name(to))
}

/// Also what a command has made read-only.
fn remove(path: &Path) -> io::Result<()> {
    let Some(about) = files::if_present(path.symlink_metadata())? else { return Ok(()) };
    if !about.is_dir() {
        return fs::remove_file(path);
    }
    fs::remove_dir_all(path).or_else(|_| {
        fs::set_permissions(path, fs::Permissions::from_mode(0o700))?;
        fs::read_dir(path)?.try_for_each(|entry| remove(&entry?.path()))?;
        fs::remove_dir(path)
    })
}

/// The manifest of the archive that the home came from, on the first call after a restore.
pub fn take_restored(home: &Path) -> Option<Manifest> {
    let path = home.join(MANIFEST);
    let bytes = fs::read(&path).ok()?;
    fs::remove_file(path).ok().and(serde_json::from_slice(&bytes).ok())
}
