//! Changes to files. Each is on the disk when it returns, and leaves the old file whole if it fails.

use std::fs::Permissions;
use std::io::{Read, Write};
use std::os::unix::fs::{PermissionsExt, fchown};

use nix::fcntl::OFlag;

use super::folder::DEEPEST;
use super::{FileError, Kind, Place};
use crate::text;

const LARGEST_EDITED_MIB: u64 = 8;

pub struct Written {
    pub old_size: Option<u64>,
    pub new_size: u64,
}

impl Place {
    /// Fails unless a regular file, or nothing, is here.
    pub fn check_writable(&self) -> Result<(), FileError> {
        self.kind().filter(|kind| *kind != Kind::File).map_or(Ok(()), |other| Err(FileError::Is(other)))
    }

    /// Fails unless something is here that can be moved or deleted.
    pub fn check_removable(&self) -> Result<Kind, FileError> {
        if self.path().as_os_str().is_empty() { Err(FileError::Root) } else { self.kind().ok_or(FileError::Missing) }
    }

    /// Replaces the file, keeping its mode and owner.
    pub fn write(mut self, content: &[u8]) -> Result<Written, FileError> {
        self.check_writable()?;
        self.make_parents()?;
        self.folder.replace(&self.name, |file| {
            file.write_all(content)?;
            if let Some(old) = &self.found {
                // Only root can give a file away; anyone else's new file is simply theirs.
                let _ = fchown(&*file, Some(old.st_uid), Some(old.st_gid));
            }
            file.set_permissions(Permissions::from_mode(self.found.map_or(0o644, |old| old.st_mode & 0o777)))?;
            file.sync_all()
        })?;
        self.folder.sync()?;
        Ok(Written { old_size: self.size(), new_size: content.len() as u64 })
    }

    pub fn append(self, content: &[u8]) -> Result<Written, FileError> {
        let Some(old_size) = self.size() else { return self.write(content) };
        let mut file = self.folder.open(&self.name, OFlag::O_WRONLY | OFlag::O_APPEND)?;
        file.write_all(content).and_then(|()| file.sync_data()).inspect_err(|_| drop(file.set_len(old_size)))?;
        Ok(Written { old_size: Some(old_size), new_size: old_size + content.len() as u64 })
    }

    /// The whole file, byte for byte, for editing.
    pub fn read_exactly(&self) -> Result<String, FileError> {
        if self.size().is_some_and(|size| size > LARGEST_EDITED_MIB << 20) {
            return Err(FileError::TooLarge(LARGEST_EDITED_MIB));
        }
        let mut bytes = Vec::new();
        self.open()?.read_to_end(&mut bytes)?;
        String::from_utf8(bytes).map_err(|_| FileError::NotUtf8)
    }

    /// Deletes a file, a link, or a folder with all in it.
    pub fn delete(self) -> Result<(), FileError> {
        match self.check_removable()? {
            Kind::Folder if self.folder.enter(&self.name)?.is_deeper_than(DEEPEST) => return Err(FileError::TooDeep),
            Kind::Folder => self.folder.remove_all(&self.name)?,
            other => self.folder.remove(&self.name, other)?,
        }
        Ok(self.folder.sync()?)
    }

    /// Never overwrites.
    pub fn move_to(self, mut to: Place) -> Result<(), FileError> {
        self.check_removable()?;
        if to.kind().is_some() {
            return Err(FileError::Exists);
        }
        if to.path().starts_with(self.path()) {
            return Err(FileError::IntoItself);
        }
        to.make_parents()?;
        self.folder.rename(&self.name, &to.folder, &to.name)?;
        Ok(to.folder.sync().and_then(|()| self.folder.sync())?)
    }

    /// Makes the folder `name` in this one, and removes the empty ones that are not in `keep`.
    pub fn renew_subfolder(mut self, name: &str, keep: &[String]) -> Result<(), FileError> {
        self.make_parents()?;
        let folder = self.folder.make(&self.name)?;
        for old in folder.names()?.iter().filter(|&old| !keep.iter().any(|kept| old == kept.as_str())) {
            // It fails for whatever is not an empty folder, as intended.
            let _ = folder.remove(old, Kind::Folder);
        }
        Ok(folder.make(name.as_ref()).map(drop)?)
    }

    fn make_parents(&mut self) -> Result<(), FileError> {
        for name in std::mem::take(&mut self.missing) {
            self.folder = self.folder.make(&name)?;
        }
        Ok(())
    }
}

/// `content` with its one `old` replaced by `new`. Models write bare line feeds, so in a CRLF file
/// those stand for CRLF.
pub fn edited(content: &str, old: &str, new: &str) -> Result<String, FileError> {
    if old.is_empty() {
        return Err(FileError::NoMatch(": it is empty"));
    }
    let crlf = |text: &str| text.replace("\r\n", "\n").replace('\n', "\r\n");
    let mostly_crlf = content.matches("\r\n").count() * 2 > content.matches('\n').count();
    let (old, new) = match content.contains(&crlf(old)) {
        true if mostly_crlf || old.contains('\n') => (crlf(old), crlf(new)),
        _ => (old.to_owned(), new.to_owned()),
    };
    match (content.find(&old), content.rfind(&old)) {
        (Some(first), Some(last)) if first == last => Ok(content.replacen(&old, &new, 1)),
        (Some(_), _) => {
            let line = |(at, _): (usize, &str)| (content[..at].matches('\n').count() + 1).to_string();
            let lines: Vec<String> = content.match_indices(&old).take(5).map(line).collect();
            Err(FileError::ManyMatches { count: content.matches(&old).count().max(2), lines: text::list(&lines, 5) })
        }
        (None, _) => {
            let squeezed = |text: &str| text.split_whitespace().collect::<String>();
            let is_near = squeezed(content).contains(&squeezed(&old));
            Err(FileError::NoMatch(if is_near {
                ", though it is with other spacing; copy it exactly"
            } else {
                "; read the file again"
            }))
        }
    }
}
