//! A run on the wall clock. One thread reads the input and one asks the models, so that this one is
//! always free for the next timer, event or answer.

use super::Streamed;
use super::decode::{Decoder, Wait};
use crate::HostError;
use crate::lines::{InputLine, LineReader};
use afsmc_runtime::{Cause, Outcome};
use crossbeam_channel::{Receiver, Select, TryRecvError, bounded};
use std::io::{self, Read};
use std::time::{Duration, Instant};

struct RealRun<'a, 'b> {
    session: &'a mut Streamed<'b>,
    decoder: Decoder,
    started: Instant,
    /// The lines still to come; nothing once the input has ended.
    input: Option<Receiver<io::Result<Vec<InputLine>>>>,
    lines: std::vec::IntoIter<InputLine>,
    /// The number of the last line taken, which timers' records carry.
    line: u64,
    /// A `wait` in progress, and when it ends. No line is taken until then.
    wait: Option<(Wait, i64)>,
}

pub(super) fn run(decoder: Decoder, input: LineReader<impl Read + Send + 'static>, session: &mut Streamed<'_>) {
    let (input, lines) = (Some(spawn_reader(input)), Vec::new().into_iter());
    let mut run = RealRun { session, decoder, started: Instant::now(), input, lines, line: 0, wait: None };
    while run.turn() {}
}

impl RealRun<'_, '_> {
    /// Does the most urgent thing, or sleeps until there is one. Says whether the run goes on.
    fn turn(&mut self) -> bool {
        let now = self.started.elapsed().as_micros() as i64;
        let Streamed { machine, observer, .. } = self.session;
        machine.advance(self.line, self.wait.as_ref().map_or(now, |&(_, end)| now.min(end)), observer);
        if let Some((wait, _)) = self.wait.take_if(|&mut (_, end)| end <= now || machine.is_over()) {
            machine.note(wait.line, Cause::Wait(wait.micros), &Outcome::Handled, observer);
        }
        if machine.is_over() || observer.has_failed() {
            return false;
        }
        if self.session.take_answer(false) {
            return true;
        }
        let is_asking = self.session.background.as_ref().is_some_and(|models| models.is_busy());
        let takes_input =
            self.wait.is_none() && !(is_asking && self.session.machine.is_backlog_full(Default::default()));
        if takes_input && self.take_input() {
            return true;
        }
        let has_work = self.input.is_some() || is_asking || self.wait.is_some();
        if has_work {
            self.sleep(takes_input);
        }
        has_work
    }

    /// Takes a line or reads further, and says whether there was anything to do.
    fn take_input(&mut self) -> bool {
        let wait = if self.decoder.is_busy() {
            self.decoder.go_on(self.session)
        } else if let Some(line) = self.lines.next() {
            self.line = line.number;
            self.decoder.take(line, self.session)
        } else {
            match self.input.as_ref().map_or(Err(TryRecvError::Empty), Receiver::try_recv) {
                Ok(Ok(lines)) => self.lines = lines.into_iter(),
                Ok(Err(failure)) => self.session.observer.fail(Some(HostError::Input(failure))),
                Err(TryRecvError::Empty) => return false,
                Err(TryRecvError::Disconnected) => {
                    self.input = None;
                    self.decoder.finish(self.session);
                }
            }
            // A steady stream of input must not hold the records back.
            self.session.observer.flush();
            None
        };
        self.wait = wait.map(|wait| {
            let end = self.session.machine.now() + wait.micros;
            (wait, end)
        });
        true
    }

    fn sleep(&mut self, takes_input: bool) {
        self.session.observer.flush();
        let mut sleep = Select::new();
        self.session.background.iter().for_each(|models| models.wake(&mut sleep));
        if let Some(input) = self.input.as_ref().filter(|_| takes_input) {
            sleep.recv(input);
        }
        let due = self.session.machine.next_deadline().into_iter().chain(self.wait.as_ref().map(|&(_, end)| end)).min();
        let pause = due.map_or(Duration::MAX, |due| {
            Duration::from_micros(due.unsigned_abs()).saturating_sub(self.started.elapsed())
        });
        // Whether something came or the time ran out, the next turn finds out for itself.
        let _ = sleep.ready_timeout(pause);
    }
}

fn spawn_reader(mut input: LineReader<impl Read + Send + 'static>) -> Receiver<io::Result<Vec<InputLine>>> {
    let (sender, receiver) = bounded(1);
    std::thread::spawn(move || {
        while let Some(lines) = input.read().transpose() {
            let has_failed = lines.is_err();
            if sender.send(lines).is_err() || has_failed {
                return;
            }
        }
    });
    receiver
}
