use super::Clock;
use crate::sync::lock;
use std::{
    sync::{Arc, Mutex},
    time::{Duration, SystemTime},
};

/// A clock for tests, which stands still until it is moved. Clones share one time.
///
/// Where opening a generator has to wait, this clock skips ahead by that much instead. A call for
/// an ID does not move it: that waits in real time, for up to `max_wait`.
///
/// ```
/// use casflake::{Generator, ManualClock};
/// use std::time::Duration;
///
/// let clock = ManualClock::at_unix_ms(1_750_000_000_000);
/// let ids = Generator::builder().worker(1).clock(clock.clone()).unguarded()?;
/// let before = ids.next_id()?;
/// clock.step_back(Duration::from_secs(3600));
/// assert!(ids.next_id()? > before);
/// # Ok::<(), casflake::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct ManualClock(Arc<Mutex<Hands>>);

#[derive(Debug)]
struct Hands {
    since_1970: Duration,
    steady: Duration,
}

impl ManualClock {
    /// A clock that shows this time.
    pub fn at_unix_ms(unix_ms: u64) -> ManualClock {
        let hands = Hands { since_1970: Duration::from_millis(unix_ms), steady: Duration::ZERO };
        ManualClock(Arc::new(Mutex::new(hands)))
    }

    /// The time of day that it shows.
    pub fn unix_ms(&self) -> u64 {
        super::millis(lock(&self.0).since_1970)
    }

    /// Lets time pass.
    pub fn advance(&self, by: Duration) {
        let mut hands = lock(&self.0);
        hands.since_1970 = hands.since_1970.saturating_add(by);
        hands.steady = hands.steady.saturating_add(by);
    }

    /// Sets the time of day forward, with no time passing.
    pub fn step_forward(&self, by: Duration) {
        let mut hands = lock(&self.0);
        hands.since_1970 = hands.since_1970.saturating_add(by);
    }

    /// Sets the time of day back, with no time passing.
    pub fn step_back(&self, by: Duration) {
        let mut hands = lock(&self.0);
        hands.since_1970 = hands.since_1970.saturating_sub(by);
    }
}

impl Clock for ManualClock {
    fn wall(&self) -> SystemTime {
        const FOUR_CENTURIES_AND_MORE: Duration = Duration::from_secs(1 << 34);
        SystemTime::UNIX_EPOCH + lock(&self.0).since_1970.min(FOUR_CENTURIES_AND_MORE)
    }

    fn steady(&self) -> Duration {
        lock(&self.0).steady
    }

    fn sleep(&self, duration: Duration) {
        self.advance(duration);
    }
}
