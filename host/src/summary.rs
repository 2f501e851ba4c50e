//! Counts what happened in a run.

use crate::instance::Instance;
use crate::op::Op;
use crate::stream::Stream;
use afsmc_runtime::{Arena, Cause, EventId, Fallback, HandlerId, OpId, OpNumber, Outcome, ProbeId, Record, Table};
use std::collections::BTreeMap;
use std::time::Duration;

/// What a run did.
#[derive(Clone, Debug, Default)]
pub struct Summary {
    /// Records, the start included.
    pub steps: usize,
    /// Inputs and raised events that nothing took. Nothing need take a `done`.
    pub refused: usize,
    /// Times that an input was deferred.
    pub deferred: usize,
    /// Inputs that could not be read.
    pub invalid: usize,
    /// Steps that were undone.
    pub faults: usize,
    /// Ops that failed while the machine had no handler for `error`.
    pub unheard_errors: usize,
    /// Each probe's counts.
    pub probes: Arena<ProbeId, ProbeSummary>,
    /// The line and the event of each input that is still deferred, oldest first.
    pub still_deferred: Vec<(u64, EventId)>,
    /// The probes that still wait for an answer.
    pub still_asking: Vec<ProbeId>,
    /// The calls that still wait for a reply.
    pub still_calling: Vec<(OpNumber, OpId)>,
    /// The ops that have not been carried out yet.
    pub unfinished_ops: usize,
    /// The stored ops that stay unfinished, because nothing was there to carry them out.
    pub parked_ops: BTreeMap<OpId, usize>,
    /// The timers that are running, each with the time that it has left, the earliest first.
    pub pending_timers: Vec<(HandlerId, Duration)>,
    /// Among many runs, the time until the first timer of any.
    pub next_timer: Option<Duration>,
    /// What each stream still had when the run ended.
    pub unread: Vec<Unread>,
    /// The lines that were given to a stored run which had finished.
    pub lines_after_end: usize,
    /// The run has reached a `final` state at the top.
    pub is_finished: bool,
    /// A fault at the start, in a timer's step or in the `error` step ended the run.
    pub was_cut_short: bool,
    /// If it was a timer's: that timer, which stays due.
    pub stuck_timer: Option<HandlerId>,
}

/// The part of a stream that a run did not take.
#[derive(Clone, Debug)]
pub struct Unread {
    /// The stream.
    pub stream: Stream,
    /// The number of its first line, if one was seen.
    pub from_line: Option<u64>,
    /// How many of its lines the store keeps for the next run.
    pub stored_lines: usize,
    /// It is a pipe whose writer may have had more.
    pub has_writer: bool,
}

/// How one probe fared.
#[derive(Clone, Debug, Default)]
pub struct ProbeSummary {
    /// Times that it was asked.
    pub calls: usize,
    /// Answers that an arm other than `else` took.
    pub accepted: usize,
    /// Times that `else` was taken, for each of [`Fallback::ALL`].
    pub fallbacks: [usize; Fallback::ALL.len()],
    /// How many answers were timed.
    pub timed: usize,
    /// Their milliseconds in all.
    pub total_ms: f64,
    /// The milliseconds of the slowest.
    pub longest_ms: f64,
}

impl Summary {
    pub(crate) fn new(table: &Table) -> Self {
        Self { probes: table.probes.map(|_| ProbeSummary::default()), ..Self::default() }
    }

    #[inline(always)]
    pub(crate) fn count(&mut self, record: &Record<'_>) {
        self.steps += 1;
        self.refused += record.report.refused.iter().filter(|&&event| event != EventId::DONE).count();
        match record.outcome {
            Outcome::Handled => {}
            Outcome::Deferred => self.deferred += 1,
            Outcome::Refused(_) => {
                self.refused += 1;
                let is_error = matches!(record.cause, Cause::Event(EventId::ERROR, _));
                self.unheard_errors += usize::from(is_error && record.origin.reply_to.is_some());
            }
            Outcome::Invalid(_) => self.invalid += 1,
            Outcome::Fault(_) => self.faults += 1,
        }
        for probe in record.report.requests().filter_map(|(request, _)| record.table.probe_of(request.state)) {
            self.probes[probe].calls += 1;
        }
        if let Cause::Answer(probe, _, answer) = record.cause {
            let probe = &mut self.probes[probe];
            match record.fallback() {
                Some(cause) => probe.fallbacks[cause as usize] += 1,
                None => probe.accepted += usize::from(*record.outcome == Outcome::Handled),
            }
            if let Some(ms) = answer.ms {
                probe.timed += 1;
                probe.total_ms += ms;
                probe.longest_ms = probe.longest_ms.max(ms);
            }
        }
    }

    pub(crate) fn count_parked(&mut self, ops: &[Op]) {
        ops.iter().for_each(|op| *self.parked_ops.entry(op.op).or_default() += 1);
    }

    pub(crate) fn with_what_waits(&self, instance: &Instance, now: i64) -> Self {
        let machine = &instance.machine;
        let left = |deadline: i64| Duration::from_micros((deadline - (now - instance.born)).max(0).unsigned_abs());
        let timers = machine
            .state()
            .timers
            .iter()
            .filter(|timer| !machine.is_over() && !machine.table().is_implicit(timer.handler));
        let mut pending_timers =
            Vec::from_iter(timers.filter_map(|timer| Some((timer.handler, left(timer.deadline.as_whole()?)))));
        pending_timers.sort_by_key(|&(_, left)| left);
        Self {
            pending_timers,
            still_calling: machine.open_calls().iter().map(|call| (call.id, call.op)).collect(),
            unfinished_ops: instance.agenda.ops_in_hand(),
            stuck_timer: instance.due_timer().filter(|_| instance.machine.is_halted()),
            still_deferred: machine.deferred(),
            still_asking: machine
                .state()
                .requests
                .iter()
                .filter_map(|open| machine.table().probe_of(open.state))
                .collect(),
            is_finished: machine.state().finished,
            was_cut_short: instance.machine.is_halted(),
            ..self.clone()
        }
    }
}
