//! `status`.

use crate::{
    Out,
    args::Status,
    failure::{Failure, Outcome},
    stores, time_text,
};
use casflake::{
    Generator, Segments, SequenceState, StoreStatus, StoredSequence, WorkerState, WorkerStatus,
};
use serde_json::{Value, json};
use std::io::Write;

/// Beyond this, no generator starts on this host.
const MOST_SKEW_MS: u64 = 60_000;
/// A worker that is out of use for longer was spoilt by a wrong clock.
const LONGEST_WAIT_MS: u64 = 120_000;

/// Something that needs a person, and what to do about it.
struct Problem {
    what: String,
    cure: String,
}

pub fn run(args: Status, out: &mut Out) -> Outcome {
    let (store, namespace) = (stores::store(args.store)?, &args.namespace.namespace);
    let status = Generator::builder().namespace(namespace).inspect(store.clone())?;
    let sequences = Segments::builder().namespace(namespace).list(store.clone())?;
    let problems = problems(&status, &sequences, namespace, store.tables().is_some());
    let written = if args.json {
        writeln!(out, "{}", as_json(&store.name(), &status, &sequences, &problems))
    } else {
        print(&store.name(), &status, &sequences, &problems, out)
    };
    if problems.is_empty() { Ok(written?) } else { Err(Failure::Found) }
}

fn span(ms: u64) -> String {
    let rounded = if ms < 1000 { ms } else { (ms + 500) / 1000 * 1000 };
    format!("{:#}", jiff::SignedDuration::from_millis(rounded.min(1 << 60) as i64))
}

/// A word that a shell reads as this text.
fn for_shell(text: &str) -> String {
    let is_plain = text.chars().all(|c| c.is_ascii_alphanumeric() || "_.:-".contains(c));
    if is_plain { text.into() } else { format!("'{}'", text.replace('\'', r"'\''")) }
}

fn problems(
    status: &StoreStatus,
    sequences: &[StoredSequence],
    namespace: &str,
    is_sql: bool,
) -> Vec<Problem> {
    let namespace = if namespace == "default" {
        String::new()
    } else {
        format!(" --namespace={}", for_shell(namespace))
    };
    let mut problems = Vec::new();
    if status.server_skew_ms.unsigned_abs() > MOST_SKEW_MS {
        let what = format!(
            "this host's clock and the store's are {} apart, so no generator starts here",
            span(status.server_skew_ms.unsigned_abs())
        );
        problems.push(Problem {
            what,
            cure: "chronyc makestep    # on whichever of the two is wrong".into(),
        });
    }
    let is_spoilt = |worker: &&WorkerStatus| {
        worker.state == WorkerState::Waiting
            && worker.mark_unix_ms > status.unix_ms + LONGEST_WAIT_MS
    };
    for WorkerStatus { worker, mark_unix_ms, .. } in status.workers.iter().filter(is_spoilt) {
        let what = format!(
            "worker {worker} has IDs {} ahead of the clock",
            span(mark_unix_ms - status.unix_ms)
        );
        problems.push(Problem { what, cure: "chronyc makestep    # if the clock is behind; otherwise use another worker until then".into() });
    }
    let safer = if is_sql {
        "add --above-column TABLE.COLUMN to start it from the highest number in use"
    } else {
        "if you know a safe number, pass --above N in its place"
    };
    for sequence in sequences.iter().filter(|sequence| sequence.state == SequenceState::Stopped) {
        let table =
            sequence.table.map(|table| format!(" --table {}", table.name())).unwrap_or_default();
        let margin = (sequence.number.max(sequence.reported) / 10).max(1_000_000);
        problems.push(Problem {
            what: format!(
                "the sequence {:?} has stopped, since the store may have lost writes",
                sequence.name
            ),
            cure: format!(
                "casflake resume STORE --sequence={}{table}{namespace} --margin {margin}    # the margin is a guess at how many numbers were lost; {safer}",
                for_shell(&sequence.name)
            ),
        });
    }
    problems
}

fn held(status: &StoreStatus) -> impl Iterator<Item = &WorkerStatus> {
    status.workers.iter().filter(|worker| worker.state == WorkerState::Held)
}

fn state_name(state: SequenceState) -> &'static str {
    match state {
        SequenceState::Running => "running",
        SequenceState::WillJump => "will jump",
        _ => "stopped",
    }
}

