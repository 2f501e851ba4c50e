//! The machine as the prover sees it: its slice, and what has been worked out about that.

use super::families::Families;
use super::picture::{Layout, is_enumerated};
use super::precision::Precision;
use super::slice::{Slice, slice};
use afsmc_runtime::table::{Expr, PropertyKind, Trigger};
use afsmc_runtime::{Arena, EventId, HandlerId, PropertyId, StateId, Table, Type, VarId};
use std::sync::Arc;

/// How many counts and timers are watched for running down. An edge holds a bit for each.
pub(super) const MOST_GAUGES: usize = 32;

pub(super) struct Subject {
    /// The whole table, on which witnesses are replayed.
    pub(super) whole: Arc<Table>,
    pub(super) slice: Slice,
    pub(super) families: Families,
    /// The vars that a state holds.
    pub(super) vars: Vec<VarId>,
    /// For each history, whether what it remembers between steps can matter.
    pub(super) lasting_histories: Vec<bool>,
    /// The `reachable` and `recoverable` properties.
    pub(super) goals: Vec<PropertyId>,
    /// The inputs that each state handles or defers, `error` among them.
    pub(super) inputs_of: Arena<StateId, Vec<EventId>>,
    pub(super) may_be_deferred: Arena<EventId, bool>,
    /// The inputs that an invariant asks about with `got`.
    pub(super) watched_inputs: Vec<EventId>,
    /// Whether even a refused input can break an invariant.
    pub(super) minds_refusals: bool,
    pub(super) has_recoverable: bool,
    pub(super) gauges: Vec<Gauge>,
    layout: Option<Layout>,
}

/// Something that cannot fall for ever, and so shows that a loop ends.
#[derive(Clone, Copy, Debug)]
pub(super) enum Gauge {
    /// A number, or the length of a list or a text.
    Var(VarId),
    /// A float, counted downwards, so that it falls as the float rises.
    Rise(VarId),
    /// How far the first is above the second.
    Gap(VarId, VarId),
    /// The time left on a timer.
    Timer(HandlerId),
}

impl Subject {
    pub(super) fn new(whole: &Arc<Table>) -> Self {
        let slice = slice(whole);
        let (table, families) = (&slice.table, Families::of(&slice));
        let vars: Vec<VarId> = table.vars.ids().filter(|&var| slice.vars[var]).collect();
        let kind_of = |property| table.properties[property].kind;
        let live = || table.exprs.entries().filter(|&(id, _)| slice.exprs[id]).map(|(_, typed)| &typed.expr);
        let inputs_of = table.states.entries().map(|(id, state)| {
            let handled = table.handlers_of(id).iter().flat_map(|&handler| {
                if let Trigger::On(events) = &table.handlers[handler].trigger { &events[..] } else { &[] }
            });
            handled.chain(&state.defers).copied().filter(|&event| is_input(table, event)).collect()
        });
        let family_of = |var: VarId| match table.vars[var].ty {
            Type::Whole(..) => Some(families.vars[var].content),
            Type::List(_) | Type::Text => Some(families.vars[var].length),
            _ => None,
        };
        let counts = || vars.iter().copied().filter(|&var| family_of(var).is_some()).take(MOST_GAUGES / 2);
        let pairs = counts().flat_map(|one| counts().map(move |other| (one, other)));
        let gaps = pairs
            .filter(|&(one, other)| one != other && family_of(one) == family_of(other))
            .map(|(one, other)| Gauge::Gap(one, other));
        let timers = table
            .handlers
            .entries()
            .filter(|(_, handler)| matches!(handler.trigger, Trigger::After(_)))
            .map(|(id, _)| Gauge::Timer(id));
        let floats = vars.iter().copied().filter(|&var| table.vars[var].ty == Type::Float);
        let gauges = counts()
            .map(Gauge::Var)
            .chain(timers.take(MOST_GAUGES / 3))
            .chain(floats.flat_map(|var| [Gauge::Var(var), Gauge::Rise(var)]))
            .chain(gaps)
            .take(MOST_GAUGES)
            .collect();
        let watched_inputs = live()
            .filter_map(
                |expr| if let Expr::Got(event) = *expr { is_input(table, event).then_some(event) } else { None },
            )
            .collect();
        let minds_refusals = live().any(|expr| matches!(expr, Expr::Got(_) | Expr::Was(_) | Expr::Now));
        let mut may_be_deferred = table.events.map(|_| false);
        table.states.iter().flat_map(|state| &state.defers).for_each(|&event| may_be_deferred[event] = true);
        let subject = Self {
            may_be_deferred,
            layout: None,
            whole: whole.clone(),
            goals: table.properties.ids().filter(|&property| kind_of(property) != PropertyKind::Invariant).collect(),
            lasting_histories: lasting_histories(table),
            inputs_of: inputs_of.collect(),
            watched_inputs,
            minds_refusals,
            has_recoverable: table.properties.ids().any(|property| kind_of(property) == PropertyKind::Recoverable),
            gauges,
            vars,
            families,
            slice,
        };
        Self { layout: Layout::of(&subject), ..subject }
    }

    /// Whether a coarse search would widen anything that a standard one keeps.
    pub(super) fn can_be_coarser(&self) -> bool {
        let is_widened = |&var: &VarId| !is_enumerated(&self.table().vars[var].ty, Precision::Coarse);
        self.has_timers() || self.families.reads_now || self.vars.iter().any(is_widened)
    }

    /// Whether states have codes, and there are at most so many of those.
    pub(super) fn has_codes_within(&self, most: usize) -> bool {
        self.layout.as_ref().is_some_and(|layout| layout.all() < most as u64)
    }

    pub(super) fn has_timers(&self) -> bool {
        self.table().handlers.iter().any(|handler| matches!(handler.trigger, Trigger::After(_)))
    }

    pub(super) fn has_lists(&self) -> bool {
        self.vars.iter().any(|&var| matches!(self.table().vars[var].ty, Type::List(_)))
    }

    /// How points are packed into numbers at a precision, if they are.
    pub(super) fn layout(&self, precision: Precision) -> Option<&Layout> {
        self.layout.as_ref().filter(|_| precision == Layout::PRECISION)
    }

    pub(super) fn table(&self) -> &Table {
        &self.slice.table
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

/// Whether an event can come from outside. An invalid line brings `error`, if anything handles it.
pub(super) fn is_input(table: &Table, event: EventId) -> bool {
    !table.events[event].internal || event == EventId::ERROR && table.is_handled(event)
}
