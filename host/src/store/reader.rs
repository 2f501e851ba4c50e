//! Reads a store's records, also while a run is writing it.

use super::file::Database;
use super::json::from_json;
use super::schema;
use super::version::Version;
use crate::error::{HostError, StoreError};
use crate::journal::Prompt;
use crate::sink::StoredStep;
use std::path::Path;

/// The most that one query reads. A reader that lingered in a query would keep the writer's log from being emptied.
const PAGE_BYTES: usize = 1 << 20;

/// The records that a store held when this was opened.
pub struct StoreReader {
    database: Database,
    count: u64,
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
        let database = Database::open(path.as_ref())?;
        let select = "SELECT ifnull(max(rowid) + 1, 0) FROM steps";
        let count: i64 = match database.version {
            0 => 0,
            _ => database.attempt(|connection| connection.query_one(select, [], |row| row.get(0)))?,
        };
        Ok(Self { database, count: count as u64 })
    }

    /// How many records there are. Their steps are numbered from 0 without a gap.
    pub fn count(&self) -> u64 {
        self.count
    }

    /// The records from this step on, each as the line of JSON that `run` printed.
    pub fn lines(&self, first: u64) -> impl Iterator<Item = Result<String, HostError>> {
        self.rows(first).map(|row| Ok(row?.record))
    }

    /// The same, as data.
    pub fn steps(&self, first: u64) -> impl Iterator<Item = Result<StoredStep, HostError>> {
        self.rows(first).map(|row| Ok(self.parse(&row?.record)?))
    }

    pub(super) fn versions(&self) -> Result<Vec<Version>, StoreError> {
        self.database.attempt(|connection| match self.database.version {
            0 => Ok(Vec::new()),
            1 => {
                Ok(vec![Version { hash: Some(schema::table_hash_of_1(connection)?), ..Version::new(None, Vec::new()) }])
            }
            _ => Version::read(connection, -1),
        })
    }

    pub(super) fn misfit(&self, flaws: Vec<String>) -> StoreError {
        StoreError::Misfit { path: self.database.path.clone(), flaws }
    }

    pub(super) fn parse(&self, record: &str) -> Result<StoredStep, StoreError> {
        self.database.attempt(|_| from_json(record))
    }

    pub(super) fn rows(&self, mut next: u64) -> impl Iterator<Item = Result<Row, StoreError>> {
        let pages = std::iter::from_fn(move || {
            let page = (next < self.count()).then(|| self.page(next))?;
            next = page.as_ref().map_or(u64::MAX, |page| next + page.len() as u64);
            Some(page.map_or_else(|failure| vec![Err(failure)], |page| page.into_iter().map(Ok).collect()))
        });
        pages.flatten()
    }

    fn page(&self, first: u64) -> Result<Vec<Row>, StoreError> {
        self.database.attempt(|connection| {
            let mut select = connection
                .prepare_cached("SELECT micros, prompt, record, rowid FROM steps WHERE rowid >= ? AND rowid < ?")?;
            let (mut rows, mut page, mut bytes) = (select.query([first as i64, self.count() as i64])?, Vec::new(), 0);
            while let Some(row) = rows.next()?.filter(|_| bytes < PAGE_BYTES) {
                let prompt = if row.get::<_, u8>(1)? == Prompt::Input as u8 { Prompt::Input } else { Prompt::Machine };
                let record: String = row.get(2)?;
                bytes += record.len();
                page.push(Row { seq: row.get::<_, i64>(3)? as u64, micros: row.get(0)?, prompt, record });
            }
            if page.is_empty() { Err(rusqlite::Error::QueryReturnedNoRows) } else { Ok(page) }
        })
    }
}
