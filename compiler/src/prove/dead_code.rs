//! States that no run enters, and handlers that no run takes, unless other params would.

use super::blind;
use super::switches::cover_other_settings;
use crate::listing::expr_text;
use crate::{Code, Diagnostic, Program};
use afsmc_grammar::ast::Span;
use afsmc_prover::{Coverage, Proof};
use afsmc_runtime::table::{Comparison, Expr, Handler, Trigger};
use afsmc_runtime::{Arena, EventId, HandlerId, Id, StateId};
use foldhash::HashSet;

pub(super) fn report(program: &Program, proof: &Proof, checkpoint: &mut dyn FnMut()) -> Vec<Diagnostic> {
    let mut coverage = pooled(program, &proof.coverage);
    // Other values for the params would always put two thresholds in order, but that is no reason to keep quiet.
    let hidden: Vec<HandlerId> =
        dead_handlers(program, &coverage, &[]).filter(|&id| is_behind_a_looser_guard(program, id)).collect();
    let is_enough = |coverage: &Coverage| {
        unreachable_states(program, coverage).is_empty()
            && !coverage.met.contains(&false)
            && dead_handlers(program, coverage, &[]).find(|id| !hidden.contains(id)).is_none()
    };
    cover_other_settings(program, &mut coverage, proof.work, |coverage| {
        checkpoint();
        is_enough(&pooled(program, coverage))
    });
    let coverage = pooled(program, &coverage);
    let states = unreachable_states(program, &coverage).into_iter().map(|state| unreachable_state(program, state));
    states
        .chain(dead_handlers(program, &coverage, &hidden).map(|handler| dead_handler(program, &coverage, handler)))
        .chain(blind::report(program, &Coverage { met: coverage.met.clone(), ..proof.coverage.clone() }))
        .collect()
}

/// A component's code is alive if it is so in any instance.
fn pooled(program: &Program, coverage: &Coverage) -> Coverage {
    fn pool<I: Id>(is_alive: &mut Arena<I, bool>, places: &Arena<I, Span>) {
        let alive: HashSet<Span> = places.entries().filter(|&(id, _)| is_alive[id]).map(|(_, &span)| span).collect();
        places.entries().for_each(|(id, span)| is_alive[id] = alive.contains(span));
    }
    let mut pooled = coverage.clone();
    if !program.loaded.file.components.is_empty() {
        pool(&mut pooled.entered, &program.places.states);
        pool(&mut pooled.taken, &program.places.handlers);
    }
    pooled
}

/// The states that no run enters, but for those that only such a state leads to or holds.
fn unreachable_states(program: &Program, coverage: &Coverage) -> Vec<StateId> {
    let table = &program.table;
    let is_missed = |state: StateId| !coverage.entered[state] && !table.states[state].kind.is_history();
    let outermost = |state: StateId| table.lineage(state).filter(|&outer| is_missed(outer)).last();
    let (mut leads_to, mut has_way_in) = (table.states.map(|_| Vec::new()), table.states.map(|_| false));
    let (mut is_excused, mut is_explained) = (table.states.map(|_| false), table.states.map(|_| false));
    for (id, handler) in table.handlers.entries() {
        for target in handler.targets.iter().filter_map(|&target| outermost(target)) {
            match outermost(handler.source) {
                Some(source) if source != target => {
                    leads_to[source].push(target);
                    has_way_in[target] = true;
                }
                None if program.loaded.allows(Code::DeadTransition, program.places.handlers[id]) => {
                    is_excused[target] = true
                }
                _ => {}
            }
        }
    }
    let candidates = || table.states.ids().filter(|&state| outermost(state) == Some(state));
    let mut reported = Vec::new();
    // What is left after those with no way in are states that only lead to each other.
    for state in candidates().filter(|&state| !has_way_in[state] || is_excused[state]).chain(candidates()) {
        let is_allowed =
            is_excused[state] || program.loaded.allows(Code::UnreachableState, program.places.states[state]);
        reported.extend((!is_explained[state] && !is_allowed).then_some(state));
        let mut pending = vec![state];
        while let Some(next) = pending.pop() {
            if !std::mem::replace(&mut is_explained[next], true) {
                pending.extend(&leads_to[next]);
            }
        }
    }
    reported
}

fn dead_handlers<'a>(
    program: &'a Program,
    coverage: &'a Coverage,
    hidden: &'a [HandlerId],
) -> impl Iterator<Item = HandlerId> + 'a {
    let table = &program.table;
    table.handlers.ids().filter(move |&id| {
        let is_dead = !coverage.taken[id] || hidden.contains(&id);
        is_dead
            && !table.is_implicit(id)
            && coverage.entered[table.handlers[id].source]
            && !program.loaded.allows(Code::DeadTransition, program.places.handlers[id])
    })
}

