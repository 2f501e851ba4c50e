//! Builds expressions, and applies the precedence of their operators.

use super::{Builder, Pair, child, children};
use crate::ast::{Call, Expr, ExprKind, Operator, Span};
use crate::parser::Rule;
use crate::{MAX_OPERATORS, SyntaxError};

type Tokens<'a> = std::iter::Peekable<pest::iterators::Pairs<'a, Rule>>;

impl<'a> Builder<'a> {
    /// The first expression among a pair's children.
    pub(super) fn expr_in(&mut self, pair: &Pair<'a>) -> Expr {
        match child(pair, Rule::expr) {
            Some(expr) => self.expr(expr),
            None => Expr { span: self.span(pair), kind: ExprKind::Error },
        }
    }

    pub(super) fn exprs_in(&mut self, pair: &Pair<'a>) -> Vec<Expr> {
        children(pair, Rule::expr).map(|expr| self.expr(expr)).collect()
    }

    pub(crate) fn expr(&mut self, pair: Pair<'a>) -> Expr {
        let tokens = pair.clone().into_inner();
        let operators = tokens.len().div_ceil(2).max(tokens.clone().filter(is_operator).count());
        self.deeper(&pair, operators, |builder| builder.climb(&mut tokens.peekable(), 0))
    }

    /// Builds an expression that may add so many levels to the tree, unless that is too many.
    fn deeper(&mut self, pair: &Pair<'a>, levels: usize, build: impl FnOnce(&mut Self) -> Expr) -> Expr {
        if self.operators + levels > MAX_OPERATORS {
            let span = self.span(pair);
            let message = format!("this expression is too deep: the limit is {MAX_OPERATORS} operators and brackets");
            let help = "split it up with `let`, or use `x in [a, b, c]` for many alternatives".into();
            if !self.errors.last().is_some_and(|last| last.message == message && self.operators > 0) {
                self.errors.push(SyntaxError { span, message, help, is_limit: true });
            }
            self.skipped.push(span);
            return Expr { span, kind: ExprKind::Error };
        }
        self.operators += levels;
        let built = build(self);
        self.operators -= levels;
        built
    }

    /// Reads an operand, and every operator after it that binds at least this tightly.
    fn climb(&mut self, tokens: &mut Tokens<'a>, loosest: u8) -> Expr {
        let mut left = self.operand(tokens);
        let mut has_compared = false;
        while let Some(operator) = tokens.peek().and_then(operator_of).filter(|operator| operator.binding() >= loosest)
        {
            let operator_span = tokens.next().map(|token| self.span(&token)).unwrap_or_default();
            let right = self.climb(tokens, operator.binding() + u8::from(operator != Operator::Implies));
            let span = left.span.to(right.span);
            let kind = if has_compared && operator.compares() {
                self.error(operator_span, "comparisons do not chain", "join them with `and`, as in `a < b and b < c`");
                self.skipped.push(span);
                ExprKind::Error
            } else {
                ExprKind::Binary(operator, Box::new(left), Box::new(right))
            };
            has_compared = operator.compares();
            left = Expr { span, kind };
        }
        left
    }

    fn operand(&mut self, tokens: &mut Tokens<'a>) -> Expr {
        let Some(token) = tokens.next() else { return Expr { span: Span::default(), kind: ExprKind::Error } };
        let (binding, prefix): (u8, fn(Box<Expr>) -> ExprKind) = match token.as_rule() {
            Rule::kw_not => (Operator::NOT_BINDING, ExprKind::Not),
            Rule::negate => match tokens.next_if(|next| next.as_rule() == Rule::number) {
                Some(number) => {
                    return self.number(&format!("-{}", number.as_str()), self.span(&token).to(self.span(&number)));
                }
                None => (Operator::NEGATE_BINDING, ExprKind::Negate),
            },
            _ => {
                let mut operand = self.primary(&token);
                while let Some(subscript) = tokens.next_if(|next| next.as_rule() == Rule::subscript) {
                    operand = self.subscript(operand, &subscript);
                }
                return operand;
            }
        };
        let operand = self.climb(tokens, binding);
        Expr { span: self.span(&token).to(operand.span), kind: prefix(Box::new(operand)) }
    }

    fn primary(&mut self, pair: &Pair<'a>) -> Expr {
        let span = self.span(pair);
        let kind = match pair.as_rule() {
            Rule::number => return self.number(pair.as_str(), span),
            Rule::text => return self.text_literal(pair),
            Rule::conditional => return self.conditional(pair),
            Rule::truth => ExprKind::Bool(pair.as_str() == "true"),
            Rule::group => self.expr_in(pair).kind,
            Rule::list => ExprKind::List(self.exprs_in(pair)),
            Rule::state_test if pair.as_str().starts_with("in") => ExprKind::In(self.name_in(pair)),
            Rule::state_test if pair.as_str().starts_with("was") => ExprKind::Was(self.name_in(pair)),
            Rule::state_test => ExprKind::Got(self.name_in(pair)),
            Rule::function => ExprKind::Call(Box::new(self.call(pair))),
            Rule::matches => ExprKind::Call(Box::new(self.matches(pair))),
            _ => {
                let mut names = children(pair, Rule::name).map(|name| self.name(&name));
                match (names.next().unwrap_or_default(), names.next()) {
                    (owner, Some(member)) => ExprKind::Path(owner, member),
                    (name, None) => ExprKind::Name(name),
                }
            }
        };
        Expr { span, kind }
    }

