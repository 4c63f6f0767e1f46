//! Every model call of every kind: checked against the daily cap before, and booked after.

use std::sync::Arc;

use super::compact::tokens_in;
use super::conversation::Change;
use super::pace::{Kind, Pacer};
use super::record::{Prefix, Record, Spend};
use super::run::{Halt, Run};
use super::text_limit::TextLimit;
use crate::config::Price;
use crate::gate::Holder;
use crate::llm::{self, Answer, ErrorKind, Message, ModelError, Profile, Reply, Request, Usage, estimate_tokens};
use crate::phrase::{Phrase, Say};
use crate::protocol::Event;
use crate::say;
use crate::{clock, lock};

/// How often one request may be compacted and tried again.
const OVERFLOW_RETRIES: usize = 2;

fn cost(usage: Usage, price: Price) -> f64 {
    let fresh = usage.input.saturating_sub(usage.cached) as f64 * price.input;
    (fresh + usage.cached as f64 * price.cached_input.unwrap_or(price.input) + usage.output as f64 * price.output) / 1e6
}

impl Run {
    /// Streams the next reply, compacting the history first or when the provider finds it too long.
    pub async fn ask_within_context(&self, profile: &Profile) -> Result<Answer, Halt> {
        if self.conversation.read(|state| state.prefix.is_none()) {
            self.conversation.commit(Change::of([Record::Prefix(self.fresh_prefix(profile).await?)])).await?;
        }
        self.compact_if_near_limit(profile).await?;
        let mut retries = 0;
        loop {
            let error = match self.ask_aloud(profile).await? {
                Ok(answer) => return Ok(answer),
                Err(error) => error,
            };
            let ErrorKind::Overflow { context_tokens } = error.kind else {
                let proxy = self.agent.egress(&self.config).socks.filter(|_| error.kind == ErrorKind::Transient);
                let hint = proxy.map(|_| {
                    say!("A proxy is in use: `/proxy` shows it, `/proxy off` drops it and `/proxy URL` sets it again.")
                });
                return Err(Halt::failed(error.kind.code(), Phrase::sentences([Some(error.phrase()), hint])));
            };
            self.learn_limit(&error.profile, context_tokens);
            retries += 1;
            // It may be a fallback that found it too long. Once text has streamed, asking again would answer twice.
            let limiting =
                self.agent.models.profile(&self.config, Some(&error.profile)).unwrap_or_else(|_| profile.clone());
            let has_spoken =
                self.conversation.read(|state| matches!(state.messages.last(), Some(Message::Assistant(_))));
            if has_spoken || retries > OVERFLOW_RETRIES || !self.compact_after_overflow(&limiting).await? {
                return Err(error.into());
            }
        }
    }

    pub fn learn_limit(&self, profile: &str, context_tokens: Option<u32>) {
        lock(&self.agent.learned_limits)
            .extend(context_tokens.filter(|&tokens| tokens > 0).map(|tokens| (profile.to_owned(), tokens)));
    }

    async fn ask_aloud(&self, profile: &Profile) -> Result<Result<Answer, ModelError>, Halt> {
        let (prefix, messages): (Arc<Prefix>, _) =
            self.conversation.read(|state| (state.prefix.clone().unwrap_or_default(), state.messages.clone()));
        let request = Request { profile, system: &prefix.system, tools: &prefix.tools, messages: &messages };
        let pacer = Pacer::new(self, "");
        let outcome = pacer.during(self.ask(request, Some(&pacer), None)).await;
        drop(messages);
        let partial = self.conversation.inner().partial.text.clone();
        if !matches!(outcome, Ok(Ok(_))) && !partial.trim().is_empty() {
            // The person has read it, so it is part of the conversation.
            let reply = Reply { text: partial + " […]", ..Reply::default() };
            let speaker = if let Ok(Err(error)) = &outcome {
                self.agent.models.profile(&self.config, Some(&error.profile)).ok()
            } else {
                None
            };
            let Profile { name, model, .. } = speaker.unwrap_or_else(|| profile.clone());
            let record = Record::Replied { reply, profile: name, model, tokens: None };
            self.conversation.commit(Change::of([record])).await?;
        }
        outcome
    }

