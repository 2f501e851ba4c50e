//! The built-in functions.

use super::Checker;
use crate::diagnostic::{Code, Report, quoted_list};
use crate::typed::{Expr, Operation, StateQuery};
use afsmc_grammar::ast::{self, Call, ExprKind};
use afsmc_runtime::table::TextOp;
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
    ("find", "find(TEXT, \"regex\")"),
    ("replace", "replace(TEXT, \"regex\", WITH)"),
    ("split", "split(TEXT, SEPARATOR)"),
    ("join", "join(TEXTS, SEPARATOR)"),
    ("trim", "trim(TEXT)"),
    ("lower", "lower(TEXT)"),
    ("to_int", "to_int(TEXT, OTHERWISE)"),
    ("to_float", "to_float(TEXT, OTHERWISE)"),
    ("sqrt", "sqrt(FLOAT)"),
    ("floor", "floor(FLOAT)"),
    ("ceil", "ceil(FLOAT)"),
    ("any", "any(x in LIST: CONDITION)"),
    ("all", "all(x in LIST: CONDITION)"),
    ("count", "count(x in LIST: CONDITION)"),
    ("sum", "sum(x in LIST: NUMBER)"),
];

/// For a function that takes only certain types: its operation, those types, and the type of its result.
fn plain_function(name: &str) -> Option<(Operation, Vec<Type>, Type)> {
    let (texts, text) = (|| Type::List(Box::new(Type::Text)), Operation::Text);
    Some(match name {
        "round" => (Operation::Unary(Unary::Round), vec![Type::Float], Type::INT),
        "floor" => (Operation::Floor, vec![Type::Float], Type::INT),
        "ceil" => (Operation::Ceil, vec![Type::Float], Type::INT),
        "sqrt" => (Operation::Sqrt, vec![Type::Float], Type::Float),
        "split" => (text(TextOp::Split), vec![Type::Text, Type::Text], texts()),
        "join" => (text(TextOp::Join), vec![texts(), Type::Text], Type::Text),
        "trim" => (text(TextOp::Trim), vec![Type::Text], Type::Text),
        "lower" => (text(TextOp::Lower), vec![Type::Text], Type::Text),
        "to_int" => (text(TextOp::ToInt), vec![Type::Text, Type::INT], Type::INT),
        "to_float" => (text(TextOp::ToFloat), vec![Type::Text, Type::Float], Type::Float),
        _ => return None,
    })
}

impl Checker<'_, '_> {
    pub(super) fn builtin(&mut self, call: &Call, hint: Option<&Type>) -> Option<Expr> {
        let name = call.name.text.as_str();
        let Some((_, form)) = BUILTINS.iter().find(|(function, _)| *function == name) else {
            let own = self.values().flat_map(|values| {
                values.sorted().into_iter().filter(|own| values.id(own).is_some_and(|key| self.is_function(key)))
            });
            let all: Vec<&str> =
                own.chain(self.names.records.sorted()).chain(BUILTINS.iter().map(|&(function, _)| function)).collect();
            if self.input.loaded.lacks_a_file || self.input.loaded.doubtful_names.contains(name) {
                return None;
            }
            let near = afsmc_grammar::closest(name, all.iter().copied()).or((name == "length").then_some("len"));
            let help = match near {
                _ if self.names.ops.get(name).is_some() => {
                    format!("`{name}` is an op; a state gets its reply with `call {name}(..) {{ .. }}`")
                }
                Some(near) => format!("did you mean `{near}`?"),
                None => format!(
                    "the functions are {}; declare your own with `let {name}(x: TYPE) = ..`",
                    quoted_list(all.into_iter())
                ),
            };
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
            _ if let Some((operation, types, ty)) =
                plain_function(name).filter(|(_, types, _)| types.len() == args.len()) =>
            {
                let place = format_args!("{} argument of `{name}`", if args.len() == 1 { "the" } else { "this" });
                let operands: Vec<_> = args.iter().zip(&types).map(|(arg, ty)| self.expect(arg, ty, &place)).collect();
                (operation, operands.into_iter().collect::<Option<_>>()?, ty)
            }
            ("len", [whole]) => {
                let whole = self.expr(whole, Some(&Type::List(Box::new(Type::INT))))?;
                self.sequence_type(&whole, "`len`")?;
                (Operation::Unary(Unary::Length), vec![whole], Type::INT)
            }
            (
                "active",
                [state @ ast::Expr { kind: ExprKind::Name(_) | ExprKind::Member(..) | ExprKind::Index(..), .. }],
            ) => {
                return self.state_query(StateQuery::Active, state, call.span);
            }
            ("matches" | "find", [text, pattern]) | ("replace", [text, pattern, _]) => {
                let text = self.expect(text, &Type::Text, &format_args!("what `{name}` searches"));
                let pattern = self.constant(pattern, &Type::Text, &"a pattern");
                let with = args.get(2).map(|with| self.expect(with, &Type::Text, &"the replacement"));
                let operands = [text, pattern].into_iter().chain(with).collect::<Option<_>>()?;
                match name {
                    "matches" => (Operation::Matches, operands, Type::Bool),
                    "find" => (Operation::Find, operands, Type::Text),
                    _ => (Operation::Replace, operands, Type::Text),
                }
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
