//! Values and states of a run, in the words of the source.

use super::code::{expr_text, literal_text, with_args};
use crate::table::{Expr, Parts, Signature};
use crate::{ExprId, RunState, Seam, StateId, Value, evaluate};
use alloc::string::String;
use alloc::vec::Vec;
use alloc::{format, vec};

/// `name(field: value, ..)`, with the fields that have a value.
pub fn args_text<'a>(parts: &Parts, signature: &Signature, args: impl Iterator<Item = Option<&'a Value>>) -> String {
    let fields = signature.fields.iter().zip(args);
    with_args(signature, fields.filter_map(|(field, arg)| Some((field, literal_text(parts, arg?, &field.ty)))))
}

/// What a condition reads, as it is now: `in routing`, `misses = 2`.
pub fn facts_text(parts: &Parts, condition: ExprId, state: &RunState) -> Vec<String> {
    let (mut facts, mut pending) = (Vec::new(), vec![condition]);
    while let Some(id) = pending.pop() {
        let typed = &parts.exprs[id];
        let fact = match typed.expr {
            Expr::In(_) | Expr::Was(_) => Some(format!("in {}", leaves_text(parts, state))),
            Expr::Var(_) | Expr::Named(..) | Expr::Now | Expr::Active(_) => {
                let value = evaluate(parts, state, id, Seam::default()).ok();
                value.map(|value| format!("{} = {}", expr_text(parts, id), literal_text(parts, &value, &typed.ty)))
            }
            _ => {
                pending.extend(typed.expr.operands().collect::<Vec<_>>().into_iter().rev());
                None
            }
        };
        facts.extend(fact.filter(|fact| !facts.contains(fact)));
    }
    facts
}

/// The active leaves, with `+` between regions.
pub fn leaves_text(parts: &Parts, state: &RunState) -> String {
    let is_leaf = |position: usize, id: StateId| {
        state.active.get(position + 1).is_none_or(|&next| parts.states[next].parent != Some(id))
    };
    let leaves = state.active.iter().enumerate().filter(|&(position, &id)| is_leaf(position, id));
    leaves.map(|(_, &id)| parts.states[id].name.as_str()).collect::<Vec<_>>().join(" + ")
}
