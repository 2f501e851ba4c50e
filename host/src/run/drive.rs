//! The loop of a run. Other threads read the streams, and on the real clock ask the models, so that this one is
//! always free for the next timer, line or reply.

use super::command::Running;
use super::decode::Decoder;
use super::feed::Feed;
use super::place::{Place, Remainder, StoredEffects};
use super::{Clock, Source, Streamed};
use crate::lines::InputLine;
use crate::ops::Duty;
use crate::stream::Stream;
use crate::{HostError, Op, Summary};
use afsmc_compiler::standard::says_ops_are_reported;
use afsmc_runtime::{MAX_BACKLOG, OpId};
use crossbeam_channel::Select;
use std::collections::{BTreeMap, VecDeque};
use std::time::{Duration, Instant, SystemTime, UNIX_EPOCH};

/// How long a busy run gathers steps for one flush, unless flushing is slow.
const FLUSH_EVERY: Duration = Duration::from_millis(20);
/// How many jobs come between two lines on the real clock, so that a machine that keeps itself busy still hears them.
const JOBS_A_TURN: usize = 64;

pub(super) struct Driver<'a> {
    session: Streamed<'a>,
    feeds: Feeds,
    /// On the real clock, when this process took over, and the run's time then.
    started: Option<(Instant, i64)>,
    commands: BTreeMap<OpId, (String, Duration)>,
    /// The stream of the last line, which timers' records carry.
    stream: Stream,
    /// Reading the clock at every turn would cost as much as a step.
    turns: u8,
}

/// All that gives lines, and so all that a flush stores besides the machine.
struct Feeds {
    /// The input, then the events.
    streams: [Feed; 2],
    command: Option<Command>,
    /// The id of the op whose command was running when the stored run stopped, and what was left of its last line.
    stopped_command: Option<(String, Remainder)>,
    is_events_turn: bool,
    epoch: Option<i64>,
    next_flush: Instant,
}

struct Command {
    op: Op,
    process: Running,
    feed: Feed,
    /// The hashes of the lines that it had printed before the run stopped. They are not taken again.
    taken: VecDeque<i64>,
}

impl<'a> Driver<'a> {
    pub(super) fn new(
        mut session: Streamed<'a>,
        clock: Clock,
        (input, decoder): (Source, Decoder),
        events: Option<Source>,
        commands: BTreeMap<OpId, (String, Duration)>,
    ) -> Result<Self, HostError> {
        let (store, events_decoder) = (session.observer.store.as_ref(), Decoder::new(Stream::Events.into()));
        let place: Place = store.map(|store| store.place()).transpose()?.flatten().unwrap_or_default();
        let events = match events {
            Some(events) => Feed::open(events, events_decoder, store)?,
            None => Feed::empty(events_decoder),
        };
        let mut streams = [Feed::open(input, decoder, store)?, events];

        let is_continued =
            streams.each_ref().map(|feed| feed.bookmark.as_ref().is_some_and(|bookmark| bookmark.is_begun()));
        for ((feed, remainder), is_continued) in streams.iter_mut().zip(place.streams).zip(is_continued) {
            // On the real clock a wait only paces its own stream.
            feed.wait = remainder.wait.filter(|_| is_continued || place.epoch.is_none());
            feed.decoder.go_on_from(remainder.typed, is_continued, &mut session);
        }
        if session.line > 0 {
            place.effects.restore(session.machine.table(), &mut session.observer.effects);
        }
        // The start's own ops come before the first line, so a file's is looked at ahead of its turn.
        let [input, _] = &mut streams;
        let first = if input.is_file && input.decoder.takes_json() { input.fill(&mut session, true) } else { None };
        if first.is_some_and(|line| says_ops_are_reported(&line.text)) || (place.gives_replies && is_continued[0]) {
            session.observer.agenda.stop_replying();
        }

        let wall = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_micros() as i64;
        let away_until = place.epoch.filter(|_| clock == Clock::Real).map_or(0, |epoch| wall.saturating_sub(epoch));
        let started = Instant::now();
        session.catch_up();
        let started = (clock == Clock::Real).then_some((started, session.machine.now().max(away_until)));
        let epoch = started.map(|(_, time)| wall.saturating_sub(time));
        let is_events_turn = place.is_events_turn && is_continued[0];
        let feeds = Feeds {
            streams,
            command: None,
            stopped_command: place.command,
            is_events_turn,
            epoch,
            next_flush: Instant::now() + FLUSH_EVERY,
        };
        Ok(Self { session, feeds, started, commands, stream: Stream::Input, turns: 0 })
    }

