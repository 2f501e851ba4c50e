//! Compiled expressions and statements, written as source again.

use crate::table::{Comparison, Expr, Field, Logic, Parts, Signature, Statement, TextOp};
use crate::{Binary, BlockId, ExprId, Type, Unary, Value};
use alloc::format;
use alloc::string::{String, ToString};
use alloc::vec::Vec;
use core::fmt::{self, Display, Write};

/// How tightly an expression binds, loosest first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Precedence {
    Implies,
    Or,
    And,
    Not,
    Comparison,
    Sum,
    Product,
    Negation,
    Atom,
}

/// An expression, with only the brackets that it needs.
pub fn expr_text(parts: &Parts, id: ExprId) -> String {
    Printed { parts, id }.to_string()
}

/// The same up to so many bytes, with `…` after them if there are more. The rest costs no time.
pub(crate) fn clipped_expr_text(parts: &Parts, id: ExprId, bytes: usize) -> String {
    struct Bounded(String, usize);
    impl Write for Bounded {
        fn write_str(&mut self, text: &str) -> fmt::Result {
            let fits = text.floor_char_boundary(self.1 - self.0.len());
            self.0.push_str(&text[..fits]);
            if fits < text.len() { Err(fmt::Error) } else { Ok(()) }
        }
    }
    let mut text = Bounded(String::new(), bytes);
    if write!(text, "{}", Printed { parts, id }).is_err() {
        text.0.push('…');
    }
    text.0
}

#[derive(Clone, Copy)]
struct Printed<'a> {
    parts: &'a Parts,
    id: ExprId,
}

impl<'a> Printed<'a> {
    /// Another expression, without the conversions and checks that the source does not spell.
    fn of(self, id: ExprId) -> Self {
        let typed = &self.parts.exprs[id];
        match typed.expr {
            Expr::Unary(Unary::Round, inner) if typed.ty == Type::Duration => self.of(inner),
            Expr::Unary(Unary::ToFloat, inner)
            | Expr::Checked(inner, _)
            | Expr::ForEach(_, inner)
            | Expr::ForEachOp(_, inner)
            | Expr::ForSomeOp(_, inner)
            | Expr::ForSome(_, inner) => self.of(inner),
            _ => Self { id, ..self },
        }
    }

    fn infix(self) -> Option<(ExprId, (&'static str, Precedence), ExprId)> {
        Some(match self.parts.exprs[self.id].expr {
            Expr::Logic(logic, left, right) => (left, logic_operator(logic), right),
            Expr::Compare(comparison, left, right) => {
                (left, (comparison_sign(comparison), Precedence::Comparison), right)
            }
            Expr::Binary(op, left, right) if op != Binary::Index => (left, arithmetic_operator(op), right),
            _ => return None,
        })
    }

    fn precedence(self) -> Precedence {
        match self.parts.exprs[self.id].expr {
            Expr::Not(_) => Precedence::Not,
            Expr::Negate(_) => Precedence::Negation,
            _ => self.infix().map_or(Precedence::Atom, |(_, (_, precedence), _)| precedence),
        }
    }

    /// An operand, in brackets unless it binds more tightly than this, or as tightly where that is allowed.
    fn operand(self, id: ExprId, around: Precedence, may_be_equal: bool) -> impl Display + 'a {
        let operand = self.of(id);
        let is_bare = operand.precedence() > around || may_be_equal && operand.precedence() == around;
        fmt::from_fn(move |f| if is_bare { write!(f, "{operand}") } else { write!(f, "({operand})") })
    }

    fn list(self, ids: &'a [ExprId]) -> impl Display + 'a {
        fmt::from_fn(move |f| {
            let comma = |position| if position == 0 { "" } else { ", " };
            ids.iter().enumerate().try_for_each(|(position, &id)| write!(f, "{}{}", comma(position), self.of(id)))
        })
    }

    /// The name of the field at a position, if this is a record.
    fn field(self, position: i64) -> Option<&'a str> {
        let Type::Record(id) = self.parts.exprs[self.id].ty else { return None };
        Some(&self.parts.records[id].fields.get(usize::try_from(position).ok()?)?.name)
    }

    fn optional(self, id: Option<ExprId>) -> impl Display + 'a {
        fmt::from_fn(move |f| id.map_or(Ok(()), |id| self.of(id).fmt(f)))
    }
}

