//! A handle that takes IDs in runs, so that most calls write to no shared memory.

use super::Generator;
use crate::{Id, Result, stash::OwnedStash};

/// One thread's handle on a [`Generator`], from [`Generator::local`].
///
/// Its IDs increase, and are unique among all of the generator's. It takes them in batches, and
/// drops a batch once the clock has passed its timestamp. So IDs from different handles can be out
/// of order by a tick, and in a burst by [`max_lead`](crate::Builder::max_lead) more.
#[derive(Debug)]
pub struct Local {
    stash: OwnedStash,
    generator: Generator,
}

impl Local {
    pub(super) fn new(generator: Generator) -> Local {
        Local { stash: OwnedStash::default(), generator }
    }

    /// The next ID. It waits as [`Generator::next_id`] does.
    ///
    /// # Errors
    ///
    /// As [`Generator::next_id`].
    #[inline(always)]
    pub fn next_id(&mut self) -> Result<Id> {
        self.stash.next(&*self.generator.issuer).map(Id::from)
    }
}
