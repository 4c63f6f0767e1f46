//! Memos and runs as people and scripts see them.

use jiff::tz::TimeZone;
use serde::Serialize;

use super::rule::Rule;
use super::{Kind, Memo, Mode, Pick, Priority, Run, Schedule, State, Status};
use crate::phrase::{Phrase, Say};
use crate::say;
use crate::{clock, text};

/// A memo for `--json`. Fields that a draft also has are spelt as a draft takes them.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct View {
    pub id: String,
    pub kind: Kind,
    pub state: State,
    pub title: String,
    pub details: Option<String>,
    pub tags: Vec<String>,
    pub priority: Priority,
    pub zone: Option<String>,
    pub repeat: Option<String>,
    pub until: Option<String>,
    pub next: Vec<String>,
    /// When it runs, in words.
    pub timing: Phrase,
    #[serde(flatten)]
    pub work: Option<WorkView>,
    pub last_run: Option<RunView>,
}

#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct WorkView {
    pub prompt: Option<String>,
    pub command: Option<String>,
    pub regex: Option<String>,
    pub json_path: Option<String>,
    pub condition: Option<String>,
    pub needs: Vec<String>,
    pub read_only: bool,
    pub timeout: Option<u32>,
    pub model: Option<String>,
    pub second_look: bool,
    pub last_result: Option<String>,
}

#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct RunView {
    pub due: String,
    pub covers: u64,
    pub late: bool,
    pub started: String,
    pub finished: Option<String>,
    pub status: Status,
    pub text: Option<Phrase>,
    pub tokens: u64,
    pub cost: Option<f64>,
}

fn rfc3339(seconds: i64, zone: &TimeZone) -> String {
    let time = clock::from_seconds(seconds);
    time.display_with_offset(zone.to_offset(time)).to_string()
}

impl Run {
    pub fn view(&self, zone: &TimeZone) -> RunView {
        RunView {
            due: rfc3339(self.due, zone),
            covers: self.covers,
            late: self.is_late(),
            started: rfc3339(self.started, zone),
            finished: self.finished.map(|finished| rfc3339(finished, zone)),
            status: self.status,
            text: self.text.clone(),
            tokens: self.tokens,
            cost: self.cost,
        }
    }
}

impl Schedule {
    /// `once`, `daily`, `on the cron line 0 8 * * *`, with any end.
    fn describe(&self) -> Phrase {
        let rule = match &self.rule {
            None => say!("once"),
            Some(Rule::Cron(line)) => say!("on the cron line `{line}`", line),
            Some(rule) => rule.phrase(),
        };
        match self.end {
            Some(end) => say!("{rule} until {end}", rule, end = clock::minute(clock::from_seconds(end), &self.zone())),
            None => rule,
        }
    }
}

impl Memo {
    /// The zone that its times are computed in.
    pub fn zone(&self) -> TimeZone {
        self.spec.schedule.as_ref().map_or(TimeZone::UTC, Schedule::zone)
    }

    /// Up to five next times, in RFC 3339 with the zone's offset.
    pub fn next_times(&self) -> Vec<String> {
        let (zone, most) = (self.zone(), if self.spec.mode == Mode::On { 5 } else { 0 });
        self.upcoming(most).into_iter().map(|time| rfc3339(time, &zone)).collect()
    }

    /// `daily; next Sunday 2027-01-03 08:00 +01:00 (Europe/Oslo)`
    pub fn timing(&self) -> Phrase {
        let state = match (self.state(), self.progress.next) {
            (State::Done, _) => say!("done"),
            (State::Paused, _) => say!("paused"),
            (State::Active, None) => say!("no time"),
            (State::Active, Some(next)) => {
                let time = clock::describe(clock::from_seconds(next), &self.zone());
                if self.progress.snooze.is_some() {
                    say!("snoozed until {time}", time)
                } else {
                    say!("next {time}", time)
                }
            }
        };
        match &self.spec.schedule {
            Some(schedule) => Phrase::clauses([schedule.describe(), state]),
            None => state,
        }
    }

    /// `Reminder 3fa9c2d1 “pills”: daily; next Sunday 2027-01-03 08:00 +01:00 (Europe/Oslo).`
    pub fn confirmation(&self) -> Phrase {
        let (id, title, timing) = (&self.spec.id, text::visible_line(&self.spec.title, 120), self.timing());
        match self.kind() {
            Kind::Note => say!("Note {id} “{title}”: {timing}.", id, title, timing),
            Kind::Reminder => say!("Reminder {id} “{title}”: {timing}.", id, title, timing),
            Kind::Job => say!("Job {id} “{title}”: {timing}.", id, title, timing),
            Kind::Watcher => say!("Watcher {id} “{title}”: {timing}.", id, title, timing),
        }
    }

    pub fn view(&self) -> View {
        let (spec, zone, schedule) = (&self.spec, self.zone(), self.spec.schedule.as_ref());
        View {
            id: spec.id.clone(),
            kind: self.kind(),
            state: self.state(),
            title: spec.title.clone(),
            details: spec.details.clone(),
            tags: spec.tags.clone(),
            priority: spec.priority,
            zone: schedule.and(zone.iana_name()).map(String::from),
            repeat: schedule.and_then(|schedule| schedule.rule.as_ref()).map(Rule::to_string),
            until: schedule.and_then(|schedule| schedule.end).map(|end| rfc3339(end, &zone)),
            next: self.next_times(),
            timing: self.timing(),
            work: matches!(self.kind(), Kind::Job | Kind::Watcher).then(|| self.work_view()),
            last_run: self.progress.last_run.as_ref().map(|run| run.view(&zone)),
        }
    }

    fn work_view(&self) -> WorkView {
        let (work, watch) = (&self.spec.work, self.spec.work.watch.as_ref());
        let (regex, json_path) = match watch.and_then(|watch| watch.pick.clone()) {
            Some(Pick::Regex(pattern)) => (Some(pattern), None),
            Some(Pick::JsonPath(path)) => (None, Some(path)),
            None => (None, None),
        };
        WorkView {
            prompt: work.prompt.clone(),
            command: watch.map(|watch| watch.command.clone()),
            regex,
            json_path,
            condition: watch.map(|watch| watch.condition.to_string()),
            needs: work.needs.clone(),
            read_only: work.read_only,
            timeout: work.timeout,
            model: work.model.clone(),
            second_look: work.second_look,
            last_result: self.progress.last_result.clone(),
        }
    }
}
