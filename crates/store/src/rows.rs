//! Inserting many rows at once. Within one statement SQLite keeps its place in each tree, and so
//! need not search from the root for a row that lands beside the last.

use rusqlite::ToSql;

use crate::{Result, Store};

const ROWS_A_STATEMENT: usize = 32;

/// Takes the values of one row.
pub type Put<'a> = &'a mut dyn FnMut(&[&dyn ToSql]) -> rusqlite::Result<()>;

impl Store {
    /// `sql` inserts one row, as `(?, …, ?)`. It should say `OR FAIL`: any failure rolls the whole
    /// transaction back, and for a statement that can abort SQLite journals each page that it changes.
    pub(crate) fn insert_all<T>(
        &self,
        sql: &str,
        rows: &[T],
        values: impl Fn(&T, Put) -> rusqlite::Result<()>,
    ) -> Result<()> {
        let insert = |sql: &str, rows: &[T], at_once| -> Result<()> {
            let mut statement = self.writer(sql)?;
            for some in rows.chunks(at_once) {
                let mut places = 1_usize..;
                let mut put = |row: &[&dyn ToSql]| {
                    let mut placed = row.iter().zip(&mut places);
                    placed.try_for_each(|(value, place)| statement.raw_bind_parameter(place, value))
                };
                some.iter().try_for_each(|row| values(row, &mut put))?;
                debug_assert_eq!(places.start - 1, statement.parameter_count());
                statement.raw_execute()?;
            }
            Ok(())
        };
        let (many, rest) = rows.split_at(rows.len() - rows.len() % ROWS_A_STATEMENT);
        if !many.is_empty() {
            insert(&repeat_row(sql), many, ROWS_A_STATEMENT)?;
        }
        insert(sql, rest, 1)
    }
}

fn repeat_row(sql: &str) -> String {
    let (start, end) = (sql.find("(?").zip(sql.find("?)"))).expect("it inserts a row");
    let row = &sql[start..end + 2];
    sql.replacen(row, &[row; ROWS_A_STATEMENT].join(", "), 1)
}

#[test]
fn any_number_of_rows_arrive_whole() {
    for count in [0, 1, ROWS_A_STATEMENT, 2 * ROWS_A_STATEMENT + 3] {
        let store = Store::in_memory().unwrap();
        let rows = Vec::from_iter((0..count).map(|row| (format!("n{row:02}"), format!("v{row}"))));
        let sql = "INSERT OR FAIL INTO settings VALUES (?, ?)";
        store
            .insert_all(sql, &rows, |(name, value), put| put(&[name, value]))
            .unwrap();
        let stored = store.all("SELECT * FROM settings", [], |row| row.try_into());
        assert_eq!(rows, stored.unwrap());
    }
}
