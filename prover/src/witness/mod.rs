//! Turns a route into input lines, and runs them on the whole machine to see whether they show what the search saw.

mod concretise;
mod replay;
mod script;
mod simplify;

pub(crate) use concretise::{Finish, concretise};
pub use replay::replay;
pub(crate) use replay::{Observer, feed, feed_within, replay_from_start};

use crate::abstraction::AbstractState;
use crate::exploration::Exploration;
use crate::model::Model;
use crate::route::Leg;
use crate::space::Node;
use crate::symbolic::{Move, SymbolicState};
use crate::target::{StepFault, Target};
use afsmc_runtime::json::Line;
use afsmc_runtime::{Cause, EventId, ExprId, Machine, Outcome, Record, Seam, StateId, Table};
use simplify::simplify;
use std::sync::Arc;

/// Lines of JSON for `run --model none`. Equal lines share their text.
pub type Witness = Vec<Arc<str>>;

/// A real run along the route that hits the target.
pub(crate) fn hitting(exploration: &Exploration<'_>, route: Vec<Leg>, target: Target) -> Option<Witness> {
    let model = exploration.model();
    let finish = if target == Target::Fault(StepFault::Timeless) { Finish::Arrives } else { Finish::Hits(target) };
    let mut witness = first_that_shows(exploration, route, finish, |lines| lines_to_hit(model, target, lines))?;
    // A run that has ended takes no more input, but the witness of a deadline says how long it would be waited for.
    if let Some((bound, _)) = model
        .monitor
        .filter(|_| model.monitored.map(Target::Property) == Some(target))
        .and_then(|monitor| monitor.within)
        && replay_from_start(&model.problem, &model.problem.instrumented.table, &witness, |_, _| {}).is_over()
    {
        witness.push(wait_line(model.table(), bound.saturating_add(1_000_000)));
    }
    Some(witness)
}

/// A real run to a state that a node stands for, which must not be one between two steps of the same instant.
pub(crate) fn arriving(exploration: &Exploration<'_>, node: Node) -> Option<Witness> {
    first_that_shows(exploration, exploration.route_to(node), Finish::Arrives, |lines| {
        // The last lines may have told only the search something.
        (0..=lines.len()).rev().take(4).take_while(|&count| ends_at(exploration, node, &lines[..count])).last()
    })
}

/// A real run to a node from which timers go on firing without time passing, so that it ends there with the goal not met.
pub(crate) fn ending(exploration: &Exploration<'_>, node: Node, goal: ExprId) -> Option<Witness> {
    let problem = &exploration.model().problem;
    first_that_shows(exploration, exploration.route_to(node), Finish::Arrives, |lines| {
        let machine = replay_from_start(problem, &problem.instrumented.table, lines, |_, _| {});
        (machine.is_over() && machine.table().evaluate(machine.state(), goal, Seam::default()) != Ok(true.into()))
            .then_some(lines.len())
    })
}

/// A real run along the route, whose last line is this event, and is refused while `asker` waits for its answer.
pub(crate) fn refusing(
    exploration: &Exploration<'_>,
    route: Vec<Leg>,
    event: EventId,
    asker: StateId,
) -> Option<Witness> {
    let problem = &exploration.model().problem;
    first_that_shows(exploration, route, Finish::IsRefused, |lines| {
        let mut is_refused = false;
        let machine = replay_from_start(problem, &problem.whole, lines, |fed, record| {
            is_refused |= fed == lines.len()
                && matches!((record.cause, record.outcome), (Cause::Event(came, _), Outcome::Refused(_)) if came == event);
        });
        let is_waiting = machine.state().requests.iter().any(|request| request.state == asker);
        (is_refused && is_waiting).then_some(lines.len())
    })
}

pub(crate) fn wait_line(table: &Table, micros: i64) -> Arc<str> {
    Line::Wait(micros).to_json(table).into()
}

/// `shows` says how many of the lines it takes, if they show what is wanted.
fn first_that_shows(
    exploration: &Exploration<'_>,
    route: Vec<Leg>,
    finish: Finish,
    shows: impl Fn(&[Arc<str>]) -> Option<usize>,
) -> Option<Witness> {
    let mut witness = concretise(exploration, route, finish, &[]).into_iter().flatten().find_map(|mut lines| {
        lines.truncate(shows(&lines)?);
        Some(lines)
    })?;
    let (problem, length, mut records) = (&exploration.model().problem, witness.len(), 0);
    if length < simplify::MOST_RECORDS {
        replay_from_start(problem, &problem.instrumented.table, &witness, |_, _| records += 1);
    }
    simplify(&problem.whole, &mut witness, records.max(length), |lines| shows(lines) == Some(length));
    Some(witness)
}

