//! The sequences that are open, each from its first request on.

use super::answer::{Answer, Refusal};
use crate::{args::OtherTable, stores};
use axum::http::StatusCode;
use casflake::{Counter, ErrorKind, Id, Segments, SequenceBuilder, SequenceStatus, store::Store};
use std::{
    collections::HashMap,
    sync::{Arc, PoisonError, RwLock},
    time::Duration,
};
use tokio::sync::Semaphore;

/// Of each of the two kinds.
const MOST_OPEN: usize = 1000;
/// Requests for names that do not exist each cost a round trip, so only a few run at once.
const MOST_OPENING: usize = 8;
const TURN_LIMIT: Duration = Duration::from_secs(5);

pub struct Sequences {
    store: Arc<dyn Store>,
    namespace: String,
    table: Option<OtherTable>,
    turns: Semaphore,
    segments: RwLock<HashMap<String, Segments>>,
    /// For clients that take whole ranges.
    counters: RwLock<HashMap<String, Counter>>,
}

impl Sequences {
    pub fn new(store: Arc<dyn Store>, namespace: String, table: Option<OtherTable>) -> Sequences {
        Sequences {
            store,
            namespace,
            table,
            turns: Semaphore::new(MOST_OPENING),
            segments: RwLock::default(),
            counters: RwLock::default(),
        }
    }

    pub async fn numbers(&self, name: &str, count: usize) -> Answer<Vec<Id>> {
        let mut numbers = vec![Id::default(); count];
        let filled =
            self.get(&self.segments, Segments::builder, name).await?.fill_async(&mut numbers).await;
        // It was there, so this is an outage and not a wrong name.
        filled
            .map(|()| numbers)
            .map_err(|error| Refusal::new(StatusCode::SERVICE_UNAVAILABLE, error))
    }

    pub async fn counter(&self, name: &str) -> Answer<Counter> {
        self.get(&self.counters, Counter::builder, name).await
    }

    async fn get<S: Clone + Send + 'static>(
        &self,
        open: &RwLock<HashMap<String, S>>,
        builder: fn() -> SequenceBuilder<S>,
        name: &str,
    ) -> Answer<S> {
        let busy = |message: &str| Refusal::new(StatusCode::TOO_MANY_REQUESTS, message);
        let known = || {
            let open = open.read().unwrap_or_else(PoisonError::into_inner);
            let full = || Err(busy("this server has 1,000 sequences open, which is its limit"));
            open.get(name).cloned().map(Ok).or_else(|| (open.len() >= MOST_OPEN).then(full))
        };
        if let Some(outcome) = known() {
            return outcome;
        }
        let _turn = tokio::time::timeout(TURN_LIMIT, self.turns.acquire())
            .await
            .map_err(|_| busy("too many sequences are being opened"))?;
        if let Some(outcome) = known() {
            return outcome;
        }
        let opened = stores::sequences(builder(), &self.namespace, self.table)
            .open_async(self.store.clone(), name)
            .await;
        let opened = opened.map_err(|error| match error.kind() {
            ErrorKind::Config => Refusal::new(StatusCode::BAD_REQUEST, error),
            _ => error.into(),
        })?;
        Ok(open
            .write()
            .unwrap_or_else(PoisonError::into_inner)
            .entry(name.into())
            .or_insert(opened)
            .clone())
    }

    pub fn statuses(&self) -> Vec<(String, SequenceStatus)> {
        let (segments, counters) = (
            self.segments.read().unwrap_or_else(PoisonError::into_inner),
            self.counters.read().unwrap_or_else(PoisonError::into_inner),
        );
        let of_counters = counters.iter().map(|(name, counter)| (name.clone(), counter.status()));
        segments
            .iter()
            .map(|(name, segments)| (name.clone(), segments.status()))
            .chain(of_counters)
            .collect()
    }
}
