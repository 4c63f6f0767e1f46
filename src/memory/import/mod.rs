//! Reads a file of memories as drafts, a batch at a time. Touches no database.

mod dates;
mod fields;
mod json;
mod markdown;
mod source;

use std::io::{self, Read, Seek};
use std::path::Path;

use self::fields::{Importance, Scale};
use self::source::Source;
use super::{Draft, PAGE_BYTES, Refusal, json_bytes};

/// Lines at the top of a file that may be a title, before JSON starts.
const TITLE_LINES: usize = 5;

#[derive(Debug, thiserror::Error)]
#[error("line {line}: {problem}")]
pub struct ImportError {
    pub line: usize,
    pub problem: Problem,
}

#[derive(Debug, thiserror::Error)]
pub enum Problem {
    #[error("cannot read the file: {0}")]
    Io(#[from] io::Error),
    #[error("this is not UTF-8 text; save the file as UTF-8, or print a database with `sqlite3 -json`")]
    NotText,
    #[error("only JSON, JSON Lines and Markdown can be imported, not a spreadsheet")]
    Spreadsheet,
    #[error("expected a JSON object such as {{\"content\": \"…\"}}")]
    NotAnObject,
    #[error("this is not valid JSON: {0}")]
    Json(String),
    #[error("what starts here is never closed; is the file cut short?")]
    Unclosed,
    #[error("what starts here is too long for one memory")]
    TooLong,
    #[error("there is no \"content\", only: {0}")]
    NoContent(String),
    #[error("\"{0}\" is given twice")]
    Repeated(String),
    #[error("cannot read {value} as \"{field}\": {advice}")]
    Value { field: String, value: String, advice: &'static str },
    #[error(transparent)]
    Refused(#[from] Refusal),
}

impl Problem {
    fn at(self, line: usize) -> ImportError {
        ImportError { line, problem: self }
    }
}

/// A draft whose importance is still on the file's own scale.
#[derive(Default)]
struct Row {
    line: usize,
    draft: Draft,
    importance: Option<Importance>,
}

type Rows<'a> = Box<dyn Iterator<Item = Result<Row, ImportError>> + Send + 'a>;

#[derive(Clone, Copy)]
enum Format {
    Json,
    Markdown,
}

/// A file that has been read through once without a fault, so that a bad one imports nothing.
pub struct ImportFile<R> {
    reader: R,
    format: Format,
    scale: Scale,
    /// How many drafts it holds.
    pub count: usize,
}

impl<R: Read + Seek + Send> ImportFile<R> {
    /// The ending of `name` tells the format; failing that, the first lines do.
    pub fn check(mut reader: R, name: &Path) -> Result<Self, ImportError> {
        let format = match name.extension().map(|ending| ending.to_string_lossy().to_lowercase()).as_deref() {
            Some("json" | "jsonl" | "ndjson") => Format::Json,
            Some("md" | "markdown") => Format::Markdown,
            Some("csv" | "tsv" | "xls" | "xlsx" | "ods") => return Err(Problem::Spreadsheet.at(1)),
            _ => guess_format(Source::from_start(&mut reader)?)?,
        };
        let (mut scale, mut count) = (Scale::default(), 0);
        for row in rows(&mut reader, format)? {
            let row = row?;
            row.draft.check().map_err(|refusal| Problem::from(refusal).at(row.line))?;
            scale.observe(row.importance);
            count += 1;
        }
        Ok(Self { reader, format, scale, count })
    }

    /// The drafts, in batches whose JSON fits a frame.
    pub fn batches(&mut self) -> Result<impl Iterator<Item = Result<Vec<Draft>, ImportError>> + Send, ImportError> {
        let (mut rows, scale) = (rows(&mut self.reader, self.format)?, self.scale);
        Ok(std::iter::from_fn(move || next_batch(&mut rows, scale).transpose()))
    }
}

fn next_batch(rows: &mut Rows, scale: Scale) -> Result<Option<Vec<Draft>>, ImportError> {
    let (mut batch, mut bytes) = (Vec::new(), 0);
    while bytes < PAGE_BYTES
        && let Some(row) = rows.next().transpose()?
    {
        let draft = Draft { importance: row.importance.map(|importance| scale.apply(importance)), ..row.draft };
        bytes += json_bytes(&draft);
        batch.push(draft);
    }
    Ok(Some(batch).filter(|batch| !batch.is_empty()))
}

fn rows<'a>(reader: &'a mut (impl Read + Seek + Send), format: Format) -> Result<Rows<'a>, ImportError> {
    let source = Source::from_start(reader)?;
    Ok(match format {
        Format::Json => {
            let mut objects = json::Objects::new(source);
            Box::new(std::iter::from_fn(move || objects.next_row().transpose()))
        }
        Format::Markdown => {
            let mut notes = markdown::Notes::new(source);
            Box::new(std::iter::from_fn(move || notes.next_row().transpose()))
        }
    })
}

fn guess_format(mut source: Source) -> Result<Format, ImportError> {
    let start = source.sample()?;
    let lines = start.lines().map(str::trim).filter(|line| !line.is_empty()).take(TITLE_LINES + 1);
    // A Markdown link starts with a bracket too.
    let opens_json = |line: &str| {
        line.starts_with('{')
            || line
                .strip_prefix('[')
                .is_some_and(|rest| matches!(rest.trim_start().as_bytes(), [] | [b']'] | [b'{' | b'"', ..]))
    };
    Ok(if lines.take_while(|line| !line.starts_with("```")).any(opens_json) { Format::Json } else { Format::Markdown })
}
