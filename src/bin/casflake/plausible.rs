//! Names IDs that would otherwise be misread in silence.

use crate::{time_text, warn};
use casflake::{Id, Layout};
use std::ops::RangeInclusive;

/// An ID from the first hour of its layout is far more likely a small number than an ID.
const FIRST_HOUR_MS: u64 = 3_600_000;
pub const DAY_MS: u64 = 86_400_000;
/// Snowflake dates from 2010.
const EARLIEST_MS: u64 = 1_262_304_000_000;
const MOST_NAMED: u64 = 5;

pub struct Plausible {
    layout: Layout,
    times: RangeInclusive<u64>,
    count: u64,
    doubted: u64,
    /// While every ID so far could have come through a spreadsheet or a double: the first, and the
    /// odds against that being chance.
    rounded: Option<(Id, f64)>,
}

fn plausible_times(layout: &Layout) -> RangeInclusive<u64> {
    let (epoch_ms, now_ms) =
        (layout.epoch_unix_ms(), jiff::Timestamp::now().as_millisecond().unsigned_abs());
    let is_young = now_ms < epoch_ms + DAY_MS;
    let earliest_ms = if is_young { epoch_ms } else { (epoch_ms + FIRST_HOUR_MS).max(EARLIEST_MS) };
    // Leaves room for a clock that is wrong, and for input that arrives for hours.
    earliest_ms..=now_ms + DAY_MS
}

impl Plausible {
    pub fn new(layout: Layout) -> Plausible {
        Plausible { layout, times: plausible_times(&layout), count: 0, doubted: 0, rounded: None }
    }

    #[inline]
    pub fn check(&mut self, id: Id) {
        self.count += 1;
        if self.count == 1 || self.rounded.is_some() {
            let (first, odds) = self.rounded.unwrap_or((id, 1.0));
            self.rounded = rounding_odds(id.into()).map(|more| (first, odds * more));
        }
        if !(self.times.contains(&self.layout.decode(id).unix_ms()) && self.layout.fits(id)) {
            self.doubt(id);
        }
    }

    #[cold]
    fn doubt(&mut self, id: Id) {
        // A stream that has run for a day needs a newer "now".
        if self.doubted < MOST_NAMED {
            self.times = plausible_times(&self.layout);
        }
        let unix_ms = self.layout.decode(id).unix_ms();
        if self.times.contains(&unix_ms) && self.layout.fits(id) {
            return;
        }
        self.doubted += 1;
        if self.doubted > MOST_NAMED {
            return;
        }
        let fault = match time_text(unix_ms) {
            _ if !self.layout.fits(id) => {
                format!("has more than the layout's {} bits", self.layout.bits())
            }
            time => format!(
                "has an implausible time for this layout, {}",
                time.as_deref().unwrap_or("past the year 9999")
            ),
        };
        let fitting = |(name, layout): &(&str, Layout)| {
            let unix_ms = layout.decode(id).unix_ms();
            let day = time_text(unix_ms)
                .filter(|_| layout.fits(id) && plausible_times(layout).contains(&unix_ms))?;
            Some(format!("{name} ({})", &day[..10]))
        };
        match &Layout::PRESETS.iter().filter_map(fitting).collect::<Vec<_>>()[..] {
            [] => warn(format_args!("{id} {fault}, and fits no preset")),
            presets => {
                warn(format_args!("{id} {fault}; with --layout it fits {}", presets.join(", ")))
            }
        }
    }

    /// Says what could only be judged from the whole input.
    pub fn finish(&self) {
        if self.doubted > MOST_NAMED {
            warn(format_args!(
                "{} of {} IDs are implausible for this layout",
                self.doubted, self.count
            ));
        }
        if let Some((first, 1000.0..)) = self.rounded {
            warn(format_args!(
                "the IDs, from {first} on, look rounded by a spreadsheet or by JavaScript: export them as text"
            ));
        }
    }
}

/// If rounding leaves this number as it is: about how many numbers round to it.
fn rounding_odds(number: u64) -> Option<f64> {
    const SPREADSHEET_DIGITS: u32 = 15;
    let spreadsheet = 10_u64.pow((number.checked_ilog10()? + 1).saturating_sub(SPREADSHEET_DIGITS));
    let double = number as f64;
    if spreadsheet > 1 && number.is_multiple_of(spreadsheet) {
        return Some(spreadsheet as f64);
    }
    // A double's exact value is left out: many generators' IDs end in twelve zero bits.
    let printed = double.to_string() == number.to_string() && double as u64 != number;
    printed.then(|| double.next_up() - double)
}
