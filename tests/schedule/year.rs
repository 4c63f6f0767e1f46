//! A year with restarts, time off and clock steps, against instants found by watching a wall clock.

use std::collections::VecDeque;

use aibox::schedule::{Ending, Status};
use jiff::civil::DateTime;
use jiff::tz::TimeZone;
use jiff::{SignedDuration, Timestamp};
use serde_json::json;

use crate::rig::{DAY, HOUR, MINUTE, OWNER, Rig};

type Fits = fn(DateTime) -> bool;

fn is(wall: DateTime, hour: i8, minute: i8) -> bool {
    (wall.hour(), wall.minute()) == (hour, minute)
}

/// First time, rule, and the wall times that these mean.
const MEMOS: [(&str, &str, Fits); 8] = [
    ("2027-01-04 02:30", "daily", |wall| is(wall, 2, 30)),
    ("2027-01-04 00:00", "15 0,2 * * *", |wall| is(wall, 0, 15) || is(wall, 2, 15)),
    ("2027-01-04 08:00", "weekdays", |wall| is(wall, 8, 0) && wall.weekday().to_monday_one_offset() <= 5),
    ("2027-01-10 01:30", "weekly", |wall| is(wall, 1, 30) && wall.weekday().to_monday_one_offset() == 7),
    ("2027-01-04 18:00", "every 2 weeks", |wall| {
        is(wall, 18, 0) && (i64::from(wall.day_of_year()) + i64::from(wall.year() - 2027) * 365) % 14 == 4
    }),
    ("2027-01-31 09:00", "monthly", |wall| is(wall, 9, 0) && wall.day() == wall.days_in_month()),
    ("2027-01-04 00:00", "45 23 31 * *", |wall| is(wall, 23, 45) && wall.day() == wall.days_in_month()),
    ("2027-07-01 12:00", "", |wall| is(wall, 12, 0) && (wall.year(), wall.day_of_year()) == (2027, 182)),
];

/// The instants at which the wall clock first reaches or passes a time that fits.
fn oracle(zone: &TimeZone, fits: Fits) -> VecDeque<i64> {
    let tick = SignedDuration::from_mins(15);
    let mut reached: DateTime = "2027-01-03 23:45".parse().unwrap();
    let mut instants = VecDeque::new();
    for instant in zone.to_timestamp(reached).unwrap().series(jiff::Span::new().minutes(15)).take(400 * 96) {
        let mut has_fitted = false;
        while reached < zone.to_datetime(instant) {
            reached += tick;
            has_fitted |= fits(reached);
        }
        instants.extend(has_fitted.then_some(instant.as_second()));
    }
    instants
}

struct Tracked {
    id: String,
    is_job: bool,
    owed: VecDeque<i64>,
}

struct World {
    rig: Rig,
    random: fastrand::Rng,
    tracked: Vec<Tracked>,
    /// Runs on time, late notices, and runs cut short.
    tally: [usize; 3],
}

impl World {
    fn new(zone: &str, seed: u64) -> Self {
        let mut rig = Rig::new();
        rig.zone = TimeZone::get(zone).unwrap();
        let track = |is_job: bool, at: &str, repeat: &str, owed| {
            let id = rig.add(json!({"at": at, "repeat": repeat, "prompt": if is_job { "report" } else { "" }}));
            Tracked { id, is_job, owed }
        };
        let memos = MEMOS.iter().zip([false, true].into_iter().cycle());
        let mut tracked: Vec<_> =
            memos.map(|((at, rule, fits), job)| track(job, at, rule, oracle(&rig.zone, *fits))).collect();
        tracked.push(track(false, "now", "every 17h", (0..600).map(|n| rig.now.as_second() + n * 17 * HOUR).collect()));
        Self { rig, random: fastrand::Rng::with_seed(seed), tracked, tally: [0; 3] }
    }

