//! Finds where an extreme input, or growth that is faster than counting, can overflow: interval analysis without guards.

use super::code::{containing, delay_of, parts_of};
use afsmc_runtime::table::{Aggregate, Expr, Parts, Statement};
use afsmc_runtime::{
    Arena, Binary, EventId, ExprId, Id, LocalId, MAX_VALUE_BYTES, RunState, Type, Unary, Value, VarId,
};
use foldhash::HashMap;

/// What takes more rounds of every assignment than this to overflow is counting. A float that doubles takes 1,024.
const ROUNDS: usize = 1_100;
const WHOLE_LIMIT: f64 = i64::MAX as f64;
/// The numbers that only counting changes, and the time in microseconds, are taken to stay within this.
pub(crate) const COUNTING_LIMIT: i64 = 1 << 56;
/// How old a run is taken to be at most: nine years.
const LONGEST_RUN: f64 = (1u64 << 48) as f64;
/// The longest text in an input line.
const LARGEST_INPUT: f64 = (MAX_VALUE_BYTES / 2 - 64) as f64;

/// How an expression's value can be too large.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Overflow {
    Number,
    /// It is a timer's delay, to which the time is added.
    Delay,
    /// It is a text or a list.
    Size,
}

#[derive(Debug)]
pub(crate) struct Overflows {
    pub(crate) sites: Arena<ExprId, Option<Overflow>>,
    /// The vars whose numbers may be as large as their type allows.
    pub(crate) extreme_vars: Arena<VarId, bool>,
}

/// Bounds on a number or on a list's items, and on a size in bytes.
#[derive(Clone, Copy, Debug, PartialEq)]
struct Bounds {
    min: f64,
    max: f64,
    size: f64,
    /// A bit for each var or field that went into it. Joining different ones only adds up, which is counting.
    sources: u64,
}

struct Analysis<'a> {
    parts: &'a Parts,
    vars: Arena<VarId, Bounds>,
    locals: Arena<LocalId, Bounds>,
    fields: HashMap<&'a str, Bounds>,
    exprs: Arena<ExprId, Bounds>,
    sites: Arena<ExprId, Option<Overflow>>,
}

impl Overflows {
    pub(crate) fn of(parts: &Parts, resumed: Option<&RunState>) -> Self {
        let mut analysis = Analysis::new(parts, resumed);
        let is_open = |statement: &&Statement| match statement {
            Statement::Assign(var, _) => !is_narrow(&parts.vars[*var].ty, parts),
            Statement::Let(..) | Statement::Raise(..) => true,
            _ => false,
        };
        let flows: Vec<&Statement> = parts.blocks.iter().flatten().filter(is_open).collect();
        let mut flowing = parts_of(parts, flows.iter().flat_map(|flow| super::code::operands(flow)));
        flowing.sort_unstable();
        for _ in 0..ROUNDS {
            flowing.iter().for_each(|&id| analysis.update(id));
            if !flows.iter().fold(false, |has_grown, flow| analysis.flow(flow) | has_grown) {
                break;
            }
        }
        parts.exprs.ids().for_each(|id| analysis.update(id));
        for delay in parts.handlers.iter().filter_map(delay_of) {
            if analysis.exprs[delay].max > WHOLE_LIMIT / 2.0 {
                analysis.sites[delay] = Some(Overflow::Delay);
            }
        }
        // A function's own body is never worked out, only its copies.
        let parameters: Vec<LocalId> =
            parts.functions.iter().flat_map(|function| function.parameters.clone()).collect();
        let is_template = containing(parts, |_, expr| matches!(expr, Expr::Local(local) if parameters.contains(local)));
        parts.exprs.ids().filter(|&id| is_template[id]).for_each(|id| analysis.sites[id] = None);
        let extreme_vars = analysis.vars.map(|var| var.max.max(-var.min) >= (COUNTING_LIMIT >> 6) as f64);
        Self { sites: analysis.sites, extreme_vars }
    }
}

/// Whether a type bounds its values more tightly than 64 bits do.
fn is_narrow(ty: &Type, parts: &Parts) -> bool {
    ty.bounds(parts).is_some_and(|(min, max)| min > i64::MIN && max < i64::MAX)
}

impl Bounds {
    const NONE: Self = Self::between(f64::INFINITY, f64::NEG_INFINITY);

    const fn between(min: f64, max: f64) -> Self {
        Self { min, max, size: 0.0, sources: 0 }
    }

