//! Which server the sentinels call the primary. One of them may be cut off along with a former
//! primary, so they vote.

use super::connection::{Address, Connection};
use redis::{Cmd, FromRedisValue, RedisResult, Value};
use std::io;

pub(super) struct Sentinels {
    pub greeting: Vec<Cmd>,
    pub question: Cmd,
}

/// A server, and the sentinels that named it.
pub(super) struct Candidate {
    pub address: Address,
    pub voters: Vec<Connection>,
}

impl Sentinels {
    /// Asks in order, until a majority of those listed agree. Failing that, it returns the servers that
    /// were named most often, since a system whose other sentinels are down still works.
    pub fn poll(
        &self,
        listed: &[Address],
        open: impl Fn(&Address, &[Cmd]) -> RedisResult<Connection>,
    ) -> RedisResult<Vec<Candidate>> {
        let ask = |sentinel| -> RedisResult<_> {
            let mut voter = open(sentinel, &self.greeting)?;
            self.ask(&mut voter)?;
            Ok((answer(&mut voter)?, voter))
        };
        let (mut candidates, mut most, mut failure) = (Vec::<Candidate>::new(), 0, None);
        for vote in listed.iter().map(ask) {
            match vote {
                Ok((address, voter)) => {
                    match candidates.iter_mut().find(|named| named.address == address) {
                        Some(named) => named.voters.push(voter),
                        None => candidates.push(Candidate { address, voters: vec![voter] }),
                    }
                }
                Err(cause) => failure = Some(cause),
            }
            most = candidates.iter().map(|named| named.voters.len()).max().unwrap_or(0);
            if most > listed.len() / 2 {
                break;
            }
        }
        candidates.retain(|named| named.voters.len() == most);
        failure.filter(|_| candidates.is_empty()).map_or(Ok(candidates), Err)
    }

    /// A former primary takes writes for some seconds after a failover, which are then lost. So an
    /// answer counts only if the same sentinels still name its server afterwards.
    pub fn confirm(&self, primary: &Address, voters: &mut [Connection]) -> RedisResult<()> {
        // All are asked before any is heard, so that this takes one round trip.
        voters.iter_mut().try_for_each(|voter| self.ask(voter))?;
        for voter in voters {
            if answer(voter)? != *primary {
                return Err(io::Error::other("Sentinel has named another primary").into());
            }
        }
        Ok(())
    }

    fn ask(&self, voter: &mut Connection) -> io::Result<()> {
        voter.send(std::slice::from_ref(&self.question))
    }
}

fn answer(voter: &mut Connection) -> RedisResult<Address> {
    let [primary] =
        <[Option<(String, u16)>; 1]>::from_redis_value(Value::Array(voter.receive(1)?))?;
    primary
        .map(|(host, port)| Address::Tcp(host, port))
        .ok_or_else(|| io::Error::other("Sentinel knows no primary of that name").into())
}
