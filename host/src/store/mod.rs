//! A run in one SQLite file, so that it outlives its process.
//!
//! Records, ops and notes are written as they come, into a transaction that stays open. A commit adds what has
//! changed in the machine since the last, and is made only between two inputs. So the file always holds a run at rest.

mod error;
mod file;
mod form;
mod reader;
mod replay;
mod restore;
mod save;
mod step;

pub use error::StoreError;
pub use reader::StoreReader;
pub use replay::{Difference, Replay};
pub(crate) use restore::Restored;
pub use step::{Fields, StoredOp, StoredStep, StoredTransition};

use crate::session::Asked;
use crate::stream::Stream;
use crate::{Definition, HostError, Memory, Op};
use afsmc_runtime::{Machine, OpNumber, Record, Table};
use file::Database;
use form::{Call, from_json, to_json};
use rusqlite::{Connection, OptionalExtension, params};
use save::Saved;
use serde::Serialize;
use serde::de::DeserializeOwned;
use std::path::Path;
use std::sync::Arc;

/// A store that is open for one machine. No other run can write it until this is dropped.
pub struct Store {
    database: Database,
    table: Arc<Table>,
    /// The stored run, until a session takes it.
    restored: Option<Restored>,
    saved: Saved,
    /// The place in the input, as last stored.
    place: Option<String>,
    /// The ops that are finished once the output has been flushed.
    handed_ops: Vec<OpNumber>,
}

/// What set a step off. The numbers are stored.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Prompt {
    /// The step before it, or a timer.
    Machine = 0,
    /// Something from outside.
    Input = 1,
    /// The run was resumed, and its clock leapt.
    Return = 2,
}

/// How a store knows an input file again.
pub(crate) struct InputKey {
    pub(crate) stream: Stream,
    pub(crate) name: String,
    /// What stays the same when it is renamed; empty where the file system does not tell.
    pub(crate) identity: String,
}

impl Store {
    /// Opens a store, or makes it. If it holds a run that does not fit the machine, it is refused and left as it is.
    pub fn open(path: impl AsRef<Path>, definition: &Definition) -> Result<Self, HostError> {
        Self::open_forgetting(path, definition, &[])
    }

    /// The same, but what is stored under these names is given up where it does not fit.
    pub fn open_forgetting(
        path: impl AsRef<Path>,
        definition: &Definition,
        names: &[String],
    ) -> Result<Self, HostError> {
        let (database, table) = (Database::claim(path.as_ref())?, definition.table().clone());
        let saved = Saved::new(&table);
        let mut store = Self { database, table, restored: None, saved, place: None, handed_ops: Vec::new() };
        if !store.database.is_empty {
            let restored = store
                .database
                .attempt(|connection| restore::restore(connection, &store.table, &store.saved.machine, names))?;
            let restored = restored.map_err(|flaws| StoreError::Misfit { path: path.as_ref().into(), flaws })?;
            store.saved.steps = restored.machine.steps();
            store.place = store.database.attempt(|connection| read_part(connection, "place"))?;
            store.restored = Some(restored);
        }
        Ok(store)
    }

    /// Begins the session's use of it, and gives the run that it holds.
    pub(crate) fn take_run(&mut self, table: &Arc<Table>) -> Result<Option<Restored>, StoreError> {
        if !Arc::ptr_eq(table, &self.table) {
            return Err(StoreError::OtherMachine);
        }
        let (restored, is_empty) = (self.restored.take(), self.database.is_empty);
        self.write(|connection| {
            file::furnish(connection, is_empty)?;
            restored.iter().flat_map(|restored| &restored.forgotten).try_for_each(|gone| gone.remove(connection))
        })?;
        Ok(restored)
    }

    /// Does something within the open transaction.
    pub(crate) fn write<T>(
        &mut self,
        action: impl FnOnce(&Connection) -> rusqlite::Result<T>,
    ) -> Result<T, StoreError> {
        self.database.attempt(|connection| begin(connection).and_then(|()| action(connection)))
    }

    fn execute(&mut self, statement: &str, values: &[&dyn rusqlite::ToSql]) -> Result<(), StoreError> {
        self.write(|connection| connection.prepare_cached(statement)?.execute(values).map(drop))
    }

    pub(crate) fn add_step(&mut self, record: &Record<'_>, prompt: Prompt) -> Result<(), StoreError> {
        let json = self.database.attempt(|_| to_json(record))?;
        self.execute(
            "INSERT INTO steps VALUES (?, ?, ?, ?)",
            params![record.step as i64, record.time(), prompt as u8, json],
        )
    }

    pub(crate) fn add_op(&mut self, op: &Op) -> Result<(), StoreError> {
        let call = Call::new(op.line, op.stream.into(), Fields::of(&op.table, &op.table.ops[op.op], &op.args));
        let (json, OpNumber { step, position }) = (self.database.attempt(|_| to_json(&call))?, op.number);
        self.execute("INSERT INTO ops VALUES (?, ?, ?, ?)", params![step as i64, position, op.name(), json])
    }

    pub(crate) fn finish_op(&mut self, op: OpNumber) -> Result<(), StoreError> {
        self.write(|connection| remove_op(connection, op))
    }

    /// The op is in the output, and finished once that has been flushed.
    pub(crate) fn hand_over(&mut self, op: OpNumber) {
        self.handed_ops.push(op);
    }

    /// If this is lost, the ops only go out once more, so it is worth no sync.
    pub(crate) fn finish_handed_ops(&mut self) -> Result<(), StoreError> {
        if self.handed_ops.is_empty() {
            return Ok(());
        }
        let mut ops = self.handed_ops.drain(..);
        self.database
            .attempt(|connection| without_sync(connection, || ops.try_for_each(|op| remove_op(connection, op))))
    }

