//! The guard: a record beside each sequence, which says under what terms its number can be believed.
//!
//! ```text
//! v1 | state | share | identity
//! v2 | state | share | era and reported number | rate | server | promotion | unbroken | identity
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
    pub share: String,
    /// New each time that the number is vouched for after a stop.
    pub era: u64,
    /// The highest number that a running process has reported since the stop.
    pub reported: u64,
    /// Rises about once a second while any process has the sequence open.
    pub beat: u64,
    pub rate: Option<Rate>,
    /// The store's, when the number was last believed. The address is not kept.
    pub lineage: Lineage,
    pub identity: String,
}

impl Guard {
    pub fn fresh(identity: &str, mut lineage: Lineage, era: u64) -> Guard {
        lineage.address.clear();
        let (share, identity) = (String::new(), identity.into());
        Guard {
            is_v1: false,
            state: State::Sound,
            share,
            era,
            reported: 0,
            beat: 0,
            rate: None,
            lineage,
            identity,
        }
    }

    pub fn parse(store: &str, record: &Record) -> Result<Guard> {
        let v1 = || {
            let [state, share, identity] = note::split("v1", &record.note)?;
            let state = if state == "sound" { State::Sound } else { State::Stopped };
            Some(Guard {
                is_v1: true,
                state,
                share: share.into(),
                ..Guard::fresh(identity, Lineage::default(), 0)
            })
        };
        Guard::parse_v2(record).or_else(v1).ok_or_else(|| note::unreadable(store, &record.note))
    }

    fn parse_v2(record: &Record) -> Option<Guard> {
        let [state, share, numbers, rate, server, promotion, unbroken, identity] =
            note::split("v2", &record.note)?;
        let state = [State::Sound, State::Doubted, State::Replaced, State::Stopped]
            .into_iter()
            .find(|known| known.text() == state)?;
        let [era, reported] = note::numbers(numbers)?;
        let rate = if rate.is_empty() { None } else { Some(Rate::parse(rate)?) };
        let [server, promotion, unbroken] = [server, promotion, unbroken].map(String::from);
        let lineage = Lineage { server, promotion, unbroken, address: String::new() };
        Some(Guard {
            state,
            share: share.into(),
            reported,
            beat: record.value,
            rate,
            ..Guard::fresh(identity, lineage, era)
        })
    }

    pub fn is_sound_on(&self, identity: &str) -> bool {
        self.state == State::Sound && self.identity == identity
    }

    pub fn note(&self) -> String {
        let (numbers, rate) = (
            format!("{} {}", self.era, self.reported),
            self.rate.map(|rate| rate.text()).unwrap_or_default(),
        );
        let Lineage { server, promotion, unbroken, .. } = &self.lineage;
        note::join(
            "v2",
            &[
                self.state.text(),
                &self.share,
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
