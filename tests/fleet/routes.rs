//! Stores with several servers: a list of hosts, Sentinel and Cluster.

use crate::{
    Kind, Server,
    events::Fleet,
    forgetting::follow,
    server,
    support::{
        servers::{free_port, run},
        *,
    },
};
use casflake::{
    ErrorKind, Generator,
    store::{IntoStore, conformance},
};

#[test]
fn postgres_finds_the_host_that_takes_writes() {
    let Some(mut primary) = server(Kind::Postgres) else { return };
    let mut standby = Server::blank(Kind::Postgres);
    let url = format!(
        "postgres://postgres@127.0.0.1:{},127.0.0.1:{},127.0.0.1:{}/postgres?target_session_attrs=",
        free_port(),
        standby.port,
        primary.port
    );
    assert_fails(
        Generator::builder().open(format!("{url}standby")),
        ErrorKind::Config,
        &["read-write"],
    );
    run(
        primary.client("pg_basebackup").args([
            "-D",
            &standby.path("data"),
            "-R",
            "-N",
            "-c",
            "fast",
        ]),
        "",
    )
    .unwrap();
    standby.start();
    let mut fleet = Fleet::start(&format!("{url}read-write"));
    primary.crash();
    assert_eq!(standby.execute("SELECT pg_promote()"), "t");
    fleet.survives_loss("a promotion among several hosts", ErrorKind::WritesLost);
    fleet.resumes();
}

fn sentinel_of(primary: &Server) -> Server {
    let mut sentinel = Server::blank(Kind::Redis);
    let settings = format!(
        "bind 127.0.0.1\nport {}\nsentinel monitor ids 127.0.0.1 {} 1\n",
        sentinel.port, primary.port
    );
    run(sentinel.command("tee").arg("sentinel.conf"), &settings).unwrap();
    sentinel.spawn(sentinel.command("redis-server").args(["sentinel.conf", "--sentinel"]));
    let named = || sentinel.try_execute("SENTINEL GET-MASTER-ADDR-BY-NAME ids").unwrap_or_default();
    eventually(|| named().ends_with(&primary.port.to_string()).then_some(()));
    sentinel
}

#[test]
fn a_sentinel_that_is_cut_off_with_the_old_primary_is_outvoted() {
    let (Some(old), Some(new)) = (server(Kind::Redis), server(Kind::Redis)) else { return };
    let mut sentinels = [(); 3].map(|()| sentinel_of(&old));
    let hosts = sentinels.each_ref().map(|sentinel| format!("127.0.0.1:{}", sentinel.port));
    let url = format!("redis+sentinel://{}/ids", hosts.join(","));
    let identity = |url: &str| url.into_store().unwrap().read(&[]).unwrap().identity;
    let held = (&url).into_store().unwrap();
    assert_eq!(held.read(&[]).unwrap().identity, identity(&old.url()));

    for sentinel in &sentinels[1..] {
        sentinel.execute(&format!(
            "SENTINEL REMOVE ids\nSENTINEL MONITOR ids 127.0.0.1 {} 1",
            new.port
        ));
    }
    assert_eq!(held.read(&[]).unwrap().identity, identity(&new.url()));
    assert_eq!(identity(&url), identity(&new.url()));

    // One that answers is enough.
    sentinels[..2].iter_mut().for_each(Server::crash);
    assert_eq!(held.read(&[]).unwrap().identity, identity(&new.url()));
}

#[test]
fn sentinel_fails_over_while_the_old_primary_still_takes_writes() {
    let (Some(primary), Some(replica)) = (server(Kind::Redis), server(Kind::Redis)) else { return };
    follow(&replica, &primary);
    let sentinel = sentinel_of(&primary);
    let named = || sentinel.try_execute("SENTINEL GET-MASTER-ADDR-BY-NAME ids").unwrap_or_default();

    let url = format!("redis+sentinel://127.0.0.1:{},127.0.0.1:{}", free_port(), sentinel.port);
    let error = assert_fails(
        Generator::builder().open(format!("{url}/other")),
        ErrorKind::StoreUnavailable,
        &["no primary"],
    );
    assert_eq!(error.retry_after(), None);
    let mut fleet = Fleet::start(&format!("{url}/ids/2"));
    let held = format!("{url}/ids/2").into_store().unwrap();
    let identity = || held.read(&[]).ok().map(|snapshot| snapshot.identity);
    let before = identity();
    eventually(|| (sentinel.execute("SENTINEL FAILOVER ids") == "OK").then_some(()));
    eventually(|| named().ends_with(&replica.port.to_string()).then_some(()));
    assert_ne!(identity(), before, "the old primary's answer was believed");
    fleet.survives_loss("a Sentinel failover", ErrorKind::WritesLost);
    fleet.resumes();
}

#[test]
fn a_cluster_redirects_and_fails_over() {
    let mut nodes = Vec::new();
    for _ in 0..6 {
        let Some(mut node) = server(Kind::Valkey) else { return };
        node.crash();
        let options = format!(
            "--cluster-enabled yes --cluster-node-timeout 2000 --repl-diskless-sync-delay 0 --cluster-port {}",
            free_port()
        );
        node.options = options.split(' ').map(String::from).collect();
        node.start();
        nodes.push(node);
    }
    let addresses: Vec<_> = nodes.iter().map(|node| format!("127.0.0.1:{}", node.port)).collect();
    let mut create = nodes[0].command("valkey-cli");
    run(
        create.args(["--cluster", "create"]).args(addresses).args([
            "--cluster-replicas",
            "1",
            "--cluster-yes",
        ]),
        "",
    )
    .unwrap();
    let is_ready = |node: &Server| {
        node.execute("CLUSTER INFO").contains("cluster_state:ok")
            && node.execute("CLUSTER SLOTS").matches("127.0.0.1").count() == 6
    };
    eventually(|| nodes.iter().all(is_ready).then_some(()));
    nodes.iter().for_each(|node| conformance::check(&*node.url().into_store().unwrap()).unwrap());

    // The only address that the fleet is given is the one that dies.
    let owner = nodes.iter().position(|node| node.execute("EXISTS casflake") == "1").unwrap();
    let url = nodes[owner].url();
    let store = (&url).into_store().unwrap();
    let before = store.read(&[]).unwrap().identity;
    let mut fleet = Fleet::start(&url);
    drop(nodes.remove(owner));
    assert_ne!(eventually(|| store.read(&[]).ok()).identity, before);
    fleet.url = nodes[0].url();
    fleet.survives_loss("a Cluster failover", ErrorKind::WritesLost);
    fleet.resumes();
}
