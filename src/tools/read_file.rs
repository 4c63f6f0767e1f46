use schemars::JsonSchema;
use serde::Deserialize;

use super::{Call, Context, Output, Outputs, Pending, Reach, Tool, ToolError, Work, look};
use crate::gate::Action;
use crate::say;
use crate::store::off_thread;
use crate::workspace::{LastLink, read_page};

/// Leaves room in a page for the remarks after it.
const REMARKS: usize = 300;

/// Read a text file in the workspace, a page at a time.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ReadFile {
    path: String,
    /// In bytes
    #[serde(default)]
    offset: u64,
    /// If not UTF-8
    encoding: Option<String>,
}

impl Tool for ReadFile {
    const NAME: &'static str = "read_file";
}

impl Call for ReadFile {
    fn reach(&self) -> Reach {
        Reach::reading(&self.path)
    }

    fn action<'a>(&'a self, _: &'a Context) -> Pending<'a, Action> {
        look(say!("Read {name}", name = self.path))
    }

    fn work<'a>(&'a self, context: &'a Context) -> Work<'a> {
        Work::run(async move {
            let gone = |_| ToolError::Refused(say!("that output is no longer kept; run the call again"));
            let (file, outside) = match Outputs::id(&self.path) {
                Some(id) => (context.kit.outputs.open(context.conversation, id).await.map_err(gone)?, false),
                None => {
                    let (file, path) = context
                        .at(&self.path, LastLink::Follow, |place| Ok((place.open()?, place.path().to_owned())))
                        .await?;
                    (file, context.kit.workspace.is_outside(vec![path]).await?)
                }
            };
            let (encoding, offset, most) = (self.encoding.clone(), self.offset, context.page - REMARKS);
            let page = off_thread(move || read_page(file, encoding.as_deref(), offset, most))
                .await
                .map_err(ToolError::at(&self.path))?;
            let remarks = [
                (page.file_size == 0).then(|| "the file is empty".to_owned()),
                page.text
                    .contains('\u{fffd}')
                    .then(|| "some bytes could not be decoded; try `encoding`, such as gbk or windows-1252".to_owned()),
                page.next.map(|next| format!("the file has {} bytes; go on with offset {next}", page.file_size)),
            ];
            Ok(remarks.into_iter().flatten().fold(Output { outside, ..Output::ok(page.text) }, Output::remark))
        })
    }
}
