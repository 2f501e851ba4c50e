//! Each operation on open values against the same on concrete ones: some path must allow the true result.

use super::{Clock, Merging, PathConstraints, Predicate};
use crate::ordinal::{INFINITY, ordinal};
use crate::precision::Precision;
use afsmc_runtime::table::Parts;
use afsmc_runtime::{Binary, Id, Seam, Test, Type, Unary, Value, VarId};
use fastrand::Rng;

const CASES: usize = 1_500;

/// An open value that may be this one.
fn opened(constraints: &mut PathConstraints<'_>, value: &Value, slack: (i128, i128)) -> Value {
    match value {
        &Value::Whole(number) => {
            constraints.any_number((i128::from(number) - slack.0, i128::from(number) + slack.1), false, true)
        }
        &Value::Float(number) => {
            constraints.any_number((ordinal(number) - (slack.0 << 44), ordinal(number) + (slack.1 << 44)), true, true)
        }
        Value::Text(_) => constraints.any(&Type::Text, false),
        _ => constraints.any(&Type::List(Type::INT.into()), false),
    }
}

/// Takes it as known that an open value is this one.
fn equate(constraints: &mut PathConstraints<'_>, open: &Value, value: &Value) {
    match constraints.number(open) {
        Some((number, _)) => constraints.assume_within(&number.minus(&constraints.linear(value)), (0, 0)),
        None => constraints.learn(Predicate::Equal(open.clone(), value.clone()), true),
    }
}

/// Whether some path of an operation on open operands is one that these operands take, and has their result.
fn allows(random: &mut Rng, operands: &[Value], operation: impl Fn(&mut Seam<'_>, &[Value]) -> Option<Value>) -> bool {
    let Some(expected) = operation(&mut Seam::default(), operands) else { return true };
    let mut slack = || *random.choice(&[0, 1, 5, 1_000, INFINITY >> 50]).unwrap();
    let (parts, slacks) = (Parts::default(), [(slack(), slack()), (slack(), slack())]);
    let members = Default::default();
    let blank = PathConstraints::new(&parts, &members, Precision::Standard.tuning(false), None);
    let mut constraints = blank.clone();
    constraints.restart(Merging::Off);
    loop {
        constraints.copy_from(&blank);
        let open: Vec<Value> =
            operands.iter().zip(slacks).map(|(operand, slack)| opened(&mut constraints, operand, slack)).collect();
        if let Some(result) = operation(&mut Seam::to(&mut constraints), &open) {
            open.iter().zip(operands).for_each(|(open, operand)| equate(&mut constraints, open, operand));
            equate(&mut constraints, &result, &expected);
            if !constraints.is_impossible {
                return true;
            }
        }
        if !constraints.decisions.backtrack() {
            return false;
        }
    }
}

fn whole(random: &mut Rng) -> Value {
    let size = *random.choice(&[3, 20, 1_000, 1 << 31, i64::MAX]).unwrap();
    random.i64(-size..=size).into()
}

fn float(random: &mut Rng) -> Value {
    (f64::from(random.i32(-40..40)) * random.choice([0.1, 0.5, 1.0, 1e-300, 1e17, 1e300]).unwrap()).into()
}

fn sequence(random: &mut Rng, is_text: bool) -> Value {
    let items: Vec<i64> = (0..random.usize(..4)).map(|_| random.i64(0..2)).collect();
    if is_text {
        String::from_iter(items.iter().map(|&item| ['a', 'é'][item as usize])).into()
    } else {
        items.into_iter().map(Value::from).collect()
    }
}

#[test]
fn arithmetic_allows_the_true_result() {
    let mut random = Rng::with_seed(1);
    for _ in 0..CASES {
        let op = random
            .choice([Binary::Add, Binary::Subtract, Binary::Multiply, Binary::Divide, Binary::Remainder])
            .unwrap();
        let (number, zero): (fn(&mut Rng) -> Value, Value) =
            if random.bool() { (whole, 0.into()) } else { (float, 0.0.into()) };
        let operands = [number(&mut random), number(&mut random)];
        // As in a step, the divisor is tested first.
        let checked = |seam: &mut Seam<'_>, values: &[Value]| {
            let divides = matches!(op, Binary::Divide | Binary::Remainder);
            (!divides || !seam.test(Test::Equal, &values[1], &zero).ok()?)
                .then(|| seam.binary(op, &values[0], &values[1]).ok())?
        };
        assert!(allows(&mut random, &operands, checked), "{op:?} {operands:?}");
    }
}

