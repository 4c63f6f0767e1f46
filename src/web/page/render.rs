//! Gives each HTML element its Markdown.

use std::ops::Range;

use url::Url;

use super::role;
use crate::web::links;
use crate::web::markdown::{Gap, Markdown, Start};
use crate::web::markup::{Tag, Visitor};

#[derive(Default)]
pub struct Renderer {
    pub out: Markdown,
    pub title: String,
    /// The longest stretch of text that the page marks as its content.
    pub main: Range<usize>,
    pub has_script: bool,
    /// Where a `<meta>` refresh or a frame leads.
    pub leads_to: Vec<Url>,
    /// With none, links are plain text.
    base: Option<Url>,
    keeps_boilerplate: bool,
    open: Vec<Open>,
    /// How many open elements are left out.
    skipped: usize,
    /// The next number of each open list, if it is numbered.
    lists: Vec<Option<usize>>,
    tables: Vec<Table>,
    in_link: bool,
}

#[derive(Default)]
struct Table {
    has_head: bool,
    cells: usize,
    /// The columns that the last cell took.
    span: usize,
}

struct Open {
    kind: Kind,
    start: Start,
    gap: Gap,
    is_main: bool,
    was_in_cell: bool,
}

enum Kind {
    Other,
    Title,
    Heading,
    Link(Url),
    Code,
    Struck,
    Verbatim,
    List,
    Table,
    Row,
    Cell,
}

impl Renderer {
    pub fn new(base: &Url, keeps_boilerplate: bool) -> Self {
        Self { base: Some(base.clone()), keeps_boilerplate, ..Self::default() }
    }

    fn address(&self, href: Option<String>) -> Option<Url> {
        links::resolve(self.base.as_ref()?, &href.filter(|href| !href.starts_with('#'))?)
    }

    /// Notes what `tag` says about the page as a whole.
    fn note(&mut self, tag: &Tag) {
        let target = match tag.name {
            "script" => return self.has_script = true,
            "base" => return self.base = self.address(tag.get("href")).or(self.base.take()),
            "frame" => tag.get("src"),
            "meta" if tag.has("http-equiv", &["refresh"]) => {
                tag.get("content").and_then(|content| Some(content.split_once('=')?.1.trim_matches('\'').to_owned()))
            }
            _ => None,
        };
        if self.leads_to.len() < 10 {
            self.leads_to.extend(self.address(target));
        }
    }

    /// What `tag` is, and the mark that opens it.
    fn enter(&mut self, tag: &Tag) -> (Kind, String) {
        let (kind, mark) = match tag.name {
            _ if self.out.is_verbatim => (Kind::Other, ""),
            "title" => (Kind::Title, ""),
            "h1" | "h2" | "h3" | "h4" | "h5" | "h6" if !self.in_link && !self.out.in_cell => {
                return (Kind::Heading, "#".repeat(tag.name[1..].parse().unwrap_or(1)) + " ");
            }
            "a" if !self.in_link => self.address(tag.get("href")).map_or((Kind::Other, ""), |to| (Kind::Link(to), "[")),
            "code" => (Kind::Code, "`"),
            "pre" => (Kind::Verbatim, "```\n"),
            "blockquote" => (Kind::Other, "> "),
            "del" | "s" => (Kind::Struck, "~~"),
            "ul" | "ol" => (Kind::List, ""),
            "li" if !self.out.in_cell => return (Kind::Other, self.bullet()),
            "table" => (Kind::Table, ""),
            "tr" => (Kind::Row, ""),
            "td" | "th" => (Kind::Cell, ""),
            _ => (Kind::Other, ""),
        };
        match kind {
            Kind::Link(_) => self.in_link = true,
            Kind::Verbatim => self.out.is_verbatim = true,
            Kind::List => {
                let first = || tag.get("start").and_then(|start| start.parse().ok()).unwrap_or(1);
                self.lists.push((tag.name == "ol").then(first));
            }
            Kind::Table => self.tables.push(Table::default()),
            Kind::Cell => self.enter_cell(tag),
            _ => {}
        }
        (kind, mark.to_owned())
    }

    fn bullet(&mut self) -> String {
        let indent = "  ".repeat(self.lists.len().clamp(1, 8) - 1);
        match self.lists.last_mut() {
            Some(Some(next)) => format!("{indent}{}. ", std::mem::replace(next, next.saturating_add(1))),
            _ => format!("{indent}- "),
        }
    }

