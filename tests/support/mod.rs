//! What the test programs share. Each uses a part of it.

#![allow(dead_code)]

pub mod child;
pub mod memory;
pub mod proxy;
pub mod servers;
pub mod serving;

use casflake::{Error, ErrorKind, Result};
use std::{
    fmt::Debug,
    io::Write,
    path::PathBuf,
    time::{Duration, Instant, SystemTime},
};

pub const HOUR: Duration = Duration::from_secs(3600);
/// Where manual clocks start.
pub const START_MS: u64 = 1_750_000_000_000;

pub fn ms(millis: u64) -> Duration {
    Duration::from_millis(millis)
}

pub fn now_ms() -> u64 {
    SystemTime::UNIX_EPOCH.elapsed().unwrap().as_millis() as u64
}

/// A folder that lasts as long as the first value, and the path of a state file in it.
pub fn state_file() -> (tempfile::TempDir, PathBuf) {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("ids.state");
    (folder, path)
}

/// Whether to run the tests at the full size that the docs report.
pub fn is_long() -> bool {
    std::env::var_os("CASFLAKE_LONG").is_some()
}

/// Says that a test is skipped, past the harness's capture. The test script allows no skip.
pub fn skip(missing: &str) {
    assert!(std::env::var_os("CASFLAKE_NO_SKIP").is_none(), "{missing} is not installed");
    let test = std::thread::current().name().unwrap_or("a test").to_owned();
    let _ = writeln!(
        std::io::stderr(),
        "SKIPPED {test}: {missing} is not installed; scripts/test installs it"
    );
}

#[track_caller]
pub fn assert_fails<T: Debug>(result: Result<T>, kind: ErrorKind, words: &[&str]) -> Error {
    let error = result.unwrap_err();
    assert_eq!(error.kind(), kind, "{error}");
    assert!(
        words.iter().all(|word| error.to_string().contains(word)),
        "{words:?} are not all in: {error}"
    );
    error
}

#[track_caller]
pub fn assert_unique<T: Ord + Debug>(mut all: Vec<T>) {
    assert!(all.len() > 1);
    all.sort_unstable();
    assert_eq!(all.windows(2).find(|pair| pair[0] == pair[1]), None, "a duplicate");
}

#[track_caller]
pub fn assert_increasing<T: Ord + Debug>(all: &[T]) {
    assert!(all.len() > 1);
    assert_eq!(all.windows(2).find(|pair| pair[0] >= pair[1]), None, "out of order");
}

/// Polls until there is an answer. The deadline only catches a hang.
#[track_caller]
pub fn eventually<T>(mut poll: impl FnMut() -> Option<T>) -> T {
    let started = Instant::now();
    loop {
        if let Some(answer) = poll() {
            return answer;
        }
        assert!(started.elapsed() < Duration::from_secs(90), "it never happened");
        std::thread::sleep(ms(5));
    }
}

/// Runs `work` on this many threads, checks that each one's items increase, and returns them all.
pub fn on_threads<T: Ord + Debug + Send>(
    threads: usize,
    work: impl Fn(usize) -> Vec<T> + Sync,
) -> Vec<T> {
    std::thread::scope(|scope| {
        let work = &work;
        let running: Vec<_> =
            (0..threads).map(|thread| scope.spawn(move || work(thread))).collect();
        running
            .into_iter()
            .map(|thread| thread.join().unwrap())
            .inspect(|items| assert_increasing(items))
            .flatten()
            .collect()
    })
}
