//! The journal as one SQLite file.

mod edit;
mod file;
mod json;
mod reader;
mod replay;
mod rows;
mod schema;
mod version;

pub use reader::StoreReader;
pub use replay::{Difference, Replay};

use crate::definition::Definition;
use crate::error::{HostError, StoreError};
use crate::instance::Instance;
use crate::journal::{Journal, Prompt, Result, RunId};
use crate::model::Memory;
use crate::ops::NoteOp;
use crate::snapshot::{Catalog, fit};
use afsmc_runtime::{OpNumber, Record, Table};
use edit::Takeover;
use file::{Database, HOME};
use json::{damaged, to_json};
use rows::Saved;
use rusqlite::config::DbConfig;
use rusqlite::{Connection, params};
use std::collections::HashMap;
use std::path::Path;
use std::sync::Arc;
use version::Version;

/// A store that is open for one machine. No other run can write it until this is dropped.
pub struct Store {
    database: Database,
    /// The table that it was opened for.
    given: Arc<Table>,
    takeover: Takeover,
    catalog: Catalog,
    forgets: Vec<String>,
    saved: HashMap<RunId, Saved>,
    next_seq: i64,
    /// What the next commit writes. Alone, that is worth no sync.
    parts: Vec<(RunId, String, Option<String>)>,
    finished_ops: Vec<(RunId, OpNumber)>,
    /// Its new name has to get into the file itself, where a reader under another name finds it.
    has_moved: bool,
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
        let database = Database::claim(path.as_ref())?;
        let (home, stored_home) = database.homes()?;
        // None of this is kept before the first commit.
        let (takeover, next_seq) = database.attempt(|connection| {
            begin(connection)?;
            let hash = (database.version == 1).then(|| schema::table_hash_of_1(connection)).transpose()?;
            schema::upgrade(connection, database.version)?;
            let latest = Version::read(connection, 1)?.pop().map(|latest| Version { hash, ..latest });
            let next_seq: i64 =
                connection.query_one("SELECT ifnull(max(seq) + 1, 0) FROM steps", [], |row| row.get(0))?;
            Ok((edit::take_over(connection, latest, definition, names, next_seq as u64)?, next_seq))
        })?;
        let takeover = takeover.map_err(|flaws| StoreError::Misfit { path: path.as_ref().into(), flaws })?;
        let has_moved = stored_home.as_ref() != Some(&home);
        let parts = Vec::from_iter(has_moved.then(|| (RunId::LONE, HOME.into(), to_json(&home).ok())));
        Ok(Self {
            database,
            given: definition.table().clone(),
            catalog: Catalog::new(takeover.definition.table().clone()),
            takeover,
            forgets: names.into(),
            saved: HashMap::new(),
            next_seq,
            parts,
            finished_ops: Vec::new(),
            has_moved,
        })
    }

    /// The machine that runs: the one given, with the params that were set before and have not been set again.
    pub fn definition(&self) -> &Definition {
        &self.takeover.definition
    }

    /// What its user should know, such as a property that could not be proved from where the run stands.
    pub fn notices(&self) -> &[String] {
        &self.takeover.notices
    }

    pub(crate) fn table_for(&self, definition: &Definition) -> Result<Arc<Table>> {
        let is_own = [&self.given, &self.catalog.table].into_iter().any(|table| Arc::ptr_eq(table, definition.table()));
        if is_own { Ok(self.catalog.table.clone()) } else { Err(StoreError::OtherMachine) }
    }

    /// Does something within the open transaction.
    fn write<T>(&self, action: impl FnOnce(&Connection) -> rusqlite::Result<T>) -> Result<T> {
        self.database.attempt(|connection| begin(connection).and_then(|()| action(connection)))
    }

    fn write_pending(&self, connection: &Connection) -> rusqlite::Result<()> {
        for (RunId(run), name, json) in &self.parts {
            match json {
                Some(json) => connection
                    .prepare_cached("REPLACE INTO parts VALUES (?, ?, ?)")?
                    .execute(params![run, name, json])?,
                None => connection
                    .prepare_cached("DELETE FROM parts WHERE run = ? AND name = ?")?
                    .execute(params![run, name])?,
            };
        }
        let mut remove = connection.prepare_cached("DELETE FROM ops WHERE run = ? AND step = ? AND position = ?")?;
        self.finished_ops
            .iter()
            .try_for_each(|(RunId(run), op)| remove.execute(params![run, op.step as i64, op.position]).map(drop))
    }
}

