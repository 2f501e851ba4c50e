//! The loop of a run. Other threads read the streams, and on the real clock ask the models, so that this one is
//! always free for the next timer, line or reply.

use super::cursor::{CURSOR, Cursor, StoredEffects};
use crate::error::HostError;
use crate::feed::{Decoder, Feed, Leave, Next, Source, Wait};
use crate::instance::{Instance, Lookahead};
use crate::journal::RunId;
use crate::scheduler::{Clock, Scheduler, Slot, WallClock};
use crate::sink::Sink;
use crate::stream::Stream;
use crate::summary::Summary;
use afsmc_compiler::standard::says_ops_are_reported;
use afsmc_runtime::{MAX_BACKLOG, Origin};
use std::time::{Duration, Instant};

/// How long a busy run gathers steps for one flush, unless flushing is slow.
const FLUSH_EVERY: Duration = Duration::from_millis(20);
/// How many jobs come between two lines on the real clock, so that a machine that keeps itself busy still hears them.
const JOBS_A_TURN: usize = 64;
/// A sleep does not count the time in which the computer sleeps.
const LONGEST_SLEEP: Duration = Duration::from_secs(1);

pub(super) struct Driver<'a> {
    scheduler: Scheduler<&'a mut dyn Sink>,
    /// The input, then the events.
    streams: [Feed; 2],
    is_events_turn: bool,
    /// Nothing on the virtual clock.
    wall: Option<WallClock>,
    /// The stream of the last line, which timers' records carry.
    stream: Stream,
    /// The run had finished before this process, so it takes lines only to refuse them.
    is_refusing: bool,
    awaits_timers: bool,
    lookahead: Lookahead,
    /// As last stored.
    cursor: Option<String>,
    next_flush: Instant,
    /// Reading the clock at every turn would cost as much as a step.
    turns: u8,
}

impl<'a> Driver<'a> {
    pub(super) fn new(
        mut scheduler: Scheduler<&'a mut dyn Sink>,
        clock: Clock,
        (input, decoder): (Source, Decoder),
        events: Option<Source>,
    ) -> Result<Self, HostError> {
        let journal = scheduler.outlet.journal.as_deref();
        let cursor = journal.map(|journal| journal.part::<Cursor>(RunId::LONE, CURSOR)).transpose()?.flatten();
        let (is_resumed, cursor) = (cursor.is_some(), cursor.unwrap_or_default());
        let events = Feed::open(events, Decoder::new(Stream::Events.into()), journal, scheduler.inbox.bell())?;
        let mut streams = [Feed::open(Some(input), decoder, journal, scheduler.inbox.bell())?, events];

        let is_input_continued = streams[0].is_continued();
        let is_refusing =
            scheduler.outlet.summary.steps == 0 && scheduler.runs[Slot::LONE].instance.machine.state().finished;
        for (feed, mut remainder) in streams.iter_mut().zip(cursor.streams) {
            // On the real clock a wait only paces its own stream.
            remainder.wait.take_if(|_| !feed.is_continued() && scheduler.time.epoch.is_some());
            feed.go_on_from(remainder, feed.is_continued(), &scheduler.policy.table);
            feed.notice.take().filter(|_| is_resumed).into_iter().for_each(|notice| scheduler.outlet.notify(&notice));
            if is_refusing {
                feed.leave(Leave::WhenSilent);
            }
        }
        let instance = &mut scheduler.runs[Slot::LONE].instance;
        if let Some(effects) = instance.effects.as_mut().filter(|_| instance.line > 0) {
            cursor.effects.restore(&scheduler.policy.table, effects);
        }
        // The start's own ops come before the first line, so a file's is looked at ahead of its turn.
        let [input, _] = &mut streams;
        let looks_ahead = input.is_file && input.decoder.takes_json();
        let first = if looks_ahead { input.peek(true).map_err(HostError::Input)? } else { None };
        if first.is_some_and(|line| says_ops_are_reported(&line.text)) || (cursor.gives_replies && is_input_continued) {
            scheduler.policy.leave_replies();
        }

        scheduler.time.epoch.take_if(|_| clock == Clock::Virtual);
        let wall = (clock == Clock::Real).then(|| WallClock::start(&mut scheduler.time));
        scheduler.take_due(Slot::LONE);
        Ok(Self {
            scheduler,
            streams,
            is_events_turn: cursor.is_events_turn && is_input_continued,
            wall,
            stream: Stream::Input,
            is_refusing,
            awaits_timers: false,
            lookahead: Lookahead::default(),
            cursor: None,
            next_flush: Instant::now() + FLUSH_EVERY,
            turns: 0,
        })
    }

