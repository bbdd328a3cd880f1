use super::{
    Answer,
    dialect::{Dialect, connect_to_sqlx, hex},
    link::Script,
    tls::{check_sole_roots, take_parameters},
};
use crate::{
    Result, SqlDialect,
    store::{Lineage, url::bad_url},
};
use sqlx::{
    ConnectOptions, MySql, MySqlConnection,
    mysql::{MySqlConnectOptions, MySqlSslMode},
};

connect_to_sqlx!(MySql);

/// An expression. A server is demoted by `read_only`, and Aurora's readers have `innodb_read_only`.
macro_rules! is_writable {
    () => {
        "(@@read_only IN ('0', 'OFF') AND @@innodb_read_only = 0)"
    };
}

fn made(table: &str) -> String {
    format!(
        "(SELECT CONCAT_WS('/', UNIX_TIMESTAMP(create_time), IFNULL(engine, 'view')) FROM information_schema.tables WHERE table_schema = DATABASE() AND table_name = '{table}')"
    )
}

impl Dialect for MySql {
    const DIALECT: SqlDialect = SqlDialect::MySql;
    /// A strict mode refuses a sum that the column cannot hold, where another would cut it. No
    /// connection outlives the server's run, so its start, and what differs on a replica or in another
    /// database, are worked out once. Only MySQL reads `/*!50700`
    /// comments, and only MariaDB `/*M!`.
    const SET_UP: &str = "SET SESSION autocommit = 1, lock_wait_timeout = 4, innodb_lock_wait_timeout = 4, sql_mode = 'STRICT_ALL_TABLES', \
        @casflake_start = (SELECT UNIX_TIMESTAMP() - variable_value FROM /*M! information_schema.global_status */ \
        /*!50700 performance_schema.global_status */ WHERE variable_name = 'UPTIME'); \
        SET @casflake_server = CONCAT_WS('/', @@server_id /*!50700 , @@server_uuid */, CRC32(DATABASE())); \
        SET @casflake_run = CONCAT(@casflake_server, '/', @casflake_start, '/');";
    const BEGIN_READ: &str = "START TRANSACTION;";
    const BEGIN_WRITE: &str = "START TRANSACTION;";
    const END: &str = "COMMIT";
    const CLOCK: &str = "TIMESTAMPDIFF(MICROSECOND, '1970-01-01', UTC_TIMESTAMP(3)) DIV 1000";
    const INSERT: (&str, &str) = ("INSERT IGNORE INTO", "");
    const NO_SUCH_TABLE: &str = "42S02";

    const IS_WRITABLE: &str = concat!("SELECT ", is_writable!());
    const IF_REPLICA: &str =
        concat!("SELECT '\treplica' FROM DUAL WHERE NOT ", is_writable!(), ";");
    const RIVAL_TABLES: &str = "";

    fn options(mut url: url::Url) -> Result<MySqlConnectOptions> {
        let names = [
            "sslmode",
            "sslca",
            "sslcert",
            "sslkey",
            "usessl",
            "requiressl",
            "verifyservercertificate",
            "tlssniservername",
        ];
        let taken = take_parameters(&mut url, &names)?;
        let get = |name: &str| taken.get(name).map(String::as_str);
        let is = |name, value: &str| get(name).is_some_and(|text| text.eq_ignore_ascii_case(value));
        let mode = match get("sslmode") {
            Some(mode) => mode
                .replace('-', "_")
                .to_ascii_lowercase()
                .replace("verify_full", "verify_identity")
                .parse()
                .map_err(bad_url)?,
            None if is("usessl", "false") => MySqlSslMode::Disabled,
            None if is("verifyservercertificate", "true") || get("sslca").is_some() => {
                MySqlSslMode::VerifyCa
            }
            None if is("requiressl", "true") => MySqlSslMode::Required,
            None => MySqlSslMode::Preferred,
        };
        if let (Some(file), MySqlSslMode::VerifyCa | MySqlSslMode::VerifyIdentity) =
            (get("sslca"), mode)
        {
            check_sole_roots(file)?;
        }
        let mut options = MySqlConnectOptions::from_url(&url).map_err(bad_url)?.ssl_mode(mode);
        if let Some(file) = get("sslcert") {
            options = options.ssl_client_cert(file);
        }
        if let Some(file) = get("sslkey") {
            options = options.ssl_client_key(file);
        }
        if let Some(name) = get("tlssniservername") {
            options = options.tls_sni_servername(name);
        }
        // Saves the round trip that sets these, and keeps `now()` in the zone that Tinyid's servers use.
        Ok(options
            .pipes_as_concat(false)
            .no_engine_substitution(false)
            .timezone(None)
            .set_names(false))
    }

