//! Stores that lose writes which they had acknowledged.

use crate::{
    Kind, Server,
    events::Fleet,
    server,
    support::{proxy::Proxy, servers::run, *},
};
use casflake::{
    Counter,
    ErrorKind::{self, UnknownSequence, WritesLost},
    Generator,
};
use std::sync::atomic::Ordering::Relaxed;

/// Takes a copy of the store with `remember`, lets a fleet work, and goes back with `forget`.
fn lose_writes<T>(
    mut server: Server,
    remember: impl FnOnce(&mut Server) -> T,
    forget: impl FnOnce(&mut Server, T),
    refusal: ErrorKind,
) {
    let mut fleet = Fleet::start(&server.url());
    let copy = remember(&mut server);
    fleet.work();
    forget(&mut server, copy);
    fleet.survives_loss(std::thread::current().name().unwrap(), refusal);
    fleet.resumes();
}

on_servers!([postgres: Postgres, mariadb: MariaDb, mysql: MySql] [a_dump_is_restored a_snapshot_is_restored the_table_is_dropped]);
on_servers!([redis: Redis, valkey: Valkey] [it_restarts_from_an_old_snapshot it_fails_over_and_back a_generator_leaves_a_demoted_primary]);

fn a_dump_is_restored(server: Server) {
    // In one step, since a generator with a short grant cannot wait for the table to be made again.
    let restore = |server: &mut Server, dump: String| {
        let begin = if server.kind == Kind::Postgres { "BEGIN;" } else { "" };
        let into_draft = dump.replace("`casflake_records`", "`draft`");
        let swap = "DROP TABLE IF EXISTS old; RENAME TABLE casflake_records TO old, draft TO casflake_records;";
        server.execute(&format!(
            "{begin}{into_draft}\n{}",
            if server.kind == Kind::Postgres { "COMMIT;" } else { swap }
        ));
    };
    lose_writes(server, |server| server.dump(), restore, WritesLost);
}

fn a_snapshot_is_restored(server: Server) {
    let snapshot = |server: &mut Server| {
        server.stop();
        server.copy("data", "copy");
        server.start();
    };
    lose_writes(server, snapshot, |server, ()| server.start_from("copy"), WritesLost);
}

fn the_table_is_dropped(server: Server) {
    lose_writes(
        server,
        |_| (),
        |server, ()| drop(server.execute("DROP TABLE casflake_records")),
        UnknownSequence,
    );
}

#[test]
fn the_table_is_emptied_and_a_backfill_is_not_repeated() {
    for kind in [Kind::Postgres, Kind::MariaDb] {
        let Some(server) = server(kind) else { return };
        let (url, builder) = (server.url(), Generator::builder().namespace("old").worker(9));
        builder.clone().set_aside(&url).unwrap();
        builder.clone().backfill(&url).unwrap().id_at(START_MS).unwrap();
        let empty = |server: &mut Server, ()| {
            server.execute(if kind == Kind::Postgres {
                "TRUNCATE casflake_records"
            } else {
                "DELETE FROM casflake_records"
            });
            assert_fails(builder.backfill(&url), ErrorKind::Config, &["set_aside"]);
        };
        lose_writes(server, |_| (), empty, UnknownSequence);
    }
}

fn base_backup(server: &mut Server, options: &[&str]) {
    run(server.client("pg_basebackup").args(["-D", "copy", "-N", "-c", "fast"]).args(options), "")
        .unwrap();
}

#[test]
fn a_postgres_replica_is_promoted_while_it_lags() {
    let promote = |server: &mut Server, ()| {
        // The replica's source is now its own address, so it must not stream.
        server.options = vec!["--primary-conninfo=".into()];
        server.start_from("copy");
        assert_eq!(server.execute("SELECT pg_promote()"), "t");
    };
    server(Kind::Postgres).into_iter().for_each(|server| {
        lose_writes(server, |server| base_backup(server, &["-R"]), promote, WritesLost)
    });
}

/// A standby that starts without `standby.signal` is the same thing.
#[test]
fn a_postgres_base_backup_is_started() {
    let Some(mut server) = server(Kind::Postgres) else { return };
    let mut fleet = Fleet::start(&server.url());
    base_backup(&mut server, &[]);
    fleet.work();
    server.start_from("copy");
    fleet.survives_loss("a base backup", WritesLost);
    fleet.closed_is_stopped();
}

#[test]
fn a_postgres_database_is_replaced_from_a_template() {
    let Some(server) = server(Kind::Postgres) else { return };
    let alone = |statements: &str| {
        let others =
            "SELECT pg_terminate_backend(pid, 5000) FROM pg_stat_activity WHERE datname = 'app'";
        server.execute(&format!("ALTER DATABASE app ALLOW_CONNECTIONS false; {others}; {statements}; ALTER DATABASE app ALLOW_CONNECTIONS true;"));
    };
    server.execute("CREATE DATABASE app");
    let mut fleet = Fleet::start(&format!("{}/app", server.url().rsplit_once('/').unwrap().0));
    alone("CREATE DATABASE copy TEMPLATE app");
    fleet.work();
    alone("DROP DATABASE app; ALTER DATABASE copy RENAME TO app");
    fleet.survives_loss("a template", WritesLost);
    fleet.closed_is_stopped();
}

