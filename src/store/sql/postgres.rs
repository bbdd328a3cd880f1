use super::{
    Answer,
    dialect::{Dialect, connect_to_sqlx, hex},
    link::Script,
    tls::{check_sole_roots, take_parameters},
};
use crate::{
    Result, SqlDialect,
    error::{ensure, error},
    store::{Lineage, url::bad_url},
};
use sqlx::{
    ConnectOptions, PgConnection, Postgres,
    postgres::{PgConnectOptions, PgSslMode},
};

connect_to_sqlx!(Postgres);

/// What `BEGIN_WRITE` does, in a form that needs no planning at each call.
const BEGIN_QUICKLY: &str =
    "SET TRANSACTION ISOLATION LEVEL READ COMMITTED; SET LOCAL lock_timeout = 4000;";
const DURABLY: &str = "CASE current_setting('synchronous_commit') WHEN 'off' THEN set_config('synchronous_commit', 'on', true) = 'on' ELSE true END";

fn regclass(table: &str) -> String {
    format!("{}::regclass", Postgres::literal(table))
}

impl Dialect for Postgres {
    const DIALECT: SqlDialect = SqlDialect::Postgres;
    // PgBouncer keeps no session state.
    const SET_UP: &str = "";
    // Statements that are sent together are one transaction already.
    const BEGIN_READ: &str = "SET LOCAL lock_timeout = 4000;";
    /// Raises `synchronous_commit` from `off` for this transaction, and lowers nothing.
    const BEGIN_WRITE: &str = "SET TRANSACTION ISOLATION LEVEL READ COMMITTED; SET LOCAL lock_timeout = 4000; \
        SELECT set_config('synchronous_commit', 'on', true) WHERE current_setting('synchronous_commit') = 'off';";
    const END: &str = "";
    const CLOCK: &str = "floor(extract(epoch FROM clock_timestamp()) * 1000)::bigint";
    const INSERT: (&str, &str) = ("INSERT INTO", "ON CONFLICT (name) DO NOTHING");
    const NO_SUCH_TABLE: &str = "42P01";

    const IS_WRITABLE: &str = "SELECT (current_setting('transaction_read_only') = 'off')::int";
    const IF_REPLICA: &str = "SELECT '\treplica' WHERE pg_is_in_recovery();";
    /// A search path in the URL is a choice. Any other was made by a default, and may differ by role.
    const RIVAL_TABLES: &str = "SELECT count(*), string_agg(relnamespace::regnamespace::text, ' and ') FROM pg_class \
        WHERE relname = 'casflake_records' AND relkind = 'r' HAVING CASE WHEN count(*) > 1 \
        THEN (SELECT source <> 'client' FROM pg_settings WHERE name = 'search_path') END;";

    fn options(mut url: url::Url) -> Result<PgConnectOptions> {
        let names = [
            "sslmode",
            "sslrootcert",
            "sslca",
            "sslcert",
            "sslkey",
            "ssl",
            "requiressl",
            "channelbinding",
            "targetsessionattrs",
        ];
        let taken = take_parameters(&mut url, &names)?;
        let get = |name: &str| taken.get(name).map(String::as_str);
        ensure!(
            matches!(get("targetsessionattrs"), None | Some("any" | "read-write" | "primary")),
            Config,
            "casflake writes, so target_session_attrs must be read-write, primary or any"
        );
        let variable = |name| std::env::var(name).ok().filter(|value| !value.is_empty());
        let roots = get("sslrootcert")
            .or(get("sslca"))
            .map(String::from)
            .or_else(|| variable("PGSSLROOTCERT"));
        let demands_tls = get("ssl") == Some("true") || get("requiressl") == Some("1");
        let mode = get("sslmode")
            .map(String::from)
            .or(demands_tls.then(|| "require".into()))
            .or_else(|| variable("PGSSLMODE"));
        let mut mode = mode.map(|mode| mode.parse::<PgSslMode>()).transpose().map_err(bad_url)?;
        match (roots.as_deref(), mode) {
            (Some("system"), None | Some(PgSslMode::VerifyFull)) => {
                mode = Some(PgSslMode::VerifyFull)
            }
            (Some("system"), _) => {
                return Err(error!(Config, "sslrootcert=system needs sslmode=verify-full"));
            }
            (None, _) | (_, Some(PgSslMode::Disable)) => {}
            // With a root certificate, libpq checks the chain whenever it uses TLS.
            (Some(file), _) => {
                check_sole_roots(file)?;
                mode = mode
                    .filter(|mode| matches!(mode, PgSslMode::VerifyFull))
                    .or(Some(PgSslMode::VerifyCa));
            }
        }
        ensure!(
            get("channelbinding") != Some("require"),
            Config,
            "casflake cannot obey channel_binding=require: write sslmode=verify-full in its place, which also proves who the server is"
        );
        let mut options = PgConnectOptions::from_url(&url).map_err(bad_url)?;
        options = options.ssl_mode(mode.unwrap_or_default()).ssl_root_cert_from_pem(Vec::new());
        if let Some(file) = get("sslcert") {
            options = options.ssl_client_cert(file);
        }
        if let Some(file) = get("sslkey") {
            options = options.ssl_client_key(file);
        }
        // PgBouncer refuses this start-up parameter.
        Ok(options.extra_float_digits(None))
    }

