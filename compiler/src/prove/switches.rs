//! Finds the code that only a `param` switches off, by setting the params otherwise and searching again.

use crate::Program;
use crate::listing::literal_text;
use crate::live::{Live, Params};
use afsmc_grammar::ast::Name;
use afsmc_prover::Coverage;
use afsmc_runtime::table::{Expr, Named};
use afsmc_runtime::{Table, Type, Value};

/// With at most so many bool params, every combination is tried.
const MOST_COMBINED: usize = 5;
/// How many other values are tried for one param.
const MOST_VALUES: usize = 24;
/// The least and the most work for all settings together.
const WORK: (usize, usize) = (5_000_000, 20_000_000);

/// Adds to the coverage what other settings reach, for as long as `is_enough` says that something is missing.
pub(super) fn cover_other_settings(
    program: &Program,
    coverage: &mut Coverage,
    work: usize,
    mut is_enough: impl FnMut(&Coverage) -> bool,
) {
    if is_enough(coverage) || !program.table.named.iter().any(|named| named.is_param) {
        return;
    }
    // Most such code is behind a guard that is plainly false, which takes no search to see.
    let (as_set, any) = (Live::of(&program.table, Params::AsSet), Live::of(&program.table, Params::Any));
    any.states.entries().for_each(|(state, &may)| coverage.entered[state] |= may && !as_set.states[state]);
    any.handlers.entries().for_each(|(handler, &may)| coverage.taken[handler] |= may && !as_set.handlers[handler]);
    program
        .table
        .properties
        .entries()
        .for_each(|(id, property)| coverage.met[id] |= any.may_apply(property) && !as_set.may_apply(property));

    let mut work_left = (4 * work).clamp(WORK.0, WORK.1);
    for settings in other_settings(&program.table) {
        if work_left == 0 || is_enough(coverage) {
            return;
        }
        let parsed: Vec<_> = settings
            .iter()
            .filter_map(|(name, value)| Some((name, afsmc_grammar::parse_expr(value, 0).tree?)))
            .collect();
        let Ok(variant) = program.with(&parsed.iter().map(|(name, value)| (*name, value)).collect::<Vec<_>>()) else {
            continue;
        };
        // Other params may write out another number of states, whose ids then say nothing of these.
        if variant.table.handlers.len() != program.table.handlers.len()
            || variant.table.states.len() != program.table.states.len()
        {
            continue;
        }
        let (other, spent) = afsmc_prover::coverage(&variant.table, work_left / 2, &mut |other| {
            coverage.unite(other);
            is_enough(coverage)
        });
        coverage.unite(&other);
        // Lowering costs about as much as a step for each expression.
        work_left = work_left.saturating_sub(spent + 8 * variant.table.exprs.len());
    }
}

/// Settings to try, the likeliest to switch something on first.
fn other_settings(table: &Table) -> Vec<Vec<(Name, String)>> {
    let setting = |param: &Named, value: &Value| {
        (Name { text: param.name.clone(), ..Name::default() }, literal_text(table, value, &table.exprs[param.expr].ty))
    };
    let choices = table.named.iter().filter(|named| named.is_param).map(|param| (param, other_values(table, param)));
    let (flags, others): (Vec<_>, Vec<_>) = choices.partition(|(param, _)| table.exprs[param.expr].ty == Type::Bool);
    let flips: Vec<(Name, String)> =
        flags.iter().flat_map(|(param, values)| values.iter().map(|value| setting(param, value))).collect();
    let mut all: Vec<Vec<(Name, String)>> = if flips.len() <= MOST_COMBINED {
        let subset = |bits: usize| {
            flips.iter().enumerate().filter(|(bit, _)| bits >> bit & 1 == 1).map(|(_, flip)| flip.clone()).collect()
        };
        (1..1 << flips.len()).rev().map(subset).collect()
    } else {
        std::iter::once(flips.clone()).chain(flips.iter().map(|flip| vec![flip.clone()])).collect()
    };
    for with_flips in [&[][..], &flips].into_iter().take(1 + usize::from(!flips.is_empty())) {
        for rank in 0..MOST_VALUES {
            let changes = others.iter().filter_map(|(param, values)| Some(setting(param, values.get(rank)?)));
            all.extend(changes.map(|change| with_flips.iter().cloned().chain([change]).collect()));
        }
    }
    all
}

/// Values near the param's own, and on both sides of the machine's constants.
fn other_values(table: &Table, param: &Named) -> Vec<Value> {
    let (Expr::Const(own), ty) = (&table.exprs[param.expr].expr, Type::widened(&table.exprs[param.expr].ty)) else {
        return Vec::new();
    };
    let constants_of = |ty: &Type| {
        let ty = ty.clone();
        table
            .exprs
            .iter()
            .filter(move |typed| Type::widened(&typed.ty) == ty)
            .filter_map(|typed| if let Expr::Const(value) = &typed.expr { Some(value) } else { None })
    };
    let near = |value: &Value| match *value {
        Value::Whole(number) => {
            [number.saturating_add(1), number.saturating_sub(1), number, number / 2, number.saturating_mul(2)]
                .map(Value::from)
                .to_vec()
        }
        Value::Float(number) => [number * 2.0 + 1.0, number / 2.0, number].map(Value::from).to_vec(),
        _ => vec![value.clone(), "on".into()],
    };
    let candidates: Vec<Value> = match &ty {
        Type::Bool | Type::Enum(_) => (0..=ty.bounds(table).map_or(0, |(_, last)| last)).map(Value::Whole).collect(),
        Type::List(item) => [
            ty.plainest(table),
            std::iter::once(item.plainest(table)).chain(constants_of(item).cloned()).take(MOST_VALUES).collect(),
        ]
        .into(),
        _ => near(own)
            .into_iter()
            .chain([ty.plainest(table)])
            .chain(constants_of(&ty).take(4 * MOST_VALUES).flat_map(near))
            .collect(),
    };
    let mut distinct = Vec::new();
    for candidate in candidates.into_iter().filter(|candidate| candidate != own && ty.admits(candidate, table)) {
        if distinct.len() < MOST_VALUES && !distinct.contains(&candidate) {
            distinct.push(candidate);
        }
    }
    distinct
}