    /// Does what a driver would at `now`, and sometimes crashes in a job.
    fn drive(&mut self, now: i64) {
        self.rig.now = Timestamp::from_second(now).unwrap();
        for _ in 0..MEMOS.len() {
            for claim in self.rig.memos.claim_due(self.rig.now, 1).unwrap().claims {
                // A second crash in a row would be the same failure, which is not told again.
                if self.random.u8(..25) == 0
                    && claim.memo.view().last_run.is_none_or(|run| run.status != Status::Failed)
                {
                    self.tally[2] += self.rig.restart();
                } else {
                    self.rig.end(&claim, Ending::Said("done".into()));
                }
            }
            if self.rig.sleep(1).is_none_or(|seconds| seconds > 0) {
                return;
            }
        }
        panic!("the scheduler spins");
    }

    /// Each memo that is owed something by `now` has one new run and one notice, and no other has any.
    fn visit(&mut self, now: i64) {
        self.drive(now);
        let delivered = self.rig.deliver();
        for memo in &mut self.tracked {
            let owed: Vec<i64> = std::iter::from_fn(|| memo.owed.pop_front_if(|due| *due <= now)).collect();
            let expected = owed.first().map(|first| (*first, owed.len() > 1 || now - first > MINUTE));
            let notices: Vec<_> =
                delivered.iter().filter(|it| it.memo == memo.id).map(|it| (it.due, it.late)).collect();
            assert_eq!(notices, Vec::from_iter(expected), "{} at {}", self.rig.get(&memo.id).timing(), self.rig.now);
            if let Some((due, is_late)) = expected {
                let history = self.rig.memos.history(OWNER, &memo.id).unwrap();
                let runs: Vec<_> = history.iter().filter(|run| run.due >= due && run.started <= now).collect();
                assert_eq!(
                    runs.iter().map(|run| (run.due, run.covers)).collect::<Vec<_>>(),
                    [(due, owed.len() as u64)]
                );
                assert!(runs[0].status == Status::Succeeded || (memo.is_job && runs[0].status == Status::Failed));
                self.tally[usize::from(is_late)] += 1;
            }
        }
    }

    fn live_a_year(&mut self) {
        let mut now = self.rig.now.as_second();
        let end = now + 366 * DAY;
        while now < end {
            self.visit(now);
            match self.random.u8(..100) {
                0..3 => drop(self.rig.restart()),
                3..7 => self.step_back(now),
                7..9 => self.boot_in_the_past(now),
                9 if self.tracked[MEMOS.len() - 1].owed.is_empty() => self.glance_ahead(now),
                _ => {}
            }
            self.visit(now);
            let due = self.rig.memos.next_due(1).unwrap().unwrap().as_second();
            assert_eq!(Some(&due), self.tracked.iter().filter_map(|memo| memo.owed.front()).min());
            now = match self.random.u8(..100) {
                0 => due + self.random.i64(DAY..12 * DAY),
                1..6 => due + self.random.i64(1..DAY),
                6..10 => self.random.i64(now..due),
                _ => due,
            };
        }
    }

    fn step_back(&mut self, now: i64) {
        let earlier = now - self.random.i64(1..2 * DAY);
        self.visit(earlier);
    }

    fn boot_in_the_past(&mut self, now: i64) {
        self.rig.restart();
        let stale = if self.random.bool() { 0 } else { now - self.random.i64(1..60 * DAY) };
        self.visit(stale);
    }

    /// The clock is years ahead for a moment. What is said then is discarded, and all is still owed.
    fn glance_ahead(&mut self, now: i64) {
        let wrong = now + self.random.i64(700 * DAY..3000 * DAY);
        self.drive(wrong);
        self.rig.deliver();
    }
}

fn simulate(zone: &str, seed: u64) {
    let mut world = World::new(zone, seed);
    world.live_a_year();
    let [on_time, late, cut] = world.tally;
    assert!(on_time > 800 && late > 50 && cut > 5, "{:?}", world.tally);
}

#[test]
fn oslo() {
    simulate("Europe/Oslo", 1);
}

#[test]
fn new_york() {
    simulate("America/New_York", 2);
}

#[test]
fn santiago_where_midnight_is_skipped() {
    simulate("America/Santiago", 3);
}

#[test]
fn lord_howe_where_clocks_move_half_an_hour() {
    simulate("Australia/Lord_Howe", 4);
}

#[test]
fn kathmandu_without_daylight_saving() {
    simulate("Asia/Kathmandu", 5);
}
