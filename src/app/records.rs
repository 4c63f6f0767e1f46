//! Memos and memories, as a person works with them directly.

use serde_json::{Value, json};

use super::App;
use super::requests::lines;
use crate::agent::Typist;
use crate::clock;
use crate::gate::audit::{Actor, Kind};
use crate::memory::{Draft, Id, Memories, Memory, MemoryError, Patch};
use crate::phrase::{Phrase, Say};
use crate::protocol::Done;
use crate::say;
use crate::schedule::{Filter, Memo, parse_remind};
use crate::secret::random_hex;
use crate::store::edits::{Cause, Entity};
use crate::tools::memory_line;

const SHOWN: usize = 300;
const LISTED: usize = 20;

fn listing(memories: &[Memory]) -> Phrase {
    lines(memories, say!("Nothing found."), |memory| memory_line(memory, SHOWN))
}

impl App {
    /// Makes a `memo` or `memory` call in the person's name.
    pub(super) async fn typed(&self, typist: Typist<'_>, tool: &str, arguments: Value) -> Done {
        let output = self.agent.call(typist, tool, arguments).await;
        if output.ok { Done::new(true, output.whole(), output.json) } else { Done::failed(output.whole()) }
    }

    pub(super) async fn memo(&self, person: &str, arguments: Value) -> Done {
        let mut done = self.typed(Typist { person, conversation: None }, "memo", arguments).await;
        if self.hosting == super::Hosting::Command && done.json["next"].get(0).is_some() {
            done.remark = say!("no daemon is running; memos fire only under `aibox serve`");
        } else if done.json.as_array().is_some_and(|listed| listed.len() >= crate::schedule::limits::PAGE) {
            done.remark = say!("only the first are listed; words or --tag narrow the list");
        }
        done
    }

    /// A page of memos, as a `schedule::Filter` chooses them.
    pub(super) async fn memos(&self, person: &str, filter: Value) -> Done {
        let (owner, filter) = match serde_json::from_value::<Filter>(filter) {
            Ok(filter) => (person.to_owned(), filter),
            Err(error) => return Done::failed(error),
        };
        self.agent.kit.with_memos(move |memos| memos.list(&owner, &filter)).await.map_or_else(Done::failed, |listing| {
            let memos: Vec<_> = listing.memos.iter().map(Memo::view).collect();
            Done::new(true, "", json!({ "memos": memos, "total": listing.total }))
        })
    }

    pub(super) async fn runs(&self, person: &str, id: String) -> Done {
        let (owner, zone) = (person.to_owned(), self.agent.config().zone());
        let runs = self.agent.kit.with_memos(move |memos| memos.history(&owner, &id)).await;
        runs.map_or_else(Done::failed, |runs| {
            Done::new(true, "", runs.iter().map(|run| run.view(&zone)).collect::<Vec<_>>())
        })
    }

    pub(super) async fn remind(&self, typist: Typist<'_>, text: &str) -> Done {
        match parse_remind(text) {
            Ok(draft) => {
                self.typed(
                    typist,
                    "memo",
                    json!({ "action": "add", "title": draft.title, "at": draft.at, "repeat": draft.repeat }),
                )
                .await
            }
            Err(error) => Done::failed(error),
        }
    }

    pub(super) async fn grant(&self, person: &str, memo: &str, need: &str) -> Done {
        self.agent.grant(person, memo, need).await.map_or_else(Done::failed, |grant| {
            Done::new(true, say!("Granted: {scope}.", scope = grant.scope.describe()), grant)
        })
    }

    /// The best matches, or with no `query` the newest.
    pub(super) async fn find_memories(&self, person: &str, query: Option<String>, limit: usize) -> Done {
        let owner = person.to_owned();
        let find = move |memories: &Memories| {
            query.map_or_else(|| memories.recent(&owner, limit), |query| memories.search(&owner, &query, limit))
        };
        self.agent
            .kit
            .with_memories(find)
            .await
            .map_or_else(Done::failed, |found| Done::new(true, listing(&found), found))
    }

    pub(super) async fn recent_memories(&self, person: &str) -> Done {
        self.find_memories(person, None, LISTED).await
    }

    /// In memories and in conversations.
    pub(super) async fn search(&self, person: &str, query: &str) -> Done {
        let memories = self.find_memories(person, Some(query.to_owned()), LISTED / 2).await;
        self.agent.search_conversations(person, query, "", LISTED / 4).await.map_or_else(Done::failed, |said| {
            let has_memories = said.is_empty() || memories.json != json!([]);
            let text = has_memories
                .then(|| memories.text.clone())
                .into_iter()
                .chain(said.into_iter().map(|said| said.line.phrase()));
            Done { text: Phrase::lines(text), ..memories }
        })
    }

    /// Lets a memory that was saved under outside content be recalled by itself.
    pub(super) async fn confirm(&self, person: &str, id: &str) -> Done {
        let (owner, id, cause) =
            (person.to_owned(), id.parse::<Id>(), Cause { change: random_hex::<4>(), turn: random_hex::<4>() });
        let confirm = move |memories: &Memories| {
            memories.update(&owner, id?, Patch { flagged: Some(false), ..Patch::default() }, &cause, clock::now())
        };
        let confirmed: Result<Memory, MemoryError> = self.agent.kit.with_memories(confirm).await;
        let Ok(memory) = &confirmed else { return confirmed.map_or_else(Done::failed, |_| Done::default()) };
        self.agent.kit.changed(person, Entity::Memory, memory.id);
        self.agent
            .audit
            .record(Kind::Decision, Actor { person, conversation: "" }, say!("Confirmed memory {id}", id = memory.id))
            .await;
        Done::new(true, say!("Confirmed: {memory}", memory = memory_line(memory, SHOWN)), memory)
    }

    pub(super) async fn import_memories(&self, person: &str, drafts: Value) -> Done {
        let drafts: Vec<Draft> = match serde_json::from_str(&self.agent.kit.secrets.mask(drafts.to_string())) {
            Ok(drafts) => drafts,
            Err(error) => return Done::failed(error),
        };
        let owner = person.to_owned();
        let imported =
            self.agent.kit.with_memories(move |memories| memories.import(&owner, drafts, clock::now())).await;
        self.agent.kit.changed(person, Entity::Memory, "");
        imported.map_or_else(Done::failed, |imported| {
            Done::new(true, "", json!({ "added": imported.added, "duplicates": imported.duplicates }))
        })
    }

    pub(super) async fn export_memories(&self, person: &str, from: u32) -> Done {
        let owner = person.to_owned();
        let page = self.agent.kit.with_memories(move |memories| memories.export(&owner, from)).await;
        page.map_or_else(Done::failed, |page| {
            Done::new(true, "", json!({ "memories": page.memories, "next": page.next }))
        })
    }
}
