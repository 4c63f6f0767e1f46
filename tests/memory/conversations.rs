use aibox::memory::{Matcher, Passage, Speaker, Transcript};

use crate::rig::{OWNER, Rig};

fn transcript(owner: &str, conversation: &str, texts: &[&str]) -> Transcript {
    let passage = |(number, text): (u64, &&str)| {
        let speaker = if number % 2 == 0 { Speaker::Person } else { Speaker::Agent };
        Passage { number, at: 100 + number as i64, speaker, text: (*text).into() }
    };
    Transcript {
        owner: owner.into(),
        conversation: conversation.into(),
        passages: (0..).zip(texts).map(passage).collect(),
    }
}

fn places(rig: &Rig, query: &str) -> Vec<String> {
    let hits = rig.memories.search_conversations(OWNER, query, 10).unwrap();
    hits.iter().map(|hit| format!("{} {} {} {:?}", hit.conversation, hit.number, hit.at, hit.speaker)).collect()
}

#[test]
fn passages_are_indexed_once_and_forgotten_by_conversation() {
    let rig = Rig::new();
    let texts = ["my radiator is cold", "bleed the radiator valve", "👍", "the valve leaks"];
    let others = [transcript(OWNER, "b", &["painting radiators"]), transcript("guest", "c", &["radiator valve"])];
    rig.memories.index_passages(&[&others[..], &[transcript(OWNER, "a", &texts[..2])]].concat()).unwrap();
    rig.memories.index_passages(&[transcript(OWNER, "a", &texts)]).unwrap();
    assert_eq!(places(&rig, "radiator valves"), ["a 1 101 Agent", "a 3 103 Agent", "b 0 100 Person", "a 0 100 Person"]);
    assert_eq!(rig.memories.last_indexed(OWNER, "a").unwrap(), Some(3));

    let unchanged = std::fs::read(&rig.path).unwrap();
    rig.memories.index_passages(&[transcript(OWNER, "a", &texts)]).unwrap();
    rig.memories.forget_conversation("guest", "a").unwrap();
    assert!(std::fs::read(&rig.path).unwrap() == unchanged);

    rig.memories.forget_conversation(OWNER, "a").unwrap();
    assert_eq!(places(&rig, "radiator valves"), ["b 0 100 Person"]);
    assert_eq!(rig.memories.last_indexed(OWNER, "a").unwrap(), None);
    rig.memories.index_passages(&[transcript(OWNER, "a", &["a new valve"])]).unwrap();
    assert_eq!(places(&rig, "valve"), ["a 0 100 Person"]);
}

#[test]
fn the_database_holds_no_words_of_a_conversation() {
    let rig = Rig::new();
    rig.memories.index_passages(&[transcript(OWNER, "chat-one", &["xylophone 秘密"])]).unwrap();
    rig.database.close();
    let file = String::from_utf8_lossy(&std::fs::read(&rig.path).unwrap()).into_owned();
    assert!(file.contains("chat-one"));
    assert!(!file.contains("xylo") && !file.contains("秘"));
}

#[test]
fn a_matcher_ranks_texts_without_an_index() {
    let matcher = Matcher::new("Which valves leaked?");
    assert!(matcher.score("the valve leaks").unwrap() > matcher.score("a new valve").unwrap());
    assert_eq!(matcher.score("which one?"), None);
}

#[test]
fn a_snippet_shows_the_best_match_within_its_length() {
    let matcher = Matcher::new("leaking valve 北京");
    let text = format!("a valve. {}the valve\nleaks badly {}", "filler ".repeat(30), "end ".repeat(30));
    assert_eq!(matcher.snippet(&text, 32), "…the valve leaks badly end end …");
    assert_eq!(matcher.snippet("the valve", 9), "the valve");
    assert_eq!(matcher.snippet("nothing of the kind", 8), "nothing…");
    let text = format!("{}北京", "字".repeat(30));
    for chars in 3..40 {
        let snippet = matcher.snippet(&text, chars);
        assert!(snippet.chars().count() <= chars && snippet.ends_with("北京"), "{chars}: {snippet}");
    }
}
