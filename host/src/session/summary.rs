//! Counts what happened in a run.

use afsmc_runtime::{Arena, Cause, EventId, Fallback, Machine, Outcome, ProbeId, Record, Table};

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
    /// The ops that have not been carried out yet.
    pub unfinished_ops: usize,
    /// The run ended while its events' pipe was still being filled.
    pub left_events_unread: bool,
    /// The run has reached a `final` state at the top.
    pub is_finished: bool,
    /// A fault at the start or in the `error` step ended the run.
    pub was_cut_short: bool,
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
    pub(super) fn new(table: &Table) -> Self {
        Self { probes: table.probes.map(|_| ProbeSummary::default()), ..Self::default() }
    }

    #[inline(always)]
    pub(super) fn count(&mut self, record: &Record<'_>) {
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

    pub(super) fn with_what_waits(&self, machine: &Machine) -> Self {
        Self {
            still_deferred: machine.deferred(),
            still_asking: machine
                .state()
                .requests
                .iter()
                .filter_map(|open| machine.table().probe_of(open.state))
                .collect(),
            is_finished: machine.state().finished,
            was_cut_short: machine.is_over() && !machine.state().finished,
            ..self.clone()
        }
    }
}
