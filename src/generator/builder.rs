//! The settings of a generator, and their checks.

use crate::{
    Clock, Id, Layout, Result,
    clock::millis,
    error::{ensure, error, span},
    grant::{Terms, USUAL_HORIZON_MS, USUAL_SHORT_MS},
    store::{Keys, Store},
};
use std::{
    fmt,
    ops::{Bound, Range, RangeBounds},
    sync::Arc,
    time::Duration,
};

const MAX_WORKER_COUNT: u64 = 1024;
const FILE_TURN_MS: u64 = 30;
/// The most that `max_lead` and `max_grant` may be.
const DAY_MS: u64 = 86_400_000;

/// The settings of a [`Generator`](crate::Generator), whose page defines [tick, worker, store and
/// grant](crate::Generator#terms). They are checked when it is opened.
#[derive(Clone, Debug)]
#[must_use]
pub struct Builder {
    pub(crate) layout: Layout,
    workers: Workers,
    pub(super) worker_count: u64,
    max_lead: Duration,
    max_wait: Option<Duration>,
    max_rollback: Duration,
    max_grant: Option<Duration>,
    pub(super) coarse: bool,
    pub(super) per_thread: bool,
    pub(super) clock: Option<CustomClock>,
    namespace: String,
    above: Option<Id>,
}

#[derive(Clone, Debug)]
enum Workers {
    Any,
    One(u64),
    Fields(Vec<(String, u64)>),
    Range { start: u64, end: Option<u64> },
}

#[derive(Clone)]
pub(super) struct CustomClock(pub Arc<dyn Clock>);

impl fmt::Debug for CustomClock {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Clock")
    }
}

impl Default for Builder {
    fn default() -> Builder {
        Builder {
            layout: Layout::DEFAULT,
            workers: Workers::Any,
            worker_count: 1,
            max_lead: Duration::from_millis(100),
            max_wait: None,
            max_rollback: Duration::from_secs(3600),
            max_grant: None,
            coarse: false,
            per_thread: false,
            clock: None,
            namespace: Keys::DEFAULT_NAMESPACE.into(),
            above: None,
        }
    }
}

impl Builder {
    /// The layout of the IDs; [`Layout::DEFAULT`] unless set. Each [`namespace`](Self::namespace)
    /// of a store accepts only one.
    pub fn layout(self, layout: Layout) -> Builder {
        Builder { layout, ..self }
    }

    /// Issues as this worker and no other.
    ///
    /// Unless a worker or a range is set, a database server chooses among all of the layout's
    /// workers, and a state file refuses to open. A layout with no worker bits needs neither.
    pub fn worker(self, worker: u64) -> Builder {
        Builder { workers: Workers::One(worker), ..self }
    }

    /// Gives the worker one field at a time, as in `.worker_field("datacenter", 3).worker_field("machine", 7)`.
    pub fn worker_field(mut self, name: &str, value: u64) -> Builder {
        match &mut self.workers {
            Workers::Fields(fields) => fields.push((name.into(), value)),
            other => *other = Workers::Fields(vec![(name.into(), value)]),
        }
        self
    }

    /// Lets the store choose among these workers, and leaves the rest to other hosts or software.
    ///
    /// A state file uses only the first 1,024 of them.
    pub fn worker_range(self, workers: impl RangeBounds<u64>) -> Builder {
        let start = match workers.start_bound() {
            Bound::Included(&start) => start,
            Bound::Excluded(&start) => start.saturating_add(1),
            Bound::Unbounded => 0,
        };
        let end = match workers.end_bound() {
            Bound::Included(&last) => Some(last.saturating_add(1)),
            Bound::Excluded(&end) => Some(end),
            Bound::Unbounded => None,
        };
        Builder { workers: Workers::Range { start, end }, ..self }
    }

    /// Holds this many neighbouring workers, for that many times the IDs per tick.
    ///
    /// It is a power of two up to 1,024, and the first worker is a multiple of it.
    pub fn worker_count(self, worker_count: u64) -> Builder {
        Builder { worker_count, ..self }
    }

    /// How far timestamps may run ahead of the clock in a burst, when a tick's IDs are used up; 100
    /// ms unless set. It is rounded down to whole ticks, and may be at most a day.
    ///
    /// With zero, a call waits for the next tick instead.
    pub fn max_lead(self, max_lead: Duration) -> Builder {
        Builder { max_lead, ..self }
    }

    /// How long a call waits for an ID before it fails; one tick plus 1 s unless set.
    pub fn max_wait(self, max_wait: Duration) -> Builder {
        Builder { max_wait: Some(max_wait), ..self }
    }

