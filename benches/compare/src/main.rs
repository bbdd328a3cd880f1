//! Measures casflake beside its peers, and writes the pages under `docs/results`. See `scripts/bench`.

mod command;
mod contenders;
mod counters;
mod exports;
mod measure;
#[path = "../../../tests/support/memory.rs"]
mod memory;
#[path = "../../mutex/mod.rs"]
mod mutex;
mod peers;
mod report;
mod requests;
mod schemes;
mod serve;
#[allow(dead_code)]
#[path = "../../../tests/support/servers.rs"]
mod servers;
mod stores;
mod text;

fn main() {
    let arguments: Vec<_> = std::env::args().skip(1).collect();
    match arguments.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        ["peers"] => peers::run(),
        ["quick", ref names @ ..] => peers::quick(names),
        ["requests"] => requests::run(None),
        ["requests", gaps] => requests::run(gaps.parse().ok()),
        ["counters"] => counters::run(),
        ["text"] => text::run(),
        ["command", program, duckdb] => command::run(program, duckdb),
        ["serve", program] => serve::run(program, None),
        ["serve", program, minutes] => serve::run(program, minutes.parse().ok()),
        ["stores"] => stores::run(),
        ["schemes"] => schemes::run(),
        _ => eprintln!(
            "usage: casflake-compare peers | quick NAME... | requests [GAPS] | counters | text | command PROGRAM DUCKDB | serve PROGRAM [MINUTES] | stores | schemes"
        ),
    }
}
