//! What all strategies have established together.
//!
//! Two rules keep it sound. An abstraction only adds runs, so what a complete search does not see cannot happen. And
//! what it does see is reported only when a real run shows it.

use crate::analysis::code::region_of;
use crate::coverage::Coverage;
use crate::hazards::Hazard;
use crate::problem::{Claim, Problem};
use crate::target::StepFault;
use crate::verdict::{Counterexample, Doubt, Proof, Unsettled, Verdict};
use crate::witness::Witness;
use afsmc_runtime::{Arena, PropertyId, StateId};
use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

pub(crate) struct Evidence {
    problem: Rc<Problem>,
    region_of: Arena<StateId, StateId>,
    verdicts: BTreeMap<PropertyId, Verdict>,
    /// The properties whose witness may not be a shortest one.
    improvable: BTreeSet<PropertyId>,
    /// The other claims on which nothing is left to do.
    settled: BTreeSet<Claim>,
    /// The faults that real runs have. One has no witness if it has been seen only past a broken invariant.
    faults: BTreeMap<StepFault, Option<Witness>>,
    /// For each region, the faults that every complete search of it has seen.
    possible_faults: BTreeMap<StateId, BTreeSet<StepFault>>,
    /// What no complete search has ruled out, and what a search that keeps track of time has come to.
    possible: Coverage,
    pub(crate) seen: Coverage,
    /// The regions that a complete search has been through for hazards.
    examined: BTreeSet<StateId>,
    pub(crate) hazards: BTreeMap<Hazard, Witness>,
    doubts: BTreeMap<Claim, Doubt>,
    /// Whether a real run is known to fault, or to break an invariant.
    has_fault: bool,
    /// How many rounds of effort have gone before.
    pub(crate) round: usize,
    /// Whether anything is still spent on warnings.
    pub(crate) wants_warnings: bool,
    states: usize,
    pub(crate) work: usize,
}

impl Evidence {
    pub(crate) fn new(problem: &Rc<Problem>) -> Self {
        let table = &problem.whole;
        let (verdicts, improvable, settled, faults, possible_faults, examined, hazards, doubts) = Default::default();
        Self {
            problem: problem.clone(),
            region_of: table.states.ids().map(|state| region_of(table, state)).collect(),
            possible: Coverage::uniform(table, true),
            seen: Coverage::uniform(table, false),
            has_fault: false,
            round: 0,
            wants_warnings: true,
            states: 0,
            work: 0,
            verdicts,
            improvable,
            settled,
            faults,
            possible_faults,
            examined,
            hazards,
            doubts,
        }
    }

    /// Whether more work on a claim could change what is reported. A claim that has closed stays so.
    pub(crate) fn is_open(&self, claim: Claim) -> bool {
        match claim {
            Claim::Property(id) => !self.verdicts.contains_key(&id) || self.round < 2 && self.improvable.contains(&id),
            // Once the machine is known to be wrong, only what is quick to find is looked for besides.
            Claim::Steps(_) => !self.settled.contains(&claim) && (self.round == 0 || !self.has_fault),
            _ => self.wants_warnings && !self.has_fault && self.is_unsettled(claim),
        }
    }

    fn is_unsettled(&self, claim: Claim) -> bool {
        match claim {
            Claim::Premise(id) => self.possible.met[id] && !self.seen.met[id],
            _ => !self.settled.contains(&claim),
        }
    }

    /// Whether a claim is about code that no complete search has been through.
    pub(crate) fn is_unexamined(&self, claim: Claim) -> bool {
        matches!(claim, Claim::Code(region) if !self.examined.contains(&region))
    }

    pub(crate) fn is_imprecise(&self, claim: Claim) -> bool {
        matches!(self.doubts.get(&claim), Some(Doubt::Imprecise | Doubt::ExtremeInputs))
    }

    /// Takes note of why a search has not settled a claim. That a complete one could not says the most.
    pub(crate) fn doubt(&mut self, claim: Claim, doubt: Doubt) {
        if !matches!(doubt, Doubt::TooLarge(_)) || !self.doubts.contains_key(&claim) {
            self.doubts.insert(claim, doubt);
        }
    }

    pub(crate) fn count_states(&mut self, states: usize) {
        self.states = self.states.max(states);
    }

    pub(crate) fn judge(&mut self, id: PropertyId, verdict: Verdict, is_shortest: bool) {
        let length = |verdict: &Verdict| match verdict {
            Verdict::Proved(Some(witness)) | Verdict::Refuted(Some(Counterexample { witness, .. })) => witness.len(),
            _ => 0,
        };
        let is_invariant = self.problem.whole.properties[id].kind == afsmc_runtime::table::PropertyKind::Invariant;
        self.has_fault |= is_invariant && matches!(verdict, Verdict::Refuted(_));
        if self.verdicts.get(&id).is_none_or(|known| length(&verdict) < length(known)) {
            self.verdicts.insert(id, verdict);
        }
        if is_shortest {
            self.improvable.remove(&id)
        } else {
            self.improvable.insert(id)
        };
    }

    pub(crate) fn has_verdict(&self, id: PropertyId) -> bool {
        self.verdicts.contains_key(&id)
    }

    pub(crate) fn settle(&mut self, claim: Claim) {
        match claim {
            Claim::Property(id) if !self.has_verdict(id) => self.judge(id, Verdict::Proved(None), true),
            Claim::Steps(region) => self.limit_faults(region, &BTreeSet::new()),
            _ => _ = self.settled.insert(claim),
        }
    }

