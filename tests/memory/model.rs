//! Random changes, checked against a plain map through many merges of the index.

use std::collections::BTreeMap;

use aibox::memory::{Id, Patch};
use fastrand::Rng;

use crate::rig::{OWNER, Rig, at, cause, draft};

fn note(random: &mut Rng) -> String {
    let words: String = (0..random.usize(1..12)).map(|_| format!(" w{}", random.u32(..600))).collect();
    format!("shared u{}{words}", random.u64(..))
}

fn check(rig: &Rig, model: &BTreeMap<Id, String>, word: &str) {
    let mut expected: Vec<_> = model.values().filter(|note| note.split(' ').any(|own| own == word)).cloned().collect();
    let mut found = rig.search(word);
    expected.sort();
    found.sort();
    assert_eq!(found, expected, "{word}");
}

#[test]
fn search_and_export_agree_with_a_plain_map() {
    let (rig, random) = (Rig::new(), &mut Rng::with_seed(7));
    let mut model = BTreeMap::new();
    for step in 0..400 {
        match (random.u8(..4), random.choice(model.keys()).copied()) {
            _ if step % 100 == 50 => {
                rig.memories.import(OWNER, (0..600).map(|_| draft(&note(random))).collect(), at(0)).unwrap();
                let known = model.len();
                for memory in rig.export() {
                    model.entry(memory.id).or_insert(memory.content);
                }
                assert_eq!(model.len(), known + 600);
                rig.database.close();
            }
            (0, Some(id)) => {
                assert_eq!(rig.memories.delete(OWNER, id, &cause("x")).ok().map(|old| old.content), model.remove(&id))
            }
            (1, Some(id)) => {
                let patch = Patch { content: Some(note(random)), ..Patch::default() };
                model.insert(id, rig.memories.update(OWNER, id, patch, &cause("x"), at(0)).unwrap().content);
            }
            _ => {
                let memory = rig.save(draft(&note(random)));
                assert_eq!(model.insert(memory.id, memory.content), None);
            }
        }
        check(&rig, &model, &format!("w{}", random.u32(..600)));
    }
    assert_eq!(rig.export().into_iter().map(|memory| (memory.id, memory.content)).collect::<BTreeMap<_, _>>(), model);
}

#[test]
fn a_list_longer_than_a_block_is_read_to_its_end() {
    let mut notes: Vec<String> = (0..6000).map(|number| format!("shared and padded n{number}")).collect();
    for place in [0, 3000, 5999] {
        notes[place] = format!("shared n{place}");
    }
    let rig = Rig::with(&notes.iter().map(String::as_str).collect::<Vec<_>>());
    assert_eq!(rig.search("shared")[..3], ["shared n5999", "shared n3000", "shared n0"]);
}
