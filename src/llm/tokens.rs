//! A token count without a tokenizer.

/// Costs are in twelfths of a token.
const TOKEN: u64 = 12;

/// About how many tokens `text` takes, erring high.
pub fn estimate_tokens(text: &str) -> u64 {
    let mut previous = ' ';
    let costs = text.chars().map(|c| cost(std::mem::replace(&mut previous, c), c));
    costs.sum::<u64>().div_ceil(TOKEN)
}

fn cost(previous: char, c: char) -> u64 {
    match c {
        // A letter after a digit starts a token: hashes and base64 are far denser than words.
        'a'..='z' | 'A'..='Z' if previous.is_ascii_digit() => TOKEN,
        'a'..='z' => 3,
        'A'..='Z' if previous.is_ascii_lowercase() => TOKEN,
        'A'..='Z' => 6,
        ' ' => 2,
        // Many tokenizers give each digit its own token, and the space before a number another.
        '0'..='9' if previous == ' ' => 2 * TOKEN - 2,
        '\0'..='\x7f' => TOKEN,
        // Accented Latin, Greek, Cyrillic, Hebrew and Arabic.
        '\u{80}'..='\u{7ff}' => 8,
        // Chinese, Japanese, Korean, and the scripts of India and South-East Asia.
        '\u{800}'..='\u{ffff}' => 15,
        _ => 3 * TOKEN,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn dense_text_is_not_counted_as_prose() {
        for (text, expected) in [
            ("", 0..=0),
            ("The quick brown fox jumps over the lazy dog.", 10..=14),
            ("今天天气很好我们去公园", 11..=17),
            ("きょうはいいてんきです", 11..=17),
            ("오늘날씨가정말좋습니다", 11..=17),
            ("31415926535897932384", 20..=22),
            ("1 2 3 4 5", 9..=11),
            (r#"{"a":[1,2],"b":null}"#, 12..=20),
        ] {
            assert!(expected.contains(&estimate_tokens(text)), "{text}: {}", estimate_tokens(text));
        }
    }
}
