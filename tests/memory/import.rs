use std::io::Cursor;

use aibox::memory::{Draft, ImportError, ImportFile, Memory};
use serde_json::json;

use crate::rig::{OWNER, Rig, at, draft};

fn read(name: &str, bytes: impl AsRef<[u8]>) -> Result<Vec<Draft>, ImportError> {
    let mut file = ImportFile::check(Cursor::new(bytes.as_ref()), name.as_ref())?;
    let batches: Vec<_> = file.batches()?.map(Result::unwrap).collect();
    assert!(batches.iter().all(|batch| serde_json::to_vec(batch).unwrap().len() < 1 << 20));
    assert_eq!(batches.concat().len(), file.count);
    Ok(batches.concat())
}

#[test]
fn files_as_people_save_them_read_like_a_clean_one() {
    let clean = "{\"content\": \"a } \\\" 猫\", \"topic\": \"t\"}\n{\"content\": \"b\"}\n";
    let expected = [Draft { topic: "t".into(), ..draft("a } \" 猫") }, draft("b")];
    let spellings = [
        clean.into(),
        format!("\u{feff}{clean}"),
        clean.replace('\n', "\r\n"),
        clean.replace('\n', "\r"),
        clean.replace("content", "Content").replace("topic", " TOPIC"),
        clean.replace('\n', "\n\n{}\n{\"content\": null}\n"),
        format!("My notes\n\n{clean}"),
        format!("[\n{}]", clean.replace('\n', ",\n").replace(", ", ",\n  ")),
    ];
    for text in spellings {
        let utf16: Vec<u8> = format!("\u{feff}{}", text.trim_start_matches('\u{feff}'))
            .encode_utf16()
            .flat_map(u16::to_le_bytes)
            .collect();
        assert_eq!(read("notes.txt", &text).unwrap(), expected, "{text}");
        assert_eq!(read("notes.json", utf16).unwrap(), expected, "{text}");
    }
}

#[test]
fn a_sqlite_table_is_read() {
    let table = r#"[{"id":1,"topic":"pets","summary":"A cat","content":"Has a cat","tags":"[\"a\",\"b\"]","importance":8,"created_at":"2024-03-28 14:30:00"},
{"id":2,"topic":null,"summary":"Only this","content":null,"tags":"a,b","importance":null,"created_at":null}]"#;
    let labelled = |id: u8, content| Draft {
        tags: vec!["a".into(), "b".into()],
        extra: [("id".into(), json!(id))].into_iter().collect(),
        ..draft(content)
    };
    let created_at = "2024-03-28T14:30:00Z".parse().ok();
    let first = Draft {
        topic: "pets".into(),
        summary: "A cat".into(),
        importance: Some(8),
        created_at,
        ..labelled(1, "Has a cat")
    };
    assert_eq!(read("-", table).unwrap(), [first, labelled(2, "Only this")]);
}

