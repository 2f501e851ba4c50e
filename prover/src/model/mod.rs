//! The machine as a search sees it: the slice for some claims, and what has been worked out about that.

mod inputs;
mod ranking;
mod watch;

pub(crate) use inputs::{Choice, Inputs};
pub(crate) use ranking::Ranking;
pub(crate) use watch::Watch;

use crate::analysis::bit_layout::BitLayout;
use crate::analysis::clocks::clock_vars;
use crate::analysis::code::{constant, delay_of};
use crate::analysis::instrument::{Condition, Monitor};
use crate::analysis::live_vars::LiveVars;
use crate::analysis::overflow::{COUNTING_LIMIT, Overflow};
use crate::analysis::packs::Packs;
use crate::analysis::slice::{Slice, slice};
use crate::ordinal::INFINITY;
use crate::precision::{Abstraction, Kind, Precision, Time};
use crate::problem::{Claim, Problem, reading_now};
use afsmc_runtime::table::Statement;
use afsmc_runtime::{Arena, ExprId, MAX_TRANSITIONS, PropertyId, RunState, StateId, Table, Type, VarId};
use smallvec::SmallVec;
use std::rc::Rc;

pub(crate) struct Model {
    pub(crate) problem: Rc<Problem>,
    pub(crate) claims: Vec<Claim>,
    pub(crate) slice: Slice,
    pub(crate) packs: Packs,
    pub(crate) inputs: Inputs,
    /// The vars that a state holds.
    pub(crate) vars: Vec<VarId>,
    /// For each history, whether what it remembers between steps can matter.
    pub(crate) lasting_histories: Vec<bool>,
    pub(crate) watches: Vec<Watch>,
    /// The `recoverable` properties, with their conditions.
    pub(crate) goals: Vec<(PropertyId, ExprId)>,
    /// At most one `leadsto` is among the claims, since each multiplies the states.
    pub(crate) monitor: Option<Monitor>,
    pub(crate) monitored: Option<PropertyId>,
    pub(crate) rankings: Vec<Ranking>,
    /// A step with more transitions may be endless, together with those of the regions that are left out.
    pub(crate) most_transitions: usize,
    is_selector: Arena<VarId, bool>,
    asks: bool,
    counts_overflow: bool,
    clocks: Option<Arena<VarId, bool>>,
    live: Option<LiveVars>,
    layout: Option<BitLayout>,
}

impl Model {
    pub(crate) fn new(problem: &Rc<Problem>, claims: Vec<Claim>) -> Self {
        let criterion = problem.criterion(&claims);
        let slice = slice(&problem.instrumented.table, &criterion, &problem.overflows);
        let (table, packs, monitor) = (&slice.table, Packs::of(&slice), criterion.monitor);
        let is_held = |&var: &VarId| slice.cone.vars[var] && monitor.is_none_or(|monitor| monitor.is_owed != var);
        let vars: Vec<VarId> = table.vars.ids().filter(is_held).collect();
        let properties =
            || claims.iter().filter_map(|&claim| if let Claim::Property(id) = claim { Some(id) } else { None });
        let goals: Vec<_> = properties()
            .filter_map(|id| {
                if let Condition::Recoverable(goal) = problem.instrumented.properties[id] {
                    Some((id, goal))
                } else {
                    None
                }
            })
            .collect();
        let is_extreme =
            vars.iter().any(|&var| problem.overflows.extreme_vars[var] && table.vars[var].ty != Type::Float)
                || problem.overflows.sites.entries().any(|(id, site)| site.is_some() && slice.exprs[id]);
        // A goal that reads a clock is no property of a state that says nothing of clocks.
        let reads_now = reading_now(table);
        let clocks = clock_vars(&slice).filter(|_| goals.iter().all(|&(_, goal)| !reads_now[goal]));
        let has_all_steps = problem.regions.iter().all(|region| criterion.faults_of.contains(region));
        let mut is_selector = table.vars.map(|var| matches!(var.ty, Type::Whole(min, max) if min.abs_diff(max) < 64));
        for statement in table.blocks.iter().flatten() {
            if let Statement::Assign(var, value) = *statement {
                is_selector[var] &= constant(table, value).is_some();
            }
        }
        let mut model = Self {
            is_selector,
            inputs: Inputs::of(problem, &slice, &criterion),
            watches: Watch::all(problem, table, &claims),
            lasting_histories: lasting_histories(table),
            rankings: ranking::candidates(table, &packs, &vars),
            monitored: properties().find(|&id| matches!(problem.instrumented.properties[id], Condition::LeadsTo(_))),
            most_transitions: MAX_TRANSITIONS / if has_all_steps { 1 } else { problem.regions.len() },
            counts_overflow: criterion.overflow && is_extreme,
            asks: table.states.iter().any(|state| state.has_request()),
            problem: problem.clone(),
            live: None,
            layout: None,
            claims,
            packs,
            vars,
            goals,
            monitor,
            clocks,
            slice,
        };
        model.layout = model.bit_layout();
        // The transition cache knows nothing of vars that are forgotten.
        if model.layout.is_none() && !model.vars.is_empty() {
            model.live = Some(LiveVars::of(&model.slice, &criterion.conditions, model.vars.iter().copied()));
        }
        model
    }

