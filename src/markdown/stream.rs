//! Markdown that is still arriving. A block is handed over once, when the next has begun.

use pulldown_cmark::Event;
use serde::{Deserialize, Serialize};

use super::{Node, parse, parser};

/// A long block is read again only when it has grown by this part of itself, which keeps the work linear.
const GROWTH: usize = 32;
const SHORT: usize = 2048;

#[derive(Default)]
pub struct Stream {
    /// From the start of the block that is not finished.
    open: String,
    /// How much of that had come when it was last read.
    read: usize,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Progress {
    /// These follow the blocks that were finished before, and will not change.
    pub finished: Vec<Node>,
    /// These replace the ones that were open before.
    pub open: Vec<Node>,
}

impl Stream {
    /// `None` when there is too little news to be worth drawing.
    pub fn push(&mut self, delta: &str) -> Option<Progress> {
        self.open += delta;
        if self.read > SHORT && self.open.len() - self.read < self.read / GROWTH {
            return None;
        }
        // Half a line can look like a new block that the whole line is not.
        let whole_lines = &self.open[..line_start(&self.open, self.open.len())];
        let cut = line_start(whole_lines, last_block(whole_lines));
        let finished = parse(self.open.drain(..cut).as_str());
        self.read = self.open.len();
        Some(Progress { finished, open: parse(&self.open) })
    }

    /// The rest, if there is any. The stream can then be used again.
    pub fn finish(&mut self) -> Option<Progress> {
        let rest = std::mem::take(self).open;
        (!rest.is_empty()).then(|| Progress { finished: parse(&rest), open: Vec::new() })
    }
}

fn line_start(text: &str, at: usize) -> usize {
    text[..at].rfind('\n').map_or(0, |end| end + 1)
}

fn last_block(text: &str) -> usize {
    let (mut depth, mut start) = (0, 0);
    for (event, range) in parser(text).into_offset_iter() {
        if depth == 0 {
            start = range.start;
        }
        match event {
            Event::Start(_) => depth += 1,
            Event::End(_) => depth -= 1,
            _ => {}
        }
    }
    start
}

#[cfg(test)]
mod tests {
    use super::*;

    const LINES: [&str; 20] = [
        "",
        "",
        "words and **more**",
        "#tag",
        "# Title",
        "---",
        "===",
        "- item",
        "  - inner",
        "1. one",
        "2. two",
        "```rust",
        "```",
        "    indented",
        "> quoted",
        "| a | b |",
        "|--|--:|",
        "<div>",
        "天气 `很好`",
        "  more",
    ];

    #[test]
    fn however_it_is_cut_the_finished_blocks_are_those_of_the_whole() {
        for seed in 0..3000 {
            let mut random = fastrand::Rng::with_seed(seed);
            let text = (0..12).map(|_| LINES[random.usize(..LINES.len())]).collect::<Vec<_>>().join("\n");
            let (mut stream, mut finished, mut rest) = (Stream::default(), Vec::new(), text.as_str());
            while !rest.is_empty() {
                let delta;
                (delta, rest) = rest.split_at(rest.ceil_char_boundary(random.usize(1..9)));
                finished.extend(stream.push(delta).into_iter().flat_map(|progress| progress.finished));
            }
            finished.extend(stream.finish().into_iter().flat_map(|progress| progress.finished));
            assert_eq!(finished, parse(&text), "seed {seed}: {text:?}");
        }
    }

    #[test]
    fn one_endless_block_costs_a_bounded_multiple_of_its_size() {
        let mut stream = Stream::default();
        let drawn =
            (0..40_000).filter_map(|_| stream.push("- an item\n")).map(|progress| progress.open[0].text().len());
        assert!(drawn.sum::<usize>() < 40_000 * 10 * 2 * GROWTH);
    }
}
