//! What could be neither proved nor refuted: why not, and how to change that.

use crate::diagnostic::quoted_list;
use crate::{Code, Diagnostic, Program, counted};
use afsmc_grammar::ast::Span;
use afsmc_prover::{Doubt, Growth, Limit, StepFault, Varying};
use afsmc_runtime::table::Expr;
use afsmc_runtime::{ExprId, PropertyId, StateId, Type};
use std::collections::BTreeSet;

pub(super) fn property(program: &Program, id: PropertyId, doubt: &Doubt) -> Diagnostic {
    let property = &program.table.properties[id];
    let message = format!("`{} {}` can be neither proved nor refuted", property.kind.keyword(), property.name);
    explained(program, program.places.properties[id], message, property.exprs().collect(), doubt)
}

/// A fault that has been seen, yet not in a real run.
pub(super) fn fault(program: &Program, fault: StepFault, doubt: &Doubt) -> Diagnostic {
    let places = &program.places;
    let (span, claim, about) = match fault {
        StepFault::Range(expr) => (places.exprs[expr], "that this is never out of range", Some(expr)),
        StepFault::Endless(handler) => {
            (places.handlers[handler], "that this loop settles", program.table.handlers[handler].guard)
        }
        StepFault::Timeless => (places.states[StateId::ROOT], "that time passes between timers", None),
        StepFault::Overwork => {
            (places.states[StateId::ROOT], "that every step keeps within the limit on its work", None)
        }
    };
    explained(program, span, format!("cannot prove {claim}, nor find a run against it"), Vec::from_iter(about), doubt)
}

/// No search could cover every step.
pub(super) fn steps(program: &Program, doubt: &Doubt) -> Diagnostic {
    let span = match doubt {
        Doubt::TooLarge(Growth { limit, causes, .. })
            if *limit != Limit::Paths
                && let Some(&(_, Varying::Var(var))) = causes.first() =>
        {
            program.places.vars[var]
        }
        _ => program.places.states[StateId::ROOT],
    };
    explained(
        program,
        span,
        "cannot prove that no value leaves its range and every step settles".into(),
        Vec::new(),
        doubt,
    )
}

fn explained(program: &Program, span: Span, message: String, about: Vec<ExprId>, doubt: &Doubt) -> Diagnostic {
    let mut finding = Diagnostic::new(Code::Unproved, span, message, "");
    match doubt {
        Doubt::TooLarge(growth) => explain_growth(program, growth, &mut finding),
        Doubt::Imprecise => explain_imprecision(program, about, &mut finding),
        Doubt::ExtremeInputs => {
            finding.notes.push("an input's number may be as large as its type allows; a step that then overflows is undone, and no later input can outdo it".into());
            finding.help =
                "give the fields ranges such as `0..=1_000_000`, or clamp their values with `min` and `max`".into();
        }
        Doubt::Interrupted => {
            finding.help = "the check was interrupted; let it finish, or check one property with `--only`".into()
        }
    }
    finding
}

fn explain_growth(program: &Program, growth: &Growth, finding: &mut Diagnostic) {
    if growth.limit == Limit::Paths {
        finding.notes.push("one step has more ways to go, or one state more open numbers, than can be followed".into());
        finding.help = "bound the count or the list that a loop of `always` or `raise` works through, or test fewer open values in one step".into();
        return;
    }
    let described = growth.causes.iter().take(4).map(|&(count, cause)| {
        let what = match cause {
            Varying::Var(var) => format!("`{}`", program.table.vars[var].name),
            Varying::States => "the active states".into(),
            Varying::Timers => "the time left on the timers".into(),
        };
        format!("{what} (at least {})", counted(count, "value"))
    });
    let limit = match growth.limit {
        Limit::States => "its limit",
        Limit::Memory => "its limit on memory",
        _ => "its limit on work",
    };
    finding.notes.push(format!("the search stopped at {limit}, after {}", counted(growth.states, "state")));
    finding.notes.extend(
        (!growth.causes.is_empty()).then(|| format!("what grew: {}", described.collect::<Vec<_>>().join(", "))),
    );
    let advice = match growth.causes.first() {
        Some(&(_, Varying::Var(var))) => {
            let name = &program.table.vars[var].name;
            format!(
                "bound `{name}` with a small range such as `0..=100`, or make the constants that it meets `param`s and check with smaller ones"
            )
        }
        Some((_, Varying::Timers)) => {
            "make the durations `param`s, and check with ones that are closer to each other".into()
        }
        _ => "let it depend on fewer regions, or check a machine with fewer of them".into(),
    };
    finding.help = if growth.limit == Limit::Memory { advice } else { format!("{advice}; or raise `--max-states`") };
}

fn explain_imprecision(program: &Program, mut pending: Vec<ExprId>, finding: &mut Diagnostic) {
    let (table, mut seen) = (&program.table, BTreeSet::new());
    while let Some(id) = pending.pop() {
        if seen.insert(id) {
            pending.extend(table.exprs[id].expr.operands());
        }
    }
    let is_open = |ty: &Type| {
        matches!(ty, Type::Float | Type::Duration | Type::Text | Type::List(_) | Type::Record(_)) || *ty == Type::INT
    };
    let read = seen
        .iter()
        .filter_map(|&id| if let Expr::Var(var) = table.exprs[id].expr { Some(&table.vars[var]) } else { None });
    let open: BTreeSet<&str> = read.filter(|var| is_open(&var.ty)).map(|var| var.name.as_str()).collect();
    let subject = if open.is_empty() { "ints, floats, texts and lists".into() } else { quoted_list(open) };
    finding.notes.push(format!("it depends on more than the prover keeps of {subject}: bounds, differences and the answers to the machine's own tests"));
    finding.help =
        "give the values that it depends on ranges such as `0..=100`, or keep the fact itself in a `bool` or an enum"
            .into();
}
