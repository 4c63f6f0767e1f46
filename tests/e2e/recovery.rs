use std::collections::HashMap;
use std::fs;

use super::*;

#[test]
fn a_kill_mid_turn_loses_no_acknowledged_message() {
    let mut chat =
        Chat::new(vec![Step::text("Noted."), Step::text_then_stall("Hm"), Step::text("Queued one answered.")]);
    chat.socket.say("first words").answer();
    chat.socket.post("second words");
    chat.socket.until(&["chunk"]);
    chat.socket.post("third words");
    chat.socket.until(&["accepted"]);
    drop(chat.daemon);
    let daemon = chat.rig.serve();
    wait_until("the queued message runs with nobody connected", || chat.provider.count() == 3);
    ["first words", "Noted.", "second words", "third words"]
        .iter()
        .for_each(|words| has(&chat.provider.last().raw, words));
    has(daemon.join(&chat.socket.conversation).history(), "error: aibox stopped in the middle of this turn");
}

#[test]
fn a_call_cut_by_a_kill_has_an_unknown_outcome_and_is_not_run_again() {
    let sleep = unique_sleep();
    let mut chat = Chat::new(vec![shell(&format!("echo once >> runs; {sleep}"))]);
    chat.socket.post("Go");
    wait_until("it runs", || running(&sleep) == 1);
    chat.crash();
    has(chat.socket.history(), "Outcome unknown: $ echo once");
    chat.socket.say("Well?").answer();
    has(chat.result(), "Outcome unknown");
    assert_eq!(chat.rig.read("runs").unwrap(), "once\n");
}

#[test]
fn damage_to_any_one_record_is_reported_and_leaves_a_valid_conversation() {
    let mut chat = Chat::new(vec![Step::call("calculator", json!({"expression": "6*7"})), Step::text("42.")]);
    chat.socket.say("first words").answer();
    chat.socket.say("second words").answer();
    let id = chat.socket.conversation.clone();
    assert_eq!(chat.daemon.stop(), Some(0));
    let whole = fs::read(chat.rig.home.join("conversations/closed").join(&id)).unwrap();
    let starts: Vec<usize> = (1..whole.len()).filter(|&at| whole[at - 1] == 0 && whole[at] != 0).collect();
    let daemon = chat.rig.serve();
    for (number, start) in starts[..starts.len() - 1].iter().enumerate() {
        let (mut bytes, copy) = (whole.clone(), format!("{number:012}"));
        bytes[start + 3] ^= 0x40;
        fs::write(chat.rig.home.join("conversations/closed").join(&copy), bytes).unwrap();
        let mut socket = daemon.join(&copy);
        has(socket.until(&["info"]).text("info"), "1 of this conversation's records");
        socket.send(json!({"type": "message", "content": "Still there?", "id": "check"}));
        while socket.rest().receipt()["message"] != "check" {}
        has(chat.provider.last().last_user(), "Still there?");
    }
}

/// One client doing things at random. It counts the endings of each message from the frames it sees.
struct Monkey {
    chat: Chat,
    card: Option<Value>,
    endings: HashMap<String, usize>,
    conversations: Vec<String>,
}

impl Monkey {
    fn see(&mut self, frames: Frames) {
        for frame in frames.0 {
            match text(&frame["type"]) {
                "card" => self.card = Some(frame),
                _ if frame.get("receipt").is_some() => {
                    *self.endings.entry(frame["receipt"]["message"].to_string()).or_default() += 1
                }
                _ => {}
            }
        }
    }

    fn act(&mut self, choice: u8, number: usize) {
        let socket = &mut self.chat.socket;
        match (choice, &self.card) {
            (0..4, _) => socket.post(&format!("message {number}")),
            (4..7, Some(card)) => socket.send(json!({"type": "decide", "card": card["card"], "fingerprint": card["fingerprint"], "approve": choice != 4})),
            (7, _) => socket.interrupt(),
            (8, _) => socket.send(json!({"type": "command", "command": if number.is_multiple_of(3) { "/clear" } else { "/new" }})),
            (9, _) => *socket = self.chat.daemon.join(&socket.conversation),
            (10, _) => self.chat.crash(),
            _ => std::thread::sleep(std::time::Duration::from_millis(10)),
        }
        self.chat.socket.send(json!({"type": "ping"}));
        let frames = self.chat.socket.until(&["pong"]);
        self.see(frames);
        self.conversations.push(self.chat.socket.conversation.clone());
    }

    /// Approves cards until the conversation is idle, then counts its journal's messages and endings.
    fn finish(&mut self, id: &str) {
        self.chat.socket = self.chat.daemon.join(id);
        self.chat.socket.send(json!({"type": "ping"}));
        self.chat.socket.until(&["pong"]);
        self.chat.socket.send(json!({"type": "message", "content": "last", "id": id}));
        loop {
            let frames = self.chat.socket.rest();
            let last = frames.last().clone();
            self.see(frames);
            if last["type"] == "card" {
                self.chat.socket.send(json!({"type": "decide", "card": last["card"], "fingerprint": last["fingerprint"], "approve": true}));
            } else if last["receipt"]["message"] == id {
                break assert_eq!(last["content"], "done");
            }
        }
        let history = self.chat.daemon.join(&self.chat.socket.conversation).history();
        let count = |role: &str| history.lines().filter(|line| line.starts_with(role)).count();
        assert_eq!(count("user: "), count("receipt: ") + count("error: "), "{history}");
    }
}

#[test]
fn random_sequences_never_leave_a_stuck_conversation_or_two_endings() {
    for seed in 0..8 {
        let provider = Provider::with(|request| match request.last_user().rsplit(' ').next().unwrap().parse::<u32>() {
            Ok(number) if !request.ends_with_result() && number % 4 > 0 => {
                Step::call("write_file", json!({"path": "runs", "content": format!("{number}\n"), "append": true}))
            }
            _ => Step::text("done"),
        });
        let chat = Chat::with(provider, |rig| _ = rig.set(json!({"approvals": "every_write"})));
        let mut monkey = Monkey { chat, card: None, endings: HashMap::new(), conversations: Vec::new() };
        let mut random = fastrand::Rng::with_seed(seed);
        (0..80).for_each(|number| monkey.act(random.u8(..14), number));
        monkey.conversations.dedup();
        std::mem::take(&mut monkey.conversations).iter().for_each(|id| monkey.finish(id));
        assert!(monkey.endings.values().all(|&count| count == 1), "seed {seed}: {:?}", monkey.endings);
        let runs = monkey.chat.rig.read("runs").unwrap_or_default();
        assert_eq!(
            runs.lines().collect::<std::collections::HashSet<_>>().len(),
            runs.lines().count(),
            "seed {seed}: {runs}"
        );
    }
}
