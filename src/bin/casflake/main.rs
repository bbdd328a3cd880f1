//! The `casflake` command.

mod args;
mod audit;
mod decode;
mod failure;
mod generate;
mod init;
mod input;
mod log;
#[path = "../../store/password.rs"]
mod password;
mod plausible;
mod range;
mod redact;
mod resume;
mod serve;
mod status;
mod stores;
mod workers;

use args::{Cli, Command};
use clap::{CommandFactory, Parser};
use failure::{Failure, Outcome};
use redact::without_secrets;
use std::{
    io::{self, BufWriter, StdoutLock, Write},
    process::ExitCode,
};

type Out = BufWriter<StdoutLock<'static>>;

fn main() -> ExitCode {
    let command = Cli::try_parse().unwrap_or_else(|error| exit_with(&error)).command;
    log::start(if matches!(command, Command::Serve(_)) {
        tracing::Level::INFO
    } else {
        tracing::Level::WARN
    });
    let mut out = BufWriter::with_capacity(1 << 16, io::stdout().lock());
    let outcome = run(command, &mut out);
    let flushed = out.flush().map_err(Failure::from);
    outcome.and(flushed).map_or_else(Failure::report, |()| ExitCode::SUCCESS)
}

fn run(command: Command, out: &mut Out) -> Outcome {
    match command {
        Command::Next(args) => generate::next(args, out),
        Command::Uuid(args) => generate::uuid(&args, out),
        Command::Decode(mut args) => {
            stores::take_layout(&args.layout_source, &mut args.format.layout)
                .and_then(|()| decode::run(&args, out))
        }
        Command::Audit(mut args) => {
            stores::take_layout(&args.layout_source, &mut args.format.layout)
                .and_then(|()| audit::run(&args, out))
        }
        Command::Serve(args) => serve::run(args, out),
        Command::Status(args) => status::run(args, out),
        Command::Resume(args) => resume::run(args, out),
        Command::Range(args) => range::run(&args, out),
        Command::Init(args) => init::run(args, out),
        Command::Workers(args) => workers::run(args, out),
        Command::Schema { database } => {
            Ok(writeln!(out, "{}", casflake::store::schema(database.into()))?)
        }
        Command::Completions { shell } => {
            // Into memory first, since the generator panics on a closed pipe.
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::command(), "casflake", &mut script);
            Ok(out.write_all(&script)?)
        }
    }
}

/// Unix milliseconds as RFC 3339, or `None` past the year 9999.
fn time_text(unix_ms: u64) -> Option<String> {
    Some(format!("{:.3}", jiff::Timestamp::from_millisecond(unix_ms.try_into().ok()?).ok()?))
}

fn warn(message: impl std::fmt::Display) {
    let _ = writeln!(io::stderr(), "casflake: {}", without_secrets(message.to_string()));
}

fn exit_with(error: &clap::Error) -> ! {
    let message = error.render().to_string();
    let shown = without_secrets(message.clone());
    if shown == message {
        error.exit();
    }
    // A parser's complaint may quote a piece of the argument.
    let cause = std::error::Error::source(error).map(|cause| without_secrets(format!(": {cause}")));
    let _ = write!(io::stderr(), "{}", shown.replace(&cause.unwrap_or_default(), ""));
    std::process::exit(error.exit_code());
}
