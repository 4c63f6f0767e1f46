//! Prints what others wrote. A terminal is never sent their control codes.

use std::io::{self, IsTerminal, Write};

use crate::protocol::Done;

fn write(mut stream: impl Write + IsTerminal, text: &str) {
    let plain;
    let text = if stream.is_terminal() {
        plain = text.replace(|c: char| c.is_control() && !matches!(c, '\n' | '\t'), "");
        &plain
    } else {
        text
    };
    // A closed pipe, as with `| head`, is no reason to stop what is under way.
    let _ = stream.write_all(text.as_bytes()).and_then(|()| stream.flush());
}

/// Writes `text` as it is, with no line end added.
pub fn relay(text: &str, to_stderr: bool) {
    if to_stderr { write(io::stderr(), text) } else { write(io::stdout(), text) }
}

pub fn print(line: &str) {
    relay(&format!("{line}\n"), false);
}

pub fn remark(line: &str) {
    relay(&format!("{line}\n"), true);
}

/// Prints a request's result, and returns its exit code.
pub fn show(done: &Done, json: bool) -> u8 {
    if json {
        print(&done.json.to_string());
    } else if !done.text.is_empty() {
        print(&done.text.to_string());
    }
    if !done.remark.is_empty() {
        remark(&format!("aibox: {}", done.remark));
    }
    done.status
}