fn as_json(
    store: &str,
    status: &StoreStatus,
    sequences: &[StoredSequence],
    problems: &[Problem],
) -> Value {
    let worker = |worker: &WorkerStatus| {
        let holder = worker.holder.as_ref();
        json!({
            "worker": worker.worker, "standby": worker.is_standby, "host": holder.map(|holder| &holder.host),
            "pid": holder.map(|holder| holder.pid), "age_ms": holder.map(|holder| status.unix_ms.saturating_sub(holder.since_unix_ms)),
        })
    };
    let sequence = |sequence: &StoredSequence| {
        json!({
            "name": sequence.name, "table": sequence.table.map(|table| table.name()), "number": sequence.number.to_string(),
            "reported": sequence.reported.to_string(), "max_rate": sequence.max_rate, "state": state_name(sequence.state),
        })
    };
    json!({
        "store": store, "layout": status.layout.map(|layout| layout.to_string()), "era": status.era.map(|era| era.to_string()),
        "era_since": status.era_since_unix_ms.and_then(time_text), "change_unseen": status.is_change_unseen,
        "clock": time_text(status.unix_ms), "server_skew_ms": status.server_skew_ms,
        "standby_wait_ms": status.standby_wait.as_millis(), "wait_ms": status.wait.as_millis(),
        "workers": held(status).map(worker).collect::<Value>(), "sequences": sequences.iter().map(sequence).collect::<Value>(),
        "problems": problems.iter().map(|problem| json!({ "what": problem.what, "cure": problem.cure })).collect::<Value>(),
    })
}

fn print(
    store: &str,
    status: &StoreStatus,
    sequences: &[StoredSequence],
    problems: &[Problem],
    out: &mut Out,
) -> std::io::Result<()> {
    writeln!(out, "store   {store}")?;
    writeln!(
        out,
        "layout  {}",
        status.layout.map_or("none yet".into(), |layout| layout.to_string())
    )?;
    let history = match (status.era, status.era_since_unix_ms.and_then(time_text)) {
        (None, _) => "none: the store is empty".into(),
        _ if status.is_change_unseen => {
            "writes may have been lost, and no generator has looked since".into()
        }
        (_, Some(since)) => format!("no sign of lost writes since {since}"),
        (_, None) => "no sign of lost writes".into(),
    };
    writeln!(out, "history {history}")?;
    let side = if status.server_skew_ms < 0 { "behind" } else { "ahead" };
    writeln!(
        out,
        "clock   {}; this host is {} {side}",
        time_text(status.unix_ms).unwrap_or_default(),
        span(status.server_skew_ms.unsigned_abs())
    )?;
    let [standby, rest] =
        [status.standby_wait, status.wait].map(|wait| span(wait.as_millis() as u64));
    let from = if status.is_change_unseen { ", from when a generator next looks" } else { "" };
    if status.wait.is_zero() {
        writeln!(out, "wait    none")?;
    } else {
        writeln!(out, "wait    {standby} for a standby worker and {rest} for the others{from}")?;
    }

    writeln!(out, "\nworker  held for     process  host")?;
    for WorkerStatus { worker, holder, is_standby, .. } in held(status) {
        let (age, pid, host) = holder.as_ref().map_or(("-".into(), "-".into(), "-"), |holder| {
            (
                span(status.unix_ms.saturating_sub(holder.since_unix_ms)),
                holder.pid.to_string(),
                &*holder.host,
            )
        });
        writeln!(
            out,
            "{worker:>6}  {age:<11}  {pid:>7}  {host}{}",
            if *is_standby { "  (standby)" } else { "" }
        )?;
    }
    writeln!(out, "\n             number    max rate  state      sequence")?;
    for sequence @ StoredSequence { name, number, .. } in sequences {
        let rate = sequence.max_rate.map_or("none".into(), |rate| rate.to_string());
        let table = sequence
            .table
            .map(|table| format!("  (in the {} table)", table.name()))
            .unwrap_or_default();
        writeln!(
            out,
            "{number:>19}  {rate:>10}  {:<9}  {name}{table}",
            state_name(sequence.state)
        )?;
    }
    for Problem { what, cure } in problems {
        writeln!(out, "\nproblem: {what}\n  {cure}")?;
    }
    if problems.is_empty() { writeln!(out, "\nall is well") } else { Ok(()) }
}
