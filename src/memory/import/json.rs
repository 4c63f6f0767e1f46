//! Cuts JSON Lines or a JSON array into its objects, holding one at a time.

use super::source::{MOST_ROW_BYTES, Source};
use super::{ImportError, Problem, Row, TITLE_LINES, fields};

pub struct Objects<'a> {
    source: Source<'a>,
    /// The line on which the open array began.
    array: Option<usize>,
    has_begun: bool,
    titles: usize,
}

impl<'a> Objects<'a> {
    pub fn new(source: Source<'a>) -> Self {
        Self { source, array: None, has_begun: false, titles: 0 }
    }

    pub fn next_row(&mut self) -> Result<Option<Row>, ImportError> {
        while self.find_object()? {
            let line = self.source.line;
            let text = String::from_utf8(self.rest_of_object()?).map_err(|_| Problem::NotText.at(line))?;
            let object = serde_json::from_str(&text).map_err(|error| invalid(&error, line))?;
            if let Some(row) = fields::read(object).map_err(|problem| problem.at(line))? {
                return Ok(Some(Row { line, ..row }));
            }
        }
        Ok(None)
    }

    /// Reads up to and including the next opening brace; false at the end.
    fn find_object(&mut self) -> Result<bool, ImportError> {
        while let Some(byte) = self.source.next_byte()? {
            self.has_begun |= matches!(byte, b'{' | b'[');
            match byte {
                b'{' => return Ok(true),
                b'[' if self.array.is_none() => self.array = Some(self.source.line),
                b']' if self.array.is_some() => self.array = None,
                b' ' | b'\t' | b'\n' | b',' => {}
                _ => self.skip_title()?,
            }
        }
        match self.array {
            Some(line) => Err(Problem::Unclosed.at(line)),
            None if !self.has_begun && self.titles > 0 => Err(Problem::NotAnObject.at(1)),
            None => Ok(false),
        }
    }

    fn skip_title(&mut self) -> Result<(), ImportError> {
        let line = self.source.line;
        self.titles += 1;
        // With a brace it is more likely a damaged row, which must not be dropped in silence.
        if self.has_begun
            || self.titles > TITLE_LINES
            || self.source.next_line()?.is_some_and(|rest| rest.contains(['{', '}']))
        {
            return Err(Problem::NotAnObject.at(line));
        }
        Ok(())
    }

    fn rest_of_object(&mut self) -> Result<Vec<u8>, ImportError> {
        let (line, mut bytes) = (self.source.line, vec![b'{']);
        let (mut depth, mut in_string, mut is_escaped) = (1, false, false);
        while depth > 0 {
            if bytes.len() >= MOST_ROW_BYTES {
                return Err(Problem::TooLong.at(line));
            }
            let byte = self.source.next_byte()?.ok_or(Problem::Unclosed.at(line))?;
            bytes.push(byte);
            match byte {
                _ if is_escaped => is_escaped = false,
                b'\\' => is_escaped = in_string,
                b'"' => in_string = !in_string,
                // No string may span lines, so the parser will name the fault.
                b'\n' if in_string => break,
                b'{' if !in_string => depth += 1,
                b'}' if !in_string => depth -= 1,
                _ => {}
            }
        }
        Ok(bytes)
    }
}

/// The parser counts lines from the start of the object; people count from the start of the file.
fn invalid(error: &serde_json::Error, first_line: usize) -> ImportError {
    let message = error.to_string();
    let cause = message.rsplit_once(" at line ").map_or(message.as_str(), |(cause, _)| cause);
    let lines_in = error.line().saturating_sub(if error.column() == 0 { 2 } else { 1 });
    Problem::Json(cause.to_owned()).at(first_line + lines_in)
}
