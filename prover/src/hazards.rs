//! What a search shows beyond faults and properties: dead ends, loops and dropped inputs.
//!
//! Each is reported only with a real run that shows it.

use crate::constraints::Merging;
use crate::cycles::{Adjacency, ENDLESS};
use crate::executor::{Ending, Executor, list_moves};
use crate::exploration::Exploration;
use crate::precision::Abstraction;
use crate::route::Leg;
use crate::space::{Edge, Graph, Node};
use crate::symbolic::Move;
use crate::target::{StepFault, Target};
use crate::witness::{self, Finish, Witness, concretise, feed, replay_from_start};
use afsmc_runtime::table::StateKind;
use afsmc_runtime::{Cause, EventId, HandlerId, Outcome, StateId, Turn};
use foldhash::HashMap;
use std::collections::{BTreeMap, BTreeSet};

/// How many real runs are sought for one hazard before it is taken for an artefact of widening.
const MOST_TRIES: usize = 4;
/// How many loops are looked at.
const MOST_LOOPS: usize = 32;
/// How often a real run must go round a loop of answers.
const ROUNDS: usize = 300;
/// A long loop is gone round less often, so that it takes about so many answers at most.
const MOST_ANSWERS: usize = 60_000;
/// How many nodes the answers to one question are followed through.
const MOST_FOLLOWED: usize = 64;

/// Something that is no fault, but is seldom meant.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Hazard {
    /// A run can get stuck, in these leaves that are not final.
    DeadEnd(Vec<StateId>),
    /// Answers alone can keep these handlers going round.
    ProbeLoop(BTreeSet<HandlerId>),
    /// The event is refused only because this state waits for its answer.
    DroppedInput(StateId, EventId),
}

/// Gathers hazards, with a few tries at a witness for each.
pub(crate) struct Hazards<'h> {
    found: &'h mut BTreeMap<Hazard, Witness>,
    tries: BTreeMap<Hazard, usize>,
}

impl<'h> Hazards<'h> {
    pub(crate) fn new(found: &'h mut BTreeMap<Hazard, Witness>) -> Self {
        Self { found, tries: BTreeMap::new() }
    }

    fn confirm(&mut self, hazard: Hazard, witness: impl FnOnce() -> Option<Witness>) {
        let tries = self.tries.entry(hazard.clone()).or_default();
        *tries += 1;
        if *tries <= MOST_TRIES && !self.found.contains_key(&hazard) {
            self.found.extend(witness().map(|witness| (hazard, witness)));
        }
    }

    /// The slice must have every handler.
    pub(crate) fn find_dead_ends(&mut self, exploration: &Exploration<'_>) {
        let (table, mut blamed) = (exploration.model().table(), HashMap::default());
        for &node in exploration.space.dead_ends.iter().filter(|&&node| exploration.has_reached(node)) {
            let state = exploration.space.symbolic_state(node).state;
            let is_final = |leaf: &StateId| table.states[*leaf].kind == StateKind::Final;
            let are_all_final = state.leaves(table).all(|leaf| is_final(&leaf));
            let leaves: Vec<StateId> = state.leaves(table).filter(|leaf| are_all_final || !is_final(leaf)).collect();
            // Regions multiply the ways to be stuck, so each leaf is named once.
            if let Some(&first) = leaves.first() {
                let leaves = blamed.entry(first).or_insert(leaves).clone();
                self.confirm(Hazard::DeadEnd(leaves), || stuck_at(exploration, node));
            }
        }
    }

    /// Those that have to do with a model's answers.
    pub(crate) fn find_in_questions(&mut self, exploration: &Exploration<'_>) {
        let Some(graph) = exploration.space.graph.as_ref().filter(|_| exploration.model().asks()) else { return };
        for node in exploration.nodes().filter(|&node| !graph.facts(node).askers.is_empty()) {
            for (asker, event) in dropped_inputs(exploration, graph, node) {
                let refusal = graph
                    .edges(node)
                    .find(|(_, edge)| edge.by == Move::Event(event))
                    .map_or(Leg::UNKNOWN, |(position, _)| position);
                let route = || witness::route_through(exploration, node, Move::Event(event), refusal);
                self.confirm(Hazard::DroppedInput(asker, event), || {
                    witness::refusing(exploration, route(), event, asker)
                });
            }
        }
        let needs_no_wait = |from, edge: &Edge| matches!(edge.by, Move::Answer(_)) || is_instant(graph, from, edge);
        for cycle in short_cycles(&chosen(exploration, graph, needs_no_wait)) {
            let Some((handlers, witness)) = confirm_probe_loop(exploration, &cycle) else { continue };
            if !self
                .found
                .keys()
                .any(|hazard| matches!(hazard, Hazard::ProbeLoop(others) if !others.is_disjoint(&handlers)))
            {
                self.found.insert(Hazard::ProbeLoop(handlers), witness);
            }
        }
    }
}

