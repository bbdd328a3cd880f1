//! One process: a generator and a supply of segments, with their threads' work done on request.

use super::{GRANT_MS, LAYOUT, LEAD_MS, SHORT_MS, START_MS, World};
use crate::{
    Clock, ErrorKind, Generator, Id, Result,
    driver::Progress,
    grant::{Keeper, Watch},
    issuer::Issuer,
    sequence::{Steps, Supply},
    wait::Attempt,
};
use std::{
    sync::{
        Arc, Mutex,
        atomic::{AtomicBool, AtomicI64, AtomicU64, Ordering::Relaxed},
    },
    time::{Duration, SystemTime},
};

#[derive(Clone)]
pub(super) struct SimClock {
    now_ms: Arc<AtomicU64>,
    offset_ms: Arc<AtomicI64>,
    /// A clock that starts wrong also gains or loses this many parts in a thousand.
    drift: i64,
}

impl SimClock {
    pub fn new(now_ms: Arc<AtomicU64>, offset_ms: i64) -> SimClock {
        SimClock { now_ms, offset_ms: Arc::new(offset_ms.into()), drift: offset_ms % 20 }
    }
}

impl Clock for SimClock {
    fn wall(&self) -> SystemTime {
        let start =
            Duration::from_millis(START_MS.saturating_add_signed(self.offset_ms.load(Relaxed)));
        SystemTime::UNIX_EPOCH + start + self.steady()
    }

    fn steady(&self) -> Duration {
        Duration::from_micros((self.now_ms.load(Relaxed) - START_MS) * (1000 + self.drift) as u64)
    }
}

pub(super) struct Node {
    pub number: u64,
    pub is_fixed: bool,
    clock: SimClock,
    clock_was_true: AtomicBool,
    issuer: Arc<Issuer>,
    /// Locked while the keeper is in the middle of a step.
    keeper: Mutex<(Keeper, Watch)>,
    is_open: AtomicBool,
    last_id: AtomicU64,
    supply: Supply,
    refilling: Mutex<()>,
}

impl Node {
    pub fn new(world: &Arc<World>, number: u64, clock: SimClock, worker_count: u64) -> Node {
        let builder = Generator::builder()
            .layout(LAYOUT)
            .worker_range(0..world.workers.load(Relaxed))
            .worker_count(worker_count)
            .max_lead(Duration::from_millis(LEAD_MS))
            .max_grant(Duration::from_millis(GRANT_MS))
            .clock(clock.clone());
        // Where the fleet leaves room, some nodes have a fixed worker, and so only short grants.
        let is_fixed =
            world.workers.load(Relaxed) < 4 && world.faults.load(Relaxed) && world.roll(4) == 0;
        let builder = if is_fixed {
            builder.worker(3).max_grant(Duration::from_millis(SHORT_MS))
        } else {
            builder
        };
        let keeper = builder.keeper(world.store(), number << 32 | world.roll(1 << 32)).unwrap();
        let source = world.source(clock.clone());
        Node {
            number,
            clock_was_true: (clock.offset_ms.load(Relaxed) == 0).into(),
            is_fixed,
            clock,
            issuer: keeper.issuer().clone(),
            keeper: Mutex::new((keeper, Watch::default())),
            is_open: false.into(),
            last_id: 0.into(),
            supply: Supply::new(
                source,
                Steps { first: Some(1), most: 2, max_wait: Duration::ZERO, per_thread: false },
            ),
            refilling: Mutex::new(()),
        }
    }

    /// One step of opening, or of keeping the grant. An error means that the node did not open.
    pub fn tend(&self) -> Result<()> {
        let Ok(mut keeper) = self.keeper.try_lock() else { return Ok(()) };
        let (keeper, watch) = &mut *keeper;
        if !self.is_open.load(Relaxed) {
            self.is_open.store(keeper.claim(Some(watch))? == Progress::Done, Relaxed);
        } else if let Err(error) = keeper.tend() {
            let passes = [
                ErrorKind::StoreUnavailable,
                ErrorKind::NoFreeWorker,
                ErrorKind::ClockAhead,
                ErrorKind::ClockBehind,
            ];
            assert!(passes.contains(&error.kind()), "a running generator stopped: {error}");
        }
        Ok(())
    }

    /// Returns `false` if the keeper is busy. Callers go on trying during the close.
    pub fn close(&self) -> bool {
        self.keeper.try_lock().map(|mut keeper| keeper.0.hand_back()).is_ok()
    }

    /// Steps the clock back, forward, or, on a generator that is open, wildly forward.
    pub fn step_clock(&self, kind: u64, by_ms: i64) {
        let by_ms = match kind {
            0..3 => -by_ms,
            3 if self.is_open.load(Relaxed) => 86_400_000,
            _ => by_ms,
        };
        self.clock.offset_ms.fetch_add(by_ms, Relaxed);
        self.clock_was_true.store(false, Relaxed);
    }

    pub fn clock_was_true(&self) -> bool {
        self.clock_was_true.load(Relaxed)
    }

    pub fn worker_count(&self) -> u64 {
        self.issuer.ids_per_tick() / LAYOUT.ids_per_tick()
    }

    pub fn next_id(&self) -> Option<Id> {
        let attempt = self.is_open.load(Relaxed).then(|| self.issuer.attempt(1, None).unwrap())?;
        let Attempt::Ready(run) = attempt else { return None };
        let id = self.issuer.first_id(run);
        assert!(
            self.last_id.swap(id.into(), Relaxed) < id.into(),
            "a node's IDs went back, to {id}"
        );
        Some(id)
    }

    /// What its next steps come to, for the message of a failure.
    pub fn explain(&self) -> String {
        format!("{:?} {:?}", crate::sync::lock(&self.keeper).0.tend(), self.supply.tend())
    }

    pub fn checks_sequence(&self) -> bool {
        self.supply.tend().is_ok_and(|pause| pause >= Duration::from_millis(900))
    }

    pub fn next_number(&self) -> Option<u64> {
        if let Ok(_alone) = self.refilling.try_lock() {
            let _ = self.supply.tend();
        }
        let Ok(Attempt::Ready(run)) = self.supply.attempt(1) else { return None };
        Some(run.first)
    }
}
