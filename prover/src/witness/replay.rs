//! Real runs on a witness's lines, and what they show.

use crate::analysis::instrument::Monitor;
use crate::problem::Problem;
use afsmc_runtime::json::Line;
use afsmc_runtime::{Listener, Machine, Record, Seam, Table};
use foldhash::HashMap;
use std::sync::Arc;

/// A replay ends after about so many timers have fired: a long wait beside a quick timer could take hours.
const MOST_TIMERS: usize = 20_000_000;

/// Runs the lines as `run --model none` would. With each record, the listener hears how many lines
/// have been fed, which for a deferred input is more than its own line.
pub fn replay(table: &Arc<Table>, lines: &[Arc<str>], mut listener: impl FnMut(usize, &Record<'_>)) -> Machine {
    let mut machine = Machine::start(table.clone(), &mut |record: &Record<'_>| listener(0, record));
    feed(&mut machine, lines, listener);
    machine
}

/// The same, from wherever the problem's runs begin.
pub(crate) fn replay_from_start(
    problem: &Problem,
    table: &Arc<Table>,
    lines: &[Arc<str>],
    mut listener: impl FnMut(usize, &Record<'_>),
) -> Machine {
    let mut machine = problem.start(table, &mut |record: &Record<'_>| listener(0, record));
    feed(&mut machine, lines, listener);
    machine
}

/// Gives a run more lines, until it is over.
pub(crate) fn feed(machine: &mut Machine, lines: &[Arc<str>], listener: impl FnMut(usize, &Record<'_>)) {
    feed_within(machine, lines, MOST_TIMERS + 4 * lines.len(), listener);
}

/// The same, for at most so many records. Gives how many are left.
pub(crate) fn feed_within(
    machine: &mut Machine,
    lines: &[Arc<str>],
    left: usize,
    hear: impl FnMut(usize, &Record<'_>),
) -> usize {
    // A long witness repeats a few lines, which share their text.
    let mut parsed: HashMap<*const u8, Option<Line>> = HashMap::default();
    let mut listener = Limited { hear, fed: 0, left };
    for line in lines {
        if machine.is_over() || !listener.is_listening() {
            break;
        }
        listener.fed += 1;
        match parsed.entry(line.as_ptr()).or_insert_with(|| Line::parse(machine.table(), line).ok()) {
            Some(parsed) => machine.apply(listener.fed as u64, parsed, &mut listener),
            None => machine.feed(listener.fed as u64, line, &mut listener),
        }
    }
    listener.left
}

struct Limited<F> {
    hear: F,
    fed: usize,
    left: usize,
}

impl<F: FnMut(usize, &Record<'_>)> Listener for Limited<F> {
    fn record(&mut self, record: &Record<'_>) {
        self.left = self.left.saturating_sub(1);
        (self.hear)(self.fed, record);
    }

    fn is_listening(&self) -> bool {
        self.left > 0
    }
}

/// Follows a `leadsto` through a real run.
#[derive(Clone)]
pub(crate) struct Observer {
    monitor: Monitor,
    /// Since when the conclusion has been owed.
    pub(crate) owed_since: Option<i64>,
    /// The bound has passed while it was.
    pub(crate) is_overdue: bool,
}

impl Observer {
    pub(crate) fn new(problem: &Problem, monitor: Monitor) -> Self {
        let table = &problem.instrumented.table;
        let stored = problem.resumed_on(table).filter(|_| monitor.is_about_states(table)).map(|run| run.state);
        let owed_since = stored.and_then(|state| {
            let holds = |condition| table.evaluate(&state, condition, Seam::default()) == Ok(true.into());
            state.now.as_whole().filter(|_| holds(monitor.premise) && !holds(monitor.conclusion))
        });
        Self { monitor, owed_since, is_overdue: false }
    }

    pub(crate) fn see(&mut self, record: &Record<'_>) {
        let elapsed = self.owed_since.map(|since| record.time() - since);
        self.is_overdue |= elapsed.zip(self.monitor.within).is_some_and(|(elapsed, (bound, _))| elapsed > bound);
        if record.is_step() {
            let is_owed = (self.owed_since.is_some() || record.holds(self.monitor.premise) == Ok(true))
                && record.holds(self.monitor.conclusion) != Ok(true);
            self.owed_since = is_owed.then(|| self.owed_since.unwrap_or(record.time()));
        }
    }
}
