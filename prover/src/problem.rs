//! What is to be proved: the machine, where its runs begin, and the claims about them.

use crate::analysis::code::{containing, delay_of, may_be_instant, region_of};
use crate::analysis::instrument::{Condition, Instrumented};
use crate::analysis::overflow::Overflows;
use crate::analysis::slice::Criterion;
use afsmc_runtime::table::Expr;
use afsmc_runtime::{EventId, Listener, Machine, PropertyId, RunState, StateId, Suspended, Table};
use std::collections::BTreeSet;
use std::sync::Arc;

/// Something that is settled on its own.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Claim {
    Property(PropertyId),
    /// No step faults in this region's code.
    Steps(StateId),
    /// Some run meets this property's premise.
    Premise(PropertyId),
    /// This region has no dead code, loop of answers or dropped input.
    Code(StateId),
    NoDeadEnd,
}

impl Claim {
    /// Whether it is only a warning that it does not hold.
    pub(crate) fn is_warning(self) -> bool {
        !matches!(self, Self::Property(_) | Self::Steps(_))
    }
}

pub(crate) struct Problem {
    /// The table as it runs, with its invariants.
    pub(crate) whole: Arc<Table>,
    pub(crate) instrumented: Instrumented,
    pub(crate) overflows: Overflows,
    /// The run to go on from, if not from the start.
    resumed: Option<Suspended>,
    /// The machine itself, and every region.
    pub(crate) regions: BTreeSet<StateId>,
}

impl Problem {
    pub(crate) fn new(table: &Arc<Table>, from: Option<&Machine>) -> Self {
        let instrumented = Instrumented::of(table);
        let resumed = from.map(|machine| {
            let mut deferred: Vec<_> = machine.deferred_by_event().flat_map(|(_, queue)| queue).cloned().collect();
            deferred.sort_by_key(|input| input.step);
            Suspended {
                state: machine.state().clone(),
                deferred,
                steps: machine.steps(),
                halted: machine.is_halted(),
                calls: machine.open_calls().into(),
            }
        });
        let regions = table
            .states
            .ids()
            .filter(|&state| !table.states[state].kind.is_history())
            .map(|state| region_of(table, state))
            .collect();
        let overflows = Overflows::of(&instrumented.table, resumed.as_ref().map(|run| &run.state));
        Self { whole: table.clone(), instrumented, overflows, resumed, regions }
    }

    pub(crate) fn is_resumed(&self) -> bool {
        self.resumed.is_some()
    }

    /// The run to go on from, as far as a table that has been instrumented or sliced knows of it.
    pub(crate) fn resumed_on(&self, table: &Table) -> Option<Suspended> {
        let mut run = self.resumed.clone()?;
        let vars = run
            .state
            .vars
            .iter()
            .cloned()
            .chain(table.vars.iter().skip(run.state.vars.len()).map(|var| var.initial.clone()));
        run.state = RunState { vars: vars.collect(), ..run.state };
        run.state.timers.retain(|timer| delay_of(&table.handlers[timer.handler]).is_some());
        run.state.requests.retain(|request| table.states[request.state].has_request());
        run.calls.retain(|call| table.states[call.request.state].has_request());
        Some(run)
    }

    /// A real run of such a table, up to its first input.
    pub(crate) fn start(&self, table: &Arc<Table>, listener: &mut impl Listener) -> Machine {
        let Some(run) = self.resumed_on(table) else { return Machine::start(table.clone(), listener) };
        let mut machine = Machine::resume(table.clone(), run);
        machine.take_due(0, listener);
        machine
    }

    /// Every claim, or only those about one property. From a stored run, only what must hold from there on.
    pub(crate) fn claims(&self, only: Option<PropertyId>) -> Vec<Claim> {
        let Instrumented { properties, premises, .. } = &self.instrumented;
        let chosen = || properties.entries().filter(|&(id, _)| only.is_none_or(|only| only == id));
        let is_past = |condition: &Condition| self.is_resumed() && matches!(condition, Condition::Reachable(_));
        let mut claims: Vec<Claim> =
            chosen().filter(|(_, condition)| !is_past(condition)).map(|(id, _)| Claim::Property(id)).collect();
        claims.extend(chosen().filter(|&(id, _)| premises[id].is_some()).map(|(id, _)| Claim::Premise(id)));
        if only.is_none() {
            claims.extend(self.regions.iter().flat_map(|&region| [Claim::Steps(region), Claim::Code(region)]));
            claims.push(Claim::NoDeadEnd);
        }
        claims.retain(|claim| !(self.is_resumed() && claim.is_warning()));
        claims
    }

    pub(crate) fn condition(&self, claim: Claim) -> Option<Condition> {
        if let Claim::Property(id) = claim { Some(self.instrumented.properties[id]) } else { None }
    }

    /// What a slice must keep, to settle these claims.
    pub(crate) fn criterion(&self, claims: &[Claim]) -> Criterion {
        let table = &self.whole;
        // An overflow only undoes its step, unless `error` can then come where no invalid line could.
        let has_own_inputs = table.handlers.iter().any(|handler| delay_of(handler).is_some())
            || table.states.iter().any(|state| !state.defers.is_empty() || state.decide.is_some());
        let overflow = table.is_handled(EventId::ERROR) && (has_own_inputs || self.is_resumed());
        let mut criterion = Criterion { overflow, is_resumed: self.is_resumed(), ..Criterion::default() };
        for &claim in claims {
            match claim {
                Claim::Property(id) => match self.instrumented.properties[id] {
                    Condition::Invariant(expr) | Condition::Reachable(expr) => criterion.conditions.push(expr),
                    Condition::Recoverable(expr) => {
                        criterion.conditions.push(expr);
                        criterion.overflow = true;
                    }
                    Condition::LeadsTo(monitor) => {
                        criterion.conditions.extend([monitor.premise, monitor.conclusion]);
                        criterion.conditions.extend(monitor.within.map(|(_, overdue)| overdue));
                        (criterion.monitor, criterion.overflow) = (Some(monitor), true);
                    }
                },
                Claim::Premise(id) => criterion.conditions.extend(self.instrumented.premises[id]),
                Claim::Steps(region) => _ = criterion.faults_of.insert(region),
                Claim::Code(region) => _ = criterion.code_of.insert(region),
                Claim::NoDeadEnd => criterion.code_of.extend(&self.regions),
            }
        }
        criterion
    }
}

/// Whether a timer of this table may be due as soon as it is armed.
pub(crate) fn has_instant_timers(table: &Table) -> bool {
    table.handlers.iter().filter_map(delay_of).any(|delay| may_be_instant(table, delay))
}

/// For each expression, whether it reads the time.
pub(crate) fn reading_now(table: &Table) -> afsmc_runtime::Arena<afsmc_runtime::ExprId, bool> {
    containing(table, |_, expr| *expr == Expr::Now)
}
