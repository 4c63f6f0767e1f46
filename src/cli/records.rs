//! `aibox memo` and `aibox memory`.

use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use clap::{Args, Subcommand};
use serde::Serialize;
use serde_json::{Value, json};

use super::client::{self, Connection, Served};
use super::{CliError, terminal};
use crate::memory::ImportFile;
use crate::protocol::{Done, Request};
use crate::store::StoreError;
use crate::store::home::Home;
use crate::text;

/// Input that cannot be read twice, such as a pipe, is held in memory up to this size.
const LARGEST_PIPED: u64 = 64 << 20;

/// As JSON, these are the arguments of the `memo` tool.
#[derive(Subcommand, Serialize)]
#[serde(tag = "action", rename_all = "snake_case")]
pub enum MemoAction {
    /// Add a note, a reminder (--at), a job (--prompt) or a watcher (--command)
    Add {
        title: String,
        #[command(flatten)]
        #[serde(flatten)]
        fields: Fields,
    },
    /// List memos, soonest first
    List {
        /// Only those with these words
        title: Option<String>,
        #[arg(long = "tag", value_name = "TAG")]
        tags: Vec<String>,
    },
    /// Change a memo. The word `none` clears a field
    #[serde(rename = "update")]
    Edit {
        id: String,
        #[arg(long)]
        title: Option<String>,
        #[command(flatten)]
        #[serde(flatten)]
        fields: Fields,
    },
    /// End a memo, repeats included
    #[serde(rename = "complete")]
    Done { id: String },
    /// Delete a memo
    Delete { id: String },
    /// Stop a memo from firing
    Pause { id: String },
    /// Turn a paused or ended memo back on
    Resume { id: String },
    /// Fire a memo later; by default in ten minutes
    Snooze { id: String, at: Option<String> },
    /// Fire a memo now, beside its schedule
    Run { id: String },
    /// Show a memo's runs
    History { id: String },
}

#[derive(Args, Serialize)]
pub struct Fields {
    /// Such as `2027-03-28 14:30`, `+1h30m` or `tomorrow 9am`
    #[arg(long, value_name = "TIME", allow_hyphen_values = true)]
    at: Option<String>,
    /// daily, weekdays, weekly, monthly, yearly, `every 30m` or a cron line
    #[arg(long, value_name = "RULE")]
    repeat: Option<String>,
    /// When repeats end
    #[arg(long, value_name = "TIME")]
    until: Option<String>,
    #[arg(long)]
    details: Option<String>,
    #[arg(long = "tag", value_name = "TAG")]
    tags: Option<Vec<String>>,
    /// low, normal or high
    #[arg(long)]
    priority: Option<String>,
    /// What a job does, or a watcher when it speaks up
    #[arg(long)]
    prompt: Option<String>,
    /// What a watcher checks: a shell command, or a URL and an optional CSS selector
    #[arg(long)]
    command: Option<String>,
    /// Picks the value from the check's output
    #[arg(long)]
    regex: Option<String>,
    /// Picks the value from JSON output
    #[arg(long)]
    json_path: Option<String>,
    /// changes, `matches REGEX`, `above N` or `below N`
    #[arg(long)]
    condition: Option<String>,
    /// Grants it a host, folder, secret, tool or exact command line
    #[arg(long = "need", value_name = "NEED")]
    needs: Option<Vec<String>>,
    #[arg(long, num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    read_only: Option<bool>,
    #[arg(long, value_name = "SECONDS")]
    timeout: Option<u32>,
    #[arg(long, value_name = "PROFILE")]
    model: Option<String>,
    #[arg(long, num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    second_look: Option<bool>,
}

#[derive(Subcommand)]
pub enum MemoryAction {
    /// Read JSON Lines, a JSON array or Markdown notes; `-` is standard input
    Import { file: PathBuf },
    /// Print every memory as JSON Lines, or with --json as one array
    Export,
    /// The best matches first
    Search {
        #[arg(allow_hyphen_values = true)]
        query: String,
        #[arg(long, default_value_t = 10)]
        limit: usize,
    },
    /// Save one memory
    Save { content: String },
    /// Delete one memory
    Delete { id: String },
    /// Let a memory that was saved under outside content be recalled
    Confirm { id: String },
}

pub fn memory(home: Arc<Home>, action: MemoryAction, json: bool) -> Result<u8, CliError> {
    client::with_host(home, true, async |served| {
        let request = match action {
            MemoryAction::Import { file } => return Ok(terminal::show(&import_file(served, &file).await?, json)),
            MemoryAction::Export => return export(served, json).await,
            MemoryAction::Search { query, limit } => Request::SearchMemories { query, limit },
            MemoryAction::Save { content } => Request::Memory(json!({ "action": "save", "content": content })),
            MemoryAction::Delete { id } => Request::Memory(json!({ "action": "delete", "id": id })),
            MemoryAction::Confirm { id } => Request::Confirm { id },
        };
        Ok(terminal::show(&Connection::request(served, &request, json).await?, json))
    })
}

async fn import_file(served: &mut Served, path: &Path) -> Result<Done, CliError> {
    let file = File::open(if path == Path::new("-") { Path::new("/dev/stdin") } else { path })
        .map_err(StoreError::at(path))?;
    if file.metadata()?.is_file() {
        return import(served, ImportFile::check(file, path)?).await;
    }
    let mut bytes = Vec::new();
    if file.take(LARGEST_PIPED + 1).read_to_end(&mut bytes).map_err(StoreError::at(path))? as u64 > LARGEST_PIPED {
        return Ok(Done::failed("piped input has at most 64 MiB; import a file instead"));
    }
    import(served, ImportFile::check(io::Cursor::new(bytes), path)?).await
}

async fn import(served: &mut Served, mut file: ImportFile<impl Read + io::Seek + Send>) -> Result<Done, CliError> {
    let (mut added, mut duplicates) = (0, 0);
    for batch in file.batches()? {
        let done = Connection::request(served, &Request::ImportMemories(json!(batch?)), true).await?;
        if done.status != 0 {
            return Ok(Done::failed(format!(
                "{} ({added} were imported before that; importing again adds only the rest)",
                done.remark
            )));
        }
        added += done.json["added"].as_u64().unwrap_or_default();
        duplicates += done.json["duplicates"].as_u64().unwrap_or_default();
    }
    let said = format!("Imported {}; {duplicates} more were already known.", text::count(added as usize, "new item"));
    Ok(Done::new(true, said, json!({ "added": added, "duplicates": duplicates })))
}

async fn export(served: &mut Served, as_array: bool) -> Result<u8, CliError> {
    let (mut next, mut separator) = (Some(0), "[\n");
    while let Some(from) = next {
        let done = Connection::request(served, &Request::ExportMemories { from }, true).await?;
        if done.status != 0 {
            return Ok(terminal::show(&done, false));
        }
        let line = |memory: &Value| {
            if as_array {
                format!("{}{memory}", std::mem::replace(&mut separator, ",\n"))
            } else {
                format!("{memory}\n")
            }
        };
        terminal::relay(&done.json["memories"].as_array().into_iter().flatten().map(line).collect::<String>(), false);
        next = done.json["next"].as_u64().map(|next| next as u32);
    }
    if as_array {
        terminal::print(if separator == "[\n" { "[]" } else { "\n]" });
    }
    Ok(0)
}
