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
use crate::phrase::{Phrase, Say};
use crate::protocol::Done;
use crate::sandbox::{Layers, Mode, SandboxError};
use crate::say;
use crate::store::off_thread;

const LEAST_FREE_MIB: u64 = 100;

fn get_namespaces() -> Phrase {
    say!(
        "Allow user namespaces: `sysctl user.max_user_namespaces=10000`, and on Ubuntu \
    `sysctl kernel.apparmor_restrict_unprivileged_userns=0`. In a container, its seccomp profile must allow them. \
    As root, the home must be on a file system with ID-mapped mounts (ext4, xfs, btrfs, f2fs); or run as an ordinary user."
    )
}

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
enum State {
    Ok,
    Warning,
    Failed,
}

#[derive(Serialize)]
struct Finding {
    /// Stays the same in every language.
    check: String,
    title: Phrase,
    state: State,
    detail: Phrase,
    fix: Option<Phrase>,
}

impl Finding {
    fn new(title: Phrase, state: State, detail: impl Say) -> Self {
        Self { check: title.to_string(), title, state, detail: detail.phrase(), fix: None }
    }

    fn fix(self, fix: Phrase) -> Self {
        Self { fix: Some(fix), ..self }
    }

    fn line(&self) -> Phrase {
        let mark = ["ok    ", "warn  ", "FAIL  "][self.state as usize];
        let fix = self.fix.as_ref().map(|fix| "\n      ".phrase().then(say!("Fix: {fix}", fix)));
        mark.phrase().then(&self.title).then(": ").then(&self.detail).then(fix)
    }
}

impl App {
    pub(super) async fn doctor(&self) -> Done {
        let (agent, home) = (&self.agent, self.agent.home.root().to_owned());
        let (config, policy) = (agent.config(), agent.policy(&agent.config()));
        let mut findings = off_thread(move || vec![check_config(&home), check_clock(&home), check_space(&home)]).await;
        findings.push(match agent.kit.grants.list().await {
            Ok(_) => Finding::new(say!("database"), State::Ok, say!("it opens")),
            Err(error) => {
                Finding::new(say!("database"), State::Failed, error).fix(say!("Free some space, or restore a backup."))
            }
        });
        findings.extend(agent.safe_mode().map(|why| Finding::new(say!("safe mode"), State::Failed, why)));
        findings.extend(self.backup_health().map(|(standing, advice)| match advice {
            Some(advice) => Finding::new(say!("backup"), State::Warning, standing).fix(advice),
            None => Finding::new(say!("backup"), State::Ok, standing),
        }));
        let warnings = self.warnings(&config);
        findings.extend(self.check_dns(&config).await);
        findings.extend(warnings.into_iter().map(|warning| Finding::new(say!("config"), State::Warning, warning)));
        findings.extend(
            agent.models.profile(&config, None).err().map(|error| Finding::new(say!("model"), State::Failed, error)),
        );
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
                say!("dns"),
                State::Failed,
                say!("{name} resolves into 198.18/15, as with a router's fake-IP DNS, so every fetch is refused", name),
            )
            .fix(say!("Set network.fake_ip to true in config.json."))
        })
    }

    /// A model error's own words say what to do.
    async fn check_model(&self, profile: &Profile) -> Finding {
        let (models, check) = (&self.agent.models, say!("model {name}", name = profile.name));
        let key = profile
            .key_env
            .as_ref()
            .map_or(say!("it needs no key"), |name| say!("the key in {name} is accepted", name));
        match async {
            models.check_key(profile)?;
            models.probe(profile).await
        }
        .await
        {
            Ok(()) => Finding::new(
                check,
                State::Ok,
                say!(
                    "{model} at {server} is reachable, and {key}",
                    model = profile.model,
                    server = profile.origin(),
                    key
                ),
            ),
            Err(error) => Finding::new(check, State::Failed, error),
        }
    }
}

fn check_config(home: &Path) -> Finding {
    let path = home.join("config.json");
    match Config::load(&path) {
        Ok(_) => Finding::new(
            say!("config"),
            State::Ok,
            if path.exists() { say!("config.json is valid") } else { say!("no config.json, so the defaults hold") },
        ),
        Err(error) => {
            Finding::new(say!("config"), State::Failed, error).fix(say!("Correct {path}.", path = path.display()))
        }
    }
}

/// A Pi has no clock battery, and starts in the past: before files that it has already written.
fn check_clock(home: &Path) -> Finding {
    let known = [home.join("prompts"), home.join("usage"), home.join("aibox.redb"), "/proc/self/exe".into()];
    let newest = known.iter().filter_map(|path| path.metadata().and_then(|about| about.modified()).ok()).max();
    let now = say!("it is now {time}", time = format!("{:.0}", clock::now()));
    match newest
        .and_then(|newest| newest.duration_since(SystemTime::now()).ok())
        .filter(|&behind| behind > Duration::from_secs(3600))
    {
        None => Finding::new(say!("clock"), State::Ok, now),
        Some(behind) => Finding::new(
            say!("clock"),
            State::Failed,
            say!(
                "{now}, which is {hours} hours before aibox's newest file was written",
                now,
                hours = behind.as_secs() / 3600
            ),
        )
        .fix(say!("Set the time, or `timedatectl set-ntp true`. TLS and reminders depend on it.")),
    }
}

fn check_space(home: &Path) -> Finding {
    match crate::store::files::free_bytes(home).map(|bytes| bytes >> 20) {
        Ok(free) if free >= LEAST_FREE_MIB => Finding::new(say!("space"), State::Ok, say!("{free} MiB free", free)),
        Ok(free) => Finding::new(say!("space"), State::Failed, say!("only {free} MiB free", free))
            .fix(say!("Delete files in the workspace, or lower checkpoints.quota_mib.")),
        Err(error) => {
            Finding::new(say!("space"), State::Failed, error).fix(say!("Check that the home's drive is mounted."))
        }
    }
}

fn check_sandbox(layers: Result<Layers, SandboxError>) -> Vec<Finding> {
    let Layers { mode, no_namespaces, landlock_abi, cgroup } = match layers {
        Ok(layers) => layers,
        Err(error) => {
            return vec![
                Finding::new(say!("sandbox"), State::Failed, error)
                    .fix(say!("{how} Or boot Linux 6.12 or later with Landlock.", how = get_namespaces())),
            ];
        }
    };
    let landlock = landlock_abi.map_or(say!("no Landlock in this kernel"), |abi| say!("Landlock ABI {abi}", abi));
    let boundary = match mode {
        Mode::Namespaces => {
            Finding::new(say!("sandbox"), State::Ok, say!("full: namespaces, seccomp, {landlock}", landlock))
        }
        Mode::Reduced => {
            let why = no_namespaces.unwrap_or_default();
            Finding::new(
                say!("sandbox"),
                State::Warning,
                say!("reduced: {landlock} and seccomp, but no namespaces ({why})", landlock, why),
            )
            .fix(get_namespaces())
        }
    };
    let caps = if cgroup {
        say!("exact, by cgroup")
    } else {
        say!(
            "by rlimit, for each process. Exact caps take the systemd unit and the memory controller (on Raspberry Pi OS, cgroup_enable=memory in cmdline.txt)"
        )
    };
    vec![boundary, Finding::new(say!("command caps"), State::Ok, caps)]
}
