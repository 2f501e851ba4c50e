//! The loop of a run. Other threads read the streams, and on the real clock ask the models, so that this one is
//! always free for the next timer, line or reply.

use super::cursor::{CURSOR, Cursor, StoredEffects};
use super::router::Router;
use crate::clock::{Clock, WallClock};
use crate::error::HostError;
use crate::feed::{Decoder, Feed, Leave, Next, Source, Wait};
use crate::instance::{Instance, Lookahead};
use crate::journal::RunId;
use crate::scheduler::{Scheduler, Slot};
use crate::sink::Sink;
use crate::stream::Stream;
use crate::summary::{Summary, Unread};
use afsmc_compiler::standard::says_ops_are_reported;
use afsmc_runtime::Origin;
use afsmc_runtime::duration::Seconds;
use std::time::{Duration, Instant};

/// How long a busy run gathers steps for one flush, unless flushing is slow.
const FLUSH_EVERY: Duration = Duration::from_millis(20);
/// The same among many runs, while a job waits for that flush.
const LAUNCH_EVERY: Duration = Duration::from_millis(2);
/// How many jobs come between two lines on the real clock, so that a machine that keeps itself busy still hears them.
const JOBS_A_TURN: usize = 64;

pub(super) struct Driver<'a> {
    scheduler: Scheduler<&'a mut dyn Sink>,
    /// Nothing for a lone run.
    router: Option<Router>,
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
    last_flush: Instant,
    flush_every: Duration,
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
        let router = scheduler.key_field.clone().map(|field| Router::new(field, journal)).transpose()?;
        let is_resumed_alone = router.is_none() && scheduler.outlet.summary.steps == 0;
        let is_refusing = is_resumed_alone && scheduler.runs[Slot::LONE].instance.machine.state().finished;
        for (feed, mut remainder) in streams.iter_mut().zip(cursor.streams) {
            // On the real clock a wait only paces its own stream.
            remainder.wait.take_if(|_| !feed.is_continued() && scheduler.time.epoch.is_some());
            feed.go_on_from(remainder, feed.is_continued(), &scheduler.policy.table);
            feed.notice.take().filter(|_| is_resumed).into_iter().for_each(|notice| scheduler.outlet.notify(&notice));
            if is_refusing {
                feed.leave(Leave::WhenSilent);
            }
        }
        if is_resumed_alone && let Some(effects) = &mut scheduler.runs[Slot::LONE].instance.effects {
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
        if router.is_none() {
            scheduler.take_due(Slot::LONE);
        }
        Ok(Self {
            scheduler,
            router,
            streams,
            is_events_turn: cursor.is_events_turn && is_input_continued,
            wall,
            stream: Stream::Input,
            is_refusing,
            awaits_timers: false,
            lookahead: Lookahead::default(),
            cursor: None,
            last_flush: Instant::now(),
            flush_every: FLUSH_EVERY,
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
        let may_resume = !self.is_over() || self.is_stuck_on_timer();
        self.flush(false);
        let mut unread = Vec::from_iter(self.streams.iter_mut().filter_map(|feed| feed.close(may_resume)));
        self.flush(true);
        let summary = match &self.router {
            None => self.scheduler.lone_summary(),
            Some(router) => {
                let stored_lines = if self.scheduler.policy.is_durable { router.held().len() } else { 0 };
                let held = |(stream, line)| Unread { stream, from_line: Some(line), stored_lines, has_writer: false };
                unread.splice(..0, router.held().next().map(held));
                self.scheduler.keyed_summary()
            }
        };
        (Summary { unread, ..summary }, self.scheduler.outlet.take_failure())
    }

    #[inline]
    fn lone(&self) -> Option<&Instance> {
        self.router.is_none().then(|| &self.scheduler.runs[Slot::LONE].instance)
    }

    #[inline]
    fn is_over(&self) -> bool {
        self.lone().is_some_and(|lone| lone.machine.is_over())
    }

    /// Whether a timer's fault has ended a lone run that is stored. Time stays there, for a mended machine.
    fn is_stuck_on_timer(&self) -> bool {
        self.scheduler.policy.is_durable
            && self.lone().is_some_and(|lone| lone.machine.is_halted() && lone.due_timer().is_some())
    }

    #[inline]
    fn takes_lines(&self) -> bool {
        self.is_refusing || !self.is_over()
    }

    fn has_input(&self) -> bool {
        !self.streams.iter().all(Feed::has_ended) || self.router.as_ref().is_some_and(|router| router.held().len() > 0)
    }

    /// Whether neither a failure nor a request has ended the run. It also keeps a busy run from holding its records back.
    #[inline]
    fn may_go_on(&mut self) -> bool {
        self.turns = self.turns.wrapping_add(1);
        if self.turns.is_multiple_of(8) {
            let patience = if self.scheduler.has_launches() { LAUNCH_EVERY } else { self.flush_every };
            if self.last_flush.elapsed() >= patience || self.scheduler.is_crowded() {
                self.flush(self.scheduler.has_launches());
            }
        }
        self.scheduler.may_go_on()
    }

    /// Does the first thing that there is to do, or sleeps until there is one. Says whether the run goes on.
    fn virtual_turn(&mut self) -> bool {
        if self.work() || self.scheduler.hear_commands() || self.release_line() {
            return true;
        }
        // Other runs' timers of the same time need not wait for the work that one has asked for.
        if self.router.is_some() && self.pass_time(self.stream_wait(), Some(self.scheduler.time.now)) {
            return true;
        }
        let is_at_work = self.scheduler.is_at_work();
        if (!is_at_work && self.end_waits(false)) || (self.takes_lines() && self.take_line()) {
            return true;
        }
        // Time stands still for as long as a job is out, or the input may have more to say at this time.
        let [input, _] = &self.streams;
        let may_pass = !self.is_stuck_on_timer() && (!self.takes_lines() || input.wait.is_some() || input.has_ended());
        let wait = if is_at_work { self.scheduler.command_wait() } else { self.stream_wait().filter(|_| may_pass) };
        if wait.is_some() {
            self.pass_time(wait, None);
            return true;
        }
        let goes_on = is_at_work || (self.takes_lines() && self.has_input());
        if goes_on {
            self.sleep();
        }
        goes_on
    }

    /// Moves the virtual clock one timer towards `until`, or else the end of the wait. Says whether a timer fired.
    fn pass_time(&mut self, wait: Option<(Wait, Origin)>, until: Option<i64>) -> bool {
        let (line, stream) = wait.map_or((None, Stream::Input), |(wait, origin)| (Some(wait.line), origin.into()));
        until
            .or(wait.map(|(wait, _)| wait.end))
            .is_some_and(|until| self.scheduler.pass_time(line, stream.into(), until))
    }

    /// Gives timers, work and each stream a turn, or sleeps until one needs it. Says whether the run goes on.
    fn real_turn(&mut self, wall: WallClock) -> bool {
        let until = self.next_wait_end().map_or(wall.now(), |end| end.min(wall.now()));
        while self.scheduler.pass_time(None, self.stream.into(), until) {
            self.work_a_while();
            if !self.may_go_on() {
                return false;
            }
        }
        let mut has_moved = self.end_waits(self.is_over() && !self.is_stuck_on_timer());
        has_moved |= self.work_a_while();
        has_moved |= self.scheduler.hear_commands();
        has_moved |= self.release_line();
        if has_moved | (self.takes_lines() && self.take_line()) {
            return true;
        }
        // A run that is over finishes its ops, but needs no answer.
        let is_at_work = self.scheduler.is_at_work()
            && (!self.is_over() || self.lone().is_some_and(|lone| lone.agenda.ops_in_hand() > 0));
        let goes_on = is_at_work || (self.takes_lines() && self.has_input()) || self.waits_for_timers();
        if goes_on {
            self.sleep();
        }
        goes_on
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
            let Some(wait) = feed.wait.take_if(|wait| anyway || wait.end <= now) else { return false };
            match self.router {
                None => self.scheduler.end_wait(Slot::LONE, feed.decoder.origin, wait),
                Some(_) => self.scheduler.note_keyless(
                    feed.decoder.origin,
                    wait.line,
                    ("wait", Seconds(wait.micros).to_string()),
                    None,
                ),
            }
            true
        })
    }

    fn work_a_while(&mut self) -> bool {
        (0..JOBS_A_TURN).take_while(|_| self.work()).count() > 0
    }

    /// Many runs' jobs share a flush.
    #[inline]
    fn work(&mut self) -> bool {
        let has_worked = self.scheduler.work();
        if self.scheduler.has_launches() && self.router.is_none() {
            self.flush(true);
        }
        has_worked
    }

    #[inline]
    fn release_line(&mut self) -> bool {
        self.router.as_mut().is_some_and(|router| router.release(&mut self.scheduler))
    }

    /// Takes a line from the stream whose turn it is, or else from the other. On the virtual clock a file never misses its turn.
    #[inline]
    fn take_line(&mut self) -> bool {
        let mut streams = [Stream::Input, Stream::Events];
        streams.rotate_left(self.is_events_turn.into());
        for stream in streams {
            if let [input, events] = &mut self.streams
                && input.has_ended()
            {
                events.leave(Leave::WhenPaused);
            }
            if if self.router.is_some() { self.route_line(stream) } else { self.give_line(stream) } {
                // A typed line keeps the turn until it is done.
                self.is_events_turn = (stream == Stream::Events) == self.streams[stream as usize].decoder.is_busy();
                return true;
            }
        }
        false
    }

    #[inline]
    fn give_line(&mut self, stream: Stream) -> bool {
        if self.scheduler.must_wait(Slot::LONE, stream, &mut self.lookahead) {
            return false;
        }
        let (feed, mut number) = (&mut self.streams[stream as usize], None);
        let next = feed.next(&self.scheduler.runs[Slot::LONE].instance, self.wall.is_none() && feed.is_file, |line| {
            number = Some(line.number);
            Some(line)
        });
        if let Some(number) = number {
            (self.scheduler.runs[Slot::LONE].instance.line, self.stream) = (number, stream);
            self.scheduler.outlet.summary.lines_after_end += usize::from(self.is_refusing);
        }
        match next {
            Next::Nothing => return false,
            Next::Progress => {}
            Next::Input(line, input) => feed.wait = self.scheduler.take(Slot::LONE, stream.into(), line, input),
            Next::Failure(cause) => self.scheduler.outlet.fail(HostError::Input(cause)),
        }
        true
    }

    #[inline]
    fn route_line(&mut self, stream: Stream) -> bool {
        let feed = &mut self.streams[stream as usize];
        let Some(router) = self.router.as_mut().filter(|router| feed.wait.is_none() && !router.is_full()) else {
            return false;
        };
        match feed.next_line(self.wall.is_none() && feed.is_file) {
            Next::Nothing => return false,
            Next::Progress => {}
            Next::Input(_, line) => feed.wait = router.route(&mut self.scheduler, stream, line),
            Next::Failure(cause) => self.scheduler.outlet.fail(HostError::Input(cause)),
        }
        true
    }

    fn sleep(&mut self) {
        if !self.scheduler.is_at_work() {
            self.scheduler.outlet.with_sink(|sink| sink.idle());
        }
        self.flush(true);
        let due = self.scheduler.next_deadline().into_iter().chain(self.next_wait_end()).min();
        self.scheduler.sleep(self.wall.zip(due).map(|(wall, due)| wall.pause_until(due)));
        self.last_flush = Instant::now();
    }

    fn flush(&mut self, will_wait: bool) {
        let started = Instant::now();
        if let Some(journal) = self.scheduler.outlet.journal.as_deref_mut() {
            self.streams.iter_mut().for_each(|feed| feed.save(journal, will_wait));
            self.router.iter_mut().for_each(|router| router.save(journal));
            let lone = self.router.is_none().then(|| &self.scheduler.runs[Slot::LONE].instance);
            let (policy, effects) = (&self.scheduler.policy, lone.and_then(|lone| lone.effects.as_ref()));
            let cursor = Cursor {
                streams: self.streams.each_ref().map(Feed::remainder),
                is_events_turn: self.is_events_turn,
                gives_replies: policy.leaves_replies,
                effects: effects.map(|effects| StoredEffects::of(effects, &policy.table)).unwrap_or_default(),
            };
            let cursor = serde_json::to_string(&cursor).ok();
            if cursor != self.cursor {
                journal.put_json(RunId::LONE, CURSOR.into(), cursor.clone());
                self.cursor = cursor;
            }
        }
        self.scheduler.flush();
        // A large context or a slow disk must not leave the steps a small share of the time.
        // Among many runs on the real clock, though, one run's flood must not hold back another's records.
        let longest = if self.router.is_some() && self.wall.is_some() { FLUSH_EVERY } else { 25 * FLUSH_EVERY };
        (self.flush_every, self.last_flush) = ((4 * started.elapsed()).clamp(FLUSH_EVERY, longest), Instant::now());
    }
}