    /// On a state file, how far the clock may be behind the IDs already issued at a start; 1 hour
    /// unless set. Up to this, the generator continues after those IDs, and reports the gap in
    /// [`Status::skew_ms`](crate::Status::skew_ms).
    ///
    /// It is also the largest forward step of the clock that a running generator follows at once. A
    /// larger one is followed when it has lasted this long.
    ///
    /// It has no effect on a database server. There, opening waits for IDs that are up to 2 minutes
    /// ahead, or twice the longest [`max_grant`](Self::max_grant) in use if that is more.
    pub fn max_rollback(self, max_rollback: Duration) -> Builder {
        Builder { max_rollback, ..self }
    }

    /// The longest [grant](crate::Generator#terms): how much time the generator reserves in the
    /// store. It must cover `max_lead` and two ticks, and may be at most a day. Give all generators
    /// on one store the same value.
    ///
    /// Unless set, it is 2 s for a fixed worker. For a choice of workers it is 60 s on a server,
    /// and on a state file 30 ms for each allowed worker but at least 2 s.
    ///
    /// A worker whose holder crashed is out of use for at most this long, and a store outage of up
    /// to about three quarters of it goes unnoticed. A new generator outlasts less: its first grant
    /// is usually about 0.6 s, and each renewal doubles that.
    ///
    /// On a server, *standby* workers get at most 3 s, so that they can be claimed soon after a
    /// failover. They are the last eighth of the allowed workers, and any fixed worker that was
    /// ever opened with 3 s or less.
    ///
    /// The defaults, and those 3 s, are raised to twice the least allowed value if they are below
    /// that.
    pub fn max_grant(self, max_grant: Duration) -> Builder {
        Builder { max_grant: Some(max_grant), ..self }
    }

    /// Reads the time from a background thread that updates it each millisecond, which is faster.
    ///
    /// If that thread is starved of CPU, timestamps lag. IDs stay unique and ordered.
    pub fn coarse_clock(self) -> Builder {
        Builder { coarse: true, ..self }
    }

    /// Serves each thread from a batch of IDs that it keeps, so that busy threads do not slow each
    /// other.
    ///
    /// The calls stay the same, but IDs then increase only within each thread, so a task that moves
    /// to another thread may get a lower ID than its last. Between threads they can be out of order
    /// by a tick, and in a burst by [`max_lead`](Self::max_lead) more.
    pub fn per_thread(self) -> Builder {
        Builder { per_thread: true, ..self }
    }

    /// Takes time from this clock, such as a [`ManualClock`](crate::ManualClock), in place of the
    /// system's.
    pub fn clock(self, clock: impl Clock) -> Builder {
        Builder { clock: Some(CustomClock(Arc::new(clock))), ..self }
    }

    /// Keeps this generator's records apart from others in the same store; `default` unless set. It
    /// takes 1 to 64 bytes, with no `/`.
    ///
    /// IDs are unique within a namespace, not across them.
    pub fn namespace(self, namespace: &str) -> Builder {
        Builder { namespace: namespace.into(), ..self }
    }

    /// Issues only IDs greater than this one, to take over from another generator with the same
    /// layout. The layout's first field must be the time.
    pub fn above(self, id: Id) -> Builder {
        Builder { above: Some(id), ..self }
    }

    pub(crate) fn keys(&self) -> Result<Keys> {
        Keys::new(&self.namespace)
    }

    pub(super) fn wait_limit(&self) -> Duration {
        self.max_wait.unwrap_or(self.layout.tick() + Duration::from_secs(1))
    }

    pub(super) fn not_before_ms(&self) -> Result<u64> {
        let Some(id) = self.above else { return Ok(0) };
        let layout = &self.layout;
        ensure!(
            layout.time_leads() && layout.fits(id),
            Config,
            "{layout} cannot promise IDs above {id}: check the layout"
        );
        Ok(layout.decode(id).unix_ms().saturating_add(layout.ticks.tick_ms))
    }