    /// The server's start, which also differs on a replica; and the table's OID and file, which differ
    /// in another database, and after a restore or a `TRUNCATE`.
    fn identity(table: &str) -> String {
        let table = regclass(table);
        format!(
            "concat_ws('/', extract(epoch FROM pg_postmaster_start_time()), {table}::oid, pg_relation_filepath({table}))"
        )
    }

    fn flaw(_: &str) -> Option<String> {
        None
    }

    fn format_1_identity(table: &str) -> String {
        format!(
            "concat_ws('/', (pg_control_system()).system_identifier, left(pg_walfile_name(pg_current_wal_lsn()), 8), \
             {}::oid, CASE current_setting('fsync') WHEN 'off' THEN extract(epoch FROM pg_postmaster_start_time()) END)",
            regclass(table)
        )
    }

    /// Statistics are kept over a clean stop, and reset by any recovery, so by a crash or a base backup.
    /// Neon keeps its data apart from the server, and has a new timeline of its own for each restore.
    fn lineage(table: &str, ask: &dyn Fn(&str) -> Result<Vec<String>>) -> Result<Lineage> {
        let table = regclass(table);
        let mut row = ask(&format!(
            "SELECT concat_ws('/', (SELECT oid FROM pg_database WHERE datname = current_database()), {table}::oid), \
             COALESCE(nullif(current_setting('neon.timeline_id', true), ''), (SELECT extract(epoch FROM stats_reset)::text FROM pg_stat_archiver)) \
             || '/' || COALESCE(pg_relation_filepath({table}), ''), concat(inet_server_addr(), ':', inet_server_port())"
        ))?
        .into_iter();
        let [place, unbroken, address] = [(); 3].map(|()| row.next().unwrap_or_default());
        // A promotion shows in the first of these timelines until a checkpoint moves it to the second.
        let cluster = ask("SELECT concat_ws('/', (pg_control_system()).system_identifier, \
             greatest((pg_control_recovery()).min_recovery_end_timeline, (pg_control_checkpoint()).timeline_id))");
        let server = match cluster {
            Ok(cluster) => format!("{}/{place}", cluster.concat()),
            // A service may refuse those calls. Then a crash cannot be told from a promotion.
            Err(error) if error.retry_after().is_none() => String::new(),
            Err(error) => return Err(error),
        };
        Ok(Lineage { server, promotion: String::new(), unbroken, address })
    }

    fn column_type(table: &str, column: &str) -> String {
        format!(
            "SELECT pg_typeof((SELECT {} FROM {} LIMIT 0))",
            Self::DIALECT.quote(column),
            Self::DIALECT.quote(table)
        )
    }

    fn find_table(create: Option<&str>) -> String {
        const TABLES: &str = "FROM pg_class WHERE relname = 'casflake_records' AND relkind = 'r'";
        let create = create.map(|create| {
            // The lock keeps two roles from each making one in a schema of its own.
            format!("{}SELECT pg_advisory_xact_lock(7161131800432044901); DO $$ BEGIN IF NOT EXISTS (SELECT {TABLES}) THEN {create} END IF; END $$;", Self::BEGIN_WRITE)
        });
        format!("{}SELECT 'table', oid::regclass {TABLES}", create.unwrap_or_default())
    }

    /// Escapes are read in the server's encoding, so text outside ASCII is converted to that.
    fn literal(text: &str) -> String {
        if text.is_ascii() {
            format!("E'{}'", hex(text, "\\x"))
        } else {
            format!("convert_from(decode('{}', 'hex'), 'UTF8')", hex(text, ""))
        }
    }

    fn quick_add(table: &str, key: &str, amount: u64, guard_key: &str) -> Script {
        let (key, guard_key, identity) =
            (Self::literal(key), Self::literal(guard_key), Self::identity(table));
        let add = |key: &str, amount: &str| {
            format!(
                "UPDATE {table} SET value = value + {amount} WHERE name = {key} AND {DURABLY} RETURNING value, {identity};"
            )
        };
        let get = |key: &str| {
            format!("SELECT name, value, token, note, format FROM {table} WHERE name = {key};")
        };
        let prepare = format!(
            "{BEGIN_QUICKLY}PREPARE casflake_add (text, bigint) AS {} PREPARE casflake_get (text) AS {}",
            add("$1", "$2"),
            get("$1")
        );
        Script {
            text: [BEGIN_QUICKLY, &add(&key, &amount.to_string()), &get(&guard_key)].concat(),
            prepared: Some((
                prepare,
                format!(
                    "{BEGIN_QUICKLY}EXECUTE casflake_add ({key}, {amount}); EXECUTE casflake_get ({guard_key});"
                ),
            )),
        }
    }

    fn tagged(sql: &str, tag: &str) -> String {
        format!("/*{tag}*/{sql}")
    }

    fn find_tagged(tag: &str) -> String {
        format!(
            "SELECT pid FROM pg_stat_activity WHERE state = 'active' AND query LIKE '/*{tag}*/%'"
        )
    }

    fn end_backend(id: u64) -> String {
        format!("SELECT pg_terminate_backend({id})")
    }

    fn exchange(
        connection: &mut PgConnection,
        sql: String,
    ) -> impl Future<Output = Result<Answer, sqlx::Error>> {
        exchange(connection, sql)
    }
}