#[test]
fn mysql_that_does_not_sync_its_binlog_is_not_believed_after_a_crash() {
    for kind in [Kind::MariaDb, Kind::MySql] {
        let Some(mut server) = server(kind) else { return };
        server.options =
            ["--log-bin", "--sync-binlog=0", "--autocommit=0"].map(String::from).into();
        let mut restart = || {
            server.crash();
            std::thread::sleep(ms(1000));
            server.start();
            server.url()
        };
        let url = restart();
        Counter::builder().init(&url, "n").unwrap();
        for number in 1..=15 {
            assert_eq!(u64::from(Counter::open(&url, "n").unwrap().next_id().unwrap()), number);
            std::thread::sleep(ms(100));
        }
        assert_fails(Counter::open(restart(), "n"), WritesLost, &["restarted"]);
    }
}

/// The first server gets the second's data under its own identity, as after `CLONE INSTANCE`.
#[test]
fn mysql_fails_over_and_back() {
    let Some(mut server) = server(Kind::MySql) else { return };
    let mut fleet = Fleet::start(&server.url());
    server.stop();
    server.copy("data", "copy");
    server.start();
    fleet.work();
    server.options = vec!["--server-id=2".into()];
    server.start_from("copy");
    fleet.survives_loss("a MySQL failover", WritesLost);
    fleet.closed_is_stopped();
    server.stop();
    server.options.clear();
    server.start();
    fleet.sequences_are_stopped(WritesLost);
    fleet.closed_is_stopped();
}

fn it_restarts_from_an_old_snapshot(server: Server) {
    let restart = |server: &mut Server, _| {
        server.crash();
        server.options = vec!["--appendonly".into(), "no".into()];
        server.start();
    };
    lose_writes(server, |server| server.execute("SAVE"), restart, WritesLost);
}

pub fn follow(replica: &Server, primary: &Server) {
    primary.execute("CONFIG SET repl-diskless-sync-delay 0");
    replica.execute(&format!("REPLICAOF 127.0.0.1 {}", primary.port));
    eventually(|| {
        replica.execute("INFO replication").contains("master_link_status:up").then_some(())
    });
}

/// Nothing closes its connection, and its grant is too short to hide a renewal that fails.
fn a_generator_leaves_a_demoted_primary(first: Server) {
    let (second, address) = (server(first.kind).unwrap(), Proxy::to(first.port));
    follow(&second, &first);
    let url = first.kind.url(address.port);
    Generator::builder().init(&url).unwrap();
    let ids = Generator::builder().worker(3).open(&url).unwrap();
    let before = ids.next_id().unwrap();
    second.execute("REPLICAOF NO ONE");
    address.server_port.store(second.port, Relaxed);
    follow(&first, &second);
    std::thread::sleep(ms(2500));
    assert!(eventually(|| ids.next_id().ok()) > before);
}

fn it_fails_over_and_back(first: Server) {
    let (second, address) = (server(first.kind).unwrap(), Proxy::to(first.port));
    follow(&second, &first);
    let mut fleet = Fleet::start(&first.kind.url(address.port));
    second.execute("REPLICAOF NO ONE");
    fleet.work();
    address.server_port.store(second.port, Relaxed);
    follow(&first, &second);
    fleet.survives_loss("a Redis failover", WritesLost);
    fleet.closed_is_stopped();

    first.execute("REPLICAOF NO ONE\nCONFIG SET repl-backlog-ttl 1");
    eventually(|| {
        first.execute("INFO replication").contains("repl_backlog_active:0").then_some(())
    });
    address.server_port.store(first.port, Relaxed);
    second.execute("CLIENT KILL TYPE normal");
    fleet.sequences_are_stopped(WritesLost);
    fleet.closed_is_stopped();
}

#[test]
fn redis_is_flushed_evicts_or_restarts_empty() {
    let evict = "CONFIG SET maxmemory-policy allkeys-random\nCONFIG SET maxmemory 1\nDBSIZE\nCONFIG SET maxmemory 0";
    let lose = |commands: Option<&'static str>| {
        let forget = |server: &mut Server, ()| match commands {
            Some(commands) => drop(server.execute(commands)),
            None => {
                server.crash();
                server.remove("appendonlydir");
                server.start();
            }
        };
        server(Kind::Redis)
            .into_iter()
            .for_each(|server| lose_writes(server, |_| (), forget, UnknownSequence));
    };
    std::thread::scope(|scope| {
        for commands in [Some("FLUSHALL"), Some(evict), None] {
            std::thread::Builder::new()
                .name(format!("{commands:?}"))
                .spawn_scoped(scope, move || lose(commands))
                .unwrap();
        }
    });
}
