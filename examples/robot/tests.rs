//! The robot as a whole.

use crate::bench::{CYCLE, supervise, troubled};
use crate::brain::{Brain, Kind};
use crate::episode::{Episode, reference};
use crate::logs::{Logs, Reason};
use crate::options::Options;
use crate::plant::STEP;
use crate::scenarios::{SCENARIOS, table};
use crate::sub_agents::Telemetry;
use crate::supervisor::{SOURCE, Supervisor};
use crate::vocabulary::{Action, Finding, Health, Mode};
use crate::{picture, report};
use afsmc_host::{Answering, Definition, Fallback, Models, ProbeSummary, Session};
use fastrand::Rng;
use std::sync::{Arc, Mutex};

fn episode(options: &str) -> Episode {
    Episode::run(&Options::of(options).unwrap(), reference).unwrap()
}

fn supervisor(kind: Kind) -> Supervisor {
    Supervisor::new(&Brain { kind, ..Brain::default() }, true).unwrap()
}

fn counts(supervisor: &Supervisor) -> ProbeSummary {
    supervisor.session.summary().probes.first().unwrap().clone()
}

#[test]
fn each_scenario_ends_in_the_originals_most_common_mode() {
    for scenario in &SCENARIOS {
        let ((mode, _), count) = scenario.tally(0, false).unwrap().endings[0];
        assert!(mode == scenario.original_ending.0 && count > 10, "{}: {mode}, {count}", scenario.options);
    }
}

#[test]
fn the_docs_have_todays_scenarios() {
    let table = table(0).unwrap();
    assert!(include_str!("../../docs/robot.md").replace('\r', "").contains(&table), "{table}");
}

#[test]
fn the_motor_agent_names_each_fault_and_heals_it() {
    // The fit of the healthy motor often absorbs a partial loss of gain, or a part of a push: see docs/robot.md.
    for (fault, message, least) in [
        ("encoder_dropout", "no readings", 10),
        ("encoder_offset=0.3", "jumped", 10),
        ("gain_loss=0.25", "weak", 4),
        ("friction=6", "friction", 7),
        ("push=3", "pushing", 6),
    ] {
        let ten =
            |more: &str| Vec::from_iter((0..10).map(|seed| episode(&format!("--fault {fault} --seed {seed} {more}"))));
        let (healed, unhealed) = (ten("--unlimited --steps 160"), ten("--unlimited --steps 160 --no-heal"));
        let named = healed.iter().filter(|run| run.supervisor.sub_agents.statuses()[0].message.contains(message));
        assert!(named.count() >= least, "{fault}");
        let successes = |runs: &[Episode]| runs.iter().filter(|run| run.success).count();
        assert!(successes(&healed) >= 7, "{fault}");
        // The controller gets over the other faults by itself, given time.
        assert!(!["encoder_offset=0.3", "push=3"].contains(&fault) || successes(&unhealed) == 0, "{fault}");
    }
}

#[test]
fn a_healthy_robot_raises_no_alarm() {
    for seed in 100..160 {
        let run = episode(&format!("--seed {seed} --steps 400"));
        assert!(run.success && run.supervisor.logs().incidents.is_empty(), "{seed}");
    }
}

#[test]
fn a_reset_keeps_the_logs_and_is_refused_outside_safe_stop() {
    let run = episode("--drop-telemetry 4..4.7 --ambiguous 2..2.5 --reset-at 1.5 --reset-at 5 --steps 140");
    let (logs, text) = (run.supervisor.logs(), report::report(&run).unwrap());
    let modes: Vec<_> = run.stretches().map(|stretch| stretch[0].mode.name()).collect();
    assert_eq!(modes, ["CALIBRATING", "NOMINAL", "HOLD", "NOMINAL", "SAFE_STOP", "CALIBRATING", "NOMINAL"]);
    assert_eq!((logs.transitions.len(), logs.refusals.len(), logs.incidents.len()), (8, 1, 2));
    for line in
        ["5.00 s  SAFE_STOP -> BOOT on reset", "1.50 s  reset in NOMINAL", "4.50 s  safe_stop  [rules] heartbeat"]
    {
        assert!(text.contains(line), "{text}");
    }
    let svg = picture::svg(&run, &[]);
    assert!(svg.contains("SAFE_STOP") && !svg.contains("NaN") && svg.ends_with("</svg>\n"));
}

