//! A namespace's header and workers, as an operator sees them. Nothing here writes.

use crate::{
    Layout, Result,
    clock::{SystemClock, unix_ms},
    error::ensure,
    grant::{Header, Holder, Process},
    store::{self, Keys, Store},
};
use std::{ops::Range, time::Duration};

/// The most workers that one listing reads.
const MAX_LISTED: u64 = 1 << 16;
/// A worker that was handed back can be claimed with its mark this far ahead, by the default lead.
const USUAL_LEAD_MS: u64 = 101;

/// One namespace of a store, from [`Builder::inspect`](crate::Builder::inspect).
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct StoreStatus {
    /// The layout of its IDs; `None` until a generator has opened.
    pub layout: Option<Layout>,
    /// A random number that changes each time the store may have lost writes; `None` if the
    /// namespace is empty.
    pub era: Option<u64>,
    /// When a generator last found that, or found the store empty with no
    /// [`init`](crate::Builder::init); `None` if never.
    pub era_since_unix_ms: Option<u64>,
    /// The store is empty or may have lost writes, and no generator has noticed yet. The waits
    /// below start when one does.
    pub is_change_unseen: bool,
    /// The store's clock, or this host's if it has none.
    pub unix_ms: u64,
    /// This host's clock minus the store's.
    pub server_skew_ms: i64,
    /// After lost writes, how long until a [standby](crate::Builder::max_grant) worker can be
    /// claimed.
    pub standby_wait: Duration,
    /// The same for all other workers.
    pub wait: Duration,
    /// The workers that have ever been used or set aside.
    pub workers: Vec<WorkerStatus>,
}

/// One worker that a store has a record of, from [`Builder::workers`](crate::Builder::workers).
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct WorkerStatus {
    /// Its number.
    pub worker: u64,
    /// Whether it can be claimed.
    pub state: WorkerState,
    /// Every ID that the store knows it to have issued is from before this time.
    pub mark_unix_ms: u64,
    /// When it can be claimed, unless its holder renews it.
    pub free_at_unix_ms: u64,
    /// It is a [standby](crate::Builder::max_grant) worker, which can be claimed soon after a
    /// failover.
    pub is_standby: bool,
    /// The process that holds it, if it is held and the store says by which.
    pub holder: Option<Process>,
}

/// Whether a worker can be claimed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum WorkerState {
    /// It can be claimed now.
    Free,
    /// Its [grant](crate::Generator#terms) has not ended, though its holder may have died.
    Held,
    /// It is set aside for [`Backfill`](crate::Backfill).
    Backfill,
    /// Nobody is known to hold it, but the store may have forgotten who does, or its IDs are ahead of the clock.
    Waiting,
}

/// With the workers that have marks, within `range` and the layout that the store records.
pub(super) fn inspect(store: &dyn Store, keys: &Keys, range: Range<u64>) -> Result<StoreStatus> {
    let snapshot = store::peek(store, &[keys.header()])?;
    let (identity, wall_ms) = (&snapshot.identity, unix_ms(&SystemClock));
    let now_ms = snapshot.unix_ms.unwrap_or(wall_ms);
    let mut found = snapshot.records[0]
        .as_ref()
        .map(|record| Header::parse(&store.name(), record))
        .transpose()?;
    if let Some(old) = found.take_if(|header| header.needs_upgrade(store.is_local())) {
        found =
            Some(old.upgraded(&store::format_1_identity(store, None, identity)?, identity, now_ms));
    }
    let era = found.as_ref().map(|header| header.era);
    let is_new = found.is_none() && store.never_had(&keys.header());
    let header = Header::as_of(
        found.or(is_new.then(|| Header::vouched(identity, 0, store.is_local()))),
        identity,
        now_ms,
    );
    let layout = header.layout()?;
    let range = range.start..range.end.min(layout.as_ref().map_or(0, Layout::workers));
    let left = |floor_ms: u64| Duration::from_millis(floor_ms.saturating_sub(now_ms));
    Ok(StoreStatus {
        layout,
        era,
        era_since_unix_ms: Some(header.since_ms).filter(|&since_ms| since_ms > 0),
        is_change_unseen: header.pending,
        unix_ms: now_ms,
        server_skew_ms: wall_ms.wrapping_sub(now_ms) as i64,
        standby_wait: left(header.floors_ms().0),
        wait: left(header.floors_ms().1),
        workers: list(store, keys, &header, range, now_ms)?,
    })
}

fn list(
    store: &dyn Store,
    keys: &Keys,
    header: &Header,
    range: Range<u64>,
    now_ms: u64,
) -> Result<Vec<WorkerStatus>> {
    let prefix = keys.of("worker", "");
    let mut workers: Vec<u64> = match store.keys(&prefix) {
        Ok(used) => used
            .iter()
            .filter_map(|key| key.strip_prefix(&prefix)?.parse().ok())
            .filter(|worker| range.contains(worker))
            .collect(),
        Err(_) => {
            ensure!(
                range.end.saturating_sub(range.start) <= MAX_LISTED,
                Config,
                "at most {MAX_LISTED} workers can be listed: give a range"
            );
            range.collect()
        }
    };
    workers.sort_unstable();
    let mut found = Vec::new();
    for workers in workers.chunks(1024) {
        let marks = store::peek(
            store,
            &workers.iter().map(|&worker| keys.worker(worker)).collect::<Vec<_>>(),
        )?
        .records;
        for (&worker, mark) in workers.iter().zip(marks) {
            let Some(mark_unix_ms) = mark.as_ref().map(|mark| mark.value) else { continue };
            let (holder, block) = (Holder::of(&mark), worker..worker + 1);
            let lead_ms = if holder == Holder::Nobody { USUAL_LEAD_MS } else { 0 };
            let free_at_unix_ms = mark_unix_ms.saturating_sub(lead_ms).max(header.floor_ms(&block));
            let (state, holder) = match holder {
                Holder::Backfill => (WorkerState::Backfill, None),
                Holder::Claim(note) if mark_unix_ms > now_ms => {
                    (WorkerState::Held, Process::parse(note))
                }
                _ if free_at_unix_ms > now_ms => (WorkerState::Waiting, None),
                _ => (WorkerState::Free, None),
            };
            found.push(WorkerStatus {
                worker,
                state,
                mark_unix_ms,
                free_at_unix_ms,
                is_standby: header.is_standby(&block),
                holder,
            });
        }
    }
    Ok(found)
}
