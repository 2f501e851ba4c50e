//! Interval analysis: the narrowest range of a result that its operands' ranges allow.

use afsmc_runtime::table::{Aggregate, Expr, Parts};
use afsmc_runtime::{Binary, ExprId, MAX_VALUE_BYTES, Type, Unary, Value};

/// The narrowest type that holds both. They differ at most in their ranges.
pub(super) fn hull(left: &Type, right: &Type) -> Type {
    match (left, right) {
        (&Type::Whole(a, b), &Type::Whole(c, d)) => Type::Whole(a.min(c), b.max(d)),
        (Type::List(left), Type::List(right)) => Type::List(Box::new(hull(left, right))),
        _ => right.clone(),
    }
}

/// The type, with this range for the whole numbers in it.
pub(super) fn with_range(ty: &Type, min: i64, max: i64) -> Type {
    ty.item().map_or(Type::Whole(min, max), |item| Type::List(Box::new(with_range(item, min, max))))
}

/// The type of an operation, which the type checker has found to be `ty` without its range.
pub(super) fn result_type(expr: &Expr, ty: &Type, parts: &Parts) -> Type {
    let type_of = |id: ExprId| &parts.exprs[id].ty;
    let range =
        |id| if let Type::Whole(min, max) = *type_of(id) { Some((i128::from(min), i128::from(max))) } else { None };
    let extreme = |all: &[ExprId], pick: fn(i128, i128) -> i128| {
        all.iter().filter_map(|&id| range(id)).reduce(|(a, b), (c, d)| (pick(a, c), pick(b, d))).map(whole)
    };
    // An empty list has no item to widen the range.
    let either = |all: &[ExprId]| {
        let filled = all.iter().filter(|&&id| !matches!(&parts.exprs[id].expr, Expr::List(items) if items.is_empty()));
        filled.map(|&id| type_of(id).clone()).reduce(|one, other| hull(&one, &other))
    };
    let narrowed = match *expr {
        Expr::Binary(Binary::Index, list, _) => type_of(list).item().cloned(),
        Expr::Binary(Binary::Join, one, other) | Expr::If(_, one, other) => either(&[one, other]),
        Expr::Binary(op, left, right) => range(left).zip(range(right)).map(|(left, right)| range_of(op, left, right)),
        Expr::Negate(operand) => range(operand).map(|range| range_of(Binary::Subtract, (0, 0), range)),
        Expr::Abs(operand) => range(operand).map(|(min, max)| whole((0, min.abs().max(max.abs())))),
        Expr::Unary(Unary::Length, _) | Expr::Fold(Aggregate::Count, ..) => Some(Type::Whole(0, i64::MAX)),
        Expr::Fold(Aggregate::Sum, .., term) => range(term)
            .map(|term| range_of(Binary::Multiply, term, (0, (MAX_VALUE_BYTES / size_of::<Value>()) as i128))),
        Expr::Member(record, field) => {
            type_of(record).record().map(|id| parts.records[id].fields[field as usize].ty.clone())
        }
        Expr::Min(ref all) => extreme(all, i128::min),
        Expr::Max(ref all) => extreme(all, i128::max),
        Expr::Slice(whole, ..) => Some(type_of(whole).clone()),
        Expr::List(ref items) => either(items).map(|item| Type::List(Box::new(item))),
        _ => None,
    };
    narrowed.unwrap_or_else(|| ty.clone())
}

/// What lies beyond 64 bits is an overflow, so it is left out.
fn whole((min, max): (i128, i128)) -> Type {
    let clamp = |bound: i128| bound.clamp(i64::MIN.into(), i64::MAX.into()) as i64;
    Type::Whole(clamp(min), clamp(max))
}

fn range_of(op: Binary, (a, b): (i128, i128), (c, d): (i128, i128)) -> Type {
    let spread =
        |values: &[i128]| (values.iter().copied().min().unwrap_or(0), values.iter().copied().max().unwrap_or(0));
    let (min, max) = match op {
        Binary::Add => (a + c, b + d),
        Binary::Subtract => (a - d, b - c),
        Binary::Multiply => spread(&[a * c, a * d, b * c, b * d]),
        Binary::Divide => {
            let divisors = [c, d, -1, 1].into_iter().filter(|divisor| *divisor != 0 && (c..=d).contains(divisor));
            spread(&divisors.flat_map(|divisor| [a / divisor, b / divisor]).collect::<Vec<_>>())
        }
        _ => {
            let largest = (c.abs().max(d.abs()) - 1).max(0);
            (a.clamp(-largest, 0), b.clamp(0, largest))
        }
    };
    whole((min, max))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_result_lies_in_the_range_worked_out_for_it() {
        let ranges: Vec<(i64, i64)> = (-4..=4).flat_map(|min| (min..=4).map(move |max| (min, max))).collect();
        for op in [Binary::Add, Binary::Subtract, Binary::Multiply, Binary::Divide, Binary::Remainder] {
            for (&(a, b), &(c, d)) in ranges.iter().flat_map(|left| ranges.iter().map(move |right| (left, right))) {
                let range = range_of(op, (a.into(), b.into()), (c.into(), d.into()));
                for (x, y) in (a..=b).flat_map(|x| (c..=d).map(move |y| (x, y))) {
                    let result = op.apply(&Value::Whole(x), &Value::Whole(y));
                    assert!(
                        result.ok().is_none_or(|result| range.admits(&result, &Default::default())),
                        "{x} {op:?} {y} is not in {range:?}"
                    );
                }
            }
        }
    }
}
