//! Looks through a skill for signs of harm, and scores it. The sandbox is the protection; this is advice.

mod literal;
mod markdown;
mod python;
mod shell;
mod syntax;

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::{File, Package, Runner};
use crate::config::Edition;
use crate::store::off_thread;

/// The lowest score that is shown as clean, and the lowest that a card can approve.
pub const CLEAN: u8 = 80;
pub const ALLOWED: u8 = 50;

const MOST_OF_A_SIGN: usize = 5;
const LARGEST_PARSED: usize = 1 << 20;

/// Stored with postcard, as are [`Finding`] and [`Report`].
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Sign {
    RunsDownload,
    RunsDecoded,
    SendsCredentials,
    RemoteShell,
    SmuggledText,
    ReadsCredentials,
    PastedInstaller,
    HiddenText,
    BuiltCode,
    Key,
    EncodedBlob,
    /// Code that there is no parser for, or that did not parse.
    Unchecked,
    /// Python, on a box where python3 did not run.
    NoPython,
    /// Always the last.
    Comment,
}

impl Sign {
    /// What it takes off the score, once however often it is seen.
    fn weight(self) -> u8 {
        match self {
            Self::RunsDownload | Self::RunsDecoded | Self::SendsCredentials => 60,
            Self::RemoteShell | Self::SmuggledText => 60,
            Self::ReadsCredentials => 30,
            Self::PastedInstaller | Self::HiddenText | Self::BuiltCode | Self::Key | Self::EncodedBlob => 25,
            Self::Unchecked | Self::NoPython | Self::Comment => 0,
        }
    }
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Finding {
    pub sign: Sign,
    pub file: String,
    pub line: usize,
    /// The line itself, unless it holds a key.
    pub text: String,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Report {
    pub score: u8,
    /// The gravest first.
    pub findings: Vec<Finding>,
    /// How many more there were.
    pub more: usize,
}

/// Signs with their lines, in one file.
type Seen = Vec<(Sign, usize)>;

impl Report {
    /// `seen` has an entry for each of `files`.
    fn new(files: &[File], seen: Vec<Seen>) -> Self {
        let mut by_sign = vec![Vec::new(); Sign::Comment as usize + 1];
        for (file, seen) in seen.into_iter().enumerate() {
            seen.into_iter().for_each(|(sign, line)| by_sign[sign as usize].push((sign, file, line)));
        }
        let (mut report, mut ceiling) = (Self { score: 100, findings: Vec::new(), more: 0 }, 100);
        for mut places in by_sign {
            places.dedup();
            let Some(&(sign, ..)) = places.first() else { continue };
            // What was not looked at is not called clean.
            ceiling = if matches!(sign, Sign::Unchecked | Sign::NoPython) { CLEAN - 1 } else { ceiling };
            report.score = report.score.saturating_sub(sign.weight());
            report.more += places.len().saturating_sub(MOST_OF_A_SIGN);
            let shown = places.into_iter().take(MOST_OF_A_SIGN);
            report.findings.extend(shown.map(|(sign, file, line)| Finding::new(sign, &files[file], line)));
        }
        Self { score: report.score.min(ceiling), ..report }
    }

    /// Whether another scan would say the same.
    pub(super) fn is_final(&self) -> bool {
        self.findings.iter().all(|finding| finding.sign != Sign::NoPython)
    }
}

impl Finding {
    fn new(sign: Sign, file: &File, line: usize) -> Self {
        let text = file.text().filter(|_| !matches!(sign, Sign::Key | Sign::NoPython)).unwrap_or_default();
        let text = text.lines().nth(line.saturating_sub(1)).unwrap_or_default().trim();
        let text = if literal::holds_key(text) { "" } else { text };
        Self { sign, file: file.path.clone(), line, text: crate::text::visible_line(text, 120) }
    }
}

#[derive(PartialEq)]
enum Language {
    Prose,
    Shell,
    Python,
    OtherCode,
    Data,
}

fn language(file: &File) -> Language {
    let interpreter = file.interpreter();
    let mut programs = interpreter.iter().flatten().map(|word| word.rsplit('/').next().unwrap_or_default());
    match programs.find(|word| !matches!(*word, "env" | "busybox") && !word.starts_with('-')) {
        Some(program) if shell::is_shell(program) => Language::Shell,
        Some(program) if program.starts_with("python") || program == "uv" => Language::Python,
        Some(_) => Language::OtherCode,
        None if file.is_binary_program() || matches!(&*file.ending(), "ts" | "php" | "lua" | "pyc") => {
            Language::OtherCode
        }
        None if file.is_markdown() || file.ending() == "txt" => Language::Prose,
        None => Language::Data,
    }
}

/// Everything that needs no other process. With `runs_code` false, only what a model would read counts.
fn look_at(file: &File, runs_code: bool) -> Seen {
    let (language, mut seen) = (language(file), Seen::new());
    let text = (file.bytes.len() <= LARGEST_PARSED).then(|| file.text()).flatten();
    if let Some(text) = &text {
        literal::hidden_characters(text, &mut seen);
        seen.extend(text.lines().zip(1..).filter(|(line, _)| literal::holds_key(line)).map(|(_, at)| (Sign::Key, at)));
        // A `#!` line does not keep a model from reading the rest as instructions.
        if language == Language::Prose || file.is_markdown() {
            markdown::scan(text, &mut seen);
        }
    }
    match (language, text) {
        (Language::Prose, None) => seen.push((Sign::Unchecked, 1)),
        _ if !runs_code => {}
        (Language::Shell, Some(text)) => shell::scan(&text, 1, &mut seen),
        (Language::Shell | Language::Python, None) | (Language::OtherCode, _) => seen.push((Sign::Unchecked, 1)),
        _ => {}
    }
    seen
}

/// A first look, at a skill's main text alone.
pub fn main_file(file: &File) -> Report {
    Report::new(std::slice::from_ref(file), vec![look_at(file, false)])
}

pub(super) async fn whole(package: Arc<Package>, runner: Runner<'_>) -> Report {
    let runs_code = runner.edition == Edition::Full;
    let is_python = |file: &File| runs_code && language(file) == Language::Python && file.bytes.len() <= LARGEST_PARSED;
    let sources: Vec<usize> = (0..package.files.len()).filter(|&at| is_python(&package.files[at])).collect();
    let parsed = python::parse(sources.iter().map(|&at| &package.files[at].bytes[..]).collect(), runner).await;
    off_thread(move || {
        let mut seen: Vec<Seen> = package.files.iter().map(|file| look_at(file, runs_code)).collect();
        for (number, at) in sources.into_iter().enumerate() {
            match parsed.as_ref().and_then(|parsed| parsed.get(number)) {
                Some(facts) => python::judge(facts, &mut seen[at]),
                None => seen[at].push((Sign::NoPython, 1)),
            }
        }
        Report::new(&package.files, seen)
    })
    .await
}
