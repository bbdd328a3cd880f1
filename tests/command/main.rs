//! The `casflake` command, as a shell sees it.

#![cfg(feature = "cli")]

mod exports;
mod large;
mod reading;
mod shell;

use serde_json::json;
use shell::{A, B, Shell, json_lines};
use std::io::{BufRead, BufReader, Write};

#[test]
fn next_gives_ids_that_decode_and_pass_an_audit() {
    let shell = Shell::new();
    let ids = shell.ok("next --worker 103 -n 5000", "")
        + &shell.ok("CASFLAKE_WORKER=1 next --workers 103..=103", "");
    assert_eq!(shell.audit("", &ids).0, "5001 IDs, no duplicates");
    let last =
        json_lines(&shell.ok("decode --json", shell.ok("CASFLAKE_WORKER=103 next --json", "")))
            .remove(0);
    assert_eq!([&last["worker"], &last["datacenter"], &last["machine"]], [103, 3, 7]);
    assert!(last["id"].as_str().unwrap() > ids.lines().last().unwrap());
    assert!(shell.0.path().join(".local/state/casflake/ids.state").exists());
    assert_eq!(json_lines(&shell.ok("workers --json", ""))[0]["state"], "free");
}

#[test]
fn failures_explain_themselves_and_have_their_own_codes() {
    let shell = Shell::new();
    shell.fails("next", "", 2, &["--worker", "other hosts"]);
    shell.fails("next --worker 1024", "", 2, &["1023"]);
    shell.fails("CASFLAKE_WORKER=x next", "", 2, &["CASFLAKE_WORKER"]);
    shell.fails("next --worker 1 --store missing/ids", "", 2, &["missing/ids"]);
    shell.fails("next --worker 1 --store .", "", 4, &["directory"]);
    shell.fails("next --store redis+unix:///nowhere/redis.sock", "", 3, &["redis.sock"]);
    shell.fails("next --worker 1 --layout baidu", "", 4, &["2024-11-20"]);
    shell.fails("audit nothing.csv", "", 2, &["nothing.csv"]);
    shell.fails("decode -5", "", 2, &["not an ID"]);
    assert!(
        !shell.ok("CASFLAKE_STORE=redis://:hunter2@127.0.0.1 next --help", "").contains("hunter2")
    );
}

#[test]
fn a_closed_pipe_ends_it_quietly_and_a_live_pipe_is_answered_at_once() {
    let shell = Shell::new();
    for line in ["next --worker 1 -n 100000000000", "uuid -n 100000000000", "decode"] {
        let mut process = shell.command(line).spawn().unwrap();
        let mut input = process.stdin.take().unwrap();
        writeln!(input, "{A}").unwrap();
        assert!(BufReader::new(process.stdout.take().unwrap()).lines().next().is_some());
        while writeln!(input, "{A}").is_ok() {}
        let output = process.wait_with_output().unwrap();
        assert!(output.status.success() && output.stderr.is_empty(), "{output:?}");
    }
}

#[test]
fn decode_matches_the_published_vectors() {
    let shell = Shell::new();
    assert_eq!(
        json_lines(&shell.ok("decode --json --layout discord 175928847299117063 017F22E2-79B0-7CC3-98C4-DC0C0C07398F", "")),
        [
            json!({"id": "175928847299117063", "time": "2016-04-30T11:18:25.796Z", "unix_ms": 1462015105796_u64, "worker": 1, "process": 0, "sequence": 7}),
            json!({"id": "017f22e2-79b0-7cc3-98c4-dc0c0c07398f", "time": "2022-02-22T19:22:22.000Z", "unix_ms": 1645557742000_u64, "version": 7}),
        ]
    );
    assert_eq!(
        shell.ok("CASFLAKE_LAYOUT=twitter decode 1278735254782615552", ""),
        "1278735254782615552 2020-07-02T17:00:17.149Z worker=354 sequence=0 datacenter=11 machine=2\n"
    );
    assert_eq!(shell.ok("decode", shell.ok("uuid -n 3", "")).matches("version=7").count(), 3);
    assert!(shell.ok("decode", shell.ok("uuid --v4", "")).ends_with(" - version=4\n"));
}

#[test]
fn audit_reports_duplicates_across_files() {
    let shell = Shell::new();
    std::fs::write(shell.0.path().join("a.csv"), format!("id,n\n{A},1\n{B},2\n{A},3\n")).unwrap();
    let output = shell.pipe("audit --json a.csv -", A);
    let [duplicate, summary] = &json_lines(&output.out)[..] else { panic!("{}", output.out) };
    assert_eq!((output.code, summary), (1, &json!({"ids": 4, "duplicates": 1})));
    assert_eq!(
        [&duplicate["id"], &duplicate["count"], &duplicate["worker"]],
        [&json!(A), &json!(3), &json!(3)]
    );
    assert!(duplicate["time"].as_str().unwrap().starts_with("2025-06-29T"));
    assert_eq!(shell.pipe("audit", shell.ok("uuid --v4", "").repeat(2)).code, 1);
    assert_eq!(shell.audit("", "").0, "0 IDs, no duplicates");
}

#[test]
fn range_reads_dates_and_refuses_to_guess() {
    let shell = Shell::new();
    for to in [
        "2024-01-02",
        "2024/01/02",
        "20240102",
        "2024-01-02t00:00",
        "2024-01-02T01:00:00+01:00",
        "1704153600000",
    ] {
        assert_eq!(
            shell.ok(&format!("range 2024-01-01 {to}"), ""),
            format!("0\n{}\n", 86_400_000_u64 << 22)
        );
    }
    shell.fails("range 01/02/2024 now", "", 2, &["year first"]);
    shell.fails("range 1704153600 now", "", 2, &["seconds"]);
    shell.fails("range now 2024-01-02", "", 2, &["after its end"]);
    assert!(shell.ok("range 2024-01-01 now --sql mysql", "").starts_with("id >= 0 AND id < "));
}

#[test]
fn sequences_are_made_resumed_and_read() {
    let shell = Shell::new();
    shell.fails("next --store s --sequence n", "", 4, &["casflake init"]);
    assert!(shell.ok("init s --sequence n", "").contains("is ready"));
    assert!(shell.ok("init s --sequence n", "").contains("unchanged"));
    assert_eq!(shell.ok("next --store s --sequence n -n 3", ""), "1\n2\n3\n");
    shell.ok("init s --sequence n --above 99", "");
    assert_eq!(shell.ok("next --store s --sequence n", ""), "100\n");
    assert!(shell.ok("schema mariadb", "").contains("InnoDB"));
    assert!(shell.ok("completions zsh", "").contains("--worker"));
}

#[test]
fn decode_spells_times_as_jiff_does() {
    let mut random = fastrand::Rng::with_seed(3);
    let times: Vec<_> = (0..2000).map(|_| 1_750_000_000_000 + random.i64(0..200_000_000)).collect();
    let ids: String = times.iter().map(|unix_ms| format!("{}\n", unix_ms << 16 | 4321)).collect();
    let decoded = json_lines(&Shell::new().ok("decode --json --layout mastodon", ids));
    let spelled = |&unix_ms| format!("{:.3}", jiff::Timestamp::from_millisecond(unix_ms).unwrap());
    assert!(
        decoded.iter().map(|line| line["time"].as_str().unwrap()).eq(times.iter().map(spelled))
    );
}
