//! Takes what random real runs did, and asks the prover whether it can happen. It must never say no.

use super::brute_force::{all_lines, owe, resumed, sample, without_invariants};
use super::machines::Writer;
use super::witnesses::replay_all;
use super::{open_values, seeds};
use crate::support::table;
use afsmc_prover::{Options, STRATEGIES, Verdict, prove};
use afsmc_runtime::table::PropertyKind;
use afsmc_runtime::{Cause, Id, Machine, Record, Type};
use fastrand::Rng;

/// A condition that holds after this step, and after few others.
fn describe(record: &Record<'_>, before: &[String], random: &mut Rng) -> String {
    let table = record.table;
    let mut facts: Vec<String> = record
        .states()
        .map(|leaf| format!("in {leaf}"))
        .chain(before.iter().map(|leaf| format!("was {leaf}")))
        .collect();
    facts.extend(if let Cause::Event(event, _) = record.cause {
        Some(format!("got {}", table.events[event].signature.name))
    } else {
        None
    });
    facts.extend(record.report.ops().map(|(op, _)| format!("did {}", table.ops[op].name)));
    // A call's own vars have names that no source can write.
    let is_written = |name: &str| name.chars().all(|letter| letter.is_alphanumeric() || letter == '_');
    for (var, value) in
        table.vars.iter().zip(record.state.vars.iter()).filter(|(var, _)| is_written(&var.name) && random.bool())
    {
        facts.push(match (&var.ty, value.as_whole()) {
            (Type::Duration, Some(micros)) if var.name != "pause" => {
                format!("now - {} == {}us", var.name, record.time() - micros)
            }
            (Type::List(_), _) if value.size() <= 16 => format!("len({}) == 0", var.name),
            _ => format!("{} == {}", var.name, table.show(value, &var.ty)),
        });
    }
    facts.extend((random.usize(..4) == 0).then(|| format!("now == {}us", record.time())));
    facts.into_iter().chain(["true".into()]).collect::<Vec<_>>().join(" and ")
}

fn compare(source: &str, random: &mut Rng, mut line: impl FnMut(&mut Rng) -> String) -> usize {
    let (original, mut steps) = (table(source), Vec::new());
    let (lenient, mut longest) = (without_invariants(&original), vec![0; original.properties.len()]);
    let (mut taken, mut faulty_run) = (Vec::new(), None);
    for _ in 0..8 {
        let (mut before, mut samples, mut picker) = (Vec::new(), Vec::new(), random.fork());
        let (mut fault, mut lines) = (None, Vec::new());
        let mut listener = |record: &Record<'_>| {
            if record.is_step() && picker.usize(..8) == 0 {
                steps.push(describe(record, &before, &mut picker));
            }
            before = record.states().map(String::from).collect();
            samples.push(sample(&original, record, 0));
            taken.extend(record.transitions().iter().map(|taken| taken.handler));
            fault = fault.or(afsmc_prover::StepFault::of(record.outcome, record.report));
        };
        let mut machine = Machine::start(lenient.clone(), &mut listener);
        for number in 0..25 {
            machine = if random.usize(..4) == 0 { resumed(&machine, &lenient) } else { machine };
            (!machine.is_over()).then(|| machine.feed(number, lines.push_mut(line(random)), &mut listener));
        }
        faulty_run = faulty_run.or(fault.map(|fault| format!("{fault:?} on {}", lines.join("\n"))));
        longest
            .iter_mut()
            .enumerate()
            .for_each(|(property, longest)| *longest = owe(None, &samples, property).2.max(*longest));
    }
    random.shuffle(&mut steps);
    let claims =
        steps.iter().take(3).enumerate().map(|(position, step)| format!("invariant never{position}: not ({step})\n"));
    let source = format!("{source}\n{}", String::from_iter(claims));
    let claimed = table(&source);
    let one = [STRATEGIES[random.usize(..STRATEGIES.len())].name];
    let (mut refuted, has_faulted) = (0, faulty_run.is_some());
    for strategies in [None, Some(&one[..])] {
        let proof = prove(&claimed, &Options { max_states: 300, strategies, ..Options::default() }, &mut |_| {});
        let context = format!("{strategies:?}\n{source}\n{:?}", proof.verdicts);
        replay_all(&claimed, None, &proof).unwrap_or_else(|flaw| panic!("{flaw}\n{context}"));
        for (id, verdict) in &proof.verdicts {
            let is_broken = match claimed.properties[*id].kind {
                PropertyKind::LeadsTo { within: Some(bound), .. } => longest[id.index()] > bound,
                _ => id.index() >= original.properties.len(),
            };
            // A run that has faulted is past what a verdict speaks of.
            assert!(!(is_broken && verdict.is_proved()) || has_faulted, "{id:?} is proved\n{context}");
            refuted += usize::from(is_broken && matches!(verdict, Verdict::Refuted(_)));
        }
        assert!(
            has_faulted || taken.iter().all(|&handler| proof.coverage.taken[handler]),
            "a dead handler has run\n{context}"
        );
        assert!(
            !(has_faulted && proof.steps.as_ref().is_some_and(Verdict::is_proved)),
            "a step has faulted: {}\n{context}",
            faulty_run.as_deref().unwrap_or_default()
        );
    }
    refuted
}

#[test]
fn what_real_runs_of_statecharts_did_is_never_proved_impossible() {
    let lines = all_lines();
    let compare_one = |seed| {
        compare(&Writer::machine(2_000_000 + seed), &mut Rng::with_seed(seed), |random| {
            lines[if random.usize(..4) > 0 { random.usize(..7) } else { random.usize(..lines.len()) }].clone()
        })
    };
    let refuted: usize = seeds(25).map(compare_one).sum();
    assert!(refuted >= 30, "only {refuted} were refuted");
}

#[test]
fn what_real_runs_on_open_values_did_is_never_proved_impossible() {
    let compare_one = |seed| {
        let mut random = Rng::with_seed(3_000_000 + seed);
        compare(&open_values::machine(&mut random), &mut random, open_values::line)
    };
    let refuted: usize = seeds(8).map(compare_one).sum();
    assert!(refuted >= 5, "only {refuted} were refuted");
}
