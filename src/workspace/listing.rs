//! Lists and searches folders, within bounds and never through a link.

use std::collections::VecDeque;
use std::ffi::{OsStr, OsString};
use std::io::{BufRead, BufReader, Read};
use std::path::Path;

use encoding_rs::UTF_8;
use nix::fcntl::OFlag;
use nix::sys::stat::FileStat;

use super::checkpoint::is_cache;
use super::folder::{DEEPEST, Folder};
use super::read::as_text;
use super::{FileError, Kind, LastLink, Place};
use crate::text;

const MOST_FILES_SEARCHED: usize = 50_000;
const MOST_BYTES_SEARCHED: u64 = 256 << 20;
const LONGEST_LINE: u64 = 64 << 10;
const LINE_SHOWN: usize = 200;

#[derive(serde::Serialize)]
pub struct Entry {
    name: String,
    is_folder: bool,
    size: u64,
    modified: jiff::Timestamp,
}

/// Lines for a model, up to a size.
struct Lines {
    lines: Vec<String>,
    room: usize,
    /// Whether a bound was reached before the end.
    stopped: bool,
}

impl Lines {
    fn new(room: usize) -> Self {
        Self { lines: Vec::new(), room, stopped: false }
    }

    fn add(&mut self, line: String) {
        match self.room.checked_sub(line.len() + 1).filter(|_| !self.stopped) {
            Some(room) => {
                self.room = room;
                self.lines.push(line);
            }
            None => self.stopped = true,
        }
    }

    fn finish(mut self, when_empty: &str) -> String {
        if self.stopped {
            self.lines.push("[stopped here: there is more; try a smaller folder]".into());
        }
        if self.lines.is_empty() { when_empty.to_owned() } else { self.lines.join("\n") }
    }
}

fn shown(path: &Path) -> String {
    let name = text::visible_line(&path.to_string_lossy(), 4096);
    if path.to_str().is_some() { name } else { format!("{name} [name is not UTF-8: only a command can reach it]") }
}

/// Whether a walk goes into this folder when it was not asked for by name.
fn is_worth_entering(parent: &Folder, name: &OsStr) -> bool {
    name != ".git" && !is_cache(parent, name)
}

impl Place {
    /// The names directly in this folder.
    pub fn names(&self) -> Result<Vec<String>, FileError> {
        self.found.ok_or(FileError::Missing)?;
        Ok(self.folder.enter(&self.name)?.names()?.iter().map(|name| name.to_string_lossy().into_owned()).collect())
    }

    /// The first `most` things in this folder, folders first, and how many it holds.
    pub fn entries(&self, most: usize) -> Result<(Vec<Entry>, usize), FileError> {
        self.found.ok_or(FileError::Missing)?;
        let folder = self.folder.enter(&self.name)?;
        let names = folder.names()?;
        let entry = |name: &OsString| {
            let about = folder.about(name).ok()??;
            let (is_folder, size) = (Kind::of(&about) == Kind::Folder, about.st_size as u64);
            Some(Entry {
                name: name.to_string_lossy().into_owned(),
                is_folder,
                size,
                modified: crate::clock::from_seconds(about.st_mtime),
            })
        };
        let mut entries: Vec<Entry> = names.iter().take(most).filter_map(entry).collect();
        entries.sort_by_key(|entry| !entry.is_folder);
        Ok((entries, names.len()))
    }

    /// What is in this folder, in at most `room` bytes. Nearer levels are listed first, so a cut
    /// costs the deepest.
    pub fn list(&self, room: usize) -> Result<String, FileError> {
        let about = self.found.ok_or(FileError::Missing)?;
        if Kind::of(&about) != Kind::Folder {
            return Ok(describe(&self.folder, &self.name, self.path(), &about));
        }
        let mut lines = Lines::new(room);
        let mut ahead = VecDeque::new();
        list_level(&self.folder.enter(&self.name)?, self.path(), &mut lines, &mut ahead)?;
        while let Some(path) = ahead.pop_front().filter(|_| !lines.stopped) {
            let listed = self
                .other(&path, LastLink::Keep)
                .and_then(|place| list_level(&place.folder.enter(&place.name)?, place.path(), &mut lines, &mut ahead));
            if let Err(error) = listed {
                lines.add(format!("{}/ cannot be read: {error}", shown(Path::new(&path))));
            }
        }
        lines.lines.sort_unstable();
        Ok(lines.finish("(empty)"))
    }

