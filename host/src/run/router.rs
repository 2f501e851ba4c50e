//! Gives each line of a stream to the run that it names. A line for a run that is busy waits, and holds up no other.

use crate::error::StoreError;
use crate::feed::Wait;
use crate::instance::{Decoded, Lookahead};
use crate::journal::{Journal, RunId};
use crate::key_field::KeyField;
use crate::lines::InputLine;
use crate::scheduler::{Scheduler, Slot};
use crate::sink::Sink;
use crate::stream::Stream;
use afsmc_compiler::standard::says_ops_are_reported;
use afsmc_runtime::json::Line;
use afsmc_runtime::{clipped, duration};
use foldhash::HashMap;
use std::collections::{BTreeMap, VecDeque};

/// The streams are not read while so many lines wait, or so many bytes.
const MOST_HELD: (usize, usize) = (100_000, 256 << 20);
/// How much of a line that belongs to no run its record repeats.
const REPEATED_CHARACTERS: usize = 1_000;
/// How the names of the journal's parts begin.
const HELD: &str = "held/";

pub(super) struct Router {
    field: KeyField,
    /// The lines that have been read and not taken, by the order of reading.
    held: BTreeMap<u64, (bool, InputLine)>,
    bytes: usize,
    /// Those of each run.
    queues: HashMap<Slot, (VecDeque<u64>, Lookahead)>,
    /// That of the last run that had no lines waiting.
    lookahead: (Slot, Lookahead),
    /// Those that an earlier process left, and that have not been looked at.
    inherited: VecDeque<u64>,
    next: u64,
    /// The journal has the lines before this, and also these that have been taken since.
    saved: u64,
    taken: Vec<u64>,
}

