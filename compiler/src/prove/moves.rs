//! Everything that can happen next, and every way in which each can go.

use super::precision::Precision;
use super::subject::{Subject, is_input};
use super::world::{INFINITY, Linear, World, ordinal};
use afsmc_runtime::table::Probe;
use afsmc_runtime::{
    EventId, Fallback, Id, Input, Outcome, Reply, RunState, Seam, StateId, Stepper, Type, Value, Verdict,
};

/// One input, with its values left open.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) enum Move {
    Start,
    Event(EventId),
    /// Any answer to this state's request.
    Answer(StateId),
    /// Time passes until the next timer fires.
    Timer,
    /// Some time passes, too little for any timer.
    Wait,
    /// With no timer running, more time passes than any comparison can tell apart.
    LongWait,
}

/// A run's state whose values may be open, with what is known of them.
#[derive(Clone)]
pub(super) struct Situation<'a> {
    pub(super) world: World<'a>,
    pub(super) state: RunState,
}

/// How one way of a move ends.
#[derive(Debug)]
pub(super) enum Ending {
    Stepped(Outcome),
    Waited,
    /// The move cannot be made this way.
    Blocked,
}

/// Makes moves, on the runtime's own step.
pub(super) struct Mover<'a> {
    pub(super) subject: &'a Subject,
    pub(super) stepper: Stepper,
    /// Where the current way has led.
    pub(super) after: Situation<'a>,
    /// The fields of the current way's event.
    pub(super) args: Vec<Value>,
    /// The current way's answer.
    pub(super) reply: Option<Reply>,
    /// For its user to add up what the ways have cost.
    pub(super) effort: usize,
}

impl<'a> Situation<'a> {
    pub(super) fn before_start(subject: &'a Subject, precision: Precision) -> Self {
        Self {
            world: World::new(subject.table(), precision.habits(subject.has_recoverable)),
            state: RunState::new(subject.table()),
        }
    }
}

/// Lists the moves worth trying. While a timer is due, only what was deferred can come before it.
pub(super) fn list_moves(
    subject: &Subject,
    precision: Precision,
    state: &RunState,
    is_due: bool,
    moves: &mut Vec<Move>,
) {
    let table = subject.table();
    moves.clear();
    if state.finished {
        return;
    }
    let heard = state.active.iter().flat_map(|&active| &subject.inputs_of[active]);
    heard.chain(&subject.watched_inputs).for_each(|&event| moves.push(Move::Event(event)));
    let rank = |made: &Move| if let Move::Event(event) = made { event.index().wrapping_sub(1) } else { 0 };
    // `error` has the first id, and comes last.
    if !moves.is_sorted_by(|one, next| rank(one) < rank(next)) {
        moves.sort_unstable_by_key(rank);
        moves.dedup();
    }
    if subject.minds_refusals {
        // The inputs that nothing here mentions are all refused alike, so one stands for them.
        let is_heard = |event| moves.binary_search_by_key(&rank(&Move::Event(event)), rank).is_ok();
        let unheard = table.events.ids().rev().find(|&event| is_input(table, event) && !is_heard(event));
        moves.extend(unheard.map(Move::Event));
    }
    if is_due {
        let may_be_released = |event: &EventId| {
            subject.may_be_deferred[*event]
                && !state.active.iter().any(|&active| table.states[active].defers.contains(event))
        };
        let released: Vec<Move> = moves
            .iter()
            .filter(|event| matches!(event, Move::Event(event) if may_be_released(event)))
            .copied()
            .collect();
        *moves = std::iter::once(Move::Timer).chain(released).collect();
        return;
    }
    moves.extend(state.requests.iter().map(|request| Move::Answer(request.state)));
    let (has_timer, reads_now) = (!state.timers.is_empty(), subject.families.reads_now);
    if has_timer {
        moves.extend([Move::Timer, Move::Wait]);
    } else if reads_now {
        moves.push(Move::Wait);
        moves.extend((!precision.merges_states()).then_some(Move::LongWait));
    }
}

