//! A run on the wall clock. One thread reads the input and one asks the models, so that this one is
//! always free for the next timer, event or answer.

use super::decode::{Decoder, Wait};
use super::lines::{InputLine, LineReader};
use super::observer::Observer;
use crate::{HostError, Models};
use afsmc_runtime::{Answer, Cause, Listener, MAX_BACKLOG, Machine, Outcome, Request, Table};
use crossbeam_channel::{Receiver, Select, Sender, TryRecvError, bounded};
use std::io::{self, Read};
use std::sync::Arc;
use std::thread;
use std::time::{Duration, Instant};

type Answered = (Request, Answer, Option<HostError>);

struct RealRun<'a, 'b> {
    machine: Machine,
    decoder: Decoder,
    observer: &'a mut Observer<'b>,
    started: Instant,
    /// The lines still to come; nothing once the input has ended.
    input: Option<Receiver<io::Result<Vec<InputLine>>>>,
    lines: std::vec::IntoIter<InputLine>,
    /// The number of the last line taken, which timers' records carry.
    line: u64,
    /// A `wait` in progress, and when it ends. No line is taken until then.
    wait: Option<(Wait, i64)>,
    questions: Sender<Request>,
    answers: Receiver<Answered>,
    is_asking: bool,
}

pub(super) fn run(
    decoder: Decoder,
    models: Models,
    input: LineReader<impl Read + Send + 'static>,
    observer: &mut Observer<'_>,
) -> Machine {
    let (questions, answers) = spawn_models(models, observer.table.clone());
    let (input, started) = (Some(spawn_reader(input)), Instant::now());
    let machine = Machine::start(observer.table.clone(), observer);
    let lines = Vec::new().into_iter();
    let mut run = RealRun {
        machine,
        decoder,
        observer,
        started,
        input,
        lines,
        line: 0,
        wait: None,
        questions,
        answers,
        is_asking: false,
    };
    while run.turn() {}
    run.machine
}

impl RealRun<'_, '_> {
    /// Does the most urgent thing, or sleeps until there is one. Says whether the run goes on.
    fn turn(&mut self) -> bool {
        let now = self.started.elapsed().as_micros() as i64;
        self.machine.advance(self.line, self.wait.as_ref().map_or(now, |&(_, end)| now.min(end)), self.observer);
        if let Some((wait, _)) = self.wait.take_if(|&mut (_, end)| end <= now || self.machine.is_over()) {
            self.machine.note(wait.line, Cause::Wait(wait.micros), &Outcome::Handled, self.observer);
        }
        if self.machine.is_over() || !self.observer.is_listening() {
            return false;
        }
        if !self.is_asking
            && let Some(request) = self.observer.next_question(self.machine.state())
        {
            self.is_asking = self.questions.send(request).is_ok();
        }
        if self.is_asking && self.take_answer() {
            return true;
        }
        let takes_input = self.wait.is_none() && !(self.is_asking && self.machine.backlog() >= MAX_BACKLOG);
        if takes_input && self.take_input() {
            return true;
        }
        let has_work = self.input.is_some() || self.is_asking || self.wait.is_some();
        if has_work {
            self.sleep(takes_input);
        }
        has_work
    }

    fn take_answer(&mut self) -> bool {
        let (request, answer, failure) = match self.answers.try_recv() {
            Ok(answered) => answered,
            Err(TryRecvError::Empty) => return false,
            Err(TryRecvError::Disconnected) => {
                self.observer.fail(Some(HostError::ModelStopped));
                return true;
            }
        };
        self.is_asking = false;
        self.observer.fail(failure);
        self.machine.answer(&request, &answer, self.observer);
        true
    }

    /// Takes a line or reads further, and says whether there was anything to do.
    fn take_input(&mut self) -> bool {
        let wait = if self.decoder.is_busy() {
            self.decoder.go_on(&mut self.machine, self.observer)
        } else if let Some(line) = self.lines.next() {
            self.line = line.number;
            self.decoder.take(line, &mut self.machine, self.observer)
        } else {
            match self.input.as_ref().map_or(Err(TryRecvError::Empty), Receiver::try_recv) {
                Ok(Ok(lines)) => self.lines = lines.into_iter(),
                Ok(Err(failure)) => self.observer.fail(Some(HostError::Input(failure))),
                Err(TryRecvError::Empty) => return false,
                Err(TryRecvError::Disconnected) => {
                    self.input = None;
                    self.decoder.finish(&mut self.machine, self.observer);
                }
            }
            // A steady stream of input must not hold the records back.
            self.observer.flush();
            None
        };
        self.wait = wait.map(|wait| {
            let end = self.machine.now() + wait.micros;
            (wait, end)
        });
        true
    }

    fn sleep(&mut self, takes_input: bool) {
        self.observer.flush();
        let mut ready = Select::new();
        if self.is_asking {
            ready.recv(&self.answers);
        }
        if let Some(input) = self.input.as_ref().filter(|_| takes_input) {
            ready.recv(input);
        }
        let due = self.machine.next_deadline().into_iter().chain(self.wait.as_ref().map(|&(_, end)| end)).min();
        let pause = due.map_or(Duration::MAX, |due| {
            Duration::from_micros(due.unsigned_abs()).saturating_sub(self.started.elapsed())
        });
        // Whether something came or the time ran out, the next turn finds out for itself.
        let _ = ready.ready_timeout(pause);
    }
}

fn spawn_reader(mut input: LineReader<impl Read + Send + 'static>) -> Receiver<io::Result<Vec<InputLine>>> {
    let (sender, receiver) = bounded(1);
    thread::spawn(move || {
        while let Some(lines) = input.read().transpose() {
            let has_failed = lines.is_err();
            if sender.send(lines).is_err() || has_failed {
                return;
            }
        }
    });
    receiver
}

fn spawn_models(mut models: Models, table: Arc<Table>) -> (Sender<Request>, Receiver<Answered>) {
    let ((questions, asked), (answered, answers)) = (bounded::<Request>(1), bounded(1));
    thread::spawn(move || {
        asked.iter().try_for_each(|request| {
            let (answer, failure) = models.ask(&table, &request);
            answered.send((request, answer, failure)).ok()
        })
    });
    (questions, answers)
}
