//! Rights, passwords, TLS and PgBouncer.

use crate::{
    Kind, Server, server,
    support::{
        servers::{free_port, run},
        *,
    },
};
use casflake::{
    ErrorKind, Generator, SqlDialect,
    store::{IntoStore, conformance, schema},
};

on_servers!([postgres: Postgres, mariadb: MariaDb, redis: Redis] [tls_verifies_the_server a_wrong_password_is_not_retryable]);

#[test]
fn a_role_with_no_create_rights_works_once_the_table_is_made() {
    for (kind, dialect, user) in [
        (
            Kind::Postgres,
            SqlDialect::Postgres,
            "REVOKE CREATE ON SCHEMA public FROM PUBLIC; CREATE USER app PASSWORD 'hunter2'",
        ),
        (
            Kind::MariaDb,
            SqlDialect::MySql,
            "DELETE FROM mysql.db; FLUSH PRIVILEGES; CREATE USER app IDENTIFIED BY 'hunter2'; GRANT SELECT ON test.* TO app",
        ),
    ] {
        let Some(server) = server(kind) else { continue };
        server.execute(user);
        let url = server
            .url()
            .replace("//postgres@", "//app:hunter2@")
            .replace("//root@", "//app:hunter2@");
        assert_fails(Generator::builder().open(&url), ErrorKind::Config, &["casflake schema"]);
        server.execute(&format!(
            "{} GRANT SELECT, INSERT, UPDATE ON casflake_records TO app",
            schema(dialect)
        ));
        conformance::check(&*url.into_store().unwrap()).unwrap();
    }
}

#[test]
fn only_calls_that_managed_services_allow_are_needed() {
    for kind in [Kind::Postgres, Kind::MySql, Kind::Redis] {
        let Some(mut server) = server(kind) else { return };
        let (user, rules) = match kind {
            Kind::Postgres => (
                "//app@",
                "CREATE USER app; GRANT CREATE ON SCHEMA public TO app; REVOKE EXECUTE ON FUNCTION pg_current_wal_lsn, pg_walfile_name, \
                 pg_control_system, pg_control_checkpoint, pg_control_recovery FROM PUBLIC",
            ),
            Kind::MySql => {
                ("//app@", "CREATE USER app; GRANT SELECT, INSERT, UPDATE, CREATE ON test.* TO app")
            }
            _ => (
                "//app:secret@",
                "ACL SETUSER app on >secret ~casflake +eval +info +time +hget +hmget +hset +hexists +hincrby +hkeys",
            ),
        };
        server.execute(rules);
        let url = format!(
            "{}:{user}{}",
            server.url().split_once(':').unwrap().0,
            &server.url()[server.url().find("127.").unwrap()..]
        );
        conformance::check(&*(&url).into_store().unwrap()).unwrap();
        let mut fleet = crate::events::Fleet::start(&url);
        if kind.is_sql() {
            server.stop();
            server.start();
            fleet.survives("a clean restart with few rights", true);
        }
    }
}

#[test]
fn a_password_reaches_no_error() {
    let port = free_port();
    for scheme in ["postgres", "mysql", "redis"] {
        for rest in [
            ":hunter2@127.0.0.1:PORT/0",
            ":hunter2@127.0.0.1:x/0",
            "@127.0.0.1:PORT/0&password=hunter2",
            ":1/hunter2@127.0.0.1/0",
            ":1?hunter2@127.0.0.1/0",
            "@127.0.0.1:PORT/0?password=hunter2",
        ] {
            let url = format!("{scheme}://me{}", rest.replace("PORT", &port.to_string()));
            let error = Generator::builder().open(url).unwrap_err();
            assert!(!format!("{error} {error:?}").contains("hunter2"), "{error}");
        }
    }
}

#[test]
fn an_unknown_scheme_is_not_blamed_on_a_feature() {
    let outcome = Generator::builder().open("jdbc:mysql://127.0.0.1/app");
    let error = assert_fails(outcome, ErrorKind::Config, &["unknown scheme", "mysql://"]);
    assert!(!error.to_string().contains("feature"), "{error}");
}

#[test]
fn a_server_that_never_answers_is_an_error_in_bounded_time() {
    let silent = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    std::thread::scope(|scope| {
        for kind in [Kind::Postgres, Kind::MariaDb, Kind::Redis] {
            let url = kind.url(silent.local_addr().unwrap().port());
            scope.spawn(|| {
                assert_fails(
                    Generator::builder().open(url),
                    ErrorKind::StoreUnavailable,
                    &["127.0.0.1"],
                )
            });
        }
    });
}

