//! The abstract states of a model, which are expanded on demand. Where times are clocks, they are a timed automaton's locations.

mod graph;
mod interner;
mod packed;
mod ranking;
mod store;

pub(crate) use graph::{Edge, Facts, Graph, Label, Token};
pub(crate) use interner::Interner;
pub(crate) use store::{BEFORE_START, Node, Store};

use crate::abstraction::{AbstractState, Labels, code_of, decode, is_point};
use crate::constraints::{Clock, Merging};
use crate::coverage::Coverage;
use crate::executor::{Ending, Executor, list_moves, may_be_released};
use crate::model::Model;
use crate::precision::{Abstraction, Precision};
use crate::problem::has_instant_timers;
use crate::symbolic::{Move, SymbolicState};
use crate::target::Target;
use afsmc_runtime::Turn;
use packed::Packed;

/// A move with more paths than this is followed again with path merging.
const MOST_UNMERGED: usize = 2_048;
/// The most work for one move of one state.
const MOST_WORK_A_MOVE: usize = 5_000_000;

pub(crate) struct StateSpace<'a> {
    pub(crate) model: &'a Model,
    pub(crate) abstraction: Abstraction,
    pub(crate) store: Store,
    /// Kept only where something will look at it.
    pub(crate) graph: Option<Graph>,
    pub(crate) coverage: Coverage,
    /// The targets that expanding has hit and nobody has taken yet, each with its node and its move.
    pub(crate) hits: Vec<(Target, Node, Move)>,
    /// The nodes that are not finished, and where nothing may be able to happen.
    pub(crate) dead_ends: Vec<Node>,
    /// In units of about one step on known values.
    pub(crate) work: usize,
    /// Some step had too many paths to follow, or some state too many numbers.
    pub(crate) is_cut: bool,
    pub(crate) executor: Executor<'a>,
    packed: Option<Packed<'a>>,
    /// The moves that have turned out to need path merging.
    merged: Vec<Move>,
    from: SymbolicState<'a>,
    labels: Labels,
    encoded: AbstractState,
    moves: Vec<Move>,
    tree: Vec<Token>,
    label: Label,
    facts: Facts,
}

impl<'a> StateSpace<'a> {
    pub(crate) fn new(model: &'a Model, abstraction: Abstraction) -> Self {
        let (table, layout) = (model.table(), model.layout(abstraction));
        let has_graph = abstraction.has_clocks() || model.needs_rankings() || model.asks() || has_instant_timers(table);
        let (hits, dead_ends, merged, labels, encoded, moves, tree, label, facts) = Default::default();
        Self {
            model,
            abstraction,
            store: Store::new(layout),
            graph: has_graph.then(Graph::default),
            coverage: Coverage::uniform(&model.problem.whole, false),
            packed: layout.map(|layout| Packed::new(model, layout, has_graph)),
            executor: Executor::new(model, abstraction),
            from: SymbolicState::before_start(model, abstraction),
            work: 0,
            is_cut: false,
            hits,
            dead_ends,
            merged,
            labels,
            encoded,
            moves,
            tree,
            label,
            facts,
        }
    }

    /// About how much memory it takes.
    pub(crate) fn size(&self) -> usize {
        self.store.size() + self.graph.as_ref().map_or(0, Graph::size) + self.packed.as_ref().map_or(0, Packed::size)
    }

