//! Inputs of many blocks, which `audit` reads on all cores, and inputs past the limits.

use crate::shell::{A, K, Shell};
use std::process::Command;

const ROWS: u64 = 100_000;

/// Rows in which `@` is an ID and `~` is filling of any length. The last row repeats the first ID.
fn rows(shape: &str) -> String {
    let (first, mut random) = (A.parse::<u64>().unwrap(), fastrand::Rng::with_seed(7));
    let row = |index: u64| {
        let id = first + index % (ROWS - 1);
        shape.replace('@', &id.to_string()).replace('~', &"x".repeat(random.usize(..40)))
    };
    (0..ROWS).map(row).collect()
}

#[test]
fn no_id_is_lost_or_made_up_where_the_text_is_cut() {
    let shell = Shell::new();
    let expected = shell.ok("decode", rows("@\n"));
    for (top, shape, end) in [
        ("", "@\r", ""),
        ("[", "\"@\",", "null]"),
        ("", "~ order=@ ~\r\n", ""),
        ("n,id,note\r\n", "1,@,\"~\r\n~ 197568495616000001\r\n\"\"~\r\n\"\r\n", ""),
        ("", "{\"a\":[\"~\",1.5,true],\"id\":@}\n", ""),
        ("{\"rows\":[", "{\"a\":\"~\\\"\",\"id\":@},", "{}]}"),
        (
            "[\n",
            "{\n\"by\":\n{\n\"id\": 197568495616000001\n},\n\"id\": @,\n\"a\": \"~\"\n},\n",
            "{}]",
        ),
    ] {
        let input = format!("{top}{}{end}", rows(shape));
        assert_eq!(shell.audit("", &input).0, format!("{ROWS} IDs, 1 duplicated"), "{shape}");
        assert!(shell.ok("decode", &input) == expected, "{shape}");
    }
}

#[test]
fn what_turns_up_late_is_named_with_its_line() {
    let (shell, last) = (Shell::new(), format!("line {}:", ROWS + 1));
    for (shape, end, words) in [
        ("{\"order\":@,\"a\":\"~\"}\n", format!("{{\"id\":{K}}}"), r#""id" or "order""#),
        ("{\"order\":@,\"a\":\"~\"}\n", format!("{{\"by\":{K}}}"), r#""by" or "order""#),
        ("~ order=@\n", format!("by={K}"), r#""by" or "order""#),
        ("{\"id\":@,\"a\":\"~\"}\n", "{\"id\":1.9e17}".into(), &last),
        ("@\r\n", "1.9E+17".into(), &last),
    ] {
        let (verdict, _) = shell.audit("", rows(shape) + &end);
        assert!(verdict.contains(words), "{verdict}");
    }
    let late = "{\"level\":\"info\",\"n\":1}\n".repeat(100_000) + &rows("{\"order\":@}\n");
    assert_eq!(shell.audit("", late).0, format!("{ROWS} IDs, 1 duplicated"));
}

#[cfg(target_os = "linux")]
#[test]
fn endless_input_is_refused_and_long_input_streamed_in_little_memory() {
    for (source, words) in [
        ("yes [ | tr -d '\\n'".into(), "nested more than 128 deep"),
        ("yes '{\"a\":'".into(), "nested more than 128 deep"),
        ("yes x | tr -d '\\n'".into(), "over 64 MiB"),
        (format!("printf '{{\"id\":{A},\"a\":\"'; yes 'x,' | tr -d '\\n'"), "over 64 MiB"),
        (format!("printf 'id,a\\n{A},\"'; yes"), "over 64 MiB"),
        (format!("printf 'id,a\\n{A},1\\n'; yes , | tr -d '\\n'"), "more than 65536 columns"),
        // One line of 300 MB.
        (
            format!(
                "printf '['; yes '{{\"a\":\"{}\"}},' | head -n 300000 | tr -d '\\n'; echo '{{\"id\":{A}}}]'",
                "x".repeat(990)
            ),
            "1 IDs, no duplicates",
        ),
    ] {
        let line: String = format!("({source}) | (ulimit -d 250000; exec \"$0\" audit 2>&1)");
        let mut command = Command::new("sh");
        command.args(["-c", &line, env!("CARGO_BIN_EXE_casflake")]).env("RAYON_NUM_THREADS", "4");
        let output = String::from_utf8(command.output().unwrap().stdout).unwrap();
        assert!(output.contains(words), "{words}: {output}");
    }
}
