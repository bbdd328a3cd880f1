//! A server for tests that step by hand.

use crate::{
    Builder, Generator, ManualClock, Result,
    driver::Progress,
    grant::{Keeper, Watch},
    issuer::Issuer,
    store::{Added, Lineage, Record, Snapshot, Store, Swap, Table, memory::Records},
    sync::lock,
};
use std::{
    sync::{Arc, Mutex},
    time::Duration,
};

pub const START_MS: u64 = 1_750_000_000_000;

/// A server that can fail over, just before a swap, to a replica that has all its records.
pub struct Server {
    pub clock: ManualClock,
    pub state: Mutex<State>,
}

#[derive(Default)]
pub struct State {
    pub records: Records,
    pub identity: u64,
    pub fails_over: bool,
    /// What it answers to swaps that it does not apply.
    pub drops_writes: Option<bool>,
    /// A record that another process writes just after the next swap.
    pub rival: Option<(String, Record)>,
    /// What other processes do between the next addition and its read of the guard, as on MySQL.
    pub during_add: Option<Box<dyn FnOnce() + Send>>,
    pub round_trip_ms: u64,
    pub clock_offset_ms: i64,
    pub lineage: Lineage,
}

impl Store for Server {
    fn name(&self) -> String {
        "the server".into()
    }

    fn read(&self, keys: &[String]) -> Result<Snapshot> {
        let state = lock(&self.state);
        self.pass(state.round_trip_ms);
        Ok(Snapshot {
            records: state.records.read(keys),
            unix_ms: Some(
                self.clock.unix_ms().saturating_add_signed(state.clock_offset_ms)
                    - state.round_trip_ms / 2,
            ),
            identity: state.identity.to_string(),
        })
    }

    fn swap(&self, swaps: &[Swap]) -> Result<bool> {
        let mut state = lock(&self.state);
        state.identity += u64::from(std::mem::take(&mut state.fails_over));
        self.pass(state.round_trip_ms);
        let applied = state.drops_writes.unwrap_or_else(|| state.records.swap(swaps));
        let rival = state.rival.take();
        state.records.0.extend(rival);
        Ok(applied)
    }

    fn add(&self, key: &str, amount: u64, guard_key: &str) -> Result<Option<Added>> {
        let mut state = lock(&self.state);
        let identity = state.identity.to_string();
        let added = state.records.add(key, amount, guard_key, &identity)?;
        let others = state.during_add.take();
        drop(state);
        others.into_iter().for_each(|others| others());
        let guard = lock(&self.state).records.0.get(guard_key).cloned();
        Ok(added.map(|added| Added { guard, ..added }))
    }

    fn lineage(&self, _: Option<Table>) -> Result<Lineage> {
        Ok(lock(&self.state).lineage.clone())
    }

    fn never_had(&self, _: &str) -> bool {
        lock(&self.state).identity == 0
    }
}

impl Server {
    pub fn new() -> Arc<Server> {
        Arc::new(Server { clock: ManualClock::at_unix_ms(START_MS), state: Mutex::default() })
    }

    pub fn builder(&self) -> Builder {
        Generator::builder().clock(self.clock.clone())
    }

    pub fn open(self: &Arc<Self>, builder: Builder) -> (Arc<Issuer>, Keeper) {
        let mut keeper = builder.keeper(self.clone(), crate::fork::seed().unwrap()).unwrap();
        assert_eq!(keeper.claim(Some(&mut Watch::default())).unwrap(), Progress::Done);
        (keeper.issuer().clone(), keeper)
    }

    pub fn pass(&self, ms: u64) {
        self.clock.advance(Duration::from_millis(ms));
    }

    pub fn grant_left_ms(&self, issuer: &Issuer) -> u64 {
        issuer.grant_end_ms().saturating_sub(self.clock.unix_ms())
    }

    /// A restart, after which the store has these records.
    pub fn restart(&self, records: Option<Records>) {
        let mut state = lock(&self.state);
        state.identity += 1;
        state.records = records.unwrap_or(state.records.clone());
    }

    pub fn backup(&self) -> Option<Records> {
        Some(lock(&self.state).records.clone())
    }

    /// Opens a generator, and returns how long that took and the worker that it got.
    pub fn start(self: &Arc<Self>, builder: Builder) -> Result<(u64, u64, Keeper)> {
        let (started_ms, mut watch) = (self.clock.unix_ms(), Watch::default());
        let mut keeper = builder.keeper(self.clone(), crate::fork::seed()?)?;
        crate::driver::persist(&self.clock, || keeper.claim(Some(&mut watch)))?;
        Ok((self.clock.unix_ms() - started_ms, keeper.issuer().worker(), keeper))
    }

    /// Keeps a grant for this long, and requires an ID at each step.
    pub fn keep(&self, keeper: &mut Keeper, ms: u64) {
        let until_ms = self.clock.unix_ms() + ms;
        while self.clock.unix_ms() < until_ms {
            let pause = keeper.tend().unwrap();
            keeper.issuer().try_take(1).unwrap();
            self.clock.advance(pause.min(Duration::from_secs(1)));
        }
    }
}
