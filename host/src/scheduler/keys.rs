//! Many runs, each under a key. With a journal, only those that are busy or were lately are in memory.

use super::sleepers::Sleepers;
use super::{Resources, Scheduler, Slot};
use crate::error::{HostError, StoreError};
use crate::instance::Instance;
use crate::journal::{KEYLESS, Prompt, RunId};
use crate::model::Models;
use crate::sink::{Sink, StoredStep};
use afsmc_runtime::duration::SECOND;
use afsmc_runtime::json::Fields;
use afsmc_runtime::{Origin, Table};
use std::collections::BTreeSet;
use std::sync::Arc;

/// How many runs with small contexts stay in memory, unless a program says otherwise.
pub(crate) const RESIDENT_RUNS: usize = 10_000;
/// Stored runs are taken up only while fewer jobs than this wait.
const MOST_LAUNCHES: usize = 1_024;

#[derive(Default)]
pub(super) struct Keys {
    /// Nothing for a lone run.
    pub(super) resident_runs: Option<usize>,
    last_id: i64,
    /// The stored runs with unfinished work that this process has not taken up yet.
    pub(super) unresumed: BTreeSet<RunId>,
    keyless_records: u64,
}

impl<S: Sink> Scheduler<S> {
    pub(crate) fn keyed(
        table: &Arc<Table>,
        models: Models,
        resources: Resources,
        resident_runs: usize,
        sink: S,
    ) -> Result<Self, HostError> {
        let mut scheduler = Self::new(table, models, resources, sink)?;
        // Only what a command prints is typed, and its run gets its effects then.
        (scheduler.keys.resident_runs, scheduler.policy.keeps_effects) = (Some(resident_runs), false);
        if let Some(journal) = &mut scheduler.outlet.journal {
            if journal.load(RunId::LONE)?.is_some() {
                return Err(StoreError::OtherKind { path: journal.real_path().into(), has_keys: false }.into());
            }
            let keyless = journal.part(RunId::LONE, KEYLESS)?;
            scheduler.keys.keyless_records = keyless.unwrap_or_default();
            if keyless.is_none() {
                journal.put(RunId::LONE, KEYLESS, &0);
            }
        }
        scheduler.survey_journal();
        scheduler.outlet.take_failure().map(|()| scheduler)
    }

    fn survey_journal(&mut self) {
        let has_models = self.policy.has_model.iter().any(|&has_model| has_model);
        let found = self.outlet.with_journal(|journal| {
            Ok((journal.open_for_keys(self.policy.is_sequential)?, journal.unfinished_runs(has_models)?))
        });
        self.sleepers = Sleepers::new(found.is_some());
        let (RunId(last), unresumed) = found.unwrap_or((RunId::LONE, Vec::new()));
        (self.keys.last_id, self.keys.unresumed) = (last.max(self.keys.last_id), unresumed.into_iter().collect());
    }

    /// The run of a key, if there is one.
    #[inline]
    pub(crate) fn find(&mut self, key: &str) -> Option<Slot> {
        self.runs.find(key).or_else(|| {
            let (id, instance) = self.outlet.with_journal(|journal| journal.load_key(key))??;
            Some(self.wake(id, instance))
        })
    }

    /// Starts the run of a key that has none.
    pub(crate) fn start(&mut self, key: &str) -> Slot {
        self.keys.last_id += 1;
        let id = RunId(self.keys.last_id);
        let recorder = self.outlet.recorder(id, Prompt::Machine);
        self.runs.insert(id, Instance::start(&self.policy, Some(key.into()), self.time.now, recorder))
    }

    pub(super) fn slot_of(&mut self, id: RunId) -> Option<Slot> {
        self.runs.slot_of(id).or_else(|| {
            let instance = self.outlet.with_journal(|journal| journal.load(id))??;
            Some(self.wake(id, instance))
        })
    }

    fn wake(&mut self, id: RunId, mut instance: Instance) -> Slot {
        instance.next_deadline().into_iter().for_each(|deadline| self.sleepers.remove((deadline, id)));
        if !self.keys.unresumed.remove(&id) {
            instance.agenda.adopt(&self.policy, &[]);
            return self.runs.insert(id, instance);
        }
        let slot = self.resume(id, instance);
        self.take_due(slot);
        slot
    }

    /// Takes up the next stored run that has unfinished work. Says whether there was one.
    pub(super) fn resume_next(&mut self) -> bool {
        let next = self.keys.unresumed.first().copied().filter(|_| self.waiting_jobs() < MOST_LAUNCHES);
        next.inspect(|&id| _ = self.slot_of(id)).map(|id| self.keys.unresumed.remove(&id)).is_some()
    }

    /// Whether so many runs are in memory that they should be saved, to let some go.
    #[inline]
    pub(crate) fn is_crowded(&self) -> bool {
        self.policy.is_durable
            && self.keys.resident_runs.is_some_and(|most| self.runs.len() > 3 * most + self.waiting_jobs())
    }

    pub(super) fn evict(&mut self) {
        let Some(most) = self.keys.resident_runs.filter(|&most| self.runs.weight() > most) else { return };
        let Some(journal) = &mut self.outlet.journal else { return };
        self.runs.evict(most, |resident| {
            journal.release(resident.id);
            resident
                .instance
                .next_deadline()
                .into_iter()
                .for_each(|deadline| self.sleepers.insert((deadline, resident.id)));
        });
    }

    /// Records a line that belongs to no run, such as a wait. With a `flaw` it is invalid.
    pub(crate) fn note_keyless(&mut self, origin: Origin, line: u64, input: (&str, String), flaw: Option<String>) {
        let record = StoredStep {
            key: Some(None),
            step: self.keys.keyless_records,
            line,
            stream: origin.stream.map(String::from),
            time: self.time.now as f64 / SECOND as f64,
            outcome: if flaw.is_some() { "invalid" } else { "handled" }.into(),
            reason: flaw.map(|flaw| format!("line {line}: {flaw}")),
            input: Some(Fields(vec![(input.0.into(), input.1.into())])),
            ..StoredStep::default()
        };
        self.keys.keyless_records += 1;
        self.outlet.summary.steps += 1;
        self.outlet.summary.invalid += usize::from(record.reason.is_some());
        self.outlet.with_journal(|journal| {
            journal.put(RunId::LONE, KEYLESS, &self.keys.keyless_records);
            journal.append_keyless(&record, self.time.now)
        });
        self.outlet.with_sink(|sink| sink.keyless(&record));
    }

    /// Removes a run for good, and ends what was being done for it. A flush must have come since it last changed.
    #[cfg(feature = "store")]
    pub(crate) fn erase(&mut self, slot: Slot) {
        self.abandon_jobs(|other| other == slot);
        if let Some(resident) = self.runs.remove(slot) {
            self.outlet.with_journal(|journal| journal.erase(resident.id));
        }
    }

    /// Goes back to the journal's last commit after its failure, as a new process would.
    #[cfg(feature = "store")]
    pub(crate) fn start_over(&mut self) {
        self.abandon_jobs(|_| true);
        (self.runs, self.speaking_for, self.stale_model_tasks) = (Default::default(), None, self.model_tasks);
        self.outlet.regain_journal();
        self.saved_time = Default::default();
        self.survey_journal();
    }
}
