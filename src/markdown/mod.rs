//! Markdown, read once into a small tree that the page, the terminal and other channels draw.
//!
//! The tree cannot express raw HTML, an image or a link that runs anything, so no channel has to look for them.

mod stream;

use pulldown_cmark::{Alignment, CodeBlockKind, Event, LinkType, Options, Parser, Tag as Source, TextMergeStream};
use serde::{Deserialize, Serialize};
use url::Url;

pub use self::stream::{Progress, Stream};

/// Deeper nesting is flattened: whatever walks the tree does so by recursion.
const DEEPEST: usize = 24;

/// Code is cut into pieces of this many lines, so that a growing block changes only its last.
const LINES_IN_A_PIECE: usize = 40;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(untagged)]
pub enum Node {
    Text(String),
    Element(Element),
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Element {
    pub tag: Tag,
    /// A link's address, a code block's language, a heading's level, a list's first number or a cell's alignment.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub info: String,
    pub children: Vec<Node>,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Tag {
    Paragraph,
    Heading,
    Quote,
    /// Holds only text.
    CodeBlock,
    Bullets,
    Numbers,
    Item,
    Table,
    Row,
    HeadCell,
    Cell,
    Rule,
    Break,
    Emphasis,
    Strong,
    Struck,
    Code,
    /// To an http, https or mailto address.
    Link,
}

impl Node {
    fn element(tag: Tag, info: impl ToString, children: Vec<Self>) -> Self {
        Self::Element(Element { tag, info: info.to_string(), children })
    }

    /// Its words alone.
    pub fn text(&self) -> String {
        match self {
            Self::Text(text) => text.clone(),
            Self::Element(element) => element.children.iter().map(Self::text).collect(),
        }
    }
}

fn parser(text: &str) -> Parser<'_> {
    Parser::new_ext(text, Options::ENABLE_TABLES | Options::ENABLE_STRIKETHROUGH | Options::ENABLE_TASKLISTS)
}

/// A noncharacter, which counts as a letter while the text is parsed and is then taken out.
const PAD: char = '\u{fdd0}';

fn is_wide_punctuation(c: char) -> bool {
    matches!(c, '‘'..='‟' | '…' | '—' | '\u{3000}'..='\u{303f}' | '\u{ff00}'..='\u{ff65}') && !c.is_alphanumeric()
}

/// CommonMark wants a space beside `**` when there is punctuation on its inside. Chinese has no spaces: `**注意：**明天`.
fn padded(text: &str) -> String {
    let pad = |(at, piece): (usize, &str)| {
        let before = (at > 0 && piece.starts_with(is_wide_punctuation)).then_some(PAD);
        let after = piece.strip_suffix("**").filter(|rest| rest.ends_with(is_wide_punctuation));
        String::from_iter(before) + &after.map_or(piece.to_owned(), |rest| format!("{rest}{PAD}**"))
    };
    text.split_inclusive("**").enumerate().map(pad).collect()
}

/// The blocks of `text`.
pub fn parse(text: &str) -> Vec<Node> {
    let mut builder = Builder::default();
    TextMergeStream::new(parser(&padded(text))).for_each(|event| builder.take(event));
    builder.blocks
}

#[derive(Default)]
struct Builder {
    blocks: Vec<Node>,
    open: Vec<Element>,
    /// For each start that has not ended, whether it opened an element.
    starts: Vec<bool>,
    columns: Vec<Alignment>,
    in_head: bool,
}

impl Builder {
    fn take(&mut self, event: Event) {
        match event {
            Event::Start(source) => {
                let element = self.translate(source).filter(|_| self.open.len() < DEEPEST);
                self.starts.push(element.is_some());
                self.open.extend(element.map(|(tag, info)| Element { tag, info, children: Vec::new() }));
            }
            Event::End(_) => {
                if let Some(mut element) = self.starts.pop().filter(|&opened| opened).and_then(|_| self.open.pop()) {
                    if element.tag == Tag::Link && element.children.is_empty() {
                        element.children.push(Node::Text(element.info.clone()));
                    }
                    self.add(Node::Element(element));
                }
            }
            Event::Text(text) => self.words(&text.replace(PAD, "")),
            Event::Code(code) => self.add(Node::element(Tag::Code, "", vec![Node::Text(code.replace(PAD, ""))])),
            // Models break lines in table cells with it.
            Event::InlineHtml(html) if matches!(&*html, "<br>" | "<br/>" | "<br />") => self.take(Event::HardBreak),
            Event::Html(html) | Event::InlineHtml(html) => self.add(Node::Text(html.replace(PAD, ""))),
            // In a chat, a new line is meant as one.
            Event::SoftBreak | Event::HardBreak => self.add(Node::element(Tag::Break, "", Vec::new())),
            Event::Rule => self.add(Node::element(Tag::Rule, "", Vec::new())),
            Event::TaskListMarker(is_done) => self.add(Node::Text(if is_done { "☑ " } else { "☐ " }.into())),
            Event::InlineMath(_) | Event::DisplayMath(_) | Event::FootnoteReference(_) => {}
        }
    }

