//! The audit log's files. Each record is sealed, with a secret key, to the one before it.
//!
//! A file is named after its first record's number. The newest seal is anchored in the database,
//! since a chain alone cannot show that its end is missing.

use std::fs;
use std::path::PathBuf;
use std::sync::Arc;

use aws_lc_rs::hmac;
use serde::{Deserialize, Serialize};

use super::{Entry, Kind};
use crate::phrase::Phrase;
use crate::say;
use crate::secret::random_hex;
use crate::store::database::{Database, Table};
use crate::store::journal::{Journal, Reader};
use crate::store::{StoreError, files};

const ANCHORS: Table = Table::new("audit");
const LARGEST_FILE: u64 = 10_000_000;
const FILES_KEPT: usize = 5;

type Seal = [u8; 32];

#[derive(Serialize, Deserialize)]
struct Link {
    entry: Entry,
    previous: Seal,
    seal: Seal,
}

/// The stretch of the chain that must be there.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
struct Span {
    first: u64,
    next: u64,
    seal: Seal,
}

#[derive(Debug, PartialEq, Serialize)]
#[serde(tag = "state", rename_all = "snake_case")]
pub enum Verdict {
    Intact { records: u64 },
    Broken { record: u64, problem: Phrase },
}

struct Writer {
    journal: Journal<Link>,
    key: hmac::Key,
    span: Span,
    anchored: Span,
}

pub struct Chain {
    folder: PathBuf,
    key: PathBuf,
    database: Arc<Database>,
    largest_file: u64,
    writer: Option<Writer>,
}

fn seal(key: &hmac::Key, previous: &Seal, entry: &Entry) -> Result<Seal, StoreError> {
    let mut seal = Seal::default();
    seal.copy_from_slice(hmac::sign(key, &postcard::to_stdvec(&(previous, entry))?).as_ref());
    Ok(seal)
}

impl Chain {
    pub fn new(folder: PathBuf, key: PathBuf, database: Arc<Database>) -> Self {
        Self { folder, key, database, largest_file: LARGEST_FILE, writer: None }
    }

    pub fn append(&mut self, mut entry: Entry) -> Result<(), StoreError> {
        let writer = self.writer.take().map_or_else(|| self.open(), Ok)?;
        let writer = self.writer.insert(writer);
        entry.number = writer.span.next;
        let (previous, is_decision) = (writer.span.seal, entry.kind == Kind::Decision);
        let seal = seal(&writer.key, &previous, &entry)?;
        writer.journal.append(&Link { entry, previous, seal })?;
        writer.span = Span { next: writer.span.next + 1, seal, ..writer.span };
        writer.journal.sync()?;
        if writer.journal.size() >= self.largest_file {
            self.rotate()
        } else if is_decision {
            self.anchor()
        } else {
            Ok(())
        }
    }

    pub fn anchor(&mut self) -> Result<(), StoreError> {
        if let Some(writer) = self.writer.as_mut().filter(|writer| writer.anchored != writer.span) {
            self.database.put(ANCHORS, "head", &writer.span)?;
            writer.anchored = writer.span;
        }
        Ok(())
    }

    fn open(&self) -> Result<Writer, StoreError> {
        let anchored = self.anchored()?;
        let mut span = anchored;
        let newest = self.files()?.last().copied().unwrap_or(span.next);
        // Going on from the anchor, where that is further, keeps a cut tail visible for good.
        let (journal, _) = Journal::open(&self.path(newest), |link: Link| {
            if link.entry.number >= span.next {
                span = Span { next: link.entry.number + 1, seal: link.seal, ..span };
            }
        })?;
        Ok(Writer { journal, key: self.key()?, span, anchored })
    }

    /// The anchor comes first, so that a crash at any point leaves a chain that verifies.
    fn rotate(&mut self) -> Result<(), StoreError> {
        let files = self.files()?;
        let (dropped, kept) = files.split_at(files.len().saturating_sub(FILES_KEPT - 1));
        if let Some((writer, &first)) = self.writer.as_mut().zip(kept.first()).filter(|_| !dropped.is_empty()) {
            writer.span.first = first;
        }
        self.anchor()?;
        if let Some(writer) = self.writer.take() {
            let (journal, _) = Journal::open(&self.path(writer.span.next), drop)?;
            self.writer = Some(Writer { journal, ..writer });
        }
        dropped
            .iter()
            .map(|&first| self.path(first))
            .try_for_each(|path| fs::remove_file(&path).map_err(StoreError::at(&path)))
    }

    pub fn each(&self, mut visit: impl FnMut(Entry)) -> Result<(), StoreError> {
        for first in self.files()? {
            Reader::<Link>::open(&self.path(first))?.try_for_each(|link| link.map(|link| visit(link.entry)))?;
        }
        Ok(())
    }

