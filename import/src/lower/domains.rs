//! Makes each transition leave what it leaves in the original.
//!
//! Our arrows leave as little as they can. In SCXML and XState, one that leaves a region restarts the other regions
//! too, which we say by naming them as targets.

use crate::chart::{Chart, Dialect, Kind, StateId, Transition};
use crate::finding::Findings;
use std::collections::BTreeSet;

/// Adds those targets. It gives the parallel states that must be [`split`], because their regions restart and they do not.
pub(super) fn widen(chart: &mut Chart, findings: &mut Findings) -> BTreeSet<StateId> {
    let mut restarted = BTreeSet::new();
    for source in 0..chart.states.len() {
        for position in 0..chart.states[source].transitions.len() {
            let transition = &chart.states[source].transitions[position];
            let Some(domain) = transition.domain else { continue };
            check_history(chart, source, transition, findings);
            if domain != source && chart.has_regions(domain) {
                restarted.extend(Some(domain).filter(|&parallel| !chart.is_quiet(parallel)));
                let regions = restarted_regions(chart, source, transition, domain);
                chart.states[source].transitions[position].targets.extend(regions);
            }
        }
    }
    restarted
}

fn restarted_regions(chart: &Chart, source: StateId, transition: &Transition, domain: StateId) -> Vec<StateId> {
    let is_named = |region: StateId| transition.targets.iter().any(|&target| chart.contains(region, target));
    let own = chart.substates(domain).find(|&region| chart.contains(region, source));
    let stays_in_region = own.is_some_and(|own| transition.targets.iter().all(|&target| chart.contains(own, target)));
    chart.substates(domain).filter(|&region| stays_in_region && !is_named(region)).collect()
}

/// Both notations work out what a transition to a history leaves from the states that it remembers, which only a run knows.
fn check_history(chart: &Chart, source: StateId, transition: &Transition, findings: &mut Findings) {
    for history in transition.targets.iter().map(|&id| &chart.states[id]).filter(|state| state.kind.is_history()) {
        let Some(parent) = history.parent.filter(|&parent| chart.is_below(source, parent)) else { continue };
        let is_shallow = history.kind == Kind::History
            && history.initial.iter().all(|&default| chart.states[default].parent == Some(parent));
        let is_leaf_child = chart.states[source].parent == Some(parent) && chart.states[source].children.is_empty();
        if chart.dialect == Dialect::Scxml && (is_shallow || is_leaf_child) {
            continue;
        }
        let mut way = chart.lineage(source).take_while(|&inner| inner != parent);
        // Among regions, leaving less also means conflicting with less.
        let is_among_regions = chart.lineage(parent).any(|outer| chart.has_regions(outer));
        if is_among_regions || way.any(|inner| !chart.is_quiet(inner) || chart.has_regions(inner)) {
            let message = format!(
                "this transition always leaves all that is active in `{}` here; the original may leave less, by what `{}` remembers",
                chart.states[parent].name, history.name
            );
            findings.warn(transition.at, message, "check the `exit` blocks and the timers of the states between");
        }
    }
}

/// Moves a parallel state's regions into a child, which can be left without it.
pub(super) fn split(chart: &mut Chart, parallel: StateId) {
    let regions: Vec<_> = chart.substates(parallel).collect();
    chart.states[parallel].children.retain(|child| !regions.contains(child));
    chart.states[parallel].kind = Kind::Plain;
    let inner = chart.invent_state(parallel, Kind::Parallel, &format!("{}_regions", chart.states[parallel].name));
    chart.adopt(inner, regions);
}