impl Journal for Store {
    fn load(&mut self, run: RunId) -> Result<Option<Instance>> {
        self.database.attempt(|connection| {
            let Some((snapshot, saved)) = rows::read(connection, run)? else { return Ok(None) };
            self.saved.insert(run, saved);
            fit(&self.catalog, &snapshot, None).map(Some).map_err(|flaws| damaged(flaws.join("; ")))
        })
    }

    fn forgets(&self) -> &[String] {
        &self.forgets
    }

    fn append(&mut self, run: RunId, record: &Record<'_>, prompt: Prompt) -> Result<()> {
        let (seq, saved) = (self.next_seq, self.saved.entry(run).or_default());
        let previous = saved.last_seq.replace(seq).filter(|_| run != RunId::LONE);
        (saved.moved, self.next_seq) = (record.time(), seq + 1);
        self.write(|connection| {
            let values = params![seq, record.time(), prompt as u8, to_json(record)?, previous];
            connection.prepare_cached("INSERT INTO steps VALUES (?, ?, ?, ?, ?)")?.execute(values).map(drop)
        })
    }

    fn save(&mut self, run: RunId, instance: &Instance) -> Result<()> {
        let saved = self.saved.entry(run).or_default();
        if saved.steps == instance.machine.steps() {
            return Ok(());
        }
        self.database.attempt(|connection| saved.write(connection, &self.catalog, run, instance))
    }

    fn finish_op(&mut self, run: RunId, op: OpNumber) {
        if self.saved.get(&run).is_some_and(|saved| op.step < saved.steps) {
            self.finished_ops.push((run, op));
        }
    }

    fn put_json(&mut self, run: RunId, name: String, json: Option<String>) {
        self.parts.push((run, name, json));
    }

    fn parts_json(&self, RunId(run): RunId, prefix: &str) -> Result<Vec<(String, String)>> {
        let select =
            "SELECT name, json FROM parts WHERE run = ?1 AND name BETWEEN ?2 AND ?2 || char(0x10FFFF) ORDER BY rowid";
        self.database.attempt(|connection| {
            connection.prepare_cached(select)?.query_map(params![run, prefix], |row| row.try_into())?.collect()
        })
    }

    fn commit(&mut self) -> Result<()> {
        self.database.attempt(|connection| {
            if !connection.is_autocommit() {
                self.write_pending(connection)?;
                connection.prepare_cached("COMMIT")?.execute([])?;
                connection.set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, false)?;
            } else if !self.parts.is_empty() || !self.finished_ops.is_empty() {
                // This outlasts the process at once, and a power cut only after the next sync.
                connection.execute_batch("PRAGMA synchronous = NORMAL; BEGIN IMMEDIATE")?;
                self.write_pending(connection)?;
                connection.execute_batch("COMMIT; PRAGMA synchronous = FULL")?;
            }
            if self.has_moved { connection.execute_batch("PRAGMA wal_checkpoint") } else { Ok(()) }
        })?;
        self.has_moved = false;
        self.parts.clear();
        self.finished_ops.clear();
        Ok(())
    }

    fn use_notes(&mut self, _: RunId, op: NoteOp<'_>) -> Result<String> {
        self.write(|connection| op.apply(connection))
    }

    fn remember(&mut self, RunId(run): RunId, memory: &Memory) -> Result<()> {
        let (Memory::Journal(bytes) | Memory::Checkpoint(bytes)) = memory;
        let is_checkpoint = matches!(memory, Memory::Checkpoint(_));
        self.write(|connection| {
            connection
                .prepare_cached("DELETE FROM conversation WHERE run = ? AND ?")?
                .execute(params![run, is_checkpoint])?;
            let insert = "INSERT INTO conversation VALUES (?, ?, ?)";
            connection.prepare_cached(insert)?.execute(params![run, is_checkpoint, bytes]).map(drop)
        })
    }

    fn conversation(&self, RunId(run): RunId) -> Result<Vec<Memory>> {
        self.database.attempt(|connection| {
            let mut parts = connection
                .prepare_cached("SELECT is_checkpoint, bytes FROM conversation WHERE run = ? ORDER BY rowid")?;
            parts
                .query_map([run], |row| {
                    Ok(if row.get(0)? { Memory::Checkpoint } else { Memory::Journal }(row.get(1)?))
                })?
                .collect()
        })
    }

    fn real_path(&self) -> &Path {
        &self.database.real_path
    }
}

fn begin(connection: &Connection) -> rusqlite::Result<()> {
    if connection.is_autocommit() {
        connection.prepare_cached("BEGIN IMMEDIATE")?.execute([]).map(drop)
    } else {
        Ok(())
    }
}