    /// One question with no history or tools, whose answer nobody watches. Small models run on,
    /// so the answer is cut off once its text is over `enough` tokens.
    pub async fn ask_aside(
        &self,
        profile: &Profile,
        system: &str,
        text: String,
        enough: Option<u64>,
    ) -> Result<Result<Answer, ModelError>, Halt> {
        self.ask(Request { profile, system, tools: &[], messages: &[Message::User(text)] }, None, enough).await
    }

    async fn ask(
        &self,
        request: Request<'_>,
        pacer: Option<&Pacer<'_>>,
        enough: Option<u64>,
    ) -> Result<Result<Answer, ModelError>, Halt> {
        let day = clock::day(clock::now(), &self.config.zone());
        self.check_budget(&day).await?;
        let (mut streamed, limit) = (0, enough.map(TextLimit::new));
        let mut listen = |event: llm::Event| {
            let (kind, delta) = match event {
                llm::Event::Text(delta) => (Kind::Text, delta),
                llm::Event::Reasoning(delta) => (Kind::Reasoning, delta),
                llm::Event::Arguments(delta) => return streamed += estimate_tokens(delta),
                llm::Event::Notice(notice) if self.config.edition == crate::config::Edition::Open => {
                    return tracing::warn!("{notice}");
                }
                llm::Event::Notice(notice) => return self.conversation.emit(Event::info(notice)),
            };
            streamed += estimate_tokens(delta);
            if let (Kind::Text, Some(limit)) = (&kind, &limit) {
                limit.push(delta);
            }
            pacer.inspect(|pacer| pacer.push(kind, delta));
        };
        let asking = self.agent.models.ask(&self.config, request, &mut listen);
        let outcome = match &limit {
            Some(limit) => self.unless_cancelled(limit.cut_off(asking, request.profile)).await,
            None => self.unless_cancelled(asking).await,
        };

        // What a provider does not report is estimated, or the cap could be passed unseen.
        let estimate =
            |output| Usage { input: tokens_in(request.system, request.tools, request.messages), cached: 0, output };
        match &outcome {
            Ok(Ok(answer)) => {
                self.book(
                    day,
                    &answer.profile,
                    answer.usage.filter(|usage| usage.input > 0).unwrap_or_else(|| estimate(streamed)),
                )
                .await?
            }
            Ok(Err(error)) if streamed > 0 => self.book(day, &error.profile, estimate(streamed)).await?,
            Err(_) if streamed > 0 => self.book(day, &request.profile.name, estimate(streamed)).await?,
            _ => {}
        }
        outcome
    }

    async fn check_budget(&self, day: &str) -> Result<(), Halt> {
        let used = self.agent.ledger.used(day).await?;
        match self.config.budget.tokens_per_day {
            Some(cap) if used >= cap => Err(Halt::failed(
                "budget",
                say!(
                    "Today's budget of {cap} tokens is used up ({used}). Wait for tomorrow, or raise budget.tokens_per_day in config.json and /reload.",
                    cap,
                    used
                ),
            )),
            _ => Ok(()),
        }
    }

    async fn book(&self, day: String, profile: &str, tokens: Usage) -> Result<(), Halt> {
        let price = self.config.models.get(profile).and_then(|model| model.price);
        let spend = Spend { calls: 1, tokens, cost: price.map(|price| cost(tokens, price)) };
        self.agent.ledger.add(&day, tokens.total());
        self.root.commit(Change::of([Record::Spent { day, profile: profile.to_owned(), spend }])).await?;
        if let Holder::Job { id: job, .. } = &self.caller.holder {
            // A job has no journal to recover its usage from.
            self.agent.ledger.settle(&self.root, Some(job)).await?;
        }
        Ok(())
    }
}
