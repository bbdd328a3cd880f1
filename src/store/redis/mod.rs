//! The Redis store. Everything is in one hash, so an eviction takes the header along with the marks.
//!
//! A record is two fields: `KEY` holds the value, and `KEY\tmeta` the token and the note. Numbers
//! stay strings inside Lua, whose doubles would round them.

mod connection;
mod route;
mod sentinel;

use super::{
    Added, Lineage, Record, Snapshot, Store, Swap, Table,
    connections::{Connections, Failure, past_the_end, refused, unavailable},
    note::unreadable,
    url::StoreUrl,
};
use crate::{Result, error::error};
use redis::{Cmd, FromRedisValue, RedisError, Value, cmd};
use route::{Route, Session};
use std::io;

const HASH: &str = "casflake";

const SWAP: &str = r"
for index = 1, #ARGV, 4 do
  local meta = redis.call('HGET', KEYS[1], ARGV[index] .. '\tmeta')
  if (meta and meta:match('^%d+') or '') ~= ARGV[index + 1] then return 0 end
end
for index = 1, #ARGV, 4 do
  redis.call('HSET', KEYS[1], ARGV[index], ARGV[index + 2], ARGV[index] .. '\tmeta', ARGV[index + 3])
end
return 1";

/// `HINCRBY` alone would take a missing field for 0.
const ADD: &str = r"
if ARGV[2] ~= '0' and redis.call('HEXISTS', KEYS[1], ARGV[1]) == 1 then redis.call('HINCRBY', KEYS[1], ARGV[1], ARGV[2]) end
return redis.call('HMGET', KEYS[1], ARGV[1], ARGV[3], ARGV[3] .. '\tmeta')";

const RAISE: &str = "
local value = redis.call('HGET', KEYS[1], ARGV[1])
if value and (#value < #ARGV[2] or #value == #ARGV[2] and value < ARGV[2]) then redis.call('HSET', KEYS[1], ARGV[1], ARGV[2]) end";

type Fields = (Option<u64>, Option<String>);

pub(super) struct RedisStore {
    name: String,
    route: Route,
    connections: Connections<Session>,
}

/// What `INFO` says, after a command. Some services allow neither it nor `TIME` inside a script.
struct Info {
    server: String,
    replication: String,
}

fn field<'a>(section: &'a str, name: &str) -> &'a str {
    section.split_once(name).and_then(|(_, rest)| rest.split('\r').next()).unwrap_or_default()
}

/// Whether one of the answers is this section of `INFO`, and holds these words.
fn info_says(answers: &[Value], heading: &str, words: &str) -> bool {
    answers.iter().any(|answer| {
        matches!(answer, Value::BulkString(text) if text.starts_with(heading.as_bytes()) && String::from_utf8_lossy(text).contains(words))
    })
}

impl Info {
    /// New at each start.
    fn run(&self) -> &str {
        field(&self.server, "\nrun_id:")
    }

    /// The ID that the server had before its promotion: zeros if it had none, or has dropped its backlog.
    fn former_history(&self) -> &str {
        field(&self.replication, "\nmaster_replid2:")
    }

    /// The replication ID changes on a promotion, and whenever the backlog is made or dropped.
    fn identity(&self) -> String {
        format!("{}/{}", self.run(), field(&self.replication, "\nmaster_replid:"))
    }
}

/// The server keeps each script compiled, and they are short, so they are sent whole.
fn script(body: &str) -> Cmd {
    cmd("EVAL").arg(body).arg(1).arg(HASH).clone()
}

/// Whether only a person can cure this: a login, a right, a command, a name or a certificate.
fn is_refusal(cause: &RedisError) -> bool {
    let (text, words) = (
        cause.to_string(),
        [
            "certificate",
            "unknown command",
            "AUTH",
            "DB index",
            "can't run this command",
            "no primary of that name",
        ],
    );
    matches!(cause.code(), Some("WRONGPASS" | "NOAUTH" | "NOPERM" | "WRONGTYPE"))
        || words.iter().any(|words| text.contains(words))
}

impl RedisStore {
    pub fn new(url: &StoreUrl) -> Result<RedisStore> {
        Ok(RedisStore {
            name: url.name.clone(),
            route: Route::new(url)?,
            connections: Connections::new(),
        })
    }

    fn run(&self, commands: &[Cmd], may_repeat: bool) -> Result<Vec<Value>> {
        let outcome = self.connections.with(may_repeat, |idle| {
            let outcome = self.route.exchange(idle, commands);
            let (mut session, answers) = outcome.map_err(|cause| Failure {
                was_stale: cause.is_io_error() && !cause.is_timeout(),
                cause,
            })?;
            if info_says(&answers, "# Replication", "\nrole:slave") {
                // It would answer reads for ever, while the address may lead to the primary by now.
                self.route.leave(session);
                let cause = io::Error::other(
                    "it is a replica: wait for the failover to end, or name the primary",
                );
                return Err(Failure { cause: cause.into(), was_stale: true });
            }
            if !session.knows_cluster() && info_says(&answers, "# Server", "_mode:cluster") {
                self.route.learn_cluster(&mut session);
            }
            Ok((session, answers))
        });
        outcome?.map_err(|cause| match cause {
            cause if cause.to_string().contains("would overflow") => {
                past_the_end(&self.name, "a 64-bit integer")
            }
            cause if is_refusal(&cause) => refused(&self.name, cause),
            cause => unavailable(&self.name, cause),
        })
    }

