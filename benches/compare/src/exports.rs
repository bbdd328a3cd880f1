//! Made-up exports for `audit`, each with its IDs in random order and one of them twice.

use fastrand::Rng;
use std::{
    fs::File,
    io::{BufWriter, Write},
    path::Path,
};

pub const FIRST: u64 = 2_000_000_000_000_000_000;

pub struct Export {
    pub title: &'static str,
    pub file: &'static str,
    pub field: &'static str,
    /// How DuckDB reads it fastest.
    pub table: Option<&'static str>,
    /// What stands before the rows, between them, and after them.
    frame: [&'static str; 3],
    row: fn(u64, &mut Rng) -> String,
}

const LINES: [&str; 3] = ["", "\n", "\n"];

pub const LOG: Export = Export {
    title: "A log",
    file: "log",
    field: "order",
    table: None,
    frame: LINES,
    row: |id, random| format!("{} INFO made order={id} in {} ms", time(random), random.u8(..)),
};

pub const ALL: [Export; 7] = [
    Export {
        title: "A list",
        file: "list",
        field: "id",
        table: Some("read_csv('list', header = false, columns = {id: 'BIGINT'})"),
        frame: LINES,
        row: |id, _| id.to_string(),
    },
    Export {
        title: "CSV, 2 columns",
        file: "narrow.csv",
        field: "id",
        table: Some("read_csv('narrow.csv')"),
        frame: ["n,id\n", "\n", "\n"],
        row: |id, random| format!("{},{id}", random.u8(..)),
    },
    Export {
        title: "CSV, 6 columns, one quoted",
        file: "wide.csv",
        field: "order_id",
        table: Some("read_csv('wide.csv')"),
        frame: ["created_at,order_id,shop_id,name,note,total\n", "\n", "\n"],
        row: |id, random| {
            let (time, shop, name) = (time(random), random.u16(..), words(1, random));
            format!(
                "{time},{id},{shop},{name},\"{}, thanks\",{}.50",
                words(8, random),
                random.u8(..)
            )
        },
    },
    Export {
        title: "JSON lines, 2 keys",
        file: "narrow.jsonl",
        field: "id",
        table: Some("read_ndjson('narrow.jsonl', columns = {id: 'BIGINT'})"),
        frame: LINES,
        row: |id, random| format!(r#"{{"id":"{id}","n":{}}}"#, random.u8(..)),
    },
    Export {
        title: "JSON lines, nested, about 190 bytes each",
        file: "wide.jsonl",
        field: "id",
        table: Some("read_ndjson('wide.jsonl', columns = {id: 'BIGINT'})"),
        frame: LINES,
        row: order,
    },
    Export {
        title: "The same as one JSON array",
        file: "wide.json",
        field: "id",
        table: Some("read_json('wide.json', format = 'array', columns = {id: 'BIGINT'})"),
        frame: ["[", ",\n", "]\n"],
        row: order,
    },
    LOG,
];

fn time(random: &mut Rng) -> String {
    format!("2026-01-02T10:{:02}:{:02}Z", random.u8(..60), random.u8(..60))
}

fn words(most: usize, random: &mut Rng) -> String {
    let word = |random: &mut Rng| (0..random.u8(2..10)).map(|_| random.lowercase()).collect();
    (0..random.usize(1..=most)).map(|_| word(random)).collect::<Vec<String>>().join(" ")
}

/// Its keys and the length of its array vary from row to row.
fn order(id: u64, random: &mut Rng) -> String {
    let user =
        format!(r#"{{"id":"{}","name":"{}"}}"#, FIRST - random.u64(1..99_999), words(1, random));
    let tags: Vec<_> = (0..random.u8(..4)).map(|_| words(1, random)).collect();
    let coupon = if random.bool() { r#""coupon":null,"# } else { "" };
    let (time, note, total) = (time(random), words(8, random), random.u8(..));
    format!(
        r#"{{"created_at":"{time}","id":{id},"user":{user},"note":"{note}","tags":{tags:?},{coupon}"total":{total}.5}}"#
    )
}

impl Export {
    pub fn write(&self, folder: &Path, rows: u64) {
        let mut random = Rng::with_seed(rows);
        let mut ids: Vec<_> = (0..rows).map(|row| FIRST + row % (rows - 1) * 1_000_003).collect();
        random.shuffle(&mut ids);
        let mut file = BufWriter::new(File::create(folder.join(self.file)).unwrap());
        for (index, id) in ids.into_iter().enumerate() {
            write!(file, "{}{}", self.frame[index.min(1)], (self.row)(id, &mut random)).unwrap();
        }
        file.write_all(self.frame[2].as_bytes()).unwrap();
        // Writing back later would disturb the timing.
        file.into_inner().unwrap().sync_all().unwrap();
    }
}
