use super::{SequenceBuilder, SequenceStatus, Source, batch::Batch, source::LONGEST_WAIT};
use crate::{
    ErrorKind, Id, Result,
    background::{Background, Nudge},
    driver::{Driver, Health, Task, guarded},
    error::error,
    fork::ForkGuard,
    run::IdRun,
    store::IntoStore,
    wait::Wait,
};
use futures_channel::oneshot;
use std::{
    fmt,
    sync::{Arc, OnceLock, mpsc},
    time::{Duration, Instant},
};

/// The most that one caller asks for in one request.
const LONGEST_RUN: u64 = 1 << 24;

/// Numbers that increase strictly across all processes, from a *sequence*, a named counter in a
/// store. Each call costs a durable write.
///
/// Callers that wait at the same time share one round trip, so open one and clone it. A call that
/// fails may still use up its number. The order holds on one store, not [across
/// several](SequenceBuilder::open_any). See also what happens [if the store loses
/// writes](SequenceBuilder#lost-writes).
///
/// ```
/// # let folder = tempfile::tempdir().unwrap();
/// # let store = &folder.path().join("ids.state");
/// use casflake::Counter;
///
/// // Once, when the sequence is new. The rate lets it go on by itself after a failover.
/// Counter::builder().max_rate(10_000).init(store, "tickets")?;
/// let (here, there) = (Counter::open(store, "tickets")?, Counter::open(store, "tickets")?);
/// assert_eq!([here.next_id()?, there.next_id()?, here.next_id()?].map(u64::from), [1, 2, 3]);
/// # Ok::<(), casflake::Error>(())
/// ```
#[derive(Clone)]
pub struct Counter {
    shared: Arc<Shared>,
    _threads: Arc<(Driver, Background)>,
}

/// Numbers at equal distances, from [`Counter::next_segment_async`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Segment {
    /// The first of them.
    pub first: u64,
    /// The last of them.
    pub last: u64,
    /// The distance between two.
    pub stride: u64,
}

struct Shared {
    source: Source,
    batch: Batch<Caller>,
    /// The thread that makes the requests that no blocked caller is there to make.
    requester: OnceLock<Nudge>,
    health: Arc<Health>,
    fork_guard: ForkGuard,
}

struct Caller {
    want: u64,
    reply: Reply,
}

enum Reply {
    Thread(mpsc::SyncSender<Result<IdRun>>),
    Task(oneshot::Sender<Result<IdRun>>),
}

impl Counter {
    /// Opens a sequence that exists, with the default settings.
    ///
    /// # Errors
    ///
    /// As [`SequenceBuilder::open`].
    pub fn open(store: impl IntoStore, name: &str) -> Result<Counter> {
        Counter::builder().open(store, name)
    }

    /// Like [`open`](Self::open), without blocking the executor.
    ///
    /// # Errors
    ///
    /// As [`SequenceBuilder::open`].
    pub async fn open_async(store: impl IntoStore, name: &str) -> Result<Counter> {
        Counter::builder().open_async(store, name).await
    }

    /// A sequence for tests, in memory: each gives 1, 2, 3 and so on.
    ///
    /// # Panics
    ///
    /// If the operating system refuses a thread or random bytes.
    pub fn for_tests() -> Counter {
        Counter::builder().for_tests()
    }

    /// The settings of a sequence, and the calls that create and resume one.
    pub fn builder() -> SequenceBuilder<Counter> {
        SequenceBuilder::new(|source, _| Counter::start(source))
    }

    fn start(source: Source) -> Result<Counter> {
        let (batch, requester, health) = (Batch::new(), OnceLock::new(), Arc::default());
        let shared =
            Arc::new(Shared { source, batch, requester, health, fork_guard: ForkGuard::new() });
        let serving = shared.clone();
        let requester = Background::start("counter", move |token| {
            while token.wait_for_nudge() {
                while serving.serve() {}
            }
        })?;
        shared.requester.get_or_init(|| requester.nudger());
        let heartbeat = Driver::start("heartbeat", shared.health.clone(), shared.clone())?;
        Ok(Counter { shared, _threads: Arc::new((heartbeat, requester)) })
    }

    /// The next number. It blocks for the round trip, and for one that is already under way.
    ///
    /// # Errors
    ///
    /// - [`TimedOut`](ErrorKind::TimedOut) if [`max_rate`](SequenceBuilder::max_rate), or the check
    ///   for lost writes after a restart of the store, holds the call back for 10 s.
    /// - [`WritesLost`](ErrorKind::WritesLost) if the sequence has
    ///   [stopped](SequenceBuilder#lost-writes).
    /// - [`UnknownSequence`](ErrorKind::UnknownSequence) if the store no longer has it.
    /// - [`Exhausted`](ErrorKind::Exhausted) at 2^63 - 1, or at the limit of a table's column.
    /// - [`Config`](ErrorKind::Config) if it is now in use with another stride or offset.
    /// - [`Forked`](ErrorKind::Forked) in a forked child, or after
    ///   [`after_restore`](crate::after_restore).
    /// - A [store error](crate::Error#store-errors).
    pub fn next_id(&self) -> Result<Id> {
        Ok(self.take(1)?.first.into())
    }

