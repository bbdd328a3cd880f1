//! Tells a table that is being restored from one that is gone, by waiting.
//!
//! A restore drops the table, makes it, and fills it. It fails if a client makes the table or writes
//! a record in between.

use crate::sync::lock;
use std::{
    sync::Mutex,
    time::{Duration, Instant},
};

/// How long a restore is given, from when the table is first missed.
const PATIENCE: Duration = Duration::from_secs(15);

#[derive(Default)]
pub(super) struct Absence(Mutex<Sighting>);

#[derive(Default)]
enum Sighting {
    /// There is nothing to wait for.
    #[default]
    None,
    Records,
    MissedAt(Instant),
}

impl Absence {
    pub fn note_records(&self) {
        *lock(&self.0) = Sighting::Records;
    }

    pub fn note_no_table(&self) {
        let mut sighting = lock(&self.0);
        if let Sighting::Records = *sighting {
            *sighting = Sighting::MissedAt(Instant::now());
        }
    }

    /// Whether the table went missing a short while ago, and has shown no record since.
    pub fn may_be_a_restore(&self) -> bool {
        matches!(*lock(&self.0), Sighting::MissedAt(then) if then.elapsed() < PATIENCE)
    }

    pub fn stop_waiting(&self) {
        *lock(&self.0) = Sighting::None;
    }
}
