//! A host's thread: it takes requests, timers and jobs in turn, and answers each request once its steps are on disk.

use super::request::{Action, Rejection, Request, Responder, Token};
use super::shared::Shared;
use super::waiters::{Waiter, Waiters};
use crate::clock::WallClock;
use crate::error::HostError;
use crate::instance::Decoded;
use crate::journal::Receipt;
use crate::scheduler::{Scheduler, Slot};
use crate::summary::Summary;
use afsmc_runtime::json::Line;
use afsmc_runtime::{MAX_BACKLOG, Origin};
use std::error::Error;
use std::sync::Arc;
use std::time::{Duration, Instant};

/// How long a busy host gathers steps for one commit.
const GATHER: Duration = Duration::from_millis(4);
/// How many jobs come between two requests.
const JOBS_A_TURN: usize = 16;
/// A sender is answered after so many records, even if its run goes on asking.
const MOST_RECORDS: usize = 1_000;
/// How many senders may wait for one run's probes.
const MOST_WAITERS: usize = 1_000;
/// How long the store is left alone after it has failed.
const RETRY_AFTER: Duration = Duration::from_millis(250);

pub(super) struct Worker {
    scheduler: Scheduler<Waiters>,
    shared: Arc<Shared>,
    wall: WallClock,
    /// Those who are answered after the next commit.
    settled: Vec<Waiter>,
    /// What was last said of a failure, so that one that lasts is said once.
    last_failure: Option<String>,
}

impl Worker {
    /// The store is committed to at once, so that readers find it and a failure is the caller's.
    pub(super) fn new(mut scheduler: Scheduler<Waiters>, shared: Arc<Shared>) -> Result<Self, HostError> {
        let wall = WallClock::start(&mut scheduler.time);
        scheduler.flush();
        scheduler.outlet.take_failure()?;
        shared.metrics().summary = scheduler.outlet.summary.clone();
        Ok(Self { scheduler, shared, wall, settled: Vec::new(), last_failure: None })
    }

    pub(super) fn run(mut self) -> Summary {
        let mut gathering_since = Instant::now();
        while !self.scheduler.inbox.stop.is_requested() {
            let has_moved = self.turn();
            if has_moved
                && self.scheduler.may_go_on()
                && gathering_since.elapsed() < GATHER
                && !self.scheduler.is_crowded()
            {
                continue;
            }
            self.commit();
            if !has_moved {
                let pause = self
                    .scheduler
                    .next_deadline()
                    .into_iter()
                    .chain(self.scheduler.command_wait().map(|(wait, _)| wait.end));
                let pause = pause.min().map(|due| self.wall.pause_until(due));
                self.scheduler.sleep(pause);
            }
            gathering_since = Instant::now();
        }
        // What has been accepted is applied. Whoever still waits for a probe gets the records so far.
        while let Some(request) = self.next_request() {
            self.serve(request);
        }
        self.settled.extend(self.scheduler.outlet.sink.by_key.drain().flat_map(|(_, waiters)| waiters));
        self.commit();
        self.scheduler.keyed_summary()
    }

    fn next_request(&self) -> Option<Request> {
        self.shared.queue().pop()
    }

    /// Says whether there was anything to do.
    fn turn(&mut self) -> bool {
        // Timers that are overdue hold up no request: a run catches up with its own before it takes anything.
        self.scheduler.time.now = self.wall.now();
        let mut has_moved = self.scheduler.pass_time(None, Origin::default(), self.scheduler.time.now);
        has_moved |= self.next_request().map(|request| self.serve(request)).is_some();
        has_moved |= (0..JOBS_A_TURN).take_while(|_| self.scheduler.work()).count() > 0;
        has_moved |= self.scheduler.hear_commands();
        while let Some(slot) = self.scheduler.runs.next_changed() {
            self.settle(slot);
        }
        has_moved
    }

    fn serve(&mut self, Request { key, action, .. }: Request) {
        let slot = self.scheduler.find(&key);
        match (action, slot) {
            (action, _) if self.scheduler.outlet.has_lost_journal => self.reject_after_commit(action),
            (Action::Send { input, token, responder }, _) => self.send(key, slot, input, token, responder),
            (Action::Erase(responder), Some(_)) => responder.respond(self.erase(&key)),
            (Action::Erase(responder), None) => responder.respond(Err(Rejection::UnknownKey)),
        }
    }