    pub(crate) fn symbolic_state(&self, node: Node) -> SymbolicState<'a> {
        let mut symbolic = SymbolicState::before_start(self.model, self.abstraction);
        if node != BEFORE_START {
            decode(self.model, self.abstraction, self.store.get(node), &mut symbolic, &mut Labels::default());
        }
        symbolic
    }

    /// Finds where every move of a node leads.
    pub(crate) fn expand(&mut self, node: Node) {
        let (model, mut moves) = (self.model, std::mem::take(&mut self.moves));
        let turn = if node == BEFORE_START {
            moves = vec![Move::Start];
            Turn::Timer
        } else {
            decode(model, self.abstraction, self.store.get(node), &mut self.from, &mut self.labels);
            // A state too large to decode has no moves here, though its runs do.
            self.is_cut |= self.from.constraints.decisions.is_cut;
            self.work += self.from.constraints.numbers.len().pow(2) / 4;
            list_moves(model, self.abstraction, &self.from, self.labels.is_due, &mut moves)
        };
        let (first, code) = (self.graph.as_ref().map_or(0, Graph::token_count), code_of(self.store.get(node)));
        let mut goes_on = turn != Turn::Outside;
        for &made in &moves {
            goes_on |= match (code, made) {
                (Some(code), Move::Event(event)) => self.follow_packed(node, code, event).unwrap_or_else(|| {
                    let known_hits = self.hits.len();
                    let (goes_on, is_plain) = self.follow(node, made);
                    if is_plain && self.hits.len() == known_hits {
                        self.cache_step(code, event, goes_on);
                    }
                    goes_on
                }),
                _ => self.follow(node, made).0,
            };
            match &mut self.graph {
                Some(graph) => graph.add_tree(
                    &mut self.tree,
                    !model.goals.is_empty()
                        && matches!(made, Move::Event(_) | Move::Answer(_) | Move::Wait | Move::LongWait),
                ),
                None => self.tree.clear(),
            }
        }
        self.moves = moves;
        if self.graph.is_some() {
            self.read_facts(turn);
            self.graph.iter_mut().for_each(|graph| graph.end_node(node, first, &self.facts));
        }
        if !goes_on && !self.is_cut && !self.from.constraints.is_impossible {
            self.dead_ends.push(node);
        }
    }

    fn read_facts(&mut self, turn: Turn) {
        let (model, SymbolicState { state, backlog, constraints }, facts) = (self.model, &self.from, &mut self.facts);
        (facts.turn, facts.is_owed, facts.is_backlog_open) = (turn, model.is_owed(state), backlog.is_open);
        facts.goals.clone_from(&self.labels.goals);
        facts.askers.clear();
        facts.askers.extend(state.requests.iter().map(|request| request.state));
        facts.timers.clear();
        facts.due.clear();
        for timer in &state.timers {
            let is_due = self.abstraction.has_clocks()
                && constraints.reset_of(Clock::Timer(timer.handler), &timer.deadline, &state.now).is_some();
            if is_due { &mut facts.due } else { &mut facts.timers }.push(timer.handler);
        }
        facts.clocks.clear();
        if self.abstraction.has_clocks() && !state.active.is_empty() {
            facts.clocks.extend(live_clocks(model, self.abstraction, state));
        }
    }

    /// Follows every path of one move. Says whether the run is sure not to be stuck for want of it, and whether no step failed.
    fn follow(&mut self, node: Node, made: Move) -> (bool, bool) {
        if !self.merged.contains(&made) {
            if let Some(result) = self.follow_paths(node, made, Merging::Off) {
                return result;
            }
            self.merged.push(made);
            self.tree.clear();
        }
        let tracks_control = std::mem::take(&mut self.executor.after.constraints.tuning.tracks_control);
        let result = self.follow_paths(node, made, Merging::Covering);
        self.executor.after.constraints.tuning.tracks_control = tracks_control;
        // A path that was merged has no tree of its own, so none of the forks can count as the input's choice.
        for token in &mut self.tree {
            if let Token::Fork(fork) = token {
                *fork = Default::default();
            }
        }
        result.unwrap_or((true, false))
    }

    /// The same, unless there are so many paths that merging them is worth a try.
    fn follow_paths(&mut self, node: Node, made: Move, merging: Merging) -> Option<(bool, bool)> {
        let Self { model, store, graph, coverage, hits, work, is_cut, executor, from, encoded, tree, label, .. } = self;
        let (model, abstraction, precision) = (*model, self.abstraction, self.abstraction.precision);
        // A refused event tells something of an open state, which matters only where no state stands in for another.
        let keeps_refusals = !precision.merges_states() && !is_point(store.get(node));
        // Waits that were kept apart would creep forwards a microsecond at a time.
        let merges = precision.merges_states() || matches!(made, Move::Wait | Move::Hidden);
        let most_paths =
            if merging == Merging::Off && precision <= Precision::Listed { MOST_UNMERGED } else { usize::MAX };
        let (mut goes_on, mut is_plain, mut sure_paths, mut paths, most_work) =
            (false, true, Vec::new(), 0, *work + MOST_WORK_A_MOVE);
        let first_hit = hits.len();
        let is_complete = executor.each_path(from, made, merging, |executor| {
            let (after, ending) = (&mut executor.after, executor.trace.ending);
            let is_idle = matches!(ending, Ending::Refused | Ending::Deferred | Ending::Waited)
                && (matches!(made, Move::Event(_))
                    || abstraction.has_clocks() && matches!(made, Move::Wait | Move::Hidden))
                && !keeps_refusals
                && after.backlog == from.backlog
                && model.is_owed(&after.state) == model.is_owed(&from.state);
            // A start that fails leads nowhere. Zones see only what is on an edge, so it gets one back to where it began.
            let is_failed_start = made == Move::Start
                && ending == Ending::Blocked
                && abstraction.has_clocks()
                && !executor.trace.hits.is_empty();
            let is_idle = is_idle || is_failed_start;
            if !is_idle && ending != Ending::Blocked && !after.constraints.is_impossible {
                encoded.encode(model, abstraction, after, store.has_wide());
            }
            let leaf = if after.constraints.is_impossible {
                Token::Impossible
            } else {
                coverage.add(&executor.trace);
                for &target in &executor.trace.hits {
                    if !hits[first_hit..].contains(&(target, node, made)) {
                        hits.push((target, node, made));
                    }
                }
                is_plain &= ending != Ending::Failed;
                if ending == Ending::Blocked && !is_failed_start {
                    Token::Blocked
                } else {
                    let to = if is_idle { node } else { store.find_or_add(encoded, merges, node, made) };
                    let runs_out = after.constraints.guard.iter().any(|&(_, _, max)| max < i64::MAX);
                    let moves_on = matches!(ending, Ending::Handled | Ending::Failed)
                        || to != node
                        || matches!(made, Move::Timer | Move::Fire(_));
                    // A state that is only coarsely known may hold a dead end, though others of its runs go on.
                    let is_sure = precision >= Precision::Standard
                        || !matches!(made, Move::Event(_) | Move::Wait)
                        || after.constraints.is_open_to_all(&from.constraints) && ending == Ending::Handled;
                    goes_on |= moves_on && is_sure && !runs_out && made != Move::Hidden;
                    let mut edge = Edge { by: made, to, label: 0, guard: 0 };
                    match graph {
                        // Nothing looks at an edge that does nothing, unless it tells of a refusal.
                        Some(_)
                            if is_idle && executor.trace.hits.is_empty() && model.goals.is_empty() && !model.asks() =>
                        {
                            Token::Impossible
                        }
                        Some(graph) => {
                            label.trace.copy_from(&executor.trace);
                            describe(model, abstraction, from, after, (!is_idle).then_some(encoded), made, label);
                            after.constraints.guard.retain(|&mut (_, min, max)| (min, max) != (i64::MIN, i64::MAX));
                            edge.label = graph.labels.intern(label);
                            edge.guard = if after.constraints.guard.is_empty() {
                                0
                            } else {
                                graph.guards.intern(&after.constraints.guard)
                            };
                            Token::Edge(edge)
                        }
                        None => Token::Edge(edge),
                    }
                }
            };
            let constraints = &executor.after.constraints;
            if !model.goals.is_empty() {
                if matches!((leaf, made), (Token::Edge(_), Move::Event(_)))
                    && from.constraints.numbers.len() > 0
                    && merging == Merging::Off
                    && constraints.is_open_to_all(&from.constraints)
                {
                    sure_paths.push(leaf);
                }
                tree.extend(constraints.decisions.new_forks().map(Token::Fork));
            }
            tree.push(leaf);
            *work += executor.effort();
            *is_cut |= constraints.decisions.is_cut || *work > most_work;
            paths += 1;
            *work <= most_work && paths < most_paths
        });
        // Each of these is as good as a move of its own.
        tree.append(&mut sure_paths);
        (is_complete || *work > most_work).then_some((goes_on, is_plain))
    }
}

