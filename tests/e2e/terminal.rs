//! `aibox chat` in a real terminal.

use std::path::PathBuf;
use std::process::Command;
use std::time::Duration;

use super::*;

/// A tmux server of its own, with one window.
struct Terminal(PathBuf);

impl Terminal {
    fn open(rig: &Rig, arguments: &str) -> Self {
        let terminal = Self(rig.folder.path().join(format!("tmux-{}", fastrand::u32(..))));
        let (home, binary) = (rig.home.display(), rig.binary.display());
        let line = format!(
            "env -u AIBOX_TOKEN AIBOX_HOME={home} {binary} {arguments}; echo exit $?; stty -a | grep -ow -- '-*echo'; sleep 600"
        );
        terminal.tmux(&["new-session", "-d", "-x", "60", "-y", "50", &format!("trap : INT; {line}")]);
        terminal
    }

    fn tmux(&self, arguments: &[&str]) -> String {
        let mut tmux = Command::new("tmux");
        let output =
            tmux.args(["-u", "-f", "/dev/null", "-S"]).arg(&self.0).args(arguments).env("SHELL", "/bin/sh").output();
        String::from_utf8_lossy(&output.unwrap().stdout).into_owned()
    }

    fn screen(&self) -> String {
        self.tmux(&["capture-pane", "-p"]).trim_end().to_owned()
    }

    #[track_caller]
    fn see(&self, wanted: &str) {
        wait_until(wanted, || self.screen().contains(wanted));
    }

    /// Waits for a prompt, and presses keys as tmux names them.
    #[track_caller]
    fn at(&self, prompt: &str, keys: &[&str]) {
        wait_until(prompt, || self.screen().ends_with(prompt));
        self.tmux(&[&["send-keys"], keys].concat());
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("the screen:\n{}", self.screen());
        }
        self.tmux(&["kill-server"]);
    }
}

#[test]
fn a_card_is_answered_in_place_and_ctrl_c_interrupts() {
    let pieces = ["It is **wri", "tten**.\n\n| a | b |\n", "|--|--|\n| 1 |", " two |\n\n- one\n- \x1b]0;owned\x07two"];
    let drip = Step::drip(&pieces, Duration::from_millis(80));
    let Chat { rig, .. } =
        &Chat::cautious(vec![write("a.txt", "hello\n"), drip, Step::text_then_stall("Let me think")]);
    let terminal = Terminal::open(rig, "chat");
    terminal.at("›", &["Write ti", "BSpace", "BSpace", "it", "Enter"]);
    terminal.see("+hello");
    assert_eq!(rig.read("a.txt"), None);
    terminal.at("[a]lways\n›", &["y", "Enter"]);
    terminal.see("It is written.\n\na │ b\n1 │ two\n\n• one\n• ]0;ownedtwo\n\n1 tool call; added a.txt.");
    has(terminal.tmux(&["capture-pane", "-p", "-e"]), "\x1b[1mwritten");

    terminal.at("›", &["Up", " again", "Enter"]);
    terminal.at("Let me think", &["C-c"]);
    terminal.see("› Write it again\nLet me think\n\nInterrupted.");
    terminal.at("›", &["/remi", "Tab", &format!(" +1s tea {KEY}"), "Enter"]);
    terminal.see("Reminder: tea");
    terminal.at("›", &["C-d"]);
    terminal.see("exit 0\necho");

    assert!(rig.holding(KEY).is_empty());

    let again = Terminal::open(rig, "chat");
    again.at("›", &["Up", "Up"]);
    again.see("› Write it again");
    assert!(!again.screen().contains("Reminder: tea"));
}

