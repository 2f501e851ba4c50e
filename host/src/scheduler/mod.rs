//! Runs on one clock, with one journal and one model service. A lone run is the case of one.
//!
//! A scheduler never waits unless it is told to sleep. Its driver gives it inputs, moves its clock, lets it work, and
//! flushes it. Nothing leaves the process, neither a record nor a command nor a question, before the flush that
//! stores its step.

mod bound;
mod commands;
mod inbox;
mod jobs;
mod keys;
mod outlet;
mod runs;
mod sleepers;

pub(crate) use inbox::Inbox;
pub use inbox::Stop;
pub(crate) use keys::RESIDENT_RUNS;
pub(crate) use runs::Slot;

use crate::clock::Time;
use crate::error::{HostError, StoreError};
use crate::feed::Wait;
use crate::instance::{Decoded, Instance, Lookahead, OpHandler, Policy, Tap};
use crate::journal::{CLOCK, Journal, KEYLESS, Prompt, RunId};
use crate::key_field::KeyField;
use crate::model::Models;
use crate::model_service::{Answering, ModelService, Task};
use crate::op::Op;
use crate::ops::{Bindings, Root, ScratchNotes};
use crate::sink::{Sink, StoredStep};
use crate::stream::Stream;
use crate::summary::Summary;
use afsmc_runtime::json::Line;
use afsmc_runtime::{Cause, MAX_BACKLOG, Machine, Origin, Outcome, Table};
use bound::Bound;
use commands::Commands;
use inbox::Message;
use keys::Keys;
use outlet::{Outlet, Recorder};
use runs::Runs;
use sleepers::Sleepers;
use std::collections::VecDeque;
use std::ops::ControlFlow;
use std::sync::Arc;
use std::time::Duration;

pub(crate) struct Scheduler<S> {
    pub(crate) runs: Runs,
    pub(crate) policy: Policy,
    pub(crate) outlet: Outlet<S>,
    pub(crate) inbox: Inbox,
    pub(crate) time: Time,
    saved_time: Time,
    models: ModelService,
    /// How many tasks the models' thread has.
    model_tasks: usize,
    /// How many of the first of them nobody waits for any more.
    stale_model_tasks: usize,
    /// The run whose conversation the models have, once they get to the last task.
    speaking_for: Option<RunId>,
    keys: Keys,
    /// The field in which a command's lines may name their run.
    pub(crate) key_field: Option<KeyField>,
    sleepers: Sleepers,
    bound: Bound,
    commands: Commands,
    /// The jobs that begin once their steps are on disk.
    launches: VecDeque<(Slot, Launch)>,
    /// Whether a message has been read since the last sleep.
    was_rung: bool,
    woken_by: Option<Message>,
    root: Option<Root>,
    /// The notes of runs without a journal.
    notes: ScratchNotes,
}

/// A job that leaves the process, and so waits for a flush.
enum Launch {
    Model(Task),
    Bound(Op),
}

/// What a scheduler is made of.
#[derive(Default)]
pub(crate) struct Resources {
    pub(crate) answering: Answering,
    pub(crate) root: Option<Root>,
    pub(crate) journal: Option<Box<dyn Journal>>,
    /// What the user should know about that journal.
    pub(crate) notices: Vec<String>,
    pub(crate) bindings: Bindings,
    pub(crate) inbox: Inbox,
    /// A program takes the ops that are only reported, and sends no typed lines.
    pub(crate) is_embedded: bool,
    /// A lone run to go on with, where there is no journal.
    pub(crate) instance: Option<Instance>,
    /// Each run does one job at a time, and takes no line meanwhile.
    pub(crate) is_sequential: bool,
}

