//! Fits values to the places that take them, and to each other.

use super::Lowering;
use afsmc_grammar::ast::{self, ExprKind, Operator};
use afsmc_runtime::table::Expr;
use afsmc_runtime::{Binary, ExprId, Type, Unary, Value};

/// The narrowest type that holds both, without converting either.
pub(super) fn hull(left: &Type, right: &Type) -> Option<Type> {
    match (left, right) {
        (&Type::Whole(a, b), &Type::Whole(c, d)) => Some(Type::Whole(a.min(c), b.max(d))),
        (Type::List(left), Type::List(right)) => Some(Type::List(Box::new(hull(left, right)?))),
        _ => (left == right).then(|| left.clone()),
    }
}

/// The type that a declaration without one gets: whole numbers make an `int`.
pub(crate) fn widened(ty: &Type) -> Type {
    ty.widened()
}

impl Lowering<'_> {
    pub(super) fn type_of(&self, expr: ExprId) -> &Type {
        &self.parts.exprs[expr].ty
    }

    /// A type in a sentence.
    pub(super) fn describe(&self, ty: &Type) -> String {
        match ty {
            Type::Whole(..) => "a whole number".into(),
            Type::Enum(id) => format!("a value of `{}`", self.parts.enums[*id].name),
            Type::List(_) => format!("a `{}`", widened(ty).name(&self.parts)),
            _ => format!("a {}", ty.name(&self.parts)),
        }
    }

    pub(super) fn condition(&mut self, expr: &ast::Expr) -> Option<ExprId> {
        self.stored(expr, &Type::Bool, "a condition")
    }

    /// Lowers a value for a place of this type, with a check wherever it might be outside the range.
    pub(super) fn stored(&mut self, expr: &ast::Expr, ty: &Type, place: &str) -> Option<ExprId> {
        // Checking only the new items keeps `xs + [x]` from going through the whole list.
        match (&expr.kind, ty) {
            (ExprKind::List(items), Type::List(item_ty)) => {
                let items: Vec<_> =
                    items.iter().map(|item| self.stored(item, item_ty, &format!("an item of {place}"))).collect();
                self.push(Expr::List(items.into_iter().collect::<Option<_>>()?), ty.clone(), expr.span)
            }
            (ExprKind::Binary(Operator::Add, left, right), Type::List(_))
                if matches!(right.kind, ExprKind::List(_)) =>
            {
                let (left, right) = self.deeper(expr.span, |lowering| {
                    Some((lowering.stored(left, ty, place), lowering.stored(right, ty, place)))
                })?;
                self.push(Expr::Binary(Binary::Join, left?, right?), ty.clone(), expr.span)
            }
            _ => {
                let value = self.expr(expr, Some(ty))?;
                self.fit(value, ty, place)
            }
        }
    }

    fn fit(&mut self, value: ExprId, ty: &Type, place: &str) -> Option<ExprId> {
        let (found, span) = (self.type_of(value), self.places.exprs[value]);
        match hull(found, ty) {
            Some(both) if both == *ty => Some(value),
            Some(_) => self.push(Expr::Checked(value, place.into()), ty.clone(), span),
            None if matches!((found, ty), (Type::Whole(..), Type::Float)) => self.as_float(value),
            None => {
                let message = format!("{place} must be {}, but this is {}", self.describe(ty), self.describe(found));
                let help = match (found, ty) {
                    (Type::Whole(..) | Type::Float, Type::Duration) => "give it a unit, as in `5s` or `n * 1s`".into(),
                    (Type::Float, Type::Whole(..)) => "use `round(..)`, or declare the place as a `float`".into(),
                    (Type::Text, Type::Enum(id)) => {
                        format!("write the value without quotes, such as `{}`", self.parts.enums[*id].variants[0])
                    }
                    (_, Type::Text) => "to make a text of it, write `\"{..}\"`".into(),
                    (_, Type::Bool) => "compare it with something, as in `n > 0` or `name != \"\"`".into(),
                    (_, Type::List(item)) if hull(found, item).is_some() => "put it in brackets, as in `[x]`".into(),
                    _ => format!("give {} here", self.describe(ty)),
                };
                self.mismatch(span, message, help)
            }
        }
    }

    pub(super) fn as_float(&mut self, value: ExprId) -> Option<ExprId> {
        let span = self.places.exprs[value];
        match (&self.parts.exprs[value].expr, self.type_of(value)) {
            (_, Type::Float) => Some(value),
            (&Expr::Const(Value::Whole(number)), Type::Whole(..)) => {
                self.literal((number as f64).into(), Type::Float, span)
            }
            _ => self.push(Expr::Unary(Unary::ToFloat, value), Type::Float, span),
        }
    }

    /// Lowers expressions that should be of one type. Those that say their own type go first, and hint at the others'.
    pub(super) fn alike(&mut self, exprs: &[&ast::Expr], hint: Option<&Type>) -> Option<Vec<ExprId>> {
        let mut order: Vec<usize> = (0..exprs.len()).collect();
        order.sort_by_key(|&position| self.need_for_hint(exprs[position]));
        let (mut lowered, mut hint, mut is_whole) = (vec![None; exprs.len()], hint.cloned(), true);
        let reported = self.diagnostics.len();
        for (turn, position) in order.into_iter().enumerate() {
            // Without its neighbour's type, `[]` or a value that two enums share would be a second mistake.
            // So would a value of the enum whose name was wrong, in a declaration that has been reported.
            let may_follow = self.need_for_hint(exprs[position]) > 0
                || self.diagnostics.len() == reported && matches!(exprs[position].kind, ExprKind::Name(_));
            if is_whole || !may_follow {
                lowered[position] = self.expr(exprs[position], hint.as_ref());
            }
            is_whole &= lowered[position].is_some();
            if let Some(first) = lowered[position].filter(|_| turn == 0) {
                hint = Some(self.type_of(first).clone());
            }
        }
        lowered.into_iter().collect()
    }

    /// How much an expression depends on its neighbours for its type.
    pub(super) fn need_for_hint(&self, expr: &ast::Expr) -> u8 {
        match &expr.kind {
            ExprKind::List(items) => items.iter().map(|item| self.need_for_hint(item).max(1)).min().unwrap_or(3),
            ExprKind::Name(name) if self.names.variants.contains_key(&name.text) => 2,
            _ => 0,
        }
    }

    /// Gives values one type, turning whole numbers into floats if there is a float among them.
    pub(super) fn unify(&mut self, values: &mut [ExprId], what: &str) -> Option<Type> {
        let has_float = values.iter().any(|&value| *self.type_of(value) == Type::Float);
        for value in values.iter_mut() {
            if has_float && matches!(self.type_of(*value), Type::Whole(..)) {
                *value = self.as_float(*value)?;
            }
        }
        let (&first, rest) = values.split_first()?;
        rest.iter().try_fold(self.type_of(first).clone(), |ty, &next| {
            hull(&ty, self.type_of(next)).or_else(|| self.clash(first, next, format!("{what} must be of one type")))
        })
    }

    /// Reports two values that do not go together.
    pub(super) fn clash<T>(&mut self, left: ExprId, right: ExprId, message: String) -> Option<T> {
        let (one, other) = (self.type_of(left), self.type_of(right));
        let help = [(one, other), (other, one)].into_iter().find_map(|types| match types {
            (Type::Duration, Type::Whole(..) | Type::Float) => Some("give the number a unit, as in `5s`"),
            (Type::Text, Type::Enum(_)) => Some("write an enum's value without quotes"),
            (Type::List(_), Type::List(_)) | (Type::Text, Type::Text | Type::List(_)) | (Type::Enum(_), Type::Text) => {
                None
            }
            (Type::List(_), _) => Some("to add one item to a list, write `xs + [x]`; to look for one, `x in xs`"),
            (Type::Text, _) => Some("to put a value into a text, write `\"{..}\"`"),
            _ => None,
        });
        let help = help.unwrap_or("change one of them");
        let (one, other, place) = (self.describe(one), self.describe(other), self.places.exprs[left]);
        self.report(crate::Code::TypeMismatch, self.places.exprs[right], message, help)
            .label(other)
            .related(place, one);
        None
    }
}
