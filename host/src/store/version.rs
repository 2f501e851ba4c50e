//! Each version of the machine that has run in a store, with the params that it was given.

use super::json::{damaged, from_json, to_json};
use crate::definition::Definition;
use crate::snapshot::Outline;
use afsmc_compiler::Setting;
use afsmc_runtime::{RunState, Seam, Table, evaluate};
use rusqlite::{Connection, Result, params};
use std::collections::BTreeMap;
use std::sync::Arc;

pub(super) struct Version {
    /// The first record that it can have written.
    pub(super) first_seq: u64,
    /// The scheduler's time when it took over.
    pub(super) micros: i64,
    /// Version 1 of the store kept only a hash and an outline.
    pub(super) table: Option<Arc<Table>>,
    pub(super) hash: Option<String>,
    pub(super) outline: Option<String>,
    pub(super) settings: Vec<Setting>,
    /// What was given up when it took over.
    pub(super) forgets: Vec<String>,
}

impl Version {
    pub(super) fn new(table: Option<Arc<Table>>, settings: Vec<Setting>) -> Self {
        Self { first_seq: 0, micros: 0, table, hash: None, outline: None, settings, forgets: Vec::new() }
    }

    /// The last so many, or with -1 all, the oldest first.
    pub(super) fn read(connection: &Connection, count: i64) -> Result<Vec<Self>> {
        let mut select = connection.prepare(
            "SELECT first_seq, micros, built, outline, settings, forgets
             FROM (SELECT * FROM versions ORDER BY id DESC LIMIT ?) ORDER BY id",
        )?;
        let versions = select.query_map([count], |row| {
            let (first_seq, micros, built, outline, settings, forgets): (i64, _, Option<String>, _, String, String) =
                row.try_into()?;
            let table =
                built.map(|built| Table::from_built(built.as_bytes()).map_err(|flaw| damaged(flaw.to_string())));
            let settings =
                from_json::<Vec<(_, _)>>(&settings)?.into_iter().map(|(name, value)| Setting { name, value });
            let version = Self::new(table.transpose()?.map(Arc::new), settings.collect());
            Ok(Self { first_seq: first_seq as u64, micros, outline, forgets: from_json(&forgets)?, ..version })
        })?;
        versions.collect()
    }

    /// Writes it after the latest, or over that.
    pub(super) fn write(&self, connection: &Connection, is_new: bool) -> Result<()> {
        let built = self.table.as_ref().map(|table| table.to_built().map_err(|flaw| damaged(flaw.to_string())));
        let settings = Vec::from_iter(self.settings.iter().map(|setting| (&setting.name, &setting.value)));
        let replace = "REPLACE INTO versions SELECT ifnull(max(id), 0) + ?, ?, ?, ?, NULL, ?, ? FROM versions";
        let values = params![
            is_new,
            self.first_seq as i64,
            self.micros,
            built.transpose()?,
            to_json(&settings)?,
            to_json(&self.forgets)?
        ];
        connection.execute(replace, values).map(drop)
    }

    /// Whether this is the table that ran.
    pub(super) fn is_of(&self, table: &Table) -> bool {
        let built = table.to_built().unwrap_or_default();
        match (&self.table, &self.hash) {
            (Some(own), _) => own.to_built().is_ok_and(|own| own == built),
            // A table that the first release could make differs from its own only in the version's number.
            (None, hash) => {
                *hash
                    == Some(format!("{:016x}", xxhash_rust::xxh3::xxh3_64(built.replacen(" 3 ", " 2 ", 1).as_bytes())))
            }
        }
    }

    pub(super) fn outline(&self) -> Result<Outline> {
        match &self.table {
            Some(table) => Ok(Outline::of(table)),
            None => from_json(self.outline.as_deref().unwrap_or_default()),
        }
    }

    /// What was set, and is neither set again nor given up.
    pub(super) fn standing_settings(&self, given: &Definition, forgets: &[String]) -> Vec<Setting> {
        let stands = |Setting { name, .. }: &&Setting| {
            !forgets.contains(name) && given.settings().iter().all(|again| again.name != *name)
        };
        self.settings.iter().filter(stands).cloned().collect()
    }

    /// The machine with those settings too, or why they do not fit it.
    pub(super) fn keep_params(&self, given: &Definition, forgets: &[String]) -> Result<Definition, Vec<String>> {
        let (kept, values) = (self.standing_settings(given, forgets), param_values(given.table()));
        let gone = kept.iter().filter(|setting| !values.contains_key(&setting.name));
        let flaws = Vec::from_iter(gone.map(|setting| format!("the param `{}` was set, and is gone", setting.name)));
        if kept.is_empty() || !flaws.is_empty() {
            return if flaws.is_empty() { Ok(given.clone()) } else { Err(flaws) };
        }
        let with = |settings: &[Setting]| given.with_settings([settings, given.settings()].concat());
        let old_values = self.table.as_deref().map(param_values).unwrap_or_default();
        let flaw = |setting: &Setting| {
            let cause = match with(std::slice::from_ref(setting)) {
                Some(Err(_)) => "which the machine no longer takes".into(),
                None if old_values.get(&setting.name) != values.get(&setting.name) => {
                    format!("and this built table has {}", values[&setting.name])
                }
                _ => return None,
            };
            Some(format!("the param `{}` was set to {}, {cause}", setting.name, setting.value))
        };
        match with(&kept) {
            Some(Ok(definition)) => Ok(definition),
            outcome => match (Vec::from_iter(kept.iter().filter_map(flaw)), outcome) {
                (flaws, None) if flaws.is_empty() => Ok(given.clone()),
                (flaws, Some(Err(failure))) if flaws.is_empty() => {
                    Err(vec![format!("its params do not fit: {failure}")])
                }
                (flaws, _) => Err(flaws),
            },
        }
    }
}

/// Each param's value, as it would be written.
pub(super) fn param_values(table: &Table) -> BTreeMap<String, String> {
    let state = RunState::new(table);
    let values = table.named.iter().filter(|named| named.is_param).filter_map(|named| {
        let value = evaluate(table, &state, named.expr, Seam::default()).ok()?;
        Some((named.name.clone(), table.show(&value, &table.exprs[named.expr].ty).to_string()))
    });
    values.collect()
}