    /// The allowed workers, cut to whole blocks, or `None` if the choice is left to the store.
    pub(super) fn allowed_workers(&self) -> Result<Option<Range<u64>>> {
        let (layout, size) = (&self.layout, self.worker_count);
        ensure!(
            size.is_power_of_two() && size <= MAX_WORKER_COUNT,
            Config,
            "a worker_count of {size} is not possible: use a power of two, up to {MAX_WORKER_COUNT}"
        );
        let first = match &self.workers {
            Workers::Any if layout.workers() == 1 => 0,
            Workers::Any => return Ok(None),
            Workers::One(worker) => layout.worker_from(&[("worker", *worker)])?,
            Workers::Fields(fields) => layout.worker_from_fields(
                &fields.iter().map(|(name, value)| (&**name, *value)).collect::<Vec<_>>(),
            )?,
            &Workers::Range { start, end } => {
                let end = end.unwrap_or(layout.workers());
                ensure!(
                    end <= layout.workers(),
                    Config,
                    "the workers {start}..{end} do not fit the layout: stay within 0..{}",
                    layout.workers()
                );
                let blocks = start.min(end).next_multiple_of(size)..end / size * size;
                ensure!(
                    !blocks.is_empty(),
                    Config,
                    "the workers {start}..{end} hold no aligned block of {size}: widen the range"
                );
                return Ok(Some(blocks));
            }
        };
        ensure!(
            first % size == 0,
            Config,
            "worker {first} cannot start a block of {size}: use a multiple of {size}"
        );
        Ok(Some(first..first + size))
    }

    pub(crate) fn listed_workers(&self) -> Range<u64> {
        match self.workers {
            Workers::Range { start, end } => start..end.unwrap_or(u64::MAX),
            _ => 0..u64::MAX,
        }
    }

    /// The one block of workers that `purpose` needs.
    pub(crate) fn fixed_worker(&self, purpose: &str) -> Result<u64> {
        let workers = self
            .allowed_workers()?
            .filter(|workers| workers.end - workers.start == self.worker_count);
        workers
            .map(|workers| workers.start)
            .ok_or_else(|| error!(Config, "{purpose} needs one worker: set worker(n)"))
    }

    pub(super) fn terms(&self, store: &dyn Store) -> Result<Terms> {
        let mut workers = match self.allowed_workers()? {
            Some(workers) => workers,
            None if !store.is_local() => 0..self.layout.workers(),
            None => {
                return Err(error!(
                    Config,
                    "a worker is needed: a state file cannot see other hosts, and a guess could match one of theirs; set worker(n) or worker_range(a..b) (CASFLAKE_WORKER or CASFLAKE_WORKERS, for from_env), different on each host, or open a database URL"
                ));
            }
        };
        if store.is_local() {
            // Each worker ever used is a line of the file.
            workers.end = workers.end.min(workers.start + MAX_WORKER_COUNT);
        }

        let tick_ms = self.layout.ticks.tick_ms;
        let lead_ms = millis(self.max_lead) / tick_ms * tick_ms;
        let least_ms = lead_ms + 2 * tick_ms;
        let chosen_ms = self.max_grant.map(millis);
        ensure!(
            lead_ms.max(chosen_ms.unwrap_or(0)) <= DAY_MS,
            Config,
            "max_lead and max_grant may be at most one day"
        );
        ensure!(
            chosen_ms.is_none_or(|chosen_ms| chosen_ms >= least_ms),
            Config,
            "max_grant must cover max_lead and two ticks: make it at least {}",
            span(least_ms)
        );
        let or_default = |default_ms: u64| chosen_ms.unwrap_or(default_ms.max(2 * least_ms));
        let blocks = (workers.end - workers.start) / self.worker_count;
        // Processes take turns to write a file, so each one that it allows adds to the time between turns.
        let turns_ms = if store.is_local() { blocks * FILE_TURN_MS } else { 0 };
        let horizon_ms =
            or_default(if store.is_local() { turns_ms.max(2_000) } else { USUAL_HORIZON_MS });
        let is_fixed = blocks == 1;
        let longest_grant_ms = if is_fixed { or_default(2_000) } else { horizon_ms };
        let short_ms = horizon_ms.min(USUAL_SHORT_MS.max(2 * least_ms));
        // Counted in workers, not blocks, so that all who share a range agree whatever their worker_count.
        let standby_count = match (store.is_local(), is_fixed) {
            (false, false) => (workers.end - workers.start).div_ceil(8),
            (false, true) if longest_grant_ms <= short_ms => self.worker_count,
            _ => 0,
        };
        Ok(Terms {
            standby: workers.end - standby_count..workers.end,
            short_ms,
            store: store.name(),
            is_local: store.is_local(),
            layout: self.layout,
            keys: self.keys()?,
            workers,
            worker_count: self.worker_count,
            lead_ms,
            first_grant_ms: longest_grant_ms.min(least_ms + (turns_ms / 2).max(500)),
            longest_grant_ms,
            horizon_ms,
            max_rollback_ms: millis(self.max_rollback),
            max_wait_ms: millis(self.wait_limit()),
            not_before_ms: self.not_before_ms()?,
        })
    }
}
