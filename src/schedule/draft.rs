//! From the fields that someone typed to a valid memo.

use jiff::Timestamp;
use jiff::tz::TimeZone;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::cursor::Cursor;
use super::memo::Progress;
use super::rule::Rule;
use super::when::{self, Moment};
use super::{Condition, Kind, Memo, MemoError, Mode, Pick, Priority, Schedule, Spec, TimeError, Watch, Work, limits};
use crate::clock;
use crate::say;

/// A new memo, or changes to one. A missing or empty text changes nothing, and `none` clears its field.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Draft {
    pub title: Option<String>,
    pub details: Option<String>,
    pub tags: Option<Vec<String>>,
    /// low, normal or high
    pub priority: Option<String>,
    /// The first time: `2027-03-28 14:30`, `+1h30m`, `tomorrow 9am`, `now`
    pub at: Option<String>,
    /// `daily`, `weekdays`, `weekly`, `monthly`, `yearly`, `every 30m` or a cron line
    pub repeat: Option<String>,
    /// When repeats end
    pub until: Option<String>,
    /// Makes it a job; with `command`, runs when the watcher speaks
    pub prompt: Option<String>,
    /// Makes it a watcher: a shell command, or a URL and an optional CSS selector
    pub command: Option<String>,
    /// Picks the value from the command's output
    pub regex: Option<String>,
    /// Picks the value from JSON output: `a.b[0]`
    pub json_path: Option<String>,
    /// `changes`, `matches REGEX`, `above N` or `below N`
    pub condition: Option<String>,
    /// Grants for a job: `host:NAME`, `folder:/PATH`, `secret:NAME`, `tool:NAME`, `command:LINE`
    pub needs: Option<Vec<String>>,
    pub read_only: Option<bool>,
    /// Seconds
    pub timeout: Option<u32>,
    pub model: Option<String>,
    pub second_look: Option<bool>,
    /// Set by the caller, never by a model.
    #[serde(skip)]
    pub outside: bool,
}

/// What a draft does to one optional field.
enum Field<'a> {
    Keep,
    Clear,
    Set(&'a str),
}

impl<'a> Field<'a> {
    fn of(field: &'static str, text: &'a Option<String>, most: usize) -> Result<Self, MemoError> {
        match text.as_deref().unwrap_or_default().trim() {
            "" => Ok(Self::Keep),
            text if text.eq_ignore_ascii_case("none") => Ok(Self::Clear),
            text => within(field, text, most).map(Self::Set),
        }
    }

    fn over<T, E>(&self, old: Option<T>, read: impl FnOnce(&str) -> Result<T, E>) -> Result<Option<T>, E> {
        match self {
            Self::Keep => Ok(old),
            Self::Clear => Ok(None),
            Self::Set(text) => read(text).map(Some),
        }
    }
}

fn within<'a>(field: &'static str, text: &'a str, most: usize) -> Result<&'a str, MemoError> {
    if text.chars().count() > most { Err(MemoError::TooLong { field, most, unit: "characters" }) } else { Ok(text) }
}

fn text(
    field: &'static str,
    new: &Option<String>,
    old: Option<&str>,
    most: usize,
) -> Result<Option<String>, MemoError> {
    Field::of(field, new, most)?.over(old.map(String::from), |text| Ok(text.into()))
}

fn list(field: &'static str, new: &Option<Vec<String>>, old: &[String], most: usize) -> Result<Vec<String>, MemoError> {
    let mut items: Vec<String> = Vec::new();
    for item in new.as_deref().unwrap_or(old) {
        let item = within(field, item.trim(), most)?;
        if !item.is_empty() && !items.iter().any(|known| known == item) {
            items.push(item.into());
        }
        if items.len() > limits::LIST_ITEMS {
            return Err(MemoError::TooLong { field, most: limits::LIST_ITEMS, unit: "items" });
        }
    }
    Ok(items)
}

impl Draft {
    /// The memo that adding this draft would store.
    pub fn preview(&self, owner: &str, id: &str, now: Timestamp, zone: &TimeZone) -> Result<Memo, MemoError> {
        let spec = Spec { id: id.into(), owner: owner.into(), ..Spec::default() };
        self.preview_update(&Memo { spec, progress: Progress::new(now.as_second()) }, now, zone)
    }

