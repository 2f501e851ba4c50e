//! Where a run has been.

mod by_name;

pub use by_name::TrailByName;

use afsmc_runtime::{Arena, HandlerId, Record, StateId, Table};

/// A handler that ran on more inputs than this shows how often it did, in place of their numbers.
const MOST_NUMBERS: usize = 3;

/// The states that a run has visited, and the handlers that it took. It does not grow with the run.
#[derive(Debug)]
pub struct Trail {
    visited: Arena<StateId, bool>,
    uses: Arena<HandlerId, Uses>,
    active: Vec<StateId>,
    /// The steps that are added now can be repeated for ever.
    is_looping: bool,
    /// What to write under the picture.
    pub caption: String,
}

#[derive(Debug, Default)]
struct Uses {
    count: u64,
    /// The first few inputs that led to it.
    inputs: Vec<u64>,
    /// Some of those times, it may have been another handler.
    is_unsure: bool,
    is_in_loop: bool,
}

/// How far a state is part of a run.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Visit {
    Never,
    Earlier,
    /// The run ends there.
    Last,
}

impl Trail {
    /// A run that has been nowhere yet.
    pub fn new(table: &Table) -> Self {
        let (visited, uses) = (table.states.map(|_| false), table.handlers.map(|_| Uses::default()));
        Self { visited, uses, active: Vec::new(), is_looping: false, caption: String::new() }
    }

    /// Adds a step. One that was undone shows how far it got.
    pub fn follow(&mut self, record: &Record<'_>) {
        for taken in &record.report.transitions {
            self.take(record.table, taken.handler, record.line);
        }
        self.arrive(record.table, record.state.active.iter().copied());
    }

    /// Says that the steps from here on can be repeated for ever.
    pub fn begin_loop(&mut self) {
        self.is_looping = true;
    }

    pub(crate) fn is_in_loop(&self, handler: HandlerId) -> bool {
        self.uses[handler].is_in_loop
    }

    /// Notes that a handler ran, on the input with this number.
    fn take(&mut self, table: &Table, id: HandlerId, input: u64) {
        let (uses, handler) = (&mut self.uses[id], &table.handlers[id]);
        uses.count += 1;
        uses.is_in_loop |= self.is_looping;
        if uses.inputs.len() <= MOST_NUMBERS && !uses.inputs.contains(&input) {
            uses.inputs.push(input);
        }
        handler.targets.iter().chain([&handler.source]).for_each(|&state| self.mark(table, state));
    }

    /// Notes that the run now stands in these states.
    fn arrive(&mut self, table: &Table, states: impl Iterator<Item = StateId>) {
        self.active.clear();
        for state in states {
            self.active.push(state);
            self.mark(table, state);
        }
    }

    fn mark(&mut self, table: &Table, state: StateId) {
        for outer in table.lineage(state) {
            if std::mem::replace(&mut self.visited[outer], true) {
                break;
            }
        }
    }

    pub(crate) fn visit(&self, table: &Table, state: StateId) -> Visit {
        match self.visited[state] && state != StateId::ROOT {
            true if table.children(state).is_empty() && self.active.binary_search(&state).is_ok() => Visit::Last,
            true => Visit::Earlier,
            false => Visit::Never,
        }
    }

    /// `[1, 3]` or `[12×]`, if the handler ran.
    pub(crate) fn badge(&self, handler: HandlerId) -> Option<String> {
        let Uses { count, inputs, is_unsure, is_in_loop } = &self.uses[handler];
        let mark = if *is_in_loop {
            " ↻"
        } else if *is_unsure {
            "?"
        } else {
            ""
        };
        let name = |&input: &u64| if input == 0 { "start".into() } else { input.to_string() };
        match inputs.len() {
            0 => None,
            1..=MOST_NUMBERS => Some(format!("[{}{mark}]", inputs.iter().map(name).collect::<Vec<_>>().join(", "))),
            _ => Some(format!("[{count}×{mark}]")),
        }
    }
}
