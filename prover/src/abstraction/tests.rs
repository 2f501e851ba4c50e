//! Packing the states of real runs, and restoring them.

use super::{AbstractState, Labels, decode, stored_code};
use crate::constraints::{Merging, Predicate, is_time};
use crate::model::Model;
use crate::problem::Problem;
use crate::strategy::STRATEGIES;
use crate::symbolic::SymbolicState;
use afsmc_runtime::{Machine, Record};
use std::rc::Rc;

const MACHINES: [&str; 2] = [
    r#"machine m
    event e(n: int, x: float, t: text), go
    var n = 0; var x = 0.5; var t = ""; var ns: list<int> = []; var since = 0s; var k: 0..=3 = 0
    probe p() { ask "?"; choice a "a"; choice b "b" }
    parallel all {
      state one {
        state a { on e -> b { n = n + e.n; x = e.x; t = t + e.t; ns = ns + [e.n]; since = now } }
        state b { after 2s -> a { ns = ns[1..] }; on go -> back { k = (k + 1) % 4 }; defer e }
        history back
      }
      state two { state c { on go -> d }; state d { after 3s -> c; decide p() { else -> c } } }
    }
    invariant i: n < 9 or x > 1.5 or "a" in t or 2 in ns or now - since > 4s or k == 2"#,
    "machine m\nevent go\nvar n: -3..=40 = 0\nvar f = false\nstate a { on go -> b { n = (n + 7) % 41 } }\nstate b { on go -> a { f = not f } }\ninvariant i: f or n != 40",
];

#[test]
fn a_restored_state_stands_for_the_run_that_was_packed() {
    let (mut random, mut ignore, mut wide) = (fastrand::Rng::with_seed(1), |_: &Record<'_>| {}, 0);
    for source in MACHINES {
        let compilation = afsmc_compiler::compile("m".as_ref(), source.as_bytes(), &[], &mut afsmc_compiler::NoFiles);
        let problem = Rc::new(Problem::new(&compilation.program.unwrap().table, None));
        let model = Model::new(&problem, problem.claims(None));
        let mut machine = Machine::start(model.slice.table.clone(), &mut ignore);
        for _ in 0..300 {
            let event = format!(
                r#"{{"event":"e","n":{},"x":{},"t":"{}"}}"#,
                random.i64(-4..9),
                random.f64() * 3.0,
                random.choice(["", "a", "b"]).unwrap()
            );
            machine.feed(1, random.choice([&event, r#"{"event":"go"}"#, r#"{"wait":"700ms"}"#]).unwrap(), &mut ignore);
            for abstraction in STRATEGIES.iter().filter_map(|strategy| Some(model.normalised(strategy.abstraction?))) {
                let blank = SymbolicState::before_start(&model, abstraction);
                let (mut real, mut restored, mut encoded) = (
                    SymbolicState { state: machine.state().clone(), ..blank.clone() },
                    blank,
                    AbstractState::default(),
                );
                encoded.encode(&model, abstraction, &mut real, true);
                let stored = encoded.code.map_or_else(|| encoded.bytes.clone(), |code| stored_code(code).into());
                assert!(encoded.is_covered_by(&stored));
                wide += usize::from(!encoded.is_point);

                decode(&model, abstraction, &stored, &mut restored, &mut Labels::default());
                let mut again = restored.clone();
                again.constraints.restart(Merging::Off);
                encoded.encode(&model, abstraction, &mut again, true);
                assert!(encoded.is_covered_by(&stored), "{abstraction:?} has grown: {:?}", real.state);

                let (SymbolicState { constraints, state, .. }, real) = (&mut restored, &real.state);
                assert_eq!(
                    (&state.active, state.timers.len(), state.requests.len()),
                    (&real.active, real.timers.len(), real.requests.len())
                );
                let deadlines =
                    state.timers.iter().zip(&real.timers).map(|(ours, theirs)| (&ours.deadline, &theirs.deadline));
                let values = model.vars.iter().map(|&var| (&state.vars[var], &real.vars[var]));
                let times = deadlines
                    .chain([(&state.now, &real.now)])
                    .filter(|_| model.packs.reads_now && !abstraction.has_clocks());
                for (open, value) in values.chain(times).filter(|(open, _)| !is_time(open)) {
                    match constraints.number(open) {
                        Some((number, _)) => {
                            constraints.assume_within(&number.minus(&constraints.linear(value)), (0, 0))
                        }
                        None => constraints.learn(Predicate::Equal(open.clone(), value.clone()), true),
                    }
                    assert!(!constraints.is_impossible, "{abstraction:?} has lost {value:?} of {real:?}");
                }
            }
        }
    }
    assert!(wide > 1_000, "only {wide} states were widened");
}
