//! From an ID to its fields, and back.

use super::{Layout, timestamp};
use crate::{
    Id, Result,
    error::{ensure, error, quoted},
};
use std::{
    fmt,
    time::{Duration, SystemTime},
};

/// The fields of one ID, from [`Layout::decode`].
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Parts {
    layout: Layout,
    id: u64,
}

impl Parts {
    /// The ID's timestamp, in Unix milliseconds: the start of its tick.
    #[inline]
    pub fn unix_ms(&self) -> u64 {
        self.layout.ticks.start_ms(self.layout.time.read(self.id))
    }

    /// The same time, or `None` if the platform cannot represent it.
    pub fn time(&self) -> Option<SystemTime> {
        SystemTime::UNIX_EPOCH.checked_add(Duration::from_millis(self.unix_ms()))
    }

    /// All fields other than time and sequence, joined: the number that `Builder::worker` takes.
    #[inline]
    pub fn worker(&self) -> u64 {
        self.layout.worker.iter().fold(0, |high, field| high << field.bits | field.read(self.id))
    }

    /// The sequence field, which tells one worker's IDs in one tick apart. It [need not start at
    /// 0](Layout#sharding).
    #[inline]
    pub fn sequence(&self) -> u64 {
        self.layout.sequence.read(self.id)
    }

    /// The raw value of one field, or `None` if the layout has no such field.
    pub fn field(&self, name: &str) -> Option<u64> {
        self.fields().find(|field| field.0 == name).map(|field| field.1)
    }

    /// Each field's name and raw value, from the high bit down.
    pub fn fields(&self) -> impl Iterator<Item = (&str, u64)> {
        self.layout.named().map(|(name, field)| (name, field.read(self.id)))
    }
}

impl fmt::Debug for Parts {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_map().entry(&"unix_ms", &self.unix_ms()).entries(self.fields()).finish()
    }
}

impl Layout {
    /// Reads an ID's fields. Bits above the layout are not read; [`fits`](Self::fits) checks for them.
    #[inline]
    pub fn decode(&self, id: Id) -> Parts {
        Parts { layout: *self, id: id.into() }
    }

    /// Whether the ID has no bits set above this layout's fields.
    #[inline]
    pub fn fits(&self, id: Id) -> bool {
        64 - u64::from(id).leading_zeros() <= self.bits()
    }

    /// Builds the ID with this time and these fields. Nothing makes it unique: see
    /// [`Backfill`](crate::Backfill) for that.
    ///
    /// Name `sequence`, and either each worker field or `worker` for them all.
    ///
    /// ```
    /// # use casflake::Layout;
    /// let fields = [("datacenter", 11), ("machine", 2), ("sequence", 0)];
    /// let id = Layout::TWITTER.compose(1_593_709_217_149, &fields)?;
    /// assert_eq!(u64::from(id), 1_278_735_254_782_615_552);
    /// # Ok::<(), casflake::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// - [`Input`](crate::ErrorKind::Input) if the time is outside the layout, or `sequence` is
    ///   missing, repeated or too large.
    /// - [`Config`](crate::ErrorKind::Config) if a worker field is unknown, missing, repeated or
    ///   too large.
    pub fn compose(&self, unix_ms: u64, fields: &[(&str, u64)]) -> Result<Id> {
        let (sequences, others): (Vec<_>, Vec<_>) =
            fields.iter().partition(|field| field.0 == "sequence");
        let [(_, sequence)] = sequences[..] else {
            return Err(error!(Input, "give the field sequence, once"));
        };
        let highest = self.sequence.max();
        ensure!(
            sequence <= highest,
            Input,
            "sequence {sequence} does not fit: the highest is {highest}"
        );
        Ok(self.assemble(
            self.tick_at(unix_ms)?,
            self.place_worker(self.worker_from(&others)?),
            sequence,
        ))
    }

    pub(crate) fn assemble(&self, tick: u64, placed_worker: u64, sequence: u64) -> Id {
        Id::from(tick << self.time.shift | placed_worker | sequence << self.sequence.shift)
    }

    pub(crate) fn tick_at(&self, unix_ms: u64) -> Result<u64> {
        ensure!(
            (self.epoch_unix_ms()..self.end_unix_ms()).contains(&unix_ms),
            Input,
            "{} is outside the layout, which runs from {} to {}",
            timestamp(unix_ms),
            timestamp(self.epoch_unix_ms()),
            timestamp(self.end_unix_ms())
        );
        Ok(self.ticks.at(unix_ms))
    }

    /// The whole worker number, from each of its fields or from `worker` alone.
    pub(crate) fn worker_from(&self, values: &[(&str, u64)]) -> Result<u64> {
        if let [("worker", worker)] = *values {
            let highest = self.workers() - 1;
            ensure!(
                worker <= highest,
                Config,
                "worker {worker} does not fit the layout: use 0 to {highest}"
            );
            return Ok(worker);
        }
        self.worker_from_fields(values)
    }

    pub(crate) fn worker_from_fields(&self, values: &[(&str, u64)]) -> Result<u64> {
        for (name, _) in values {
            let known = self.worker_fields().any(|field| field.0 == *name);
            ensure!(known, Config, "{} is not a worker field of {self}", quoted(name));
        }
        self.worker_fields().try_fold(0, |high, (name, field)| {
            let mut given = values.iter().filter(|value| value.0 == name);
            let (Some(&(_, value)), None) = (given.next(), given.next()) else {
                return Err(error!(Config, "give the worker field {name}, once"));
            };
            ensure!(
                value <= field.max(),
                Config,
                "{name} {value} does not fit the layout: use 0 to {}",
                field.max()
            );
            Ok(high << field.bits | value)
        })
    }

    /// A worker number moved to its bits in an ID.
    pub(crate) fn place_worker(&self, mut worker: u64) -> u64 {
        let mut placed = 0;
        for field in self.worker.iter().rev() {
            placed |= (worker & field.max()) << field.shift;
            worker >>= field.bits;
        }
        placed
    }
}
