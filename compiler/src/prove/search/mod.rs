//! A breadth-first search of every run, at one precision.

mod gauges;
mod graph;
mod precedents;
mod visited;

pub(super) use graph::{Edge, Graph, Token};
pub(super) use visited::{Node, Visited};

use super::Progress;
use super::flaw::Flaw;
use super::moves::{Ending, Move, Mover, Situation, list_moves};
use super::picture::{Labels, Picture, code_of, is_point, restore};
use super::precision::Precision;
use super::subject::Subject;
use super::witness::{Aim, Witness};
use afsmc_runtime::table::PropertyKind;
use afsmc_runtime::{Arena, HandlerId, Outcome, StateId};
use precedents::Precedents;
use std::cell::Cell;
use std::collections::BTreeMap;

/// The most memory for a search's states and edges. Growing their vectors may briefly take twice that.
const MAX_BYTES: usize = 512 << 20;
/// The work allowed for each state of the limit, in units of about one step on known values.
const WORK_PER_STATE: usize = 16;
const WITNESS_EFFORT: usize = 5_000_000;

pub(super) struct Search<'a> {
    pub(super) subject: &'a Subject,
    pub(super) precision: Precision,
    pub(super) visited: Visited,
    precedents: Option<Precedents<'a>>,
    /// Kept only where something will look at it.
    pub(super) graph: Option<Graph>,
    pub(super) coverage: Coverage,
    /// What the search has seen happen, whether or not a real run does it.
    pub(super) sightings: BTreeMap<Aim, Sighting>,
    /// For each node in the graph, its labels: whether a timer is due, and then each goal.
    labels: Vec<bool>,
    /// The nodes that are not finished, and where nothing can happen.
    pub(super) dead_ends: Vec<Node>,
    pub(super) work: usize,
    /// How much may still be spent on open values while looking for witnesses.
    pub(super) witness_effort_left: Cell<usize>,
    /// Some step had too many ways to follow.
    pub(super) is_cut: bool,
    /// Whether to look for real runs that show what it sees.
    wants_witnesses: bool,
    /// Whether to pause once it keeps seeing something that no real run shows, since it then settles nothing alone.
    pub(super) pauses_in_doubt: bool,
    is_in_doubt: bool,
    /// The next node to expand, its depth, and the first node that is deeper.
    next: usize,
    depth: usize,
    deeper: usize,
    /// Once a fault is confirmed, the search goes on only a little, to find others.
    most_work: usize,
}

/// What some step did.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct Coverage {
    pub(super) entered: Arena<StateId, bool>,
    /// Entered, and still active at the step's end.
    pub(super) rested: Arena<StateId, bool>,
    pub(super) taken: Arena<HandlerId, bool>,
}

#[derive(Clone, Debug, Default)]
pub(super) struct Sighting {
    pub(super) witness: Option<Witness>,
    /// No shorter run can show it.
    pub(super) is_shortest: bool,
    first_depth: usize,
    count: usize,
}

/// The buffers for expanding one node.
struct Workbench<'a> {
    from: Situation<'a>,
    labels: Labels,
    mover: Mover<'a>,
    picture: Picture,
    tree: Vec<Token>,
}

impl<'a> Search<'a> {
    pub(super) fn new(subject: &'a Subject, precision: Precision, wants_witnesses: bool) -> Self {
        let table = subject.table();
        let needs_graph =
            wants_witnesses && (subject.has_recoverable || !table.probes.is_empty() || subject.has_timers());
        let ((sightings, labels, dead_ends), layout) = (Default::default(), subject.layout(precision));
        let no_state = table.states.map(|_| false);
        let coverage = Coverage { entered: no_state.clone(), rested: no_state, taken: table.handlers.map(|_| false) };
        let graph = needs_graph.then(Graph::default);
        Self {
            subject,
            precision,
            visited: Visited::new(layout),
            precedents: layout.map(|layout| Precedents::new(subject, layout)),
            graph,
            coverage,
            sightings,
            labels,
            dead_ends,
            work: 0,
            witness_effort_left: Cell::new(WITNESS_EFFORT),
            is_cut: false,
            wants_witnesses,
            pauses_in_doubt: false,
            is_in_doubt: false,
            next: 0,
            depth: 0,
            deeper: 0,
            most_work: usize::MAX,
        }
    }

