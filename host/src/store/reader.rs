//! Reads a store's records, also while a run is writing it.

use super::file::Database;
use super::form::{Standing, from_json};
use super::{Prompt, StoreError, StoredStep, read_part};
use crate::HostError;
use std::path::Path;

/// The most that one query reads. A reader that lingered in a query would keep the writer's log from being emptied.
const PAGE_BYTES: usize = 1 << 20;

/// The records that a store held when this was opened.
pub struct StoreReader {
    database: Database,
    standing: Option<Standing>,
}

pub(super) struct Row {
    pub(super) micros: i64,
    pub(super) prompt: Prompt,
    pub(super) record: String,
}

impl StoreReader {
    /// Opens a store, and changes nothing in it.
    pub fn open(path: impl AsRef<Path>) -> Result<Self, HostError> {
        let database = Database::open(path.as_ref())?;
        let standing = database.attempt(|connection| {
            let json = if database.is_empty { None } else { read_part(connection, "standing")? };
            json.as_deref().map(from_json).transpose()
        })?;
        Ok(Self { database, standing })
    }

    /// How many records there are. Their steps are numbered from 0 without a gap.
    pub fn count(&self) -> u64 {
        self.standing.as_ref().map_or(0, |standing| standing.steps)
    }

    /// The records from this step on, each as the line of JSON that `run` printed.
    pub fn lines(&self, first: u64) -> impl Iterator<Item = Result<String, HostError>> {
        self.rows(first).map(|row| Ok(row?.record))
    }

    /// The same, as data.
    pub fn steps(&self, first: u64) -> impl Iterator<Item = Result<StoredStep, HostError>> {
        self.rows(first).map(|row| Ok(self.parse(&row?.record)?))
    }

    pub(super) fn machine_hash(&self) -> Option<&str> {
        self.standing.as_ref().map(|standing| standing.machine.as_str())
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
            let mut select =
                connection.prepare_cached("SELECT micros, prompt, record FROM steps WHERE step >= ? AND step < ?")?;
            let (mut rows, mut page, mut bytes) = (select.query([first as i64, self.count() as i64])?, Vec::new(), 0);
            while let Some(row) = rows.next()?.filter(|_| bytes < PAGE_BYTES) {
                let stored: u8 = row.get(1)?;
                let prompt = [Prompt::Input, Prompt::Return].into_iter().find(|&prompt| prompt as u8 == stored);
                let record: String = row.get(2)?;
                bytes += record.len();
                page.push(Row { micros: row.get(0)?, prompt: prompt.unwrap_or(Prompt::Machine), record });
            }
            if page.is_empty() { Err(rusqlite::Error::QueryReturnedNoRows) } else { Ok(page) }
        })
    }
}
