//! Symbolic execution: makes a move on the runtime's own step, once for each path that it can take.

mod moves;
mod values;

pub(crate) use moves::{list_moves, may_be_released, wins_tie};

use crate::constraints::Merging;
use crate::model::{Model, Watch};
use crate::precision::Abstraction;
use crate::symbolic::{Move, SymbolicState};
use crate::target::{StepFault, Target};
use afsmc_runtime::{
    EventId, Failed, HandlerId, Input, Outcome, Recovery, Remedy, Reply, Seam, StateId, Stepper, Type, Value,
};

pub(crate) struct Executor<'a> {
    pub(crate) model: &'a Model,
    abstraction: Abstraction,
    stepper: Stepper,
    /// For each of the model's watches, whether it is still of interest.
    pub(crate) is_watched: Vec<bool>,
    /// The caller sets the time before each move, so no move lets any pass.
    pub(crate) is_time_given: bool,
    /// The fields of the input that comes back, where the caller knows them.
    pub(crate) released: Option<Vec<Value>>,
    /// Where the current path has led, and what it did.
    pub(crate) after: SymbolicState<'a>,
    pub(crate) trace: Trace,
    /// The fields of the current path's event, and its answer.
    pub(crate) args: Vec<Value>,
    pub(crate) reply: Option<Reply>,
}

/// What one path did, with the steps that followed a failure.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct Trace {
    pub(crate) ending: Ending,
    pub(crate) fired: Option<HandlerId>,
    pub(crate) taken: Vec<HandlerId>,
    /// Each with whether it was still active at its step's end.
    pub(crate) entered: Vec<(StateId, bool)>,
    pub(crate) hits: Vec<Target>,
}

impl Trace {
    /// As `clone_from`, in the memory that it already has.
    pub(crate) fn copy_from(&mut self, other: &Self) {
        (self.ending, self.fired) = (other.ending, other.fired);
        self.taken.clone_from(&other.taken);
        self.entered.clone_from(&other.entered);
        self.hits.clone_from(&other.hits);
    }
}

/// What became of the move's own input.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) enum Ending {
    Handled,
    Refused,
    Deferred,
    Failed,
    Waited,
    /// The move cannot be made on this path.
    #[default]
    Blocked,
}

impl<'a> Executor<'a> {
    pub(crate) fn new(model: &'a Model, abstraction: Abstraction) -> Self {
        Self {
            model,
            abstraction,
            stepper: Stepper::new(model.table()),
            is_watched: vec![true; model.watches.len()],
            is_time_given: false,
            released: None,
            after: SymbolicState::before_start(model, abstraction),
            trace: Trace::default(),
            args: Vec::new(),
            reply: None,
        }
    }

    /// Makes the move once for each of its paths, for as long as `visit` says to go on, and says whether that was to the end.
    /// Whatever `visit` asks of the constraints forks too.
    pub(crate) fn each_path(
        &mut self,
        from: &SymbolicState<'a>,
        made: Move,
        merging: Merging,
        mut visit: impl FnMut(&mut Self) -> bool,
    ) -> bool {
        self.after.constraints.restart(merging);
        loop {
            self.after.copy_from(from);
            let Trace { fired, taken, entered, hits, .. } = &mut self.trace;
            *fired = None;
            taken.clear();
            entered.clear();
            hits.clear();
            self.trace.ending = self.make(from, made);
            let goes_on = visit(self);
            if !self.after.constraints.decisions.backtrack() {
                return true;
            }
            if !goes_on {
                return false;
            }
        }
    }

    /// About what the current path has cost, in steps on known values.
    pub(crate) fn effort(&self) -> usize {
        let size = self.after.state.active.len() + self.model.vars.len();
        1 + self.stepper.report().transitions.len() / 2 + size / 4 + self.after.constraints.effort()
    }

