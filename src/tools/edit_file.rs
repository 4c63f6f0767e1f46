use schemars::JsonSchema;
use serde::Deserialize;

use super::write_file::report;
use super::{Call, Context, Output, Pending, Reach, Tool, ToolError, Work, path_of};
use crate::gate::{Action, FileChange};
use crate::workspace::{FileError, LastLink, Place, edited};

/// Replace one exact, unique piece of text in a file.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct EditFile {
    path: String,
    old: String,
    new: String,
}

impl Tool for EditFile {
    const NAME: &'static str = "edit_file";
}

impl EditFile {
    /// Passes the file with its content before and after the edit to `work`.
    async fn with_edit<T: Send + 'static>(
        &self,
        context: &Context<'_>,
        work: fn(Place, String, String) -> Result<T, FileError>,
    ) -> Result<T, ToolError> {
        let (old, new) = (self.old.clone(), self.new.clone());
        let edit = move |place: Place| {
            let before = place.read_exactly()?;
            let after = edited(&before, &old, &new)?;
            work(place, before, after)
        };
        context.at(&self.path, LastLink::Follow, edit).await
    }

    async fn run(&self, context: &Context<'_>) -> Result<Output, ToolError> {
        Ok(report(&self.path, self.with_edit(context, |place, _, after| place.write(after.as_bytes())).await?))
    }
}

impl Call for EditFile {
    fn reach(&self) -> Reach {
        Reach::writing(&[&self.path], LastLink::Follow)
    }

    fn action<'a>(&'a self, context: &'a Context) -> Pending<'a, Action> {
        Box::pin(self.with_edit(context, |place, old, new| {
            let (path, old_size, new_size) = (path_of(&place), place.size(), new.len() as u64);
            Ok(Action::Write(FileChange { path, old_size, new_size, old: Some(old), new }))
        }))
    }

    fn work<'a>(&'a self, context: &'a Context) -> Work<'a> {
        Work::run(self.run(context))
    }
}
