//! Makes the fields of a witness as plain as they can be, so that what is left is what matters.

use super::Witness;
use afsmc_runtime::json::Line;
use afsmc_runtime::{Table, Type, Value};
use std::sync::Arc;

/// How often the witness is replayed at the most, and how many records all those replays may have.
const MOST_TRIES: usize = 100;
pub(super) const MOST_RECORDS: usize = 50_000;

/// Equal lines are changed together, so that they still fold in the story. `records` is what one replay takes.
pub(super) fn simplify(
    table: &Table,
    witness: &mut Witness,
    records: usize,
    still_shows: impl Fn(&[Arc<str>]) -> bool,
) {
    let mut tries = MOST_TRIES.min(MOST_RECORDS / records.max(1));
    for position in 0..witness.len() {
        if tries == 0 || witness[..position].contains(&witness[position]) {
            continue;
        }
        let Ok(Line::Event(event, mut args)) = Line::parse(table, &witness[position]) else { continue };
        for (index, field) in table.events[event].signature.fields.iter().enumerate() {
            let own = args[index].clone();
            let milder =
                if let (Type::Enum(_), Value::Whole(variant)) = (&field.ty, &own) { 1..*variant } else { 0..0 };
            let plainest = field.plainest(table);
            for plainer in std::iter::once(plainest)
                .chain(milder.map(Value::Whole))
                .take_while(|plainer| *plainer != own)
                .take(tries)
            {
                tries -= 1;
                args[index] = plainer;
                let (old, new) =
                    (&witness[position], Arc::<str>::from(Line::Event(event, args.clone()).to_json(table)));
                let changed: Witness =
                    witness.iter().map(|line| if line == old { new.clone() } else { line.clone() }).collect();
                if still_shows(&changed) {
                    *witness = changed;
                    break;
                }
                args[index] = own.clone();
            }
        }
    }
}
