//! A snapshot as one text, for a program that keeps runs in a place of its own.

use super::{Catalog, Edit, Outline, Snapshot, fit};
use crate::instance::Instance;
use serde::{Deserialize, Serialize};

/// Every later release must read every released version.
const VERSION: u32 = 1;

#[derive(Serialize, Deserialize)]
struct Portable {
    version: u32,
    /// A hash of the table, and its outline, for the case that it has been edited.
    machine: String,
    outline: Outline,
    run: Snapshot,
}

fn hash_of(catalog: &Catalog) -> String {
    format!("{:016x}", xxhash_rust::xxh3::xxh3_64(catalog.table.to_built().unwrap_or_default().as_bytes()))
}

pub(crate) fn to_text(catalog: &Catalog, instance: &Instance) -> String {
    let (machine, outline, run) = (hash_of(catalog), Outline::of(&catalog.table), Snapshot::of(catalog, instance));
    serde_json::to_string(&Portable { version: VERSION, machine, outline, run }).unwrap_or_default()
}

/// The run, and whether its machine has been edited; or what does not fit.
pub(crate) fn from_text(catalog: &Catalog, text: &str) -> Result<(Instance, bool), Vec<String>> {
    let portable: Portable = serde_json::from_str(text).map_err(|flaw| vec![format!("it is no snapshot: {flaw}")])?;
    if portable.version > VERSION {
        return Err(vec![format!("it has the newer format version {}", portable.version)]);
    }
    if portable.machine == hash_of(catalog) {
        return fit(catalog, &portable.run).map(|instance| (instance, false));
    }
    let edit = Edit { before: &portable.outline, after: &Outline::of(&catalog.table), forgets: &[], now: 0 };
    edit.fit(catalog, portable.run).map(|instance| (instance, true))
}
