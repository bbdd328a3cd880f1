//! `init`.

use crate::{Out, args::Init, failure::Outcome, stores};
use casflake::{Generator, Segments};
use std::io::Write;

pub fn run(args: Init, out: &mut Out) -> Outcome {
    let (store, namespace) = (stores::store(args.store)?, &args.namespace.namespace);
    let mut sequences = stores::sequences(Segments::builder(), namespace, args.table);
    if let Some(max_rate) = args.max_rate {
        sequences = sequences.max_rate(max_rate);
    }
    let made = |is_new| match args.max_rate {
        _ if is_new => "is ready".to_owned(),
        Some(max_rate) => format!("exists, and may now give {max_rate} numbers a second"),
        None => "exists, and is unchanged".into(),
    };
    let (kind, name, outcome) = match (&args.sequence, args.above) {
        (Some(name), Some(above)) => {
            sequences.resume_above(store.clone(), name, above)?;
            ("sequence", name, format!("continues above {above}"))
        }
        (Some(name), None) => {
            let is_new = sequences.init(store.clone(), name)?;
            if is_new && args.max_rate.is_none() && args.table.is_none() && !store.is_local() {
                crate::warn(
                    "with no --max-rate, this sequence stops after a failover until someone resumes it",
                );
            }
            ("sequence", name, made(is_new))
        }
        (None, _) => (
            "namespace",
            namespace,
            made(Generator::builder().namespace(namespace).init(store.clone())?),
        ),
    };
    Ok(if args.json {
        writeln!(
            out,
            "{}",
            serde_json::json!({ kind: name, "store": store.name(), "outcome": outcome })
        )
    } else {
        writeln!(out, "the {kind} {name:?} on {} {outcome}", store.name())
    }?)
}
