//! Follows a path again without widening, keeping its inputs open, and then solves for them.

use super::{Aim, Witness};
use crate::prove::flaw::Flaw;
use crate::prove::moves::{Ending, Move, Mover, Situation};
use crate::prove::picture::{Picture, is_point};
use crate::prove::search::{Node, Search};
use crate::prove::world::World;
use afsmc_runtime::json::Line;
use afsmc_runtime::{Content, EventId, Fallback, Outcome, ProbeId, Reply, StateId, Table, Value, Verdict};

/// How many ways along the path are followed side by side.
const WIDTH: usize = 8;
/// How many ways of one move are looked at.
const MOST_WAYS: usize = 20_000;
/// With more symbols than this, the inputs so far are settled without waiting to see what later steps need.
const MOST_SYMBOLS: usize = 80;

/// However much has been spent on witnesses, each further one may take this much.
const LEAST_EFFORT: usize = 200_000;

/// No machine has an event of this name, so the line is invalid and brings `error`.
const UNREADABLE_LINE: &str = r#"{"event":"(anything unreadable)"}"#;

/// One way along the path so far.
#[derive(Clone)]
struct Trial<'a> {
    situation: Situation<'a>,
    /// The inputs that are still open.
    pending: Vec<Planned>,
    /// The last of its settled inputs, among those of all trials.
    settled: Option<usize>,
}

#[derive(Clone)]
enum Planned {
    /// An event, and whether it must be sent early so as to be deferred.
    Event(EventId, Vec<Value>, bool),
    /// An answer, with the state if an older request would otherwise get it.
    Answer(ProbeId, Option<StateId>, Reply),
    /// The time before and after.
    Time(Value, Value),
}

/// A settled input: the one before it, its line, and whether it is sent early.
type Settled = (Option<usize>, Line, bool);

impl<'a> Search<'a> {
    /// Input lines that may lead along the path, and then through one more move that shows the aim.
    pub(in crate::prove) fn drafts(&self, path: &[(Move, Node)], last: Option<(Move, Aim)>) -> Vec<Witness> {
        let (subject, precision) = (self.subject, self.precision);
        let (mut mover, mut picture, mut settled) = (Mover::new(subject, precision), Picture::default(), Vec::new());
        let mut trials =
            vec![Trial { situation: Situation::before_start(subject, precision), pending: Vec::new(), settled: None }];
        for &(made, node) in path {
            // A search whose paths keep failing must not spend its time here.
            if mover.effort > self.witness_effort_left.get() {
                trials.clear();
                break;
            }
            let stored = self.visited.get(node);
            let mut next =
                advance(&trials, &mut mover, made, if is_point(stored) { 1 } else { WIDTH }, |mover, ending| {
                    goes_on(ending) && {
                        picture.capture(subject, precision, &mut mover.after, true);
                        picture.is_covered_by(stored)
                    }
                });
            // The exact values may be pictured in another form, such as an empty list for one of any length.
            if next.is_empty() {
                let active = self.situation_at(node).state.active;
                next = advance(&trials, &mut mover, made, WIDTH, |mover, ending| {
                    goes_on(ending) && mover.after.state.active == active
                });
            }
            let is_ripe = |trial: &Trial<'_>| {
                is_point(stored)
                    || trial.situation.world.numbers.len() > MOST_SYMBOLS
                    || trial.pending.len() > MOST_SYMBOLS
            };
            next.retain_mut(|trial| !is_ripe(trial) || trial.settle(subject.table(), &mut settled).is_some());
            trials = next;
        }
        if let Some((made, aim)) = last {
            trials = advance(&trials, &mut mover, made, WIDTH, |mover, ending| match (ending, aim) {
                (Ending::Stepped(outcome), Aim::Fault(flaw)) => Flaw::of(outcome, mover.stepper.report()) == Some(flaw),
                (ending, _) => matches!(ending, Ending::Stepped(Outcome::Refused(_))),
            });
        }
        self.witness_effort_left.update(|left| left.saturating_sub(mover.effort).max(LEAST_EFFORT));
        trials.retain_mut(|trial| trial.settle(subject.table(), &mut settled).is_some());
        trials.iter().map(|trial| lines(subject.table(), &settled, trial.settled)).collect()
    }
}

fn goes_on(ending: &Ending) -> bool {
    !matches!(ending, Ending::Blocked | Ending::Stepped(Outcome::Fault(_)))
}

/// The first few ways in which the trials can make a move that fit.
fn advance<'a>(
    trials: &[Trial<'a>],
    mover: &mut Mover<'a>,
    made: Move,
    most: usize,
    mut fits: impl FnMut(&mut Mover<'a>, &Ending) -> bool,
) -> Vec<Trial<'a>> {
    let mut next: Vec<Trial<'a>> = Vec::new();
    for trial in trials {
        let mut ways = 0;
        mover.each_way(&trial.situation, made, |mover, ending| {
            let is_wanted = next.len() < most && fits(mover, &ending) && !mover.after.world.is_impossible;
            let is_known = |state: &afsmc_runtime::RunState| state.vars.iter().chain([&state.now]).all(Value::is_known);
            if is_wanted
                && !next
                    .iter()
                    .any(|other| is_known(&other.situation.state) && other.situation.state == mover.after.state)
            {
                let pending = trial.pending.iter().cloned().chain(plan(&trial.situation, mover, made)).collect();
                next.push(Trial { situation: mover.after.clone(), pending, settled: trial.settled });
            }
            ways += 1;
            mover.effort += mover.after.world.effort();
            next.len() < most && ways < MOST_WAYS
        });
    }
    next
}

