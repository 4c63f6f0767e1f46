//! A bounded set of files in memory, so that what is scanned, approved and installed is the same bytes.

use std::ffi::OsStr;
use std::io::Read;
use std::os::unix::fs::PermissionsExt;

use nix::fcntl::OFlag;
use percent_encoding::percent_decode_str;
use serde::{Deserialize, Serialize};
use url::Url;

use super::{SkillError, archive, shown};
use crate::net::Fetched;
use crate::workspace::{Folder, Kind};

/// Of all the files together, unpacked.
pub const LARGEST: usize = 16 << 20;
const MOST_FILES: usize = 2000;
const DEEPEST: usize = 16;

/// What tools leave beside a skill. It is not scanned, pinned or installed.
const LITTER: [&str; 8] =
    [".git", ".venv", "node_modules", "__pycache__", "__MACOSX", ".DS_Store", "Thumbs.db", "desktop.ini"];

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct File {
    /// Plain names, with `/` between them.
    pub path: String,
    pub bytes: Vec<u8>,
    pub is_executable: bool,
}

impl File {
    pub fn name(&self) -> &str {
        self.path.rsplit('/').next().unwrap_or_default()
    }

    pub fn ending(&self) -> String {
        self.name().rsplit_once('.').map(|(_, ending)| ending.to_ascii_lowercase()).unwrap_or_default()
    }

    pub fn is_markdown(&self) -> bool {
        matches!(&*self.ending(), "md" | "markdown")
    }

    /// `None` if it is binary.
    pub fn text(&self) -> Option<String> {
        let is_text = encoding_rs::Encoding::for_bom(&self.bytes).is_some() || !self.bytes.contains(&0);
        let text = is_text.then(|| crate::text::decode(&self.bytes))?;
        Some(if text.contains('\n') { text.replace("\r\n", "\n") } else { text.replace('\r', "\n") })
    }

    /// The words after `#!`, read past any BOM and CR.
    pub fn shebang(&self) -> Option<Vec<String>> {
        let start = crate::text::decode(&self.bytes[..self.bytes.len().min(256)]);
        Some(start.lines().next()?.strip_prefix("#!")?.split_whitespace().map(str::to_owned).collect())
    }

    pub fn is_binary_program(&self) -> bool {
        self.bytes.starts_with(b"\x7fELF")
    }

    /// The program that runs it, with its options.
    pub fn interpreter(&self) -> Option<Vec<String>> {
        let by_ending = || match &*self.ending() {
            "sh" | "bash" => Some("bash"),
            "py" => Some("python3"),
            "js" | "mjs" | "cjs" => Some("node"),
            "pl" => Some("perl"),
            "rb" => Some("ruby"),
            _ => None,
        };
        self.shebang().filter(|words| !words.is_empty()).or_else(|| Some(vec![by_ending()?.to_owned()]))
    }
}

#[derive(Default, Serialize, Deserialize)]
pub struct Files {
    /// The name of the folder or archive that they came from.
    pub(super) origin: String,
    /// Whether they came as one file, in no folder or archive.
    pub(super) is_lone: bool,
    pub(super) files: Vec<File>,
    /// An archive may hold links beside the skill that is wanted, so they are refused only once that is known.
    pub(super) links: Vec<String>,
    size: usize,
    entries: usize,
}

impl Files {
    fn named(origin: &str) -> Self {
        Self { origin: origin.to_owned(), ..Self::default() }
    }

    /// Reads the folder, archive or file called `name`, following no link.
    pub fn read(parent: &Folder, name: &OsStr) -> Result<Self, SkillError> {
        let mut found = Self::read_as_it_is(parent, name)?;
        match found.files.pop_if(|_| found.is_lone) {
            Some(file) => Self::of_one(&file.path, &file.bytes),
            None => Ok(found),
        }
    }

