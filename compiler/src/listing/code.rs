//! Compiled expressions and statements, written as source again.

use afsmc_grammar::ast::Operator;
use afsmc_runtime::table::{Comparison, Expr, Field, Logic, Parts, Signature, Statement};
use afsmc_runtime::{Binary, BlockId, ExprId, Type, Unary, Value};

/// How tightly something binds that needs no brackets anywhere.
const ATOM: u8 = u8::MAX;

/// An expression, with only the brackets that it needs.
pub(crate) fn expr_text(parts: &Parts, id: ExprId) -> String {
    bound_text(parts, id).0
}

/// An expression's text, and how tightly it binds.
fn bound_text(parts: &Parts, id: ExprId) -> (String, u8) {
    let text = |id| expr_text(parts, id);
    let list = |ids: &[ExprId]| ids.iter().map(|&id| text(id)).collect::<Vec<_>>().join(", ");
    let operand = |id, loosest| match bound_text(parts, id) {
        (text, binding) if binding < loosest => format!("({text})"),
        (text, _) => text,
    };
    let infix = |operator: Operator, left, right| {
        let (binding, leans_right) = (operator.binding(), operator == Operator::Implies);
        let left = operand(left, binding + u8::from(leans_right || operator.compares()));
        (format!("{left} {} {}", operator.spelling(), operand(right, binding + u8::from(!leans_right))), binding)
    };
    let typed = &parts.exprs[id];
    let atom = match typed.expr {
        Expr::Logic(logic, left, right) => return infix(logic_operator(logic), left, right),
        Expr::Compare(comparison, left, right) => return infix(comparison_operator(comparison), left, right),
        Expr::Binary(Binary::Index, list, index) => format!("{}[{}]", operand(list, ATOM), text(index)),
        Expr::Binary(op, left, right) => return infix(arithmetic_operator(op), left, right),
        Expr::Not(inner) => return (format!("not {}", operand(inner, Operator::NOT_BINDING)), Operator::NOT_BINDING),
        Expr::Negate(inner) => return (format!("-{}", operand(inner, ATOM)), Operator::NEGATE_BINDING),
        Expr::Unary(Unary::Round, inner) if typed.ty != Type::Duration => format!("round({})", text(inner)),
        Expr::Unary(Unary::Length, inner) => format!("len({})", text(inner)),
        Expr::Unary(_, inner) | Expr::Checked(inner, _) | Expr::ForEach(_, inner) | Expr::ForSome(_, inner) => {
            return bound_text(parts, inner);
        }
        Expr::Const(ref value) => literal_text(parts, value, &typed.ty),
        Expr::Var(var) => parts.vars[var].name.clone(),
        Expr::Named(named, _) => parts.named[named].name.clone(),
        Expr::Local(local) => parts.locals[local].clone(),
        Expr::Field(event, field) => {
            let signature = &parts.events[event].signature;
            format!("{}.{}", signature.name, signature.fields[field as usize].name)
        }
        Expr::Now => "now".into(),
        Expr::Confidence => "confidence".into(),
        Expr::Entropy => "entropy".into(),
        Expr::In(state) => format!("in {}", parts.states[state].name),
        Expr::Was(state) => format!("was {}", parts.states[state].name),
        Expr::Active(state) => format!("active({})", parts.states[state].name),
        Expr::Got(event) => format!("got {}", parts.events[event].signature.name),
        Expr::Matches(inner, pattern) => format!("matches({}, \"{}\")", text(inner), parts.patterns[pattern].source()),
        Expr::If(condition, then, otherwise) => {
            let is_chained = matches!(parts.exprs[otherwise].expr, Expr::If(..));
            let rest = if is_chained { text(otherwise) } else { format!("{{ {} }}", text(otherwise)) };
            format!("if {} {{ {} }} else {rest}", text(condition), text(then))
        }
        Expr::Abs(inner) => format!("abs({})", text(inner)),
        Expr::Min(ref all) => format!("min({})", list(all)),
        Expr::Max(ref all) => format!("max({})", list(all)),
        Expr::Slice(whole, from, to) => format!(
            "{}[{}..{}]",
            operand(whole, ATOM),
            from.map(text).unwrap_or_default(),
            to.map(text).unwrap_or_default()
        ),
        Expr::List(ref items) => format!("[{}]", list(items)),
        Expr::Format(ref pieces) => {
            let pieces = pieces.iter().map(|&piece| match &parts.exprs[piece].expr {
                Expr::Const(Value::Text(plain)) => escaped(plain),
                _ => format!("{{{}}}", text(piece)),
            });
            format!("\"{}\"", pieces.collect::<String>())
        }
    };
    (atom, ATOM)
}

fn logic_operator(logic: Logic) -> Operator {
    match logic {
        Logic::And => Operator::And,
        Logic::Or => Operator::Or,
        Logic::Implies => Operator::Implies,
    }
}

fn comparison_operator(comparison: Comparison) -> Operator {
    match comparison {
        Comparison::Equal => Operator::Equal,
        Comparison::Unequal => Operator::Unequal,
        Comparison::Less => Operator::Less,
        Comparison::AtMost => Operator::AtMost,
        Comparison::Greater => Operator::Greater,
        Comparison::AtLeast => Operator::AtLeast,
        Comparison::Within => Operator::Within,
    }
}

fn arithmetic_operator(op: Binary) -> Operator {
    match op {
        Binary::Subtract => Operator::Subtract,
        Binary::Multiply => Operator::Multiply,
        Binary::Divide => Operator::Divide,
        Binary::Remainder => Operator::Remainder,
        _ => Operator::Add,
    }
}

pub(crate) fn literal_text(parts: &Parts, value: &Value, ty: &Type) -> String {
    value.as_text().map_or_else(|| parts.show(value, ty).to_string(), quoted)
}

pub(super) fn quoted(text: &str) -> String {
    format!("\"{}\"", escaped(text))
}

/// Escapes only what must be, so that the text does not depend on the Unicode version.
fn escaped(text: &str) -> String {
    let escape = |character: char| match character {
        '{' | '}' => format!("{character}{character}"),
        _ if character.is_control() || matches!(character, '"' | '\\') => character.escape_default().collect(),
        _ => character.into(),
    };
    text.chars().map(escape).collect()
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
            Statement::Assign(var, value) => format!("{} = {}", parts.vars[*var].name, expr_text(parts, *value)),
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
