use super::{
    Segments, Source,
    source::{Settings, Spacing},
    supply::Steps,
};
use crate::{
    Clock, Result,
    clock::SystemClock,
    error::ensure,
    fork,
    offload::offload,
    store::{self, IntoStore, Keys, Table, check_name},
};
use std::{sync::Arc, time::Duration};

const MAX_STEP: u64 = 1 << 36;
/// At this rate a sequence still lasts for 97 days.
const MAX_RATE: u64 = 1 << 40;
const MAX_STRIDE: u64 = 1 << 16;

/// The settings of [`Segments`] or of a [`Counter`](crate::Counter), which both take their numbers
/// from a *sequence*: a named counter in a store.
///
/// # Lost writes
///
/// A store that fails over or is restored may forget numbers that it gave out. When a sequence sees
/// a sign of that, it *stops*: calls return [`WritesLost`](crate::ErrorKind::WritesLost) until
/// someone calls [`resume_above`](Self::resume_above). With a [`max_rate`](Self::max_rate) it jumps
/// ahead and goes on instead.
///
/// Some losses leave no sign, and numbers then repeat: above all, an older copy of a state file or
/// of a SQL server's files that is put back while no process has the sequence open. On a server, a
/// `max_rate` covers that case. Call `resume_above` after any restore. The manual's page on
/// failover lists the other cases.
#[derive(Clone, Debug)]
#[must_use]
pub struct SequenceBuilder<S> {
    start: fn(Source, Steps) -> Result<S>,
    namespace: String,
    table: Option<Table>,
    stride: Option<u64>,
    offset: u64,
    lossless: bool,
    max_rate: Option<u64>,
    steps: Steps,
}