/// Whether an earlier handler of the same state compares the same thing in the same way, as `x < 30` above `x < 10`.
fn is_behind_a_looser_guard(program: &Program, id: HandlerId) -> bool {
    let (table, handler) = (&program.table, &program.table.handlers[id]);
    let shape = |handler: &Handler| match table.exprs[handler.guard?].expr {
        Expr::Compare(comparison, subject, _)
            if !matches!(comparison, Comparison::Equal | Comparison::Unequal | Comparison::Within) =>
        {
            Some((comparison, expr_text(table, subject)))
        }
        _ => None,
    };
    let mut earlier =
        table.handlers_of(handler.source).iter().take_while(|&&other| other != id).map(|&other| &table.handlers[other]);
    shape(handler).is_some_and(|own| {
        earlier.any(|rival| competes(&rival.trigger, &handler.trigger) && shape(rival).as_ref() == Some(&own))
    })
}

/// The most entropy that a probe's answer can have, if the arm asks for more.
fn most_entropy(program: &Program, arm: &Handler) -> Option<f64> {
    let most = program.table.probes[program.table.probe_of(arm.source)?].most_entropy();
    matches!(arm.trigger, Trigger::Entropy(limit) if limit >= most).then_some(most)
}

fn unreachable_state(program: &Program, state: StateId) -> Diagnostic {
    let (table, name) = (&program.table, &program.table.states[state].name);
    let mut finding = Diagnostic::new(
        Code::UnreachableState,
        program.places.states[state],
        format!("no run enters `{name}`"),
        format!("add a transition `-> {name}`, or remove the state"),
    );
    let leads_in = |handler: &Handler| {
        !table.contains(state, handler.source) && handler.targets.iter().any(|&target| table.contains(state, target))
    };
    if let Some((way, _)) = table.handlers.entries().find(|(_, handler)| leads_in(handler)) {
        finding.related(program.places.handlers[way], "this leads there, but is never taken").help =
            "make that transition possible, or remove both".into();
    }
    finding
}

fn dead_handler(program: &Program, coverage: &Coverage, id: HandlerId) -> Diagnostic {
    let (table, handler) = (&program.table, &program.table.handlers[id]);
    let mut finding =
        Diagnostic::new(Code::DeadTransition, program.places.handlers[id], "no run takes this transition", "");
    let comes_first = |&other: &HandlerId| {
        let rival = &table.handlers[other];
        let is_ahead = if rival.source == handler.source {
            other < id
        } else {
            table.contains(handler.source, rival.source) && !rival.trigger.is_arm()
        };
        coverage.taken[other] && is_ahead && competes(&rival.trigger, &handler.trigger)
    };
    let rival = table
        .handlers_of(handler.source)
        .iter()
        .copied()
        .find(comes_first)
        .or_else(|| table.handlers.ids().find(comes_first));
    let is_internal = |events: &[EventId]| events.iter().all(|&event| table.events[event].internal);
    let (label, help) = match (most_entropy(program, handler), rival, &handler.trigger) {
        (Some(most), ..) => (format!("with these choices the entropy is at most {most:.3}"), "lower the limit"),
        (_, Some(rival), _) => {
            finding.related(program.places.handlers[rival], "this one comes first");
            let label = if handler.guard.is_some() {
                "its guard never holds when its turn comes"
            } else {
                "its turn never comes"
            };
            (label.into(), "put the stricter handler first, or remove this one")
        }
        (.., Trigger::On(events)) if is_internal(events) && handler.guard.is_none() => {
            ("the event is never raised while this state is active".into(), "raise it, or remove the handler")
        }
        _ if handler.guard.is_some() => {
            ("its guard never holds when its turn comes".into(), "correct the guard, or remove the handler")
        }
        _ => (
            "the state is always left before this can happen".into(),
            "remove the handler, or let the state stay active for longer",
        ),
    };
    finding.label(label).help = format!("{help}; if it is meant, put `allow dead-transition \"why\"` above it");
    finding
}

/// Whether a handler with the first trigger can take what one with the second waits for.
fn competes(first: &Trigger, second: &Trigger) -> bool {
    match (first, second) {
        (Trigger::On(ours), Trigger::On(theirs)) => ours.iter().any(|event| theirs.contains(event)),
        (Trigger::Choice(ours, _), Trigger::Choice(theirs, _)) => ours == theirs,
        (Trigger::Else | Trigger::Failed(_), other) => other.is_arm(),
        (Trigger::Always, Trigger::Always)
        | (Trigger::Text(_), Trigger::Text(_))
        | (Trigger::Value(..), Trigger::Value(..))
        | (Trigger::Ok(_), Trigger::Ok(_))
        | (Trigger::Entropy(_), Trigger::Entropy(_)) => true,
        _ => false,
    }
}