impl Display for Printed<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (this, parts) = (self.of(self.id), self.parts);
        if let Some((left, (sign, precedence), right)) = this.infix() {
            let leans_left = !matches!(precedence, Precedence::Implies | Precedence::Comparison);
            let right = this.operand(right, precedence, precedence == Precedence::Implies);
            return write!(f, "{} {sign} {right}", this.operand(left, precedence, leans_left));
        }
        let (typed, atom) = (&parts.exprs[this.id], |id| this.operand(id, Precedence::Atom, true));
        match typed.expr {
            Expr::Binary(_, list, index) => write!(f, "{}[{}]", atom(list), this.of(index)),
            Expr::Not(inner) => write!(f, "not {}", this.operand(inner, Precedence::Not, true)),
            Expr::Negate(inner) => write!(f, "-{}", atom(inner)),
            Expr::Unary(Unary::Round, inner) => write!(f, "round({})", this.of(inner)),
            Expr::Unary(_, inner) => write!(f, "len({})", this.of(inner)),
            Expr::Const(Value::Text(ref text)) => write!(f, "\"{}\"", escaped(text)),
            Expr::Const(ref value) => parts.show(value, &typed.ty).fmt(f),
            Expr::Var(var) => f.write_str(&parts.vars[var].name),
            Expr::Named(named, _) => f.write_str(&parts.named[named].name),
            Expr::Local(local) | Expr::Item(local) => f.write_str(&parts.locals[local]),
            Expr::Field(event, field) => {
                let signature = &parts.events[event].signature;
                write!(f, "{}.{}", signature.name, signature.fields[field as usize].name)
            }
            Expr::Now => f.write_str("now"),
            Expr::Confidence => f.write_str("confidence"),
            Expr::Entropy => f.write_str("entropy"),
            Expr::In(state) => write!(f, "in {}", parts.states[state].name),
            Expr::Was(state) => write!(f, "was {}", parts.states[state].name),
            Expr::Active(state) => write!(f, "active({})", parts.states[state].name),
            Expr::Got(event) => write!(f, "got {}", parts.events[event].signature.name),
            Expr::Did(op) => write!(f, "did {}", parts.ops[op].name),
            Expr::OpField(op, field) => {
                write!(f, "{}.{}", parts.ops[op].name, parts.ops[op].fields[field as usize].name)
            }
            Expr::Matches(text, pattern) => {
                write!(f, "matches({}, \"{}\")", this.of(text), parts.patterns[pattern].source())
            }
            Expr::If(condition, then, otherwise) => {
                write!(f, "if {} {{ {} }} else ", this.of(condition), this.of(then))?;
                match parts.exprs[otherwise].expr {
                    Expr::If(..) => this.of(otherwise).fmt(f),
                    _ => write!(f, "{{ {} }}", this.of(otherwise)),
                }
            }
            Expr::Record(ref fields) => match typed.ty {
                Type::Record(id) => f.write_str(&call_text(parts, &parts.records[id], fields)),
                _ => Ok(()),
            },
            Expr::Member(record, field) => {
                write!(f, "{}.{}", atom(record), this.of(record).field(field.into()).unwrap_or("?"))
            }
            // Only an assignment has one, so it is named by the place that it sets.
            Expr::With(whole, index, _) => match parts.exprs[index].expr {
                Expr::Const(Value::Whole(position)) if let Some(field) = this.of(whole).field(position) => {
                    write!(f, "{}.{field}", atom(whole))
                }
                _ => write!(f, "{}[{}]", atom(whole), this.of(index)),
            },
            Expr::Fold(aggregate, item, list, body) => {
                let word = ["any", "all", "count", "sum"][aggregate as usize];
                write!(f, "{word}({} in {}: {})", parts.locals[item], this.of(list), this.of(body))
            }
            Expr::Text(op, ref operands) => {
                let (first, rest) = operands.split_at(operands.len().min(1));
                write!(f, "{}({}", text_function(op), this.list(first))?;
                op.pattern().iter().try_for_each(|&pattern| write!(f, ", \"{}\"", parts.patterns[pattern].source()))?;
                write!(f, "{}{})", if rest.is_empty() { "" } else { ", " }, this.list(rest))
            }
            Expr::Sqrt(inner) => write!(f, "sqrt({})", this.of(inner)),
            Expr::Floor(inner) => write!(f, "floor({})", this.of(inner)),
            Expr::Ceil(inner) => write!(f, "ceil({})", this.of(inner)),
            Expr::Abs(inner) => write!(f, "abs({})", this.of(inner)),
            Expr::Min(ref all) => write!(f, "min({})", this.list(all)),
            Expr::Max(ref all) => write!(f, "max({})", this.list(all)),
            Expr::Slice(whole, from, to) => {
                write!(f, "{}[{}..{}]", atom(whole), this.optional(from), this.optional(to))
            }
            Expr::List(ref items) => write!(f, "[{}]", this.list(items)),
            Expr::Format(ref pieces) => {
                f.write_char('"')?;
                pieces.iter().try_for_each(|&piece| match &parts.exprs[piece].expr {
                    Expr::Const(Value::Text(plain)) => escaped(plain).fmt(f),
                    _ => write!(f, "{{{}}}", this.of(piece)),
                })?;
                f.write_char('"')
            }
            // These were written as operators, or are not written at all.
            Expr::Logic(..)
            | Expr::Compare(..)
            | Expr::Checked(..)
            | Expr::ForEach(..)
            | Expr::ForSome(..)
            | Expr::ForEachOp(..)
            | Expr::ForSomeOp(..) => Ok(()),
        }
    }
}

