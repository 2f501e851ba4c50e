//! Shares the work among the claims and the strategies: a little for each first, then more.
//!
//! A small machine is settled by a first look at all of it. Otherwise claims are grouped by their cone of influence, and
//! each group is searched on its own slice. The limit on states only ends a search, or lengthens the last round.

use crate::analysis::instrument::Condition;
use crate::analysis::slice::{Cone, slice};
use crate::checker::{Allowance, Checker};
use crate::evidence::Evidence;
use crate::induction::Induction;
use crate::model::Model;
use crate::options::{DEFAULT_MAX_STATES, Options, SearchProgress};
use crate::precision::{Abstraction, Precision};
use crate::problem::{Claim, Problem};
use crate::strategy::{STRATEGIES, Strategy};
use crate::verdict::Proof;
use std::cell::{Cell, RefCell};
use std::rc::Rc;
use std::sync::atomic::Ordering;

/// The work that a search may have done by the end of each round. Ten million are about a second.
const ROUNDS: [usize; 4] = [300_000, 8_000_000, 24_000_000, 60_000_000];
/// A refinement gets this share of the later rounds'.
const REFINEMENT_SHARE: usize = 4;
/// What warnings may cost once nothing else is open: in all, and in one search.
const WARNING_WORK: [usize; 2] = [12_000_000, 4_000_000];
/// The most memory for all the searches that wait to go on.
const MAX_PAUSED_BYTES: usize = 128 << 20;

/// Some claims, and the model that they and all claims with a smaller cone are searched on.
struct Group {
    model: Model,
    own: Vec<Claim>,
    /// It is for claims that their own slice has left in doubt, since that knows nothing of the steps that it leaves out.
    is_fallback: bool,
}

/// A strategy at work on a group.
struct Job<'a> {
    group: &'a Group,
    strategy: &'static Strategy,
    abstraction: Option<Abstraction>,
    checker: Option<Box<Checker<'a>>>,
    is_finished: bool,
}

struct Portfolio<'o> {
    options: &'o Options<'o>,
    evidence: Evidence,
    progress: RefCell<&'o mut dyn FnMut(SearchProgress)>,
    /// The states of all searches so far, and those of the current one.
    states: Cell<(usize, usize)>,
    warning_work: usize,
}

pub(crate) fn prove(problem: &Rc<Problem>, options: &Options<'_>, progress: &mut dyn FnMut(SearchProgress)) -> Proof {
    let claims = problem.claims(options.only);
    let mut portfolio = Portfolio {
        options,
        evidence: Evidence::new(problem),
        progress: RefCell::new(progress),
        states: Cell::default(),
        warning_work: 0,
    };
    let (monitored, shared): (Vec<Claim>, _) =
        claims.iter().partition(|&&claim| matches!(problem.condition(claim), Some(Condition::LeadsTo(_))));
    let whole = Group { model: Model::new(problem, shared.clone()), own: shared, is_fallback: true };
    let mut first = jobs(&whole, options).into_iter().find(|job| job.abstraction == Some(Abstraction::PLAIN));
    first.iter_mut().for_each(|job| portfolio.run(job, ROUNDS[0] + 50 * problem.whole.handlers.len()));

    if claims.iter().any(|&claim| portfolio.evidence.is_open(claim)) {
        let mut groups = groups(problem, &whole, &portfolio.evidence);
        groups.extend(monitored.iter().flat_map(|&claim| monitor_groups(problem, claim, &claims)));
        let mut jobs: Vec<Job<'_>> = groups.iter().chain([&whole]).flat_map(|group| jobs(group, options)).collect();
        // The first look goes on in the first group that is the whole machine.
        let is_its_own = |job: &&mut Job<'_>| {
            job.abstraction == Some(Abstraction::PLAIN) && job.group.model.claims == whole.model.claims
        };
        for (position, job) in jobs.iter_mut().filter(is_its_own).enumerate() {
            job.is_finished = position > 0 || first.as_ref().is_some_and(|first| first.is_finished);
            job.checker = first.as_mut().and_then(|first| first.checker.take());
        }
        portfolio.run_rounds(&mut jobs);
    }
    let is_interrupted = portfolio.is_interrupted();
    portfolio.evidence.into_proof(&claims, is_interrupted)
}

