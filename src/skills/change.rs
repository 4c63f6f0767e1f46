//! Installs and removes skills, in a way that undo can reverse.
//!
//! What leaves the folder goes to the attic under its digest, and what is to come in waits there first. So each
//! change is a rename or two, and an edit holds only digests.

use std::fs::{self, OpenOptions};
use std::io::{self, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

use super::{Form, Review, SkillError, Skills};
use crate::config::Edition;
use crate::lock;
use crate::store::edits::{self, Cause, Edit, Entity};
use crate::store::{StoreError, files};

const VERSIONS_KEPT: usize = 20;

/// Stands for content that cannot be read as a skill.
const BROKEN: &str = "broken";

impl Skills {
    /// Puts a skill in place of any other of its name, as approved. Nothing of it runs.
    pub fn install(&self, review: &Review, cause: Cause) -> Result<(), SkillError> {
        let (_alone, package) = (lock(&self.changing), &review.package);
        let entry = self.empty_box(&package.name, &package.digest)?.join(package.entry());
        for file in &package.files {
            let path = if package.form == Form::Folder { entry.join(&file.path) } else { entry.clone() };
            files::make_folder(path.parent().unwrap_or(&entry))?;
            let mode = if file.is_executable { 0o700 } else { 0o600 };
            let mut written = OpenOptions::new().write(true).create_new(true).mode(mode).open(&path)?;
            written.write_all(&file.bytes)?;
        }
        // One sync for what may be thousands of files.
        nix::unistd::syncfs(fs::File::open(&entry)?).map_err(io::Error::from)?;
        self.approve(review)?;
        self.switch(&package.name, Some(&package.digest), cause)
    }

    /// Returns the name that it had.
    pub fn remove(&self, wanted: &str, cause: Cause) -> Result<String, SkillError> {
        let _alone = lock(&self.changing);
        let skill = self.find(wanted, Edition::Full)?;
        skill.path().ok_or_else(|| SkillError::Bundled(skill.name.clone()))?;
        self.switch(&skill.name, None, cause).map(|()| skill.name)
    }

    /// Undoes `edit`. Says `false`, and does nothing, if the skill has changed since or its old content is gone.
    pub fn revert(&self, edit: &Edit, cause: Cause) -> Result<bool, SkillError> {
        let _alone = lock(&self.changing);
        let now = self.present(&edit.id).map(|(version, _)| version.into_bytes());
        let old = edit.before.as_deref().map(String::from_utf8_lossy);
        let is_kept = old.as_ref().is_none_or(|old| self.kept(&edit.id, old).is_some());
        if now == edit.before || now != edit.after || !is_kept {
            return Ok(now == edit.before);
        }
        self.switch(&edit.id, old.as_deref(), cause).map(|()| true)
    }

    /// The version and path of the owner's skill called `name`.
    fn present(&self, name: &str) -> Option<(String, PathBuf)> {
        let skill = self.own().0.into_iter().find(|skill| skill.name == name)?;
        Some((skill.package().map_or_else(|_| BROKEN.into(), |package| package.digest), skill.path()?.clone()))
    }

    /// Makes the kept version `wanted` the skill called `name`.
    fn switch(&self, name: &str, wanted: Option<&str>, cause: Cause) -> Result<(), SkillError> {
        let present = self.present(name);
        let before = present.as_ref().map(|(version, _)| version.as_str());
        if before == wanted {
            return Ok(());
        }
        let incoming = wanted.and_then(|version| self.kept(name, version));
        let target = incoming.as_ref().and_then(|path| Some(self.folder.join(path.file_name()?)));
        let is_present = |target: &PathBuf| present.as_ref().is_some_and(|(_, path)| path == target);
        if target.as_ref().is_some_and(|target| target.symlink_metadata().is_ok() && !is_present(target)) {
            return Err(SkillError::Twin);
        }
        let (before, after) = (before.map(Vec::from), wanted.map(Vec::from));
        let edit = Edit { cause, entity: Entity::Skill, id: name.to_owned(), title: name.to_owned(), before, after };
        self.database.write(|change| edits::record(change, &edit).map(Ok::<_, StoreError>))??;
        if let Some((version, path)) = &present {
            move_durably(path, &self.empty_box(name, version)?.join(path.file_name().unwrap_or_default()))?;
        }
        if let Some((incoming, target)) = incoming.zip(target) {
            move_durably(&incoming, &target)?;
            fs::remove_dir(incoming.parent().unwrap_or(&incoming))?;
        }
        Ok(files::all_but_newest(&self.attic, VERSIONS_KEPT).iter().try_for_each(fs::remove_dir_all)?)
    }

    fn box_of(&self, name: &str, version: &str) -> PathBuf {
        self.attic.join(format!("{name}.{}", &version[..version.len().min(32)]))
    }

    fn empty_box(&self, name: &str, version: &str) -> io::Result<PathBuf> {
        let path = self.box_of(name, version);
        files::if_present(fs::remove_dir_all(&path))?;
        files::make_folder(&path).map(|()| path)
    }

    fn kept(&self, name: &str, version: &str) -> Option<PathBuf> {
        Some(fs::read_dir(self.box_of(name, version)).ok()?.next()?.ok()?.path())
    }
}

fn move_durably(from: &Path, to: &Path) -> io::Result<()> {
    fs::rename(from, to).and_then(|()| files::sync_name(to)).and_then(|()| files::sync_name(from))
}
