//! Whole-file operations that survive a power cut.

use std::fs::{self, DirBuilder, File, OpenOptions};
use std::io::{self, Write};
use std::os::unix::fs::{DirBuilderExt, MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

/// The file's bytes, or `None` when there is no such file.
pub fn read_if_present(path: &Path) -> io::Result<Option<Vec<u8>>> {
    if_present(fs::read(path))
}

/// Turns "no such file" into `None`.
pub fn if_present<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        other => other.map(Some),
    }
}

/// Writes a private file so that a crash leaves either the old content or the new.
pub fn replace(path: &Path, bytes: &[u8]) -> io::Result<()> {
    let mut file = Staged::create(path)?;
    file.write_all(bytes)?;
    file.commit()
}

/// A private file that takes its name at [`Self::commit`], and is removed if dropped before.
pub struct Staged {
    file: File,
    path: PathBuf,
}

impl Staged {
    pub fn create(path: &Path) -> io::Result<Self> {
        let staged = path.with_added_extension("new");
        // What is there may be a link, or open to others.
        if_present(fs::remove_file(&staged))?;
        let file = OpenOptions::new().write(true).create_new(true).mode(0o600).open(staged)?;
        Ok(Self { file, path: path.to_owned() })
    }

    pub fn commit(self) -> io::Result<()> {
        self.file.sync_data()?;
        fs::rename(self.path.with_added_extension("new"), &self.path)?;
        sync_name(&self.path)
    }
}

impl Write for Staged {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.file.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Drop for Staged {
    fn drop(&mut self) {
        let staged = self.path.with_added_extension("new");
        let inode = |about: io::Result<fs::Metadata>| about.ok().map(|about| about.ino());
        if inode(staged.metadata()) == inode(self.file.metadata()) {
            let _ = fs::remove_file(staged);
        }
    }
}

/// What an ordinary user may still write on the drive that holds `path`.
pub fn free_bytes(path: &Path) -> io::Result<u64> {
    Ok(nix::sys::statvfs::statvfs(path).map(|disk| disk.blocks_available() * disk.fragment_size())?)
}

/// Makes a private folder and its parents, unless it is there.
pub fn make_folder(path: &Path) -> io::Result<()> {
    if path.is_dir() {
        return Ok(());
    }
    DirBuilder::new().recursive(true).mode(0o700).create(path)?;
    sync_name(path)
}

/// What is in `folder`, but for the `kept` that were modified last.
pub fn all_but_newest(folder: &Path, kept: usize) -> Vec<PathBuf> {
    let mut entries: Vec<_> = fs::read_dir(folder).into_iter().flatten().flatten().collect();
    entries.sort_by_cached_key(|entry| entry.metadata().and_then(|about| about.modified()).ok());
    entries.iter().rev().skip(kept).map(fs::DirEntry::path).collect()
}

/// Makes the creation, renaming or removal of `path` durable.
pub fn sync_name(path: &Path) -> io::Result<()> {
    File::open(path.parent().unwrap_or(path))?.sync_all()
}
