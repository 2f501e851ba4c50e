//! Runs one search, confirms what it sees, and draws the conclusions.

use crate::analysis::code::delay_of;
use crate::analysis::instrument::Condition;
use crate::evidence::Evidence;
use crate::exploration::{Exploration, Sighting};
use crate::growth::growth;
use crate::hazards::{Hazards, timeless_loop};
use crate::liveness;
use crate::model::Model;
use crate::precision::{Abstraction, Precision};
use crate::problem::Claim;
use crate::target::{StepFault, Target};
use crate::verdict::{Counterexample, Doubt, Limit, Verdict};
use crate::witness::{self, Witness};
use afsmc_runtime::{HandlerId, PropertyId};
use std::collections::{BTreeMap, BTreeSet};

/// The most memory for a search's states, edges and zones.
const MAX_BYTES: usize = 512 << 20;
/// In the last round, a search earns more work for each state, or for each so many bytes if its states are large.
const WORK_A_STATE: usize = 16;
const BYTES_A_WORK: usize = 8;
/// Where a frontier was this wide and has since shrunk by a tenth, the end is in sight, and the search gets as much work again.
const WIDE_FRONTIER: usize = 1_000;
/// How much work is done between two looks at the limits and at what is left to do.
const WORK_A_LOOK: usize = 10_000;
/// How many sightings of a target are tried for a witness, before only every so often one is.
const EAGER_TRIES: usize = 8;
/// After so many refinements, every timer is tracked.
const MOST_REFINEMENTS: usize = 16;

pub(crate) struct Checker<'a> {
    pub(crate) exploration: Exploration<'a>,
    /// Each target that it has seen, with how often, and at what depth first.
    sighted: BTreeMap<Target, (usize, usize)>,
    /// The timers that have ruled out a route to something that matters, and to something that a warning depends on.
    blamed: [BTreeSet<HandlerId>; 2],
    refinements: usize,
    most_states: usize,
    /// The largest frontier since it last began again.
    widest: usize,
    /// It has nothing more to tell.
    pub(crate) is_finished: bool,
    /// It keeps seeing something that no real run shows.
    pub(crate) is_in_doubt: bool,
}

/// How far a search may go this time.
pub(crate) struct Allowance<'p> {
    pub(crate) work: usize,
    pub(crate) states: usize,
    /// There will be no other time.
    pub(crate) is_last: bool,
    /// Hears of the states and the depth, and says whether to go on.
    pub(crate) report: &'p dyn Fn(usize, usize) -> bool,
}

impl<'a> Checker<'a> {
    pub(crate) fn new(model: &'a Model, abstraction: Abstraction) -> Self {
        let (sighted, blamed) = Default::default();
        Self {
            exploration: Exploration::new(model, abstraction),
            sighted,
            blamed,
            refinements: 0,
            most_states: 0,
            widest: 0,
            is_finished: false,
            is_in_doubt: false,
        }
    }

    /// Searches on, for as long as one of the `own` claims is open. The model's other claims are settled on the way.
    pub(crate) fn run(&mut self, own: &[Claim], allowance: &Allowance<'_>, evidence: &mut Evidence) {
        let claims = &self.exploration.model().claims;
        let count_open = |evidence: &Evidence| {
            claims.iter().filter(|&&claim| !claim.is_warning() && evidence.is_open(claim)).count()
        };
        let before = count_open(evidence);
        self.pursue(own, allowance, evidence);
        // It counts the most that it ever held, so that a limit of as many is enough.
        if count_open(evidence) < before {
            evidence.count_states(self.most_states);
        }
    }

    fn pursue(&mut self, own: &[Claim], allowance: &Allowance<'_>, evidence: &mut Evidence) {
        let is_coarse = !self.is_faithful();
        while !self.is_finished {
            self.note_coverage(evidence);
            self.widest = self.widest.max(self.exploration.frontier());
            let open: Vec<Claim> = own.iter().copied().filter(|&claim| evidence.is_open(claim)).collect();
            if open.is_empty() {
                return;
            }
            let (exploration, is_in_doubt) = (&self.exploration, self.doubts_all(&open, evidence));
            let limit = match () {
                () if exploration.states() > allowance.states => Some(Limit::States),
                () if exploration.size() > MAX_BYTES => Some(Limit::Memory),
                () => None,
            };
            if limit.is_some() || exploration.work() >= self.most_work(allowance) && !exploration.is_done() {
                return self.pause(limit.or(allowance.is_last.then_some(Limit::Effort)), evidence);
            }
            if !(allowance.report)(exploration.states(), exploration.depth()) {
                return;
            }
            if exploration.is_done() {
                self.conclude(allowance, evidence);
                self.is_finished = !self.refine(evidence, true);
            } else if !(is_in_doubt && self.refine(evidence, false)) {
                // A coarse search that is in doubt settles nothing that a finer one would not.
                self.is_finished = is_in_doubt && is_coarse;
                self.is_in_doubt |= is_in_doubt && !is_coarse;
                self.search(allowance, evidence);
            }
        }
    }

