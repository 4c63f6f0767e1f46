//! Keeps the latest results that were too long to show, so that a model can page through them.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use crate::secret::random_hex;
use crate::store::{files, off_thread};

const KEPT: usize = 16;
const PREFIX: &str = "output:";

pub struct Outputs {
    pub folder: PathBuf,
}

impl Outputs {
    /// `text` if it fits in `page` bytes; else its two ends and how to read the rest.
    pub async fn shorten(&self, conversation: &str, text: String, page: usize) -> String {
        if text.len() <= page {
            return text;
        }
        let room = page.saturating_sub(120);
        let (head, tail) = (text.floor_char_boundary(room / 3 * 2), text.ceil_char_boundary(text.len() - room / 3));
        let (start, end) = (text[..head].to_owned(), text[tail..].to_owned());
        let (folder, id) = (self.folder.clone(), random_hex::<4>());
        let path = folder.join(format!("{conversation}-{id}"));
        // It is not synced: after a power cut the command can be run again.
        let way = match off_thread(move || make_room(&folder).and_then(|()| fs::write(path, text))).await {
            Ok(()) => format!("read_file path \"{PREFIX}{id}\" offset {head} has them"),
            Err(error) => format!("they could not be kept: {error}"),
        };
        format!("{start}\n[… {} bytes not shown; {way} …]\n{end}", tail - head)
    }

    /// The kept output that `path` names, if it has that form.
    pub fn id(path: &str) -> Option<&str> {
        path.strip_prefix(PREFIX).filter(|id| id.len() == 8 && id.chars().all(|c| c.is_ascii_hexdigit()))
    }

    /// Only the conversation that made an output can read it.
    pub async fn open(&self, conversation: &str, id: &str) -> io::Result<File> {
        let path = self.folder.join(format!("{conversation}-{id}"));
        off_thread(move || File::open(path)).await
    }

    pub async fn forget(&self, conversation: &str) -> io::Result<()> {
        let (folder, start) = (self.folder.clone(), format!("{conversation}-"));
        let is_its = move |entry: &fs::DirEntry| entry.file_name().to_string_lossy().starts_with(&start);
        off_thread(move || entries(&folder).filter(is_its).try_for_each(|entry| fs::remove_file(entry.path()))).await
    }
}

fn entries(folder: &Path) -> impl Iterator<Item = fs::DirEntry> + use<> {
    fs::read_dir(folder).into_iter().flatten().flatten()
}

fn make_room(folder: &Path) -> io::Result<()> {
    files::make_folder(folder)?;
    files::all_but_newest(folder, KEPT - 1)
        .iter()
        .try_for_each(|path| files::if_present(fs::remove_file(path)).map(drop))
}