fn plan(before: &Situation<'_>, mover: &Mover<'_>, made: Move) -> Option<Planned> {
    let (table, Situation { world, state }) = (mover.subject.table(), before);
    Some(match made {
        Move::Start => return None,
        Move::Event(event) => {
            let is_due = |deadline| world.numbers.upper(&world.linear(deadline).minus(&world.linear(&state.now))) <= 0;
            Planned::Event(event, mover.args.clone(), state.timers.iter().any(|timer| is_due(&timer.deadline)))
        }
        Move::Answer(asker) => {
            let probe = table.probe_of(asker)?;
            let oldest = state.requests.iter().find(|request| table.probe_of(request.state) == Some(probe))?;
            Planned::Answer(probe, (oldest.state != asker).then_some(asker), mover.reply.clone()?)
        }
        Move::Timer | Move::Wait | Move::LongWait => Planned::Time(state.now.clone(), mover.after.state.now.clone()),
    })
}

impl Trial<'_> {
    /// Picks values for the open inputs, which leaves the state with known values alone.
    fn settle(&mut self, table: &Table, settled: &mut Vec<Settled>) -> Option<()> {
        let Situation { world, state } = &mut self.situation;
        self.pending.iter().for_each(|planned| planned.prefer_plain_values(table, world));
        world.solve()?;
        for planned in self.pending.drain(..) {
            settled.push((self.settled, planned.line(world, table)?, matches!(planned, Planned::Event(_, _, true))));
            self.settled = Some(settled.len() - 1);
        }
        let deadlines = state.timers.iter_mut().map(|timer| &mut timer.deadline);
        for value in state.vars.iter_mut().chain(deadlines).chain([&mut state.now]) {
            *value = world.solution(value)?;
        }
        world.clear();
        Some(())
    }
}

impl Planned {
    /// Where there is a choice, waits are round, and answers are such as a model might give.
    fn prefer_plain_values(&self, table: &Table, world: &mut World<'_>) {
        match self {
            Self::Time(before, after) => {
                let length = world.linear(after).minus(&world.linear(before));
                let (least, length) = (world.numbers.range(&length).0.max(0) as u64, world.value_of(length, false));
                for unit in [1_000_000, 100_000, 1_000] {
                    world.prefer(&length, &Value::Whole(least.div_ceil(unit).saturating_mul(unit) as i64));
                }
            }
            Self::Answer(probe, _, Reply { confidence, entropy, verdict }) => {
                [0.9, 0.6, 0.5, 1.0, 0.4].into_iter().for_each(|plain| world.prefer(confidence, &plain.into()));
                let probe = &table.probes[*probe];
                if let (Verdict::Choice(winner), Value::Float(confidence)) = (verdict, world.resolve(confidence))
                    && let Content::Choice { entropy: even, .. } =
                        Content::choice(probe, &probe.choices[*winner as usize].name, confidence)
                {
                    world.prefer(entropy, &((even * 100.0).round() / 100.0).into());
                }
            }
            Self::Event(..) => {}
        }
    }

    fn line(&self, world: &World<'_>, table: &Table) -> Option<Line> {
        Some(match self {
            Self::Event(event, args, _) => {
                Line::Event(*event, args.iter().map(|arg| world.solution(arg)).collect::<Option<_>>()?)
            }
            Self::Time(before, after) => {
                Line::Wait(world.solution(after)?.as_whole()? - world.solution(before)?.as_whole()?)
            }
            Self::Answer(probe, state, reply) => {
                let choice = |position: u32, unlike| {
                    let (confidence, entropy) =
                        (world.solution(&reply.confidence)?.as_float()?, world.solution(&reply.entropy)?.as_float()?);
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
                    Verdict::Unusable(Fallback::Unsure) => choice(0, true)?,
                    Verdict::Unusable(_) => Content::Error("any failure".into()),
                    Verdict::Text(text) => Content::Text(world.solution(text)?.as_text()?.into()),
                };
                Line::Answer { probe: *probe, state: *state, answer: content.into() }
            }
        })
    }
}

/// The settled inputs up to the last, as JSON, with waits in a row made one.
fn lines(table: &Table, settled: &[Settled], last: Option<usize>) -> Witness {
    let backwards: Vec<&Settled> =
        std::iter::successors(last.map(|last| &settled[last]), |(before, ..)| Some(&settled[(*before)?])).collect();
    let mut lines: Vec<Line> = Vec::new();
    for (_, line, is_early) in backwards.into_iter().rev() {
        match (lines.last_mut(), line) {
            (_, Line::Wait(0)) => {}
            (Some(Line::Wait(earlier)), Line::Wait(more)) => *earlier = earlier.saturating_add(*more),
            (Some(_), _) if *is_early => lines.insert(lines.len() - 1, line.clone()),
            _ => lines.push(line.clone()),
        }
    }
    lines
        .iter()
        .map(
            |line| if let Line::Event(EventId::ERROR, _) = line { UNREADABLE_LINE.into() } else { line.to_json(table) },
        )
        .collect()
}