    fn most_work(&self, allowance: &Allowance<'_>) -> usize {
        let earned = (WORK_A_STATE * self.exploration.states()).max(self.exploration.size() / BYTES_A_WORK);
        let is_ending = self.widest >= WIDE_FRONTIER && 10 * self.exploration.frontier() < 9 * self.widest;
        if allowance.is_last {
            allowance.work.saturating_add(earned).saturating_mul(1 + usize::from(is_ending))
        } else {
            allowance.work
        }
    }

    fn search(&mut self, allowance: &Allowance<'_>, evidence: &mut Evidence) {
        let (model, until) = (
            self.exploration.model(),
            self.exploration.work() + WORK_A_LOOK.max(self.exploration.model().table().states.len()),
        );
        let watches = model.watches.iter().zip(&mut self.exploration.space.executor.is_watched);
        watches.for_each(|(watch, is_watched)| {
            *is_watched = match watch.target {
                Target::Property(id) => evidence.is_open(Claim::Property(id)),
                Target::Premise(id) => evidence.is_open(Claim::Premise(id)),
                Target::Fault(_) => true,
            }
        });
        while !self.is_finished
            && !self.exploration.is_done()
            && self.exploration.work() < until
            && self.exploration.states() <= allowance.states
        {
            let depth = self.exploration.depth();
            self.exploration.advance();
            self.most_states = self.most_states.max(self.exploration.states());
            for sighting in self.exploration.sightings() {
                self.examine(
                    &sighting,
                    depth.max(self.exploration.depth() * usize::from(sighting.target.is_some())),
                    evidence,
                );
            }
        }
    }

    /// Whether what a search comes to is taken for what runs do, given that the times fit.
    fn is_faithful(&self) -> bool {
        self.exploration.space.abstraction.precision >= Precision::Standard
    }

    fn note_coverage(&self, evidence: &mut Evidence) {
        if self.is_faithful() && !self.exploration.space.abstraction.has_clocks() {
            evidence.seen.unite(self.exploration.coverage());
        }
        evidence.compare_coverage();
    }

    /// Whether going on cannot prove any of the claims that matter, or else of the warnings.
    fn doubts_all(&self, open: &[Claim], evidence: &Evidence) -> bool {
        let is_doubted = |(&target, &(count, _)): (&Target, &(usize, usize)), claim| {
            let enough = if self.exploration.space.abstraction.has_clocks() { 2 } else { EAGER_TRIES + 1 };
            count >= enough
                && match (target, claim) {
                    (Target::Property(id), Claim::Property(own)) => id == own,
                    (Target::Fault(fault), Claim::Steps(_)) => !evidence.knows(fault),
                    _ => false,
                }
        };
        let mut weighty = open.iter().filter(|claim| !claim.is_warning()).peekable();
        weighty.peek().is_some() && weighty.all(|&claim| self.sighted.iter().any(|sighted| is_doubted(sighted, claim)))
    }

    /// Looks for real runs that do what a move was seen to do.
    fn examine(&mut self, sighting: &Sighting, depth: usize, evidence: &mut Evidence) {
        let exploration = &self.exploration;
        let label = exploration.space.graph.as_ref().and_then(|graph| Some(graph.label(&sighting.leg.edge(graph)?)));
        let is_news = label
            .filter(|label| self.is_faithful() && evidence.wants_warnings && !evidence.seen.includes(&label.trace));
        if let Some(label) = is_news {
            if exploration.schedule(&exploration.route_of(sighting)).is_some() {
                evidence.seen.add(&label.trace);
            }
            self.blamed[1].extend(exploration.blamed.take());
        }
        for &target in sighting.target.iter().chain(label.iter().flat_map(|label| &label.trace.hits)) {
            let (count, first_depth) = self.sighted.entry(target).or_insert((0, depth));
            *count += 1;
            let is_wanted = match target {
                Target::Property(id) => evidence.is_open(Claim::Property(id)),
                Target::Fault(fault) => {
                    !evidence.knows(fault)
                        && exploration.model().claims.iter().any(|claim| matches!(claim, Claim::Steps(_)))
                }
                Target::Premise(_) => false,
            };
            if is_wanted && (*count <= EAGER_TRIES || count.is_power_of_two()) {
                let is_shortest = *first_depth == depth;
                match witness::hitting(exploration, exploration.route_of(sighting), target) {
                    Some(witness) => record(exploration.model(), target, witness, is_shortest, evidence),
                    None => self.blamed[0].extend(exploration.blamed.take()),
                }
            }
        }
    }

