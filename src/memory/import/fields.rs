//! Reads one JSON object as a draft.

use std::collections::HashSet;

use serde_json::{Map, Value};

use super::{Problem, Row, dates};
use crate::text;

const KNOWN: [&str; 10] =
    ["content", "summary", "topic", "tags", "importance", "source", "createdat", "updatedat", "flagged", "memoryid"];

/// What to write instead of a value that cannot be read.
pub type Advice = &'static str;

#[derive(Clone, Copy)]
pub enum Importance {
    Whole(f64),
    /// Written with a decimal point, which tells 1.0 out of 1 from 1 out of 10.
    Decimal(f64),
    /// A word, already from 1 to 10.
    Named(u8),
}

/// The scale of a file's importance, which only all its rows together show.
#[derive(Clone, Copy, Default)]
pub struct Scale {
    highest: f64,
    has_decimals: bool,
}

impl Scale {
    pub fn observe(&mut self, importance: Option<Importance>) {
        if let Some(Importance::Whole(number) | Importance::Decimal(number)) = importance {
            self.highest = self.highest.max(number);
            self.has_decimals |= matches!(importance, Some(Importance::Decimal(_)));
        }
    }

    pub fn apply(self, importance: Importance) -> u8 {
        let tenths = match importance {
            Importance::Named(level) => return level,
            Importance::Whole(number) | Importance::Decimal(number) if self.highest > 10.0 => number / 10.0,
            Importance::Whole(number) | Importance::Decimal(number) if self.highest <= 1.0 && self.has_decimals => {
                number * 10.0
            }
            Importance::Whole(number) | Importance::Decimal(number) => number,
        };
        (tenths.round() as u8).clamp(1, 10)
    }
}

/// `None` for a row with nothing in it.
pub fn read(object: Map<String, Value>) -> Result<Option<Row>, Problem> {
    if object.values().all(is_blank) {
        return Ok(None);
    }
    let filled: Vec<String> = object.iter().filter(|(_, value)| !is_blank(value)).map(|(key, _)| key.clone()).collect();
    let (mut row, mut seen) = (Row::default(), HashSet::new());
    for (key, value) in object {
        // `created_at`, `createdAt` and `Created At` are one field.
        let field = key.to_lowercase().replace([' ', '_', '-'], "");
        if !KNOWN.contains(&field.as_str()) {
            row.draft.extra.insert(key, value);
        } else if !is_blank(&value) {
            set(&mut row, &field, &value).map_err(|advice| unreadable(&key, &value, advice))?;
            if !seen.insert(field) {
                return Err(Problem::Repeated(key));
            }
        }
    }
    if row.draft.content.is_empty() {
        row.draft.content = std::mem::take(&mut row.draft.summary);
    }
    if row.draft.content.is_empty() {
        return Err(Problem::NoContent(text::visible_line(&text::list(&filled, 8), 200)));
    }
    Ok(Some(row))
}

fn unreadable(key: &str, value: &Value, advice: Advice) -> Problem {
    Problem::Value { field: key.to_owned(), value: text::visible_line(&value.to_string(), 60), advice }
}

fn set(row: &mut Row, field: &str, value: &Value) -> Result<(), Advice> {
    let draft = &mut row.draft;
    match field {
        "content" => draft.content = plain(value)?,
        "summary" => draft.summary = plain(value)?,
        "topic" => draft.topic = plain(value)?,
        "source" => draft.source = plain(value).unwrap_or_else(|_| value.to_string()),
        "tags" => draft.tags = tags(value)?,
        "importance" => row.importance = Some(importance(&plain(value)?)?),
        "createdat" => draft.created_at = Some(dates::read(&plain(value)?)?),
        "updatedat" => draft.updated_at = Some(dates::read(&plain(value)?)?),
        "flagged" => draft.flagged = flag(&plain(value)?)?,
        // An export's own ids mean nothing in another home.
        _ => {}
    }
    Ok(())
}

fn is_blank(value: &Value) -> bool {
    value.is_null() || value.as_str().is_some_and(|text| text.trim().is_empty())
}

fn plain(value: &Value) -> Result<String, Advice> {
    match value {
        Value::String(text) => Ok(text.clone()),
        Value::Number(_) | Value::Bool(_) => Ok(value.to_string()),
        _ => Err("write it as text"),
    }
}

fn tags(value: &Value) -> Result<Vec<String>, Advice> {
    if let Value::Array(tags) = value {
        return tags.iter().filter(|tag| !tag.is_null()).map(plain).collect();
    }
    let text = plain(value).map_err(|_| "write a list, or words with commas between")?;
    if let Ok(list @ Value::Array(_)) = serde_json::from_str(&text) {
        return tags(&list);
    }
    let parts = text.split([',', ';', '，', '、']).map(|tag| tag.trim_matches([' ', '[', ']', '\'', '"']));
    Ok(parts.filter(|&tag| tag != "null").map(str::to_owned).collect())
}

fn importance(text: &str) -> Result<Importance, Advice> {
    let text = text.trim().to_lowercase().replace(',', ".");
    let number = |text: &str| {
        let number = text.trim().parse::<f64>().ok().filter(|number| (0.0..=100.0).contains(number));
        number.ok_or("write a number from 0 to 100, or low, medium or high")
    };
    Ok(match text.as_str() {
        "low" => Importance::Named(2),
        "medium" | "normal" => Importance::Named(5),
        "high" => Importance::Named(8),
        "critical" => Importance::Named(10),
        _ if text.ends_with('%') => Importance::Named(((number(&text[..text.len() - 1])? / 10.0).round() as u8).max(1)),
        _ if text.contains('.') => Importance::Decimal(number(&text)?),
        _ => Importance::Whole(number(&text)?),
    })
}

fn flag(text: &str) -> Result<bool, Advice> {
    match text.trim().to_lowercase().as_str() {
        "true" | "yes" | "1" => Ok(true),
        "false" | "no" | "0" => Ok(false),
        _ => Err("write true or false"),
    }
}
