//! Concretisation: follows a route again without widening, keeping its inputs open, and then solves for them.

use super::script::{Entry, Scripts};
use crate::abstraction::{AbstractState, is_point};
use crate::constraints::{Clock, Merging, PathConstraints};
use crate::executor::{Ending, Executor};
use crate::exploration::Exploration;
use crate::precision::{Abstraction, Time};
use crate::route::Leg;
use crate::symbolic::{Move, SymbolicState};
use crate::target::Target;
use afsmc_runtime::json::{Line, write_value};
use afsmc_runtime::{
    CallReply, Callee, Content, EventId, Fallback, OpId, ProbeId, Reply, RunState, StateId, Table, Timer, Value,
    Verdict,
};

/// How many paths along the route are followed side by side.
const WIDTH: usize = 8;
/// How many paths of one move are looked at.
const MOST_PATHS: usize = 20_000;
/// With more symbols than this, the inputs so far are settled without waiting to see what later steps need.
const MOST_SYMBOLS: usize = 80;
/// However much has been spent on witnesses, each further one may take this much.
const LEAST_EFFORT: usize = 200_000;

/// What the last leg is to do, besides leading where it says.
#[derive(Clone, Copy)]
pub(crate) enum Finish {
    Arrives,
    Hits(Target),
    IsRefused,
}

/// One path along the route so far.
#[derive(Clone)]
struct Trial<'a> {
    symbolic: SymbolicState<'a>,
    /// The inputs that are still open.
    pending: Vec<Planned>,
    /// The inputs that wait in the backlog.
    deferred: Vec<(EventId, Vec<Value>)>,
    /// Its settled inputs.
    script: Option<u32>,
}

#[derive(Clone)]
enum Planned {
    /// An event, and whether it must be sent early so as to be deferred.
    Event(EventId, Vec<Value>, bool),
    /// An answer, with the state if an older request would otherwise get it.
    Answer(ProbeId, Option<StateId>, Reply),
    /// A reply to a call, likewise.
    Reply(OpId, Option<StateId>, Verdict),
    /// The time before and after.
    Time(Value, Value),
    Mark,
}

struct Follower<'e, 'a> {
    exploration: &'e Exploration<'a>,
    executor: Executor<'a>,
    encoded: AbstractState,
    scripts: Scripts,
    effort: usize,
}

/// Input lines that may lead along the route. They are cut into parts before the legs at the positions in `cuts`.
pub(crate) fn concretise(
    exploration: &Exploration<'_>,
    route: Vec<Leg>,
    finish: Finish,
    cuts: &[usize],
) -> Vec<Vec<super::Witness>> {
    let (model, abstraction) = (exploration.model(), exploration.space.abstraction);
    let mut executor = Executor::new(model, Abstraction { time: Time::WithData, ..abstraction });
    executor.is_time_given = abstraction.has_clocks();
    executor.after.constraints.tuning.tracks_control = false;
    let mut follower =
        Follower { exploration, executor, encoded: AbstractState::default(), scripts: Scripts::default(), effort: 0 };
    let trials = if abstraction.has_clocks() {
        let began = model.problem.resumed_on(model.table()).and_then(|run| run.state.now.as_whole()).unwrap_or(0);
        let timed = exploration.schedule(&route).unwrap_or_default();
        // Inputs that keep timers from firing have been put in between.
        let mut own = route.iter().enumerate().peekable();
        let legs = timed.iter().map(|&(leg, time)| {
            let is_cut = own
                .next_if(|(_, own)| own.position == leg.position)
                .is_some_and(|(position, _)| cuts.contains(&position));
            (leg, Some(began.saturating_add(time)), is_cut)
        });
        follower.follow(legs, finish)
    } else {
        follower
            .follow(route.into_iter().enumerate().map(|(position, leg)| (leg, None, cuts.contains(&position))), finish)
    };
    exploration.witness_effort_left.update(|left| left.saturating_sub(follower.effort).max(LEAST_EFFORT));
    exploration.spend(follower.effort.min(LEAST_EFFORT));
    let settled: Vec<_> = trials
        .into_iter()
        .filter_map(|mut trial| trial.settle(model.table(), &mut follower.scripts).map(|()| trial.script))
        .collect();
    settled.into_iter().map(|script| follower.scripts.parts(model.table(), script)).collect()
}

