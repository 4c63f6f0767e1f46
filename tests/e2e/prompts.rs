use std::fs;

use super::*;

#[test]
fn prompts_load_in_order_and_an_edit_is_never_written_over() {
    let mut chat = Chat::new(vec![]);
    let folder = chat.rig.home.join("prompts");
    has(fs::read_to_string(folder.join("10_RULES.md")).unwrap(), "Verify before you claim");
    fs::remove_file(folder.join("10_RULES.md")).unwrap();
    for (name, content) in [
        ("100_STATUS.md", "f"),
        ("99_SOUL.md", "e"),
        ("200_x.md", "d"),
        ("11_x.MD", "\u{feff}c\r\n"),
        ("2_x.md", "b"),
        ("00_IDENTITY.md", "a"),
        ("README.md", "no"),
    ] {
        fs::write(folder.join(name), content).unwrap();
    }
    chat.crash();
    chat.socket.say("hello").answer();
    assert_eq!(chat.provider.last().system(), "a\n\nb\n\nc\n\nd\n\ne\n\nf");
}

#[test]
fn a_prompt_changes_behind_a_card_and_is_undone() {
    let mut chat = Chat::new(vec![]);
    let path = chat.rig.home.join("prompts/00_IDENTITY.md");
    let before = fs::read_to_string(&path).unwrap();
    has(chat.call("update_soul", json!({"content": "x".repeat(9000)})), "at most 8192 bytes");
    let card = chat.attempt("update_identity", json!({"content": "Keeps bees.\n"})).card();
    ["-Nothing is known", "+Keeps bees."].iter().for_each(|part| has(text(&card["details"]), part));
    has(text(&chat.socket.decide(&card, true).receipt()["summary"]), "changed prompt “00_IDENTITY.md”");
    chat.daemon.connect().say("hello").answer();
    has(chat.provider.last().system(), "Keeps bees.");
    chat.socket.command("/undo");
    assert_eq!(fs::read_to_string(&path).unwrap(), before);
}

#[test]
fn ending_a_conversation_saves_a_summary_and_the_status_and_starts_afresh() {
    let mut chat = Chat::new(vec![]);
    let first = chat.socket.conversation.clone();
    chat.call(
        "save_memory_and_end_conversation",
        json!({"summary": "Chose oak for the shelf", "status": "Order the screws"}),
    );
    chat.socket.until(&["dialogue_reset"]);
    chat.socket.say("hello").answer();
    assert_eq!((chat.provider.last().messages().len(), chat.socket.conversation == first), (2, false));
    assert!(chat.provider.last().system().ends_with("Order the screws"));
    has(chat.socket.command("/memories"), "Chose oak");
}
