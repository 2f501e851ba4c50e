//! The runs that are in memory, and which of them need attention.

use crate::instance::Instance;
use crate::journal::RunId;
use crate::model::Memory;
use afsmc_runtime::Value;
use foldhash::HashMap;
use std::collections::{BTreeSet, VecDeque};
use std::ops::{Index, IndexMut};
use std::sync::Arc;

/// What a run with a small context weighs, in bytes.
const RUN_BYTES: usize = 2 << 10;

/// Where a run is kept while it is in memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Slot(usize);

impl Slot {
    /// That of a lone run.
    pub(crate) const LONE: Self = Self(0);
}

pub(crate) struct Resident {
    pub(crate) id: RunId,
    pub(crate) instance: Instance,
    /// A driver waits for it to change, so it stays in memory.
    pub(crate) is_watched: bool,
    /// Its conversation, where no journal has that.
    pub(super) conversation: Vec<Memory>,
    /// Its entry in `deadlines`.
    deadline: Option<i64>,
    /// In small runs, when it was last saved.
    weight: usize,
    is_touched: bool,
    is_ready: bool,
    is_unsaved: bool,
    /// It has been used again since it was loaded, or since eviction last passed it.
    is_in_use: bool,
}

#[derive(Default)]
pub(crate) struct Runs {
    residents: Vec<Option<Resident>>,
    vacant: Vec<Slot>,
    by_key: HashMap<Arc<str>, Slot>,
    by_id: HashMap<RunId, Slot>,
    deadlines: BTreeSet<(i64, RunId, Slot)>,
    /// Those that may have changed since their deadlines were looked at. So a step itself costs no search.
    touched: Vec<Slot>,
    /// Those that may have a job, in the order of their turns.
    ready: VecDeque<Slot>,
    unsaved: Vec<(RunId, Slot)>,
    /// The watched ones that have changed.
    changed: VecDeque<Slot>,
    weight: usize,
    /// Where eviction goes on.
    hand: usize,
}

impl Runs {
    pub(super) fn insert(&mut self, id: RunId, instance: Instance) -> Slot {
        let slot = self.vacant.pop().unwrap_or(Slot(self.residents.len()));
        self.by_key.extend(instance.key.clone().map(|key| (key, slot)));
        self.by_id.insert(id, slot);
        self.residents.resize_with(self.residents.len().max(slot.0 + 1), || None);
        self.residents[slot.0] = Some(Resident {
            id,
            instance,
            is_watched: false,
            conversation: Vec::new(),
            deadline: None,
            weight: 1,
            is_touched: false,
            is_ready: false,
            is_unsaved: false,
            is_in_use: false,
        });
        self.weight += 1;
        self.touch(slot);
        slot
    }

    /// Takes a run out, which must have been saved since it last changed.
    pub(super) fn remove(&mut self, slot: Slot) -> Option<Resident> {
        let resident = self.residents[slot.0].take()?;
        resident.instance.key.as_ref().map(|key| self.by_key.remove(key));
        resident.deadline.map(|deadline| self.deadlines.remove(&(deadline, resident.id, slot)));
        self.by_id.remove(&resident.id);
        if resident.is_ready {
            self.ready.retain(|&other| other != slot);
        }
        self.vacant.push(slot);
        self.weight -= resident.weight;
        Some(resident)
    }

    pub(crate) fn len(&self) -> usize {
        self.by_id.len()
    }

    pub(super) fn ops_in_hand(&self) -> usize {
        self.residents.iter().flatten().map(|resident| resident.instance.agenda.ops_in_hand()).sum()
    }

    /// How many runs with small contexts would take as much memory.
    pub(super) fn weight(&self) -> usize {
        self.weight
    }

    pub(super) fn slot_of(&self, id: RunId) -> Option<Slot> {
        self.by_id.get(&id).copied()
    }

    pub(super) fn find(&mut self, key: &str) -> Option<Slot> {
        let slot = *self.by_key.get(key)?;
        self[slot].is_in_use = true;
        Some(slot)
    }

    /// Takes out idle runs until the rest weigh no more than this. One that is in use gets a second chance.
    pub(super) fn evict(&mut self, most_weight: usize, mut evicted: impl FnMut(Resident)) {
        for _ in 0..2 * self.residents.len() {
            if self.weight <= most_weight {
                return;
            }
            self.hand = (self.hand + 1) % self.residents.len();
            let Some(resident) = &mut self.residents[self.hand] else { continue };
            let is_needed = resident.is_watched || resident.is_touched || resident.is_unsaved || resident.is_ready;
            if !std::mem::take(&mut resident.is_in_use) && !is_needed && resident.instance.agenda.is_idle() {
                self.remove(Slot(self.hand)).map(&mut evicted);
            }
        }
    }

    /// Notes that a run has changed.
    #[inline(always)]
    pub(crate) fn touch(&mut self, slot: Slot) {
        let Some(resident) = &mut self.residents[slot.0] else { return };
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
        self.ready.pop_front().inspect(|&slot| self[slot].is_ready = false)
    }

    /// A watched run that has changed since it was last given here.
    pub(crate) fn next_changed(&mut self) -> Option<Slot> {
        self.reindex();
        let is_watched = |slot: &Slot| self.residents[slot.0].as_ref().is_some_and(|resident| resident.is_watched);
        std::iter::from_fn(|| self.changed.pop_front()).find(is_watched)
    }

    /// The earliest deadline, and whose it is.
    #[inline]
    pub(super) fn next_deadline(&mut self) -> Option<(i64, RunId)> {
        self.reindex();
        self.deadlines.first().map(|&(deadline, id, _)| (deadline, id))
    }

    /// Those that have changed since this was last asked, in the order of their rows, in which a journal writes fastest.
    pub(super) fn take_unsaved(&mut self) -> Vec<Slot> {
        self.reindex();
        self.unsaved.sort_unstable_by_key(|&(id, _)| id);
        for (_, slot) in &self.unsaved {
            let Some(resident) = &mut self.residents[slot.0] else { continue };
            let machine = &resident.instance.machine;
            let bytes = machine.state().vars.iter().map(Value::size).sum::<usize>() + 128 * machine.backlog();
            let weight = 1 + bytes / RUN_BYTES;
            self.weight = self.weight + weight - resident.weight;
            (resident.weight, resident.is_unsaved) = (weight, false);
        }
        self.unsaved.drain(..).map(|(_, slot)| slot).collect()
    }

    #[inline]
    fn reindex(&mut self) {
        for slot in self.touched.drain(..) {
            let Some(resident) = &mut self.residents[slot.0] else { continue };
            let (old, new) = (resident.deadline, resident.instance.next_deadline());
            if old != new {
                old.map(|old| self.deadlines.remove(&(old, resident.id, slot)));
                self.deadlines.extend(new.map(|new| (new, resident.id, slot)));
            }
            (resident.deadline, resident.is_touched) = (new, false);
            if !std::mem::replace(&mut resident.is_unsaved, true) {
                self.unsaved.push((resident.id, slot));
            }
            self.changed.extend(resident.is_watched.then_some(slot));
        }
    }
}

impl Index<Slot> for Runs {
    type Output = Resident;

    #[inline(always)]
    fn index(&self, slot: Slot) -> &Resident {
        self.residents[slot.0].as_ref().expect("a slot is held only while its run is in memory")
    }
}

impl IndexMut<Slot> for Runs {
    #[inline(always)]
    fn index_mut(&mut self, slot: Slot) -> &mut Resident {
        self.residents[slot.0].as_mut().expect("a slot is held only while its run is in memory")
    }
}