    /// Notes a line that the current command has printed.
    pub(crate) fn add_reply(&mut self, hash: i64) -> Result<(), StoreError> {
        self.execute("INSERT INTO replies VALUES (?)", params![hash])
    }

    /// The hashes of the lines that an unfinished command had printed.
    pub(crate) fn replies(&self) -> Result<Vec<i64>, StoreError> {
        self.database.attempt(|connection| {
            connection
                .prepare_cached("SELECT hash FROM replies ORDER BY rowid")?
                .query_map([], |row| row.get(0))?
                .collect()
        })
    }

    pub(crate) fn forget_replies(&mut self) -> Result<(), StoreError> {
        self.execute("DELETE FROM replies", params![])
    }

    pub(crate) fn remember(&mut self, memory: &Memory) -> Result<(), StoreError> {
        let (Memory::Journal(bytes) | Memory::Checkpoint(bytes)) = memory;
        let is_checkpoint = matches!(memory, Memory::Checkpoint(_));
        if is_checkpoint {
            self.execute("DELETE FROM conversation", params![])?;
        }
        self.execute("INSERT INTO conversation VALUES (?, ?)", params![is_checkpoint, bytes])
    }

    /// Where the last `Run` stood in its input.
    pub(crate) fn place<T: DeserializeOwned>(&self) -> Result<Option<T>, StoreError> {
        self.database.attempt(|_| self.place.as_deref().map(from_json).transpose())
    }

    /// The latest mark for this very file, and the latest for its name; the later of them first.
    pub(crate) fn marks<T: DeserializeOwned>(&self, key: &InputKey) -> Result<Vec<T>, StoreError> {
        let latest = "SELECT json FROM inputs WHERE rowid IN (
                SELECT max(rowid) FROM inputs WHERE stream = ?1 AND name = ?2 UNION
                SELECT max(rowid) FROM inputs WHERE stream = ?1 AND identity = ?3 AND identity != '')
            ORDER BY rowid DESC";
        self.database.attempt(|connection| {
            let values = params![key.stream as u8, key.name, key.identity];
            connection.prepare(latest)?.query_map(values, |row| from_json(&row.get::<_, String>(0)?))?.collect()
        })
    }

    pub(crate) fn set_mark(&mut self, key: &InputKey, mark: &impl Serialize) -> Result<(), StoreError> {
        let json = self.database.attempt(|_| to_json(mark))?;
        self.execute("REPLACE INTO inputs VALUES (?, ?, ?, ?)", params![key.stream as u8, key.name, key.identity, json])
    }

    /// The store's own file, with its links resolved.
    pub(crate) fn real_path(&self) -> &Path {
        &self.database.real_path
    }

    /// Whether the file is the store or one of SQLite's beside it. Closing such a file would drop SQLite's locks.
    pub(crate) fn owns(&self, real_path: &Path) -> bool {
        let suffix =
            real_path.as_os_str().as_encoded_bytes().strip_prefix(self.real_path().as_os_str().as_encoded_bytes());
        matches!(suffix, Some(b"" | b"-wal" | b"-shm"))
    }

    /// Makes everything so far safe on disk, with one sync.
    pub(crate) fn commit(
        &mut self,
        machine: &Machine,
        questions: &[Asked],
        line: u64,
        place: Option<&str>,
    ) -> Result<(), StoreError> {
        let place = place.filter(|&place| Some(place) != self.place.as_deref());
        self.database.attempt(|connection| {
            let write_place = || place.map_or(Ok(()), |place| write_part(connection, "place", place));
            if connection.is_autocommit() {
                // No step has been taken, so nothing is printed that would depend on it.
                return if place.is_some() { without_sync(connection, write_place) } else { Ok(()) };
            }
            write_place()?;
            self.saved.update(connection, machine, questions, line)?;
            connection.prepare_cached("COMMIT")?.execute([]).map(drop)
        })?;
        self.place = place.map(String::from).or(self.place.take());
        Ok(())
    }
}

fn begin(connection: &Connection) -> rusqlite::Result<()> {
    if connection.is_autocommit() {
        connection.prepare_cached("BEGIN IMMEDIATE")?.execute([]).map(drop)
    } else {
        Ok(())
    }
}

/// A transaction that outlasts the process at once, and a power cut only after the next sync.
fn without_sync(connection: &Connection, action: impl FnOnce() -> rusqlite::Result<()>) -> rusqlite::Result<()> {
    connection.execute_batch("PRAGMA synchronous = NORMAL; BEGIN IMMEDIATE")?;
    action()?;
    connection.execute_batch("COMMIT; PRAGMA synchronous = FULL")
}

fn remove_op(connection: &Connection, OpNumber { step, position }: OpNumber) -> rusqlite::Result<()> {
    connection
        .prepare_cached("DELETE FROM ops WHERE step = ? AND position = ?")?
        .execute(params![step as i64, position])
        .map(drop)
}

fn read_part(connection: &Connection, part: &str) -> rusqlite::Result<Option<String>> {
    connection.query_one("SELECT json FROM run WHERE part = ?", [part], |row| row.get(0)).optional()
}

fn write_part(connection: &Connection, part: &str, json: &str) -> rusqlite::Result<()> {
    let upsert = "INSERT INTO run VALUES (?1, ?2) ON CONFLICT DO UPDATE SET json = ?2";
    connection.prepare_cached(upsert)?.execute([part, json]).map(drop)
}