    pub(super) fn run(mut self) -> (Summary, Result<(), HostError>) {
        while self.may_go_on()
            && match self.wall {
                Some(wall) => self.real_turn(wall),
                None => self.virtual_turn(),
            }
        {}
        // Looking at what is left may take a moment, and no record should wait for that.
        let may_resume = !self.instance().machine.is_over() || self.is_stuck_on_timer();
        self.flush(false);
        let unread = self.streams.iter_mut().filter_map(|feed| feed.close(may_resume)).collect();
        self.flush(true);
        (Summary { unread, ..self.scheduler.lone_summary() }, self.scheduler.outlet.take_failure())
    }

    fn instance(&self) -> &Instance {
        &self.scheduler.runs[Slot::LONE].instance
    }

    /// Whether a timer's fault has ended a stored run. Time stays there, for a mended machine.
    fn is_stuck_on_timer(&self) -> bool {
        self.scheduler.policy.is_durable && self.instance().machine.is_halted() && self.instance().due_timer().is_some()
    }

    fn takes_lines(&self) -> bool {
        self.is_refusing || !self.instance().machine.is_over()
    }

    /// Whether neither a failure nor a request has ended the run. It also keeps a busy run from holding its records back.
    #[inline]
    fn may_go_on(&mut self) -> bool {
        self.turns = self.turns.wrapping_add(1);
        if self.turns.is_multiple_of(8) && Instant::now() >= self.next_flush {
            self.flush(false);
        }
        self.scheduler.may_go_on()
    }

    /// Does the first thing that there is to do, or sleeps until there is one. Says whether the run goes on.
    fn virtual_turn(&mut self) -> bool {
        if self.scheduler.has_commands() {
            if !self.scheduler.hear_commands() && !self.pass_time(self.scheduler.command_wait()) {
                self.sleep();
            }
            return true;
        }
        if self.work() || self.end_waits(false) || (self.takes_lines() && self.take_line()) {
            return true;
        }
        // Time stands still for as long as the input may have more to say at this time.
        let [input, _] = &self.streams;
        let may_pass = !self.is_stuck_on_timer() && (!self.takes_lines() || input.wait.is_some() || input.has_ended());
        if may_pass && self.pass_time(self.stream_wait()) {
            return true;
        }
        let goes_on = self.takes_lines() && !self.streams.iter().all(Feed::has_ended);
        if goes_on {
            self.sleep();
        }
        goes_on
    }

    /// Moves the virtual clock towards the end of a wait, one timer at a time. Says whether there was one.
    fn pass_time(&mut self, wait: Option<(Wait, Origin)>) -> bool {
        wait.map(|(wait, origin)| self.scheduler.pass_time(wait.line, Stream::from(origin).into(), wait.end)).is_some()
    }

    /// Gives timers, work and each stream a turn, or sleeps until one needs it. Says whether the run goes on.
    fn real_turn(&mut self, wall: WallClock) -> bool {
        let until = self.next_wait_end().map_or(wall.now(), |end| end.min(wall.now()));
        while self.scheduler.pass_time(self.instance().line, self.stream.into(), until) {
            self.work_a_while();
            if !self.may_go_on() {
                return false;
            }
        }
        let mut has_moved = self.end_waits(self.instance().machine.is_over() && !self.is_stuck_on_timer());
        has_moved |= self.work_a_while();
        has_moved |= self.scheduler.hear_commands();
        if has_moved | (self.takes_lines() && self.take_line()) {
            return true;
        }
        let agenda = &self.instance().agenda;
        let has_input = !self.streams.iter().all(Feed::has_ended);
        let goes_on = agenda.ops_in_hand() > 0 || (self.takes_lines() && (agenda.awaits_model || has_input));
        if !goes_on && !self.waits_for_timers() {
            return false;
        }
        self.sleep();
        true
    }

    /// With commands, a timer may be what tries one again, so the end of the input is not that of the run.
    fn waits_for_timers(&mut self) -> bool {
        let waits = self.scheduler.has_bindings() && self.scheduler.next_deadline().is_some();
        if waits && !std::mem::replace(&mut self.awaits_timers, true) {
            self.scheduler
                .outlet
                .notify("the input has ended, and the run goes on while a timer is pending; Ctrl-C ends it");
        }
        waits
    }

    /// Of the streams' waits, the one that ends first.
    fn stream_wait(&self) -> Option<(Wait, Origin)> {
        self.streams.iter().filter_map(|feed| Some((feed.wait?, feed.decoder.origin))).min_by_key(|(wait, _)| wait.end)
    }

    fn next_wait_end(&self) -> Option<i64> {
        let of_streams = self.stream_wait().filter(|_| !self.is_stuck_on_timer());
        of_streams.into_iter().chain(self.scheduler.command_wait()).map(|(wait, _)| wait.end).min()
    }

