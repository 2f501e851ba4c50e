//! Explores a small machine by trying every input line in every state, and knows nothing of the prover.

use afsmc_runtime::json::Line;
use afsmc_runtime::table::PropertyKind;
use afsmc_runtime::{
    Cause, FaultKind, HandlerId, Machine, Outcome, PropertyId, Record, RunState, Seam, StateId, Table, evaluate,
};
use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

/// What is true of every run.
#[derive(Debug, Default)]
pub(super) struct Truth {
    /// The codes of the faults that some run has, and the fewest lines that lead to any.
    pub(super) faults: BTreeSet<&'static str>,
    pub(super) fewest_lines_to_a_fault: Option<usize>,
    pub(super) entered: BTreeSet<StateId>,
    pub(super) taken: BTreeSet<HandlerId>,
    pub(super) failed: BTreeSet<PropertyId>,
    pub(super) has_dead_end: bool,
    pub(super) has_probe_loop: bool,
}

/// Every line that the random machines can tell apart.
pub(super) fn all_lines() -> Vec<String> {
    let mut lines = vec![r#"{"event":"a"}"#.to_owned(), "unreadable".into(), r#"{"wait":"1us"}"#.into()];
    lines.extend(["X", "Y", "Z"].map(|k| format!(r#"{{"event":"b","k":"{k}"}}"#)));
    lines.extend((0..=11).flat_map(|n| (-1..=1).map(move |m| format!(r#"{{"event":"c","n":{n},"m":{m}}}"#))));
    lines.push(r#"{"answer":"p","error":"failed"}"#.into());
    for choice in ["yes", "no"] {
        for (confidence, entropy) in [0.1, 0.5, 0.8, 0.95]
            .into_iter()
            .flat_map(|confidence| [0.1, 0.3, 0.6].map(|entropy| (confidence, entropy)))
        {
            lines
                .push(format!(r#"{{"answer":"p","choice":"{choice}","confidence":{confidence},"entropy":{entropy}}}"#));
        }
    }
    lines
}

fn key(state: &RunState) -> String {
    let now = state.now.as_whole().unwrap();
    let timers: Vec<_> =
        state.timers.iter().map(|timer| (timer.handler, timer.deadline.as_whole().unwrap() - now)).collect();
    let askers: BTreeSet<_> = state.requests.iter().map(|request| request.state).collect();
    format!("{:?}", (&state.active, &*state.vars, &state.history, timers, askers))
}

/// Gives up, with nothing, past so many states.
pub(super) fn explore(table: &Arc<Table>, most_states: usize) -> Option<Truth> {
    let mut truth = Truth::default();
    // Says whether the record is a fault.
    let mut observe = |record: &Record<'_>, held: &mut BTreeSet<PropertyId>, depth: usize| {
        if let Outcome::Fault(fault) = record.outcome {
            truth.faults.insert(match fault.kind {
                FaultKind::Invariant(_) => "invariant-violated",
                FaultKind::Endless(_) => "endless-step",
                _ => "out-of-range",
            });
            truth.fewest_lines_to_a_fault.get_or_insert(depth);
            return true;
        }
        truth.entered.extend(&record.report.entered);
        truth.taken.extend(record.transitions().iter().map(|taken| taken.handler));
        held.extend(table.properties.ids().filter(|&id| {
            evaluate(table, record.state, table.properties[id].expr, Seam::default()) == Ok(true.into())
        }));
        false
    };
    let lines: Vec<Option<Line>> = all_lines().iter().map(|line| Line::parse(table, line).ok()).collect();
    let (mut held, mut has_faulted) = (BTreeSet::new(), false);
    let start = Machine::start(table.clone(), &mut |record: &Record<'_>| {
        has_faulted = has_faulted || observe(record, &mut held, 0)
    });
    let mut numbers = HashMap::from([(key(start.state()), 0)]);
    let mut states = Vec::from_iter((!has_faulted).then_some((start, 0)));
    // For each state: where its lines lead and whether by an answer, and which conditions hold in it or on a way out.
    let (mut edges, mut holds, mut has_dead_end) = (Vec::<Vec<(usize, bool)>>::new(), Vec::new(), false);
    while let Some((machine, depth)) = states.get(edges.len()).cloned() {
        (states.len() <= most_states).then_some(())?;
        let (mut out, mut can_go_on) = (Vec::new(), machine.is_over() || !machine.state().timers.is_empty());
        let askers: Vec<_> = machine.state().requests.iter().map(|request| Some(request.state)).collect();
        let lines = lines.iter().flat_map(|line| match line {
            Some(Line::Answer { probe, answer, .. }) => askers
                .iter()
                .map(|&state| Some(Line::Answer { probe: *probe, state, answer: answer.clone() }))
                .collect(),
            other => vec![other.clone()],
        });
        for line in lines {
            let (mut next, mut has_faulted, mut has_looped) = (machine.clone(), false, false);
            let mut listener = |record: &Record<'_>| {
                has_looped |= !has_faulted && record.report.transitions.len() >= afsmc_runtime::MAX_TRANSITIONS;
                has_faulted = has_faulted || observe(record, &mut held, depth + 1);
                can_go_on |= *record.outcome == Outcome::Handled && !matches!(record.cause, Cause::Wait(_));
            };
            match &line {
                Some(line) => next.apply(1, line, &mut listener),
                None => next.feed(1, "unreadable", &mut listener),
            }
            // An endless step is slow to take, so one is enough.
            if has_looped {
                return Some(truth);
            }
            if !has_faulted {
                let number = *numbers.entry(key(next.state())).or_insert(states.len());
                states.extend((number == states.len()).then_some((next, depth + 1)));
                out.push((number, matches!(line, Some(Line::Answer { .. }))));
            }
        }
        has_dead_end |= !can_go_on;
        edges.push(out);
        holds.push(held.clone());
        held.clear();
    }

    truth.has_dead_end = has_dead_end;
    let fixed_point = |mut set: Vec<bool>, joins: &dyn Fn(usize, &[bool]) -> bool| {
        while (0..set.len()).rev().fold(false, |has_grown, state| {
            (!set[state] && joins(state, &set) && !std::mem::replace(&mut set[state], true)) | has_grown
        }) {}
        set
    };
    let stops_asking = fixed_point(vec![false; edges.len()], &|state, stops| {
        edges[state].iter().all(|&(to, is_answer)| !is_answer || stops[to])
    });
    truth.has_probe_loop = stops_asking.contains(&false);
    for (id, property) in table.properties.entries() {
        let can_get_there = fixed_point(holds.iter().map(|held| held.contains(&id)).collect(), &|state, can| {
            edges[state].iter().any(|&(to, _)| can[to])
        });
        let has_failed = match property.kind {
            PropertyKind::Invariant | PropertyKind::LeadsTo { .. } => false,
            PropertyKind::Reachable => !can_get_there.contains(&true),
            PropertyKind::Recoverable => can_get_there.contains(&false),
        };
        truth.failed.extend(has_failed.then_some(id));
    }
    Some(truth)
}
