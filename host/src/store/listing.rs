//! Where each of a store's runs stands.

use super::json::{damaged, from_json};
use super::reader::StoreReader;
use super::rows::{self, Lookup};
use crate::clock::Time;
use crate::error::{HostError, StoreError};
use crate::instance::Instance;
use crate::journal::{CLOCK, RunId};
use crate::sink::StoredStep;
use crate::snapshot::{Catalog, fit};
use afsmc_runtime::duration::SECOND;
use afsmc_runtime::json::{Fields, OpJson};
use afsmc_runtime::{NameError, Table};
use rusqlite::{Connection, OptionalExtension, params};
use serde::Serialize;
use std::sync::Arc;
use std::time::Duration;

/// How many runs one query finds.
const PAGE: usize = 256;

/// Which runs to list.
#[derive(Clone, Debug, Default)]
pub struct RunFilter {
    /// Only those in which this state is active.
    pub state: Option<String>,
    /// Only those that have not moved for so long.
    pub idle: Option<Duration>,
    /// Only those whose keys come after this one.
    pub after: Option<String>,
}

/// A run at rest. Its times are in seconds since it began, as in its records.
#[derive(Clone, Debug, Default, Serialize)]
pub struct RunInfo {
    /// A lone run has none.
    pub key: Option<String>,
    /// The number of its last record.
    pub step: u64,
    /// The active leaves.
    pub states: Vec<String>,
    /// Every `pub` value.
    pub values: Fields,
    /// It has reached a `final` state at the top.
    pub finished: bool,
    /// A fault has ended it, until its machine is mended.
    pub halted: bool,
    /// Its time now.
    pub time: f64,
    /// When its next timer fires.
    pub next_deadline: Option<f64>,
    /// When it last handled an input.
    pub last_moved: f64,
    /// The calls that wait for a reply.
    pub calls: Vec<OpJson>,
    /// The other ops that have not been carried out yet.
    pub ops: Vec<OpJson>,
    /// The questions that wait for an answer.
    pub questions: Vec<OpenQuestion>,
    /// How many inputs are deferred.
    pub deferred: usize,
}

/// A question that waits for its answer.
#[derive(Clone, Debug, Serialize)]
pub struct OpenQuestion {
    /// The probe's name.
    pub probe: String,
    /// Its arguments.
    pub args: Fields,
}

impl StoreReader {
    /// The run of a key, if there is one.
    pub fn run(&self, key: &str) -> Result<Option<RunInfo>, HostError> {
        self.expect_keys()?;
        let Some(catalog) = self.catalog()? else { return Ok(None) };
        Ok(self.database.read(|connection| info(connection, catalog, Lookup::Key(key), now(connection)?))?)
    }

    /// How many runs there are.
    pub fn run_count(&self) -> Result<u64, HostError> {
        let count = |connection: &Connection| connection.query_one("SELECT count(*) FROM runs", [], |row| row.get(0));
        Ok(if self.database.version < 2 { self.database.version.into() } else { self.database.attempt::<i64>(count)? }
            as u64)
    }

    /// The machine that the runs are of.
    pub fn table(&self) -> Result<Option<&Arc<Table>>, HostError> {
        Ok(self.catalog()?.map(|catalog| &catalog.table))
    }

    /// The runs in the order of their keys.
    pub fn runs(&self, filter: RunFilter) -> Result<impl Iterator<Item = Result<RunInfo, HostError>>, HostError> {
        let catalog = self.catalog()?;
        if let (Some(name), Some(catalog)) = (&filter.state, catalog)
            && catalog.table.states.iter().all(|state| state.name != *name)
        {
            return Err(NameError::Unknown { kind: "state", name: name.clone() }.into());
        }
        let (mut after, mut is_first) = (Some(filter.after.clone().unwrap_or_default()), true);
        let pages = std::iter::from_fn(move || {
            let page = match (catalog, after.take()?) {
                (Some(catalog), after_key) => self.database.read(|connection| {
                    let (page, last) = page(connection, catalog, &filter, &after_key, std::mem::take(&mut is_first))?;
                    after = last;
                    Ok(page)
                }),
                (None, _) => self.run_of_version_1(&filter),
            };
            Some(page.map_or_else(|failure| vec![Err(failure.into())], |page| page.into_iter().map(Ok).collect()))
        });
        Ok(pages.flatten())
    }

