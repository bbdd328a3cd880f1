use crate::{Error, issuer::Issuer};
use std::time::Duration;

/// How a generator is doing, from [`Generator::status`](crate::Generator::status).
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Status {
    /// The worker that it holds, or the first of them.
    pub worker: u64,
    /// How many workers it holds.
    pub worker_count: u64,
    /// The generator's own time minus the system clock. It is positive after the clock was set
    /// back, and negative while the generator distrusts a step forward.
    pub skew_ms: i64,
    /// This host's clock minus the store's, at the last renewal; 0 if the store has no clock.
    pub server_skew_ms: i64,
    /// How far a burst has taken timestamps ahead of the generator's own time.
    pub lead: Duration,
    /// What is left of the [grant](crate::Generator#terms): how long IDs can continue with no
    /// answer from the store. `None` without a store.
    pub grant_left: Option<Duration>,
    /// How long until the layout's time field is used up.
    pub layout_left: Duration,
    /// How many times a call found no ID ready. One call can count more than once.
    pub waits: u64,
    /// Why the last attempt to renew the grant failed, or why the generator has stopped.
    pub trouble: Option<Error>,
    stopped: bool,
}

impl Status {
    pub(crate) fn of(issuer: &Issuer) -> Status {
        let (layout, health, reading) = (issuer.layout(), issuer.health(), issuer.read_clock());
        let until = |unix_ms: u64| Duration::from_millis(unix_ms.saturating_sub(reading.now_ms()));
        // Checked first, since a forked child must not take the lock.
        let stopped = issuer.check().err();
        let grant_left =
            if stopped.is_some() { Duration::ZERO } else { until(issuer.grant_end_ms()) };
        Status {
            worker: issuer.worker(),
            worker_count: issuer.ids_per_tick() / layout.ids_per_tick(),
            skew_ms: reading.now_ms().wrapping_sub(reading.wall_ms) as i64,
            server_skew_ms: issuer.server_skew_ms(),
            lead: until(issuer.next_ms()),
            grant_left: health.has_driver().then_some(grant_left),
            layout_left: until(layout.end_unix_ms()),
            waits: issuer.waits(),
            stopped: stopped.is_some(),
            trouble: stopped.or_else(|| health.trouble()),
        }
    }

    /// Whether IDs can be issued: the answer for a readiness check.
    ///
    /// It stays true through a store outage for as long as the grant lasts.
    pub fn is_healthy(&self) -> bool {
        !self.stopped && self.grant_left != Some(Duration::ZERO) && !self.layout_left.is_zero()
    }
}
