//! Where XState picks transitions otherwise than we do.

use crate::chart::{Action, Chart, StateId, Transition, Trigger, operand};
use crate::finding::Findings;
use std::collections::BTreeMap;

pub(super) fn settle(chart: &mut Chart, findings: &mut Findings) {
    check_eventless(chart, findings);
    let listeners = chart.listeners();
    let mut all: Vec<Vec<Transition>> = vec![Vec::new(); chart.states.len()];
    let has_regions = |id: &StateId| chart.has_regions(*id);
    let mut holds_regions = vec![false; chart.states.len()];
    (0..chart.states.len())
        .filter(has_regions)
        .flat_map(|id| chart.lineage(id))
        .for_each(|id| holds_regions[id] = true);
    for (source, transition) in chart.transitions() {
        let mut by_rivals = BTreeMap::<String, Vec<_>>::new();
        for &event in transition.events().iter().filter(|_| holds_regions[source]) {
            by_rivals.entry(rivals(chart, source, transition, &listeners[event])).or_default().push(event);
        }
        if by_rivals.is_empty() {
            all[source].push(transition.clone());
        }
        for (rivals, events) in by_rivals {
            let mut variant = Transition { trigger: Trigger::On(events), ..transition.clone() };
            if !rivals.is_empty() {
                variant.unless(&rivals);
            }
            all[source].push(variant);
        }
    }
    chart.states.iter_mut().zip(all).for_each(|(state, transitions)| state.transitions = transitions);
}

/// XState offers an event to the states around a parallel state only if no region takes it. We do so for each region
/// that does not. This gives the condition that one takes it, for the cases in which the inner one does not win anyway.
fn rivals(chart: &Chart, source: StateId, outer: &Transition, listeners: &[(StateId, usize)]) -> String {
    let is_in_region = chart.lineage(source).skip(1).any(|around| chart.has_regions(around));
    let mut conditions = Vec::new();
    for &(state, position) in listeners.iter().filter(|&&(state, _)| chart.is_below(state, source)) {
        let inner = &chart.states[state].transitions[position];
        let mut between = chart.lineage(state).skip(1).take_while(|&around| chart.contains(source, around));
        let wins = outer.domain.is_some()
            && inner.domain.is_some_and(|domain| !is_in_region || chart.contains(source, domain));
        if !wins && between.any(|around| chart.has_regions(around)) {
            let guard = inner.guard.as_ref().map(|guard| format!(" and {}", operand(guard)));
            conditions.push(format!("in {}{}", chart.states[state].name, guard.unwrap_or_default()));
        }
    }
    conditions.dedup();
    conditions.join(" or ")
}

fn check_eventless(chart: &Chart, findings: &mut Findings) {
    // For each parallel state, the first region that has one.
    let mut first_regions = BTreeMap::new();
    for (source, transition) in chart.transitions().filter(|(_, own)| own.trigger == Trigger::Always) {
        let may_stay = transition.targets.iter().all(|&target| {
            let state = &chart.states[target];
            let entered = state.parent.filter(|_| state.kind.is_history()).unwrap_or(target);
            let shared = chart.lineage(source).find(|&outer| chart.contains(outer, entered));
            shared.is_some_and(|shared| shared == entered || shared == source || chart.has_regions(shared))
        });
        if may_stay && !transition.actions.iter().any(|action| matches!(action, Action::Assign(..))) {
            let message =
                "XState stops trying this once it changes nothing; here it is an endless step if its guard stays true";
            findings.warn(transition.at, message, "let it leave its state, or make its guard false");
        }
        for region in chart.lineage(source) {
            let Some(parallel) = chart.states[region].parent.filter(|&parent| chart.has_regions(parent)) else {
                continue;
            };
            if *first_regions.entry(parallel).or_insert(region) != region {
                let message = "when `always` holds in two regions at once, XState begins with the one that has been still for longer; here the first does";
                findings.warn(
                    transition.at,
                    message,
                    "this matters if their actions must be in order, or if one leaves the regions",
                );
            }
        }
    }
}
