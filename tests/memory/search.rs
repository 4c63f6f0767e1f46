use aibox::memory::Draft;

use crate::rig::{OWNER, Rig, draft};

const NOTES: [&str; 20] = [
    "I bought two bicycles for the children",
    "The Wi-Fi password is on the fridge",
    "Crème brûlée at the Café Müller",
    "To be or not to be",
    "Will repairs the roof in May",
    "Die Häuser in der Hauptstraße sind alt",
    "Der Zahnarzttermin ist am Montag",
    "Trabajamos en el jardín los sábados",
    "Моя сестра живёт в красивом доме",
    "我养了一只猫，名字叫小白",
    "下个月去北京出差",
    "京都の北でラーメンを食べた",
    "树莓派Pi5放在书房",
    "우리 강아지는 산책을 좋아한다",
    "집에 열쇠를 두고 왔다",
    "ฉันชอบกินข้าวผัดกุ้ง",
    "Ο καφές είναι στο ντουλάπι",
    "मेरी किताब मेज़ पर है",
    "ذهبت إلى المكتبة",
    "Good morning routine: thanks to the timer, coffee is ready today",
];

#[test]
fn each_language_finds_its_note_first() {
    let rig = Rig::with(&NOTES);
    let queries: [&[&str]; 19] = [
        &["bicycle", "what did I buy?", "child"],
        &["wifi", "WI-FI", "ｆｒｉｄｇｅ", "\"password\" AND NOT (x* OR -y) NEAR:"],
        &["creme brulee", "CAFE\u{301}", "muller"],
        &["to be or not to be"],
        &["what about Will?", "repairing"],
        &["Wo ist das Haus?", "hauptstrasse"],
        &["Wann muss ich zum Zahnarzt?"],
        &["¿Dónde trabajo?", "sabado"],
        &["где живет сестры", "красивый дом"],
        &["猫", "我的猫叫什么？", "小白"],
        &["北京", "出差"],
        &["京都", "ﾗｰﾒﾝ"],
        &["pi5", "Pi5在哪", "树莓派"],
        &["강아지가", "산책"],
        &["집", "열쇠가 어디", "\u{110c}\u{1175}\u{11b8}"],
        &["ข้าวผัด", "กุ้ง"],
        &["ΚΑΦΕΣ"],
        &["किताब"],
        &["مكتبة"],
    ];
    for (note, queries) in NOTES.iter().zip(queries) {
        for query in queries {
            assert_eq!(rig.search(query).first().map(String::as_str), Some(*note), "{query}");
        }
    }
}

#[test]
fn what_is_not_there_is_not_found() {
    let rig = Rig::with(&NOTES);
    for query in ["", " \"*\" ", "passport", "where is the giraffe?", "pi4", "狗"] {
        assert_eq!(rig.search(query), [""; 0], "{query}");
    }
}

#[test]
fn one_languages_stop_word_is_anothers_subject() {
    let rig = Rig::with(&["the war ended", "the film ended"]);
    assert_eq!(rig.search("when did the war end?")[0], "the war ended");
}

#[test]
fn phrases_labels_and_importance_count() {
    let rig = Rig::with(&["the red car and a blue door", "the blue car and a red door"]);
    assert_eq!(rig.search("red car")[0], "the red car and a blue door");
    rig.save(Draft {
        importance: Some(9),
        topic: "health".into(),
        tags: vec!["urgent".into()],
        ..draft("pills at nine")
    });
    rig.save(draft("pills at ten"));
    assert_eq!(rig.search("pills")[0], "pills at nine");
    assert_eq!([rig.search("health"), rig.search("urgent")], [["pills at nine"]; 2]);
}

#[test]
fn the_question_at_either_end_of_a_huge_message_is_heard() {
    let rig = Rig::with(&NOTES);
    let pasted: String = (0..100_000).map(|number| format!("line{number} é ")).collect();
    assert_eq!(rig.search(&format!("{pasted} Where is the fridge?")), [NOTES[1]]);
    assert_eq!(rig.search(&format!("Where is the fridge? {pasted}")), [NOTES[1]]);
}

#[test]
fn recall_brings_what_bears_on_the_message() {
    let rig = Rig::with(&NOTES);
    assert_eq!(rig.recall("Good morning! What's the wifi password?"), [NOTES[1]]);
    assert_eq!(rig.recall("我的猫怎么样"), [NOTES[9]]);
    let alone = Rig::with(&["allergic to peanuts"]);
    assert_eq!(alone.recall("find me a dinner recipe with peanuts").len(), 1);
}

#[test]
fn recall_is_silent_for_small_talk_and_weak_matches() {
    let rig = Rig::with(&NOTES);
    let passing = "Write a shell script that parses nginx logs, groups errors per hour, and runs from a systemd timer";
    for message in ["good morning", "Thanks!", "how are you today?", "to be", "你好", "谢谢", "帮我写一首诗", passing]
    {
        assert_eq!(rig.recall(message), [""; 0], "{message}");
    }
    let notes: Vec<String> = (0..50).map(|number| format!("the user owns item{number}")).collect();
    assert_eq!(Rig::with(&notes.iter().map(String::as_str).collect::<Vec<_>>()).recall("add a user"), [""; 0]);
}

#[test]
fn recall_cuts_a_long_memory_to_its_match() {
    let filler = "это просто текст ".repeat(200);
    let rig = Rig::with(&[&format!("{filler} the boiler code is 4711 {filler}"), "boiler code changed"]);
    for budget in [0, 30, 200, 1000] {
        let recalled = rig.memories.recall(OWNER, "boiler code?", budget).unwrap();
        assert!(recalled.iter().map(|memory| memory.content.len()).sum::<usize>() <= budget);
        assert_eq!(recalled.iter().any(|memory| memory.content.contains("4711")), budget >= 200, "{recalled:?}");
    }
}
