//! Replays what the prover offers as proof that something can happen, and knows nothing of how it was found.

use super::brute_force::{owe, resumed, sample, without_invariants};
use afsmc_prover::{Counterexample, Proof, StepFault, Verdict};
use afsmc_runtime::table::PropertyKind;
use afsmc_runtime::{Id, Machine, PropertyId, Record, Table};
use std::sync::Arc;

/// The run on the lines, as `run --model none` takes them.
pub(super) fn run(
    table: &Arc<Table>,
    from: Option<&Machine>,
    lines: &[Arc<str>],
    mut listener: impl FnMut(&Record<'_>),
) -> Machine {
    let mut machine =
        from.map_or_else(|| Machine::start(table.clone(), &mut listener), |machine| resumed(machine, table));
    machine.take_due(0, &mut listener);
    (1..).zip(lines).for_each(|(number, line)| machine.feed(number, line, &mut listener));
    machine
}

/// Checks every witness of a proof, and gives the end of each run that is said to be past recovery.
pub(super) fn replay_all(
    table: &Arc<Table>,
    from: Option<&Machine>,
    proof: &Proof,
) -> Result<Vec<(PropertyId, Machine)>, String> {
    let (lenient, mut stranded) = (without_invariants(table), Vec::new());
    for (fault, verdict) in &proof.faults {
        let Verdict::Refuted(Some(Counterexample { witness, .. })) = verdict else { continue };
        let mut is_shown = false;
        run(table, from, witness, |record| {
            is_shown |= StepFault::of(record.outcome, record.report).is_some_and(|seen| seen.is_like(*fault))
        });
        is_shown.then_some(()).ok_or_else(|| format!("{fault:?} does not show on {witness:?}"))?;
    }
    for (id, verdict) in &proof.verdicts {
        let (witness, repeated) = match verdict {
            Verdict::Proved(Some(witness)) => (witness, None),
            Verdict::Refuted(Some(Counterexample { witness, repeated })) => (witness, repeated.as_ref()),
            _ => continue,
        };
        let (property, began) = (&table.properties[*id], from.map_or(0, Machine::now));
        let at_first =
            |expr| from.map(|machine| table.evaluate(machine.state(), expr, Default::default()) == Ok(true.into()));
        let (mut samples, mut truths) =
            (Vec::new(), Vec::from_iter(at_first(property.expr).filter(|_| witness.is_empty())));
        let mut machine = run(&lenient, from, witness, |record| {
            samples.push(sample(table, record, began));
            truths.extend(
                (record.is_step() || property.kind == PropertyKind::Reachable)
                    .then(|| record.holds(property.expr) == Ok(true)),
            );
        });
        let is_shown = match property.kind {
            PropertyKind::Invariant => truths.contains(&false),
            PropertyKind::Reachable => truths.contains(&true),
            PropertyKind::Recoverable => {
                stranded.push((*id, machine));
                true
            }
            PropertyKind::LeadsTo { premise, within } => {
                let owed_at_first =
                    (at_first(premise) == Some(true) && at_first(property.expr) == Some(false)).then_some(0);
                let (age, _, longest) = owe(owed_at_first, &samples, id.index());
                match (within, repeated) {
                    _ if machine.is_over() && age.is_some() => repeated.is_none_or(Vec::is_empty),
                    (Some(bound), None) => longest > bound,
                    (None, Some(round)) => (0..30).all(|_| {
                        let (began, open, mut samples) = (machine.now(), machine.state().requests.clone(), Vec::new());
                        round.iter().for_each(|line| {
                            machine.feed(0, line, &mut |record: &Record<'_>| samples.push(sample(table, record, began)))
                        });
                        age.is_some()
                            && !owe(age, &samples, id.index()).1
                            && machine.now() > began
                            && open.iter().all(|request| !machine.state().is_open(request.id))
                    }),
                    _ => false,
                }
            }
        };
        is_shown.then_some(()).ok_or_else(|| format!("`{}` is not shown by {verdict:?}", property.name))?;
    }
    Ok(stranded)
}