/// Some of the edges that runs can take.
pub(crate) fn chosen(
    exploration: &Exploration<'_>,
    graph: &Graph,
    is_chosen: impl Fn(Node, &Edge) -> bool,
) -> Adjacency<Leg> {
    exploration.spend(graph.token_count() / 8);
    let all = exploration
        .nodes()
        .flat_map(|from| exploration.edges(graph, from).map(move |(position, edge)| (from, position, edge)));
    let legs = all
        .filter(|(from, _, edge)| is_chosen(*from, edge))
        .map(|(from, position, edge)| (from, Leg::along(position, edge)));
    Adjacency::new(exploration.space.store.len(), legs)
}

/// Whether an edge is that of a timer which is due already.
fn is_instant(graph: &Graph, from: Node, edge: &Edge) -> bool {
    match edge.by {
        Move::Timer => graph.facts(from).turn == Turn::Timer,
        Move::Fire(timer) => graph.facts(from).due.contains(&timer),
        _ => false,
    }
}

/// Whether too many timers may fire without time passing, and a real run in which they do.
pub(crate) fn timeless_loop(exploration: &Exploration<'_>) -> Option<Option<Witness>> {
    let (model, graph) = (exploration.model(), exploration.space.graph.as_ref()?);
    crate::problem::has_instant_timers(model.table()).then_some(())?;
    let heights = chosen(exploration, graph, |from, edge| is_instant(graph, from, edge)).heights();
    let mut starts = exploration
        .nodes()
        .filter(|&node| heights[node as usize] >= model.most_transitions)
        .take(MOST_LOOPS)
        .peekable();
    starts.peek()?;
    Some(
        starts.find_map(|node| {
            witness::hitting(exploration, exploration.route_to(node), Target::Fault(StepFault::Timeless))
        }),
    )
}

/// A real run to a node where nothing can be handled. Where times are clocks, that may be only once it has waited.
fn stuck_at(exploration: &Exploration<'_>, node: Node) -> Option<Witness> {
    let (model, mut lines) = (exploration.model(), witness::arriving(exploration, node)?);
    if !exploration.space.abstraction.has_clocks() {
        return Some(lines);
    }
    let is_stuck = |lines: &Witness| {
        let real = witness::symbolic_of(
            model,
            Abstraction::PLAIN,
            &replay_from_start(&model.problem, &model.slice.table, lines, |_, _| {}),
        );
        let (mut executor, mut moves) = (Executor::new(model, Abstraction::PLAIN), Vec::new());
        list_moves(model, Abstraction::PLAIN, &real, false, &mut moves);
        moves.into_iter().all(|made| {
            let mut is_handled = false;
            executor.each_path(&real, made, Merging::Off, |executor| {
                is_handled = executor.trace.ending == Ending::Handled && !executor.after.constraints.is_impossible;
                !is_handled
            });
            !is_handled
        })
    };
    let longest = i64::try_from(model.packs.all[model.packs.time].durations.largest()).ok()?;
    lines.extend(
        model.packs.reads_now.then(|| witness::wait_line(model.table(), (longest / 1_000_000 + 1) * 1_000_000)),
    );
    is_stuck(&lines).then_some(lines)
}

