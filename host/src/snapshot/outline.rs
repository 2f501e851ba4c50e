//! What has to be known of the machine that wrote a snapshot, to carry that over an edit.

use super::afters;
use afsmc_runtime::listing::{handler_text, statement_lines, trigger_text};
use afsmc_runtime::{Table, Type};
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;

#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Outline {
    pub(crate) states: BTreeMap<String, StateOutline>,
    /// The kind of each var.
    pub(crate) vars: BTreeMap<String, String>,
}

/// It lists what the state had, so that a timer that has fired is told from one that an edit adds.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct StateOutline {
    /// Each `after` with its delay.
    pub(super) afters: Vec<String>,
    /// What each of them does. Version 1 of the store did not keep that.
    #[serde(default)]
    pub(super) actions: Vec<String>,
    pub(super) decides: Option<String>,
    pub(super) calls: Option<String>,
}

impl Outline {
    pub(crate) fn of(table: &Table) -> Self {
        let action = |handler| {
            let block = table.handlers[handler].block.map(|block| statement_lines(table, block)).unwrap_or_default();
            handler_text(table, handler).replacen(&trigger_text(table, handler), "", 1) + &block.join("\n")
        };
        let states = table.states.entries().map(|(id, state)| {
            let outline = StateOutline {
                afters: afters(table, id).map(|handler| trigger_text(table, handler)).collect(),
                actions: afters(table, id).map(action).collect(),
                decides: table.probe_of(id).map(|probe| table.probes[probe].signature.name.clone()),
                calls: table.op_of(id).map(|op| table.ops[op].name.clone()),
            };
            (state.name.clone(), outline)
        });
        Self {
            states: states.collect(),
            vars: table.vars.iter().map(|var| (var.name.clone(), kind_of(&var.ty))).collect(),
        }
    }
}

impl StateOutline {
    /// For each `after`, its position before the edit, unless it is new. Nothing if that is not certain.
    ///
    /// It is the same `after` if it does the same, or else if it has the same delay and no other has come or gone.
    pub(super) fn pair_afters(&self, before: &Self) -> Option<Vec<Option<usize>>> {
        let mut pairing = Pairing { pairs: vec![None; self.afters.len()], left: (0..before.afters.len()).collect() };
        let has_same_delay = |new: usize, old: usize| self.afters[new] == before.afters[old];
        let does_the_same = |new: usize, old: usize| self.actions.get(new) == before.actions.get(old);
        let are_actions_known = before.actions.len() == before.afters.len();
        pairing.pair(|new, old| {
            has_same_delay(new, old) && (does_the_same(new, old) || self.afters == before.afters && !are_actions_known)
        });
        pairing.pair_evenly(does_the_same);
        if pairing.unpaired().count() == pairing.left.len() || !are_actions_known {
            pairing.pair_evenly(has_same_delay);
        }
        (pairing.left.is_empty() || pairing.unpaired().count() == 0).then_some(pairing.pairs)
    }
}

struct Pairing {
    pairs: Vec<Option<usize>>,
    /// The old positions that have no partner yet.
    left: Vec<usize>,
}

impl Pairing {
    fn unpaired(&self) -> impl Iterator<Item = usize> {
        (0..self.pairs.len()).filter(|&new| self.pairs[new].is_none())
    }

    fn pair(&mut self, is_alike: impl Fn(usize, usize) -> bool) {
        for new in Vec::from_iter(self.unpaired()) {
            self.pairs[new] = self.left.iter().position(|&old| is_alike(new, old)).map(|found| self.left.remove(found));
        }
    }

    /// Pairs those that are alike in their order, where there are as many of them as before.
    fn pair_evenly(&mut self, is_alike: impl Fn(usize, usize) -> bool) {
        let is_even = |new: usize| {
            let olds = Vec::from_iter(self.left.iter().filter(|&&old| is_alike(new, old)));
            olds.first()
                .is_some_and(|&&old| self.unpaired().filter(|&other| is_alike(other, old)).count() == olds.len())
        };
        let even = Vec::from_iter(self.unpaired().filter(|&new| is_even(new)));
        self.pair(|new, old| even.contains(&new) && is_alike(new, old));
    }
}

/// A type without its bounds and variants. JSON alone would let an enum or a duration pass for a text.
fn kind_of(ty: &Type) -> String {
    match ty {
        Type::Bool => "bool".into(),
        Type::Whole(..) => "int".into(),
        Type::Float => "float".into(),
        Type::Duration => "duration".into(),
        Type::Text => "text".into(),
        Type::Enum(_) => "enum".into(),
        Type::Record(_) => "record".into(),
        Type::List(item) => format!("list<{}>", kind_of(item)),
    }
}
