//! Which skills there are, from the names in the folder.

use std::collections::HashSet;
use std::fs;
use std::io::Read;
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;

use super::bundled::BUNDLED;
use super::files::{File, Files};
use super::package::{LONGEST_TEXT, MANIFEST, name_of, stem};
use super::{Form, Package, SkillError, Skills, shown};
use crate::config::Edition;
use crate::workspace::Folder;

#[derive(Debug, Clone)]
pub struct Skill {
    pub name: String,
    pub form: Form,
    pub(super) source: Source,
}

#[derive(Debug, Clone)]
pub(super) enum Source {
    Bundled(&'static str),
    Disk(PathBuf),
}

/// Something in the folder that is no usable skill, by its name there.
pub type Broken = (String, SkillError);

impl Skill {
    /// `None` for one that is built in.
    pub fn path(&self) -> Option<&PathBuf> {
        if let Source::Disk(path) = &self.source { Some(path) } else { None }
    }

    fn at(path: PathBuf) -> Result<Self, SkillError> {
        let (entry, about) = (path.file_name().unwrap_or_default().to_string_lossy(), path.symlink_metadata()?);
        let is_markdown = File { path: entry.to_string(), bytes: Vec::new(), is_executable: false }.is_markdown();
        let (name, form) = match about.file_type() {
            kind if kind.is_dir() => (&*entry, Form::Folder),
            kind if !kind.is_file() => return Err(SkillError::Link(shown(&entry))),
            _ if is_markdown => (stem(&entry), Form::Markdown),
            _ if about.permissions().mode() & 0o100 != 0 => (stem(&entry), Form::Executable),
            _ => return Err(SkillError::NotASkill),
        };
        Ok(Self { name: name_of(name)?, form, source: Source::Disk(path) })
    }

    /// The manifest or the Markdown file, without reading the rest.
    pub(super) fn main_file(&self) -> Result<File, SkillError> {
        let path = match (&self.source, self.form) {
            (Source::Bundled(text), _) => {
                return Ok(File { path: MANIFEST.into(), bytes: text.as_bytes().to_vec(), is_executable: false });
            }
            (Source::Disk(folder), Form::Folder) => {
                let mut inside = fs::read_dir(folder)?.flatten();
                let is_it = |entry: &fs::DirEntry| entry.file_name().eq_ignore_ascii_case(MANIFEST);
                inside.find(is_it).ok_or(SkillError::NoManifest)?.path()
            }
            (Source::Disk(path), _) => path.clone(),
        };
        let (name, mut bytes) = (path.file_name().unwrap_or_default().to_string_lossy().into_owned(), Vec::new());
        if !path.symlink_metadata()?.is_file() {
            return Err(SkillError::Link(name));
        }
        fs::File::open(path)?.take(LONGEST_TEXT as u64 + 1).read_to_end(&mut bytes)?;
        Ok(File { path: name, bytes, is_executable: false })
    }

    pub(super) fn package(&self) -> Result<Package, SkillError> {
        let Some((folder, entry)) = self.path().and_then(|path| path.parent().zip(path.file_name())) else {
            return Package::new(self.name.clone(), self.form, vec![self.main_file()?], None);
        };
        let Files { files, links, .. } = Files::read_as_it_is(&Folder::at(folder)?, entry)?;
        Package::new(self.name.clone(), self.form, files, links.first().map(String::as_str))
    }
}

impl Skills {
    /// The owner's own, and what else is in the folder.
    pub(super) fn own(&self) -> (Vec<Skill>, Vec<Broken>) {
        let (mut skills, mut broken, mut names) = (Vec::new(), Vec::new(), HashSet::new());
        let entries = match Folder::at(&self.folder).and_then(|folder| folder.names()) {
            Ok(entries) => entries,
            Err(error) => return (skills, vec![("skills".into(), error.into())]),
        };
        for entry in entries {
            let name = entry.to_string_lossy();
            if name.starts_with('.') || name.ends_with('~') || name.eq_ignore_ascii_case("README.md") {
                continue;
            }
            match Skill::at(self.folder.join(&entry)) {
                Ok(skill) if !names.insert(skill.name.clone()) => broken.push((shown(&name), SkillError::Twin)),
                Ok(skill) => skills.push(skill),
                Err(error) => broken.push((shown(&name), error)),
            }
        }
        (skills, broken)
    }

    /// The owner's skills, then the bundled ones that none of those replaces.
    pub fn all(&self, edition: Edition) -> (Vec<Skill>, Vec<Broken>) {
        let (own, broken) = self.own();
        let bundled = BUNDLED.iter().filter(|skill| edition == Edition::Full || !skill.needs_commands);
        let bundled: Vec<Skill> = bundled
            .filter(|skill| own.iter().all(|own| own.name != skill.name))
            .map(|skill| Skill { name: skill.name.into(), form: Form::Folder, source: Source::Bundled(skill.text) })
            .collect();
        let own = own.into_iter().filter(|skill| edition == Edition::Full || skill.form != Form::Executable);
        (own.chain(bundled).collect(), broken)
    }

    /// `wanted` is compared with the names that there are, and never used as a path.
    pub fn find(&self, wanted: &str, edition: Edition) -> Result<Skill, SkillError> {
        let (skills, _) = self.all(edition);
        let named = |wanted| {
            let name = name_of(wanted).ok()?;
            skills.iter().find(|skill| skill.name == name)
        };
        named(wanted).or_else(|| named(stem(wanted))).cloned().ok_or_else(|| SkillError::Unknown(shown(wanted)))
    }
}
