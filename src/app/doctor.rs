//! Checks what aibox needs, and says how to fix what it lacks.

use std::path::Path;
use std::time::{Duration, SystemTime};

use futures_util::future::join_all;
use serde::Serialize;

use super::App;
use super::requests::lines;
use crate::clock;
use crate::config::Config;
use crate::llm::Profile;
use crate::protocol::Done;
use crate::sandbox::{Layers, Mode, SandboxError};
use crate::store::off_thread;

const LEAST_FREE_MIB: u64 = 100;

const GET_NAMESPACES: &str = "Allow user namespaces: `sysctl user.max_user_namespaces=10000`, and on Ubuntu \
    `sysctl kernel.apparmor_restrict_unprivileged_userns=0`. In a container, its seccomp profile must allow them. \
    As root, the home must be on a file system with ID-mapped mounts (ext4, xfs, btrfs, f2fs); or run as an ordinary user.";

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
enum State {
    Ok,
    Warning,
    Failed,
}

#[derive(Serialize)]
struct Finding {
    check: String,
    state: State,
    detail: String,
    fix: Option<String>,
}

impl Finding {
    fn new(check: &str, state: State, detail: impl ToString) -> Self {
        Self { check: check.to_owned(), state, detail: detail.to_string(), fix: None }
    }

    fn fix(self, fix: impl Into<String>) -> Self {
        Self { fix: Some(fix.into()), ..self }
    }

    fn line(&self) -> String {
        let mark = ["ok  ", "warn", "FAIL"][self.state as usize];
        format!(
            "{mark}  {}: {}{}",
            self.check,
            self.detail,
            self.fix.as_ref().map(|fix| format!("\n      Fix: {fix}")).unwrap_or_default()
        )
    }
}

impl App {
    pub(super) async fn doctor(&self) -> Done {
        let (agent, home) = (&self.agent, self.agent.home.root().to_owned());
        let (config, policy) = (agent.config(), agent.policy(&agent.config()));
        let mut findings = off_thread(move || vec![check_config(&home), check_clock(&home), check_space(&home)]).await;
        findings.push(match agent.kit.grants.list().await {
            Ok(_) => Finding::new("database", State::Ok, "it opens"),
            Err(error) => {
                Finding::new("database", State::Failed, error).fix("Free some space, or put back a copy of aibox.redb.")
            }
        });
        let warnings = self.warnings(&config);
        findings.extend(self.check_dns(&config).await);
        findings.extend(warnings.into_iter().map(|warning| Finding::new("config", State::Warning, warning)));
        findings
            .extend(agent.models.profile(&config, None).err().map(|error| Finding::new("model", State::Failed, error)));
        findings.extend(join_all(agent.models.profiles(&config).iter().map(|profile| self.check_model(profile))).await);
        if config.edition == crate::config::Edition::Full {
            findings.extend(check_sandbox(agent.kit.sandbox.layers(&policy).await));
        }
        Done::new(
            findings.iter().all(|finding| finding.state != State::Failed),
            lines(&findings, "", Finding::line),
            &findings,
        )
    }

    /// Looks up the name of a model's server, which aibox would do anyway.
    async fn check_dns(&self, config: &Config) -> Option<Finding> {
        let profiles = self.agent.models.profiles(config);
        let name = profiles
            .iter()
            .filter(|profile| !crate::net::is_local(&profile.endpoint))
            .find_map(|profile| profile.endpoint.domain())?;
        (!config.network.fake_ip && self.agent.egress(config).sees_fake_ip(name).await).then(|| {
            Finding::new(
                "dns",
                State::Failed,
                format!("{name} resolves into 198.18/15, as with a router's fake-IP DNS, so every fetch is refused"),
            )
            .fix("Set network.fake_ip to true in config.json.")
        })
    }

    /// A model error's own words say what to do.
    async fn check_model(&self, profile: &Profile) -> Finding {
        let (models, check) = (&self.agent.models, format!("model {}", profile.name));
        let key = profile
            .key_env
            .as_ref()
            .map_or("it needs no key".to_owned(), |name| format!("the key in {name} is accepted"));
        match async {
            models.check_key(profile)?;
            models.probe(profile).await
        }
        .await
        {
            Ok(()) => Finding::new(
                &check,
                State::Ok,
                format!("{} at {} is reachable, and {key}", profile.model, profile.origin()),
            ),
            Err(error) => Finding::new(&check, State::Failed, error),
        }
    }
}

fn check_config(home: &Path) -> Finding {
    let path = home.join("config.json");
    match Config::load(&path) {
        Ok(_) => Finding::new(
            "config",
            State::Ok,
            if path.exists() { "config.json is valid" } else { "no config.json, so the defaults hold" },
        ),
        Err(error) => Finding::new("config", State::Failed, error).fix(format!("Correct {}.", path.display())),
    }
}

/// A Pi has no clock battery, and starts in the past: before files that it has already written.
fn check_clock(home: &Path) -> Finding {
    let known = [home.join("prompts"), home.join("usage"), home.join("aibox.redb"), "/proc/self/exe".into()];
    let newest = known.iter().filter_map(|path| path.metadata().and_then(|about| about.modified()).ok()).max();
    let now = format!("it is {:.0}", clock::now());
    match newest
        .and_then(|newest| newest.duration_since(SystemTime::now()).ok())
        .filter(|&behind| behind > Duration::from_secs(3600))
    {
        None => Finding::new("clock", State::Ok, now),
        Some(behind) => Finding::new(
            "clock",
            State::Failed,
            format!("{now}, which is {} hours before aibox's newest file was written", behind.as_secs() / 3600),
        )
        .fix("Set the time, or `timedatectl set-ntp true`. TLS and reminders depend on it."),
    }
}

fn check_space(home: &Path) -> Finding {
    match nix::sys::statvfs::statvfs(home).map(|disk| (disk.blocks_available() * disk.fragment_size()) >> 20) {
        Ok(free) if free >= LEAST_FREE_MIB => Finding::new("space", State::Ok, format!("{free} MiB free")),
        Ok(free) => Finding::new("space", State::Failed, format!("only {free} MiB free"))
            .fix("Delete files in the workspace, or lower checkpoints.quota_mib."),
        Err(error) => Finding::new("space", State::Failed, error).fix("Check that the home's drive is mounted."),
    }
}

fn check_sandbox(layers: Result<Layers, SandboxError>) -> Vec<Finding> {
    let Layers { mode, no_namespaces, landlock_abi, cgroup } = match layers {
        Ok(layers) => layers,
        Err(error) => {
            return vec![
                Finding::new("sandbox", State::Failed, error)
                    .fix(format!("{GET_NAMESPACES} Or boot Linux 6.12 or later with Landlock.")),
            ];
        }
    };
    let landlock = landlock_abi.map_or("no Landlock in this kernel".to_owned(), |abi| format!("Landlock ABI {abi}"));
    let boundary = match mode {
        Mode::Namespaces => Finding::new("sandbox", State::Ok, format!("full: namespaces, seccomp, {landlock}")),
        Mode::Reduced => {
            let why = no_namespaces.unwrap_or_default();
            Finding::new(
                "sandbox",
                State::Warning,
                format!("reduced: {landlock} and seccomp, but no namespaces ({why})"),
            )
            .fix(GET_NAMESPACES)
        }
    };
    let caps = if cgroup {
        "exact, by cgroup"
    } else {
        "by rlimit, for each process. Exact caps take the systemd unit and the memory controller (on Raspberry Pi OS, cgroup_enable=memory in cmdline.txt)"
    };
    vec![boundary, Finding::new("command caps", State::Ok, caps)]
}
