//! An append-only file of records.
//!
//! A frame is `0 COBS(format, number, postcard record, CRC-32) 0`. COBS leaves no zero inside a
//! frame, so after damage the reader finds the next record for certain, and no text inside a
//! record can pose as one. Preallocated space is zeros, and so reads as nothing.
//!
//! Records are numbered from 0. A gap in the numbers is damage; an unreadable frame that leaves no
//! gap was a torn write, which nobody was told had been stored. Nothing is ever written over.

use std::fs::{File, OpenOptions};
use std::io::{self, BufRead, BufReader};
use std::marker::PhantomData;
use std::os::unix::fs::{FileExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use nix::errno::Errno;
use nix::fcntl::{FallocateFlags, fallocate};
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::{StoreError, files, pulse};

const FORMAT: u8 = 1;

/// Writing into preallocated space costs a card about a third of what growing a file does.
const PREALLOCATE: u64 = 32 << 10;

/// The writing end of a journal of `R`.
pub struct Journal<R> {
    file: File,
    path: PathBuf,
    end: u64,
    allocated: u64,
    next: u64,
    /// Whether the file's name is known to be on disk.
    named: bool,
    records: PhantomData<fn(R)>,
}

impl<R: Serialize + DeserializeOwned> Journal<R> {
    /// Opens or creates the journal, passing each record to `replay`. Also returns how many
    /// records were lost to damage.
    pub fn open(path: &Path, mut replay: impl FnMut(R)) -> Result<(Self, u64), StoreError> {
        let _busy = pulse::busy();
        let mut options = OpenOptions::new();
        let file = options.read(true).write(true).create(true).mode(0o600).open(path).map_err(StoreError::at(path))?;
        let allocated = file.metadata().map_err(StoreError::at(path))?.len();
        let mut reader = Reader::new(file, path);
        for record in &mut reader {
            replay(record?);
        }
        let Reader { input, path, end, next, lost, .. } = reader;
        if lost > 0 {
            tracing::warn!("{} is damaged: {lost} of its records cannot be read", path.display());
        }
        let file = input.into_inner();
        Ok((Self { file, path, end, allocated, next, named: allocated > 0, records: PhantomData }, lost))
    }

    /// Adds a record, which outlives the process at once and a power cut after [`Self::sync`].
    pub fn append(&mut self, record: &R) -> Result<(), StoreError> {
        let _busy = pulse::busy();
        let mut body = postcard::to_stdvec(&(FORMAT, self.next, record))?;
        body.extend(crc32fast::hash(&body).to_le_bytes());
        let frame = cobs::encode_vec_including_sentinels(&body);
        let start = self.end;
        self.reserve(start + frame.len() as u64).map_err(StoreError::at(&self.path))?;
        self.file.write_all_at(&frame, start).map_err(StoreError::at(&self.path))?;
        self.end += frame.len() as u64;
        self.next += 1;
        Ok(())
    }

    /// Puts everything appended so far on the disk.
    pub fn sync(&mut self) -> Result<(), StoreError> {
        let _busy = pulse::busy();
        self.file.sync_data().map_err(StoreError::at(&self.path))?;
        if !self.named {
            files::sync_name(&self.path).map_err(StoreError::at(&self.path))?;
            self.named = true;
        }
        Ok(())
    }

    /// Appends and syncs.
    pub fn commit(&mut self, record: &R) -> Result<(), StoreError> {
        self.append(record)?;
        self.sync()
    }

    /// Gives the file another name, durably.
    pub fn rename(&mut self, to: &Path) -> Result<(), StoreError> {
        let _busy = pulse::busy();
        std::fs::rename(&self.path, to).map_err(StoreError::at(to))?;
        to.clone_into(&mut self.path);
        files::sync_name(to).map_err(StoreError::at(to))
    }

    /// The bytes in use.
    pub fn size(&self) -> u64 {
        self.end
    }

    fn reserve(&mut self, end: u64) -> io::Result<()> {
        if end <= self.allocated {
            return Ok(());
        }
        let wanted = end.next_multiple_of(PREALLOCATE);
        match fallocate(&self.file, FallocateFlags::empty(), self.allocated as i64, (wanted - self.allocated) as i64) {
            // Where a file system cannot preallocate, the write grows the file.
            Ok(()) | Err(Errno::EOPNOTSUPP) => self.allocated = wanted,
            Err(error) => return Err(error.into()),
        }
        Ok(())
    }
}

/// The readable records of a journal, in order, one in memory at a time.
pub struct Reader<R> {
    input: BufReader<File>,
    path: PathBuf,
    position: u64,
    end: u64,
    next: u64,
    lost: u64,
    records: PhantomData<fn() -> R>,
}

impl<R: DeserializeOwned> Reader<R> {
    pub fn open(path: &Path) -> Result<Self, StoreError> {
        Ok(Self::new(File::open(path).map_err(StoreError::at(path))?, path))
    }

    fn new(file: File, path: &Path) -> Self {
        let (input, path) = (BufReader::new(file), path.to_owned());
        Self { input, path, position: 0, end: 0, next: 0, lost: 0, records: PhantomData }
    }

    /// The next run of non-zero bytes.
    fn frame(&mut self) -> io::Result<Option<Vec<u8>>> {
        loop {
            let zeros = self.input.fill_buf()?.iter().take_while(|&&byte| byte == 0).count();
            if zeros == 0 {
                break;
            }
            self.input.consume(zeros);
            self.position += zeros as u64;
        }
        let mut frame = Vec::new();
        if self.input.read_until(0, &mut frame)? == 0 {
            return Ok(None);
        }
        self.position += frame.len() as u64;
        self.end = self.position;
        frame.pop_if(|byte| *byte == 0);
        Ok(Some(frame))
    }

    fn record(&mut self) -> Result<Option<R>, StoreError> {
        while let Some(mut frame) = self.frame().map_err(StoreError::at(&self.path))? {
            let Some(body) = checked(&mut frame) else { continue };
            // The checksum held, so this is what was written: by a version that we do not know.
            let Ok((FORMAT, number, record)) = postcard::from_bytes::<(u8, u64, R)>(body) else {
                return Err(StoreError::Newer(self.path.clone()));
            };
            self.lost += number.saturating_sub(self.next);
            self.next = number + 1;
            return Ok(Some(record));
        }
        Ok(None)
    }
}

impl<R: DeserializeOwned> Iterator for Reader<R> {
    type Item = Result<R, StoreError>;

    fn next(&mut self) -> Option<Self::Item> {
        self.record().transpose()
    }
}

/// The body of a frame whose checksum holds.
fn checked(frame: &mut [u8]) -> Option<&[u8]> {
    let length = cobs::decode_in_place(frame).ok()?;
    let (body, checksum) = frame[..length].split_last_chunk()?;
    (!body.is_empty() && crc32fast::hash(body).to_le_bytes() == *checksum).then_some(body)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(path: &Path) -> (Journal<String>, Vec<String>, u64) {
        let mut records = Vec::new();
        let (journal, lost) = Journal::open(path, |record| records.push(record)).unwrap();
        (journal, records, lost)
    }

    /// A journal of three records, and where each ends.
    fn sample(path: &Path) -> (Vec<u8>, [usize; 3]) {
        let mut journal = read(path).0;
        let ends = ["one", "t\0\0wo", "three"].map(|text| {
            journal.commit(&text.to_owned()).unwrap();
            journal.size() as usize
        });
        (std::fs::read(path).unwrap()[..ends[2] + 8].to_vec(), ends)
    }

    #[test]
    fn a_torn_tail_is_dropped_and_writing_goes_on() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("journal");
        let (whole, ends) = sample(&path);
        for cut in ends[1]..ends[2] - 1 {
            std::fs::write(&path, &whole[..cut]).unwrap();
            read(&path).0.append(&"four".to_owned()).unwrap();
            let (_, records, lost) = read(&path);
            assert_eq!((records, lost), (["one", "t\0\0wo", "four"].map(String::from).to_vec(), 0), "cut at {cut}");
        }
    }

    #[test]
    fn a_flipped_byte_costs_one_record_and_is_reported() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("journal");
        let (whole, ends) = sample(&path);
        for at in ends[0]..ends[1] {
            let mut bytes = whole.clone();
            bytes[at] ^= 0x55;
            std::fs::write(&path, bytes).unwrap();
            let (_, records, lost) = read(&path);
            assert_eq!((records, lost), (["one", "three"].map(String::from).to_vec(), 1), "byte {at}");
        }
    }

    #[test]
    fn a_record_of_an_unknown_kind_is_refused_not_skipped() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("journal");
        Journal::<u8>::open(&path, drop).unwrap().0.append(&7).unwrap();
        assert!(matches!(Journal::<Option<u8>>::open(&path, drop), Err(StoreError::Newer(_))));
    }
}
