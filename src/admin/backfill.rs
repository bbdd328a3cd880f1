//! IDs for rows from the past.

use crate::{
    Builder, Counter, Error, ErrorKind, Id, Layout, Result,
    clock::Timeline,
    error::{ensure, error},
    fork::{self, ForkGuard},
    grant::Holder,
    layout::timestamp,
    sequence::Source,
    store::{self, IntoStore, Keys, Store},
};
use std::{collections::HashMap, fmt};

/// Makes IDs with past times, from [`Builder::backfill`].
///
/// They collide with no live ID from the same store and namespace, since no generator there can
/// claim their worker. They collide with no other backfill there, since each reserves values of the
/// sequence field for itself: as many as it needs for its fullest tick, rounded up to a power of
/// two. One worker has 4,096 of them in the default layout, for all its backfills together.
///
/// It keeps about 20 bytes of memory for each distinct tick.
///
/// ```
/// # let folder = tempfile::tempdir().unwrap();
/// # let store = &folder.path().join("ids.state");
/// let mut backfill = casflake::Generator::builder().worker(1023).backfill(store)?;
/// let id = backfill.id_at(1_710_000_000_000)?;
/// assert_eq!(casflake::Layout::DEFAULT.decode(id).unix_ms(), 1_710_000_000_000);
/// assert_ne!(backfill.id_at(1_710_000_000_000)?, id);
/// # Ok::<(), casflake::Error>(())
/// ```
pub struct Backfill {
    layout: Layout,
    worker: u64,
    keys: Keys,
    timeline: Timeline,
    now_ms: u64,
    source: Source,
    /// The sequence numbers reserved so far.
    sequences: Vec<u64>,
    /// How many of them each tick has used.
    used: HashMap<u64, usize>,
    fork_guard: ForkGuard,
}

/// The sequence from which a worker's backfills reserve values of the sequence field.
fn sequence_name(worker: u64) -> String {
    format!("backfill-{worker}")
}

/// Whether this is such a sequence, and not an application's with a name like one.
pub(super) fn owns_sequence(store: &dyn Store, keys: &Keys, name: &str) -> Result<bool> {
    let worker = name.rsplit('-').next().and_then(|number| number.parse().ok());
    let Some(worker) = worker.filter(|&worker| sequence_name(worker) == name) else {
        return Ok(false);
    };
    Ok(Holder::of(&store::peek(store, &[keys.worker(worker)])?.records[0]) == Holder::Backfill)
}

impl Builder {
    /// Sets this builder's worker aside for backfill, for good. It must never have issued live IDs.
    ///
    /// A fleet claims workers at random, so do this early, or keep the worker outside `worker_range`.
    ///
    /// # Errors
    ///
    /// - [`Config`](crate::ErrorKind::Config) if a setting is out of range, the settings do not
    ///   name one worker, or that worker has been claimed before.
    /// - [`Layout`](crate::ErrorKind::Layout), [`Exhausted`](crate::ErrorKind::Exhausted) and
    ///   [`LayoutMismatch`](crate::ErrorKind::LayoutMismatch) as for [`open`](Self::open).
    /// - A [store error](crate::Error#store-errors).
    pub fn set_aside(self, store: impl IntoStore) -> Result<()> {
        self.backfill_source(store.into_store()?, true).map(drop)
    }

    /// Opens a [`Backfill`] on this builder's worker, and sets that aside if it is not yet.
    ///
    /// A server that may have lost writes, or had no [`init`](Self::init), cannot show that a
    /// worker is unused. There, call [`set_aside`](Self::set_aside) once first.
    ///
    /// # Errors
    ///
    /// As [`set_aside`](Self::set_aside), and [`Config`](crate::ErrorKind::Config) if that call is
    /// needed first.
    pub fn backfill(self, store: impl IntoStore) -> Result<Backfill> {
        let (worker, source) = self.backfill_source(store.into_store()?, false)?;
        let (layout, timeline) = (self.layout, self.timeline()?);
        Ok(Backfill {
            layout,
            worker,
            keys: self.keys()?,
            timeline,
            now_ms: 0,
            source,
            sequences: Vec::new(),
            used: HashMap::new(),
            fork_guard: ForkGuard::new(),
        })
    }

    fn backfill_source(&self, store: store::Shared, is_vouched: bool) -> Result<(u64, Source)> {
        let worker = self.fixed_worker("a backfill")?;
        let may_be_new =
            self.keeper(store.clone(), fork::seed()?)?.set_aside(worker, is_vouched)?;
        let source = Counter::builder()
            .namespace(self.keys()?.namespace())
            .source([store], &sequence_name(worker))?;
        if may_be_new {
            source.first().create(None)?;
        }
        Ok((worker, source))
    }
}

impl Backfill {
    /// An ID whose time is `unix_ms`, which lies between the layout's epoch and now. Times may come in any order.
    ///
    /// # Errors
    ///
    /// - [`Input`](crate::ErrorKind::Input) if the time is in the future, or outside the layout.
    /// - [`Exhausted`](crate::ErrorKind::Exhausted) if the worker has no values of the sequence
    ///   field left for that tick.
    /// - [`WritesLost`](crate::ErrorKind::WritesLost) if the store may have forgotten which values
    ///   earlier backfills took. Set another worker aside, and go on with that.
    /// - Otherwise as [`Counter::next_id`], since those values come from a sequence named
    ///   `backfill-` and the worker's number.
    pub fn id_at(&mut self, unix_ms: u64) -> Result<Id> {
        self.fork_guard.check()?;
        if unix_ms > self.now_ms {
            self.now_ms = self.timeline.read(u64::MAX).now_ms();
            ensure!(
                unix_ms <= self.now_ms,
                Input,
                "{} is in the future: a backfill is for past times",
                timestamp(unix_ms)
            );
        }
        let tick = self.layout.tick_at(unix_ms)?;
        let used = self.used.get(&tick).copied().unwrap_or(0);
        if used == self.sequences.len() {
            let run = self
                .source
                .reserve_now((used as u64).max(1))
                .map_err(|error| self.explain(error))?;
            self.sequences
                .extend(run.first - 1..(run.first - 1 + run.len).min(self.layout.ids_per_tick()));
        }
        let &sequence = self.sequences.get(used).ok_or_else(|| {
            let (worker, time) = (self.worker, timestamp(unix_ms));
            error!(Exhausted, "worker {worker} has no sequence numbers left for {time}: spread the times, or use another worker")
        })?;
        self.used.insert(tick, used + 1);
        Ok(self.layout.assemble(tick, self.layout.place_worker(self.worker), sequence))
    }

    /// A sequence's advice, to resume with a wide margin, would use up all of the worker's values.
    fn explain(&self, error: Error) -> Error {
        if error.kind() != ErrorKind::WritesLost {
            return error;
        }
        let (store, worker, namespace) =
            (self.source.first().store_name(), self.worker, self.keys.namespace());
        let namespace =
            (namespace != Keys::DEFAULT_NAMESPACE).then(|| format!(" --namespace {namespace:?}"));
        error!(
            WritesLost,
            "{store} may have forgotten which IDs the backfills on worker {worker} took: set aside another worker that was never used, and go on with that; \
             or stop them all and run `casflake resume STORE --sequence {}{} --above N`, with N just above the sequence field of every ID that they made, since a worker has only {} values",
            sequence_name(worker),
            namespace.unwrap_or_default(),
            self.layout.ids_per_tick()
        )
    }
}

impl fmt::Debug for Backfill {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Backfill")
            .field("layout", &self.layout)
            .field("worker", &self.worker)
            .finish_non_exhaustive()
    }
}
