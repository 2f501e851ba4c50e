//! Reads a store's records, also while a run is writing it.

use super::file::Database;
use super::json::from_json;
use super::rows::chain;
use super::schema;
use super::version::Version;
use crate::error::{HostError, StoreError};
use crate::journal::{KEYLESS, Prompt};
use crate::sink::StoredStep;
use crate::snapshot::Catalog;
use rusqlite::{Connection, OptionalExtension};
use std::cell::OnceCell;
use std::path::Path;

/// The most that one query reads. A reader that lingered in a query would keep the writer's log from being emptied.
const PAGE_BYTES: usize = 1 << 20;

/// The records that a store held when this was opened, and its runs as they stand.
///
/// Each record has a number in its store, which rises and is never used again. In a lone run that is its step.
pub struct StoreReader {
    pub(super) database: Database,
    /// The number after the last record's.
    end: u64,
    has_keys: bool,
    /// The key and the records' numbers of the one run that is meant.
    pub(super) only: Option<(String, Vec<u64>)>,
    catalog: OnceCell<Option<Catalog>>,
}

pub(super) struct Row {
    pub(super) seq: u64,
    pub(super) micros: i64,
    pub(super) prompt: Prompt,
    pub(super) record: String,
}

impl StoreReader {
    /// Opens a store, and changes nothing in it.
    pub fn open(path: impl AsRef<Path>) -> Result<Self, HostError> {
        Ok(Self::of(Database::open(path.as_ref())?)?)
    }

    pub(super) fn of(database: Database) -> Result<Self, StoreError> {
        let select = "SELECT 1 FROM parts WHERE run = 0 AND name = ?";
        let has_keys =
            database.version >= 2 && database.attempt(|connection| connection.prepare(select)?.exists([KEYLESS]))?;
        let mut reader = Self { database, end: 0, has_keys, only: None, catalog: OnceCell::new() };
        reader.refresh_end().map(|()| reader)
    }

    /// Takes in the records that have been written since.
    pub fn refresh(&mut self) -> Result<(), HostError> {
        Ok(self.refresh_end()?)
    }

    fn refresh_end(&mut self) -> Result<(), StoreError> {
        let end = |connection: &Connection| {
            connection.prepare_cached("SELECT ifnull(max(rowid) + 1, 0) FROM steps")?.query_one([], |row| row.get(0))
        };
        self.end = if self.database.version == 0 { 0 } else { self.database.attempt::<i64>(end)? as u64 };
        Ok(())
    }

    /// Whether it holds many runs, by key.
    pub fn has_keys(&self) -> bool {
        self.has_keys
    }

    pub(super) fn expect_keys(&self) -> Result<(), StoreError> {
        self.has_keys
            .then_some(())
            .ok_or_else(|| StoreError::OtherKind { path: self.database.path.clone(), has_keys: false })
    }

    /// From now on, [`count`](Self::count), [`lines`](Self::lines), [`steps`](Self::steps) and a replay are of this run alone.
    pub fn only(self, key: &str) -> Result<Self, HostError> {
        Ok(Self { only: Some((key.into(), self.numbers_of(key, 0)?)), ..self })
    }

    /// The numbers of a run's records, from this number on.
    pub fn numbers_of(&self, key: &str, first: u64) -> Result<Vec<u64>, HostError> {
        let last = self.last_seq_of(key)?;
        Ok(self.database.attempt(|connection| chain(connection, last, first as i64, -1))?)
    }

    pub(super) fn last_seq_of(&self, key: &str) -> Result<i64, StoreError> {
        self.expect_keys()?;
        let select = "SELECT last_seq FROM runs WHERE key = ?";
        let last = self
            .database
            .attempt(|connection| connection.prepare_cached(select)?.query_one([key], |row| row.get(0)).optional())?;
        last.ok_or_else(|| StoreError::UnknownKey { path: self.database.path.clone(), key: key.into() })
    }

    /// How many records one run has: its steps are numbered from 0 without a gap. Of many, the number after the last record's.
    pub fn count(&self) -> u64 {
        self.only.as_ref().map_or(self.end, |(_, seqs)| seqs.len() as u64)
    }

    /// Where the last so many records begin.
    pub fn start_of_last(&self, count: u64) -> Result<u64, HostError> {
        if !self.has_keys || self.only.is_some() || count == 0 {
            return Ok(self.count().saturating_sub(count));
        }
        let select = "SELECT ifnull(min(seq), 0) FROM (SELECT seq FROM steps WHERE seq < ? ORDER BY seq DESC LIMIT ?)";
        let values = [self.end as i64, count.try_into().unwrap_or(-1)];
        Ok(self.database.attempt::<i64>(|connection| connection.query_one(select, values, |row| row.get(0)))? as u64)
    }

