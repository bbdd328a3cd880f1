//! The guard: a record beside each sequence, which says under what terms its number can be accepted.
//!
//! ```text
//! v1 | state | spacing | identity
//! v2 | state | spacing | generation and reported number | rate | server | promotion | unbroken | identity
//! ```
//!
//! The record's value is the heartbeat. A note in v1 is read, and replaced by v2 at its first use.

use super::rate::Rate;
use crate::{
    Result,
    store::{Lineage, Record, note},
};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum State {
    Sound,
    /// The server changed in a way that may be harmless, and running processes are being heard.
    Doubted,
    /// The server changed in a way that can lose writes. Only those who vouch that it does not go on.
    Replaced,
    /// Writes were lost. Only a person can mend it.
    Stopped,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Guard {
    /// Whether the store still has it in format 1.
    pub is_v1: bool,
    pub state: State,
    /// The stride and offset in use, or nothing before the first use.
    pub spacing: String,
    /// A random number, new with each jump and each resume.
    pub generation: u64,
    /// The highest number that a running process has reported since the stop.
    pub reported: u64,
    /// Rises about once a second while any process has the sequence open.
    pub beat: u64,
    pub rate: Option<Rate>,
    /// The store's, when the number was last accepted. The address is not kept.
    pub lineage: Lineage,
    pub identity: String,
}

impl Guard {
    pub fn fresh(identity: &str, mut lineage: Lineage, generation: u64) -> Guard {
        lineage.address.clear();
        let (spacing, identity) = (String::new(), identity.into());
        Guard {
            is_v1: false,
            state: State::Sound,
            spacing,
            generation,
            reported: 0,
            beat: 0,
            rate: None,
            lineage,
            identity,
        }
    }

    pub fn parse(store: &str, record: &Record) -> Result<Guard> {
        let v1 = || {
            let [state, spacing, identity] = note::split("v1", &record.note)?;
            let state = if state == "sound" { State::Sound } else { State::Stopped };
            Some(Guard {
                is_v1: true,
                state,
                spacing: spacing.into(),
                ..Guard::fresh(identity, Lineage::default(), 0)
            })
        };
        Guard::parse_v2(record).or_else(v1).ok_or_else(|| note::unreadable(store, &record.note))
    }

    fn parse_v2(record: &Record) -> Option<Guard> {
        let [state, spacing, numbers, rate, server, promotion, unbroken, identity] =
            note::split("v2", &record.note)?;
        let state = [State::Sound, State::Doubted, State::Replaced, State::Stopped]
            .into_iter()
            .find(|known| known.text() == state)?;
        let [generation, reported] = note::numbers(numbers)?;
        let rate = if rate.is_empty() { None } else { Some(Rate::parse(rate)?) };
        let [server, promotion, unbroken] = [server, promotion, unbroken].map(String::from);
        let lineage = Lineage { server, promotion, unbroken, address: String::new() };
        Some(Guard {
            state,
            spacing: spacing.into(),
            reported,
            beat: record.value,
            rate,
            ..Guard::fresh(identity, lineage, generation)
        })
    }

    pub fn is_sound_on(&self, identity: &str) -> bool {
        self.state == State::Sound && self.identity == identity
    }

    pub fn note(&self) -> String {
        let (numbers, rate) = (
            format!("{} {}", self.generation, self.reported),
            self.rate.map(|rate| rate.text()).unwrap_or_default(),
        );
        let Lineage { server, promotion, unbroken, .. } = &self.lineage;
        note::join(
            "v2",
            &[
                self.state.text(),
                &self.spacing,
                &numbers,
                &rate,
                server,
                promotion,
                unbroken,
                &self.identity,
            ],
        )
    }
}

impl State {
    fn text(self) -> &'static str {
        match self {
            State::Sound => "sound",
            State::Doubted => "doubted",
            State::Replaced => "replaced",
            State::Stopped => "stopped",
        }
    }
}