#[test]
fn the_sensors_warn_strictly_beyond_their_limits() {
    let mut supervisor = supervisor(Kind::Rules);
    for (step, bias, health) in [
        (1, 0.15, Health::Ok),
        (2, -0.151, Health::Warn),
        (3, f64::NAN, Health::Warn),
        (60, 0.0, Health::Ok),
        (61, 0.0, Health::Warn),
    ] {
        supervisor.observe(&Telemetry { time: STEP * step, bias, ..Telemetry::HEALTHY }).unwrap();
        assert_eq!(supervisor.sub_agents.statuses()[1].health, health, "{step}");
    }
}

#[test]
fn healths_are_in_the_machines_order() {
    let names: Vec<_> = Health::ALL.iter().map(|health| health.name()).collect();
    assert!(SOURCE.contains(&format!("enum Health {{ {} }}", names.join(", "))));
}

#[test]
fn bad_options_name_their_cause() {
    for (options, cause) in [
        ("--fault push", "magnitude"),
        ("--fault rust=1", "the kinds are"),
        ("--fault push=nan", "not a number"),
        ("--drop-telemetry 3..2", "end after"),
        ("--threshold 2", "from 0 to 1"),
        ("--brain silent --model x", "cannot be used with"),
    ] {
        assert!(Options::of(options).unwrap_err().to_string().contains(cause), "{options}");
    }
}

#[test]
fn a_supervision_step_allocates_nothing() {
    // The first pass through the modes gives the machines' buffers their size.
    let mut supervisor = supervisor(Kind::Rules);
    supervise(&mut supervisor, 0..CYCLE, troubled).unwrap();
    let known = supervisor.logs().transitions.len();
    let allocations = allocation_counter::measure(|| supervise(&mut supervisor, CYCLE..5 * CYCLE, troubled).unwrap());
    assert_eq!(allocations.count_total, 0);
    assert!(Mode::ALL.iter().all(|&mode| supervisor.logs().transitions[known..].iter().any(|taken| taken.to == mode)));
}

/// Feeds random troubles, and judges each step from outside, apart from the machine's own invariants.
fn torment(supervisor: &mut Supervisor, mut between_steps: impl FnMut(&mut Supervisor, &mut Rng)) -> ProbeSummary {
    let (mut random, mut telemetry) = (Rng::with_seed(7), Telemetry::HEALTHY);
    for step in 1..=20_000 {
        telemetry.time = STEP * step;
        telemetry.quantum_sample = step % 20 == 0;
        telemetry.fresh = step % 500 < 480;
        if random.u8(..5) == 0 {
            telemetry.finding = if random.bool() { Finding::None } else { Finding::ExternalPush };
            telemetry.encoder_trusted = random.u8(..4) > 0;
            telemetry.ambiguous = random.u8(..4) == 0;
            telemetry.bias = 0.2 * random.f64();
        }
        let before = supervisor.logs().mode;
        supervisor.observe(&telemetry).unwrap();
        assert_eq!(supervisor.limit(1.0), supervisor.session.get::<f64>("scale").unwrap());
        between_steps(supervisor, &mut random);

        let (mode, scale) = (supervisor.logs().mode, supervisor.session.get::<f64>("scale").unwrap());
        let worst = supervisor.sub_agents.statuses().map(|status| status.health).into_iter().max().unwrap();
        assert!(scale == 0.0 || worst < Health::Fault && (!telemetry.ambiguous || mode == Mode::Calibrating), "{step}");
        assert!(mode == Mode::SafeStop || worst != Health::Failed && before != Mode::SafeStop, "{step}");
        assert!(mode != Mode::Nominal || worst < Health::Healing, "{step}");
        if mode == Mode::SafeStop && random.u8(..4) == 0 {
            supervisor.human_reset().unwrap();
        }
    }
    assert_eq!(supervisor.session.summary().faults, 0);
    counts(supervisor)
}

