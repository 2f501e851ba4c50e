//! Tells of finished states: by our own `done` where only they listen, and otherwise by events that all can hear.

use crate::chart::{Action, Chart, Dialect, Kind, StateId, Trigger};

pub(super) fn announce(chart: &mut Chart, may_use_ours: bool) {
    let listeners = chart.listeners();
    let heard = chart.states.iter().enumerate().filter_map(|(id, state)| Some((id, &listeners[state.done?])));
    let heard: Vec<_> = heard.filter(|(_, listeners)| !listeners.is_empty()).collect();
    let is_private = |&(id, listeners): &(StateId, &Vec<(StateId, usize)>)| {
        // SCXML does not pass `done` on from one parallel state to another.
        let is_nested = chart.states[id].kind == Kind::Parallel
            && chart.substates(id).any(|region| chart.states[region].kind == Kind::Parallel);
        let is_own = |&(source, position): &(StateId, usize)| {
            source == id && chart.states[source].transitions[position].events().len() == 1
        };
        listeners.iter().all(is_own) && !(is_nested && chart.dialect == Dialect::Scxml)
    };
    // It is one way for all, or the events would come in another order.
    if may_use_ours && heard.iter().all(is_private) {
        for &(source, position) in heard.iter().flat_map(|&(_, listeners)| listeners) {
            chart.states[source].transitions[position].trigger = Trigger::Done;
        }
        return;
    }
    let levels = if chart.dialect == Dialect::Scxml { 2 } else { usize::MAX };
    for last in 0..chart.states.len() {
        if chart.states[last].kind != Kind::Final {
            continue;
        }
        let is_parallel = |outer: StateId| chart.states[outer].kind == Kind::Parallel;
        let outers = chart.lineage(last).skip(1).take(levels).enumerate();
        let raise = |(_, outer): (usize, StateId)| {
            let raise = Action::Raise(chart.states[outer].done.filter(|&event| !listeners[event].is_empty())?);
            Some(if is_parallel(outer) { Action::when(chart.is_done(outer), vec![raise]) } else { raise })
        };
        let raises: Vec<_> =
            outers.take_while(|&(height, outer)| height == 0 || is_parallel(outer)).filter_map(raise).collect();
        chart.states[last].entry.extend(raises);
    }
}
