use schemars::JsonSchema;
use serde::Deserialize;

use super::{Call, Context, Output, Pending, Reach, Tool, Work, path_of};
use crate::gate::Action;
use crate::workspace::{Kind, LastLink};

/// Delete a file, or a folder with everything in it.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct DeleteFile {
    path: String,
}

impl Tool for DeleteFile {
    const NAME: &'static str = "delete_file";
}

impl Call for DeleteFile {
    fn reach(&self) -> Reach {
        Reach::writing(&[&self.path], LastLink::Keep)
    }

    fn action<'a>(&'a self, context: &'a Context) -> Pending<'a, Action> {
        Box::pin(context.at(&self.path, LastLink::Keep, |place| {
            let slash = if place.check_removable()? == Kind::Folder { "/" } else { "" };
            Ok(Action::Delete { path: path_of(&place) + slash, size: place.size() })
        }))
    }

    fn work<'a>(&'a self, context: &'a Context) -> Work<'a> {
        Work::run(context.at(&self.path, LastLink::Keep, |place| {
            let done = Output::ok(format!("Deleted {}.", path_of(&place)));
            place.delete().map(|()| done)
        }))
    }
}