    /// `None` keeps what is inside, without an element around it.
    fn translate(&mut self, source: Source) -> Option<(Tag, String)> {
        let plain = |tag| Some((tag, String::new()));
        match source {
            Source::Paragraph => plain(Tag::Paragraph),
            Source::Heading { level, .. } => Some((Tag::Heading, (level as u8).to_string())),
            Source::BlockQuote(_) => plain(Tag::Quote),
            Source::CodeBlock(CodeBlockKind::Fenced(info)) => {
                Some((Tag::CodeBlock, crate::text::clip(info.split_whitespace().next().unwrap_or_default(), 24)))
            }
            Source::CodeBlock(CodeBlockKind::Indented) | Source::HtmlBlock => plain(Tag::CodeBlock),
            Source::List(Some(first)) => Some((Tag::Numbers, first.to_string())),
            Source::List(None) => plain(Tag::Bullets),
            Source::Item => plain(Tag::Item),
            Source::Table(columns) => {
                self.columns = columns;
                plain(Tag::Table)
            }
            Source::TableHead | Source::TableRow => {
                self.in_head = source == Source::TableHead;
                plain(Tag::Row)
            }
            Source::TableCell => {
                let alignment = match self.columns.get(self.open.last().map_or(0, |row| row.children.len())) {
                    Some(Alignment::Center) => "center",
                    Some(Alignment::Right) => "right",
                    _ => "",
                };
                Some((if self.in_head { Tag::HeadCell } else { Tag::Cell }, alignment.to_owned()))
            }
            Source::Emphasis => plain(Tag::Emphasis),
            Source::Strong => plain(Tag::Strong),
            Source::Strikethrough => plain(Tag::Struck),
            _ if self.is_in(Tag::Link) => None,
            Source::Link { link_type: LinkType::Email, dest_url, .. } => link(&format!("mailto:{dest_url}")),
            // Loading an image would send its address, and whatever a model put in that, without a tap.
            Source::Link { dest_url, .. } | Source::Image { dest_url, .. } => link(&dest_url),
            _ => None,
        }
    }

    fn is_in(&self, tag: Tag) -> bool {
        self.open.iter().any(|element| element.tag == tag)
    }

    fn add(&mut self, node: Node) {
        self.open.last_mut().map_or(&mut self.blocks, |parent| &mut parent.children).push(node);
    }