    pub(crate) fn knows(&self, fault: StepFault) -> bool {
        self.faults.get(&fault).is_some_and(Option::is_some)
    }

    pub(crate) fn add_fault(&mut self, fault: StepFault, witness: Option<Witness>) {
        self.has_fault = true;
        let known = self.faults.entry(fault).or_default();
        *known = known.take().or(witness);
    }

    /// A complete search of a region's code has seen no other faults than these.
    pub(crate) fn limit_faults(&mut self, region: StateId, seen: &BTreeSet<StepFault>) {
        let possible = self.possible_faults.entry(region).or_insert_with(|| seen.clone());
        possible.retain(|fault| seen.iter().any(|other| fault.is_like(*other)));
        if possible.iter().all(|fault| self.faults.contains_key(fault)) {
            self.settled.insert(Claim::Steps(region));
        }
    }

    /// A complete search for these claims has come to no more than this.
    pub(crate) fn limit_coverage(&mut self, claims: &[Claim], coverage: &Coverage) {
        let table = &self.problem.whole;
        let regions: BTreeSet<StateId> = claims
            .iter()
            .filter_map(|&claim| if let Claim::Code(region) = claim { Some(region) } else { None })
            .collect();
        for state in table.states.ids().filter(|&state| regions.contains(&self.region_of[state])) {
            self.possible.entered[state] &= coverage.entered[state];
            self.possible.rested[state] &= coverage.rested[state];
            table
                .handlers_of(state)
                .iter()
                .for_each(|&handler| self.possible.taken[handler] &= coverage.taken[handler]);
        }
        for &claim in claims {
            if let Claim::Premise(id) = claim {
                self.possible.met[id] &= coverage.met[id] || self.seen.met[id];
            }
        }
        self.examined.extend(regions);
    }

    /// Settles the regions in which all that is possible has been seen.
    pub(crate) fn compare_coverage(&mut self) {
        let (table, possible, seen) = (&self.problem.whole, &self.possible, &self.seen);
        let mut regions = self.examined.clone();
        for state in table.states.ids().filter(|_| !self.examined.is_empty()) {
            let is_missed = possible.entered[state] && !seen.entered[state]
                || possible.rested[state] && !seen.rested[state]
                || table.handlers_of(state).iter().any(|&handler| possible.taken[handler] && !seen.taken[handler]);
            if is_missed {
                regions.remove(&self.region_of[state]);
            }
        }
        self.settled.extend(regions.into_iter().map(Claim::Code));
    }

    pub(crate) fn into_proof(mut self, claims: &[Claim], is_interrupted: bool) -> Proof {
        let doubts = std::mem::take(&mut self.doubts);
        let unproved = |claim| {
            Verdict::Unproved(doubts.get(&claim).cloned().filter(|_| !is_interrupted).unwrap_or(if is_interrupted {
                Doubt::Interrupted
            } else {
                Doubt::Imprecise
            }))
        };
        let properties =
            claims.iter().filter_map(|&claim| if let Claim::Property(id) = claim { Some(id) } else { None });
        let verdicts = properties
            .map(|id| (id, self.verdicts.remove(&id).unwrap_or_else(|| unproved(Claim::Property(id)))))
            .collect();

        let refuted = |witness| Verdict::Refuted(Some(Counterexample { witness, repeated: None }));
        let mut faults: BTreeMap<StepFault, Verdict> =
            self.faults.iter().filter_map(|(&fault, witness)| Some((fault, refuted(witness.clone()?)))).collect();
        let regions =
            || claims.iter().filter_map(|&claim| if let Claim::Steps(region) = claim { Some(region) } else { None });
        let open: Vec<StateId> = regions().filter(|&region| !self.settled.contains(&Claim::Steps(region))).collect();
        for &region in open.iter().filter(|_| !self.has_fault) {
            let possible = self.possible_faults.get(&region).into_iter().flatten();
            faults.extend(possible.map(|&fault| (fault, unproved(Claim::Steps(region)))));
        }
        let steps = match open.first() {
            _ if !faults.is_empty() && self.has_fault => Some(Verdict::Refuted(None)),
            None if self.faults.is_empty() => regions().next().map(|_| Verdict::Proved(None)),
            first => first.filter(|_| !self.has_fault).map(|&region| unproved(Claim::Steps(region))),
        };

        let mut unsettled = BTreeSet::new();
        for &claim in claims.iter().filter(|&&claim| claim.is_warning() && !self.has_fault && self.is_unsettled(claim))
        {
            unsettled.extend(match claim {
                Claim::Code(region) if !self.examined.contains(&region) && !self.problem.whole.probes.is_empty() => {
                    vec![Unsettled::DeadCode, Unsettled::Questions]
                }
                Claim::Code(_) => vec![Unsettled::DeadCode],
                Claim::NoDeadEnd => vec![Unsettled::DeadEnds],
                _ => vec![Unsettled::Premises],
            });
        }
        // A fault cuts runs short, so whatever else seems amiss may only follow from it.
        if self.has_fault {
            (self.possible, self.hazards) = (Coverage::uniform(&self.problem.whole, true), BTreeMap::new());
        }
        let sites = self
            .problem
            .overflows
            .sites
            .entries()
            .filter(|&(id, site)| site.is_some() && self.problem.whole.exprs.has(id));
        Proof {
            overflows: sites.map(|(id, _)| id).collect(),
            faults: faults.into_iter().collect(),
            unsettled: unsettled.into_iter().collect(),
            coverage: self.possible,
            hazards: self.hazards,
            states: self.states,
            work: self.work,
            verdicts,
            steps,
        }
    }
}
