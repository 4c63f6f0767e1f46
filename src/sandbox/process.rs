//! The daemon's end of one confined command: its output, its time-out and its ending.

use std::fmt;
use std::io;
use std::os::fd::{AsFd, AsRawFd, OwnedFd};
use std::process::Stdio;
use std::time::Duration;

use encoding_rs::{Decoder, UTF_8};
use nix::fcntl::{FcntlArg, FdFlag, fcntl};
use nix::sys::signal::Signal;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader, Interest, Lines};
use tokio::net::unix::{OwnedReadHalf, OwnedWriteHalf, pipe};
use tokio::net::{TcpListener, UnixStream};
use tokio::process::{Child, ChildStdin, Command};
use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;

use super::cgroup::{Cgroup, Cgroups};
use super::wire::{Limits, Mode, Network, News, PROXY_PORT, Spec, Summary};
use super::{Capture, Clock, Policy, SandboxError, Writes, helper};
use crate::phrase::{Phrase, Say};
use crate::say;

/// From SIGTERM to SIGKILL. A person who pressed Stop waits less.
const TIMEOUT_GRACE: Duration = Duration::from_secs(1);
const CANCEL_GRACE: Duration = Duration::from_millis(100);

/// A process stuck in the kernel, on a dead drive say, does not die even of SIGKILL.
const GIVE_UP: Duration = Duration::from_secs(5);

pub struct Launch {
    /// A shell command line.
    pub command: String,
    pub writes: Writes,
    /// Whether it gets a pipe to read from. Otherwise its input is empty.
    pub input: bool,
    /// Whether errors come apart from output, at the price of their order.
    pub split_errors: bool,
    pub network: Network,
    pub environment: Vec<(String, String)>,
}