#[test]
fn the_scale_of_importance_comes_from_the_whole_file() {
    let levels = |values: [&str; 2]| {
        let rows = values.map(|value| format!(r#"{{"content": "x", "importance": {value}}}"#));
        read("-", rows.join("\n")).unwrap().iter().map(|draft| draft.importance.unwrap()).collect::<Vec<_>>()
    };
    assert_eq!(levels(["1", "0.3"]), [10, 3]);
    assert_eq!(levels(["1", "\"7\""]), [1, 7]);
    assert_eq!(levels(["7", "90"]), [1, 9]);
    assert_eq!(levels(["\"High\"", "\"40%\""]), [8, 4]);
}

#[test]
fn dates_are_read_in_their_usual_spellings() {
    let with_time = [
        "2024-03-28T15:30:00+01:00",
        "2024-03-28 14:30",
        "2024-03-28 15:30:00 +0100",
        "2024-03-28 14:30:00.000 UTC",
        "2024/03/28 14:30:00",
        "28.03.2024 14:30",
        "3/28/2024, 2:30 PM",
        "Thu, 28 Mar 2024 14:30:00 GMT",
        "1711636200",
        "1711636200000",
        "2460398.10416667",
    ];
    let days = ["2024-03-28", "20240328", "28/03/2024", "March 28, 2024", "28 Mar 2024", "2024年3月28日"];
    for (dates, expected) in [(&with_time[..], "2024-03-28T14:30:00Z"), (&days, "2024-03-28T00:00:00Z")] {
        for date in dates {
            let drafts = read("-", json!({"content": "x", "createdAt": date}).to_string()).unwrap();
            assert_eq!(drafts[0].created_at.unwrap().to_string(), expected, "{date}");
        }
    }
}

#[test]
fn a_fault_anywhere_is_named_before_any_draft_is_given() {
    let long = json!({"content": "x".repeat(20_000)}).to_string();
    let faults: [(&[u8], &str); 10] = [
        (b"{\"content\": \"b\n{\"content\": \"c\"}", "line 2: this is not valid JSON"),
        (b"{\n\"content\": b}", "line 3: this is not valid JSON"),
        (b"[{\"content\": \"b\"},", "line 2: what starts here is never closed"),
        (b"stray words", "line 2: expected a JSON object"),
        (b"{\"note\": \"b\"}", "line 2: there is no \"content\", only: note"),
        (b"{\"content\": \"b\", \"Content\": \"c\"}", "line 2: \"Content\" is given twice"),
        (b"{\"content\": \"caf\xe9\"}", "line 2: this is not UTF-8"),
        (
            b"{\"content\": \"b\", \"created_at\": \"01/02/2024\"}",
            "line 2: cannot read \"01/02/2024\" as \"created_at\": the day",
        ),
        (b"{\"content\": \"b\", \"created_at\": \"28.03.24\"}", "line 2: cannot read \"28.03.24\""),
        (long.as_bytes(), "line 2: the content is 20000 bytes"),
    ];
    for (fault, expected) in faults {
        let file = Cursor::new([b"{\"content\": \"a\"}\r\n", fault].concat());
        let message = ImportFile::check(file, "-".as_ref()).err().unwrap().to_string();
        assert!(message.starts_with(expected), "{message}");
    }
}

#[test]
fn markdown_gives_a_memory_for_each_item_and_paragraph() {
    let notes = "---\ntitle: Notes\n---\n[A link](a.md) first\n\n# Home\n\n- Bins go out\n  - on Monday\n* Key is\nunder the pot\n-\n\n\
        Server\n======\nRestart with:\n\n```sh\n# as root\n\nreboot\n```\n\n---\n1. Back up\n";
    let expected = [
        ("", "[A link](a.md) first"),
        ("Home", "Bins go out\n  - on Monday"),
        ("Home", "Key is\nunder the pot"),
        ("Server", "Restart with:\n```sh\n# as root\n\nreboot\n```"),
        ("Server", "Back up"),
    ]
    .map(|(topic, content)| Draft { topic: topic.into(), ..draft(content) });
    assert_eq!(read("notes", notes).unwrap(), expected);
    assert_eq!(read("notes.md", notes.replace('\n', "\r\n")).unwrap(), expected);
}

#[test]
fn an_export_imports_without_loss_and_only_once() {
    let row = |number: usize| {
        json!({"id": number, "content": format!("{number} {}", "-".repeat(8000)), "summary": "s", "topic": "t",
            "tags": ["a, b"], "importance": 1 + number % 3, "source": "chat", "flagged": number == 1,
            "created_at": 1_700_000_000, "updated_at": 1_700_000_500, "Meta": {"nested": [1.5, null]}})
    };
    let lines =
        |memories: &[Memory]| memories.iter().map(|memory| json!(memory).to_string()).collect::<Vec<_>>().join("\n");
    let (first, second) = (Rig::new(), Rig::new());
    first
        .memories
        .import(OWNER, read("-", json!((0..150).map(row).collect::<Vec<_>>()).to_string()).unwrap(), at(0))
        .unwrap();
    let exported = first.export();
    for expected in [(150, 0), (0, 150)] {
        let imported = second.memories.import(OWNER, read("-", lines(&exported)).unwrap(), at(9)).unwrap();
        assert_eq!((imported.added, imported.duplicates), expected);
        assert!(second.export() == exported);
    }
    let found = json!(second.memories.search(OWNER, "42", 1).unwrap());
    assert_eq!((&found[0]["id"], &found[0]["Meta"]), (&json!(42), &row(42)["Meta"]));
}

#[test]
fn damaged_files_never_panic() {
    let random = &mut fastrand::Rng::with_seed(3);
    let pieces = [
        "{",
        "}",
        "[",
        "]",
        "\"",
        "\\",
        "\n",
        "\r",
        " ",
        "- ",
        "# ",
        "```",
        "---",
        "é",
        "1.",
        "{\"content\":\"a\"}",
        ":",
    ];
    let mut read_whole = 0;
    for _ in 0..2000 {
        let text: String = (0..random.usize(..12)).map(|_| pieces[random.usize(..pieces.len())]).collect();
        read_whole += usize::from(read("-", text).is_ok());
    }
    assert!((100..1900).contains(&read_whole));
}
