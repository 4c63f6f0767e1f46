use std::path::PathBuf;
use std::sync::Arc;

use aibox::memory::{Draft, Memories, Memory};
use aibox::store::database::Database;
use aibox::store::edits::{self, Cause, Edit};
use jiff::Timestamp;
use tempfile::TempDir;

pub const OWNER: &str = "owner";

pub struct Rig {
    pub memories: Memories,
    pub database: Arc<Database>,
    pub path: PathBuf,
    _folder: TempDir,
}

impl Rig {
    pub fn new() -> Self {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("database");
        let database = Arc::new(Database::new(path.clone()));
        Self { memories: Memories::new(database.clone()), database, path, _folder: folder }
    }

    pub fn with(contents: &[&str]) -> Self {
        let rig = Self::new();
        rig.memories.import(OWNER, contents.iter().copied().map(draft).collect(), at(0)).unwrap();
        rig
    }

    pub fn save(&self, draft: Draft) -> Memory {
        self.memories.save(OWNER, draft, &cause("save"), at(0)).unwrap().memory
    }

    pub fn search(&self, query: &str) -> Vec<String> {
        contents(self.memories.search(OWNER, query, 100).unwrap())
    }

    pub fn recall(&self, message: &str) -> Vec<String> {
        contents(self.memories.recall(OWNER, message, 1000).unwrap())
    }

    pub fn export(&self) -> Vec<Memory> {
        let (mut all, mut next) = (Vec::new(), Some(0));
        while let Some(from) = next {
            let page = self.memories.export(OWNER, from).unwrap();
            assert!(serde_json::to_vec(&page.memories).unwrap().len() < 1 << 20);
            all.extend(page.memories);
            next = page.next;
        }
        all
    }

    pub fn edits(&self, change: &str) -> Vec<Edit> {
        edits::of(&self.database, change).unwrap()
    }
}

pub fn draft(content: &str) -> Draft {
    Draft { content: content.into(), ..Draft::default() }
}

pub fn cause(change: &str) -> Cause {
    Cause { change: change.into(), turn: "turn".into() }
}

pub fn at(seconds: i64) -> Timestamp {
    Timestamp::from_second(1_800_000_000 + seconds).unwrap()
}

pub fn contents(memories: Vec<Memory>) -> Vec<String> {
    memories.into_iter().map(|memory| memory.content).collect()
}
