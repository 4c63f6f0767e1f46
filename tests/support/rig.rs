//! The built binary in a home of its own, driven from outside as users drive it.

// Each binary that includes this uses a different part of it.
#![allow(dead_code)]

#[path = "rig/daemon.rs"]
mod daemon;
#[path = "rig/kernel.rs"]
mod kernel;
#[path = "rig/socket.rs"]
mod socket;

use std::fs;
use std::io::Write;
use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use serde_json::{Value, json};

pub use self::daemon::Daemon;
pub use self::kernel::Kernel;
#[allow(unused_imports)]
pub use self::socket::{Frames, Socket, despite_signals};

pub const TOKEN: &str = "token-for-tests-0123456789";
pub const KEY: &str = "sk-key-for-tests-9876543210";

/// Long, because a loaded machine is slow. Tests wait for events, and none is timed by this.
pub const PATIENCE: Duration = Duration::from_secs(60);

const NOBODY: u32 = 65534;

pub struct Rig {
    pub folder: tempfile::TempDir,
    pub home: PathBuf,
    pub binary: PathBuf,
    pub config: Value,
    pub environment: Vec<(String, String)>,
    pub kernel: Kernel,
    user: Option<u32>,
}

#[derive(Debug)]
pub struct Ran {
    pub code: i32,
    pub out: String,
    pub err: String,
}

impl Ran {
    pub fn of(child: Child) -> Self {
        let output = child.wait_with_output().unwrap();
        let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
        Self { code: output.status.code().unwrap_or(-1), out: text(&output.stdout), err: text(&output.stderr) }
    }

    #[track_caller]
    pub fn ok(self) -> String {
        assert_eq!(self.code, 0, "{self:#?}");
        self.out
    }

    #[track_caller]
    pub fn json(self) -> Value {
        serde_json::from_str(&self.ok()).unwrap()
    }
}

pub fn is_root() -> bool {
    nix::unistd::geteuid().is_root()
}

/// Says so past the test harness's capture.
pub fn skip(what: &str) {
    let _ = writeln!(std::io::stderr(), "SKIPPED: {what}");
}

#[track_caller]
pub fn wait_until(what: &str, mut holds: impl FnMut() -> bool) {
    let began = Instant::now();
    while !holds() {
        assert!(began.elapsed() < PATIENCE, "gave up waiting until {what}");
        std::thread::sleep(Duration::from_millis(5));
    }
}

#[track_caller]
pub fn has(text: impl AsRef<str>, wanted: &str) {
    assert!(text.as_ref().contains(wanted), "expected {wanted:?} in {:?}", text.as_ref());
}

/// A `sleep` of about ten minutes that no other test has.
pub fn unique_sleep() -> String {
    format!("sleep 600.{}", fastrand::u64(1_000_000_000..))
}

/// How many processes have exactly this command line.
pub fn running(line: &str) -> usize {
    let wanted = format!("{}\0", line.replace(' ', "\0"));
    let lines =
        fs::read_dir("/proc").unwrap().flatten().filter_map(|entry| fs::read(entry.path().join("cmdline")).ok());
    lines.filter(|found| found == wanted.as_bytes()).count()
}

/// Every regular file below `folder`.
pub fn files_in(folder: &Path) -> Vec<PathBuf> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    let below = |entry: fs::DirEntry| match entry.file_type().unwrap() {
        kind if kind.is_dir() => files_in(&entry.path()),
        kind => Vec::from_iter(kind.is_file().then(|| entry.path())),
    };
    entries.flat_map(below).collect()
}

pub fn profile(url: &str) -> Value {
    json!({"api_url": url, "model": "scripted", "api_key_env": "TEST_KEY"})
}

impl Rig {
    /// With one profile, `main`, at `url`.
    pub fn new(url: &str) -> Self {
        let mut rig = Self::bare();
        rig.set(json!({"models": {"main": profile(url)}, "default_model": "main"}));
        rig
    }

    /// With no model.
    pub fn bare() -> Self {
        let folder = tempfile::Builder::new().prefix("aibox-test-").tempdir().unwrap();
        let home = folder.path().join("home");
        fs::create_dir_all(home.join("workspace/inbox")).unwrap();
        let binary = std::env::var_os("AIBOX_BINARY").unwrap_or(env!("CARGO_BIN_EXE_aibox").into()).into();
        let environment = vec![("TEST_KEY".to_owned(), KEY.to_owned())];
        let mut rig = Self { folder, home, binary, config: json!({}), environment, kernel: Kernel::Whole, user: None };
        rig.set(json!({"auth": {"token": TOKEN}, "rate_limit": {"enabled": false}}));
        rig
    }

