//! What the step looks up, worked out once from the parts.

mod entry;

pub(crate) use entry::EntryPlan;

use super::names::Names;
use crate::formula::Formulas;
use crate::ir::{Call, Expr, Handler, Parts, PropertyKind, StateKind, Trigger};
use crate::{
    Arena, BlockId, EventId, ExprId, HandlerId, Id, MAX_VALUE_BYTES, ProbeId, PropertyId, StateId, Value, VarId,
};
use alloc::vec::Vec;
use core::ops::Range;

/// A range of ids that takes in every state with a handler for some event, and all their descendants.
pub(crate) type Listeners = Range<usize>;

#[derive(Clone, Debug)]
pub(crate) struct Index {
    pub(crate) states: Arena<StateId, StateIndex>,
    pub(crate) routes: Arena<HandlerId, Route>,
    pub(crate) formulas: Formulas,
    /// For each event, and then for `always`.
    pub(crate) listeners: Arena<EventId, Listeners>,
    /// An id after those of the events, under which the `always` handlers are listed.
    pub(crate) always: EventId,
    /// Whether more than one state asks the probe.
    pub(crate) is_shared: Arena<ProbeId, bool>,
    pub(crate) event_names: Names<EventId>,
    pub(crate) state_names: Names<StateId>,
    pub(crate) var_names: Names<VarId>,
    /// What each `param` and `let` stands for.
    pub(crate) named_exprs: Names<ExprId>,
    pub(crate) invariants: Vec<(PropertyId, ExprId)>,
    /// Those that read the step or the time, and so can break though no state or var has changed.
    pub(crate) momentary_invariants: Vec<(PropertyId, ExprId)>,
    /// Those that can fault.
    pub(crate) public_lets: Vec<ExprId>,
    pub(crate) has_always: bool,
    pub(crate) has_regions: bool,
    pub(crate) has_calls: bool,
    pub(crate) history_count: usize,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct StateIndex {
    /// One past the last descendant.
    pub(crate) end: usize,
    pub(crate) parent: Option<StateId>,
    /// Entering it does nothing but make it active.
    pub(crate) enters_quietly: bool,
    /// Leaving it does nothing but make it inactive.
    pub(crate) leaves_quietly: bool,
    pub(crate) children: Vec<StateId>,
    pub(crate) histories: Vec<StateId>,
    /// For a history, its place in [`RunState::history`](crate::RunState::history).
    pub(crate) history_slot: usize,
    pub(crate) handlers: Vec<HandlerId>,
    /// Sorted by event, and then as written.
    pub(crate) on: Vec<(EventId, HandlerId)>,
    pub(crate) timers: Vec<HandlerId>,
    pub(crate) arms: Vec<HandlerId>,
}

/// What the step needs of a handler, in one place.
#[derive(Clone, Debug)]
pub(crate) struct Route {
    pub(crate) guard: Option<ExprId>,
    pub(crate) block: Option<BlockId>,
    /// Nothing, if it has no arrow.
    pub(crate) span: Option<Span>,
    /// The states that it enters, where those are few and always the same.
    pub(crate) entering: Option<Vec<StateId>>,
    /// Its target, if it only goes from one leaf to another beside it, and neither has anything to do.
    pub(crate) hop: Option<StateId>,
}

/// The states that a transition leaves: the active ones below `top`, and perhaps `top` itself.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Span {
    pub(crate) top: StateId,
    pub(crate) leaves_top: bool,
    pub(crate) end: usize,
}

impl Span {
    pub(crate) fn start(self) -> usize {
        self.top.index() + usize::from(!self.leaves_top)
    }

    pub(crate) fn overlaps(self, other: Self) -> bool {
        self.start() < other.end && other.start() < self.end
    }
}

