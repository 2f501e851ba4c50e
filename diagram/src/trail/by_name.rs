//! Follows a run that is known only by the names in its records, such as a stored one.

use super::Trail;
use afsmc_runtime::json::TransitionJson;
use afsmc_runtime::table::Trigger;
use afsmc_runtime::{HandlerId, StateId, Table, Taken};
use std::collections::{BTreeMap, HashMap};

/// Makes a [`Trail`] from names. The machine may have been edited since, so some may stand for nothing.
pub struct TrailByName<'a> {
    table: &'a Table,
    trail: Trail,
    states: HashMap<&'a str, StateId>,
    /// By `from`, `on` and `to`. A record does not tell apart handlers that differ only in their guards.
    handlers: BTreeMap<[String; 3], Vec<HandlerId>>,
}

impl<'a> TrailByName<'a> {
    /// A run that has been nowhere yet.
    pub fn new(table: &'a Table) -> Self {
        let mut handlers = BTreeMap::<_, Vec<_>>::new();
        for (id, handler) in table.handlers.entries() {
            let events = match &handler.trigger {
                Trigger::On(events) => events.iter().copied().map(Some).collect(),
                _ => vec![None],
            };
            for taken in events.into_iter().map(|event| Taken { handler: id, event }) {
                let to = taken.targets(table).map(|targets| targets.to_string()).unwrap_or_default();
                handlers
                    .entry([taken.source(table).into(), taken.trigger(table).to_string(), to])
                    .or_default()
                    .push(id);
            }
        }
        let states = table.states.entries().skip(1).map(|(id, state)| (state.name.as_str(), id)).collect();
        Self { table, trail: Trail::new(table), states, handlers }
    }

    /// The state of this name.
    pub fn state(&self, name: &str) -> Option<StateId> {
        self.states.get(name).copied()
    }

    /// The handlers that a transition may have been.
    pub fn handlers(&self, TransitionJson { from, on, to }: &TransitionJson) -> Vec<HandlerId> {
        self.handlers.get(&[from.clone(), on.clone(), to.clone().unwrap_or_default()]).cloned().unwrap_or_default()
    }

    /// Notes a transition of the step with this number. Says whether the machine has it.
    pub fn take(&mut self, step: u64, taken: &TransitionJson) -> bool {
        let candidates = self.handlers(taken);
        for &handler in &candidates {
            self.trail.take(self.table, handler, step);
            self.trail.uses[handler].is_unsure |= candidates.len() > 1;
        }
        !candidates.is_empty()
    }

    /// Notes that the run now stands in these leaves. Says whether the machine has them all.
    pub fn arrive(&mut self, leaves: &[String]) -> bool {
        self.trail.arrive(self.table, leaves.iter().filter_map(|name| self.states.get(name.as_str()).copied()));
        self.trail.active.sort_unstable();
        self.trail.active.len() == leaves.len()
    }

    /// The run so far.
    pub fn finish(self) -> Trail {
        self.trail
    }
}