    fn make(&mut self, from: &SymbolicState<'a>, made: Move) -> Ending {
        if !self.pass_time(made) {
            return Ending::Blocked;
        }
        if matches!(made, Move::Wait | Move::LongWait) || self.after.state.now != from.state.now {
            // What only `reachable` asks is not seen on the way to a timer.
            let is_on_the_way = !matches!(made, Move::Wait | Move::LongWait);
            self.look(|watch, _| watch.after_waits && !(is_on_the_way && watch.after_steps));
        }
        let (model, SymbolicState { constraints, state, backlog }) = (self.model, &mut self.after);
        let table = model.table();
        let (input, failed) = match made {
            Move::Start if model.problem.is_resumed() => return self.resume(),
            Move::Start => (Input::Start, Failed::Start),
            Move::Wait | Move::LongWait => return Ending::Waited,
            Move::Hidden => (Input::Event(model.problem.instrumented.idle, &[]), Failed::Line),
            Move::Timer | Move::Fire(_) => {
                let Ok(Some(due)) = state.due_timer(Seam::to(constraints)) else { return Ending::Blocked };
                (Input::Timer, Failed::Timer(*self.trace.fired.insert(state.timers[due].handler)))
            }
            Move::Event(event) | Move::Release(event) => {
                let is_new = made == Move::Event(event);
                match self.released.as_ref().filter(|_| !is_new) {
                    Some(args) => self.args.clone_from(args),
                    // The host words the reason of an `error`, so the input cannot choose it.
                    None => {
                        values::any_args(model, constraints, event, is_new && event != EventId::ERROR, &mut self.args)
                    }
                }
                if !is_new {
                    backlog.release(event);
                }
                (Input::Event(event, &self.args), Failed::Event(event))
            }
            Move::Answer(asker) => {
                let open = state.requests.iter().find(|request| request.state == asker);
                let Some(request) = open.map(|open| open.id) else { return Ending::Blocked };
                let reply = self.reply.insert(match table.probe_of(asker) {
                    Some(probe) => values::any_answer(table, constraints, &table.probes[probe]),
                    None => values::any_reply(model, constraints, state, asker),
                });
                (Input::Answer(request, reply), Failed::Answer { request, took_else: false })
            }
        };
        let outcome = self.stepper.step(table, state, input, Seam::to(constraints));
        self.conclude(from, made, &outcome);
        match (&outcome, failed) {
            (Outcome::Handled, _) => Ending::Handled,
            (Outcome::Refused(_), _) => Ending::Refused,
            (Outcome::Deferred, _) => Ending::Deferred,
            (_, Failed::Start) => Ending::Blocked,
            (_, Failed::Answer { request, .. }) => self.recover(
                from,
                outcome,
                Failed::Answer { request, took_else: self.stepper.report().fallback.is_some() },
            ),
            _ => self.recover(from, outcome, failed),
        }
    }

    /// Moves the time as far as the move needs, and says whether it can.
    fn pass_time(&mut self, made: Move) -> bool {
        let (model, SymbolicState { constraints, state, .. }) = (self.model, &mut self.after);
        match made {
            _ if self.is_time_given => {}
            Move::Fire(handler) => {
                let Some(position) = state.timers.iter().position(|timer| timer.handler == handler) else {
                    return false;
                };
                state.timers[..=position].rotate_right(1);
                state.timers[0].deadline = state.now.clone();
            }
            _ if self.abstraction.has_clocks() => {}
            Move::Timer => state.now = state.next_deadline(Seam::to(constraints)).unwrap_or(&state.now).clone(),
            Move::Wait => return values::wait(model, constraints, state, 1, 1),
            Move::LongWait => {
                let longest = 4 * model.packs.all[model.packs.time].durations.largest() + 1_000_000;
                return values::wait(model, constraints, state, longest, 1);
            }
            // A timer that the slice leaves out may win a tie with one of its own.
            Move::Hidden if model.packs.reads_now => return values::wait(model, constraints, state, 0, 0),
            _ => {}
        }
        true
    }

    fn resume(&mut self) -> Ending {
        let Some(run) = self.model.problem.resumed_on(self.model.table()) else { return Ending::Blocked };
        self.after.state = run.state;
        run.deferred.iter().for_each(|input| self.after.backlog.defer(input.event, self.abstraction));
        // Going on is no step, so of the conditions that read a step nothing can be said. A step that is refused stands in.
        let SymbolicState { constraints, state, .. } = &mut self.after;
        self.stepper.step(
            self.model.table(),
            state,
            Input::Event(self.model.problem.instrumented.idle, &[]),
            Seam::to(constraints),
        );
        self.look(|watch, _| !watch.is_momentary);
        if self.model.monitor.is_some_and(|monitor| monitor.is_about_states(self.model.table())) {
            self.observe();
        }
        if run.halted {
            self.halt();
        }
        Ending::Handled
    }

