//! Storing how a run ended, and telling its owner.

use jiff::Timestamp;
use redb::{ReadableTable, WriteTransaction};

use super::tables::{self, RUNNING, RUNS};
use super::watch::{News, Seen, Verdict};
use super::{Claim, Memo, Memos, Run, Status, limits, outbox};
use crate::phrase::{Phrase, Say};
use crate::say;
use crate::store::StoreError;
use crate::store::database::{decode, if_created};
use crate::{lock, text};

/// What came of a claim.
#[derive(Debug, Clone)]
pub enum Outcome {
    Job(Report),
    /// A watcher's command, and its prompt if [`Claim::alert`] called for that.
    Check {
        output: Result<String, Failure>,
        follow_up: Option<Report>,
    },
}

/// What came of running a prompt.
#[derive(Debug, Clone)]
pub struct Report {
    pub ending: Ending,
    pub tokens: u64,
    pub cost: Option<f64>,
}

#[derive(Debug, Clone)]
pub enum Ending {
    /// A blank answer counts as a failure.
    Said(Phrase),
    NothingToSay,
    Failed(Failure),
}

#[derive(Debug, Clone, Default)]
pub struct Failure {
    /// The owner hears of a job's failure again only when this text changes.
    pub cause: Phrase,
    /// The needs that were not granted.
    pub lacked: Vec<String>,
}

impl<T: Say> From<T> for Failure {
    fn from(cause: T) -> Self {
        Self { cause: cause.phrase(), lacked: Vec::new() }
    }
}

impl Claim {
    /// What the watcher has found in `output`, if it changed, matched or crossed: the cue for its prompt.
    pub fn alert(&self, output: &str) -> Option<String> {
        match self.judge(Ok(output))?.news? {
            News::Alert(message) => Some(message.to_string()),
            News::Recovered(_) | News::Broken(_) => None,
        }
    }

    fn judge(&self, check: Result<&str, &Phrase>) -> Option<Verdict> {
        let mut seen = self.memo.progress.seen.clone();
        // Someone who asked for the check is waiting for its answer, even the same failure.
        seen.is_broken &= !(self.was_asked && check.is_err());
        Some(self.memo.spec.work.watch.as_ref()?.judge(&seen, check))
    }
}

/// A failure without its request ids, counts and times, which differ each time that it recurs.
fn gist(failure: &Option<String>) -> Option<Vec<&str>> {
    let is_steady = |word: &&str| word.contains(':') || !word.contains(|c: char| c.is_ascii_digit());
    failure.as_ref().map(|cause| cause.split([' ', '"']).filter(is_steady).collect())
}

/// An outcome, reduced to what is stored and told.
#[derive(Default)]
struct Conclusion {
    /// Told in any case.
    said: Option<Phrase>,
    failure: Option<Failure>,
    /// The watcher has decided by itself whether the failure is news.
    seen: Option<Seen>,
    tokens: u64,
    cost: Option<f64>,
}

impl Conclusion {
    fn of(claim: &Claim, outcome: Outcome) -> Self {
        match outcome {
            Outcome::Job(report) => Self::of_job(report),
            Outcome::Check { output, follow_up } => {
                match claim.judge(output.as_deref().map_err(|failure| &failure.cause)) {
                    Some(verdict) => Self::of_check(verdict, output.err().unwrap_or_default().lacked, follow_up),
                    None => Self::failed(say!("a job was run as a check").into()),
                }
            }
        }
    }

    fn failed(failure: Failure) -> Self {
        Self { failure: Some(failure), ..Self::default() }
    }

    fn of_job(Report { ending, tokens, cost }: Report) -> Self {
        let conclusion = match ending {
            Ending::Said(answer) if answer.to_string().trim().is_empty() => {
                Self::failed(say!("the answer was empty").into())
            }
            Ending::Said(answer) => Self { said: Some(answer), ..Self::default() },
            Ending::NothingToSay => Self::default(),
            Ending::Failed(failure) => Self::failed(failure),
        };
        Self { tokens, cost, ..conclusion }
    }

    fn of_check(verdict: Verdict, lacked: Vec<String>, follow_up: Option<Report>) -> Self {
        let news = verdict.news.map(|(News::Alert(text) | News::Recovered(text) | News::Broken(text))| text);
        let seen = Some(verdict.seen);
        let (Some(news), Some(report)) = (&news, follow_up) else {
            return Self {
                said: news,
                failure: verdict.failure.map(|cause| Failure { cause, lacked }),
                seen,
                ..Self::default()
            };
        };
        let prompt = Self::of_job(report);
        // A prompt may find the news not worth telling, but its failure never hides the news.
        let said = match (&prompt.said, &prompt.failure) {
            (Some(answer), _) => Some(Phrase::lines([news, answer])),
            (_, Some(failure)) => {
                Some(Phrase::lines([news, &say!("Its prompt failed: {cause}", cause = failure.cause)]))
            }
            (None, None) => None,
        };
        Self { said, seen, ..prompt }
    }

    fn close(&self, run: &Run, now: i64) -> Run {
        let (status, text) = match (&self.failure, &self.said) {
            (Some(failure), _) => (Status::Failed, Some(&failure.cause)),
            (_, Some(said)) => (Status::Succeeded, Some(said)),
            (None, None) => (Status::NothingToSay, None),
        };
        let text = text.map(|text| text.clone().map(&|words| text::clip(words, limits::TEXT_CHARS)));
        Run { finished: Some(now), status, text, tokens: self.tokens, cost: self.cost, ..*run }
    }