/// The events that a node refuses and that an answer would let in, each with the state that asks.
///
/// An event that only some answers let in counts only if it was welcome before the question too.
/// Otherwise it is a reply to what that answer leads to, and has simply come too early.
fn dropped_inputs(exploration: &Exploration<'_>, graph: &Graph, node: Node) -> Vec<(StateId, EventId)> {
    // Until a search is done, it may simply not have come to an edge yet.
    let can_take = |&(position, _): &(u32, Edge)| !exploration.is_done() || exploration.can_take(position);
    let edges = |node| {
        let all = graph.is_expanded(node).then(|| graph.edges(node));
        all.into_iter().flatten().filter(can_take).map(|(_, edge)| edge)
    };
    let welcome = |node| {
        edges(node).filter_map(|edge| match edge.by {
            Move::Event(event) | Move::Release(event) if graph.label(&edge).trace.ending != Ending::Refused => {
                Some(event)
            }
            _ => None,
        })
    };
    let answers = |node| {
        edges(node).filter_map(|edge| if let Move::Answer(asker) = edge.by { Some((asker, edge.to)) } else { None })
    };
    let mut dropped = Vec::new();
    for asker in answers(node).map(|(asker, _)| asker).collect::<BTreeSet<_>>() {
        let is_elsewhere = |other| other != asker && graph.facts(node).askers.contains(&other);
        let followers = |from| answers(from).filter(|&(other, _)| !is_elsewhere(other)).map(|(_, to)| to);
        let (mut reached, mut next) = (vec![node], 0);
        while let Some(&from) = reached.get(next).filter(|_| next < MOST_FOLLOWED) {
            followers(from).for_each(|to| reached.extend((!reached.contains(&to)).then_some(to)));
            next += 1;
        }
        let welcomes = |node, event| welcome(node).any(|other| other == event);
        let mut later: BTreeSet<EventId> = reached.iter().flat_map(|&later| welcome(later)).collect();
        later.retain(|&event| event != EventId::ERROR && !welcomes(node, event));
        for event in later {
            let always = || reached.iter().all(|&end| followers(end).next().is_some() || welcomes(end, event));
            let before = || {
                let earlier = exploration.route_to(node).into_iter().rev().take(MOST_FOLLOWED).map(|leg| leg.to);
                earlier
                    .into_iter()
                    .find(|&earlier| graph.facts(earlier).is_at_rest() && followers(earlier).next().is_none())
            };
            if always() || before().is_some_and(|before| welcomes(before, event)) {
                dropped.push((asker, event));
            }
        }
    }
    dropped
}

/// Some short cycles, the nearest to the start first, and only a few with the same moves.
fn short_cycles(edges: &Adjacency<Leg>) -> Vec<Vec<Leg>> {
    let (heights, components) = (edges.heights(), edges.components());
    let (mut found, mut kinds, mut is_tried) = (Vec::new(), BTreeMap::new(), vec![false; heights.len()]);
    for start in (0..heights.len() as Node).filter(|&node| heights[node as usize] == ENDLESS) {
        let is_on_cycle = edges.of(start).iter().any(|leg| components[leg.to as usize] == components[start as usize]);
        let Some(cycle) =
            (is_on_cycle && !is_tried[start as usize]).then(|| edges.route(start, |_, leg| leg.to == start)).flatten()
        else {
            continue;
        };
        cycle.iter().for_each(|leg| is_tried[leg.to as usize] = true);
        let alike: &mut usize = kinds.entry(cycle.iter().map(|leg| leg.by).collect::<BTreeSet<_>>()).or_default();
        *alike += 1;
        found.extend((*alike <= MOST_TRIES).then_some(cycle));
        if found.len() == MOST_LOOPS || kinds.values().sum::<usize>() == MOST_LOOPS * MOST_LOOPS {
            break;
        }
    }
    found
}

/// The handlers of a loop of answers, and a witness that goes round it twice, if a real run can keep going round.
fn confirm_probe_loop(exploration: &Exploration<'_>, cycle: &[Leg]) -> Option<(BTreeSet<HandlerId>, Witness)> {
    let (problem, stem) = (&exploration.model().problem, exploration.route_to(cycle.last()?.to));
    concretise(exploration, [&stem, cycle, cycle].concat(), Finish::Arrives, &[stem.len() + cycle.len()])
        .into_iter()
        .find_map(|parts| {
            let (lines, round) = (parts.concat(), parts.last().filter(|round| !round.is_empty())?);
            let (mut handlers, mut keeps_going) = (BTreeSet::new(), true);
            let again: Witness =
                round.iter().cycle().take((ROUNDS * round.len()).min(MOST_ANSWERS + round.len())).cloned().collect();
            let mut machine = replay_from_start(problem, &problem.whole, &lines, |_, _| {});
            feed(&mut machine, &again, |_, record| {
                let is_timer = matches!(record.cause, Cause::Timer(_)) && !record.outcome.is_failure();
                keeps_going &= is_timer || *record.outcome == Outcome::Handled;
                handlers.extend(record.transitions().iter().map(|taken| taken.handler));
            });
            (keeps_going && !machine.is_over()).then_some((handlers, lines))
        })
}