    fn subscript(&mut self, whole: Expr, pair: &Pair<'a>) -> Expr {
        let span = whole.span.to(self.span(pair));
        let Some(dots) = child(pair, Rule::dots) else {
            return Expr { span, kind: ExprKind::Index(Box::new(whole), Box::new(self.expr_in(pair))) };
        };
        let (mut from, mut to) = (None, None);
        for bound in children(pair, Rule::expr) {
            let slot = if bound.as_span().start() < dots.as_span().start() { &mut from } else { &mut to };
            *slot = Some(Box::new(self.expr(bound)));
        }
        Expr { span, kind: ExprKind::Slice(Box::new(whole), from, to) }
    }

    fn conditional(&mut self, pair: &Pair<'a>) -> Expr {
        let whole = self.span(pair);
        self.deeper(pair, children(pair, Rule::kw_if).count(), |builder| {
            let mut parts = builder.exprs_in(pair);
            let mut rest = parts.pop().unwrap_or(Expr { span: whole, kind: ExprKind::Error });
            while let (Some(then), Some(condition)) = (parts.pop(), parts.pop()) {
                let span = if parts.is_empty() { whole } else { condition.span.to(whole) };
                rest = Expr { span, kind: ExprKind::If(Box::new(condition), Box::new(then), Box::new(rest)) };
            }
            rest
        })
    }

    pub(super) fn call_in(&mut self, pair: &Pair<'a>) -> Call {
        self.call(child(pair, Rule::call).as_ref().unwrap_or(pair))
    }

    fn call(&mut self, pair: &Pair<'a>) -> Call {
        let args = child(pair, Rule::arguments).into_iter().flat_map(|args| children(&args, Rule::argument));
        let args = args.map(|arg| (child(&arg, Rule::name).map(|name| self.name(&name)), self.expr_in(&arg))).collect();
        Call { span: self.span(pair), name: self.name_in(pair), args }
    }

    fn matches(&mut self, pair: &Pair<'a>) -> Call {
        let mut args = self.exprs_in(pair);
        args.extend(child(pair, Rule::pattern).map(|pattern| {
            let written = &pattern.as_str()[1..pattern.as_str().len() - 1];
            Expr { span: self.span(&pattern), kind: ExprKind::Text(written.into()) }
        }));
        let name = child(pair, Rule::kw_matches).map(|keyword| self.name(&keyword)).unwrap_or_default();
        Call { span: self.span(pair), name, args: args.into_iter().map(|arg| (None, arg)).collect() }
    }

    pub(super) fn text_literal(&mut self, pair: &Pair<'a>) -> Expr {
        let span = self.span(pair);
        let (mut pieces, mut plain) = (Vec::new(), String::new());
        let end_piece = |pieces: &mut Vec<Expr>, plain: &mut String| {
            pieces.extend((!plain.is_empty()).then(|| Expr { span, kind: ExprKind::Text(std::mem::take(plain)) }));
        };
        for piece in pair.clone().into_inner() {
            match piece.as_rule() {
                Rule::characters => plain += &self.unescaped(piece.as_span().start()..piece.as_span().end()),
                Rule::doubled_brace => plain += &piece.as_str()[1..],
                Rule::interpolation => {
                    end_piece(&mut pieces, &mut plain);
                    pieces.push(self.expr_in(&piece));
                }
                _ => {}
            }
        }
        if pieces.is_empty() {
            return Expr { span, kind: ExprKind::Text(plain) };
        }
        end_piece(&mut pieces, &mut plain);
        Expr { span, kind: ExprKind::Format(pieces) }
    }

    fn number(&mut self, written: &str, span: Span) -> Expr {
        let written = written.replace('_', "");
        let kind = if written.ends_with(char::is_alphabetic) {
            Some(ExprKind::Duration(written))
        } else if written.contains(['.', 'e', 'E']) {
            written.parse().ok().filter(|float: &f64| float.is_finite()).map(ExprKind::Float)
        } else {
            written.parse().ok().map(ExprKind::Whole)
        };
        let kind = kind.unwrap_or_else(|| {
            let help = "write it in decimal digits, with at most one unit, such as `90m`; a number must fit in 64 bits";
            self.error(span, "this number cannot be read", help);
            ExprKind::Error
        });
        Expr { span, kind }
    }
}

pub(crate) fn operator_of(token: &Pair<'_>) -> Option<Operator> {
    let is_infix = matches!(token.as_rule(), Rule::operator | Rule::arithmetic);
    Operator::ALL
        .iter()
        .find(|&&(_, spelling, _)| is_infix && spelling == token.as_str())
        .map(|&(operator, ..)| operator)
}

fn is_operator(token: &Pair<'_>) -> bool {
    matches!(token.as_rule(), Rule::operator | Rule::arithmetic | Rule::negate | Rule::kw_not | Rule::subscript)
}
