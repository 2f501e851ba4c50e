//! Which inputs a slice can tell apart.

use crate::analysis::code::{constant, delay_of, events_of, is_momentary, operands, parts_of};
use crate::analysis::slice::{Criterion, Slice};
use crate::problem::Problem;
use afsmc_runtime::table::{Comparison, Expr, Field};
use afsmc_runtime::{Arena, EventId, StateId, Table, Type};
use foldhash::{HashMap, HashSet};

/// The most combinations of an event's fields that are tried one by one.
const MOST_CASES: i64 = 32;

pub(crate) struct Inputs {
    /// The inputs that each state handles or defers, `error` among them.
    pub(crate) of_state: Arena<StateId, Vec<EventId>>,
    /// The inputs that a condition asks about with `got`.
    pub(crate) watched: Vec<EventId>,
    /// The events that may be in the backlog.
    pub(crate) deferrable: Vec<EventId>,
    /// How each field of each event gets its value.
    pub(crate) fields: Arena<EventId, Vec<Choice>>,
    /// Whether a step in which nothing moves can change a condition.
    pub(crate) minds_idle_steps: bool,
    /// Whether what the slice leaves out takes steps of its own.
    pub(crate) has_hidden_steps: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Choice {
    Unread,
    /// It only picks among handlers, so each value from the first, of so many, is tried. That is quicker than a symbol.
    Each(i64, i64),
    Open,
}

impl Inputs {
    pub(super) fn of(problem: &Problem, slice: &Slice, criterion: &Criterion) -> Self {
        let (table, whole) = (&slice.table, &*problem.whole);
        let of_state = table.states.entries().map(|(id, state)| {
            let handled = table.handlers_of(id).iter().flat_map(|&handler| events_of(&table.handlers[handler]));
            handled.chain(&state.defers).copied().filter(|&event| Self::is_input(table, event)).collect()
        });
        let overdue = criterion.monitor.and_then(|monitor| Some(monitor.within?.1));
        let after_steps = criterion.conditions.iter().copied().filter(|&condition| Some(condition) != overdue);
        let conditions = parts_of(table, after_steps.chain(table.public.iter().map(|&(_, check)| check)));
        let read = || conditions.iter().map(|&id| &table.exprs[id].expr);
        let watched = read().filter_map(|expr| if let Expr::Got(event) = *expr { Some(event) } else { None });
        let waiting = problem.resumed_on(table).into_iter().flat_map(|run| run.deferred).map(|input| input.event);
        let mut deferrable: Vec<EventId> =
            table.states.iter().flat_map(|state| state.defers.iter().copied()).chain(waiting).collect();
        deferrable.sort_unstable();
        deferrable.dedup();
        let is_left_out = |(id, handler): (_, &afsmc_runtime::table::Handler)| {
            !slice.cone.handlers[id] && (delay_of(handler).is_some() || handler.trigger.is_arm())
        };
        let has_hidden_steps = whole.handlers.entries().any(is_left_out)
            || whole.states.entries().any(|(id, state)| state.defers.len() != table.states[id].defers.len())
            || whole.is_handled(EventId::ERROR) != table.is_handled(EventId::ERROR);
        let selectors = selectors(slice);
        let fields = table.events.map(|event| {
            let mut cases = 1;
            let choice = |field: &Field| match field
                .ty
                .bounds(table)
                .and_then(|(min, max)| Some((min, max.checked_sub(min)?.checked_add(1)?)))
            {
                _ if !slice.fields.contains(&field.name) => Choice::Unread,
                Some((min, count))
                    if count <= MOST_CASES / cases
                        && selectors.get(field.name.as_str()).is_some_and(|met| 2 * met.len() as i64 >= count) =>
                {
                    cases *= count;
                    Choice::Each(min, count)
                }
                _ => Choice::Open,
            };
            event.signature.fields.iter().map(choice).collect()
        });
        Self {
            of_state: of_state.collect(),
            watched: watched.filter(|&event| Self::is_input(table, event)).collect(),
            minds_idle_steps: read().any(is_momentary),
            deferrable,
            fields,
            has_hidden_steps,
        }
    }

    /// Whether an event can come from outside. An invalid line brings `error`, if anything handles it.
    pub(crate) fn is_input(table: &Table, event: EventId) -> bool {
        !table.events[event].internal || event == EventId::ERROR && table.is_handled(event)
    }

    /// Whether an event's step is the same whatever its fields hold.
    pub(crate) fn is_bare(&self, event: EventId) -> bool {
        self.fields[event].iter().all(|&choice| choice == Choice::Unread)
    }
}

/// The fields that are only ever tested for being equal to a constant, with those constants.
fn selectors(slice: &Slice) -> HashMap<&str, HashSet<i64>> {
    let table = &slice.table;
    let name_of = |id| match table.exprs[id] {
        afsmc_runtime::table::Typed { expr: Expr::Field(event, field), ty: Type::Whole(..) | Type::Enum(_) } => {
            Some(table.events[event].signature.fields[field as usize].name.as_str())
        }
        _ => None,
    };
    let (mut met, mut others) = (HashMap::<&str, HashSet<i64>>::default(), Vec::new());
    for (_, typed) in table.exprs.entries().filter(|&(id, _)| slice.exprs[id]) {
        match typed.expr {
            Expr::Compare(Comparison::Equal | Comparison::Unequal, field, other)
                if let Some((name, number)) = name_of(field).zip(constant(table, other)) =>
            {
                met.entry(name).or_default().insert(number);
            }
            ref expr => others.extend(expr.operands()),
        }
    }
    others.extend(table.blocks.iter().flatten().flat_map(operands));
    others.into_iter().filter_map(name_of).for_each(|name| _ = met.remove(name));
    met
}
