//! Fits values to the places that take them, and to each other.

use super::Checker;
use crate::diagnostic::Code;
use crate::typed::{Expr, ExprKind, Operation};
use afsmc_grammar::ast::{self, Operator};
use afsmc_runtime::{Binary, Type, Unary, Value, table};
use std::fmt::Display;

impl Checker<'_, '_> {
    /// A type as it is written.
    pub(super) fn type_name(&self, ty: &Type) -> String {
        match ty {
            Type::Enum(id) => self.machine.enums[*id].name.clone(),
            Type::Record(id) => self.machine.records[*id].name.text.clone(),
            Type::List(item) => format!("list<{}>", self.type_name(item)),
            built_in => built_in.name(&Default::default()).to_string(),
        }
    }

    /// A type in a sentence.
    pub(super) fn describe(&self, ty: &Type) -> String {
        match ty {
            Type::Whole(..) => "a whole number".into(),
            Type::Enum(_) | Type::Record(_) => format!("a value of `{}`", self.type_name(ty)),
            Type::List(_) => format!("a `{}`", self.type_name(ty)),
            _ => format!("a {}", self.type_name(ty)),
        }
    }

    pub(super) fn condition(&mut self, expr: &ast::Expr) -> Option<Expr> {
        self.expect(expr, &Type::Bool, &"a condition")
    }

    /// Checks a value for a place of this type.
    pub(super) fn expect(&mut self, expr: &ast::Expr, ty: &Type, place: &dyn Display) -> Option<Expr> {
        match (&expr.kind, ty) {
            (ast::ExprKind::List(items), Type::List(item_ty)) => {
                let place = format_args!("an item of {place}");
                let items: Vec<_> = items.iter().map(|item| self.expect(item, item_ty, &place)).collect();
                Some(Expr::apply(Operation::List, items.into_iter().collect::<Option<_>>()?, ty.clone(), expr.span))
            }
            (ast::ExprKind::Binary(Operator::Add, left, right), Type::List(_))
                if matches!(right.kind, ast::ExprKind::List(_)) =>
            {
                let [left, right] =
                    self.deeper(expr.span, |checker| Some([left, right].map(|side| checker.expect(side, ty, place))))?;
                Some(Expr::apply(Operation::Binary(Binary::Join), vec![left?, right?], ty.clone(), expr.span))
            }
            _ => {
                let value = self.expr(expr, Some(ty))?;
                self.fit(value, ty, place)
            }
        }
    }

    fn fit(&mut self, value: Expr, ty: &Type, place: &dyn Display) -> Option<Expr> {
        let found = &value.ty;
        let help = match (found, ty) {
            _ if found == ty => return Some(value),
            (Type::Whole(..), Type::Float) => return Some(as_float(value)),
            (Type::Whole(..) | Type::Float, Type::Duration) => "give it a unit, as in `5s` or `n * 1s`".into(),
            (Type::Float, Type::Whole(..)) => "use `round(..)`, or declare the place as a `float`".into(),
            (Type::Text, Type::Enum(id)) => {
                format!("write the value without quotes, such as `{}`", self.machine.enums[*id].variants[0])
            }
            (_, Type::Text) => "to make a text of it, write `\"{..}\"`".into(),
            (_, Type::Bool) => "compare it with something, as in `n > 0` or `name != \"\"`".into(),
            (_, Type::List(item)) if *found == **item => "put it in brackets, as in `[x]`".into(),
            (_, Type::Record(_)) => format!("make one with `{}(..)`", self.type_name(ty)),
            _ => format!("give {} here", self.describe(ty)),
        };
        self.mismatch(
            value.span,
            format!("{place} must be {}, but this is {}", self.describe(ty), self.describe(found)),
            help,
        )
    }

