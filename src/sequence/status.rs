//! How an open sequence is doing.

use super::Source;
use crate::{Error, ErrorKind, driver::Health, fork::ForkGuard};

/// How a sequence is doing, from [`Segments::status`](crate::Segments::status) or
/// [`Counter::status`](crate::Counter::status). The store is checked about once a second.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct SequenceStatus {
    /// How many numbers are in hand, to be issued with no answer from the store. A counter has none.
    pub numbers_left: u64,
    /// Why the last check of the store failed.
    pub trouble: Option<Error>,
}

impl SequenceStatus {
    pub(super) fn of(
        fork_guard: &ForkGuard,
        health: &Health,
        numbers_left: impl FnOnce() -> u64,
    ) -> SequenceStatus {
        // Checked first, since a forked child must not take a lock.
        match fork_guard.check() {
            Ok(()) => SequenceStatus { numbers_left: numbers_left(), trouble: health.trouble() },
            Err(forked) => SequenceStatus { numbers_left: 0, trouble: Some(forked) },
        }
    }

    /// Whether the sequence itself can give no more numbers, as after [lost
    /// writes](crate::SequenceBuilder#lost-writes). That is so if [`trouble`](Self::trouble) is of
    /// the kind `WritesLost`, `UnknownSequence`, `Exhausted`, `StoreDamaged`, `Config` or `Forked`.
    ///
    /// It is `false` while the store is only out of reach, even if a person must act, as after a
    /// refused login. [`Error::retry_after`] is `None` for any trouble that waiting does not cure.
    pub fn is_stopped(&self) -> bool {
        use ErrorKind::*;
        self.trouble.as_ref().is_some_and(|trouble| {
            matches!(
                trouble.kind(),
                WritesLost | UnknownSequence | Exhausted | StoreDamaged | Config | Forked
            )
        })
    }

    /// The answer for a readiness check: it has not stopped, and the store answers or numbers are in hand.
    pub fn is_healthy(&self) -> bool {
        !self.is_stopped() && (self.trouble.is_none() || self.numbers_left > 0)
    }

    pub(super) fn report(&self, _source: &Source) {
        #[cfg(feature = "metrics")]
        crate::integrations::metrics::record_sequence(
            self,
            _source.settings().keys.namespace(),
            &_source.settings().name,
        );
    }
}
