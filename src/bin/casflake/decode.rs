//! `decode`, and the line that describes one ID.

use crate::{
    Out,
    args::{Decode, Format, Reading},
    failure::Outcome,
    input::{self, Found, Options},
    plausible::{DAY_MS, Plausible},
    time_text,
};
use casflake::{Decimal, Id, Layout};
use std::io::{self, Write};

const CLOCK: [u8; 13] = *b"00:00:00.000Z";

pub fn run(args: &Decode, out: &mut Out) -> Outcome {
    let (mut describer, mut plausible) =
        (Describer::new(&args.format), Plausible::new(args.format.layout));
    let mut show = |all: &[Found]| {
        all.iter().try_for_each(|&found| match found {
            Found::Id(id) => {
                plausible.check(id);
                Ok(describer.write(id, "", out)?)
            }
            Found::Uuid(uuid) => describe_uuid(uuid, args.format.json, out),
        })?;
        // A live log is decoded as it comes.
        Ok(out.flush()?)
    };
    let Reading { field, input } = &args.reading;
    let options = Options { input: *input, field: field.as_deref(), is_audit: false };
    let remarks = if args.ids.is_empty() || args.ids == ["-"] {
        input::read(io::stdin(), "standard input", &options, &mut show)
    } else {
        input::read(args.ids.join("\n").as_bytes(), "the command line", &options, &mut show)
    };
    remarks?.into_iter().for_each(crate::warn);
    plausible.finish();
    Ok(())
}

fn describe_uuid(uuid: uuid::Uuid, json: bool, out: &mut Out) -> Outcome {
    let version = uuid.get_version_num();
    if version != 7 {
        // No other version starts with the time.
        return Ok(if json {
            writeln!(out, r#"{{"id":"{uuid}","time":null,"version":{version}}}"#)
        } else {
            writeln!(out, "{uuid} - version={version}")
        }?);
    }
    let unix_ms = uuid.as_u64_pair().0 >> 16;
    let time = time_text(unix_ms);
    Ok(if json {
        writeln!(
            out,
            r#"{{"id":"{uuid}","time":{},"unix_ms":{unix_ms},"version":7}}"#,
            serde_json::Value::from(time)
        )
    } else {
        writeln!(out, "{uuid} {} version=7", time.as_deref().unwrap_or("-"))
    }?)
}

/// Writes one line for each ID. Neighbouring IDs mostly share a day and a worker, so the text of
/// each is kept until it changes.
pub struct Describer {
    layout: Layout,
    json: bool,
    unix_ms: Option<u64>,
    /// The current day and its `T`; `None` past the year 9999.
    day: Option<String>,
    time: String,
    worker: Option<u64>,
    before_sequence: String,
    after_sequence: String,
}

impl Describer {
    pub fn new(format: &Format) -> Describer {
        let (unix_ms, day, time, worker, before_sequence, after_sequence) = Default::default();
        Describer {
            layout: format.layout,
            json: format.json,
            unix_ms,
            day,
            time,
            worker,
            before_sequence,
            after_sequence,
        }
    }

    /// `extra` is spelled by [`pair`], and goes at the end.
    #[inline]
    pub fn write(&mut self, id: Id, extra: &str, out: &mut Out) -> io::Result<()> {
        let parts = self.layout.decode(id);
        let (unix_ms, worker, sequence) = (parts.unix_ms(), parts.worker(), parts.sequence());
        if self.unix_ms != Some(unix_ms) {
            self.spell_time(unix_ms);
        }
        if self.worker.replace(worker) != Some(worker) {
            self.spell_worker(id);
        }
        if self.json {
            out.write_all(b"{\"id\":\"")?;
        }
        out.write_all(Decimal::new().format(id).as_bytes())?;
        out.write_all(self.time.as_bytes())?;
        out.write_all(self.before_sequence.as_bytes())?;
        out.write_all(itoa::Buffer::new().format(sequence).as_bytes())?;
        out.write_all(self.after_sequence.as_bytes())?;
        out.write_all(extra.as_bytes())?;
        if self.json { out.write_all(b"}\n") } else { out.write_all(b"\n") }
    }

    fn spell_time(&mut self, unix_ms: u64) {
        if self.unix_ms.replace(unix_ms).map(|old| old / DAY_MS) != Some(unix_ms / DAY_MS) {
            self.day = time_text(unix_ms).map(|time| time[..time.len() - CLOCK.len()].to_owned());
        }
        let mut clock = CLOCK;
        let mut rest = unix_ms % DAY_MS;
        for (place, base) in [(11, 10), (10, 10), (9, 10), (7, 10), (6, 6), (4, 10), (3, 6)] {
            (clock[place], rest) = (b'0' + (rest % base) as u8, rest / base);
        }
        (clock[0], clock[1]) = (b'0' + rest as u8 / 10, b'0' + rest as u8 % 10);
        let clock = str::from_utf8(&clock).unwrap_or_default();
        self.time.clear();
        match (self.json, &self.day) {
            (true, Some(day)) => self.time.extend(["\",\"time\":\"", day, clock, "\""]),
            (true, None) => self.time.push_str("\",\"time\":null"),
            (false, Some(day)) => self.time.extend([" ", day, clock]),
            (false, None) => self.time.push_str(" -"),
        }
        if self.json {
            pair(true, "unix_ms", unix_ms, &mut self.time);
        }
    }

    fn spell_worker(&mut self, id: Id) {
        let (parts, json) = (self.layout.decode(id), self.json);
        self.after_sequence.clear();
        // A field that is itself called worker, as Discord's is, keeps that name.
        let mut worker = parts.worker();
        for (name, value) in parts.fields() {
            match name {
                "time" | "sequence" => {}
                "worker" => worker = value,
                _ => pair(json, name, value, &mut self.after_sequence),
            }
        }
        self.before_sequence.clear();
        pair(json, "worker", worker, &mut self.before_sequence);
        self.before_sequence.push_str(if json { ",\"sequence\":" } else { " sequence=" });
    }
}

/// Appends one more name and number to a line.
pub fn pair(json: bool, name: &str, value: u64, line: &mut String) {
    let (open, close) = if json { (",\"", "\":") } else { (" ", "=") };
    line.extend([open, name, close, itoa::Buffer::new().format(value)]);
}