impl<'a> Follower<'_, 'a> {
    /// Each leg comes with its time, if that is given, and with whether the lines are cut before it.
    fn follow(
        &mut self,
        legs: impl ExactSizeIterator<Item = (Leg, Option<i64>, bool)>,
        finish: Finish,
    ) -> Vec<Trial<'a>> {
        let (space, count) = (&self.exploration.space, legs.len());
        let symbolic = SymbolicState::before_start(space.model, space.abstraction);
        let mut trials = Vec::from_iter((count > 0).then_some(Trial {
            symbolic,
            pending: Vec::new(),
            deferred: Vec::new(),
            script: None,
        }));
        for (position, (leg, time, is_cut)) in legs.enumerate() {
            // A search whose routes keep failing must not spend its time here.
            if trials.is_empty() || self.effort > self.exploration.witness_effort_left.get() {
                return Vec::new();
            }
            trials.iter_mut().for_each(|trial| trial.pending.extend(is_cut.then_some(Planned::Mark)));
            if let Some(time) = time.filter(|_| leg.by != Move::Start) {
                trials.retain_mut(|trial| trial.wait_until(time, leg.by));
            }
            let finish = if position + 1 == count { finish } else { Finish::Arrives };
            if let ([only], Finish::Arrives, None) = (&mut trials[..], finish, time)
                && self.take_in_place(only, leg)
            {
                continue;
            }
            let is_exact = leg.to != Leg::UNKNOWN && time.is_none() && is_point(space.store.get(leg.to));
            let width = if is_exact || time.is_some() && count > MOST_SYMBOLS { 1 } else { WIDTH };
            let mut next = self.advance(&trials, leg, width, finish, true);
            // The exact values may be abstracted in another form, such as an empty list for one of any length.
            if next.is_empty() && matches!(finish, Finish::Arrives) {
                next = self.advance(&trials, leg, WIDTH, finish, false);
            }
            let is_ripe = |trial: &Trial<'_>| {
                is_exact && trial.deferred.is_empty()
                    || trial.symbolic.constraints.numbers.len() > MOST_SYMBOLS
                    || trial.pending.len() > MOST_SYMBOLS
            };
            next.retain_mut(|trial| !is_ripe(trial) || trial.settle(space.model.table(), &mut self.scripts).is_some());
            trials = next;
        }
        trials
    }

    /// A long route is mostly events without fields between known states, which need no copies.
    fn take_in_place(&mut self, trial: &mut Trial<'a>, leg: Leg) -> bool {
        let Move::Event(event) = leg.by else { return false };
        let is_plain = trial.pending.is_empty() && self.executor.model.inputs.is_bare(event);
        let is_taken = is_plain
            && self.executor.each_path(&trial.symbolic, leg.by, Merging::Off, |_| false)
            && self.executor.trace.ending == Ending::Handled
            && self.executor.after.constraints.numbers.len() == 0;
        if is_taken {
            trial.symbolic.copy_from(&self.executor.after);
            let line = Line::Event(event, self.executor.args.clone());
            trial.script = Some(self.scripts.add(trial.script, Entry::Line(line, false)));
        }
        is_taken
    }

    /// The first few paths on which the trials can make a leg.
    fn advance(
        &mut self,
        trials: &[Trial<'a>],
        leg: Leg,
        most: usize,
        finish: Finish,
        is_strict: bool,
    ) -> Vec<Trial<'a>> {
        let (space, mut next) = (&self.exploration.space, Vec::<Trial<'a>>::new());
        let label = space.graph.as_ref().and_then(|graph| Some(graph.label(&leg.edge(graph)?)));
        let active = (!is_strict).then(|| space.symbolic_state(leg.to).state.active);
        let made = if let Move::Fire(_) = leg.by { Move::Timer } else { leg.by };
        for trial in trials {
            let waiting = trial.deferred.iter().position(|&(event, _)| leg.by == Move::Release(event));
            self.executor.released = waiting.map(|position| trial.deferred[position].1.clone());
            let known = next.len();
            for (merging, most_paths) in [(Merging::Off, MOST_PATHS / 10), (Merging::Sampling, MOST_PATHS)] {
                let mut paths = 0;
                let is_complete = self.executor.each_path(&trial.symbolic, made, merging, |executor| {
                    let trace = &executor.trace;
                    let does_the_same =
                        label.is_none_or(|label| label.trace.taken == trace.taken && label.trace.fired == trace.fired);
                    let fits = does_the_same
                        && match finish {
                            Finish::Hits(target) => trace.hits.contains(&target),
                            Finish::IsRefused => trace.ending == Ending::Refused,
                            Finish::Arrives if trace.ending == Ending::Blocked => false,
                            Finish::Arrives => match &active {
                                Some(active) => executor.after.state.active == *active,
                                None => is_covered(space, &mut self.encoded, &mut executor.after, leg),
                            },
                        };
                    let is_known = |state: &RunState| state.vars.iter().chain([&state.now]).all(Value::is_known);
                    let is_same = |other: &Trial<'_>| {
                        is_known(&other.symbolic.state) && other.symbolic.state == executor.after.state
                    };
                    if fits
                        && next.len() < most
                        && !executor.after.constraints.is_impossible
                        && !next.iter().any(is_same)
                    {
                        next.push(trial.followed_by(executor, leg.by, waiting));
                    }
                    paths += 1;
                    self.effort += executor.after.constraints.effort();
                    next.len() < most && paths < most_paths
                });
                if is_complete || next.len() > known || next.len() == most {
                    break;
                }
            }
        }
        next
    }
}