impl<S: Sink> Scheduler<S> {
    /// Starts a lone run, even one whose start is a fault, or loads it. [`Scheduler::take_due`] must follow.
    pub(crate) fn lone(
        table: &Arc<Table>,
        mut models: Models,
        mut resources: Resources,
        sink: S,
    ) -> Result<Self, HostError> {
        let mut stored = resources.instance.take();
        if let Some(journal) = &mut resources.journal {
            if journal.part::<u64>(RunId::LONE, KEYLESS)?.is_some() {
                return Err(StoreError::OtherKind { path: journal.real_path().into(), has_keys: true }.into());
            }
            stored = journal.load(RunId::LONE)?;
            let conversation = journal.conversation(RunId::LONE)?;
            if !conversation.is_empty() {
                models.recover(&conversation)?;
            }
        }
        let mut scheduler = Self::new(table, models, resources, sink)?;
        scheduler.speaking_for = Some(RunId::LONE);
        match stored {
            Some(instance) => {
                scheduler.time.now = instance.machine.now();
                scheduler.resume(RunId::LONE, instance);
            }
            None => {
                let recorder = scheduler.outlet.recorder(RunId::LONE, Prompt::Machine);
                scheduler.runs.insert(RunId::LONE, Instance::start(&scheduler.policy, None, 0, recorder));
            }
        }
        Ok(scheduler)
    }

    fn new(table: &Arc<Table>, models: Models, resources: Resources, sink: S) -> Result<Self, HostError> {
        let Resources { answering, root, journal, notices, bindings, inbox, is_embedded, is_sequential, .. } =
            resources;
        let mut policy = Policy {
            has_model: table.probes.ids().map(|probe| models.answers(probe)).collect(),
            hands_ops_over: is_embedded,
            is_durable: journal.is_some(),
            keeps_effects: !is_embedded,
            is_sequential,
            ..Policy::new(table.clone(), models.can_converse())
        };
        bindings.0.keys().for_each(|&op| policy.handlers[op] = OpHandler::Bound);
        let time = journal.as_ref().map(|journal| journal.part(RunId::LONE, CLOCK)).transpose()?.flatten();
        let sender = inbox.stop.inbox.clone();
        let report = move |run, event| match sender.send(Message::Model(run, Box::new(event))) {
            Ok(()) => ControlFlow::Continue(()),
            Err(_) => ControlFlow::Break(()),
        };
        let mut outlet = Outlet::new(sink, Summary::new(table), journal);
        notices.iter().for_each(|notice| outlet.notify(notice));
        Ok(Self {
            runs: Runs::default(),
            policy,
            outlet,
            inbox,
            time: time.unwrap_or_default(),
            saved_time: time.unwrap_or_default(),
            models: ModelService::new(models, table.clone(), answering, report),
            model_tasks: 0,
            stale_model_tasks: 0,
            speaking_for: None,
            keys: Keys::default(),
            key_field: None,
            sleepers: Sleepers::new(false),
            bound: Bound::new(bindings),
            commands: Commands::default(),
            launches: VecDeque::new(),
            was_rung: false,
            woken_by: None,
            root,
            notes: ScratchNotes::default(),
        })
    }

    /// Says where a stored run stands, and takes up its unfinished ops.
    fn resume(&mut self, id: RunId, mut instance: Instance) -> Slot {
        let mut ops = Vec::from_iter(instance.agenda.parked.iter().cloned().chain(instance.calls().map(|(op, _)| op)));
        ops.sort_by_key(Op::id);
        let ops = ops.iter().map(Op::to_json).collect();
        self.outlet.with_sink(|sink| {
            let mut standing = instance.machine.standing(instance.line);
            standing.key = instance.key.as_deref();
            let standing = serde_json::from_str(&serde_json::to_string(&standing)?)?;
            sink.resumed(&StoredStep { outcome: "resumed".into(), ops, ..standing })
        });
        instance.agenda.adopt(&self.policy, self.outlet.journal.as_ref().map_or(&[], |journal| journal.forgets()));
        instance.offer_calls(&self.policy);
        instance.effects = self.policy.keeps_effects.then(Box::default);
        self.outlet.summary.count_parked(&instance.agenda.parked);
        self.runs.insert(id, instance)
    }

