//! The difference between two texts, by lines.
//!
//! It names one algorithm, since `similar::TextDiff` would compile in all of them, several times over.

use std::time::{Duration, Instant};

use similar::algorithms::{Capture, Compact, Replace, myers};
use similar::udiff::UnifiedHunkHeader;
use similar::{DiffOp, DiffTag, group_diff_ops};

const CONTEXT_LINES: usize = 3;

pub struct Diff<'a> {
    old: Vec<&'a str>,
    new: Vec<&'a str>,
    steps: Vec<DiffOp>,
}

impl<'a> Diff<'a> {
    /// Past `patience` the result is still right, but may not be the shortest.
    pub fn new(old: &'a str, new: &'a str, patience: Duration) -> Self {
        let [old, new] = [old, new].map(|text| text.split_inclusive('\n').collect::<Vec<_>>());
        let mut steps = Compact::new(Replace::new(Capture::new()), &old[..], &new[..]);
        let deadline = Some(Instant::now() + patience);
        let Ok(()) = myers::diff_deadline(&mut steps, &old[..], 0..old.len(), &new[..], 0..new.len(), deadline);
        Self { steps: steps.into_inner().into_inner().into_ops(), old, new }
    }

    /// How many lines were removed, and how many added.
    pub fn counts(&self) -> (usize, usize) {
        let changes = self.steps.iter().filter(|step| step.tag() != DiffTag::Equal);
        changes
            .fold((0, 0), |(removed, added), step| (removed + step.old_range().len(), added + step.new_range().len()))
    }

    pub fn unified(self) -> String {
        let mut text = String::new();
        for hunk in group_diff_ops(self.steps, CONTEXT_LINES).iter().filter(|hunk| !hunk.is_empty()) {
            text += &format!("{}\n", UnifiedHunkHeader::new(hunk));
            for step in hunk {
                let (old, new) = (&self.old[step.old_range()], &self.new[step.new_range()]);
                let sides =
                    if step.tag() == DiffTag::Equal { [(" ", old), ("", &[])] } else { [("-", old), ("+", new)] };
                for (mark, lines) in sides {
                    text.extend(lines.iter().flat_map(|line| [mark, line.trim_end_matches('\n'), "\n"]));
                }
            }
        }
        text
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_says_what_the_crates_own_front_end_says() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..500 {
            let mut lines: Vec<String> = (0..random.usize(..40)).map(|number| format!("line {number}\n")).collect();
            let old = lines.concat();
            for _ in 0..random.usize(..4) {
                let at = random.usize(..=lines.len());
                let (end, new) = ((at + random.usize(..3)).min(lines.len()), format!("new {}", random.u64(..)));
                lines.splice(at..end, random.bool().then(|| new + if random.bool() { "\n" } else { "" }));
            }
            let new = lines.concat();
            let (ours, theirs) =
                (Diff::new(&old, &new, Duration::from_secs(60)), similar::TextDiff::from_lines(&old, &new));
            let count = |tag| theirs.iter_all_changes().filter(|change| change.tag() == tag).count();
            assert_eq!(ours.counts(), (count(similar::ChangeTag::Delete), count(similar::ChangeTag::Insert)));
            assert_eq!(ours.unified(), theirs.unified_diff().missing_newline_hint(false).to_string());
        }
    }
}
