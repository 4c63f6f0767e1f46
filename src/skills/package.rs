//! One whole skill, checked and in memory.

use aws_lc_rs::digest::{Context, SHA256};

use super::files::{File, Files, plain_path};
use super::header::Header;
use super::{Form, SkillError, shown};

pub(super) const MANIFEST: &str = "SKILL.md";
pub(super) const LONGEST_TEXT: usize = 256 << 10;
const LONGEST_NAME: usize = 64;

pub struct Package {
    pub name: String,
    pub form: Form,
    /// The manifest or the lone file first, then by path.
    pub files: Vec<File>,
    pub header: Header,
    /// Of every path, mode and byte.
    pub digest: String,
}

/// A name as skills are known by it: `Water Plants` is `water-plants`.
pub(super) fn name_of(written: &str) -> Result<String, SkillError> {
    let name = written.trim().to_lowercase().replace([' ', '.'], "-");
    let is_plain = name.starts_with(char::is_alphanumeric)
        && name.chars().all(|c| c.is_alphanumeric() || matches!(c, '-' | '_'))
        && name.chars().count() <= LONGEST_NAME
        && name.len() < 200;
    is_plain.then_some(name).ok_or_else(|| SkillError::Name(shown(written)))
}

pub(super) fn stem(file: &str) -> &str {
    file.rsplit_once('.').map_or(file, |(stem, _)| stem)
}

pub(super) fn header_of(file: &File) -> Result<Header, SkillError> {
    if file.bytes.len() > LONGEST_TEXT {
        return Err(SkillError::LongText);
    }
    let text = file.text().filter(|text| !text.contains('\u{fffd}') || str::from_utf8(&file.bytes).is_ok());
    Header::of_markdown(&text.ok_or(SkillError::NotText)?)
}

fn is_manifest(file: &File) -> bool {
    file.name().eq_ignore_ascii_case(MANIFEST)
}

impl Package {
    /// The skill among `found`. `wanted` picks one of several, or names the only one.
    pub fn pick(found: Files, wanted: Option<&str>) -> Result<Self, SkillError> {
        let wanted = wanted.filter(|name| !name.trim().is_empty()).map(name_of).transpose()?;
        let Files { origin, is_lone, mut files, links, .. } = found;
        if let Some(file) = files.pop_if(|_| is_lone) {
            return Self::of_lone(file, &origin, wanted);
        }
        let root = root_of(&files, wanted.as_deref())?;
        files.retain(|file| file.path.starts_with(&root));
        files.iter_mut().for_each(|file| drop(file.path.drain(..root.len())));
        let folder = root.trim_end_matches('/').rsplit('/').next().filter(|name| !name.is_empty()).unwrap_or(&origin);
        let link = links.iter().find_map(|link| link.strip_prefix(&root));
        let package = Self::new(String::new(), Form::Folder, files, link)?;
        let name = wanted.map_or_else(|| name_of(package.header.name.as_deref().unwrap_or(folder)), Ok)?;
        Ok(Self { name, ..package })
    }

    fn of_lone(mut file: File, origin: &str, wanted: Option<String>) -> Result<Self, SkillError> {
        let start = crate::text::decode(&file.bytes[..file.bytes.len().min(256)]).trim_start().to_lowercase();
        if start.starts_with("<!doctype html") || start.starts_with("<html") {
            return Err(SkillError::WebPage);
        }
        let (form, own) = if file.is_markdown() || start.starts_with("---") {
            (if is_manifest(&file) { Form::Folder } else { Form::Markdown }, header_of(&file)?.name)
        } else if file.interpreter().is_some() || file.is_binary_program() {
            (Form::Executable, None)
        } else {
            return Err(SkillError::NotASkill);
        };
        let fallback = if form == Form::Folder { origin } else { stem(&file.path) };
        let name = wanted.map_or_else(|| name_of(own.as_deref().unwrap_or(fallback)), Ok)?;
        file.path = match (form, file.ending()) {
            (Form::Folder, _) => MANIFEST.to_owned(),
            (Form::Markdown, _) => format!("{name}.md"),
            (Form::Executable, ending) if ending.is_empty() => name.clone(),
            (Form::Executable, ending) => format!("{name}.{ending}"),
        };
        file.is_executable = form == Form::Executable;
        Self::new(name, form, vec![file], None)
    }

    pub(super) fn new(name: String, form: Form, mut files: Vec<File>, link: Option<&str>) -> Result<Self, SkillError> {
        if let Some(link) = link {
            return Err(SkillError::Link(shown(link)));
        }
        let is_main = |file: &File| form != Form::Folder || file.path.eq_ignore_ascii_case(MANIFEST);
        files.sort_unstable_by(|a, b| (!is_main(a), &a.path).cmp(&(!is_main(b), &b.path)));
        if let Some(pair) = files.windows(2).find(|pair| pair[0].path == pair[1].path) {
            return Err(SkillError::Repeated(shown(&pair[0].path)));
        }
        let main = files.first().filter(|file| is_main(file)).ok_or(SkillError::NoManifest)?;
        let header = match form {
            Form::Executable => Header::of_program(&main.text().unwrap_or_default()),
            Form::Folder | Form::Markdown => header_of(main)?,
        };
        let mut digest = Context::new(&SHA256);
        for File { path, bytes, is_executable } in &files {
            // Files may have come over the command line's socket, already gathered.
            if plain_path(path)? != *path {
                return Err(SkillError::Path(shown(path)));
            }
            digest.update(format!("{path}\0{is_executable}\0{}\0", bytes.len()).as_bytes());
            digest.update(bytes);
        }
        Ok(Self { name, form, files, header, digest: hex::encode(digest.finish()) })
    }

    /// Its name in the skills folder, once installed.
    pub(super) fn entry(&self) -> &str {
        if self.form == Form::Folder { &self.name } else { &self.files[0].path }
    }

    /// Authors on other systems do not notice a wrong case, so that is forgiven.
    pub fn file(&self, path: &str) -> Result<&File, SkillError> {
        let path = plain_path(path)?;
        let exact = self.files.iter().find(|file| file.path == path);
        let alike = || self.files.iter().find(|file| file.path.eq_ignore_ascii_case(&path));
        exact.or_else(alike).ok_or_else(|| SkillError::NoFile(shown(&path)))
    }

    pub fn programs(&self) -> impl Iterator<Item = &File> {
        self.files.iter().filter(|file| file.interpreter().is_some() || file.is_binary_program())
    }
}

/// The folder of the wanted skill, empty or with a `/` at its end.
fn root_of(files: &[File], wanted: Option<&str>) -> Result<String, SkillError> {
    let manifests = files.iter().filter(|file| is_manifest(file));
    let all: Vec<&str> = manifests.map(|file| &file.path[..file.path.len() - MANIFEST.len()]).collect();
    // A manifest below another is one of that skill's files.
    let is_outermost = |root: &&str| !all.iter().any(|outer| outer != root && root.starts_with(outer));
    let roots: Vec<&str> = all.iter().copied().filter(is_outermost).collect();
    let name = |root: &str| root.trim_end_matches('/').rsplit('/').next().unwrap_or_default().to_owned();
    let chosen = roots.iter().find(|root| wanted.is_some() && name_of(&name(root)).ok().as_deref() == wanted);
    match (chosen, &roots[..]) {
        (Some(root), _) | (None, [root]) => Ok((*root).to_owned()),
        (None, []) => Err(SkillError::NoManifest),
        (None, _) => {
            let names: Vec<String> = roots.iter().map(|root| shown(&name(root))).collect();
            Err(SkillError::Several(crate::text::list(&names, 40)))
        }
    }
}
