//! Runs the command in a folder of its own.

use serde_json::Value;
use std::{
    io::Write,
    process::{Command, Stdio},
};

pub const A: &str = "197568495616012345";
pub const B: &str = "197568495616067891";
/// An ID of something else, such as a buyer.
pub const K: &str = "197568495616000001";

/// Writes out each `@A`, `@B` and `@K`.
pub fn with_ids(text: &str) -> String {
    text.replace("@A", A).replace("@B", B).replace("@K", K)
}

pub struct Shell(pub tempfile::TempDir);

pub struct Output {
    pub code: i32,
    pub out: String,
    pub err: String,
}

impl Shell {
    pub fn new() -> Shell {
        Shell(tempfile::tempdir().unwrap())
    }

    /// Words such as `NAME=value` at the start of the line are variables.
    pub fn command(&self, line: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_casflake"));
        let variables: Vec<_> = line.split(' ').map_while(|word| word.split_once('=')).collect();
        command
            .args(line.split(' ').skip(variables.len()))
            .env_clear()
            .envs(variables)
            .env("HOME", self.0.path());
        command
            .current_dir(self.0.path())
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped());
        command
    }

    pub fn pipe(&self, line: &str, input: impl AsRef<[u8]>) -> Output {
        let mut process = self.command(line).spawn().unwrap();
        let (mut stdin, input) = (process.stdin.take().unwrap(), input.as_ref());
        let output = std::thread::scope(|scope| {
            scope.spawn(move || stdin.write_all(input));
            process.wait_with_output().unwrap()
        });
        let text = |bytes| String::from_utf8(bytes).unwrap();
        Output {
            code: output.status.code().unwrap(),
            out: text(output.stdout),
            err: text(output.stderr),
        }
    }

    #[track_caller]
    pub fn ok(&self, line: &str, input: impl AsRef<[u8]>) -> String {
        let output = self.pipe(line, &input);
        let start = String::from_utf8_lossy(&input.as_ref()[..input.as_ref().len().min(300)]);
        assert_eq!((output.code, output.err.as_str()), (0, ""), "{start:?}");
        output.out
    }

    /// Returns the audit's last line, and what it says that it read.
    #[track_caller]
    pub fn audit(&self, options: &str, input: impl AsRef<[u8]>) -> (String, String) {
        let output = self.pipe(format!("audit {options}").trim_end(), input);
        let verdict = output.out.lines().last().unwrap_or(&output.err);
        let code = ["no duplicates", "duplicated"].iter().position(|end| verdict.ends_with(end));
        assert_eq!(output.code, code.map_or(2, |code| code as i32), "{verdict}");
        (verdict.into(), output.err.replace("casflake: standard input: ", ""))
    }

    #[track_caller]
    pub fn fails(&self, line: &str, input: &str, code: i32, words: &[&str]) {
        let output = self.pipe(line, input);
        assert!(
            output.code == code && words.iter().all(|word| output.err.contains(word)),
            "{input:?}: {} {}",
            output.code,
            output.err
        );
    }
}

pub fn json_lines(text: &str) -> Vec<Value> {
    text.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}
