//! From a URL to the one server that has casflake's hash: directly, by Sentinel's word, or by a
//! cluster's redirections.

use super::{
    connection::{Address, Connection, tls_config},
    sentinel::{Candidate, Sentinels},
};
use crate::{
    Result,
    error::ensure,
    store::{
        connections::{HOST_TIMEOUT, TIMEOUT},
        url::{StoreUrl, bad_url, check_is_not_tls},
    },
    sync::lock,
};
use redis::{Cmd, FromRedisValue, RedisResult, Value, cmd};
use std::{
    io,
    sync::{Arc, Mutex},
};
use url::{Host, Url};

const MOST_REDIRECTIONS: usize = 4;

pub(super) struct Route {
    /// The servers or the sentinels to try, in order. A cluster adds its own.
    addresses: Mutex<Vec<Address>>,
    tls: Option<Arc<rustls::ClientConfig>>,
    greeting: Vec<Cmd>,
    sentinels: Option<Sentinels>,
}

pub(super) struct Session {
    connection: Connection,
    address: Address,
    /// The sentinels that named this server.
    voters: Vec<Connection>,
    knows_cluster: bool,
}

fn address(url: &Url, default_port: u16) -> Result<Address> {
    let host = match url.host() {
        #[cfg(unix)]
        _ if url.scheme().ends_with("+unix") => {
            return url.to_file_path().map(Address::Unix).map_err(|()| bad_url("it has no path"));
        }
        Some(Host::Ipv6(host)) => host.to_string(),
        host => host.ok_or_else(|| bad_url("it has no host"))?.to_string(),
    };
    Ok(Address::Tcp(host, url.port().unwrap_or(default_port)))
}

fn parameter(url: &Url, name: &str) -> Option<String> {
    url.query_pairs().find(|pair| pair.0 == name).map(|pair| pair.1.into())
}

fn login(user: Option<String>, password: Option<String>) -> Option<Cmd> {
    Some(cmd("AUTH").arg(user.filter(|user| !user.is_empty())).arg(password?).clone())
}

impl Route {
    pub fn new(StoreUrl { urls, .. }: &StoreUrl) -> Result<Route> {
        let url = &urls[0];
        url.query_pairs().try_for_each(|pair| check_is_not_tls(&pair.0))?;
        ensure!(
            url.fragment().is_none(),
            Config,
            "the store's URL has a # in it: casflake always verifies a certificate, so leave #insecure out"
        );
        let decoded = |text: &str| {
            percent_encoding::percent_decode_str(text).decode_utf8_lossy().into_owned()
        };
        let (mut database, mut sentinels) = (url.path().trim_matches('/').to_owned(), None);
        let mut greeting =
            Vec::from_iter(login(Some(decoded(url.username())), url.password().map(decoded)));
        if url.scheme().ends_with("+unix") {
            greeting = Vec::from_iter(login(parameter(url, "user"), parameter(url, "pass")));
            database = parameter(url, "db").unwrap_or_default();
        } else if url.scheme().ends_with("+sentinel") {
            let (name, number) = database.split_once('/').unwrap_or((&database, ""));
            ensure!(
                !name.is_empty(),
                Config,
                "the store's URL lacks the primary's name: write it as redis+sentinel://host:26379,host:26379/NAME"
            );
            sentinels = Some(Sentinels {
                greeting: Vec::from_iter(login(
                    parameter(url, "sentinel_user"),
                    parameter(url, "sentinel_password"),
                )),
                question: cmd("SENTINEL").arg("GET-MASTER-ADDR-BY-NAME").arg(decoded(name)).clone(),
            });
            database = number.into();
        }
        if !matches!(&*database, "" | "0") {
            greeting.push(
                cmd("SELECT")
                    .arg(
                        database
                            .parse::<u32>()
                            .map_err(|_| bad_url("its database is not a number"))?,
                    )
                    .clone(),
            );
        }
        let is_tls = url.scheme().starts_with("rediss") || url.scheme().starts_with("valkeys");
        let addresses =
            urls.iter().map(|url| address(url, if sentinels.is_some() { 26379 } else { 6379 }));
        let addresses = Mutex::new(addresses.collect::<Result<_>>()?);
        Ok(Route {
            addresses,
            tls: is_tls.then(tls_config).transpose().map_err(bad_url)?,
            greeting,
            sentinels,
        })
    }

