//! Moves the actions of initial transitions, and of histories' defaults, to the end of `entry`.
//!
//! They run on some entries alone, so a `var` notes which way a state is being entered.

use crate::chart::{Action, Chart, Dialect, Kind, StateId, Transition};
use crate::finding::Findings;

pub(super) fn place_actions(chart: &mut Chart, findings: &mut Findings) {
    // Children come after their parents, so a history adds to the initial actions before those are placed.
    let mut after_initial = vec![Vec::new(); chart.states.len()];
    for id in (0..chart.states.len()).rev() {
        let actions = std::mem::take(&mut chart.states[id].initial_actions);
        match chart.states[id].parent {
            _ if actions.is_empty() => {}
            Some(parent) if chart.states[id].kind.is_history() => {
                after_initial[parent].extend(history_actions(chart, id, parent, actions));
            }
            _ => initial_actions(chart, id, actions, findings),
        }
        chart.states[id].entry.append(&mut after_initial[id]);
    }
}

fn set(flag: &str, value: bool) -> Action {
    Action::Assign(flag.into(), value.to_string())
}

/// A `var` that is set by the transitions which enter `state` towards a target that `fits`, if there are any.
fn flag_entries(
    chart: &mut Chart,
    state: StateId,
    name: &str,
    fits: impl Fn(&Chart, StateId) -> bool,
) -> Option<String> {
    let enters = |transition: &Transition| {
        transition.domain.is_some_and(|domain| chart.is_below(state, domain))
            && transition.targets.iter().any(|&target| fits(chart, target))
    };
    let mut entries = Vec::new();
    for (source, own) in chart.states.iter().enumerate() {
        entries.extend((0..own.transitions.len()).filter(|&at| enters(&own.transitions[at])).map(|at| (source, at)));
    }
    entries.first()?;
    let note = format!("How `{}` is being entered.", chart.states[state].name);
    let flag = chart.add_value(&note, "var", name, " = false");
    for (source, position) in entries {
        chart.states[source].transitions[position].actions.push(set(&flag, true));
    }
    Some(flag)
}

fn initial_actions(chart: &mut Chart, state: StateId, actions: Vec<Action>, findings: &mut Findings) {
    let is_xstate = chart.dialect == Dialect::XState;
    let may_pass_through = |outer: StateId| {
        let own = &chart.states[outer];
        let histories = || own.children.iter().map(|&child| &chart.states[child]).filter(|own| own.kind.is_history());
        let mut defaults = histories().chain([own]).flat_map(|own| &own.initial);
        defaults.any(|&default| chart.is_below(default, state))
            || histories().any(|history| is_xstate || history.kind == Kind::DeepHistory)
            || is_xstate && own.kind == Kind::Parallel
    };
    if chart.lineage(state).skip(1).any(may_pass_through) {
        let name = &chart.states[state].name;
        let message = format!(
            "the actions of `{name}`'s initial transition also run when an outer state's history or default enters it"
        );
        findings.warn(
            chart.states[state].at,
            message,
            "move them to the `entry` of the initial state, if they must not",
        );
    }
    let name = format!("{}_skips_initial", chart.states[state].name);
    let placed = match flag_entries(chart, state, &name, |chart, target| chart.is_below(target, state)) {
        Some(flag) => vec![Action::when(format!("not {flag}"), actions), set(&flag, false)],
        None => actions,
    };
    chart.states[state].entry.extend(placed);
}

/// Gives what the parent does last on entry.
fn history_actions(chart: &mut Chart, history: StateId, parent: StateId, actions: Vec<Action>) -> Vec<Action> {
    let name = chart.states[history].name.clone();
    let is_set =
        chart.add_value(&format!("Whether `{name}` remembers anything."), "var", &format!("{name}_is_set"), " = false");
    chart.states[parent].exit.push(set(&is_set, true));
    let default = Action::when(format!("not {is_set}"), actions);
    if chart.states[parent].initial.contains(&history) {
        chart.states[parent].initial_actions.push(default.clone());
    }
    let flag = flag_entries(chart, parent, &format!("{name}_is_target"), |_, target| target == history);
    flag.map(|flag| vec![Action::when(flag.clone(), vec![default]), set(&flag, false)]).unwrap_or_default()
}