    /// Begins again with more timers' clocks, if that may help. Says whether it does.
    fn refine(&mut self, evidence: &Evidence, is_complete: bool) -> bool {
        let (model, Some(tracked)) = (self.exploration.model(), self.exploration.tracked()) else { return false };
        let open = || model.claims.iter().copied().filter(|&claim| evidence.is_open(claim));
        let is_for_warnings = open().all(Claim::is_warning);
        let mut timers: BTreeSet<HandlerId> =
            tracked.union(&self.blamed[usize::from(is_for_warnings)]).copied().collect();
        // A graph with fewer edges may show a way back or no loop, though no route has been ruled out.
        let needs_graph = open().any(|claim| {
            matches!(model.problem.condition(claim), Some(Condition::Recoverable(_) | Condition::LeadsTo(_)))
        });
        let has_more = timers.len() > tracked.len();
        if has_more && self.refinements == MOST_REFINEMENTS
            || !has_more && is_complete && needs_graph && self.is_faithful()
        {
            timers.extend(
                model.table().handlers.entries().filter(|(_, handler)| delay_of(handler).is_some()).map(|(id, _)| id),
            );
        }
        if timers.len() == tracked.len() || self.exploration.space.is_cut || is_for_warnings && !self.is_faithful() {
            return false;
        }
        tracing::debug!(timers = timers.len(), "tracking more clocks");
        (self.refinements, self.widest) = (self.refinements + 1, 0);
        self.sighted.clear();
        self.exploration.track(timers);
        true
    }

    /// Looks at what there is so far. With a limit, it ends there.
    fn pause(&mut self, limit: Option<Limit>, evidence: &mut Evidence) {
        self.look_at_graph(evidence);
        // A search that has been cut can prove nothing, so it goes on only once more, for what it may refute.
        let limit = if self.exploration.space.is_cut && (limit.is_some() || evidence.round > 0) {
            Some(Limit::Paths)
        } else {
            limit
        };
        self.is_finished = limit.is_some();
        if let Some(limit) = limit.filter(|_| self.exploration.space.abstraction.precision == Precision::Standard) {
            let growth = growth(&self.exploration, limit);
            self.exploration
                .model()
                .claims
                .iter()
                .for_each(|&claim| evidence.doubt(claim, Doubt::TooLarge(growth.clone())));
        }
    }

    fn look_at_graph(&mut self, evidence: &mut Evidence) {
        let (exploration, model) = (&self.exploration, self.exploration.model());
        let is_open = |is_of_kind: fn(&Claim) -> bool| {
            model.claims.iter().any(|claim| is_of_kind(claim) && evidence.is_open(*claim))
        };
        let (wants_steps, wants_code) =
            (is_open(|claim| matches!(claim, Claim::Steps(_))), is_open(|claim| matches!(claim, Claim::Code(_))));
        let wants_dead_ends = evidence.is_open(Claim::NoDeadEnd) && model.has_all_handlers() && self.is_faithful();
        let mut hazards = Hazards::new(&mut evidence.hazards);
        if wants_code {
            hazards.find_in_questions(exploration);
        }
        if wants_dead_ends {
            hazards.find_dead_ends(exploration);
        }
        self.blamed[1].extend(exploration.blamed.take());
        if let Some(witness) = wants_steps.then(|| timeless_loop(exploration)).flatten() {
            self.sighted.entry(Target::Fault(StepFault::Timeless)).or_default();
            witness
                .into_iter()
                .for_each(|witness| record(model, Target::Fault(StepFault::Timeless), witness, true, evidence));
            self.blamed[0].extend(exploration.blamed.take());
        }
    }