    /// Sends the commands to whichever server has the hash.
    pub fn exchange(
        &self,
        mut idle: Option<Session>,
        commands: &[Cmd],
    ) -> RedisResult<(Session, Vec<Value>)> {
        for _ in 0..MOST_REDIRECTIONS {
            let mut session = idle.take().map_or_else(|| self.connect(), Ok)?;
            let cause = match session.connection.exchange(commands) {
                Ok(answers) => return self.confirm(&mut session).map(|()| (session, answers)),
                Err(cause) => cause,
            };
            // A command that was redirected has not been carried out.
            let owner = cause.redirect_node().filter(|_| cause.code() == Some("MOVED"));
            match owner
                .and_then(|(owner, _)| owner.rsplit_once(':'))
                .and_then(|(host, port)| Some((host, port.parse().ok()?)))
            {
                Some((host, port)) => self.try_first(session.sibling(host, port)),
                None => {
                    self.leave(session);
                    return Err(cause);
                }
            }
        }
        Err(io::Error::other("the cluster keeps redirecting").into())
    }

    fn confirm(&self, session: &mut Session) -> RedisResult<()> {
        self.sentinels
            .iter()
            .try_for_each(|sentinels| sentinels.confirm(&session.address, &mut session.voters))
    }

    fn connect(&self) -> RedisResult<Session> {
        let addresses = lock(&self.addresses).clone();
        let limit = if addresses.len() > 1 { HOST_TIMEOUT } else { TIMEOUT };
        let open = |address: &Address, greeting: &[Cmd]| {
            Connection::open(address, self.tls.as_ref(), greeting, limit)
        };
        let candidates = match &self.sentinels {
            Some(sentinels) => sentinels.poll(&addresses, open)?,
            None => addresses
                .into_iter()
                .map(|address| Candidate { address, voters: Vec::new() })
                .collect(),
        };
        let mut outcome = Err(io::Error::other("there is no host").into());
        for Candidate { address, voters } in candidates {
            outcome = outcome.or_else(|_| {
                let connection = open(&address, &self.greeting)?;
                Ok(Session { connection, address, voters, knows_cluster: false })
            });
        }
        outcome
    }

    /// Notes the cluster's other nodes, for when this one dies. A service may not say, and then has one address.
    pub fn learn_cluster(&self, session: &mut Session) {
        session.knows_cluster = true;
        let answer = session
            .connection
            .exchange(&[cmd("CLUSTER").arg("SLOTS").clone()])
            .ok()
            .and_then(|mut answers| answers.pop());
        let items = |value: Value| value.into_sequence().unwrap_or_default();
        for node in
            answer.into_iter().flat_map(items).flat_map(|range| items(range).into_iter().skip(2))
        {
            let (host_and_port, mut addresses) =
                (Value::Array(items(node).into_iter().take(2).collect()), lock(&self.addresses));
            if let Ok((host, port)) = <(String, u16)>::from_redis_value(host_and_port)
                && !addresses.contains(&session.sibling(&host, port))
            {
                addresses.push(session.sibling(&host, port));
            }
        }
    }

    fn try_first(&self, address: Address) {
        let mut addresses = lock(&self.addresses);
        addresses.retain(|other| *other != address);
        addresses.insert(0, address);
    }

    /// Closes the session, and puts its server last among those to try.
    pub fn leave(&self, session: Session) {
        lock(&self.addresses).sort_by_key(|other| *other == session.address);
    }
}

impl Session {
    pub fn knows_cluster(&self) -> bool {
        self.knows_cluster
    }

    /// A node that this one names. With no host, it has the same one.
    fn sibling(&self, host: &str, port: u16) -> Address {
        match &self.address {
            Address::Tcp(own, _) if host.is_empty() => Address::Tcp(own.clone(), port),
            _ => Address::Tcp(host.trim_matches(['[', ']']).into(), port),
        }
    }
}