    /// Takes what is due in a run that has just been loaded.
    pub(crate) fn take_due(&mut self, slot: Slot) {
        let line = self.runs[slot].instance.line;
        self.drive(slot, Origin::default(), Prompt::Machine, |machine, tap| machine.take_due(line, tap));
    }

    /// Gives a run something from outside, at the present time.
    #[inline(always)]
    pub(crate) fn give(
        &mut self,
        slot: Slot,
        origin: Origin,
        give: impl FnOnce(&mut Machine, &mut Tap<'_, Recorder<'_, S>>),
    ) {
        self.catch_up(slot);
        self.drive(slot, origin, Prompt::Input, give);
    }

    /// Gives a run a line, unless that is a wait, which is for the caller's clock to carry out.
    #[inline]
    pub(crate) fn take(&mut self, slot: Slot, origin: Origin, line: u64, input: Decoded) -> Option<Wait> {
        self.catch_up(slot);
        let resident = &mut self.runs[slot];
        // What a command prints counts among the effects of the line that led to it.
        if origin.reply_to.is_none() && matches!(input, Decoded::Line(_) | Decoded::Invalid(..)) {
            resident.instance.effects.iter_mut().for_each(|effects| effects.clear());
        }
        match input {
            Decoded::Line(Line::Wait(micros @ 0..)) if let Some(end) = self.time.now.checked_add(micros) => {
                return Some(Wait { line, micros, end });
            }
            Decoded::OpsReported(_) => self.policy.leave_replies(),
            _ => {}
        }
        resident.instance.take(&self.policy, origin, line, input, self.outlet.recorder(resident.id, Prompt::Input));
        self.runs.touch(slot);
        None
    }

    /// Records that a wait is over.
    pub(crate) fn end_wait(&mut self, slot: Slot, origin: Origin, Wait { line, micros, .. }: Wait) {
        self.give(slot, origin, |machine, tap| machine.note(line, Cause::Wait(micros), &Outcome::Handled, tap));
    }

    #[inline(always)]
    fn drive(
        &mut self,
        slot: Slot,
        origin: Origin,
        prompt: Prompt,
        act: impl FnOnce(&mut Machine, &mut Tap<'_, Recorder<'_, S>>),
    ) {
        let resident = &mut self.runs[slot];
        resident.instance.drive(&self.policy, origin, self.outlet.recorder(resident.id, prompt), act);
        self.runs.touch(slot);
    }

    /// A run's own clock is moved only when something comes to it.
    #[inline(always)]
    pub(crate) fn catch_up(&mut self, slot: Slot) {
        let Instance { machine, born, line, .. } = &self.runs[slot].instance;
        if machine.now() + born < self.time.now {
            self.advance(slot, *line, Origin::default(), self.time.now);
        }
    }

    #[inline(never)]
    fn advance(&mut self, slot: Slot, line: u64, origin: Origin, until: i64) {
        let until = until - self.runs[slot].instance.born;
        self.drive(slot, origin, Prompt::Machine, |machine, tap| machine.advance(line, until, tap));
    }

    /// When the next timer of any run fires.
    pub(crate) fn next_deadline(&mut self) -> Option<i64> {
        self.next_timer().map(|(deadline, _)| deadline)
    }

    /// Of two at the same time, that of the older run is first, wherever they are.
    #[inline]
    fn next_timer(&mut self) -> Option<(i64, RunId)> {
        if self.sleepers.is_used_up() {
            self.outlet.with_journal(|journal| self.sleepers.refill(journal, |run| self.runs.slot_of(run).is_some()));
        }
        self.runs.next_deadline().into_iter().chain(self.sleepers.first()).min()
    }

    /// Moves the clock to the next timer and fires it, or else to `until`. Says whether a timer fired.
    ///
    /// It goes one timer at a time, so that what a timer asks for can be done before time moves on. Without a `line`,
    /// the record has its run's last.
    #[inline]
    pub(crate) fn pass_time(&mut self, line: Option<u64>, origin: Origin, until: i64) -> bool {
        let due = self.next_timer().filter(|&(deadline, _)| deadline <= until);
        self.time.now = due.map_or(until, |(deadline, _)| deadline).max(self.time.now);
        let Some((deadline, run)) = due else { return false };
        match self.slot_of(run) {
            Some(slot) => self.advance(slot, line.unwrap_or(self.runs[slot].instance.line), origin, deadline),
            None => self.sleepers.remove((deadline, run)),
        }
        true
    }

