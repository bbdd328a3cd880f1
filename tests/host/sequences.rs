use crate::{support::*, workers::Cable};
use casflake::{
    Counter, ErrorKind, Id, ManualClock, Result, Segments,
    store::{MemoryStore, Store, Table},
};

fn store() -> MemoryStore {
    let store = MemoryStore::new(ManualClock::at_unix_ms(START_MS));
    assert!(Segments::builder().init(store.clone(), "n").unwrap());
    store
}

fn numbers(count: usize, next: impl FnMut() -> Result<Id>) -> Vec<u64> {
    std::iter::repeat_with(next).take(count).map(|id| id.unwrap().into()).collect()
}

fn reserved(store: &MemoryStore) -> u64 {
    store.read(&["default/sequence/n".into()]).unwrap().records[0].as_ref().unwrap().value
}

#[test]
fn one_caller_gets_every_number_from_ranges_that_double() {
    let store = store();
    let segments = Segments::builder().step(10).max_step(80).open(store.clone(), "n").unwrap();
    assert_eq!(numbers(300, || segments.next_id()), (1..=300).collect::<Vec<_>>());
    eventually(|| (reserved(&store) == 10 + 10 + 20 + 40 + 80 * 4).then_some(()));
    assert!(!Segments::builder().init(store.clone(), "n").unwrap());
    assert_eq!(u64::from(Counter::open(store, "n").unwrap().next_id().unwrap()), 401);
}

#[test]
fn many_callers_meet_at_the_ends_of_small_segments() {
    let store = store();
    let open = |builder: casflake::SequenceBuilder<Segments>| {
        builder.step(50).max_step(50).max_wait(HOUR).open(store.clone(), "n").unwrap()
    };
    let both = [open(Segments::builder()), open(Segments::builder().per_thread())];
    let all = on_threads(10, |thread| {
        let segments = &both[thread % 2];
        let (mut local, mut taken) = (segments.local(), vec![Id::default(); 3000]);
        match thread / 2 {
            0 => taken.fill_with(|| segments.next_id().unwrap()),
            1 => taken.fill_with(|| local.next_id().unwrap()),
            2 => taken.fill_with(|| pollster::block_on(segments.next_id_async()).unwrap()),
            3 => segments.fill(&mut taken).unwrap(),
            _ => pollster::block_on(segments.fill_async(&mut taken)).unwrap(),
        }
        taken
    });
    assert!(reserved(&store) < 40_000, "more than one refill for each segment");
    assert_unique(all);
}

#[test]
fn a_failed_refill_is_an_error_only_when_both_segments_are_spent() {
    let store = store();
    let cable = Cable::to(store.clone());
    let segments = Segments::builder().step(10).max_wait(ms(200)).open(cable.clone(), "n").unwrap();
    segments.next_id().unwrap();
    eventually(|| (reserved(&store) == 20).then_some(()));
    cable.cut(true);
    assert_eq!(numbers(19, || segments.next_id())[18], 20);
    eventually(|| {
        segments.try_next_id().err().filter(|error| error.kind() != ErrorKind::WouldBlock)
    });
    assert_fails(segments.next_id(), ErrorKind::StoreUnavailable, &["the cable is cut"]);
    cable.cut(false);
    assert_eq!(u64::from(eventually(|| segments.next_id().ok())), 21);
}

#[test]
fn two_stores_give_even_and_odd_and_stand_in_for_each_other() {
    let cables = [Cable::to(store()), Cable::to(store())];
    cables[1].cut(true);
    assert_fails(
        Counter::builder().open_any(cables.clone(), "n"),
        ErrorKind::StoreUnavailable,
        &[],
    );
    cables[1].cut(false);
    let counter = Counter::builder().open_any(cables.clone(), "n").unwrap();
    assert_fails(
        Counter::builder().open_any(cables.iter().rev().cloned(), "n"),
        ErrorKind::Config,
        &["same order"],
    );
    assert_eq!(numbers(2, || counter.next_id()), [2, 4]);
    cables[0].cut(true);
    assert_eq!(numbers(2, || pollster::block_on(counter.next_id_async())), [1, 3]);
    let segments =
        pollster::block_on(Segments::builder().open_any_async(cables.clone(), "n")).unwrap();
    assert_eq!(numbers(3, || segments.next_id()), [5, 7, 9]);
    cables[1].cut(true);
    assert_fails(counter.next_id(), ErrorKind::StoreUnavailable, &[]);
    cables[0].cut(false);
    assert_eq!(numbers(1, || counter.next_id()), [6]);
    assert_fails(
        Counter::builder().stride(2).offset(1).open(cables[0].clone(), "n"),
        ErrorKind::Config,
        &["offset 0", "offset 1"],
    );
}