    /// The records from this step on, or of many runs from this number on, each as the line of JSON that `run` printed.
    pub fn lines(&self, first: u64) -> impl Iterator<Item = Result<String, HostError>> {
        self.rows(first).map(|row| Ok(row?.record))
    }

    /// The same, each with its number.
    pub fn numbered_lines(&self, first: u64) -> impl Iterator<Item = Result<(u64, String), HostError>> {
        self.rows(first).map(|row| Ok(row.map(|row| (row.seq, row.record))?))
    }

    /// The records of these numbers, but for those that have been erased.
    pub fn lines_at(&self, numbers: &[u64]) -> impl Iterator<Item = Result<(u64, String), HostError>> {
        self.rows_at(numbers).map(|row| Ok(row.map(|row| (row.seq, row.record))?))
    }

    /// As [`lines`](Self::lines), as data.
    pub fn steps(&self, first: u64) -> impl Iterator<Item = Result<StoredStep, HostError>> {
        self.rows(first).map(|row| Ok(self.parse(&row?.record)?))
    }

    /// For each edit of the machine, the number of the first record that can have come after it.
    pub fn edits(&self) -> Result<Vec<u64>, HostError> {
        let select = |connection: &Connection| {
            let mut select = connection.prepare("SELECT first_seq FROM versions ORDER BY id LIMIT -1 OFFSET 1")?;
            select.query_map([], |row| row.get(0).map(|seq: i64| seq as u64))?.collect()
        };
        Ok(if self.database.version < 2 { Vec::new() } else { self.database.attempt(select)? })
    }

    /// The last so many, or with -1 all.
    pub(super) fn versions(&self, count: i64) -> Result<Vec<Version>, StoreError> {
        self.database.attempt(|connection| match self.database.version {
            0 => Ok(Vec::new()),
            1 => {
                Ok(vec![Version { hash: Some(schema::table_hash_of_1(connection)?), ..Version::new(None, Vec::new()) }])
            }
            _ => Version::read(connection, count),
        })
    }

    /// That of the latest version, if the store has its table.
    pub(super) fn catalog(&self) -> Result<Option<&Catalog>, StoreError> {
        if self.catalog.get().is_none() {
            let table = self.versions(1)?.pop().and_then(|latest| latest.table);
            self.catalog.get_or_init(|| table.map(Catalog::new));
        }
        Ok(self.catalog.get().and_then(Option::as_ref))
    }

    pub(super) fn misfit(&self, flaws: Vec<String>) -> StoreError {
        StoreError::Misfit { path: self.database.path.clone(), flaws }
    }

    /// A record as data.
    pub fn parse(&self, record: &str) -> Result<StoredStep, StoreError> {
        self.database.attempt(|_| from_json(record))
    }

    pub(super) fn rows(&self, first: u64) -> impl Iterator<Item = Result<Row, StoreError>> {
        let of_one = self.only.as_ref().map(|(_, seqs)| self.rows_at(seqs.get(first as usize..).unwrap_or_default()));
        let mut next = if of_one.is_some() { u64::MAX } else { first };
        let pages = std::iter::from_fn(move || {
            let page = (next < self.end).then(|| self.page(next, self.end))?;
            next = page.as_ref().ok().and_then(|page| page.last()).map_or(u64::MAX, |last| last.seq + 1);
            Some(page.map_or_else(|failure| vec![Err(failure)], |page| page.into_iter().map(Ok).collect()))
        });
        of_one.into_iter().flatten().chain(pages.flatten())
    }

    pub(super) fn rows_at(&self, seqs: &[u64]) -> impl Iterator<Item = Result<Row, StoreError>> {
        seqs.iter().filter_map(|&seq| self.page(seq, seq + 1).map(|mut page| page.pop()).transpose())
    }

    fn page(&self, first: u64, end: u64) -> Result<Vec<Row>, StoreError> {
        self.database.attempt(|connection| {
            let mut select = connection
                .prepare_cached("SELECT micros, prompt, record, rowid FROM steps WHERE rowid >= ? AND rowid < ?")?;
            let (mut rows, mut page, mut bytes) = (select.query([first as i64, end as i64])?, Vec::new(), 0);
            while let Some(row) = rows.next()?.filter(|_| bytes < PAGE_BYTES) {
                let prompt = if row.get::<_, u8>(1)? == Prompt::Input as u8 { Prompt::Input } else { Prompt::Machine };
                let record: String = row.get(2)?;
                bytes += record.len();
                page.push(Row { seq: row.get::<_, i64>(3)? as u64, micros: row.get(0)?, prompt, record });
            }
            // Only among many runs are records ever removed.
            if page.is_empty() && !self.has_keys { Err(rusqlite::Error::QueryReturnedNoRows) } else { Ok(page) }
        })
    }
}
