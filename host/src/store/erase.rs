//! Removes runs, so that their texts are no longer in the file.

use super::file::Database;
use super::json::{from_json, to_json};
use super::listing::RunFilter;
use super::reader::StoreReader;
use crate::error::{HostError, StoreError};
use crate::journal::RunId;
use crate::ops::notes;
use rusqlite::{Connection, OptionalExtension, Result};
use std::path::Path;
use std::time::Duration;

/// The name of the part that keeps the numbers of erased records from being used again.
const NEXT_SEQ: &str = "next_seq";

/// Which runs to remove.
#[derive(Clone, Debug)]
pub enum Erasure {
    /// That of this key.
    Key(String),
    /// Those that finished at least so long ago.
    FinishedBefore(Duration),
}

impl Erasure {
    /// Removes them from a store that no run is writing, and says how many they were.
    pub fn carry_out(&self, path: impl AsRef<Path>) -> Result<usize, HostError> {
        StoreReader::open(&path)?.expect_keys()?;
        let reader = StoreReader::of(Database::claim(path.as_ref())?)?;
        let keys = match self {
            Self::Key(key) => reader.last_seq_of(key).map(|_| vec![key.clone()])?,
            &Self::FinishedBefore(idle) => {
                let runs = reader.runs(RunFilter { idle: Some(idle), ..RunFilter::default() })?;
                let keys = runs.filter_map(|run| run.map(|run| run.key.filter(|_| run.finished)).transpose());
                keys.collect::<Result<_, _>>()?
            }
        };
        let erase = |connection: &Connection| {
            connection.execute_batch("PRAGMA secure_delete = ON; BEGIN IMMEDIATE")?;
            let mut select = connection.prepare("SELECT id FROM runs WHERE key = ?")?;
            let runs: Vec<_> =
                keys.iter().map(|key| select.query_one([key], |row| row.get(0).map(RunId))).collect::<Result<_>>()?;
            remove(connection, &runs)?;
            connection.execute_batch("COMMIT")?;
            scrub(connection, !runs.is_empty())
        };
        reader.database.attempt(erase)?.then_some(keys.len()).ok_or(StoreError::Lingering(path.as_ref().into()).into())
    }
}

/// The number of the next record.
pub(super) fn next_seq(connection: &Connection) -> Result<i64> {
    let select = "SELECT json FROM parts WHERE run = 0 AND name = ?";
    let kept: Option<String> = connection.query_one(select, [NEXT_SEQ], |row| row.get(0)).optional()?;
    let after_last: i64 = connection.query_one("SELECT ifnull(max(seq) + 1, 0) FROM steps", [], |row| row.get(0))?;
    Ok(after_last.max(kept.as_deref().map(from_json).transpose()?.unwrap_or_default()))
}

/// Deletes runs within the open transaction.
pub(super) fn remove(connection: &Connection, runs: &[RunId]) -> Result<()> {
    connection.execute("REPLACE INTO parts VALUES (0, ?, ?)", (NEXT_SEQ, to_json(&next_seq(connection)?)?))?;
    let steps = "DELETE FROM steps WHERE seq IN (WITH RECURSIVE chain (seq) AS (
        SELECT last_seq FROM runs WHERE id = ? UNION ALL SELECT previous FROM chain JOIN steps USING (seq)) SELECT seq FROM chain)";
    let others =
        ["vars", "deferred", "ops", "parts", "conversation"].map(|table| format!("DELETE FROM {table} WHERE run = ?"));
    for &RunId(run) in runs {
        let statements = [steps, "DELETE FROM runs WHERE id = ?"].into_iter().chain(others.iter().map(String::as_str));
        for statement in statements {
            connection.prepare_cached(statement)?.execute([run])?;
        }
        notes::erase(connection, run)?;
    }
    Ok(())
}

/// Empties the log, which has old copies of pages, and says whether no reader kept it from that.
///
/// What is deleted is overwritten, but a page may keep a stale copy of a row that was once moved off it. Only to
/// `rewrite` the whole file removes those.
pub(super) fn scrub(connection: &Connection, rewrite: bool) -> Result<bool> {
    if rewrite {
        notes::purge(connection)?;
        connection.execute_batch("PRAGMA temp_store = FILE; VACUUM; PRAGMA temp_store = MEMORY")?;
    }
    connection.query_one("PRAGMA wal_checkpoint(TRUNCATE)", [], |row| row.get(0)).map(|is_busy: bool| !is_busy)
}