impl<S: Send + 'static> SequenceBuilder<S> {
    pub(super) fn new(start: fn(Source, Steps) -> Result<S>) -> Self {
        SequenceBuilder {
            start,
            namespace: Keys::DEFAULT_NAMESPACE.into(),
            table: None,
            stride: None,
            offset: 0,
            lossless: false,
            max_rate: None,
            steps: Steps {
                first: None,
                most: MAX_STEP,
                max_wait: Duration::from_secs(1),
                per_thread: false,
            },
        }
    }

    /// Keeps this sequence apart from others of the same name in the store.
    pub fn namespace(self, namespace: &str) -> Self {
        Self { namespace: namespace.into(), ..self }
    }

    /// Takes numbers from a row of another system's table, beside that system's own servers.
    pub fn table(self, table: Table) -> Self {
        Self { table: Some(table), ..self }
    }

    /// Issues only numbers whose remainder by `stride` is the [`offset`](Self::offset). It is at
    /// most 65,536, and every process must use the same.
    pub fn stride(self, stride: u64) -> Self {
        Self { stride: Some(stride), ..self }
    }

    /// The remainder that this store's numbers have; 0 unless set.
    pub fn offset(self, offset: u64) -> Self {
        Self { offset, ..self }
    }

    /// Limits the sequence to this many numbers a second, over all processes, so that it can go on
    /// by itself after [lost writes](Self#lost-writes): it jumps past all that the rate could have
    /// allowed. It is from 1 to 2^40, and cannot be combined with [`table`](Self::table).
    ///
    /// It is stored with the sequence by [`init`](Self::init), [`resume_above`](Self::resume_above)
    /// and `open`, and every process obeys it from then on. Ten seconds' worth can be saved up for
    /// a burst. Choose ten times the busiest second that you expect: after each restart of the
    /// store, the number jumps by the rate times those ten seconds plus the outage, or plus the
    /// time since any process last had the sequence open.
    pub fn max_rate(self, per_second: u64) -> Self {
        Self { max_rate: Some(per_second), ..self }
    }

    /// Asserts that the store loses no acknowledged write in a failover or restart, as with
    /// synchronous replication, or Redis with `appendfsync always`. Numbers then continue across
    /// one, and can repeat if the assertion is wrong.
    ///
    /// A restore from a dump then goes unnoticed too, except by a process that saw a higher number.
    pub fn lossless_failover(self) -> Self {
        Self { lossless: true, ..self }
    }

    /// Opens a sequence that exists: see [`init`](Self::init).
    ///
    /// The first use after a restart of the store waits for running processes to report lost
    /// writes: for up to 1.5 s with a [`max_rate`](Self::max_rate), and 8.5 s without.
    ///
    /// # Errors
    ///
    /// - [`Config`](crate::ErrorKind::Config) if a setting is out of range; if the name is not 1 to
    ///   128 bytes, with no control characters and no space at either end; if the sequence is in
    ///   use with another stride or offset; or if [`table`](Self::table) is set and the store is
    ///   not PostgreSQL or MySQL.
    /// - [`UnknownSequence`](crate::ErrorKind::UnknownSequence) if the store has no sequence of
    ///   that name.
    /// - [`WritesLost`](crate::ErrorKind::WritesLost) if the sequence has
    ///   [stopped](Self#lost-writes).
    /// - [`TimedOut`](crate::ErrorKind::TimedOut) if [`max_rate`](Self::max_rate), or the check for
    ///   lost writes after a restart of the store, holds the call back for 10 s.
    /// - [`Exhausted`](crate::ErrorKind::Exhausted) if [`Segments`] finds no room for its first
    ///   range.
    /// - A [store error](crate::Error#store-errors).
    pub fn open(self, store: impl IntoStore, name: &str) -> Result<S> {
        self.open_any([store], name)
    }

    /// Like [`open`](Self::open), without blocking the executor.
    ///
    /// # Errors
    ///
    /// As [`open`](Self::open).
    pub async fn open_async(self, store: impl IntoStore, name: &str) -> Result<S> {
        self.open_any_async([store], name).await
    }

    /// Opens a sequence on several independent stores, and uses whichever is up.
    ///
    /// Each store's offset is one more than the last's, and the stride is their count unless set, so
    /// two stores give the even and the odd numbers. Numbers increase only while one store is in use.
    /// All must be up the first time that they are used.
    ///
    /// # Errors
    ///
    /// As [`open`](Self::open), if every store fails, or if one does at the first use.
    /// [`Config`](crate::ErrorKind::Config) if any one store gives that, if there is no store, or
    /// if the stride leaves no offset for one.
    pub fn open_any(
        self,
        stores: impl IntoIterator<Item = impl IntoStore>,
        name: &str,
    ) -> Result<S> {
        self.start_on(self.source(stores, name)?)
    }

    /// Like [`open_any`](Self::open_any), without blocking the executor.
    ///
    /// # Errors
    ///
    /// As [`open_any`](Self::open_any).
    pub async fn open_any_async(
        self,
        stores: impl IntoIterator<Item = impl IntoStore>,
        name: &str,
    ) -> Result<S> {
        let source = self.source(stores, name)?;
        offload(move || self.start_on(source)).await
    }

    fn start_on(&self, source: Source) -> Result<S> {
        source.check()?;
        self.max_rate.map_or(Ok(()), |per_second| source.set_rate(per_second))?;
        (self.start)(source, self.steps)
    }

    /// Makes a new sequence, which starts at 1. Returns `false` if it exists, and then changes only its
    /// [`max_rate`](Self::max_rate), if one is set.
    ///
    /// Do it once, by hand: in a start-up script it would also restart a sequence that the store lost.
    ///
    /// # Errors
    ///
    /// - [`Config`](crate::ErrorKind::Config) for a name or a setting that [`open`](Self::open)
    ///   refuses.
    /// - [`UnknownSequence`](crate::ErrorKind::UnknownSequence) if [`table`](Self::table) is set
    ///   and has no such row, or if the store shows that it had the sequence and has lost its
    ///   number. Call [`resume_above`](Self::resume_above) for that.
    /// - [`WritesLost`](crate::ErrorKind::WritesLost) if it would change the rate of a sequence
    ///   that may have lost writes.
    /// - A [store error](crate::Error#store-errors).
    pub fn init(self, store: impl IntoStore, name: &str) -> Result<bool> {
        let source = self.source([store], name)?;
        let is_new = source.first().create(self.max_rate)?;
        self.max_rate
            .filter(|_| !is_new)
            .map_or(Ok(()), |per_second| source.set_rate(per_second))?;
        Ok(is_new)
    }

    /// Makes the sequence continue above this number, and creates it if it is missing. It never
    /// lowers a sequence.
    ///
    /// Use it to take over from another counter, or after [lost writes](Self#lost-writes). Numbers
    /// repeat unless `above` is at least the highest ever reserved. Running processes hold ranges
    /// that they have not yet issued, so leave a wide margin.
    ///
    /// # Errors
    ///
    /// - [`Input`](crate::ErrorKind::Input) if `above` is 2^63 - 1 or more, or is below what a
    ///   running process has [reported](crate::StoredSequence::reported).
    /// - [`Config`](crate::ErrorKind::Config) for a name or a setting that [`open`](Self::open)
    ///   refuses.
    /// - [`UnknownSequence`](crate::ErrorKind::UnknownSequence) if [`table`](Self::table) is set
    ///   and has no such row, and [`Exhausted`](crate::ErrorKind::Exhausted) if its column cannot
    ///   hold the number.
    /// - A [store error](crate::Error#store-errors).
    pub fn resume_above(self, store: impl IntoStore, name: &str, above: u64) -> Result<()> {
        self.source([store], name)?.first().resume(above, self.max_rate).map(drop)
    }

    /// A new sequence in a store of its own.
    pub(super) fn for_tests(self) -> S {
        let store = store::MemoryStore::new(SystemClock);
        let opened = self
            .on_table(None)
            .init(store.clone(), "tests")
            .and_then(|_| self.open(store, "tests"));
        opened.expect("a sequence for tests needs only a thread and random bytes")
    }

    pub(crate) fn keys(&self) -> Result<Keys> {
        Keys::new(&self.namespace)
    }

    pub(crate) fn on_table(&self, table: Option<Table>) -> Self {
        SequenceBuilder { table, namespace: self.namespace.clone(), ..Self::new(self.start) }
    }

    pub(crate) fn source(
        &self,
        stores: impl IntoIterator<Item = impl IntoStore>,
        name: &str,
    ) -> Result<Source> {
        self.source_on(stores, name, Arc::new(SystemClock), fork::seed()?)
    }

    pub(crate) fn source_on(
        &self,
        stores: impl IntoIterator<Item = impl IntoStore>,
        name: &str,
        clock: Arc<dyn Clock>,
        seed: u64,
    ) -> Result<Source> {
        check_name("sequence", name, 128)?;
        let stores: Vec<store::Shared> =
            stores.into_iter().map(IntoStore::into_store).collect::<Result<_>>()?;
        let (count, offset) = (stores.len() as u64, self.offset);
        let stride = self.stride.unwrap_or(count);
        ensure!(
            count > 0 && offset.saturating_add(count) <= stride && stride <= MAX_STRIDE,
            Config,
            "a stride of {stride} cannot serve {count} stores from offset {offset}: each needs its own offset below the stride, which is at most {MAX_STRIDE}"
        );
        let Steps { first, most, .. } = self.steps;
        ensure!(
            (1..=MAX_STEP).contains(&most) && first.is_none_or(|first| (1..=most).contains(&first)),
            Config,
            "step and max_step must be from 1 to 2^36, and in that order"
        );
        ensure!(
            self.max_rate.is_none_or(|rate| (1..=MAX_RATE).contains(&rate)),
            Config,
            "max_rate must be from 1 to 2^40"
        );
        ensure!(
            self.max_rate.is_none() || self.table.is_none(),
            Config,
            "another system's table cannot have a max_rate, since that system would not obey it"
        );
        let (keys, table) = (self.keys()?, self.table);
        let settings =
            Settings { name: name.into(), keys, table, is_lossless: self.lossless, clock };
        Ok(Source::new(stores, settings, Spacing { stride, offset }, seed))
    }
}

impl SequenceBuilder<Segments> {
    /// How many numbers the first and smallest range holds. Unless set, it is 1,000, or the row's
    /// `step` on [another system's table](Self::table).
    pub fn step(mut self, step: u64) -> Self {
        self.steps.first = Some(step);
        self
    }

    /// How many numbers a range holds at most; 2^36 unless set. A restart skips up to two ranges.
    pub fn max_step(mut self, max_step: u64) -> Self {
        self.steps.most = max_step;
        self
    }

    /// Serves each thread from a batch of numbers that it keeps, so that busy threads do not slow each
    /// other. Numbers then increase only within each thread, and what a thread does not use is skipped.
    pub fn per_thread(mut self) -> Self {
        self.steps.per_thread = true;
        self
    }

    /// How long a call waits for a range before it fails; 1 s unless set.
    pub fn max_wait(mut self, max_wait: Duration) -> Self {
        self.steps.max_wait = max_wait;
        self
    }
}
