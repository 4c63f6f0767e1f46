//! Reads text a page at a time.

use std::fs::File;
use std::io::{self, Read};
use std::os::unix::fs::FileExt;

use encoding_rs::{Encoding, UTF_8, UTF_16BE, UTF_16LE};
use encoding_rs_io::DecodeReaderBytesBuilder;

use super::FileError;

pub struct Page {
    pub text: String,
    /// Where the next page starts, if there is one.
    pub next: Option<u64>,
    pub file_size: u64,
}

/// `file` as UTF-8. A BOM outranks `encoding`; bytes that fit neither become U+FFFD.
pub(super) fn as_text(file: File, encoding: &'static Encoding) -> Result<impl Read, FileError> {
    let mut start = [0; 4096];
    let length = file.read_at(&mut start, 0)?;
    let has_zeros_by_design = encoding == UTF_16LE || encoding == UTF_16BE || Encoding::for_bom(&start).is_some();
    if start[..length].contains(&0) && !has_zeros_by_design {
        return Err(FileError::Binary(file.metadata()?.len()));
    }
    Ok(DecodeReaderBytesBuilder::new().encoding(Some(encoding)).bom_override(true).strip_bom(true).build(file))
}

/// At most `most` bytes of the text from byte `offset` on, ending with a line where it can.
pub fn read_page(file: File, encoding: Option<&str>, offset: u64, most: usize) -> Result<Page, FileError> {
    let named =
        |label: &str| Encoding::for_label(label.as_bytes()).ok_or_else(|| FileError::UnknownEncoding(label.into()));
    let file_size = file.metadata()?.len();
    let mut text = as_text(file, encoding.map_or(Ok(UTF_8), named)?)?;
    let end = io::copy(&mut text.by_ref().take(offset), &mut io::sink())?;
    let mut bytes = Vec::new();
    text.take(most as u64 + 1).read_to_end(&mut bytes)?;
    if bytes.is_empty() && offset > 0 {
        return Err(FileError::PastEnd { offset, end });
    }
    let mut next = None;
    if bytes.len() > most {
        let line_end =
            bytes[..most].iter().rposition(|&byte| byte == b'\n').map(|at| at + 1).filter(|&at| at > most / 2);
        let character_start = || bytes.iter().rposition(|byte| byte & 0xc0 != 0x80);
        bytes.truncate(line_end.or_else(character_start).unwrap_or(most));
        next = Some(offset + bytes.len() as u64);
    }
    Ok(Page { text: String::from_utf8_lossy(&bytes).into_owned(), next, file_size })
}
