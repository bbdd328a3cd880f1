//! The network stores, on real servers. `CASFLAKE_LONG=1` runs these at full size.

#![cfg(all(unix, feature = "cli"))]

#[path = "../support/mod.rs"]
mod support;

use support::servers::{Kind, Server, find};

/// A new server, or `None` after a notice of the skip.
fn server(kind: Kind) -> Option<Server> {
    Server::new(kind).or_else(|| {
        support::skip(kind.program());
        None
    })
}

/// PgBouncer in transaction mode, in front of this server.
fn pgbouncer(server: &Server, pool_size: u32) -> Option<Server> {
    if find("pgbouncer").is_none() {
        support::skip("pgbouncer");
        return None;
    }
    let mut bouncer = Server::blank(Kind::Postgres);
    let settings = format!(
        "[databases]\npostgres = host=127.0.0.1 port={} user=postgres\n[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {}\n\
         unix_socket_dir =\nauth_type = any\npool_mode = transaction\ndefault_pool_size = {pool_size}\nserver_round_robin = 1\n",
        server.port, bouncer.port
    );
    std::fs::write(bouncer.path("pgbouncer.ini"), settings).unwrap();
    bouncer.spawn(bouncer.command("pgbouncer").arg("pgbouncer.ini"));
    support::eventually(|| bouncer.try_execute("SELECT 1").ok());
    Some(bouncer)
}

/// The command, on this store.
fn casflake(store: &str) -> std::process::Command {
    let mut command = std::process::Command::new(env!("CARGO_BIN_EXE_casflake"));
    command.env("CASFLAKE_STORE", store);
    command
}

/// Makes a test of each function for each of these servers.
macro_rules! on_servers {
    ([$($module:ident: $kind:ident),+] $tests:tt) => {$(
        mod $module {
            on_servers!($kind $tests);
        }
    )+};
    ($kind:ident [$($test:ident)+]) => {$(
        #[test]
        fn $test() {
            $crate::server($crate::Kind::$kind).into_iter().for_each(super::$test);
        }
    )+};
}

mod access;
mod clocks;
mod events;
mod forgetting;
mod harmless;
mod outages;
mod restores;
mod routes;
mod runbook;
mod serve;
mod service;
mod stalls;
mod stress;
mod tables;
mod upgrade;
mod usage;
