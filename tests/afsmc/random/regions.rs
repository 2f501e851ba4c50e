//! Regions that mostly keep to themselves, so that the prover reuses many of its steps. It must still
//! count exactly the states that taking every step finds.

use crate::support::compiled;
use afsmc_compiler::Code;
use afsmc_prover::Options;
use afsmc_runtime::{Input, Outcome, RunState, Seam, Stepper, Table, Value};
use fastrand::Rng;
use std::collections::{HashSet, VecDeque};

const REGIONS: usize = 3;

fn machine(seed: u64) -> String {
    let mut random = Rng::with_seed(seed);
    let mut text = String::from("machine m\nevent reset\n");
    let mut regions = String::new();
    for own in 0..REGIONS {
        // `@` stands for the region's own number, and `#` now and then for another's.
        let mut pick = |options: &[&str]| {
            let other = if random.usize(..5) == 0 { random.usize(..REGIONS) } else { own };
            random.choice(options).unwrap().replace('@', &own.to_string()).replace('#', &other.to_string())
        };
        text += &pick(&["event e@, f@(up: bool)\ninternal event r@\nvar v@: -1..=1 = 0\n"]);
        let mut handler = || {
            let trigger = pick(&["e@", "e@", "e#", "f@ if f@.up", "r@", "e@ if v# < 1", "e@ if not in b#", "f#"]);
            let target = pick(&["", "-> a@", "-> b@", "-> b@", "-> c@", "-> d@", "-> z@", "-> b#"]);
            let action =
                ["", "v# = (v@ + 2) % 3 - 1", "v@ = -v#", "raise r#", "if in a# { v@ = 1 }", "v@ = min(v# + 1, 1)"];
            let action = if trigger.starts_with('r') { pick(&action[..3]) } else { pick(&action) };
            format!("on {trigger} {target} {{ {action} }}\n")
        };
        let [outer, a, b, c, d] = [(); 5].map(|()| handler() + &handler());
        let extras = ["", "", "entry { v# = 0 }", "exit { v# = -v@ }", "always if v# == -1 -> a@ { v# = 0 }"];
        let (extra, done) = (pick(&extras), pick(&["", "on done -> a@", "on done { v# = 1 }"]));
        regions += &pick(&[&format!(
            "state g@ {{\n{outer}{done}\nstate a@ {{\n{a}}}\nstate b@ {{\n{b}{extra}\nstate c@ {{\n{c}}}\nstate d@ {{\n{d}}}\n}}\nfinal z@\n}}\n"
        )]);
    }
    let whole = random.choice(["", "on done -> all", "on done { v0 = -1 }", "on reset -> all { v1 = 0 }"]).unwrap();
    let rules = ["true", "true", "not (in d0 and in c1 and v2 == 1)", "not (was c0 and got e1 and v2 == -1)"];
    let rule = random.choice(rules).unwrap();
    format!("{text}parallel all {{\n{whole}\n{regions}}}\ninvariant rule: v0 + v1 + v2 < 4 and {rule}")
}

/// How many states there are, or else how many inputs the first fault takes.
fn every_step(table: &Table) -> Result<usize, usize> {
    let (mut stepper, mut start) = (Stepper::new(table), RunState::new(table));
    assert_eq!(stepper.step(table, &mut start, Input::Start, Seam::default()), Outcome::Handled);
    let key = |state: &RunState| (state.active.clone(), state.vars.iter().map(Value::as_whole).collect::<Vec<_>>());
    let (mut seen, mut pending) = (HashSet::from([key(&start)]), VecDeque::from([(start, 0)]));
    while let Some((state, depth)) = pending.pop_front() {
        for (id, event) in table.events.entries().filter(|(_, event)| !event.internal) {
            for truth in [false, true] {
                let (mut after, args) = (state.clone(), vec![truth.into(); event.signature.fields.len()]);
                if stepper.step(table, &mut after, Input::Event(id, &args), Seam::default()).is_failure() {
                    return Err(depth + 1);
                }
                pending.extend(seen.insert(key(&after)).then_some((after, depth + 1)));
            }
        }
    }
    Ok(seen.len())
}

#[test]
fn reused_steps_lead_where_real_ones_do() {
    let (mut states, mut faults) = (0, 0);
    for seed in super::seeds(150) {
        let source = machine(seed);
        let program = compiled(&source, &[]).program.unwrap_or_else(|| panic!("{source}"));
        let proof = program.prove_with(&Options { strategies: Some(&["plain"]), ..Options::default() }, &mut |_| {});
        let errors = proof.diagnostics.iter().filter(|finding| finding.is_error());
        let shortest =
            errors.inspect(|error| assert_ne!(error.code, Code::Unproved)).filter_map(|error| error.witness.as_ref());
        let found = shortest.map(Vec::len).min().map_or(Ok(proof.proof.states), Err);
        assert_eq!(found, every_step(&program.table), "{source}");
        states += found.unwrap_or(0);
        faults += usize::from(found.is_err());
    }
    assert!(states > 10_000 && faults > 10, "only {states} states and {faults} faults were compared");
}
