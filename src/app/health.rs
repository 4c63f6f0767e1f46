//! How the machine is doing: heat, power, memory and wear on its card.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::sync::Arc;

use jiff::Timestamp;
use nix::sys::stat::{major, minor};
use nix::time::{ClockId, clock_gettime};
use serde::Serialize;

use super::App;
use crate::protocol::Done;
use crate::store::off_thread;
use crate::{clock, lock};

/// Each is `None` where the machine does not say.
#[derive(Serialize)]
struct Health {
    celsius: Option<f64>,
    under_voltage: Option<bool>,
    memory_total: Option<u64>,
    memory_available: Option<u64>,
    own_memory: Option<u64>,
    /// To the home's drive, by anything.
    bytes_written: Option<u64>,
    written_since: Timestamp,
    version: &'static str,
}

fn number(path: impl AsRef<Path>) -> Option<i64> {
    fs::read_to_string(path).ok()?.trim().parse().ok()
}

fn kibibytes(file: &str, name: &str) -> Option<u64> {
    let text = fs::read_to_string(file).ok()?;
    let value = text.lines().find_map(|line| line.strip_prefix(name))?;
    Some(value.split_whitespace().next()?.parse::<u64>().ok()? << 10)
}

/// The Pi's firmware raises this alarm while, and shortly after, the supply sags.
fn under_voltage() -> Option<bool> {
    let mut sensors = fs::read_dir("/sys/class/hwmon").ok()?.flatten().map(|sensor| sensor.path());
    let sensor =
        sensors.find(|path| fs::read_to_string(path.join("name")).is_ok_and(|name| name.trim() == "rpi_volt"))?;
    Some(number(sensor.join("in0_lcrit_alarm"))? != 0)
}

/// Since boot, to the drive that holds `home`.
fn bytes_written(home: &Path) -> Option<u64> {
    let device = home.metadata().ok()?.dev();
    let counts = fs::read_to_string(format!("/sys/dev/block/{}:{}/stat", major(device), minor(device))).ok()?;
    Some(counts.split_whitespace().nth(6)?.parse::<u64>().ok()? * 512)
}

pub fn seconds_since_boot() -> i64 {
    clock_gettime(ClockId::CLOCK_BOOTTIME).map_or(i64::MAX, |time| time.tv_sec())
}

impl App {
    pub(super) async fn health(&self) -> Done {
        let home = self.agent.home.root().to_owned();
        // Seconds since boot do not move when the clock is set.
        let (then, written_then) = *lock(&self.written_at_midnight);
        let written_since = clock::from_seconds(clock::now().as_second() - (seconds_since_boot() - then));
        let health = off_thread(move || Health {
            celsius: number("/sys/class/thermal/thermal_zone0/temp").map(|thousandths| thousandths as f64 / 1000.0),
            under_voltage: under_voltage(),
            memory_total: kibibytes("/proc/meminfo", "MemTotal:"),
            memory_available: kibibytes("/proc/meminfo", "MemAvailable:"),
            own_memory: kibibytes("/proc/self/status", "VmRSS:"),
            bytes_written: bytes_written(&home).map(|bytes| bytes.saturating_sub(written_then)),
            written_since,
            version: env!("CARGO_PKG_VERSION"),
        });
        Done::new(true, "", health.await)
    }

    /// Starts the count of bytes written afresh each midnight. Until the first, it runs from boot.
    pub async fn count_writes_by_day(self: Arc<Self>) {
        loop {
            let now = clock::now().to_zoned_datetime(self.agent.config().zone());
            let Ok(midnight) = now.tomorrow().and_then(|tomorrow| tomorrow.start_of_day()) else { return };
            let wait = tokio::time::sleep(midnight.duration_since(&now).unsigned_abs());
            if self.agent.stopping.run_until_cancelled(wait).await.is_none() {
                return;
            }
            *lock(&self.written_at_midnight) =
                (seconds_since_boot(), bytes_written(self.agent.home.root()).unwrap_or(0));
        }
    }
}
