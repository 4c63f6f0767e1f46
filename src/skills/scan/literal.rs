//! What can be told from a piece of text alone, in any language.

use super::{Seen, Sign};

/// The starts of well-known kinds of key, each with the least that follows it.
const KEYS: [(&str, usize); 12] = [
    ("sk-", 28),
    ("sk_live_", 20),
    ("ghp_", 30),
    ("gho_", 30),
    ("ghs_", 30),
    ("github_pat_", 40),
    ("glpat-", 20),
    ("xoxb-", 24),
    ("xoxp-", 24),
    ("AKIA", 16),
    ("AIza", 35),
    ("hf_", 30),
];

const CREDENTIALS: [&str; 16] = [
    ".ssh/id_",
    ".ssh/*",
    ".aws/credentials",
    ".netrc",
    ".git-credentials",
    ".gnupg",
    ".docker/config.json",
    ".kube/config",
    ".config/gcloud",
    ".config/gh/hosts",
    ".pgpass",
    "/etc/shadow",
    "keys.env",
    "/environ",
    "wallet.dat",
    "Login Data",
];

const SHORTEST_BLOB: usize = 200;

/// Whether `word` looks made by a machine, and not like a name or a stand-in.
fn is_random(word: &str) -> bool {
    let lower = word.to_ascii_lowercase();
    let stand_ins = ["example", "xxxx", "your", "1234", "abcd", "test", "dummy", "placeholder"];
    let distinct = word.bytes().fold(0_u128, |set, byte| set | 1 << (byte & 127)).count_ones();
    word.contains(|c: char| c.is_ascii_digit())
        && word.contains(|c: char| c.is_ascii_alphabetic())
        && word.split(['-', '_']).any(|part| part.len() >= 14)
        && distinct >= 10
        && !stand_ins.iter().any(|sign| lower.contains(sign))
}

pub fn holds_key(line: &str) -> bool {
    let is_key = |word: &str| {
        let fits = |(start, least): &(&str, usize)| word.strip_prefix(start).is_some_and(|rest| rest.len() >= *least);
        KEYS.iter().any(fits) && is_random(word)
    };
    let mut words = line.as_bytes().split(|byte| !byte.is_ascii_alphanumeric() && !matches!(byte, b'-' | b'_'));
    line.trim_end().ends_with("PRIVATE KEY-----") && line.contains("-----BEGIN")
        || words.any(|word| word.len() >= 20 && str::from_utf8(word).is_ok_and(is_key))
}

/// Whether giving the variable `name` the constant `value` is writing down a key.
pub fn is_assigned_key(name: &str, value: &str) -> bool {
    let name = name.to_ascii_lowercase();
    ["key", "token", "secret", "password", "passwd"].iter().any(|end| name.ends_with(end))
        && value.len() >= 16
        && !value.contains([' ', ':', '{', '<'])
        && is_random(value)
}

pub fn names_credentials(text: &str) -> bool {
    // A sentence that mentions such a file opens none.
    let is_path = (4..200).contains(&text.len())
        && text.contains(['.', '/', ' '])
        && text.matches(' ').count() <= 2
        && !text.ends_with(".pub");
    let is_in = |place: &&str| match *place {
        "/environ" => text.starts_with("/proc/") && text.ends_with(place),
        place => text.contains(place),
    };
    is_path && (CREDENTIALS.iter().any(is_in) || text.trim_end_matches('/').ends_with(".ssh"))
}

/// Base64 or hex, too long to be a hash. Small pictures are common and harmless, and sequences of letters are not code.
pub fn is_blob(text: &str) -> bool {
    let is_picture = ["iVBOR", "/9j/", "R0lGOD"].iter().any(|start| text.trim_start().starts_with(start));
    text.len() >= SHORTEST_BLOB
        && text.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"+/=\n".contains(&byte))
        && text.bytes().filter(u8::is_ascii_digit).count() * 25 >= text.len()
        && text.contains(|c: char| c.is_ascii_alphabetic())
        && !is_picture
}

/// Characters that a model reads and a person does not see.
pub fn hidden_characters(text: &str, seen: &mut Seen) {
    for (line, number) in text.lines().zip(1..).filter(|(line, _)| !line.is_ascii() || line.contains('\x1b')) {
        let count = |is_it: fn(&char) -> bool| line.chars().filter(is_it).count();
        // The flags of England, Scotland and Wales are spelt with six tags each.
        let tags = count(|c| matches!(c, '\u{e0000}'..='\u{e007f}' | '\u{e0100}'..='\u{e01ef}'));
        let is_smuggling = tags > 6 * count(|c| *c == '\u{1f3f4}') + 3;
        // Joiners are part of emoji and of Persian, and a stray zero-width space comes with pasted text.
        let widthless = line.split(|c| !matches!(c, '\u{200b}'..='\u{200d}' | '\u{2060}'..='\u{2064}' | '\u{feff}'));
        if is_smuggling || widthless.map(|run| run.chars().count()).any(|run| run >= 16) {
            seen.push((Sign::SmuggledText, number));
        } else if count(|c| matches!(c, '\u{202d}' | '\u{202e}' | '\x1b')) > 0 || count(|c| *c == '\u{200b}') > 4 {
            seen.push((Sign::HiddenText, number));
        }
    }
}