    pub(super) fn run(mut self) -> (Summary, Result<(), HostError>) {
        while self.may_go_on() && if self.started.is_some() { self.real_turn() } else { self.virtual_turn() } {}
        self.feeds.flush(&mut self.session);
        let left_events_unread = self.feeds.streams.iter().flat_map(|feed| &feed.pipe).any(|pipe| pipe.was_cut());
        (Summary { left_events_unread, ..self.session.summary() }, self.session.observer.take_failure())
    }

    /// Whether neither a failure nor a request has ended the run. It also keeps a busy run from holding its records back.
    #[inline]
    fn may_go_on(&mut self) -> bool {
        self.turns = self.turns.wrapping_add(1);
        if self.turns.is_multiple_of(8) && Instant::now() >= self.feeds.next_flush {
            self.feeds.flush(&mut self.session);
        }
        !self.session.observer.has_failed() && !self.session.stop.is_requested()
    }

    /// Does the first thing that there is to do, or sleeps until there is one. Says whether the run goes on.
    fn virtual_turn(&mut self) -> bool {
        let has_command = self.feeds.command.is_some();
        let is_over = self.session.machine.is_over();
        if self.session.machine.is_halted() {
            self.feeds.streams.iter_mut().for_each(|feed| _ = feed.end_wait(&mut self.session, true));
            self.feeds.command.iter_mut().for_each(|command| _ = command.feed.end_wait(&mut self.session, true));
        }
        if has_command {
            if !self.take_command_line() && !self.pass_time(|feeds| feeds.command.as_ref().map(|command| &command.feed))
            {
                self.sleep(false);
            }
            return true;
        }
        if self.work() || self.feeds.streams.iter_mut().any(|feed| feed.end_wait(&mut self.session, false)) {
            return true;
        }
        if !is_over && self.take_line(true) {
            return true;
        }
        // Time stands still for as long as the input may have more to say at this time.
        let [input, _] = &self.feeds.streams;
        let may_pass = is_over || input.wait.is_some() || input.has_ended();
        if may_pass
            && self
                .pass_time(|feeds| feeds.streams.iter().min_by_key(|feed| feed.wait.map_or(i64::MAX, |wait| wait.end)))
        {
            return true;
        }
        let goes_on = !is_over && !self.feeds.streams.iter().all(Feed::has_ended);
        if goes_on {
            self.sleep(true);
        }
        goes_on
    }

    /// Moves the virtual clock towards the end of a feed's wait, one timer at a time. Says whether it was waiting.
    fn pass_time(&mut self, pick: impl FnOnce(&Feeds) -> Option<&Feed>) -> bool {
        let waiting = pick(&self.feeds).and_then(|feed| Some((feed.wait?, Stream::from(feed.decoder.origin))));
        waiting
            .map(|(wait, stream)| self.session.advance(wait.line, stream.into(), self.session.next_stop(wait.end)))
            .is_some()
    }

