//! What `decode` and `audit` both read, and both refuse.

use crate::shell::{A, B, Shell, with_ids};

#[test]
fn ids_are_found_as_people_have_them() {
    let shell = Shell::new();
    let expected = shell.ok(&format!("decode {A} {B}"), "");
    for (options, input) in [
        ("", "A, B"),
        ("", "[\"A\",\n \"B\"]\n"),
        ("", "\u{feff}Order IDs\r\n\r\n'A\r\n=\"B\"\r\n"),
        ("", "A\rB\r"),
        (
            "",
            "starting up\n2026-01-02 10:00:00.123456789012345678 INFO made order-A.json, in 12 ms\n1767348000000 GET /orders/B?x=1 200\n",
        ),
        ("", "{\"id\":\"A\",\"total\":3}\n\n{\"total\":4,\"id\":B}\n"),
        ("", "{\"level\":\"info\"}\n{\"fields\":{\"order\":A}}\n{\"fields\":{\"order\":B}}"),
        (
            "",
            "Export;;\r\n;;\r\nName;Order ID;Total\r\n\"Li; \"\"Wu\"\"\nLtd\";A;1,50\r\n;;\r\nBo;\"B\";2\r\n",
        ),
        ("", "sep=,\nrow,id,user_id\n1,A,197568495616000001\n2,B,197568495616000001\n"),
        ("", "         id         | n\n--------------------+---\n A | 1\n B | 2\n"),
        (" --field order_id", "user\tOrder ID\n197568495616000001\tA\n197568495616000001\tB\n"),
        (" --field order", "user=197568495616000001 order=A\nreorder=1 \"order\": \"B\".\n"),
        (" --field 2", "7,A\n8,B\n"),
        ("", "Hi, please check these\nA, B,\n"),
        ("", "dear you,\nA,\nB\n"),
        ("", "GET /invoice.A.pdf?ids=1%2CB\n"),
        ("", "{\"pid\":42,\"msg\":\"up\"}\n{\"pid\":42,\"msg\":\"made A and B\"}\n"),
        ("", "[{\"id\":\"A\",\"user_id\":197568495616000001},{\"id\":\"B\"}]"),
        ("", "id,user_id\nA,1\nuser_id,id\n2,B\n"),
        ("", "| id | n |\n|---|---|\n| `A` | \"x |\n| **B** | y |\n(2 rows)\n"),
        (" --field ids", "{\"data\":{\"ids\":[A,B]}}"),
        (" --field id", "x-request-id=5 user.id=6 id=A,B\n"),
        (" --field id", "-[ record 1 ]-\nid   | A\nid   | B\n"),
    ] {
        let input = input.replace('A', A).replace('B', B).replace(&format!("{B}o"), "Bo");
        assert_eq!(shell.ok(&format!("decode{options}"), &input), expected, "{input:?}");
        let utf_16: Vec<_> = format!("\u{feff}{}", input.trim_start_matches('\u{feff}'))
            .encode_utf16()
            .flat_map(u16::to_le_bytes)
            .collect();
        assert_eq!(shell.ok(&format!("decode{options}"), utf_16), expected, "{input:?}");
    }
}

#[test]
fn what_would_be_misread_is_named() {
    let shell = Shell::new();
    for (input, code, words) in [
        ("id,n\nA,1\n1.23E+18,2\n", 2, &["line 3", "1.23E+18", "rounded"][..]),
        ("id;n\n1,23E+18;2\n", 2, &["rounded"]),
        ("1,23E+18\n", 2, &["rounded"]),
        ("{\"id\":1.9756849561601235e17}\n", 2, &["rounded"]),
        ("made A.0 today\n", 2, &["rounded"]),
        ("197,568,495,616,012,345\n", 2, &["thousands"]),
        ("-A\n", 0, &["overflowed a signed type"]),
        ("id\n-1\n", 2, &["line 2", "not an ID"]),
        ("A000\n", 2, &["not an ID"]),
        ("order,user\nA,A\n", 2, &["\"order\" or \"user\"", "--field"]),
        ("7,A\n", 2, &["--field 2"]),
        ("id\tnote\nA\t\"hello\nA\tb\n", 2, &["line 2", "quote"]),
        ("n\tid\nx\tA\n\"big\tA\nsmall\"\tA\n", 2, &["line 3", "quote"]),
        ("id,user_id\n,A\n", 2, &["\"id\" or \"user_id\""]),
        ("order_id,created_us\n1001,1767225600123456\n", 2, &["--field"]),
        ("{\"user_id\":A}\n{\"id\":A}\n", 2, &["\"id\" or \"user_id\"", "--field"]),
        ("{\"request\":A,\"msg\":\"made A\"}\n", 2, &["\"msg\""]),
        ("name,user_id,id\nx,1,A\nLi, Wu,A,A\n", 2, &["line 3", "4 cells"]),
        ("id  user_id\nA  A\n                    A\n", 2, &["line 3", "1 cells"]),
        ("id,n\nA,1\n1975684956 16012345,2\n", 2, &["line 3", "not an ID"]),
        ("id,note\nA,\"open\n", 2, &["line 2", "quote"]),
        ("[{\"id\":A},\n{\"id\":A}", 2, &["ends too soon"]),
        ("{\"id\":A}\n{\"id\":A,}\n", 2, &["line 2", "not JSON", "--input log"]),
        ("{\"id\":A}\nmade A\n", 2, &["line 2", "not JSON", "--input log"]),
        ("\x1f\u{8b}\x08\0A\n", 2, &["unpack"]),
        ("nothing here\n", 2, &["no IDs"]),
        ("A\nan interruption\nA1x\n", 0, &["2 lines"]),
        ("1278735254782615552\n", 0, &["implausible", "twitter (2020-07-02)"]),
        ("42\n", 0, &["implausible", "no preset"]),
        ("197568495616012000\n197568495616067000\n", 0, &["look rounded"]),
        ("197568495616012350\n197568495616067900\n197568495616099970\n", 0, &["look rounded"]),
    ] {
        for command in ["decode", "audit"] {
            shell.fails(command, &input.replace('A', A), code, words);
        }
    }
}

#[test]
fn arguments_are_read_as_standard_input_is() {
    let shell = Shell::new();
    for text in ["https://example.org/rooms/@K/@A/@B", "{\"id\":@A,\"by\":@K}", "id,by\n@A,@K"] {
        let text = with_ids(text);
        let piped = shell.ok("decode", &text);
        assert!(piped.contains(A));
        assert_eq!(shell.ok(&format!("decode {text}"), ""), piped);
    }
}

#[test]
fn base32_and_prefixed_ids_are_read_in_every_format() {
    let shell = Shell::new();
    let expected = shell.ok(&format!("decode {A}"), "");
    let base32 = A.parse::<casflake::Id>().unwrap().to_base32().to_string();
    for form in [&base32, &format!("ord_{base32}"), &format!("line_item_{base32}")] {
        for input in ["@", "role,ref\nadministrator,@", "{\"ref\":\"@\"}", "5f3a9c2e1b7d4 made @."]
        {
            assert_eq!(shell.ok("decode", input.replace('@', form)), expected);
        }
    }
    assert_eq!(shell.ok("decode", base32.to_lowercase()), expected);
}
