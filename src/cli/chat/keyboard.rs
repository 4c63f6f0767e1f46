//! The line editor, with its history and the completion of commands.

use std::io;
use std::path::PathBuf;

use rustyline::completion::Completer;
use rustyline::error::ReadlineError;
use rustyline::history::FileHistory;
use rustyline::{CompletionType, Context, Editor, ExternalPrinter, Helper};

const HISTORY_KEPT: usize = 500;

struct Commands(Vec<String>);

impl Completer for Commands {
    type Candidate = String;

    fn complete(&self, line: &str, at: usize, _: &Context) -> rustyline::Result<(usize, Vec<String>)> {
        Ok((0, self.0.iter().filter(|name| at > 0 && name.starts_with(&line[..at])).cloned().collect()))
    }
}

impl rustyline::hint::Hinter for Commands {
    type Hint = String;
}
impl rustyline::highlight::Highlighter for Commands {}
impl rustyline::validate::Validator for Commands {}
impl Helper for Commands {}

pub enum Typed {
    Line(String),
    CtrlC,
    End,
}

pub struct Keyboard {
    editor: Editor<Commands, FileHistory>,
    history: PathBuf,
}

impl Keyboard {
    pub fn new(commands: Vec<String>, history: PathBuf) -> io::Result<Self> {
        let config = rustyline::Config::builder().max_history_size(HISTORY_KEPT).map_err(io::Error::other)?;
        let mut editor =
            Editor::with_config(config.completion_type(CompletionType::List).build()).map_err(io::Error::other)?;
        editor.set_helper(Some(Commands(commands)));
        // There is none the first time.
        let _ = editor.load_history(&history);
        Ok(Self { editor, history })
    }

    /// Writes above the prompt while one is showing.
    pub fn printer(&mut self) -> io::Result<impl ExternalPrinter + use<>> {
        self.editor.create_external_printer().map_err(io::Error::other)
    }

    pub fn size(&mut self) -> (usize, usize) {
        self.editor.dimensions().map_or((80, 24), |(columns, rows)| (columns.into(), rows.into()))
    }

    /// `line` has had its secrets masked.
    pub fn remember(&mut self, line: &str) {
        // A chat works without a history.
        let _ = self.editor.add_history_entry(line).and_then(|_| self.editor.append_history(&self.history));
    }

    /// Blocks until a line ends.
    pub fn read(&mut self) -> Typed {
        match self.editor.readline("› ") {
            Ok(line) => Typed::Line(line),
            Err(ReadlineError::Interrupted) => Typed::CtrlC,
            Err(_) => Typed::End,
        }
    }
}
