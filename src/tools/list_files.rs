use schemars::JsonSchema;
use serde::Deserialize;

use super::{Call, Context, Output, Pending, Reach, Tool, Work, look};
use crate::gate::Action;
use crate::say;
use crate::workspace::LastLink;

/// A listing longer than this is rarely what was wanted.
const LONGEST: usize = 8 << 10;

/// List a workspace folder and those below it, or search the files in it.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ListFiles {
    #[serde(default)]
    path: String,
    /// Text to find in the files
    #[serde(default)]
    contains: String,
}

impl Tool for ListFiles {
    const NAME: &'static str = "list_files";
}

impl Call for ListFiles {
    fn reach(&self) -> Reach {
        Reach::reading(&self.path)
    }

    fn action<'a>(&'a self, _: &'a Context) -> Pending<'a, Action> {
        let folder = if matches!(self.path.as_str(), "" | ".") { "the workspace" } else { &self.path };
        look(if self.contains.is_empty() { say!("List {folder}", folder) } else { say!("Search {folder}", folder) })
    }

    fn work<'a>(&'a self, context: &'a Context) -> Work<'a> {
        let (wanted, room) = (self.contains.clone(), LONGEST.min(context.page - 200));
        Work::run(async move {
            let tripwire = if wanted.is_empty() { None } else { context.kit.workspace.tripwire().await? };
            let look = move |place: crate::workspace::Place| {
                if wanted.is_empty() { place.list(room) } else { place.search(&wanted, room) }
            };
            let text = context.at(&self.path, LastLink::Follow, look).await?;
            Ok(Output { outside: tripwire.is_some_and(|tripwire| tripwire.is_tripped()), ..Output::ok(text) })
        })
    }
}