    /// Whether a line for a run has to wait until its work in hand is done, or that or a timer has made room for more.
    #[inline]
    pub(crate) fn must_wait(&self, slot: Slot, stream: Stream, lookahead: &mut Lookahead) -> bool {
        let instance = &self.runs[slot].instance;
        let (agenda, is_full) = (&instance.agenda, instance.machine.is_backlog_full(stream.into()));
        if self.policy.is_sequential {
            return agenda.is_at_work() || agenda.may_have_jobs();
        }
        agenda.ops_in_hand() >= MAX_BACKLOG
            || (is_full && (agenda.is_at_work() || lookahead.makes_room(&self.policy, instance)))
    }

    /// Whether a job of any run has yet to come back.
    #[inline]
    pub(crate) fn is_at_work(&self) -> bool {
        self.has_commands() || self.has_jobs_out() || self.waiting_jobs() > 0
    }

    /// Whether neither a failure nor a request has ended it.
    #[inline]
    pub(crate) fn may_go_on(&self) -> bool {
        !self.outlet.has_failed() && !self.inbox.stop.is_requested()
    }

    /// Stores the steps so far, and only then puts them out and begins the work that they ask for.
    #[inline(never)]
    pub(crate) fn flush(&mut self) {
        let moved = self.runs.take_unsaved();
        let Self { runs, outlet, commands, time, saved_time, .. } = self;
        outlet.with_journal(|journal| {
            for &slot in &moved {
                let resident = &mut runs[slot];
                resident.instance.agenda.finished.drain(..).for_each(|op| journal.finish_op(resident.id, op));
                journal.save(resident.id, &resident.instance)?;
            }
            commands.save(journal);
            if time.epoch != saved_time.epoch || (time != saved_time && (!moved.is_empty() || journal.has_steps())) {
                journal.put(RunId::LONE, CLOCK, time);
                *saved_time = *time;
            }
            journal.commit()
        });
        outlet.with_sink(Sink::flush);
        if !self.policy.hands_ops_over && outlet.is_open() {
            // If this commit is lost, the ops only go out once more.
            outlet.with_journal(|journal| {
                for &slot in &moved {
                    let resident = &mut runs[slot];
                    resident.instance.agenda.outbox.drain(..).for_each(|op| journal.finish_op(resident.id, op.number));
                }
                journal.commit()
            });
        }
        self.evict();
        self.launch();
        // Rings would pile up in a run that never sleeps.
        if !self.has_jobs_out() {
            self.read_inbox();
        }
    }

    /// Waits until another thread has something, or at most so long. A flush must come first.
    pub(crate) fn sleep(&mut self, longest: Option<Duration>) {
        // The driver may have looked at a stream before its ring was read, so it must look once more.
        if !self.was_rung && self.woken_by.is_none() && !self.runs.has_ready() && self.may_go_on() {
            let message = self.inbox.messages.recv_timeout(longest.unwrap_or(Duration::MAX));
            // What it says happens once the driver has moved the clock.
            self.woken_by = message.ok();
        }
        self.was_rung = false;
    }

    /// The counts so far, of many runs.
    pub(crate) fn keyed_summary(&mut self) -> Summary {
        let next_timer =
            self.next_deadline().map(|due| Duration::from_micros((due - self.time.now).max(0).unsigned_abs()));
        Summary { next_timer, unfinished_ops: self.runs.ops_in_hand(), ..self.outlet.summary.clone() }
    }

    /// The counts so far, with what a lone run still waits for.
    pub(crate) fn lone_summary(&self) -> Summary {
        self.outlet.summary.with_what_waits(&self.runs[Slot::LONE].instance, self.time.now)
    }
}
