//! Leaf's, Tinyid's and plain tables of sequences.

use super::{Dialect, Missing, SqlStore, link::has_code};
use crate::{
    ErrorKind, Result,
    error::{ensure, error, quoted},
    store::{Table, TableRow, Tables, connections::past_the_end},
};

pub(super) struct Shape {
    pub table: &'static str,
    name: &'static str,
    number: &'static str,
    also_set: &'static str,
    delta_and_remainder: &'static str,
}

pub(super) fn shape(table: Table) -> Shape {
    let plain = Shape {
        table: "sequence",
        name: "name",
        number: "current_value",
        also_set: "",
        delta_and_remainder: "1, 0",
    };
    match table {
        Table::Plain => plain,
        Table::Leaf => Shape { table: "leaf_alloc", name: "biz_tag", number: "max_id", ..plain },
        Table::Tinyid => Shape {
            table: "tiny_id_info",
            name: "biz_type",
            number: "max_id",
            also_set: ", version = version + 1, update_time = now()",
            delta_and_remainder: "delta, remainder",
        },
    }
}

impl<D: Dialect> SqlStore<D> {
    /// A floating-point or text column would round the sum.
    pub(super) fn check_column(&self, table: Table) -> Result<()> {
        let Shape { table, number, .. } = shape(table);
        self.check_type(&D::column_type(table, number), &format!("{table}.{number}"))
    }

    fn check_type(&self, query: &str, column: &str) -> Result<()> {
        let kind = self.ask(query)?.concat().to_ascii_lowercase();
        ensure!(
            !kind.is_empty(),
            Config,
            "{} has no column {}: check the names",
            self.name,
            quoted(column)
        );
        let is_exact = kind.contains("int") || ["decimal", "numeric"].contains(&&*kind);
        ensure!(
            is_exact,
            Config,
            "{column} on {} has the type {kind}, which does not keep whole numbers exactly: make it BIGINT",
            self.name
        );
        Ok(())
    }
}

impl<D: Dialect> Tables for SqlStore<D> {
    fn tinyid_tokens(&self) -> Result<Vec<(String, String)>> {
        let rows = self.ask_all("SELECT biz_type, token FROM tiny_id_token")?;
        Ok(rows
            .into_iter()
            .filter_map(|row| <[String; 2]>::try_from(row).ok())
            .map(Into::into)
            .collect())
    }

    fn exists(&self, table: Table) -> Result<bool> {
        let query =
            format!("{}SELECT 1 FROM {} LIMIT 0;{}", D::BEGIN_READ, shape(table).table, D::END);
        match self.link.run(&query, true)? {
            outcome if has_code(&outcome, D::NO_SUCH_TABLE) => Ok(false),
            outcome => self.explain(outcome).map(|_| true),
        }
    }

    fn highest(&self, table: &str, column: &str) -> Result<Option<u64>> {
        let (from, of) = (D::DIALECT.quote(table), D::DIALECT.quote(column));
        // A text column would be compared by its letters.
        self.check_type(&D::column_type(table, column), &format!("{table}.{column}"))?;
        let highest = self.ask(&format!("SELECT MAX({of}) FROM {from}"))?.concat();
        let refuse = |_| {
            error!(
                Input,
                "{} of {} holds something else than whole numbers",
                quoted(column),
                quoted(table)
            )
        };
        (!highest.is_empty()).then(|| highest.parse().map_err(refuse)).transpose()
    }

    fn add_in_table(
        &self,
        which: Table,
        name: &str,
        amount: u64,
        guard_key: &str,
    ) -> Result<Option<TableRow>> {
        let Shape { table, name: name_column, number, also_set, delta_and_remainder } =
            shape(which);
        let row = format!("{name_column} = {}", D::literal(name));
        let update = (amount > 0).then(|| format!("UPDATE {table} SET {number} = {number} + {amount}{also_set} WHERE {row} AND {number} >= 0;"));
        let select =
            format!("SELECT {number}, step, {delta_and_remainder} FROM {table} WHERE {row};");
        let statements = |own: &str| {
            [update.as_deref().unwrap_or_default(), &select, &self.select(own, table, &[guard_key])]
                .concat()
        };
        let answer =
            self.run(D::BEGIN_WRITE, statements, true, Missing::Create).map_err(
                |error| match error.kind() {
                    ErrorKind::Exhausted => past_the_end(&self.name, &format!("{table}.{number}")),
                    _ => error,
                },
            );
        let rows = self.rows(answer?.unwrap_or_default(), table)?;
        self.wait_for_restore()?;
        let found: Vec<_> = rows.others.iter().filter(|row| row.len() == 4).cloned().collect();
        let (name, store) = (quoted(name), &self.name);
        ensure!(
            found.len() <= 1,
            StoreDamaged,
            "{table} on {store} has two rows for {name}: give it a unique key"
        );
        let Some([total, step, delta, remainder]) = found.first().map(Vec::as_slice) else {
            return Ok(None);
        };
        let parse = |column: &str, text: &String| {
            let shown = if text.is_empty() { "NULL" } else { text };
            text.parse::<u64>().map_err(|_| error!(StoreDamaged, "{table}.{column} is {shown} for {name} on {store}: make it a whole number, 0 or more"))
        };
        // Leaf keeps the first number not yet given, and the others the last one given.
        let total = parse(number, total)?.saturating_sub((which == Table::Leaf).into());
        let share = (which == Table::Tinyid).then(|| {
            parse("delta", delta).and_then(|delta| Ok((delta, parse("remainder", remainder)?)))
        });
        Ok(Some(TableRow {
            step: step.parse().unwrap_or(0),
            delta_and_remainder: share.transpose()?,
            added: rows.added(total, guard_key),
        }))
    }
}
