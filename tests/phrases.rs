//! Every sentence in the source has a translation with the same parameters, and no translation is left over.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;

use regex_lite::Regex;

fn sources(folder: &Path, extension: &str) -> String {
    let paths = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    let text = |path: std::path::PathBuf| match path.extension() {
        None if path.is_dir() => sources(&path, extension),
        Some(found) if found == extension => fs::read_to_string(path).unwrap(),
        _ => String::new(),
    };
    paths.map(text).collect()
}

/// The string literals that follow `opening`, outside comments.
fn codes(source: &str, opening: &str) -> BTreeSet<String> {
    let source = Regex::new(r"(?m)^\s*//.*|\\\n\s*").unwrap().replace_all(source, "");
    let call = Regex::new(&format!(r#"{opening}\s*("(?:[^"\\]|\\.)*")"#)).unwrap();
    call.captures_iter(&source).map(|found| serde_json::from_str(&found[1]).unwrap()).collect()
}

fn check(codes: BTreeSet<String>, catalogue: &str) {
    let translations: BTreeMap<String, String> = serde_json::from_slice(&fs::read(catalogue).unwrap()).unwrap();
    let missing: BTreeMap<_, _> =
        codes.iter().filter(|code| !translations.contains_key(*code)).map(|code| (code, "")).collect();
    let unused: Vec<_> = translations.keys().filter(|code| !codes.contains(*code)).collect();
    assert!(
        missing.is_empty() && unused.is_empty(),
        "{catalogue} lacks {:#}\nand has no use for {unused:#?}",
        serde_json::json!(missing)
    );
    let parameter = Regex::new(r"\{\w+\}").unwrap();
    let parameters =
        |text: &str| parameter.find_iter(text).map(|found| found.as_str().to_owned()).collect::<BTreeSet<_>>();
    for (code, translation) in &translations {
        assert!(!translation.is_empty() && parameters(code) == parameters(translation), "{code:?}: {translation:?}");
    }
}

#[test]
fn the_servers_sentences_are_all_translated() {
    check(codes(&sources(Path::new("src"), "rs"), r"\bsay!\("), "src/phrase/zh.json");
}

#[test]
fn the_pages_words_are_all_translated() {
    check(codes(&sources(Path::new("src"), "js"), r"\bt\("), "src/channels/web/page/zh.json");
}
