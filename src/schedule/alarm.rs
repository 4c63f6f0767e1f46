//! Sleeping until a wall-clock time, on a clock that may be set meanwhile.

use std::io;
use std::os::fd::AsFd;
use std::time::Duration;

use jiff::Timestamp;
use nix::errno::Errno;
use nix::sys::time::TimeSpec;
use nix::sys::timerfd::{ClockId, Expiration, TimerFd, TimerFlags, TimerSetTimeFlags};
use tokio::net::unix::pipe;

/// The year 2200. A timer must be armed to hear of steps, so "forever" needs a date.
const FOREVER: u64 = 7_258_118_400;

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Wake {
    Due,
    ClockStepped,
}

/// Keep one for the life of the loop: it then also reports a step made between two sleeps.
pub struct Alarm {
    timer: TimerFd,
    /// The same timer. This is tokio's safe way to await a readable descriptor; `AsyncFd` takes `unsafe`.
    ticks: pipe::Receiver,
}

impl Alarm {
    /// Needs a runtime with I/O enabled.
    pub fn new() -> io::Result<Self> {
        let timer = TimerFd::new(ClockId::CLOCK_REALTIME, TimerFlags::TFD_NONBLOCK | TimerFlags::TFD_CLOEXEC)?;
        let ticks = pipe::Receiver::from_owned_fd_unchecked(timer.as_fd().try_clone_to_owned()?)?;
        let alarm = Self { timer, ticks };
        alarm.arm(None)?;
        Ok(alarm)
    }

    /// Returns at `until` (never, for `None`), or as soon as the clock is set. Safe to cancel.
    pub async fn sleep(&mut self, until: Option<Timestamp>) -> io::Result<Wake> {
        let ring = async {
            self.arm(until)?;
            loop {
                self.ticks.readable().await?;
                match self.ticks.try_read(&mut [0; 8]) {
                    Err(error) if error.kind() == io::ErrorKind::WouldBlock => {}
                    read => return read,
                }
            }
        };
        match ring.await {
            Err(error) if error.raw_os_error() == Some(Errno::ECANCELED as i32) => Ok(Wake::ClockStepped),
            rung => rung.map(|_| Wake::Due),
        }
    }

    fn arm(&self, until: Option<Timestamp>) -> nix::Result<()> {
        // A time of zero would disarm the timer.
        let (earliest, latest) = (Duration::from_nanos(1), Duration::from_secs(FOREVER));
        let time = until.map_or(latest, |until| until.as_duration().try_into().unwrap_or(earliest));
        let flags = TimerSetTimeFlags::TFD_TIMER_ABSTIME | TimerSetTimeFlags::TFD_TIMER_CANCEL_ON_SET;
        self.timer.set(Expiration::OneShot(TimeSpec::from_duration(time.clamp(earliest, latest))), flags)
    }
}

#[cfg(test)]
mod tests {
    use tokio::time::timeout;

    use super::*;

    const MOMENT: Duration = Duration::from_millis(50);
    const LONG: Duration = Duration::from_secs(10);

    #[tokio::test]
    async fn rings_at_its_time_and_at_once_for_a_past_one() {
        let mut alarm = Alarm::new().unwrap();
        for time in [Timestamp::now() + MOMENT, Timestamp::UNIX_EPOCH, Timestamp::MIN] {
            assert_eq!(timeout(LONG, alarm.sleep(Some(time))).await.unwrap().unwrap(), Wake::Due);
            assert!(Timestamp::now() >= time);
        }
    }

    #[tokio::test]
    async fn an_abandoned_time_does_not_ring_later() {
        let mut alarm = Alarm::new().unwrap();
        alarm.arm(Some(Timestamp::UNIX_EPOCH)).unwrap();
        tokio::time::sleep(MOMENT).await;
        for time in [None, Some(Timestamp::MAX)] {
            assert!(timeout(MOMENT, alarm.sleep(time)).await.is_err());
        }
    }

    #[tokio::test]
    async fn the_kernel_is_asked_to_report_steps_even_with_nothing_due() {
        use std::os::fd::AsRawFd;
        let alarm = Alarm::new().unwrap();
        let info = std::fs::read_to_string(format!("/proc/self/fdinfo/{}", alarm.timer.as_fd().as_raw_fd())).unwrap();
        assert!(info.contains("clockid: 0\n") && info.contains("settime flags: 03\n"), "{info}");
        assert!(alarm.timer.get().unwrap().is_some());
    }
}
