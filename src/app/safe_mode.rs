//! Whether the daemon starts in safe mode: with the last good config, and without jobs or watchers.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::health::seconds_since_boot;
use crate::config::{Config, ConfigError, Edition};
use crate::phrase::Phrase;
use crate::say;
use crate::store::home::{Home, HomeLock};

const MOST_CRASHES: u32 = 5;

/// A run that lasts this long ends a series of crashes.
const STEADY_SECONDS: i64 = 600;

/// The file `running`. It is never synced, and what an earlier boot left does not count: that was a power cut.
#[derive(Serialize, Deserialize)]
struct Run {
    boot: String,
    began: i64,
    crashes_before: u32,
}

impl Run {
    fn after(previous: Option<Self>, boot: String, began: i64) -> Self {
        let crashed = previous.filter(|run| run.boot == boot && began - run.began < STEADY_SECONDS);
        Self { boot, began, crashes_before: crashed.map_or(0, |run| run.crashes_before + 1) }
    }
}

/// Held while the daemon runs. Any end but a signal's or a panic's removes its file.
pub struct Running {
    path: PathBuf,
    crashes: u32,
}

impl Running {
    pub fn begin(home: &Home, _: &HomeLock) -> Self {
        let path = home.path("running");
        let previous = std::fs::read(&path).ok().and_then(|bytes| serde_json::from_slice(&bytes).ok());
        let boot = std::fs::read_to_string("/proc/sys/kernel/random/boot_id").unwrap_or_default();
        let run = Run::after(previous, boot, seconds_since_boot());
        if let Err(error) = std::fs::write(&path, serde_json::json!(run).to_string()) {
            tracing::warn!("crashes cannot be counted: {error}");
        }
        Self { path, crashes: run.crashes_before }
    }

    /// The config to start with, and why that is in safe mode, if it is.
    pub fn config(&self, home: &Path) -> Result<(Config, Option<Phrase>), ConfigError> {
        let (config, cause) = match Config::load(&home.join("config.json")) {
            Ok(config) if self.crashes < MOST_CRASHES => return Ok((config, None)),
            Ok(config) => {
                let count = self.crashes;
                (
                    config,
                    say!(
                        "aibox crashed or was killed {count} times in a row, each within ten minutes of starting. Its log and the memos' run history may show why.",
                        count
                    ),
                )
            }
            Err(error) => match last_good(home) {
                Some(config) => (config, say!("{error}. The last good config is in use.", error)),
                None => return Err(error),
            },
        };
        let said = say!(
            "Safe mode: {cause} Chat and reminders work; jobs, watchers and nightly backups wait. Once that is put right, send /reload or restart aibox.",
            cause
        );
        Ok((config, Some(said)))
    }
}

/// Not one of the full edition, if the broken config may be the owner's move to the open one.
fn last_good(home: &Path) -> Option<Config> {
    let config = Config::parse(&std::fs::read_to_string(home.join(Config::LAST_GOOD)).ok()?).ok()?;
    let broken = crate::text::decode(&std::fs::read(home.join("config.json")).unwrap_or_default()).to_lowercase();
    let may_be_open = broken
        .split("edition")
        .skip(1)
        .any(|rest| !rest.trim_start_matches(|c: char| !c.is_alphabetic()).starts_with("full"));
    (config.edition == Edition::Open || !may_be_open).then_some(config)
}

impl Drop for Running {
    fn drop(&mut self) {
        if !std::thread::panicking() {
            let _ = std::fs::remove_file(&self.path);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_short_runs_in_one_boot_add_up() {
        let previous = || Some(Run { boot: "a".into(), began: 100, crashes_before: 3 });
        let count = |boot: &str, now| Run::after(previous(), boot.into(), now).crashes_before;
        assert_eq!([count("a", 230), count("a", 700), count("b", 110)], [4, 0, 0]);
    }
}
