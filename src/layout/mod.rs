//! Which bits of an ID mean what.

mod parts;
mod presets;
mod query;
mod spread;
mod text;

pub use parts::Parts;
pub use query::SqlDialect;
pub(crate) use spread::Spread;
pub(crate) use text::timestamp;

use crate::{
    Result,
    clock::{Ticks, millis},
    error::{ensure, quoted},
};
use std::time::Duration;

const MAX_FIELDS: usize = 8;
const MAX_NAME_LEN: usize = 16;
const MAX_TICK_MS: u64 = 60_000;
/// The last day of the year 9999 is left out, as the date library does.
const MAX_EPOCH_MS: u64 = 253_402_128_000_000;

/// The fields of an ID from the high bit down, the epoch, and the *tick*: the unit of the time
/// field.
///
/// One field is `time` and one is `sequence`, which counts the IDs within a tick. All others,
/// joined in order, are the *worker*: the number that keeps generators apart.
///
/// ```
/// use casflake::Layout;
///
/// let preset: Layout = "sonyflake".parse()?;
/// let spelled: Layout = "time:39/10ms,sequence:8,machine:16@2014-09-01T00:00:00Z".parse()?;
/// assert_eq!(preset, spelled);
/// assert_eq!(preset.to_string().parse::<Layout>()?, preset);
/// # Ok::<(), casflake::Error>(())
/// ```
///
/// # Sharding
///
/// A generator starts each tick at a pseudo-random place in the first quarter of the sequence. So
/// `id % shards` is even at low traffic too, if the sequence is the last field and `shards` is
/// small beside that quarter, or divides it. The quarter is 1,024 in the default layout.
///
/// Where the worker is last, as in [`SONYFLAKE`](Self::SONYFLAKE), the low bits do not vary. There,
/// and for more shards, shard by a hash of the ID.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Layout {
    names: [Name; MAX_FIELDS],
    fields: [Field; MAX_FIELDS],
    count: u8,
    time: Field,
    sequence: Field,
    /// The stretches of worker bits above, between and below the other two; any may be empty.
    worker: [Field; 3],
    pub(crate) ticks: Ticks,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Name([u8; MAX_NAME_LEN], u8);

impl Name {
    const fn new(text: &str) -> Name {
        let mut bytes = [0; MAX_NAME_LEN];
        bytes.split_at_mut(text.len()).0.copy_from_slice(text.as_bytes());
        Name(bytes, text.len() as u8)
    }

    fn as_str(&self) -> &str {
        std::str::from_utf8(&self.0[..usize::from(self.1)]).unwrap_or_default()
    }
}

/// A stretch of fewer than 64 bits.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Field {
    bits: u8,
    shift: u8,
}

impl Field {
    const EMPTY: Field = Field { bits: 0, shift: 0 };

    const fn between(low: u8, high: u8) -> Field {
        if low < high { Field { bits: high - low, shift: low } } else { Field::EMPTY }
    }

    const fn top(self) -> u8 {
        self.shift + self.bits
    }

    #[inline]
    const fn max(self) -> u64 {
        (1 << self.bits) - 1
    }

    #[inline]
    fn read(self, id: u64) -> u64 {
        id >> self.shift & self.max()
    }
}

impl Layout {
    /// A layout with a tick of 1 ms, from each field's name and width in bits, the highest first.
    ///
    /// # Errors
    ///
    /// [`Layout`](crate::ErrorKind::Layout) unless all of these hold:
    ///
    /// - There are at most 8 fields, among them `time` and `sequence`.
    /// - Each has at least 1 bit, and together they have at most 64.
    /// - Each name is unique, is not `id` or `unix_ms`, starts with a letter, and has at most 16
    ///   lower-case letters, digits and `_`.
    /// - [`with_epoch_unix_ms`](Self::with_epoch_unix_ms) accepts the epoch.
    pub fn new(fields: &[(&str, u32)], epoch_unix_ms: u64) -> Result<Layout> {
        ensure!(fields.len() <= MAX_FIELDS, Layout, "a layout has at most {MAX_FIELDS} fields");
        for (index, &(name, bits)) in fields.iter().enumerate() {
            let plain = name.starts_with(|c: char| c.is_ascii_lowercase())
                && name.bytes().all(|c| matches!(c, b'a'..=b'z' | b'0'..=b'9' | b'_'));
            ensure!(
                plain && name.len() <= MAX_NAME_LEN && !["id", "unix_ms"].contains(&name),
                Layout,
                "{} cannot name a field: use up to {MAX_NAME_LEN} lower-case letters, digits and _, other than id and unix_ms",
                quoted(name)
            );
            ensure!(bits > 0, Layout, "the field {name} has no bits: leave it out");
            let repeated = fields[..index].iter().any(|field| field.0 == name);
            ensure!(!repeated, Layout, "the field {name} is named twice");
        }
        let total: u64 = fields.iter().map(|field| u64::from(field.1)).sum();
        ensure!(total <= 64, Layout, "the fields take {total} bits, and an ID has 64: narrow one");
        for needed in ["time", "sequence"] {
            let present = fields.iter().any(|field| field.0 == needed);
            ensure!(present, Layout, "a layout needs a field named {needed}");
        }
        Layout::unchecked(fields, Ticks { epoch_ms: 0, tick_ms: 1 })
            .with_epoch_unix_ms(epoch_unix_ms)
    }

