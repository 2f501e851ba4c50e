//! The runs that are in memory, and which of them need attention.

use crate::instance::Instance;
use crate::journal::RunId;
use std::collections::{BTreeSet, VecDeque};
use std::ops::{Index, IndexMut};

/// Where a run is kept while it is in memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Slot(usize);

impl Slot {
    /// That of a lone run.
    pub(crate) const LONE: Self = Self(0);
}

pub(crate) struct Resident {
    pub(crate) id: RunId,
    pub(crate) instance: Instance,
    /// Its entry in `deadlines`.
    deadline: Option<i64>,
    is_touched: bool,
    is_ready: bool,
    is_unsaved: bool,
}

#[derive(Default)]
pub(crate) struct Runs {
    residents: Vec<Resident>,
    deadlines: BTreeSet<(i64, RunId, Slot)>,
    /// Those that may have changed since their deadlines were looked at. So a step itself costs no search.
    touched: Vec<Slot>,
    /// Those that may have a job, in the order of their turns.
    ready: VecDeque<Slot>,
    unsaved: Vec<Slot>,
}

impl Runs {
    pub(super) fn insert(&mut self, id: RunId, instance: Instance) -> Slot {
        let slot = Slot(self.residents.len());
        self.residents.push(Resident {
            id,
            instance,
            deadline: None,
            is_touched: false,
            is_ready: false,
            is_unsaved: false,
        });
        self.touch(slot);
        slot
    }

    pub(super) fn slot_of(&self, id: RunId) -> Option<Slot> {
        self.residents.iter().position(|resident| resident.id == id).map(Slot)
    }

    /// Notes that a run has changed.
    #[inline(always)]
    pub(crate) fn touch(&mut self, slot: Slot) {
        let resident = &mut self.residents[slot.0];
        if !std::mem::replace(&mut resident.is_touched, true) {
            self.touched.push(slot);
        }
        if resident.instance.agenda.may_have_jobs() && !std::mem::replace(&mut resident.is_ready, true) {
            self.ready.push_back(slot);
        }
    }

    #[inline]
    pub(super) fn has_ready(&self) -> bool {
        !self.ready.is_empty()
    }

    pub(super) fn next_ready(&mut self) -> Option<Slot> {
        self.ready.pop_front().inspect(|slot| self.residents[slot.0].is_ready = false)
    }

    /// The earliest deadline, and whose it is.
    #[inline]
    pub(super) fn next_deadline(&mut self) -> Option<(i64, Slot)> {
        self.reindex();
        self.deadlines.first().map(|&(deadline, _, slot)| (deadline, slot))
    }

    /// Those that have changed since this was last asked.
    pub(super) fn take_unsaved(&mut self) -> Vec<Slot> {
        self.reindex();
        self.unsaved.iter().for_each(|slot| self.residents[slot.0].is_unsaved = false);
        std::mem::take(&mut self.unsaved)
    }

    #[inline]
    fn reindex(&mut self) {
        for slot in self.touched.drain(..) {
            let resident = &mut self.residents[slot.0];
            let (old, new) = (resident.deadline, resident.instance.next_deadline());
            if old != new {
                old.map(|old| self.deadlines.remove(&(old, resident.id, slot)));
                self.deadlines.extend(new.map(|new| (new, resident.id, slot)));
            }
            (resident.deadline, resident.is_touched) = (new, false);
            if !std::mem::replace(&mut resident.is_unsaved, true) {
                self.unsaved.push(slot);
            }
        }
    }
}

impl Index<Slot> for Runs {
    type Output = Resident;

    #[inline(always)]
    fn index(&self, slot: Slot) -> &Resident {
        &self.residents[slot.0]
    }
}

impl IndexMut<Slot> for Runs {
    #[inline(always)]
    fn index_mut(&mut self, slot: Slot) -> &mut Resident {
        &mut self.residents[slot.0]
    }
}
