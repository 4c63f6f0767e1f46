//! Lists the newest entries of an RSS or Atom feed.

use html_escape::decode_html_entities;
use jiff::Timestamp;
use jiff::fmt::rfc2822::DateTimeParser;
use jiff::tz::TimeZone;
use quick_xml::Reader;
use quick_xml::events::{BytesStart, Event};
use url::Url;

use super::{ReadError, Source, charset, links, one_line, page};

const MOST_ENTRIES: usize = 50;
const LONGEST_FIELD: usize = 16 << 10;
/// The parser keeps the name of each unclosed element.
const DEEPEST: usize = 20_000;

#[derive(Default)]
struct Entry {
    title: String,
    link: String,
    id: String,
    enclosure: String,
    published: String,
    updated: String,
    summary: String,
    content: String,
    time: Option<Timestamp>,
}

#[derive(Default)]
struct Feed {
    title: String,
    newest: Vec<Entry>,
    count: usize,
    depth: usize,
    entry: Option<Entry>,
    /// The name of the element whose text is being gathered in `value`.
    field: Option<String>,
    value: String,
}

pub fn read(source: &Source, zone: &TimeZone) -> Result<String, ReadError> {
    let mut feed = Feed::default();
    let damage = feed.parse(source).err();
    if let (Some(damage), 0) = (&damage, feed.count) {
        return Err(ReadError::Feed(one_line(damage, 200)));
    }
    let title = page::summary(&feed.title, 300);
    let mut text = format!("# {title}\n\nFeed entries: {} of {}, newest first.", feed.newest.len(), feed.count);
    text.extend(feed.newest.iter().map(|entry| entry.show(source.url, zone)));
    text.extend(damage.map(|_| "\n\n[The rest of the feed is damaged.]"));
    Ok(text)
}

impl Feed {
    fn parse(&mut self, source: &Source) -> Result<(), String> {
        let mut reader = Reader::from_reader(charset::decoded(source));
        let config = reader.config_mut();
        (config.allow_dangling_amp, config.allow_unmatched_ends) = (true, true);
        (config.check_end_names, config.expand_empty_elements) = (false, true);
        let mut buffer = Vec::new();
        while self.depth < DEEPEST {
            buffer.clear();
            match reader.read_event_into(&mut buffer).map_err(|error| error.to_string())? {
                Event::Start(tag) => self.open(&tag),
                Event::End(tag) => self.close(tag.name().0),
                Event::Text(text) => self.gather(&text),
                Event::CData(text) => self.gather(&text),
                Event::GeneralRef(name) => self.gather(&decode_html_entities(&format!("&{};", &*name))),
                Event::Eof if self.entry.is_some() => return Err("it ends inside an entry".into()),
                Event::Eof => return Ok(()),
                _ => {}
            }
        }
        Err("it is nested too deeply".into())
    }

    fn open(&mut self, tag: &BytesStart) {
        self.depth += 1;
        if self.field.is_some() {
            return self.gather(" ");
        }
        let name = tag.name().0.trim_start_matches("atom:");
        match &mut self.entry {
            None if matches!(name, "item" | "entry") => self.entry = Some(Entry::default()),
            None if name == "title" && self.title.is_empty() => self.field = Some(tag.name().0.to_owned()),
            None => {}
            Some(_) if name == "media:group" => {}
            Some(entry) => {
                entry.take_link(name, tag);
                self.field = Some(tag.name().0.to_owned());
            }
        }
    }

    fn gather(&mut self, text: &str) {
        if self.field.is_some() {
            self.value.push_str(&text[..text.floor_char_boundary(LONGEST_FIELD - self.value.len())]);
        }
    }

    /// A field ends by name, because feeds hold HTML whose tags do not pair up.
    fn close(&mut self, name: &str) {
        self.depth = self.depth.saturating_sub(1);
        if self.field.as_ref().is_some_and(|field| field != name) {
            return;
        }
        if self.field.take().is_some() {
            let value = std::mem::take(&mut self.value);
            match &mut self.entry {
                Some(entry) => entry.set(name.trim_start_matches("atom:"), value.trim()),
                None => self.title = value,
            }
        } else if let Some(entry) = self.entry.take_if(|_| matches!(name, "item" | "entry" | "atom:entry")) {
            self.add(entry);
        }
    }

    fn add(&mut self, mut entry: Entry) {
        entry.time = time(&entry.published).or_else(|| time(&entry.updated));
        self.count += 1;
        let place = self.newest.partition_point(|other| other.time >= entry.time);
        self.newest.insert(place, entry);
        self.newest.truncate(MOST_ENTRIES);
    }
}

impl Entry {
    fn take_link(&mut self, name: &str, tag: &BytesStart) {
        let get = |key: &str| {
            let found = tag.attributes().with_checks(false).take(32).flatten().find(|found| found.key.0 == key)?;
            Some(decode_html_entities(&found.value).into_owned())
        };
        match name {
            "link" if get("rel").is_none_or(|rel| rel == "alternate") => {
                self.set(name, &get("href").unwrap_or_default())
            }
            "enclosure" => self.set(name, &get("url").unwrap_or_default()),
            _ => {}
        }
    }

    fn set(&mut self, name: &str, value: &str) {
        let field = match name {
            "title" => &mut self.title,
            "link" => &mut self.link,
            "guid" | "id" if value.starts_with("http") => &mut self.id,
            "enclosure" => &mut self.enclosure,
            "pubDate" | "published" | "issued" | "dc:date" => &mut self.published,
            "updated" | "modified" => &mut self.updated,
            "description" | "summary" | "media:description" => &mut self.summary,
            "content" | "content:encoded" => &mut self.content,
            _ => return,
        };
        if field.is_empty() {
            value.clone_into(field);
        }
    }

    fn show(&self, base: &Url, zone: &TimeZone) -> String {
        let date = match self.time {
            Some(time) => zone.to_datetime(time).strftime("%Y-%m-%d %H:%M").to_string(),
            None => one_line(first(&[&self.published, &self.updated]).unwrap_or_default(), 40),
        };
        let link = first(&[&self.link, &self.id, &self.enclosure]).and_then(|link| links::resolve(base, link));
        let link = link.map(|link| format!("<{}>", links::written(&link))).unwrap_or_default();
        let summary = page::summary(first(&[&self.summary, &self.content]).unwrap_or_default(), 300);
        let title = page::summary(first(&[&self.title]).unwrap_or("(untitled)"), 300);
        let details = [date, link, summary].into_iter().filter(|line| !line.is_empty());
        details.fold(format!("\n\n## {title}"), |text, line| text + "\n" + &line)
    }
}

fn first<'a>(fields: &[&'a String]) -> Option<&'a str> {
    fields.iter().map(|field| field.as_str()).find(|field| !field.is_empty())
}

fn time(text: &str) -> Option<Timestamp> {
    let mail = || DateTimeParser::new().relaxed_weekday(true).parse_timestamp(text.replace(" UTC", " GMT")).ok();
    let unzoned = || TimeZone::UTC.to_timestamp(text.parse().ok()?).ok();
    text.parse().ok().or_else(mail).or_else(unzoned)
}
