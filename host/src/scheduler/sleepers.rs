//! The next few deadlines of the runs that are only on disk.

use crate::error::StoreError;
use crate::journal::{Journal, RunId};
use std::collections::BTreeSet;

/// How many are read at a time.
const PAGE: usize = 1_024;
const BEFORE_ALL: Deadline = (i64::MIN, RunId::LONE);
const AFTER_ALL: Deadline = (i64::MAX, RunId(i64::MAX));

type Deadline = (i64, RunId);

pub(super) struct Sleepers {
    /// All of them up to the horizon.
    deadlines: BTreeSet<Deadline>,
    horizon: Deadline,
}

impl Sleepers {
    /// `are_stored` if the journal may have some.
    pub(super) fn new(are_stored: bool) -> Self {
        Self { deadlines: BTreeSet::new(), horizon: if are_stored { BEFORE_ALL } else { AFTER_ALL } }
    }

    pub(super) fn insert(&mut self, deadline: Deadline) {
        if deadline <= self.horizon {
            self.deadlines.insert(deadline);
        }
        if self.deadlines.len() > 2 * PAGE {
            self.deadlines.pop_last();
            self.horizon = self.deadlines.last().copied().unwrap_or(BEFORE_ALL);
        }
    }

    pub(super) fn remove(&mut self, deadline: Deadline) {
        self.deadlines.remove(&deadline);
    }

    /// Whether the journal has to be asked before [`Sleepers::first`] is right.
    #[inline]
    pub(super) fn is_used_up(&self) -> bool {
        self.horizon != AFTER_ALL && self.deadlines.is_empty()
    }

    /// The journal's deadlines of runs that are in memory may be out of date, and are passed over.
    pub(super) fn refill(
        &mut self,
        journal: &dyn Journal,
        is_resident: impl Fn(RunId) -> bool,
    ) -> Result<(), StoreError> {
        while self.is_used_up() {
            let page = journal.deadlines(self.horizon, PAGE)?;
            self.horizon = page.last().copied().filter(|_| page.len() == PAGE).unwrap_or(AFTER_ALL);
            self.deadlines.extend(page.into_iter().filter(|&(_, run)| !is_resident(run)));
        }
        Ok(())
    }

    #[inline]
    pub(super) fn first(&self) -> Option<Deadline> {
        self.deadlines.first().copied()
    }
}
