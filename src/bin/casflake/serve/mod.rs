//! `serve`.

mod access;
mod answer;
mod listen;
mod others;
mod routes;
mod sequences;

use crate::{
    Out,
    args::{OtherTable, Serve},
    failure::{Failure, Outcome},
    generate, stores,
};
use access::Access;
use casflake::Generator;
use metrics_exporter_prometheus::{PrometheusBuilder, PrometheusHandle};
use sequences::Sequences;
use std::io::Write;

/// What the handlers share. It lives as long as the process.
pub struct Service {
    ids: Generator,
    sequences: Sequences,
    access: Access,
    metrics: PrometheusHandle,
}

fn cannot(what: &str, cause: impl std::fmt::Display) -> Failure {
    Failure::Input(format!("cannot {what}: {cause}"))
}

pub fn run(args: Serve, out: &mut Out) -> Outcome {
    let listening = format!("listen on {}", args.listen);
    let socket = listen::bind(&args.listen).map_err(|cause| cannot(&listening, cause))?;
    let address = socket.local_addr().map_err(|cause| cannot(&listening, cause))?;
    let token = args.token.map(|token| token.trim().to_owned()).filter(|token| !token.is_empty());
    if token.is_none() && !address.ip().is_loopback() && !args.no_token {
        return Err(Failure::Input(format!(
            "anyone who can reach {address} could take IDs: set CASFLAKE_TOKEN, or pass --no-token"
        )));
    }

    let metrics = PrometheusBuilder::new()
        .install_recorder()
        .map_err(|cause| cannot("keep metrics", cause))?;
    let store = stores::store(args.issuing.store.clone())?;
    let access =
        Access::new(token, matches!(args.table, Some(OtherTable::Tinyid)).then(|| store.clone()))?;
    // A store of its own, so that renewal never queues behind the sequences.
    let ids = generate::open(&args.issuing, args.layout)?;
    let sequences = Sequences::new(store, args.issuing.namespace.namespace.clone(), args.table);
    let service: &'static Service =
        Box::leak(Box::new(Service { ids, sequences, access, metrics }));

    let runtime = tokio::runtime::Runtime::new().map_err(|cause| cannot("start threads", cause))?;
    let served = runtime.block_on(async {
        let (listener, stop) = listen::start(socket).map_err(|cause| cannot(&listening, cause))?;
        writeln!(out, "listening on http://{address}").and_then(|()| out.flush())?;
        tokio::spawn(service.access.refresh());
        listen::serve(listener, routes::all(service), stop).await;
        Ok(())
    });
    runtime.shutdown_background();
    generate::wait_out_lead(&args.issuing, &service.ids);
    service.ids.close().unwrap_or_else(crate::warn);
    served
}