/// The clocks of a state besides its timers.
fn live_clocks(
    model: &Model,
    abstraction: Abstraction,
    state: &afsmc_runtime::RunState,
) -> impl Iterator<Item = Clock> {
    let dead = model.dead_vars(state);
    let vars = model.vars.iter().copied().filter(move |&var| model.is_clock(abstraction, var) && !dead.contains(&var));
    model.packs.compares_instants.then_some(Clock::Start).into_iter().chain(vars.map(Clock::Var))
}

/// Fills in an edge's label. `encoded` is where it leads, unless nothing has changed.
fn describe(
    model: &Model,
    abstraction: Abstraction,
    from: &SymbolicState<'_>,
    after: &SymbolicState<'_>,
    encoded: Option<&AbstractState>,
    made: Move,
    label: &mut Label,
) {
    (label.steady, label.falling) = if model.needs_rankings() && made != Move::Start {
        ranking::compare(model, abstraction, &from.state, after)
    } else {
        (0, 0)
    };
    label.resets.clear();
    label.may_be_released = matches!(made, Move::Event(event) if abstraction.has_clocks() && from.backlog.is_open && may_be_released(model, &from.state, event));
    let (Some(encoded), true, SymbolicState { constraints, state, .. }) = (encoded, abstraction.has_clocks(), after)
    else {
        return;
    };
    for clock in live_clocks(model, abstraction, state) {
        let instant = if let Clock::Var(var) = clock { &state.vars[var] } else { &afsmc_runtime::Value::Whole(0) };
        label.resets.extend(constraints.reset_of(clock, instant, &state.now).map(|(min, max)| (clock, min, max)));
    }
    for timer in state.timers.iter().filter(|timer| encoded.timers.contains(&(false, timer.handler))) {
        let clock = Clock::Timer(timer.handler);
        label.resets.extend(
            constraints.reset_of(clock, &timer.deadline, &state.now).map(|(min, max)| (clock, min, max.min(-1))),
        );
    }
}