#[test]
fn a_number_that_went_back_stops_every_process_until_it_is_resumed() {
    let (_folder, path) = state_file();
    Counter::builder().init(&path, "n").unwrap();
    let (witness, other) = (Counter::open(&path, "n").unwrap(), Counter::open(&path, "n").unwrap());
    let backup = std::fs::read(&path).unwrap();
    assert_eq!(numbers(1, || witness.next_id()), [1]);
    std::fs::write(&path, backup).unwrap();
    for counter in [&witness, &witness, &witness, &other] {
        assert_fails(counter.next_id(), ErrorKind::WritesLost, &["an older state", "--above"]);
    }
    assert!(!Counter::builder().init(&path, "n").unwrap());
    assert_fails(Segments::open(&path, "n"), ErrorKind::WritesLost, &[]);
    Counter::builder().resume_above(&path, "n", 5000).unwrap();
    Counter::builder().resume_above(&path, "n", 50).unwrap();
    // A process skips the number that it drew under a new guard, unless its heartbeat saw that guard first.
    let [first, second] = [witness, other].map(|counter| u64::from(counter.next_id().unwrap()));
    assert!(5000 < first && first < second && second <= 5004, "{first}, {second}");
}

#[test]
fn a_state_file_gets_guards_of_format_2_and_keeps_its_numbers() {
    let (_folder, path) = state_file();
    std::fs::write(&path, include_bytes!("../data/format-1.state")).unwrap();
    Counter::builder().init(&path, "new").unwrap();
    assert_eq!(Counter::builder().inspect(&path, "orders").unwrap().number, 5000);
    for (name, first) in [("orders", 5001), ("new", 1), ("orders", 5002)] {
        assert_eq!(u64::from(Counter::open(&path, name).unwrap().next_id().unwrap()), first);
    }
    let text = std::fs::read_to_string(&path).unwrap();
    let guards: Vec<_> = text.lines().filter(|line| line.contains("sequence-guard/")).collect();
    assert!(guards.len() == 4 && guards.iter().all(|line| line.contains("\tv2|")), "{guards:?}");
}

#[test]
fn what_cannot_work_is_refused() {
    assert_fails(
        Segments::open(store(), "N"),
        ErrorKind::UnknownSequence,
        &["casflake init", "\"N\""],
    );
    assert_fails(
        Counter::builder().namespace("other").open(store(), "n"),
        ErrorKind::UnknownSequence,
        &["--namespace \"other\""],
    );
    assert_fails(Counter::open(store(), "a\nb"), ErrorKind::Config, &["cannot name"]);
    assert_fails(Counter::builder().offset(1).open(store(), "n"), ErrorKind::Config, &["stride"]);
    assert_fails(
        Counter::builder().table(Table::Leaf).open(store(), "n"),
        ErrorKind::Config,
        &["Leaf"],
    );
    assert_fails(Segments::builder().step(0).open(store(), "n"), ErrorKind::Config, &["step"]);
    let store = store();
    Counter::builder().resume_above(store.clone(), "n", i64::MAX as u64 - 1).unwrap();
    let counter = Counter::open(store, "n").unwrap();
    assert_eq!(numbers(1, || counter.next_id()), [i64::MAX as u64]);
    assert_fails(counter.next_id(), ErrorKind::Exhausted, &["2^63"]);
}

#[test]
fn every_stride_gives_its_own_remainder() {
    for offset in 0..5 {
        let segments =
            Segments::builder().stride(5).offset(offset).step(2).open(store(), "n").unwrap();
        let expected: Vec<_> = (1..).filter(|number| number % 5 == offset).take(9).collect();
        assert_eq!(numbers(9, || segments.next_id()), expected);
    }
}