    /// Draws the conclusions of a search that has nothing left to expand.
    fn conclude(&mut self, allowance: &Allowance<'_>, evidence: &mut Evidence) {
        if !self.exploration.is_complete() {
            return self.pause(Some(Limit::Paths), evidence);
        }
        let (model, open) = (self.exploration.model(), |evidence: &Evidence, claims: &[Claim]| {
            Vec::from_iter(claims.iter().copied().filter(|&claim| evidence.is_open(claim)))
        });
        let claims = open(evidence, &model.claims);
        self.look_at_graph(evidence);
        let exploration = &self.exploration;
        let faults = self
            .sighted
            .keys()
            .filter_map(|&target| if let Target::Fault(fault) = target { Some(fault) } else { None })
            .collect();
        for &claim in &claims {
            match claim {
                Claim::Property(id) if evidence.has_verdict(id) => {}
                Claim::Property(id) => {
                    self.verdict(id, allowance).into_iter().for_each(|verdict| evidence.judge(id, verdict, true))
                }
                Claim::Steps(region) => evidence.limit_faults(region, &faults),
                _ => {}
            }
        }
        self.blamed[0].extend(exploration.blamed.take());
        evidence.limit_coverage(&claims, exploration.coverage());
        // Handlers that the slice leaves out can only make a dead end go away.
        let has_dead_end = exploration.space.dead_ends.iter().any(|&node| exploration.has_reached(node));
        if !has_dead_end || model.has_all_handlers() && self.is_faithful() {
            evidence.settle(Claim::NoDeadEnd);
        }
        self.note_coverage(evidence);
        // What a route shows is not in doubt while a timer that is not yet tracked rules that route out.
        let will_refine = exploration.tracked().is_some_and(|tracked| !self.blamed[0].is_subset(tracked));
        let left = open(evidence, &claims);
        for claim in left.into_iter().filter(|_| self.is_faithful()) {
            if will_refine && matches!(claim, Claim::Property(id) if self.sighted.contains_key(&Target::Property(id))) {
                continue;
            }
            let is_liveness =
                matches!(model.problem.condition(claim), Some(Condition::Recoverable(_) | Condition::LeadsTo(_)));
            evidence.doubt(
                claim,
                if is_liveness && model.overflow_sites().is_some() { Doubt::ExtremeInputs } else { Doubt::Imprecise },
            );
        }
    }

    /// What a complete search says of a property.
    fn verdict(&self, id: PropertyId, allowance: &Allowance<'_>) -> Option<Verdict> {
        let (exploration, model) = (&self.exploration, self.exploration.model());
        if self.sighted.contains_key(&Target::Property(id)) {
            return None;
        }
        // Judging the graph may take as long again as the search was allowed to.
        let most_work = exploration.work().saturating_add(self.most_work(allowance).max(10_000_000));
        let goes_on =
            || exploration.work() < most_work && (allowance.report)(exploration.states(), exploration.depth());
        match model.problem.instrumented.properties[id] {
            Condition::Invariant(_) => Some(Verdict::Proved(None)),
            Condition::Reachable(_) => Some(Verdict::Refuted(None)),
            Condition::LeadsTo(monitor) if monitor.within.is_some() => Some(Verdict::Proved(None)),
            Condition::LeadsTo(_) => liveness::leads_to(exploration, exploration.space.graph.as_ref()?),
            Condition::Recoverable(_) => {
                let goal = model.goals.iter().position(|&(own, _)| own == id)?;
                liveness::recoverable(exploration, exploration.space.graph.as_ref()?, goal, &goes_on)
            }
        }
    }
}

fn record(model: &Model, target: Target, witness: Witness, is_shortest: bool, evidence: &mut Evidence) {
    match target {
        Target::Fault(fault) => {
            evidence.add_fault(fault, witness::shows_fault(model, fault, &witness).then_some(witness))
        }
        Target::Property(id) => {
            let verdict = match model.problem.instrumented.properties[id] {
                Condition::Reachable(_) => Verdict::Proved(Some(witness)),
                Condition::LeadsTo(monitor) if monitor.within.is_none() => {
                    Verdict::Refuted(Some(Counterexample { witness, repeated: Some(Vec::new()) }))
                }
                _ => Verdict::Refuted(Some(Counterexample { witness, repeated: None })),
            };
            evidence.judge(id, verdict, is_shortest);
        }
        Target::Premise(_) => {}
    }
}
