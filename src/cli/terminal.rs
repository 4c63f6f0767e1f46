//! Prints what others wrote. A terminal is never sent their control codes.

use std::io::{self, IsTerminal, Write};

use nix::sys::termios::{LocalFlags, SetArg, Termios, tcgetattr, tcsetattr};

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

/// Writes text that has control codes of our own, and no one else's.
pub fn draw(styled: &str) {
    let mut out = io::stdout();
    let _ = out.write_all(styled.as_bytes()).and_then(|()| out.flush());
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

/// The terminal's modes, which are put back when this is dropped.
pub struct Modes(Option<Termios>);

impl Modes {
    pub fn saved() -> Self {
        Self(tcgetattr(io::stdin()).ok())
    }

    /// Until then, what is typed does not show.
    pub fn without_echo() -> Self {
        let saved = Self::saved();
        if let Some(mut quiet) = saved.0.clone() {
            quiet.local_flags.remove(LocalFlags::ECHO);
            set(&quiet);
        }
        saved
    }
}

impl Drop for Modes {
    fn drop(&mut self) {
        self.0.iter().for_each(set);
    }
}

fn set(modes: &Termios) {
    // It fails only when the terminal has gone.
    let _ = tcsetattr(io::stdin(), SetArg::TCSANOW, modes);
}

/// Blocks for a line. `None` at the end of input.
pub fn read(question: &str) -> Option<String> {
    relay(question, true);
    io::stdin().lines().next()?.ok()
}

pub fn read_unseen(question: &str) -> Option<String> {
    let _quiet = Modes::without_echo();
    read(question).inspect(|_| remark(""))
}