    fn of_value(value: &Value) -> Self {
        let bounds = match *value {
            Value::Whole(number) => Self::between(number as f64, number as f64),
            Value::Float(number) => Self::between(number, number),
            Value::List(ref list) => list.iter().map(Self::of_value).fold(Self::NONE, Self::hull),
            _ => Self::NONE,
        };
        Self { size: value.size() as f64, ..bounds }
    }

    fn of_type(ty: &Type, parts: &Parts) -> Self {
        match ty {
            Type::Float => Self::between(f64::MIN, f64::MAX),
            Type::List(item) => Self { size: LARGEST_INPUT, ..Self::of_type(item, parts) },
            &Type::Record(id) => parts.records[id]
                .fields
                .iter()
                .map(|field| Self::of_type(&field.ty, parts))
                .fold(Self::NONE, Self::hull),
            _ => ty
                .bounds(parts)
                .map_or(Self { size: LARGEST_INPUT, ..Self::NONE }, |(min, max)| Self::between(min as f64, max as f64)),
        }
    }

    fn hull(self, other: Self) -> Self {
        let (size, sources) = (self.size.max(other.size), self.sources | other.sources);
        Self { min: self.min.min(other.min), max: self.max.max(other.max), size, sources }
    }

    fn joined(self, other: Self) -> Self {
        let hull = self.hull(other);
        if self.sources & other.sources == 0 { hull } else { Self { size: self.size + other.size, ..hull } }
    }

    fn magnitude(self) -> f64 {
        self.max.max(-self.min)
    }

    fn grow(&mut self, by: Self) -> bool {
        let before = std::mem::replace(self, self.hull(by));
        (before.min, before.max, before.size) != (self.min, self.max, self.size)
    }
}

impl<'a> Analysis<'a> {
    fn new(parts: &'a Parts, resumed: Option<&RunState>) -> Self {
        let mut fields: HashMap<&str, Bounds> = HashMap::default();
        for (_, event) in parts.events.entries().filter(|&(id, event)| !event.internal || id == EventId::ERROR) {
            for field in &event.signature.fields {
                fields.entry(&field.name).or_insert(Bounds::NONE).grow(Bounds::of_type(&field.ty, parts));
            }
        }
        let vars = parts.vars.entries().map(|(id, var)| {
            let first = resumed.and_then(|run| run.vars.get(id.index())).unwrap_or(&var.initial);
            if is_narrow(&var.ty, parts) { Bounds::of_type(&var.ty, parts) } else { Bounds::of_value(first) }
        });
        // A local that no statement sets holds a model's answer.
        let mut locals = parts.locals.map(|_| None);
        for statement in parts.blocks.iter().flatten() {
            if let Statement::Let(local, _) = *statement {
                locals[local] = Some(Bounds::NONE);
            }
        }
        for typed in parts.exprs.iter() {
            if let Expr::Local(local) = typed.expr {
                locals[local].get_or_insert(Bounds::of_type(&typed.ty, parts));
            }
        }
        let (exprs, sites) = (parts.exprs.map(|_| Bounds::NONE), parts.exprs.map(|_| None));
        Self {
            parts,
            vars: vars.collect(),
            locals: locals.map(|local| local.unwrap_or(Bounds::NONE)),
            fields,
            exprs,
            sites,
        }
    }

    /// Says whether the place that a statement sets has grown.
    fn flow(&mut self, statement: &Statement) -> bool {
        match statement {
            Statement::Assign(var, value) => self.vars[*var].grow(self.exprs[*value]),
            Statement::Let(local, value) => self.locals[*local].grow(self.exprs[*value]),
            Statement::Raise(event, args) => {
                self.parts.events[*event].signature.fields.iter().zip(args).fold(false, |has_grown, (field, &arg)| {
                    self.fields.entry(&field.name).or_insert(Bounds::NONE).grow(self.exprs[arg]) | has_grown
                })
            }
            _ => false,
        }
    }