    /// Like [`Self::read`], but an archive stays packed.
    pub(super) fn read_as_it_is(parent: &Folder, name: &OsStr) -> Result<Self, SkillError> {
        let mut files = Self::named(&name.to_string_lossy());
        match parent.kind(name)?.ok_or(std::io::Error::from(std::io::ErrorKind::NotFound))? {
            Kind::Folder => files.walk(&parent.enter(name)?, "")?,
            Kind::File => {
                files.is_lone = true;
                files.add_from(parent, name, &name.to_string_lossy())?;
            }
            Kind::Link | Kind::Special => return Err(SkillError::Link(shown(&files.origin))),
        }
        Ok(files)
    }

    /// One file, or what it holds if it is an archive.
    pub fn of_one(name: &str, mut bytes: &[u8]) -> Result<Self, SkillError> {
        let mut files = Self::named(name.split('.').next().unwrap_or_default());
        if !archive::unpack(bytes, &mut files)? {
            files.is_lone = true;
            files.add(name, false, &mut bytes)?;
        }
        Ok(files)
    }

    /// It is named after the address that was `asked` for, since a download is often sent on to a name that says nothing.
    pub fn of_download(asked: &Url, fetched: Fetched) -> Result<Self, SkillError> {
        if !(200..300).contains(&fetched.status) {
            return Err(SkillError::Status(fetched.status));
        }
        let path = percent_decode_str(asked.path()).decode_utf8_lossy();
        let mut names = path.rsplit('/').filter(|name| !name.is_empty());
        let mut files = Self::of_one(names.next().unwrap_or("skill"), &fetched.body)?;
        if files.is_lone {
            files.origin = names.next().unwrap_or("skill").to_owned();
        }
        Ok(files)
    }

    fn walk(&mut self, folder: &Folder, prefix: &str) -> Result<(), SkillError> {
        for name in folder.names()? {
            let path = format!("{prefix}{}", name.to_string_lossy());
            match folder.kind(&name)? {
                Some(Kind::File) => self.add_from(folder, &name, &path)?,
                Some(Kind::Folder) if self.admit(&path)?.is_some() => {
                    self.walk(&folder.enter(&name)?, &format!("{path}/"))?
                }
                Some(Kind::Link | Kind::Special) => self.add_link(&path)?,
                Some(Kind::Folder) | None => {}
            }
        }
        Ok(())
    }

    fn add_from(&mut self, folder: &Folder, name: &OsStr, path: &str) -> Result<(), SkillError> {
        let mut file = folder.open(name, OFlag::O_RDONLY)?;
        self.add(path, file.metadata()?.permissions().mode() & 0o100 != 0, &mut file)
    }

    pub fn add(&mut self, path: &str, is_executable: bool, content: &mut dyn Read) -> Result<(), SkillError> {
        let Some(path) = self.admit(path)? else { return Ok(()) };
        let mut bytes = Vec::new();
        self.size += content.take((LARGEST - self.size) as u64 + 1).read_to_end(&mut bytes)?;
        bytes.shrink_to_fit();
        self.files.push(File { path, bytes, is_executable });
        if self.size > LARGEST { Err(SkillError::TooLarge) } else { Ok(()) }
    }

    pub(super) fn add_link(&mut self, path: &str) -> Result<(), SkillError> {
        let path = self.admit(path)?;
        self.links.extend(path);
        Ok(())
    }

    /// Counts an entry and gives its plain path, or `None` for litter.
    fn admit(&mut self, path: &str) -> Result<Option<String>, SkillError> {
        let path = plain_path(path)?;
        if path.split('/').any(|name| LITTER.contains(&name) || name.starts_with("._")) {
            return Ok(None);
        }
        self.entries += 1;
        if self.entries > MOST_FILES || path.split('/').count() > DEEPEST {
            return Err(SkillError::TooLarge);
        }
        Ok(Some(path))
    }
}

/// Archives made on Windows may have backslashes.
pub(super) fn plain_path(path: &str) -> Result<String, SkillError> {
    let names: Vec<&str> = path.split(['/', '\\']).filter(|name| !matches!(*name, "" | ".")).collect();
    let is_plain = |name: &&str| *name != ".." && name.len() <= 255 && crate::text::visible_line(name, 255) == *name;
    match !path.starts_with(['/', '\\']) && !names.is_empty() && names.iter().all(is_plain) {
        true => Ok(names.join("/")),
        false => Err(SkillError::Path(shown(path))),
    }
}
