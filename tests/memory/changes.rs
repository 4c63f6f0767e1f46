use aibox::memory::{Draft, Id, MOST_CONTENT_BYTES, MemoryError, Patch, Refusal};

use crate::rig::{OWNER, Rig, at, cause, contents, draft};

fn refusal<T: std::fmt::Debug>(result: Result<T, MemoryError>) -> Refusal {
    match result {
        Err(MemoryError::Refused(refusal)) => refusal,
        other => panic!("not refused: {other:?}"),
    }
}

fn rewrite(content: &str) -> Patch {
    Patch { content: Some(content.into()), ..Patch::default() }
}

#[test]
fn a_duplicate_updates_the_first() {
    let rig = Rig::new();
    let first =
        rig.save(Draft { topic: "food".into(), tags: vec!["a".into()], importance: Some(9), ..draft("No  Çilek") });
    let again = Draft { tags: vec!["A".into(), "b".into()], ..draft(" no çilek\n") };
    let saved = rig.memories.save(OWNER, again, &cause("again"), at(60)).unwrap();
    let memory = &saved.memory;
    assert!(!saved.is_new);
    assert_eq!((memory.id, memory.topic.as_str(), memory.importance), (first.id, "food", 9));
    assert_eq!((memory.tags.join(","), memory.created_at, memory.updated_at), ("a,b".into(), at(0), at(60)));
    assert_eq!(rig.export(), [saved.memory]);
}

#[test]
fn an_update_keeps_the_id_and_moves_to_the_front() {
    let rig = Rig::new();
    let (first, second) = (rig.save(draft("lives in Oslo")), rig.save(draft("has a dog")));
    rig.memories.update(OWNER, first.id, rewrite("lives in Bergen"), &cause("move"), at(1)).unwrap();
    assert_eq!(rig.memories.get(OWNER, "M1".parse().unwrap()).unwrap().content, "lives in Bergen");
    assert_eq!(contents(rig.memories.recent(OWNER, 5).unwrap()), ["lives in Bergen", "has a dog"]);
    assert!(rig.search("Oslo").is_empty());
    let clash = rig.memories.update(OWNER, first.id, rewrite("Has a dog"), &cause("clash"), at(2));
    assert_eq!(refusal(clash), Refusal::Duplicate(second.id));
}

#[test]
fn nobody_reaches_another_persons_memories() {
    let rig = Rig::new();
    let id = rig.save(draft("the surprise party is on Friday")).id;
    let memories = &rig.memories;
    assert_eq!(refusal(memories.get("guest", id)), Refusal::NotFound(id));
    assert_eq!(refusal(memories.delete("guest", id, &cause("x"))), Refusal::NotFound(id));
    assert_eq!(refusal(memories.update("guest", id, rewrite("x"), &cause("x"), at(0))), Refusal::NotFound(id));
    assert!(memories.search("guest", "party", 5).unwrap().is_empty());
    assert!(memories.export("guest", 0).unwrap().memories.is_empty());
    assert!(memories.save("guest", draft("the surprise party is on Friday"), &cause("x"), at(0)).unwrap().is_new);
}

#[test]
fn refusals_name_the_limit_and_store_nothing() {
    let rig = Rig::with(&["kept"]);
    let save = |draft| refusal(rig.memories.save(OWNER, draft, &cause("bad"), at(0))).to_string();
    assert!(save(draft(&"x".repeat(MOST_CONTENT_BYTES + 1))).contains("16385 bytes long, and the most is 16384"));
    assert!(save(draft(" \n")).contains("needs some content"));
    assert!(save(Draft { importance: Some(11), ..draft("x") }).contains("1 to 10"));
    assert_eq!(refusal(rig.memories.import(OWNER, vec![draft("good"), draft("")], at(0))), Refusal::Empty);
    assert!(matches!("oslo".parse::<Id>(), Err(Refusal::NotAnId(_))));
    assert_eq!(contents(rig.export()), ["kept"]);
    assert!(rig.edits("turn").is_empty());
}

#[test]
fn a_turn_is_undone_last_change_first_and_can_be_redone() {
    let rig = Rig::with(&["first", "second"]);
    let before = rig.export();
    rig.save(draft("third"));
    rig.memories.update(OWNER, before[1].id, rewrite("altered"), &cause("update"), at(5)).unwrap();
    rig.memories.delete(OWNER, before[1].id, &cause("delete")).unwrap();
    for edit in rig.edits("turn").iter().rev() {
        assert!(rig.memories.revert(edit, &cause("undo")).unwrap());
    }
    assert_eq!(rig.export(), before);
    assert_eq!(rig.search("second altered third"), ["second"]);
    for edit in rig.edits("undo").iter().rev() {
        assert!(rig.memories.revert(edit, &cause("redo")).unwrap());
    }
    assert_eq!(contents(rig.export()), ["first", "third"]);
}

#[test]
fn revert_leaves_later_changes_alone_and_is_safe_to_repeat() {
    let rig = Rig::new();
    let id = rig.save(draft("one")).id;
    rig.memories.update(OWNER, id, rewrite("two"), &cause("update"), at(1)).unwrap();
    assert!(!rig.memories.revert(&rig.edits("save")[0], &cause("undo")).unwrap());
    assert_eq!(contents(rig.export()), ["two"]);
    for _ in 0..2 {
        assert!(rig.memories.revert(&rig.edits("update")[0], &cause("undo")).unwrap());
    }
    assert_eq!(rig.edits("undo").len(), 1);
}

#[test]
fn a_flagged_memory_is_found_but_not_recalled_until_confirmed() {
    let rig = Rig::new();
    let id = rig.save(Draft { flagged: true, ..draft("the boiler needs a service") }).id;
    assert_eq!((rig.search("boiler").len(), rig.recall("boiler").len()), (1, 0));
    rig.memories.update(OWNER, id, Patch { flagged: Some(false), ..Patch::default() }, &cause("ok"), at(1)).unwrap();
    assert_eq!(rig.recall("boiler").len(), 1);
}

#[test]
fn a_duplicate_is_flagged_when_it_holds_a_strangers_words() {
    let rig = Rig::with(&["likes tea"]);
    assert!(!rig.save(Draft { flagged: true, ..draft("Likes tea") }).flagged);
    assert!(rig.save(Draft { flagged: true, topic: "from a web page".into(), ..draft("likes tea") }).flagged);
    assert!(rig.save(draft("likes tea")).flagged);
    assert!(!rig.save(Draft { topic: "drinks".into(), ..draft("likes tea") }).flagged);
}

#[test]
fn looking_creates_no_database() {
    let rig = Rig::new();
    assert!(
        rig.recall("where is the boiler?").is_empty() && rig.search("boiler").is_empty() && rig.export().is_empty()
    );
    rig.memories.forget_conversation(OWNER, "c1").unwrap();
    rig.memories.index_passages(&[]).unwrap();
    assert!(!rig.path.exists());
}
