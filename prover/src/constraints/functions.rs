//! Functions that are not followed exactly. Each gives any value that fits what is plain about it, and the same
//! one for the same operands.

use super::solve::candidates;
use super::{PathConstraints, Predicate};
use crate::analysis::code::parts_of;
use crate::ordinal::{INFINITY, LAST_FLOAT, float_at, ordinal};
use afsmc_runtime::table::{Aggregate, Expr, TextOp};
use afsmc_runtime::{ExprId, Type, Value};
use regex_syntax::hir::{Hir, HirKind};

/// A quantifier goes through an open list item by item, if it is no longer than this.
const LONGEST_LISTED: i128 = 2;

#[derive(Clone)]
pub(super) struct Application {
    function: Function,
    operands: Vec<Value>,
    result: Value,
}

#[derive(Clone, Copy, PartialEq)]
enum Function {
    Text(TextOp),
    Root,
    /// A `count` or a `sum` whose term reads nothing but the item.
    Total(Aggregate, ExprId),
}

impl PathConstraints<'_> {
    fn applied(&mut self, function: Function, operands: &[Value], make: impl FnOnce(&mut Self) -> Value) -> Value {
        let is_same = |known: &&Application| {
            known.function == function
                && known.operands.iter().zip(operands).all(|(one, other)| self.resolve(one) == self.resolve(other))
        };
        if let Some(known) = self.results.iter().find(is_same) {
            return known.result.clone();
        }
        let result = make(self);
        self.has_guessed = true;
        self.results.push(Application { function, operands: operands.into(), result: result.clone() });
        result
    }

    fn real_result(&self, op: TextOp, operands: &[Value]) -> Option<Value> {
        let operands: Vec<_> = operands.iter().map(|operand| self.resolve(operand)).collect();
        operands.iter().all(Value::is_known).then(|| op.apply(self.parts, &operands).ok())?
    }

    pub(super) fn text_function(&mut self, op: TextOp, operands: &[Value], ty: &Type) -> Value {
        if let Some(real) = self.real_result(op, operands) {
            return real;
        }
        let subject = &operands[0];
        if let Some(pattern) = op.pattern()
            && !self.ask(Predicate::Matches(pattern, subject.clone()))
        {
            return if let TextOp::Find(_) = op { "".into() } else { subject.clone() };
        }
        self.applied(Function::Text(op), operands, |constraints| {
            let result = constraints.any(ty, false);
            let least = match op {
                TextOp::Find(pattern) => finds_something(constraints.parts.patterns[pattern].source()),
                TextOp::Split => operands[1].as_text().is_some_and(|separator| !separator.is_empty()),
                _ => false,
            };
            if least {
                constraints.assume_within(&constraints.length(&result), (1, INFINITY));
            }
            if matches!(op, TextOp::Find(_) | TextOp::Trim) {
                constraints.assume(&constraints.length(&result).minus(&constraints.length(subject)));
            }
            result
        })
    }

    pub(super) fn root(&mut self, value: &Value) -> Value {
        let (min, max) = self.numbers.range(&self.linear(value));
        let [min, max] = [min, max].map(|bound| ordinal(float_at(bound.clamp(0, LAST_FLOAT)).sqrt()));
        self.applied(Function::Root, std::slice::from_ref(value), |constraints| {
            constraints.any_number((min, max), true, false)
        })
    }

    pub(super) fn short_list(&mut self, list: &Value) -> Option<Value> {
        let length = self.length(list);
        if let known @ Value::List(_) = self.resolve(list) {
            return Some(known);
        }
        self.is_at_most_zero(&length.offset(-LONGEST_LISTED)).then(|| {
            let count = if self.is_impossible { 0 } else { self.pin(&length).clamp(0, LONGEST_LISTED) };
            (0..count).map(|index| self.item_at(list, &Value::Whole(index as i64))).collect()
        })
    }

    pub(super) fn long_total(&mut self, expr: ExprId, list: &Value) -> Value {
        let parts = self.parts;
        let Expr::Fold(aggregate, item, _, term) = parts.exprs[expr].expr else { return Value::Whole(0) };
        let make = |constraints: &mut Self| {
            let total = constraints.any(&parts.exprs[expr].ty, false);
            if aggregate == Aggregate::Count {
                constraints.assume(&constraints.linear(&total).minus(&constraints.length(list)));
            }
            total
        };
        let inner: Vec<&Expr> = parts_of(parts, [term]).into_iter().map(|id| &parts.exprs[id].expr).collect();
        let is_closed = inner.iter().all(|expr| match **expr {
            Expr::Item(own) => {
                own == item || inner.iter().any(|other| matches!(other, Expr::Fold(_, bound, ..) if *bound == own))
            }
            Expr::Const(_) | Expr::List(_) => true,
            ref other => other.operands().next().is_some(),
        });
        self.has_guessed = true;
        if is_closed {
            self.applied(Function::Total(aggregate, term), std::slice::from_ref(list), make)
        } else {
            make(self)
        }
    }

    /// For a witness, tries to give each function an operand that really has the result that the path needs.
    pub(super) fn choose_operands(&mut self) {
        for Application { function, operands, result } in self.results.clone().into_iter().rev() {
            let subject = &operands[0];
            let wanted = match self.number(&result) {
                Some((number, is_float)) if !matches!(function, Function::Total(..)) => {
                    let Some(&plainest) = candidates(self.numbers.range(&number), is_float).first() else { continue };
                    let wanted = if is_float { float_at(plainest).into() } else { Value::Whole(plainest as i64) };
                    self.prefer(&result, &wanted);
                    wanted
                }
                _ => self.resolve(&result),
            };
            let spelt = match (function, &wanted) {
                (Function::Root, Value::Float(root)) => {
                    self.prefer(subject, &(root * root).min(f64::MAX).into());
                    continue;
                }
                (Function::Text(_), Value::Whole(number)) => number.to_string(),
                (Function::Text(_), Value::Float(number)) => number.to_string(),
                (Function::Text(TextOp::Find(_) | TextOp::Trim | TextOp::Lower), Value::Text(text)) => text.to_string(),
                _ => continue,
            };
            let (Function::Text(op), Some(_)) = (function, self.sequence(subject)) else { continue };
            let result_for =
                |text: &Value| self.real_result(op, &[std::slice::from_ref(text), &operands[1..]].concat());
            // A match may need more around it than is found.
            let open = self.resolve(subject);
            let framed = self.texts_for(&open, None).take(4).filter_map(|sample| {
                Some(sample.as_text()?.replacen(result_for(&sample)?.as_text()?, &spelt, 1).into())
            });
            let texts: Vec<Value> = [spelt.as_str().into()]
                .into_iter()
                .chain(framed)
                .filter(|text| result_for(text).as_ref() == Some(&wanted))
                .collect();
            texts.into_iter().any(|text| self.try_equal(subject, text));
        }
    }

    /// For a witness, gives the functions whose operands are settled their real results, where those fit.
    pub(super) fn take_real_results(&mut self) {
        for Application { function, operands, result } in self.results.clone() {
            let Function::Text(op) = function else { continue };
            match self.real_result(op, &operands) {
                Some(real @ Value::Text(_)) if !self.resolve(&result).is_known() => _ = self.try_equal(&result, real),
                Some(real @ (Value::Whole(_) | Value::Float(_))) => self.prefer(&result, &real),
                _ => {}
            }
        }
    }

    fn try_equal(&mut self, open: &Value, text: Value) -> bool {
        let mut tried = self.clone();
        tried.equate(self.resolve(open), text);
        let fits = !tried.is_impossible;
        if fits {
            *self = tried;
        }
        fits
    }
}

/// Whether `find` gives at least a character whenever the pattern matches.
fn finds_something(pattern: &str) -> bool {
    fn first_group(hir: &Hir) -> Option<&Hir> {
        match hir.kind() {
            HirKind::Capture(group) => Some(&group.sub),
            HirKind::Repetition(repetition) if repetition.min > 0 => first_group(&repetition.sub),
            HirKind::Concat(all) => first_group(all.iter().find(|part| part.properties().explicit_captures_len() > 0)?),
            _ => None,
        }
    }
    let Ok(whole) = regex_syntax::parse(pattern) else { return false };
    let found = if whole.properties().explicit_captures_len() == 0 { Some(&whole) } else { first_group(&whole) };
    found.is_some_and(|found| found.properties().minimum_len() > Some(0))
}
