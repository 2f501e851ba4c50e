//! What could be neither proved nor refuted: why not, and how to change that.

use crate::diagnostic::quoted_list;
use crate::prove::flaw::Flaw;
use crate::prove::search::{Node, Search};
use crate::{Code, Diagnostic, Program, counted};
use afsmc_runtime::table::Expr;
use afsmc_runtime::{ExprId, PropertyId, StateId, Type, Value, VarId};
use std::collections::BTreeSet;

/// How many states are looked at to see what grew.
const SAMPLE: usize = 2_000;

/// Why a search did not finish.
pub(in crate::prove) struct Growth {
    states: usize,
    /// One step had too many ways to go.
    is_cut: bool,
    /// What varied in a sample of the states, with how many values, the most first.
    causes: Vec<(usize, Cause)>,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Cause {
    Var(VarId),
    Regions,
    Timers,
}

pub(in crate::prove) fn growth(search: &Search<'_>) -> Growth {
    let states = search.visited.len();
    let causes: Vec<Cause> =
        search.subject.vars.iter().map(|&var| Cause::Var(var)).chain([Cause::Regions, Cause::Timers]).collect();
    let mut values = vec![BTreeSet::new(); causes.len()];
    for node in (0..states).step_by(states / SAMPLE + 1) {
        let situation = search.situation_at(node as Node);
        let (world, state) = (&situation.world, &situation.state);
        let size = |value: &Value| {
            world.numbers.range(&world.number(value).map_or_else(|| world.length(value), |(number, _)| number))
        };
        for (cause, values) in causes.iter().zip(&mut values) {
            values.insert(match *cause {
                Cause::Var(var) => format!("{:?}", size(&state.vars[var])),
                Cause::Regions => format!("{:?}", (&state.active, &state.history)),
                Cause::Timers => {
                    format!("{:?}", state.timers.iter().map(|timer| size(&timer.deadline)).collect::<Vec<_>>())
                }
            });
        }
    }
    let mut causes: Vec<(usize, Cause)> =
        values.iter().map(BTreeSet::len).zip(causes).filter(|&(count, _)| count > 1).collect();
    causes.sort_by_key(|&(count, cause)| (std::cmp::Reverse(count), cause));
    Growth { states, is_cut: search.is_cut, causes }
}

/// No search could cover every run.
pub(super) fn too_large(program: &Program, growth: &Growth) -> Diagnostic {
    let span = match growth.causes.first() {
        Some(&(_, Cause::Var(var))) if !growth.is_cut => program.places.vars[var],
        _ => program.places.states[StateId::ROOT],
    };
    let mut finding =
        Diagnostic::new(Code::Unproved, span, "nothing is proved, because there are too many runs to explore", "");
    explain_growth(program, growth, &mut finding);
    finding
}

fn explain_growth(program: &Program, growth: &Growth, finding: &mut Diagnostic) {
    let described = growth.causes.iter().take(4).map(|&(count, cause)| {
        let what = match cause {
            Cause::Var(var) => format!("`{}`", program.table.vars[var].name),
            Cause::Regions => "the active states".into(),
            Cause::Timers => "the time left on the timers".into(),
        };
        format!("{what} (at least {})", counted(count, "value"))
    });
    if growth.is_cut {
        finding.notes.push("one step has more ways to go than can be followed".into());
        finding.help = "bound the count or the list that a loop of `always` or `raise` works through, or test fewer open values in one step".into();
        return;
    }
    finding.notes.push(format!("the search stopped at its limit, after {}", counted(growth.states, "state")));
    finding.notes.extend(
        (!growth.causes.is_empty()).then(|| format!("what grew: {}", described.collect::<Vec<_>>().join(", "))),
    );
    let advice = match growth.causes.first() {
        Some(&(_, Cause::Var(var))) => {
            let name = &program.table.vars[var].name;
            format!(
                "bound `{name}` with a small range such as `0..=100`, or make the constants that it meets `param`s and check with smaller ones"
            )
        }
        Some((_, Cause::Timers)) => {
            "make the durations `param`s, and check with ones that are closer to each other".into()
        }
        _ => "check regions that do not depend on each other as machines of their own".into(),
    };
    finding.help = format!("{advice}; or raise `--max-states`");
}

pub(super) fn flaw(program: &Program, flaw: Flaw, growth: Option<&Growth>) -> Diagnostic {
    let places = &program.places;
    let (span, claim, about) = match flaw {
        Flaw::Invariant(id) => return property(program, id, growth),
        Flaw::Range(expr) => (places.exprs[expr], "that this is never out of range", Some(expr)),
        Flaw::Endless(handler) => {
            (places.handlers[handler], "that this loop settles", program.table.handlers[handler].guard)
        }
        Flaw::Timeless => (places.states[StateId::ROOT], "that time passes between timers", None),
        Flaw::Overwork => (places.states[StateId::ROOT], "that every step keeps within the limit on its work", None),
    };
    doubt(
        program,
        Diagnostic::new(Code::Unproved, span, format!("cannot prove {claim}, nor find a run against it"), ""),
        about,
        growth,
    )
}

pub(super) fn property(program: &Program, id: PropertyId, growth: Option<&Growth>) -> Diagnostic {
    let property = &program.table.properties[id];
    let message = format!("`{} {}` can be neither proved nor refuted", property.kind.keyword(), property.name);
    doubt(
        program,
        Diagnostic::new(Code::Unproved, program.places.properties[id], message, ""),
        Some(property.expr),
        growth,
    )
}

fn doubt(program: &Program, mut finding: Diagnostic, about: Option<ExprId>, growth: Option<&Growth>) -> Diagnostic {
    if let Some(growth) = growth {
        explain_growth(program, growth, &mut finding);
        return finding;
    }
    let (table, mut pending, mut seen) = (&program.table, Vec::from_iter(about), BTreeSet::new());
    while let Some(id) = pending.pop() {
        if seen.insert(id) {
            pending.extend(table.exprs[id].expr.operands());
        }
    }
    let is_open =
        |ty: &Type| matches!(ty, Type::Float | Type::Duration | Type::Text | Type::List(_)) || *ty == Type::INT;
    let read = seen
        .iter()
        .filter_map(|&id| if let Expr::Var(var) = table.exprs[id].expr { Some(&table.vars[var]) } else { None });
    let open: BTreeSet<&str> = read.filter(|var| is_open(&var.ty)).map(|var| var.name.as_str()).collect();
    let subject = if open.is_empty() { "ints, floats, texts and lists".into() } else { quoted_list(open) };
    finding.notes.push(format!("it depends on more than the prover keeps of {subject}: bounds, differences and the answers to the machine's own tests"));
    finding.help =
        "give the values that it depends on ranges such as `0..=100`, or keep the fact itself in a `bool` or an enum"
            .into();
    finding
}
