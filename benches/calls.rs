//! Each public call, on small and large inputs and on odd layouts.
#![allow(missing_docs)]

use casflake::{Counter, Decimal, Generator, Id, Layout, PublicIdKey, Segments, SqlDialect};
use criterion::{Criterion, criterion_group, criterion_main};
use std::{
    hint::black_box,
    pin::pin,
    task::{Context, Waker},
    time::Duration,
};

macro_rules! time {
    ($criterion:expr, $prefix:expr, $($name:literal: $call:expr;)+) => {
        $($criterion.bench_function(&format!("{}/{}", $prefix, $name), |b| b.iter(|| $call));)+
    };
}

fn generators(criterion: &mut Criterion) {
    // Each has a sequence so wide that the layout is not the limit.
    for (name, layout) in [
        ("plain", "time:38,worker:2,sequence:24@2026-01-01"),
        ("sonyflake order", "time:35/10ms,sequence:27,machine:2@2026-01-01"),
        ("1 s tick", "time:28/1s,worker:2,sequence:34@2026-01-01"),
    ] {
        let folder = tempfile::tempdir().unwrap();
        let builder = Generator::builder().layout(layout.parse().unwrap());
        let path = folder.path().join("ids.state");
        let [ids, coarse] = [builder.clone().worker(0), builder.worker(1).coarse_clock()]
            .map(|builder| builder.open(&path).unwrap());
        // With a long tick, the first call waits for it to begin.
        ids.next_id().and(coarse.next_id()).unwrap();
        let (mut local, mut coarse_local, mut buffer) =
            (ids.local(), coarse.local(), vec![Id::default(); 100_000]);
        time!(criterion, name,
            "next_id": ids.next_id().unwrap();
            "try_next_id": ids.try_next_id().unwrap();
            "next_id_async": pin!(ids.next_id_async()).poll(&mut Context::from_waker(Waker::noop())).map(Result::unwrap);
            "next_id, coarse": coarse.next_id().unwrap();
            "local": local.next_id().unwrap();
            "local, coarse": coarse_local.next_id().unwrap();
            "fill 3": ids.fill(black_box(&mut buffer[..3])).unwrap();
            "fill 100000": ids.fill(black_box(&mut buffer)).unwrap();
            "next_block 3, walked": ids.next_block(3).unwrap().into_iter().map(black_box).last();
            "next_block 100000, walked": ids.next_block(100_000).unwrap().into_iter().map(black_box).last();
            "status": ids.status();
        );
    }
}

fn stores(criterion: &mut Criterion) {
    let folder = tempfile::tempdir().unwrap();
    let path = &folder.path().join("ids.state");
    Segments::builder().init(path, "n").unwrap();
    let (segments, counter) =
        (Segments::open(path, "n").unwrap(), Counter::open(path, "n").unwrap());
    let (mut local, mut buffer) = (segments.local(), [Id::default(); 1000]);
    let (mut backfill, mut past_ms) =
        (Generator::builder().worker(1).backfill(path).unwrap(), 1_710_000_000_000..);
    time!(criterion, "file",
        "open, one ID, close": Generator::builder().worker(0).open(path).unwrap().next_id().unwrap();
        "unguarded, one ID": Generator::builder().worker(2).unguarded().unwrap().next_id().unwrap();
        "segments next_id": segments.next_id().unwrap();
        "segments local": local.next_id().unwrap();
        "segments fill 1000": segments.fill(black_box(&mut buffer)).unwrap();
        "counter next_id": counter.next_id().unwrap();
        "counter next_id_async": pollster::block_on(counter.next_id_async()).unwrap();
        "backfill id_at": backfill.id_at(past_ms.next().unwrap()).unwrap();
    );
}

fn values(criterion: &mut Criterion) {
    let (id, layout) = (Generator::for_tests().next_id().unwrap(), Layout::DEFAULT);
    let (json, spelled, unix_ms) =
        (format!("\"{id}\""), layout.to_string(), layout.decode(id).unix_ms());
    let (key, mut uuids, mut text) =
        (PublicIdKey::new(&[7; 16]), vec![Default::default(); 100_000], Vec::new());
    time!(criterion, "value",
        "decode": { let parts = black_box(&layout).decode(black_box(id)); (parts.unix_ms(), parts.worker(), parts.sequence()) };
        "decode a field by name": black_box(&layout).decode(black_box(id)).field("machine");
        "compose": black_box(&layout).compose(unix_ms, &[("worker", 1), ("sequence", 2)]).unwrap();
        "id_range": black_box(&layout).id_range(unix_ms..unix_ms + 1).unwrap();
        "sql_time": layout.sql_time(SqlDialect::Postgres, "id");
        "parse a layout": black_box(&spelled).parse::<Layout>().unwrap();
        "to decimal": black_box(Decimal::new().format(black_box(id))).len();
        "to_string": black_box(id).to_string();
        "to JSON": { text.clear(); serde_json::to_writer(&mut text, &black_box(id)).unwrap() };
        "from JSON": serde_json::from_str::<Id>(black_box(&json)).unwrap();
        "conceal": key.conceal(black_box(id));
        "reveal": key.reveal(black_box(7.into()));
        "trace_id": casflake::trace_id().unwrap();
        "span_id": casflake::span_id().unwrap();
        "fill_uuid_v7 3": casflake::fill_uuid_v7(black_box(&mut uuids[..3])).unwrap();
        "fill_uuid_v7 100000": casflake::fill_uuid_v7(black_box(&mut uuids)).unwrap();
        "fill_uuid_v4 100000": casflake::fill_uuid_v4(black_box(&mut uuids)).unwrap();
    );
}

criterion_group! {
    name = benches;
    config = Criterion::default().warm_up_time(Duration::from_millis(100)).measurement_time(Duration::from_millis(400)).sample_size(20).nresamples(2000);
    targets = generators, stores, values
}
criterion_main!(benches);
