use schemars::JsonSchema;
use serde::Deserialize;

use super::{Call, Context, Output, Pending, Reach, Tool, ToolError, Work, path_of};
use crate::gate::Action;
use crate::store::off_thread;
use crate::workspace::{FileError, LastLink, Place};

/// Move or rename a file or folder. `to` is its whole new path, which must be free.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct MoveFile {
    from: String,
    to: String,
}

impl Tool for MoveFile {
    const NAME: &'static str = "move_file";
}

impl MoveFile {
    async fn places(&self, context: &Context<'_>) -> Result<(Place, Place), ToolError> {
        let from = context.at(&self.from, LastLink::Keep, |place| place.check_removable().map(|_| place)).await?;
        let free = |place: Place| if place.kind().is_some() { Err(FileError::Exists) } else { Ok(place) };
        Ok((from, context.at(&self.to, LastLink::Keep, free).await?))
    }
}

impl Call for MoveFile {
    fn reach(&self) -> Reach {
        Reach { only_moves: true, ..Reach::writing(&[&self.from, &self.to], LastLink::Keep) }
    }

    fn action<'a>(&'a self, context: &'a Context) -> Pending<'a, Action> {
        Box::pin(async move {
            let (from, to) = self.places(context).await?;
            Ok(Action::Move { from: path_of(&from), to: path_of(&to) })
        })
    }

    fn work<'a>(&'a self, context: &'a Context) -> Work<'a> {
        Work::run(async move {
            let (from, to) = self.places(context).await?;
            off_thread(move || from.move_to(to)).await.map_err(ToolError::at(&self.from))?;
            Ok(Output::ok(format!("Moved {} to {}.", self.from, self.to)))
        })
    }
}
