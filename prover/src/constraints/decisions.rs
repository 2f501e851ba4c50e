//! The answers given so far in one run of a step, and which to change for the next run.

/// A step that asks more open questions than this is not followed on every path.
const DEEPEST: usize = 1_024;

/// A question that could be answered both ways.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Fork {
    /// Whether the input alone can make the answer yes, whatever the state.
    pub(crate) can_force_yes: bool,
    pub(crate) can_force_no: bool,
}

impl Fork {
    pub(crate) const FREE: Self = Self { can_force_yes: true, can_force_no: true };
}

/// Walks the tree of a step's answers depth first, "yes" before "no", by running the step once for each leaf.
#[derive(Clone, Debug, Default)]
pub(crate) struct DecisionStack {
    answers: Vec<(bool, Fork)>,
    asked: usize,
    /// How many answers this run shares with the one before.
    replayed: usize,
    /// Some paths have been left out.
    pub(crate) is_cut: bool,
}

impl DecisionStack {
    pub(super) fn is_replaying(&self) -> bool {
        self.asked < self.answers.len()
    }

    pub(super) fn choose(&mut self, fork: Fork) -> bool {
        if self.asked == DEEPEST {
            // Keeping to the last answer still follows a loop to its end, whichever answer goes round again.
            self.is_cut = true;
            return self.answers[DEEPEST - 1].0;
        }
        if !self.is_replaying() {
            self.answers.push((true, fork));
        }
        self.asked += 1;
        self.answers[self.asked - 1].0
    }

    /// The forks that this run was the first to meet. With each run's leaf after them, they spell out the tree.
    pub(crate) fn new_forks(&self) -> impl Iterator<Item = Fork> + '_ {
        self.answers[self.replayed..].iter().map(|&(_, fork)| fork)
    }

    /// The answers that this run has given.
    pub(super) fn so_far(&self) -> Vec<bool> {
        self.answers[..self.asked].iter().map(|&(answer, _)| answer).collect()
    }

    /// How many open questions this run has asked.
    pub(crate) fn depth(&self) -> usize {
        self.asked
    }

    pub(super) fn restart(&mut self) {
        self.answers.clear();
        (self.asked, self.replayed) = (0, 0);
    }

    /// Prepares the next run, if there is a path left.
    pub(crate) fn backtrack(&mut self) -> bool {
        while self.answers.pop_if(|(answer, _)| !*answer).is_some() {}
        (self.asked, self.replayed) = (0, self.answers.len());
        self.answers.last_mut().map(|(answer, _)| *answer = false).is_some()
    }
}
