//! The one clock of a scheduler's runs.

use rustix::time::{ClockId, clock_gettime};
use serde::{Deserialize, Serialize};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

/// What moves a run's time.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Clock {
    /// Only `wait` does, and models and ops answer before the next line is read.
    Virtual,
    /// The wall clock does, and timers and events go on while a model or an op works.
    Real,
}

/// Where the clock stands, in microseconds. Part of the store's format.
#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Time {
    pub(crate) now: i64,
    /// On the real clock, the Unix time at which it was zero.
    pub(crate) epoch: Option<i64>,
}

/// Real time as a scheduler counts it. It is never set back, and goes on while the computer sleeps.
#[derive(Clone, Copy)]
pub(crate) struct WallClock {
    offset: i64,
}

impl Time {
    /// Where a stored clock stands now.
    pub(crate) fn at_present(self) -> i64 {
        self.epoch.map_or(0, |epoch| unix_time().saturating_sub(epoch)).max(self.now)
    }
}

impl WallClock {
    /// Goes on from a stored time. If that was on the real clock, the time since has passed.
    pub(crate) fn start(time: &mut Time) -> Self {
        let now = time.at_present();
        time.epoch = Some(unix_time().saturating_sub(now));
        Self { offset: now.saturating_sub(since_boot()) }
    }

    pub(crate) fn now(self) -> i64 {
        since_boot().saturating_add(self.offset)
    }

    /// How long to sleep for a time. It is never long, since a sleep does not count the time in which the computer sleeps.
    pub(crate) fn pause_until(self, time: i64) -> Duration {
        Duration::from_micros(time.saturating_sub(self.now()).clamp(0, 1_000_000).unsigned_abs())
    }
}

fn unix_time() -> i64 {
    SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_micros() as i64
}

/// `Instant` stands still while the computer sleeps.
fn since_boot() -> i64 {
    #[cfg(target_os = "linux")]
    let time = clock_gettime(ClockId::Boottime);
    #[cfg(not(target_os = "linux"))]
    let time = clock_gettime(ClockId::Monotonic);
    time.tv_sec * 1_000_000 + time.tv_nsec / 1_000
}