#[test]
fn conversions_allow_the_true_result() {
    let mut random = Rng::with_seed(2);
    for _ in 0..CASES {
        let (op, operand) =
            if random.bool() { (Unary::ToFloat, whole(&mut random)) } else { (Unary::Round, float(&mut random)) };
        assert!(
            allows(&mut random, std::slice::from_ref(&operand), |seam, values| seam.unary(op, &values[0]).ok()),
            "{op:?} {operand:?}"
        );
    }
}

#[test]
fn a_comparison_of_numbers_allows_the_true_answer_and_no_other() {
    let mut random = Rng::with_seed(3);
    for _ in 0..CASES {
        let (test, number) =
            (random.choice([Test::Less, Test::Equal]).unwrap(), *random.choice(&[whole, float]).unwrap());
        let first = number(&mut random);
        let operands = [if random.bool() { first.clone() } else { number(&mut random) }, first];
        assert!(
            allows(&mut random, &operands, |seam, values| Some(seam.test(test, &values[0], &values[1]).ok()?.into())),
            "{test:?} {operands:?}"
        );
        let is_open = |values: &[Value]| values.iter().any(|value| !value.is_known());
        let turned = |seam: &mut Seam<'_>, values: &[Value]| {
            Some((seam.test(test, &values[0], &values[1]).ok()? != is_open(values)).into())
        };
        let mut wide = Rng::with_seed(0);
        assert!(!allows(&mut wide, &operands, turned), "{test:?} {operands:?} also has the wrong answer");
    }
}

#[test]
fn operations_on_texts_and_lists_allow_the_true_result() {
    let mut random = Rng::with_seed(4);
    for _ in 0..CASES {
        let is_text = random.bool();
        let (operands, count, which) =
            ([(); 2].map(|()| sequence(&mut random, is_text)), Value::from(random.i64(0..4)), random.usize(..7));
        let operation = |seam: &mut Seam<'_>, values: &[Value]| {
            let joined = seam.binary(Binary::Join, &values[0], &values[1]).ok()?;
            let length = seam.unary(Unary::Length, &joined).ok()?;
            let is_inside = seam.test(Test::Less, &count, &length).ok()?;
            match which {
                0 => Some(length),
                1 => Some(seam.test(Test::Equal, &joined, &values[0]).ok()?.into()),
                2 => Some(seam.test(Test::Within, if is_text { &values[1] } else { &count }, &joined).ok()?.into()),
                3 if is_inside => seam.binary(Binary::First, &joined, &count).ok(),
                4 if is_inside => seam.binary(Binary::After, &joined, &count).ok(),
                5 if is_inside && !is_text => seam.binary(Binary::Index, &joined, &count).ok(),
                _ => Some(joined),
            }
        };
        assert!(allows(&mut random, &operands, operation), "{which} {operands:?} {count:?}");
    }
}

#[test]
fn a_test_of_a_time_is_a_guard_that_its_clock_meets_just_when_the_answer_is_true() {
    let (mut random, parts, clock) = (Rng::with_seed(5), Parts::default(), Clock::Var(VarId::at(0)));
    for _ in 0..CASES {
        let (elapsed, limit, shift, form) =
            (random.i64(0..6), Value::from(random.i64(0..6)), Value::from(random.i64(-2..3)), random.usize(..4));
        let ask = |seam: &mut Seam<'_>, now: &Value, since: &Value| {
            let (gap, later) =
                (seam.binary(Binary::Subtract, now, since).unwrap(), seam.binary(Binary::Add, since, &limit).unwrap());
            let gap = seam.binary(Binary::Add, &gap, &shift).unwrap();
            let (test, left, right) = [
                (Test::Less, &gap, &limit),
                (Test::Less, &limit, &gap),
                (Test::Equal, &gap, &limit),
                (Test::Less, &later, now),
            ][form];
            seam.test(test, left, right).unwrap()
        };
        let members = Default::default();
        let (mut constraints, mut answers) =
            (PathConstraints::new(&parts, &members, Precision::Standard.tuning(false), None), Vec::new());
        let (now, since) = (constraints.instant(Clock::Now), constraints.instant(clock));
        let before = constraints.clone();
        loop {
            constraints.copy_from(&before);
            let answer = ask(&mut Seam::to(&mut constraints), &now, &since);
            answers.extend(
                constraints
                    .guard
                    .iter()
                    .all(|&(own, min, max)| own == clock && (min..=max).contains(&elapsed))
                    .then_some(answer),
            );
            if !constraints.decisions.backtrack() {
                break;
            }
        }
        assert_eq!(
            answers,
            [ask(&mut Seam::default(), &(100 + elapsed).into(), &100.into())],
            "{form} {elapsed} {limit:?} {shift:?}"
        );
    }
}