    /// Ends a wait whose time has come, or any. Says whether there was one.
    #[inline]
    fn end_waits(&mut self, anyway: bool) -> bool {
        let now = self.scheduler.time.now;
        self.streams.iter_mut().any(|feed| {
            let ended = feed.wait.take_if(|wait| anyway || wait.end <= now);
            ended.map(|wait| self.scheduler.end_wait(Slot::LONE, feed.decoder.origin, wait)).is_some()
        })
    }

    fn work_a_while(&mut self) -> bool {
        (0..JOBS_A_TURN).take_while(|_| self.work()).count() > 0
    }

    #[inline]
    fn work(&mut self) -> bool {
        let has_worked = self.scheduler.work();
        if self.scheduler.has_launches() {
            self.flush(true);
        }
        has_worked
    }

    /// Takes a line from the stream whose turn it is, or else from the other. On the virtual clock a file never misses its turn.
    #[inline]
    fn take_line(&mut self) -> bool {
        let mut streams = [Stream::Input, Stream::Events];
        streams.rotate_left(self.is_events_turn.into());
        for stream in streams {
            if self.is_held_back(stream) {
                continue;
            }
            if let [input, events] = &mut self.streams
                && input.has_ended()
            {
                events.leave(Leave::WhenPaused);
            }
            let (feed, mut number) = (&mut self.streams[stream as usize], None);
            let next =
                feed.next(&self.scheduler.runs[Slot::LONE].instance, self.wall.is_none() && feed.is_file, |line| {
                    number = Some(line.number);
                    Some(line)
                });
            if let Some(number) = number {
                (self.scheduler.runs[Slot::LONE].instance.line, self.stream) = (number, stream);
                self.scheduler.outlet.summary.lines_after_end += usize::from(self.is_refusing);
            }
            match next {
                Next::Nothing => continue,
                Next::Progress => {}
                Next::Input(line, input) => feed.wait = self.scheduler.take(Slot::LONE, stream.into(), line, input),
                Next::Failure(cause) => self.scheduler.outlet.fail(HostError::Input(cause)),
            }
            // A typed line keeps the turn until it is done.
            self.is_events_turn = (stream == Stream::Events) == feed.decoder.is_busy();
            return true;
        }
        false
    }

    /// Whether a stream has to wait until the work in hand, or a timer, has made room for more.
    #[inline]
    fn is_held_back(&mut self, stream: Stream) -> bool {
        let instance = &self.scheduler.runs[Slot::LONE].instance;
        let is_full = instance.machine.is_backlog_full(stream.into());
        instance.agenda.ops_in_hand() >= MAX_BACKLOG
            || (is_full && instance.agenda.is_at_work())
            || (is_full && self.wall.is_some() && self.lookahead.makes_room(&self.scheduler.policy, instance))
    }

    fn sleep(&mut self) {
        if !self.instance().agenda.is_at_work() {
            self.scheduler.outlet.with_sink(|sink| sink.idle());
        }
        self.flush(true);
        let due = self.scheduler.next_deadline().into_iter().chain(self.next_wait_end()).min();
        let pause = due.zip(self.wall).map(|(due, wall)| due.saturating_sub(wall.now()).try_into().unwrap_or_default());
        self.scheduler.sleep(pause.map(|micros| Duration::from_micros(micros).min(LONGEST_SLEEP)));
        self.next_flush = Instant::now() + FLUSH_EVERY;
    }

    fn flush(&mut self, will_wait: bool) {
        let started = Instant::now();
        if let Some(journal) = self.scheduler.outlet.journal.as_deref_mut() {
            self.streams.iter_mut().for_each(|feed| feed.save(journal, will_wait));
            let (policy, effects) = (&self.scheduler.policy, &self.scheduler.runs[Slot::LONE].instance.effects);
            let cursor = Cursor {
                streams: self.streams.each_ref().map(Feed::remainder),
                is_events_turn: self.is_events_turn,
                gives_replies: policy.leaves_replies,
                effects: effects.as_ref().map(|effects| StoredEffects::of(effects, &policy.table)).unwrap_or_default(),
            };
            let cursor = serde_json::to_string(&cursor).ok();
            if cursor != self.cursor {
                journal.put_json(RunId::LONE, CURSOR.into(), cursor.clone());
                self.cursor = cursor;
            }
        }
        self.scheduler.flush();
        // A large context or a slow disk must not leave the steps a small share of the time.
        self.next_flush = Instant::now() + (4 * started.elapsed()).clamp(FLUSH_EVERY, 25 * FLUSH_EVERY);
    }
}