impl Index {
    pub(crate) fn of(parts: &Parts) -> Self {
        let mut states = parts.states.map(|_| StateIndex::default());
        let mut history_count = 0;
        for (id, state) in parts.states.entries() {
            parts.lineage(id).for_each(|outer| states[outer].end = id.index() + 1);
            states[id].parent = state.parent;
            match state.parent {
                Some(parent) if state.kind.is_history() => {
                    states[parent].histories.push(id);
                    states[id].history_slot = history_count;
                    history_count += 1;
                }
                Some(parent) => states[parent].children.push(id),
                None => {}
            }
        }
        let mut listeners = parts.events.map(|_| 0..0);
        let always = listeners.push(0..0);
        for (id, handler) in parts.handlers.entries() {
            let state = &mut states[handler.source];
            state.handlers.push(id);
            let mut listen = |event| {
                state.on.push((event, id));
                let (known, start) = (&mut listeners[event], handler.source.index());
                *known = if known.end == 0 { start } else { start.min(known.start) }..state.end.max(known.end);
            };
            match &handler.trigger {
                Trigger::On(events) => events.iter().copied().for_each(listen),
                Trigger::Always => listen(always),
                Trigger::Send => {}
                Trigger::After(_) if parts.states[handler.source].call.as_ref().and_then(Call::pause) == Some(id) => {}
                Trigger::After(_) => state.timers.push(id),
                _ => state.arms.push(id),
            }
        }
        for (state, written) in states.iter_mut().zip(parts.states.iter()) {
            state.on.sort_unstable();
            let waits = !state.timers.is_empty() || written.has_request();
            state.enters_quietly = !waits && written.entry.is_none() && written.kind != StateKind::Final;
            state.leaves_quietly = !waits && written.exit.is_none() && state.histories.is_empty();
        }
        let mut askers = parts.probes.map(|_| 0);
        parts.states.ids().filter_map(|state| parts.probe_of(state)).for_each(|probe| askers[probe] += 1);
        let invariants = parts.properties.entries().filter(|(_, property)| property.kind == PropertyKind::Invariant);
        let invariants: Vec<_> = invariants.map(|(id, property)| (id, property.expr)).collect();
        let is_momentary = containing(parts, |expr| {
            matches!(expr, Expr::Got(_) | Expr::ForEach(..) | Expr::ForSome(..) | Expr::Was(_) | Expr::Now)
                || matches!(expr, Expr::Did(_) | Expr::ForEachOp(..) | Expr::ForSomeOp(..))
        });
        let may_fault = containing(parts, |expr| !never_faults(expr, parts));
        let public = parts.public.iter().map(|&(_, expr)| expr);
        Self {
            routes: parts.handlers.map(|handler| Route::of(handler, parts, &states)),
            formulas: Formulas::of(parts),
            has_regions: parts.states.iter().any(|state| state.kind == StateKind::Parallel),
            has_calls: parts.states.iter().any(|state| state.call.is_some()),
            has_always: !listeners[always].is_empty(),
            states,
            listeners,
            always,
            is_shared: askers.map(|&count| count > 1),
            event_names: parts.events.entries().map(|(id, event)| (event.signature.name.as_str(), id)).collect(),
            state_names: parts.states.entries().map(|(id, state)| (state.name.as_str(), id)).collect(),
            var_names: parts.vars.entries().map(|(id, var)| (var.name.as_str(), id)).collect(),
            named_exprs: parts.named.iter().map(|named| (named.name.as_str(), named.expr)).collect(),
            momentary_invariants: invariants.iter().copied().filter(|&(_, expr)| is_momentary[expr]).collect(),
            invariants,
            public_lets: public.filter(|&expr| may_fault[expr]).collect(),
            history_count,
        }
    }
}

/// For each expression, whether it or any part of it is of the kind.
fn containing(parts: &Parts, is_of_kind: impl Fn(&Expr) -> bool) -> Arena<ExprId, bool> {
    let mut contains = Arena::default();
    for typed in parts.exprs.iter() {
        contains.push(is_of_kind(&typed.expr) || typed.expr.operands().any(|operand| contains[operand]));
    }
    contains
}

/// Whether an expression's own operation is sure to succeed.
fn never_faults(expr: &Expr, parts: &Parts) -> bool {
    match expr {
        Expr::Const(_) | Expr::Var(_) | Expr::Named(..) | Expr::In(_) | Expr::If(..) => true,
        Expr::Not(_) | Expr::Logic(..) | Expr::Compare(..) | Expr::Min(_) | Expr::Max(_) => true,
        Expr::List(items) => {
            items.len() < MAX_VALUE_BYTES / size_of::<Value>()
                && items.iter().all(|&item| parts.exprs[item].ty.bounds(parts).is_some())
        }
        _ => false,
    }
}

impl Route {
    fn of(handler: &Handler, parts: &Parts, states: &Arena<StateId, StateIndex>) -> Self {
        let (span, plan) = (span_of(handler, parts, states), EntryPlan { parts, states, history: None });
        let entering: Option<Vec<StateId>> =
            span.and_then(|span| Some(plan.of(span, &handler.targets, &mut Vec::new())?.into()));
        let source = &states[handler.source];
        let hop = match entering.as_deref() {
            Some(&[target]) if states[target].parent == source.parent && states[target].enters_quietly => Some(target),
            _ => None,
        };
        let hop = hop.filter(|_| source.children.is_empty() && source.leaves_quietly);
        Self { guard: handler.guard, block: handler.block, span, entering, hop }
    }
}

pub(super) fn span_of(handler: &Handler, parts: &Parts, states: &Arena<StateId, StateIndex>) -> Option<Span> {
    let (&first, &last) = (handler.targets.first()?, handler.targets.last()?);
    let top = parts.lineage(handler.source).find(|&outer| outer <= first && last.index() < states[outer].end)?;
    let is_an_end = top == handler.source || top == first;
    let crosses_regions = parts.states[top].kind == StateKind::Parallel;
    let leaves_top = (is_an_end || crosses_regions) && !handler.stays_inside && top != StateId::ROOT;
    Some(Span { top, leaves_top, end: states[top].end })
}
