//! A layout as text: `name:bits,...@epoch`, with `time:bits/tick`, or `preset` or `preset@epoch`.

use super::Layout;
use crate::{
    Error, Result,
    error::{ensure, error, quoted},
    store::password::may_hold_a_password,
};
use jiff::{SignedDuration, Timestamp, civil, tz::Offset};
use std::{fmt, str::FromStr, time::Duration};

const MAX_TEXT_LEN: usize = 512;

/// Reads `preset`, `preset@epoch`, or `name:bits,name:bits,...@epoch`.
///
/// The time field may give its tick, as in `time:39/10ms`. The epoch is a date in UTC, an RFC 3339
/// time, or Unix milliseconds.
///
/// # Errors
///
/// [`Layout`](crate::ErrorKind::Layout) if the text is malformed, names no
/// [preset](Layout::PRESETS), or is refused by [`Layout::new`] or [`Layout::with_tick`].
impl FromStr for Layout {
    type Err = Error;

    fn from_str(text: &str) -> Result<Layout> {
        ensure!(
            text.len() <= MAX_TEXT_LEN,
            Layout,
            "a layout is at most {MAX_TEXT_LEN} bytes of text"
        );
        ensure!(
            !may_hold_a_password(text),
            Layout,
            "a URL is not a layout: name a preset such as twitter, or write fields"
        );
        let (fields, epoch_ms) = match text.split_once('@') {
            Some((fields, epoch)) => (fields, Some(parse_epoch(epoch.trim())?)),
            None => (text, None),
        };
        let fields = fields.trim().to_ascii_lowercase();
        if !fields.contains(':') {
            let preset = preset(&fields)?;
            return preset.with_epoch_unix_ms(epoch_ms.unwrap_or(preset.epoch_unix_ms()));
        }

        let mut tick = Duration::from_millis(1);
        let mut widths = Vec::new();
        for field in fields.split(',') {
            let malformed = || {
                error!(
                    Layout,
                    "{} is not a field: write name:bits, as in sequence:12",
                    quoted(field)
                )
            };
            let (name, mut bits) = field.split_once(':').ok_or_else(malformed)?;
            if let ("time", Some((width, unit))) = (name.trim(), bits.split_once('/')) {
                (bits, tick) = (width, parse_tick(unit.trim())?);
            }
            widths.push((name.trim(), bits.trim().parse().map_err(|_| malformed())?));
        }
        let layout = Layout::new(&widths, epoch_ms.unwrap_or(0))?.with_tick(tick)?;
        ensure!(
            epoch_ms.is_some(),
            Layout,
            "the layout has no epoch: end it with one, as in @2024-01-01T00:00:00Z"
        );
        Ok(layout)
    }
}

fn preset(name: &str) -> Result<Layout> {
    let found = Layout::PRESETS.iter().find(|preset| preset.0 == name.replace('_', "-"));
    found.map(|preset| preset.1).ok_or_else(|| {
        let names: Vec<_> = Layout::PRESETS.iter().map(|preset| preset.0).collect();
        error!(
            Layout,
            "{} is not a layout: name one of {}, or write fields, as in time:41,worker:10,sequence:12@2024-01-01",
            quoted(name),
            names.join(", ")
        )
    })
}

fn parse_tick(text: &str) -> Result<Duration> {
    let tick = text.parse::<SignedDuration>().ok().and_then(|tick| tick.try_into().ok());
    tick.ok_or_else(|| {
        error!(Layout, "{} is not a tick: write it as in time:39/10ms", quoted(text))
    })
}

fn parse_epoch(text: &str) -> Result<u64> {
    if text.bytes().all(|c| c.is_ascii_digit()) {
        // A short number is a year or a date without dashes, rather than a moment in January 1970.
        if let Ok(epoch_ms @ (0 | 100_000_000..)) = text.parse() {
            return Ok(epoch_ms);
        }
    } else {
        let midnight =
            || text.parse::<civil::Date>().and_then(|day| Offset::UTC.to_timestamp(day.into()));
        let time = if text.contains(':') { text.parse::<Timestamp>() } else { midnight() };
        if let Ok(time) = time
            && time.subsec_nanosecond() % 1_000_000 == 0
            && let Ok(epoch_ms) = time.as_millisecond().try_into()
        {
            return Ok(epoch_ms);
        }
    }
    Err(error!(
        Layout,
        "{} is not an epoch: write 2024-01-01, 2024-01-01T00:00:00Z or Unix milliseconds, from 1970 on",
        quoted(text)
    ))
}

/// Unix milliseconds as RFC 3339, or as a number where no calendar reaches.
pub(crate) fn timestamp(unix_ms: u64) -> String {
    let time = i64::try_from(unix_ms).ok().and_then(|ms| Timestamp::from_millisecond(ms).ok());
    time.map_or_else(|| unix_ms.to_string(), |time| time.to_string())
}

/// The canonical form, which stores record.
impl fmt::Display for Layout {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (index, (name, bits)) in self.fields().enumerate() {
            write!(f, "{}{name}:{bits}", if index == 0 { "" } else { "," })?;
            if name == "time" && self.ticks.tick_ms != 1 {
                write!(f, "/{}ms", self.ticks.tick_ms)?;
            }
        }
        write!(f, "@{}", timestamp(self.ticks.epoch_ms))
    }
}

impl fmt::Debug for Layout {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Layout({self})")
    }
}