    /// Stores `run` as ended. Says whether the owner was notified.
    fn store(
        &self,
        change: &WriteTransaction,
        memo: &mut Memo,
        number: Option<u64>,
        run: &Run,
    ) -> Result<bool, StoreError> {
        let failure = run.text.clone().filter(|_| run.status == Status::Failed && self.seen.is_none());
        let (title, in_english) = (&memo.spec.title, failure.as_ref().map(Phrase::to_string));
        let content = match (&self.said, &failure) {
            (Some(said), _) => Some(say!("{title}: {said}", title, said)),
            (_, Some(cause)) if gist(&in_english) != gist(&memo.progress.failure) => {
                Some(say!("{title} failed: {cause}", title, cause))
            }
            _ => None,
        };
        memo.progress.failure = in_english;
        if let Some(said) = self.said.as_ref().filter(|_| run.status == Status::Succeeded) {
            memo.remember(&said.to_string());
        }
        if let Some(content) = &content {
            outbox::push(change, memo, run, content, self.failure.as_ref().map_or(&[], |failure| &failure.lacked))?;
        }
        match number {
            Some(number) => tables::put_run(change, memo, number, run)?,
            None => drop(tables::add_run(change, memo, run)?),
        }
        tables::save(change, memo).map(|()| content.is_some())
    }
}

impl Memos {
    /// Stores the run and its notification in one commit, and frees the memo. Says whether its owner
    /// has a new notification. After an error it may be called again; after success that does nothing.
    pub fn finish(&self, claim: &Claim, outcome: Outcome, now: Timestamp) -> Result<bool, StoreError> {
        let conclusion = Conclusion::of(claim, outcome);
        let mut live = lock(&self.live);
        let is_uneventful = claim.number.is_none()
            && conclusion.said.is_none()
            && conclusion.seen.as_ref() == Some(&claim.memo.progress.seen);
        if !live.holds(claim) {
            return Ok(false);
        }
        let notified = !is_uneventful
            && self
                .database
                .write(|change| store(change, claim, &conclusion, now.as_second()).map(Ok::<_, StoreError>))??;
        live.release(&claim.memo.spec.id);
        Ok(notified)
    }

    /// Stores what a watcher saw, and that its prompt is about to run, so that a crash does not run it twice.
    pub fn begin_prompt(&self, claim: &mut Claim, output: &str) -> Result<(), StoreError> {
        let _live = lock(&self.live);
        let begin = |change: &WriteTransaction| {
            let (Some(mut memo), Some(verdict)) = (tables::load(change, &claim.memo.spec.id)?, claim.judge(Ok(output)))
            else {
                return Ok(Ok(claim.number));
            };
            memo.progress.seen = verdict.seen;
            let number = claim.number.map_or_else(|| tables::add_run(change, &mut memo, &claim.run), Ok)?;
            tables::save(change, &mut memo).map(|()| Ok::<_, StoreError>(Some(number)))
        };
        claim.number = self.database.write(begin)??;
        Ok(())
    }

    /// Marks the runs that a crash or a stop cut short as failed, and tells their owners. They are not
    /// run again: they may have done part of their work. Gives their number.
    pub fn recover(&self, now: Timestamp) -> Result<usize, StoreError> {
        let live = lock(&self.live);
        let mut cut: Vec<(String, u64)> = self.database.read(|view| {
            let Some(running) = if_created(view.open_table(RUNNING))? else { return Ok(Vec::new()) };
            running.iter()?.map(|row| Ok(row.map(|(key, _)| (key.value().0.into(), key.value().1))?)).collect()
        })?;
        cut.retain(|(id, _)| !live.is_running(id));
        if cut.is_empty() {
            return Ok(0);
        }
        self.database.write(|change| {
            cut.iter().try_for_each(|(id, number)| fail_cut_run(change, id, *number, now.as_second()))?;
            Ok(Ok(cut.len()))
        })?
    }
}

fn store(change: &WriteTransaction, claim: &Claim, conclusion: &Conclusion, now: i64) -> Result<bool, StoreError> {
    let id = claim.memo.spec.id.as_str();
    if let Some(number) = claim.number {
        change.open_table(RUNNING)?.remove((id, number))?;
    }
    let Some(mut memo) = tables::load(change, id)? else { return Ok(false) };
    // What the check saw says nothing about a command that has been changed meanwhile.
    if let Some(seen) = conclusion.seen.as_ref().filter(|_| memo.spec.work.watch == claim.memo.spec.work.watch) {
        memo.progress.seen = seen.clone();
    }
    // Someone who asked for the run is waiting for its answer, even the same failure.
    if claim.was_asked {
        memo.progress.failure = None;
    }
    conclusion.store(change, &mut memo, claim.number, &conclusion.close(&claim.run, now))
}

fn fail_cut_run(change: &WriteTransaction, id: &str, number: u64, now: i64) -> Result<(), StoreError> {
    change.open_table(RUNNING)?.remove((id, number))?;
    let run = change.open_table(RUNS)?.get((id, number))?.map(|row| decode::<Run>(row.value())).transpose()?;
    let (Some(run), Some(mut memo)) = (run, tables::load(change, id)?) else { return Ok(()) };
    let conclusion =
        Conclusion::failed(say!("aibox stopped during the run, which may have done part of its work").into());
    conclusion.store(change, &mut memo, Some(number), &conclusion.close(&run, now)).map(drop)
}
