//! The command line.

use crate::input::Input;
use casflake::{Layout, SqlDialect, store::Table};
use clap::{Args, Parser, Subcommand, ValueEnum};
use std::path::PathBuf;

/// Makes, decodes and checks unique, time-ordered 64-bit IDs.
#[derive(Parser)]
#[command(
    name = "casflake",
    version,
    after_help = "\
Examples:
  casflake next --worker 7 -n 3
  casflake next --store postgres://db/app
  casflake decode --layout discord 175928847299117063
  casflake audit --field order_id orders.csv
  casflake range 2026-01-01 2026-02-01

Exit codes:
  0 done    1 duplicates found, or a store needs a person    2 bad arguments or input
  3 unavailable for now, so try again    4 refused, or output failed"
)]
pub struct Cli {
    #[command(subcommand)]
    pub command: Command,
}

#[derive(Subcommand)]
pub enum Command {
    /// Prints new IDs, one a line
    #[command(
        after_help = "Examples:\n  casflake next --worker 7 -n 3\n  casflake next --store postgres://db/app\n  casflake next --store mysql://db/app --sequence orders"
    )]
    Next(Next),
    /// Prints new UUIDs, of version 7 unless told otherwise
    #[command(after_help = "Examples:\n  casflake uuid -n 3\n  casflake uuid --v4")]
    Uuid(Uuid),
    /// Shows the time, worker and sequence of IDs, and the time of UUIDs of version 7
    #[command(
        after_help = "Examples:\n  casflake decode --layout twitter 1278735254782615552\n  tail -f app.log | casflake decode --field order_id --json"
    )]
    Decode(Decode),
    /// Looks for duplicates among IDs, and exits with 1 if there are any
    #[command(
        after_help = "Examples:\n  casflake audit host-a.log host-b.log\n  casflake audit --field order_id orders.csv"
    )]
    Audit(Audit),
    /// Prints the IDs that bound an interval: the first in it, and the first after it
    #[command(
        after_help = "Examples:\n  casflake range 2026-01-01 2026-02-01\n  casflake range '2026-03-01 09:00+01:00' 2026-03-01T12:00Z --json"
    )]
    Range(TimeRange),
    /// Vouches that a store or a sequence is new, or resumes a sequence; not for start-up scripts
    #[command(
        after_help = "Examples:\n  casflake init redis://cache\n  casflake init mysql://db/app --sequence orders --max-rate 10000\n  casflake init mysql://db/app --sequence orders --above 5000000"
    )]
    Init(Init),
    /// Serves IDs, sequences and UUIDs over HTTP, also on Leaf's and Tinyid's routes
    #[command(
        after_help = "Examples:\n  casflake serve --worker 7\n  CASFLAKE_TOKEN=secret casflake serve --store postgres://db/app --listen 0.0.0.0:8080\n  curl localhost:8080/v1/ids?count=3"
    )]
    Serve(Serve),
    /// Shows a store's clock, waits, workers and sequences, and exits with 1 if something needs a person
    #[command(after_help = "Example:\n  casflake status postgres://db/app")]
    Status(Status),
    /// Lets a sequence that stopped go on, above every number that may have been given
    #[command(
        after_help = "Examples:\n  casflake resume mysql://db/app --all --margin 1000000 --dry-run\n  casflake resume mysql://db/app --sequence orders --above-column orders.id --margin 100000"
    )]
    Resume(Resume),
    /// Lists the workers that have been used, and whether each can be claimed
    #[command(after_help = "Example:\n  casflake workers postgres://db/app")]
    Workers(Workers),
    /// Prints the SQL that makes casflake's table, for a role that may not create it
    #[command(after_help = "Example:\n  casflake schema postgres | psql app")]
    Schema {
        /// Which kind of database
        #[arg(ignore_case = true, default_value = "postgres")]
        database: Database,
    },
    /// Prints a completion script
    #[command(after_help = "Example:\n  source <(casflake completions bash)")]
    Completions {
        /// Which shell
        shell: clap_complete::Shell,
    },
}

#[derive(Args)]
pub struct Format {
    /// A preset, or fields and an epoch, as in time:41,worker:10,sequence:12@2024-01-01
    #[arg(long, short, env = "CASFLAKE_LAYOUT", default_value = "default")]
    pub layout: Layout,
    /// Prints JSON, one object a line
    #[arg(long)]
    pub json: bool,
}

#[derive(Args)]
pub struct Namespace {
    /// Keeps these records apart from others in the store
    #[arg(long, env = "CASFLAKE_NAMESPACE", default_value = "default")]
    pub namespace: String,
}

