//! `audit` on files as real programs export them.

use crate::shell::{Shell, with_ids};

const CLEAN: &str = "2 IDs, no duplicates";
const TWICE: &str = "2 IDs, 1 duplicated";

#[test]
fn the_right_ids_are_audited() {
    let shell = Shell::new();
    for (options, input, verdict) in [
        // JSON
        ("-f item.id", r#"[{"item":{"id":@A},"no":@A},¶{"item":{"id":@A},"no":@B}]"#, TWICE),
        (
            "-f rows.id",
            r#"{¶"shop": {"id": "@K"},¶"rows": [¶{"id": @A, "by": {"id": @K}},¶{"id": @B, "by": {"id": @K}}]¶}"#,
            CLEAN,
        ),
        ("", r#"{"rows":[{"id":@A,"by":{"id":@K}},{"id":@B,"by":{"id":@K}}]}"#, CLEAN),
        (
            "-f item.id",
            r#"var all.part0 = [¶{"item": {"to": [{"id": "-1"}], "id": "@A"}}]¶var all.part1 = [{"item": {"id": "@B"}}];"#,
            CLEAN,
        ),
        (
            "",
            r#"{"post_id":"@A","text":"hi"}¶{"post_id":"@B","text":"see https://example.org/@A"}"#,
            CLEAN,
        ),
        (
            "-f _id",
            r#"{"_id":{"$numberLong":"@A"},"by":{"$numberLong":"@K"}}¶{"_id":{"$numberLong":"@B"},"by":{"$numberLong":"@K"}}"#,
            CLEAN,
        ),
        ("", r#"{"id":"@A_77","n":1}¶{"id":"@A_77","n":2}"#, TWICE),
        ("", r#"starting¶[INFO] ready¶{"id":@A}¶    at main¶{"id":@A}"#, TWICE),
        ("-f rows.1", r#"{"rows":[[@A,@K],[@B,@K]]}"#, CLEAN),
        ("-f ref", r#"{"@A":{"ref":@K},"@B":{"ref":@K}}"#, TWICE),
        ("-f 编号", r#"{"\u7f16\u53f7":@A,"by":@K}¶{"编号":@B,"by":@K}"#, CLEAN),
        ("", r#"{"id":{"0":@A,"1":@A},"by":{"0":@K,"1":@K}}"#, TWICE),
        ("", r#"{"0":{"id":@A,"by":@K},"1":{"id":@B,"by":@K}}"#, CLEAN),
        // Tables
        ("", "id,name\n@A,x\nName,ID\ny,@A", TWICE),
        ("", "\"note\"|\"id\"\n\"a|b\"|@A\nc|@A", TWICE),
        ("-f 2", "Wu, Li|@A\nBo|@A", TWICE),
        ("-f 2", "1,@A,\"so; then\"\n2,@A,x", TWICE),
        ("", "id,name", "0 IDs, no duplicates"),
        ("-f id", " id | n\n----+---\n(0 rows)", "0 IDs, no duplicates"),
        ("-f ref", "ref,by\n-9000000000000000001,@A\n-9000000000000000001,@B", TWICE),
        (
            "",
            "┌──┬──┐\n│ id │ by │\n│ int64 │ int64 │\n├──┼──┤\n│ @A │ @K │\n│ @B │ @K │\n└──┴──┘",
            CLEAN,
        ),
        (
            "-f 2",
            "+--+--+\n| id | by |\n+--+--+\n| @A | @K |\n| @B | @K |\n+--+--+\n2 rows in set (0.01 sec)",
            TWICE,
        ),
        (
            "",
            "name   id                  by\n-----  ------------------  --\nBo     @A  @K\nLi Wu  @B  @K",
            CLEAN,
        ),
        ("-f by", "id by\n@A @K\n@B @K", TWICE),
        ("", "size\tid\n5\" nails\t@A\n6\" nails\t@A", TWICE),
        ("", "note,id,by\n\"two\nlines\",@A,@K\nx,@B,@K", CLEAN),
        ("", "id,note,by\n@A,\"two\nlines\",@K\n@B,x,@K", CLEAN),
        ("-f 3.id", "id,n,id\n@A,1,@K\n@B,2,@K", TWICE),
        ("", "id,n\n7,1\n7,2", TWICE),
        ("-f id", "Orders\nid\n7\n8", CLEAN),
        ("-f 1", "@A @K\n@B @K", CLEAN),
        ("--input table -f 2", "@A,@K\n@B,@K", TWICE),
        // Logs
        ("", "sold @A\ncolour #3E4012, ratio 1.5e+15\nsold @A", TWICE),
        ("", "sold @A\ntracking 92001234567890123456789 left\nsold @A", TWICE),
        (
            "-f _id",
            "{ _id: Long('@A'), by: Long('@K') }\n{ \"_id\" : NumberLong(\"@B\"), by : @K }",
            CLEAN,
        ),
        (
            "-f order",
            "\x1b[3morder\x1b[0m=\x1b[1m@A\x1b[0m by=@K\nshipping order @A\norder=@B",
            CLEAN,
        ),
        ("-f order", "order @A for buyer @K\norder #@B for buyer @K", CLEAN),
        ("-f n", "made n=7 by=@A\nmade n=7 by=@B", TWICE),
        ("-f *", "order=@A by=@A", TWICE),
        ("--input log", "INSERT INTO t VALUES (@A);\nINSERT INTO t VALUES (@AL);", TWICE),
        (
            "",
            "10:00:00 | INFO | got worker id\n10:00:01 | INFO | made @A\n10:00:02 | INFO | again | @A",
            TWICE,
        ),
        ("", "INFO requesting id\nINFO made @A\nINFO made again @A", TWICE),
        ("", "Copy done (3 files)\nINSERT INTO t (id) VALUES (?)\nmade id=@A\nmade id=@B", CLEAN),
        ("", "key v1.@A\nkey v1.@A", TWICE),
        // Lists
        ("", "[\n  @A,\n  null,\n  @A,\n]", TWICE),
        ("-f id", "@A\n@B", CLEAN),
        ("--input list", "7, @A", CLEAN),
    ] {
        let input = with_ids(input).replace('¶', "\n");
        assert_eq!(shell.audit(options, &input).0, verdict, "{input}");
        assert_eq!(shell.audit(options, input.replace('\n', "\r\n")).0, verdict, "{input}");
    }
}

#[test]
fn where_more_than_one_field_could_be_meant_it_asks_and_the_answer_works() {
    let shell = Shell::new();
    for (options, input, words, answer) in [
        ("", "ref,by\n-9000000000000000001,@K\n@A,@K", r#""by" or "ref""#, "-f ref"),
        (
            "-f id",
            r#"{"shop":{"id":@K},"rows":[{"id":@A},{"id":@B}]}"#,
            r#""rows.id" or "shop.id""#,
            "-f rows.id",
        ),
        ("", r#"{"id":@K,"rows":[{"id":@A},{"id":@B}]}"#, r#""id" or "rows.id""#, "-f rows.id"),
        ("", r#"{"rows":[[@A,@K],[@B,@K]]}"#, r#""rows.1" or "rows.2""#, "-f rows.1"),
        ("-f id", "id,n,id\n@A,1,@K\n@B,2,@K", r#""1.id" or "3.id""#, "-f 1.id"),
        ("", "order=@A\nby=@K\norder=@B\nby=@K", r#""by" or "order""#, "-f order"),
        ("", "order @A for buyer @K\norder @B for buyer @K", r#""buyer" or "order""#, "-f order"),
        ("", "-[ RECORD 1 ]-\nn | x\nid | @A\nby | @K\nid | @B", r#""by" or "id""#, "-f id"),
        (
            "",
            r#"{"msg":"order=@A by=@K"}¶{"msg":"order=@B by=@K"}"#,
            "--input log --field",
            "--input log -f order",
        ),
        ("", "@A\t@K\n@B\t@K", "--field 1", "-f 1"),
        ("", "@A,bo,@K\n@B,li,@K", "--field 1", "-f 1"),
        ("", "GET /@A/@B", "--field '*'", "-f *"),
        (
            "",
            r#"{"id":@K,"rows":[{"row_id":@A},{"row_id":@B}]}"#,
            r#""id" or "rows.row_id""#,
            "-f row_id",
        ),
        ("", r#"{"@A":{"by":@A},"@B":{"by":@B}}"#, r#""*.by""#, "-f *.by"),
        ("", "order_id,user_id\n7,@K\n8,@K", r#""order_id" or "user_id""#, "-f order_id"),
        ("", "name|bo\nid|@A\nby|@K\n\nname|li\nid|@B\nby|@K", r#""by" or "id""#, "-f id"),
        ("", "<id>@A</id>\n<by>@K</by>\n<id>@B</id>\n<by>@K</by>", r#""by" or "id""#, "-f id"),
        ("", "id,@A\nuser_id,@K\nid,@B\nuser_id,@K", r#""id" or "user_id""#, "-f id"),
        ("", "<TR><TD>@A</TD>\n<TD>@B</TD>", "HTML", "--input log"),
        ("", "@A\t\n@B\t@A", "--field 1", "-f 1"),
        ("", "@A|@K|Wu, Li\n@B|@K|Bo", "--field 1", "-f 1"),
        ("", "n|note|id\n1|a|@A\n2|b\nc|@B", "--input log", "--input log"),
        ("-f id", "id\tname\n1\t@A\tx\n2\t@B\ty", "--input log", "-f 2"),
        ("", "a  id  b\nx  @A  y\n   @B  p  q", "--input log", "--input log"),
        ("-f idd", "id,by\n@A,@K\n@B,@K", r#"it has "by", "id""#, "-f id"),
    ] {
        let input = with_ids(input).replace('¶', "\n");
        shell.fails(format!("audit {options}").trim_end(), &input, 2, &[words]);
        assert_eq!(shell.audit(answer, &input).0, CLEAN, "{input}");
    }
}

#[test]
fn a_dump_is_refused_with_the_way_to_export_the_column() {
    for dump in [
        "-- a dump\nINSERT INTO `t` VALUES (@A,@K),(@B,@K);",
        "insert into t values\n(@A,@K),\n(@B,@K);",
        "COPY public.t (id, by) FROM stdin;\n@A\t@K\n@B\t@K\n\\.",
    ] {
        Shell::new().fails("audit", &with_ids(dump), 2, &["SQL dump", "SELECT id FROM"]);
    }
}

#[test]
fn it_says_what_it_read_and_what_it_left() {
    let shell = Shell::new();
    for (input, said) in [
        ("@A\n@B", "read as a list: 2 IDs\n"),
        (
            "n,id,by\n1,,@K\n2,@A,@K\n3,@B,@K",
            "read as a table: 2 IDs under \"id\"\npassed over the IDs under \"by\"\npassed over 1 row with no ID\n",
        ),
        (
            "{\"a\":{\"id\":@A,\"shop_id\":@K}}\n{\"a\":{}}\n{\"b\":1}",
            "read as JSON: 1 ID under \"a.id\"\npassed over the IDs under \"a.shop_id\"\npassed over 2 records with no ID\n",
        ),
        (
            "up\nmade @A\nGET /orders/@B",
            "read as a log: 2 IDs after \"made\", \"orders\"\npassed over 1 line with no ID\n",
        ),
    ] {
        assert_eq!(shell.audit("", with_ids(input)).1, said);
    }
}