    /// Merges `settings` into `config.json`.
    pub fn set(&mut self, settings: Value) -> &mut Self {
        fn merge(into: &mut Value, from: Value) {
            match from {
                Value::Object(fields) if into.is_object() => {
                    fields.into_iter().for_each(|(key, value)| merge(&mut into[key], value))
                }
                other => *into = other,
            }
        }
        merge(&mut self.config, settings);
        fs::write(self.home.join("config.json"), format!("{:#}", self.config)).unwrap();
        self
    }

    /// From now on aibox runs as an ordinary user, who owns everything made so far.
    pub fn leave_root(&mut self) {
        if is_root() {
            // The build folder may be one that only root can enter.
            let copy = self.folder.path().join("aibox");
            if fs::hard_link(&self.binary, &copy).is_err() {
                assert!(Command::new("cp").arg(&self.binary).arg(&copy).status().unwrap().success());
            }
            fs::set_permissions(self.folder.path(), fs::Permissions::from_mode(0o755)).unwrap();
            (self.binary, self.user) = (copy, Some(NOBODY));
            self.give(&self.home);
        }
    }

    /// Makes `path` the property of the user that aibox runs as.
    pub fn give(&self, path: &Path) {
        if let Some(user) = self.user {
            assert!(
                Command::new("chown").args(["-hR", &format!("{user}:{user}")]).arg(path).status().unwrap().success()
            );
        }
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.home.join("workspace").join(name)
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), content).unwrap();
    }

    pub fn read(&self, name: &str) -> Option<String> {
        fs::read_to_string(self.path(name)).ok()
    }

    /// Every name, mode, link and byte in the workspace, as tools that are not ours see them.
    pub fn picture(&self) -> String {
        let script = "find . -mindepth 1 -printf '%p %y %m %l\\n' | sort; find . -type f -print0 | sort -z | xargs -0r sha256sum";
        let output = Command::new("sh").args(["-c", script]).current_dir(self.path("")).output().unwrap();
        String::from_utf8_lossy(&output.stdout).into_owned()
    }

    /// The files of the home that hold `text`.
    pub fn holding(&self, text: &str) -> Vec<PathBuf> {
        let holds =
            |path: &PathBuf| fs::read(path).unwrap_or_default().windows(text.len()).any(|part| part == text.as_bytes());
        files_in(&self.home).into_iter().filter(holds).collect()
    }

    pub fn command(&self, arguments: &[&str]) -> Command {
        let mut words = std::env::var_os("AIBOX_TEST_RUNNER").into_iter().chain([self.binary.clone().into()]);
        let mut command = Command::new(words.next().unwrap());
        command.args(words).args(arguments).env_clear().envs(self.environment.iter().cloned()).current_dir("/");
        command.env("AIBOX_HOME", &self.home).env("PATH", std::env::var_os("PATH").unwrap());
        if let Some(user) = self.user {
            command.uid(user).gid(user);
        }
        command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped());
        command
    }

    pub fn spawn(&self, arguments: &[&str]) -> Child {
        self.kernel.spawn(&mut self.command(arguments))
    }

    pub fn run(&self, arguments: &[&str]) -> Ran {
        Ran::of(self.spawn(arguments))
    }

    pub fn run_with_input(&self, arguments: &[&str], input: &[u8]) -> Ran {
        let mut child = self.kernel.spawn(self.command(arguments).stdin(Stdio::piped()));
        let _ = child.stdin.take().unwrap().write_all(input);
        Ran::of(child)
    }

    pub fn exec(&self, line: &str) -> Ran {
        self.run(&["exec", "--timeout", "120", "--", line])
    }

    pub fn audit(&self) -> String {
        self.run(&["audit", "--limit", "1000"]).ok()
    }

    pub fn serve(&self) -> Daemon {
        self.serve_with(&[])
    }

    pub fn serve_with(&self, options: &[&str]) -> Daemon {
        Daemon::start(self, options)
    }
}
