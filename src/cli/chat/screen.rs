//! What the chat prints. An answer's last block is drawn again as it grows; everything else only once.

use super::layout::{self, BOLD, DIM, GREEN, RED, YELLOW, styled};
use crate::markdown::{self, Node, Progress, Stream};
use crate::phrase::{Language, Say};
use crate::protocol::{Card, Entry, Event, Role};

/// Of a joined conversation, this many entries are shown.
const PAST_SHOWN: usize = 20;

#[derive(Default)]
pub struct Screen {
    /// Columns and rows.
    pub size: (usize, usize),
    answer: Stream,
    /// The lines of the open block, as they stand above the cursor.
    open: Vec<String>,
    is_mid_line: bool,
}

fn line(style: &str, text: impl ToString) -> String {
    styled(style, &text.to_string()) + "\n"
}

fn card(card @ Card { summary, details, .. }: &Card) -> String {
    let style = |line: &str| match line.strip_prefix("   ").unwrap_or(line).chars().next() {
        Some('+') => GREEN,
        Some('-') => RED,
        _ => "",
    };
    let details: String = details.to_string().lines().map(|text| line(style(text), text)).collect();
    format!("{}{details}{}", line(&format!("{BOLD};{YELLOW}"), summary), line(BOLD, crate::cli::card::question(card)))
}

impl Screen {
    /// What to write for `event`. Unless `is_live`, a prompt is showing, and only whole, final lines can go above it.
    pub fn show(&mut self, event: &Event, is_live: bool) -> String {
        let text = match event {
            Event::Chunk { content } => {
                let progress = self
                    .answer
                    .push(content)
                    .map(|progress| if is_live { progress } else { Progress { open: Vec::new(), ..progress } });
                return self.end_line() + &self.draw(progress);
            }
            Event::Reasoning { content } | Event::Line { content, .. } if is_live && self.open.is_empty() => {
                self.is_mid_line = !content.ends_with('\n');
                return styled(DIM, content);
            }
            Event::History { page, .. } => {
                (self.answer, self.open) = Default::default();
                page.entries[page.entries.len().saturating_sub(PAST_SHOWN)..]
                    .iter()
                    .map(|entry| self.past(entry))
                    .collect()
            }
            Event::ToolStarted { summary, .. } => line("", format!("▸ {summary}")),
            Event::ToolFinished { ok, result, .. } => line(if *ok { DIM } else { RED }, format!("  {result}")),
            Event::Card(open) => card(open),
            Event::Complete { receipt, .. } => line(DIM, &receipt.summary),
            Event::Error { content, receipt, .. } => {
                let changed =
                    receipt.as_ref().filter(|receipt| receipt.facts.get("undo").is_some_and(|undo| !undo.is_null()));
                line(RED, content) + &changed.map(|receipt| line(DIM, &receipt.summary)).unwrap_or_default()
            }
            Event::CardClosed { outcome, .. } => line(DIM, outcome.phrase().render(Language::current())),
            Event::Notification { content, .. } => return self.aside(YELLOW, content) + "\x07",
            Event::Info { content } => return self.aside(DIM, content),
            Event::CommandResult { content } => return self.aside("", content),
            _ => return String::new(),
        };
        let rest = self.answer.finish();
        self.end_line() + &self.draw(rest) + &text
    }

    /// A line that does not end the answer. The open block makes way, and comes back below it with the next piece.
    pub fn aside(&mut self, style: &str, text: impl ToString) -> String {
        self.end_line() + &self.draw(Some(Progress::default())) + &line(style, text)
    }

    fn past(&self, Entry { role, text, .. }: &Entry) -> String {
        match role {
            Role::User => line(BOLD, format!("› {text}")),
            Role::Assistant => self.lines(&markdown::parse(&text.to_string())).join("\n") + "\n",
            Role::Tool | Role::Card | Role::Undone => line(DIM, format!("▸ {text}")),
            Role::Error => line(RED, text),
            Role::Reasoning | Role::Receipt => String::new(),
        }
    }

    fn end_line(&mut self) -> String {
        if std::mem::take(&mut self.is_mid_line) { "\n".into() } else { String::new() }
    }

    fn lines(&self, blocks: &[Node]) -> Vec<String> {
        // One column is spare, since terminals differ on a line that is just full.
        blocks.iter().flat_map(|block| layout::block(block, self.size.0.max(20) - 1)).collect()
    }

    fn draw(&mut self, progress: Option<Progress>) -> String {
        let Some(Progress { finished, open }) = progress else { return String::new() };
        let (mut lines, open) = (self.lines(&finished), self.lines(&open));
        lines.extend(open.iter().cloned());
        let old = std::mem::replace(&mut self.open, open);
        let same = old.iter().zip(&lines).take_while(|(old, new)| old == new).count();
        // What has scrolled off the top cannot be drawn again.
        let kept = same.max(old.len().saturating_sub(self.size.1.saturating_sub(1)));
        let back = if kept < old.len() { format!("\x1b[{}F\x1b[J", old.len() - kept) } else { String::new() };
        back + &lines.iter().skip(kept).map(|line| format!("{line}\n")).collect::<String>()
    }
}