#[test]
fn segments_report_a_lost_sequence_without_waiting() {
    let (_folder, path) = state_file();
    Segments::builder().init(&path, "n").unwrap();
    let segments = Segments::builder().step(1).max_step(1).max_wait(HOUR).open(&path, "n").unwrap();
    std::fs::remove_file(path).unwrap();
    assert_fails(
        (0..4).try_for_each(|_| segments.next_id().map(drop)),
        ErrorKind::UnknownSequence,
        &[],
    );
}

/// Counts the additions, and holds each back until it is let through.
struct Gate(
    MemoryStore,
    std::sync::Mutex<std::sync::mpsc::Receiver<()>>,
    std::sync::mpsc::Sender<u64>,
);

impl Store for Gate {
    fn name(&self) -> String {
        self.0.name()
    }

    fn read(&self, keys: &[String]) -> Result<casflake::store::Snapshot> {
        self.0.read(keys)
    }

    fn swap(&self, swaps: &[casflake::store::Swap]) -> Result<bool> {
        self.0.swap(swaps)
    }

    fn add(
        &self,
        key: &str,
        amount: u64,
        guard_key: &str,
    ) -> Result<Option<casflake::store::Added>> {
        let added = self.0.add(key, amount, guard_key);
        if amount > 0 {
            self.2.send(amount).unwrap();
            self.1.lock().unwrap().recv().unwrap();
        }
        added
    }
}

#[test]
fn callers_of_a_counter_share_the_next_request_and_never_one_under_way() {
    use std::{
        sync::mpsc::channel,
        task::{Context, Waker},
    };
    let (store, (let_through, gate), (report, amounts)) = (store(), channel(), channel());
    let counter = Counter::open(Gate(store.clone(), gate.into(), report), "n").unwrap();
    std::thread::scope(|scope| {
        let first = scope.spawn(|| counter.next_id().unwrap());
        assert_eq!(amounts.recv().unwrap(), 1);
        assert_eq!(u64::from(Counter::open(store, "n").unwrap().next_id().unwrap()), 2);
        let mut buffer = [Id::default(); 50];
        let mut batch = Box::pin(counter.fill_async(&mut buffer));
        let mut tasks: Vec<_> = (0..1000).map(|_| Box::pin(counter.next_id_async())).collect();
        let context = &mut Context::from_waker(Waker::noop());
        assert!(
            tasks.iter_mut().all(|task| task.as_mut().poll(context).is_pending())
                && batch.as_mut().poll(context).is_pending()
        );
        drop(tasks.remove(0));
        (0..2).for_each(|_| let_through.send(()).unwrap());
        assert_eq!((u64::from(first.join().unwrap()), amounts.recv().unwrap()), (1, 1050));
        assert!(
            tasks.into_iter().map(|task| u64::from(pollster::block_on(task).unwrap())).eq(4..=1002)
        );
        pollster::block_on(batch).unwrap();
        assert!(buffer.into_iter().map(u64::from).eq(1003..=1052));
    });
}

#[test]
fn a_rate_serves_a_large_batch_in_parts_and_holds_segments_back() {
    let store = MemoryStore::new(SystemTime);
    Counter::builder().max_rate(1000).init(store.clone(), "n").unwrap();
    let mut buffer = vec![Id::default(); 10_300];
    Counter::open(store.clone(), "n").unwrap().fill(&mut buffer).unwrap();
    assert!(buffer.into_iter().map(u64::from).eq(1..=10_300));
    let segments = Segments::open(store, "n").unwrap();
    eventually(|| {
        (0..1000)
            .find_map(|_| segments.try_next_id().err())
            .filter(|error| error.to_string().contains("max_rate"))
    });
}

struct SystemTime;

impl casflake::Clock for SystemTime {
    fn wall(&self) -> std::time::SystemTime {
        std::time::SystemTime::now()
    }

    fn steady(&self) -> std::time::Duration {
        ms(now_ms())
    }
}
