use schemars::JsonSchema;
use serde::Deserialize;

use super::{Call, Context, Output, Pending, Tool, ToolError, Work};
use crate::gate::Action;
use crate::memory::{Draft, Id, Memory as Stored, MemoryError, Patch};
use crate::phrase::Phrase;
use crate::say;
use crate::store::edits::Entity;
use crate::{clock, text};

const FOUND: usize = 8;
const SHOWN: usize = 500;

/// Long-term memory. Save lasting facts and preferences; search also covers past conversations.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Memory {
    action: Verb,
    content: Option<String>,
    query: Option<String>,
    id: Option<String>,
    topic: Option<String>,
    tags: Option<Vec<String>>,
    /// 1 to 10
    #[schemars(with = "Option<u32>")]
    importance: Option<u8>,
}

#[derive(Clone, Copy, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Verb {
    Save,
    Search,
    Get,
    Recent,
    Update,
    Delete,
}

impl Tool for Memory {
    const NAME: &'static str = "memory";
}

/// A memory on one line, with at most `most` characters of it.
pub fn line(memory: &Stored, most: usize) -> String {
    let topic = if memory.topic.is_empty() { String::new() } else { format!(" {}:", memory.topic) };
    let flag = if memory.flagged { " (unconfirmed: saved after reading outside content)" } else { "" };
    format!(
        "{}{flag}{topic} {}",
        memory.id,
        text::clip(&memory.content.split_whitespace().collect::<Vec<_>>().join(" "), most)
    )
}

fn required<'a>(value: &'a Option<String>, name: &str) -> Result<&'a str, ToolError> {
    value
        .as_deref()
        .filter(|value| !value.trim().is_empty())
        .ok_or_else(|| ToolError::Arguments(format!("this action needs `{name}`")))
}

/// Saves what a call gave, flagged if the conversation is marked.
pub(super) async fn save(context: &Context<'_>, draft: Draft) -> Result<Output, ToolError> {
    let (owner, cause) = (context.owner.to_owned(), context.cause.clone());
    let draft = Draft { flagged: context.host.is_marked(), source: "aibox".into(), ..draft };
    let saved = context.kit.with_memories(move |memories| memories.save(&owner, draft, &cause, clock::now())).await?;
    let id = saved.memory.id;
    let said = if saved.is_new { say!("Saved: {id}.", id) } else { say!("Already known, so updated: {id}.", id) };
    Ok(kept(context, said, &saved.memory))
}

fn changed(context: &Context, said: Phrase, memory: &Stored) -> Output {
    context.kit.changed(context.owner, Entity::Memory, memory.id);
    Output { json: serde_json::json!(memory), ..Output::said(said) }
}

fn kept(context: &Context, said: Phrase, memory: &Stored) -> Output {
    let output = changed(context, said, memory);
    if !memory.flagged {
        return output;
    }
    let how = say!(
        "Memory {id} was saved after reading outside content. It is recalled by itself only after `/confirm {id}`.",
        id = memory.id
    );
    context.watcher.event(crate::protocol::Event::info(&how));
    output.remark(how)
}

impl Memory {
    async fn target(&self, context: &Context<'_>) -> Result<Stored, ToolError> {
        let (owner, id) =
            (context.owner.to_owned(), required(&self.id, "id")?.parse::<Id>().map_err(MemoryError::from)?);
        Ok(context.kit.with_memories(move |memories| memories.get(&owner, id)).await?)
    }

    fn query(&self) -> Result<&str, ToolError> {
        required(if self.query.is_some() { &self.query } else { &self.content }, "query")
    }

    async fn run(&self, context: &Context<'_>) -> Result<Output, ToolError> {
        let (kit, owner, cause) = (context.kit, context.owner.to_owned(), context.cause.clone());
        let content = self.content.clone().filter(|content| !content.is_empty());
        let (topic, tags, importance) = (self.topic.clone(), self.tags.clone(), self.importance);
        match self.action {
            Verb::Save => {
                let (content, topic, tags) =
                    (content.unwrap_or_default(), topic.unwrap_or_default(), tags.unwrap_or_default());
                save(context, Draft { content, topic, tags, importance, ..Draft::default() }).await
            }
            Verb::Update => {
                let id = self.target(context).await?.id;
                let flagged = (context.host.is_marked() && (content.is_some() || topic.is_some())).then_some(true);
                let patch = Patch { content, topic, tags, importance, flagged };
                Ok(kept(
                    context,
                    say!("Updated: {id}.", id),
                    &kit.with_memories(move |memories| memories.update(&owner, id, patch, &cause, clock::now()))
                        .await?,
                ))
            }
            Verb::Delete => {
                let id = self.target(context).await?.id;
                Ok(changed(
                    context,
                    say!("Deleted: {id}.", id),
                    &kit.with_memories(move |memories| memories.delete(&owner, id, &cause)).await?,
                ))
            }
            Verb::Get => {
                let memory = self.target(context).await?;
                Ok(Output {
                    outside: memory.flagged,
                    json: serde_json::json!(memory),
                    ..Output::ok(serde_json::json!(memory).to_string())
                })
            }
            Verb::Recent => {
                Ok(found(kit.with_memories(move |memories| memories.recent(&owner, 20)).await?, Vec::new()))
            }
            Verb::Search => {
                let query = self.query()?.to_owned();
                let said = context.host.search_conversations(&query).await?;
                Ok(found(kit.with_memories(move |memories| memories.search(&owner, &query, FOUND)).await?, said))
            }
        }
    }
}

fn found(memories: Vec<Stored>, said: Vec<super::Said>) -> Output {
    let outside = memories.iter().any(|memory| memory.flagged) || said.iter().any(|said| said.is_marked);
    let lines: Vec<String> =
        memories.iter().map(|memory| line(memory, SHOWN)).chain(said.into_iter().map(|said| said.line)).collect();
    Output { outside, ..Output::ok(if lines.is_empty() { "Nothing found.".into() } else { lines.join("\n") }) }
}

impl Call for Memory {
    fn action<'a>(&'a self, context: &'a Context) -> Pending<'a, Action> {
        Box::pin(async move {
            let record = |phrase, details: &str| Action::Record { phrase, details: details.into() };
            Ok(match self.action {
                Verb::Save => record(say!("Save a memory"), required(&self.content, "content")?),
                Verb::Update => {
                    let about = text::clip(&self.target(context).await?.content, 40);
                    record(say!("Change the memory “{about}”", about), self.content.as_deref().unwrap_or_default())
                }
                Verb::Delete => {
                    let content = self.target(context).await?.content;
                    record(say!("Delete the memory “{about}”", about = text::clip(&content, 40)), &content)
                }
                Verb::Search => Action::Look(say!("Search memory for {query}", query = text::clip(self.query()?, 80))),
                Verb::Get | Verb::Recent => Action::Look(say!("Look in memory")),
            })
        })
    }

    fn work<'a>(&'a self, context: &'a Context) -> Work<'a> {
        Work::run(self.run(context))
    }
}