    /// Checks expressions that should be of one type. Those that say their own type go first, and hint at the others'.
    pub(super) fn alike(&mut self, exprs: &[&ast::Expr], hint: Option<&Type>) -> Option<Vec<Expr>> {
        let mut order: Vec<(u8, usize)> = exprs.iter().map(|expr| self.need_for_hint(expr)).zip(0..).collect();
        order.sort_unstable();
        let mut checked: Vec<Option<Expr>> = exprs.iter().map(|_| None).collect();
        let (mut hint, mut is_whole, reported) = (hint.cloned(), true, self.diagnostics.len());
        for (turn, (need, position)) in order.into_iter().enumerate() {
            // Without its neighbour's type, `[]` or a value that two enums share would be a second mistake.
            // So would a value of the enum whose name was wrong, in a declaration that has been reported.
            let may_follow = need > 0
                || self.diagnostics.len() == reported && matches!(exprs[position].kind, ast::ExprKind::Name(_));
            if is_whole || !may_follow {
                checked[position] = self.expr(exprs[position], hint.as_ref());
            }
            is_whole &= checked[position].is_some();
            if let Some(first) = checked[position].as_ref().filter(|_| turn == 0) {
                hint = Some(first.ty.clone());
            }
        }
        checked.into_iter().collect()
    }

    /// How much an expression depends on its neighbours for its type.
    pub(super) fn need_for_hint(&self, expr: &ast::Expr) -> u8 {
        match &expr.kind {
            ast::ExprKind::List(items) => items.iter().map(|item| self.need_for_hint(item).max(1)).min().unwrap_or(3),
            ast::ExprKind::Name(name) if self.names.variants.contains_key(name.text.as_str()) => 2,
            _ => 0,
        }
    }

    /// Gives values one type, turning whole numbers into floats if there is a float among them.
    pub(super) fn unify(&mut self, mut values: Vec<Expr>, what: &dyn Display) -> Option<(Vec<Expr>, Type)> {
        if values.iter().any(|value| value.ty == Type::Float) {
            values = values.into_iter().map(whole_as_float).collect();
        }
        let first = values.first()?;
        if let Some(odd) = values.iter().find(|other| other.ty != first.ty) {
            return self.clash(first, odd, format!("{what} must be of one type"));
        }
        let ty = first.ty.clone();
        Some((values, ty))
    }

    /// Reports two values that do not go together.
    pub(super) fn clash<T>(&mut self, left: &Expr, right: &Expr, message: String) -> Option<T> {
        let help = [(&left.ty, &right.ty), (&right.ty, &left.ty)].into_iter().find_map(|types| match types {
            (Type::Duration, Type::Whole(..) | Type::Float) => Some("give the number a unit, as in `5s`"),
            (Type::Text, Type::Enum(_)) => Some("write an enum's value without quotes"),
            (Type::List(_), Type::List(_)) | (Type::Text, Type::Text | Type::List(_)) | (Type::Enum(_), Type::Text) => {
                None
            }
            (Type::List(_), _) => Some("to add one item to a list, write `xs + [x]`; to look for one, `x in xs`"),
            (Type::Text, _) => Some("to put a value into a text, write `\"{..}\"`"),
            _ => None,
        });
        let (one, other) = (self.describe(&left.ty), self.describe(&right.ty));
        let finding = self.report(Code::TypeMismatch, right.span, message, help.unwrap_or("change one of them"));
        finding.label(other).related(left.span, one);
        None
    }
}

/// A number or a duration as a float.
pub(super) fn as_float(value: Expr) -> Expr {
    let span = value.span;
    match (&value.kind, &value.ty) {
        (_, Type::Float) => value,
        (&ExprKind::Leaf(table::Expr::Const(Value::Whole(number))), Type::Whole(..)) => {
            Expr::literal(number as f64, Type::Float, span)
        }
        _ => Expr::apply(Operation::Unary(Unary::ToFloat), vec![value], Type::Float, span),
    }
}

/// A whole number as a float, and anything else as it is.
pub(super) fn whole_as_float(value: Expr) -> Expr {
    if value.ty == Type::INT { as_float(value) } else { value }
}
