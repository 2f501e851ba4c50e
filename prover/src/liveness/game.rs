//! The graph as a game between whoever sends the inputs and all that they cannot decide: the values that a node
//! leaves open, and which of the timers comes next.

use crate::constraints::{Clock, Fork};
use crate::executor::Ending;
use crate::exploration::Exploration;
use crate::model::Ranking;
use crate::space::{Edge, Graph, Node, Token};
use crate::symbolic::Move;
use afsmc_runtime::Turn;
use foldhash::HashMap;
use smallvec::SmallVec;

/// The first positions are the nodes themselves, with no timer due that the node does not tell of.
pub(super) struct Game {
    /// Each position's node, and a bit for each of its running timers that may be due as well.
    pub(super) positions: Vec<(Node, u64)>,
    /// For each position, one tree a move, written root first.
    choices: Vec<Choice>,
    ends: Vec<u32>,
    numbers: HashMap<(Node, u64), u32>,
}

#[derive(Clone, Copy)]
enum Choice {
    Fork(Fork),
    Step(Step),
    Lost,
    /// No run comes here.
    Won,
}

#[derive(Clone, Copy)]
pub(super) struct Step {
    pub(super) to: u32,
    /// A bit for each ranking function that does not rise, and for each that falls and has a floor.
    pub(super) steady: u64,
    pub(super) falling: u64,
}

impl Game {
    /// The game of reaching a goal. Nothing, if a state has more timers than a position has bits.
    pub(super) fn new(exploration: &Exploration<'_>, graph: &Graph, goal: usize) -> Option<Self> {
        let positions = (0..exploration.space.store.len() as Node).map(|node| (node, 0)).collect();
        let mut game = Self { positions, choices: Vec::new(), ends: vec![0], numbers: HashMap::default() };
        while let Some(&(node, due)) = game.positions.get(game.ends.len() - 1) {
            if node != crate::space::BEFORE_START && exploration.has_reached(node) && !graph.facts(node).goals[goal] {
                (graph.facts(node).timers.len() < 64 || !exploration.space.abstraction.has_clocks()).then_some(())?;
                game.add_moves(exploration, graph, node, due);
            } else {
                game.choices.push(Choice::Won);
            }
            game.ends.push(game.choices.len() as u32);
        }
        exploration.spend(game.choices.len());
        Some(game)
    }

    fn add_moves(&mut self, exploration: &Exploration<'_>, graph: &Graph, node: Node, due: u64) {
        let facts = graph.facts(node);
        let may_be_due = |timer| {
            facts.due.contains(&timer)
                || facts.timers.iter().position(|&own| own == timer).is_some_and(|bit| due >> bit & 1 == 1)
        };
        // An input that may or may not wait in the backlog is left out: there are only so many, and the way back adds none.
        let is_forced = |edge: &Edge| match (facts.turn, edge.by) {
            (Turn::Release(first), made) => made == Move::Release(first),
            (Turn::Outside, Move::Timer | Move::Fire(_)) if due == 0 => true,
            (_, Move::Fire(timer)) => may_be_due(timer),
            (_, made) => made == Move::Timer,
        };
        let can_choose = facts.is_at_rest() && due == 0;
        let due = if can_choose { u64::MAX } else { due };
        let mut outcomes: SmallVec<[Choice; 8]> = SmallVec::new();
        for (_, edge) in exploration.edges(graph, node).filter(|(_, edge)| is_forced(edge)) {
            outcomes.push(self.step(exploration, graph, node, due, edge));
        }
        if facts.is_at_rest() && !can_choose {
            outcomes.push(Choice::Step(Step { to: node, steady: u64::MAX, falling: 0 }));
        }
        // Whichever of these happens is not the sender's to say.
        self.choices.extend(std::iter::repeat_n(Choice::Fork(Fork::default()), outcomes.len().saturating_sub(1)));
        self.choices.extend(outcomes);
        for position in graph.span(node).filter(|_| can_choose) {
            let choice = match graph.token(position) {
                Token::Fork(fork) => Choice::Fork(fork),
                Token::Blocked => Choice::Lost,
                Token::Impossible => Choice::Won,
                Token::Edge(edge) if matches!(edge.by, Move::Timer | Move::Fire(_) | Move::Hidden) => continue,
                // An edge that the clocks rule out may stand alone, so it must not count as won.
                Token::Edge(_) if !exploration.can_take(position) => Choice::Lost,
                Token::Edge(edge) => {
                    let is_counted = exploration.space.abstraction.most_deferred > 0;
                    let is_lost_count = is_counted
                        && graph.label(&edge).trace.ending == Ending::Deferred
                        && graph.facts(edge.to).is_backlog_open;
                    if is_lost_count { Choice::Lost } else { self.step(exploration, graph, node, 0, edge) }
                }
            };
            self.choices.push(choice);
        }
    }

