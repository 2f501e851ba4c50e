//! The built-in functions.

use super::Checker;
use crate::diagnostic::{Code, Report, quoted_list};
use crate::typed::{Expr, Operation, StateQuery};
use afsmc_grammar::ast::{self, Call, ExprKind};
use afsmc_runtime::{Type, Unary};

/// Each function, with how it is called.
pub(super) const BUILTINS: &[(&str, &str)] = &[
    ("min", "min(A, B, ..)"),
    ("max", "max(A, B, ..)"),
    ("abs", "abs(NUMBER)"),
    ("round", "round(FLOAT)"),
    ("len", "len(LIST)"),
    ("active", "active(STATE)"),
    ("matches", "matches(TEXT, \"regex\")"),
];

impl Checker<'_, '_> {
    pub(super) fn builtin(&mut self, call: &Call, hint: Option<&Type>) -> Option<Expr> {
        let name = call.name.text.as_str();
        let Some((_, form)) = BUILTINS.iter().find(|(function, _)| *function == name) else {
            let all = BUILTINS.iter().map(|&(function, _)| function);
            let near = afsmc_grammar::closest(name, all.clone()).or((name == "length").then_some("len"));
            let help = near
                .map_or(format!("the functions are {}", quoted_list(all)), |near| format!("did you mean `{near}`?"));
            return self.diagnostics.fail(
                Code::UnknownName,
                call.name.span,
                format!("there is no function `{name}`"),
                help,
            );
        };
        if call.args.iter().any(|(label, _)| label.is_some()) {
            return self.mismatch(
                call.span,
                format!("the arguments of `{name}` have no names"),
                format!("the form is `{form}`"),
            );
        }
        let args: Vec<&ast::Expr> = call.args.iter().map(|(_, arg)| arg).collect();
        let (operation, operands, ty) = match (name, &args[..]) {
            ("min" | "max", [_, _, ..]) => {
                let values = self.alike(&args, hint)?;
                let (values, ty) = self.unify(values, &format_args!("the arguments of `{name}`"))?;
                self.require_order(&ty, call.span)?;
                (if name == "min" { Operation::Min } else { Operation::Max }, values, ty)
            }
            ("abs", [number]) => self.signed(Operation::Abs, number, "`abs`")?,
            ("round", [number]) => (
                Operation::Unary(Unary::Round),
                vec![self.expect(number, &Type::Float, &"the argument of `round`")?],
                Type::INT,
            ),
            ("len", [whole]) => {
                let whole = self.expr(whole, Some(&Type::List(Box::new(Type::INT))))?;
                self.sequence_type(&whole, "`len`")?;
                (Operation::Unary(Unary::Length), vec![whole], Type::INT)
            }
            ("active", [ast::Expr { kind: ExprKind::Name(state), .. }]) => {
                return self.state_query(StateQuery::Active, state, call.span);
            }
            ("matches", [text, pattern]) => {
                let text = self.expect(text, &Type::Text, &"what `matches` searches");
                let pattern = self.constant(pattern, &Type::Text, &"a pattern");
                (Operation::Matches, vec![text?, pattern?], Type::Bool)
            }
            _ => {
                self.look_for_cursor(call);
                return self.mismatch(
                    call.span,
                    format!("`{name}` cannot take these arguments"),
                    format!("the form is `{form}`"),
                );
            }
        };
        Some(Expr::apply(operation, operands, ty, call.span))
    }
}
