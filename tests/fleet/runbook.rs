//! Each step of docs/runbook.md, against a store in that state.

use crate::{
    Kind, casflake, server,
    support::{child::faketime, serving::Serving, *},
};
use casflake::{Counter, Generator, Segments};
use serde_json::Value;

/// Runs a line, and returns its exit code and all that it printed.
fn shell(url: &str, line: &str) -> (i32, String) {
    let output = casflake(url).args(line.split(' ')).output().unwrap();
    (
        output.status.code().unwrap(),
        String::from_utf8([output.stdout, output.stderr].concat()).unwrap(),
    )
}

/// The same, for a line that the runbook must have.
#[track_caller]
fn step(url: &str, line: &str, code: i32, words: &[&str]) -> String {
    assert!(include_str!("../../docs/runbook.md").contains(&format!("casflake {line}")), "{line}");
    let (exit_code, text) = shell(url, line);
    assert!(
        exit_code == code && words.iter().all(|word| text.contains(word)),
        "{exit_code}: {text}"
    );
    text
}

fn shows(serving: &Serving, metric: &str) {
    eventually(|| serving.get("/metrics").body.contains(metric).then_some(()));
}

#[test]
fn a_stopped_sequence_is_found_and_resumed() {
    let Some(server) = server(Kind::Postgres) else { return };
    let url = &server.url();
    Generator::builder().init(url).unwrap();
    ["orders", "it's idle", "vouched"]
        .into_iter()
        .for_each(|name| _ = Counter::builder().init(url, name).unwrap());
    Counter::builder().max_rate(5).init(url, "rated").unwrap();
    let (serving, vouched) = (
        Serving::start(&mut casflake(url), ""),
        Segments::builder().lossless_failover().open(url, "vouched").unwrap(),
    );
    assert_eq!(serving.get("/v1/sequences/orders?count=1500").status, 200);
    step(
        url,
        "status",
        0,
        &[&serving.process.id().to_string(), "running    orders", "wait    none", "all is well"],
    );

    // A copy of the table in which `orders` is far behind.
    server.execute(
        "BEGIN; LOCK casflake_records; CREATE TABLE copy (LIKE casflake_records INCLUDING ALL); INSERT INTO copy SELECT * FROM casflake_records;
         UPDATE copy SET value = 7 WHERE name = 'default/sequence/orders'; DROP TABLE casflake_records; ALTER TABLE copy RENAME TO casflake_records;
         CREATE TABLE orders (id bigint, note text); INSERT INTO orders VALUES (9000, 'x'); COMMIT;",
    );
    shows(&serving, "casflake_sequence_stopped{namespace=\"default\",sequence=\"orders\"} 1");
    assert_eq!([serving.get("/health").status, serving.get("/health/ids").status], [503, 200]);
    let reply = serving.get("/v1/sequences/orders?count=100000");
    assert!(
        reply.status == 503
            && reply.head.contains("retry-after")
            && reply.body.contains("casflake resume")
    );
    step(
        url,
        "status",
        1,
        &[
            "stopped    orders",
            "will jump  rated",
            "running    vouched",
            r"--sequence='it'\''s idle' --margin 1000000",
            "the margin is a guess",
            "--above-column TABLE.COLUMN",
        ],
    );
    assert!(vouched.status().is_healthy());

    for (line, code, word) in [
        ("resume --sequence ordres --margin 5", 4, "has no sequence"),
        ("resume --sequence orders --above 1600", 2, "too low"),
        ("resume --sequence orders --above-column orders.note --margin 5", 2, "text"),
    ] {
        assert!(
            Some(shell(url, line))
                .is_some_and(|output| output.0 == code && output.1.contains(word)),
            "{line}"
        );
    }
    step(
        url,
        "resume --all --margin 1000000 --dry-run",
        0,
        &["running process has reported", "is unchanged", "it's idle"],
    );
    step(
        url,
        "resume --sequence orders --above-column orders.id --margin 1000000",
        0,
        &["above 1009000", "is resumed"],
    );
    assert!(
        eventually(|| Some(serving.get("/v1/sequences/orders")).filter(|reply| reply.status == 200))
            .ids()[0]
            .parse::<u64>()
            .unwrap() > 1_009_000
    );
    step(url, "init --sequence orders --max-rate 10000", 0, &["10000 numbers a second"]);
    let resumed: Value =
        serde_json::from_str(&shell(url, "resume --all --margin 41 --json").1).unwrap();
    assert_eq!(
        resumed["next"],
        Counter::open(url, "it's idle").unwrap().next_id().unwrap().to_string()
    );
    let status: Value = serde_json::from_str(&shell(url, "status --json").1).unwrap();
    assert!(
        status["problems"] == serde_json::json!([])
            && status["sequences"].as_array().unwrap().len() == 4,
        "{status}"
    );
    assert_eq!(serving.get("/health").status, 200);
}