    pub(crate) const fn unchecked(widths: &[(&str, u32)], ticks: Ticks) -> Layout {
        let (mut names, mut fields) = ([Name::new(""); MAX_FIELDS], [Field::EMPTY; MAX_FIELDS]);
        let (mut time, mut sequence) = (Field::EMPTY, Field::EMPTY);
        let (mut index, mut shift) = (widths.len(), 0);
        while index > 0 {
            index -= 1;
            let (name, bits) = widths[index];
            (names[index], fields[index]) = (Name::new(name), Field { bits: bits as u8, shift });
            match name.as_bytes() {
                b"time" => time = fields[index],
                b"sequence" => sequence = fields[index],
                _ => {}
            }
            shift += bits as u8;
        }
        let (low, high) =
            if time.shift < sequence.shift { (time, sequence) } else { (sequence, time) };
        let worker = [
            Field::between(high.top(), shift),
            Field::between(low.top(), high.shift),
            Field::between(0, low.shift),
        ];
        Layout { names, fields, count: widths.len() as u8, time, sequence, worker, ticks }
    }

    /// The same layout from another epoch.
    ///
    /// # Errors
    ///
    /// [`Layout`](crate::ErrorKind::Layout) if the epoch looks like Unix seconds (from 10^8 to
    /// below 10^10), or is in the last two days of the year 9999 or later.
    pub fn with_epoch_unix_ms(mut self, epoch_ms: u64) -> Result<Layout> {
        ensure!(
            !(100_000_000..10_000_000_000).contains(&epoch_ms),
            Layout,
            "the epoch {epoch_ms} looks like seconds, and milliseconds are needed: write {epoch_ms}000"
        );
        ensure!(
            epoch_ms <= MAX_EPOCH_MS,
            Layout,
            "the epoch {epoch_ms} is past the year 9999: give Unix milliseconds"
        );
        self.ticks.epoch_ms = epoch_ms;
        Ok(self)
    }

    /// The same layout with another tick.
    ///
    /// # Errors
    ///
    /// [`Layout`](crate::ErrorKind::Layout) unless the tick is whole milliseconds, from 1 ms to 1
    /// minute.
    pub fn with_tick(mut self, tick: Duration) -> Result<Layout> {
        self.ticks.tick_ms = millis(tick);
        ensure!(
            self.tick() == tick && (1..=MAX_TICK_MS).contains(&self.ticks.tick_ms),
            Layout,
            "a tick of {tick:?} is not possible: use whole milliseconds, from 1 ms to 1 minute"
        );
        Ok(self)
    }

    /// The time at which the time field is 0.
    pub fn epoch_unix_ms(&self) -> u64 {
        self.ticks.epoch_ms
    }

    /// The first time that the time field cannot hold.
    pub fn end_unix_ms(&self) -> u64 {
        self.ticks.start_ms(self.end_tick())
    }

    /// The unit of the time field.
    pub fn tick(&self) -> Duration {
        Duration::from_millis(self.ticks.tick_ms)
    }

    /// How many workers there can be.
    pub fn workers(&self) -> u64 {
        1 << self.worker.iter().map(|field| field.bits).sum::<u8>()
    }

    /// The most IDs that one worker can issue in one tick. A tick may hold up to a quarter fewer,
    /// since its sequence [need not start at 0](Self#sharding).
    pub fn ids_per_tick(&self) -> u64 {
        self.sequence.max() + 1
    }

    /// The width of all fields together. With 63 or fewer, every ID fits an `i64`.
    pub fn bits(&self) -> u32 {
        self.fields[0].top().into()
    }

    /// Each field's name and width, from the high bit down.
    pub fn fields(&self) -> impl Iterator<Item = (&str, u32)> {
        self.named().map(|(name, field)| (name, field.bits.into()))
    }

    fn named(&self) -> impl Iterator<Item = (&str, Field)> {
        self.names.iter().map(Name::as_str).zip(self.fields).take(self.count.into())
    }

    fn worker_fields(&self) -> impl Iterator<Item = (&str, Field)> {
        self.named().filter(|(_, field)| *field != self.time && *field != self.sequence)
    }

    pub(crate) fn end_tick(&self) -> u64 {
        self.time.max() + 1
    }

    /// Text that is equal for layouts which make the same IDs, however they divide the worker.
    pub(crate) fn fingerprint(&self) -> String {
        let (Ticks { epoch_ms, tick_ms }, time, sequence) = (self.ticks, self.time, self.sequence);
        format!(
            "{}@{} {}@{} {} {epoch_ms} {tick_ms}",
            time.bits,
            time.shift,
            sequence.bits,
            sequence.shift,
            self.bits()
        )
    }

    /// Whether IDs sort by time whatever their worker.
    pub(crate) fn time_leads(&self) -> bool {
        self.fields[0] == self.time
    }
}

impl Default for Layout {
    fn default() -> Layout {
        Layout::DEFAULT
    }
}
