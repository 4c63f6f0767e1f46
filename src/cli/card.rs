//! Puts a card to the person at the terminal, and reads what they type as their decision.

use super::terminal;
use crate::phrase::{Language, Phrase, Say};
use crate::protocol::{Card, Frame};
use crate::say;

pub fn question(card: &Card) -> String {
    let question = match (&card.choices, &card.always) {
        (Some(choices), _) => {
            let numbered = choices.iter().zip(1..).map(|(choice, number)| format!("{number}. {choice}").phrase());
            Phrase::lines(numbered.chain([say!("Your answer?")]))
        }
        (None, Some(_)) => say!("Approve? [y]es, [n]o, [a]lways"),
        (None, None) => say!("Approve? [y]es, [n]o"),
    };
    question.render(Language::current())
}

/// `None` when `typed` does not settle the card. It blocks for a password, if the card takes one.
pub fn decision(card: &Card, typed: &str) -> Option<Frame> {
    let Card { card, fingerprint, choices, always, secret, .. } = card.clone();
    if let Some(choices) = choices {
        let chosen = typed.trim().parse::<usize>().ok().and_then(|number| choices.get(number.checked_sub(1)?));
        return Some(Frame::Answer { card, text: chosen.map_or(typed, String::as_str).to_owned() });
    }
    let (approve, always) = match typed.trim().to_lowercase().as_str() {
        "y" | "yes" => (true, false),
        "a" | "always" if always.is_some() => (true, true),
        "n" | "no" => (false, false),
        _ => return None,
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