    /// Whether it has followed every run.
    pub(super) fn is_complete(&self) -> bool {
        self.work > 0 && self.next == self.visited.len() && !self.is_cut
    }

    pub(super) fn has_shown_a_fault(&self) -> bool {
        self.most_work < usize::MAX
    }

    pub(super) fn is_due(&self, node: Node) -> bool {
        self.labels[node as usize * (self.subject.goals.len() + 1)]
    }

    /// Whether the condition of one of [`Subject::goals`] holds at a node.
    pub(super) fn holds(&self, goal: usize, node: Node) -> bool {
        self.labels[node as usize * (self.subject.goals.len() + 1) + 1 + goal]
    }

    pub(super) fn situation_at(&self, node: Node) -> Situation<'a> {
        let mut situation = Situation::before_start(self.subject, self.precision);
        restore(self.subject, self.precision, self.visited.get(node), &mut situation, &mut Labels::default());
        situation
    }

    /// Searches on, until it is done or has so many states. It can be called again with a higher limit.
    pub(super) fn run(&mut self, most_states: usize, progress: &mut dyn FnMut(Progress)) {
        let (subject, precision) = (self.subject, self.precision);
        let (labels, picture, tree) = Default::default();
        let mut bench = Workbench {
            from: Situation::before_start(subject, precision),
            labels,
            mover: Mover::new(subject, precision),
            picture,
            tree,
        };
        let (most_work, mut moves, mut next_report) =
            (most_states.saturating_mul(WORK_PER_STATE).max(100_000), Vec::new(), 0);
        if self.work == 0 {
            self.follow(&mut bench, None, Move::Start, most_work);
            bench.tree.clear();
            self.deeper = self.visited.len();
        }
        while self.next < self.visited.len()
            && self.visited.len() <= most_states
            && self.work < most_work.min(self.most_work)
            && !(self.pauses_in_doubt && self.is_in_doubt)
        {
            if self.visited.size() + self.graph.as_ref().map_or(0, Graph::size) > MAX_BYTES {
                return;
            }
            if self.next == self.deeper {
                (self.depth, self.deeper) = (self.depth + 1, self.visited.len());
            }
            if self.work >= next_report {
                progress(Progress { states: self.visited.len(), depth: self.depth });
                next_report = self.work + 50_000;
            }
            self.expand(&mut bench, self.next as Node, &mut moves, most_work.saturating_mul(2));
            self.next += 1;
        }
    }

    fn expand(&mut self, bench: &mut Workbench<'a>, node: Node, moves: &mut Vec<Move>, most_work: usize) {
        let subject = self.subject;
        restore(subject, self.precision, self.visited.get(node), &mut bench.from, &mut bench.labels);
        // A state too large to restore has no moves here, though its runs do.
        self.is_cut |= bench.from.world.trail.is_cut;
        for (&property, _) in subject.goals.iter().zip(&bench.labels.goals).filter(|&(_, &holds)| holds) {
            if subject.table().properties[property].kind == PropertyKind::Reachable {
                self.sight(Aim::Holds(property), Some(node), None);
            }
        }
        list_moves(subject, self.precision, &bench.from.state, bench.labels.is_due, moves);
        let mut goes_on = bench.from.state.finished;
        let code = code_of(self.visited.get(node));
        for &made in moves.iter() {
            goes_on |= match (code, made) {
                (Some(code), Move::Event(event)) => {
                    self.follow_precedent(bench, node, code, event).unwrap_or_else(|| {
                        let goes_on = self.follow(bench, Some(node), made, most_work);
                        self.set_precedent(&bench.tree, code, event);
                        goes_on
                    })
                }
                _ => self.follow(bench, Some(node), made, most_work),
            };
            match &mut self.graph {
                Some(graph) => graph.add_tree(&mut bench.tree, subject.has_recoverable),
                None => bench.tree.clear(),
            }
        }
        if let Some(graph) = &mut self.graph {
            graph.end_node();
            self.labels.push(bench.labels.is_due);
            self.labels.extend(&bench.labels.goals);
        }
        if !goes_on && !bench.from.world.is_impossible {
            self.dead_ends.push(node);
        }
    }

    /// Follows every way of one move. Says whether any is handled or leads elsewhere.
    fn follow(&mut self, bench: &mut Workbench<'a>, node: Option<Node>, made: Move, most_work: usize) -> bool {
        let Workbench { from, mover, picture, tree, .. } = bench;
        let (subject, precision, here) = (self.subject, self.precision, node.unwrap_or_default());
        // A refused event tells something of an open state, which matters only where no state stands in for another.
        let keeps_refusals = !precision.merges_states() && node.is_some_and(|node| !is_point(self.visited.get(node)));
        // Waits that were kept apart would creep forwards a microsecond at a time.
        let merges = precision.merges_states() || made == Move::Wait;
        let (mut goes_on, mut flaws, mut sure_ways) = (false, Vec::new(), Vec::new());
        mover.each_way(from, made, |mover, ending| {
            let report = mover.stepper.report();
            let leaf = match &ending {
                _ if mover.after.world.is_impossible => Token::Impossible,
                Ending::Blocked => Token::Blocked,
                Ending::Stepped(outcome @ Outcome::Fault(_)) => {
                    flaws.extend(Flaw::of(outcome, report).filter(|flaw| !flaws.contains(flaw)));
                    goes_on = true;
                    Token::Blocked
                }
                _ => {
                    let is_handled = matches!(ending, Ending::Stepped(Outcome::Handled));
                    let has_moved = is_handled || keeps_refusals || !matches!(made, Move::Event(_));
                    if has_moved {
                        picture.capture(subject, precision, &mut mover.after, self.visited.has_wide());
                    }
                    if mover.after.world.is_impossible {
                        Token::Impossible
                    } else {
                        let to = if has_moved { self.visited.find_or_add(picture, merges, here, made) } else { here };
                        let (steady, falling) = if subject.has_recoverable {
                            gauges::compare_gauges(subject, &from.state, &mover.after)
                        } else {
                            (0, 0)
                        };
                        goes_on |= is_handled || made == Move::Timer || to != here;
                        Token::Edge(Edge {
                            by: made,
                            to,
                            is_refused: matches!(ending, Ending::Stepped(Outcome::Refused(_))),
                            is_deferred: matches!(ending, Ending::Stepped(Outcome::Deferred)),
                            steady,
                            falling,
                        })
                    }
                }
            };
            let (world, report) = (&mover.after.world, mover.stepper.report());
            if leaf != Token::Impossible && matches!(ending, Ending::Stepped(_)) {
                for &state in &report.entered {
                    self.coverage.entered[state] = true;
                    self.coverage.rested[state] |= mover.after.state.is_in(state);
                }
                report.transitions.iter().for_each(|taken| self.coverage.taken[taken.handler] = true);
            }
            if subject.has_recoverable
                && matches!((leaf, made), (Token::Edge(_), Move::Event(_)))
                && from.world.numbers.len() > 0
                && world.is_open_to_all(&from.world)
            {
                sure_ways.push(leaf);
            }
            tree.extend(world.trail.new_forks().map(Token::Fork).chain([leaf]));
            self.work += 1
                + report.transitions.len() / 2
                + (mover.after.state.active.len() + subject.vars.len()) / 8
                + world.effort();
            self.is_cut |= world.trail.is_cut || self.work > most_work;
            self.work <= most_work
        });
        // Each of these is as good as a move of its own.
        tree.append(&mut sure_ways);
        flaws.into_iter().for_each(|flaw| self.sight(Aim::Fault(flaw), node, Some(made)));
        goes_on
    }

    /// Takes note of something seen at a node or in a move from it, and looks for a real run that shows it.
    fn sight(&mut self, aim: Aim, node: Option<Node>, last: Option<Move>) {
        const EAGER_TRIES: usize = 8;
        let sighting = self.sightings.entry(aim).or_insert(Sighting { first_depth: self.depth, ..Sighting::default() });
        sighting.count += 1;
        self.is_in_doubt |= sighting.witness.is_none() && sighting.count > EAGER_TRIES;
        if sighting.witness.is_some()
            || !self.wants_witnesses
            || sighting.count > EAGER_TRIES && !sighting.count.is_power_of_two()
        {
            return;
        }
        let path = node.map(|node| self.visited.path_to(node)).unwrap_or_default();
        let witness = self.witness(&path, last, aim);
        if witness.is_some() && matches!(aim, Aim::Fault(_)) {
            self.most_work = self.most_work.min(2 * self.work + 200_000);
        }
        self.sightings.entry(aim).and_modify(|sighting| {
            (sighting.witness, sighting.is_shortest) = (witness, sighting.first_depth == self.depth)
        });
    }
}