    fn words(&mut self, mut text: &str) {
        if self.is_in(Tag::CodeBlock) {
            let lines: Vec<&str> = text.split_inclusive('\n').collect();
            return lines.chunks(LINES_IN_A_PIECE).for_each(|piece| self.add(Node::Text(piece.concat())));
        }
        while let Some((before, address, after)) = bare_address(text).filter(|_| !self.is_in(Tag::Link)) {
            self.add(Node::Text(before.into()));
            let shown = Node::Text(address.into());
            self.add(link(address).map_or(shown.clone(), |(tag, url)| Node::element(tag, url, vec![shown])));
            text = after;
        }
        self.add(Node::Text(text.into()));
    }
}

fn link(address: &str) -> Option<(Tag, String)> {
    let url =
        Url::parse(&address.replace(PAD, "")).ok().filter(|url| matches!(url.scheme(), "http" | "https" | "mailto"))?;
    Some((Tag::Link, url.into()))
}

/// `text` cut before and after its first web address. Punctuation after one belongs to the sentence.
fn bare_address(text: &str) -> Option<(&str, &str, &str)> {
    let is_start = |&at: &usize| text[at..].starts_with("http://") || text[at..].starts_with("https://");
    let (before, rest) = text.split_at(text.match_indices("http").map(|(at, _)| at).find(is_start)?);
    let ends_before = |&((_, last), (_, next)): &((usize, char), (usize, char))| match next {
        '<' | '>' | '"' => true,
        // Chinese puts no space after an address, but a name in one starts after a separator.
        '\u{2e80}'.. => !next.is_alphanumeric() || last.is_ascii_alphanumeric(),
        _ => !next.is_ascii_graphic() && !next.is_alphanumeric(),
    };
    let word =
        rest.char_indices().zip(rest.char_indices().skip(1)).find(ends_before).map_or(rest, |(_, (at, _))| &rest[..at]);
    let is_closed = word.contains('(');
    let address = word.trim_end_matches(|c| ".,;:!?']".contains(c) || c == ')' && !is_closed);
    Some((before, address, &rest[address.len()..]))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn links(nodes: &[Node]) -> Vec<String> {
        let within = |node: &Node| match node {
            Node::Element(element) if element.tag == Tag::Link => vec![element.info.clone()],
            Node::Element(element) => links(&element.children),
            Node::Text(_) => Vec::new(),
        };
        nodes.iter().flat_map(within).collect()
    }

    #[test]
    fn only_web_and_mail_addresses_become_links() {
        let text = "[a](javascript:alert(1)) [b](JaVa&#9;script:x) [c](data:text/html,x) [d](/api) <file:///etc/passwd> \
            ![e](https://example.com/e.png) <me@example.com> 见https://example.com/a_(b)。(https://example.com/c).";
        let expected = [
            "https://example.com/e.png",
            "mailto:me@example.com",
            "https://example.com/a_(b)",
            "https://example.com/c",
        ];
        assert_eq!(links(&parse(text)), expected);
    }

    #[test]
    fn an_address_keeps_its_own_letters_and_not_the_sentences() {
        let found = links(&parse("https://example.com/München, https://example.com/北京。见https://example.com/a然后"));
        assert_eq!(
            found,
            ["M%C3%BCnchen", "%E5%8C%97%E4%BA%AC", "a"].map(|path| format!("https://example.com/{path}"))
        );
    }

    #[test]
    fn bold_works_beside_chinese_punctuation() {
        let [Node::Element(paragraph)] = &parse("**注意：**明天有雨，**“重点”**是带伞。`：**`")[..]
        else {
            panic!("not one block")
        };
        let parts = paragraph.children.iter().map(|node| (matches!(node, Node::Element(_)), node.text()));
        let expected = [(true, "注意："), (false, "明天有雨，"), (true, "“重点”"), (false, "是带伞。"), (true, "：**")];
        assert_eq!(parts.collect::<Vec<_>>(), expected.map(|(is_marked, text)| (is_marked, text.to_owned())));
    }

    #[test]
    fn deep_nesting_keeps_its_words_and_not_its_depth() {
        let blocks = parse(&format!("{} deep", ">".repeat(100_000)));
        assert_eq!(blocks[0].text(), "deep");
        assert_eq!(serde_json::json!(blocks).to_string().matches("quote").count(), DEEPEST);
    }
}