impl Launch {
    pub fn new(command: impl Into<String>, writes: Writes) -> Self {
        Self {
            command: command.into(),
            writes,
            input: false,
            split_errors: false,
            network: Network::None,
            environment: Vec::new(),
        }
    }
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Stream {
    Output,
    Errors,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Ending {
    /// A shell's exit status.
    Status(i32),
    TimedOut(Duration),
    Cancelled,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Cap {
    Memory(u32),
    Processes(u32),
    FileSize(u32),
}

#[derive(Debug, Clone, Copy)]
pub struct Exit {
    pub ending: Ending,
    pub cap: Option<Cap>,
    /// Whether it left processes behind, which were killed.
    pub strays: bool,
}

impl Exit {
    pub fn succeeded(&self) -> bool {
        self.ending == Ending::Status(0)
    }
}

impl Say for Exit {
    fn phrase(&self) -> Phrase {
        let ending = match self.ending {
            Ending::Status(status) => say!("exit code {status}", status),
            Ending::TimedOut(after) => {
                say!("timed out after {seconds} s and was killed", seconds = after.as_secs_f64())
            }
            Ending::Cancelled => say!("interrupted and killed"),
        };
        let cap = match self.cap {
            Some(Cap::Memory(mib)) => say!("it hit the memory limit of {mib} MiB", mib),
            Some(Cap::Processes(count)) => say!("it hit the limit of {count} processes", count),
            Some(Cap::FileSize(mib)) => say!("it hit the file size limit of {mib} MiB", mib),
            None if self.strays => say!("processes that it left running were killed"),
            None => return ending,
        };
        Phrase::clauses([ending, cap])
    }
}

impl fmt::Display for Exit {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.phrase().fmt(f)
    }
}

/// A running command. Dropping it kills the command and all that it started.
pub struct Process {
    helper: Child,
    orders: OwnedWriteHalf,
    news: Lines<BufReader<OwnedReadHalf>>,
    output: Tap,
    errors: Tap,
    limits: Limits,
    cgroup: Option<Cgroup>,
    proxy: Option<TcpListener>,
}

impl Process {
    pub(super) async fn start(
        policy: &Policy,
        launch: &Launch,
        mode: Mode,
        cgroups: Option<&Cgroups>,
    ) -> Result<Self, SandboxError> {
        let cgroup = cgroups.map(|cgroups| cgroups.create(policy.limits())).transpose()?;
        let spec = Spec {
            mode,
            command: launch.command.clone(),
            workspace: policy.workspace.clone(),
            home: policy.home.clone(),
            shares: policy.shares(&launch.writes, launch.network),
            limits: policy.limits(),
            cgroup: cgroup.as_ref().map(|cgroup| cgroup.path.clone()),
            network: launch.network,
        };
        let mut process = Self::spawn(policy, launch, &spec, cgroup)?;
        let failure = match process.brief(&spec).await {
            Ok(News::Started) => return Ok(process),
            Ok(News::Unsupported(why)) => SandboxError::Unsupported(why),
            Ok(News::Failed(why)) => SandboxError::Failed(why),
            Ok(News::Ended(_)) | Err(_) => SandboxError::Failed("its sandbox helper ended without a word".into()),
        };
        drop(process.orders);
        let _ = timeout(GIVE_UP, process.helper.wait()).await;
        Err(failure)
    }

    fn spawn(policy: &Policy, launch: &Launch, spec: &Spec, cgroup: Option<Cgroup>) -> io::Result<Self> {
        let (output, output_end) = io::pipe()?;
        let (errors, errors_end) = io::pipe()?;
        let errors_end = if launch.split_errors { errors_end } else { output_end.try_clone()? };
        let (ours, theirs) = std::os::unix::net::UnixStream::pair()?;
        ours.set_nonblocking(true)?;
        // Only the runtime's one thread starts processes, so no other can inherit this.
        fcntl(&theirs, FcntlArg::F_SETFD(FdFlag::empty()))?;
        let helper = Command::new("/proc/self/exe")
            .arg0("aibox")
            .args([helper::ARGUMENT, &theirs.as_raw_fd().to_string()])
            .env_clear()
            .envs(launch.environment.iter().cloned())
            .envs(policy.environment(&spec.shares))
            .envs(proxy_variables(spec))
            .stdin(Stdio::piped())
            .stdout(output_end)
            .stderr(errors_end)
            .spawn()?;
        let (news, orders) = UnixStream::from_std(ours)?.into_split();
        let (output, errors) = (Tap::new(output.into())?, Tap::new(errors.into())?);
        let news = BufReader::new(news).lines();
        let mut process = Self { helper, orders, news, output, errors, limits: spec.limits, cgroup, proxy: None };
        if !launch.input {
            process.take_input();
        }
        Ok(process)
    }

    async fn brief(&mut self, spec: &Spec) -> io::Result<News> {
        let mut line = serde_json::to_vec(spec)?;
        line.push(b'\n');
        self.orders.write_all(&line).await?;
        let socket = self.orders.as_ref();
        let listener = socket
            .async_io(Interest::READABLE, || helper::receive_descriptor(socket.as_fd()))
            .await?
            .map(std::net::TcpListener::from);
        self.proxy = listener
            .map(|listener| listener.set_nonblocking(true).and_then(|()| TcpListener::from_std(listener)))
            .transpose()?;
        next_news(&mut self.news).await
    }

    /// Where its connections arrive, if it was launched with a proxy and the mode has a network.
    pub fn take_proxy(&mut self) -> Option<TcpListener> {
        self.proxy.take()
    }

    pub fn take_input(&mut self) -> Option<ChildStdin> {
        self.helper.stdin.take()
    }

    /// Feeds it `input`, and returns the first `most` bytes of its output and the start of its errors.
    pub async fn filter(
        mut self,
        input: Vec<u8>,
        most: usize,
        patience: Duration,
        cancel: &CancellationToken,
    ) -> (Exit, String, String) {
        let (pipe, clock) = (self.take_input(), patience.into());
        let (mut output, mut errors) = (Capture::new(most, 0), Capture::new(300, 0));
        let feed = async move { pipe?.write_all(&input).await.ok() };
        let keep =
            |stream, piece: &str| _ = if stream == Stream::Output { output.push(piece) } else { errors.push(piece) };
        let (_, exit) = tokio::join!(feed, self.run(Some(&clock), cancel, keep));
        (exit, output.take().0, errors.take().0)
    }

    /// Passes all output to `sink` until the command ends, `limit` passes or `cancel` fires.
    pub async fn run(
        self,
        limit: Option<&Clock>,
        cancel: &CancellationToken,
        mut sink: impl FnMut(Stream, &str),
    ) -> Exit {
        let Self { mut helper, orders, mut news, mut output, mut errors, limits, cgroup, .. } = self;
        let mut stopped = None;
        let finish = async {
            while output.open || errors.open {
                tokio::select! {
                    text = output.read(), if output.open => sink(Stream::Output, text),
                    text = errors.read(), if errors.open => sink(Stream::Errors, text),
                }
            }
            next_news(&mut news).await.ok()
        };
        let last_word = tokio::select! {
            news = finish => news,
            () = stop(orders, limit, cancel, &mut stopped) => None,
        };
        let summary = match last_word {
            Some(News::Ended(summary)) => summary,
            _ => Summary { status: 128 + Signal::SIGKILL as i32, ..Summary::default() },
        };
        let cap = if summary.too_many_processes {
            Some(Cap::Processes(limits.processes))
        } else if summary.status == 128 + Signal::SIGXFSZ as i32 {
            Some(Cap::FileSize(limits.file_mib))
        } else {
            cgroup.as_ref().and_then(|cgroup| cgroup.cap_hit(limits))
        };
        // Everything of the command's is gone. Only the helper's own tidying is left, and nobody need wait for that.
        tokio::spawn(async move { drop((helper.wait().await, cgroup)) });
        let ending = stopped.unwrap_or(Ending::Status(summary.status));
        Exit { ending, cap, strays: summary.strays && stopped.is_none() }
    }
}

fn proxy_variables(spec: &Spec) -> Vec<(&'static str, String)> {
    if (spec.mode, spec.network) != (Mode::Namespaces, Network::Proxied) {
        return Vec::new();
    }
    let names = ["http_proxy", "https_proxy", "HTTP_PROXY", "HTTPS_PROXY"];
    names
        .map(|name| (name, format!("http://127.0.0.1:{PROXY_PORT}")))
        .into_iter()
        .chain([("NODE_USE_ENV_PROXY", "1".into())])
        .collect()
}

async fn next_news(news: &mut Lines<BufReader<OwnedReadHalf>>) -> io::Result<News> {
    Ok(serde_json::from_str(&news.next_line().await?.unwrap_or_default())?)
}

/// Waits for a reason to stop the command, then stops it. Returns only if it will not die.
async fn stop(mut orders: OwnedWriteHalf, limit: Option<&Clock>, cancel: &CancellationToken, why: &mut Option<Ending>) {
    let (ending, grace) = tokio::select! {
        () = cancel.cancelled() => (Ending::Cancelled, CANCEL_GRACE),
        Some(limit) = async { Some(limit?.run_out().await) } => (Ending::TimedOut(limit), TIMEOUT_GRACE),
    };
    *why = Some(ending);
    // If the helper has gone, so has the command.
    let _ = orders.write_all(b"T").await;
    sleep(grace).await;
    drop(orders);
    sleep(GIVE_UP).await;
}

/// A pipe, read as text.
struct Tap {
    pipe: pipe::Receiver,
    decoder: Decoder,
    bytes: Vec<u8>,
    text: String,
    open: bool,
}

impl Tap {
    fn new(pipe: OwnedFd) -> io::Result<Self> {
        let (pipe, decoder) = (pipe::Receiver::from_owned_fd(pipe)?, UTF_8.new_decoder_without_bom_handling());
        Ok(Self { pipe, decoder, bytes: Vec::with_capacity(16 << 10), text: String::new(), open: true })
    }

    async fn read(&mut self) -> &str {
        self.bytes.clear();
        self.open = self.pipe.read_buf(&mut self.bytes).await.is_ok_and(|count| count > 0);
        self.text.clear();
        self.text.reserve(self.decoder.max_utf8_buffer_length(self.bytes.len()).unwrap_or_default());
        let _ = self.decoder.decode_to_string(&self.bytes, &mut self.text, !self.open);
        &self.text
    }
}
