//! Moves a store's runs to the machine that opens it: all of them, or none.

use super::rows::{self, Lookup};
use super::version::{Version, param_values};
use crate::definition::Definition;
use crate::journal::RunId;
use crate::proof::Reproof;
use crate::snapshot::{Catalog, Edit, Outline};
use afsmc_runtime::counted;
use rusqlite::{Connection, OptionalExtension, Result};

/// So many runs that do not fit are named.
const MOST_NAMED: usize = 100;

/// The machine that a store goes on with.
pub(super) struct Takeover {
    pub(super) definition: Definition,
    /// What the user should know about it.
    pub(super) notices: Vec<String>,
    /// How many runs have been moved to it, if it is a new version.
    pub(super) moved_runs: Option<usize>,
}

/// Makes a machine the latest version, within the open transaction, or says what does not fit.
pub(super) fn take_over(
    connection: &Connection,
    latest: Option<Version>,
    given: &Definition,
    forgets: &[String],
    next_seq: u64,
) -> Result<Result<Takeover, Vec<String>>> {
    let Some(latest) = latest else {
        Version::new(Some(given.table().clone()), given.settings().into()).write(connection, true)?;
        return Ok(Ok(Takeover { definition: given.clone(), notices: Vec::new(), moved_runs: None }));
    };
    let definition = match latest.keep_params(given, forgets) {
        Ok(definition) => definition,
        Err(flaws) => return Ok(Err(flaws)),
    };
    let (table, kept) = (Some(definition.table().clone()), latest.standing_settings(given, forgets));
    let settings = [&kept, given.settings()].concat();
    let stands = |name| format!("`{name}` stays as it was set, until `--set` or `--forget` names it");
    let mut notices = Vec::from_iter(kept.iter().map(|setting| stands(format!("{}={}", setting.name, setting.value))));
    if latest.is_of(definition.table()) {
        if latest.table.is_none() || latest.settings != settings {
            Version { table, settings, ..latest }.write(connection, false)?;
        }
        return Ok(Ok(Takeover { definition, notices, moved_runs: None }));
    }

    let before = latest.table.as_deref().map(param_values);
    let unset =
        param_values(definition.table()).into_iter().filter(|(name, _)| settings.iter().all(|set| set.name != *name));
    notices.extend(unset.filter_map(|(name, value)| match &before {
        None => Some(format!("`{name}` is {value}; the release that wrote the store did not keep what was set")),
        Some(before) => {
            before.get(&name).filter(|&old| *old != value).map(|old| format!("`{name}` was {old}, and is now {value}"))
        }
    }));
    let select = "SELECT json ->> 'now' FROM parts WHERE run = 0 AND name = 'clock'";
    let now = connection.query_one(select, [], |row| row.get(0)).optional()?.unwrap_or_default();
    let edit = Edit { before: &latest.outline()?, after: &Outline::of(definition.table()), forgets, now };
    let mut proof = Reproof::new(definition.table().clone(), latest.table.is_none());
    let (runs, flaws) = move_runs(connection, &definition, &edit, &mut proof)?;
    notices.extend(proof.notices());
    if !flaws.is_empty() {
        return Ok(Err(flaws));
    }
    let version =
        Version { first_seq: next_seq, micros: now, forgets: forgets.into(), ..Version::new(table, settings) };
    version.write(connection, true)?;
    Ok(Ok(Takeover { definition, notices, moved_runs: Some(runs) }))
}

/// Gives how many runs there are, and what does not fit in them.
fn move_runs(
    connection: &Connection,
    definition: &Definition,
    edit: &Edit<'_>,
    proof: &mut Reproof,
) -> Result<(usize, Vec<String>)> {
    let (catalog, mut flaws, mut misfits) = (Catalog::new(definition.table().clone()), Vec::new(), 0);
    let runs: Vec<i64> =
        connection.prepare("SELECT id FROM runs")?.query_map([], |row| row.get(0))?.collect::<Result<_>>()?;
    for &run in &runs {
        let Some((run, snapshot, mut saved)) = rows::read(connection, Lookup::Id(RunId(run)))? else { continue };
        let key = snapshot.key.clone();
        let fitted =
            edit.fit(&catalog, snapshot).and_then(|instance| proof.check(&instance.machine).map(|()| instance));
        match (fitted, key) {
            (Ok(_), _) if misfits > 0 => {}
            (Ok(instance), _) => {
                saved.clear(connection, run)?;
                saved.write(connection, &catalog, run, &instance)?;
            }
            (Err(own), None) => flaws = own,
            (Err(own), Some(key)) => {
                misfits += 1;
                flaws.extend((misfits <= MOST_NAMED).then(|| format!("`{key}`: {}", own.join("; "))));
            }
        }
    }
    flaws.extend((misfits > MOST_NAMED).then(|| format!("and {} more", counted(misfits - MOST_NAMED, "run"))));
    Ok((runs.len(), flaws))
}