    /// Takes what the runtime takes after a failure.
    #[cold]
    fn recover(&mut self, from: &SymbolicState<'a>, mut outcome: Outcome, failed: Failed) -> Ending {
        let (table, mut recovery) = (self.model.table(), Recovery::after(failed));
        while let Some(remedy) = recovery.next(table, &self.after.state, &outcome, self.stepper.report()) {
            let SymbolicState { constraints, state, .. } = &mut self.after;
            outcome = match remedy {
                Remedy::Error => {
                    let reason = if self.model.inputs.is_bare(EventId::ERROR) {
                        "".into()
                    } else {
                        constraints.any(&Type::Text, false)
                    };
                    self.stepper.step(table, state, Input::Event(EventId::ERROR, &[reason]), Seam::to(constraints))
                }
                Remedy::Fallback(request) => {
                    self.stepper.step(table, state, Input::Answer(request, &values::failure()), Seam::to(constraints))
                }
                Remedy::Halt => {
                    self.halt();
                    break;
                }
            };
            self.conclude(from, Move::Event(EventId::ERROR), &outcome);
        }
        Ending::Failed
    }

    fn halt(&mut self) {
        let state = &mut self.after.state;
        state.finished = true;
        state.timers.clear();
        state.requests.clear();
        self.note_the_end();
    }

    /// Takes note of a step.
    #[inline]
    fn conclude(&mut self, from: &SymbolicState<'a>, made: Move, outcome: &Outcome) {
        let (report, Trace { taken, entered, hits, .. }) = (self.stepper.report(), &mut self.trace);
        if outcome.is_failure() {
            return hits.extend(StepFault::of(outcome, report).map(Target::Fault));
        }
        if report.transitions.len() > self.model.most_transitions {
            hits.extend(StepFault::loop_of(report).min().map(|first| Target::Fault(StepFault::Endless(first))));
        }
        taken.extend(report.transitions.iter().map(|taken| taken.handler));
        entered.extend(report.entered.iter().map(|&state| (state, self.after.state.is_in(state))));
        if let (Outcome::Deferred, Move::Event(event)) = (outcome, made) {
            self.after.backlog.defer(event, self.abstraction);
        }
        let has_moved = !entered.is_empty();
        self.look(|watch, after| {
            watch.after_steps && (made == Move::Start || watch.may_differ(&from.state, after, has_moved))
        });
        self.observe();
    }

    #[inline]
    fn look(&mut self, is_concerned: impl Fn(&Watch, &afsmc_runtime::RunState) -> bool) {
        let SymbolicState { constraints, state, .. } = &mut self.after;
        for (watch, _) in self
            .model
            .watches
            .iter()
            .zip(&self.is_watched)
            .filter(|&(watch, &is_watched)| is_watched && is_concerned(watch, state))
        {
            if watch.is_hit(self.stepper.holds(self.model.table(), state, watch.condition, Seam::to(constraints))) {
                self.trace.hits.push(watch.target);
            }
        }
    }

    /// Lets the `leadsto` see a step.
    #[inline]
    fn observe(&mut self) {
        let (Some(monitor), SymbolicState { constraints, state, .. }) = (self.model.monitor, &mut self.after) else {
            return;
        };
        let mut holds =
            |condition| self.stepper.holds(self.model.table(), state, condition, Seam::to(constraints)) == Ok(true);
        let was_owed = self.model.is_owed(state);
        let is_owed = (was_owed || holds(monitor.premise)) && !holds(monitor.conclusion);
        state.vars[monitor.is_owed] = is_owed.into();
        if is_owed && !was_owed {
            state.vars[monitor.since] = state.now.clone();
        }
        self.note_the_end();
    }

    fn note_the_end(&mut self) {
        let is_broken = self.after.state.finished && self.model.is_owed(&self.after.state);
        self.trace.hits.extend(self.model.monitored.filter(|_| is_broken).map(Target::Property));
    }
}