    fn update(&mut self, id: ExprId) {
        let (typed, exprs) = (&self.parts.exprs[id], &self.exprs);
        let all = || typed.expr.operands().map(|operand| exprs[operand]);
        let source = |position: usize| 1 << (position % 64);
        let (bounds, can_overflow) = match typed.expr {
            Expr::Const(ref value) => (Bounds::of_value(value), false),
            Expr::Var(var) => (Bounds { sources: source(var.index()), ..self.vars[var] }, false),
            Expr::Local(local) => (self.locals[local], false),
            Expr::Field(event, field) => {
                let name = self.parts.events[event].signature.fields[field as usize].name.as_str();
                let bounds = self.fields.get(name).copied().unwrap_or(Bounds::NONE);
                (Bounds { sources: 1 << 63 >> (field % 64), ..bounds }, false)
            }
            Expr::Now => (Bounds::between(0.0, LONGEST_RUN), false),
            Expr::Confidence | Expr::Entropy => (Bounds::between(0.0, 6.0), false),
            Expr::Unary(Unary::Length, _) => (Bounds::between(0.0, MAX_VALUE_BYTES as f64), false),
            Expr::Unary(op, operand) => (exprs[operand], op == Unary::Round),
            Expr::Negate(operand) => (Bounds::between(-exprs[operand].max, -exprs[operand].min), true),
            Expr::Abs(operand) => (Bounds::between(0.0, exprs[operand].magnitude()), true),
            Expr::Min(_) => (
                Bounds {
                    max: all().map(|one| one.max).fold(f64::MAX, f64::min),
                    ..all().fold(Bounds::NONE, Bounds::hull)
                },
                false,
            ),
            Expr::Max(_) => (
                Bounds {
                    min: all().map(|one| one.min).fold(f64::MIN, f64::max),
                    ..all().fold(Bounds::NONE, Bounds::hull)
                },
                false,
            ),
            Expr::If(_, then, otherwise) => (exprs[then].hull(exprs[otherwise]), false),
            Expr::Binary(Binary::Join, ..) | Expr::Format(_) | Expr::List(_) | Expr::Record(_) => {
                (all().fold(Bounds::NONE, Bounds::joined), true)
            }
            Expr::Binary(Binary::Index, whole, _) | Expr::Slice(whole, ..) | Expr::Member(whole, _) => {
                (exprs[whole], false)
            }
            Expr::With(whole, _, item) => (exprs[whole].hull(exprs[item]), false),
            Expr::Floor(operand) | Expr::Ceil(operand) => {
                (Bounds::between(exprs[operand].min - 1.0, exprs[operand].max + 1.0), true)
            }
            Expr::Sqrt(operand) => (Bounds::between(0.0, exprs[operand].max.max(0.0).sqrt()), false),
            Expr::Fold(Aggregate::Sum, .., term) => (
                arithmetic(Binary::Multiply, exprs[term], Bounds::between(0.0, MAX_VALUE_BYTES as f64), &typed.ty),
                true,
            ),
            Expr::Fold(Aggregate::Count, ..) => (Bounds::between(0.0, MAX_VALUE_BYTES as f64), false),
            Expr::Binary(op, left, right) => {
                (arithmetic(op, exprs[left], exprs[right], &typed.ty), op != Binary::Remainder)
            }
            Expr::Named(_, inner) | Expr::Checked(inner, _) => (exprs[inner], false),
            _ => (Bounds::of_type(&typed.ty, self.parts), false),
        };
        let (size, limits) = (bounds.size.min(MAX_VALUE_BYTES as f64), Bounds::of_type(&typed.ty, self.parts));
        let site = match typed.ty {
            Type::Text | Type::List(_) | Type::Record(_) => (bounds.size > size).then_some(Overflow::Size),
            Type::Float => (bounds.magnitude() == f64::INFINITY).then_some(Overflow::Number),
            _ => (bounds.magnitude() >= WHOLE_LIMIT && !is_narrow(&typed.ty, self.parts)).then_some(Overflow::Number),
        };
        self.sites[id] = site.filter(|_| can_overflow);
        self.exprs[id] = Bounds { min: bounds.min.max(limits.min), max: bounds.max.min(limits.max), size, ..bounds };
    }
}

fn arithmetic(op: Binary, left: Bounds, right: Bounds, ty: &Type) -> Bounds {
    let largest = match op {
        _ if left.min > left.max || right.min > right.max => return Bounds::NONE,
        Binary::Remainder => left.magnitude().min(right.magnitude()),
        Binary::Divide if right.min <= 0.0 && right.max >= 0.0 && *ty == Type::Float => f64::INFINITY,
        // Only the least number divided by -1 overflows.
        Binary::Divide if right.min >= 0.0 && right.min <= 1.0 && *ty != Type::Float => {
            left.magnitude().min(WHOLE_LIMIT.next_down())
        }
        Binary::Divide if right.min <= 0.0 && right.max >= 0.0 => left.magnitude(),
        _ => {
            let corners =
                [left.min, left.max].map(|left| [right.min, right.max].map(|right| op.on_floats(left, right)));
            return corners
                .into_iter()
                .flatten()
                .map(|corner| Bounds::between(corner, corner))
                .fold(Bounds::NONE, Bounds::hull);
        }
    };
    Bounds::between(-largest, largest)
}
