//! The open edition's clients are told that something failed. What it was goes to the log.

use crate::agent::withhold;
use crate::protocol::{Entry, Event, Page, Role};
use crate::say;

/// Errors about the client's own doing, which say nothing of the box.
const PLAIN: [&str; 13] = [
    "bad_frame",
    "too_large",
    "unknown_command",
    "busy",
    "not_found",
    "wrong_fingerprint",
    "rate_limited",
    "interrupted",
    "withdrawn",
    "step_limit",
    "repeated_call",
    "shutdown",
    "unavailable",
];

/// `event` as it may be sent, if that differs.
pub fn discreet(event: &Event) -> Option<Event> {
    match event {
        Event::Error { content, code, id, receipt } if !PLAIN.contains(&code.as_str()) => Some(Event::Error {
            content: withhold(content),
            code: "failed".into(),
            id: id.clone(),
            receipt: receipt.clone(),
        }),
        Event::History { page, running } => Some(Event::History { page: discreet_page(page), running: *running }),
        _ => None,
    }
}

pub fn discreet_page(page: &Page) -> Page {
    let plain = |entry: &Entry| match entry.role {
        Role::Error => Entry::new(Role::Error, say!("This turn did not finish.")),
        _ => entry.clone(),
    };
    Page { entries: page.entries.iter().map(plain).collect(), earlier: page.earlier }
}
