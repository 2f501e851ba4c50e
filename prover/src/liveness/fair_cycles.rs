//! Judges `leadsto` without a bound: looks for a fair cycle on which the conclusion stays owed.
//!
//! A cycle is fair if time can pass on it, and no timer or question is left waiting all the way round.

use super::lasso;
use crate::constraints::Clock;
use crate::cycles::Adjacency;
use crate::exploration::Exploration;
use crate::route::Leg;
use crate::space::{Facts, Graph, Label, Node};
use crate::symbolic::Move;
use crate::verdict::Verdict;
use afsmc_runtime::{HandlerId, StateId, Table};
use foldhash::{HashMap, HashSet};

/// For how many fair components a real run is sought.
const MOST_TRIES: usize = 16;

/// What a run cannot leave waiting for ever.
#[derive(Clone, Copy, PartialEq)]
enum Obligation {
    Timer(HandlerId),
    Question(StateId),
}

/// The verdict, if this graph gives one. No run of it may end with the conclusion owed.
pub(crate) fn leads_to(exploration: &Exploration<'_>, graph: &Graph) -> Option<Verdict> {
    let mut has_fair_cycle = false;
    // A loop that needs no event from outside makes the plainer story.
    for takes_events in [false, true] {
        let is_usable = |made: Move| made != Move::Hidden && (takes_events || !matches!(made, Move::Event(_)));
        let owing = || exploration.nodes().filter(|&node| graph.facts(node).is_owed);
        let edges = owing().flat_map(|from| {
            exploration.edges(graph, from).map(move |(position, edge)| (from, Leg::along(position, edge)))
        });
        let edges: Vec<(Node, Leg)> =
            edges.filter(|(_, leg)| is_usable(leg.by) && graph.facts(leg.to).is_owed).collect();
        let (edges, components) = fair_components(exploration, graph, edges);
        let adjacency = Adjacency::new(components.len(), edges.iter().copied());
        let discharged = discharged(exploration.model().table(), graph, &edges, &components);
        let is_fair = |&node: &Node| {
            let facts = graph.facts(node);
            facts.is_at_rest()
                && obligations(facts).all(|obligation| {
                    discharged.get(&components[node as usize]).is_some_and(|all| all.contains(&obligation))
                })
        };
        let mut tried = HashSet::default();
        for start in owing().filter(is_fair).filter(|&node| tried.insert(components[node as usize])).take(MOST_TRIES) {
            has_fair_cycle = true;
            let cycle = fair_cycle(exploration.model().table(), graph, &adjacency, start);
            if let Some(counterexample) = cycle.and_then(|cycle| lasso::confirm(exploration, start, &cycle)) {
                return Some(Verdict::Refuted(Some(counterexample)));
            }
        }
    }
    (!has_fair_cycle).then_some(Verdict::Proved(None))
}

/// The edges that a run can take again and again while time passes, and each node's component among them.
fn fair_components(
    exploration: &Exploration<'_>,
    graph: &Graph,
    mut edges: Vec<(Node, Leg)>,
) -> (Vec<(Node, Leg)>, Vec<Node>) {
    loop {
        exploration.spend(edges.len());
        let components = Adjacency::new(exploration.space.store.len(), edges.iter().copied()).components();
        edges.retain(|(from, leg)| components[*from as usize] == components[leg.to as usize]);
        // For each component: the ranking functions that never rise in it, and the clocks that are set in it.
        let mut summaries: HashMap<Node, (u64, HashSet<Clock>)> = HashMap::default();
        for (from, leg) in &edges {
            let (steady, resets) =
                summaries.entry(components[*from as usize]).or_insert((u64::MAX, HashSet::default()));
            let label = label_of(graph, leg);
            *steady &= label.map_or(0, |label| label.steady);
            resets.extend(label.iter().flat_map(|label| &label.resets).map(|reset| reset.0));
        }
        let known = edges.len();
        edges.retain(|(from, leg)| {
            let ((steady, resets), Some(edge)) = (&summaries[&components[*from as usize]], leg.edge(graph)) else {
                return true;
            };
            let runs_out = graph.guard(&edge).iter().any(|&(clock, _, max)| max < i64::MAX && !resets.contains(&clock));
            graph.label(&edge).falling & steady == 0 && !runs_out
        });
        if edges.len() == known {
            return (edges, components);
        }
    }
}

fn label_of<'g>(graph: &'g Graph, leg: &Leg) -> Option<&'g Label> {
    Some(graph.label(&leg.edge(graph)?))
}

fn obligations(facts: &Facts) -> impl Iterator<Item = Obligation> + '_ {
    let timers = facts.timers.iter().chain(&facts.due).map(|&timer| Obligation::Timer(timer));
    timers.chain(facts.askers.iter().map(|&asker| Obligation::Question(asker)))
}

/// Whether a leg ends what was waiting before it, though it may begin the like again.
fn discharges(table: &Table, graph: &Graph, leg: &Leg, obligation: Obligation) -> bool {
    let (owner, is_its_own) = match obligation {
        Obligation::Timer(timer) => {
            (table.handlers[timer].source, label_of(graph, leg).is_some_and(|label| label.trace.fired == Some(timer)))
        }
        Obligation::Question(asker) => (asker, leg.by == Move::Answer(asker)),
    };
    let is_entered =
        label_of(graph, leg).is_some_and(|label| label.trace.entered.iter().any(|&(state, _)| state == owner));
    is_its_own || is_entered || obligations(graph.facts(leg.to)).all(|other| other != obligation)
}

/// For each component, the obligations that some edge in it discharges.
fn discharged(
    table: &Table,
    graph: &Graph,
    edges: &[(Node, Leg)],
    components: &[Node],
) -> HashMap<Node, Vec<Obligation>> {
    let mut all: HashMap<Node, Vec<Obligation>> = HashMap::default();
    for (from, leg) in edges {
        let known = all.entry(components[*from as usize]).or_default();
        for obligation in obligations(graph.facts(*from)) {
            if !known.contains(&obligation) && discharges(table, graph, leg, obligation) {
                known.push(obligation);
            }
        }
    }
    all
}

/// A short cycle through a node that discharges all that waits there. It is empty if nothing does.
fn fair_cycle(table: &Table, graph: &Graph, edges: &Adjacency<Leg>, start: Node) -> Option<Vec<Leg>> {
    let mut cycle: Vec<Leg> = Vec::new();
    let end = |cycle: &[Leg]| cycle.last().map_or(start, |leg| leg.to);
    for obligation in obligations(graph.facts(start)) {
        if !cycle.iter().any(|leg| discharges(table, graph, leg, obligation)) {
            cycle.extend(edges.route(end(&cycle), |_, leg| discharges(table, graph, leg, obligation))?);
        }
    }
    if end(&cycle) != start {
        cycle.extend(edges.route(end(&cycle), |_, leg| leg.to == start)?);
    }
    Some(cycle)
}
