//! One connection to one server. The client library spells and parses the commands. The socket is
//! kept here, since that library's TLS needs a provider to be installed for the whole process.

use redis::{Cmd, Parser, RedisResult, Value};
use rustls::{ClientConfig, ClientConnection, RootCertStore, StreamOwned};
use std::{
    io::{self, Read, Write},
    net::{TcpStream, ToSocketAddrs},
    sync::Arc,
    time::Duration,
};

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum Address {
    Tcp(String, u16),
    #[cfg(unix)]
    Unix(std::path::PathBuf),
}

trait Socket: Read + Write + Send {}

impl<S: Read + Write + Send> Socket for S {}

pub(super) struct Connection {
    socket: Box<dyn Socket>,
    parser: Parser,
}

/// Verifies the chain and the name, against the system's roots.
pub(super) fn tls_config() -> Result<Arc<ClientConfig>, rustls::Error> {
    let mut roots = RootCertStore::empty();
    roots.add_parsable_certificates(rustls_native_certs::load_native_certs().certs);
    #[allow(deprecated, reason = "it is the provider that sqlx brings")]
    let builder =
        ClientConfig::builder_with_provider(rustls::crypto::ring::default_provider().into());
    Ok(builder
        .with_safe_default_protocol_versions()?
        .with_root_certificates(roots)
        .with_no_client_auth()
        .into())
}

fn connect_tcp(host: &str, port: u16, limit: Duration) -> io::Result<TcpStream> {
    let mut outcome = Err(io::Error::other(format!("{host} has no address")));
    for address in (host, port).to_socket_addrs()? {
        outcome = outcome.or_else(|_| TcpStream::connect_timeout(&address, limit));
    }
    let socket = outcome?;
    socket.set_nodelay(true)?;
    socket.set_read_timeout(Some(limit))?;
    socket.set_write_timeout(Some(limit)).map(|()| socket)
}

impl Connection {
    /// Connects, and sends the commands that log in and pick the database. `limit` is on each wait.
    pub fn open(
        address: &Address,
        tls: Option<&Arc<ClientConfig>>,
        greeting: &[Cmd],
        limit: Duration,
    ) -> RedisResult<Connection> {
        let socket: Box<dyn Socket> = match (address, tls) {
            (Address::Tcp(host, port), None) => Box::new(connect_tcp(host, *port, limit)?),
            (Address::Tcp(host, port), Some(config)) => {
                let name = host.clone().try_into().map_err(io::Error::other)?;
                let tls = ClientConnection::new(config.clone(), name).map_err(io::Error::other)?;
                Box::new(StreamOwned::new(tls, connect_tcp(host, *port, limit)?))
            }
            #[cfg(unix)]
            (Address::Unix(path), _) => {
                let socket = std::os::unix::net::UnixStream::connect(path)?;
                socket.set_read_timeout(Some(limit))?;
                socket.set_write_timeout(Some(limit))?;
                Box::new(socket)
            }
        };
        let mut connection = Connection { socket, parser: Parser::new() };
        connection.exchange(greeting).map(|_| connection)
    }

    /// Sends the commands together, and returns their answers, or the first error among them.
    pub fn exchange(&mut self, commands: &[Cmd]) -> RedisResult<Vec<Value>> {
        self.send(commands)?;
        self.receive(commands.len())
    }

    pub fn send(&mut self, commands: &[Cmd]) -> io::Result<()> {
        self.socket
            .write_all(&commands.iter().flat_map(Cmd::get_packed_command).collect::<Vec<_>>())?;
        self.socket.flush()
    }

    pub fn receive(&mut self, count: usize) -> RedisResult<Vec<Value>> {
        let answers: Vec<_> = (0..count)
            .map(|_| self.parser.parse_value(&mut self.socket))
            .collect::<RedisResult<_>>()?;
        answers.into_iter().map(Value::extract_error).collect()
    }
}