    /// The bars before a cell outlive it when it is empty, which keeps the columns in line.
    fn enter_cell(&mut self, tag: &Tag) {
        self.out.gap(Gap::Space);
        self.out.in_cell = true;
        let Some(table) = self.tables.last_mut() else { return };
        self.out.begin(&"| ".repeat(table.span.max(1)));
        table.span = tag.get("colspan").and_then(|span| span.parse().ok()).unwrap_or(1).clamp(1, 20);
        table.cells += table.span;
    }

    fn leave_row(&mut self, start: Start) {
        let has_text = self.out.end(start, &" |".repeat(self.tables.last().map_or(1, |table| table.span)));
        if has_text {
            self.out.close_empty_cells();
        }
        let Some(table) = self.tables.last_mut() else { return };
        if has_text && !table.has_head && table.cells > 1 {
            self.out.end(start, &format!("\n|{}", "---|".repeat(table.cells.min(100))));
        }
        *table = Table { has_head: table.has_head || has_text, ..Table::default() };
    }

    fn leave(&mut self, kind: Kind, start: Start) {
        let link;
        let mark = match kind {
            Kind::Link(to) => {
                self.in_link = false;
                link = format!("]({})", links::written(&to));
                &link
            }
            Kind::Code => "`",
            Kind::Struck => "~~",
            Kind::Verbatim => {
                self.out.is_verbatim = false;
                if self.out.text.ends_with('\n') { "```" } else { "\n```" }
            }
            Kind::List => {
                self.lists.pop();
                ""
            }
            Kind::Table => {
                self.tables.pop();
                ""
            }
            Kind::Row => return self.leave_row(start),
            Kind::Other | Kind::Title | Kind::Heading | Kind::Cell => "",
        };
        self.out.end(start, mark);
    }

    fn gap_around(&self, name: &str) -> Gap {
        let gap = match name {
            "ul" | "ol" if !self.lists.is_empty() => Gap::Line,
            "p" | "h1" | "h2" | "h3" | "h4" | "h5" | "h6" | "ul" | "ol" | "dl" | "table" | "pre" | "blockquote"
            | "hr" | "article" | "main" | "section" | "figure" => Gap::Paragraph,
            "div" | "br" | "li" | "dt" | "dd" | "tr" | "header" | "footer" | "nav" | "aside" | "form" | "caption"
            | "figcaption" | "summary" | "details" | "address" | "center" | "fieldset" => Gap::Line,
            "button" | "label" => Gap::Space,
            _ => Gap::None,
        };
        let is_in_heading = matches!(self.open.last(), Some(Open { kind: Kind::Heading, .. }));
        match gap {
            _ if self.out.is_verbatim => Gap::None,
            Gap::Line | Gap::Paragraph if self.in_link || is_in_heading => Gap::Space,
            _ => gap,
        }
    }
}

impl Visitor for Renderer {
    fn open(&mut self, tag: &Tag) {
        self.note(tag);
        let is_unwanted = || !self.keeps_boilerplate && !self.out.is_verbatim && role::is_boilerplate(tag);
        if self.skipped > 0 || role::is_never_text(tag) || role::is_hidden(tag) || is_unwanted() {
            self.skipped += 1;
            return;
        }
        let (gap, was_in_cell) = (self.gap_around(tag.name), self.out.in_cell);
        self.out.in_cell &= !matches!(tag.name, "table" | "pre" | "h1" | "h2");
        self.out.gap(gap);
        let (kind, mark) = self.enter(tag);
        let start = self.out.begin(&mark);
        self.open.push(Open { kind, start, gap, is_main: role::is_main(tag), was_in_cell });
        match tag.name {
            "br" if self.out.is_verbatim => self.out.write("\n"),
            "img" => self.out.write(
                &tag.get("alt").filter(|alt| !alt.is_empty()).map_or_else(String::new, |alt| format!(" {alt} ")),
            ),
            "sup" if self.out.text.ends_with(|c: char| c.is_ascii_digit()) => {
                self.out.begin("^");
            }
            _ => {}
        }
    }

    fn text(&mut self, text: &str) {
        match self.open.last() {
            _ if self.skipped > 0 => {}
            Some(Open { kind: Kind::Title, .. }) if self.title.len() > 1000 => {}
            Some(Open { kind: Kind::Title, .. }) => self.title.push_str(text),
            _ => self.out.write(text),
        }
    }

    fn close(&mut self) {
        if self.skipped > 0 {
            self.skipped -= 1;
            return;
        }
        let Some(open) = self.open.pop() else { return };
        self.leave(open.kind, open.start);
        self.out.gap(open.gap);
        self.out.in_cell = open.was_in_cell;
        let written = open.start.at..self.out.text.len();
        if open.is_main && written.len() > self.main.len() {
            self.main = written;
        }
    }

    fn is_full(&self) -> bool {
        self.out.is_full()
    }
}
