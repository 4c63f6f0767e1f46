//! The tools that change what every later conversation is told.

use schemars::JsonSchema;
use serde::Deserialize;

use super::{Call, Context, Output, Pending, Tool, ToolError, Work, memory};
use crate::gate::{Action, FileChange};
use crate::memory::Draft;
use crate::prompts::{IDENTITY, LARGEST_WRITTEN, SOUL, STATUS};
use crate::say;
use crate::store::off_thread;

const STATUS_HEADING: &str = "# Where the last conversation left off";

/// Replace your whole description of the user, which every conversation starts with.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct UpdateIdentity {
    content: String,
}

/// Replace your whole description of yourself, which every conversation starts with.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct UpdateSoul {
    content: String,
}

/// Save a summary of this conversation to memory, and start a new one after your reply.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct SaveMemoryAndEndConversation {
    #[serde(alias = "content")]
    summary: String,
    /// What is still open, for the next conversation
    #[serde(default)]
    status: String,
}

impl Tool for UpdateIdentity {
    const NAME: &'static str = "update_identity";
}

impl Tool for UpdateSoul {
    const NAME: &'static str = "update_soul";
}

impl Tool for SaveMemoryAndEndConversation {
    const NAME: &'static str = "save_memory_and_end_conversation";
}

async fn rewriting(context: &Context<'_>, name: &'static str, content: &str) -> Result<Action, ToolError> {
    if content.len() > LARGEST_WRITTEN {
        return Err(ToolError::Arguments(format!(
            "a prompt has at most {LARGEST_WRITTEN} bytes, and this has {}",
            content.len()
        )));
    }
    let prompts = context.kit.prompts.clone();
    let old = off_thread(move || prompts.read(name)).await?;
    let (old_size, new_size) = (Some(old.len() as u64), content.len() as u64);
    Ok(Action::Prompt(FileChange {
        path: name.to_owned(),
        old_size,
        new_size,
        old: Some(old),
        new: content.to_owned(),
    }))
}

fn rewrite<'a>(context: &'a Context, name: &'static str, content: &'a str) -> Work<'a> {
    Work::run(async move {
        context.kit.write_prompt(context.owner, name, content.to_owned(), context.cause).await?;
        Ok(Output::ok(format!("Wrote {name}. It holds from the next conversation on.")))
    })
}

impl Call for UpdateIdentity {
    fn action<'a>(&'a self, context: &'a Context) -> Pending<'a, Action> {
        Box::pin(rewriting(context, IDENTITY, &self.content))
    }

    fn work<'a>(&'a self, context: &'a Context) -> Work<'a> {
        rewrite(context, IDENTITY, &self.content)
    }
}

impl Call for UpdateSoul {
    fn action<'a>(&'a self, context: &'a Context) -> Pending<'a, Action> {
        Box::pin(rewriting(context, SOUL, &self.content))
    }

    fn work<'a>(&'a self, context: &'a Context) -> Work<'a> {
        rewrite(context, SOUL, &self.content)
    }
}

impl SaveMemoryAndEndConversation {
    fn status(&self) -> String {
        if self.status.trim().is_empty() {
            String::new()
        } else {
            format!("{STATUS_HEADING}\n{}\n", self.status.trim())
        }
    }
}

impl Call for SaveMemoryAndEndConversation {
    fn action<'a>(&'a self, context: &'a Context) -> Pending<'a, Action> {
        Box::pin(async move {
            let change = rewriting(context, STATUS, &self.status()).await?;
            // The status is read by every later conversation, so a stranger's words need a card to get in.
            if context.host.is_marked() && !self.status().is_empty() {
                return Ok(change);
            }
            Ok(Action::Record {
                phrase: say!("Save a summary and end the conversation"),
                details: format!("{}\n{}", self.summary, self.status()).trim_end().into(),
            })
        })
    }

    fn work<'a>(&'a self, context: &'a Context) -> Work<'a> {
        Work::run(async move {
            let saved = memory::save(
                context,
                Draft { content: self.summary.clone(), topic: "conversation".into(), ..Draft::default() },
            )
            .await?;
            let prompts = context.kit.prompts.clone();
            // An old status of ours is out of date now, but one that the owner wrote is theirs.
            if !self.status().is_empty() || off_thread(move || prompts.read(STATUS)).await?.starts_with(STATUS_HEADING)
            {
                context.kit.write_prompt(context.owner, STATUS, self.status(), context.cause).await?;
            }
            context.host.start_afresh();
            Ok(saved.remark("a new conversation starts after your reply"))
        })
    }
}
