//! `resume`.

use crate::{
    Out,
    args::Resume,
    failure::{Failure, Outcome},
    stores,
};
use casflake::{Segments, SequenceState, StoredSequence, store::Store};
use std::io::Write;

pub fn run(args: Resume, out: &mut Out) -> Outcome {
    let (store, namespace) =
        (stores::store(args.target.store.clone())?, &args.target.namespace.namespace);
    let builder = |table| stores::sequences(Segments::builder(), namespace, table);
    let sequences = match &args.sequence {
        Some(name) => vec![builder(args.table.map(Into::into)).inspect(store.clone(), name)?],
        None => builder(None)
            .list(store.clone())?
            .into_iter()
            .filter(|sequence| sequence.state == SequenceState::Stopped)
            .collect(),
    };
    if sequences.is_empty() {
        crate::warn("no sequence has stopped");
    }
    // Every number is worked out before any is changed.
    let plans = sequences
        .iter()
        .map(|sequence| plan(&args, &*store, sequence))
        .collect::<Outcome<Vec<_>>>()?;
    for (sequence, (above, why)) in sequences.iter().zip(plans) {
        let StoredSequence { name, table, number, stride_and_offset, .. } = sequence;
        if !args.target.json {
            writeln!(out, "{name:?} is at {number}, and is to go on above {above}: {why}")
                .and_then(|()| out.flush())?;
        }
        let mut last = above.max(*number);
        if !args.dry_run {
            builder(*table).resume_above(store.clone(), name, above)?;
            last = builder(*table).inspect(store.clone(), name)?.number;
        }
        let (stride, offset) = stride_and_offset.unwrap_or((1, 0));
        let next = last + 1 + (offset + stride - (last + 1) % stride) % stride;
        if args.target.json {
            let (above, next) = (above.to_string(), next.to_string());
            writeln!(
                out,
                "{}",
                serde_json::json!({ "sequence": name, "above": above, "next": next, "resumed": !args.dry_run })
            )?;
        } else {
            let outcome = if args.dry_run {
                "is unchanged; its next number would be"
            } else {
                "is resumed; the next number that the store gives is"
            };
            writeln!(out, "{name:?} {outcome} {next}")?;
        }
    }
    Ok(())
}

/// The number to go on above, and where it comes from.
fn plan(args: &Resume, store: &dyn Store, sequence: &StoredSequence) -> Outcome<(u64, String)> {
    let StoredSequence { name, number, reported, .. } = sequence;
    if let Some(above) = args.above {
        let refusal = || {
            Failure::Input(format!(
                "a running process has reserved numbers of {name:?} up to {reported}, so {above} is too low"
            ))
        };
        return (above >= *reported).then(|| (above, "as given".into())).ok_or_else(refusal);
    }
    let mut known = vec![
        (*number, "the store's number".to_owned()),
        (*reported, "the highest that a running process has reported".into()),
    ];
    if let Some(path) = &args.above_column {
        let (table, column) = path
            .rsplit_once('.')
            .ok_or_else(|| Failure::Input("write --above-column as TABLE.COLUMN".into()))?;
        let tables = store.tables().ok_or_else(|| {
            Failure::Input(
                "--above-column needs a SQL store: look the number up, and pass --above".into(),
            )
        })?;
        known.push((tables.highest(table, column)?.unwrap_or(0), format!("the highest in {path}")));
    }
    let (highest, source) = known.into_iter().rev().max_by_key(|known| known.0).unwrap_or_default();
    let margin = args.margin.unwrap_or(0);
    let above = highest.checked_add(margin).filter(|&above| above < casflake::store::MAX_VALUE);
    let above = above.ok_or_else(|| {
        Failure::Input(format!(
            "a margin of {margin} leaves no numbers: a sequence ends at 2^63 - 1"
        ))
    })?;
    Ok((above, format!("{source}, {highest}, plus {margin}")))
}
