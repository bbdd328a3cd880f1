//! Sequences as an operator sees them. Nothing here writes.

use super::backfill;
use crate::{
    ErrorKind, Result, SequenceBuilder,
    sequence::{Outlook, Source},
    store::{IntoStore, Table},
};
use std::time::{Duration, Instant};

/// Long enough for a running process to vouch, or to show by its heartbeat that it goes on.
const HEARING: Duration = Duration::from_millis(3500);

/// One sequence in a store, from [`SequenceBuilder::list`].
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct StoredSequence {
    /// Its name.
    pub name: String,
    /// The other system's table that it is a row of, if any.
    pub table: Option<Table>,
    /// The last number that the store knows to be reserved.
    pub number: u64,
    /// If the sequence has stopped, the highest number that a running process says it had reserved;
    /// otherwise 0.
    pub reported: u64,
    /// Its [`max_rate`](SequenceBuilder::max_rate), in numbers a second.
    pub max_rate: Option<u64>,
    /// The stride and offset of its numbers; `None` before its first use.
    pub stride_and_offset: Option<(u64, u64)>,
    /// Whether it gives numbers.
    pub state: SequenceState,
}

/// Whether a sequence gives numbers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum SequenceState {
    /// It does.
    Running,
    /// The store may have lost writes, and the next use will jump past all that its `max_rate`
    /// could have allowed.
    WillJump,
    /// It gives none until it is [resumed](SequenceBuilder::resume_above).
    Stopped,
}

impl<S: Send + 'static> SequenceBuilder<S> {
    /// Lists the sequences in this namespace, by name, with the rows of other systems' tables that
    /// casflake has used. It leaves out the rows of a table that has been dropped, and what a
    /// [`Backfill`](crate::Backfill) keeps for itself.
    ///
    /// If one seems to have stopped, this takes 3.5 s, to hear from any process that has it open.
    ///
    /// # Errors
    ///
    /// A [store error](crate::Error#store-errors), or [`Config`](ErrorKind::Config) if a custom
    /// store cannot list its keys.
    pub fn list(self, store: impl IntoStore) -> Result<Vec<StoredSequence>> {
        let (store, keys, mut sources) = (store.into_store()?, self.keys()?, Vec::new());
        for table in [None, Some(Table::Leaf), Some(Table::Tinyid), Some(Table::Plain)] {
            let prefix = keys.guard(table, "");
            for key in store.keys(&prefix)? {
                let name = &key[prefix.len()..];
                let is_listed = match table {
                    Some(table) => {
                        store.tables().map_or(Ok(true), |tables| tables.exists(table))?
                    }
                    None => !backfill::owns_sequence(&*store, &keys, name)?,
                };
                if is_listed {
                    sources.push(self.on_table(table).source([store.clone()], name)?);
                }
            }
        }
        let mut found = hear(&sources)?;
        found.sort_by(|one, other| one.name.cmp(&other.name));
        Ok(found)
    }

    /// Like [`list`](Self::list), for one sequence.
    ///
    /// # Errors
    ///
    /// - [`UnknownSequence`](ErrorKind::UnknownSequence) if there is none of that name.
    /// - [`Config`](ErrorKind::Config) for a name or a setting that [`open`](Self::open) refuses.
    /// - A [store error](crate::Error#store-errors).
    pub fn inspect(self, store: impl IntoStore, name: &str) -> Result<StoredSequence> {
        let source = self.source([store], name)?;
        hear(std::slice::from_ref(&source))?.pop().ok_or_else(|| source.first().unknown())
    }
}

/// Leaves out those whose number is gone.
fn hear(sources: &[Source]) -> Result<Vec<StoredSequence>> {
    let look = |source: &Source| match source.first().outlook() {
        Err(error) if error.kind() == ErrorKind::UnknownSequence => Ok(None),
        outcome => outcome.map(Some),
    };
    let started = Instant::now();
    let firsts: Vec<Option<Outlook>> = sources.iter().map(look).collect::<Result<_>>()?;
    let settle = |(source, first): (&Source, Option<Outlook>)| {
        let Some(first) =
            first.clone().filter(|first| first.sequence.state == SequenceState::Stopped)
        else {
            return Ok(first.map(|first| first.sequence));
        };
        std::thread::sleep(HEARING.saturating_sub(started.elapsed()));
        Ok(look(source)?.map(|Outlook { sequence, beat }| {
            // Only a process that goes on keeps the heartbeat.
            StoredSequence {
                state: if beat > first.beat { SequenceState::Running } else { sequence.state },
                ..sequence
            }
        }))
    };
    sources.iter().zip(firsts).map(settle).filter_map(Result::transpose).collect()
}