#[test]
fn pgbouncer_in_transaction_mode_carries_everything() {
    let Some(server) = server(Kind::Postgres) else { return };
    let Some(bouncer) = crate::pgbouncer(&server, 2) else { return };
    conformance::check(&*bouncer.url().into_store().unwrap()).unwrap();
    Generator::builder().open(bouncer.url()).unwrap().close().unwrap();
}

fn a_wrong_password_is_not_retryable(server: Server) {
    let url = match server.kind {
        Kind::Postgres => server.url().replace("//postgres@", "//nobody:hunter2@"),
        Kind::Redis => server.url().replace("//", "//nobody:hunter2@"),
        _ => server.url().replace("//root@", "//root:hunter2@"),
    };
    let error =
        assert_fails(Generator::builder().open(url), ErrorKind::StoreUnavailable, &["password"]);
    let source = std::error::Error::source(&error).unwrap();
    assert!(error.retry_after().is_none() && !format!("{source} {source:?}").contains("hunter2"));
}

fn tls_verifies_the_server(mut server: Server) {
    let certificate = |arguments: &str| {
        let common = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2";
        run(server.command("openssl").args(common.split(' ')).args(arguments.split(' ')), "")
            .unwrap();
    };
    certificate("-subj /CN=authority -keyout ca.key -out ca.pem");
    certificate("-subj /CN=stranger -keyout other.key -out other.pem");
    certificate(
        "-subj /CN=server -keyout key.pem -out cert.pem -CA ca.pem -CAkey ca.key -addext subjectAltName=DNS:localhost -addext basicConstraints=CA:FALSE",
    );
    let (key, cert, tls_port) = (server.path("key.pem"), server.path("cert.pem"), free_port());
    let (options, url) = match server.kind {
        Kind::Postgres => (
            format!("--ssl=on --ssl-key-file={key} --ssl-cert-file={cert}"),
            server.url() + "?sslmode=verify-full",
        ),
        Kind::MariaDb | Kind::MySql => (
            format!("--ssl-key={key} --ssl-cert={cert}"),
            server.url() + "?ssl-mode=verify_identity",
        ),
        Kind::Redis | Kind::Valkey => (
            format!(
                "--tls-port {tls_port} --tls-key-file {key} --tls-cert-file {cert} --tls-auth-clients no"
            ),
            format!("rediss://127.0.0.1:{tls_port}"),
        ),
    };
    server.crash();
    server.options = options.split(' ').map(String::from).collect();
    server.start();

    // The command, since only a process of its own can have its own trusted roots.
    let connect = |host: &str, roots: &str| {
        let mut command = std::process::Command::new(env!("CARGO_BIN_EXE_casflake"));
        run(
            command
                .args(["workers", &url.replace("127.0.0.1", host)])
                .env("SSL_CERT_FILE", server.path(roots)),
            "",
        )
    };
    connect("localhost", "ca.pem").unwrap();
    for (host, roots) in [("localhost", "other.pem"), ("127.0.0.1", "ca.pem")] {
        assert!(connect(host, roots).unwrap_err().contains("certificate"));
    }

    // Each with the roots of a stranger. All would connect if their options were passed over.
    let stranger = server.path("other.pem");
    let (plain, options) = match server.kind {
        Kind::Postgres => (
            server.url(),
            vec![
                (format!("sslmode=require&sslrootcert={stranger}"), "certificate"),
                ("sslrootcert=system".into(), "certificate"),
                (format!("sslmode=verify-full&sslrootcert={cert}"), "SSL_CERT_FILE"),
                ("sslcrl=revoked.pem".into(), "cannot obey"),
                ("sslmode=require&channel_binding=require".into(), "cannot obey"),
            ],
        ),
        Kind::Redis => (url.clone(), vec![("ssl_ca_certs=ca.pem".into(), "cannot obey")]),
        _ => (
            server.url(),
            vec![
                ("sslMode=VERIFY_IDENTITY".into(), "certificate"),
                (format!("ssl-ca={stranger}"), "certificate"),
                ("useSSL=true&verifyServerCertificate=true".into(), "certificate"),
                ("trustCertificateKeyStoreUrl=file:x".into(), "cannot obey"),
            ],
        ),
    };
    for (option, word) in options {
        let mut command = std::process::Command::new(env!("CARGO_BIN_EXE_casflake"));
        command
            .args(["workers", &format!("{plain}?{option}")])
            .env("SSL_CERT_FILE", &stranger)
            .env_remove("SSL_CERT_DIR");
        let complaint = run(&mut command, "").unwrap_err();
        assert!(complaint.contains(word), "{option}: {complaint}");
    }
}
