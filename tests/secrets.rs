//! A password reaches no message, wherever it is put.

#![cfg(feature = "cli")]

use casflake::{ErrorKind, store::IntoStore};
use std::process::Command;

const SECRETS: [&str; 8] = [
    "postgres://runtime:hunter2@db/app",
    "postgres://time:41,hunter2@db/app",
    "postgres://me@corp:hunter2@db/app",
    "runtime:hunter2@db/app",
    "redis+unix:///r.sock?pass=hunter2",
    "server=db;Pwd=hunter2",
    "server=db;pass=hunter2",
    "dbname=app password=hunter2",
];

fn complaint(arguments: &[&str]) -> String {
    let output =
        Command::new(env!("CARGO_BIN_EXE_casflake")).env_clear().args(arguments).output().unwrap();
    assert_eq!(output.status.code(), Some(2), "{arguments:?}");
    String::from_utf8(output.stderr).unwrap()
}

#[test]
fn the_command_repeats_no_argument_that_may_hold_a_password() {
    for secret in SECRETS {
        for before in [
            &["next"][..],
            &["next", "-n"],
            &["next", "-l"],
            &["audit"],
            &["decode"],
            &["range", "now"],
            &[],
        ] {
            let complaint = complaint(&[before, &[secret]].concat());
            assert!(!complaint.contains("hunter2"), "{complaint}");
        }
    }
}

#[test]
fn a_url_that_is_parsed_as_a_layout_is_not_quoted() {
    for secret in SECRETS {
        let error = secret.parse::<casflake::Layout>().unwrap_err();
        assert!(!error.to_string().contains("hunter2"), "{error}");
    }
    let error = "postgres://me:p@hunter2@db/app".parse::<casflake::Layout>().unwrap_err();
    assert!(!error.to_string().contains("hunter2"), "{error}");
}

#[test]
fn a_layout_is_not_taken_for_a_login() {
    let layout = "time:41,worker:10,sequence:12@2024-01-01";
    assert!(complaint(&["next", layout]).contains(layout));
}

#[test]
fn settings_with_a_password_are_not_taken_for_a_path() {
    for secret in SECRETS.into_iter().filter(|secret| !secret.contains("://")) {
        let error = secret.into_store().err().expect(secret);
        assert!(error.kind() == ErrorKind::Config && !error.to_string().contains("hunter2"));
    }
    let folder = tempfile::tempdir().unwrap();
    let inner = folder.path().join("pass=2");
    std::fs::create_dir(&inner).unwrap();
    assert!(inner.join("ids.state").into_store().is_ok());
}
