//! A fleet in one thread: the shipped grant and segment code, on simulated clocks and a simulated store.
//!
//! Every choice comes from the dice, so a seed replays exactly. Other events run in the middle of store
//! operations, which is how a node pauses between any two steps of its protocol.

mod dice;
mod node;
mod store;
#[cfg(test)]
mod tests;

pub use dice::Dice;

use crate::{Id, Layout, Segments, sequence::Source, store::Store, sync::lock};
use node::{Node, SimClock};
use std::{
    collections::{HashMap, HashSet},
    sync::{
        Arc, Mutex,
        atomic::{AtomicBool, AtomicU64, Ordering::Relaxed},
    },
};
use store::{Kind, Server, SimStore};

/// Long ticks and few workers, so that any overlap of grants soon shows as a shared tick.
const LAYOUT: Layout = Layout::unchecked(
    &[("time", 36), ("worker", 2), ("sequence", 2)],
    crate::clock::Ticks { epoch_ms: START_MS - 1_000_000, tick_ms: TICK_MS },
);
const START_MS: u64 = 1_750_000_000_000;
const TICK_MS: u64 = 100;
const LEAD_MS: u64 = 200;
/// Twice the short grant.
const GRANT_MS: u64 = 6_000;
const SHORT_MS: u64 = crate::grant::USUAL_SHORT_MS;
const RATE: u64 = 2;
const NODES: usize = 3;
const EVENTS: u32 = 60;
const SEQUENCE: &str = "orders";

struct World {
    dice: Mutex<Dice>,
    now_ms: Arc<AtomicU64>,
    kind: Kind,
    server: Mutex<Server>,
    nodes: [Mutex<Option<Arc<Node>>>; NODES],
    /// How many workers the nodes compete for.
    workers: AtomicU64,
    faults: AtomicBool,
    /// The promises hold while either all hosts' clocks or the server's are right.
    clock_faults: bool,
    server_clock_faults: bool,
    has_rate: AtomicBool,
    depth: AtomicU64,
    ledger: Mutex<Ledger>,
}

/// What has been issued, and by whom.
#[derive(Default)]
struct Ledger {
    nodes_started: u64,
    seeds: u64,
    owners: HashMap<u64, u64>,
    numbers: HashSet<u64>,
}

/// Runs one history, and panics if a promise is broken. Returns how many ticks had IDs in them.
pub fn run(mut dice: Dice) -> usize {
    let kind = [Kind::File, Kind::Sql, Kind::Redis][dice.roll(3) as usize];
    let (wrong_clock, has_rate) = (dice.roll(4), dice.roll(2) == 1);
    let world = Arc::new(World {
        workers: AtomicU64::new(1 << dice.roll(3)),
        clock_faults: wrong_clock == 1,
        server_clock_faults: wrong_clock == 2 && kind != Kind::File,
        has_rate: has_rate.into(),
        dice: Mutex::new(dice),
        now_ms: Arc::new(AtomicU64::new(START_MS)),
        kind,
        server: Mutex::default(),
        nodes: Default::default(),
        faults: AtomicBool::new(false),
        depth: AtomicU64::new(0),
        ledger: Mutex::default(),
    });
    if world.roll(4) > 0 {
        crate::Generator::builder().init(world.store()).unwrap();
    }
    world.source(world.true_clock()).first().create(has_rate.then_some(RATE)).unwrap();
    lock(&world.server).take_backup();

    world.faults.store(true, Relaxed);
    (0..EVENTS).for_each(|_| world.event());
    world.faults.store(false, Relaxed);
    world.recover();
    lock(&world.ledger).owners.len()
}

impl World {
    fn roll(&self, sides: u64) -> u64 {
        lock(&self.dice).roll(sides)
    }

    fn store(self: &Arc<Self>) -> Arc<dyn Store> {
        Arc::new(SimStore(Arc::downgrade(self)))
    }

    fn true_clock(&self) -> SimClock {
        SimClock::new(self.now_ms.clone(), 0)
    }

