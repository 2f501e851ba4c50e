//! The conditions that are looked at as a search goes.

use crate::analysis::code::{is_momentary, parts_of};
use crate::analysis::instrument::Condition;
use crate::problem::{Claim, Problem};
use crate::target::{Target, is_left_to_run_time};
use afsmc_runtime::table::Expr;
use afsmc_runtime::{ExprId, Fault, RunState, Table, VarId};

pub(crate) struct Watch {
    pub(crate) target: Target,
    pub(crate) condition: ExprId,
    /// The value of the condition that is the target.
    wanted: bool,
    pub(crate) after_steps: bool,
    pub(crate) after_waits: bool,
    pub(crate) is_momentary: bool,
    reads_states: bool,
    vars: Vec<VarId>,
}

impl Watch {
    pub(super) fn all(problem: &Problem, table: &Table, claims: &[Claim]) -> Vec<Self> {
        let watch = |&claim: &Claim| match claim {
            Claim::Premise(id) => Some(Self::new(table, Target::Premise(id), problem.instrumented.premises[id]?, true)),
            Claim::Property(id) => Self::of_property(table, Target::Property(id), problem.instrumented.properties[id]),
            _ => None,
        };
        claims.iter().filter_map(watch).collect()
    }

    fn of_property(table: &Table, target: Target, condition: Condition) -> Option<Self> {
        Some(match condition {
            Condition::Invariant(expr) => Self::new(table, target, expr, false),
            Condition::Reachable(expr) => {
                let watch = Self::new(table, target, expr, true);
                Self { after_waits: watch.is_momentary, ..watch }
            }
            Condition::LeadsTo(monitor) => {
                Self { after_steps: false, after_waits: true, ..Self::new(table, target, monitor.within?.1, true) }
            }
            Condition::Recoverable(_) => return None,
        })
    }

    fn new(table: &Table, target: Target, condition: ExprId, wanted: bool) -> Self {
        let parts = parts_of(table, [condition]);
        let read = || parts.iter().map(|&id| &table.exprs[id].expr);
        Self {
            target,
            condition,
            wanted,
            after_steps: true,
            after_waits: false,
            is_momentary: read().any(is_momentary),
            reads_states: read().any(|expr| matches!(expr, Expr::In(_) | Expr::Active(_))),
            vars: read().filter_map(|expr| if let Expr::Var(var) = *expr { Some(var) } else { None }).collect(),
        }
    }

    /// Whether the condition can have another value than it had before.
    #[inline]
    pub(crate) fn may_differ(&self, before: &RunState, after: &RunState, has_moved: bool) -> bool {
        self.is_momentary
            || self.reads_states && has_moved
            || self.vars.iter().any(|&var| before.vars[var] != after.vars[var])
    }

    /// Whether this result is the target. An invariant that cannot be worked out is broken.
    #[inline]
    pub(crate) fn is_hit(&self, result: Result<bool, Box<Fault>>) -> bool {
        result.map_or_else(|fault| !self.wanted && !is_left_to_run_time(&fault.kind), |holds| holds == self.wanted)
    }
}
