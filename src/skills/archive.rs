//! Unpacks zip, tar and gzipped tar into memory. The kind is told from the bytes, since a URL need not show it.

use std::io::Read;

use flate2::CrcReader;
use flate2::bufread::{DeflateDecoder, GzDecoder};
use rawzip::{CompressionMethod, ZipArchive};

use super::files::{Files, LARGEST};
use super::{SkillError, shown};

/// Says whether `bytes` are an archive.
pub fn unpack(bytes: &[u8], files: &mut Files) -> Result<bool, SkillError> {
    let unpacked = match bytes {
        [b'P', b'K', 3 | 5, 4 | 6, ..] => zip(bytes, files),
        [0x1f, 0x8b, ..] => tar(&mut GzDecoder::new(bytes), files),
        [0xfd, b'7', b'z', ..] | [0x28, 0xb5, 0x2f, 0xfd, ..] | [b'B', b'Z', b'h', ..] | [b'7', b'z', 0xbc, ..] => {
            Err(unreadable("xz, zstd, bzip2 or 7z"))
        }
        _ if bytes.get(257..262) == Some(b"ustar") => tar(&mut &bytes[..], files),
        _ => return Ok(false),
    };
    unpacked.map(|()| true).map_err(|error| if let SkillError::Io(error) = error { unreadable(error) } else { error })
}

fn unreadable(error: impl ToString) -> SkillError {
    SkillError::Archive(shown(&error.to_string()))
}

fn zip(bytes: &[u8], files: &mut Files) -> Result<(), SkillError> {
    let archive = ZipArchive::from_slice(bytes).map_err(unreadable)?;
    let mut entries = archive.entries();
    while let Some(entry) = entries.next_entry().map_err(unreadable)? {
        let (path, mode) = (String::from_utf8_lossy(entry.file_path().as_bytes()), entry.mode());
        if mode.is_symlink() {
            files.add_link(&path)?;
        } else if !path.ends_with(['/', '\\']) {
            let stored = archive.get_entry(entry.wayfinder()).map_err(unreadable)?;
            let content: Box<dyn Read> = match entry.compression_method() {
                _ if entry.flags().is_encrypted() => return Err(unreadable("encrypted")),
                CompressionMethod::STORE => Box::new(stored.data()),
                CompressionMethod::DEFLATE => Box::new(DeflateDecoder::new(stored.data())),
                _ => return Err(unreadable("not Deflate")),
            };
            // The crate's own check would bring a second CRC table with it.
            let mut content = CrcReader::new(content);
            files.add(&path, mode.permissions() & 0o100 != 0, &mut content)?;
            if content.crc().amount() > 0 && content.crc().sum() != entry.crc32() {
                return Err(unreadable("wrong checksum"));
            }
        }
    }
    Ok(())
}

fn tar(stream: &mut dyn Read, files: &mut Files) -> Result<(), SkillError> {
    // This also bounds what is passed over, and the long names that the reader holds in memory.
    let mut stream = stream.take(2 * LARGEST as u64);
    let read = tar_entries(&mut stream, files);
    if stream.limit() == 0 { Err(SkillError::TooLarge) } else { read }
}

fn tar_entries(stream: &mut dyn Read, files: &mut Files) -> Result<(), SkillError> {
    for entry in tar::Archive::new(stream).entries()? {
        let mut entry = entry?;
        let (path, kind) = (String::from_utf8_lossy(&entry.path_bytes()).into_owned(), entry.header().entry_type());
        if kind.is_file() {
            files.add(&path, entry.header().mode()? & 0o100 != 0, &mut entry)?;
        } else if !kind.is_dir() && !kind.is_pax_global_extensions() {
            files.add_link(&path)?;
        }
    }
    Ok(())
}