    /// Like [`next_id`](Self::next_id), without blocking the executor.
    ///
    /// # Errors
    ///
    /// As [`next_id`](Self::next_id).
    pub async fn next_id_async(&self) -> Result<Id> {
        Ok(self.take_async(1).await?.first.into())
    }

    /// Fills the buffer with increasing numbers, in one round trip for up to 16 million if the
    /// sequence has no [`max_rate`](SequenceBuilder::max_rate).
    ///
    /// # Errors
    ///
    /// As [`next_id`](Self::next_id). After an error, use none of the buffer.
    pub fn fill(&self, buffer: &mut [Id]) -> Result<()> {
        IdRun::fill(buffer, |want| self.take(want))
    }

    /// Like [`fill`](Self::fill), without blocking the executor.
    ///
    /// # Errors
    ///
    /// As [`fill`](Self::fill).
    pub async fn fill_async(&self, mut buffer: &mut [Id]) -> Result<()> {
        while !buffer.is_empty() {
            buffer = self.take_async(buffer.len() as u64).await?.write(buffer);
        }
        Ok(())
    }

    /// Reserves a range for another program to issue. It holds 10,000 numbers, or spans the row's
    /// `step` on [another system's table](SequenceBuilder::table).
    /// [`max_rate`](SequenceBuilder::max_rate) may make it shorter.
    ///
    /// # Errors
    ///
    /// As [`next_id`](Self::next_id).
    pub async fn next_segment_async(&self) -> Result<Segment> {
        self.shared.fork_guard.check()?;
        let source = &self.shared.source;
        let IdRun { first, len, stride } = self
            .take_async(source.row_step().map_or(10_000, |step| step.div_ceil(source.stride())))
            .await?;
        Ok(Segment { first, last: first + (len - 1) * stride, stride })
    }

    /// How the sequence is doing, with no I/O.
    pub fn status(&self) -> SequenceStatus {
        self.shared.status()
    }

    fn take(&self, want: u64) -> Result<IdRun> {
        let (sender, receiver) = mpsc::sync_channel(1);
        // The first caller makes the request itself, which saves two changes of thread.
        if self.shared.join(want, Reply::Thread(sender))? && self.shared.serve() {
            self.shared.wake_requester();
        }
        receiver.recv().unwrap_or_else(|_| Err(unanswered()))
    }

    async fn take_async(&self, want: u64) -> Result<IdRun> {
        let (sender, receiver) = oneshot::channel();
        if self.shared.join(want, Reply::Task(sender))? {
            self.shared.wake_requester();
        }
        receiver.await.unwrap_or_else(|_| Err(unanswered()))
    }
}

fn unanswered() -> crate::Error {
    error!(System, "the request for a number was dropped: try again")
}

impl Shared {
    fn status(&self) -> SequenceStatus {
        SequenceStatus::of(&self.fork_guard, &self.health, || 0)
    }

    fn join(&self, want: u64, reply: Reply) -> Result<bool> {
        self.fork_guard.check()?;
        Ok(self.batch.join(Caller { want: want.min(LONGEST_RUN), reply }))
    }

    fn wake_requester(&self) {
        self.requester.get().inspect(|requester| requester.nudge());
    }

    /// Returns whether more callers have come.
    fn serve(&self) -> bool {
        self.batch
            .serve(|callers| self.reserve(callers), |first, callers| self.share_out(first, callers))
    }

    fn reserve(&self, callers: &[Caller]) -> Result<IdRun> {
        guarded(|| self.source.reserve_now(callers.iter().map(|caller| caller.want).sum()))
    }

    /// Gives each caller its part of the run, in the order that they came. A rate may have cut it short.
    fn share_out(&self, mut reserved: Result<IdRun>, callers: Vec<Caller>) {
        let (started, mut callers) = (Instant::now(), callers.into_iter());
        while !callers.as_slice().is_empty() {
            if reserved.as_ref().is_ok_and(|run| run.len == 0) {
                let held_back = || {
                    Err(self
                        .source
                        .held_back(ErrorKind::TimedOut, Wait::Clock(Duration::from_secs(1))))
                };
                reserved = if started.elapsed() < LONGEST_WAIT {
                    self.reserve(callers.as_slice())
                } else {
                    held_back()
                };
            }
            let Some(Caller { want, reply }) = callers.next() else { break };
            let answer = reserved
                .as_mut()
                .map(|run| run.split_off_front(want))
                .map_err(|error| error.clone());
            match reply {
                Reply::Thread(sender) => drop(sender.send(answer)),
                Reply::Task(sender) => drop(sender.send(answer)),
            }
        }
    }
}

impl Task for Arc<Shared> {
    fn step(&mut self) -> Result<Duration> {
        self.source.beat()
    }

    fn report(&mut self) {
        self.status().report(&self.source);
    }
}

impl fmt::Debug for Counter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Counter").finish_non_exhaustive()
    }
}
