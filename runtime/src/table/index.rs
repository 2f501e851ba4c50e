//! What the step looks up, worked out once from the parts.

use super::{Expr, Handler, Parts, PropertyKind, StateKind, Trigger};
use crate::{Arena, EventId, ExprId, HandlerId, Id, MAX_VALUE_BYTES, ProbeId, PropertyId, StateId, Value};
use alloc::collections::BTreeMap;
use alloc::string::String;
use alloc::vec::Vec;

#[derive(Clone, Debug)]
pub(crate) struct Index {
    pub(crate) states: Arena<StateId, StateIndex>,
    /// What each handler with an arrow leaves.
    pub(crate) spans: Arena<HandlerId, Option<Span>>,
    pub(crate) handled: Arena<EventId, bool>,
    /// Whether more than one state asks the probe.
    pub(crate) is_shared: Arena<ProbeId, bool>,
    pub(crate) event_names: BTreeMap<String, EventId>,
    pub(crate) state_names: BTreeMap<String, StateId>,
    pub(crate) invariants: Vec<(PropertyId, ExprId)>,
    /// Those that read the step or the time, and so can break though no state or var has changed.
    pub(crate) momentary_invariants: Vec<(PropertyId, ExprId)>,
    /// Those that can fault.
    pub(crate) public_lets: Vec<ExprId>,
    pub(crate) has_always: bool,
    pub(crate) history_count: usize,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct StateIndex {
    /// One past the last descendant.
    pub(crate) end: usize,
    pub(crate) children: Vec<StateId>,
    pub(crate) histories: Vec<StateId>,
    /// For a history, its place in [`RunState::history`](crate::RunState::history).
    pub(crate) history_slot: usize,
    pub(crate) handlers: Vec<HandlerId>,
    /// Sorted by event, and then as written.
    pub(crate) on: Vec<(EventId, HandlerId)>,
    pub(crate) always: Vec<HandlerId>,
    pub(crate) timers: Vec<(HandlerId, ExprId)>,
    pub(crate) arms: Vec<HandlerId>,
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
        let mut handled = parts.events.map(|_| false);
        for (id, handler) in parts.handlers.entries() {
            let state = &mut states[handler.source];
            state.handlers.push(id);
            match &handler.trigger {
                Trigger::On(events) => events.iter().for_each(|&event| {
                    state.on.push((event, id));
                    handled[event] = true;
                }),
                Trigger::After(delay) => state.timers.push((id, *delay)),
                Trigger::Always => state.always.push(id),
                _ => state.arms.push(id),
            }
        }
        states.iter_mut().for_each(|state| state.on.sort_unstable());
        let mut askers = parts.probes.map(|_| 0);
        parts.states.ids().filter_map(|state| parts.probe_of(state)).for_each(|probe| askers[probe] += 1);
        let invariants = parts.properties.entries().filter(|(_, property)| property.kind == PropertyKind::Invariant);
        let invariants: Vec<_> = invariants.map(|(id, property)| (id, property.expr)).collect();
        let is_momentary = containing(parts, |expr| {
            matches!(expr, Expr::Got(_) | Expr::ForEach(..) | Expr::ForSome(..) | Expr::Was(_) | Expr::Now)
        });
        let may_fault = containing(parts, |expr| !never_faults(expr, parts));
        let public = parts.public.iter().map(|&(_, expr)| expr);
        Self {
            spans: parts.handlers.map(|handler| span_of(handler, parts, &states)),
            has_always: states.iter().any(|state| !state.always.is_empty()),
            states,
            handled,
            is_shared: askers.map(|&count| count > 1),
            event_names: parts.events.entries().map(|(id, event)| (event.signature.name.clone(), id)).collect(),
            state_names: parts.states.entries().map(|(id, state)| (state.name.clone(), id)).collect(),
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

fn span_of(handler: &Handler, parts: &Parts, states: &Arena<StateId, StateIndex>) -> Option<Span> {
    let (&first, &last) = (handler.targets.first()?, handler.targets.last()?);
    let top = parts.lineage(handler.source).find(|&outer| outer <= first && last.index() < states[outer].end)?;
    let is_an_end = top == handler.source || top == first;
    let crosses_regions = parts.states[top].kind == StateKind::Parallel;
    let leaves_top = (is_an_end || crosses_regions) && !handler.stays_inside && top != StateId::ROOT;
    Some(Span { top, leaves_top, end: states[top].end })
}
