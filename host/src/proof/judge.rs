//! Asks the prover about each distinct state of a store's runs, for as long as there is time.

use afsmc_prover::{Failure, Options, Proof, Verdict, prove};
use afsmc_runtime::table::Expr;
use afsmc_runtime::{Machine, RunState, Table, Timer};
use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

/// How long all of a store's runs may take.
const PATIENCE: Duration = Duration::from_secs(30);

/// What is refuted, and what is in doubt.
type Judgement = (Vec<String>, Vec<String>);

#[derive(Default)]
pub(super) struct Judge {
    spent: Duration,
    /// By the hash of a run's state.
    judged: HashMap<u128, Judgement>,
    from_start: Option<Proof>,
}

impl Judge {
    pub(super) fn judge(&mut self, table: &Arc<Table>, machine: &Machine, is_lenient: bool) -> Judgement {
        let hash = hash_of(table, machine);
        if let Some(judgement) = self.judged.get(&hash) {
            return judgement.clone();
        }
        if self.spent >= PATIENCE {
            return (Vec::new(), vec![format!("nothing was tried, since the runs before took {PATIENCE:?}")]);
        }
        let proof = self.prove(table, Some(machine));
        let is_refuted = |verdict: &Verdict| matches!(verdict, Verdict::Refuted(_));
        let (mut fatal, mut rest) = (Proof { faults: Vec::new(), steps: None, ..proof.clone() }, proof);
        let has_faults = |proof: &Proof| proof.faults.iter().any(|(_, verdict)| is_refuted(verdict));
        if has_faults(&rest) || (is_lenient && rest.verdicts.iter().any(|(_, verdict)| is_refuted(verdict))) {
            // `run` takes a machine with faults that `check` finds, so only those that it does not find refuse a run.
            let start = self.from_start.take().unwrap_or_else(|| self.prove(table, None));
            let was_refuted = |id| start.verdicts.iter().any(|(other, verdict)| *other == id && is_refuted(verdict));
            fatal.verdicts.retain(|&(id, _)| !(is_lenient && was_refuted(id)));
            if !has_faults(&start) {
                fatal.faults.clone_from(&rest.faults);
            }
            self.from_start = Some(start);
        }
        let refuted = fatal.failures(table).into_iter().filter(|failure| failure.is_refuted);
        let texts = |failures: &mut dyn Iterator<Item = Failure>| Vec::from_iter(failures.map(|failure| failure.text));
        // A witness differs from run to run, and so would keep their doubts from being counted together.
        let verdicts = rest
            .verdicts
            .iter_mut()
            .map(|(_, verdict)| verdict)
            .chain(rest.faults.iter_mut().map(|(_, verdict)| verdict));
        verdicts.filter(|verdict| is_refuted(verdict)).for_each(|verdict| *verdict = Verdict::Refuted(None));
        let judgement = (texts(&mut { refuted }), texts(&mut rest.failures(table).into_iter()));
        self.judged.entry(hash).or_insert(judgement).clone()
    }

    fn prove(&mut self, table: &Arc<Table>, from: Option<&Machine>) -> Proof {
        let (started, interrupt) = (Instant::now(), AtomicBool::new(false));
        let options = Options { from, interrupt: Some(&interrupt), ..Options::default() };
        let proof = prove(table, &options, &mut |_| {
            interrupt.store(self.spent + started.elapsed() > PATIENCE, Ordering::Relaxed)
        });
        self.spent += started.elapsed();
        proof
    }
}

/// Runs that differ only in their age have the same, unless the machine reads `now`.
fn hash_of(table: &Table, machine: &Machine) -> u128 {
    let RunState { active, vars, history, timers, requests, .. } = machine.state();
    let left = |timer: &Timer| (timer.handler, timer.deadline.as_whole().map(|deadline| deadline - machine.now()));
    let (timers, askers) =
        (Vec::from_iter(timers.iter().map(left)), Vec::from_iter(requests.iter().map(|open| open.state)));
    let now = table.exprs.iter().any(|typed| matches!(typed.expr, Expr::Now)).then(|| machine.now());
    let mut deferred = Vec::from_iter(machine.deferred_by_event().flat_map(|(_, queue)| queue));
    deferred.sort_by_key(|input| input.step);
    let deferred = Vec::from_iter(deferred.into_iter().map(|input| (input.event, &input.args)));
    xxhash_rust::xxh3::xxh3_128(format!("{:?}", (active, vars, history, timers, askers, now, deferred)).as_bytes())
}
