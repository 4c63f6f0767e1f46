//! Gathers deltas into frames: the first at once, then at most one in 50 ms.

use std::sync::Mutex;
use std::time::Duration;

use tokio::sync::Notify;
use tokio::time::{Instant, sleep_until};

use super::run::Run;
use crate::lock;
use crate::protocol::Event;
use crate::sandbox::Stream;
use crate::tools::Watcher;

const INTERVAL: Duration = Duration::from_millis(50);

/// A frame that is full goes at once.
const FULL: usize = 16 << 10;

#[derive(Clone, Copy)]
pub enum Kind {
    Reasoning,
    Text,
    Output,
    Errors,
}

const KINDS: [Kind; 4] = [Kind::Reasoning, Kind::Text, Kind::Output, Kind::Errors];

#[derive(Default)]
struct Waiting {
    texts: [String; 4],
    /// When the next frame may go.
    due: Option<Instant>,
}

pub struct Pacer<'a> {
    run: &'a Run,
    /// The call that output belongs to.
    call: &'a str,
    waiting: Mutex<Waiting>,
    held_back: Notify,
}

impl<'a> Pacer<'a> {
    pub fn new(run: &'a Run, call: &'a str) -> Self {
        Self { run, call, waiting: Mutex::default(), held_back: Notify::new() }
    }

    pub fn push(&self, kind: Kind, mut text: &str) {
        let mut waiting = lock(&self.waiting);
        while !text.is_empty() {
            let piece;
            (piece, text) = text.split_at(text.floor_char_boundary(FULL));
            waiting.texts[kind as usize] += piece;
            if waiting.due.is_none_or(|due| due <= Instant::now()) || waiting.texts[kind as usize].len() >= FULL {
                self.flush(&mut waiting, false);
            } else {
                self.held_back.notify_one();
            }
        }
    }

    /// Sends frames as they come due while `work` runs, and the rest when it is done.
    pub async fn during<T>(&self, work: impl Future<Output = T>) -> T {
        let tick = async {
            loop {
                self.held_back.notified().await;
                let due = lock(&self.waiting).due;
                sleep_until(due.unwrap_or_else(Instant::now)).await;
                let mut waiting = lock(&self.waiting);
                if waiting.due == due {
                    self.flush(&mut waiting, false);
                }
            }
        };
        let value = tokio::select! {
            value = work => value,
            never = tick => never,
        };
        self.finish();
        value
    }

    pub fn finish(&self) {
        self.flush(&mut lock(&self.waiting), true);
    }

    fn flush(&self, waiting: &mut Waiting, is_last: bool) {
        let secrets = &self.run.agent.kit.secrets;
        for (kind, text) in KINDS.into_iter().zip(&mut waiting.texts).filter(|(_, text)| !text.is_empty()) {
            // A model is never shown a secret, so only a command can print one.
            let content = match kind {
                Kind::Reasoning | Kind::Text => std::mem::take(text),
                Kind::Output | Kind::Errors if is_last => secrets.mask(std::mem::take(text)),
                Kind::Output | Kind::Errors => secrets.mask_ready(text),
            };
            if !content.is_empty() {
                waiting.due = Some(Instant::now() + INTERVAL);
                self.run.conversation.emit(match kind {
                    Kind::Reasoning => Event::Reasoning { content },
                    Kind::Text => Event::Chunk { content },
                    Kind::Output | Kind::Errors => {
                        Event::Line { call: self.call.to_owned(), content, stderr: matches!(kind, Kind::Errors) }
                    }
                });
            }
        }
    }
}

impl Watcher for Pacer<'_> {
    fn output(&self, stream: Stream, text: &str) {
        self.push(if stream == Stream::Errors { Kind::Errors } else { Kind::Output }, text);
    }

    fn event(&self, event: Event) {
        self.run.conversation.emit(event);
    }
}