    fn reject_after_commit(&mut self, action: Action) {
        action.reject(self.commit().unwrap_or(Rejection::Stopped));
    }

    fn send(
        &mut self,
        key: String,
        slot: Option<Slot>,
        input: Decoded,
        token: Option<Token>,
        responder: Responder<Vec<String>>,
    ) {
        let flaw = if let Decoded::Invalid(_, flaw) = &input { Some(flaw.clone()) } else { None };
        let mut receipt = Receipt {
            hash: token.as_ref().map_or(0, |token| token.hash),
            line: 1,
            first_step: 0,
            flaw,
            last_seq: None,
        };
        let token = token.map(|token| token.name);
        let Some(slot) = slot else {
            if !matches!(input, Decoded::Line(Line::Event(..))) {
                return responder.respond(Err(receipt.flaw.map_or(Rejection::UnknownKey, Rejection::invalid)));
            }
            self.wait(&key, Waiter { receipt: receipt.clone(), token: token.clone(), records: Vec::new(), responder });
            let slot = self.scheduler.start(&key);
            return self.give(slot, input, token, &receipt);
        };

        let run = self.scheduler.runs[slot].id;
        let earlier = token
            .as_ref()
            .and_then(|token| self.scheduler.outlet.with_journal(|journal| journal.receipt(run, token))?);
        if let Some((earlier, records)) = earlier {
            if earlier.hash != receipt.hash {
                return responder
                    .respond(Err(Rejection::invalid("this idempotency key has been used for another input")));
            }
            let waiter = Waiter { receipt: earlier, token, records, responder };
            if waiter.receipt.last_seq.is_some() {
                return self.settled.push(waiter);
            }
            self.wait(&key, waiter);
            return self.watch(slot);
        }
        if let Some(reason) = self.lack_of_room(&key, slot, &input) {
            return responder.respond(Err(Rejection::Busy(reason)));
        }
        self.scheduler.catch_up(slot);
        let instance = &self.scheduler.runs[slot].instance;
        (receipt.line, receipt.first_step) = (instance.line + 1, instance.machine.steps());
        self.wait(&key, Waiter { receipt: receipt.clone(), token: token.clone(), records: Vec::new(), responder });
        self.give(slot, input, token, &receipt);
    }

