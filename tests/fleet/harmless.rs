//! Events in which nothing is lost.

use crate::{
    Kind, Server,
    events::Fleet,
    server,
    support::{proxy::Proxy, servers::run, *},
};
use casflake::{Counter, ErrorKind};
use std::sync::atomic::Ordering::Relaxed;

on_servers!([postgres: Postgres, mariadb: MariaDb, mysql: MySql] [restarts_and_maintenance_stop_nothing]);
on_servers!([demoted_mariadb: MariaDb, demoted_mysql: MySql] [a_read_only_server_gives_no_numbers]);

fn restarts_and_maintenance_stop_nothing(mut server: Server) {
    let mut fleet = Fleet::start(&server.url());
    server.stop();
    server.start();
    fleet.survives("a clean restart", true);
    server.crash();
    server.start();
    fleet.survives("a crash", server.kind != Kind::Postgres);
    server.execute("ALTER TABLE casflake_records ADD COLUMN extra INT; CREATE INDEX by_value ON casflake_records (value);");
    server.execute(if server.kind == Kind::Postgres {
        "VACUUM FULL"
    } else {
        "OPTIMIZE TABLE casflake_records"
    });
    fleet.survives("ALTER and a rebuild", false);
    server.stop();
    run(server.command("sh").args(["-c", "sleep 1; chown -R $(id -u) data"]), "").unwrap();
    server.start();
    fleet.survives("chown", server.kind != Kind::MariaDb);
}

#[test]
fn postgres_that_does_not_sync_goes_on_after_a_clean_restart_and_neon_after_any() {
    let Some(mut server) = server(Kind::Postgres) else { return };
    let mut restart = |option: &str, is_clean| {
        if is_clean {
            server.stop()
        } else {
            server.crash()
        }
        server.options = vec!["--fsync=off".into(), option.into()];
        server.start();
        server.url()
    };
    let url = restart("--work-mem=1MB", true);
    Counter::builder().init(&url, "n").unwrap();
    Counter::open(restart("--work-mem=1MB", true), "n").unwrap();

    // A stand-in for Neon, which has this setting.
    Counter::builder().init(restart("--neon.timeline_id=a", true), "m").unwrap();
    Counter::open(restart("--neon.timeline_id=a", false), "m").unwrap();
    Counter::open(restart("--neon.timeline_id=b", false), "m").unwrap_err();
}

#[test]
fn postgres_keeps_its_numbers_over_a_crash_even_with_synchronous_commit_off() {
    let Some(mut server) = server(Kind::Postgres) else { return };
    Counter::builder().init(server.url(), "n").unwrap();
    server.options = [
        "--synchronous-commit=off",
        "--wal-writer-delay=10s",
        "--default-transaction-isolation=serializable",
    ]
    .map(String::from)
    .into();
    let mut numbers = Vec::new();
    for _ in 0..3 {
        server.crash();
        server.start();
        let counter = Counter::builder().lossless_failover().open(server.url(), "n").unwrap();
        numbers.extend(on_threads(4, |_| (0..10).map(|_| counter.next_id().unwrap()).collect()));
    }
    assert_unique(numbers);
}

#[test]
fn redis_makes_and_drops_its_backlog() {
    for kind in [Kind::Redis, Kind::Valkey] {
        let (Some(primary), Some(replica)) = (server(kind), server(kind)) else { return };
        let mut fleet = Fleet::start(&primary.url());
        primary.execute("CONFIG SET repl-backlog-ttl 1");
        crate::forgetting::follow(&replica, &primary);
        fleet.survives("a first replica", false);
        drop(replica);
        eventually(|| {
            primary.execute("INFO replication").contains("repl_backlog_active:0").then_some(())
        });
        fleet.survives("a dropped backlog", false);
    }
}

#[test]
fn a_visit_to_a_lagging_replica_stops_no_sequence_even_behind_pgbouncer() {
    let Some(primary) = server(Kind::Postgres) else { return };
    Counter::builder().init(primary.url(), "n").unwrap();
    Counter::open(primary.url(), "n").unwrap();
    let mut replica = Server::blank(Kind::Postgres);
    let backup = ["-D", &replica.path("data"), "-R", "-N", "-c", "fast"];
    run(primary.client("pg_basebackup").args(backup), "").unwrap();
    replica.options = vec!["--primary-conninfo=".into()];
    replica.start();

    let (address, mut front) = (Proxy::to(primary.port), Server::blank(Kind::Postgres));
    front.port = address.port;
    let Some(bouncer) = crate::pgbouncer(&front, 4) else { return };
    let counters = [front.url(), bouncer.url()].map(|url| Counter::open(url, "n").unwrap());
    let mut numbers = counters.each_ref().map(|counter| counter.next_id().unwrap()).to_vec();
    for (from, to) in [(&primary, &replica), (&replica, &primary)] {
        address.server_port.store(to.port, Relaxed);
        from.execute(
            "SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE backend_type = 'client backend' AND pid <> pg_backend_pid()",
        );
        // Long enough for two heartbeats.
        std::thread::sleep(ms(2500));
    }
    for counter in &counters {
        let is_outage = |error: &casflake::Error| error.kind() == ErrorKind::StoreUnavailable;
        let outcome = eventually(|| {
            Some(counter.next_id()).filter(|next| !next.as_ref().is_err_and(is_outage))
        });
        numbers.push(outcome.unwrap());
    }
    assert_increasing(&numbers);
    assert_fails(Counter::open(replica.url(), "n"), ErrorKind::StoreUnavailable, &["replica"]);

    // A role that only watches is not a replica.
    let watcher = primary.url() + "?options=-cdefault_transaction_read_only%3Don";
    assert_eq!(Counter::builder().list(watcher).unwrap().len(), 1);
}

/// The server lets an administrator write all the same, and those writes reach no other server.
fn a_read_only_server_gives_no_numbers(server: Server) {
    Counter::builder().init(server.url(), "n").unwrap();
    let counter = Counter::open(server.url(), "n").unwrap();
    let before = counter.next_id().unwrap();
    server.execute("SET GLOBAL read_only = 1");
    assert_fails(counter.next_id(), ErrorKind::StoreUnavailable, &["replica"]);
    server.execute("SET GLOBAL read_only = 0");
    assert!(eventually(|| counter.next_id().ok()) > before);
}
