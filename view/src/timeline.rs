//! A run as its inputs. Any step of it is found by taking them again, from the checkpoint before.

use afsmc_compiler::standard::says_ops_are_reported;
use afsmc_runtime::json::Line;
use afsmc_runtime::{EventId, Listener, Machine, Record, Request, Table};
use std::sync::Arc;

/// The most steps of a timeline.
pub(crate) const MOST_STEPS: u64 = 1_000_000;
const STEPS_PER_CHECKPOINT: u64 = 1_000;

#[derive(Clone)]
pub(crate) struct Timeline {
    inputs: Vec<Input>,
    /// Each with how many inputs it has had. The first is the start.
    checkpoints: Vec<(usize, Position)>,
    end: Position,
}

#[derive(Clone)]
struct Input {
    /// As JSON, so that it can be given to an edited machine.
    line: Arc<str>,
    first_step: u64,
}

/// A run between two inputs.
#[derive(Clone)]
pub(crate) struct Position {
    pub(crate) machine: Machine,
    /// The open questions, whose arguments the machine does not keep.
    pub(crate) questions: Vec<Request>,
}

/// Hears of each step, and of the questions that are open after it.
pub(crate) type Visit<'a> = &'a mut dyn FnMut(&Record<'_>, &[Request]);

struct Follower<'a> {
    questions: &'a mut Vec<Request>,
    visit: Visit<'a>,
    /// The steps that may still be taken.
    room: u64,
}

impl Listener for Follower<'_> {
    fn record(&mut self, record: &Record<'_>) {
        self.questions.retain(|question| record.state.is_open(question.id));
        self.questions.extend(record.requests());
        self.room = self.room.saturating_sub(1);
        (self.visit)(record, self.questions);
    }

    fn is_listening(&self) -> bool {
        self.room > 0
    }
}

/// As [`Line::parse`], but `error` can be sent too, as in a test.
pub(crate) fn parse(table: &Table, json: &str) -> Result<Line, String> {
    Line::parse(table, json).or_else(|flaw| {
        let line: serde_json::Value = serde_json::from_str(json).unwrap_or_default();
        let reason = line["reason"].as_str().filter(|_| line["event"] == "error").ok_or(flaw)?;
        Ok(Line::Event(EventId::ERROR, vec![reason.into()]))
    })
}

impl Position {
    pub(crate) fn start(table: Arc<Table>, visit: Visit<'_>) -> Self {
        let mut questions = Vec::new();
        let machine = Machine::start(table, &mut Follower { questions: &mut questions, visit, room: MOST_STEPS });
        Self { machine, questions }
    }

    /// Takes an input, and says whether it was through within so many steps.
    pub(crate) fn take(&mut self, number: usize, json: &str, room: u64, visit: Visit<'_>) -> bool {
        let mut follower = Follower { questions: &mut self.questions, visit, room };
        match parse(self.machine.table(), json) {
            Ok(line) => self.machine.apply(number as u64, &line, &mut follower),
            Err(reason) => self.machine.reject(number as u64, json, reason, &mut follower),
        }
        follower.is_listening()
    }
}

impl Timeline {
    /// The run on these lines, as far as there is room for it.
    pub(crate) fn of<'a>(table: Arc<Table>, lines: impl IntoIterator<Item = &'a str>) -> Self {
        let end = Position::start(table, &mut |_, _| {});
        let mut timeline = Self { inputs: Vec::new(), checkpoints: vec![(0, end.clone())], end };
        // No op is carried out here, so a witness need not ask for that.
        lines.into_iter().filter(|line| !says_ops_are_reported(line)).all(|line| timeline.push(line, MOST_STEPS));
        timeline
    }

    pub(crate) fn table(&self) -> &Arc<Table> {
        self.end.machine.table()
    }

    pub(crate) fn end(&self) -> &Position {
        &self.end
    }

    pub(crate) fn last_step(&self) -> u64 {
        self.end.machine.steps() - 1
    }

    pub(crate) fn lines(&self) -> impl Iterator<Item = &str> {
        self.inputs.iter().map(|input| &*input.line)
    }

    /// The step at which the input of this position begins.
    pub(crate) fn first_step_of(&self, input: usize) -> Option<u64> {
        self.inputs.get(input).map(|input| input.first_step)
    }

    /// Adds an input, and says whether it was through within so many steps. A wait that was not ends where it got to.
    pub(crate) fn push(&mut self, json: &str, room: u64) -> bool {
        let (first_step, began) = (self.end.machine.steps(), self.end.machine.now());
        let room = room.min(MOST_STEPS.saturating_sub(first_step));
        if room == 0 {
            return false;
        }
        let is_wait = matches!(Line::parse(self.table(), json), Ok(Line::Wait(_)));
        let (mut trial, mut line) = (is_wait.then(|| self.end.clone()), json.to_owned());
        let is_whole = trial.as_mut().is_none_or(|trial| trial.take(0, json, room, &mut |_, _| {}));
        if let Some(trial) = trial.filter(|_| !is_whole) {
            line = Line::Wait(trial.machine.now() - began).to_json(self.table());
        }
        self.end.take(self.inputs.len() + 1, &line, u64::MAX, &mut |_, _| {});
        self.inputs.push(Input { line: line.into(), first_step });
        if self
            .checkpoints
            .last()
            .is_some_and(|(_, last)| last.machine.steps() + STEPS_PER_CHECKPOINT <= self.end.machine.steps())
        {
            self.checkpoints.push((self.inputs.len(), self.end.clone()));
        }
        is_whole
    }

    /// Shows these steps to `visit`, and some around them. It gives the position after the input of the last.
    pub(crate) fn replay(&self, first: u64, last: u64, visit: Visit<'_>) -> Position {
        let (done, mut position) = match self.checkpoints.iter().rfind(|(_, own)| own.machine.steps() <= first) {
            Some(checkpoint) => checkpoint.clone(),
            None => (0, Position::start(self.table().clone(), visit)),
        };
        for (index, input) in self.inputs.iter().enumerate().skip(done).take_while(|(_, own)| own.first_step <= last) {
            position.take(index + 1, &input.line, u64::MAX, visit);
        }
        position
    }

    /// The same run, up to a step and whatever must follow it at once. A wait ends at that step's time.
    pub(crate) fn until(&self, step: u64) -> Self {
        let mut kept = self.inputs.partition_point(|input| input.first_step <= step);
        let next_step = self.first_step_of(kept).unwrap_or(self.end.machine.steps());
        let is_wait = |input: &&Input| matches!(Line::parse(self.table(), &input.line), Ok(Line::Wait(_)));
        let mut time = None;
        if step + 1 < next_step && self.inputs[..kept].last().filter(is_wait).is_some() {
            self.replay(step, step, &mut |record, _| time = time.or((record.step == step).then(|| record.time())));
            kept -= 1;
        }
        let steps = self.first_step_of(kept).unwrap_or(self.end.machine.steps());
        let mut timeline = Self {
            inputs: self.inputs[..kept].into(),
            checkpoints: self.checkpoints.iter().take_while(|&&(done, _)| done <= kept).cloned().collect(),
            end: if kept == self.inputs.len() {
                self.end.clone()
            } else {
                self.replay(steps, steps - 1, &mut |_, _| {})
            },
        };
        if let Some(time) = time {
            timeline.push(&Line::Wait(time - timeline.end.machine.now()).to_json(self.table()), MOST_STEPS);
        }
        timeline
    }
}
