//! A saved file as UTF-8 with plain line feeds, and the line that reading has reached.

use std::io::{BufReader, Bytes, Read, Seek};

use encoding_rs_io::DecodeReaderBytesBuilder;

use super::{ImportError, Problem};

/// Bounds what is held of one line or object. A memory at every limit, with every character escaped, fits.
pub const MOST_ROW_BYTES: usize = 384 << 10;

const SAMPLE_BYTES: usize = 4 << 10;

pub struct Source<'a> {
    bytes: Bytes<BufReader<Box<dyn Read + Send + 'a>>>,
    after_return: bool,
    /// The line of the next byte.
    pub line: usize,
}

impl<'a> Source<'a> {
    pub fn from_start(reader: &'a mut (impl Read + Seek + Send)) -> Result<Self, ImportError> {
        reader.rewind().map_err(|error| Problem::from(error).at(1))?;
        // Bad UTF-8 passes through, to be refused with its line instead of being imported as U+FFFD.
        let text: Box<dyn Read + Send> =
            Box::new(DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(reader));
        Ok(Self { bytes: BufReader::new(text).bytes(), after_return: false, line: 1 })
    }

    pub fn next_byte(&mut self) -> Result<Option<u8>, ImportError> {
        loop {
            let byte = self.bytes.next().transpose().map_err(|error| Problem::from(error).at(self.line))?;
            let after_return = std::mem::replace(&mut self.after_return, byte == Some(b'\r'));
            match byte {
                Some(0) => return Err(Problem::NotText.at(self.line)),
                Some(b'\n') if after_return => {}
                Some(b'\n' | b'\r') => {
                    self.line += 1;
                    return Ok(Some(b'\n'));
                }
                other => return Ok(other),
            }
        }
    }

    /// The rest of the line, without its end.
    pub fn next_line(&mut self) -> Result<Option<String>, ImportError> {
        let (line, mut bytes) = (self.line, Vec::new());
        loop {
            match self.next_byte()? {
                None if bytes.is_empty() => return Ok(None),
                None | Some(b'\n') => return String::from_utf8(bytes).map(Some).map_err(|_| Problem::NotText.at(line)),
                Some(_) if bytes.len() >= MOST_ROW_BYTES => return Err(Problem::TooLong.at(line)),
                Some(byte) => bytes.push(byte),
            }
        }
    }

    /// Enough of the start to tell the format by.
    pub fn sample(&mut self) -> Result<String, ImportError> {
        let bytes =
            std::iter::from_fn(|| self.next_byte().transpose()).take(SAMPLE_BYTES).collect::<Result<Vec<_>, _>>()?;
        Ok(String::from_utf8_lossy(&bytes).into_owned())
    }
}
