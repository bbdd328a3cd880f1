//! The checks that every store passes, for those who write another.

use super::{MAX_VALUE, Record, Store, Swap};
use crate::{Result, error::ensure, fork};
use std::thread;

/// Exercises a store from several threads, and returns the first way in which it breaks the
/// contract of [`Store`]. It leaves a few records behind, under keys of its own.
///
/// It cannot see durability, or whether the identity changes when it should. Test those by
/// crashing the server.
///
/// ```
/// use casflake::{ManualClock, store::{MemoryStore, conformance}};
///
/// conformance::check(&MemoryStore::new(ManualClock::at_unix_ms(1_750_000_000_000)))?;
/// # Ok::<(), casflake::Error>(())
/// ```
///
/// # Errors
///
/// [`StoreDamaged`](crate::ErrorKind::StoreDamaged), naming the rule that was broken; any error
/// that the store returns; or [`System`](crate::ErrorKind::System) if the operating system gives no
/// random bytes.
pub fn check(store: &dyn Store) -> Result<()> {
    let suite = Suite { store, prefix: format!("conformance-{:x}/", fork::seed()?) };
    suite.swaps_compare_tokens()?;
    suite.text_and_numbers_come_back()?;
    suite.adds_need_a_record()?;
    suite.races_have_one_winner()?;
    suite.the_server_describes_itself()
}

struct Suite<'a> {
    store: &'a dyn Store,
    prefix: String,
}

macro_rules! expect {
    ($condition:expr, $rule:literal) => {
        ensure!($condition, StoreDamaged, concat!("the store breaks a rule: ", $rule))
    };
}

fn record(value: u64, token: u64) -> Record {
    Record { value, token, note: String::new() }
}

impl Suite<'_> {
    fn key(&self, name: &str) -> String {
        format!("{}{name}", self.prefix)
    }

    fn change(&self, name: &str, expected_token: Option<u64>, record: Record) -> Swap {
        Swap { key: self.key(name), expected_token, record }
    }

    fn swap(&self, name: &str, expected_token: Option<u64>, record: Record) -> Result<bool> {
        self.store.swap(&[self.change(name, expected_token, record)])
    }

    fn read(&self, names: &[&str]) -> Result<Vec<Option<Record>>> {
        Ok(self.store.read(&names.iter().map(|name| self.key(name)).collect::<Vec<_>>())?.records)
    }

    fn swaps_compare_tokens(&self) -> Result<()> {
        expect!(!self.swap("a", Some(0), record(1, 1))?, "a missing record has no token");
        expect!(self.swap("a", None, record(1, 1))?, "a missing record can be made");
        expect!(!self.swap("a", None, record(1, 1))?, "a record cannot be made twice");
        expect!(!self.swap("a", Some(2), record(2, 2))?, "a swap needs the current token");
        expect!(self.swap("a", Some(1), record(1, 3))?, "a swap applies even if the value stays");
        let with_new = |name, token| {
            [self.change("a", Some(token), record(4, 4)), self.change(name, None, record(5, 5))]
        };
        expect!(!self.store.swap(&with_new("c", 1))?, "a batch fails if one of its swaps does");
        expect!(self.store.swap(&with_new("b", 3))?, "a batch applies if all of its swaps can");
        expect!(
            self.read(&["b", "A", "a"])? == [Some(record(5, 5)), None, Some(record(4, 4))],
            "a read answers in the order of its keys, and letter case counts"
        );
        Ok(())
    }

    fn text_and_numbers_come_back(&self) -> Result<()> {
        let awkward = "'; DROP TABLE x; -- \\ \" ` % _ $1 ? # | é 订单 🙂";
        let stored =
            Record { value: MAX_VALUE - 2, token: MAX_VALUE, note: format!("{awkward:x<1000} ") };
        expect!(self.swap(awkward, None, stored.clone())?, "any text can be a key");
        expect!(
            !self.swap(awkward, Some(MAX_VALUE - 1), record(0, 0))?,
            "all 63 bits of a token count"
        );
        expect!(self.read(&[awkward])? == [Some(stored)], "records come back unchanged");
        let add = |amount| self.store.add(&self.key(awkward), amount, &self.key("none"));
        expect!(add(1)?.is_some_and(|added| added.total == MAX_VALUE - 1), "sums are exact");
        expect!(add(2).is_err(), "a sum past MAX_VALUE is an error");
        Ok(())
    }

    fn adds_need_a_record(&self) -> Result<()> {
        let add = || self.store.add(&self.key("sum"), 5, &self.key("guard"));
        expect!(
            add()?.is_none() && self.read(&["sum"])? == [None],
            "adding does not make a record"
        );
        self.swap("sum", None, record(0, 7))?;
        expect!(
            add()?.is_some_and(|added| added.total == 5 && added.guard.is_none()),
            "adding gives the total"
        );
        self.swap("guard", None, record(8, 9))?;
        expect!(
            add()?.is_some_and(|added| added.guard == Some(record(8, 9))),
            "adding reads the guard"
        );
        expect!(self.read(&["sum"])? == [Some(record(10, 7))], "adding leaves the token");
        let listed = self.store.keys(&self.key("su")).unwrap_or_else(|_| vec![self.key("sum")]);
        expect!(
            listed == [self.key("sum")],
            "a store that lists keys lists just those with the prefix"
        );
        [100, 99, 9]
            .into_iter()
            .try_for_each(|at_least| self.store.raise(&self.key("sum"), at_least))?;
        expect!(
            self.read(&["sum"])? == [Some(record(100, 7))],
            "raising never lowers, and leaves the token"
        );
        Ok(())
    }

    fn races_have_one_winner(&self) -> Result<()> {
        const THREADS: u64 = 4;
        const ROUNDS: u64 = 20;
        self.swap("count", None, record(0, 0))?;
        let (mut totals, mut wins) = (Vec::new(), 0);
        for round in 0..ROUNDS {
            let race = || -> Result<_> {
                let won = self.swap("race", round.checked_sub(1), record(0, round))?;
                Ok((won, self.store.add(&self.key("count"), 1, &self.key("none"))?))
            };
            let outcomes: Vec<_> = thread::scope(|scope| {
                let threads: Vec<_> = (0..THREADS).map(|_| scope.spawn(race)).collect();
                threads.into_iter().flat_map(|thread| thread.join()).collect::<Result<_>>()
            })?;
            wins += outcomes.iter().filter(|outcome| outcome.0).count() as u64;
            expect!(wins == round + 1, "of racing swaps, exactly one wins");
            totals.extend(outcomes.into_iter().filter_map(|outcome| Some(outcome.1?.total)));
        }
        totals.sort_unstable();
        expect!(
            totals.into_iter().eq(1..=THREADS * ROUNDS),
            "racing additions each get their own total"
        );
        Ok(())
    }

    fn the_server_describes_itself(&self) -> Result<()> {
        const YEARS_2020_TO_2200: std::ops::Range<u64> = 1_577_836_800_000..7_258_118_400_000;
        let snapshot = self.store.read(&[self.key("a")])?;
        let has_clock =
            snapshot.unix_ms.is_some_and(|unix_ms| YEARS_2020_TO_2200.contains(&unix_ms));
        expect!(
            has_clock != self.store.is_local(),
            "a server gives its clock in Unix milliseconds"
        );
        let added = self.store.add(&self.key("a"), 0, &self.key("none"))?;
        expect!(
            added.is_some_and(|added| added.identity == snapshot.identity),
            "the identity is steady"
        );
        Ok(())
    }
}
