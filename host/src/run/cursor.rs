//! What a run is in the middle of, besides the machine: a wait, or a typed `repeat`. Part of the store's format.

use crate::feed::Remainder;
use afsmc_compiler::Effects;
use afsmc_runtime::json::Fields;
use afsmc_runtime::{Table, Value};
use serde::{Deserialize, Serialize};

/// The name of the journal's part.
pub(super) const CURSOR: &str = "cursor";
/// How much of the last line's ops is stored for an `expect do`. Every commit writes it again.
const MOST_OP_BYTES: usize = 16 << 10;
const OUTCOMES: [&str; 5] = ["handled", "deferred", "refused", "invalid", "fault"];

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Cursor {
    /// The input's, then the events'.
    pub(super) streams: [Remainder; 2],
    pub(super) is_events_turn: bool,
    /// The input has said that it gives the replies.
    pub(super) gives_replies: bool,
    pub(super) effects: StoredEffects,
}

/// What the last line led to, for an `expect` that follows it.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct StoredEffects {
    outcomes: Vec<String>,
    reason: Option<String>,
    failure: Option<(String, String)>,
    ops: Vec<(String, Fields)>,
}

impl StoredEffects {
    pub(super) fn of(effects: &Effects, table: &Table) -> Self {
        let mut bytes = 0;
        let ops = effects.ops.iter().take_while(|(_, args)| {
            bytes += size_of::<Value>() + args.iter().map(Value::size).sum::<usize>();
            bytes <= MOST_OP_BYTES
        });
        let ops = ops.map(|(op, args)| (&table.ops[*op], args));
        Self {
            outcomes: effects.outcomes.iter().map(|&outcome| outcome.into()).collect(),
            reason: effects.reason.clone(),
            failure: effects.failure.clone().map(|(outcome, reason)| (outcome.into(), reason)),
            ops: ops.map(|(op, args)| (op.name.clone(), Fields::of(table, op, args))).collect(),
        }
    }

    pub(super) fn restore(self, table: &Table, effects: &mut Effects) {
        let outcome = |name: &String| OUTCOMES.into_iter().find(|outcome| outcome == name);
        let op = |(name, args): &(String, Fields)| {
            let op = table.ops.ids().find(|&op| table.ops[op].name == *name)?;
            Some((op, args.read(table, &table.ops[op]).ok()?))
        };
        effects.outcomes = self.outcomes.iter().filter_map(outcome).collect();
        effects.reason = self.reason;
        effects.failure = self.failure.and_then(|(name, reason)| Some((outcome(&name)?, reason)));
        effects.ops = self.ops.iter().filter_map(op).collect();
    }
}