    /// Gives timers, work and each stream a turn, or sleeps until one needs it. Says whether the run goes on.
    fn real_turn(&mut self) -> bool {
        let until = self.feeds.wait_ends().fold(self.wall_time(), i64::min);
        while self.session.machine.now() < until && !self.session.machine.is_halted() {
            self.session.advance(self.session.line, self.stream.into(), self.session.next_stop(until));
            if !self.may_go_on() {
                return false;
            }
        }
        let is_over = self.session.machine.is_over();
        let mut has_moved = false;
        self.feeds.streams.iter_mut().for_each(|feed| has_moved |= feed.end_wait(&mut self.session, is_over));
        has_moved |= (0..JOBS_A_TURN).take_while(|_| self.work()).count() > 0;
        has_moved |= self.take_command_line();
        if has_moved | (!self.session.machine.is_over() && self.take_line(false)) {
            return true;
        }
        let has_ops = self.session.observer.agenda.unfinished_ops() > 0;
        let goes_on =
            has_ops || (!is_over && (self.session.models.is_busy() || !self.feeds.streams.iter().all(Feed::has_ended)));
        if goes_on {
            self.sleep(!is_over);
        }
        goes_on
    }

    fn wall_time(&self) -> i64 {
        self.started.map_or(0, |(started, time)| time.saturating_add(started.elapsed().as_micros() as i64))
    }

    /// Does one job, and starts its command if it has one.
    #[inline]
    fn work(&mut self) -> bool {
        let has_worked = self.session.work(&mut |session| self.feeds.flush(session));
        let agenda = &self.session.observer.agenda;
        if let Some(op) =
            agenda.current.as_ref().filter(|op| self.feeds.command.is_none() && agenda.duties[op.op] == Duty::Command)
        {
            self.start_command(op.clone());
        }
        has_worked
    }

    /// Takes a line from the stream whose turn it is, or else from the other. With `keeps_turns`, a file never misses its turn.
    #[inline]
    fn take_line(&mut self, keeps_turns: bool) -> bool {
        let mut streams = [Stream::Input, Stream::Events];
        streams.rotate_left(self.feeds.is_events_turn.into());
        for stream in streams {
            if self.is_held_back(stream) {
                continue;
            }
            let [input, events] = &mut self.feeds.streams;
            if let Some(pipe) = events.pipe.as_mut().filter(|_| input.has_ended()) {
                pipe.end();
            }
            let feed = &mut self.feeds.streams[stream as usize];
            let admit = |line: InputLine, session: &mut Streamed<'_>| {
                (session.line, self.stream) = (line.number, stream);
                Some(line)
            };
            if feed.take(&mut self.session, keeps_turns && feed.is_file, admit) {
                // A typed line keeps the turn until it is done.
                self.feeds.is_events_turn = (stream == Stream::Events) == feed.decoder.is_busy();
                return true;
            }
        }
        false
    }

    /// Whether a stream has to wait until the work in hand has made room for more.
    fn is_held_back(&self, stream: Stream) -> bool {
        let has_many_ops = self.session.observer.agenda.unfinished_ops() >= MAX_BACKLOG;
        self.is_at_work() && (has_many_ops || self.session.machine.is_backlog_full(stream.into()))
    }

    fn is_at_work(&self) -> bool {
        self.session.observer.agenda.unfinished_ops() > 0 || self.session.models.is_busy()
    }

    fn start_command(&mut self, op: Op) {
        self.feeds.flush(&mut self.session);
        let Some((command, timeout)) = self.commands.get(&op.op).filter(|_| !self.session.observer.has_failed()) else {
            return;
        };
        let (process, printed) = match Running::spawn(command, &op, *timeout) {
            Ok(spawned) => spawned,
            Err(failure) => return self.finish_command(&op, Err(format!("its command cannot be started: {failure}"))),
        };
        let (mut feed, mut taken) = (Feed::reading(printed, Decoder::new(op.replies())), VecDeque::new());
        if let Some((_, remainder)) = self.feeds.stopped_command.take_if(|(id, _)| *id == op.number.to_string()) {
            feed.wait = remainder.wait;
            feed.decoder.go_on_from(remainder.typed, true, &mut self.session);
            taken.extend(self.session.observer.with_store(|store| store.replies()).into_iter().flatten());
        }
        self.feeds.command = Some(Command { op, process, feed, taken });
    }

    fn take_command_line(&mut self) -> bool {
        let Some(Command { op, process, feed, taken }) = &mut self.feeds.command else { return false };
        let admit = |line: InputLine, session: &mut Streamed<'_>| {
            let hash = xxhash_rust::xxh3::xxh3_64(line.text.as_bytes()) as i64;
            if let Some(position) = taken.iter().position(|&other| other == hash) {
                return taken.remove(position).and(None);
            }
            session.observer.with_store(|store| store.add_reply(hash));
            Some(InputLine { number: op.line, ..line })
        };
        let has_moved = feed.end_wait(&mut self.session, false) || feed.take(&mut self.session, false, admit);
        if feed.has_ended() {
            let (op, outcome) = (op.clone(), process.outcome());
            self.finish_command(&op, outcome);
        }
        has_moved
    }

    fn finish_command(&mut self, op: &Op, outcome: Result<(), String>) {
        (self.feeds.command, self.session.observer.agenda.current) = (None, None);
        self.session.observer.with_store(|store| store.forget_replies());
        self.session.finish_op(op, outcome);
    }

    fn sleep(&mut self, takes_lines: bool) {
        if !self.is_at_work() {
            self.session.observer.with_sink(|sink| sink.idle());
        }
        self.feeds.flush(&mut self.session);
        if self.session.observer.has_failed() {
            return;
        }
        let mut sleep = Select::new();
        self.session.stop.wake(&mut sleep);
        self.session.models.wake(&mut sleep);
        let streams =
            self.feeds.streams.iter().filter(|feed| takes_lines && !self.is_held_back(feed.decoder.origin.into()));
        streams.chain(self.feeds.command.iter().map(|command| &command.feed)).for_each(|feed| feed.wake(&mut sleep));
        let due = self.session.machine.next_deadline().into_iter().chain(self.feeds.wait_ends()).min();
        let pause = due.filter(|_| self.started.is_some()).map_or(Duration::MAX, |due| {
            Duration::from_micros(due.saturating_sub(self.wall_time()).try_into().unwrap_or_default())
        });
        // Whether something came or the time ran out, the next turn finds out for itself.
        let _ = sleep.ready_timeout(pause);
        self.feeds.next_flush = Instant::now() + FLUSH_EVERY;
    }
}

