//! What must hold when a plan's steps are done.

use std::collections::BTreeSet;
use std::path::PathBuf;

use schemars::JsonSchema;
use serde::Deserialize;

use crate::phrase::{Phrase, Say};
use crate::say;
use crate::text;
use crate::tools::run_command::RunCommand;
use crate::tools::{Context, ToolError};
use crate::workspace::{LastLink, read_page};

const LARGEST_CHECKED: usize = 8 << 20;

#[derive(Deserialize, JsonSchema)]
#[serde(tag = "kind", rename_all = "snake_case", deny_unknown_fields)]
pub enum Check {
    File {
        path: String,
        contains: Option<String>,
        equals: Option<String>,
    },
    /// Runs read-only and must succeed
    Command {
        command: String,
        contains: Option<String>,
        equals: Option<String>,
    },
    Folder {
        path: String,
        /// Names that must be in it
        #[serde(default)]
        has: Vec<String>,
        /// How many entries it has
        count: Option<usize>,
    },
    /// Exactly these files changed
    Changed {
        paths: Vec<String>,
    },
}

fn quoted(text: &str) -> String {
    format!("{text:?}")
}

fn expectations(contains: &Option<String>, equals: &Option<String>) -> Phrase {
    let contains = contains.as_ref().map(|text| say!(" and contains {text}", text = quoted(text)));
    contains.phrase().then(equals.as_ref().map(|text| say!(" and is {text}", text = quoted(text))))
}

/// Line endings, and white space at the end, do not count.
fn meets(found: &str, contains: &Option<String>, equals: &Option<String>) -> Result<(), Phrase> {
    let plain = |text: &str| text.replace("\r\n", "\n");
    let found = plain(found);
    let holds = contains.iter().all(|wanted| found.contains(&plain(wanted)))
        && equals.iter().all(|wanted| found.trim_end() == plain(wanted).trim_end());
    if holds { Ok(()) } else { Err(say!("it is {found}", found = quoted(&text::clip(&found, 200)))) }
}

impl Check {
    pub fn describe(&self) -> Phrase {
        match self {
            Self::File { path, contains, equals } => {
                say!("the file {path} exists", path).then(expectations(contains, equals))
            }
            Self::Command { command, contains, equals } => {
                say!("the output of `{command}` comes with success", command).then(expectations(contains, equals))
            }
            Self::Folder { path, has, count } => say!("the folder {path} exists", path)
                .then(Phrase::join(has.iter().map(|name| say!(" and holds {name}", name)), ""))
                .then(count.map(|count| say!(" and has {count} entries", count))),
            Self::Changed { paths } => say!("exactly these changed: {paths}", paths = format!("{paths:?}")),
        }
    }

    /// `changed` is every path that differs between the plan's two checkpoints. Says what was found instead.
    pub async fn verify(&self, context: &Context<'_>, changed: &[PathBuf]) -> Result<(), Phrase> {
        let said = |error: ToolError| error.phrase();
        match self {
            Self::File { path, contains, equals } => {
                let page =
                    context.at(path, LastLink::Follow, |place| read_page(place.open()?, None, 0, LARGEST_CHECKED));
                meets(&context.kit.secrets.mask(page.await.map_err(said)?.text), contains, equals)
            }
            Self::Command { command, contains, equals } => {
                let output = RunCommand::read_only(command, context).await.map_err(said)?;
                if output.ok {
                    meets(&context.kit.secrets.mask(output.text), contains, equals)
                } else {
                    Err(say!("it failed:{how}", how = output.footer.replace('\n', " ")))
                }
            }
            Self::Folder { path, has, count } => {
                let names = context.at(path, LastLink::Follow, |place| place.names()).await.map_err(said)?;
                let is_there = |name: &String| names.iter().any(|found| found == name.trim_end_matches('/'));
                let holds = has.iter().all(is_there) && count.is_none_or(|count| count == names.len());
                if holds {
                    Ok(())
                } else {
                    Err(say!(
                        "it has {count}: {names}",
                        count = names.len(),
                        names = Phrase::list(&names, 20, names.len())
                    ))
                }
            }
            Self::Changed { paths } => {
                let mut wanted = BTreeSet::new();
                for path in paths {
                    wanted.insert(
                        context.at(path, LastLink::Keep, |place| Ok(place.path().to_owned())).await.map_err(said)?,
                    );
                }
                let found: BTreeSet<PathBuf> = changed.iter().cloned().collect();
                let odd: Vec<String> =
                    wanted.symmetric_difference(&found).map(|path| path.display().to_string()).collect();
                if odd.is_empty() {
                    Ok(())
                } else {
                    Err(say!("the two lists differ in {names}", names = Phrase::list(&odd, 20, odd.len())))
                }
            }
        }
    }
}
