//! Chooses which changes the store keeps when it is over its quota.

use std::collections::HashSet;

use super::Change;
use super::objects::{Hash, Objects};
use super::tree::Node;

const MOST_CHANGES: usize = 500;

/// What to keep.
pub struct Kept {
    /// The first change that stays.
    pub from: usize,
    pub objects: HashSet<Hash>,
    pub bytes: u64,
}

fn newest_turns(changes: &[Change]) -> impl Iterator<Item = &[Change]> {
    changes.chunk_by(|a, b| a.origin.turn == b.origin.turn).rev()
}

/// How many changes stay when space is no object: the newest turn, and whole turns up to [`MOST_CHANGES`].
pub fn recent(changes: &[Change]) -> usize {
    let mut count = 0;
    for turn in newest_turns(changes) {
        if count > 0 && count + turn.len() > MOST_CHANGES {
            break;
        }
        count += turn.len();
    }
    count
}

/// Keeps `head`, the newest turn, and as many whole turns before it as fit in `budget` bytes.
pub fn choose(objects: &Objects, head: Hash, changes: &[Change], budget: u64) -> Kept {
    let mut kept = Kept { from: changes.len(), objects: HashSet::new(), bytes: 0 };
    let mut walked = HashSet::new();
    let mut reach = |kept: &Kept, roots: Vec<Hash>| {
        let mut found = HashSet::new();
        roots.into_iter().for_each(|root| mark(objects, root, &mut walked, &mut found));
        found.retain(|hash| !kept.objects.contains(hash));
        (found.iter().map(|&hash| objects.footprint(hash)).sum::<u64>(), found)
    };
    (kept.bytes, kept.objects) = reach(&kept, vec![head]);
    for turn in newest_turns(&changes[changes.len() - recent(changes)..]) {
        let (bytes, found) =
            reach(&kept, turn.iter().filter_map(|change| change.trees).flat_map(<[Hash; 2]>::from).collect());
        if kept.from < changes.len() && kept.bytes + bytes > budget {
            break;
        }
        kept.from -= turn.len();
        kept.bytes += bytes;
        kept.objects.extend(found);
    }
    kept
}

/// Adds every object below `tree` to `found`, but for trees already `walked`.
fn mark(objects: &Objects, tree: Hash, walked: &mut HashSet<Hash>, found: &mut HashSet<Hash>) {
    if !walked.insert(tree) {
        return;
    }
    found.insert(tree);
    // What a damaged tree held cannot be reached by undo either.
    for entry in objects.tree(tree).unwrap_or_default() {
        match entry.node {
            Node::File { content, .. } => found.extend(content),
            Node::Folder { tree, .. } => mark(objects, tree, walked, found),
            Node::Link { .. } | Node::Skipped { .. } => {}
        }
    }
}
