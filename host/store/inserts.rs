//! Inserting many rows with few statements, which takes a third of the time.

use anyhow::Result;
use rusqlite::ToSql;

use super::Batch;

pub(super) const ROWS_A_STATEMENT: usize = 32;

/// Takes the values of one row.
pub(super) type Bind<'a> = &'a mut dyn FnMut(&[&dyn ToSql]) -> rusqlite::Result<()>;

impl Batch<'_> {
    /// Inserts a row of `columns` values for each of `items`.
    pub(super) fn insert_all<T>(
        &self,
        table: &str,
        columns: usize,
        items: &[T],
        row_of: impl Fn(&T, Bind) -> rusqlite::Result<()>,
    ) -> Result<()> {
        let (many, rest) = items.split_at(items.len() - items.len() % ROWS_A_STATEMENT);
        for (rows, items) in
            [(ROWS_A_STATEMENT, many), (1, rest)].into_iter().filter(|(_, items)| !items.is_empty())
        {
            let values = format!(",(?{})", ",?".repeat(columns - 1)).repeat(rows);
            let mut insert =
                self.0.prepare_cached(&format!("INSERT INTO {table} VALUES {}", &values[1..]))?;
            for chunk in items.chunks(rows) {
                let mut indexes = 1_usize..;
                for item in chunk {
                    row_of(item, &mut |values| {
                        values
                            .iter()
                            .zip(&mut indexes)
                            .try_for_each(|(value, index)| insert.raw_bind_parameter(index, value))
                    })?;
                }
                insert.raw_execute()?;
            }
        }
        Ok(())
    }
}
