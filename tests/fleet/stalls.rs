//! Servers that are up but slow to answer, and applications whose own pool is no help.

use crate::{
    Kind, Server, server,
    support::{proxy::Proxy, *},
};
use casflake::{Counter, Generator};
use sqlx::{Connection, Executor};
use std::{sync::atomic::Ordering::Relaxed, time::Instant};

on_servers!([postgres: Postgres, mariadb: MariaDb] [a_locked_table_piles_up_no_connections]);
on_servers!([far_postgres: Postgres, far_redis: Redis] [a_store_600_ms_away_fails_no_call]);

/// Stalls the server under four generators and a counter with 40 callers, and counts its connections.
fn stall<T>(server: &Server, url: &str, start: impl FnOnce() -> T, end: impl FnOnce(T)) {
    let count = match server.kind {
        Kind::Postgres => {
            "SELECT count(*) FROM pg_stat_activity WHERE backend_type = 'client backend'"
        }
        _ => "SELECT count(*) FROM information_schema.processlist WHERE db = 'test'",
    };
    Generator::builder().init(url).unwrap();
    Counter::builder().init(url, "n").unwrap();
    let fleet = [0, 1, 2, 3].map(|worker| Generator::builder().worker(worker).open(url).unwrap());
    let counter = Counter::open(url, "n").unwrap();
    let (stalled, started, length) =
        (start(), Instant::now(), ms(if is_long() { 60_000 } else { 17_000 }));
    let mut most = 0;
    std::thread::scope(|scope| {
        for _ in 0..40 {
            scope.spawn(|| {
                while started.elapsed() < length {
                    counter.next_id().unwrap_err();
                }
            });
        }
        while started.elapsed() < length {
            most = most.max(server.execute(count).parse().unwrap());
            std::thread::sleep(ms(300));
        }
    });
    println!("{:?}: at most {most} connections", server.kind);
    // One for each generator and two for the counter, each with another that cancels its statement;
    // and the one that stalls and the one that counts.
    assert!((5..=(4 + 2) * 2 + 2).contains(&most), "{most}");
    assert!(fleet.iter().all(|ids| !ids.status().is_healthy()));
    end(stalled);
    fleet.iter().for_each(|ids| _ = eventually(|| ids.next_id().ok()));
    eventually(|| counter.next_id().ok());
}

fn a_locked_table_piles_up_no_connections(server: Server) {
    let (runtime, url) = (tokio::runtime::Runtime::new().unwrap(), server.url());
    let lock = async || {
        if server.kind == Kind::Postgres {
            let mut connection = sqlx::PgConnection::connect(&url).await.unwrap();
            connection.execute("BEGIN; LOCK TABLE casflake_records").await.unwrap();
            return Box::new(connection) as Box<dyn Send>;
        }
        let mut connection = sqlx::MySqlConnection::connect(&url).await.unwrap();
        connection.execute("LOCK TABLES casflake_records WRITE").await.unwrap();
        Box::new(connection)
    };
    stall(&server, &url, || runtime.block_on(lock()), drop);
}

#[test]
fn a_lost_standby_piles_up_no_connections_even_behind_pgbouncer() {
    let Some(server) = server(Kind::Postgres) else { return };
    let Some(bouncer) = crate::pgbouncer(&server, 90) else { return };
    let wait_for = |name| {
        server.execute(&format!(
            "ALTER SYSTEM SET synchronous_standby_names = '{name}'; SELECT pg_reload_conf();"
        ));
        std::thread::sleep(ms(1000));
    };
    stall(&server, &bouncer.url(), || wait_for("gone"), |()| wait_for(""));
}

fn a_store_600_ms_away_fails_no_call(server: Server) {
    let proxy = Proxy::to(server.port);
    proxy.delay_ms.store(600, Relaxed);
    Generator::builder().init(server.url()).unwrap();
    std::thread::scope(|scope| {
        for builder in [Generator::builder().worker_range(8..1024), Generator::builder().worker(1)]
        {
            scope.spawn(|| {
                let ids = builder.open(server.kind.url(proxy.port)).unwrap();
                for _ in 0..if is_long() { 600 } else { 80 } {
                    ids.next_id().unwrap();
                    std::thread::sleep(ms(100));
                }
                ids.close().unwrap();
            });
        }
    });
}

#[test]
fn nothing_depends_on_the_applications_pool_or_its_runtime() {
    let Some(server) = server(Kind::Postgres) else { return };
    Counter::builder().init(server.url(), "n").unwrap();
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
    let (ids, counter) = runtime.block_on(async {
        let pool = sqlx::postgres::PgPoolOptions::new()
            .max_connections(1)
            .connect(&server.url())
            .await
            .unwrap();
        let _busy = pool.begin().await.unwrap();
        let counter = Counter::open_async(&pool, "n").await.unwrap();
        assert_eq!(u64::from(counter.next_id_async().await.unwrap()), 1);
        (Generator::builder().worker(1).open_async(&pool).await.unwrap(), counter)
    });
    drop(runtime);
    std::thread::sleep(ms(2500));
    ids.next_id().unwrap();
    assert_eq!(u64::from(counter.next_id().unwrap()), 2);
    pollster::block_on(ids.close_async()).unwrap();
}