impl<'a> Mover<'a> {
    pub(super) fn new(subject: &'a Subject, precision: Precision) -> Self {
        Self {
            subject,
            stepper: Stepper::new(subject.table()),
            after: Situation::before_start(subject, precision),
            args: Vec::new(),
            reply: None,
            effort: 0,
        }
    }

    /// Makes the move once for each way that it can go, for as long as `visit` says to go on.
    /// Whatever `visit` asks of the world forks too.
    pub(super) fn each_way(
        &mut self,
        from: &Situation<'a>,
        made: Move,
        mut visit: impl FnMut(&mut Self, Ending) -> bool,
    ) {
        self.after.world.trail.restart();
        loop {
            self.after.world.copy_from(&from.world);
            self.after.state.copy_from(&from.state);
            let ending = self.make(made);
            if !visit(self, ending) || !self.after.world.trail.backtrack() {
                return;
            }
        }
    }

    fn make(&mut self, made: Move) -> Ending {
        let (table, Situation { world, state }) = (self.subject.table(), &mut self.after);
        let input = match made {
            Move::Start => Input::Start,
            Move::Timer => {
                state.now = state.next_deadline(Seam::to(world)).unwrap_or(&state.now).clone();
                Input::Timer
            }
            Move::Event(event) => {
                self.args.clear();
                for field in &table.events[event].signature.fields {
                    let is_read = self.subject.slice.fields.contains(&field.name);
                    // The host words the reason of an `error`, so the input cannot choose it.
                    self.args.push(if is_read {
                        world.any(&field.ty, event != EventId::ERROR)
                    } else {
                        field.default.clone().unwrap_or_else(|| field.ty.plainest())
                    });
                }
                Input::Event(event, &self.args)
            }
            Move::Answer(asker) => {
                let Some((request, probe)) =
                    state.requests.iter().find(|request| request.state == asker).zip(table.probe_of(asker))
                else {
                    return Ending::Blocked;
                };
                Input::Answer(request.id, self.reply.insert(any_reply(world, &table.probes[probe])))
            }
            Move::Wait => return wait(world, state, (1, INFINITY)),
            Move::LongWait => {
                let longest = 4 * self.subject.families.all[self.subject.families.time].durations.largest() + 1_000_000;
                return wait(world, state, (longest, INFINITY));
            }
        };
        Ending::Stepped(self.stepper.step(table, state, input, Seam::to(world)))
    }
}

/// Each choice at any confidence and entropy, a text unlike every example, any text, or a failure.
fn any_reply(world: &mut World<'_>, probe: &Probe) -> Reply {
    let choices = probe.choices.len();
    let which = world.any_number((0, choices as i128 + 1), false, true);
    let which = world.pin(&world.linear(&which)) as usize;
    let verdict = match which {
        _ if which > choices => Verdict::Unusable(Fallback::Error),
        _ if choices == 0 => Verdict::Text(world.any(&Type::Text, true)),
        _ if which == choices => Verdict::Unusable(Fallback::Unsure),
        _ => Verdict::Choice(which as u32),
    };
    let has_reading = choices > 0 && which <= choices;
    let mut up_to = |most| world.any_number((0, if has_reading { most } else { 0 }), true, true);
    Reply { verdict, confidence: up_to(ordinal(1.0)), entropy: up_to(ordinal(probe.most_entropy())) }
}

fn wait(world: &mut World<'_>, state: &mut RunState, length: (i128, i128)) -> Ending {
    let now = world.linear(&state.now);
    let deadlines: Vec<Linear> = state.timers.iter().map(|timer| world.linear(&timer.deadline)).collect();
    if !deadlines.iter().all(|deadline| world.is_at_most_zero(&now.minus(deadline).offset(2))) {
        return Ending::Blocked;
    }
    state.now = world.any_number((0, INFINITY), false, false);
    let later = world.linear(&state.now);
    world.assume_within(&later.minus(&now), length);
    deadlines.iter().for_each(|deadline| world.assume(&later.minus(deadline).offset(1)));
    Ending::Waited
}
