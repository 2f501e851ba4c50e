//! Induction over one step: what holds at the start, and after any step from any state in which it holds, always holds.
//!
//! The invariants are assumed together. Those that fail are dropped and the rest tried again, as Houdini does.

use crate::analysis::code::delay_of;
use crate::analysis::instrument::Condition;
use crate::constraints::Merging;
use crate::executor::{Executor, list_moves};
use crate::model::Model;
use crate::precision::Abstraction;
use crate::problem::{Claim, has_instant_timers};
use crate::symbolic::{Move, SymbolicState};
use crate::target::Target;
use afsmc_runtime::table::StateKind;
use afsmc_runtime::{OpenRequest, RequestId, Seam, StateId, Test, Timer, Value};

/// The most sets of active states, and the most cases of one in which the invariants hold.
const MOST_CONFIGURATIONS: usize = 20_000;
const MOST_CASES: usize = 64;

pub(crate) struct Induction<'a> {
    model: &'a Model,
    executor: Executor<'a>,
    /// What has not failed yet.
    claims: Vec<Claim>,
    pub(crate) work: usize,
    /// How many states the steps were taken from.
    pub(crate) states: usize,
}

/// Why an attempt has ended early.
enum Stop {
    /// An invariant that was assumed has failed.
    Weakened,
    OutOfWork,
    Hopeless,
}

impl<'a> Induction<'a> {
    pub(crate) fn new(model: &'a Model) -> Self {
        let can_try = |&claim: &Claim| match claim {
            Claim::Steps(_) => !has_instant_timers(model.table()),
            _ => matches!(model.problem.condition(claim), Some(Condition::Invariant(_))),
        };
        let claims = model.claims.iter().copied().filter(can_try).collect();
        Self { model, executor: Executor::new(model, Abstraction::PLAIN), claims, work: 0, states: 0 }
    }

    /// The claims that it proves. Nothing, if `goes_on` has stopped it first: it hears of the work so far.
    pub(crate) fn run(
        &mut self,
        is_wanted: &dyn Fn(Claim) -> bool,
        goes_on: &dyn Fn(usize) -> bool,
    ) -> Option<Vec<Claim>> {
        loop {
            match self.attempt(is_wanted, goes_on) {
                Ok(()) => return Some(self.claims.clone()),
                Err(Stop::Weakened) => {}
                Err(Stop::OutOfWork) => return None,
                Err(Stop::Hopeless) => return Some(Vec::new()),
            }
        }
    }

    fn attempt(&mut self, is_wanted: &dyn Fn(Claim) -> bool, goes_on: &dyn Fn(usize) -> bool) -> Result<(), Stop> {
        let (model, mut moves) = (self.model, Vec::new());
        let configurations = configurations(model, StateId::ROOT)
            .filter(|_| !model.lasting_histories.contains(&true))
            .ok_or(Stop::Hopeless)?;
        self.states = 0;
        self.take(&SymbolicState::before_start(model, Abstraction::PLAIN), Move::Start, is_wanted, goes_on)?;
        for active in configurations {
            for mut from in self.cases(active)? {
                self.states += 1;
                list_moves(model, Abstraction::PLAIN, &from, false, &mut moves);
                for &made in moves.iter().filter(|made| !matches!(made, Move::Wait | Move::LongWait)) {
                    self.take(&from, made, is_wanted, goes_on)?;
                }
                for state in from.state.active.clone() {
                    let timers = model
                        .table()
                        .handlers_of(state)
                        .iter()
                        .filter(|&&handler| delay_of(&model.table().handlers[handler]).is_some());
                    for &handler in timers {
                        from.state.timers = vec![Timer { handler, deadline: from.state.now.clone() }];
                        self.take(&from, Move::Timer, is_wanted, goes_on)?;
                    }
                    from.state.timers.clear();
                }
            }
        }
        Ok(())
    }

