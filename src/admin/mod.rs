//! What is done to a store by hand, or once.

mod backfill;
mod sequences;
mod workers;

pub use backfill::Backfill;
pub use sequences::{SequenceState, StoredSequence};
pub use workers::{StoreStatus, WorkerState, WorkerStatus};

use crate::{Builder, Result, fork, grant::Header, store::IntoStore};

impl Builder {
    /// Records that this namespace of the store has never been used, so that the first generators
    /// need not wait. An empty server may have lost its data, so without this the first start takes
    /// 3 s, and only an eighth of the workers can be claimed in the first minute.
    ///
    /// Do it once, by hand: in a start-up script it would also run on a store that has lost its
    /// data, and IDs could repeat. It returns `false`, and changes nothing, if generators have used
    /// the namespace or it was initialized before.
    ///
    /// # Errors
    ///
    /// A [store error](crate::Error#store-errors).
    pub fn init(self, store: impl IntoStore) -> Result<bool> {
        let (store, keys) = (store.into_store()?, self.keys()?);
        let rng = &mut fastrand::Rng::with_seed(fork::seed()?);
        let header = Header::vouched(
            &store.read(&[keys.header()])?.identity,
            rng.u64(..1 << 63),
            store.is_local(),
        );
        store.swap(&[header.over(None, &keys, rng)])
    }

    /// Lists the workers that have ever been used or set aside, within
    /// [`worker_range`](Self::worker_range) if that is set.
    ///
    /// # Errors
    ///
    /// As [`inspect`](Self::inspect).
    pub fn workers(self, store: impl IntoStore) -> Result<Vec<WorkerStatus>> {
        self.inspect(store).map(|status| status.workers)
    }

    /// Reports on this namespace of the store: its layout, its clock, its workers, and how long
    /// until they can be claimed.
    ///
    /// # Errors
    ///
    /// A [store error](crate::Error#store-errors), or [`Config`](crate::ErrorKind::Config) if the
    /// store cannot list its keys and there are more than 65,536 workers to read.
    pub fn inspect(self, store: impl IntoStore) -> Result<StoreStatus> {
        workers::inspect(&*store.into_store()?, &self.keys()?, self.listed_workers())
    }
}
