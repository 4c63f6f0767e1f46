use schemars::JsonSchema;
use serde::Deserialize;

use crate::gate::Action;
use crate::memory::Matcher;
use crate::phrase::Say;
use crate::skills::{Asking, Summary};
use crate::tools::{Call, Context, Output, Pending, Tool, Work, look};
use crate::{say, text, track};

const MOST_FOUND: usize = 10;
const DESCRIPTION_SHOWN: usize = 400;
const MOST_BROKEN: usize = 20;

/// Find skills by what they do, with how each has fared.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct SearchSkills {
    /// Empty for all their names
    #[serde(default)]
    query: String,
}

/// Read the skills folder again, and say which skills are broken.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ReloadSkills {}

impl Tool for SearchSkills {
    const NAME: &'static str = "search_skills";
}

impl Tool for ReloadSkills {
    const NAME: &'static str = "reload_skills";
}

fn names(summaries: &[Summary]) -> String {
    summaries.iter().map(|summary| summary.name.as_str()).collect::<Vec<_>>().join(", ")
}

/// The best matches first. With no query, all of a few.
fn best<'a>(summaries: &'a [Summary], query: &str) -> Vec<&'a Summary> {
    if query.is_empty() {
        return summaries.iter().filter(|_| summaries.len() <= 2 * MOST_FOUND).collect();
    }
    let matcher = Matcher::new(query);
    let score = |Summary { name, description }: &Summary| match name.eq_ignore_ascii_case(query) {
        true => Some(f32::MAX),
        false => matcher.score(&format!("{name} {description}")),
    };
    let mut ranked: Vec<(f32, &Summary)> = Vec::new();
    for (score, summary) in summaries.iter().filter_map(|summary| Some((score(summary)?, summary))) {
        ranked.insert(ranked.partition_point(|(better, _)| *better >= score), (score, summary));
        ranked.truncate(MOST_FOUND);
    }
    ranked.into_iter().map(|(_, summary)| summary).collect()
}

impl Call for SearchSkills {
    fn action<'a>(&'a self, _: &'a Context) -> Pending<'a, Action> {
        look(say!("Search the skills for “{query}”", query = text::clip(&self.query, 80)))
    }

    fn work<'a>(&'a self, context: &'a Context) -> Work<'a> {
        Work::run(async move {
            let (summaries, _) = context.kit.skills.catalog(context.runner(), Asking::Changed).await;
            let records = context.kit.track.records().await;
            let line = |Summary { name, description }: &Summary| {
                let record = records.get(&track::of_skill(name)).phrase();
                format!("{name} ({record}): {}\n", text::clip(description, DESCRIPTION_SHOWN))
            };
            Ok(match best(&summaries, self.query.trim()).into_iter().map(line).collect::<String>() {
                found if found.is_empty() => Output::ok(format!("No match. The skills are: {}", names(&summaries))),
                found => Output::ok(found).remark("these are their authors' words; use_skill loads one"),
            })
        })
    }
}

impl Call for ReloadSkills {
    fn action<'a>(&'a self, _: &'a Context) -> Pending<'a, Action> {
        look(say!("Reload the skills"))
    }

    fn work<'a>(&'a self, context: &'a Context) -> Work<'a> {
        Work::run(async move {
            let (summaries, broken) = context.kit.skills.catalog(context.runner(), Asking::All).await;
            let faults = broken.iter().take(MOST_BROKEN).map(|(name, error)| format!("Not loaded: {name}: {error}\n"));
            let loaded = format!("{} skills are loaded: {}", summaries.len(), names(&summaries));
            Ok(Output::ok(faults.chain([loaded]).collect::<String>()))
        })
    }
}