    pub fn verify(&mut self) -> Result<Verdict, StoreError> {
        let wanted = self.writer.as_ref().map_or_else(|| self.anchored(), |writer| Ok(writer.span))?;
        let key = self.key()?;
        let (mut next, mut last_seal) = (wanted.first, None);
        let broken = |record, problem| Ok(Verdict::Broken { record, problem });
        let files = self.files()?;
        // A crash during rotation can leave a file that was due to go.
        let from = files.iter().rposition(|&first| first <= wanted.first).unwrap_or(0);
        for &first in &files[from..] {
            for link in Reader::<Link>::open(&self.path(first))? {
                let Ok(link) = link else { return broken(next, say!("is unreadable")) };
                if link.entry.number != next {
                    return broken(next, say!("is missing, damaged or out of order"));
                }
                let is_anchored_otherwise = next + 1 == wanted.next && link.seal != wanted.seal;
                let follows = last_seal.is_none_or(|seal| seal == link.previous);
                if !follows || is_anchored_otherwise || seal(&key, &link.previous, &link.entry)? != link.seal {
                    return broken(next, say!("has been altered"));
                }
                (next, last_seal) = (next + 1, Some(link.seal));
            }
        }
        if next < wanted.next {
            broken(next, say!("is missing or damaged: the log ends too soon"))
        } else {
            Ok(Verdict::Intact { records: next - wanted.first })
        }
    }

    fn anchored(&self) -> Result<Span, StoreError> {
        Ok(self.database.values(ANCHORS)?.pop().unwrap_or_default())
    }

    fn key(&self) -> Result<hmac::Key, StoreError> {
        let make = || {
            let key = random_hex::<32>().into_bytes();
            files::replace(&self.key, &key).map(|()| key)
        };
        let key = files::read_if_present(&self.key)
            .and_then(|key| key.map_or_else(make, Ok))
            .map_err(StoreError::at(&self.key))?;
        Ok(hmac::Key::new(hmac::HMAC_SHA256, &key))
    }

    /// The first record's number of each file, in order.
    fn files(&self) -> Result<Vec<u64>, StoreError> {
        let entries = fs::read_dir(&self.folder).map_err(StoreError::at(&self.folder))?.flatten();
        let mut files: Vec<u64> =
            entries.filter_map(|entry| entry.file_name().to_str()?.strip_suffix(".log")?.parse().ok()).collect();
        files.sort_unstable();
        Ok(files)
    }

    fn path(&self, first: u64) -> PathBuf {
        self.folder.join(format!("{first:012}.log"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn chain(home: &tempfile::TempDir) -> Chain {
        let database = Arc::new(Database::new(home.path().join("db")));
        Chain { largest_file: 1000, ..Chain::new(home.path().to_owned(), home.path().join("key"), database) }
    }

    fn write(home: &tempfile::TempDir, count: usize) {
        let mut chain = chain(home);
        for _ in 0..count {
            let (person, conversation) = Default::default();
            chain
                .append(Entry { number: 0, at: 0, kind: Kind::Call, person, conversation, text: "x".repeat(40).into() })
                .unwrap();
        }
        chain.anchor().unwrap();
    }

    #[test]
    fn rotation_keeps_five_files_and_the_chain() {
        let home = tempfile::tempdir().unwrap();
        write(&home, 50);
        write(&home, 50);
        let mut chain = chain(&home);
        let files = chain.files().unwrap();
        assert_eq!(files.len(), 5);
        assert_eq!(chain.verify().unwrap(), Verdict::Intact { records: 100 - files[0] });
        fs::remove_file(chain.path(files[0])).unwrap();
        assert!(matches!(chain.verify().unwrap(), Verdict::Broken { record, .. } if record == files[0]));
    }

    #[test]
    fn an_edit_with_a_right_checksum_is_found() {
        let home = tempfile::tempdir().unwrap();
        write(&home, 4);
        let path = chain(&home).path(0);
        let mut links: Vec<Link> = Reader::open(&path).unwrap().map(Result::unwrap).collect();
        links[2].entry.text = "nothing happened".into();
        fs::remove_file(&path).unwrap();
        let mut journal = Journal::open(&path, drop).unwrap().0;
        links.iter().for_each(|link| journal.append(link).unwrap());
        assert_eq!(chain(&home).verify().unwrap(), Verdict::Broken { record: 2, problem: say!("has been altered") });
    }

    #[test]
    fn later_records_do_not_hide_a_cut_tail() {
        let home = tempfile::tempdir().unwrap();
        write(&home, 4);
        fs::File::options().write(true).open(chain(&home).path(0)).unwrap().set_len(300).unwrap();
        write(&home, 3);
        assert!(matches!(chain(&home).verify().unwrap(), Verdict::Broken { record: 2, .. }));
    }
}
