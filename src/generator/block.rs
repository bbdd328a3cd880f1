//! Many IDs, held as a few runs.

use crate::{Id, Result, error::ensure, fork::ForkGuard, issuer::Issuer, run::IdRun};
use std::{iter::FusedIterator, ops::Range, sync::Arc};

const MAX_COUNT: u64 = 1 << 32;

/// IDs taken in advance, from [`Generator::next_block`](crate::Generator::next_block).
///
/// Walk it with `into_iter`, or with `into_par_iter` under the `rayon` feature. Its memory grows
/// with the time that its IDs span, not with their number. In a forked child, or after
/// [`after_restore`](crate::after_restore), it is empty, since its IDs belong to the original.
#[derive(Debug)]
pub struct Block(BlockIter);

#[derive(Debug)]
struct Runs {
    /// Each run, after the position of its first ID in the block.
    runs: Vec<(usize, IdRun)>,
    fork_guard: ForkGuard,
}

/// The IDs of a [`Block`], in increasing order.
#[derive(Debug)]
pub struct BlockIter {
    /// What comes first, ahead of `rest`.
    front: IdRun,
    rest: Range<usize>,
    shared: Arc<Runs>,
}

impl Block {
    pub(super) fn take(issuer: &Issuer, count: usize) -> Result<Block> {
        let per_tick = issuer.ids_per_tick();
        let most = per_tick.saturating_mul(60_000 / issuer.layout().ticks.tick_ms).min(MAX_COUNT);
        ensure!(
            count as u64 <= most,
            Input,
            "a block of {count} IDs is too large: take up to {most} at a time"
        );
        issuer.check()?;
        let (mut runs, mut taken) = (Vec::new(), 0);
        while taken < count {
            let run = issuer.ids(issuer.take((count - taken) as u64)?);
            runs.push((taken, run));
            taken += run.len as usize;
        }
        let shared = Arc::new(Runs { runs, fork_guard: ForkGuard::new() });
        Ok(Block(BlockIter { front: IdRun::default(), rest: 0..count, shared }))
    }

    /// How many IDs it holds.
    pub fn len(&self) -> usize {
        self.0.len()
    }

    /// Whether it holds none.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }
}

impl IntoIterator for Block {
    type Item = Id;
    type IntoIter = BlockIter;

    fn into_iter(self) -> BlockIter {
        self.0
    }
}

impl Runs {
    /// The IDs from this position to the end of their run.
    fn from(&self, position: usize) -> IdRun {
        let (start, run) = self.runs[self.runs.partition_point(|run| run.0 <= position) - 1];
        let skipped = (position - start) as u64;
        IdRun { first: run.first + skipped * run.stride, len: run.len - skipped, ..run }
    }
}

impl BlockIter {
    /// The positions not yet walked.
    fn positions(&self) -> Range<usize> {
        self.rest.start - self.front.len as usize..self.rest.end
    }

    #[cold]
    fn advance(&mut self) -> Option<()> {
        let position = self.rest.clone().next()?;
        self.front = self.shared.from(position);
        self.front.len = self.front.len.min(self.rest.len() as u64);
        self.rest.start += self.front.len as usize;
        Some(())
    }

    #[cfg(feature = "rayon")]
    pub(crate) fn split(self, index: usize) -> (BlockIter, BlockIter) {
        let Range { start, end } = self.positions();
        let part = |rest| BlockIter { front: IdRun::default(), rest, shared: self.shared.clone() };
        (part(start..start + index), part(start + index..end))
    }
}

impl Iterator for BlockIter {
    type Item = Id;

    #[inline]
    fn next(&mut self) -> Option<Id> {
        if self.front.len == 0 {
            self.advance()?;
        }
        self.shared.fork_guard.same_process().then(|| self.front.pop())
    }

    fn size_hint(&self) -> (usize, Option<usize>) {
        let len = if self.shared.fork_guard.same_process() { self.positions().len() } else { 0 };
        (len, Some(len))
    }
}

impl DoubleEndedIterator for BlockIter {
    fn next_back(&mut self) -> Option<Id> {
        (self.rest, self.front.len) = (self.positions(), 0);
        let position = self.rest.next_back().filter(|_| self.shared.fork_guard.same_process())?;
        Some(self.shared.from(position).pop())
    }
}

impl ExactSizeIterator for BlockIter {}

impl FusedIterator for BlockIter {}