impl Router {
    pub(super) fn new(field: KeyField, journal: Option<&(dyn Journal + 'static)>) -> Result<Self, StoreError> {
        let parts = journal.map(|journal| journal.parts(RunId::LONE, HELD)).transpose()?.unwrap_or_default();
        let held: BTreeMap<u64, (bool, InputLine)> =
            parts.into_iter().filter_map(|(name, line)| Some((name[HELD.len()..].parse().ok()?, line))).collect();
        let (next, bytes) =
            (held.keys().last().map_or(0, |last| last + 1), held.values().map(|(_, line)| line.text.len()).sum());
        let inherited = held.keys().copied().collect();
        Ok(Self {
            field,
            held,
            bytes,
            queues: HashMap::default(),
            lookahead: (Slot::LONE, Lookahead::default()),
            inherited,
            next,
            saved: next,
            taken: Vec::new(),
        })
    }

    /// The lines that wait: whether each is of the events, and its number.
    pub(super) fn held(&self) -> impl ExactSizeIterator<Item = (Stream, u64)> {
        self.held.values().map(|(is_event, line)| (stream_of(*is_event), line.number))
    }

    pub(super) fn is_full(&self) -> bool {
        self.held.len() >= MOST_HELD.0 || self.bytes >= MOST_HELD.1
    }

    /// Takes a line, or keeps it for later. A wait is for the caller's clock to carry out.
    #[inline]
    pub(super) fn route(
        &mut self,
        scheduler: &mut Scheduler<impl Sink>,
        stream: Stream,
        line: InputLine,
    ) -> Option<Wait> {
        let (slot, input) = match self.address(scheduler, stream, &line) {
            Ok(addressed) => addressed,
            Err(wait) => return wait,
        };
        if scheduler.runs[slot].is_watched || scheduler.must_wait(slot, stream, self.lookahead_of(slot)) {
            self.bytes += line.text.len();
            self.held.insert(self.next, (stream == Stream::Events, line));
            self.queue(scheduler, slot, self.next);
            self.next += 1;
        } else {
            give(scheduler, slot, stream, line.number, input);
        }
        None
    }

    fn lookahead_of(&mut self, slot: Slot) -> &mut Lookahead {
        if self.lookahead.0 != slot {
            self.lookahead = (slot, Lookahead::default());
        }
        &mut self.lookahead.1
    }

    fn queue(&mut self, scheduler: &mut Scheduler<impl Sink>, slot: Slot, held: u64) {
        self.queues.entry(slot).or_default().0.push_back(held);
        scheduler.runs[slot].is_watched = true;
        scheduler.runs.touch(slot);
    }

    /// Takes a line that has waited, if its run is ready for it. Says whether there was one.
    #[inline]
    pub(super) fn release(&mut self, scheduler: &mut Scheduler<impl Sink>) -> bool {
        !self.held.is_empty() && self.release_next(scheduler)
    }

    fn release_next(&mut self, scheduler: &mut Scheduler<impl Sink>) -> bool {
        if let Some(held) = self.inherited.pop_front() {
            let (is_event, line) = &self.held[&held];
            match self.address(scheduler, stream_of(*is_event), line) {
                Ok((slot, _)) => self.queue(scheduler, slot, held),
                Err(_) => drop(self.remove(held)),
            }
            return true;
        }
        while let Some(slot) = scheduler.runs.next_changed() {
            let Some((queue, lookahead)) = self.queues.get_mut(&slot) else { continue };
            let is_ready = |held: &mut u64| !scheduler.must_wait(slot, stream_of(self.held[held].0), lookahead);
            let Some(held) = queue.pop_front_if(is_ready) else { continue };
            if queue.is_empty() {
                self.queues.remove(&slot);
                scheduler.runs[slot].is_watched = false;
            }
            if let Some((stream, line)) = self.remove(held)
                && let Ok((slot, input)) = self.address(scheduler, stream, &line)
            {
                give(scheduler, slot, stream, line.number, input);
            }
            return true;
        }
        false
    }

    fn remove(&mut self, held: u64) -> Option<(Stream, InputLine)> {
        let (is_event, line) = self.held.remove(&held)?;
        self.bytes -= line.text.len();
        self.taken.extend(Some(held).filter(|&held| held < self.saved));
        Some((stream_of(is_event), line))
    }

    pub(super) fn save(&mut self, journal: &mut (dyn Journal + 'static)) {
        self.taken.drain(..).for_each(|held| journal.put_json(RunId::LONE, format!("{HELD}{held}"), None));
        self.held.range(self.saved..).for_each(|(held, line)| journal.put(RunId::LONE, format!("{HELD}{held}"), line));
        self.saved = self.next;
    }

    /// A line's run, which an event starts, and what the line is to it. A line of no run is dealt with, unless it is a wait.
    fn address(
        &self,
        scheduler: &mut Scheduler<impl Sink>,
        stream: Stream,
        InputLine { number, text, flaw, .. }: &InputLine,
    ) -> Result<(Slot, Decoded), Option<Wait>> {
        let wait = |micros| scheduler.time.now.checked_add(micros).map(|end| Wait { line: *number, micros, end });
        let typed_wait = text.trim().strip_prefix("wait ").and_then(|span| duration::parse(span.trim()).ok());
        let addressed = self.field.read(&scheduler.policy.table, text);
        let flaw = match (flaw, addressed.key, addressed.line) {
            (Some(flaw), ..) => Some(flaw.clone()),
            (_, _, Ok(Line::Wait(micros))) if let wait @ Some(_) = wait(micros) => return Err(wait),
            _ if let wait @ Some(_) = typed_wait.filter(|&micros| micros >= 0).and_then(wait) => return Err(wait),
            (_, _, Ok(Line::Wait(_))) => Some("a wait keeps the clock within 292,000 years".into()),
            _ if says_ops_are_reported(text) => {
                scheduler.policy.leave_replies();
                None
            }
            (_, Ok(key), line) => {
                match scheduler.find(&key).or_else(|| addressed.is_event.then(|| scheduler.start(&key))) {
                    Some(slot) => {
                        return Ok((
                            slot,
                            line.map_or_else(|flaw| Decoded::Invalid(text.clone(), flaw), Decoded::Line),
                        ));
                    }
                    None => Some(format!("there is no run `{}`, and only an event starts one", clipped(&key, 60))),
                }
            }
            (_, Err(flaw), _) => Some(flaw),
        };
        let input = (if flaw.is_some() { "unreadable" } else { "remark" }, clipped(text, REPEATED_CHARACTERS));
        scheduler.note_keyless(stream.into(), *number, input, flaw);
        Err(None)
    }
}

fn give(scheduler: &mut Scheduler<impl Sink>, slot: Slot, stream: Stream, line: u64, input: Decoded) {
    scheduler.catch_up(slot);
    scheduler.runs[slot].instance.line = line;
    scheduler.take(slot, stream.into(), line, input);
}

fn stream_of(is_event: bool) -> Stream {
    if is_event { Stream::Events } else { Stream::Input }
}