    fn bit_layout(&self) -> Option<BitLayout> {
        let table = self.table();
        if self.has_time() || self.asks || self.monitor.is_some() || self.lasting_histories.contains(&true) {
            return None;
        }
        let range = |&var: &VarId| {
            let (ty, pack) = (&table.vars[var].ty, &self.packs.all[self.packs.vars[var].content]);
            let (min, max) = ty.bounds(table)?;
            let exact = if Precision::Standard.enumerates(ty) {
                i64::MAX
            } else {
                Kind::of(ty).thresholds(pack).largest().try_into().ok()?
            };
            Some((var, min.max(-exact), max.min(exact)))
        };
        BitLayout::of(table, self.vars.iter().map(range))
    }

    pub(crate) fn table(&self) -> &Table {
        &self.slice.table
    }

    /// The abstraction without the choices that make no difference here, or that cannot be made.
    pub(crate) fn normalised(&self, Abstraction { precision, time, most_deferred }: Abstraction) -> Abstraction {
        let table = self.table();
        let has_lists = self.vars.iter().any(|&var| matches!(table.vars[var].ty, Type::List(_) | Type::Record(_)));
        let time = if self.has_time() && self.clocks.is_some() { time } else { Time::WithData };
        let is_widened = |&var: &VarId| {
            !Precision::Coarse.enumerates(self.type_of(var))
                && !self.is_clock(Abstraction { time, ..Abstraction::PLAIN }, var)
        };
        let is_standard = match precision {
            Precision::Signs | Precision::Coarse => {
                !(self.vars.iter().any(is_widened) || (self.has_time() && time == Time::WithData))
            }
            Precision::Listed => !has_lists,
            _ => false,
        };
        Abstraction {
            precision: if is_standard { Precision::Standard } else { precision },
            time: if time == Time::OrderedClocks && self.problem.regions.len() == 1 && !self.problem.is_resumed() {
                Time::Clocks
            } else {
                time
            },
            most_deferred: if self.inputs.deferrable.is_empty() { 0 } else { most_deferred },
        }
    }

    /// The type that a var is abstracted as. One that is only ever set to a few constants gets a state for each, as a bool does.
    #[inline]
    pub(crate) fn type_of(&self, var: VarId) -> &Type {
        if self.is_selector[var] { &Type::Bool } else { &self.table().vars[var].ty }
    }

    fn has_time(&self) -> bool {
        self.packs.reads_now || self.table().handlers.iter().any(|handler| delay_of(handler).is_some())
    }

    /// Whether any state asks a model.
    pub(crate) fn asks(&self) -> bool {
        self.asks
    }

    /// Whether some claim is about what happens in the end.
    pub(crate) fn needs_rankings(&self) -> bool {
        !self.goals.is_empty() || self.monitor.is_some_and(|monitor| monitor.within.is_none())
    }

    /// Whether every handler is in the slice, so that an input which it refuses is refused in a real run.
    pub(crate) fn has_all_handlers(&self) -> bool {
        !self.slice.cone.handlers.contains(&false)
    }

    /// How points are packed into numbers, if they are. Other searches than the plain one seldom have many.
    #[inline]
    pub(crate) fn layout(&self, abstraction: Abstraction) -> Option<&BitLayout> {
        self.layout.as_ref().filter(|_| abstraction == Abstraction::PLAIN)
    }

    #[inline]
    pub(crate) fn is_clock(&self, abstraction: Abstraction, var: VarId) -> bool {
        abstraction.has_clocks() && self.clocks.as_ref().is_some_and(|clocks| clocks[var])
    }

    /// Whether the `leadsto` has seen its premise, and not yet its conclusion.
    #[inline]
    pub(crate) fn is_owed(&self, state: &RunState) -> bool {
        self.monitor.is_some_and(|monitor| state.vars[monitor.is_owed] == true.into())
    }

    /// The vars whose values cannot matter in this state.
    #[inline]
    pub(crate) fn dead_vars(&self, state: &RunState) -> SmallVec<[VarId; 16]> {
        let mut dead: SmallVec<_> =
            self.live.as_ref().map_or_else(SmallVec::new, |live| live.dead(&state.active).collect());
        if let Some(monitor) = self.monitor.filter(|_| !self.is_owed(state)) {
            dead.push(monitor.since);
        }
        dead
    }

    /// Where a value may overflow, if that counts.
    pub(crate) fn overflow_sites(&self) -> Option<&Arena<ExprId, Option<Overflow>>> {
        self.counts_overflow.then_some(&self.problem.overflows.sites)
    }

    /// The most that counting, or the time, is taken to reach.
    pub(crate) fn most_counted(&self) -> i128 {
        if self.counts_overflow { COUNTING_LIMIT.into() } else { INFINITY }
    }

    /// The most that a var's number is taken to be, either way.
    pub(crate) fn largest(&self, var: VarId) -> i128 {
        let is_float = self.table().vars[var].ty == Type::Float;
        if is_float || self.problem.overflows.extreme_vars[var] { INFINITY } else { self.most_counted() }
    }
}

/// A history that only its own parent's handlers return to is written afresh just before each use.
fn lasting_histories(table: &Table) -> Vec<bool> {
    let mut is_lasting = table.states.map(|_| false);
    table.states.iter().flat_map(|state| &state.initial).for_each(|&target| is_lasting[target] = true);
    for handler in table.handlers.iter() {
        let leaves_source = !handler.stays_inside && handler.source != StateId::ROOT;
        for &target in &handler.targets {
            is_lasting[target] |= !leaves_source || table.states[target].parent != Some(handler.source);
        }
    }
    table.states.entries().filter(|(_, state)| state.kind.is_history()).map(|(id, _)| is_lasting[id]).collect()
}