    fn parse<T: FromRedisValue>(&self, answers: Vec<Value>) -> Result<T> {
        T::from_redis_value(Value::Array(answers))
            .map_err(|cause| unreadable(&self.name, &cause.to_string()))
    }

    /// Runs commands that may be repeated, and then asks who answered them.
    fn run_and_identify<T: FromRedisValue>(&self, mut commands: Vec<Cmd>) -> Result<(T, Info)> {
        commands.extend(["server", "replication"].map(|section| cmd("INFO").arg(section).clone()));
        let mut answers = self.run(&commands, true)?;
        let (server, replication) = self.parse(answers.split_off(commands.len() - 2))?;
        let info = Info { server, replication };
        if info.identity() == "/" {
            return Err(error!(StoreUnavailable, "{} gives no run_id and no master_replid, so a failover there could not be seen: use another store", self.name).lasting());
        }
        Ok((self.parse(answers)?, info))
    }

    fn info(&self) -> Result<Info> {
        // The key leads a cluster to the right node.
        self.run_and_identify::<Value>(vec![cmd("HEXISTS").arg(HASH).arg("").clone()])
            .map(|answer| answer.1)
    }

    fn record(&self, fields: Fields) -> Result<Option<Record>> {
        let (value, meta) = match fields {
            (None, None) => return Ok(None),
            (value, meta) => (value, meta.unwrap_or_default()),
        };
        let parse = || {
            let (token, note) = meta.split_once(' ')?;
            Some(Record { value: value?, token: token.parse().ok()?, note: note.into() })
        };
        parse().map(Some).ok_or_else(|| unreadable(&self.name, &meta))
    }
}

impl Store for RedisStore {
    fn name(&self) -> String {
        self.name.clone()
    }

    fn read(&self, keys: &[String]) -> Result<Snapshot> {
        let mut get = cmd("HMGET");
        get.arg(HASH);
        // It takes at least one field.
        keys.iter()
            .map(String::as_str)
            .chain([""])
            .for_each(|key| _ = get.arg(key).arg(format!("{key}\tmeta")));
        let ((fields, (seconds, micros)), info): ((Vec<Fields>, (u64, u64)), _) =
            self.run_and_identify(vec![get, cmd("TIME")])?;
        let records = fields
            .into_iter()
            .take(keys.len())
            .map(|fields| self.record(fields))
            .collect::<Result<_>>()?;
        Ok(Snapshot {
            records,
            unix_ms: Some(seconds * 1000 + micros / 1000),
            identity: info.identity(),
        })
    }

    fn swap(&self, swaps: &[Swap]) -> Result<bool> {
        let mut call = script(SWAP);
        for Swap { key, expected_token, record } in swaps {
            let expected = expected_token.map(|token| token.to_string()).unwrap_or_default();
            call.arg(key)
                .arg(expected)
                .arg(record.value)
                .arg(format!("{} {}", record.token, record.note));
        }
        Ok(self.run(&[call], false)? == [Value::Int(1)])
    }

    fn add(&self, key: &str, amount: u64, guard_key: &str) -> Result<Option<Added>> {
        let call = script(ADD).arg(key).arg(amount).arg(guard_key).clone();
        let ([(total, beat, meta)], info) =
            self.run_and_identify::<[(Option<u64>, _, _); 1]>(vec![call])?;
        total
            .map(|total| {
                Ok(Added { total, guard: self.record((beat, meta))?, identity: info.identity() })
            })
            .transpose()
    }

    fn raise(&self, key: &str, at_least: u64) -> Result<()> {
        self.run(&[script(RAISE).arg(key).arg(at_least).clone()], true).map(drop)
    }

    fn keys(&self, prefix: &str) -> Result<Vec<String>> {
        let [fields]: [Vec<String>; 1] =
            self.parse(self.run(&[cmd("HKEYS").arg(HASH).clone()], true)?)?;
        Ok(fields
            .into_iter()
            .filter(|field| field.starts_with(prefix) && !field.contains('\t'))
            .collect())
    }

    fn lineage(&self, _: Option<Table>) -> Result<Lineage> {
        let info = self.info()?;
        Ok(Lineage {
            server: info.run().into(),
            promotion: info.former_history().trim_start_matches('0').into(),
            ..Lineage::default()
        })
    }

    fn format_1_identity(&self, _: Option<Table>) -> Result<Option<String>> {
        self.info().map(|info| Some(format!("{}/{}", info.run(), info.former_history())))
    }
}
