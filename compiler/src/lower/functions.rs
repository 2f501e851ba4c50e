//! The built-in functions.

use super::Lowering;
use crate::Code;
use afsmc_grammar::ast::{self, Call, ExprKind};
use afsmc_runtime::table::{Expr, Pattern};
use afsmc_runtime::{ExprId, Type, Unary};

/// Each function, with how it is called.
pub(super) const FUNCTIONS: [(&str, &str); 7] = [
    ("min", "min(A, B, ..)"),
    ("max", "max(A, B, ..)"),
    ("abs", "abs(NUMBER)"),
    ("round", "round(FLOAT)"),
    ("len", "len(LIST)"),
    ("active", "active(STATE)"),
    ("matches", "matches(TEXT, \"regex\")"),
];

impl Lowering<'_> {
    pub(super) fn function(&mut self, call: &Call, hint: Option<&Type>) -> Option<(Expr, Type)> {
        let name = call.name.text.as_str();
        let Some((_, form)) = FUNCTIONS.iter().find(|(function, _)| *function == name) else {
            let near = afsmc_grammar::closest(name, FUNCTIONS.map(|(function, _)| function))
                .or((name == "length").then_some("len"));
            let all = crate::diagnostic::quoted_list(FUNCTIONS.map(|(function, _)| function));
            let help = near.map_or(format!("the functions are {all}"), |near| format!("did you mean `{near}`?"));
            self.report(Code::UnknownName, call.name.span, format!("there is no function `{name}`"), help);
            return None;
        };
        let args: Vec<&ast::Expr> = call.args.iter().map(|(_, arg)| arg).collect();
        let by_position = call.args.iter().all(|(name, _)| name.is_none());
        Some(match (name, &args[..]) {
            _ if !by_position => {
                return self.mismatch(
                    call.span,
                    format!("the arguments of `{name}` have no names"),
                    format!("the form is `{form}`"),
                );
            }
            ("min" | "max", [_, _, ..]) => self.extreme(call, &args, hint)?,
            ("abs", [number]) => {
                let number = self.signed(number, "`abs`")?;
                let ty = match *self.type_of(number) {
                    Type::Whole(min, max) => Type::Whole(0, min.saturating_abs().max(max.saturating_abs())),
                    ref other => other.clone(),
                };
                (Expr::Abs(number), ty)
            }
            ("round", [number]) => {
                (Expr::Unary(Unary::Round, self.stored(number, &Type::Float, "the argument of `round`")?), Type::INT)
            }
            ("len", [whole]) => {
                let whole = self.expr(whole, Some(&Type::List(Box::new(Type::INT))))?;
                self.sequence_type(whole, "`len`")?;
                (Expr::Unary(Unary::Length, whole), Type::Whole(0, i64::MAX))
            }
            ("active", [ast::Expr { kind: ExprKind::Name(state), .. }]) => {
                (Expr::Active(self.state_or_machine(state)?), Type::Text)
            }
            ("matches", [text, pattern]) => {
                let (text, pattern) =
                    (self.stored(text, &Type::Text, "what `matches` searches"), self.pattern(pattern));
                (Expr::Matches(text?, pattern?), Type::Bool)
            }
            _ => {
                self.mention_operands(call);
                return self.mismatch(
                    call.span,
                    format!("`{name}` cannot take these arguments"),
                    format!("the form is `{form}`"),
                );
            }
        })
    }

    fn extreme(&mut self, call: &Call, args: &[&ast::Expr], hint: Option<&Type>) -> Option<(Expr, Type)> {
        let mut values = self.alike(args, hint)?;
        let ty = self.unify(&mut values, &format!("the arguments of `{}`", call.name.text))?;
        self.require_order(&ty, call.span)?;
        type Pick = fn(i64, i64) -> i64;
        let (pick, build): (Pick, fn(Vec<ExprId>) -> Expr) =
            if call.name.text == "min" { (i64::min, Expr::Min) } else { (i64::max, Expr::Max) };
        let ranges = values.iter().filter_map(|&value| {
            if let Type::Whole(min, max) = *self.type_of(value) { Some((min, max)) } else { None }
        });
        let range = ranges.reduce(|(a, b), (c, d)| (pick(a, c), pick(b, d)));
        Some((build(values), range.map_or(ty, |(min, max)| Type::Whole(min, max))))
    }

    fn pattern(&mut self, written: &ast::Expr) -> Option<afsmc_runtime::PatternId> {
        let source = self.constant(written, &Type::Text, "a pattern", Code::TypeMismatch)?.as_text()?.to_owned();
        if let Some((id, _)) = self.parts.patterns.entries().find(|(_, pattern)| pattern.source() == source) {
            return Some(id);
        }
        let bytes: usize = self.parts.patterns.iter().map(Pattern::bytes).sum();
        match Pattern::try_from(source) {
            Ok(pattern) if bytes + pattern.bytes() > Pattern::MAX_TOTAL_BYTES => {
                let message =
                    format!("with this, the patterns pass the limit of {} MiB", Pattern::MAX_TOTAL_BYTES >> 20);
                self.report(Code::Limit, written.span, message, "use fewer, or lower the counts in their `{..}`");
                self.constant_bytes = None;
                None
            }
            Ok(pattern) => Some(self.parts.patterns.push(pattern)),
            Err(flaw) => {
                let flaw = flaw.lines().last().unwrap_or_default().trim_start_matches("error: ");
                let help = "patterns are as in Rust's regex crate; put `\\` before a sign that should stand for itself";
                self.report(Code::Syntax, written.span, format!("this is not a regular expression: {flaw}"), help);
                None
            }
        }
    }
}
