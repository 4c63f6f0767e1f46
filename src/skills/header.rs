//! What a skill says about itself: front matter, or else its first line.
//!
//! This is not a YAML parser, on purpose. Many real files are not valid YAML, most often for a colon in the description.

use super::SkillError;

#[derive(Debug, Default, Clone, PartialEq)]
pub struct Header {
    pub name: Option<String>,
    pub description: String,
    /// As written, such as `secret:NAS_TOKEN`.
    pub needs: Vec<String>,
    pub body: String,
}

/// How far into a script its `# needs:` comment may be.
const COMMENT_LINES: usize = 20;

impl Header {
    pub fn of_markdown(text: &str) -> Result<Self, SkillError> {
        let lines: Vec<&str> = text.trim_start().lines().collect();
        let is_rule = |line: &&str| line.trim_end() == "---";
        let (matter, body) = match lines.split_first() {
            Some((first, rest)) if is_rule(first) => {
                let end = rest.iter().position(is_rule).ok_or(SkillError::Unclosed)?;
                (&rest[..end], &rest[end + 1..])
            }
            _ => (&[][..], &lines[..]),
        };
        let first_line = || body.iter().map(|line| line.trim_matches(['#', ' ', '\t'])).find(|line| !line.is_empty());
        let description = field(matter, "description", false).or_else(|| first_line().map(str::to_owned));
        Ok(Self {
            name: field(matter, "name", false),
            description: description.ok_or(SkillError::Empty)?,
            needs: needs(&field(matter, "needs", true).unwrap_or_default()),
            body: body.join("\n").trim().to_owned(),
        })
    }

    /// The rest of what a program says comes from its `--help`.
    pub fn of_program(source: &str) -> Self {
        let mut comments = source.lines().take(COMMENT_LINES).map(|line| line.trim_start_matches(['#', '/', ' ']));
        let listed = comments.find_map(|comment| comment.strip_prefix("needs:"));
        Self { needs: needs(listed.unwrap_or_default()), ..Self::default() }
    }
}

/// Other programs use a `needs` field for other things, so only words of our own form count.
fn needs(list: &str) -> Vec<String> {
    let words = list.split([' ', ',', '[', ']', '"', '\'']);
    words
        .filter(|word| ["secret:", "host:", "lan:"].iter().any(|kind| word.starts_with(kind)))
        .map(str::to_owned)
        .collect()
}

/// The value of `key` on one line: plain, quoted or a block, with the lines that are indented below it.
fn field(matter: &[&str], key: &str, may_be_nested: bool) -> Option<String> {
    let indent = |line: &str| line.len() - line.trim_start().len();
    let (at, first) = matter.iter().enumerate().find_map(|(at, line)| {
        let (name, value) = line.split_once([':', '：'])?;
        (name.trim().eq_ignore_ascii_case(key) && (may_be_nested || indent(line) == 0)).then_some((at, value.trim()))
    })?;
    let goes_on = |line: &&&str| {
        line.trim().is_empty() || indent(line) > indent(matter[at]) || line.trim_start().starts_with("- ")
    };
    let is_block = first.starts_with(['|', '>']) && first.len() <= 3;
    let lines = (!is_block).then_some(&first).into_iter().chain(matter[at + 1..].iter().take_while(goes_on));
    let value = lines.flat_map(|line| line.split_whitespace()).collect::<Vec<_>>().join(" ");
    Some(if is_block { value } else { unquoted(value) }).filter(|value| !value.is_empty())
}

fn unquoted(value: String) -> String {
    let inside = |quote| value.strip_prefix(quote)?.strip_suffix(quote);
    match (inside('"'), inside('\'')) {
        (Some(inner), _) => serde_json::from_str(&value).unwrap_or_else(|_| inner.to_owned()),
        (_, Some(inner)) => inner.replace("''", "'"),
        _ => value,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_description_is_read_however_it_is_written() {
        for matter in [
            "description: Use when: it's \"late\"",
            "Description:   'Use when: it''s \"late\"'  ",
            "description: \"Use when: it's \\\"late\\\"\"\nlicense: MIT",
            "description: >-\n  Use when:\n\n  it's \"late\"\nlicense: MIT",
            "metadata:\n  description: no\ndescription:\n  Use when: it's\n  \"late\"",
        ] {
            let header = Header::of_markdown(&format!("\n---\nname: a\n{matter}\n--- \n# Body\n---\n")).unwrap();
            assert_eq!((&*header.description, &*header.body), ("Use when: it's \"late\"", "# Body\n---"), "{matter}");
        }
        assert_eq!(Header::of_markdown("\n# Water plants\nEach week.").unwrap().description, "Water plants");
    }

    #[test]
    fn needs_are_a_line_or_a_list() {
        for matter in [
            "needs: secret:A, host:b:1",
            "needs:\n- secret:A\n- host:b:1",
            "metadata:\n  needs: \"secret:A host:b:1 git\"",
        ] {
            assert_eq!(Header::of_markdown(&format!("---\n{matter}\n---\nx")).unwrap().needs, ["secret:A", "host:b:1"]);
        }
    }
}