    /// Any state with these active states and all their questions open, as far as the invariants allow.
    fn cases(&mut self, active: Vec<StateId>) -> Result<Vec<SymbolicState<'a>>, Stop> {
        let (model, table) = (self.model, self.model.table());
        let mut any = SymbolicState::before_start(model, Abstraction::PLAIN);
        let askers = active.iter().filter(|&&state| table.states[state].has_request());
        any.state.requests = askers.zip(0..).map(|(&state, id)| OpenRequest { id: RequestId(id), state }).collect();
        (any.state.next_request, any.state.active) = (RequestId(any.state.requests.len() as u64), active);
        if model.packs.reads_now {
            any.state.now = any.constraints.any_number((0, model.most_counted()), false, false);
        }
        for &var in &model.vars {
            any.state.vars[var] = any.constraints.any(&table.vars[var].ty, false);
            any.constraints.assume_within(
                &any.constraints.linear(&any.state.vars[var]),
                (-model.largest(var), model.largest(var)),
            );
        }
        let (mut case, mut cases) = (any.clone(), Vec::new());
        let assumed: Vec<_> =
            model.watches.iter().filter(|watch| self.is_assumed(watch.target)).map(|watch| watch.condition).collect();
        loop {
            case.copy_from(&any);
            let holds = assumed.iter().all(|&condition| {
                let truth = table.evaluate(&case.state, condition, Seam::to(&mut case.constraints));
                // A run goes on from where an invariant has overflowed only in so far as that step was undone.
                truth.map_or(true, |truth| {
                    Seam::to(&mut case.constraints).test(Test::Less, &Value::Whole(0), &truth) != Ok(false)
                })
            });
            self.work += 1 + case.constraints.effort() / 16;
            cases.extend((holds && !case.constraints.is_impossible).then(|| case.clone()));
            if cases.len() > MOST_CASES || case.constraints.decisions.is_cut || any.constraints.decisions.is_cut {
                return Err(Stop::Hopeless);
            }
            if !case.constraints.decisions.backtrack() {
                return Ok(cases);
            }
        }
    }

    fn is_assumed(&self, target: Target) -> bool {
        let is_lasting = self.model.watches.iter().any(|watch| watch.target == target && !watch.is_momentary);
        is_lasting && matches!(target, Target::Property(id) if self.claims.contains(&Claim::Property(id)))
    }

    fn take(
        &mut self,
        from: &SymbolicState<'a>,
        made: Move,
        is_wanted: &dyn Fn(Claim) -> bool,
        goes_on: &dyn Fn(usize) -> bool,
    ) -> Result<(), Stop> {
        let is_claimed = |target| matches!(target, Target::Property(id) if self.claims.contains(&Claim::Property(id)));
        self.executor.is_watched = self.model.watches.iter().map(|watch| is_claimed(watch.target)).collect();
        let (mut hits, mut is_cut) = (Vec::new(), false);
        let is_complete = self.executor.each_path(from, made, Merging::Off, |executor| {
            hits.extend(executor.trace.hits.iter().filter(|_| !executor.after.constraints.is_impossible));
            hits.dedup();
            is_cut |= executor.after.constraints.decisions.is_cut;
            self.work += executor.effort();
            !is_cut && goes_on(self.work)
        });
        let is_weakened = hits.iter().any(|&target| self.is_assumed(target));
        self.claims.retain(|&claim| {
            !hits.iter().any(|&target| match (claim, target) {
                (Claim::Property(id), Target::Property(hit)) => id == hit,
                (claim, target) => matches!((claim, target), (Claim::Steps(_), Target::Fault(_))),
            })
        });
        match () {
            () if is_cut || !self.claims.iter().any(|&claim| is_wanted(claim)) => Err(Stop::Hopeless),
            () if !is_complete || !goes_on(self.work) => Err(Stop::OutOfWork),
            () if is_weakened => Err(Stop::Weakened),
            () => Ok(()),
        }
    }
}

/// The sets of active states at and below a state, unless there are too many. Of those that do not matter, one stands for all.
fn configurations(model: &Model, state: StateId) -> Option<Vec<Vec<StateId>>> {
    let (table, matters) = (model.table(), &model.slice.cone.states);
    let children = table.children(state);
    let mut all = vec![vec![state]];
    if table.states[state].kind == StateKind::Parallel {
        for &region in children {
            let inner = configurations(model, region).filter(|inner| inner.len() * all.len() <= MOST_CONFIGURATIONS)?;
            all = all.iter().flat_map(|outer| inner.iter().map(move |inner| [&outer[..], inner].concat())).collect();
        }
    } else if !children.is_empty() {
        let has_ended = |&child: &StateId| state == StateId::ROOT && table.states[child].kind == StateKind::Final;
        let chosen =
            children.iter().filter(|&&child| matters[child]).chain(children.iter().find(|&&child| !matters[child]));
        all.clear();
        for &child in chosen.filter(|child| !has_ended(child)) {
            all.extend(configurations(model, child)?.into_iter().map(|inner| [&[state][..], &inner].concat()));
            (all.len() <= MOST_CONFIGURATIONS).then_some(())?;
        }
    }
    Some(all)
}