    /// The lines that hold `wanted`, in any case, in this file or the files below this folder.
    pub fn search(&self, wanted: &str, room: usize) -> Result<String, FileError> {
        let mut search = Search { wanted: wanted.to_lowercase(), lines: Lines::new(room), files: 0, bytes: 0 };
        match self.kind().ok_or(FileError::Missing)? {
            Kind::Folder => search.folder(&self.folder.enter(&self.name)?, self.path())?,
            Kind::File => search.file(&self.folder, &self.name, self.path())?,
            other => return Err(FileError::Is(other)),
        }
        Ok(search.lines.finish("(no matches)"))
    }
}

fn list_level(folder: &Folder, path: &Path, lines: &mut Lines, ahead: &mut VecDeque<String>) -> Result<(), FileError> {
    for name in folder.names()? {
        let Some(about) = folder.about(&name)? else { continue };
        let path = path.join(&name);
        lines.add(describe(folder, &name, &path, &about));
        if lines.stopped {
            break;
        }
        if Kind::of(&about) == Kind::Folder && is_worth_entering(folder, &name) {
            ahead.extend(path.to_str().map(|path| format!("./{path}")));
        }
    }
    Ok(())
}

fn describe(folder: &Folder, name: &OsStr, path: &Path, about: &FileStat) -> String {
    match Kind::of(about) {
        Kind::File => format!("{} ({} bytes)", shown(path), about.st_size),
        Kind::Folder => format!("{}/", shown(path)),
        Kind::Link => format!("{} -> {}", shown(path), shown(Path::new(&folder.link_target(name).unwrap_or_default()))),
        Kind::Special => format!("{} (FIFO, socket or device)", shown(path)),
    }
}

struct Search {
    wanted: String,
    lines: Lines,
    files: usize,
    bytes: u64,
}

impl Search {
    fn folder(&mut self, folder: &Folder, path: &Path) -> Result<(), FileError> {
        if path.components().count() > DEEPEST {
            return Err(FileError::TooDeep);
        }
        for name in folder.names()? {
            self.files += 1;
            self.lines.stopped |= self.files > MOST_FILES_SEARCHED;
            if self.lines.stopped {
                break;
            }
            let path = path.join(&name);
            let searched = match folder.about(&name)?.as_ref().map(Kind::of) {
                Some(Kind::File) => self.file(folder, &name, &path),
                Some(Kind::Folder) if is_worth_entering(folder, &name) => self.folder(&folder.enter(&name)?, &path),
                _ => Ok(()),
            };
            match searched {
                Ok(()) | Err(FileError::Binary(_)) => {}
                Err(error) => self.lines.add(format!("{} cannot be read: {error}", shown(&path))),
            }
        }
        Ok(())
    }

    fn file(&mut self, folder: &Folder, name: &OsStr, path: &Path) -> Result<(), FileError> {
        let mut text = BufReader::new(as_text(folder.open(name, OFlag::O_RDONLY)?, UTF_8)?);
        let (mut piece, mut number) = (Vec::new(), 1);
        while !self.lines.stopped {
            let length = text.by_ref().take(LONGEST_LINE).read_until(b'\n', &mut piece)?;
            if length == 0 {
                break;
            }
            self.bytes += length as u64;
            self.lines.stopped |= self.bytes > MOST_BYTES_SEARCHED;
            let line = String::from_utf8_lossy(&piece);
            let lower = line.to_lowercase();
            if let Some(at) = lower.find(&self.wanted) {
                let from = line.floor_char_boundary(at.saturating_sub(LINE_SHOWN / 2));
                self.lines.add(format!("{}:{number}: {}", shown(path), text::clip(line[from..].trim(), LINE_SHOWN)));
            }
            // A long line is read in pieces that overlap, so that no match falls between two.
            let ends_line = piece.ends_with(b"\n");
            number += usize::from(ends_line);
            piece.drain(..piece.len().saturating_sub(if ends_line { 0 } else { self.wanted.len().saturating_sub(1) }));
        }
        Ok(())
    }
}