#[test]
fn a_reckless_adviser_is_heard_only_where_that_is_safe() {
    let counts = torment(&mut supervisor(Kind::Reckless), |_, _| {});
    let disallowed = counts.fallbacks[Fallback::Disallowed as usize];
    assert!(counts.accepted > 100 && disallowed > 100 && counts.accepted + disallowed == counts.calls, "{counts:?}");
}

#[test]
fn a_silent_or_nonsensical_adviser_leaves_the_rules_in_charge() {
    let trace = |kind| {
        let mut trace: Vec<(Mode, Action)> = Vec::new();
        let counts =
            torment(&mut supervisor(kind), |robot, _| trace.push((robot.logs().mode, robot.action().unwrap())));
        (trace, counts)
    };
    let (rules, silent, nonsensical) = (trace(Kind::Rules), trace(Kind::Silent), trace(Kind::Nonsensical));
    assert!(silent.0 == rules.0 && nonsensical.0 == rules.0);
    assert_eq!((rules.1.calls, silent.1.calls), (0, nonsensical.1.calls));

    // Of its six replies, one names an action that is never allowed, three name none, and two fail.
    let ProbeSummary { calls, fallbacks: [unsure, disallowed, invalid, error], .. } = nonsensical.1;
    let is_near = |count: usize, sixths: usize| count.abs_diff(calls * sixths / 6) <= 2;
    assert!(calls > 100 && unsure == 0 && is_near(disallowed, 1) && is_near(invalid, 3) && is_near(error, 2));
}

#[test]
fn a_late_adviser_that_says_anything_breaks_nothing() {
    let definition = Definition::compile(SOURCE, &[("llm", "true")]).unwrap();
    let (gate, mut random) = (Arc::new(Mutex::new(())), Rng::with_seed(1));
    let (its_gate, mut closed) = (gate.clone(), Some(gate.lock().unwrap()));
    // It can answer only while the gate is open, which is some ticks after the question.
    let models = Models::from_fn(definition.table(), move |question| {
        drop(its_gate.lock());
        Ok(question.choose(&random.choice(&question.probe.choices).unwrap().name, 0.7 + 0.3 * random.f64()))
    });
    let mut robot = supervisor(Kind::Silent);
    robot.session = Session::start_with(&definition, models, Answering::InBackground, Logs::new()).unwrap();
    let counts = torment(&mut robot, |robot, random| {
        if random.u8(..16) == 0 {
            drop(closed.take());
            robot.session.await_answers().unwrap();
            closed = Some(gate.lock().unwrap());
        }
    });
    let answered = counts.accepted + counts.fallbacks.iter().sum::<usize>();
    assert!(counts.accepted > 10 && counts.timed > answered && counts.calls > counts.timed, "{counts:?}");
}

#[test]
#[ignore = "downloads the default model, and runs in real time"]
fn an_episode_runs_on_the_default_model() {
    let run = episode("--brain model --fault encoder_dropout --steps 200");
    let is_answer = |reason: &Reason| {
        matches!(reason, Reason::Advice(_) | Reason::Overruled(_, Fallback::Unsure | Fallback::Disallowed))
    };
    let text = report::report(&run).unwrap();
    assert!(run.supervisor.logs().incidents.iter().any(|incident| is_answer(&incident.reason)), "{text}");
    assert!(run.trace[26..].iter().all(|moment| moment.scale == 0.0), "{text}");
}