fn text_function(op: TextOp) -> &'static str {
    match op {
        TextOp::Find(_) => "find",
        TextOp::Replace(..) => "replace",
        TextOp::Split => "split",
        TextOp::Join => "join",
        TextOp::Trim => "trim",
        TextOp::Lower => "lower",
        TextOp::ToInt => "to_int",
        TextOp::ToFloat => "to_float",
    }
}

fn logic_operator(logic: Logic) -> (&'static str, Precedence) {
    match logic {
        Logic::And => ("and", Precedence::And),
        Logic::Or => ("or", Precedence::Or),
        Logic::Implies => ("implies", Precedence::Implies),
    }
}

fn comparison_sign(comparison: Comparison) -> &'static str {
    match comparison {
        Comparison::Equal => "==",
        Comparison::Unequal => "!=",
        Comparison::Less => "<",
        Comparison::AtMost => "<=",
        Comparison::Greater => ">",
        Comparison::AtLeast => ">=",
        Comparison::Within => "in",
    }
}

fn arithmetic_operator(op: Binary) -> (&'static str, Precedence) {
    match op {
        Binary::Subtract => ("-", Precedence::Sum),
        Binary::Multiply => ("*", Precedence::Product),
        Binary::Divide => ("/", Precedence::Product),
        Binary::Remainder => ("%", Precedence::Product),
        _ => ("+", Precedence::Sum),
    }
}

/// A value as it is written in a source file.
pub fn literal_text(parts: &Parts, value: &Value, ty: &Type) -> String {
    value.as_text().map_or_else(|| parts.show(value, ty).to_string(), quoted)
}

pub(super) fn quoted(text: &str) -> String {
    format!("\"{}\"", escaped(text))
}

/// Escapes only what must be, so that the text does not depend on the Unicode version.
fn escaped(text: &str) -> impl Display + '_ {
    fmt::from_fn(move |f| {
        text.chars().try_for_each(|character| match character {
            '{' | '}' => write!(f, "{character}{character}"),
            _ if character.is_control() || matches!(character, '"' | '\\') => character.escape_default().fmt(f),
            _ => f.write_char(character),
        })
    })
}

pub(super) fn call_text(parts: &Parts, signature: &Signature, args: &[ExprId]) -> String {
    let fields = signature.fields.iter().zip(args);
    with_args(signature, fields.map(|(field, &arg)| (field, expr_text(parts, arg))))
}

/// `name(field: arg, ..)`, or the name alone if there are no arguments.
pub(super) fn with_args<'a>(signature: &Signature, args: impl Iterator<Item = (&'a Field, String)>) -> String {
    let args: Vec<String> = args.map(|(field, arg)| format!("{}: {arg}", field.name)).collect();
    if args.is_empty() { signature.name.clone() } else { format!("{}({})", signature.name, args.join(", ")) }
}

/// A block as one line a statement, with nesting shown by indentation.
pub(super) fn block_lines(parts: &Parts, block: BlockId, depth: usize, lines: &mut Vec<String>) {
    let indent = "  ".repeat(depth);
    for statement in &parts.blocks[block] {
        let line = match statement {
            Statement::Assign(var, value) => {
                let (mut place, mut value) = (parts.vars[*var].name.clone(), *value);
                while let Expr::With(.., item) = parts.exprs[value].expr {
                    (place, value) = (expr_text(parts, value), item);
                }
                format!("{place} = {}", expr_text(parts, value))
            }
            Statement::Let(local, value) => format!("let {} = {}", parts.locals[*local], expr_text(parts, *value)),
            Statement::Raise(event, args) => {
                format!("raise {}", call_text(parts, &parts.events[*event].signature, args))
            }
            Statement::Do(op, args) => format!("do {}", call_text(parts, &parts.ops[*op], args)),
            Statement::If(branches, otherwise) => {
                let heads = branches.iter().enumerate().map(|(position, &(condition, block))| {
                    (format!("{}if {}", if position == 0 { "" } else { "else " }, expr_text(parts, condition)), block)
                });
                for (head, block) in heads.chain(otherwise.map(|block| ("else".into(), block))) {
                    lines.push(format!("{indent}{head}"));
                    block_lines(parts, block, depth + 1, lines);
                }
                continue;
            }
        };
        lines.push(format!("{indent}{line}"));
    }
}
