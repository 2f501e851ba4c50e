//! The journal as one SQLite file.

mod edit;
mod erase;
mod examples;
mod file;
mod inputs;
mod json;
mod listing;
mod reader;
mod replay;
mod rows;
mod schema;
mod version;

pub use erase::Erasure;
pub use examples::Labelled;
pub use listing::{OpenQuestion, RunFilter, RunInfo};
pub use reader::StoreReader;
pub use replay::{Difference, Replay};

use crate::definition::Definition;
use crate::error::{HostError, StoreError};
use crate::instance::Instance;
use crate::journal::{Journal, Prompt, Receipt, Result, RunId};
use crate::model::Memory;
use crate::ops::{NoteOp, notes};
use crate::sink::StoredStep;
use crate::snapshot::{Catalog, fit};
use afsmc_runtime::{Cause, OpNumber, Outcome, Record, Table};
use edit::Takeover;
use file::{Database, HOME};
use foldhash::HashMap;
use json::{damaged, from_json, to_json};
use rows::{Lookup, Saved};
use rusqlite::config::DbConfig;
use rusqlite::{Connection, OptionalExtension, params};
use std::path::Path;
use std::sync::Arc;
use version::Version;

/// When a run is erased while others go on, a store of at most so many bytes is also written anew.
const REWRITTEN_AT_ONCE: u64 = 4 << 20;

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
            let next_seq = erase::next_seq(connection)?;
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
            saved: HashMap::default(),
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

    /// How many runs it has moved to the machine, if that is not the one that last ran.
    pub fn moved_runs(&self) -> Option<usize> {
        self.takeover.moved_runs
    }

    /// Keeps that move without running anything. Otherwise it is kept with the first step, and dropping the store undoes it.
    pub fn migrate(mut self) -> Result<(), HostError> {
        Ok(self.commit()?)
    }

    /// Its file.
    pub fn path(&self) -> &Path {
        self.real_path()
    }

    fn look_up(&mut self, lookup: Lookup<'_>) -> Result<Option<(RunId, Instance)>> {
        self.database.attempt(|connection| {
            let Some((run, snapshot, saved)) = rows::read(connection, lookup)? else { return Ok(None) };
            self.saved.insert(run, saved);
            fit(&self.catalog, &snapshot)
                .map(|instance| Some((run, instance)))
                .map_err(|flaws| damaged(flaws.join("; ")))
        })
    }

    fn add_step(
        &mut self,
        record: &impl serde::Serialize,
        micros: i64,
        prompt: Prompt,
        previous: Option<i64>,
    ) -> Result<()> {
        self.next_seq += 1;
        self.write(|connection| {
            let values = params![self.next_seq - 1, micros, prompt as u8, to_json(record)?, previous];
            connection.prepare_cached("INSERT INTO steps VALUES (?, ?, ?, ?, ?)")?.execute(values).map(drop)
        })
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
        Ok(self.look_up(Lookup::Id(run))?.map(|(_, instance)| instance))
    }

    fn load_key(&mut self, key: &str) -> Result<Option<(RunId, Instance)>> {
        self.look_up(Lookup::Key(key))
    }

    fn release(&mut self, run: RunId) {
        self.saved.remove(&run);
    }

    fn open_for_keys(&self, in_bulk: bool) -> Result<RunId> {
        self.database.attempt(|connection| {
            // Many runs are read and written at random, and any of them may have to be erased. A long log has fewer
            // pages to copy for each step, and one that keeps its length is written faster.
            let log_pages = if in_bulk { 60_000 } else { 4_000 };
            connection.execute_batch(&format!(
                "PRAGMA cache_size = -48000; PRAGMA secure_delete = ON;
                 PRAGMA wal_autocheckpoint = {log_pages}; PRAGMA journal_size_limit = {}",
                2 * 4_096 * log_pages
            ))?;
            notes::make_erasable(connection)?;
            connection.query_one("SELECT ifnull(max(id), 0) FROM runs", [], |row| row.get(0).map(RunId))
        })
    }

    fn unfinished_runs(&self, with_questions: bool) -> Result<Vec<RunId>> {
        let select =
            "SELECT id FROM runs INDEXED BY workers WHERE has_work AND has_work >= ? UNION SELECT run FROM ops";
        let least = if with_questions { 1 } else { 2 };
        self.database.attempt(|connection| {
            connection.prepare(select)?.query_map([least], |row| row.get(0).map(RunId))?.collect()
        })
    }

    fn deadlines(&self, (deadline, RunId(run)): (i64, RunId), count: usize) -> Result<Vec<(i64, RunId)>> {
        // In two parts, since SQLite would go through all of one deadline to get past an id.
        let select = "SELECT deadline, id FROM runs INDEXED BY deadlines WHERE deadline = ?1 AND id > ?2 UNION ALL
            SELECT deadline, id FROM runs INDEXED BY deadlines WHERE deadline > ?1 ORDER BY 1, 2";
        self.database.attempt(|connection| {
            let mut select = connection.prepare_cached(select)?;
            select.query_map([deadline, run], |row| Ok((row.get(0)?, RunId(row.get(1)?))))?.take(count).collect()
        })
    }

    fn forgets(&self) -> &[String] {
        &self.forgets
    }

    fn append(&mut self, run: RunId, record: &Record<'_>, prompt: Prompt) -> Result<()> {
        let saved = self.saved.entry(run).or_default();
        let previous = saved.last_seq.replace(self.next_seq).filter(|_| run != RunId::LONE);
        if matches!(record.outcome, Outcome::Handled) && !matches!(record.cause, Cause::Wait(_) | Cause::Remark(_)) {
            saved.moved = record.time();
        }
        self.add_step(record, record.time(), prompt, previous)
    }

    fn append_keyless(&mut self, record: &StoredStep, micros: i64) -> Result<()> {
        self.add_step(record, micros, Prompt::Input, None)
    }

    fn has_steps(&self) -> bool {
        !self.database.connection.is_autocommit()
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

    fn roll_back(&mut self) -> Result<()> {
        (self.saved, self.parts, self.finished_ops) = Default::default();
        self.next_seq = self.database.attempt(|connection| {
            if !connection.is_autocommit() {
                connection.execute_batch("ROLLBACK")?;
            }
            connection.execute_batch("PRAGMA synchronous = FULL")?;
            // On a full disk the log can start again from its beginning, if this can be done.
            let _ = connection.execute_batch("PRAGMA wal_checkpoint");
            erase::next_seq(connection)
        })?;
        Ok(())
    }

    fn erase(&mut self, run: RunId) -> Result<()> {
        self.release(run);
        self.write(|connection| erase::remove(connection, &[run]))?;
        self.commit()?;
        let is_small = self.database.real_path.metadata().is_ok_and(|file| file.len() <= REWRITTEN_AT_ONCE);
        self.database.attempt(|connection| erase::scrub(connection, is_small)).map(drop)
    }

    fn receipt(&self, run: RunId, token: &str) -> Result<Option<(Receipt, Vec<String>)>> {
        self.database.attempt(|connection| {
            let mut select =
                connection.prepare_cached("SELECT json FROM parts WHERE run = ? AND name = 'receipt/' || ?")?;
            let Some(json) = select.query_one(params![run.0, token], |row| row.get::<_, String>(0)).optional()? else {
                return Ok(None);
            };
            let receipt: Receipt = from_json(&json)?;
            let mut select = connection.prepare_cached(
                "SELECT record, previous, record ->> 'step', record ->> 'line' FROM steps WHERE seq = ?",
            )?;
            let (mut next, mut records) = (receipt.last_seq.or_else(|| self.saved.get(&run)?.last_seq), Vec::new());
            while let Some(seq) = next {
                let (record, previous, step, line): (String, _, i64, i64) =
                    select.query_one([seq], |row| row.try_into())?;
                records.extend(Some(record).filter(|_| line as u64 <= receipt.line));
                next = Option::filter(previous, |_| step as u64 > receipt.first_step);
            }
            records.reverse();
            Ok(Some((receipt, records)))
        })
    }

    fn set_receipt(&mut self, run: RunId, token: &str, receipt: &Receipt, is_settled: bool) -> Result<()> {
        let last_seq = self.saved.get(&run).and_then(|saved| saved.last_seq).filter(|_| is_settled);
        self.write(|connection| {
            let values = params![run.0, token, to_json(&Receipt { last_seq, ..receipt.clone() })?];
            connection.prepare_cached("REPLACE INTO parts VALUES (?, 'receipt/' || ?, ?)")?.execute(values).map(drop)
        })
    }

    fn use_notes(&mut self, run: RunId, op: NoteOp<'_>) -> Result<String> {
        self.write(|connection| op.apply(connection, run.0))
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