    /// The server and its start, and the table's creation time, which a restore changes, and engine.
    fn identity(table: &str) -> String {
        format!("CONCAT(@casflake_run, {})", made(table))
    }

    fn flaw(identity: &str) -> Option<String> {
        const TRANSACTIONAL: [&str; 4] = ["innodb", "rocksdb", "tokudb", "ndbcluster"];
        let engine = identity
            .rsplit('/')
            .next()
            .filter(|engine| !TRANSACTIONAL.contains(&&*engine.to_ascii_lowercase()))?;
        Some(format!(
            "has the engine {engine}, which has no transactions: run ALTER TABLE with ENGINE = InnoDB"
        ))
    }

    fn format_1_identity(table: &str) -> String {
        format!(
            "CONCAT_WS('/', @@server_id /*!50700 , @@server_uuid */, \
             (SELECT UNIX_TIMESTAMP(create_time) FROM information_schema.tables WHERE table_schema = DATABASE() AND table_name = '{table}'), \
             IF(@@innodb_flush_log_at_trx_commit IN (1, 3), NULL, (SELECT UNIX_TIMESTAMP() - variable_value \
             FROM /*M! information_schema.global_status */ /*!50700 performance_schema.global_status */ WHERE variable_name = 'UPTIME')))"
        )
    }

    /// Nothing in SQL tells a clean restart from a crash. Neither loses a commit if both logs are synced.
    fn lineage(table: &str, ask: &dyn Fn(&str) -> Result<Vec<String>>) -> Result<Lineage> {
        let mut row = ask(&format!(
            "SELECT @casflake_server, CONCAT({}, IF(@@innodb_flush_log_at_trx_commit IN (1, 3) AND (NOT @@log_bin OR @@sync_binlog = 1), '', CONCAT('/', @casflake_start)))",
            made(table)
        ))?
        .into_iter();
        let [server, unbroken] = [(); 2].map(|()| row.next().unwrap_or_default());
        Ok(Lineage { server, unbroken, ..Lineage::default() })
    }

    fn column_type(table: &str, column: &str) -> String {
        let (schema, table) = table
            .split_once('.')
            .map_or(("DATABASE()".into(), table), |(schema, table)| (Self::literal(schema), table));
        format!(
            "SELECT data_type FROM information_schema.columns WHERE table_schema = {schema} AND table_name = {} AND column_name = {}",
            Self::literal(table),
            Self::literal(column)
        )
    }

    fn find_table(create: Option<&str>) -> String {
        create.unwrap_or("DO 0").into()
    }

    fn literal(text: &str) -> String {
        format!("_utf8mb4 x'{}'", hex(text, ""))
    }

    /// The update commits by itself, and the table's part of the identity, which is slow to read, is left out.
    /// `MAX` gives a row even if there is no guard. A read-only server, which still lets an administrator
    /// write, gives no total.
    fn quick_add(table: &str, key: &str, amount: u64, guard_key: &str) -> Script {
        let (key, guard_key) = (Self::literal(key), Self::literal(guard_key));
        let text = format!(
            "UPDATE {table} SET value = LAST_INSERT_ID(value + {amount}) WHERE name = {key}; \
             SELECT MAX(name), MAX(value), MAX(token), MAX(note), MAX(format), IF(ROW_COUNT() = 1 AND {}, LAST_INSERT_ID(), NULL), @casflake_run FROM {table} WHERE name = {guard_key}",
            is_writable!()
        );
        Script { text, prepared: None }
    }

    /// Any statement may be the one that commits.
    fn tagged(sql: &str, tag: &str) -> String {
        format!("{} /*{tag}*/", sql.trim_end_matches(';').replace(';', &format!(" /*{tag}*/;")))
    }

    fn find_tagged(tag: &str) -> String {
        format!(
            "SELECT id FROM information_schema.processlist WHERE id <> CONNECTION_ID() AND info LIKE '%/*{tag}*/%'"
        )
    }

    fn end_backend(id: u64) -> String {
        format!("KILL {id}")
    }

    fn exchange(
        connection: &mut MySqlConnection,
        sql: String,
    ) -> impl Future<Output = Result<Answer, sqlx::Error>> {
        exchange(connection, sql)
    }
}