#[derive(Args)]
pub struct Next {
    /// How many
    #[arg(short = 'n', long, default_value_t = 1)]
    pub count: u64,
    /// Takes plain numbers from this sequence instead
    #[arg(long, value_name = "NAME", conflicts_with_all = ["worker", "workers"])]
    pub sequence: Option<String>,
    /// The sequence is a row of another system's table
    #[arg(long, requires = "sequence", ignore_case = true)]
    pub table: Option<OtherTable>,
    #[command(flatten)]
    pub issuing: Issuing,
    #[command(flatten)]
    pub format: Format,
}

#[derive(Args)]
pub struct Uuid {
    /// How many
    #[arg(short = 'n', long, default_value_t = 1)]
    pub count: u64,
    /// Makes random UUIDs, with no time in them
    #[arg(long)]
    pub v4: bool,
    /// Prints JSON, one object a line
    #[arg(long)]
    pub json: bool,
}

#[derive(Args)]
pub struct Serve {
    /// Where to listen. Any address but loopback needs a token, or --no-token
    #[arg(long, value_name = "ADDRESS", env = "CASFLAKE_LISTEN", default_value = "127.0.0.1:8080")]
    pub listen: String,
    /// The bearer token that clients must send; safer in the variable
    #[arg(long, env = "CASFLAKE_TOKEN", hide_env_values = true)]
    pub token: Option<String>,
    /// Serves anyone who can reach the address
    #[arg(long)]
    pub no_token: bool,
    /// Sequences are rows of this table. With tinyid, its tokens are required too
    #[arg(long, ignore_case = true)]
    pub table: Option<OtherTable>,
    /// A preset, or fields and an epoch
    #[arg(long, short, env = "CASFLAKE_LAYOUT", default_value = "default")]
    pub layout: Layout,
    #[command(flatten)]
    pub issuing: Issuing,
}

#[derive(Args)]
pub struct Status {
    /// A state file or a database URL [default: the file in your state folder]
    #[arg(value_name = "PATH|URL", env = "CASFLAKE_STORE", hide_env_values = true)]
    pub store: Option<PathBuf>,
    #[command(flatten)]
    pub namespace: Namespace,
    /// Prints JSON
    #[arg(long)]
    pub json: bool,
}

#[derive(Args)]
#[command(group = clap::ArgGroup::new("which").required(true), group = clap::ArgGroup::new("how").required(true).multiple(true))]
pub struct Resume {
    #[command(flatten)]
    pub target: Status,
    /// The sequence, which must exist
    #[arg(long, value_name = "NAME", group = "which")]
    pub sequence: Option<String>,
    /// Every sequence that has stopped
    #[arg(long, group = "which", conflicts_with_all = ["above", "above_column", "table"])]
    pub all: bool,
    /// The sequence is a row of another system's table
    #[arg(long, ignore_case = true)]
    pub table: Option<OtherTable>,
    /// Goes on above this number
    #[arg(long, value_name = "N", group = "how", conflicts_with_all = ["margin", "above_column"])]
    pub above: Option<u64>,
    /// Skips this many numbers past the highest that is known
    #[arg(long, value_name = "N", group = "how")]
    pub margin: Option<u64>,
    /// Also counts the highest value in this column of the store's database as known
    #[arg(long, value_name = "TABLE.COLUMN", requires = "margin", group = "how")]
    pub above_column: Option<String>,
    /// Shows what it would do, and changes nothing
    #[arg(long)]
    pub dry_run: bool,
}

#[derive(Args)]
pub struct LayoutSource {
    /// Takes the layout from this state file or database, in place of --layout
    #[arg(long, short, value_name = "PATH|URL")]
    pub store: Option<PathBuf>,
    #[command(flatten)]
    pub namespace: Namespace,
}

#[derive(Args)]
pub struct Reading {
    /// The column (a name, or a number from 1), JSON path or log key that holds the IDs; '*' takes every long ID
    #[arg(long, short, alias = "column", value_name = "NAME", env = "CASFLAKE_FIELD")]
    pub field: Option<String>,
    /// The input's format [default: decided from its first lines]
    #[arg(long, short, value_name = "FORMAT", ignore_case = true)]
    pub input: Option<Input>,
}

#[derive(Args)]
pub struct Decode {
    /// The IDs, or any text that has them. With none, reads a list, a table, JSON or a log from standard input
    #[arg(value_name = "ID", allow_negative_numbers = true)]
    pub ids: Vec<String>,
    #[command(flatten)]
    pub reading: Reading,
    #[command(flatten)]
    pub layout_source: LayoutSource,
    #[command(flatten)]
    pub format: Format,
}

