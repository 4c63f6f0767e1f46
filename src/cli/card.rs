//! Puts a card to the person at the terminal.

use super::terminal;
use crate::phrase::Phrase;
use crate::protocol::{Card, Frame};
use crate::say;

/// Blocks until it is settled. `ask` shows a question and gives the line typed, or `None` for no answer at all.
pub fn settle(card: Card, mut ask: impl FnMut(Phrase) -> Option<String>) -> Option<Frame> {
    let Card { card, fingerprint, choices, always, secret, .. } = card;
    if let Some(choices) = choices {
        choices.iter().zip(1..).for_each(|(choice, number)| terminal::remark(&format!("{number}. {choice}")));
        let typed = ask(say!("Answer: "))?;
        let chosen = typed.trim().parse::<usize>().ok().and_then(|number| choices.get(number.checked_sub(1)?));
        return Some(Frame::Answer { card, text: chosen.cloned().unwrap_or(typed) });
    }
    let question =
        if always.is_some() { say!("Approve? [y]es, [n]o, [a]lways: ") } else { say!("Approve? [y]es, [n]o: ") };
    let (approve, always) = loop {
        match ask(question.clone())?.trim().to_lowercase().as_str() {
            "y" | "yes" => break (true, false),
            "a" | "always" if always.is_some() => break (true, true),
            "n" | "no" => break (false, false),
            _ => {}
        }
    };
    let secret = secret.filter(|_| approve).and_then(|label| terminal::read_unseen(&format!("{label}: ")));
    Some(Frame::Decide {
        card,
        fingerprint,
        approve,
        always: Some(always),
        secret: secret.filter(|typed| !typed.is_empty()),
    })
}