/// The open claims by their cones, the largest first, since a search of that settles the claims within it too.
fn groups(problem: &Rc<Problem>, whole: &Group, evidence: &Evidence) -> Vec<Group> {
    let cone = |claim| slice(&problem.instrumented.table, &problem.criterion(&[claim]), &problem.overflows).cone;
    let is_apart = |&claim: &Claim| evidence.is_open(claim) && claim != Claim::NoDeadEnd;
    let mut cones: Vec<(Claim, Cone)> =
        whole.own.iter().copied().filter(is_apart).map(|claim| (claim, cone(claim))).collect();
    cones.sort_by_key(|(_, cone)| std::cmp::Reverse(cone.size()));
    let mut groups: Vec<Group> = Vec::new();
    for (position, (_, cone)) in cones.iter().enumerate() {
        if cones[..position].iter().all(|(_, earlier)| earlier != cone) {
            let those = |fits: &dyn Fn(&Cone) -> bool| {
                Vec::from_iter(cones.iter().filter(|(_, other)| fits(other)).map(|&(claim, _)| claim))
            };
            let is_whole = *cone == whole.model.slice.cone;
            let mut own = those(&|other| other == cone);
            own.extend(is_whole.then_some(Claim::NoDeadEnd).filter(|claim| whole.own.contains(claim)));
            let claims = if is_whole { whole.own.clone() } else { those(&|other| other.is_within(cone)) };
            groups.push(Group { model: Model::new(problem, claims), own, is_fallback: false });
        }
    }
    groups
}

fn monitor_groups(problem: &Rc<Problem>, claim: Claim, claims: &[Claim]) -> Vec<Group> {
    let premise = claims
        .iter()
        .copied()
        .filter(|&other| matches!((other, claim), (Claim::Premise(one), Claim::Property(own)) if one == own));
    let own =
        Group { model: Model::new(problem, premise.chain([claim]).collect()), own: vec![claim], is_fallback: false };
    let with_all =
        || Group { model: Model::new(problem, vec![claim, Claim::NoDeadEnd]), own: vec![claim], is_fallback: true };
    let fallback = (!own.model.has_all_handlers()).then(with_all);
    [own].into_iter().chain(fallback).collect()
}

/// The strategies that differ on a group's model.
fn jobs<'a>(group: &'a Group, options: &Options<'_>) -> Vec<Job<'a>> {
    let mut jobs: Vec<Job<'a>> = Vec::new();
    for strategy in
        STRATEGIES.iter().filter(|strategy| options.strategies.is_none_or(|names| names.contains(&strategy.name)))
    {
        let abstraction = strategy.abstraction.map(|abstraction| group.model.normalised(abstraction));
        // Of two that come to the same, the later one has the name that says what it does.
        match jobs.iter_mut().find(|job| job.abstraction == abstraction) {
            Some(same)
                if same.strategy.is_refinement == strategy.is_refinement && strategy.abstraction == abstraction =>
            {
                same.strategy = strategy
            }
            Some(same) if same.strategy.is_refinement && !strategy.is_refinement => same.strategy = strategy,
            Some(_) => {}
            None => jobs.push(Job { group, strategy, abstraction, checker: None, is_finished: false }),
        }
    }
    jobs
}