    fn lack_of_room(&self, key: &str, slot: Slot, input: &Decoded) -> Option<&'static str> {
        let instance = &self.scheduler.runs[slot].instance;
        let waiters = self.scheduler.outlet.sink.by_key.get(key).map_or(0, Vec::len);
        let machine = &instance.machine;
        let is_deferred =
            matches!(input, Decoded::Line(Line::Event(event, _)) if machine.state().defers(machine.table(), *event));
        let reasons = [
            (is_deferred && machine.is_backlog_full(Origin::default()), "this run has too many deferred inputs"),
            (waiters >= MOST_WAITERS, "too many inputs are waiting for this run's probes"),
            (instance.agenda.ops_in_hand() >= MAX_BACKLOG, "this run has too many unfinished ops"),
        ];
        reasons.into_iter().find_map(|(is_so, reason)| is_so.then_some(reason))
    }

    fn wait(&mut self, key: &str, waiter: Waiter) {
        self.scheduler.outlet.sink.by_key.entry(key.into()).or_default().push(waiter);
    }

    fn watch(&mut self, slot: Slot) {
        self.scheduler.runs[slot].is_watched = true;
        self.scheduler.runs.touch(slot);
    }

    fn give(&mut self, slot: Slot, input: Decoded, token: Option<String>, receipt: &Receipt) {
        self.scheduler.runs[slot].instance.line = receipt.line;
        self.scheduler.take(slot, Origin::default(), receipt.line, input);
        self.watch(slot);
        self.settle(slot);
        // One that has been settled has its receipt already.
        if let Some(token) = token.filter(|_| self.scheduler.runs[slot].is_watched) {
            let run = self.scheduler.runs[slot].id;
            self.scheduler.outlet.with_journal(|journal| journal.set_receipt(run, &token, receipt, false));
        }
    }

    /// Makes ready the answers of those of a run's senders who have all their records.
    fn settle(&mut self, slot: Slot) {
        let Scheduler { runs, outlet, policy, .. } = &mut self.scheduler;
        let (resident, first) = (&mut runs[slot], self.settled.len());
        let (instance, key) = (&resident.instance, resident.instance.key.as_deref().unwrap_or_default());
        let Some(waiters) = outlet.sink.by_key.get_mut(key) else { return };
        let has_all = |waiter: &mut Waiter| {
            waiter.records.len() >= MOST_RECORDS
                || !instance.agenda.owes_answer(policy, instance.machine.state(), waiter.receipt.line)
        };
        self.settled.extend(waiters.extract_if(.., has_all));
        if waiters.is_empty() {
            outlet.sink.by_key.remove(key);
            resident.is_watched = false;
        }
        for (token, receipt) in
            self.settled[first..].iter().filter_map(|waiter| Some((waiter.token.as_ref()?, &waiter.receipt)))
        {
            outlet.with_journal(|journal| journal.set_receipt(resident.id, token, receipt, true));
        }
    }

    fn erase(&mut self, key: &str) -> Result<(), Rejection> {
        self.settled.extend(self.scheduler.outlet.sink.by_key.remove(key).into_iter().flatten());
        self.commit().map_or(Ok(()), Err)?;
        // The commit may have let it leave memory.
        if let Some(slot) = self.scheduler.find(key) {
            self.scheduler.erase(slot);
        }
        self.commit().map_or(Ok(()), Err)
    }

    /// Stores the steps so far, and answers their senders. Gives what they were told if the store failed.
    fn commit(&mut self) -> Option<Rejection> {
        let (started, steps) = (Instant::now(), self.scheduler.outlet.summary.steps);
        self.scheduler.flush();
        let failure = self.scheduler.outlet.take_failure().err().map(|failure| with_causes(&failure));
        let is_lost = self.scheduler.outlet.has_lost_journal;
        let mut metrics = self.shared.metrics();
        if metrics.summary.steps != steps {
            (metrics.commits, metrics.commit_seconds) =
                (metrics.commits + 1, metrics.commit_seconds + started.elapsed().as_secs_f64());
            metrics.summary.clone_from(&self.scheduler.outlet.summary);
        }
        metrics.resident_runs = self.scheduler.runs.len();
        *(if is_lost { &mut metrics.store_failures } else { &mut metrics.model_failures }) +=
            u64::from(failure.is_some());
        drop(metrics);
        let rejection =
            is_lost.then(|| Rejection::Storage(failure.clone().or(self.last_failure.clone()).unwrap_or_default()));
        if let Some(rejection) = &rejection {
            self.recover(rejection);
        }
        if let Some(failure) = failure.filter(|failure| Some(failure) != self.last_failure.as_ref()) {
            self.scheduler.outlet.notify(&failure);
            self.last_failure = Some(failure);
        }
        for Waiter { receipt, records, responder, .. } in self.settled.drain(..) {
            responder.respond(match receipt.flaw {
                None => Ok(records),
                Some(reason) => Err(Rejection::Invalid { reason, records }),
            });
        }
        rejection
    }

    /// The runs in memory are ahead of the store, so they are read from it again. Their timers then fire as if the host had been away.
    fn recover(&mut self, rejection: &Rejection) {
        let waiters = self.scheduler.outlet.sink.by_key.drain().flat_map(|(_, waiters)| waiters);
        self.settled.drain(..).chain(waiters).for_each(|waiter| waiter.responder.respond(Err(rejection.clone())));
        std::thread::sleep(RETRY_AFTER);
        self.scheduler.start_over();
    }
}

/// Even after a panic, nobody is left waiting.
impl Drop for Worker {
    fn drop(&mut self) {
        self.shared.queue().is_closed = true;
        while self.next_request().is_some() {}
    }
}

fn with_causes(failure: &HostError) -> String {
    let chain = std::iter::successors(Some(failure as &dyn Error), |&failure| failure.source());
    Vec::from_iter(chain.map(ToString::to_string)).join(": ")
}