/// Whether a leg's node stands for a state.
fn is_covered(
    space: &crate::space::StateSpace<'_>,
    encoded: &mut AbstractState,
    after: &mut SymbolicState<'_>,
    leg: Leg,
) -> bool {
    let (model, abstraction) = (space.model, space.abstraction);
    // A location's timers follow from the handlers that were taken, and their clocks are not its business.
    let graph = space.graph.as_ref().filter(|graph| abstraction.has_clocks() && graph.is_expanded(leg.to));
    let real = graph.map(|graph| {
        let facts = graph.facts(leg.to);
        let now = after.constraints.instant(Clock::Now);
        let running = facts
            .timers
            .iter()
            .map(|&handler| Timer { handler, deadline: after.constraints.instant(Clock::Timer(handler)) });
        let timers = running.chain(facts.due.iter().map(|&handler| Timer { handler, deadline: now.clone() })).collect();
        (std::mem::replace(&mut after.state.timers, timers), std::mem::replace(&mut after.state.now, now))
    });
    encoded.encode(model, abstraction, after, true);
    if let Some((timers, now)) = real {
        (after.state.timers, after.state.now) = (timers, now);
    }
    encoded.is_covered_by(space.store.get(leg.to))
}

impl<'a> Trial<'a> {
    /// Lets time pass before a move, and says whether the timers allow it.
    fn wait_until(&mut self, time: i64, made: Move) -> bool {
        let SymbolicState { constraints, state, .. } = &mut self.symbolic;
        self.pending.push(Planned::Time(std::mem::replace(&mut state.now, time.into()), time.into()));
        for timer in &state.timers {
            let left = constraints.linear(&timer.deadline).offset(-i128::from(time));
            let most = if made == Move::Fire(timer.handler) { 0 } else { crate::ordinal::INFINITY };
            constraints.assume_within(&left, (matches!(made, Move::Event(_) | Move::Answer(_)).into(), most));
        }
        !constraints.is_impossible
    }

    /// `waiting` is the position among its deferred inputs of the one that has come back.
    fn followed_by(&self, executor: &Executor<'a>, made: Move, waiting: Option<usize>) -> Self {
        let (table, before) = (executor.model.table(), &self.symbolic.state);
        let mut next = Self {
            symbolic: executor.after.clone(),
            pending: self.pending.clone(),
            deferred: self.deferred.clone(),
            script: self.script,
        };
        match (made, waiting) {
            (Move::Start, _) => {
                let stored = executor.model.problem.resumed_on(table).into_iter().flat_map(|run| run.deferred);
                next.deferred.extend(stored.map(|input| (input.event, input.args)));
            }
            (_, Some(position)) => _ = next.deferred.remove(position),
            (Move::Event(event) | Move::Release(event), _) => {
                next.pending.push(Planned::Event(event, executor.args.clone(), made != Move::Event(event)));
                next.deferred
                    .extend((executor.trace.ending == Ending::Deferred).then(|| (event, executor.args.clone())));
            }
            (Move::Answer(caller), _) if let Some(op) = table.op_of(caller) => {
                let oldest = before.requests.iter().find(|request| table.op_of(request.state) == Some(op));
                let state = oldest.is_some_and(|oldest| oldest.state != caller).then_some(caller);
                next.pending.extend(executor.reply.clone().map(|reply| Planned::Reply(op, state, reply.verdict)));
            }
            (Move::Answer(asker), _) => {
                next.pending.extend(table.probe_of(asker).zip(executor.reply.clone()).map(|(probe, reply)| {
                    // What the slice leaves out may have an older question for the same probe.
                    let whole = &executor.model.problem.whole;
                    let is_shared = whole.states.ids().any(|other| {
                        other != asker && whole.probe_of(other) == Some(probe) && table.probe_of(other).is_none()
                    });
                    let oldest = before.requests.iter().find(|request| table.probe_of(request.state) == Some(probe));
                    Planned::Answer(
                        probe,
                        (is_shared || oldest.is_some_and(|oldest| oldest.state != asker)).then_some(asker),
                        reply,
                    )
                }))
            }
            _ => next.pending.push(Planned::Time(before.now.clone(), executor.after.state.now.clone())),
        }
        next
    }