#[derive(Args)]
pub struct Audit {
    /// Lists, tables, JSON or logs. With none, or -, reads standard input
    #[arg(value_name = "FILE")]
    pub files: Vec<PathBuf>,
    #[command(flatten)]
    pub reading: Reading,
    #[command(flatten)]
    pub layout_source: LayoutSource,
    #[command(flatten)]
    pub format: Format,
}

#[derive(Args)]
pub struct TimeRange {
    /// The start: a date, a date and time (UTC unless it has an offset), Unix milliseconds, or now
    pub from: String,
    /// The end, which is left out
    pub to: String,
    /// Prints a SQL condition on the column `id` instead, and an expression for its time
    #[arg(long, value_name = "DATABASE", ignore_case = true, conflicts_with = "json")]
    pub sql: Option<Database>,
    #[command(flatten)]
    pub format: Format,
}

#[derive(Args)]
pub struct Init {
    /// A state file or a database URL [default: the file in your state folder]
    #[arg(value_name = "PATH|URL", env = "CASFLAKE_STORE", hide_env_values = true)]
    pub store: Option<PathBuf>,
    /// Prints JSON
    #[arg(long)]
    pub json: bool,
    /// Makes this sequence, for segments and counters
    #[arg(long, value_name = "NAME")]
    pub sequence: Option<String>,
    /// Makes the sequence continue above this number, whether or not it exists
    #[arg(long, value_name = "N", requires = "sequence")]
    pub above: Option<u64>,
    /// The most numbers a second, so that it goes on by itself after a failover; also changes the rate
    #[arg(long, value_name = "N", requires = "sequence", conflicts_with = "table")]
    pub max_rate: Option<u64>,
    /// The sequence is a row of another system's table
    #[arg(long, requires = "sequence", ignore_case = true)]
    pub table: Option<OtherTable>,
    #[command(flatten)]
    pub namespace: Namespace,
}

#[derive(Args)]
pub struct Workers {
    /// A state file or a database URL [default: the file in your state folder]
    #[arg(value_name = "PATH|URL", env = "CASFLAKE_STORE", hide_env_values = true)]
    pub store: Option<PathBuf>,
    /// Lists only these
    #[arg(long, value_name = "A..B")]
    pub workers: Option<String>,
    #[command(flatten)]
    pub namespace: Namespace,
    /// Prints JSON, one object a line
    #[arg(long)]
    pub json: bool,
}

#[derive(Clone, Copy, Debug, ValueEnum)]
pub enum Database {
    #[value(alias = "postgresql")]
    Postgres,
    #[value(alias = "mariadb")]
    Mysql,
}

impl From<Database> for SqlDialect {
    fn from(database: Database) -> SqlDialect {
        match database {
            Database::Postgres => SqlDialect::Postgres,
            Database::Mysql => SqlDialect::MySql,
        }
    }
}

#[derive(Clone, Copy, Debug, ValueEnum)]
pub enum OtherTable {
    Leaf,
    Tinyid,
    Plain,
}

impl From<OtherTable> for Table {
    fn from(table: OtherTable) -> Table {
        match table {
            OtherTable::Leaf => Table::Leaf,
            OtherTable::Tinyid => Table::Tinyid,
            OtherTable::Plain => Table::Plain,
        }
    }
}

/// The settings of a generator.
#[derive(Args)]
pub struct Issuing {
    /// The worker to issue as, which no other host may use, or a pod's name such as orders-3 [env: CASFLAKE_WORKER]
    #[arg(long, short, conflicts_with = "workers")]
    pub worker: Option<String>,
    /// The workers to choose from, without B; A..=B includes it [env: CASFLAKE_WORKERS]
    #[arg(long, value_name = "A..B")]
    pub workers: Option<String>,
    /// Holds this many neighbouring workers, for that many times the IDs per tick [env: CASFLAKE_WORKER_COUNT]
    #[arg(long)]
    pub worker_count: Option<String>,
    /// A state file or a database URL [default: a file in your state folder]
    #[arg(long, short, value_name = "PATH|URL", env = "CASFLAKE_STORE", hide_env_values = true)]
    pub store: Option<PathBuf>,
    /// How far the clock may be behind the store, as in 3h [default: 1h] [env: CASFLAKE_MAX_ROLLBACK]
    #[arg(long, value_name = "TIME")]
    pub max_rollback: Option<String>,
    #[command(flatten)]
    pub namespace: Namespace,
}