    /// That version did not keep its machine, so this is what the last record says.
    fn run_of_version_1(&self, filter: &RunFilter) -> Result<Vec<RunInfo>, StoreError> {
        let Some(row) = self.rows(self.count().saturating_sub(1)).next().transpose()? else { return Ok(Vec::new()) };
        let StoredStep { step, states, values, time, .. } = self.parse(&row.record)?;
        let select = "SELECT (SELECT min(value ->> 'deadline') / 1e6 FROM json_each(run.json, '$.timers')),
            ?1 IS NULL OR ?1 IN (SELECT value ->> 'name' FROM json_each(run.json, '$.active')) FROM run WHERE part = 'standing'";
        let (next_deadline, is_in): (_, bool) =
            self.database.attempt(|connection| connection.query_one(select, [&filter.state], |row| row.try_into()))?;
        let run = RunInfo { step, states, values, time, last_moved: time, next_deadline, ..RunInfo::default() };
        Ok(Vec::from_iter(Some(run).filter(|_| is_in && filter.idle.is_none())))
    }
}

/// The scheduler's time, which on the real clock goes on while no process runs.
fn now(connection: &Connection) -> rusqlite::Result<i64> {
    let mut select = connection.prepare_cached("SELECT json FROM parts WHERE run = 0 AND name = ?")?;
    let json: Option<String> = select.query_one([CLOCK], |row| row.get(0)).optional()?;
    Ok(json.as_deref().map(from_json::<Time>).transpose()?.unwrap_or_default().at_present())
}

/// Some runs, and the last one's key if there may be more.
fn page(
    connection: &Connection,
    catalog: &Catalog,
    filter: &RunFilter,
    after: &str,
    is_first: bool,
) -> rusqlite::Result<(Vec<RunInfo>, Option<String>)> {
    let fits = "moved <= ?2 AND (?3 IS NULL OR ?3 IN (SELECT value FROM json_each(standing, '$.active')))";
    let select = format!(
        "SELECT id, key FROM runs WHERE id = 0 AND ?4 AND {fits} UNION ALL
         SELECT * FROM (SELECT id, key FROM runs WHERE key > ?1 AND {fits} ORDER BY key LIMIT {PAGE})"
    );
    let now = now(connection)?;
    let latest =
        filter.idle.map_or(i64::MAX, |idle| now.saturating_sub(idle.as_micros().try_into().unwrap_or(i64::MAX)));
    let mut select = connection.prepare_cached(&select)?;
    let found = select.query_map(params![after, latest, filter.state, is_first], |row| row.get(0).map(RunId))?;
    let runs = found.filter_map(|id| id.and_then(|id| info(connection, catalog, Lookup::Id(id), now)).transpose());
    let runs: Vec<RunInfo> = runs.collect::<rusqlite::Result<_>>()?;
    let last = runs.last().filter(|_| runs.len() >= PAGE).and_then(|run| run.key.clone());
    Ok((runs, last))
}

fn info(connection: &Connection, catalog: &Catalog, lookup: Lookup<'_>, now: i64) -> rusqlite::Result<Option<RunInfo>> {
    let Some((_, snapshot, saved)) = rows::read(connection, lookup)? else { return Ok(None) };
    let instance = fit(catalog, &snapshot).map_err(|flaws| damaged(flaws.join("; ")))?;
    let calls = instance.calls().map(|(op, _)| op.to_json()).collect();
    let Instance { mut machine, agenda, born, .. } = instance;
    let (table, seconds) = (&*catalog.table, |micros: i64| micros as f64 / SECOND as f64);
    let questions = agenda.questions.iter().map(|asked| {
        let signature = &table.probes[asked.request.probe].signature;
        OpenQuestion { probe: signature.name.clone(), args: Fields::of(table, signature, &asked.request.args) }
    });
    let standing = machine.standing(0);
    let json = |value, ty| serde_json::to_value(table.show(&value, ty)).unwrap_or_default();
    let values = standing
        .values()
        .map(|(name, value, ty)| (name.into(), value.map(|value| json(value, ty)).unwrap_or_default()));
    let (step, states, values) =
        (standing.step, standing.states().map(String::from).collect(), Fields(values.collect()));
    Ok(Some(RunInfo {
        key: snapshot.key,
        step,
        states,
        values,
        finished: machine.state().finished,
        halted: machine.is_halted(),
        time: seconds(machine.now().max(now - born)),
        next_deadline: machine.next_deadline().map(seconds),
        last_moved: seconds(saved.moved),
        calls,
        ops: agenda.parked.iter().filter(|op| op.is_owed).map(|op| op.to_json()).collect(),
        questions: questions.collect(),
        deferred: machine.backlog(),
    }))
}