impl Portfolio<'_> {
    fn is_interrupted(&self) -> bool {
        self.options.interrupt.is_some_and(|flag| flag.load(Ordering::Relaxed))
    }

    fn run_rounds(&mut self, jobs: &mut [Job<'_>]) {
        for (round, work) in ROUNDS.into_iter().enumerate() {
            self.evidence.round = round;
            // Warnings get their own share only when all that matters has had the same.
            for is_for_warnings in [false, true] {
                for position in 0..jobs.len() {
                    let group = jobs[position].group;
                    let open = || group.own.iter().copied().filter(|&claim| self.evidence.is_open(claim));
                    let is_due = match open().any(|claim| !claim.is_warning()) {
                        true => !is_for_warnings,
                        false => {
                            is_for_warnings
                                && open().next().is_some()
                                && self.warning_work < WARNING_WORK[0]
                                && round < 2
                        }
                    };
                    if is_due && self.may_help(jobs, position, is_for_warnings) && !self.is_interrupted() {
                        let is_second = jobs[..position].iter().any(|job| {
                            std::ptr::eq(job.group, group)
                                && job.checker.as_ref().is_some_and(|checker| !checker.is_in_doubt)
                        });
                        let work = match () {
                            () if is_for_warnings => work.min(WARNING_WORK[1]),
                            // If a coarser search needs more, so mostly does a finer one.
                            () if is_second && round == 1 => work / REFINEMENT_SHARE,
                            () if round == ROUNDS.len() - 1 => {
                                work.saturating_mul(self.options.max_states.div_ceil(DEFAULT_MAX_STATES).max(1))
                            }
                            () => work,
                        };
                        let before = self.evidence.work;
                        make_room(jobs, position);
                        self.run(&mut jobs[position], work);
                        self.warning_work += if is_for_warnings { self.evidence.work - before } else { 0 };
                    }
                }
            }
        }
    }

    fn may_help(&self, jobs: &[Job<'_>], position: usize, is_for_warnings: bool) -> bool {
        let (Job { group, strategy, abstraction, is_finished, .. }, round) = (&jobs[position], self.evidence.round);
        let earlier = || jobs[..position].iter().rev().take_while(|job| std::ptr::eq(job.group, *group));
        let is_in_doubt = earlier().any(|job| job.checker.as_ref().is_some_and(|checker| checker.is_in_doubt))
            || group
                .own
                .iter()
                .any(|&claim| !claim.is_warning() && self.evidence.is_open(claim) && self.evidence.is_imprecise(claim));
        let is_standard = abstraction
            .is_some_and(|abstraction| abstraction.precision == Precision::Standard && abstraction.most_deferred == 0);
        match () {
            () if *is_finished => false,
            () if self.options.strategies.is_some() => !group.is_fallback,
            () if is_for_warnings => {
                let is_first = !earlier().any(|job| {
                    job.checker.is_some() && job.abstraction.is_some_and(|other| other.precision == Precision::Standard)
                });
                let may_examine = abstraction.is_some_and(|own| own.precision == Precision::Signs)
                    && group.own.iter().any(|&claim| self.evidence.is_unexamined(claim));
                (is_standard && is_first || may_examine) && (!group.is_fallback || round > 0)
            }
            () if group.is_fallback => {
                round == 1
                    && is_in_doubt
                    && abstraction.is_some_and(|abstraction| abstraction.precision <= Precision::Fine)
            }
            // The first round is only for what is quick, so it ends at the first search that has not finished.
            () if round == 0 && earlier().any(|job| job.checker.is_some()) => false,
            // Where times can be clocks, keeping them with the data is the last resort.
            () if round < ROUNDS.len() - 1
                && abstraction.is_some_and(|own| !own.has_clocks())
                && earlier().any(|job| job.abstraction.is_some_and(Abstraction::has_clocks)) =>
            {
                is_in_doubt
            }
            () => !strategy.is_refinement || is_in_doubt,
        }
    }

    fn run(&mut self, job: &mut Job<'_>, work: usize) {
        let (group, strategy, is_last) = (job.group, job.strategy, self.evidence.round == ROUNDS.len() - 1);
        let _span = tracing::debug_span!("strategy", name = strategy.name, round = self.evidence.round).entered();
        let known = job.checker.as_ref().map_or(0, |checker| checker.exploration.states());
        self.states.update(|(earlier, last)| (earlier + last, 0));
        let (options, progress, states) = (self.options, &self.progress, &self.states);
        let report = |own: usize, depth| {
            states.update(|(earlier, last)| (earlier, last.max(own.saturating_sub(known))));
            progress.borrow_mut()(SearchProgress {
                strategy: strategy.name,
                states: states.get().0 + states.get().1,
                depth,
            });
            !options.interrupt.is_some_and(|flag| flag.load(Ordering::Relaxed))
        };
        let Some(abstraction) = job.abstraction else {
            let (mut induction, next_report) = (Induction::new(&group.model), Cell::new(0));
            let goes_on = |done: usize| {
                let is_report_due = done >= next_report.get();
                next_report.update(|next| if is_report_due { done + 10_000 } else { next });
                done < work / 2 && (!is_report_due || report(0, 1))
            };
            let proved = induction.run(&|claim| group.own.contains(&claim) && self.evidence.is_open(claim), &goes_on);
            tracing::debug!(claims = ?proved, work = induction.work, "tried");
            (job.is_finished, self.evidence.work) = (proved.is_some(), self.evidence.work + induction.work);
            for claim in proved.into_iter().flatten() {
                self.evidence.count_states(induction.states);
                self.evidence.settle(claim);
            }
            return;
        };
        let checker = job.checker.get_or_insert_with(|| Box::new(Checker::new(&group.model, abstraction)));
        let (before, share) = (
            checker.exploration.work(),
            if self.evidence.round > 1 && strategy.is_refinement { REFINEMENT_SHARE } else { 1 },
        );
        checker.run(
            &group.own,
            &Allowance { work: work / share, states: options.max_states, is_last, report: &report },
            &mut self.evidence,
        );
        let exploration = &checker.exploration;
        let left = Vec::from_iter(group.own.iter().filter(|&&claim| self.evidence.is_open(claim)).take(8));
        tracing::debug!(
            states = exploration.states(),
            work = exploration.work(),
            is_complete = exploration.is_complete(),
            vars = group.model.vars.len(),
            ?left,
            "searched"
        );
        self.evidence.work += exploration.work() - before;
        job.is_finished = checker.is_finished;
        job.checker.take_if(|checker| checker.is_finished || is_last);
    }
}

/// Drops the largest of the searches that wait, until they fit. One that is wanted again begins again.
fn make_room(jobs: &mut [Job<'_>], next: usize) {
    let running = jobs[next].checker.take();
    let size = |job: &Job<'_>| job.checker.as_ref().map_or(0, |checker| checker.exploration.size());
    while jobs.iter().map(size).sum::<usize>() > MAX_PAUSED_BYTES {
        jobs.iter_mut().max_by_key(|job| size(job)).into_iter().for_each(|job| job.checker = None);
    }
    jobs[next].checker = running;
}