impl Feeds {
    fn wait_ends(&self) -> impl Iterator<Item = i64> {
        let feeds = self.streams.iter().chain(self.command.iter().map(|command| &command.feed));
        feeds.filter_map(|feed| Some(feed.wait?.end))
    }

    fn flush(&mut self, session: &mut Streamed<'_>) {
        let started = Instant::now();
        let place = session.observer.with_store(|store| {
            self.streams.iter_mut().flat_map(|feed| &mut feed.bookmark).try_for_each(|bookmark| bookmark.save(store))
        });
        let place = place.and_then(|()| serde_json::to_string(&self.place(session)).ok());
        session.flush(place.as_deref());
        // A large context or a slow disk must not leave the steps a small share of the time.
        let now = Instant::now();
        self.next_flush = now + (4 * (now - started)).clamp(FLUSH_EVERY, 25 * FLUSH_EVERY);
    }

    fn place(&self, session: &Streamed<'_>) -> Place {
        let remainder = |feed: &Feed| Remainder { wait: feed.wait, typed: feed.decoder.underway() };
        let running = self.command.as_ref().map(|command| (command.op.number.to_string(), remainder(&command.feed)));
        Place {
            epoch: self.epoch,
            streams: self.streams.each_ref().map(remainder),
            is_events_turn: self.is_events_turn,
            command: running.or_else(|| self.stopped_command.clone()),
            gives_replies: !session.observer.agenda.replies,
            effects: StoredEffects::of(&session.observer.effects, session.machine.table()),
        }
    }
}