fn lines_to_hit(model: &Model, target: Target, lines: &[Arc<str>]) -> Option<usize> {
    let (problem, table) = (&*model.problem, &model.problem.instrumented.table);
    let watch = model.watches.iter().find(|watch| watch.target == target && watch.after_steps);
    let mut observer = model
        .monitor
        .filter(|_| model.monitored.map(Target::Property) == Some(target))
        .map(|monitor| Observer::new(problem, monitor));
    let stored = problem.resumed_on(table).zip(watch.filter(|watch| !watch.is_momentary));
    let holds = |state, condition| table.evaluate(state, condition, Seam::default()).map(|truth| truth == true.into());
    let mut shown_at =
        stored.as_ref().filter(|(run, watch)| watch.is_hit(holds(&run.state, watch.condition))).map(|_| 0);
    let mut last_fed = 0;
    let machine = replay_from_start(problem, table, lines, |fed, record| {
        observer.iter_mut().for_each(|observer| observer.see(record));
        let is_hit = || match (target, watch) {
            (Target::Fault(fault), _) => {
                StepFault::of(record.outcome, record.report).is_some_and(|seen| seen.is_like(fault))
            }
            (_, Some(watch)) => {
                (record.is_step() || watch.after_waits && matches!(record.cause, Cause::Wait(_)))
                    && watch.is_hit(record.holds(watch.condition))
            }
            _ => observer.as_ref().is_some_and(|observer| observer.is_overdue),
        };
        (shown_at, last_fed) = (shown_at.or_else(|| is_hit().then_some(fed)), fed);
    });
    shown_at.or(observer.is_some_and(|observer| machine.is_over() && observer.owed_since.is_some()).then_some(last_fed))
}

/// Whether a run of the machine as it is, with its invariants, has this fault.
pub(crate) fn shows_fault(model: &Model, fault: StepFault, lines: &[Arc<str>]) -> bool {
    let mut is_shown = false;
    replay_from_start(&model.problem, &model.problem.whole, lines, |_, record: &Record<'_>| {
        is_shown |= StepFault::of(record.outcome, record.report).is_some_and(|seen| seen.is_like(fault));
    });
    is_shown
}

/// A real run of the slice as a symbolic state, with any backlog.
pub(crate) fn symbolic_of<'a>(
    model: &'a Model,
    abstraction: crate::precision::Abstraction,
    machine: &Machine,
) -> SymbolicState<'a> {
    let mut real = SymbolicState { state: machine.state().clone(), ..SymbolicState::before_start(model, abstraction) };
    if machine.is_halted() {
        real.state.finished = true;
        real.state.timers.clear();
        real.state.requests.clear();
    }
    real
}

fn ends_at(exploration: &Exploration<'_>, node: Node, lines: &[Arc<str>]) -> bool {
    let (model, space) = (exploration.model(), &exploration.space);
    let [sliced, whole] = [&model.slice.table, &model.problem.instrumented.table]
        .map(|table| replay_from_start(&model.problem, table, lines, |_, _| {}));
    let cone = &model.slice.cone;
    let kept = |machine: &Machine| {
        let active: Vec<_> = machine.state().active.iter().copied().filter(|&state| cone.states[state]).collect();
        (active, machine.is_over(), model.vars.iter().map(|&var| machine.state().vars[var].clone()).collect::<Vec<_>>())
    };
    let (mut real, mut encoded) = (symbolic_of(model, space.abstraction, &sliced), AbstractState::default());
    real.backlog = space.symbolic_state(node).backlog;
    let waiting = sliced.deferred().into_iter().map(|(_, event)| event);
    let has_its_backlog = real.backlog.is_open || sliced.is_over() || waiting.eq(real.backlog.known.iter().copied());
    encoded.encode(model, space.abstraction, &mut real, true);
    kept(&sliced) == kept(&whole) && has_its_backlog && encoded.is_covered_by(space.store.get(node))
}

/// The route to a node, and one more move from it.
pub(crate) fn route_through(exploration: &Exploration<'_>, node: Node, made: Move, position: u32) -> Vec<Leg> {
    let mut route = exploration.route_to(node);
    route.push(Leg { by: made, to: node, position });
    route
}
