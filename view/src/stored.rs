//! The runs of a store. They are shown as they were recorded, whatever the machine is now.

use crate::Reply;
use crate::moment::{self, Moment};
use afsmc_diagram::TrailByName;
use afsmc_host::{RunFilter, StoreReader, StoredStep};
use afsmc_runtime::{Id, Table};
use serde::Deserialize;
use serde_json::json;
use std::collections::BTreeSet;
use std::path::Path;

const PAGE: usize = 50;

/// What runs are looked for.
#[derive(Deserialize)]
pub(crate) struct Search {
    /// What their keys begin with.
    key: String,
    state: Option<String>,
    /// The last key of the page before.
    after: Option<String>,
}

pub(crate) fn runs(path: &Path, Search { key, state, after }: Search) -> Reply {
    let store = StoreReader::open(path)?;
    let is_first_page = after.is_none() && !key.is_empty() && store.has_keys();
    // The listing begins after a key, so the run of that very key is looked up.
    let exact = if is_first_page { store.run(&key)? } else { None };
    let filter = RunFilter { state: state.clone(), idle: None, after: after.or(is_first_page.then(|| key.clone())) };
    let is_in_state = |run: &afsmc_host::RunInfo| {
        let table = store.table().ok().flatten();
        let holds = |table: &Table, name: &str| {
            let leaves = table.states.ids().filter(|&id| run.states.contains(&table.states[id].name));
            leaves.flat_map(|leaf| table.lineage(leaf)).any(|id| table.states[id].name == name)
        };
        table.zip(state.as_deref()).is_none_or(|(table, name)| holds(table, name))
    };
    let mut found = Vec::from_iter(exact.filter(is_in_state));
    for run in store.runs(filter)? {
        let run = run?;
        if found.len() > PAGE || run.key.as_ref().is_some_and(|own| !own.starts_with(&key)) {
            break;
        }
        found.push(run);
    }
    let rows = found.iter().take(PAGE).map(|run| {
        let idle = moment::time((run.time - run.last_moved).max(0.0).round());
        json!({"key": run.key, "states": run.states, "steps": run.step + 1, "idle": idle, "halted": run.halted})
    });
    Ok(json!({"runs": Vec::from_iter(rows), "more": found.len() > PAGE, "count": store.run_count()?}))
}

pub(crate) fn open(path: &Path, key: Option<&str>) -> Reply<StoreReader> {
    Ok(key.into_iter().try_fold(StoreReader::open(path)?, StoreReader::only)?)
}

pub(crate) fn moment(store: &StoreReader, table: &Table, at: u64) -> Reply<Moment> {
    let last = store.count().checked_sub(1).ok_or_else(|| crate::refusal("the run has no step yet"))?;
    let (at, mut moment) = (at.min(last), Moment::default());
    let window = moment::window(at, last);
    let steps: Vec<StoredStep> = store.steps(*window.start()).take(window.count()).collect::<Result<_, _>>()?;
    let of = |number: Option<u64>| steps.iter().find(|step| Some(step.step) == number);
    let step = of(Some(at)).ok_or_else(|| crate::refusal("the run has been erased"))?;
    let names = TrailByName::new(table);
    let leaves = step.states.iter().filter_map(|name| names.state(name));
    moment.active = Vec::from_iter(BTreeSet::from_iter(leaves.flat_map(|leaf| table.lineage(leaf)).map(Id::index)));
    moment.taken = step.transitions.iter().flat_map(|taken| names.handlers(taken)).map(|id| id.index()).collect();
    let value = |(name, value): &(String, serde_json::Value)| {
        let before = of(at.checked_sub(1)).and_then(|before| before.values.get(name)).map(ToString::to_string);
        moment::value(name, &value.to_string(), before.as_deref())
    };
    moment.values = step.values.0.iter().map(value).collect();
    let gone =
        Vec::from_iter(step.states.iter().filter(|name| names.state(name).is_none()).map(|name| format!("`{name}`")));
    moment.notice =
        (!gone.is_empty()).then(|| format!("The run was in {}, which this machine lacks.", gone.join(", ")));
    (moment.at, moment.last, moment.time) = (at, last, moment::time(step.time));
    moment.steps = steps.iter().map(moment::step).collect();
    Ok(moment)
}
