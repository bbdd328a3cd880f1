//! A sequence's rate, which bounds its number whatever the store forgets.
//!
//! No number is issued above a ceiling that rises with time. The ceiling is only ever lowered, so the
//! one in any older state of the store is a bound on every number since. After a loss, the number
//! jumps to that ceiling.
//!
//! The jump goes by the ceiling before the last lowering. That write may have been held up, and have
//! landed only after the loss, and then the lost numbers never obeyed it.

use crate::store::{MAX_VALUE, note};

/// How much of the rate can be saved up, and spent at once.
pub(super) const BURST_MS: u64 = 10_000;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Rate {
    pub per_second: u64,
    /// The ceiling is a burst above this number at that time.
    number: u64,
    unix_ms: u64,
    /// The same two before they were last lowered.
    earlier_number: u64,
    earlier_ms: u64,
}

impl Rate {
    pub fn new(per_second: u64, number: u64, unix_ms: u64) -> Rate {
        Rate { per_second, number, unix_ms, earlier_number: number, earlier_ms: unix_ms }
    }

    /// The rate to jump by, and to go on with after the jump.
    pub fn before_lowering(self) -> Rate {
        Rate::new(self.per_second, self.earlier_number, self.earlier_ms)
    }

    /// How far the sum may grow in this time. Each number adds `stride` to it.
    pub fn worth(&self, ms: u64, stride: u64) -> u64 {
        let worth =
            (u128::from(self.per_second) * u128::from(stride)).saturating_mul(ms.into()) / 1000;
        worth.min(MAX_VALUE.into()) as u64
    }

    pub fn ceiling(&self, unix_ms: u64, stride: u64) -> u64 {
        (self.number + self.worth(unix_ms.saturating_sub(self.unix_ms) + BURST_MS, stride))
            .min(MAX_VALUE)
    }

    /// How long from this time until the ceiling reaches `total`.
    pub fn wait_ms(&self, total: u64, unix_ms: u64, stride: u64) -> u64 {
        let needed = u128::from(total.saturating_sub(self.number)) * 1000;
        let needed_ms = needed
            .div_ceil(u128::from(self.per_second) * u128::from(stride))
            .min(MAX_VALUE.into()) as u64;
        match needed_ms.saturating_sub(BURST_MS) {
            0 => 0,
            past_burst_ms => (self.unix_ms + past_burst_ms).saturating_sub(unix_ms),
        }
    }

    /// The same rate with what was saved beyond a burst given up, so that a jump is short.
    pub fn lowered(self, total: u64, unix_ms: u64, stride: u64) -> Rate {
        let is_lower = unix_ms > self.unix_ms
            && total <= self.number + self.worth(unix_ms - self.unix_ms, stride);
        let (number, from_ms) =
            if is_lower { (total, unix_ms) } else { (self.number, self.unix_ms) };
        Rate {
            number,
            unix_ms: from_ms,
            earlier_number: self.number,
            earlier_ms: self.unix_ms,
            ..self
        }
    }

    /// Whether it was written by clocks that have since been set back, and so bounds nothing yet.
    pub fn is_from_the_future(&self, latest_ms: u64) -> bool {
        self.unix_ms > latest_ms + 1_000
    }

    pub fn text(&self) -> String {
        format!(
            "{} {} {} {} {}",
            self.per_second, self.number, self.unix_ms, self.earlier_number, self.earlier_ms
        )
    }

    pub fn parse(text: &str) -> Option<Rate> {
        let [per_second, number, unix_ms, earlier_number, earlier_ms] = note::numbers(text)?;
        (per_second > 0).then_some(Rate { per_second, number, unix_ms, earlier_number, earlier_ms })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_ceiling_never_rises_and_a_wait_ends_just_as_it_allows_a_total() {
        let mut rng = fastrand::Rng::with_seed(1);
        for _ in 0..5000 {
            let (rate, stride) =
                (Rate::new(rng.u64(1..3000), rng.u64(..5000), 1000), rng.u64(1..4));
            let (total, now_ms) = (rng.u64(..100_000), rng.u64(..20_000));
            let later_ms = now_ms + rng.u64(..50_000);
            let lowered = rate.lowered(total, now_ms, stride);
            assert!(lowered.ceiling(later_ms, stride) <= rate.ceiling(later_ms, stride));
            assert!(
                lowered != rate
                    || now_ms <= 1000
                    || total + rate.worth(BURST_MS, stride) + 1 >= rate.ceiling(now_ms, stride)
            );
            let due_ms = now_ms + rate.wait_ms(total, now_ms, stride);
            assert!(rate.ceiling(due_ms, stride) >= total);
            assert!(due_ms == now_ms || rate.ceiling(due_ms - 1, stride) < total);
        }
    }
}
