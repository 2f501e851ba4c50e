//! One run, without IO: a machine, and the work that it has asked for.

mod agenda;
mod lookahead;
mod policy;
mod tries;

pub(crate) use agenda::{Agenda, Asked, Job};
pub(crate) use lookahead::Lookahead;
pub(crate) use policy::{OpHandler, Policy};
pub(crate) use tries::CallJob;

use crate::op::Op;
use crate::stream::Stream;
use afsmc_compiler::Effects;
use afsmc_runtime::json::Line;
use afsmc_runtime::{Cause, HandlerId, Listener, Machine, Origin, Outcome, Record, Refusal, Timer};
use std::sync::Arc;

/// A run between two inputs.
pub(crate) struct Instance {
    /// A lone run has none.
    pub(crate) key: Option<Arc<str>>,
    /// The scheduler's time at which this run's was zero.
    pub(crate) born: i64,
    pub(crate) machine: Machine,
    pub(crate) agenda: Agenda,
    /// The number of the last input.
    pub(crate) line: u64,
    /// What that input led to, where a typed `expect` may ask.
    pub(crate) effects: Option<Box<Effects>>,
}

/// What a line turned out to be.
pub(crate) enum Decoded {
    /// An event, a wait or an answer.
    Line(Line),
    /// This text could not be read, for this reason.
    Invalid(String, String),
    /// This text, such as a typed `expect`, is no input of the machine.
    Remark(String, Outcome),
    /// With this text the input says that it gives the standard ops' replies itself.
    OpsReported(String),
}

/// Queues each step's ops and questions, and passes its record on.
pub(crate) struct Tap<'a, L> {
    key: Option<&'a str>,
    agenda: &'a mut Agenda,
    effects: Option<&'a mut Effects>,
    policy: &'a Policy,
    next: L,
}

impl Instance {
    /// Starts a run, even one whose start is a fault.
    pub(crate) fn start(policy: &Policy, key: Option<Arc<str>>, born: i64, next: impl Listener) -> Self {
        let (mut agenda, mut effects) = (Agenda::default(), policy.keeps_effects.then(Box::<Effects>::default));
        let mut tap = Tap { key: key.as_deref(), agenda: &mut agenda, effects: effects.as_deref_mut(), policy, next };
        let machine = Machine::start(policy.table.clone(), &mut tap);
        Self { key, born, machine, agenda, line: 0, effects }
    }

    /// Lets `act` move the machine.
    #[inline(always)]
    pub(crate) fn drive<L: Listener>(
        &mut self,
        policy: &Policy,
        origin: Origin,
        next: L,
        act: impl FnOnce(&mut Machine, &mut Tap<'_, L>),
    ) {
        let Self { key, machine, agenda, effects, .. } = self;
        machine.set_origin(origin);
        act(machine, &mut Tap { key: key.as_deref(), agenda, effects: effects.as_deref_mut(), policy, next });
    }

    /// Takes a line. A `wait` moves this run's clock alone.
    pub(crate) fn take(&mut self, policy: &Policy, origin: Origin, line: u64, input: Decoded, next: impl Listener) {
        self.drive(policy, origin, next, |machine, tap| match input {
            Decoded::Line(Line::Answer { probe, ref answer, .. }) if policy.has_model[probe] => {
                machine.note(line, Cause::Answer(probe, None, answer), &Outcome::Refused(Refusal::ModelAnswers), tap);
            }
            Decoded::Line(input) => machine.apply(line, &input, tap),
            Decoded::Invalid(text, reason) => machine.reject(line, &text, reason, tap),
            Decoded::Remark(text, outcome) => machine.note(line, Cause::Remark(&text), &outcome, tap),
            Decoded::OpsReported(text) => machine.note(line, Cause::Remark(&text), &Outcome::Handled, tap),
        });
    }

    /// When the next timer fires, in the scheduler's time.
    #[inline]
    pub(crate) fn next_deadline(&self) -> Option<i64> {
        self.machine.next_deadline().map(|deadline| deadline.saturating_add(self.born))
    }

    /// The open calls as ops, each with how long its try has left, unless it is between two.
    pub(crate) fn calls(&self) -> impl Iterator<Item = (Op, Option<i64>)> {
        let (machine, table) = (&self.machine, self.machine.table());
        machine.open_calls().iter().map(move |call| {
            let (table, args, attempt) = (table.clone(), call.args.clone(), Some(call.attempt));
            let timeout = table.states[call.request.state].call.as_ref().map(|own| own.timeout);
            let timer = machine.state().timers.iter().find(|timer| Some(timer.handler) == timeout);
            let op = Op {
                table,
                op: call.op,
                args,
                number: call.id,
                attempt,
                line: call.line,
                stream: Stream::Input,
                is_owed: false,
            };
            (op, timer.and_then(|timer| timer.deadline.as_whole()).map(|deadline| deadline - machine.now()))
        })
    }

    /// Offers the open calls again, to whoever carries them out. One that is between two tries waits for its next.
    pub(crate) fn offer_calls(&mut self, policy: &Policy) {
        let in_progress = Vec::from_iter(self.calls().filter_map(|(op, left)| left.map(|_| op)));
        in_progress.into_iter().for_each(|op| self.agenda.add_try(policy, op));
    }

    /// A timer whose deadline has come. Between inputs only a run that its fault has ended has one.
    pub(crate) fn due_timer(&self) -> Option<HandlerId> {
        let is_due = |timer: &&Timer| timer.deadline.as_whole().is_some_and(|deadline| deadline <= self.machine.now());
        self.machine.state().timers.iter().find(is_due).map(|timer| timer.handler)
    }
}

impl<L: Listener> Listener for Tap<'_, L> {
    #[inline(always)]
    fn record(&mut self, record: &Record<'_>) {
        match self.key {
            None => self.next.record(record),
            key => self.next.record(&Record { key, ..*record }),
        }
        if let Some(effects) = &mut self.effects {
            effects.add(record);
        }
        if record.report.has_output() || !self.agenda.tries.is_empty() || !record.calls.cancelled.is_empty() {
            self.agenda.add(self.policy, record);
        }
    }

    #[inline]
    fn is_listening(&self) -> bool {
        self.next.is_listening()
    }
}
