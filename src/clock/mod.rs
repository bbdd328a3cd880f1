//! Where time comes from.

mod anchor;
mod coarse;
mod manual;
mod timeline;
mod tsc;
mod watch;

pub use manual::ManualClock;
pub(crate) use timeline::{Reading, Timeline};
pub(crate) use watch::watch;

use std::time::{Duration, SystemTime};

pub(crate) const NS_PER_MS: u64 = 1_000_000;

/// A source of time, for [`Builder::clock`](crate::Builder::clock).
///
/// No reading, however wrong, makes a generator repeat an ID, as long as it has a store that has
/// lost no writes. After such a loss, uniqueness depends on the clocks.
pub trait Clock: Send + Sync + 'static {
    /// The time of day. It may step either way.
    fn wall(&self) -> SystemTime;

    /// Monotonic time, since any fixed moment. It should never step.
    fn steady(&self) -> Duration;

    /// Lets time pass while a generator is being opened.
    fn sleep(&self, duration: Duration) {
        std::thread::sleep(duration);
    }
}

/// The operating system's clocks.
pub(crate) struct SystemClock;

impl Clock for SystemClock {
    fn wall(&self) -> SystemTime {
        SystemTime::now()
    }

    /// Unlike `Instant`, this counts time spent suspended, so a suspend is not taken for a step.
    #[cfg(any(target_os = "linux", target_vendor = "apple"))]
    fn steady(&self) -> Duration {
        #[cfg(target_os = "linux")]
        use libc::CLOCK_BOOTTIME as SINCE_BOOT;
        #[cfg(target_vendor = "apple")]
        use libc::CLOCK_MONOTONIC as SINCE_BOOT;
        let mut time = libc::timespec::default();
        // SAFETY: `time` is a valid `timespec` for the call to write to.
        unsafe { libc::clock_gettime(SINCE_BOOT, &mut time) };
        Duration::new(time.tv_sec as u64, time.tv_nsec as u32)
    }

    #[cfg(not(any(target_os = "linux", target_vendor = "apple")))]
    fn steady(&self) -> Duration {
        static START: once_cell::race::OnceBox<std::time::Instant> =
            once_cell::race::OnceBox::new();
        START.get_or_init(|| Box::new(std::time::Instant::now())).elapsed()
    }
}

/// A duration in whole milliseconds, capped so that sums of a few cannot overflow.
pub(crate) fn millis(duration: Duration) -> u64 {
    duration.as_millis().min(1 << 60) as u64
}

/// A clock's time of day in Unix milliseconds; 0 before 1970.
pub(crate) fn unix_ms(clock: &dyn Clock) -> u64 {
    millis(clock.wall().duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default())
}

/// Ticks of one length, counted from an epoch.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Ticks {
    pub epoch_ms: u64,
    pub tick_ms: u64,
}

impl Ticks {
    /// The tick that holds this time; 0 before the epoch.
    pub fn at(self, unix_ms: u64) -> u64 {
        unix_ms.saturating_sub(self.epoch_ms) / self.tick_ms
    }

    /// The first tick that starts at this time or later.
    pub fn from(self, unix_ms: u64) -> u64 {
        unix_ms.saturating_sub(self.epoch_ms).div_ceil(self.tick_ms)
    }

    #[inline]
    pub fn start_ms(self, tick: u64) -> u64 {
        tick.saturating_mul(self.tick_ms).saturating_add(self.epoch_ms)
    }
}
