//! What a search shows beyond faults and properties: dead ends, loops and dropped inputs.
//!
//! Each is reported only with a real run that shows it.

use super::cycles::{MOST_LOOPS, cycles, heights};
use super::flaw::Flaw;
use super::moves::Move;
use super::search::{Graph, Node, Search};
use super::witness::{Aim, Witness, replay};
use afsmc_runtime::table::StateKind;
use afsmc_runtime::{EventId, HandlerId, MAX_TRANSITIONS, Outcome, Record, StateId};
use foldhash::HashMap;
use std::collections::{BTreeMap, BTreeSet};

/// How many real runs are sought for one hazard before it is taken for an artefact of widening.
const MOST_TRIES: usize = 4;
/// How often a real run must go round a loop of answers.
const ROUNDS: usize = 300;
/// A long loop is gone round less often, so that it takes about so many answers at most.
const MOST_ANSWERS: usize = 60_000;
/// How many nodes the answers to one question are followed through.
const MOST_FOLLOWED: usize = 64;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Hazard {
    /// The leaves that are not final.
    DeadEnd(Vec<StateId>),
    /// The handlers that go round.
    ProbeLoop(BTreeSet<HandlerId>),
    /// The state that waits for its answer, and the event.
    DroppedInput(StateId, EventId),
}

pub(super) type Hazards = BTreeMap<Hazard, Witness>;

impl Search<'_> {
    pub(super) fn find_hazards(&self, found: &mut Hazards) {
        let mut tries: BTreeMap<Hazard, usize> = BTreeMap::new();
        let mut confirm = |hazard: Hazard, witness: &dyn Fn() -> Option<Witness>| {
            let tries = tries.entry(hazard.clone()).or_default();
            *tries += 1;
            if *tries <= MOST_TRIES && !found.contains_key(&hazard) {
                found.extend(witness().map(|witness| (hazard, witness)));
            }
        };
        let (table, mut blamed) = (self.subject.table(), HashMap::default());
        for &node in &self.dead_ends {
            let state = self.situation_at(node).state;
            let is_final = |leaf: &StateId| table.states[*leaf].kind == StateKind::Final;
            let are_all_final = state.leaves(table).all(|leaf| is_final(&leaf));
            let leaves: Vec<StateId> = state.leaves(table).filter(|leaf| are_all_final || !is_final(leaf)).collect();
            // Regions multiply the ways to be stuck, so each leaf is named once.
            if let Some(&first) = leaves.first() {
                let leaves = blamed.entry(first).or_insert(leaves).clone();
                confirm(Hazard::DeadEnd(leaves), &|| {
                    self.witness(&self.visited.path_to(node), None, Aim::Arrives(node))
                });
            }
        }
        let Some(graph) = self.graph.as_ref().filter(|_| !table.probes.is_empty()) else { return };
        for node in 0..graph.len() as Node {
            for (asker, event) in self.dropped_inputs(graph, node) {
                confirm(Hazard::DroppedInput(asker, event), &|| {
                    self.witness(&self.visited.path_to(node), Some(Move::Event(event)), Aim::Refused(event))
                });
            }
        }
        for cycle in cycles(graph, |_, edge| matches!(edge.by, Move::Answer(_))) {
            let Some((handlers, witness)) = self.confirm_probe_loop(&cycle) else { continue };
            if !found.keys().any(|hazard| matches!(hazard, Hazard::ProbeLoop(others) if !others.is_disjoint(&handlers)))
            {
                found.insert(Hazard::ProbeLoop(handlers), witness);
            }
        }
    }

    /// Whether too many timers may fire without time passing, and a real run in which they do.
    pub(super) fn timeless_loop(&self) -> Option<Option<Witness>> {
        let heights = heights(self.graph.as_ref()?, |from, edge| edge.by == Move::Timer && self.is_due(from));
        let mut starts =
            (0..).zip(heights).filter(|&(_, height)| height >= MAX_TRANSITIONS).take(MOST_LOOPS).peekable();
        starts.peek()?;
        Some(starts.find_map(|(node, _)| self.witness(&self.visited.path_to(node), None, Aim::Fault(Flaw::Timeless))))
    }

    /// The events that a node refuses and that an answer would let in, each with the state that asks.
    ///
    /// An event that only some answers let in counts only if it was welcome before the question too.
    /// Otherwise it is a reply to what that answer leads to, and has simply come too early.
    fn dropped_inputs(&self, graph: &Graph, node: Node) -> Vec<(StateId, EventId)> {
        let welcome = |node| {
            graph.edges(node).filter_map(|edge| {
                if let (Move::Event(event), false) = (edge.by, edge.is_refused) { Some(event) } else { None }
            })
        };
        let answers = |node| {
            graph
                .edges(node)
                .filter_map(|edge| if let Move::Answer(asker) = edge.by { Some((asker, edge.to)) } else { None })
        };
        let mut dropped = Vec::new();
        for asker in answers(node).map(|(asker, _)| asker).collect::<BTreeSet<_>>() {
            let is_elsewhere = |other| other != asker && answers(node).any(|(open, _)| open == other);
            let followers = |from| answers(from).filter(|&(other, _)| !is_elsewhere(other)).map(|(_, to)| to);
            let (mut reached, mut next) = (vec![node], 0);
            while let Some(&from) = reached.get(next).filter(|_| next < MOST_FOLLOWED) {
                followers(from).for_each(|to| reached.extend((!reached.contains(&to)).then_some(to)));
                next += 1;
            }
            let welcomes = |node, event| welcome(node).any(|other| other == event);
            let later: BTreeSet<EventId> = reached
                .iter()
                .flat_map(|&later| welcome(later))
                .filter(|&event| event != EventId::ERROR && !welcomes(node, event))
                .collect();
            for event in later {
                let always = || reached.iter().all(|&end| followers(end).next().is_some() || welcomes(end, event));
                let before = || {
                    self.visited
                        .ancestry(node)
                        .take(MOST_FOLLOWED)
                        .find(|&earlier| !self.is_due(earlier) && followers(earlier).next().is_none())
                };
                if always() || before().is_some_and(|before| welcomes(before, event)) {
                    dropped.push((asker, event));
                }
            }
        }
        dropped
    }

    /// The handlers of a loop of answers, and a witness that goes round it twice, if a real run can keep going round.
    fn confirm_probe_loop(&self, cycle: &[(Move, Node)]) -> Option<(BTreeSet<HandlerId>, Witness)> {
        let path = [&self.visited.path_to(cycle.last()?.1), cycle, cycle].concat();
        self.drafts(&path, None).into_iter().find_map(|lines| {
            let round = lines.get(lines.len().checked_sub(cycle.len())?..)?;
            let (mut machine, mut handlers, mut keeps_going) =
                (replay(&self.subject.whole, &lines, |_, _| {}), BTreeSet::new(), true);
            for line in round.iter().cycle().take((ROUNDS * round.len()).min(MOST_ANSWERS + round.len())) {
                machine.feed(0, line, &mut |record: &Record<'_>| {
                    keeps_going &= *record.outcome == Outcome::Handled;
                    handlers.extend(record.transitions().iter().map(|taken| taken.handler));
                });
            }
            keeps_going.then_some((handlers, lines))
        })
    }
}
