//! The command's reader never panics, makes up no ID, and finds the same IDs however its input arrives.

#![no_main]
#![allow(dead_code)]

#[path = "../../src/bin/casflake/failure.rs"]
mod failure;
#[path = "../../src/bin/casflake/input/mod.rs"]
mod input;

use input::{Found, Input, Options};
use std::io::Read;

fn warn(_: impl std::fmt::Display) {}

fn found(source: impl Read + Send, options: &Options) -> Option<Vec<Found>> {
    let mut all = Vec::new();
    let mut keep = |more: &[Found]| {
        all.extend(more);
        Ok(())
    };
    input::read(source, "input", options, &mut keep).ok().map(|_| all)
}

libfuzzer_sys::fuzz_target!(|case: (u8, u8, &[u8])| {
    let (choice, cut, bytes) = (usize::from(case.0), usize::from(case.1), case.2);
    let inputs = [None, Some(Input::List), Some(Input::Table), Some(Input::Json), Some(Input::Log)];
    let field = [None, Some("id"), Some("2"), Some("*")][choice / 2 % 4];
    let options = Options { input: inputs[choice / 8 % 5], field, is_audit: choice % 2 == 0 };
    let Some(whole) = found(bytes, &options) else { return };

    // A spreadsheet's quotes may stand inside a cell. Colours and UTF-16 put more between digits.
    let text = String::from_utf8_lossy(bytes).replace('"', "").to_uppercase();
    let text = text.replace('O', "0").replace(['I', 'L'], "1");
    for found in whole.iter().filter(|_| !bytes.contains(&0x1b) && !bytes.contains(&0xff)) {
        if let Found::Id(id) = found {
            let negated = id.to_u64().wrapping_neg().to_string();
            let forms = [&*id.to_string(), &id.to_base32(), &negated];
            let is_written = forms.iter().any(|form| text.contains(form));
            assert!(is_written, "{id} is not in the input");
        }
    }

    // Which field is likeliest may depend on how much has come, but not what a named one holds.
    let (start, rest) = bytes.split_at(cut.min(bytes.len()));
    if matches!(options.input, Some(Input::Json | Input::Log))
        && field == Some("id")
        && let Some(parted) = found(start.chain(rest), &options)
    {
        assert_eq!(parted, whole);
    }
});
