//! Writes the archive of a home that is in use.
//!
//! Stores that change at any moment are copied first, with all writes held back, so the archive has them as a
//! power cut would have left them. The copy has no name and is never synced: it seldom reaches the card.

use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::fs::{self, File};
use std::io::{self, BufWriter, Read, Seek, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

use flate2::Compression;
use flate2::write::GzEncoder;
use jiff::Timestamp;
use nix::fcntl::OFlag;
use nix::sys::stat::FileStat;
use tar::{Builder, EntryType, Header};

use super::{BackupError, FORMAT, MANIFEST, Manifest, is_saved, keys};
use crate::config::Config;
use crate::secret::Secrets;
use crate::store::files::if_present;
use crate::store::{StoreError, pulse};
use crate::workspace::{BACKGROUND, DEEPEST, Folder, Kind};

/// They may be large, and are read as they are written out. The caller keeps the workspace still.
const STREAMED: [&str; 3] = ["workspace", "skills", "mcp"];

/// These conversations are many, and at rest.
const CLOSED: &str = "conversations/closed";
const INDEXED: &str = "conversations/indexed";
const IN_USE: [&str; 2] = ["conversations/open", "conversations/waiting"];

const PIECE: usize = 64 << 10;

#[derive(Default)]
pub struct Written {
    /// How many files and folders could not be read, and the first few.
    pub skipped: usize,
    pub skipped_names: Vec<String>,
}

struct Archive<'a, W: Write> {
    tar: Builder<W>,
    written: &'a mut Written,
}

/// `in_use` names further keys that the home needs.
pub fn write(
    home: &Path,
    secrets: &Secrets,
    in_use: BTreeSet<String>,
    made: Timestamp,
    out: impl Write,
) -> Result<Written, BackupError> {
    let config = Config::last_usable(home).map_err(StoreError::at(home))?;
    let (config, mut keys) = keys::without_keys(&config, secrets).map_err(io::Error::other)?;
    keys.extend(in_use.into_iter().chain(secrets.saved_names()).filter(|name| name != "AIBOX_TOKEN"));
    let manifest = serde_json::json!(Manifest { format: FORMAT, made, keys: keys.into_iter().collect() });

    let (mut written, names) = (Written::default(), saved_names(home)?);
    let (still, closed) = copy_stores(home, &names, &mut written).map_err(StoreError::at(home))?;
    let out = GzEncoder::new(BufWriter::with_capacity(PIECE, out), Compression::fast());
    let mut archive = Archive { tar: Builder::new(out), written: &mut written };
    archive.add_text(MANIFEST, &manifest.to_string(), made)?;
    archive.add_text("config.json", &config, made)?;
    io::copy(&mut { still }, archive.tar.get_mut())?;
    for (shelf, id) in closed {
        archive.add_conversation(home, shelf, &id)?;
    }
    for name in names.iter().filter(|name| is_streamed(name)) {
        archive.add_from_home(home, name)?;
    }
    archive.tar.into_inner()?.finish()?.flush()?;
    Ok(written)
}

fn is_streamed(path: &Path) -> bool {
    STREAMED.iter().any(|streamed| path.starts_with(streamed))
}

/// Background commands' output, and what MCP servers download to start.
fn is_passing(path: &Path) -> bool {
    let is_cache = path.starts_with("mcp") && (path.ends_with(".cache") || path.ends_with(".npm"));
    is_cache || path == Path::new("workspace").join(BACKGROUND)
}

fn names_in(folder: &Path) -> io::Result<Vec<PathBuf>> {
    if_present(fs::read_dir(folder))?.into_iter().flatten().map(|entry| Ok(entry?.file_name().into())).collect()
}

fn saved_names(home: &Path) -> io::Result<Vec<PathBuf>> {
    // An editor's copy of the config would still have its token.
    let is_wanted = |name: &PathBuf| is_saved(name.as_os_str()) && !name.to_string_lossy().contains("config.json");
    Ok(names_in(home)?.into_iter().filter(is_wanted).collect())
}