    /// The memo that updating `old` with this draft would store.
    pub fn preview_update(&self, old: &Memo, now: Timestamp, zone: &TimeZone) -> Result<Memo, MemoError> {
        let work = self.work(&old.spec.work)?;
        let mut memo = old.clone();
        memo.adopt(Spec {
            title: self.title(&old.spec.title)?,
            details: text("details", &self.details, old.spec.details.as_deref(), limits::TEXT_CHARS)?,
            tags: list("tags", &self.tags, &old.spec.tags, limits::NAME_CHARS)?,
            priority: self.priority(old.spec.priority)?,
            schedule: self.schedule(old.spec.schedule.as_ref(), work.watch.is_some(), now, zone)?,
            work,
            outside: old.spec.outside || self.outside && (self.title.is_some() || self.details.is_some()),
            ..old.spec.clone()
        });
        check_kind(&memo)?;
        if memo.spec.schedule != old.spec.schedule {
            reschedule(&mut memo, old, self.names_a_time(), now.as_second())?;
        }
        memo.plan();
        Ok(memo)
    }

    fn names_a_time(&self) -> bool {
        matches!(Field::of("at", &self.at, limits::NAME_CHARS), Ok(Field::Set(_)))
    }

    fn title(&self, old: &str) -> Result<String, MemoError> {
        match self.title.as_deref().map(str::trim).filter(|title| !title.is_empty()).unwrap_or(old) {
            "" => Err(MemoError::Unfit(say!("a memo needs a `title`"))),
            title => within("title", title, limits::TITLE_CHARS).map(String::from),
        }
    }

    fn priority(&self, old: Priority) -> Result<Priority, MemoError> {
        match self.priority.as_deref().unwrap_or_default().trim().to_lowercase().as_str() {
            "" => Ok(old),
            "low" => Ok(Priority::Low),
            "normal" | "medium" | "none" => Ok(Priority::Normal),
            "high" | "urgent" => Ok(Priority::High),
            _ => Err(MemoError::invalid("priority", say!("write `low`, `normal` or `high`"))),
        }
    }

    fn work(&self, old: &Work) -> Result<Work, MemoError> {
        let (prompt, watch) =
            (text("prompt", &self.prompt, old.prompt.as_deref(), limits::TEXT_CHARS)?, self.watch(old.watch.as_ref())?);
        if prompt.is_none() && watch.is_none() {
            return Ok(Work::default());
        }
        if self.timeout.is_some_and(|seconds| seconds > limits::TIMEOUT_SECONDS) {
            let most = limits::TIMEOUT_SECONDS as usize;
            return Err(MemoError::TooLong { field: "timeout", most, unit: "seconds" });
        }
        Ok(Work {
            prompt,
            watch,
            needs: list("needs", &self.needs, &old.needs, limits::TEXT_CHARS)?,
            read_only: self.read_only.unwrap_or(old.read_only),
            timeout: self.timeout.or(old.timeout).filter(|seconds| *seconds > 0),
            model: text("model", &self.model, old.model.as_deref(), limits::NAME_CHARS)?,
            second_look: self.second_look.unwrap_or(old.second_look),
        })
    }

    fn watch(&self, old: Option<&Watch>) -> Result<Option<Watch>, MemoError> {
        let regex = Field::of("regex", &self.regex, limits::PATTERN_CHARS)?;
        let path = Field::of("json_path", &self.json_path, limits::PATTERN_CHARS)?;
        let condition = Field::of("condition", &self.condition, limits::PATTERN_CHARS)?;
        let Some(command) = text("command", &self.command, old.map(|old| &*old.command), limits::TEXT_CHARS)? else {
            return match [regex, path, condition].iter().any(|field| matches!(field, Field::Set(_))) {
                true => Err(MemoError::Unfit(say!("`regex`, `json_path` and `condition` need a `command` to watch"))),
                false => Ok(None),
            };
        };
        let pick = match (regex, path, old.and_then(|old| old.pick.clone())) {
            (Field::Set(_), Field::Set(_), _) => {
                return Err(MemoError::Unfit(say!("give `regex` or `json_path`, not both")));
            }
            (Field::Set(pattern), ..) => Some(Pick::regex(pattern)?),
            (_, Field::Set(path), _) => Some(Pick::JsonPath(path.into())),
            (Field::Clear, _, Some(Pick::Regex(_))) | (_, Field::Clear, Some(Pick::JsonPath(_))) => None,
            (.., old) => old,
        };
        let condition = condition.over(old.map(|old| old.condition.clone()), Condition::parse)?;
        Watch::new(command, pick, condition.unwrap_or(Condition::Changes)).map(Some)
    }