#[test]
fn resuming_everything_spares_a_backfill_which_has_advice_of_its_own() {
    let Some(mut server) = server(Kind::Redis) else { return };
    let (url, on) = (&server.url(), |worker| Generator::builder().namespace("old").worker(worker));
    let first_id = |worker| on(worker).backfill(url).unwrap().id_at(START_MS);
    on(9).set_aside(url).unwrap();
    let before = first_id(9).unwrap();
    // The application's own, since worker 8 is not set aside.
    Counter::builder().namespace("old").init(url, "backfill-8").unwrap();
    server.crash();
    server.start();

    let (code, text) = shell(url, "resume --all --margin 1000000 --namespace old");
    assert!(code == 0 && text.contains("backfill-8") && !text.contains("backfill-9"), "{text}");
    assert_eq!(shell(url, "status --namespace old").0, 0);
    let advice = [
        "another worker",
        "resume STORE --sequence backfill-9 --namespace \"old\" --above N",
        "4096",
    ];
    assert_fails(first_id(9), casflake::ErrorKind::WritesLost, &advice);
    on(10).set_aside(url).unwrap();
    assert_eq!(shell(url, "resume --sequence backfill-9 --namespace old --above 1").0, 0);
    assert_unique(vec![before, first_id(9).unwrap(), first_id(10).unwrap()]);
}

#[test]
fn an_outage_a_flush_and_a_wrong_clock_are_named() {
    let (Some(mut server), Some(library)) = (server(Kind::Redis), faketime()) else { return };
    let url = &server.url();
    Generator::builder().init(url).unwrap();
    Counter::builder().init(url, "orders").unwrap();
    Generator::builder().worker_range(64..128).open(url).unwrap();
    let serving = Serving::start(casflake(url).env("CASFLAKE_WORKER_COUNT", "8"), "--worker 8");
    let id = serving.get("/v1/ids").ids().remove(0);
    assert!(
        shell(url, &format!("decode --store {url} --layout twitter {id}"))
            .1
            .contains(&jiff::Timestamp::now().to_string()[..4])
    );
    serving.get("/v1/sequences/orders");
    assert_eq!(step(url, "workers", 0, &["free"]).matches("held").count(), 8);
    step(url, "range now 2030-01-01", 0, &[]);

    server.crash();
    shows(&serving, "casflake_store_up{namespace=\"default\"} 0");
    shows(&serving, "casflake_sequence_store_up{namespace=\"default\",sequence=\"orders\"} 0");
    step(url, "status", 3, &["refused"]);
    let reply = eventually(|| Some(serving.get("/v1/ids")).filter(|reply| reply.status == 503));
    assert!(reply.head.contains("retry-after: 1") && serving.get("/health/ids").status == 503);
    server.start();
    step(url, "workers", 0, &["waiting"]);
    eventually(|| (serving.get("/v1/ids").status == 200).then_some(()));

    server.execute("FLUSHALL");
    assert_eq!(shell(url, "resume --sequence orders --margin 5").0, 4);
    step(url, "init --sequence orders --above 50000000 --max-rate 10000", 0, &["above 50000000"]);
    eventually(|| (serving.get("/health").status == 200).then_some(()));

    let skewed = casflake(url)
        .arg("status")
        .env("LD_PRELOAD", library)
        .env("FAKETIME", "-2h")
        .env("FAKETIME_DONT_FAKE_MONOTONIC", "1")
        .output()
        .unwrap();
    assert!(
        skewed.status.code() == Some(1)
            && String::from_utf8(skewed.stdout).unwrap().contains("2h apart")
    );
}

#[test]
fn another_systems_table_can_be_dropped_after_a_migration() {
    for kind in [Kind::Postgres, Kind::MariaDb] {
        let Some(server) = server(kind) else { return };
        let (url, leaf) =
            (&server.url(), || Counter::builder().table(casflake::store::Table::Leaf));
        server.execute(
            "CREATE TABLE leaf_alloc (biz_tag varchar(128) PRIMARY KEY, max_id bigint, step int); INSERT INTO leaf_alloc VALUES ('old', 1, 10);",
        );
        leaf().open(url, "old").unwrap();
        Counter::builder().init(url, "orders").unwrap();
        step(url, "status", 0, &["old  (in the leaf table)"]);
        server.execute("DROP TABLE leaf_alloc");
        assert!(!step(url, "status", 0, &["running    orders"]).contains("leaf"));
        step(url, "resume --all --margin 1000000", 0, &["no sequence has stopped"]);
        assert_fails(leaf().inspect(url, "old"), casflake::ErrorKind::Config, &["leaf_alloc"]);
    }
}