type Shelved = (&'static str, PathBuf);

/// Gives tar entries without the archive's end, and the conversations that they leave out.
fn copy_stores(home: &Path, names: &[PathBuf], written: &mut Written) -> io::Result<(impl Read + use<>, Vec<Shelved>)> {
    let path = home.join("backup.new");
    let copy = File::options().read(true).write(true).create(true).truncate(true).mode(0o600).open(&path)?;
    fs::remove_file(path)?;
    let mut archive = Archive { tar: Builder::new(BufWriter::with_capacity(PIECE, &copy)), written };
    let mut closed = Vec::new();
    {
        let _still = pulse::hold_writes();
        let whole =
            names.iter().map(PathBuf::as_path).filter(|name| !is_streamed(name) && *name != Path::new("conversations"));
        whole.chain(IN_USE.map(Path::new)).try_for_each(|name| archive.add_from_home(home, name))?;
        // In this order, one that is indexed meanwhile is listed twice rather than never.
        for shelf in [CLOSED, INDEXED] {
            closed.extend(names_in(&home.join(shelf))?.into_iter().map(|id| (shelf, id)));
        }
    }
    closed.sort_by(|a, b| a.1.cmp(&b.1));
    closed.dedup_by(|a, b| a.1 == b.1);
    let length = archive.tar.get_mut().stream_position()?;
    drop(archive);
    (&copy).rewind()?;
    Ok((copy.take(length), closed))
}

fn header(kind: EntryType, size: u64, mode: u32, modified: i64) -> Header {
    let mut header = Header::new_gnu();
    header.set_entry_type(kind);
    header.set_size(size);
    header.set_mode(mode & 0o777);
    header.set_mtime(modified.max(0) as u64);
    header.set_uid(0);
    header.set_gid(0);
    header
}

impl<W: Write> Archive<'_, W> {
    fn add_text(&mut self, name: &str, text: &str, made: Timestamp) -> io::Result<()> {
        let mut header = header(EntryType::Regular, text.len() as u64, 0o600, made.as_second());
        self.tar.append_data(&mut header, name, text.as_bytes())
    }

    /// One that has been taken up again since the stores were copied is saved as it is now.
    fn add_conversation(&mut self, home: &Path, shelf: &str, id: &Path) -> io::Result<()> {
        // Twice round, since it can move while it is being looked for.
        for place in [shelf, IN_USE[0], IN_USE[1], CLOSED, INDEXED].repeat(2) {
            if let Some(file) = if_present(File::open(home.join(place).join(id)))? {
                let shelf = if place == INDEXED { shelf } else { place };
                return self.add_file(file, &Path::new(shelf).join(id));
            }
        }
        Ok(())
    }

    /// A link that the owner put directly in the home is followed. No other is.
    fn add_from_home(&mut self, home: &Path, name: &Path) -> io::Result<()> {
        let Some(real) = if_present(home.join(name).canonicalize())? else { return Ok(()) };
        let Some((parent, own)) = real.parent().zip(real.file_name()) else { return Ok(()) };
        self.add(&Folder::at(parent)?, own, name)
    }

    fn add(&mut self, folder: &Folder, name: &OsStr, path: &Path) -> io::Result<()> {
        let about = match folder.about(name) {
            Ok(Some(about)) if !is_passing(path) => about,
            Ok(_) => return Ok(()),
            Err(error) => return self.skip(path, error),
        };
        match Kind::of(&about) {
            Kind::File => match folder.open(name, OFlag::O_RDONLY) {
                Ok(file) if !is_streamed(path) && keys::is_key_file(name.as_ref(), &file) => Ok(()),
                Ok(file) => self.add_file(file, path),
                Err(error) => self.skip(path, error),
            },
            Kind::Folder => self.add_folder(folder, name, &about, path),
            Kind::Link => {
                let mut header = header(EntryType::Symlink, 0, 0o777, about.st_mtime);
                let target = PathBuf::from(folder.link_target(name)?);
                // `append_link` would tidy a short target.
                match header.set_link_name_literal(target.as_os_str().as_encoded_bytes()) {
                    Ok(()) => self.tar.append_data(&mut header, path, io::empty()),
                    Err(_) => self.tar.append_link(&mut header, path, target),
                }
            }
            Kind::Special => Ok(()),
        }
    }

    fn add_folder(&mut self, parent: &Folder, name: &OsStr, about: &FileStat, path: &Path) -> io::Result<()> {
        // With the room that a restore's own folders take, no path passes the kernel's limit.
        if path.components().count() > DEEPEST || path.as_os_str().len() > 3000 {
            return self.skip(path, io::ErrorKind::InvalidFilename.into());
        }
        let (names, folder) = match parent.enter(name).and_then(|folder| Ok((folder.names()?, folder))) {
            Ok(opened) => opened,
            Err(error) => return self.skip(path, error),
        };
        // Its owner must be able to fill it, and later to remove it.
        let mut header = header(EntryType::Directory, 0, about.st_mode | 0o700, about.st_mtime);
        self.tar.append_data(&mut header, path, io::empty())?;
        names.iter().try_for_each(|name| self.add(&folder, name, &path.join(name)))
    }

    fn add_file(&mut self, file: File, path: &Path) -> io::Result<()> {
        let about = nix::sys::stat::fstat(&file)?;
        let size = about.st_size as u64;
        // The header has promised `size` bytes, whatever becomes of the file.
        let content = file.chain(io::repeat(0)).take(size);
        self.tar.append_data(&mut header(EntryType::Regular, size, about.st_mode, about.st_mtime), path, content)
    }

    /// A command can lock its own files, which must not stop every backup. A failing card must.
    fn skip(&mut self, path: &Path, error: io::Error) -> io::Result<()> {
        match error.kind() {
            io::ErrorKind::NotFound => {}
            io::ErrorKind::PermissionDenied | io::ErrorKind::InvalidFilename if is_streamed(path) => {
                self.written.skipped += 1;
                self.written.skipped_names.push(crate::text::visible_line(&path.to_string_lossy(), 100));
                self.written.skipped_names.truncate(5);
            }
            _ => return Err(io::Error::other(StoreError::at(path)(error))),
        }
        Ok(())
    }
}
