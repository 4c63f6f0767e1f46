//! Logs go to journald under systemd, else to standard error.

use std::os::unix::fs::MetadataExt;

use tracing::Level;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::layer::SubscriberExt;
use tracing_subscriber::util::SubscriberInitExt;

/// Only aibox's own messages are logged: a library's could hold a URL or header with a key in it.
pub fn start(is_daemon: bool) {
    let own = Targets::new().with_target("aibox", if is_daemon { Level::INFO } else { Level::ERROR });
    let journal = is_journal_stream().then(tracing_journald::layer).and_then(Result::ok);
    let stderr =
        journal.is_none().then(|| tracing_subscriber::fmt::layer().with_writer(std::io::stderr).with_target(false));
    tracing_subscriber::registry().with(own).with(journal).with(stderr).init();
}

/// The variable is inherited, so it counts only if standard error is still the stream that it names.
fn is_journal_stream() -> bool {
    let stderr = || std::fs::metadata("/proc/self/fd/2").map(|stream| format!("{}:{}", stream.dev(), stream.ino()));
    std::env::var("JOURNAL_STREAM").is_ok_and(|named| stderr().is_ok_and(|stderr| stderr == named))
}

/// Standard error reaches the journal as mere information, which a search for errors would miss.
pub fn fatal(error: &impl std::fmt::Display) {
    if is_journal_stream() {
        tracing::error!("{error}");
    }
}