    fn source(self: &Arc<Self>, clock: SimClock) -> Source {
        Segments::builder()
            .source_on([self.store()], SEQUENCE, Arc::new(clock), self.seed())
            .unwrap()
    }

    /// A number that no earlier call gave.
    fn seed(&self) -> u64 {
        let mut ledger = lock(&self.ledger);
        ledger.seeds += 1;
        ledger.seeds << 32
    }

    fn node(&self, slot: usize) -> Option<Arc<Node>> {
        lock(&self.nodes[slot]).clone()
    }

    fn start_node(self: &Arc<Self>, slot: usize, offset_ms: i64, worker_count: u64) {
        let clock = SimClock::new(self.now_ms.clone(), offset_ms);
        let number = {
            let mut ledger = lock(&self.ledger);
            ledger.nodes_started += 1;
            ledger.nodes_started
        };
        *lock(&self.nodes[slot]) = Some(Arc::new(Node::new(self, number, clock, worker_count)));
    }

    fn event(self: &Arc<Self>) {
        let slot = self.roll(NODES as u64) as usize;
        let Some(node) = self.node(slot) else {
            let offset_ms = if self.clock_faults && self.roll(2) == 1 {
                self.roll(4_000) as i64 - 2_000
            } else {
                0
            };
            return self.start_node(
                slot,
                offset_ms,
                1 + self.roll(6) / 5 * (self.workers.load(Relaxed) / 4),
            );
        };
        match self.roll(36) {
            0..11 => self.tend(slot, &node),
            11..16 => _ = self.now_ms.fetch_add(self.roll(3 * TICK_MS), Relaxed),
            16..19 => {
                _ = self
                    .now_ms
                    .fetch_add(self.roll(SHORT_MS) << self.roll(2) >> self.roll(3), Relaxed)
            }
            19..21 => (0..16).for_each(|_| _ = self.issue(&node)),
            21 => *lock(&self.nodes[slot]) = None,
            22 => {
                if node.close() {
                    *lock(&self.nodes[slot]) = None;
                }
            }
            23 if self.clock_faults => {
                // A file follows a large step, and its workers are then out of use for that long.
                let scale = if self.kind != Kind::File && self.roll(3) == 0 { 30 } else { 1 };
                node.step_clock(self.roll(6), self.roll(5_000) as i64 * scale);
            }
            24 => lock(&self.server).take_backup(),
            23 if self.server_clock_faults => {
                let scale_ms = [0, 0, 5_000, 50_000, 10_000_000][self.roll(5) as usize];
                lock(&self.server).clock_offset_ms =
                    self.roll(2 * scale_ms + 1) as i64 - scale_ms as i64;
            }
            25 | 28 if self.kind != Kind::File => self.upset_server(),
            26 => lock(&self.server).apply_late_write(),
            27 => self.resume_sequence(false),
            _ => _ = self.draw_number(&node),
        }
        (0..NODES).filter_map(|slot| self.node(slot)).for_each(|node| _ = self.issue(&node));
    }

    fn upset_server(self: &Arc<Self>) {
        let (event, is_clean) = (self.roll(8), self.roll(2) == 1);
        let restores_quietly = event == 3 && self.has_been_watched();
        let mut server = lock(&self.server);
        match event {
            0 | 1 => server.restart(is_clean),
            2 => server.wipe(self.kind),
            3 if restores_quietly => server.restore(),
            4 | 5
                if server.has_recorded_the_failover(&[
                    "default/header",
                    "default/sequence-guard/orders",
                ]) =>
            {
                server.fail_back()
            }
            _ => server.fail_over(),
        }
    }

    /// A witness sees a loss only if it goes back past its last check. So with no rate, this lets each
    /// node check first, and says whether the backup is now older than what they all saw.
    fn has_been_watched(&self) -> bool {
        if self.has_rate.load(Relaxed) || self.depth.load(Relaxed) > 0 {
            return self.has_rate.load(Relaxed);
        }
        let (faults, nodes) =
            (self.faults.swap(false, Relaxed), || (0..NODES).filter_map(|slot| self.node(slot)));
        let all_checked = (0..2).all(|_| {
            self.now_ms.fetch_add(1_050, Relaxed);
            nodes().all(|node| node.checks_sequence())
        });
        self.faults.store(faults, Relaxed);
        all_checked
    }

