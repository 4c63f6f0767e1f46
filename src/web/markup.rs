//! Streams HTML as balanced open, text and close events, without building a tree.

use std::cell::{Cell, RefCell};
use std::io::BufRead;
use std::rc::Rc;

use html_escape::decode_html_entities;
use lol_html::html_content::{Element, TextChunk, TextType};
use lol_html::{ElementContentHandlers, HtmlRewriter, MemorySettings, Selector, Settings, doc_text, element};

use super::ReadError;

/// Holds one tag, which may carry an image as a `data:` address.
const PARSER_BYTES: usize = 6 << 20;
/// Each attribute costs the parser far more memory than its bytes.
const MOST_WORDS_IN_TAG: usize = 100_000;
/// The parser counts omitted end tags as nesting, so a long table needs a lot.
const MOST_UNCLOSED: usize = 20_000;
const LONGEST_ENTITY: usize = 34;

pub trait Visitor {
    fn open(&mut self, tag: &Tag);
    fn text(&mut self, text: &str);
    fn close(&mut self);
    fn is_full(&self) -> bool;
}

pub struct Tag<'a> {
    pub name: &'a str,
    /// Whether the selector given to [`walk`] matches.
    pub is_match: bool,
    lookup: &'a dyn Fn(&str) -> Option<String>,
}

impl Tag<'_> {
    pub fn get(&self, attribute: &str) -> Option<String> {
        (self.lookup)(attribute).map(|value| decode_html_entities(&value).into_owned())
    }

    /// Whether `attribute`, a list of words, holds one of `words`.
    pub fn has(&self, attribute: &str, words: &[&str]) -> bool {
        let is_listed = |word: &str| words.iter().any(|listed| listed.eq_ignore_ascii_case(word));
        (self.lookup)(attribute).is_some_and(|value| value.split_ascii_whitespace().any(is_listed))
    }
}

pub fn selector(css: &str) -> Result<Selector, ReadError> {
    // The selector parser recurses into brackets.
    if css.len() > 1000 || css.matches(['(', '[', '{']).count() > 16 {
        return Err(ReadError::Selector("it is too long".into()));
    }
    css.parse().map_err(|error: lol_html::errors::SelectorError| ReadError::Selector(error.to_string()))
}

/// Shows `html` to `visitor`. False if a limit stopped it before the end.
pub fn walk(html: impl BufRead, selector: Option<&Selector>, visitor: &mut dyn Visitor) -> bool {
    let ends = Rc::new(Ends { outermost: Cell::new(usize::MAX), unclosed: Cell::new(0) });
    let walk = RefCell::new(Walk { visitor, open: Vec::new(), count: 0, ends, held: String::new() });
    let is_match = Cell::new(false);
    let mut settings = Settings::new()
        .with_strict(false)
        .with_memory_settings(MemorySettings::new().with_max_allowed_memory_usage(PARSER_BYTES));
    if let Some(selector) = selector {
        let handlers = ElementContentHandlers::default().element(|_: &mut Element| {
            is_match.set(true);
            Ok(())
        });
        settings = settings.append_element_content_handler((std::borrow::Cow::Borrowed(selector), handlers));
    }
    let settings = settings
        .append_element_content_handler(element!("*", |element| walk.borrow_mut().element(element, is_match.take())))
        .append_document_content_handler(doc_text!(|chunk| {
            walk.borrow_mut().text(chunk);
            Ok(())
        }));
    let is_whole = parse(html, settings, || walk.borrow().visitor.is_full()).is_some();
    walk.borrow_mut().close_from(0);
    is_whole
}

fn parse(mut html: impl BufRead, settings: Settings, is_full: impl Fn() -> bool) -> Option<()> {
    let words_in_tag = Cell::new(0);
    let mut parser = HtmlRewriter::new(settings, |_: &[u8]| words_in_tag.set(0));
    loop {
        let chunk = html.fill_buf().ok()?;
        if chunk.is_empty() {
            return parser.end().ok();
        }
        let gaps = chunk.iter().filter(|byte| byte.is_ascii_whitespace() || b"/\"'".contains(byte)).count();
        words_in_tag.set(words_in_tag.get() + gaps);
        if is_full() || words_in_tag.get() > MOST_WORDS_IN_TAG {
            return None;
        }
        parser.write(chunk).ok()?;
        let length = chunk.len();
        html.consume(length);
    }
}

/// What end tags report. Their handlers cannot borrow, so the walk catches up at its next event.
struct Ends {
    outermost: Cell<usize>,
    unclosed: Cell<usize>,
}

struct Walk<'a> {
    visitor: &'a mut dyn Visitor,
    /// The number and name of each open element.
    open: Vec<(usize, String)>,
    count: usize,
    ends: Rc<Ends>,
    /// The start of an entity that a chunk ended in.
    held: String,
}

impl Walk<'_> {
    fn element(&mut self, element: &mut Element, is_match: bool) -> lol_html::HandlerResult {
        self.close_from(self.ends.outermost.replace(usize::MAX));
        let name = element.tag_name();
        if let Some(number) = self.ended_by(&name) {
            self.close_from(number);
        }
        self.visitor.open(&Tag { name: &name, is_match, lookup: &|name| element.get_attribute(name) });
        if !element.can_have_content() {
            self.visitor.close();
            return Ok(());
        }
        self.count += 1;
        self.open.push((self.count, name));
        let (number, ends) = (self.count, Rc::clone(&self.ends));
        if ends.unclosed.replace(ends.unclosed.get() + 1) > MOST_UNCLOSED {
            return Err(ReadError::TooComplex.into());
        }
        element.on_end_tag(Box::new(move |_| {
            ends.outermost.set(ends.outermost.get().min(number));
            ends.unclosed.set(ends.unclosed.get() - 1);
            Ok(())
        }))
    }

    /// The open element whose end tag may be left out before `name`.
    fn ended_by(&self, name: &str) -> Option<usize> {
        let (ended, within): (&[&str], &[&str]) = match name {
            "li" => (&["li"], &["ul", "ol", "menu"]),
            "dt" | "dd" => (&["dt", "dd"], &["dl"]),
            "td" | "th" => (&["td", "th"], &["table"]),
            "tr" => (&["tr"], &["table"]),
            "a" => (&["a"], &["table"]),
            "p" | "div" | "ul" | "ol" | "table" | "pre" | "h1" | "h2" | "h3" | "h4" => (&["p"], &["table", "button"]),
            _ => return None,
        };
        let mut near = self.open.iter().rev().take(16).take_while(|(_, name)| !within.contains(&name.as_str()));
        near.find(|(_, name)| ended.contains(&name.as_str())).map(|(number, _)| *number)
    }

    fn close_from(&mut self, first: usize) {
        while self.open.pop_if(|(number, _)| *number >= first).is_some() {
            self.visitor.close();
        }
    }

    fn text(&mut self, chunk: &TextChunk) {
        self.close_from(self.ends.outermost.replace(usize::MAX));
        if matches!(chunk.text_type(), TextType::ScriptData | TextType::RawText) {
            return;
        }
        self.held.push_str(chunk.as_str());
        let may_go_on = |at: &usize| !chunk.last_in_text_node() && self.held.len() - at < LONGEST_ENTITY;
        let ready = self.held.rfind('&').filter(may_go_on).unwrap_or(self.held.len());
        self.visitor.text(&decode_html_entities(&self.held[..ready]));
        self.held.drain(..ready);
    }
}