    fn schedule(
        &self,
        old: Option<&Schedule>,
        is_watcher: bool,
        now: Timestamp,
        zone: &TimeZone,
    ) -> Result<Option<Schedule>, MemoError> {
        let at = Field::of("at", &self.at, limits::NAME_CHARS)?;
        let old = old.filter(|_| !matches!(at, Field::Clear));
        let repeat = Field::of("repeat", &self.repeat, limits::NAME_CHARS)?;
        let rule = repeat.over(old.and_then(|old| old.rule.clone()), Rule::parse)?;
        let end = Field::of("until", &self.until, limits::NAME_CHARS)?.over(old.and_then(|old| old.end), |text| {
            when::read(text, when::DAY_END, now, zone).map(|end| end.instant.as_second())
        })?;
        let mut schedule = match (at, old, rule) {
            (Field::Set(text), _, rule) => Schedule::new(when::read(text, when::MORNING, now, zone)?, rule, zone)?,
            (_, Some(old), rule) if rule == old.rule => old.clone(),
            (_, Some(old), rule) => Schedule::new(old.start(), rule, &old.zone())?,
            (_, None, Some(rule)) => Schedule::new(usual_start(&rule, is_watcher, now, zone)?, Some(rule), zone)?,
            (_, None, None) if end.is_some() => {
                return Err(MemoError::Unfit(say!("`until` ends a `repeat`; for one time use `at`")));
            }
            (_, None, None) => return Ok(None),
        };
        schedule.end = end;
        Ok(Some(schedule))
    }
}

/// Where a repeat starts when no time was given. A watcher starts at once, to have something to compare with.
fn usual_start(rule: &Rule, is_watcher: bool, now: Timestamp, zone: &TimeZone) -> Result<Moment, TimeError> {
    let after = |seconds| Moment::at(clock::from_seconds(now.as_second() + seconds), zone);
    match rule {
        Rule::Cron(_) => Ok(after(1)),
        _ if is_watcher => Ok(after(0)),
        Rule::Seconds(step) => Ok(after(*step)),
        _ => Err(TimeError::NoStart(rule.to_string())),
    }
}

fn check_kind(memo: &Memo) -> Result<(), MemoError> {
    match (memo.kind(), &memo.spec.schedule) {
        (Kind::Job, None) => {
            Err(MemoError::Unfit(say!("a job needs a time; give `at`, such as `now` or `tomorrow 7am`")))
        }
        (Kind::Watcher, None | Some(Schedule { rule: None, .. })) => {
            Err(MemoError::Unfit(say!("a watcher needs a `repeat`, such as `every 5m`")))
        }
        _ => Ok(()),
    }
}

/// Points `memo` at the first instant of its new schedule.
fn reschedule(memo: &mut Memo, old: &Memo, names_a_time: bool, now: i64) -> Result<(), TimeError> {
    (memo.spec.snooze, memo.progress.snooze) = (None, None);
    if memo.spec.mode == Mode::Completed {
        memo.spec.mode = Mode::On;
    }
    let Some(schedule) = &memo.spec.schedule else {
        memo.progress.asked = false;
        return Ok(());
    };
    if names_a_time || old.spec.schedule.is_none() {
        memo.progress.cursor = Cursor::new(now.min(schedule.first - 1));
    } else if old.progress.next.is_none_or(|next| next > now) {
        // Nothing was owed under the old rule, so nothing is under the new one.
        memo.skip_repeats(now);
    }
    if memo.upcoming(1).is_empty() { Err(TimeError::Never) } else { Ok(()) }
}
