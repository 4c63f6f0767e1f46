use schemars::JsonSchema;
use serde::Deserialize;

use super::{Call, Context, Output, Pending, Reach, Tool, Work, path_of};
use crate::gate::{Action, FileChange};
use crate::workspace::{LastLink, Written};

/// A larger file is not read for a card's diff.
const LARGEST_SHOWN: u64 = 1 << 20;

/// Create, replace or append to a file in the workspace, making its folders.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct WriteFile {
    path: String,
    content: String,
    #[serde(default)]
    append: bool,
}

impl Tool for WriteFile {
    const NAME: &'static str = "write_file";
}

pub fn report(path: &str, written: Written) -> Output {
    Output::ok(match written.old_size {
        Some(old) => format!("Wrote {path}: it had {old} bytes and now has {}.", written.new_size),
        None => format!("Created {path} with {} bytes.", written.new_size),
    })
}

impl Call for WriteFile {
    fn reach(&self) -> Reach {
        Reach::writing(&[&self.path], LastLink::Follow)
    }

    fn action<'a>(&'a self, context: &'a Context) -> Pending<'a, Action> {
        let (new, append) = (self.content.clone(), self.append);
        if self.path.ends_with('/') {
            return Box::pin(std::future::ready(Err(super::ToolError::Arguments(
                "path must name a file; its folders are made with it".into(),
            ))));
        }
        Box::pin(context.at(&self.path, LastLink::Follow, move |place| {
            place.check_writable()?;
            let old_size = place.size();
            let (kept, old) = match old_size {
                Some(size) if append => (size, Some(String::new())),
                Some(size) => (0, (size <= LARGEST_SHOWN).then(|| place.read_exactly().ok()).flatten()),
                None => (0, Some(String::new())),
            };
            Ok(Action::Write(FileChange {
                path: path_of(&place),
                old_size,
                new_size: kept + new.len() as u64,
                old,
                new,
            }))
        }))
    }

    fn work<'a>(&'a self, context: &'a Context) -> Work<'a> {
        Work::run(async move {
            let (content, append) = (self.content.clone().into_bytes(), self.append);
            let written = context.at(&self.path, LastLink::Follow, move |place| {
                if append { place.append(&content) } else { place.write(&content) }
            });
            Ok(report(&self.path, written.await?))
        })
    }
}
