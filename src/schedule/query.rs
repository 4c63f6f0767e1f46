//! Reading memos and their history.

use std::cmp::Reverse;

use redb::ReadableTable;
use serde::{Deserialize, Serialize};

use super::tables::{self, MEMOS, RUNS};
use super::{Kind, Memo, MemoError, Memos, Run, State, limits};
use crate::lock;
use crate::store::StoreError;
use crate::store::database::{decode, if_created};

const USUAL_PAGE: usize = 50;

/// Which memos to list. Tags and text are compared without case.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Filter {
    pub tag: Option<String>,
    pub state: Option<State>,
    pub kind: Option<Kind>,
    /// Words that must all be in the title, details, prompt or command.
    pub text: Option<String>,
    pub offset: usize,
    pub limit: Option<usize>,
}

#[derive(Debug, Default)]
pub struct Listing {
    /// Active, then paused, then done; within those the soonest, the most important, the newest.
    pub memos: Vec<Memo>,
    /// How many fit the filter.
    pub total: usize,
}

impl Filter {
    fn admits(&self, memo: &Memo) -> bool {
        let has_tag = |wanted: &String| memo.spec.tags.iter().any(|tag| tag.to_lowercase() == wanted.to_lowercase());
        self.state.is_none_or(|state| state == memo.state())
            && self.kind.is_none_or(|kind| kind == memo.kind())
            && self.tag.as_ref().filter(|tag| !tag.is_empty()).is_none_or(has_tag)
            && self.text.as_ref().is_none_or(|words| mentions(memo, &words.to_lowercase()))
    }
}

fn mentions(memo: &Memo, words: &str) -> bool {
    let spec = &memo.spec;
    let command = spec.work.watch.as_ref().map(|watch| &watch.command);
    let texts = [Some(&spec.title), spec.details.as_ref(), spec.work.prompt.as_ref(), command];
    let texts: Vec<String> = texts.into_iter().flatten().map(|text| text.to_lowercase()).collect();
    words.split_whitespace().all(|word| texts.iter().any(|text| text.contains(word)))
}

impl Memos {
    pub fn get(&self, owner: &str, id: &str) -> Result<Memo, MemoError> {
        let live = lock(&self.live);
        let memo = self.database.read(|view| tables::read(view, id))?.filter(|memo| memo.spec.owner == owner);
        memo.map(|memo| live.current(memo)).ok_or_else(|| MemoError::NotFound(id.into()))
    }

    pub fn list(&self, owner: &str, filter: &Filter) -> Result<Listing, StoreError> {
        let live = lock(&self.live);
        self.database.read(|view| {
            let Some(table) = if_created(view.open_table(MEMOS))? else { return Ok(Listing::default()) };
            // Only sort keys are held, so a long list costs little memory.
            let mut keys = Vec::new();
            for row in table.iter()? {
                let memo = live.current(decode(row?.1.value())?);
                if memo.spec.owner == owner && filter.admits(&memo) {
                    let rank = Reverse((memo.spec.priority, memo.progress.created));
                    keys.push((memo.state(), memo.progress.next.unwrap_or(i64::MAX), rank, memo.spec.id));
                }
            }
            keys.sort_unstable();
            let mut listing = Listing { memos: Vec::new(), total: keys.len() };
            for (.., id) in keys.iter().skip(filter.offset).take(filter.limit.unwrap_or(USUAL_PAGE).min(limits::PAGE)) {
                listing.memos.extend(tables::read(view, id)?.map(|memo| live.current(memo)));
            }
            Ok(listing)
        })
    }

    /// The memo's recent runs, newest first.
    pub fn history(&self, owner: &str, id: &str) -> Result<Vec<Run>, MemoError> {
        self.get(owner, id)?;
        Ok(self.database.read(|view| match if_created(view.open_table(RUNS))? {
            Some(runs) => runs.range((id, 0)..=(id, u64::MAX))?.rev().map(|row| decode(row?.1.value())).collect(),
            None => Ok(Vec::new()),
        })?)
    }
}
