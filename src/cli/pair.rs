//! `aibox pair`: the link on standard output and, for a person at a terminal, its QR code.

use std::io::IsTerminal;
use std::sync::Arc;

use super::client::{self, Connection};
use super::{CliError, terminal};
use crate::protocol::Request;
use crate::store::home::Home;

const MARGIN: usize = 2;

pub fn run(home: Arc<Home>, address: Option<url::Url>, json: bool) -> Result<u8, CliError> {
    client::with_host(home, true, async |served| {
        let done = Connection::request(served, &Request::Pair { address }, json).await?;
        let rows: Vec<String> = serde_json::from_value(done.json["qr"].clone()).unwrap_or_default();
        if !json && !rows.is_empty() && std::io::stdout().is_terminal() {
            terminal::draw(&picture(&rows));
        }
        Ok(terminal::show(&done, json))
    })
}

/// Two rows to a line, black on white whatever the terminal's colours are.
fn picture(rows: &[String]) -> String {
    let size = rows.len() + 2 * MARGIN;
    let is_dark = |x: usize, y: usize| {
        rows.get(y.wrapping_sub(MARGIN)).and_then(|row| row.as_bytes().get(x.wrapping_sub(MARGIN))) == Some(&b'1')
    };
    let cell = |x, y| [' ', '▄', '▀', '█'][2 * usize::from(is_dark(x, y)) + usize::from(is_dark(x, y + 1))];
    let line = |y| format!("\x1b[30;107m{}\x1b[0m\n", (0..size).map(|x| cell(x, y)).collect::<String>());
    (0..size).step_by(2).map(line).collect()
}