    /// Picks values for the open inputs, which leaves the state with known values alone.
    fn settle(&mut self, table: &Table, scripts: &mut Scripts) -> Option<()> {
        let SymbolicState { constraints, state, .. } = &mut self.symbolic;
        self.pending.iter().for_each(|planned| planned.prefer_plain_values(table, constraints));
        constraints.solve()?;
        for planned in self.pending.drain(..) {
            self.script = Some(scripts.add(self.script, planned.entry(constraints, table)?));
        }
        let deadlines = state.timers.iter_mut().map(|timer| &mut timer.deadline);
        for value in state
            .vars
            .iter_mut()
            .chain(deadlines)
            .chain([&mut state.now])
            .chain(self.deferred.iter_mut().flat_map(|(_, args)| args))
        {
            *value = constraints.solution(value)?;
        }
        constraints.clear();
        Some(())
    }
}

impl Planned {
    /// Where there is a choice, waits are round, and answers are such as a model might give.
    fn prefer_plain_values(&self, table: &Table, constraints: &mut PathConstraints<'_>) {
        match self {
            Self::Time(before, after) => {
                let length = constraints.linear(after).minus(&constraints.linear(before));
                let (least, length) =
                    (constraints.numbers.range(&length).0.max(0) as u64, constraints.value_of(length, false));
                for unit in [1_000_000, 100_000, 1_000] {
                    constraints.prefer(&length, &Value::Whole(least.div_ceil(unit).saturating_mul(unit) as i64));
                }
            }
            Self::Answer(probe, _, Reply { confidence, entropy, verdict }) => {
                [0.9, 0.6, 0.5, 1.0, 0.4].into_iter().for_each(|plain| constraints.prefer(confidence, &plain.into()));
                let probe = &table.probes[*probe];
                if let (Verdict::Choice(winner), Value::Float(confidence)) = (verdict, constraints.resolve(confidence))
                    && let Content::Choice { entropy: even, .. } =
                        Content::choice(probe, &probe.choices[*winner as usize].name, confidence)
                {
                    constraints.prefer(entropy, &((even * 100.0).round() / 100.0).into());
                }
            }
            Self::Event(..) | Self::Reply(..) | Self::Mark => {}
        }
    }

    fn entry(&self, constraints: &PathConstraints<'_>, table: &Table) -> Option<Entry> {
        let line = match self {
            Self::Mark => return Some(Entry::Cut),
            Self::Event(event, args, _) => {
                Line::Event(*event, args.iter().map(|arg| constraints.solution(arg)).collect::<Option<_>>()?)
            }
            Self::Time(before, after) => {
                Line::Wait(constraints.solution(after)?.as_whole()? - constraints.solution(before)?.as_whole()?)
            }
            Self::Reply(op, state, verdict) => {
                let result = match (verdict, &table.ops[*op].result) {
                    (Verdict::Value(value), Some(ty)) => Ok(write_value(&constraints.solution(value)?, ty, table)),
                    (Verdict::Failed(reason), _) => Err(constraints.solution(reason)?.as_text()?.into()),
                    _ => Ok(Default::default()),
                };
                Line::Reply(CallReply { to: Callee::Op(*op, *state), attempt: None, result })
            }
            Self::Answer(probe, state, reply) => {
                let value = |value| {
                    Some(Content::Value { value, confidence: constraints.solution(&reply.confidence)?.as_float()? })
                };
                let choice = |position: u32, unlike| {
                    let (confidence, entropy) = (
                        constraints.solution(&reply.confidence)?.as_float()?,
                        constraints.solution(&reply.entropy)?.as_float()?,
                    );
                    let name = table.probes[*probe].choices[position as usize].name.clone();
                    Some(Content::Choice {
                        name,
                        confidence,
                        entropy,
                        probabilities: Vec::new(),
                        unlike,
                        reading: None,
                    })
                };
                let content = match &reply.verdict {
                    Verdict::Choice(position) => choice(*position, false)?,
                    Verdict::Value(own) => value(Some(constraints.solution(own)?))?,
                    Verdict::Unusable(Fallback::Unsure) if table.probes[*probe].choices.is_empty() => value(None)?,
                    Verdict::Unusable(Fallback::Unsure) => choice(0, true)?,
                    Verdict::Unusable(_) | Verdict::Failed(_) => Content::Error("any failure".into()),
                    Verdict::Text(text) => Content::Text(constraints.solution(text)?.as_text()?.into()),
                };
                Line::Answer { probe: *probe, state: *state, answer: content.into() }
            }
        };
        Some(Entry::Line(line, matches!(self, Self::Event(_, _, true))))
    }
}
