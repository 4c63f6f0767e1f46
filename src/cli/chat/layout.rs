//! Markdown's tree as lines for a terminal: wrapped to its width, and styled with no codes but our own.

use unicode_width::UnicodeWidthStr;

use crate::markdown::{Element, Node, Tag};
use crate::text;

pub const BOLD: &str = "1";
pub const DIM: &str = "2";
pub const RED: &str = "31";
pub const GREEN: &str = "32";
pub const YELLOW: &str = "33";
const CYAN: &str = "36";

/// Some text, and the parameters of its style.
type Run = (String, String);

/// `text` in `style`, without any control code of its own.
pub fn styled(style: &str, text: &str) -> String {
    let plain = text.replace(|c: char| c.is_control() && !matches!(c, '\n' | '\t'), "");
    if style.is_empty() || plain.is_empty() { plain } else { format!("\x1b[{style}m{plain}\x1b[0m") }
}

/// A top-level block, with the empty line that ends it.
pub fn block(node: &Node, width: usize) -> Vec<String> {
    let mut lines = blocks(std::slice::from_ref(node), width);
    lines.push(String::new());
    lines
}

fn is_inline(node: &Node) -> bool {
    use Tag::*;
    !matches!(node, Node::Element(element) if !matches!(element.tag, Break | Emphasis | Strong | Struck | Code | Link))
}

fn blocks(nodes: &[Node], width: usize) -> Vec<String> {
    let groups = nodes.chunk_by(|a, b| is_inline(a) && is_inline(b));
    let lines = |group: &[Node]| match group {
        [node @ Node::Element(element)] if !is_inline(node) => element_lines(element, width),
        inline => wrap(runs(inline, ""), width),
    };
    groups.flat_map(lines).collect()
}

fn element_lines(Element { tag, info, children }: &Element, width: usize) -> Vec<String> {
    let narrower = |by: usize| width.saturating_sub(by).max(2);
    match tag {
        Tag::Heading => wrap(runs(children, "1;4"), width),
        Tag::Rule => vec![styled(DIM, &"─".repeat(width.min(40)))],
        Tag::Quote => indented(&styled(DIM, "│ "), &styled(DIM, "│ "), blocks(children, narrower(2))),
        Tag::CodeBlock => {
            let code = text::visible(&children.iter().map(Node::text).collect::<String>()).replace('\t', "    ");
            code.lines().flat_map(|line| cut(line, width)).map(|line| styled(CYAN, line)).collect()
        }
        Tag::Bullets | Tag::Numbers => {
            let item = |(item, number): (&Node, u64)| {
                let mark = if *tag == Tag::Numbers { format!("{number}. ") } else { "• ".to_owned() };
                indented(&mark, &" ".repeat(mark.width()), blocks(std::slice::from_ref(item), narrower(mark.width())))
            };
            children.iter().zip(info.parse().unwrap_or(1)..).flat_map(item).collect()
        }
        Tag::Table => table(children, width),
        _ => blocks(children, width),
    }
}

fn indented(first: &str, rest: &str, lines: Vec<String>) -> Vec<String> {
    lines.iter().enumerate().map(|(at, line)| format!("{}{line}", if at == 0 { first } else { rest })).collect()
}

fn table(rows: &[Node], width: usize) -> Vec<String> {
    let cells = |row: &Node| match row {
        Node::Element(row) => row.children.iter().map(|cell| styled("", &cell.text()).replace('\t', " ")).collect(),
        Node::Text(_) => Vec::new(),
    };
    let rows: Vec<Vec<String>> = rows.iter().map(cells).collect();
    let widest =
        |column: usize| rows.iter().filter_map(|row| row.get(column)).map(|cell| cell.width()).max().unwrap_or(0);
    let widths: Vec<usize> = (0..rows.first().map_or(0, Vec::len)).map(widest).collect();
    let lines = |(at, row): (usize, &Vec<String>)| {
        let padded =
            row.iter().zip(&widths).map(|(cell, widest)| format!("{cell}{}", " ".repeat(widest - cell.width())));
        let line = padded.collect::<Vec<_>>().join(" │ ");
        cut(line.trim_end(), width)
            .into_iter()
            .map(|part| styled(if at == 0 { BOLD } else { "" }, part))
            .collect::<Vec<_>>()
    };
    rows.iter().enumerate().flat_map(lines).collect()
}

fn runs(nodes: &[Node], style: &str) -> Vec<Run> {
    let of = |node: &Node| {
        let Node::Element(Element { tag, info, children }) = node else { return vec![(node.text(), style.to_owned())] };
        let own = match tag {
            Tag::Break => return vec![("\n".to_owned(), String::new())],
            Tag::Strong => BOLD,
            Tag::Emphasis => "3",
            Tag::Struck => "9",
            Tag::Link => "4",
            _ => CYAN,
        };
        let mut inner = runs(children, format!("{style};{own}").trim_start_matches(';'));
        let is_bare = info.trim_end_matches('/') == node.text().trim_end_matches('/');
        inner.extend((*tag == Tag::Link && !is_bare).then(|| (format!(" ({info})"), DIM.to_owned())));
        inner
    };
    nodes.iter().flat_map(of).collect()
}

/// Breaks after spaces, and anywhere in a word that is longer than a line or has no spaces to offer.
fn wrap(runs: Vec<Run>, width: usize) -> Vec<String> {
    let (mut lines, mut line, mut used) = (Vec::new(), String::new(), 0);
    for (text, style) in runs {
        let text = if text == "\n" { text } else { styled("", &text).replace(['\t', '\n'], " ") };
        for word in text.split_inclusive(|c: char| c == ' ' || c >= '\u{2e80}').flat_map(|word| cut(word, width)) {
            if word == "\n" || used + word.trim_end().width() > width {
                lines.push(std::mem::take(&mut line));
                used = 0;
            }
            let word = if used + word.width() > width || word == "\n" { word.trim_end() } else { word };
            line += &styled(&style, word);
            used += word.width();
        }
    }
    lines.push(line);
    lines
}

/// `text` in pieces that each fit `width`. There is always one.
fn cut(text: &str, width: usize) -> Vec<&str> {
    let (mut pieces, mut start, mut used) = (Vec::new(), 0, 0);
    for (at, c) in text.char_indices() {
        let own = unicode_width::UnicodeWidthChar::width(c).unwrap_or(0);
        if used + own > width && at > start {
            pieces.push(&text[start..at]);
            (start, used) = (at, 0);
        }
        used += own;
    }
    pieces.push(&text[start..]);
    pieces
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lines_fit_and_hold_no_foreign_codes() {
        let source = "# Title\n\nsome **bold** words \x1b[2J&#27;[2J and 很长很长很长很长很长很长\n\n1. first item here\n   - inner\n\n|a|b|\n|-|-|\n|天气|x|";
        let lines: Vec<String> = crate::markdown::parse(source).iter().flat_map(|node| block(node, 16)).collect();
        let plain = regex_lite::Regex::new("\x1b\\[[0-9;]+m").unwrap().replace_all(&lines.join("\n"), "").into_owned();
        let expected = "Title\n\nsome bold words \n[2J[2J and 很长\n很长很长很长很长\n很长\n\n1. first item \n   here\n   • inner\n\na    │ b\n天气 │ x\n";
        assert_eq!(plain, expected);
    }
}
