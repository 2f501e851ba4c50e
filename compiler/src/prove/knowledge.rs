//! What the searches at all precisions have established together.

use super::flaw::Flaw;
use super::hazards::Hazards;
use super::recover::Recovery;
use super::search::{Coverage, Search};
use super::subject::Subject;
use super::witness::{Aim, Witness};
use afsmc_runtime::PropertyId;
use afsmc_runtime::table::PropertyKind;
use std::collections::{BTreeMap, BTreeSet};

#[derive(Default)]
pub(super) struct Knowledge {
    /// What a real run shows, and whether that run is known to be a shortest one.
    pub(super) shown: BTreeMap<Aim, (Witness, bool)>,
    /// What every complete search has seen; anything else cannot happen. Nothing, until one is complete.
    pub(super) possible: Option<BTreeSet<Aim>>,
    pub(super) recoveries: BTreeMap<PropertyId, Recovery>,
    /// What every complete search has entered and taken.
    pub(super) coverage: Option<Coverage>,
    pub(super) hazards: Hazards,
    /// The states of the largest complete search, and the work of all.
    pub(super) states: usize,
    pub(super) work: usize,
}

impl Knowledge {
    pub(super) fn absorb(&mut self, search: &Search<'_>) {
        self.work += search.work;
        let timeless = search.timeless_loop().map(|witness| (Aim::Fault(Flaw::Timeless), witness, true));
        let sightings =
            search.sightings.iter().map(|(&aim, sighting)| (aim, sighting.witness.clone(), sighting.is_shortest));
        let mut seen = BTreeSet::new();
        for (aim, witness, is_shortest) in sightings.chain(timeless) {
            seen.insert(aim);
            if let Some(witness) =
                witness.filter(|witness| self.shown.get(&aim).is_none_or(|(best, _)| witness.len() <= best.len()))
            {
                self.shown.insert(aim, (witness, is_shortest));
            }
        }
        if !self.can_fault() {
            search.find_hazards(&mut self.hazards);
        }
        if !search.is_complete() {
            return;
        }
        self.states = self.states.max(search.visited.len());
        self.possible.get_or_insert_with(|| seen.clone()).retain(|aim| seen.contains(aim));
        let coverage = self.coverage.get_or_insert_with(|| search.coverage.clone());
        let both =
            |ours: &mut [bool], theirs: &[bool]| ours.iter_mut().zip(theirs).for_each(|(ours, theirs)| *ours &= theirs);
        both(&mut coverage.entered, &search.coverage.entered);
        both(&mut coverage.rested, &search.coverage.rested);
        both(&mut coverage.taken, &search.coverage.taken);
        let Some(graph) = search.graph.as_ref().filter(|_| !self.can_fault()) else { return };
        for (goal, &property) in search.subject.goals.iter().enumerate() {
            if search.subject.table().properties[property].kind == PropertyKind::Recoverable
                && !self.has_judged(property)
            {
                self.recoveries.insert(property, search.recovery(graph, goal));
            }
        }
    }

    /// Whether a real run is known to fault.
    pub(super) fn can_fault(&self) -> bool {
        self.shown.keys().any(|aim| matches!(aim, Aim::Fault(_)))
    }

    fn has_judged(&self, property: PropertyId) -> bool {
        self.recoveries.get(&property).is_some_and(|recovery| *recovery != Recovery::Unknown)
    }

    /// What has been seen, yet neither shown by a real run nor ruled out.
    pub(super) fn doubts(&self) -> impl Iterator<Item = Aim> + '_ {
        self.possible.iter().flatten().copied().filter(|aim| !self.shown.contains_key(aim))
    }

    /// Whether another search could tell nothing more that would be reported.
    pub(super) fn is_settled(&self, subject: &Subject) -> bool {
        let is_fault = |aim: &Aim| matches!(aim, Aim::Fault(_));
        if self.can_fault() {
            return !self.doubts().any(|aim| is_fault(&aim))
                && self.shown.iter().all(|(aim, &(_, is_shortest))| is_shortest || !is_fault(aim));
        }
        let is_open = |&property: &PropertyId| {
            subject.table().properties[property].kind == PropertyKind::Recoverable && !self.has_judged(property)
        };
        self.possible.is_some() && self.doubts().next().is_none() && !subject.goals.iter().any(is_open)
    }
}
