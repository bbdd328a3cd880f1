//! Who makes casflake's table when it is missing, and when.

use crate::{Kind, Server, casflake, support::*};
use casflake::{Generator, Segments};

on_servers!([postgres: Postgres, mariadb: MariaDb] [a_restore_is_given_time_to_make_the_table a_dropped_table_is_remade_before_a_grant_ends looking_makes_no_table]);

fn has_table(server: &Server) -> bool {
    server.try_execute("SELECT 1 FROM casflake_records").is_ok()
}

/// A generator that has just renewed, and has several seconds in hand.
fn settled(server: &Server) -> Generator {
    Generator::builder().init(server.url()).unwrap();
    let ids =
        Generator::builder().worker_range(0..128).max_grant(ms(10_000)).open(server.url()).unwrap();
    eventually(|| ids.status().grant_left.filter(|&left| left > ms(9000)));
    ids
}

fn a_restore_is_given_time_to_make_the_table(server: Server) {
    let ids = settled(&server);
    let (dump, before) = (server.dump(), ids.next_id().unwrap());
    let after_the_drop: Vec<_> = dump.lines().filter(|line| !line.contains("DROP ")).collect();
    // The restore is slow at both points: before it makes the table, and before it fills it.
    let (pause, fill) = match server.kind {
        Kind::Postgres => ("SELECT pg_sleep(1);", "\nCOPY "),
        _ => ("DO SLEEP(1);", "\nLOCK TABLES "),
    };
    let slow = after_the_drop.join("\n").replace(fill, &format!("\n{pause}{fill}"));
    assert!(slow.contains(pause));

    server.execute("DROP TABLE casflake_records");
    eventually(|| (ids.status().trouble.is_some() || has_table(&server)).then_some(()));
    server.execute(&slow);
    eventually(|| ids.status().trouble.is_none().then_some(()));
    assert!(ids.next_id().unwrap() > before);
}

fn a_dropped_table_is_remade_before_a_grant_ends(server: Server) {
    let ids = settled(&server);
    let (worker, started) = (ids.status().worker, std::time::Instant::now());
    server.execute("DROP TABLE casflake_records");
    while started.elapsed() < ms(11_000) {
        ids.try_next_id().unwrap();
        std::thread::sleep(ms(10));
    }
    assert!(has_table(&server) && ids.status().worker == worker);
}

fn looking_makes_no_table(server: Server) {
    let url = &server.url();
    let status = Generator::builder().inspect(url).unwrap();
    assert!(status.era.is_none() && status.unix_ms.abs_diff(now_ms()) < 60_000);
    assert!(Generator::builder().workers(url).unwrap().is_empty());
    assert!(Segments::builder().list(url).unwrap().is_empty());
    for (line, code) in
        [(&["status"][..], 0), (&["workers"], 0), (&["decode", "--store", url, "1"], 2)]
    {
        assert_eq!(casflake(url).args(line).output().unwrap().status.code(), Some(code));
    }
    assert!(!has_table(&server));
}