#[test]
fn a_line_is_read_by_the_card_that_is_open_when_it_ends() {
    let mut chat = Chat::cautious(vec![
        Step::text("Hello"),
        write("a", "1"),
        Step::text("One"),
        write("b", "2"),
        Step::text("Two"),
    ]);
    chat.socket.say("Hi").answer();
    let terminal = Terminal::open(&chat.rig, &format!("chat --conversation {}", chat.socket.conversation));
    terminal.at("›", &[]);
    chat.socket.say("From the page").card();
    terminal.see("› From the page\nCreate a");
    terminal.at("[a]lways\n›", &["y", "Enter"]);
    assert_eq!(chat.socket.rest().answer(), "One");

    terminal.at("›", &["Another", "Enter"]);
    let card = chat.socket.rest().card();
    terminal.at("[a]lways\n›", &[]);
    assert_eq!(chat.socket.decide(&card, true).answer(), "Two");
    terminal.see("added b");
    terminal.at("›", &["yes", "Enter"]);
    chat.socket.rest().answer();
    assert!(chat.provider.last().last_user().ends_with("yes"));
}

#[test]
fn a_box_elsewhere_is_reached_with_its_password() {
    let Chat { daemon, .. } = &Chat::new(vec![Step::text("From afar")]);
    daemon.post(&format!("/api/claim?token={TOKEN}"), "", json!({"password": "a long password"}));
    let (laptop, arguments) = (Rig::bare(), format!("chat --url {}", daemon.address));
    let refused = Terminal::open(&laptop, &arguments);
    refused.at("Password:", &["guess", "Enter"]);
    refused.see("exit 1");

    let terminal = Terminal::open(&laptop, &arguments);
    terminal.at("Password:", &["a long password", "Enter"]);
    terminal.at("›", &["/proxy socks5://me:hunter2hunter2@127.0.0.1:1", "Enter"]);
    terminal.at("›", &["Hello", "Enter"]);
    terminal.see("From afar");
    terminal.at("›", &["C-d"]);
    terminal.see("exit 0");
    assert!(!terminal.screen().contains("a long password") && laptop.holding("hunter2").is_empty());
    assert_eq!(daemon.api(json!("devices"))["json"].as_array().unwrap().len(), 1);
}

#[test]
fn pair_draws_a_code_that_a_scanner_reads() {
    let rig = Rig::bare();
    let terminal = Terminal::open(&rig, "pair --url box.test");
    terminal.see("exit 0");
    let screen = terminal.tmux(&["capture-pane", "-p", "-J"]);
    let lines: Vec<&str> = screen.lines().take_while(|line| !line.starts_with("http")).collect();
    let pixels = |line: &str, dark: [char; 2]| {
        let row: String =
            format!("{line:60}").chars().map(|c| if dark.contains(&c) { "1111" } else { "0000" }).collect();
        format!("{row}\n").repeat(4)
    };
    let rows: String = lines.iter().map(|line| pixels(line, ['▀', '█']) + &pixels(line, ['▄', '█'])).collect();
    let picture = rig.folder.path().join("code.pbm");
    std::fs::write(&picture, format!("P1 240 {}\n{rows}", lines.len() * 8)).unwrap();
    let read = Command::new("zbarimg").args(["-q", "--raw", "--nodbus"]).arg(picture).output().unwrap();
    let link = String::from_utf8(read.stdout).unwrap();
    has(&link, "http://box.test/#pair=");
    has(screen, link.trim());
}

#[test]
fn completions_work_in_bash_and_the_manual_page_has_every_command() {
    let rig = Rig::bare();
    let script = rig.run(&["completions", "bash"]).ok()
        + "COMP_WORDS=(aibox do); COMP_CWORD=1; _aibox aibox do aibox; echo $COMPREPLY";
    std::fs::write(rig.path("try"), script).unwrap();
    assert_eq!(Command::new("bash").arg(rig.path("try")).output().unwrap().stdout, b"doctor\n");
    std::fs::write(rig.path("aibox.1"), rig.run(&["man"]).ok()).unwrap();
    let manual =
        Command::new("groff").args(["-man", "-Tascii", "-ww", "-P-cbou"]).arg(rig.path("aibox.1")).output().unwrap();
    assert_eq!(String::from_utf8_lossy(&manual.stderr), "");
    ["aibox chat", "--url", "aibox memo add", "FILES"]
        .iter()
        .for_each(|part| has(String::from_utf8_lossy(&manual.stdout), part));
}