    /// Lets the node's keeper take one step. A node that cannot open exits.
    fn tend(&self, slot: usize, node: &Node) {
        if node.tend().is_err() {
            *lock(&self.nodes[slot]) = None;
        }
    }

    /// Asks the node for an ID, and checks it.
    fn issue(&self, node: &Node) -> Option<Id> {
        let id = node.next_id()?;
        let (now_ms, id_ms) = (self.now_ms.load(Relaxed), LAYOUT.decode(id).unix_ms());
        let owner = *lock(&self.ledger)
            .owners
            .entry(u64::from(id) / LAYOUT.ids_per_tick())
            .or_insert(node.number);
        assert_eq!(owner, node.number, "two nodes issued in the tick of {:?}", LAYOUT.decode(id));
        if !self.clock_faults && !self.server_clock_faults {
            let lag_ms = TICK_MS + GRANT_MS / 64;
            assert!(
                (now_ms - lag_ms..=now_ms + LEAD_MS).contains(&id_ms),
                "an ID has the time {id_ms} at {now_ms}"
            );
        }
        Some(id)
    }

    fn draw_number(&self, node: &Node) -> Option<u64> {
        let number = node.next_number()?;
        assert!(lock(&self.ledger).numbers.insert(number), "the number {number} was issued twice");
        Some(number)
    }

    /// What an operator does after lost writes. With a rate that is needed only if the record is gone,
    /// and then older backups no longer bound the number, so they are thrown away.
    fn resume_sequence(self: &Arc<Self>, must: bool) {
        let has_rate = self.has_rate.load(Relaxed);
        let faults = self.faults.swap(false, Relaxed);
        let is_gone = self.store().add("default/sequence-guard/orders", 0, "").unwrap().is_none();
        if (!has_rate || is_gone || must) && self.depth.load(Relaxed) == 0 {
            let highest = lock(&self.server).highest_total;
            self.source(self.true_clock())
                .first()
                .resume(highest, has_rate.then_some(RATE))
                .unwrap();
            if has_rate {
                lock(&self.server).take_backup();
            }
        }
        self.faults.store(faults, Relaxed);
    }

    /// With the faults over, the nodes that there are workers for must all issue again. Only one
    /// with a wrong clock, or that never opened, is restarted.
    fn recover(self: &Arc<Self>) {
        let slots = 0..(self.workers.load(Relaxed) as usize / 2).max(1);
        (slots.end..NODES).for_each(|slot| *lock(&self.nodes[slot]) = None);
        let is_sound = |node: &Arc<Node>| {
            node.clock_was_true() && !node.is_fixed && (slots.end == 1 || node.worker_count() == 1)
        };
        slots
            .clone()
            .for_each(|slot| drop(lock(&self.nodes[slot]).take_if(|node| !is_sound(node))));
        lock(&self.server).clock_offset_ms = 0;
        let has_true_clocks = !self.clock_faults && !self.server_clock_faults;
        self.resume_sequence(!has_true_clocks);
        let mut has_flowed = [[false; 2]; NODES];
        for _ in 0..300 {
            self.now_ms.fetch_add(3 * TICK_MS, Relaxed);
            for slot in slots.clone() {
                let Some(node) = self.node(slot) else {
                    self.start_node(slot, 0, 1);
                    continue;
                };
                self.tend(slot, &node);
                // At a rate, each gets a number only now and then.
                has_flowed[slot] = [
                    self.issue(&node).is_some(),
                    has_flowed[slot][1] | self.draw_number(&node).is_some(),
                ];
            }
            if has_flowed[slots.clone()].as_flattened().iter().all(|&flows| flows) {
                return;
            }
        }
        let explain =
            |node: Arc<Node>| (node.explain(), self.issue(&node), self.draw_number(&node));
        let nodes: Vec<_> = slots.filter_map(|slot| self.node(slot)).map(explain).collect();
        panic!("IDs did not flow again after the faults stopped: {nodes:?}");
    }
}
