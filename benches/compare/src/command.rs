//! The command: `audit` beside DuckDB, and each subcommand beside `seq` printing as many numbers.

use crate::{
    exports::{self, Export},
    memory::memory_kb,
    report::{Page, duration, figure, interleaved},
};
use std::{
    path::Path,
    process::{Command, Stdio},
    time::{Duration, Instant},
};

const ROUNDS: usize = 5;
const ROWS: u64 = 4_000_000;
const SEQ: &str = "seq 1000000000000000000 1000000000003999999";

struct Shell<'a> {
    folder: &'a Path,
    program: &'a str,
    duckdb: &'a str,
}

impl Shell<'_> {
    fn command(&self, line: &str) -> Command {
        let mut shell = Command::new("sh");
        shell.args(["-c", &format!("exec {line}")]).current_dir(self.folder);
        shell.envs([("casflake", self.program), ("duckdb", self.duckdb)]);
        shell.env("CASFLAKE_LAYOUT", "time:41,sequence:22@2010-01-01").stderr(Stdio::null());
        shell
    }

    fn time(&self, line: &str) -> f64 {
        let started = Instant::now();
        assert!(self.command(line).stdout(Stdio::null()).status().unwrap().success(), "{line}");
        started.elapsed().as_nanos() as f64
    }

    /// Times a search for duplicates, which must find the one that every export has.
    fn time_search(&self, line: &str) -> f64 {
        let started = Instant::now();
        let found = String::from_utf8(self.command(line).output().unwrap().stdout).unwrap();
        let elapsed = started.elapsed();
        let ids: Vec<_> = found.lines().filter(|line| !line.contains("IDs")).collect();
        assert!(
            matches!(ids[..], [id] if id.contains(&exports::FIRST.to_string())),
            "{line}: {found}"
        );
        elapsed.as_nanos() as f64
    }

    fn peak_bytes(&self, line: &str) -> f64 {
        let mut process = self.command(line).stdout(Stdio::null()).spawn().unwrap();
        let mut peak_kb = 0;
        while let Some(kb) = memory_kb(process.id(), "VmHWM") {
            peak_kb = kb;
            std::thread::sleep(Duration::from_millis(1));
        }
        process.wait().unwrap();
        peak_kb as f64 * 1024.0
    }
}

fn audit(export: &Export, options: &str) -> String {
    format!("\"$casflake\" audit {options} {}", export.file)
}

fn beside_duckdb(shell: &Shell, export: &Export, table: &str) -> Vec<String> {
    export.write(shell.folder, ROWS);
    let query = format!("SELECT {0} FROM {table} GROUP BY {0} HAVING count(*) > 1", export.field);
    let [named, unnamed, duckdb] = interleaved(
        ROUNDS,
        [
            &mut || shell.time_search(&audit(export, &format!("--field {}", export.field))),
            &mut || shell.time_search(&audit(export, "")),
            &mut || shell.time_search(&format!("\"$duckdb\" -noheader -list -c \"{query}\"")),
        ],
    );
    let ours = [named, unnamed].map(|ns| format!("{} ({})", figure(duckdb / ns), duration(ns)));
    [export.title.into(), duration(duckdb)].into_iter().chain(ours).collect()
}

fn growth(shell: &Shell, export: &Export) -> Vec<String> {
    let [small, large] = [ROWS, 10 * ROWS].map(|rows| {
        export.write(shell.folder, rows);
        let [ns] = interleaved(3, [&mut || shell.time_search(&audit(export, ""))]);
        (ns, shell.peak_bytes(&audit(export, "")) / rows as f64)
    });
    std::fs::remove_file(shell.folder.join(export.file)).unwrap();
    let cells = [duration(small.0), duration(large.0), figure(large.0 / small.0), figure(large.1)];
    [export.title.into()].into_iter().chain(cells).collect()
}

pub fn run(program: &str, duckdb: &str) {
    let folder = tempfile::tempdir().unwrap();
    let shell = Shell { folder: folder.path(), program, duckdb };
    let mut page = Page::new("command", "The command");
    let searches =
        exports::ALL.iter().filter_map(|export| Some(beside_duckdb(&shell, export, export.table?)));
    page.table(
        "`audit` of 4 million IDs: how many times as fast as DuckDB",
        &["Input", "DuckDB", "With `--field`", "Without"],
        searches,
    );

    exports::LOG.write(shell.folder, ROWS);
    shell.time("\"$casflake\" next --store $PWD/state -n 4000000 > ids");
    shell.time("\"$casflake\" init state --sequence orders");
    let beside_seq = |arguments: &str| {
        let line = format!("\"$casflake\" {arguments}");
        let time = if arguments.starts_with("audit") { Shell::time_search } else { Shell::time };
        let [ours, seq] =
            interleaved(ROUNDS, [&mut || time(&shell, &line), &mut || shell.time(SEQ)]);
        vec![format!("`{arguments}`"), duration(ours), figure(ours / seq)]
    };
    let large = [
        "next --store $PWD/state -n 4000000",
        "next --store $PWD/state --sequence orders -n 4000000",
        "uuid -n 4000000",
        "uuid --v4 -n 4000000",
        "decode < ids",
        "decode --json < ids",
        "decode < list",
        "decode < wide.jsonl",
        "decode < log",
        "audit log",
        "audit --field order log",
    ];
    page.table(
        "4 million IDs, beside `seq`",
        &["`casflake`", "Time", "Times `seq`'s"],
        large.map(beside_seq),
    );

    shell.time("head -n 10 wide.csv > short.csv");
    let alone = |arguments: &str| {
        let [ns] = interleaved(ROUNDS, [&mut || shell.time(&format!("\"$casflake\" {arguments}"))]);
        vec![format!("`{arguments}`"), duration(ns)]
    };
    let small = [
        "--version",
        "next --store $PWD/state",
        "next --store state",
        "next --store $PWD/state --sequence orders",
        "uuid",
        "decode 1000000000000000000",
        "audit short.csv",
        "range 2026-01-01 2026-02-01",
        "init state --sequence orders",
        "status state",
        "workers state",
        "resume state --sequence orders --margin 1",
        "schema postgres",
        "completions bash",
    ];
    page.table("One call, with its process's start", &["`casflake`", "Time"], small.map(alone));

    let grown = ["list", "narrow.csv", "narrow.jsonl", "log"];
    page.table(
        "`audit` as the input grows",
        &["Input", "4 million", "40 million", "Ratio", "Peak bytes for each of 40 million"],
        exports::ALL
            .iter()
            .filter(|export| grown.contains(&export.file))
            .map(|export| growth(&shell, export)),
    );
    page.save();
}