    /// `due` has the timers that may be due after the edge, if they run on.
    fn step(&mut self, exploration: &Exploration<'_>, graph: &Graph, node: Node, due: u64, edge: Edge) -> Choice {
        let (label, before, after) = (graph.label(&edge), graph.facts(node), graph.facts(edge.to));
        let mut step = Step { to: edge.to, steady: label.steady, falling: label.falling };
        if !exploration.space.abstraction.has_clocks() {
            return Choice::Step(step);
        }
        let runs_on = |timer| {
            before.timers.contains(&timer)
                && after.timers.contains(&timer)
                && label.resets.iter().all(|reset| reset.0 != Clock::Timer(timer))
        };
        // Timers with a delay cannot fire for ever without time passing, so any other comes nearer to its deadline.
        let takes_time = matches!(edge.by, Move::Fire(fired) if before.timers.contains(&fired));
        for (bit, ranking) in exploration.model().rankings.iter().enumerate() {
            if let &Ranking::Timer(timer) = ranking {
                step.steady |= u64::from(runs_on(timer) || !after.timers.contains(&timer)) << bit;
                step.falling |= u64::from(
                    before.timers.contains(&timer)
                        && if runs_on(timer) { takes_time } else { !after.timers.contains(&timer) },
                ) << bit;
            }
        }
        let was_due = |timer| before.timers.iter().position(|&own| own == timer).is_some_and(|bit| due >> bit & 1 == 1);
        let due = after
            .timers
            .iter()
            .take(64)
            .enumerate()
            .fold(0, |bits, (bit, &timer)| bits | u64::from(runs_on(timer) && was_due(timer)) << bit);
        if due != 0 {
            step.to = *self.numbers.entry((edge.to, due)).or_insert_with(|| {
                self.positions.push((edge.to, due));
                self.positions.len() as u32 - 1
            });
        }
        Choice::Step(step)
    }

    fn choices(&self, position: u32) -> &[Choice] {
        &self.choices[self.ends[position as usize] as usize..self.ends[position as usize + 1] as usize]
    }

    pub(super) fn size(&self) -> usize {
        self.choices.len()
    }

    pub(super) fn steps(&self, position: u32) -> impl Iterator<Item = &Step> {
        self.choices(position)
            .iter()
            .filter_map(|choice| if let Choice::Step(step) = choice { Some(step) } else { None })
    }

    /// Whether some move can be made to take a good step, from every run that the position stands for.
    pub(super) fn can_force(&self, position: u32, is_good: impl Fn(&Step) -> bool) -> bool {
        let mut verdicts = SmallVec::<[bool; 32]>::new();
        for choice in self.choices(position).iter().rev() {
            let verdict = match choice {
                Choice::Step(step) => is_good(step),
                Choice::Lost => false,
                Choice::Won => true,
                Choice::Fork(fork) => {
                    let (yes, no) = (verdicts.pop() == Some(true), verdicts.pop() == Some(true));
                    if yes { no || fork.can_force_yes } else { no && fork.can_force_no }
                }
            };
            verdicts.push(verdict);
        }
        verdicts.contains(&true)
    }
}
