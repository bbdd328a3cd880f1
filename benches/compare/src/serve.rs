//! `casflake serve` under wrk, beside an axum handler that returns a constant.

use crate::{
    memory::memory_kb,
    report::{Page, duration, figure, interleaved, median},
};
use std::{
    io::{BufRead, BufReader},
    net::TcpStream,
    process::{Command, Stdio},
    time::{Duration, Instant},
};

const ROUNDS: usize = 5;
const ROUTES: [&str; 11] = [
    "/v1/sequences/orders",
    "/v1/sequences/orders?count=1000",
    "/v1/uuids",
    "/v1/uuids?count=1000",
    "/v1/decode/397514217881600123",
    "/api/snowflake/get/orders",
    "/api/segment/get/orders",
    "/tinyid/id/nextId?bizType=orders",
    "/health",
    "/metrics",
    "/openapi.json",
];
const IDLE_CONNECTIONS: usize = 5000;

/// Requests a second, and the 99th percentile in nanoseconds.
fn wrk(url: &str, seconds: u64) -> [f64; 2] {
    let output = Command::new("wrk")
        .args(["-t1", "-c32", "--latency", &format!("-d{seconds}s"), url])
        .output()
        .unwrap();
    let text = String::from_utf8(output.stdout).unwrap();
    assert!(!text.contains("Non-2xx") && !text.contains("Socket errors"), "{text}");
    let after = |label: &str| {
        text.split_once(label).and_then(|(_, rest)| rest.split_whitespace().next()).unwrap()
    };
    let (number, unit) = after(" 99% ").split_at(after(" 99% ").find(char::is_alphabetic).unwrap());
    let unit_ns =
        [("us", 1e3), ("ms", 1e6), ("s", 1e9)].into_iter().find(|known| known.0 == unit).unwrap().1;
    [after("Requests/sec:").parse().unwrap(), number.parse::<f64>().unwrap() * unit_ns]
}

/// With `soak_minutes`, it only watches the server's memory for that long, and saves nothing.
pub fn run(program: &str, soak_minutes: Option<u64>) {
    let folder = tempfile::tempdir().unwrap();
    let store = folder.path().join("ids.state");
    casflake::Segments::builder().init(&store, "orders").unwrap();
    let mut command = Command::new(program);
    command.args(["serve", "--worker", "1", "--listen", "127.0.0.1:0", "--store"]).arg(store);
    let mut server = command.stdout(Stdio::piped()).spawn().unwrap();
    let greeting = BufReader::new(server.stdout.take().unwrap()).lines().next().unwrap().unwrap();
    let (address, pid) = (greeting.rsplit('/').next().unwrap(), server.id());
    let resident_mb = || figure(memory_kb(pid, "VmRSS").unwrap() as f64 / 1000.0);
    let connect_idle =
        || (0..IDLE_CONNECTIONS).map(|_| TcpStream::connect(address).unwrap()).collect::<Vec<_>>();
    let one = format!("http://{address}/v1/ids");
    rlimit::increase_nofile_limit(2 * IDLE_CONNECTIONS as u64).unwrap();

    if let Some(minutes) = soak_minutes {
        let started = Instant::now();
        while started.elapsed() < Duration::from_secs(60 * minutes) {
            let _idle = connect_idle();
            let [rate, _] = wrk(&one, 60);
            println!(
                "{} s: {} MB, at {rate:.0} requests a second",
                started.elapsed().as_secs(),
                resident_mb()
            );
        }
    } else {
        let runtime = tokio::runtime::Runtime::new().unwrap();
        let listener = runtime.block_on(tokio::net::TcpListener::bind("127.0.0.1:0")).unwrap();
        let constant = format!("http://{}/v1/ids", listener.local_addr().unwrap());
        let routes = axum::Router::new()
            .route("/v1/ids", axum::routing::get(async || r#"{"ids":["397514217881600123"]}"#));
        runtime.spawn(axum::serve(listener, routes).into_future());

        let rounds: Vec<_> = (0..ROUNDS).map(|_| [wrk(&one, 2), wrk(&constant, 2)]).collect();
        let row = |name: &str, index: usize, show: fn(f64) -> String| {
            let of =
                |pick: &dyn Fn(&[[f64; 2]; 2]) -> f64| median(rounds.iter().map(pick).collect());
            vec![
                name.into(),
                show(of(&|round| round[0][index])),
                show(of(&|round| round[1][index])),
                figure(of(&|round| round[0][index] / round[1][index])),
            ]
        };
        let mut page = Page::new("serve", "The server");
        page.table(
            "One ID a request, on 32 connections",
            &["", "`casflake serve`", "A constant", "Ratio"],
            [row("Requests a second", 0, figure), row("p99", 1, duration)],
        );
        let route = |path: &str| {
            let url = format!("http://{address}{path}");
            let [ours, constant] =
                interleaved(3, [&mut || wrk(&url, 1)[0], &mut || wrk(&constant, 1)[0]]);
            vec![format!("`{path}`"), figure(ours), figure(ours / constant)]
        };
        page.table(
            "Each other route",
            &["Route", "Requests a second", "Of the constant's"],
            ROUTES.map(route),
        );
        let ids_per_second = wrk(&format!("{one}?count=1000"), 5)[0] * 1000.0;
        let (before, _idle) = (resident_mb(), connect_idle());
        wrk(&one, 2);
        let rows = [
            [
                "Million IDs a second in batches of 1,000, of the layout's 4.1",
                &figure(ids_per_second / 1e6),
            ]
            .map(String::from)
            .into(),
            ["MB resident", &before].map(String::from).into(),
            ["MB resident with 5,000 idle connections", &resident_mb()].map(String::from).into(),
        ];
        page.table("Batches and memory", &["", "`casflake serve`"], rows);
        page.save();
    }
    server.kill().unwrap();
    server.wait().unwrap();
}
